"""Keeps every core busy: tasks side by side, reading ahead, and writing behind.

All computing happens on threads of our own, each limited to one core. torch's own way, splitting
each small operation among threads that spin until the slowest is done, collapses as soon as
another process wants a core.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, Self

import torch

from hsisr.runtime.device import full_float32

WORKER_BYTES = 2**28
"""About what one worker holds: a tile's features, and a block of the output."""
MEMORY_BUDGET = 2**33

_thread_settings = threading.Lock()
_thread = threading.local()


def _use_cores(count: int = 1) -> None:
    """Limit torch to so many threads on the calling thread alone."""
    with _thread_settings:
        default = torch.get_num_threads()
        torch.set_num_threads(count)
        # That also set the default of threads yet to start, which a passing thread sets back.
        restorer = threading.Thread(target=torch.set_num_threads, args=(default,))
        restorer.start()
        restorer.join()


def worker_count(device: torch.device) -> int:
    """As many as the caller allows torch and the memory budget holds; for a GPU, one."""
    with _thread_settings:
        cores = torch.get_num_threads()
    return min(cores, MEMORY_BUDGET // WORKER_BYTES) if device.type == "cpu" else 1


class _Pools:
    """Worker threads, and a leader for tasks that hand work to them. A lone worker leads itself."""

    def __init__(self, count: int) -> None:
        self.workers = self.leader = ThreadPoolExecutor(count, initializer=_start_worker)
        if count > 1:
            self.leader = ThreadPoolExecutor(1, initializer=_use_cores)


def _start_worker() -> None:
    _thread.is_worker = True
    _use_cores()


@cache
def _apple_pools(process: int) -> _Pools:
    """Metal is not safe to call from two threads, so all callers share one."""
    return _Pools(1)


def _pools(device: torch.device, count: int) -> _Pools:
    """The calling thread's pools. They are kept, with their warm caches, but not across a fork."""
    if device.type == "mps":
        with _thread_settings:
            return _apple_pools(os.getpid())
    if getattr(_thread, "key", None) != (key := (os.getpid(), count)):
        _thread.key, _thread.pools = key, _Pools(count)
    return _thread.pools


class Workers:
    """Runs tasks without gradients. On leaving it, those that are left are stopped and awaited."""

    def __init__(self, device: torch.device) -> None:
        self.count, self._exact = worker_count(device), full_float32()
        self._pools, self._stopped = _pools(device, self.count), False
        self._abandoned = getattr(_thread, "abandoned", threading.Event())
        self._running: set[Future[Any]] = set()

    def _start[Result](
        self, pool: ThreadPoolExecutor, task: Callable[..., Result], *arguments: Any
    ) -> Future[Result]:
        future = pool.submit(torch.inference_mode()(task), *arguments)
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        return future

    def submit[Result](self, task: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Start a task, which may itself call `each`."""
        return self._start(self._pools.leader, task, *arguments)

    def each(self, task: Callable[[Any], None], items: Iterable[Any]) -> None:
        """Run a task on each item. After a failure no more start, and it is raised once all end."""
        failed = False

        def guarded(item: Any) -> None:
            nonlocal failed
            if self._stopped or self._abandoned.is_set():
                raise RuntimeError("The workers have been stopped.")
            try:
                if not failed:
                    task(item)
            except BaseException:
                failed = True
                raise

        if hasattr(_thread, "is_worker"):
            for item in items:
                guarded(item)
            return
        futures = [self._start(self._pools.workers, guarded, item) for item in items]
        wait(futures)
        for future in futures:
            future.result()

    def __enter__(self) -> Self:
        self._exact.__enter__()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._stopped = True
        if kind and not issubclass(kind, Exception) and self._pools is getattr(_thread, "pools", 0):
            # A thread that was interrupted while it started would keep Python from exiting.
            _thread.key = None
            for pool in (self._pools.leader, self._pools.workers):
                pool.shutdown(wait=False)
        try:
            wait(self._running.copy())
        finally:
            self._exact.__exit__(None, None, None)


@contextmanager
def side_by_side(jobs: int) -> Iterator[ThreadPoolExecutor]:
    """Threads that share the cores among so many whole jobs. Those left at the end are stopped."""
    cores, abandoned = worker_count(torch.device("cpu")), threading.Event()
    count = min(jobs, cores)

    def start() -> None:
        _thread.abandoned = abandoned
        _use_cores(cores // count)

    pool = ThreadPoolExecutor(count, initializer=start)
    try:
        yield pool
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def behind(task: Callable[..., None]) -> Iterator[Callable[..., None]]:
    """Gives a function that queues calls of the task, for a thread that makes them in turn.

    A caller waits only for the call before its own, and then meets any failure of that.
    """
    last: Future[None] | None = None
    lock = threading.Lock()
    with ThreadPoolExecutor(1) as thread:

        def queue(*arguments: Any) -> None:
            nonlocal last
            with lock:
                before, last = last, thread.submit(task, *arguments)
                if before:
                    before.result()

        yield queue
        if last:
            last.result()
