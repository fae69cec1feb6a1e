"""One self-contained HTML page of scores, pictures and charts."""

import base64
import math
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

import numpy as np

from hsisr.core.cube import Source
from hsisr.core.errors import UsageError
from hsisr.core.gaps import as_floats
from hsisr.core.metadata import Metadata
from hsisr.core.version import __version__
from hsisr.core.window import Window
from hsisr.evaluation.results import BASELINE, HEADINGS, Row, shown
from hsisr.evaluation.view import View
from hsisr.formats.staging import check_free, write_whole

if TYPE_CHECKING:
    from hsisr.evaluation.figures import ResultCrop

LARGEST_CROP = 512
CROP_VALUES = 2**24


def _image(content: bytes, description: str, style: str = "") -> str:
    data = base64.b64encode(content).decode()
    return f'<img class="{style}" alt="{escape(description)}" src="data:image/png;base64,{data}">'


def _table(rows: Sequence[Row]) -> str:
    names = [n for n in HEADINGS if any(not math.isnan(row.numbers()[n]) for row in rows)]
    headings = "".join(f"<th>{text}</th>" for text in ("Scene", "Model", *map(HEADINGS.get, names)))
    lines = [f"<tr>{headings}</tr>"]
    for row in rows:
        cells = (Path(row.scene).name, row.model, *(shown(n, row.numbers()[n]) for n in names))
        lines.append("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in cells) + "</tr>")
    return "\n".join(lines)


class Report:
    """Collects results as they are scored, one scene after another. Without a path, it idles."""

    def __init__(self, path: Path | None, overwrite: bool, view: View) -> None:
        if path and path.suffix.lower() not in (".html", ".htm"):
            raise UsageError(f"The report {path} must be an .html file; rename it.")
        if view != View() and not path:
            raise UsageError("--at and --rgb choose what a report shows; give --report.")
        self.path, self.overwrite, self.view = path, overwrite, view
        self.bands: list[int] | None = None
        self.sections: list[str] = []
        self.crops: list[ResultCrop] = []
        self.truth, self.metadata, self.crop = np.empty(0), Metadata(), Window(0, 0, 0, 0)

    def spare(self, inputs: Iterable[Path]) -> None:
        """Begin a scene, and refuse a page that would replace one of its files."""
        self._close_scene()
        check_free([self.path] if self.path else [], inputs, self.overwrite)

    def observe(self, row: Row, result: Source, reference: Source) -> None:
        if not self.path:
            return
        from hsisr.evaluation.figures import ResultCrop

        if not self.crops:
            side = min(LARGEST_CROP, math.isqrt(CROP_VALUES // reference.shape[2]))
            middle = self.view.pixel(reference, reference.bounds) or reference.bounds
            self.crop = middle.centred(side, reference.bounds)
            self.truth = as_floats(reference, self.crop)
            described = reference if reference.metadata.wavelengths else result
            self.metadata, self.bands = described.metadata, self.view.bands(described)
        self.crops.append(ResultCrop(row, as_floats(result, self.crop)))

    def _close_scene(self) -> None:
        if not self.crops:
            return
        from hsisr.evaluation.figures import scene_figures

        crops, self.crops = self.crops, []
        featured = int(crops[0].row.model == BASELINE and len(crops) > 1)
        figures = scene_figures(crops, featured, self.truth, self.metadata)
        parts = [f"<h2>{escape(Path(crops[0].row.scene).name)}</h2>"]
        parts.append(self._comparison(crops, featured))
        parts += [f"<h3>{title}</h3>{_image(png, title)}" for title, png in figures.items()]
        self.sections.append("<section>" + "\n".join(parts) + "</section>")

    def _comparison(self, crops: "Sequence[ResultCrop]", featured: int) -> str:
        from hsisr.evaluation.pictures import Stretch, png

        stretch, crop, after = (
            Stretch(self.truth, self.metadata, self.bands),
            self.crop,
            crops[featured],
        )
        left, before = (BASELINE, crops[0].values) if featured else ("reference", self.truth)
        names = self.metadata.band_names
        bands = ", ".join(f"{b + 1} ({names[b]})" if names else str(b + 1) for b in stretch.bands)
        return f"""<div class="pair"><figure><div class="wipe">
{_image(png(stretch(after.values)), after.row.model, "pixels")}
{_image(png(stretch(before)), left, "pixels before")}<div class="line"></div>
<input type="range" min="0" max="100" value="50" aria-label="Move the divide"></div>
<figcaption>Left: {left}. Right: {escape(after.row.model)}. Drag to compare.</figcaption></figure>
<figure>{_image(png(stretch(self.truth)), "reference", "pixels")}
<figcaption>Reference</figcaption></figure></div>
<p class="note">{"True colour" if stretch.true_colour else "Colour"} from bands {escape(bands)},
under one stretch. Pictures, maps and spectra show {crop.rows} × {crop.columns} pixels from row
{crop.row}, column {crop.column}.</p>"""

    def write(self, rows: Sequence[Row], verdict: str = "") -> None:
        if not self.path:
            return
        self._close_scene()
        page = Template(Path(__file__).with_name("report.html").read_text("utf-8")).substitute(
            verdict=escape(verdict),
            table=_table(rows),
            sections="\n".join(self.sections),
            version=__version__,
        )
        write_whole(self.path, page.encode("utf-8", "backslashreplace"), self.overwrite)
