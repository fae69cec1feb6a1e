"""MAT files: finds the cube among the variables."""

import json
import math
import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hsisr.core.cube import PHOTOGRAPH_BANDS, Source, shape_text
from hsisr.core.errors import FormatError
from hsisr.core.metadata import Metadata
from hsisr.formats.base import (
    ReadOptions,
    Sliceable,
    StoredCube,
    ask_for_band_axis,
    layout_with_bands_at,
)
from hsisr.formats.mat.variables import Variable, list_variables

RECORD = "hsisr_metadata"
RECORD_VERSION = 1
WAVELENGTH_NAME = re.compile(
    r"wave_?lengths?(_?[nu]m)?|w(l|v|vl|av|ave)s?|lambdas?|bands?|band_?cent(er|re)s?",
    re.IGNORECASE,
)
GRID_NAMES = [("nrow", "ncol"), ("rows", "cols"), ("lines", "samples"), ("h", "w"), ("nl", "nc")]

Variables = dict[str, Variable]


def _leaf(name: str) -> str:
    return name.rpartition(".")[2].lower()


def _grid(variables: Variables) -> tuple[int, int] | None:
    """The image size that stands beside a bands x pixels matrix in the unmixing layout."""
    scalars = {
        _leaf(n): v for n, v in variables.items() if v.shape == (1, 1) and v.dtype.kind != "U"
    }
    for rows, columns in GRID_NAMES:
        if rows in scalars and columns in scalars:
            return int(scalars[rows].load().item()), int(scalars[columns].load().item())
    return None


def _choose(path: Path, variables: Variables, wanted: str | None, pixels: int | None) -> str:
    arrays = {n: v.shape for n, v in variables.items() if v.dtype.kind != "U" and len(v.shape) < 4}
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
        [name for name in cubes if min(arrays[name]) > PHOTOGRAPH_BANDS]
        or [name for name in cubes if arrays[name][2] > PHOTOGRAPH_BANDS]
        or unmixing
        or cubes
        or [name for name in matrices if max(arrays[name]) <= 10 * min(arrays[name])]
    )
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


def _vector(
    variables: Variables, name: re.Pattern[str], sizes: tuple[int, ...]
) -> np.ndarray | None:
    for key, variable in variables.items():
        size = math.prod(variable.shape)
        numeric = variable.dtype.kind in "iuf" and size in sizes and size in variable.shape
        if numeric and name.fullmatch(_leaf(key)):
            values = variable.load().astype(float).ravel()
            # A variable called 'bands' may only count or number them.
            if not _leaf(key).startswith("band") or (size > 1 and (np.diff(values) != 1).any()):
                return values
    return None


def array_band_axis(name: str, shape: tuple[int, ...], wavelengths: int | None = None) -> int:
    """The last, as is the custom, unless the wavelengths or a square image say otherwise."""
    if wavelengths is not None:
        return max(axis for axis, size in enumerate(shape) if size == wavelengths)
    if shape[0] != shape[1] == shape[2] >= 32:
        raise ask_for_band_axis(name, shape)
    return 2


def _metadata(variables: Variables, bands: int) -> Metadata:
    metadata = Metadata()
    if RECORD in variables:
        record = json.loads(variables[RECORD].text())
        if record.pop("format_version") > RECORD_VERSION:
            raise FormatError("This MAT file was written by a later hsisr; upgrade to read it.")
        metadata = Metadata.from_record(record)
    changes: dict[str, Any] = {}
    for field, name in (("wavelengths", WAVELENGTH_NAME), ("fwhm", re.compile("fwhm"))):
        if (values := _vector(variables, name, (bands,))) is not None:
            changes[field] = tuple(values.tolist())
    if (nodata := _vector(variables, re.compile("no_?data"), (1,))) is not None:
        changes["nodata"] = nodata.item()
    return replace(metadata, **changes)


def open_mat(path: Path, options: ReadOptions) -> Source:
    with ExitStack() as held:
        variables = list_variables(path, held)
        grid = _grid(variables)
        name = _choose(path, variables, options.variable, grid and math.prod(grid))
        variable = variables[name]
        shape, axis = variable.shape, 2
        unmixing = len(shape) == 2 and grid is not None and math.prod(grid) in shape
        if unmixing and grid:
            shape = (*grid, math.prod(shape) // math.prod(grid))
        elif len(shape) == 2:
            shape = (*shape, 1)
        elif RECORD in variables:  # hsisr wrote it, with the bands last.
            axis = 2
        elif options.band_axis is not None:
            axis = options.band_axis
        else:
            centres = _vector(variables, WAVELENGTH_NAME, shape)
            axis = array_band_axis(str(path), shape, None if centres is None else len(centres))

        def array(cube: StoredCube) -> Sliceable:
            if variable.transposed and len(variable.shape) == 3:
                return variable.transposed()
            values = variable.load()
            if unmixing and values.shape[1] == shape[0] * shape[1]:
                values = values.T
            return values.reshape(shape, order="F").T

        metadata = replace(_metadata(variables, shape[axis]), variable=name.rpartition(".")[2])
        layout = layout_with_bands_at(axis)[::-1]
        cube = StoredCube(path, layout, shape[::-1], variable.dtype, metadata, array)
        cube.held.enter_context(held.pop_all())
        cube.held.enter_context(held)  # It takes whatever the first read opens.
        return cube
