"""Makes a scene's components, at every place, like that place's own principal components.

The networks learn on patches whose components are uncorrelated. In one part of a varied scene,
the scene's components all move together, and that part's finer spectral differences would drown
in the network's error. So each component loses its local regression on the earlier ones, and
the same regression is put back into the detail.
"""

import torch
from torch import Tensor
from torch.nn import functional

DECORRELATION_REACH = 12
"""The window then spans about a training patch."""
RIDGE = 1e-3


def _local_sums(planes: Tensor) -> Tensor:
    """(N, H, W) under a triangular window."""
    reach, count = DECORRELATION_REACH, len(planes)
    taps = (reach + 1 - torch.arange(-reach, reach + 1).abs()).to(planes).repeat(count, 1, 1, 1)
    across = functional.conv2d(planes[None], taps, padding=(0, reach), groups=count)
    return functional.conv2d(across, taps.mT, padding=(reach, 0), groups=count)[0]


def decorrelate(passed: Tensor) -> tuple[Tensor, Tensor]:
    """(K, H, W) to the same, and (H, W, K, K) that takes a row vector of them back again."""
    count = len(passed)
    rows, columns = torch.triu_indices(count, count)
    mixing = passed.new_zeros(count, *passed.shape)
    mixing[rows, columns] = _local_sums(passed[rows] * passed[columns])
    ridge = RIDGE * mixing.diagonal().sum(-1) + 1e-9
    own = passed.clone()
    for k in range(count):  # The LDL factorisation, at all pixels at once.
        covariances = mixing[k, k + 1 :].clone()
        mixing[k, k + 1 :] /= mixing[k, k] + ridge
        mixing[k, k] = 1
        mixing[k + 1 :, k + 1 :] -= covariances[:, None] * mixing[k, k + 1 :]
        mixing[k + 1 :, k] = 0
        own[k + 1 :] -= mixing[k, k + 1 :] * own[k]
    return own, mixing.permute(2, 3, 0, 1)
