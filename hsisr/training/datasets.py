"""The papers' data sets: where each comes from, how it is laid out, and how it is split."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hsisr.core.errors import HsisrError, UsageError
from hsisr.core.progress import Progress
from hsisr.core.window import Window
from hsisr.formats.base import ReadOptions
from hsisr.formats.reader import open_cube
from hsisr.networks.settings import FRLGNSettings
from hsisr.training.download import (
    ARCHIVE_SUFFIXES,
    RemoteFile,
    cache_folder,
    check_archive,
    download,
    unpacked,
)
from hsisr.training.recipe import Recipe
from hsisr.training.split import Region, Split

PAVIA_TEST = 144
FRLGN_TEST = 512
CHIKUSEI_CROP = Window(106, 143, 2304, 2048)
CHIKUSEI_VALIDATION_ROWS = 128
CAVE_TEST = (
    "beads", "fake_and_real_lemon_slices", "fake_and_real_lemons", "feathers",
    "real_and_fake_peppers", "stuffed_toys", "superballs",
)  # fmt: skip
CAVE_VALIDATION = ("chart_and_stuffed_toy", "flowers", "jelly_beans")


@dataclass(frozen=True)
class Dataset:
    files: Sequence[RemoteFile]
    pattern: str
    """Matches one file in each scene."""
    divide: Callable[[list[Path]], Split]
    shape: tuple[int, int, int] | None = None
    """Of a download that is not an archive."""
    peak: float | None = None
    table_7: Mapping[int, Sequence[tuple[float, ...]]] = field(default_factory=dict)
    """At each scale, PSNR, MPSNR, SSIM and SAM from CSSFENet's paper: bicubic's, and its own."""
    caveat: str = "No figures of either paper can be quoted for this data set."
    """What limits a comparison with those."""
    frlgn_groups: int = 8

    def adapted(self, recipe: Recipe) -> Recipe:
        """The papers' task is to undo bicubic reduction."""
        network = recipe.network
        if recipe.name == "paper" and isinstance(network, FRLGNSettings):
            network = replace(network, groups=self.frlgn_groups)
        return Recipe(recipe.name, network, replace(recipe.training, blur="bicubic"))

    def split(self, data_dir: Path | None, progress: Progress) -> Split:
        return self.divide(self.locate(data_dir, progress))

    def locate(self, data_dir: Path | None, progress: Progress) -> list[Path]:
        """The files that match the pattern, downloaded and unpacked as far as is needed."""
        cache = cache_folder()
        if data_dir is None:
            places = [download(remote, cache, self._check, progress) for remote in self.files]
        elif data_dir.is_file() or self._scenes(data_dir):
            places = [data_dir]
        else:
            places = [path for remote in self.files if (path := data_dir / remote.name).exists()]
        places = [
            unpacked(p, cache, progress) if p.suffix in ARCHIVE_SUFFIXES else p for p in places
        ]
        if found := [scene for place in places for scene in self._scenes(place)]:
            return found
        names = " and ".join(remote.name for remote in self.files)
        raise HsisrError(
            f"The data set is not in {data_dir or cache}; put {names} there, "
            f"from {self.files[0].urls[0]}."
        )

    def _scenes(self, place: Path) -> list[Path]:
        if place.is_file():
            return [place]
        return sorted(path for path in place.rglob(self.pattern) if not path.name.startswith("."))

    def _check(self, path: Path) -> None:
        if self.shape is None:
            return check_archive(path)
        with open_cube(path) as cube:
            if cube.shape != self.shape:
                raise HsisrError(
                    f"{path} is {cube.shape}, not {self.shape}; delete it and try again."
                )
        return None


def _divide_pavia(files: list[Path]) -> Split:
    """The top-left patch is the test, and the one to its right is for validation."""
    side, path = PAVIA_TEST, files[0]
    with open_cube(path) as cube:
        rows, columns, _ = cube.shape
    if rows <= side or columns <= side:
        raise HsisrError(f"{path} is only {rows} x {columns} pixels; give the whole Pavia scene.")
    rest = [Window(side, 0, rows - side, columns), Window(0, 2 * side, side, columns - 2 * side)]
    return Split(
        [Region(path, window) for window in rest if window.columns > 0],
        [Region(path, Window(0, side, side, side))],
        [Region(path, Window(0, 0, side, side))],
    )


def _divide_cave(files: list[Path]) -> Split:
    scenes = {file.name.removesuffix("_ms_01.png"): Region(file.parent) for file in files}
    if missing := [name for name in CAVE_TEST if name not in scenes]:
        raise HsisrError(f"The CAVE data lack {', '.join(missing)}; give the complete set.")
    others = [name for name in scenes if name not in CAVE_TEST]
    held = [name for name in CAVE_VALIDATION if name in others] or others[-1:]
    return Split(
        [scenes[name] for name in others if name not in held],
        [scenes[name] for name in held],
        [scenes[name] for name in CAVE_TEST],
    )


def _divide_harvard(files: list[Path]) -> Split:
    """In order of name, every fifth scene is for the test, and one in twenty for validation."""
    ordered = sorted(files, key=lambda file: file.name)
    scenes = [Region(file, options=ReadOptions("ref"), validity="lbl") for file in ordered]
    if len(scenes) < 5:
        raise HsisrError(f"The Harvard data have only {len(scenes)} scenes; give the complete set.")
    corner = Window(0, 0, FRLGN_TEST, FRLGN_TEST)
    return Split(
        [scene for index, scene in enumerate(scenes) if index % 5 != 4 and index % 20 != 2],
        scenes[2::20],
        [replace(scene, window=corner) for scene in scenes[4::5]],
    )


def _divide_chikusei(files: list[Path]) -> Split:
    crop, path = CHIKUSEI_CROP, files[0]
    with open_cube(path) as cube:
        if crop.clipped(cube.bounds) != crop:
            raise HsisrError(f"{path} is smaller than the Chikusei scene; give the whole scene.")
    rows = crop.rows - FRLGN_TEST - CHIKUSEI_VALIDATION_ROWS
    below = crop.shifted(FRLGN_TEST, 0)
    return Split(
        [Region(path, replace(below, rows=rows))],
        [Region(path, replace(below.shifted(rows, 0), rows=CHIKUSEI_VALIDATION_ROWS))],
        [
            Region(path, tile)
            for tile in replace(crop, rows=FRLGN_TEST).tiles(FRLGN_TEST, FRLGN_TEST)
        ],
    )


_EHU = "https://www.ehu.eus/ccwintco/uploads/e"
_MIRROR = "https://huggingface.co/datasets/danaroth/pavia/resolve"
_HARVARD = "https://vision.seas.harvard.edu/hyperspec/d2x5g3"

DATASETS = {
    "pavia": Dataset(
        [RemoteFile("Pavia.mat", (f"{_EHU}/e3/Pavia.mat", f"{_MIRROR}/main/Pavia.mat"))],
        "Pavia.mat",
        _divide_pavia,
        shape=(1096, 715, 102),
        table_7={
            2: ((32.406, 31.798, 0.9036, 4.370), (35.991, 35.522, 0.9544, 3.542)),
            4: ((26.596, 26.556, 0.7091, 7.553), (29.121, 29.054, 0.7961, 5.816)),
            8: ((24.464, 24.745, 0.4899, 7.648), (25.157, 25.359, 0.5493, 7.306)),
        },
        caveat="The paper tested on a random patch, so its rows are only a guide.",
    ),
    "paviau": Dataset(
        [
            RemoteFile(
                "PaviaU.mat",
                (
                    f"{_EHU}/ee/PaviaU.mat",
                    f"{_MIRROR}/8582000f3769db8e19720efabd0692ad2edfde41/PaviaU.mat",
                ),
                "28447fa87f7a5797845e9a189c0da85e23b1d06a4ba7361e5ff44efbf834d2fb",
            )
        ],
        "PaviaU.mat",
        _divide_pavia,
        shape=(610, 340, 103),
        table_7={
            2: ((30.509, 30.497, 0.9055, 3.816), (35.688, 35.924, 0.9625, 3.038)),
            4: ((29.061, 29.197, 0.7322, 5.248), (30.486, 30.689, 0.8107, 4.839)),
            8: ((26.699, 26.990, 0.5936, 7.179), (27.585, 27.825, 0.6569, 6.505)),
        },
        caveat="This scene guided the design of the shipped weights, which never trained on it.",
    ),
    "cave": Dataset(
        [
            RemoteFile(
                "complete_ms_data.zip",
                (
                    "https://cave.cs.columbia.edu/old/databases/multispectral/zip/complete_ms_data.zip",
                ),
                "c22839ae5750e0f88451da40cc574b7c7de48f39fbfe0df44179f252afb91810",
            )
        ],
        "*_ms_01.png",
        _divide_cave,
        peak=65535,
        table_7={
            2: ((40.330, 39.500, 0.9820, 3.311), (46.757, 45.773, 0.9931, 2.408)),
            4: ((34.616, 33.657, 0.9388, 4.784), (39.389, 38.513, 0.9728, 3.523)),
            8: ((30.554, 29.484, 0.8657, 6.431), (34.109, 33.077, 0.9199, 4.798)),
        },
        caveat="The paper does not name its seven scenes; these are as hard for bicubic.",
    ),
    "harvard": Dataset(
        [RemoteFile(name, (f"{_HARVARD}/{name}",)) for name in ("CZ_hsdb.tgz", "CZ_hsdbi.tgz")],
        "img*.mat",
        _divide_harvard,
    ),
    "chikusei": Dataset(
        [
            RemoteFile(
                "Hyperspec_Chikusei_ENVI.zip",
                ("https://www.sal.t.u-tokyo.ac.jp/hyperdata/Hyperspec_Chikusei_ENVI.zip",),
            )
        ],
        "HyperspecVNIR_Chikusei_20140729.hdr",
        _divide_chikusei,
        frlgn_groups=12,
    ),
}


def named_dataset(name: str) -> Dataset:
    if name.lower() not in DATASETS:
        raise UsageError(f"There is no data set '{name}'; choose from {', '.join(DATASETS)}.")
    return DATASETS[name.lower()]
