"""The models that names, weights files and modules stand for."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from hsisr.core.errors import UsageError
from hsisr.evaluation.results import BACK_PROJECTION, BASELINE
from hsisr.formats.inputs import PathLike, path_or_none, several

if TYPE_CHECKING:
    from torch import nn

    from hsisr.model.module import Model


def load_model(
    name: str | None = None, scale: int | None = None, *, weights: PathLike | None = None
) -> "Model":
    """A fresh `torch.nn.Module` from (N, bands, H, W) to the finer size.

    It has the shipped weights (by default CSSFENet at x4), or a file's, which must agree with the
    name and the scale.
    """
    from hsisr.model import loading

    return loading.load_model(name, scale, path_or_none(weights))


_shipped = cache(load_model)


def scale_of(model: "Model") -> int:
    """The scale of a loaded model. Any other module is refused."""
    from hsisr.model.module import Model

    if not isinstance(model, Model):
        raise UsageError(
            f"A {type(model).__name__} is not a model of hsisr; give a name, or what load_model "
            "returns. evaluate takes any torch.nn.Module."
        )
    return model.scale


def chosen_model(
    model: "str | Model | None", scale: int, weights: PathLike | None = None
) -> "Model | None":
    """The network that the options name, or None for bicubic."""
    if weights is not None:
        if not (model is None or isinstance(model, str)):
            raise UsageError("A loaded model has its weights already; leave out weights.")
        return load_model(model, scale, weights=weights)
    if model == BASELINE:
        return None
    if model is None or isinstance(model, str):
        return _shipped(model, scale)
    if scale_of(model) != scale:
        raise UsageError(f"The model is for scale {model.scale}, not {scale}; load another.")
    return model


def named_models(scale: int, weights: Iterable[PathLike], *given: Any) -> "dict[str, nn.Module]":
    """The networks to compare, each under a name of its own. With none given, the default one.

    Each of `given` is a name or a module, a list of those, or a mapping from names to them.
    """
    from torch import nn

    from hsisr.model.module import Model

    choices: list[tuple[Any, Any]] = [
        (None, load_model(scale=scale, weights=file)) for file in dict.fromkeys(weights)
    ]
    for group in given:
        choices += (
            group.items() if isinstance(group, Mapping) else [(None, m) for m in several(group)]
        )
    named: dict[str, nn.Module] = {}
    for label, choice in choices or [(None, None)]:
        foreign = isinstance(choice, nn.Module) and not isinstance(choice, Model)
        module = choice if foreign else chosen_model(choice, scale)
        if module is None or (label is None and module in named.values()):
            continue
        name = stem = str(label or (type(module).__name__ if foreign else module.name))
        count = 1
        while name in (BASELINE, BACK_PROJECTION, *named):
            name = f"{stem} {(count := count + 1)}"
        named[name] = module
    return named
