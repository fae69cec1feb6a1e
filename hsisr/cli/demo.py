"""hsisr demo"""

import itertools
from pathlib import Path
from typing import Annotated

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
    from hsisr.evaluation.demo_scene import make_scene
    from hsisr.formats.staging import check_free
    from hsisr.runtime.degradation import Degradation, cropped, degrade
    from hsisr.sensor.blur import Blur

    names = itertools.chain(["hsisr-demo"], (f"hsisr-demo-{n}" for n in itertools.count(2)))
    folder = output or next(Path(name) for name in names if overwrite or not Path(name).exists())
    files = [folder / name for name in ("truth.tif", "coarse.tif", "sharp.tif", "before_after.png")]
    check_free(files, [], overwrite)
    how = Degradation(scale, Blur("gaussian"))
    truth, scene = files[0], cropped(make_scene(seed=seed), scale)
    with degrade(scene, how) as coarse:
        done = hsisr.upscale(
            coarse, scale, files[2], model=model, device=device, dtype="int16", reference=scene,
            preview=files[3], overwrite=overwrite,
        )  # fmt: skip
        hsisr.write(files[1], coarse, dtype="int16", overwrite=overwrite)
    hsisr.write(truth, scene, overwrite=overwrite)
    assert done.scores and done.bicubic
    size = shape_text(scene.shape)
    say(f"A made-up {size} scene, reduced x{scale} with a sensor's blur, and restored:")
    print_scores({"bicubic": done.bicubic.seven(), model: done.scores.seven()})
    say(f"The picture is {files[3]}; the three cubes are beside it.")
