import pytest
import torch

from hsisr.networks.frlgn import FRLGN, band_groups
from hsisr.networks.settings import FRLGNSettings


def network(scale=4, **settings):
    torch.manual_seed(0)
    built = FRLGN(
        FRLGNSettings(**{"width": 6, "iterations": 3, "groups": 2} | settings), [scale], 5
    )
    torch.nn.init.normal_(built.tails[str(scale)].weight)
    return built


@pytest.mark.parametrize(
    ("bands", "groups", "size"), [(31, 8, 4), (128, 12, 11), (4, 2, 2), (3, 8, 1)]
)
def test_groups_cover_every_band(bands, groups, size):
    indices = band_groups(bands, groups)
    assert indices.shape == (groups, size)
    assert indices.unique().tolist() == list(range(bands))


def test_later_iterations_depend_on_the_feedback():
    frlgn, x = network(), torch.rand(1, 5, 6, 6)
    with_feedback = frlgn.states(x, None)
    with torch.no_grad():
        frlgn.lgsb.compress.weight[:, :6] = 0
    without = frlgn.states(x, None)
    torch.testing.assert_close(with_feedback[0], without[0])
    for t in (1, 2):
        torch.testing.assert_close(without[t], without[0])
        assert not torch.allclose(with_feedback[t], with_feedback[t - 1], atol=1e-4)


@pytest.mark.parametrize("scale", [2, 4, 8])
def test_the_result_is_the_mean_of_the_iterations_results(scale):
    frlgn, x = network(scale), torch.rand(2, 5, 4, 3)
    results = torch.stack([frlgn.reconstruct(state, scale) for state in frlgn.states(x, None)])
    assert results.shape == (3, 2, 5, 4 * scale, 3 * scale)
    torch.testing.assert_close(frlgn(x, scale), results.mean(0))


def test_iterations_share_their_weights():
    one, six = (sum(p.numel() for p in network(iterations=t).parameters()) for t in (1, 6))
    assert one == six


@pytest.mark.parametrize("light", [False, True])
def test_nothing_beyond_the_halo_matters(light):
    frlgn = network(light=light)
    x = torch.rand(1, 5, 2, 2 * frlgn.halo, requires_grad=True)
    frlgn(x, 4)[..., :4].sum().backward()
    assert x.grad[..., 0].any()
    assert not x.grad[..., frlgn.halo + 1 :].any()
