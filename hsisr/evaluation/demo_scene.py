"""A made-up airborne scene, for the demo: fields, a river, roads, roofs and trees."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from hsisr.core.cube import Cube, Source
from hsisr.core.metadata import Metadata

WAVELENGTHS = np.linspace(400, 2450, 120)
SUPERSAMPLING = 4
REFLECTANCE_SCALE = 10_000
SNR = 300


def _bump(centre: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((WAVELENGTHS - centre) / width) ** 2)


def _rise(centre: float, width: float) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh((WAVELENGTHS - centre) / width)


def _vegetation(green: float, plateau: float) -> np.ndarray:
    """A green peak, the red edge, and leaf water's absorptions."""
    water = 0.1 * _bump(1190, 50) + 0.55 * _bump(1450, 70) + 0.75 * _bump(1940, 90)
    infrared = plateau * _rise(715, 28) * (1 - 0.6 * _rise(1700, 600)) * (1 - water)
    return 0.03 + green * _bump(550, 38) + infrared


def _soil(brightness: float) -> np.ndarray:
    """Iron's slope in the visible, and clay's absorptions."""
    dips = 0.12 * _bump(1410, 35) + 0.2 * _bump(1910, 45) + 0.15 * _bump(2205, 30)
    return brightness * (0.15 + 0.4 * _rise(580, 130) + 0.45 * _rise(1050, 450)) * (1 - dips)


MATERIALS = {
    "grass": _vegetation(0.07, 0.42),
    "crop": _vegetation(0.05, 0.6),
    "stubble": 0.75 * _soil(0.5) * (1 - 0.2 * _bump(2100, 60)) + 0.25 * _vegetation(0.1, 0.3),
    "soil": _soil(0.3),
    "tree": _vegetation(0.025, 0.3),
    "water": 0.008 + 0.05 * _bump(520, 100),
    "asphalt": 0.08 + 0.05 * _rise(1200, 900),
    "concrete": (0.22 + 0.12 * _rise(550, 250)) * (1 - 0.15 * _bump(2330, 40)),
    "tile": (0.06 + 0.2 * _rise(590, 35) + 0.15 * _rise(1150, 200)) * (1 - 0.2 * _bump(870, 90)),
    "metal": 0.2 + 0.08 * _bump(450, 90) - 0.08 * _bump(1020, 200),
    "shadow": 0.012 + 0.012 * _bump(400, 150),
}
FIELDS = ("grass", "crop", "stubble", "soil")
ROOFS = ("tile", "tile", "concrete", "metal")
CODES = {name: code for code, name in enumerate(MATERIALS)}

Painter = Callable[[float, float, float, float, str], None]


def _village(block: Painter, rng: np.random.Generator) -> None:
    block(0.28, 0.3, 0.5, 0.3, "grass")
    for x in np.arange(0.3, 0.75, 0.075):
        for y in (0.33, 0.51):
            width, depth = rng.uniform(0.035, 0.058), rng.uniform(0.04, 0.07)
            block(x + 0.008, y + 0.008, width, depth, "shadow")
            block(x, y, width, depth, str(rng.choice(ROOFS)))
    block(-0.5, 0.435, 2, 0.036, "asphalt")
    block(0.225, -0.5, 0.028, 2, "asphalt")
    block(0.8, 0.45, 0.02, 1, "asphalt")
    for x in np.arange(-0.3, 1.3, 0.07):
        block(x, 0.45, 0.035, 0.005, "concrete")


def _land_cover(side: int, rng: np.random.Generator) -> np.ndarray:
    """The code of the material at each point. Positions are shares of the side."""
    image = Image.new("L", (side, side))
    pen, turn = ImageDraw.Draw(image), np.exp(1j * rng.uniform(0.2, 0.5))

    def place(x: float, y: float) -> tuple[float, float]:
        point = ((complex(x, y) - 0.5 - 0.5j) * turn + 0.5 + 0.5j) * side
        return point.real, point.imag

    def block(x: float, y: float, width: float, depth: float, material: str) -> None:
        corners = [(x, y), (x + width, y), (x + width, y + depth), (x, y + depth)]
        pen.polygon([place(*corner) for corner in corners], CODES[material])

    for x in np.arange(-0.31, 1.3, 0.18):
        for y in np.cumsum(rng.uniform(0.12, 0.3, 12)) - 0.6:
            block(x, y, 0.18, 0.3, "tree")
            block(x + 0.006, y + 0.006, 0.18, 0.3, str(rng.choice(FIELDS)))
    river = [(x, 0.8 + 0.07 * np.sin(7 * x)) for x in np.linspace(-0.3, 1.3, 80)]
    pen.line([place(*point) for point in river], CODES["water"], side // 22, joint="curve")
    _village(block, rng)
    for x, y in rng.permutation(river)[:45]:
        y, radius = y + rng.choice([-0.045, 0.045]), rng.uniform(0.01, 0.02) * side
        pen.circle(place(x + 0.006, y + 0.006), radius, CODES["shadow"])
        pen.circle(place(x, y), radius, CODES["tree"])
    return np.asarray(image)


def make_scene(side: int = 256, seed: int = 0) -> Cube:
    """Reflectance times 10,000, as int16, in 120 bands."""
    rng = np.random.default_rng(seed)
    cover = _land_cover(side * SUPERSAMPLING, rng).reshape(side, SUPERSAMPLING, side, SUPERSAMPLING)
    shares = np.stack([(cover == code).mean((1, 3)) for code in CODES.values()], 2)

    def texture(*grain: float) -> np.ndarray:
        layers = [gaussian_filter(rng.standard_normal((side, side)), size) for size in grain]
        return np.mean([layer / layer.std() for layer in layers], 0)

    bare = (0.1 + 0.12 * texture(1.5, 9)).clip(0, 0.5) * shares[..., CODES["crop"]]
    shares[..., CODES["crop"]] -= bare
    shares[..., CODES["soil"]] += bare
    reflectance = shares @ np.stack(list(MATERIALS.values()))
    reflectance *= 1 + 0.07 * texture(0.8, 3, 12)[..., None]
    reflectance += rng.standard_normal(reflectance.shape) * reflectance.mean((0, 1)) / SNR
    metadata = Metadata(
        wavelengths=tuple(WAVELENGTHS.round(1).tolist()),
        wavelength_units="Nanometers",
        scales=(1 / REFLECTANCE_SCALE,) * len(WAVELENGTHS),
    )
    data = (reflectance * REFLECTANCE_SCALE).round().clip(0).astype(np.int16)
    return Cube(data, metadata, "The demo scene")


def photograph(scene: Source) -> Cube:
    """The scene as a colour camera would record it: three broad bands, gamma-coded in bytes."""
    responses = np.stack([_bump(centre, 35) for centre in (610, 540, 460)], 1)
    light = (scene.read(scene.bounds) @ (responses / responses.sum(0))).clip(0)
    coded = 255 * (light / light.max()) ** (1 / 2.2)
    return Cube(coded.round().astype(np.uint8), Metadata(georeference=scene.metadata.georeference))
