"""Changes every tensor in a nested value, such as to move it to another device."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any

from torch import Tensor


def map_tensors[Nested](change: Callable[[Tensor], Tensor], nested: Nested) -> Nested:
    """A copy of a dataclass or a tuple, with each tensor changed at any depth."""
    # An inner function that called itself would be a cycle, and keep what `change` refers to.
    value: Any = nested
    if isinstance(value, Tensor):
        value = change(value)
    elif isinstance(value, tuple):
        value = getattr(value, "_make", tuple)(map_tensors(change, part) for part in value)
    elif is_dataclass(value) and not isinstance(value, type):
        parts = {f.name: map_tensors(change, getattr(value, f.name)) for f in fields(value)}
        value = replace(value, **parts)
    return value
