"""What `metrics` says of two cubes that are not quite comparable."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat

import hsisr
from hsisr.core.georeference import Georeference
from tests.support import scene

TRUTH = scene(40, 40, 3)
RESULT = TRUTH + np.random.default_rng(0).normal(0, 30, TRUTH.shape).astype("float32")
GRID = Georeference(transform=(500, 30, 0, 900, 0, -30))
KNOWN = hsisr.Metadata(wavelengths=(450, 550, 650), wavelength_units="nm", georeference=GRID)


@pytest.mark.parametrize(("rows", "passes"), [(1, True), (4, False)])
def test_the_missing_share_is_stated_and_a_large_one_fails(cli, rows, passes):
    np.save("truth.npy", TRUTH)
    np.save("a.npy", np.where(np.indices(TRUTH.shape)[0] < rows, np.nan, RESULT))
    words = ["metrics", "a.npy", "truth.npy"]
    assert (cli(*words).code == 0) == passes
    assert cli(*words, "--allow-missing", "--json").json["missing"] == rows / 40
    assert f"{rows / 40:.1%}"[:-1] in cli(*words, "--allow-missing").out


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"wavelengths": (450, 560, 650)}, "band 2 is at 560"),
        ({"georeference": Georeference(transform=(515, 30, 0, 900, 0, -30))}, "0.5 pixels"),
        ({"scales": (1e-4,) * 3}, "declares a scale"),
    ],
)
def test_a_mismatch_is_named(change, words):
    with pytest.warns(hsisr.HsisrWarning, match=words):
        hsisr.metrics(hsisr.Cube(RESULT, replace(KNOWN, **change)), hsisr.Cube(TRUTH, KNOWN))


def test_the_same_wavelengths_in_another_unit_are_no_mismatch():
    micrometres = replace(KNOWN, wavelengths=(0.45, 0.55, 0.65), wavelength_units="Micrometers")
    assert not hsisr.metrics(hsisr.Cube(RESULT, micrometres), hsisr.Cube(TRUTH, KNOWN)).notes


def test_the_result_is_converted_to_the_references_stored_unit():
    ours = hsisr.Metadata(scales=(1e-2,) * 3, offsets=(-0.1,) * 3)
    truth = hsisr.Cube(TRUTH, hsisr.Metadata(tags={"reflectance scale factor": "10000"}))
    with pytest.warns(hsisr.HsisrWarning, match="converted"):
        scores = hsisr.metrics(hsisr.Cube(RESULT / 100 + 10, ours), truth, peak=5000)
    assert scores.seven() == pytest.approx(
        hsisr.metrics(RESULT, TRUTH, peak=5000).seven(), rel=1e-4
    )


@pytest.mark.parametrize("factor", [1e-8, 1e-4, 1e4, 1e8])
def test_correlation_and_angle_do_not_depend_on_the_unit(factor):
    scaled, plain = hsisr.metrics(RESULT * factor, TRUTH), hsisr.metrics(RESULT, TRUTH)
    assert (scaled.cc, scaled.sam) == pytest.approx((plain.cc, plain.sam), rel=1e-4)


def test_two_variables_of_one_file_can_be_compared(cli):
    savemat("both.mat", {"a": RESULT, "b": TRUTH})
    words = ["metrics", "both.mat", "both.mat", "--variable", "a"]
    scores = cli(*words, "--reference-variable", "b", "--json").json
    assert scores["psnr"] == pytest.approx(hsisr.metrics(RESULT, TRUTH).psnr)
    cli(*words, "--variable", "b").refused(2, "--reference-variable")
