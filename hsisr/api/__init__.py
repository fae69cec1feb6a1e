"""The Python API. torch is imported only by the functions that run a network."""

from hsisr.api.degrading import degrade
from hsisr.api.evaluating import evaluate
from hsisr.api.files import read, write
from hsisr.api.models import load_model
from hsisr.api.scoring import metrics
from hsisr.api.upscaling import chosen_scale, upscale

__all__ = [
    "chosen_scale",
    "degrade",
    "evaluate",
    "load_model",
    "metrics",
    "read",
    "upscale",
    "write",
]
