"""Built libraries, stored by a hash of everything that went into them."""

import hashlib
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..files import cache_folder, locked, write_atomically
from ..model.errors import TuneError

_KEEP_SECONDS = 30 * 24 * 3600


class BuildCache:
    def __init__(self) -> None:
        self.folder = cache_folder() / "builds"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise TuneError(
                f"cannot make the build cache {self.folder}: {error.strerror}. "
                "Set XDG_CACHE_HOME to a folder that can be written."
            ) from error

    def _paths(self, key: str) -> list[Path]:
        return [self.folder / f"{key}.{ending}" for ending in ("so", "txt", "sha256")]

    def _has(self, key: str) -> bool:
        """Whether the library is there and whole."""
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
        """The library and what its compiler said. Of two runs that want it, the second waits."""
        library, output, checksum = self._paths(key)
        with locked(self.folder / f"{key}.lock"):
            if not self._has(key):
                content, said = build()
                write_atomically(library, content)
                write_atomically(output, said.encode())
                write_atomically(checksum, _checksum(content + said.encode()))
        return library, output

    def prune(self) -> None:
        """Remove what no run has used for a month."""
        for path in self.folder.iterdir():
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _KEEP_SECONDS:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
