"""The models that names, weights files and modules stand for."""

from functools import cache
from typing import TYPE_CHECKING

from hsisr.core.errors import UsageError
from hsisr.evaluation.results import BASELINE
from hsisr.formats.inputs import PathLike, path_or_none

if TYPE_CHECKING:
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
    if model.scale != scale:
        raise UsageError(f"The model is for scale {model.scale}, not {scale}; load another.")
    return model
