"""Which pixels train, which choose the best weights, and which are kept for the test."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hsisr.core.cube import Part, Source
from hsisr.core.errors import HsisrError
from hsisr.core.window import Window
from hsisr.formats.adjustment import Masked
from hsisr.formats.base import ReadOptions
from hsisr.formats.reader import find_cubes, main_file, open_cube

WHOLE_SCENES_FROM = 10
"""A group of this many scenes gives up whole scenes for validation; a smaller one, strips."""
MOST_HELD_SCENES = 8
STRIP_SHARE = 0.2
FEWEST_COARSE_PIXELS = 4


@dataclass(frozen=True)
class Region:
    path: Path
    window: Window | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    validity: str | None = None
    """A variable of the same file that is zero at invalid pixels."""
    group: int = 0

    def open(self) -> Source:
        source = open_cube(self.path, self.options)
        if self.validity:
            source = Masked(source, open_cube(self.path, ReadOptions(self.validity)), keep=True)
        return Part(source, self.window.clipped(source.bounds)) if self.window else source


@dataclass(frozen=True)
class Split:
    training: Sequence[Region]
    validation: Sequence[Region]
    test: Sequence[Region] = ()


def split_own(paths: Sequence[Path], scale: int, options: ReadOptions) -> Split:
    """Split a user's scenes. Each folder is a group, also where its files are named one by one."""
    groups: dict[Path, list[Path]] = defaultdict(list)
    seen: set[Path] = set()
    for path in paths:
        if not (found := list(find_cubes(path))):
            raise HsisrError(f"There are no cubes or images in {path}; check the path.")
        # A scene that is named twice must not be held out once and trained on once.
        fresh = [cube for cube in found if main_file(cube) not in seen]
        seen.update(main_file(cube) for cube in fresh)
        groups[path.parent if found == [path] else path] += fresh
    training: list[Region] = []
    validation: list[Region] = []
    for group, files in enumerate(groups.values()):
        regions = [Region(file, options=options, group=group) for file in files]
        if len(regions) >= WHOLE_SCENES_FROM:
            step = max(WHOLE_SCENES_FROM, -(-len(regions) // MOST_HELD_SCENES))
            validation += regions[step // 2 :: step]
            training += [r for index, r in enumerate(regions) if index % step != step // 2]
            continue
        for region in regions:
            kept, held = _strips(region, scale)
            training.append(kept)
            validation += held
    return Split(training, validation)


def _strips(region: Region, scale: int) -> tuple[Region, list[Region]]:
    """A scene's training part, and the end of its longer side if it can spare that."""
    with region.open() as source:
        rows, columns, _ = source.shape
    length = max(rows, columns)
    held = max(round(length * STRIP_SHARE / scale), FEWEST_COARSE_PIXELS) * scale
    if length < 2 * held:
        return region, []
    if rows >= columns:
        parts = Window(0, 0, rows - held, columns), Window(rows - held, 0, held, columns)
    else:
        parts = Window(0, 0, rows, columns - held), Window(0, columns - held, rows, held)
    return replace(region, window=parts[0]), [replace(region, window=parts[1])]
