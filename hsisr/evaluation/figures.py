"""The charts of a report, for one scene."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hsisr.core.metadata import Metadata
from hsisr.evaluation.results import Row
from hsisr.evaluation.sums import spectral_angles

WIDTH = 11
COLOUR_PERCENTILE = 99


@dataclass(frozen=True)
class ResultCrop:
    """A result's row, and a crop of it, with NaN in its gaps."""

    row: Row
    values: np.ndarray


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()


def _error_maps(values: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean absolute error and the spectral angle of each pixel."""
    valid = np.isfinite(values) & np.isfinite(truth)
    x, y = (np.where(valid, cube, 0).astype(float) for cube in (values, truth))
    error = np.abs(x - y).sum(2) / np.where(valid.any(2), valid.sum(2), np.nan)
    return error, spectral_angles(x, y)


def _maps(title: str, crops: Sequence[ResultCrop], maps: Sequence[np.ndarray]) -> bytes:
    figure = Figure((WIDTH, 4.2), layout="constrained")
    finite = np.concatenate([values[np.isfinite(values)] for values in maps])
    top = (np.percentile(finite, COLOUR_PERCENTILE) if len(finite) else 0) or 1
    panels = figure.subplots(1, len(maps), squeeze=False)[0]
    for axes, crop, values in zip(panels, crops, maps, strict=True):
        image = axes.imshow(values, cmap="turbo", vmin=0, vmax=top, interpolation="nearest")
        axes.set_title(crop.row.model)
        axes.set_axis_off()
    figure.colorbar(image, ax=panels, label=title, shrink=0.85, extend="max")
    return _png(figure)


class _Spectra:
    """Two charts side by side, against the wavelength if it is known."""

    def __init__(self, metadata: Metadata, bands: int) -> None:
        self.figure = Figure((WIDTH, 3.4), layout="constrained")
        self.panels: Sequence[Axes] = self.figure.subplots(1, 2)
        positions = np.array(metadata.nanometres or range(1, bands + 1))
        self.order = np.argsort(positions, kind="stable")
        self.positions = positions[self.order]
        for axes in self.panels:
            axes.set_xlabel("Wavelength, nm" if metadata.nanometres else "Band")

    def draw(self, panel: int, title: str, curves: dict[str, np.ndarray]) -> None:
        axes, marker = self.panels[panel], "." if len(self.order) < 16 else ""
        lines = [
            axes.plot(self.positions, values[self.order], marker=marker, linewidth=1.2)[0]
            for values in curves.values()
        ]
        if "Reference" in curves:
            lines[-1].set(color="black", linestyle="--")
        axes.legend(lines, list(curves))
        axes.set_title(title)


def _pixel_spectra(
    crops: Sequence[ResultCrop], truth: np.ndarray, angles: np.ndarray, metadata: Metadata
) -> bytes:
    charts = _Spectra(metadata, truth.shape[2])
    ranked = np.argsort(angles, axis=None)[: max(np.isfinite(angles).sum(), 1)]
    for panel, (kind, index) in enumerate({"Typical": len(ranked) // 2, "Worst": -1}.items()):
        pixel = np.unravel_index(ranked[index], angles.shape)
        curves = {crop.row.model: crop.values[pixel] for crop in crops}
        title = f"{kind} pixel: row {pixel[0]}, column {pixel[1]}, {angles[pixel]:.1f}°"
        charts.draw(panel, title, curves | {"Reference": truth[pixel]})
    return _png(charts.figure)


def scene_figures(
    crops: Sequence[ResultCrop], featured: int, truth: np.ndarray, metadata: Metadata
) -> dict[str, bytes]:
    """PNG files by caption. The featured crop decides which pixels are typical and worst."""
    errors, angles = zip(*(_error_maps(crop.values, truth) for crop in crops), strict=True)
    with matplotlib.rc_context({"text.parse_math": False}):  # A file's name may hold a dollar.
        curves = _Spectra(metadata, truth.shape[2])
        for panel, (key, title) in enumerate(
            {"mae": "Mean absolute error", "psnr": "PSNR, dB"}.items()
        ):
            curves.draw(panel, title, {e.row.model: e.row.scores.per_band[key] for e in crops})
        return {
            "Error maps": _maps("Mean absolute error", crops, errors),
            "Spectral angle maps": _maps("Degrees", crops, angles),
            "Error and PSNR per band, over the whole scene": _png(curves.figure),
            "Spectra": _pixel_spectra(crops, truth, angles[featured], metadata),
        }
