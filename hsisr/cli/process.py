"""Settings of the whole process, which a command may choose and a library may not."""

import ctypes
import os
import platform

M_MXFAST, M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = 1, -1, -4, -8


def wait_without_spinning() -> None:
    """Let idle threads of OpenMP and OpenBLAS sleep. Call it before NumPy or torch is imported."""
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


def reuse_freed_memory() -> None:
    """Stop glibc from returning each freed tensor to the system, only to fault it in again.

    All threads share one heap, because no other can hold a block of over 64 MiB.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, 2**30)
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_ARENA_MAX, 1)
        mallopt(M_MXFAST, 0)  # Small scraps would keep freed neighbours from merging.
