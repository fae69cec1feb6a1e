"""A piece of the coarse scene, read and made ready for the network and for synthesis."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hsisr.core.cube import Source
from hsisr.core.errors import HsisrError
from hsisr.core.gaps import read_with_gaps
from hsisr.core.window import Window
from hsisr.model.conditioning import mend, normalised
from hsisr.model.statistics import SceneStatistics

LARGEST = 1e9
SOLVE_PIXELS = 2**14


@dataclass(frozen=True)
class Strip:
    window: Window
    stored: np.ndarray
    gaps: np.ndarray | None
    held: np.ndarray | None
    """The values that are repeated, not interpolated, and touch no other: gaps and hot values."""
    spectra: Tensor
    """(rows, columns, bands), normalised, with the rims of what is held filled from outside."""
    components: Tensor
    """(rows, columns, K)."""
    empty: np.ndarray
    """(rows, columns): the pixels that are gaps in every band."""


def read_strip(
    source: Source,
    window: Window,
    statistics: SceneStatistics,
    device: torch.device,
    rings: int,
    despike: bool,
) -> Strip:
    """`rings` is how far into a gap a valid pixel's result may reach."""
    stored, gaps = read_with_gaps(source, window)
    values = normalised(stored, statistics.level, statistics.unit)
    held, unknown = mend(values, gaps, rings, despike)
    if not max(values.max(), -values.min()) < LARGEST:
        raise HsisrError(
            f"{source.name} has values a billion times its usual contrast; "
            "if they mark missing data, give --nodata."
        )
    spectra = torch.from_numpy(values).to(device)
    components = spectra @ statistics.basis.analysis.to(device)
    if unknown is not None:
        _estimate_without(unknown, components, statistics)
    empty = np.zeros(values.shape[:2], bool) if gaps is None else np.asarray(gaps.all(2))
    return Strip(window, stored, gaps, held, spectra, components, empty)


def _estimate_without(unknown: np.ndarray, components: Tensor, statistics: SceneStatistics) -> None:
    """Where only some bands are missing, find the components that the others imply."""
    basis = statistics.basis
    used = basis.analysis.any(1).numpy()
    lacking = unknown if used.all() else unknown & used
    pixels = np.argwhere(lacking.any(2) & ~(lacking | ~used).all(2))
    count = basis.analysis.shape[1]
    shares = (basis.synthesis.T[:, None] * basis.analysis[..., None]).flatten(1)
    for start in range(0, len(pixels), SOLVE_PIXELS):
        here = tuple(pixels[start : start + SOLVE_PIXELS].T)
        lost = (torch.from_numpy(lacking[here]).float() @ shares).view(-1, count, count)
        kept = (1.001 * torch.eye(count) - lost).to(components.device)
        components[here] = torch.linalg.solve(kept, components[here])
