from pathlib import Path

import numpy as np
import pytest

import hsisr
from tests.support import scene

REFLECTANCE = scene(24, 20, 8, peak=0.9)
LAMP = np.outer(np.hanning(24)[2:-2] + 1, np.linspace(800, 1500, 8))
DARK = 250 + np.arange(20)[:, None] % 3 * np.full(8, 10)


def capture(**references):
    Path("leaf/capture").mkdir(parents=True)
    noise = np.array([-1, 1, -1, 1])[:, None, None]
    frames = {
        "": DARK + REFLECTANCE * LAMP,
        "DARKREF_": DARK + noise,
        "WHITEREF_": DARK + LAMP + noise,
    }
    for prefix, counts in (frames | references).items():
        if counts is not None:
            hsisr.write(f"leaf/capture/{prefix}scan.bil", counts.round().astype("u2"), band_axis=2)


def test_the_folder_gives_reflectance_and_the_header_counts(cli):
    capture()
    np.testing.assert_allclose(hsisr.read("leaf").data, REFLECTANCE, atol=2e-3)
    assert cli("info", "leaf", "--json").json["product"] == "Calibrated capture"
    assert hsisr.read("leaf/capture/scan.hdr").dtype == np.uint16
    assert cli("upscale", "leaf", "-s", 2).code == 0
    references = [
        x for k in ("dark", "white") for x in (f"--{k}", f"leaf/capture/{k.upper()}REF_scan.hdr")
    ]
    assert cli("upscale", "leaf/capture/scan.hdr", "-s", 2, "-o", "b.tif", *references).code == 0
    np.testing.assert_array_equal(hsisr.read("leaf_x2.tif").data, hsisr.read("b.tif").data)


def test_a_white_within_the_noise_of_the_dark_gives_gaps():
    white = (DARK + LAMP)[None].copy()
    white[0, 5, 2], white[0, 6, 3] = DARK[5, 2] + 1, 0
    capture(WHITEREF_=white)
    with pytest.warns(hsisr.HsisrWarning, match="no brighter"):
        result = hsisr.upscale("leaf", 2).data
    assert np.argwhere(np.isnan(result[0, ::2])).tolist() == [[5, 2], [6, 3]]
    assert np.nanmax(result) < 1.5


@pytest.mark.parametrize(
    ("missing", "words"),
    [
        (["DARK"], "no dark reference"),
        (["WHITE"], "no white reference"),
        (["DARK", "WHITE"], "are counts"),
    ],
)
def test_a_missing_reference_gets_a_note(missing, words, cli):
    capture(**{f"{name}REF_": None for name in missing})
    assert words in cli("upscale", "leaf", "-s", 2).err


def test_a_reference_of_another_width_is_refused(cli):
    capture(WHITEREF_=np.ones((2, 19, 8)))
    cli("info", "leaf").refused(1, "WHITEREF_scan", "20 columns")
