"""What a weights file says about itself. Reading it needs no torch."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from hsisr.core.cube import MAX_BANDS
from hsisr.core.errors import HsisrError, UsageError
from hsisr.core.settings import check_range, updated
from hsisr.networks.settings import ARCHITECTURES, Architecture

FORMAT_VERSION = 2
"""Of weights and of checkpoints alike."""
TAIL_SCALES = (2, 3, 4, 8)
"""The scales at which a light network can be trained."""
MODELS = (*ARCHITECTURES, "bicubic")


@dataclass(frozen=True)
class Card:
    model: str
    architecture: Architecture
    scales: tuple[int, ...]
    """Those that the network has a tail for, smallest first."""
    raw: bool
    """Whether the network takes raw bands, as in the papers, and not spectral components."""
    channels: int
    """How many components, or how many bands it was trained on."""
    provenance: Mapping[str, Any] = field(default_factory=dict)
    resamples: bool = False
    """Whether it also serves other scales, by resampling a tail's detail."""

    def __post_init__(self) -> None:
        check_range(self, 1, MAX_BANDS, "channels")
        if not self.scales or list(self.scales) != sorted(set(self.scales) & set(TAIL_SCALES)):
            raise UsageError("A network's scales must be among 2, 3, 4 and 8.")
        if self.raw and self.scales not in ((2,), (4,), (8,)):
            raise UsageError("A network on raw bands has one scale; choose 2, 4 or 8.")

    def tail_for(self, scale: int) -> int:
        """The scale of the nearest tail that is at least as fine, or else of the finest."""
        return next((tail for tail in self.scales if tail >= scale), self.scales[-1])

    def serves(self, scale: int) -> bool:
        """Whether the weights may be used at a scale. Only the x8 tail is ever enlarged."""
        tail = self.tail_for(scale)
        return tail == scale or (self.resamples and tail >= min(scale, TAIL_SCALES[-1]))

    def to_header(self) -> dict[str, str]:
        return {
            "format": "hsisr-weights",
            "format_version": str(FORMAT_VERSION),
            "model": self.model,
            "architecture": json.dumps(asdict(self.architecture)),
            "scales": json.dumps(self.scales),
            "resamples": json.dumps(self.resamples),
            "input": "bands" if self.raw else "components",
            "channels": str(self.channels),
            "provenance": json.dumps(self.provenance),
        }


def read_header(path: Path, kind: str) -> dict[str, str]:
    """The metadata of a safetensors file that hsisr wrote as `kind`."""
    if not path.is_file():
        raise HsisrError(f"The {kind} file {path} does not exist; check the path.")
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
    except SafetensorError:
        header = {}
    if header.get("format") != f"hsisr-{kind}":
        raise HsisrError(f"{path} is not a whole hsisr {kind} file; use one from hsisr train.")
    if header.get("format_version") not in [str(n + 1) for n in range(FORMAT_VERSION)]:
        raise HsisrError(f"{path} was written by a later hsisr; upgrade to use it.")
    return header


def read_card(path: Path) -> Card:
    header = read_header(path, "weights")
    try:
        if header["format_version"] == "1":
            header |= {"scales": f"[{header['scale']}]", "resamples": "false"}
        return Card(
            header["model"],
            updated(ARCHITECTURES[header["model"]](), json.loads(header["architecture"])),
            tuple(map(int, json.loads(header["scales"]))),
            {"bands": True, "components": False}[header["input"]],
            int(header["channels"]),
            dict(json.loads(header["provenance"])),
            bool(json.loads(header["resamples"])),
        )
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        raise HsisrError(f"The description in {path} is damaged; copy the file again.") from error


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def shipped_weights(model: str) -> Path:
    if model not in ARCHITECTURES:
        raise UsageError(f"There is no model '{model}'; choose from {', '.join(MODELS)}.")
    package = Path(__file__).parents[1]
    # A wheel holds the folder inside the package, and a checkout beside it.
    home = package if (package / "weights").is_dir() else package.parent
    return home / "weights" / f"{model}.safetensors"
