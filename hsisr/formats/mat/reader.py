"""MAT files: finds the cube among the variables."""

import math
import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hsisr.core.cube import PHOTOGRAPH_BANDS, Source, shape_text
from hsisr.core.errors import FormatError
from hsisr.core.metadata import RECORD, Metadata
from hsisr.formats.band_axis import check_band_axis
from hsisr.formats.base import ReadOptions, Sliceable, StoredCube, layout_with_bands_at
from hsisr.formats.mat.variables import Variable, list_variables
from hsisr.formats.wavelengths import counts_bands, mostly_in_order

WAVELENGTH_NAME = re.compile(
    r"wave_?lengths?(_?[nu]m)?|w(l|v|vl|av|ave)s?|lambdas?|bands?|band_?cent(er|re)s?",
    re.IGNORECASE,
)
WIDTH_NAME = re.compile(r"fwhms?(_?[nu]m)?|band_?widths?")
OTHER_NAME = re.compile(
    "fwhm|width|gain|offset|scale|mean|std|irrad|noise|snr|time|depth|white|dark|spec$|^(x|y|lat|lon)"
)
"""Of vectors that may rise from band to band, and are no wavelengths."""
NANOMETRES, MICROMETRES = (200, 20_000), (0.2, 20)
GRID_NAMES = [("nrow", "ncol"), ("rows", "cols"), ("lines", "samples"), ("h", "w"), ("nl", "nc")]

Variables = dict[str, Variable]


def _leaf(name: str) -> str:
    return name.rpartition(".")[2].lower()


def _grid(variables: Variables) -> tuple[int, int] | None:
    """The image size that stands beside a bands x pixels matrix in the unmixing layout."""
    scalars = {_leaf(n): v for n, v in variables.items() if v.shape == (1, 1) and v.numeric}
    for rows, columns in GRID_NAMES:
        if rows in scalars and columns in scalars:
            return int(scalars[rows].load().item()), int(scalars[columns].load().item())
    return None


def _choose(path: Path, variables: Variables, options: ReadOptions, pixels: int | None) -> str:
    """The name of the cube, or of the one image if that is what is wanted."""
    arrays = {n: v.shape for n, v in variables.items() if v.dtype.kind != "U" and len(v.shape) < 4}
    wanted = options.variable
    cubes = [name for name, shape in arrays.items() if len(shape) == 3]
    matrices = [name for name, shape in arrays.items() if len(shape) == 2 and min(shape) > 1]

    def listed(names: list[str]) -> str:
        return ", ".join(f"'{n}' ({shape_text(variables[n].shape)})" for n in names[:20])

    if wanted is not None:
        if wanted in arrays and len(arrays[wanted]) > 1:
            return wanted
        choices = listed(cubes + matrices) or "none"
        raise FormatError(f"{path} has no cube '{wanted}'; the choices for --variable: {choices}.")
    unmixing = [name for name in matrices if pixels in arrays[name]]
    # Abundances have the shape of the data; the data is called Y or V by custom.
    unmixing = [name for name in unmixing if _leaf(name) in ("y", "v")] or unmixing
    found = (
        (matrices if options.plane else [])
        or [name for name in cubes if min(arrays[name]) > PHOTOGRAPH_BANDS]
        or [name for name in cubes if arrays[name][2] > PHOTOGRAPH_BANDS]
        or unmixing
        or cubes
        or [name for name in matrices if max(arrays[name]) <= 10 * min(arrays[name])]
    )
    kinds = "b" if options.plane else "iuf"
    found = [name for name in found if variables[name].dtype.kind in kinds] or found
    if len(found) > 1 and options.plane:
        raise FormatError(f"{path} holds several images, {listed(found)}; save the mask by itself.")
    if len(found) > 1:
        raise FormatError(
            f"{path} holds more than one cube; choose one with --variable: {listed(found)}."
        )
    if not found:
        raise FormatError(
            f"There is no cube in {path}, which holds {listed(list(variables)) or 'no arrays'}; "
            "save a rows x columns x bands array, or nRow and nCol beside a bands x pixels one."
        )
    return found[0]


def _vectors(variables: Variables, sizes: tuple[int, ...]) -> dict[str, np.ndarray]:
    """The numeric vectors of one of those lengths."""
    return {
        name: variable.load().astype(float).ravel()
        for name, variable in variables.items()
        if variable.numeric
        and (size := math.prod(variable.shape)) in sizes
        and size in variable.shape
    }


def _named(vectors: dict[str, np.ndarray], name: re.Pattern[str]) -> np.ndarray | None:
    return next((values for key, values in vectors.items() if name.fullmatch(_leaf(key))), None)


def _wavelengths(vectors: dict[str, np.ndarray], *ranges: tuple[float, float]) -> np.ndarray | None:
    """The vector with a name for wavelengths, or else the only one that looks like them."""
    vectors = {name: v for name, v in vectors.items() if not counts_bands(v)}
    # A variable called 'bands' may only count them.
    named = {n: v for n, v in vectors.items() if len(v) > 1 or not _leaf(n).startswith("band")}
    if (values := _named(named, WAVELENGTH_NAME)) is not None:
        return values
    for low, high in ranges:
        found = {
            values.tobytes(): values
            for name, values in vectors.items()
            if len(values) > 2 and low <= values.min() and values.max() <= high
            if mostly_in_order(values) and not OTHER_NAME.search(_leaf(name))
        }
        if found:
            return found.popitem()[1] if len(found) == 1 else None
    return None


def _metadata(variables: Variables, bands: int) -> Metadata:
    metadata = Metadata.from_record(variables[RECORD].text()) if RECORD in variables else Metadata()
    vectors = _vectors(variables, (bands,))
    centres, widths = _wavelengths(vectors, NANOMETRES, MICROMETRES), _named(vectors, WIDTH_NAME)
    found = {"wavelengths": centres, "fwhm": widths}
    changes: dict[str, Any] = {k: tuple(v.tolist()) for k, v in found.items() if v is not None}
    if (nodata := _named(_vectors(variables, (1,)), re.compile("no_?data"))) is not None:
        changes["nodata"] = nodata.item()
    return replace(metadata, **changes)


def open_mat(path: Path, options: ReadOptions) -> Source:
    with ExitStack() as held:
        variables = list_variables(path, held)
        grid = _grid(variables)
        name = _choose(path, variables, options, grid and math.prod(grid))
        variable = variables[name]
        shape, axis, assumed = variable.shape, 2, False
        unmixing = len(shape) == 2 and grid is not None and math.prod(grid) in shape
        if unmixing and grid:
            shape = (*grid, math.prod(shape) // math.prod(grid))
        elif len(shape) == 2:
            shape = (*shape, 1)
        elif RECORD in variables:  # hsisr wrote it, with the bands last.
            axis = 2
        elif options.band_axis is not None:
            axis = options.band_axis
        elif (centres := _wavelengths(_vectors(variables, shape), NANOMETRES)) is not None:
            axis = max(axis for axis, size in enumerate(shape) if size == len(centres))
        else:
            assumed = True

        def array(cube: StoredCube) -> Sliceable:
            if variable.transposed and len(variable.shape) == 3:
                return variable.transposed()
            values = variable.load()
            if unmixing and values.shape[1] == shape[0] * shape[1]:
                values = values.T
            return values.reshape(shape, order="F").T

        metadata = replace(_metadata(variables, shape[axis]), variable=name.rpartition(".")[2])
        layout = layout_with_bands_at(axis)[::-1]
        dtype = np.dtype(np.uint8) if variable.dtype.kind == "b" else variable.dtype
        cube = StoredCube(path, layout, shape[::-1], dtype, metadata, array)
        if assumed:
            check_band_axis(cube)
        cube.held.enter_context(held.pop_all())
        cube.held.enter_context(held)  # It takes whatever the first read opens.
        return cube
