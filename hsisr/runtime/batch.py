"""Which input of a call goes to which output."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hsisr.core.errors import HsisrError, UsageError
from hsisr.formats.base import ReadOptions
from hsisr.formats.reader import main_file, open_cube
from hsisr.formats.writer import default_output, output_files
from hsisr.runtime.launch import place

FORMAT_SUFFIXES = {"envi": ".hdr", "mat": ".mat", "nc": ".nc", "tif": ".tif"}
SMALL_VALUES, DETAIL_BANDS = 2**24, 8
"""A result of so many values, with the network's detail, fits the memory of one worker."""


@dataclass(frozen=True)
class Item:
    input: Path
    output: Path

    @property
    def done(self) -> bool:
        """Whether the output exists. It takes its name only when it is whole."""
        return all(file.exists() for file in output_files(self.output))

    def is_small(self, scale: int, reading: ReadOptions) -> bool:
        """Whether the cube is small enough for each core to enlarge one of its own."""
        try:
            with open_cube(self.input, reading) as cube:
                rows, columns, bands = cube.shape
        except (HsisrError, OSError):  # Its turn will report that.
            return False
        return rows * columns * scale**2 * (bands + DETAIL_BANDS) <= SMALL_VALUES


def _output(source: Path, output: str | None, several: bool, tag: str, kind: str | None) -> Path:
    if kind is not None and kind not in FORMAT_SUFFIXES:
        raise UsageError(f"'{kind}' is not a format; choose envi, mat, nc or tif.")
    folder = None if output is None else Path(output)
    if (
        output
        and folder
        and folder.suffix
        and not (folder.is_dir() or output.endswith(("/", os.sep)))
    ):
        if several or kind:
            raise UsageError(f"-o {output} names one file; give a folder, such as -o results/.")
        return folder
    path = default_output(source, tag, folder)
    return path.with_suffix(FORMAT_SUFFIXES[kind]) if kind else path


def plan(
    inputs: Sequence[Path],
    output: str | None,
    tag: str,
    kind: str | None = None,
    continuing: bool = False,
) -> list[Item]:
    """Each input with its output. When `continuing`, the batch's earlier outputs are no inputs."""
    distinct: dict[Path, Path] = {}
    for path in inputs:  # A shell pattern names an ENVI cube twice: by its header and by its data.
        distinct.setdefault(main_file(path), path)
    items = [Item(p, _output(p, output, len(distinct) > 1, tag, kind)) for p in distinct.values()]
    owners: dict[str, Item] = {}
    for item in items:
        for file in output_files(item.output):
            # Folded, because the usual file systems of macOS and Windows ignore case.
            other = owners.setdefault(os.path.realpath(file).casefold(), item)
            if other is not item:
                raise UsageError(
                    f"{other.input} and {item.input} would both become {file}; "
                    "rename one, or give them separate calls."
                )
    kept = []
    for identity, item in zip(distinct, items, strict=True):
        maker = owners.get(str(identity).casefold(), item)
        if maker is item:
            kept.append(item)
        elif not continuing:
            raise UsageError(
                f"The result of {maker.input} would replace the input {item.input}; "
                "leave that one out, or give --skip-existing."
            )
    return kept


def own_share(items: Sequence[Item]) -> Sequence[Item]:
    """The items for this process. Under torchrun, each rank takes every n-th."""
    rank, count, _ = place()
    return items[rank::count]
