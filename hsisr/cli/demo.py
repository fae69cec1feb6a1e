"""hsisr demo"""

import itertools
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import hsisr
from hsisr.cli import options as shared
from hsisr.cli.terminal import say


def demo(
    output: Annotated[
        Path | None, Option("--output", "-o", help="The folder to fill; by default a new one.")
    ] = None,
    scale: shared.Scale = 4,
    model: Annotated[str, Option(help="cssfenet or frlgn.")] = "cssfenet",
    seed: shared.Seed = 0,
    device: shared.Device = "auto",
    overwrite: shared.Overwrite = False,
) -> None:
    """Make up a scene, blur it, sharpen it again, and save a picture."""
    from hsisr.cli.tables import print_scores
    from hsisr.core.cube import shape_text
    from hsisr.evaluation.demo_scene import make_scene, photograph
    from hsisr.evaluation.results import GUIDED
    from hsisr.formats.staging import check_free
    from hsisr.runtime.degradation import Degradation, cropped, degrade
    from hsisr.sensor.blur import Blur

    names = itertools.chain(["hsisr-demo"], (f"hsisr-demo-{n}" for n in itertools.count(2)))
    folder = output or next(Path(name) for name in names if overwrite or not Path(name).exists())
    cubes = ("truth.tif", "coarse.tif", "sharp.tif", "guide.tif", "guided.tif")
    truth, coarse, sharp, guide, guided, picture = files = [
        folder / name for name in (*cubes, "before_after.png")
    ]
    check_free(files, [], overwrite)
    scene = cropped(make_scene(seed=seed), scale)
    how: Any = {
        "model": model,
        "device": device,
        "dtype": "int16",
        "reference": scene,
        "overwrite": overwrite,
    }
    with degrade(scene, Degradation(scale, Blur("gaussian"))) as reduced:
        alone = hsisr.upscale(reduced, scale, sharp, **how)
        hsisr.write(guide, photograph(scene), overwrite=overwrite)
        both = hsisr.upscale(reduced, scale, guided, guide=guide, preview=picture, **how)
        hsisr.write(coarse, reduced, dtype="int16", overwrite=overwrite)
    hsisr.write(truth, scene, overwrite=overwrite)
    assert alone.scores and alone.bicubic and both.scores
    say(f"A made-up {shape_text(scene.shape)} scene, reduced x{scale} with a sensor's blur, and")
    say("restored by itself and with a colour photograph as its guide:")
    rows = {"bicubic": alone.bicubic, model: alone.scores, model + GUIDED: both.scores}
    print_scores({name: scores.seven() for name, scores in rows.items()})
    say(f"The picture is {picture}; the cubes and the guide are beside it.")
