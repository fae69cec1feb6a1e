import pytest
import torch

from hsisr.networks.blur_estimator import (
    GAUSSIAN,
    blur_condition,
    condition_from_logits,
    safe_share,
    scene_condition,
)
from hsisr.sensor.resample import BLURS, Blur


def test_many_patches_firm_a_clear_verdict():
    verdict = torch.tensor([[0.0, -3, 2, -3, 0]])
    torch.testing.assert_close(scene_condition(verdict), condition_from_logits(verdict))
    assert scene_condition(verdict)[0, GAUSSIAN] < 0.9
    assert scene_condition(verdict.repeat(12, 1))[0, GAUSSIAN] > 0.97


def test_many_patches_leave_an_unclear_verdict_as_it_is():
    verdict = torch.tensor([[0.0, -3, 1, -3, 0]])
    torch.testing.assert_close(
        scene_condition(verdict.repeat(12, 1)), condition_from_logits(verdict)
    )


@pytest.mark.parametrize("kind", BLURS)
def test_a_named_blur_keeps_all_its_detail(kind):
    assert safe_share(blur_condition(Blur(kind))[None]) == 1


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
    condition = sum(belief * blur_condition(Blur(kind)) for kind, belief in beliefs.items())
    assert safe_share(condition[None]).item() == pytest.approx(share, abs=0.005)
