"""Gains over bicubic: python benchmarks/quality.py FOLDER [CAVE_FOLDER]

The first folder holds MAT files. Of CAVE, the middles of the scenes outside the test set are used.
"""

import sys
from pathlib import Path

import hsisr
from hsisr.sensor.blur import BLURS
from hsisr.training.datasets import CAVE_TEST

MODELS = ("cssfenet", "frlgn")
SCALES = {blur: (2, 3, 4, 6, 8) if blur == "gaussian" else (2, 4, 8) for blur in BLURS}


def print_table(scenes: list[hsisr.Cube], cases: list[tuple[str, str, int]]) -> None:
    print("\n| Input | `--blur` | Scale | Bicubic MPSNR | Bicubic SAM |", end="")
    print("".join(f" {model} | Worst scene | SAM |" for model in MODELS))
    print("|---" * (5 + 3 * len(MODELS)) + "|")
    for blur, told, scale in cases:
        result = hsisr.evaluate(scenes, scale, models=MODELS, degrade=blur, blur=told)
        plain = result.means["bicubic"].scores
        cells = [blur, told, f"×{scale}", f"{plain.mpsnr:.2f}", f"{plain.sam:.2f}"]
        for model in MODELS:
            mean = result.means[model]
            worst = min(row.gain for row in result.rows if row.model == model)
            cells += [f"{mean.gain:+.2f}", f"{worst:+.2f}", f"{mean.scores.sam:.2f}"]
        print("| " + " | ".join(cells) + " |", flush=True)


def main(folder: str, cave: str | None = None) -> None:
    cases = [(blur, "auto", scale) for blur in BLURS for scale in SCALES[blur]]
    cases += [(blur, blur, scale) for blur, _, scale in cases]
    print_table([hsisr.read(path) for path in sorted(Path(folder).glob("*.mat"))], cases)
    if cave:
        paths = [p for p in sorted(Path(cave).glob("*_ms")) if p.name[:-3] not in CAVE_TEST]
        crops = [hsisr.Cube(hsisr.read(path).data[128:384, 128:384].copy()) for path in paths]
        print_table(crops, [(blur, "auto", 4) for blur in BLURS])


if __name__ == "__main__":
    main(*sys.argv[1:])
