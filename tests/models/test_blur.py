import torch

from hsisr.models.blur import GAUSSIAN, hint_from_verdict, scene_hint


def test_many_patches_firm_a_clear_verdict():
    verdict = torch.tensor([[0.0, -3, 2, -3, 0]])
    torch.testing.assert_close(scene_hint(verdict), hint_from_verdict(verdict))
    assert scene_hint(verdict)[0, GAUSSIAN] < 0.9
    assert scene_hint(verdict.repeat(12, 1))[0, GAUSSIAN] > 0.97


def test_many_patches_leave_an_unclear_verdict_as_it_is():
    verdict = torch.tensor([[0.0, -3, 1, -3, 0]])
    torch.testing.assert_close(scene_hint(verdict.repeat(12, 1)), hint_from_verdict(verdict))
