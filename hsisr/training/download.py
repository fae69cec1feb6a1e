"""Finds a data set's files: in the user's folder, in the cache, or by downloading them."""

import logging
import os
import shutil
import tarfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hsisr.core.errors import HsisrError
from hsisr.core.progress import Progress

ARCHIVE_SUFFIXES = (".zip", ".tgz")
TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class RemoteFile:
    name: str
    urls: tuple[str, ...]
    """The publisher's address, then any mirrors."""
    sha256: str | None = None


def cache_folder() -> Path:
    import pooch

    return Path(os.environ.get("HSISR_CACHE") or pooch.os_cache("hsisr"))


class _Bar:
    """The part of tqdm's interface that pooch calls."""

    def __init__(self, stage: str, progress: Progress) -> None:
        self.stage, self.progress, self.total, self.count = stage, progress, 0, 0

    def update(self, count: int) -> None:
        self.count += count
        self.progress(self.stage, min(self.count / self.total, 1) if self.total else 0)

    def reset(self) -> None:
        self.count = 0

    def close(self) -> None:
        pass


def download(
    remote: RemoteFile, folder: Path, check: Callable[[Path], None], progress: Progress
) -> Path:
    """A file that fails its checksum or the check never enters the cache."""
    import pooch

    pooch.get_logger().setLevel(logging.ERROR)
    bar, causes = _Bar(f"Downloading {remote.name}", progress), []
    fetch = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**20, timeout=TIMEOUT_SECONDS)
    cached = (folder / remote.name).exists()
    for url in remote.urls:
        try:
            path = Path(pooch.retrieve(url, remote.sha256, remote.name, folder, downloader=fetch))
            check(path)
        except (OSError, ValueError, HsisrError) as error:
            if isinstance(error, HsisrError):
                if cached:
                    raise
                path.unlink()
            causes.append(_cause(error))
        else:
            return path
    raise HsisrError(
        f"{remote.name} could not be downloaded ({'; then '.join(causes)}); get it from "
        f"{remote.urls[0]} and put it in {folder}, or give its folder with --data-dir."
    )


def _cause(error: Exception) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"the host answered {response.status_code}"
    if isinstance(error, HsisrError):
        return "the host sent another file"
    if isinstance(error, OSError):
        return error.strerror or "the connection failed"
    return "its checksum was wrong"


def check_archive(path: Path) -> None:
    if not (zipfile.is_zipfile(path) or tarfile.is_tarfile(path)):
        raise HsisrError(f"{path} is not a whole archive; delete it, and download it again.")


def unpacked(archive: Path, cache: Path, progress: Progress) -> Path:
    """The archive's folder in the cache, which takes its name only once it is complete."""
    status = archive.stat()
    folder = cache / f"{archive.stem}-{status.st_size}-{int(status.st_mtime)}"
    if folder.is_dir():
        return folder
    check_archive(archive)
    partial = cache / f".{folder.name}.{os.getpid()}"
    progress(f"Unpacking {archive.name}", 0)
    try:
        if zipfile.is_zipfile(archive):
            shutil.unpack_archive(archive, partial, "zip")
        else:
            shutil.unpack_archive(archive, partial, "tar", filter="data")
        if not folder.is_dir():  # Another rank may have got there first.
            partial.rename(folder)
    except (EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
        raise HsisrError(f"{archive} is damaged; delete it, and download it again.") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    progress(f"Unpacking {archive.name}", 1)
    return folder
