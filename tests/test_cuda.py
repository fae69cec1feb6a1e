"""These need a GPU. A GPU machine may lack rasterio, so only the GeoTIFF cases need that."""

import numpy as np
import pytest
import torch

import hsisr
from hsisr.evaluation.demo_scene import make_scene
from hsisr.runtime.device import full_float32
from tests.support import close, guided_case

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


@pytest.mark.parametrize("model", ["cssfenet", "frlgn"])
@pytest.mark.parametrize("blur", ["auto", "gaussian"])
def test_the_gpu_agrees_with_the_cpu(model, blur):
    truth = make_scene().data.copy()
    truth[:40, :30] = truth[..., 7] = -9999
    cpu = hsisr.evaluate(
        truth, 4, degrade="gaussian", models=[model], blur=blur, device="cpu", precision="float32"
    )
    gpu = hsisr.evaluate(
        truth, 4, degrade="gaussian", models=[model], blur=blur, device="cuda", tile=16
    )
    assert gpu.gain == pytest.approx(cpu.gain, abs=0.02)


@pytest.mark.parametrize("dtype", ["uint16", "int16", "float64"])
def test_a_tensor_comes_back_on_its_device_in_its_type(dtype):
    values = torch.from_numpy(make_scene(32).data.astype(dtype)).cuda()
    result = hsisr.upscale(values, 2)
    assert (result.device, result.dtype) == (values.device, values.dtype)


def test_training_runs_in_mixed_precision(cli):
    np.save("scene.npy", make_scene().data)
    assert (
        cli("train", "--data", "scene.npy", "--steps", 40, "--device", "cuda", "--out", "run").code
        == 0
    )
    assert (
        hsisr.evaluate(
            "scene.npy", 4, models=[hsisr.load_model(weights="run/weights.safetensors")]
        ).gain
        > 1
    )


def test_a_guide_gives_on_the_gpu_what_it_gives_on_the_cpu():
    _, coarse, guide = guided_case()
    cpu, gpu = (
        hsisr.upscale(coarse, guide=guide, precision="float32", device=d) for d in ("cpu", "cuda")
    )
    close(gpu, cpu, 1e-3)


@pytest.mark.parametrize("suffix", [".bsq", ".bil", ".bip", ".tif", ".mat"])
@pytest.mark.parametrize(("dtype", "scale"), [("int16", 4), ("uint16", 3), ("float32", 2)])
def test_every_layout_is_written_as_on_the_cpu(suffix, dtype, scale):
    if suffix == ".tif":
        pytest.importorskip("rasterio")
    values = make_scene(48).data.astype(dtype)
    values[:9, :7] = 9999
    cube = hsisr.Cube(values, hsisr.Metadata(nodata=9999))
    hsisr.upscale(cube, scale, f"out{suffix}", device="cuda", precision="float32")
    expected = hsisr.upscale(cube, scale, device="cpu", precision="float32").data
    np.testing.assert_allclose(hsisr.read(f"out{suffix}").data, expected, atol=1)


def test_the_module_passes_the_same_gradient_as_on_the_cpu():
    gradients = []
    for device in ("cpu", "cuda"):
        cubes = torch.from_numpy(make_scene(32).data).permute(2, 0, 1)[None].float().to(device)
        with full_float32():
            hsisr.load_model().to(device)(cubes.requires_grad_()).square().mean().backward()
        gradients.append(cubes.grad.cpu().numpy())
    close(*gradients, 1e-2)


def test_a_gpu_that_runs_out_of_memory_gives_the_same_result():
    values = make_scene(256).data
    expected = hsisr.upscale(values, 4, device="cuda", precision="float32")
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(2**28 / torch.cuda.mem_get_info()[1])
    failures = torch.cuda.memory_stats()["num_ooms"]
    try:
        result = hsisr.upscale(values, 4, device="cuda", precision="float32")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    np.testing.assert_allclose(result, expected, atol=1)
