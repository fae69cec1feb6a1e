import sys

import pytest
from hypothesis import HealthCheck, settings

from hsisr.cli import main
from hsisr.runtime.heap import reuse_freed_memory
from hsisr.runtime.launch import wait_without_spinning

wait_without_spinning()
reuse_freed_memory()
pytest.register_assert_rewrite("tests.support")
from tests.support import Outcome  # noqa: E402

settings.register_profile(
    "quick", max_examples=25, derandomize=True, deadline=None, database=None,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HSISR_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def cli(capfd, monkeypatch):
    """Runs the command line in this process. Any error but its own fails the test."""

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["hsisr", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code or 0, *capfd.readouterr())

    return run
