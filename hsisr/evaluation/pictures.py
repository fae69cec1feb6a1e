"""Cubes as colour pictures."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from hsisr.core.cube import Source
from hsisr.core.gaps import as_floats
from hsisr.core.metadata import Metadata
from hsisr.core.version import __version__
from hsisr.formats.images import MADE_BY
from hsisr.formats.staging import write_whole

GUIDE = "Guide"
"""The label of the one panel that has bands and units of its own."""
TRUE_COLOUR = (640, 550, 460)
FARTHEST_NM = 60
STRETCH_PERCENTILES = (1, 99)
GAMMA = 0.7
PANEL_SIDE = 512
LABEL_HEIGHT, GUTTER = 36, 8


def colour_bands(values: np.ndarray, metadata: Metadata) -> tuple[list[int], bool]:
    """The bands for red, green and blue, and whether they are true colour."""
    alive = np.fmax.reduce(values, (0, 1)) > np.fmin.reduce(values, (0, 1))
    usable = np.flatnonzero(alive & np.array(metadata.good_bands or True))
    usable = usable if len(usable) else np.arange(values.shape[2])
    if metadata.nanometres:
        distances = np.abs(np.array(metadata.nanometres)[usable, None] - TRUE_COLOUR)
        if distances.min(0).max() <= FARTHEST_NM:
            return usable[distances.argmin(0)].tolist(), True
    if values.shape[2] == 3:  # Most likely a photograph.
        return [0, 1, 2], False
    return [int(usable[len(usable) * sixths // 6]) for sixths in (5, 3, 1)], False


class Stretch:
    """One choice of bands and one contrast, shared by all the pictures that are compared."""

    def __init__(
        self, values: np.ndarray, metadata: Metadata, bands: list[int] | None = None
    ) -> None:
        self.bands, self.true_colour = (bands, False) if bands else colour_bands(values, metadata)
        pixels = values[..., self.bands].reshape(-1, 3)
        pixels = pixels[np.isfinite(pixels).all(1)]
        limits = np.percentile(pixels, STRETCH_PERCENTILES, 0) if len(pixels) else np.zeros((2, 3))
        # True colour keeps the balance between its bands.
        self.low = limits.min() if self.true_colour else limits[0]
        high = limits.max() if self.true_colour else limits[1]
        self.span = np.where(high > self.low, high - self.low, 1)

    def __call__(self, values: np.ndarray) -> Image.Image:
        shares = np.nan_to_num((values[..., self.bands] - self.low) / self.span).clip(0, 1)
        return Image.fromarray((255 * shares**GAMMA).round().astype(np.uint8))


def png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    text = PngInfo()
    text.add_text(MADE_BY, __version__)
    image.save(buffer, "png", pnginfo=text)
    return buffer.getvalue()


def save_side_by_side(
    path: Path, cubes: Mapping[str, Source], overwrite: bool, bands: list[int] | None = None
) -> None:
    """Whole pixels are enlarged, so that the picture adds no smoothing of its own."""
    arrays = {label: as_floats(cube, cube.bounds) for label, cube in cubes.items()}
    first = next(iter(cubes))
    stretch = Stretch(arrays[first], cubes[first].metadata, bands)
    rows, columns = max(values.shape[:2] for values in arrays.values())
    zoom = max(PANEL_SIDE // max(rows, columns), 1)
    width, height = columns * zoom, rows * zoom
    pitch = max(width, 4 * LABEL_HEIGHT) + GUTTER
    across = len(cubes) if len(cubes) <= 4 else 3
    size = pitch * across - GUTTER, (height + LABEL_HEIGHT) * -(-len(cubes) // across)
    canvas = Image.new("RGB", size, "white")
    pen, font = ImageDraw.Draw(canvas), ImageFont.load_default(22)
    for index, (label, values) in enumerate(arrays.items()):
        left, top = index % across * pitch, index // across * (height + LABEL_HEIGHT)
        panel = (Stretch(values, Metadata()) if label == GUIDE else stretch)(values)
        canvas.paste(
            panel.resize((width, height), Image.Resampling.NEAREST), (left, top + LABEL_HEIGHT)
        )
        pen.text((left + 4, top + 4), label, "black", font)
    write_whole(path, png(canvas), overwrite)
