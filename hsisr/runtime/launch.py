"""How this process starts: its place in a torchrun job, its signals and its idle threads."""

import os
import signal
from typing import NamedTuple


class Place(NamedTuple):
    rank: int = 0
    ranks: int = 1
    local_rank: int = 0


def place() -> Place:
    """The rank and the number of ranks. Outside torchrun, a process is the first of one.

    Clusters set RANK and WORLD_SIZE for their own ends, so these count only beside torchrun's mark.
    """
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return Place()
    return Place(*(int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK")))


def wait_without_spinning() -> None:
    """Let idle threads of OpenMP and OpenBLAS sleep. Call it before NumPy or torch is imported."""
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


def stop_signals() -> list[signal.Signals]:
    """The signals beside Ctrl-C that ask for a stop, without those that nohup has turned off."""
    present = [
        number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP", "SIGQUIT")
    ]
    return [number for number in present if signal.getsignal(number) != signal.SIG_IGN]
