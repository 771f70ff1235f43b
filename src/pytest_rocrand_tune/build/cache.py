"""Stores built libraries on disk under the hashes of their recipes, and bounds the cache's size.

An entry of the cache is all the files and folders whose names are equal up to the first dot. Code
that uses an entry must update the modification time of one of them.
"""

import fcntl
import functools
import hashlib
import os
import secrets
import shutil
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from ..files import cache_folder, locked, write_atomically
from ..model.errors import TuneError
from ..options import values

KEEP_DAYS = 30
SIZE_VARIABLE = "ROCRAND_TUNE_CACHE_SIZE"
_DEFAULT_SIZE = "5GiB"
# A process uses no entry before it imports this module. File systems round their times down.
_START_TIME = time.time() - 2


def builds_folder() -> Path:
    return cache_folder() / "builds"


def size_limit() -> int:
    """Return the number of bytes above which the least recently used entries are removed."""
    try:
        return values.size(os.environ.get(SIZE_VARIABLE) or _DEFAULT_SIZE)
    except TuneError as error:
        raise TuneError(f"{SIZE_VARIABLE}: {error}") from error


def bytes_in(paths: Iterable[Path], counted: set[int]) -> int:
    """Return the size of these files and folders, in which hard links to one file count once.

    Inodes in `counted` are left out, and the others are added to it.
    """
    total = 0
    for path in paths:
        with suppress(OSError):  # Another run may have renamed or removed it.
            status = path.lstat()
            if stat.S_ISDIR(status.st_mode):
                total += bytes_in(path.iterdir(), counted)
            elif status.st_ino not in counted:
                counted.add(status.st_ino)
                total += status.st_size
    return total


class BuildCache:
    """Represents the folder of cached builds, which all runs of one user share.

    Once a process has opened the cache, it cannot be cleared until that process ends.
    """

    def __init__(self) -> None:
        self.folder = builds_folder()
        self._size_limit = size_limit()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            _mark_in_use(self.folder)
        except OSError as error:
            raise TuneError(
                f"cannot make the build cache {self.folder}: {error.strerror}. "
                "Set XDG_CACHE_HOME to a folder that can be written."
            ) from error

    def _paths(self, key: str) -> list[Path]:
        return [self.folder / f"{key}.{suffix}" for suffix in ("so", "txt", "sha256")]

    def _is_intact(self, key: str) -> bool:
        """Return True if an entry exists and matches its checksum, and mark it as recently used."""
        library, output, checksum = paths = self._paths(key)
        try:
            if checksum.read_bytes() != _checksum(library.read_bytes() + output.read_bytes()):
                return False
        except FileNotFoundError:
            return False
        with suppress(OSError):
            for path in paths:
                path.touch()
        return True

    def obtain(self, key: str, build: Callable[[], tuple[bytes, str]]) -> tuple[Path, Path]:
        """Return the paths of a library and of its compiler's output, building it if necessary.

        If two runs want the same library, the second waits for the first to build it.
        """
        library, output, checksum = self._paths(key)
        with locked(self.folder / f"{key}.lock"):
            if not self._is_intact(key):
                content, diagnostics = build()
                write_atomically(library, content)
                write_atomically(output, diagnostics.encode())
                write_atomically(checksum, _checksum(content + diagnostics.encode()))
        return library, output

    def prune(self) -> None:
        """Remove the entries unused for KEEP_DAYS, and the oldest ones above the size limit.

        A run may load a library long after building it, so whatever was used since the start of a
        run that is still going on is kept.
        """
        entries = defaultdict(list)
        for path in self.folder.iterdir():
            entries[path.name.partition(".")[0] or path.name].append(path)
        last_uses = {key: _last_use(paths) for key, paths in entries.items()}
        in_use_since = _start_of_oldest_run(self.folder)
        expired_before = time.time() - KEEP_DAYS * 24 * 3600
        counted: set[int] = set()
        total = 0
        for key in sorted(entries, key=last_uses.__getitem__, reverse=True):
            total += bytes_in(entries[key], counted)
            is_unwanted = total > self._size_limit or last_uses[key] < expired_before
            if is_unwanted and last_uses[key] < in_use_since:
                self._remove_entry(key, entries[key], last_uses[key])

    def _remove_entry(self, key: str, paths: list[Path], last_use: float) -> None:
        """Remove an entry, unless a run has begun to use it in the meantime."""
        lock = self.folder / f"{key}.lock"
        with suppress(OSError), locked(lock, waits=False):
            if _last_use(paths) == last_use:
                for path in {*paths} - {lock}:
                    _remove(path)
                lock.unlink()


def clear_builds() -> None:
    """Empty the cache, or raise TuneError if a run is using it.

    A run may load a library long after building it, so its files must stay until it ends.
    """
    folder = builds_folder()
    try:
        with locked(folder, waits=False):
            for path in list(folder.iterdir()):
                _remove(path)
    except BlockingIOError:
        raise TuneError(
            f"a run is using {folder}, so nothing was removed. Try again when it has ended."
        ) from None


@functools.cache
def _mark_in_use(folder: Path) -> None:
    """Lock the folder, and a file that states this run's start time, until the process exits."""
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)
    runs = _runs_folder(folder)
    runs.mkdir(exist_ok=True)
    # Other runs remove a file that is not locked, so they must not look in between.
    with locked(runs):
        marker = runs / str(int(_START_TIME))
        fcntl.flock(os.open(marker, os.O_RDONLY | os.O_CREAT, 0o644), fcntl.LOCK_SH)


def _runs_folder(folder: Path) -> Path:
    return folder.with_name("runs")


def _start_of_oldest_run(folder: Path) -> float:
    """Return when the oldest run that still uses the cache began, and forget those that ended."""
    starts = [_START_TIME]
    runs = _runs_folder(folder)
    runs.mkdir(exist_ok=True)
    with locked(runs):
        for marker in runs.glob("[0-9]" * 10):
            try:
                with locked(marker, waits=False):
                    marker.unlink()
            except OSError:
                starts.append(int(marker.name))
    return min(starts)


def _last_use(paths: Iterable[Path]) -> float:
    times = [0.0]
    for path in paths:
        with suppress(OSError):
            times.append(path.lstat().st_mtime)
    return max(times)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        # Rename it first, so that a kill cannot leave a partial checkout that looks complete.
        shutil.rmtree(path.rename(path.with_name(f".{secrets.token_hex(4)}.removed")))
    else:
        path.unlink()


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
