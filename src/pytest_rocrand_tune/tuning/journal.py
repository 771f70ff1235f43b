"""Keeps a generator's finished work on disk, so that an interrupted run can resume."""

import fcntl
import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

FOLDER = ".resume"


class Journal:
    """An append-only file of JSON records, each on one line with a checksum.

    The file's name holds a hash of everything that the times depend on, so a run under other
    conditions never reads them. Without an output folder, or if the file cannot be opened, nothing
    is kept.
    """

    def __init__(
        self, output: Path | None, generator: str, conditions: object, fresh: bool
    ) -> None:
        self.path: Path | None = None
        self.records: list[dict[str, Any]] = []
        self._file: BinaryIO | None = None
        if output is None:
            return
        digest = hashlib.sha256(repr(conditions).encode()).hexdigest()[:24]
        path = output / FOLDER / f"{generator}-{digest}.jsonl"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("a+b", buffering=0)
            # If another run of the same command holds the lock, this run goes without a journal.
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if fresh:
                self._file.truncate(0)
            self._file.seek(0)
            self.records = list(filter(None, map(_parse, self._file.read().splitlines())))
            self.path = path
        except OSError:
            self.close()

    def add(self, **record: object) -> None:
        """Append a record. A write error is ignored, since it only prevents resuming."""
        if self._file:
            line = json.dumps(record).encode()
            with suppress(OSError):
                # The newline comes first, in case a killed run left the last line incomplete.
                self._file.write(b"\n" + _checksum(line) + b" " + line)

    def read(self, kind: str) -> list[Any]:
        """Return the values that an earlier run recorded under the key `kind`, oldest first."""
        return [record[kind] for record in self.records if kind in record]

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None


def _checksum(line: bytes) -> bytes:
    return hashlib.sha256(line).hexdigest()[:16].encode()


def _parse(line: bytes) -> dict[str, Any] | None:
    """Return the record on a line, or None if the line is incomplete or damaged."""
    checksum, _, content = line.partition(b" ")
    return json.loads(content) if checksum == _checksum(content) else None
