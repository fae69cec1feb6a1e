"""Moves images between the coarse and the fine grid, a tile at a time."""

import threading
from collections.abc import Callable

import torch
from torch import Tensor

from hsisr.core.window import Window
from hsisr.model.consistency import Each
from hsisr.model.filters import separable
from hsisr.sensor.blur import CUBIC_REACH, Blur
from hsisr.sensor.resample import enlargement, reduction, restoration, restoring_reach

FINE_TILE = 224


class Layer:
    """An image over a window of coarse pixels, each of which has `scale` pixels a side."""

    def __init__(self, window: Window, values: Tensor) -> None:
        self.window, self.values, self.scale = window, values, values.shape[1] // window.rows

    @classmethod
    def from_tiles(
        cls, window: Window, scale: int, make: Callable[[Window], Tensor], each: Each
    ) -> "Layer":
        """The layer whose tiles a function makes. They suit the cache at that scale."""
        layers: list[Layer] = []
        lock = threading.Lock()

        def put(tile: Window) -> None:
            values = make(tile)
            with lock:  # The first tile shows the layer's scale and channels.
                if not layers:
                    fine = window.scaled(values.shape[1] // tile.rows)
                    whole = values.new_empty(1, fine.rows, fine.columns, values.shape[3])
                    layers.append(cls(window, whole))
            layers[0].over(tile).copy_(values)

        each(put, window.even_tiles(max(FINE_TILE // scale, 24)))
        return layers[0]

    def over(self, window: Window) -> Tensor:
        return self.values[:, *window.within(self.window).scaled(self.scale).slices]

    def reduced(self, tile: Window, blur: Blur) -> Tensor:
        """A tile of a fine layer as the cube's sensor would see it."""
        context = tile.grown(blur.reach, self.window)
        sides, parts = (context.rows, context.columns), tile.within(context).slices
        matrices = (reduction(sides[i], self.scale, blur.axes[i])[parts[i]] for i in (0, 1))
        return separable(self.over(context), *matrices)

    def enlarged(self, tile: Window, scale: int) -> Tensor:
        """A tile of a coarse layer, interpolated."""
        context = tile.grown(CUBIC_REACH, self.window)
        sides, parts = (context.rows, context.columns), tile.within(context).scaled(scale).slices
        return separable(
            self.over(context), *(enlargement(sides[i], scale)[parts[i]] for i in (0, 1))
        )

    def restored(self, tile: Window, scale: int, blur: Blur) -> Tensor:
        """A tile of the coarse layer whose enlargement the blur reduces to this one."""
        context = tile.grown(restoring_reach(scale, blur), self.window)
        sides, parts = (context.rows, context.columns), tile.within(context).slices
        matrices = (restoration(sides[i], scale, blur.axes[i])[parts[i]] for i in (0, 1))
        return separable(self.over(context), *matrices)


def by_coarse_pixel(fine: Tensor, scale: int) -> Tensor:
    """(1, rows * scale, columns * scale, C) as (1, rows, columns, scale, scale, C)."""
    return fine.unflatten(2, (-1, scale)).unflatten(1, (-1, scale)).transpose(2, 3)


def highest_nearby(image: Tensor, reach: int) -> Tensor:
    """The maximum within so many pixels, one axis at a time."""
    planes, side = image.movedim(3, 1), 2 * reach + 1
    planes = torch.max_pool2d(planes, (side, 1), 1, (reach, 0))
    return torch.max_pool2d(planes, (1, side), 1, (0, reach)).movedim(1, 3)
