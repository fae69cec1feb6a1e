import numpy as np
import pytest
from PIL import Image

import hsisr
from hsisr.core.cube import MAX_BANDS, MAX_SIDE
from tests.support import scene, write_envi

VALUES = scene(8, 6, 11, "uint16")


def test_a_folder_of_bands_is_read_in_numeric_order_without_its_preview(tmp_path):
    for band in range(11):
        Image.fromarray(VALUES[..., band]).save(f"leaf_{900 + 20 * band}nm.png")
    Image.fromarray((VALUES[..., :3] // 16).astype("uint8")).save("leaf_RGB.bmp")
    cube = hsisr.read(tmp_path)
    assert (cube.data == VALUES).all()
    assert cube.metadata.wavelengths == tuple(range(900, 1101, 20))


def test_a_folder_whose_bands_differ_in_size_is_refused(tmp_path):
    for band in range(3):
        Image.fromarray(VALUES[band:, :, 0]).save(f"{band}.png")
    with pytest.raises(hsisr.FormatError, match="one size"):
        hsisr.read(tmp_path)


@pytest.mark.parametrize("order", ["C", "F"])
def test_numpy_files_are_read(order):
    np.save("a.npy", VALUES.astype(">u2", order))
    assert (hsisr.read("a.npy").data == VALUES).all()


@pytest.mark.parametrize("shape", [(1, 1, MAX_BANDS + 1), (MAX_SIDE + 1, 1, 1)])
def test_a_cube_past_the_limits_is_refused(tmp_path, shape):
    with pytest.raises(hsisr.FormatError, match="limit"):
        hsisr.read(write_envi(tmp_path / "a.img", np.zeros(shape, "uint8")))
