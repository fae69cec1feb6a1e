"""Run by test_damage.py, in a process of its own: damages files and sharpens each."""

import random
import re
import resource
import sys
from collections import Counter
from pathlib import Path

import hsisr

WORDS = [
    b"",
    b"0",
    b"-1",
    b"1e999",
    b"nan",
    b"9" * 30,
    b"2147483648",
    b"{",
    b"}",
    b"\xff",
    b"\n",
    b"3.5",
]


def damaged(content, text, rng):
    if rng.random() < 0.3:
        return content[: rng.randrange(len(content))]
    if text:
        start, end = rng.choice(list(re.finditer(rb"[\w.]+|\W", content))).span()
        return content[:start] + rng.choice(WORDS) + content[end:]
    at = rng.randrange(min(len(content), 300))
    return content[:at] + rng.randbytes(1) + content[at + 1 :]


def main(count, *names):
    hsisr.upscale(names[0], 2, "warm.tif", model="bicubic")
    resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30, 3 * 2**30))
    rng, outcomes = random.Random(0), Counter()
    for path in map(Path, names):
        original = path.read_bytes()
        for _ in range(int(count)):
            path.write_bytes(damaged(original, path.suffix == ".hdr", rng))
            try:
                hsisr.upscale(
                    path,
                    2,
                    rng.choice(["o.tif", "o.hdr", "o.mat"]),
                    model="bicubic",
                    overwrite=True,
                )
                outcomes["result"] += 1
            except hsisr.HsisrError:
                outcomes["error"] += 1
        path.write_bytes(original)
    print(outcomes["result"], outcomes["error"])


if __name__ == "__main__":
    main(*sys.argv[1:])
