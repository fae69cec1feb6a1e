import os
import re
import shutil

import numpy as np
import pytest

import hsisr
from hsisr.evaluation.pictures import colour_bands
from tests.support import scene

NAME = "<img src=x onerror=document.title=1> $\\frac$ &amp;"


@pytest.fixture
def report(tmp_path):
    values = scene(64, 64, 4)
    values[:9, :9] = np.nan
    metadata = hsisr.Metadata((450, 550, 650, 850), band_names=("</p><script>x()</script>",) * 4)
    hsisr.evaluate(hsisr.Cube(values, metadata, NAME), 4, report="report.html")
    return tmp_path / "report.html"


@pytest.fixture
def page(report):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.fspath(chromium))
        page = browser.new_page()
        page.goto(report.as_uri())
        yield page
        browser.close()


def test_the_page_is_self_contained(report):
    sources = re.findall(r'(?:src|href)="([^"]*)', report.read_text("utf-8"))
    assert len(sources) == 7
    assert all(source.startswith("data:image/png") for source in sources)


def test_in_a_browser_names_stay_text_and_the_slider_wipes(page):
    assert page.title() == "hsisr report"
    assert page.inner_text("h2") == NAME
    assert "<script>x()</script>" in page.inner_text(".note")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    wipe, shots = page.locator(".wipe"), []
    for share in (0.1, 0.9):
        wipe.click(position={"x": wipe.bounding_box()["width"] * share, "y": 50})
        clip = page.locator(".before").evaluate("image => getComputedStyle(image).clipPath")
        assert float(re.search(r"([\d.]+)%", clip)[1]) == pytest.approx(100 - 100 * share, abs=3)
        shots.append(wipe.screenshot())
    assert shots[0] != shots[1]


@pytest.mark.parametrize(
    ("wavelengths", "expected"),
    [
        ((850, 650, 550, 450, 990, 960), ([1, 2, 3], True)),
        ((0.45, 0.55, 0.65, 0.85, 1.6, 2.2), ([2, 1, 0], True)),
        ((1000, 1200, 1400, 1600, 1800, 2000), ([5, 3, 1], False)),
        (None, ([5, 3, 1], False)),
    ],
)
def test_colour_is_true_where_the_wavelengths_allow(wavelengths, expected):
    assert colour_bands(scene(bands=6), hsisr.Metadata(wavelengths)) == expected
