"""Sharpen hyperspectral cubes with pretrained networks. Arrays are (rows, columns, bands)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hsisr.core.errors import FormatError, HsisrError, HsisrWarning, UsageError
from hsisr.core.version import __version__

if TYPE_CHECKING:
    from hsisr.api import degrade, evaluate, load_model, metrics, read, upscale, write
    from hsisr.core.cube import Cube
    from hsisr.core.metadata import Metadata

__all__ = [
    "Cube", "FormatError", "HsisrError", "HsisrWarning", "Metadata", "UsageError",
    "__version__", "degrade", "evaluate", "load_model", "metrics", "read", "upscale", "write",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that `hsisr --help` need not wait for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'hsisr' has no attribute '{name}'")
    homes = {"Cube": "hsisr.core.cube", "Metadata": "hsisr.core.metadata"}
    return getattr(import_module(homes.get(name, "hsisr.api")), name)
