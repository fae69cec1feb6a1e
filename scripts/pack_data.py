"""Packs a part of the training data for a machine without rasterio or a fast link.

    python scripts/pack_data.py data pack [MIB]

Cubes are all kept, with neighbouring bands merged. Images become JPEG files of three bands, and
each folder of them gets a share of the size by the root of its area.
"""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import hsisr
from hsisr.core.cube import PHOTOGRAPH_BANDS
from hsisr.core.gaps import as_floats
from hsisr.formats.reader import find_cubes

CUBE_BANDS = 12
BITS_PER_PIXEL = 4.5
GOLDEN = 0.618034


def merged_bands(cube: hsisr.Cube) -> np.ndarray:
    floats = as_floats(cube, cube.bounds)
    live = floats[..., np.isfinite(floats).any((0, 1))]
    values = np.dstack([part.mean(2) for part in np.array_split(live, CUBE_BANDS, 2)])
    return (values / np.nanmax(np.abs(values))).astype(np.float16)


def as_jpeg(values: np.ndarray) -> bytes:
    """The finest JPEG within the bit rate. Flat tables keep fine detail as well as coarse."""
    values = values.take([0, 1, PHOTOGRAPH_BANDS], 2, mode="clip")
    if values.dtype != np.uint8:
        values = values - values.min((0, 1))
        values = (255 * (values / values.max())).round().astype(np.uint8)
    for step in range(2, 256):
        file, tables = io.BytesIO(), [[step] * 64, [2 * step // 3] * 64]
        Image.fromarray(values).save(file, "JPEG", qtables=tables, subsampling=0, optimize=True)
        if 8 * file.tell() <= BITS_PER_PIXEL * values[..., 0].size:
            break
    return file.getvalue()


def main(data: str, pack: str, mebibytes: str = "42") -> None:
    room, images, shares = float(mebibytes) * 2**20, {}, {}
    for folder in sorted(Path(data).iterdir()):
        scenes, target = list(find_cubes(folder)), Path(pack, folder.name)
        target.mkdir(parents=True)
        rows, columns, bands = hsisr.read(scenes[0]).shape
        if bands <= PHOTOGRAPH_BANDS:
            images[target], shares[target] = scenes, (rows * columns * len(scenes)) ** 0.5
            continue
        for index, scene in enumerate(scenes):
            np.save(file := target / f"{index}.npy", merged_bands(hsisr.read(scene)))
            room -= file.stat().st_size
    for target, scenes in images.items():
        left = room * shares[target] / sum(shares.values())
        for index in np.argsort(np.arange(len(scenes)) * GOLDEN % 1):
            content = as_jpeg(hsisr.read(scenes[index]).data)
            if (left := left - len(content)) < 0:
                break
            (target / f"{index}.jpg").write_bytes(content)


if __name__ == "__main__":
    main(*sys.argv[1:])
