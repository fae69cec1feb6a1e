"""Where a cube's pixels lie on the ground."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from hsisr.core.geolocation import Geolocation

Transform = tuple[float, float, float, float, float, float]
"""GDAL's order: x of the corner, x per column, x per row, then the same for y."""
WGS84 = (
    'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],'
    'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433],AUTHORITY["EPSG","4326"]]'
)


class ControlPoint(NamedTuple):
    """Row and column count from the top-left corner of the first pixel (PixelIsArea)."""

    row: float
    column: float
    x: float
    y: float
    z: float = 0.0


@dataclass(frozen=True)
class Georeference:
    crs: str | None = None
    """WKT, of the transform or else of the control points."""
    transform: Transform | None = None
    gcps: tuple[ControlPoint, ...] = ()
    """Beside a transform, they are in longitude and latitude, as ENVI's `geo points` are."""
    rpcs: Mapping[str, str] | None = None
    """With GDAL's keys. Lines and samples count from the centre of the first pixel."""
    envi: Mapping[str, str] = field(default_factory=dict, compare=False)
    """An ENVI header's own map keys, which may name a projection that GDAL does not know."""
    geolocation: Geolocation | None = field(default=None, compare=False)
    """A swath's."""

    def __bool__(self) -> bool:
        return bool(self.transform or self.gcps or self.rpcs or self.geolocation)

    def regridded(self, scale: float = 1, row: int = 0, column: int = 0) -> "Georeference":
        """That of a grid that starts at the given pixel and is `scale` times as fine."""
        transform, envi = self.transform, dict(self.envi)
        if transform is not None:
            x, xc, xr, y, yc, yr = transform
            east, north = column * xc + row * xr, column * yc + row * yr
            transform = (x + east, xc / scale, xr / scale, y + north, yc / scale, yr / scale)
            if "map info" in envi:
                envi["map info"] = _regridded_map_info(envi["map info"], scale, east, north)
        gcps = tuple(
            point._replace(row=(point.row - row) * scale, column=(point.column - column) * scale)
            for point in self.gcps
        )
        rpcs = None
        if self.rpcs:
            rpcs = dict(self.rpcs)
            for axis, start in (("LINE", row), ("SAMP", column)):
                offset = (float(rpcs[f"{axis}_OFF"]) - start) * scale + (scale - 1) / 2
                rpcs[f"{axis}_OFF"] = repr(offset)
                rpcs[f"{axis}_SCALE"] = repr(float(rpcs[f"{axis}_SCALE"]) * scale)
        swath = self.geolocation and self.geolocation.regridded(scale, row, column)
        return Georeference(self.crs, transform, gcps, rpcs, envi, swath)


def _regridded_map_info(text: str, scale: float, east: float, north: float) -> str:
    """ENVI's {projection, reference pixel, its coordinates, pixel size, ...} on a new grid."""
    projection, *items = (item.strip() for item in text.strip("{}").split(","))
    column, row, x, y, width, height = map(float, items[:6])
    numbers = [(column - 1) * scale + 1, (row - 1) * scale + 1, x + east, y + north]
    numbers += [width / scale, height / scale]
    return "{" + ", ".join([projection, *map(repr, numbers), *items[6:]]) + "}"
