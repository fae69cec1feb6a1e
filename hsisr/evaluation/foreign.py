"""Runs a researcher's own module on a whole cube, with none of hsisr's steps around it."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import numpy as np
import torch
from torch import nn

from hsisr.core.cube import Cube, Source
from hsisr.core.errors import HsisrError
from hsisr.core.gaps import as_floats, filled_from_nearest
from hsisr.runtime.device import choose_device, full_float32
from hsisr.runtime.options import Options


@contextmanager
def _eval_mode(module: nn.Module) -> Iterator[None]:
    """Afterwards each layer has its own mode again, for a caller in the middle of training."""
    modes = {layer: layer.training for layer in module.modules()}
    try:
        module.eval()
        yield
    finally:
        for layer, training in modes.items():
            layer.training = training


def _placed(module: nn.Module, device_name: str) -> tuple[nn.Module, torch.device]:
    """The module where it is or, if another device is named, a copy there."""
    tensors = chain(module.parameters(), module.buffers())
    own = next((tensor.device for tensor in tensors), torch.device("cpu"))
    device = own if device_name == "auto" else choose_device(device_name)
    return (module if device == own else copy.deepcopy(module).to(device)), device


def enlarged_by(module: nn.Module, name: str, coarse: Source, options: Options) -> Cube:
    """The module's result in the cube's unit, with the cube's gaps."""
    scale, bands = options.scale, as_floats(coarse, coarse.bounds).transpose(2, 0, 1)
    gaps = np.isnan(bands)
    bands = np.stack([*map(filled_from_nearest, bands, gaps)])
    peak = top if (top := bands.max()) > 0 else bands.dtype.type(1)
    batch = torch.from_numpy((bands / peak).astype(np.float32, order="C"))[None]
    module, device = _placed(module, options.device)
    with torch.no_grad(), full_float32(), _eval_mode(module):
        fine = module(batch.to(device))
    wanted = (*batch.shape[:2], *(side * scale for side in batch.shape[2:]))
    given = tuple(fine.shape) if isinstance(fine, torch.Tensor) else f"a {type(fine).__name__}"
    if given != wanted:
        raise HsisrError(
            f"{name} made {given} of {tuple(batch.shape)}; at x{scale} it must return one tensor "
            f"of {wanted}."
        )
    values = fine[0].float().numpy(force=True) * peak
    gaps = gaps.repeat(scale, 1).repeat(scale, 2)
    if not (np.isfinite(values) | gaps).all():  # Leaving those out would flatter its scores.
        raise HsisrError(f"{name} gave NaN or infinity for {coarse.name}; check the module.")
    values[gaps] = np.nan
    return Cube(values.transpose(1, 2, 0), coarse.metadata.regridded(scale), coarse.name)
