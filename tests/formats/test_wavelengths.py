from pathlib import Path

import numpy as np
import pytest
import rasterio
from scipy.io import savemat

import hsisr
from tests.support import FULL, scene

CENTRES = (450.5, 550, 650)


def read(text):
    np.save("a.npy", scene(8, 6, 3))
    Path("w.txt").write_text(text, "utf-8")
    return hsisr.read("a.npy", wavelengths="w.txt").metadata


@pytest.mark.parametrize(
    ("text", "fwhm"),
    [
        ("450.5\n550\n650\n", None),
        ("450.5, 550, 650", None),
        ("\ufeffnm\r\n4.505e2\r\n550\r\n\r\n650", None),
        ("wavelength = {450.5, 550,\n650}", None),
        ("band,centre,fwhm\n1,450.5,9\n2,550,9\n3,650,9", 9),
        ("0.4505\t0.01\n0.55\t0.01\n0.65\t0.01", 0.01),
        ("8,450.5\n9,550\n10,650", None),
        ("1 450.5\n2 550\n4 650", None),
        ("wavelength,band\n450.5,1\n550,2\n650,3", None),
        ("FWHM (nm),Wavelength (nm)\n9,450.5\n9,550\n9,650", 9),
        ("Wavelength (µm);FWHM (nm)\n0,4505;9\n0,55;9\n0,65;9", 0.009),
        ("band,wavelength,fwhm\n-,nm,nm\n1,450.5,9\n2,550,9\n3,650,9", 9),
        ("band,wavelength,fwhm\n,nm,nm\n1,450.5,9\n2,550,9\n3,650,9", 9),
        ("450,5;5.2\n550;5.2\n650;5.2", 5.2),
        ("1;450,5\n2;550\n3;650", None),
        ("1,450.5,5\n2,550,5\n3,650,5", 5),
        ("Sensor 7, calibrated 2020\n\nband,nm\nB1,450.5\nB2,550\nB3,650\n", None),
    ],
)
def test_wavelengths_come_from_a_list_or_a_table(text, fwhm):
    metadata = read(text)
    assert metadata.nanometres == pytest.approx(CENTRES)
    assert metadata.fwhm == (fwhm and pytest.approx([fwhm] * 3))


def test_whole_numbers_after_an_index_are_two_columns():
    metadata = read("1,450,5\n2,550,5\n3,650,5")
    assert (metadata.wavelengths, metadata.fwhm) == ((450, 550, 650), (5, 5, 5))


@pytest.mark.parametrize("heading", ["cm-1", "Wavenumber", "centre (cm^-1)", "1/cm"])
def test_wavenumbers_are_not_nanometres(heading):
    metadata = read(f"{heading}\n4000\n2000\n1000")
    assert (metadata.wavelengths, metadata.wavelength_units) == ((4000, 2000, 1000), "Wavenumber")


@pytest.mark.parametrize("text", ["450\n550", "450,5\n550,5\n650,5", "1\n2\n3"])
def test_wavelengths_that_could_be_misread_are_refused(text):
    with pytest.raises(hsisr.FormatError, match=r"3 bands|decimal comma"):
        read(text)


def test_a_bad_cell_is_named():
    with pytest.raises(hsisr.FormatError, match="#N/A"):
        read("1,450.5,9\n2,#N/A,9\n3,650,9")


@pytest.mark.parametrize("unit", [1, 1e-3])
def test_a_mat_vector_is_found_by_its_content(unit):
    centres = np.linspace(400, 1000, 12)
    others = {"index": np.arange(1, 13), "gains": np.random.default_rng(0).random(12)}
    savemat("a.mat", {"cube": scene(), "lunghezze": centres * unit} | others)
    assert hsisr.read("a.mat").metadata.nanometres == pytest.approx(centres)


def test_of_two_plausible_mat_vectors_neither_is_taken():
    centres = np.linspace(400, 1000, 12)
    savemat("a.mat", {"cube": scene(), "p": centres, "q": centres + 50})
    assert hsisr.read("a.mat").metadata.wavelengths is None


def test_geotiff_has_them_in_the_imagery_domain():
    hsisr.write("a.tif", hsisr.Cube(scene(bands=3), FULL))
    with rasterio.open("a.tif") as file:
        tags = file.tags(1, ns="IMAGERY")
    assert tags == {"CENTRAL_WAVELENGTH_UM": "0.4505", "FWHM_UM": "0.0095"}
