"""Streams a scene through statistics, network and synthesis, a strip at a time."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from hsisr.core.cube import Source
from hsisr.core.encoding import Encoding
from hsisr.core.progress import Progress, silent
from hsisr.core.window import Window
from hsisr.formats.base import Sink
from hsisr.model.conditioning import HOT_REACH
from hsisr.model.statistics import scene_statistics
from hsisr.model.weights import Model
from hsisr.runtime.consistency import Consistency
from hsisr.runtime.device import choose_device, exact, fastest_precision
from hsisr.runtime.inference import Inference
from hsisr.runtime.options import Options
from hsisr.runtime.rendering import Renderer
from hsisr.runtime.strip import Strip, read_strip
from hsisr.runtime.synthesis import Synthesis
from hsisr.runtime.threads import Each, ahead, behind, workers
from hsisr.runtime.uncertainty import UNCERTAINTY_REACH, uncertainty_map
from hsisr.sensor.resample import CUBIC_REACH

STRIP_BYTES = 320 * 2**20
BLOCK_BYTES = 24 * 2**20
STRIP_ROWS = (64, 160)
SMALL_AREA = 96**2
GATE_PATCHES = 12
DEFAULT_COMPONENTS = 4


@dataclass(frozen=True)
class Output:
    """Where the enlargement of a window goes. Sinks count pixels from the window's corner."""

    window: Window
    sink: Sink
    encoding: Encoding
    uncertainty: Sink | None = None


class Enlargement:
    """One scene, surveyed and ready to be enlarged, whole or in part. No model means bicubic."""

    @exact()
    def __init__(self, source: Source, model: Model | None, options: Options) -> None:
        self.source, self.options, self.scale = source, options, options.scale
        self.device = device = choose_device(options.device)
        raw = model is not None and model.card.raw
        components = model.card.channels if model and not raw else DEFAULT_COMPONENTS
        self.statistics = statistics = scene_statistics(source, components)
        self.synthesis = Synthesis(self.scale, statistics.basis, raw, device)
        self.consistency = options.blur and Consistency(
            options.blur, self.synthesis, statistics.basis
        )
        self.rings = CUBIC_REACH + (options.blur.reach if options.blur else 0)
        self.inference = None
        if model is not None:
            model.check_bands(source.name, source.shape[2])
            dtype = fastest_precision(device) if options.precision == "auto" else torch.float
            self.inference = inference = Inference(model, statistics, options.blur, device, dtype)
            inference.tile = options.tile or inference.tile
            if patches := statistics.patches[: 2 if raw else GATE_PATCHES]:
                inference.calibrate([self._read(p) for p in patches], source.bounds.area)

    def run(self, output: Output, progress: Progress = silent) -> None:
        """While one strip is rendered and written, the next is read and predicted."""
        done = 0

        def write(fine: Window, values: np.ndarray) -> None:
            nonlocal done
            output.sink.write(fine, values)
            done += fine.area
            progress("Upscaling", done / output.window.scaled(self.scale).area)

        def render(renderer: Renderer, block: Window) -> None:
            fine = block.within(output.window).scaled(self.scale)
            values = output.sink.buffer(fine, self.source.shape[2], output.encoding.dtype)
            renderer.fill(values, block, output.sink.layout)
            store(fine, values)

        large = output.window.area > SMALL_AREA
        windows = list(self._strips(output))
        with (
            behind(write) as store,
            workers(large) as each,
            closing(ahead(partial(self._prepare, output, each), windows)) as ready,
        ):
            for window in windows:
                each(partial(render, next(ready)), self._blocks(window, output))

    def _read(self, window: Window) -> Strip:
        despike = self.inference is not None
        return read_strip(self.source, window, self.statistics, self.device, self.rings, despike)

    def _margins(self, output: Output) -> tuple[int, int]:
        """How far around a strip the detail is needed, and how far the input is."""
        margin = self.consistency.margin if self.consistency else 0
        if output.uncertainty:
            margin = max(margin, UNCERTAINTY_REACH)
        halo = self.inference.halo if self.inference else CUBIC_REACH
        return margin, margin + halo + self.rings + HOT_REACH

    def _step(self, sink: Sink) -> int:
        """Panels and blocks are multiples of this, so that no tile of a file is written twice."""
        return max((sink.block or 1) // self.scale, 1)

    def _strips(self, output: Output) -> Iterator[Window]:
        """As wide as memory allows, since most files are made of rows."""
        bands, window = self.source.shape[2], output.window
        floats = bands * (3 if self.consistency else 1)
        if self.inference:
            copies = 3 if self.options.ensemble else 1
            floats += copies * self.inference.channels * self.scale**2
        pixels = STRIP_BYTES // (4 * floats + (self.source.dtype.itemsize + 1) * bands)
        border, step = 2 * self._margins(output)[1], self._step(output.sink)

        def side(size: int, most: int) -> int:
            count = -(-size // max(most // step * step, step))
            return -(-size // (count * step)) * step

        rows = side(
            window.rows, int(np.clip(pixels // (window.columns + border) - border, *STRIP_ROWS))
        )
        columns = side(window.columns, max(pixels // (rows + border) - border, STRIP_ROWS[0]))
        return window.tiles(rows, columns)

    def _blocks(self, window: Window, output: Output) -> Iterator[Window]:
        pixels = BLOCK_BYTES // (
            self.scale**2 * self.source.shape[2] * output.encoding.dtype.itemsize
        )
        if output.sink.block is None:
            return window.tiles(max(pixels // window.columns, 1), window.columns)
        step = self._step(output.sink)
        return window.tiles(step, max(pixels // step**2, 1) * step)

    @exact()
    def _prepare(self, output: Output, each: Each, window: Window) -> Renderer:
        (margin, halo), bounds = self._margins(output), self.source.bounds
        strip, detail, correction = self._read(window.grown(halo, bounds)), None, None
        if self.inference:
            around = window.grown(margin, bounds)
            detail = self.inference.detail(strip, around, self.options.ensemble, each)
        if self.consistency:
            correction = self.consistency.correction(strip, detail, window, each)
        if output.uncertainty and detail:
            spread = uncertainty_map(strip, detail, window, self.statistics)
            output.uncertainty.write(window.within(output.window).scaled(self.scale), spread)
        return Renderer(self.synthesis, self.statistics, output.encoding, strip, detail, correction)
