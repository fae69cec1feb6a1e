"""Tunes glibc's allocator for large tensors. With another C library, these do nothing."""

import ctypes
import mmap
import platform
from collections.abc import Callable
from functools import cache
from pathlib import Path

M_MXFAST, M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = 1, -1, -4, -8


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_freed_memory() -> None:
    """Keep freed tensors in the heap, for the whole process, in place of faulting them in again.

    All threads share one heap, because no other can hold a block of over 64 MiB.
    """
    if glibc := _glibc():
        glibc.mallopt(M_TRIM_THRESHOLD, 2**30)
        glibc.mallopt(M_MMAP_MAX, 0)
        glibc.mallopt(M_ARENA_MAX, 1)
        glibc.mallopt(M_MXFAST, 0)  # Small scraps would keep freed neighbours from merging.


def release_freed_memory() -> None:
    """Give the holes in the heap back. Tensors of other sizes could not use them."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


def _resident_bytes() -> int:
    status = Path("/proc/self/statm")
    return int(status.read_text().split()[1]) * mmap.PAGESIZE if status.exists() else 0


def growth_limit(size: int) -> Callable[[], None]:
    """A call that releases freed memory if the process has grown by more than `size` since now.

    glibc seldom fits an aligned block into the hole that one of its size left, so work that only
    repeats itself still spreads through the heap.
    """
    limit = _resident_bytes() + size
    return lambda: release_freed_memory() if _resident_bytes() > limit else None
