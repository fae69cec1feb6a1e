"""Scenes and files that the tests share."""

import json
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import hsisr

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
V1 = ROOT / "tests" / "stored" / "v1"
MODELS = ["cssfenet", "frlgn"]
COMMAND = [sys.executable, "-m", "hsisr"]
ENVI_TYPES = {"u1": 1, "i2": 2, "i4": 3, "f4": 4, "f8": 5, "u2": 12, "u4": 13, "i8": 14, "u8": 15}
FULL = hsisr.Metadata(
    wavelengths=(450.5, 990.0, 960.25),
    wavelength_units="Nanometers",
    fwhm=(9.5, 10.0, 11.0),
    band_names=("blue", "near infrared", "Böden"),
    good_bands=(True, False, True),
    scales=(1e-4, 2e-4, 1e-4),
    offsets=(-0.1, 0.0, 0.5),
    nodata=-9999,
    tags={"sensor type": "HySpex", "description": "Flight 3, line 2", "irradiance": "{1, 2, 3}"},
    provenance={"scale": "4"},
)

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")


def scene(rows=24, columns=20, bands=12, dtype="float32", seed=0, peak=4000):
    """Patches of five materials with sharp borders and a little texture."""
    rng = np.random.default_rng(seed)
    cover = gaussian_filter(rng.standard_normal((rows, columns, 5)), (3, 3, 0)).argmax(2)
    spectra = gaussian_filter(rng.random((5, bands)), (0, 1)) * rng.uniform(0.3, 1, (5, 1))
    texture = 1 + 0.1 * gaussian_filter(rng.standard_normal((rows, columns, 1)), (1, 1, 0))
    values = gaussian_filter(spectra[cover], (0.5, 0.5, 0)) * texture
    return (peak * (0.1 + 0.8 * values)).astype(dtype)


def chart(side=192, bands=40, grey=False, seed=0):
    """A square, a disc, bars and a line on a plain ground, with no noise at all."""
    rng, (row, column) = np.random.default_rng(seed), np.indices((side, side)) * 192 / side
    shapes = [
        (abs(row - 53) < 12.5) & (abs(column - 55) < 12),
        np.hypot(row - 130, column - 60) < 22,
        (abs(row - 60) < 30) & (abs(column - 140) < 30) & (column % 14 < 6),
        abs(row - column / 2 - 70) < 1.5,
    ]
    values = np.full((side, side, bands), 100, "float32")
    for shape in shapes:
        levels = rng.uniform(300, 4000, 1 if grey else 4)
        values[shape] = np.interp(np.linspace(0, 3, bands), np.arange(len(levels)), levels)
    return values


@cache
def guided_case(side=192, scale=4):
    """A made-up scene, its reduction, and three visible bands of it as a guide."""
    from hsisr.evaluation.demo_scene import make_scene
    from hsisr.sensor.blur import Blur
    from hsisr.sensor.resample import reduce

    truth = make_scene(side).data[..., ::3].astype("float32")
    return truth, reduce(truth, scale, Blur("gaussian")), truth[..., [1, 3, 5]].copy()


def gain(result, baseline, truth, where=...):
    """The dB of MPSNR by which the result is nearer the truth than the baseline is."""
    ours, theirs = (
        np.square(x - truth, dtype=float)[where].reshape(-1, truth.shape[2]).mean(0)
        for x in (result, baseline)
    )
    return float(np.mean(10 * np.log10(theirs / ours)))


def close(a, b, share=1e-4):
    a, b = np.asarray(a), np.asarray(b)
    np.testing.assert_allclose(a, b, rtol=0, atol=share * np.nanmax(np.abs(b)))


def slanted_border(rows, columns):
    row, column = np.indices((rows, columns))
    return column < columns * 0.45 - row * 0.35


def blocks(mask, scale):
    return mask.repeat(scale, 0).repeat(scale, 1)


def write_envi(path, values, interleave="bsq", extra="", big_endian=False, offset=0):
    """Written without hsisr. Returns the header's path."""
    rows, columns, bands = values.shape
    axes = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}[interleave.lower()]
    stored = values.transpose(axes).astype(values.dtype.newbyteorder(">" if big_endian else "<"))
    path.write_bytes(bytes(offset) + stored.tobytes())
    header = path.with_suffix(".hdr")
    header.write_text(
        f"ENVI\nsamples = {columns}\nlines = {rows}\nbands = {bands}\nheader offset = {offset}\n"
        f"data type = {ENVI_TYPES[values.dtype.str[1:]]}\ninterleave = {interleave}\n"
        f"byte order = {int(big_endian)}\n{extra}\n",
        "utf-8",
    )
    return header


def write_geotiff(path, values, tags=None, **profile):
    import rasterio  # Not at the top: the CUDA tests run where it is missing.

    rows, columns, bands = values.shape
    with rasterio.open(
        path, "w", "GTiff", columns, rows, bands, dtype=values.dtype, **profile
    ) as file:
        file.update_tags(**tags or {})
        file.write(values.transpose(2, 0, 1))
    return path


def read_gdal(path):
    import rasterio

    with rasterio.open(path) as file:
        return file.read().transpose(1, 2, 0)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def spawn(*arguments, **options):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options,
    )  # fmt: skip


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    def refused(self, code, *words):
        """One line that names the cause, and nothing on standard output."""
        assert (self.code, self.out) == (code, "")
        assert len(self.err.splitlines()) == 1
        for word in words:
            assert word in self.err
