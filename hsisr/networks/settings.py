"""The sizes and switches of each architecture. The defaults are the papers'."""

from dataclasses import dataclass
from typing import Literal

from hsisr.core.settings import check_range

FecKind = Literal["3d", "b", "c", "d", "e"]
FusionKind = Literal["3d", "s-1d-2d", "s-three-1d", "p-1d-2d", "off"]


@dataclass(frozen=True)
class CSSFENetSettings:
    width: int = 64
    modules: int = 5
    """Table 5."""
    fec: FecKind = "d"
    """Table 2; "3d" is the plain kernel, which is also Table 4's "without 3D-FEC"."""
    ssffm: FusionKind = "p-1d-2d"
    """Tables 3 and 4."""
    attention: bool = True
    """Table 4."""
    light: bool = False
    slices: int = 2
    """The depth of the volume into which a light head packs the components."""

    def __post_init__(self) -> None:
        check_range(self, 1, 512, "width")
        check_range(self, 1, 32, "modules", "slices")


@dataclass(frozen=True)
class FRLGNSettings:
    width: int = 256
    iterations: int = 6
    """T."""
    groups: int = 8
    """G."""
    light: bool = False

    def __post_init__(self) -> None:
        check_range(self, 1, 512, "width")
        check_range(self, 1, 32, "iterations", "groups")


Architecture = CSSFENetSettings | FRLGNSettings
ARCHITECTURES: dict[str, type[Architecture]] = {
    "cssfenet": CSSFENetSettings,
    "frlgn": FRLGNSettings,
}
