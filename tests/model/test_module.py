"""The model as a `torch.nn.Module`."""

import numpy as np
import pytest
import torch

import hsisr
from hsisr.model.card import digest, shipped_weights
from tests.support import MODELS, V1, close, scene, slanted_border


def batch(*cubes):
    return torch.from_numpy(np.stack(cubes)).permute(0, 3, 1, 2)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("scale", "blur", "side"), [(2, "auto", 20), (3, "box", 40), (4, "auto", 140), (6, "auto", 20)]
)
def test_on_a_whole_cube_it_gives_the_tilers_result(name, scale, blur, side):
    values, model = scene(side, side - 3, 30), hsisr.load_model(name, scale)
    values[slanted_border(side, side - 3)] = np.nan
    with torch.no_grad():
        whole = model(batch(values), model.statistics(batch(values), blur))
    tiled = hsisr.upscale(values, scale, model=name, blur=blur, precision="float32", tile=side // 2)
    close(whole[0].permute(1, 2, 0), tiled)


def test_a_paper_form_gives_the_tilers_result_too():
    model, values = hsisr.load_model(weights=V1 / "cssfenet_paper.safetensors"), scene(40, 20, 6)
    tiled = hsisr.upscale(values, 2, model=model, precision="float32", tile=9)
    close(model(batch(values))[0].detach().permute(1, 2, 0), tiled)


@pytest.mark.parametrize(("blur", "side"), [("auto", 16), ("gaussian", 16), ("auto", 40)])
def test_each_cube_of_a_batch_is_its_own_scene(blur, side):
    model, cubes = hsisr.load_model(), [scene(side, 16, 30, seed=n, peak=10**n) for n in range(3)]
    cubes[1][2:5, 3] = np.nan
    with torch.no_grad():
        together = model(batch(*cubes), model.statistics(batch(*cubes), blur))
        for cube, result in zip(cubes, together, strict=True):
            close(result, model(batch(cube), model.statistics(batch(cube), blur))[0], 2e-3)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kind", ["scene", "flat", "zero", "holed", "spiked"])
@pytest.mark.parametrize(("blur", "bands"), [("auto", 9), ("auto", 30), ("gaussian", 30)])
def test_finite_gradients_reach_the_input_and_the_scales_weights(name, kind, blur, bands):
    values, model = scene(12, 10, bands), hsisr.load_model(name, 3)
    values = {"flat": 0 * values + 5, "zero": 0 * values}.get(kind, values)
    if kind in ("holed", "spiked"):
        values[2:9, 3:, 1] = values[5, 5] = np.nan if kind == "holed" else 1e7
    cubes = batch(values).requires_grad_()
    model(cubes, model.statistics(cubes, blur)).nan_to_num().square().sum().backward()
    assert cubes.grad.isfinite().all()
    assert cubes.grad.any() or kind == "zero"
    for key, parameter in model.network.named_parameters():
        other_scale = any(f"{part}.{n}" in key for part in ("tails", "modulations") for n in "248")
        if other_scale or (blur != "auto" and key.startswith("estimator")):
            assert parameter.grad is None
        else:
            assert parameter.grad.isfinite().all(), key
            assert parameter.grad.any() or kind != "scene" or "ssffm" in key or "attention" in key


def test_the_gradient_is_that_of_the_result():
    model, cubes = hsisr.load_model(), batch(scene(10, 10, 5, "float64")).requires_grad_()
    statistics, generator = model.statistics(cubes), torch.Generator().manual_seed(0)
    probe = torch.randn(1, 5, 40, 40, generator=generator)
    (gradient,) = torch.autograd.grad((model(cubes, statistics) * probe).sum(), cubes)
    step = 0.1 * gradient / gradient.std()
    change = (model(cubes + step, statistics) - model(cubes - step, statistics)) * probe
    assert change.sum().item() == pytest.approx(2 * (gradient * step).sum().item(), rel=0.03)


def test_upscale_uses_the_weights_as_they_are_and_save_keeps_them():
    model, cube = hsisr.load_model(), hsisr.Cube(scene())
    before = hsisr.upscale(cube, 4, model=model)
    assert before.metadata.provenance["weights_sha256"] == digest(shipped_weights("cssfenet"))
    model.network.tails["4"].weight.data *= 0.5
    after, plain = (hsisr.upscale(cube, 4, model=m) for m in (model, "bicubic"))
    close(2 * (after.data - plain.data), before.data - plain.data, 0.05)
    model.save("mine.safetensors")
    assert (
        after.metadata.provenance["weights_sha256"] != before.metadata.provenance["weights_sha256"]
    )
    again = hsisr.upscale(cube, 4, model=hsisr.load_model(weights="mine.safetensors"))
    close(again.data, after.data)
    assert (hsisr.upscale(cube, 4, model=hsisr.load_model()).data == before.data).all()


def test_under_autocast_the_result_stays_close_and_in_float32():
    model, cubes = hsisr.load_model(), batch(scene())
    with torch.no_grad():
        exact = model(cubes)
        with torch.autocast("cpu"):
            fast = model(cubes)
    assert fast.dtype == torch.float
    assert 0 < (fast - exact).abs().max() < 0.01 * exact.max()


@pytest.mark.parametrize("dtype", [torch.double, torch.bfloat16])
def test_the_module_may_be_cast_like_any_other(dtype):
    cubes = batch(scene()).to(dtype)
    with torch.no_grad():
        close(hsisr.load_model().to(dtype)(cubes), hsisr.load_model()(cubes), 0.02)


def test_a_cube_without_a_batch_axis_is_refused():
    with pytest.raises(hsisr.UsageError, match=r"\(N, bands, H, W\)"):
        hsisr.load_model()(torch.ones(3, 4, 5))
