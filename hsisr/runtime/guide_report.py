"""What a user is told of a guide: how it lay, the blur that it shows, and what it explains."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hsisr.core.metadata import Metadata
from hsisr.formats.guide import Guide
from hsisr.model.guide.pair import Pair

SPECTRUM_PARTS = 4
MIDDLE = 256
"""The rotation and the zoom are taken across a square of at most this side."""


@dataclass(frozen=True)
class GuideReport:
    name: str
    shift: tuple[float, float]
    """Down and across, in fine pixels: where the guide showed the middle of the shared area."""
    rotation: float
    """Of the guide's content, in degrees clockwise."""
    zoom: float
    blur: str
    gamma: float
    explained: dict[str, float]
    """For each part of the spectrum, the share of its coarse contrast that the guide explains."""
    coverage: float
    window: tuple[int, int, int, int]
    """The part of the cube that the guide's extent covers."""

    @property
    def shares(self) -> str:
        return ", ".join(f"{share:.0%} of {part}" for part, share in self.explained.items())

    @property
    def provenance(self) -> dict[str, str]:
        return {
            "guide": self.name,
            "guide_shift": "{:z.2f} {:z.2f}".format(*self.shift),
            "guide_rotation": f"{self.rotation:z.2f}",
            "guide_zoom": f"{self.zoom:.4f}",
            "guide_blur": self.blur,
            "guide_explains": self.shares,
        }

    def __str__(self) -> str:
        down, across, rotation, zoom = *self.shift, self.rotation, self.zoom - 1
        return (
            f"The guide was off by {down:z.2f} fine pixels down and {across:z.2f} across, "
            f"{rotation:z.2f}° and {zoom:+z.1%} in size. The cube's blur is {self.blur}. "
            f"The guide explains {self.shares}."
        )


def _by_part(shares: np.ndarray, metadata: Metadata) -> dict[str, float]:
    centres, parts = metadata.nanometres, {}
    for bands in np.array_split(np.arange(len(shares)), min(SPECTRUM_PARTS, len(shares))):
        first, last = bands[[0, -1]]
        name = (
            f"{centres[first]:.0f}-{centres[last]:.0f} nm"
            if centres
            else f"bands {first + 1}-{last + 1}"
        )
        live = shares[bands][np.isfinite(shares[bands])]
        parts[name] = round(float(live.mean()), 3) if len(live) else 0.0
    return parts


def report(guide: Guide, pair: Pair, metadata: Metadata) -> GuideReport:
    warp, area = pair.registration.warp, guide.overlap
    step = min(max(min(area.rows, area.columns) // 2, 2), MIDDLE)
    middle = area.centred(step, warp.bounds)
    ends = np.ix_(range(2), (0, middle.rows - 1), (0, middle.columns - 1))
    corners = warp.shifts(middle).numpy()[ends].astype(float).transpose(1, 2, 0)
    downwards, rightwards = (np.diff(corners, axis=a).mean((0, 1)) / (step - 1) for a in (0, 1))
    turn = complex(2 + downwards[0] + rightwards[1], rightwards[0] - downwards[1]) / 2
    down, across = (corners.mean((0, 1)) * warp.scale).round(3).tolist()
    return GuideReport(
        " ".join(Path(part.name).name for part in guide.parts),
        (down, across),
        round(math.degrees(math.atan2(turn.imag, turn.real)), 3),
        round(abs(turn), 5),
        str(pair.registration.blur),
        pair.tone.gamma,
        _by_part(pair.explained.numpy(), metadata),
        round(pair.coverage, 3),
        (area.row, area.column, area.rows, area.columns),
    )
