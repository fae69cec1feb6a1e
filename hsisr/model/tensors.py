"""Changes every tensor in a nested value, such as to move it to another device."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any

from torch import Tensor


def map_tensors[Nested](change: Callable[[Tensor], Tensor], nested: Nested) -> Nested:
    """A copy of a dataclass or a tuple, with each tensor changed at any depth."""

    def changed(value: Any) -> Any:
        if isinstance(value, Tensor):
            return change(value)
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(changed, value))
        if is_dataclass(value) and not isinstance(value, type):
            return replace(
                value, **{f.name: changed(getattr(value, f.name)) for f in fields(value)}
            )
        return value

    return changed(nested)
