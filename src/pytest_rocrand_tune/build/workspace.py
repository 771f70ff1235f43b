"""A snapshot on disk, where compilers can read it."""

import functools
import os
import tempfile
import threading
from pathlib import Path

from .identity import digest_of_file
from .snapshot import Snapshot

# GCC takes two `#pragma once` files for one if they have the same text and time. Without one time
# for all, the files that a build reads would depend on whether a second ends while they are copied.
_TIME_OF_FILES = 10**9


class Workspace:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._guard = snapshot, threading.Lock()
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._is_whole = False
        self.digest = functools.cache(digest_of_file)

    def open(self) -> Path:
        """After an OSError, the next call writes all the files again."""
        with self._guard:
            self._folder = self._folder or tempfile.TemporaryDirectory(
                prefix="rocrand-tune-", ignore_cleanup_errors=True
            )
            if not self._is_whole:
                for name, content in self._snapshot.files.items():
                    path = Path(self._folder.name, name)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
                    os.utime(path, (_TIME_OF_FILES, _TIME_OF_FILES))
                self._is_whole = True
            return Path(self._folder.name)

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()
