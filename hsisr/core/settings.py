"""Fills frozen dataclasses from a TOML table or a file's JSON, checking names and types."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, get_args, get_origin, get_type_hints

from hsisr.core.errors import UsageError


def updated[Settings: Any](settings: Settings, changes: Mapping[str, Any]) -> Settings:
    kinds = get_type_hints(type(settings))
    changes = {name: tuple(v) if isinstance(v, list) else v for name, v in changes.items()}
    for name, value in changes.items():
        if name not in kinds:
            raise UsageError(f"There is no setting '{name}'; choose from {', '.join(kinds)}.")
        kind = kinds[name]
        if get_origin(kind) is Literal:
            if value not in get_args(kind):
                raise UsageError(f"'{name}' must be one of {', '.join(get_args(kind))}.")
        elif get_origin(kind) is tuple:
            item = get_args(kind)[0]
            if type(value) is not tuple or any(type(part) is not item for part in value):
                raise UsageError(f"'{name}' must be a list of {item.__name__}.")
        elif type(value) is not kind and not (kind is float and type(value) is int):
            raise UsageError(f"'{name}' must be of type {kind.__name__}, which {value!r} is not.")
    return replace(settings, **changes)


def check_range(settings: object, low: float, high: float, *names: str) -> None:
    for name in names:
        if not low <= getattr(settings, name) <= high:
            raise UsageError(f"'{name}' must lie between {low:g} and {high:g}.")
