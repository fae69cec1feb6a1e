"""These need a GPU, and neither rasterio nor spectral, which a GPU machine may lack."""

import numpy as np
import pytest
import torch

import hsisr
from hsisr.evaluation.demo_scene import make_scene
from tests.support import close, guided_case

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


@pytest.mark.parametrize("model", ["cssfenet", "frlgn"])
@pytest.mark.parametrize("blur", ["auto", "gaussian"])
def test_the_gpu_agrees_with_the_cpu(model, blur):
    truth = make_scene().data.copy()
    truth[:40, :30] = truth[..., 7] = -9999
    cpu = hsisr.evaluate(truth, 4, models=[model], blur=blur, device="cpu", precision="float32")
    gpu = hsisr.evaluate(truth, 4, models=[model], blur=blur, device="cuda", tile=16)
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
