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
from hsisr.sensor.resample import check_scale

FORMAT_VERSION = 1
MODELS = (*ARCHITECTURES, "bicubic")


@dataclass(frozen=True)
class Card:
    model: str
    architecture: Architecture
    scale: int
    raw: bool
    """Whether the network takes raw bands, as in the papers, and not spectral components."""
    channels: int
    """How many components, or how many bands it was trained on."""
    provenance: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_scale(self.scale)
        check_range(self, 1, MAX_BANDS, "channels")

    def to_header(self) -> dict[str, str]:
        return {
            "format": "hsisr-weights",
            "format_version": str(FORMAT_VERSION),
            "model": self.model,
            "architecture": json.dumps(asdict(self.architecture)),
            "scale": str(self.scale),
            "input": "bands" if self.raw else "components",
            "channels": str(self.channels),
            "provenance": json.dumps(self.provenance),
        }


def read_header(path: Path, kind: str, version: int) -> dict[str, str]:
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
    if header.get("format_version") != str(version):
        raise HsisrError(f"{path} was written by a later hsisr; upgrade to use it.")
    return header


def read_card(path: Path) -> Card:
    header = read_header(path, "weights", FORMAT_VERSION)
    try:
        return Card(
            header["model"],
            updated(ARCHITECTURES[header["model"]](), json.loads(header["architecture"])),
            int(header["scale"]),
            {"bands": True, "components": False}[header["input"]],
            int(header["channels"]),
            dict(json.loads(header["provenance"])),
        )
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        raise HsisrError(f"The description in {path} is damaged; copy the file again.") from error


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def shipped_weights(model: str, scale: int) -> Path:
    if model not in ARCHITECTURES:
        raise UsageError(f"There is no model '{model}'; choose from {', '.join(MODELS)}.")
    check_scale(scale)
    package = Path(__file__).parents[1]
    # A wheel holds the folder inside the package, and a checkout beside it.
    home = package if (package / "weights").is_dir() else package.parent
    return home / "weights" / f"{model}_x{scale}.safetensors"
