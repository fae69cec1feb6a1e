"""Which cubes folders hold, and which result goes with which reference."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hsisr.core.errors import FormatError, HsisrError
from hsisr.formats.base import ReadOptions
from hsisr.formats.reader import find_cubes, main_file, open_cube
from hsisr.formats.writer import default_output

OUTPUT_TAG = re.compile(r"_(x|lr)[0-9]{1,2}$")
"""What `upscale` and `degrade` add to a stem."""
COARSE = re.compile(r"_lr[0-9]{1,2}$")
"""Such a cube is no result where its enlargement lies beside it."""


class Match(NamedTuple):
    scene: str
    result: Path
    reference: Path


def holds_cubes(path: Path, reading: ReadOptions) -> bool:
    """Whether a path is a folder of cubes, and not itself one, as a folder of bands is."""
    if not path.is_dir():
        return False
    if len(found := [*find_cubes(path)]) != 1:
        return True
    try:
        if found != [path]:
            open_cube(path, reading).close()
    except FormatError:
        return True
    return False


def _cubes_in(path: Path) -> list[Path]:
    if not path.exists():
        raise FormatError(f"{path} does not exist; check the path.")
    if not (found := [*find_cubes(path)]):
        raise HsisrError(f"There are no cubes in {path}; check the path.")
    return found


def _is_own_output(cube: Path, reading: ReadOptions) -> bool:
    try:
        with open_cube(cube, reading) as source:
            return bool(source.metadata.provenance)
    except HsisrError:  # It is reported when its turn comes.
        return False


def originals(paths: Sequence[Path], reading: ReadOptions) -> tuple[list[Path], list[str]]:
    """The cubes that paths name, and a note on hsisr's own outputs in folders, which are left out.

    A result is smoother than any sensor's image, so it is too easy to restore.
    """
    cubes: dict[Path, Path] = {}
    own: dict[Path, Path] = {}
    for path in paths:
        searched = holds_cubes(path, reading)
        for cube in _cubes_in(path) if searched else [path]:
            kind = own if searched and _is_own_output(cube, reading) else cubes
            kind.setdefault(main_file(cube), cube)
    left = ", ".join(str(cube) for identity, cube in own.items() if identity not in cubes)
    if not cubes:
        raise HsisrError(f"hsisr itself made every cube there ({left}); to use one, name its file.")
    return [*cubes.values()], [f"Left out, as hsisr's own outputs: {left}."] if left else []


def stem(cube: Path) -> str:
    """The name of a cube in any format, as its outputs begin."""
    return default_output(cube, "").stem.removesuffix("_")


def _stems(result: Path) -> Iterator[str]:
    """A result's own stem, and then with one after another of hsisr's tags taken off."""
    yield (name := stem(result))
    while OUTPUT_TAG.search(name):
        yield (name := OUTPUT_TAG.sub("", name))


def _outside(cubes: list[Path], own: Path, other: Path) -> list[Path]:
    """A folder's cubes without those of the other folder, where that lies within it."""
    if own.resolve() not in other.resolve().parents:
        return cubes
    return [cube for cube in cubes if not cube.resolve().is_relative_to(other.resolve())]


def _match(
    result: Path, place: Path, by_stem: Mapping[str, list[Path]], folder: Path, reading: ReadOptions
) -> Match | None:
    """The reference of a result that lies in the subfolder `place`.

    An original comes before an output of hsisr, such as the coarse cube that lies beside it.
    """
    if not (names := [name for name in _stems(result) if name in by_stem]):
        return None
    name = min(names, key=lambda name: _is_own_output(by_stem[name][0], reading))
    if len(found := by_stem[name]) > 1:
        found = [cube for cube in found if cube.relative_to(folder).parent == place] or found
        name = (place / name).as_posix()
    if len(found) > 1:
        raise HsisrError(
            f"{found[0]} and {found[1]} could both be the reference of {result}; move one away."
        )
    return Match(name, result, found[0])


def paired(results: Path, references: Path, reading: ReadOptions) -> tuple[list[Match], list[Path]]:
    """The pairs of two folders, by stem, and the files that have no partner."""
    ours = _outside(_cubes_in(results), results, references)
    theirs = _outside(_cubes_in(references), references, results)
    by_stem: dict[str, list[Path]] = defaultdict(list)
    for reference in theirs:
        by_stem[stem(reference)].append(reference)
    enlarged = {name for result in ours for name in [*_stems(result)][1:] if COARSE.search(name)}
    matches: dict[Path, Match] = {}
    for result in ours:
        place = result.relative_to(results).parent
        match = _match(result, place, by_stem, references, reading)
        if match is None or stem(result) in enlarged:
            continue
        if (first := matches.setdefault(match.reference, match)) != match:
            raise HsisrError(
                f"{first.result} and {result} are both results for {match.reference}; "
                "keep one in the folder."
            )
    if not matches:
        raise HsisrError(
            f"No cube of {results} has the stem of one of {references}; name each result as its "
            "reference is named."
        )
    used = {match.result for match in matches.values()}
    unpaired = [c for c in ours if c not in used] + [c for c in theirs if c not in matches]
    return [*matches.values()], unpaired
