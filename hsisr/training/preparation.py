"""Reads the training regions into the store, a chip at a time."""

from collections.abc import Sequence

import numpy as np

from hsisr.core.cube import PHOTOGRAPH_BANDS, Part, Source
from hsisr.core.errors import HsisrError
from hsisr.core.gaps import fill_gaps, read_with_gaps
from hsisr.core.progress import Progress
from hsisr.model.conditioning import normalised
from hsisr.model.statistics import scene_statistics
from hsisr.training.split import FEWEST_COARSE_PIXELS, Region
from hsisr.training.store import ChipStore
from hsisr.training.variation import CHANNELS

CHIP_SIDE = 512
FEWEST_VALID = 0.1
FILL_RINGS = 16
"""Far enough that the blur of a valid coarse pixel meets no false edge."""


def _add_chip(store: ChipStore, chip: Source, group: int, components: bool) -> None:
    values, gaps = read_with_gaps(chip, chip.bounds)
    valid = np.ones(values.shape[:2], bool)
    if gaps is not None:
        live = ~gaps.all((0, 1))
        valid &= ~gaps[..., live].any(2) & live.any()
    if valid.mean() < FEWEST_VALID:
        return
    photograph = components and values.dtype == np.uint8 and chip.shape[2] <= PHOTOGRAPH_BANDS
    if components and not photograph:
        statistics = scene_statistics(chip, CHANNELS)
        values = normalised(values, statistics.level, statistics.unit)
    if gaps is not None:
        values = values.astype(np.float32)
        fill_gaps(values, gaps, FILL_RINGS)
    if components and not photograph:
        values = values @ statistics.basis.analysis.numpy()
    if values.min() < values.max():
        store.add(values, valid, group, photograph)


def fill_store(
    store: ChipStore, regions: Sequence[Region], scale: int, components: bool, progress: Progress
) -> None:
    """For a network on components, only each chip's leading components are kept."""
    smallest = FEWEST_COARSE_PIXELS * scale
    for index, region in enumerate(regions):
        with region.open() as source:
            if min(source.shape[:2]) >= smallest:
                for window in source.bounds.even_tiles(CHIP_SIDE):
                    _add_chip(store, Part(source, window), region.group, components)
        progress("Reading the training data", (index + 1) / len(regions))
    if not store.chips:
        raise HsisrError(
            f"The training data have no varied, valid area of {smallest} x {smallest} pixels; "
            "give larger scenes, or a smaller scale."
        )
