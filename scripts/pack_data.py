"""Packs a part of the training data for a machine without rasterio or a fast link.

    python scripts/pack_data.py data pack [MIB]

Each folder of `data` gives an equal share of the size, from scenes spread evenly over it.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import hsisr
from hsisr.core.gaps import as_floats
from hsisr.formats.reader import find_cubes

MOST_BANDS = 24
SIDE = 256
GOLDEN = 0.618034


def save_scene(path: Path, target: Path) -> int:
    """Save a scene's middle as PNG or NumPy, with neighbouring bands merged. Returns the size."""
    cube = hsisr.read(path)
    middle = cube.bounds.centred(SIDE, cube.bounds)
    values = cube.read(middle)
    if values.dtype == np.uint8 and values.shape[2] >= 3:
        file = target.with_suffix(".png")
        Image.fromarray(values[..., -3:]).save(file, optimize=True)
        return file.stat().st_size
    if values.shape[2] > MOST_BANDS:
        floats = as_floats(cube, middle)
        live = floats[..., np.isfinite(floats).any((0, 1))]
        values = np.dstack([part.mean(2) for part in np.array_split(live, MOST_BANDS, 2)])
        values = (values / np.nanmax(np.abs(values))).astype(np.float16)
    np.save(file := target.with_suffix(".npy"), values)
    return file.stat().st_size


def main(data: str, pack: str, mebibytes: str = "35") -> None:
    folders = sorted(Path(data).iterdir())
    for folder in folders:
        name, scenes = folder.name, list(find_cubes(folder))
        Path(pack, name).mkdir(parents=True)
        room = float(mebibytes) * 2**20 / len(folders)
        for index in np.argsort(np.arange(len(scenes)) * GOLDEN % 1):
            if (room := room - save_scene(scenes[index], Path(pack, name, str(index)))) < 0:
                break


if __name__ == "__main__":
    main(*sys.argv[1:])
