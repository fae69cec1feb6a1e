"""A laboratory capture, calibrated to reflectance by its dark and white references."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hsisr.core.cube import Part, Source, shape_text
from hsisr.core.errors import FormatError
from hsisr.core.gaps import as_floats, read_with_gaps, strips
from hsisr.core.metadata import DIVISOR, PRODUCT
from hsisr.core.window import Window

PREFIXES = {"dark": "DARKREF_", "white": "WHITEREF_"}
LEAST_SIGNAL = 3
"""Where white exceeds dark by fewer deviations of the dark noise, the ratio means nothing."""


def capture_files(folder: Path) -> tuple[Path, dict[str, Path]] | None:
    """The header of a Specim-style folder's one capture, and those of its references."""
    inner = next((d for d in (folder / "capture", folder / "Capture") if d.is_dir()), None)
    headers = {p.name.upper(): p for p in (inner or folder).iterdir() if p.suffix.lower() == ".hdr"}
    own = [name for name in headers if not name.startswith((*PREFIXES.values(), "WHITEDARK", "."))]
    if len(own) != 1:
        return None
    found = {
        k: headers[prefix + own[0]] for k, prefix in PREFIXES.items() if prefix + own[0] in headers
    }
    return (headers[own[0]], found) if found or inner else None


def _over_lines(reference: Source, counts: Source) -> tuple[np.ndarray, np.ndarray]:
    """A reference's mean (columns, bands), and each band's usual deviation from line to line."""
    _, columns, bands = counts.shape
    if reference.shape[1:] not in ((columns, bands), (1, bands)):
        raise FormatError(
            f"The reference {reference.name} is {shape_text(reference.shape)}; it must have the "
            f"{columns} columns and {bands} bands of {counts.name}."
        )
    sums = np.zeros((3, *reference.shape[1:]))
    for window in strips(reference):
        values = as_floats(reference, window).astype(float)
        sums[:, window.slices[1]] += [np.nansum(x, 0) for x in (values * 0 + 1, values, values**2)]
    mean, square = sums[1:] / np.where(sums[0], sums[0], np.nan)
    deviation = np.median(np.nan_to_num(square - mean**2).clip(0) ** 0.5, 0)
    return np.broadcast_to(mean, (columns, bands)), deviation


class Calibrated(Part):
    """(counts - dark) / (white - dark) as floats, with NaN where the references cannot tell."""

    def __init__(self, counts: Source, dark: Source | None, white: Source | None) -> None:
        super().__init__(counts)
        references = [self.held.enter_context(cube) for cube in (dark, white) if cube]
        self.files += tuple(file for cube in references for file in cube.files)
        self.dtype, self.fills, self.masked = np.result_type(counts.dtype, np.float32), (), False
        zeros = np.zeros(counts.shape[1:])
        level, noise = _over_lines(dark, counts) if dark else (zeros, np.zeros(1))
        span = _over_lines(white, counts)[0] - level if white else zeros + 1
        usable = span > (LEAST_SIGNAL * noise if white else 0)
        self.level, self.span = (
            x.astype(self.dtype) for x in (level, np.where(usable, span, np.nan))
        )
        tags = {key: value for key, value in counts.metadata.tags.items() if key != DIVISOR}
        tags.setdefault(PRODUCT, "Calibrated capture" if white else "Capture, less its dark level")
        self.metadata = replace(
            counts.metadata, nodata=np.nan, scales=None, offsets=None, tags=tags
        )
        if not usable.all():
            self.notes = (
                *self.notes,
                f"At {1 - usable.mean():.1%} of the columns and bands, the white reference is no "
                "brighter than the dark one; those values are no-data.",
            )
        if not white:
            self.notes = (
                *self.notes,
                "There is no white reference, so the values are counts above dark.",
            )
        elif not dark:
            self.notes = (
                *self.notes,
                "There is no dark reference, so the dark level was taken as zero.",
            )

    def read(self, window: Window) -> np.ndarray:
        (counts, gaps), columns = read_with_gaps(self.whole, window), window.slices[1]
        values = (counts - self.level[columns]) / self.span[columns]
        return values if gaps is None else np.where(gaps, np.nan, values)

    def excluded(self, window: Window) -> None:
        return None
