"""Drawn charts, for the clean, strong edges that overhead imagery lacks."""

import numpy as np
from PIL import Image, ImageDraw

SIDE = 320
SUPERSAMPLING = 3


def draw_chart(rng: np.random.Generator) -> np.ndarray:
    """(SIDE, SIDE, 3) bytes: discs, polygons, lines and bars of flat colours, some of it shaded."""
    side, colourful = SIDE * SUPERSAMPLING, rng.uniform(0.1, 1)

    def colour() -> tuple[int, ...]:
        mixed = (1 - colourful) * rng.random() + colourful * rng.random(3)
        return tuple(int(255 * share) for share in mixed)

    image = Image.new("RGB", (side, side), colour())
    pen, upright = ImageDraw.Draw(image), rng.random() < 0.3
    sizes = np.sort(side * 0.25 * 0.04 ** rng.random(rng.integers(30, 200)) ** 0.7)[::-1]
    for size in sizes:
        centre, kind = complex(*rng.uniform(0, side, 2)), rng.random()
        turn = 1 if upright else np.exp(2j * np.pi * rng.random())
        if kind < 0.25:
            pen.circle((centre.real, centre.imag), size / 2, colour())
            continue
        corners = np.array([0, 1, 1 + 1j, 1j]) * size
        if kind < 0.45:
            corners = corners.real * 4 + 1j * corners.imag * rng.uniform(0.03, 0.2)
        elif kind < 0.65:
            corners = (rng.random(3) + 1j * rng.random(3)) * 2 * size
        fill = colour()
        for bar in range(rng.integers(2, 6) if kind < 0.3 else 1):
            points = centre + turn * (corners + 2j * bar * corners.imag.max())
            pen.polygon([(point.real, point.imag) for point in points], fill)
    light = Image.fromarray(rng.uniform(rng.choice([0.4, 1]), 1, (4, 4)).astype(np.float32))
    shade = np.asarray(light.resize((SIDE, SIDE), Image.Resampling.BICUBIC))[..., None]
    hard = rng.random() < 0.5  # As a program draws, with no pixel between two colours.
    image = image.resize((SIDE, SIDE), Image.Resampling.NEAREST if hard else Image.Resampling.BOX)
    return (np.asarray(image) * shade).clip(0, 255).round().astype(np.uint8)
