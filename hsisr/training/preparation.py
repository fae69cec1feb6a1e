"""Reads the training regions into the store, a chip at a time."""

import zlib
from collections.abc import Sequence

import numpy as np
import torch

from hsisr.core.cube import PHOTOGRAPH_BANDS, Part, Source
from hsisr.core.errors import HsisrError
from hsisr.core.gaps import as_floats
from hsisr.core.progress import Progress
from hsisr.model.defects import fill
from hsisr.model.sample import take_sample
from hsisr.model.statistics import measure, normalised
from hsisr.training.drawing import draw_chart
from hsisr.training.recipe import TrainingSettings
from hsisr.training.split import FEWEST_COARSE_PIXELS, Region
from hsisr.training.store import DRAWN, ChipStore
from hsisr.training.variation import CHANNELS

CHIP_SIDE = 512
CHARTS = 200
FEWEST_VALID = 0.1
FILL_RINGS = 16
"""Far enough that the blur of a valid coarse pixel meets no false edge."""


def _add_chip(
    store: ChipStore, chip: Source, floats: np.ndarray, group: int, components: bool
) -> None:
    stored = torch.from_numpy(floats)[None]
    gaps = np.isnan(stored[0].numpy())
    live = ~gaps.all((0, 1))
    valid = ~gaps[..., live].any(2) & live.any()
    if valid.mean() < FEWEST_VALID:
        return
    photograph = components and chip.dtype == np.uint8 and chip.shape[2] <= PHOTOGRAPH_BANDS
    if components and not photograph:
        sample = take_sample(lambda window: stored[:, *window.slices], chip.bounds).values
        statistics = measure(sample, CHANNELS, CHANNELS, chip.metadata)
        stored = normalised(stored, statistics.level, statistics.unit)
    if gaps.any():
        fill(stored, torch.from_numpy(gaps)[None], FILL_RINGS)
    if components and not photograph:
        stored = stored @ statistics.basis.analysis[..., : chip.shape[2]]
    values = stored[0].numpy().astype(np.uint8 if photograph else np.float32)
    if (values != values.flat[0]).any():
        store.add(values, valid, group, photograph)


def fill_store(
    store: ChipStore,
    regions: Sequence[Region],
    scale: int,
    training: TrainingSettings,
    progress: Progress,
) -> str:
    """Add the regions' chips and any drawn charts, and return a checksum of the regions' values.

    For a light network, only components are kept.
    """
    smallest, checksum = FEWEST_COARSE_PIXELS * scale, 0
    for index, region in enumerate(regions):
        with region.open() as source:
            if min(source.shape[:2]) >= smallest:
                for window in source.bounds.even_tiles(CHIP_SIDE):
                    chip, floats = (
                        Part(source, window),
                        np.ascontiguousarray(as_floats(source, window)),
                    )
                    checksum = zlib.crc32(floats.data, checksum)
                    _add_chip(store, chip, floats, region.group, bool(training.components))
        progress("Reading the training data", (index + 1) / len(regions))
    if not store.chips:
        raise HsisrError(
            f"The training data have no varied, valid area of {smallest} x {smallest} pixels; "
            "give larger scenes, or a smaller scale."
        )
    for seed in range(CHARTS if training.drawn else 0):
        chart = draw_chart(np.random.default_rng(seed))
        store.add(chart, np.ones(chart.shape[:2], bool), DRAWN, photograph=True)
    return f"{checksum:08x}"
