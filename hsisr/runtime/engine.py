"""Streams a scene through the model, a strip at a time."""

import copy
import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from hsisr.core.cube import Source
from hsisr.core.encoding import Encoding
from hsisr.core.errors import HsisrError
from hsisr.core.gaps import read_measurements
from hsisr.core.progress import Progress, silent
from hsisr.core.window import Window
from hsisr.formats.base import Sink
from hsisr.formats.guide import Guide
from hsisr.model.coarse import Coarse, preparing_reach
from hsisr.model.consistency import Consistency
from hsisr.model.detail import Detail
from hsisr.model.guide.addition import detail_margin, guide_addition, input_margin
from hsisr.model.guide.pair import COMPONENTS, Pair, UnfitGuide, measure_pair
from hsisr.model.guide.warp import Warp
from hsisr.model.module import Interpolation, Model
from hsisr.model.sample import take_sample
from hsisr.model.statistics import SceneStatistics
from hsisr.model.tensors import map_tensors
from hsisr.runtime.device import choose_device, fastest_precision, is_out_of_memory
from hsisr.runtime.heap import growth_limit, release_freed_memory
from hsisr.runtime.options import Options
from hsisr.runtime.plan import CPU_TILE_SPREAD, Plan
from hsisr.runtime.preparation import on_device, prepare_strip
from hsisr.runtime.strip import Strip, pinned_like
from hsisr.runtime.threads import Workers, behind
from hsisr.runtime.uncertainty import UNCERTAINTY_REACH, uncertainty_map
from hsisr.sensor.blur import CUBIC_REACH

CPU = torch.device("cpu")
Measurements = tuple[np.ndarray, np.ndarray | None]


@dataclass(frozen=True)
class Output:
    """Where the enlargement of a window goes. Sinks count pixels from the window's corner."""

    window: Window
    sink: Sink
    encoding: Encoding
    uncertainty: Sink | None = None
    floored: bool = True
    """False lets bicubic interpolation overshoot below zero, as a baseline should."""


def _release(strip: Window, output: Output) -> None:
    """Give freed memory back between steps, unless the job is so small that it is one strip."""
    if strip != output.window:
        release_freed_memory()


class Enlargement:
    """One scene, to be enlarged whole or in parts. Its statistics are computed once."""

    def __init__(
        self, source: Source, model: Interpolation, options: Options, guide: Guide | None
    ) -> None:
        self.source, self.model, self.options, self.scale = source, model, options, options.scale
        self.guide = guide
        self.pair: Pair | None = None
        self.plan = Plan(choose_device(options.device))
        exact = options.precision == "float32"
        self.precision = torch.float if exact else fastest_precision(self.plan.device)
        self.statistics: SceneStatistics | None = None
        self.patches: list[Window] = []
        """The sample behind the statistics, the most informative patch first."""
        self._consistency: dict[tuple[torch.device, torch.dtype], Consistency] = {}

    def measure(self) -> SceneStatistics:
        """The scene's statistics, which the first call computes."""
        while self.statistics is None:
            with Workers(self.plan.device) as workers, self._shrinking():
                self.statistics = workers.submit(self._measure).result()
        return self.statistics

    def run(self, output: Output, progress: Progress = silent) -> None:
        """Write the output. Where the memory runs out, the rest is done in smaller pieces."""
        measured, remaining, area = self.measure(), [output.window], 0
        done: set[Window] = set()

        def write(block: Window, values: np.ndarray) -> None:
            nonlocal area
            try:
                output.sink.write(block.within(output.window).scaled(self.scale), values)
                area += block.area
                progress("Upscaling", min(area / output.window.area, 1))
            except Exception as error:
                # Its strip may count as done, so it would not be redone.
                if is_out_of_memory(error):
                    raise HsisrError(
                        "There is too little free memory to write; free some."
                    ) from error
                raise

        with behind(write) as store, Workers(self.plan.device) as workers:
            while remaining := [part for part in remaining if part not in done]:
                with self._shrinking():
                    statistics = workers.submit(self._placed, measured, output).result()
                    strips = partial(self._strips, output, statistics)
                    remaining = workers.submit(strips, remaining).result()
                    self._stream(remaining, done, output, statistics, workers, store)

    @contextmanager
    def _shrinking(self) -> Iterator[None]:
        """Answer a lack of memory with a smaller plan, for the caller to try again."""
        try:
            yield
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            self.plan = self.plan.shrunk()

    def _stream(
        self,
        windows: list[Window],
        done: set[Window],
        output: Output,
        statistics: SceneStatistics,
        workers: Workers,
        store: Callable[[Window, np.ndarray], None],
    ) -> None:
        """Only one strip is held at a time. While it is rendered and written, the next is read."""
        bands, sink, dtype = self.source.shape[2], output.sink, output.encoding.dtype
        step = sink.block and sink.block // self.scale

        def render(strip: Strip, block: Window) -> None:
            values = sink.buffer(block.within(output.window).scaled(self.scale), bands, dtype)
            values = pinned_like(values) if statistics.level.is_cuda else values
            strip.fill(values, block, sink.layout, self.plan.chunk_values)
            store(block, values)

        def read(window: Window) -> Measurements:
            halo = self._margins(output, statistics)[2]
            return read_measurements(self.source, window.grown(halo, self.source.bounds))

        coming = [workers.submit(read, windows[0])]
        try:
            for index, window in enumerate(windows):
                strip = workers.submit(
                    self._strip, output, statistics, workers, window, coming
                ).result()
                _release(window, output)
                coming += [workers.submit(read, ahead) for ahead in windows[index + 1 : index + 2]]
                size = self.scale**2 * bands * dtype.itemsize
                workers.each(
                    partial(render, strip), self.plan.blocks(window, size, step, workers.count)
                )
                done.add(window)
                del strip
                _release(window, output)
        except Exception:
            wait(coming)
            raise

    def _placed(self, statistics: SceneStatistics, output: Output) -> SceneStatistics:
        """The statistics in the output's work type, and on the device that computes."""
        work = getattr(torch, output.encoding.work.name)
        device = self.plan.device
        if device.type == "mps":  # It lacks float64 and some operators, so it gets only tiles.
            device = CPU
        statistics = map_tensors(lambda tensor: tensor.to(device), statistics)
        level, unit, floor = (
            x.to(work) for x in (statistics.level, statistics.unit, statistics.floor)
        )
        if not output.floored:
            floor = torch.full_like(floor, -math.inf)
        elif output.encoding.dtype.kind != "f":  # Rounding must not cross it either.
            floor = floor.round(decimals=3).ceil()
        return replace(statistics, level=level, unit=unit, floor=floor)

    def _measure(self) -> SceneStatistics:
        source, device = self.source, self.plan.device
        work = np.result_type(source.dtype, np.float32)
        if isinstance(self.model, Model):
            self.model.check_bands(source.name, source.shape[2])
            if self.model.device != device:  # The caller's module stays where it is.
                with torch.inference_mode(False):
                    self.model = copy.deepcopy(self.model).to(device)

        def read(window: Window) -> Tensor:
            values, gaps = read_measurements(source, window)
            patch = on_device(values, work, CPU)
            return (
                patch
                if gaps is None
                else patch.masked_fill(on_device(gaps, gaps.dtype, CPU), math.nan)
            )

        blur = self.options.blur
        if guide := self.guide:
            warp = Warp.none(source.bounds, self.scale)
            try:
                self.pair = measure_pair(
                    read, self._read_guide, warp, guide.overlap, source.metadata, blur
                )
            except UnfitGuide as cause:
                raise HsisrError(f"{guide.name} cannot guide {source.name}. {cause}") from None
            blur = self.pair.registration.blur
        sample = take_sample(read, source.bounds)
        self.patches, kept = sample.windows, -(-sample.values.shape[1] // self.plan.shrinking)
        return self.model.statistics_of(
            sample.values[:, :kept], source.metadata, blur, self.precision
        )

    def _read_guide(self, window: Window) -> Tensor:
        assert self.guide
        return torch.from_numpy(self.guide.read(window))[None]

    def _consistent(self, statistics: SceneStatistics) -> Consistency | None:
        key = statistics.level.device, statistics.level.dtype
        if statistics.blurs and key not in self._consistency:
            self._consistency[key] = Consistency(statistics, self.scale)
        return self._consistency.get(key)

    def _margins(self, output: Output, statistics: SceneStatistics) -> tuple[int, int, int]:
        """How far around a strip the detail is needed, the prepared bands, and the input."""
        model = self.model
        detail = consistency.margin if (consistency := self._consistent(statistics)) else 0
        reach = UNCERTAINTY_REACH if output.uncertainty else 0
        detail = max(detail, reach + (detail_margin(self.pair) if self.pair else 0))
        bands = detail + max(CUBIC_REACH, 0 if model.regresses else model.halo)
        bands = max(bands, reach + input_margin(self.pair) if self.pair else 0)
        halo = max(bands, detail + model.halo) + preparing_reach(statistics)
        return detail, bands if model.regresses else halo, halo

    def _strips(
        self, output: Output, statistics: SceneStatistics, parts: list[Window]
    ) -> list[Window]:
        """The parts of the scene, cut into strips that fit the memory.

        Only what a strip keeps is counted; tiles and blocks have their own budgets.
        """
        bands = self.source.shape[2]
        floats = bands * (2 if statistics.blurs else 1)
        if self.model.sharpens:
            channels = statistics.basis.analysis.shape[2] if self.model.regresses else bands
            floats += (3 if self.options.ensemble else 1) * channels * self.scale**2
        if self.guide:
            floats += (COMPONENTS + self.guide.shape[2]) * self.scale**2
        size = 4 * floats + (output.encoding.work.itemsize + 2) * bands
        halo = sum(self._margins(output, statistics)[:2]) // 2  # Its outer part holds far less.
        step = (output.sink.block or self.scale) // self.scale
        return [strip for part in parts for strip in self.plan.strips(part, size, halo, step)]

    def _strip(
        self,
        output: Output,
        statistics: SceneStatistics,
        workers: Workers,
        window: Window,
        coming: list[Future[Measurements]],
    ) -> Strip:
        """Do every step but the last. It takes the values with their halo, to free them early."""
        model, margins = self.model, self._margins(output, statistics)
        sharpened, kept, outer = (window.grown(margin, self.source.bounds) for margin in margins)
        values, mask = coming.pop().result()
        labels = values[kept.within(outer).slices][..., output.encoding.labels]
        tiles = self.plan.pieces(outer.within(outer), values.shape[2])
        prepared = prepare_strip(
            model, statistics, values, mask, kept.within(outer), tiles, workers.each
        )
        del values, mask
        coarse, gaps, inner = prepared.coarse, prepared.gaps, window.within(kept)
        if detail := self._detail(prepared.context, sharpened.within(outer), workers):
            detail = replace(detail, window=sharpened.within(kept))
        synthesis, addition = model.synthesis(coarse, detail), None
        if statistics.blurs:  # The next steps' large layers fit none of the network's holes.
            _release(window, output)
        if self.pair:
            needed = inner.grown(UNCERTAINTY_REACH if output.uncertainty else 0, coarse.bounds)
            addition = guide_addition(
                synthesis, kept, needed, self.pair, self._read_guide, workers.each
            )
        if consistency := self._consistent(statistics):
            values_at_once = self.plan.chunk_values
            synthesis = consistency.corrected(synthesis, inner, values_at_once, workers.each)
        if output.uncertainty and detail:
            spread = uncertainty_map(coarse, detail, addition, inner, gaps)
            output.uncertainty.write(window.within(output.window).scaled(self.scale), spread)
        return Strip(model, kept, synthesis, gaps, labels, output.encoding, addition)

    def _detail(self, coarse: Coarse, window: Window, workers: Workers) -> Detail | None:
        """The network's detail in a window, from tiles, whose empty ends are skipped."""
        model, ensemble = self.model, self.options.ensemble
        if not isinstance(model, Model):
            return None
        inputs = coarse.components if model.regresses else coarse.spectra
        channels = inputs.shape[3]
        values = inputs.new_zeros(1, window.rows, window.columns, self.scale**2, channels)
        variance = values.new_zeros(values.shape[:4]) if ensemble else None
        limit_growth = growth_limit(workers.count * CPU_TILE_SPREAD)

        def predict(tile: Window) -> None:
            if not (used := coarse.occupied(tile)).area:
                return
            tile = used if model.regresses else tile  # Only then is the detail of a gap zero.
            context = tile.grown(model.halo, coarse.bounds)
            seen = coarse.part(context)
            part = model.detail(
                seen, model.network_input(seen), tile.within(context), self.precision, ensemble
            )
            values[:, *tile.within(window).slices] = part.values
            if variance is not None and part.variance is not None:
                variance[:, *tile.within(window).slices] = part.variance
            limit_growth()

        footprint = model.network.footprint(channels, model.tail) * self.precision.itemsize
        side = self.options.tile
        workers.each(
            predict, self.plan.tiles(window, footprint, model.tile_halo, side, workers.count)
        )
        return Detail(window, values, variance)
