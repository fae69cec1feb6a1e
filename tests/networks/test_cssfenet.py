from dataclasses import replace

import pytest
import torch

from hsisr.networks.cssfenet import FDEM, FEC, CSSFENet
from hsisr.networks.layers import Conv3d
from hsisr.training.recipe import named_recipe

PAPER = named_recipe("paper", "cssfenet").network


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize(
    ("kind", "printed"),
    [("3d", 1.10e5), ("b", 1.10e5), ("c", 1.10e5), ("d", 3.69e4), ("e", 7.38e4)],
)
def test_each_3d_fec_has_table_1s_size(kind, printed):
    kernels = sum(branch.weight.numel() for branch in FEC(64, 64, kind).branches)
    assert kernels == pytest.approx(printed, rel=0.006)


def test_the_papers_network_has_table_5s_size_and_growth():
    sizes = {n: size(CSSFENet(replace(PAPER, modules=n), [2], 31)) for n in range(3, 8)}
    assert PAPER.modules == 5
    assert sizes[5] == pytest.approx(1.61e6, rel=0.1)
    for n in range(3, 7):
        assert sizes[n + 1] - sizes[n] == pytest.approx(0.2e6, rel=0.1)


def test_fdem_is_equations_15_to_18():
    module, x = FDEM(4, "d", bias=True), torch.randn(2, 4, 3, 5, 6)
    branches = [
        second(first(x).relu()) for first, second in zip(module.first, module.second, strict=True)
    ]
    assert {conv.kernel_size for conv in module.first} == {(3, 1, 1), (1, 3, 1), (1, 1, 3)}
    torch.testing.assert_close(module(x), module.fuse(torch.cat(branches, 1)) + x)


@pytest.mark.parametrize("bands", [1, 7])
def test_an_untrained_network_adds_nothing_for_any_band_count(bands):
    detail = CSSFENet(replace(PAPER, width=4), [4], 31)(torch.rand(1, bands, 5, 4), 4)
    torch.testing.assert_close(detail, torch.zeros(1, bands, 20, 16))


@pytest.mark.parametrize("scale", [2, 8])
@pytest.mark.parametrize(
    "changes",
    [{}, {"fec": "b"}, {"fec": "3d"}, {"attention": False}, {"light": True},
     {"attention": False, "ssffm": "off"}, {"attention": False, "ssffm": "s-three-1d"}],
)  # fmt: skip
def test_with_fixed_gates_nothing_beyond_the_halo_matters(changes, scale):
    torch.manual_seed(0)
    network = CSSFENet(replace(PAPER, width=4, modules=3, **changes), [scale], 2).eval()
    torch.nn.init.normal_(network.tails[str(scale)].weight)
    x = torch.rand(1, 2, 3, 2 * network.halo + 5, requires_grad=True)
    gates = [gate.detach() for gate in network.gates(x, None)]
    network(x, scale, None, gates)[..., :scale].sum().backward()
    assert x.grad[..., 0].any()
    assert not x.grad[..., network.halo + 1 :].any()


@pytest.mark.parametrize("inputs", [1, 16])
@pytest.mark.parametrize("kernel", [(3, 1, 1), (3, 3, 3)])
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_bfloat16_gives_a_thin_volumes_values_and_gradients(depth, kernel, inputs):
    torch.manual_seed(0)
    layer = Conv3d(inputs, 16, kernel, False).to(memory_format=torch.channels_last_3d)
    x = torch.randn(2, inputs, depth, 5, 5).to(memory_format=torch.channels_last_3d)
    found = []
    for dtype in (torch.float, torch.bfloat16):
        result = layer.to(dtype)(x.to(dtype))
        found.append([result, *torch.autograd.grad(result.square().sum(), layer.weight)])
        with torch.no_grad():
            found[-1].append(layer(x.to(dtype)))
    for exact, rounded in zip(*found, strict=True):
        assert (exact - rounded).norm() < 0.03 * exact.norm()


def test_a_scenes_own_gates_give_the_plain_forward_pass():
    network, x = CSSFENet(replace(PAPER, width=4), [2], 3).eval(), torch.rand(1, 3, 6, 6)
    torch.testing.assert_close(
        network.features(x, None, network.gates(x, None)), network.features(x, None)
    )
