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

    def _find(self, key: str) -> Path | None:
        """The library, if it is there and whole."""
        library, checksum = self.folder / f"{key}.so", self.folder / f"{key}.sha256"
        try:
            if checksum.read_bytes() != _checksum(library.read_bytes()):
                return None
        except FileNotFoundError:
            return None
        with suppress(OSError):
            library.touch()
            checksum.touch()
        return library

    def obtain(self, key: str, build: Callable[[], bytes]) -> Path:
        """Find the library or build it. Of two runs that want it, the second waits."""
        with locked(self.folder / f"{key}.lock"):
            if library := self._find(key):
                return library
            content = build()
            write_atomically(self.folder / f"{key}.so", content)
            write_atomically(self.folder / f"{key}.sha256", _checksum(content))
            return self.folder / f"{key}.so"

    def prune(self) -> None:
        """Remove what no run has used for a month."""
        for path in self.folder.iterdir():
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _KEEP_SECONDS:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
