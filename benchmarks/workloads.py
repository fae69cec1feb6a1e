"""The baselines that hsisr is timed against.

A baseline runs as a process, as hsisr does: python benchmarks/workloads.py IN OUT SCALE [compress]
IN may be several files, joined by commas.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import Resampling

warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)


def gdal_in_memory(values: np.ndarray, scale: int) -> np.ndarray:
    """GDAL's cubic on (bands, rows, columns)."""
    bands, rows, columns = values.shape
    with rasterio.open("", "w+", "MEM", columns, rows, bands, dtype=values.dtype) as source:
        source.write(values)
        return source.read(
            out_shape=(bands, rows * scale, columns * scale), resampling=Resampling.cubic
        )


def gdal_file_to_file(source: Path, target: Path, scale: int, compress: bool) -> None:
    """GDAL's cubic, streamed band by band into the same format. It cannot write MAT."""
    with rasterio.open(source) as coarse:
        rows, columns = coarse.height * scale, coarse.width * scale
        options = {}  # ENVI stays BSQ: band by band, GDAL is far slower into BIL and BIP.
        if coarse.driver == "GTiff":
            options = {"tiled": True, "interleave": "band", "bigtiff": "if_safer"}
        if compress:
            options |= {
                "compress": "deflate",
                "zlevel": 1,
                "predictor": 2,
                "num_threads": "all_cpus",
            }
        with rasterio.open(
            target,
            "w",
            coarse.driver,
            columns,
            rows,
            coarse.count,
            dtype=coarse.dtypes[0],
            **options,
        ) as fine:
            for band in coarse.indexes:
                fine.write(
                    coarse.read(band, out_shape=(rows, columns), resampling=Resampling.cubic), band
                )


def gdal_pansharpened(source: Path, pan: Path, target: Path) -> None:
    """GDAL's weighted Brovey on all cores, streamed into ENVI."""
    with rasterio.open(source) as coarse:
        bands = "".join(
            f'<SpectralBand dstBand="{band}"><SourceFilename>{source}</SourceFilename>'
            f"<SourceBand>{band}</SourceBand></SpectralBand>"
            for band in coarse.indexes
        )
    description = (
        '<VRTDataset subClass="VRTPansharpenedDataset"><PansharpeningOptions>'
        f"<NumThreads>ALL_CPUS</NumThreads><PanchroBand><SourceFilename>{pan}</SourceFilename>"
        f"<SourceBand>1</SourceBand></PanchroBand>{bands}</PansharpeningOptions></VRTDataset>"
    )
    with rasterio.open(description) as fine:
        shape = fine.width, fine.height, fine.count
        with rasterio.open(target, "w", "ENVI", *shape, dtype=fine.dtypes[0]) as file:
            for row in range(0, fine.height, 96):
                window = (row, min(row + 96, fine.height)), (0, fine.width)
                file.write(fine.read(window=window), window=window)


def write_bytes(target: Path, size: int) -> None:
    """The limit: nothing is read or computed."""
    block = memoryview(np.random.default_rng(0).bytes(2**23))
    with target.open("wb") as file:
        for start in range(0, size, len(block)):
            file.write(block[: size - start])


if __name__ == "__main__":
    for index, source in enumerate(sys.argv[1].split(",")):
        target = Path(sys.argv[2])
        target = target.with_stem(f"{target.stem}{index}")
        gdal_file_to_file(Path(source), target, int(sys.argv[3]), len(sys.argv) > 4)
