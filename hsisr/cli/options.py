"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from hsisr.formats.inputs import Reading

READING = "Reading"
COMPUTING = "Computing"
WRITING = "Writing"
GUIDING = "Guide"

Scale = Annotated[int, Option("--scale", "-s", help="A whole number from 2 to 16.")]
Output = Annotated[
    str | None,
    Option(
        "--output",
        "-o",
        metavar="FILE|DIR",
        help="Its extension picks the format: .hdr, .mat, .nc or .tif.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Weights = Annotated[Path | None, Option(help="A weights file from hsisr train.")]
ToldBlur = Annotated[
    str,
    Option(
        help="The input's blur: auto, bicubic, box, gaussian[:MTF[,MTF]] or none. "
        "Naming it also makes the result consistent with the input."
    ),
]
Snr = Annotated[float | None, Option(help="Add white noise of each band's mean divided by this.")]
Seed = Annotated[int, Option(min=0, help="The seed of the random numbers.")]
Peak = Annotated[
    float | None, Option(help="The peak for PSNR and SSIM; by default the reference's maximum.")
]
BandPeak = Annotated[bool, Option("--band-peak", help="Use each band's own maximum in MPSNR.")]
PerBand = Annotated[bool, Option("--per-band", help="Give each band's scores as well.")]
Report = Annotated[Path | None, Option(help="Write a self-contained HTML report.")]

Variable = Annotated[
    str | None,
    Option(help="The cube's name in a MAT, NetCDF or HDF5 file.", rich_help_panel=READING),
]
BandAxis = Annotated[
    int | None,
    Option(
        min=0, max=2, help="Which axis of a bare array holds the bands.", rich_help_panel=READING
    ),
]
ReferenceVariable = Annotated[
    str | None,
    Option(help="The reference's variable, if it differs.", rich_help_panel=READING),
]
Nodata = Annotated[
    list[str] | None,
    Option(
        metavar="VALUE",
        help="One more value that marks missing data; none drops the file's. May be repeated.",
        rich_help_panel=READING,
    ),
]
Wavelengths = Annotated[
    Path | None, Option(help="A text file of one wavelength a band.", rich_help_panel=READING)
]
Mask = Annotated[
    list[Path] | None,
    Option(
        metavar="FILE|clouds",
        help="An image that is not zero at the pixels to leave out, or a product's own cloud mask. "
        "May be repeated.",
        rich_help_panel=READING,
    ),
]
Bands = Annotated[
    str | None, Option(help="Only these bands: 1-30,42 or 400-1000nm.", rich_help_panel=READING)
]
Dark = Annotated[
    Path | None,
    Option(help="A dark reference, to subtract from the counts.", rich_help_panel=READING),
]
White = Annotated[
    Path | None,
    Option(help="A white reference, to turn counts into reflectance.", rich_help_panel=READING),
]
At = Annotated[
    str | None,
    Option(metavar="ROW,COL", help="The place to show; or on the map, such as 13.06E,52.4N."),
]
Rgb = Annotated[str | None, Option(help="The bands to show: 50,30,10 or 860nm,650nm,550nm.")]


def reading(
    variable: str | None,
    band_axis: int | None,
    nodata: list[str] | None,
    wavelengths: Path | None,
    mask: list[Path] | None,
    bands: str | None,
    dark: Path | None,
    white: Path | None,
) -> "Reading":
    """The reading options as the Python API's keywords."""
    return {
        "variable": variable, "band_axis": band_axis, "nodata": nodata, "wavelengths": wavelengths,
        "mask": mask, "bands": bands, "dark": dark, "white": white,
    }  # fmt: skip


Guide = Annotated[
    list[Path] | None,
    Option(
        metavar="FILE|DIR|pan",
        help="A sharper image of the same ground, or PRISMA's own pan band. "
        "Repeat it for bands in separate files.",
        rich_help_panel=GUIDING,
    ),
]
GuideBands = Annotated[
    str | None, Option(help="Only these bands of the guide, from 1.", rich_help_panel=GUIDING)
]
GuideMask = Annotated[
    list[Path] | None,
    Option(
        metavar="FILE", help="Not zero at the guide's pixels to leave out.", rich_help_panel=GUIDING
    ),
]

Device = Annotated[str, Option(help="auto, cpu, cuda[:N] or mps.", rich_help_panel=COMPUTING)]
Precision = Annotated[
    str,
    Option(help="auto (half precision where it is fast) or float32.", rich_help_panel=COMPUTING),
]
Tile = Annotated[
    int | None,
    Option(help="The side of the network's tiles, in input pixels.", rich_help_panel=COMPUTING),
]
Ensemble = Annotated[
    bool, Option("--ensemble", help="Average the eight flips and turns.", rich_help_panel=COMPUTING)
]

Dtype = Annotated[
    str | None,
    Option(help="The output's data type; by default the input's.", rich_help_panel=WRITING),
]
Compress = Annotated[
    bool,
    Option(
        "--compress", help="Compress GeoTIFF, NetCDF or MAT, without loss.", rich_help_panel=WRITING
    ),
]
Geotiff = Annotated[
    bool,
    Option("--geotiff", help="Write a TIFF stack's result as GeoTIFF.", rich_help_panel=WRITING),
]
Cog = Annotated[
    bool, Option("--cog", help="Write a TIFF as Cloud Optimized GeoTIFF.", rich_help_panel=WRITING)
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace existing outputs.", rich_help_panel=WRITING)
]
