"""Enlarges one source into memory, a scratch cube or a file."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hsisr.core.cube import Cube, Part, Source
from hsisr.core.encoding import Encoding, check_fit
from hsisr.core.errors import UsageError
from hsisr.core.metadata import Metadata
from hsisr.core.progress import Progress, silent
from hsisr.core.version import __version__
from hsisr.core.window import Window
from hsisr.formats.base import MemorySink, OutputProfile, Sink, TappedSink
from hsisr.formats.conversion import Destination, copy
from hsisr.formats.guide import Guide
from hsisr.formats.scratch import Scratch
from hsisr.formats.stack import Stacked
from hsisr.formats.swath import MapArea, Mapped
from hsisr.formats.writer import create_cube
from hsisr.model.module import Interpolation, Model
from hsisr.runtime.engine import Enlargement, Output
from hsisr.runtime.guide_report import GuideReport, report
from hsisr.runtime.heap import release_freed_memory
from hsisr.runtime.options import Options
from hsisr.sensor.blur import Blur


@dataclass(frozen=True)
class Written:
    profile: OutputProfile
    notes: list[str]
    sample: Cube
    """The result in the window that was asked for, in the input's own geometry."""


class Job:
    """One source with one model and one set of options. No model means bicubic."""

    def __init__(
        self, source: Source, model: Model | None, options: Options, guide: Guide | None = None
    ) -> None:
        self.source, self.model, self.options, self.guide = source, model, options, guide
        self.detectors = source.metadata.detectors(source.shape[2])
        parts = [Part(source, bands=bands) for bands in self.detectors]
        self.enlargements = [
            Enlargement(part, model or Interpolation(options.scale), options, guide)
            for part in (parts if len(parts) > 1 else [source])
        ]
        self.enlargement = self.enlargements[0]
        """What is reported of the scene is the first detector's."""

    @property
    def guidance(self) -> GuideReport | None:
        if not self.guide:
            return None
        self.enlargement.measure()
        assert self.enlargement.pair
        return report(self.guide, self.enlargement.pair, self.enlargement.source.metadata)

    @property
    def blur(self) -> Blur | None:
        """The blur that is undone: that which is named or a guide shows, or a weaker one."""
        return self.enlargement.measure().blurs[0] if self.options.blur or self.guide else None

    @property
    def notes(self) -> list[str]:
        """Where the result is not quite what was asked for."""
        notes = [*self.source.notes, *(self.guide.notes if self.guide else ())]
        if (guidance := self.guidance) and guidance.coverage < 0.95:
            fitting = (
                ""
                if Window(*guidance.window) == self.source.bounds
                else "; --window {},{},{},{} fits it".format(*guidance.window)
            )
            notes.append(f"The guide covers {guidance.coverage:.0%} of the cube{fitting}.")
        if self.model and self.model.tail < self.options.scale and not self.guide:
            notes.append(
                f"The network sharpens up to x{self.model.tail}; "
                f"the rest of x{self.options.scale} is cubic interpolation."
            )
        if self.options.blur and self.blur != self.options.blur:
            notes.append(
                f"The scene looks sharper than {self.options.blur} would leave it, "
                f"so only {self.blur} was undone."
            )
        if self.model and self.enlargement.measure().bordered.any():
            notes.append(
                "Some pixels repeat one negative spectrum, as a fill does, and were left as they "
                "are; to declare them no-data, give --mask."
            )
        return notes

    @property
    def files(self) -> tuple[Path, ...]:
        """What it reads, none of which an output may replace."""
        return tuple(
            f for used in (self.source, self.model, self.guide) if used for f in used.files
        )

    def part(self, window: Window) -> Source:
        """A window of the source, which must lie within it."""
        source = self.source
        if not window.area or window.clipped(source.bounds) != window:
            raise UsageError(
                f"The window does not lie within the {source.shape[0]} rows and "
                f"{source.shape[1]} columns of {source.name}; choose one that does."
            )
        return Part(source, window)

    def encoding(
        self, dtype: np.dtype | None = None, window: Window | None = None, gaps: bool = False
    ) -> Encoding:
        """How a window's result is stored. A type that cannot hold its values is refused."""
        part = self.part(window or self.source.bounds)
        check_fit(part, dtype or part.dtype)
        return Encoding.for_output(part, dtype or part.dtype, gaps)

    def _run(self, output: Output, progress: Progress, area: MapArea | None = None) -> None:
        """Write an output. Several detectors, or a swath to map, go through scratch cubes."""
        if len(self.detectors) == 1 and not area:
            self.enlargement.run(output, progress)
            return
        if output.uncertainty and len(self.detectors) > 1:
            raise UsageError("An uncertainty map is for one detector; choose its --bands.")
        profile, name = self.profile(output.window, output.encoding), self.source.name
        with ExitStack() as stack:
            parts, spread = [], stack.enter_context(Scratch(name, _map_like(profile)))
            for bands, enlargement in zip(self.detectors, self.enlargements, strict=True):
                shape = (*profile.shape[:2], len(bands))
                parts.append(stack.enter_context(Scratch(name, replace(profile, shape=shape))))
                labels = tuple(enlargement.source.metadata.label_bands)
                own = replace(
                    output, sink=parts[-1], encoding=replace(output.encoding, labels=labels)
                )
                enlargement.run(replace(own, uncertainty=output.uncertainty and spread), progress)
            order = np.argsort(np.concatenate(self.detectors)).tolist()
            whole = Part(Stacked(name, parts, profile.metadata), bands=order)
            for cube, sink, plan in (
                (whole, output.sink, profile),
                (spread, output.uncertainty, _map_like(profile)),
            ):
                if sink:
                    copy(Mapped(cube, area.profile(plan)) if area else cube, sink, None, progress)

    def profile(self, window: Window, encoding: Encoding) -> OutputProfile:
        source, options, scale = self.source, self.options, self.options.scale
        provenance = {
            "version": __version__,
            "model": self.model.card.model if self.model else "bicubic",
            "scale": str(scale),
            "blur": str(options.blur or "auto"),
        }
        if self.blur != options.blur:
            provenance["blur_undone"] = str(self.blur)
        if guidance := self.guidance:
            provenance |= guidance.provenance
        if self.model:
            provenance["weights_sha256"] = self.model.sha256
        if self.model and options.ensemble:
            provenance["ensemble"] = "8"
        metadata = source.metadata.regridded(scale, window.row, window.column)
        metadata = replace(metadata, nodata=encoding.nodata, provenance=provenance)
        shape = (window.rows * scale, window.columns * scale, source.shape[2])
        return OutputProfile(shape, encoding.dtype, metadata, grain=scale)

    def to_memory(
        self,
        window: Window | None = None,
        dtype: np.dtype | None = None,
        progress: Progress = silent,
        area: MapArea | None = None,
    ) -> Cube:
        window, encoding = window or self.source.bounds, self.encoding(dtype, window, bool(area))
        profile = self.profile(window, encoding)
        profile = area.profile(profile) if area else profile
        sink = MemorySink(profile)
        self._run(Output(window, sink, encoding), progress, area)
        return Cube(sink.data, profile.metadata)

    def to_scratch(
        self, encoding: Encoding, window: Window | None = None, progress: Progress = silent
    ) -> Source:
        """The result, to be scored. Bicubic's is then plain interpolation, with no floor."""
        window = window or self.source.bounds
        scratch = Scratch(self.source.name, self.profile(window, encoding))
        floored = self.model is not None
        self._run(Output(window, scratch, encoding, floored=floored), progress)
        return scratch

    def to_file(
        self,
        destination: Destination,
        window: Window,
        sample: Window,
        uncertainty: Path | None = None,
        progress: Progress = silent,
        area: MapArea | None = None,
    ) -> Written:
        """Write a window's result. That of the `sample` is kept, or else computed afterwards."""
        source, scale = self.source, self.options.scale
        encoding = self.encoding(destination.dtype_for(source), window, bool(area))
        profile = self.profile(window, encoding)
        profile = destination.described(area.profile(profile) if area else profile)
        if uncertainty and not (self.model and self.options.ensemble):
            raise UsageError("An uncertainty map needs a network and its ensemble, not bicubic.")
        with ExitStack() as stack:

            def create(path: Path, plan: OutputProfile) -> Sink:
                return stack.enter_context(
                    create_cube(path, plan, self.files, destination.overwrite)
                )

            spread = create(uncertainty, _map_like(profile)) if uncertainty else None
            sink, tap = create(destination.path, profile), None
            if not area and sample.clipped(window) == sample:
                tap = TappedSink(sink, sample.within(window).scaled(scale), profile)
            self._run(Output(window, tap or sink, encoding, spread), progress, area)
            if isinstance(sink, MemorySink):  # It is about to be copied whole.
                release_freed_memory()
        kept = Cube(tap.data, profile.metadata) if tap else self.to_memory(sample)
        notes = [*sink.notes, *self.notes]
        if encoding.dtype != (wanted := destination.dtype or source.dtype):
            notes.append(f"This format lacks {wanted}, so the values are {encoding.dtype}.")
        return Written(profile, notes, kept)


def _map_like(cube: OutputProfile) -> OutputProfile:
    metadata = Metadata(
        band_names=("uncertainty",),
        nodata=np.nan,
        georeference=cube.metadata.georeference,
        provenance=cube.metadata.provenance,
    )
    return OutputProfile((*cube.shape[:2], 1), np.dtype(np.float32), metadata, grain=cube.grain)
