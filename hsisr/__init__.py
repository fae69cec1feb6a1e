"""Sharpen hyperspectral cubes with pretrained networks. Arrays are (rows, columns, bands)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hsisr.errors import FormatError, HsisrError, UsageError

if TYPE_CHECKING:
    from hsisr.api import evaluate, load_model, metrics, read, upscale, write
    from hsisr.cube import Cube
    from hsisr.metadata import Metadata

__version__ = "0.1.0"
__all__ = [
    "Cube", "FormatError", "HsisrError", "Metadata", "UsageError",
    "evaluate", "load_model", "metrics", "read", "upscale", "write",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that `hsisr --help` need not wait for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'hsisr' has no attribute '{name}'")
    homes = {"Cube": "hsisr.cube", "Metadata": "hsisr.metadata"}
    return getattr(import_module(homes.get(name, "hsisr.api")), name)
