"""Inputs of any size for the speed benchmarks."""

import numpy as np

from hsisr.evaluation.demo_scene import make_scene


def make_values(side: int, bands: int) -> np.ndarray:
    """int16: several demo scenes side by side, resampled to the band count, with fresh noise."""
    count, rng = -(-side // 300), np.random.default_rng(side)
    scenes = [make_scene(min(side, 300), seed).data for seed in range(min(count**2, 3))]
    distance = np.abs(np.linspace(0, 119, bands) - np.arange(120)[:, None])
    mixing = (1 - distance).clip(0).astype(np.float32)
    values = np.empty((side, side, bands), np.int16)
    for index, (row, column) in enumerate(np.ndindex(count, count)):
        part = values[row * 300 :, column * 300 :][:300, :300]
        scene = scenes[index % len(scenes)][: len(part), : part.shape[1]] @ mixing
        part[...] = scene + 5 * rng.standard_normal(scene.shape, np.float32)
    return values
