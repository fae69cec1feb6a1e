"""Layers that choose their precision by their input, so that no second copy of a weight is kept."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional


def _by_pixel(volume: Tensor) -> Tensor:
    """(N, C, D, H, W) to (N, C, D, H * W), with the channels last."""
    return volume.movedim(1, -1).flatten(2, 3).movedim(-1, 1)


def _by_slice(volume: Tensor) -> Tensor:
    """(N, C, D, H, W) to (N * D, C, H, W)."""
    return volume.transpose(1, 2).flatten(0, 1)


def _fused(
    x: Tensor,
    kernel: Tensor,
    bias: Tensor | None,
    padding: list[int],
    relu: bool,
    onto: Tensor | None,
) -> Tensor:
    """`convolve` in one pass over memory, by the oneDNN operators that torch.compile uses."""
    ones = [1] * len(padding)
    arguments = (x, kernel, bias, padding, ones, ones, 1)
    if onto is None:
        after = "relu" if relu else "none"
        return torch.ops.mkldnn._convolution_pointwise(*arguments, after, [], "")
    return torch.ops.mkldnn._convolution_pointwise_.binary(
        onto, *arguments, "add", 1.0, None, [], None
    )


@cache
def _fusion_works(dtype: torch.dtype) -> bool:
    """Whether those private operators exist, take the type on this CPU, and do what they did."""
    x = torch.tensor([-1.0, 2.0], dtype=dtype).view(1, 2, 1, 1)
    kernel = torch.eye(2, dtype=dtype).view(2, 2, 1, 1) * 3
    try:
        positive, added = (_fused(x, kernel, None, [0, 0], True, o) for o in (None, x.clone()))
        return positive.flatten().tolist() + added.flatten().tolist() == [0, 6, -4, 8]
    except (AttributeError, RuntimeError, TypeError):
        return False


def convolve(
    x: Tensor, kernel: Tensor, bias: Tensor | None, relu: bool = False, onto: Tensor | None = None
) -> Tensor:
    """Convolve a 2-D or 3-D `x` in its own precision, keeping its size.

    The result passes through ReLU, or else is added to `onto`, which may be overwritten.
    For inference on a CPU, fusing both steps saves a sixth of a network's time.
    """
    if kernel.shape[2:] == (3, 1, 1):
        # As a 2-D convolution of slices by pixels, it needs none of the padding below.
        onto = None if onto is None else _by_pixel(onto)
        flat = convolve(_by_pixel(x), kernel[..., 0], bias, relu, onto)
        return flat.movedim(1, -1).unflatten(2, x.shape[3:]).movedim(-1, 1)
    if kernel.ndim == 5 and kernel.shape[2] == 1:  # Slice by slice, its gradient is faster.
        onto = None if onto is None else _by_slice(onto)
        flat = convolve(_by_slice(x), kernel[:, :, 0], bias, relu, onto)
        return flat.unflatten(0, (len(x), -1)).transpose(1, 2)
    kernel, bias = kernel.to(x.dtype), None if bias is None else bias.to(x.dtype)
    padding = [side // 2 for side in kernel.shape[2:]]
    if x.ndim == 5 and x.shape[2] <= 1 + torch.is_grad_enabled():
        # In bfloat16, oneDNN's own padding of the depth gives wrong values for one slice, and a
        # wrong gradient of the kernel for two.
        x, padding = functional.pad(x, (0, 0, 0, 0, 1, 1)), [0, *padding[1:]]
    if x.is_cpu and not torch.is_grad_enabled() and _fusion_works(x.dtype):
        return _fused(x, kernel, bias, padding, relu, onto)
    result = (functional.conv3d if x.ndim == 5 else functional.conv2d)(x, kernel, bias, 1, padding)
    return result.add_(onto) if onto is not None else result.relu_() if relu else result


class Conv2d(nn.Conv2d):
    """A layer that keeps the size, and computes in the precision of its input."""

    def __init__(self, inputs: int, outputs: int, size: int, bias: bool) -> None:
        super().__init__(inputs, outputs, size, padding=size // 2, bias=bias)

    def forward(self, x: Tensor, relu: bool = False) -> Tensor:
        return convolve(x, self.weight, self.bias, relu)


class Conv3d(nn.Conv3d):
    """The same for volumes."""

    def __init__(self, inputs: int, outputs: int, kernel: tuple[int, int, int], bias: bool) -> None:
        depth, height, width = kernel
        padding = (depth // 2, height // 2, width // 2)
        super().__init__(inputs, outputs, kernel, padding=padding, bias=bias)

    def forward(self, x: Tensor, relu: bool = False) -> Tensor:
        return convolve(x, self.weight, self.bias, relu)


class Linear(nn.Linear):
    """A linear layer for pooled features, which computes in float32 whatever it is stored in."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x.float(), self.weight.float(), self.bias.float())
