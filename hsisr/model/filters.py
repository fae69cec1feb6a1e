"""Small spatial filters on (N, H, W, channels)."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

HIGH_PASS_REACH = 1


def separable(image: Tensor, down: np.ndarray, across: np.ndarray) -> Tensor:
    """Apply one matrix to the rows and one to the columns of (N, H, W, C), or one pair to each.

    The columns take many small products, so they are done where the image has the fewest rows.
    """
    rows, columns = image.new_tensor(down), image.new_tensor(across)[..., None, :, :]
    early = down.shape[-2] > down.shape[-1]
    image = columns @ image if early else image
    image = (rows @ image.flatten(2)).unflatten(2, image.shape[2:])
    return image if early else columns @ image


def padded(images: Tensor) -> Tensor:
    """With one more pixel on each side, which repeats the edge."""
    return functional.pad(images.movedim(3, 1), (1, 1, 1, 1), mode="replicate").movedim(1, 3)


def over_3x3(join: Callable[[Tensor, Tensor], Tensor], images: Tensor) -> Tensor:
    """The sum, minimum or maximum of each 3 x 3 block. The result lacks the outermost pixels."""
    rows = join(join(images[:, :-2], images[:, 1:-1]), images[:, 2:])
    return join(join(rows[:, :, :-2], rows[:, :, 1:-1]), rows[:, :, 2:])


def local_mean(images: Tensor) -> Tensor:
    """The mean of the 3 x 3 pixels around each."""
    return over_3x3(torch.add, padded(images)) / 9


def high_pass(images: Tensor) -> Tensor:
    """The images less their local mean.

    The network never sees the level, so an offset cannot change the detail, and half precision
    spends its few digits on the contrast.
    """
    return images - local_mean(images)
