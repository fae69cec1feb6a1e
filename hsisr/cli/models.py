"""hsisr models"""

from dataclasses import asdict
from typing import Any

from hsisr.cli import options as shared
from hsisr.cli.terminal import print_json, print_table


def models(as_json: shared.Json = False) -> None:
    """List the shipped weights."""
    from hsisr.model.card import digest, read_card, shipped_weights
    from hsisr.networks.settings import ARCHITECTURES

    files = [shipped_weights(model) for model in ARCHITECTURES]
    records: list[dict[str, Any]] = [
        asdict(read_card(file)) | {"bytes": file.stat().st_size, "sha256": digest(file)}
        for file in files
    ]
    if as_json:
        print_json(records)
        return
    rows = (
        [
            record["model"],
            ", ".join(f"x{scale}" for scale in record["scales"]),
            f"any bands, as {record['channels']} components",
            record["sha256"][:12],
            f"{sum(run['steps'] for run in record['provenance']['runs']):,}",
            f"{record['bytes'] / 1e6:.1f}",
        ]
        for record in records
    )
    print_table(["Model", "Tails", "Input", "SHA-256", "Steps trained", "MB"], rows, labels=4)
