import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import loadmat, savemat
from scipy.io.matlab import matfile_version

import hsisr
from hsisr.core.metadata import Metadata
from hsisr.core.window import Window
from hsisr.formats.base import OutputProfile
from hsisr.formats.mat import variables as mat_variables
from hsisr.formats.mat import writer as mat_writer
from tests.support import scene

VALUES = scene(9, 7, 6, "uint16")
MATRIX = VALUES.reshape(-1, 6, order="F").T
GRID = {"nRow": np.uint8(9), "nCol": np.uint8(7)}


def save_v73(path, variables, **options):
    def fill(group, variables):
        for name, value in variables.items():
            if isinstance(value, dict):
                fill(group.create_group(name), value)
            else:
                group.create_dataset(name, data=np.atleast_2d(value).T, **options)

    with h5py.File(path, "w", userblock_size=512) as file:
        fill(file, variables)


@pytest.mark.parametrize("save", [savemat, save_v73])
@pytest.mark.parametrize(
    "variables",
    [
        {"gt": VALUES[..., 0], "cube": VALUES},
        {"photo": np.ones((40, 40, 3), "uint8"), "hsi": VALUES},
        {"flight": {"name": 3, "line": {"data": VALUES}}},
        {"Y": MATRIX, "A": MATRIX[:3], **GRID},
        {"pixels": MATRIX.T, **GRID},
        {"cube": VALUES.transpose(2, 0, 1), "wavelengths": np.arange(6) * 50.0 + 400},
    ],
)
def test_the_cube_is_found_among_other_variables(save, variables):
    save("a.mat", variables)
    np.testing.assert_array_equal(hsisr.read("a.mat").data, VALUES, strict=True)


def test_tall_compressed_chunks_are_read(monkeypatch):
    monkeypatch.setattr(mat_variables, "TALLEST_CHUNK", 2)
    monkeypatch.setattr("hsisr.formats.hdf.chunks.SLAB_VALUES", 1)
    save_v73("a.mat", {"cube": VALUES}, chunks=(4, 2, 9), compression="gzip")
    assert (hsisr.read("a.mat").data == VALUES).all()


def test_two_cubes_need_a_choice_and_the_error_lists_them():
    savemat("a.mat", {"before": VALUES, "after": VALUES + 1})
    with pytest.raises(hsisr.FormatError, match=r"--variable: 'before'.*'after'"):
        hsisr.read("a.mat")
    assert (hsisr.read("a.mat", variable="after").data == VALUES + 1).all()


def test_what_looks_like_bands_first_needs_the_band_axis():
    savemat("a.mat", {"cube": np.ones((5, 40, 40))})
    with pytest.raises(hsisr.FormatError, match=r"--band-axis .* one of 0 \(5 bands\)"):
        hsisr.read("a.mat")
    assert hsisr.read("a.mat", band_axis=0).shape == (40, 40, 5)


@pytest.mark.parametrize(
    ("variables", "words"),
    [({"cube": VALUES * 1j}, "complex"), ({"Y": np.ones((6, 900))}, "no cube")],
)
def test_what_is_no_cube_is_refused(variables, words):
    savemat("a.mat", variables)
    with pytest.raises(hsisr.FormatError, match=words):
        hsisr.read("a.mat")


def test_band_numbers_are_not_taken_for_wavelengths():
    savemat("a.mat", {"cube": VALUES, "bands": np.arange(1, 7)})
    assert hsisr.read("a.mat").metadata.wavelengths is None


def test_the_result_keeps_the_variables_name_and_the_wavelengths():
    savemat("a.mat", {"paviaU": VALUES, "wl": np.arange(6) * 50.0 + 400})
    hsisr.upscale("a.mat", 2, "b.mat")
    result = loadmat("b.mat")
    assert (result["paviaU"].shape, result["wavelengths"][0, -1]) == ((18, 14, 6), 650)


def test_a_large_result_is_version_7_3_from_the_start(monkeypatch):
    monkeypatch.setattr(mat_writer, "LARGEST_CLASSIC", VALUES.nbytes)
    hsisr.upscale(VALUES, 2, "b.mat")
    assert matfile_version("b.mat") == (2, 0)
    with h5py.File("b.mat") as file:
        assert (file["cube"].shape, file["cube"].attrs["MATLAB_class"]) == ((6, 14, 18), b"uint16")


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float64"])
@pytest.mark.parametrize("piece", [(4, 4), (8, 12), (3, 5), (4, 6)])
def test_version_73_takes_windows_on_and_off_its_chunks(monkeypatch, compress, dtype, piece):
    monkeypatch.setattr(mat_writer, "CHUNK", 4)
    values = np.random.default_rng(0).uniform(0, 250, (10, 13, 3)).astype(dtype)
    profile = OutputProfile(values.shape, values.dtype, Metadata(), compress)
    sink = mat_writer.Hdf5Sink(Path("a.mat"), profile)
    for window in Window(0, 0, 10, 13).tiles(*piece):
        sink.write(window, values[window.slices])
    sink.finish()
    with h5py.File("a.mat") as file:
        np.testing.assert_array_equal(file["cube"][()].T, values)


def test_info_does_not_pass_a_complex_cube_for_a_real_one(cli):
    savemat("a.mat", {"cube": scene() * (1 + 1j)})
    cli("info", "a.mat").refused(1, "complex")


@pytest.mark.parametrize("compress", [False, True])
def test_version_5_is_saved_with_one_copy_of_the_cube(compress):
    values = np.random.default_rng(0).random((256, 256, 32))
    sink = mat_writer.ClassicSink(
        Path("a.mat"), OutputProfile(values.shape, values.dtype, Metadata(nodata=-1), compress)
    )
    sink.write(Window(0, 0, 256, 256), values)
    tracemalloc.start()
    sink.finish()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * values.nbytes
    saved = loadmat("a.mat")
    np.testing.assert_array_equal(saved["cube"], values)
    assert (saved["nodata"], Path("a.mat").stat().st_size < values.nbytes) == (-1, compress)
