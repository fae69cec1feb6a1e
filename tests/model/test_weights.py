import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import hsisr
from hsisr.model.card import shipped_weights
from tests.support import ROOT

SHIPPED = shipped_weights("cssfenet")


@pytest.mark.parametrize("name", ["cssfenet", "frlgn"])
def test_shipped_weights_are_float16_and_say_what_they_are(name):
    card = hsisr.load_model(name).card
    assert (card.model, card.scales, card.raw) == (name, (2, 3, 4, 8), False)
    assert {t.dtype for t in load_file(shipped_weights(name)).values()} == {torch.half}


def test_a_scale_without_a_tail_takes_the_nearest_above():
    tails = [hsisr.load_model("frlgn", scale).tail for scale in (2, 3, 4, 5, 7, 8, 9, 16)]
    assert tails == [2, 3, 4, 8, 8, 8, 8, 8]


def test_the_weights_folder_stays_under_20_mb():
    assert sum(path.stat().st_size for path in (ROOT / "weights").rglob("*")) < 20e6


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"format_version": "99"}, "later hsisr"),
        ({"format": "pt"}, "not a whole hsisr weights"),
        ({"architecture": '{"width": 1000000}'}, "damaged"),
        ({"architecture": "[]"}, "damaged"),
        ({"scales": "[2]"}, "do not fit"),
        ({"scales": "[5]"}, "damaged"),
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
