import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import hsisr
from hsisr.model.card import shipped_weights
from tests.support import ROOT

SHIPPED = shipped_weights("cssfenet", 4)


@pytest.mark.parametrize("scale", [2, 4, 8])
@pytest.mark.parametrize("name", ["cssfenet", "frlgn"])
def test_shipped_weights_are_float16_and_say_what_they_are(name, scale):
    card = hsisr.load_model(name, scale).card
    assert (card.model, card.scale, card.raw) == (name, scale, False)
    assert card.provenance["runs"][-1]["scale"] == scale
    assert {t.dtype for t in load_file(shipped_weights(name, scale)).values()} == {torch.half}


def test_the_weights_folder_stays_under_20_mb():
    assert sum(path.stat().st_size for path in (ROOT / "weights").rglob("*")) < 20e6


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"format_version": "99"}, "later hsisr"),
        ({"format": "pt"}, "not a whole hsisr weights"),
        ({"architecture": '{"width": 1000000}'}, "damaged"),
        ({"architecture": "[]"}, "damaged"),
        ({"scale": "2"}, "do not fit"),
    ],
)
def test_a_wrong_description_is_refused(changes, words):
    with safe_open(SHIPPED, "pt") as file:
        save_file(load_file(SHIPPED), "odd.safetensors", file.metadata() | changes)
    with pytest.raises(hsisr.HsisrError, match=words):
        hsisr.load_model(weights="odd.safetensors")


def test_a_pickle_and_a_cut_file_are_refused(tmp_path):
    torch.save({"weight": torch.ones(3)}, "model.pt")
    (tmp_path / "cut.safetensors").write_bytes(SHIPPED.read_bytes()[:100_000])
    for name in ("model.pt", "cut.safetensors"):
        with pytest.raises(hsisr.HsisrError, match="not a whole hsisr weights"):
            hsisr.load_model(weights=name)
