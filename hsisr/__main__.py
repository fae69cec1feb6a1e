"""`python -m hsisr`, which is also what torchrun starts."""

from hsisr.cli import run

run()
