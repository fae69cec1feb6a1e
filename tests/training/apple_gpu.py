"""A stand-in for an Apple GPU: CPU memory that is marked as the GPU's, and keeps its rules."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

MPS = torch.device("mps")
CROSSING = {"copy_", "__getitem__", "__set__", "_has_compatible_shallow_copy_type"}
"""The functions that take tensors of both devices."""


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def _is_mps(value):
    return isinstance(value, torch.device | str) and str(value).startswith("mps")


class AppleGpu(TorchFunctionMode):
    """On its own thread, refuses float64, mixed devices and the operators that MPS lacks."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        if name == "__get__" and on_gpu(args[0]):
            known = {"device": MPS, "is_mps": True, "is_cpu": False}
            if (attribute := function.__self__.__name__) in known:
                return known[attribute]
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs)
        given = args[:1] if name == "__deepcopy__" else tree_leaves((args, kwargs))
        tensors = [x for x in given if isinstance(x, Tensor)]
        there, sent = any(map(on_gpu, tensors)), any(map(_is_mps, given))
        args, kwargs = tree_map(lambda x: torch.device("cpu") if _is_mps(x) else x, (args, kwargs))
        result = function(*args, **kwargs)
        if name in ("to", "cpu"):
            named = name == "cpu" or any(isinstance(x, torch.device | str) for x in given)
            there = sent if named else on_gpu(tensors[-1])
            result = result.clone() if there != on_gpu(args[0]) else result
        elif there:
            lacking = (name.startswith("linalg_") and "norm" not in name) or kwargs.get("antialias")
            assert not lacking, f"MPS lacks {name}"
            assert name != "numpy", "NumPy cannot read the GPU's memory"
            mixed = any(x.ndim and not on_gpu(x) for x in tensors)
            assert name in CROSSING or not mixed, f"{name} mixes the GPU and the CPU"
        if (there or sent) and name != "copy_":
            for tensor in tree_leaves(result):
                if isinstance(tensor, Tensor):
                    assert tensor.dtype != torch.double, f"MPS has no float64, in {name}"
                    tensor.untyped_storage().on_gpu = True
        return result
