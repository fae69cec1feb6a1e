import pytest
import torch

from hsisr.models.blur import GAUSSIAN, blur_hint, hint_from_verdict, safe_share, scene_hint
from hsisr.resample import BLURS, Blur


def test_many_patches_firm_a_clear_verdict():
    verdict = torch.tensor([[0.0, -3, 2, -3, 0]])
    torch.testing.assert_close(scene_hint(verdict), hint_from_verdict(verdict))
    assert scene_hint(verdict)[0, GAUSSIAN] < 0.9
    assert scene_hint(verdict.repeat(12, 1))[0, GAUSSIAN] > 0.97


def test_many_patches_leave_an_unclear_verdict_as_it_is():
    verdict = torch.tensor([[0.0, -3, 1, -3, 0]])
    torch.testing.assert_close(scene_hint(verdict.repeat(12, 1)), hint_from_verdict(verdict))


@pytest.mark.parametrize("kind", BLURS)
def test_a_named_blur_keeps_all_its_detail(kind):
    assert safe_share(blur_hint(Blur(kind))[None]) == 1


@pytest.mark.parametrize(
    ("beliefs", "share"),
    [
        ({"bicubic": 0.3, "gaussian": 0.7}, 1),
        ({"box": 0.6, "none": 0.4}, 1),
        ({"bicubic": 0.98, "none": 0.02}, 0.51),
        ({"bicubic": 0.9, "none": 0.1}, 0.5),
        ({"bicubic": 0.3, "gaussian": 0.1, "box": 0.3, "none": 0.3}, 0.6),
    ],
)
def test_a_strong_blur_is_not_undone_while_no_blur_is_plausible(beliefs, share):
    hint = sum(belief * blur_hint(Blur(kind)) for kind, belief in beliefs.items())
    assert safe_share(hint[None]).item() == pytest.approx(share, abs=0.005)
