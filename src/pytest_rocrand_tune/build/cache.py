"""Stores built libraries on disk, under the hashes of their build recipes."""

import fcntl
import functools
import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..files import cache_folder, locked, write_atomically
from ..model.errors import TuneError

KEEP_DAYS = 30


def builds_folder() -> Path:
    return cache_folder() / "builds"


class BuildCache:
    """Represents the folder of cached builds, which all runs of one user share.

    Once a process has opened the cache, it cannot be cleared until that process ends.
    """

    def __init__(self) -> None:
        self.folder = builds_folder()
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
        """Remove the entries that no run has used for KEEP_DAYS."""
        for path in self.folder.iterdir():
            with suppress(OSError):
                if time.time() - path.lstat().st_mtime > KEEP_DAYS * 24 * 3600:
                    _remove(path)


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
    """Take a shared lock on the folder, which is held until the process exits."""
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        # Rename it first, so that a kill cannot leave a partial checkout that looks complete.
        shutil.rmtree(path.rename(path.with_name(f".{secrets.token_hex(4)}.removed")))
    else:
        path.unlink()


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
