"""Gains over bicubic on a folder of scenes: python benchmarks/quality.py FOLDER"""

import sys
from pathlib import Path

import hsisr
from hsisr.sensor.blur import BLURS
from hsisr.sensor.resample import SCALES

MODELS = ("cssfenet", "frlgn")


def main(folder: str) -> None:
    scenes = sorted(Path(folder).glob("*.mat"))
    print("| Input | `--blur` | Scale | Bicubic MPSNR | Bicubic SAM |", end="")
    print("".join(f" {model} | Worst scene | SAM |" for model in MODELS))
    print("|---" * (5 + 3 * len(MODELS)) + "|")
    for told in (False, True):
        for blur in BLURS:
            for scale in SCALES:
                name = blur if told else "auto"
                result = hsisr.evaluate(scenes, scale, models=MODELS, degrade=blur, blur=name)
                plain = result.means["bicubic"].scores
                cells = [blur, name, f"×{scale}", f"{plain.mpsnr:.2f}", f"{plain.sam:.2f}"]
                for model in MODELS:
                    mean = result.means[model]
                    worst = min(row.gain for row in result.rows if row.model == model)
                    cells += [f"{mean.gain:+.2f}", f"{worst:+.2f}", f"{mean.scores.sam:.2f}"]
                print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
