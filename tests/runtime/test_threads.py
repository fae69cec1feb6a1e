import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import hsisr
from hsisr.model.module import Model
from hsisr.runtime import plan, threads
from tests.support import scene


@pytest.fixture
def cores():
    before = torch.get_num_threads()
    torch.set_num_threads(6)
    yield 6
    torch.set_num_threads(before)


@pytest.fixture
def calls(monkeypatch):
    """The thread of each of the model's steps, and how many cores torch would use on it."""
    seen = []
    monkeypatch.setattr(plan, "STRIP_ROWS", (16, 16))
    for step in ("statistics_of", "prepare", "detail", "render"):
        real = getattr(Model, step)

        def watched(*arguments, real=real):
            seen.append((threading.current_thread(), torch.get_num_threads()))
            return real(*arguments)

        monkeypatch.setattr(Model, step, watched)
    return seen


def on_a_new_thread(task):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(task).result()


def test_work_is_shared_among_threads_that_each_use_one_core(cores, calls):
    hsisr.upscale(scene(48, 48, 3), 2, tile=8)
    used, counts = map(set, zip(*calls, strict=True))
    assert len(used) > 5
    assert counts == {1}


def test_the_callers_thread_settings_survive_concurrent_calls(cores, calls):
    def call(seed):
        hsisr.upscale(scene(32, 16, 3, seed=seed), 2, tile=16)
        return torch.get_num_threads()

    with ThreadPoolExecutor(3) as callers:
        assert set(callers.map(call, range(6))) == {cores}
    assert {count for _, count in calls} == {1}
    assert torch.get_num_threads() == on_a_new_thread(torch.get_num_threads) == cores


def test_workers_are_limited_by_the_memory_budget_and_a_gpu_has_one(cores, monkeypatch):
    assert threads.worker_count(torch.device("cpu")) == cores
    assert threads.worker_count(torch.device("mps")) == 1
    monkeypatch.setattr(threads, "MEMORY_BUDGET", 3 * threads.WORKER_BYTES)
    assert threads.worker_count(torch.device("cpu")) == 3


def test_with_one_worker_one_thread_does_everything(calls, monkeypatch):
    monkeypatch.setattr(threads, "worker_count", lambda device: 1)
    hsisr.upscale(scene(48, 16, 3), 2, tile=8, blur="none")
    assert len({thread for thread, _ in calls}) == 1


def test_an_interrupt_while_a_thread_starts_does_not_hang_the_exit():
    code = """
import threading, numpy, hsisr
start = threading.Thread.start
def interrupted(thread):
    threading.Thread.start = start
    start(thread)
    raise SystemExit(7)
hsisr.load_model()
threading.Thread.start = interrupted
hsisr.upscale(numpy.ones((8, 8, 3)), 2)
"""
    assert subprocess.run([sys.executable, "-c", code], timeout=120, check=False).returncode == 7
