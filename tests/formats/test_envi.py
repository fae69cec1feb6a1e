import gzip
from pathlib import Path

import pytest
import rasterio
import spectral

import hsisr
from tests.support import scene, write_envi

VALUES = scene(6, 5, 3, "int16")
WAVELENGTHS = "wavelength units = nm\nwavelength = {450,\n 550,\n 650}"


@pytest.mark.parametrize("interleave", ["bsq", "Bil", "BIP"])
@pytest.mark.parametrize(("big_endian", "offset"), [(False, 0), (True, 13)])
def test_every_layout_reads_alike_and_keeps_its_interleave(
    tmp_path, interleave, big_endian, offset
):
    header = write_envi(tmp_path / "a.img", VALUES, interleave, "", big_endian, offset)
    assert (hsisr.read(header).data == VALUES).all()
    hsisr.upscale(header, 2, "b.hdr", model="bicubic")
    assert spectral.open_image("b.hdr").metadata["interleave"] == interleave.lower()


@pytest.mark.parametrize(
    ("data", "header"),
    [
        ("a", "a.hdr"),
        ("a.raw", "a.raw.hdr"),
        ("A.IMG", "A.HDR"),
        ("a.v2.dat", "a.v2.hdr"),
        ("a[1].bil", "a[1].hdr"),
    ],
)
def test_either_file_finds_the_other(tmp_path, data, header):
    write_envi(tmp_path / "x.img", VALUES).rename(header)
    Path("x.img").rename(data)
    for name in (data, header):
        assert (hsisr.read(name).data == VALUES).all()


@pytest.mark.parametrize(
    "change",
    [
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: text.upper().replace(b" = ", b"\t=  "),
        lambda text: text.replace(b"byte order = 0\n", b"").replace(b"header offset = 0\n", b""),
        lambda text: text.replace(b",\n", b"\n,").replace(b"650", b"650,\n;note = 1\n"),
        lambda text: text + b";bands = 9\ndescription = {30 \xb5m,\nlines = 2}\nfwhm = {}\n",
    ],
)
def test_a_header_as_people_save_it_reads_like_a_clean_one(tmp_path, change):
    header = write_envi(tmp_path / "a.img", VALUES, extra=WAVELENGTHS)
    header.write_bytes(change(header.read_bytes()))
    cube = hsisr.read(header)
    assert (cube.data == VALUES).all()
    assert cube.metadata.nanometres == (450, 550, 650)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("lines = 6", "lines = 7", "shorter than the header says"),
        ("lines = 6", "lines = 1000000000000", "shorter than the header says"),
        ("lines = 6", "lines = -6", "whole number"),
        ("lines = 6", "lines = 6\nlines = 5", "two values"),
        ("bands = 3", "", "no 'bands'"),
        ("bsq", "xyz", "bsq, bil or bip"),
        ("data type = 2", "data type = 99", "not an ENVI type"),
        ("650}", "650", "closing brace"),
        ("650}", "650,5}", "4 values where 3"),
        ("ENVI", "", "word ENVI"),
    ],
)
def test_a_wrong_header_is_refused_with_its_cause(tmp_path, old, new, words):
    header = write_envi(tmp_path / "a.img", VALUES, extra=WAVELENGTHS)
    header.write_text(header.read_text().replace(old, new))
    with pytest.raises(hsisr.FormatError, match=words):
        hsisr.read(header)


def test_gzipped_data_are_read(tmp_path):
    header = write_envi(tmp_path / "a.img", VALUES, extra="file compression = 1")
    Path("a.img").write_bytes(gzip.compress(Path("a.img").read_bytes()))
    assert (hsisr.read(header).data == VALUES).all()


def test_two_possible_data_files_are_not_guessed_between(tmp_path):
    write_envi(tmp_path / "a.img", VALUES)
    with pytest.raises(hsisr.FormatError, match=r"a\.img and a\.dat"):
        hsisr.read(write_envi(tmp_path / "a.dat", VALUES + 1))


def test_keys_that_count_pixels_follow_the_scale(tmp_path):
    extra = "x start = 11\ny start = 1\npixel size = {30, 20, units=Meters}\n"
    extra += "reflectance scale factor = 10000"
    header = write_envi(tmp_path / "a.img", VALUES, extra=extra)
    for name in ("b.hdr", "b.tif"):
        hsisr.upscale(header, 4, name, model="bicubic", window=(2, 0, 3, 3))
    keys = spectral.open_image("b.hdr").metadata
    assert (keys["x start"], keys["y start"], keys["reflectance scale factor"]) == (
        "41",
        "9",
        "10000",
    )
    assert keys["pixel size"] == ["7.5", "5", "units=Meters"]
    with rasterio.open("b.tif") as file:
        assert file.scales == (1e-4,) * 3


def test_classes_are_repeated(tmp_path):
    classes = (scene(bands=1) // 400).astype("uint8")
    extra = "file type = ENVI Classification\nclasses = 10"
    hsisr.upscale(write_envi(tmp_path / "a.img", classes, extra=extra), 3, "b.hdr")
    assert (hsisr.read("b.hdr").data == classes.repeat(3, 0).repeat(3, 1)).all()
