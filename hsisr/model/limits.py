"""The range within which each coarse pixel's fine values must stay."""

import torch
from torch import Tensor
from torch.nn import functional

from hsisr.core.window import Window
from hsisr.model.coarse import Coarse
from hsisr.model.defects import some
from hsisr.model.filters import over_3x3

OVERSHOOT = 2.0
"""A value may pass the range of the 3 x 3 coarse values around it by this many times that range."""


def limits(coarse: Coarse, window: Window, ranged: bool) -> tuple[Tensor, Tensor]:
    """The lowest and highest stored values allowed in a window, each (N, rows, columns, bands).

    Where none of the 3 x 3 values around is negative, the lowest is not. Both are the input's own
    value where that is held. Only if `ranged` does the range of the 3 x 3 values count too.
    """
    context, largest = window.grown(1, coarse.bounds), torch.finfo(coarse.stored.dtype).max
    inner = window.within(context)
    margins = [1 - inner.column, inner.column + inner.columns + 1 - context.columns]
    margins += [1 - inner.row, inner.row + inner.rows + 1 - context.rows]
    stored = coarse.stored[:, *context.slices]
    held = None if coarse.held is None else coarse.held[:, *context.slices]
    held = held if held is not None and some(held) else None

    def around(ignored: float) -> Tensor:
        values = stored if held is None else stored.masked_fill(held, ignored)
        return functional.pad(values, (0, 0, *margins), value=ignored) if any(margins) else values

    least, most = (
        over_3x3(torch.minimum, around(largest)),
        over_3x3(torch.maximum, around(-largest)),
    )
    floor = coarse.statistics.floor[:, None, None]
    # Arithmetic, because masks are several times as slow: -inf where `least` is below the floor.
    lowest = (least.detach() - floor).sign_().clamp_max_(0).mul_(largest).mul_(2).add_(floor)
    lowest.clamp_min_(-largest)
    if ranged:
        spread = most - least
        low = torch.maximum(least.add(spread, alpha=-OVERSHOOT), lowest)
        high = most.add(spread, alpha=OVERSHOOT).clamp_max(largest)
    else:
        low, high = lowest, torch.full_like(lowest, largest)
    if held is None:
        return low, high
    held, stored = held[:, *inner.slices], stored[:, *inner.slices]
    return stored.where(held, low), stored.where(held, high)
