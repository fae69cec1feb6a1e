import subprocess
import sys
from pathlib import Path

import pytest
import tifffile
from rasterio.transform import Affine

import hsisr
from hsisr.formats.mat import writer as mat_writer
from tests.support import scene, write_envi, write_geotiff

VALUES = scene(10, 8, 5, "int16")
KEYS = """map info = {UTM, 1, 1, 500000, 4100000, 30, 30, 11, North, WGS-84, rotation=10}
wavelength = {1, 2, 3, 4, 5}
bbl = {1, 1, 0, 1, 1}
data ignore value = -1
x start = 3
pixel size = {30, 30}
reflectance scale factor = 100"""


@pytest.fixture
def files(tmp_path, monkeypatch):
    write_envi(tmp_path / "a.img", VALUES, extra=KEYS)
    write_geotiff("geo.tif", VALUES, crs="EPSG:32611", transform=Affine.scale(30, -30))
    tifffile.imwrite("stack.tif", VALUES.transpose(2, 0, 1), metadata=None)
    hsisr.write("v5.mat", VALUES, compress=True)
    monkeypatch.setattr(mat_writer, "LARGEST_CLASSIC", 0)
    hsisr.write("v73.mat", VALUES)
    return ["a.hdr", "a.img", "geo.tif", "stack.tif", "v5.mat", "v73.mat"]


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_seeded_damage_ends_only_in_a_result_or_a_clear_error(files):
    command = [sys.executable, Path(__file__).with_name("mutate.py"), "80", *files, "./a.hdr"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    assert min(map(int, done.stdout.split())) > 50


def test_a_cut_file_never_gives_other_pixels(files):
    for path in map(Path, files[1:]):
        content = path.read_bytes()
        for size in range(0, len(content), len(content) // 40):
            path.write_bytes(content[:size])
            try:
                values = hsisr.read(path).data
            except hsisr.FormatError:
                continue
            assert values.tolist() == VALUES.tolist(), (path, size)
