"""Writes files so that no failure, however sudden, harms a file or leaves one half done."""

import itertools
import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hsisr.core.errors import HsisrError


def _exists_already(file: Path) -> HsisrError:
    return HsisrError(f"{file} exists already; give --overwrite, or choose another name.")


def check_free(files: Sequence[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse to replace an input at all, and anything else unless asked to."""
    existing = [file for file in files if file.exists()]
    for source in inputs:
        if any(source.exists() and file.samefile(source) for file in existing):
            raise HsisrError(f"The output would replace the input {source}; choose another name.")
    for file in filter(os.path.lexists, files):
        if file.is_dir():
            raise HsisrError(f"{file} is a folder; choose another name.")
        if not overwrite:
            raise _exists_already(file)


@contextmanager
def _hidden_name(file: Path) -> Iterator[Path]:
    """A name beside the file that no living run uses. What a killed run left there is removed."""
    from filelock import FileLock, Timeout

    with ExitStack() as cleanup:
        for slot in itertools.count():
            lock = file.with_name(f".{file.name}.{slot}.lock")
            name = lock.with_suffix(".partial")
            try:
                cleanup.enter_context(FileLock(lock).acquire(timeout=0))
            except Timeout:
                continue
            except NotImplementedError:  # Some network file systems have no locks.
                name = file.with_name(f".{file.name}.{uuid.uuid4().hex[:8]}.partial")
            break
        try:
            name.unlink(missing_ok=True)
            yield name
        finally:
            for leftover in (name, lock):
                with suppress(OSError):
                    leftover.unlink()


def _reserve(files: Sequence[Path]) -> None:
    """Create all the files, empty, or none if any exists. No other process can slip in."""
    with ExitStack() as undo:
        for file in files:
            try:
                file.touch(exist_ok=False)
            except FileExistsError:
                raise _exists_already(file) from None
            undo.callback(file.unlink)
        undo.pop_all()


@contextmanager
def staged(*files: Path, overwrite: bool = True) -> Iterator[list[Path]]:
    """Hidden names to write to, which become the real ones only if all goes well."""
    try:
        with ExitStack() as stack:
            for file in files:
                file.parent.mkdir(parents=True, exist_ok=True)
            partial = [stack.enter_context(_hidden_name(file)) for file in files]
            yield partial
            if not overwrite:
                _reserve(files)
            for temporary, file in zip(partial, files, strict=True):
                temporary.replace(file)
    except OSError as error:
        cause = error.strerror or error.__cause__ or error
        raise HsisrError(
            f"{files[-1]} could not be written ({' '.join(str(cause).split())}); "
            "check the folder's permissions and free space."
        ) from error


def write_whole(file: Path, content: bytes, overwrite: bool = True) -> None:
    with staged(file, overwrite=overwrite) as (partial,):
        partial.write_bytes(content)
