"""Keeps every core busy: tasks side by side, reading ahead of them, and writing behind."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

import torch
from threadpoolctl import threadpool_limits

from hsisr.runtime.device import exact

MOST_WORKERS = 4
MOST_PENDING = 3

Each = Callable[[Callable[[Any], None], Iterable[Any]], None]
Result = TypeVar("Result")


@contextmanager
def workers(wanted: bool) -> Iterator[Each]:
    """Gives a function that runs a task on each of some items, and raises the first failure.

    Whole tasks on separate cores beat torch's splitting of each small operation, except in a
    job too small to repay starting them.
    """
    threads = torch.get_num_threads()
    count = min(threads, MOST_WORKERS) if wanted else 1
    pool = ThreadPoolExecutor(count, initializer=_share_threads, initargs=(threads // count,))

    def each(task: Callable[[Any], None], items: Iterable[Any]) -> None:
        items, task = list(items), exact()(task)
        list((pool.map if len(items) > 1 and count > 1 else map)(task, items))

    try:
        with threadpool_limits(threads // count, "blas") if count > 1 else nullcontext():
            yield each
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _share_threads(threads: int) -> None:
    torch.get_num_threads()  # A thread's first call sets its default, which would undo the next.
    torch.set_num_threads(threads)


def ahead(task: Callable[[Any], Result], items: Sequence[Any]) -> Generator[Result, None, None]:
    """Each item's result, with the next one under way. Use it inside `workers`."""
    result = task(items[0])
    with ThreadPoolExecutor(1, initializer=_share_threads, initargs=(1,)) as reader:
        for item in items[1:]:
            coming = reader.submit(task, item)
            yield result
            result = coming.result()
    yield result


@contextmanager
def behind(task: Callable[..., None]) -> Iterator[Callable[..., None]]:
    """Gives a function that queues calls of the task, for a thread that makes them in turn.

    A caller waits only if the queue is full, and then meets any earlier call's failure.
    """
    pending: deque[Future[None]] = deque()
    lock = threading.Lock()
    with ThreadPoolExecutor(1) as thread:

        def queue(*arguments: Any) -> None:
            with lock:
                pending.append(thread.submit(task, *arguments))
                if len(pending) > MOST_PENDING:
                    pending.popleft().result()

        yield queue
        for call in pending:
            call.result()
