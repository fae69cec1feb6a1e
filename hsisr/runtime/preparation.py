"""Takes a strip's stored values through the model's first step, in tiles side by side."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hsisr.core.window import Window
from hsisr.model.coarse import Coarse, preparing_reach
from hsisr.model.consistency import Each
from hsisr.model.defects import some
from hsisr.model.module import Interpolation
from hsisr.model.statistics import SceneStatistics


def on_device(values: np.ndarray, dtype: np.dtype, device: torch.device) -> Tensor:
    """(rows, columns, bands) in any memory order, as a contiguous (1, rows, columns, bands)."""
    if device.type == "cuda":  # It is sent the stored type, which is smaller, in the stored order.
        sent = torch.from_numpy(values.copy("K")).to(device)
        return sent.to(getattr(torch, dtype.name)).contiguous()[None]
    if values.flags.c_contiguous and values.flags.writeable and values.dtype == dtype:
        copied = values
    else:
        copied = np.empty(values.shape, dtype)
        for row in range(len(values)):  # Row by row, a change of layout stays in the cache.
            copied[row] = values[row].copy("K")
    return torch.from_numpy(copied).to(device)[None]


@dataclass(frozen=True)
class Prepared:
    coarse: Coarse
    """The part that is to be synthesised."""
    gaps: Tensor | None
    """Which of its values the file lacks."""
    context: Coarse
    """All that the network reads. For a network on components, it has no bands."""


class _Assembly:
    """Named images over a window, put together from tiles. A mask that a tile lacks is empty."""

    def __init__(self, window: Window) -> None:
        self.window, self._lock = window, threading.Lock()
        self.images: dict[str, Tensor] = {}

    def put(self, tile: Window, context: Window, **images: Tensor | None) -> None:
        """Take a tile from images that cover its context."""
        window, part = self.window, tile.clipped(self.window)
        for name, image in images.items():
            if image is None or not part.area:
                continue
            with self._lock:
                if part == context == window:
                    self.images[name] = image
                    continue
                if name not in self.images:
                    make = image.new_empty if image.is_floating_point() else image.new_zeros
                    self.images[name] = make(1, window.rows, window.columns, image.shape[3])
            source = image[:, *part.within(context).slices]
            self.images[name][:, *part.within(window).slices] = source


def prepare_strip(
    model: Interpolation,
    statistics: SceneStatistics,
    values: np.ndarray,
    mask: np.ndarray | None,
    kept: Window,
    tiles: Iterable[Window],
    each: Each,
) -> Prepared:
    """Prepare the tiles that cover (rows, columns, bands), and keep the bands within `kept`."""
    bounds, device = Window(0, 0, *values.shape[:2]), statistics.level.device
    work = np.dtype(str(statistics.level.dtype).removeprefix("torch."))
    narrow, wide = _Assembly(kept), _Assembly(bounds)

    def prepare(tile: Window) -> None:
        context = tile.grown(preparing_reach(statistics), bounds)
        lacking = None if mask is None else mask[context.slices]
        gaps = None if lacking is None else on_device(lacking, lacking.dtype, device)
        gaps = gaps if gaps is not None and some(gaps) else None
        part = model.prepare(on_device(values[context.slices], work, device), gaps, statistics)
        pixels = {"components": part.components, "empty": part.empty}
        wide.put(tile, context, **pixels)
        bands = {"stored": part.stored, "held": part.held, "spectra": part.spectra}
        narrow.put(tile, context, gaps=gaps, **bands, **pixels)

    each(prepare, tiles)
    own, components = narrow.images, wide.images["components"]
    coarse = Coarse(
        statistics, own["stored"], own.get("held"), own["spectra"], own["components"],
        own.get("empty"), None,
    )  # fmt: skip
    none = components[..., :0]
    context = Coarse(statistics, none, None, none, components, wide.images.get("empty"), None)
    return Prepared(coarse, own.get("gaps"), coarse if kept == bounds else context)
