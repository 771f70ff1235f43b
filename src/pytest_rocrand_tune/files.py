"""Writes that a kill cannot tear, locks between processes, and the package's own folders."""

import fcntl
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_SCRATCH = "rocrand-tune-scratch-"


def cache_folder() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    # The XDG specification says to ignore a relative path.
    return (base if base.is_absolute() else Path.home() / ".cache") / "pytest-rocrand-tune"


def packaged_kernels() -> Path:
    """`kernels/` is inside an installed package, and beside `src/` in a checkout."""
    package = Path(__file__).parent
    return package / "kernels" if (package / "kernels").is_dir() else package.parents[1] / "kernels"


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one step: a reader sees the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(path: Path, *, shared: bool = False, waits: bool = True) -> Iterator[None]:
    """Hold a lock on a folder, or on a file that is made if need be. It ends with its process.

    One that does not wait raises BlockingIOError.
    """
    try:
        # Linux refuses O_CREAT on a folder, and on another user's file in /tmp.
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o644)
    try:
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(descriptor, kind if waits else kind | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder. It is locked while in use, so a later run can remove a killed one's."""
    _remove_abandoned(tempfile.gettempdir())
    folder = Path(tempfile.mkdtemp(prefix=f".{_SCRATCH}"))
    try:
        with locked(folder):
            folder = folder.rename(folder.with_name(folder.name[1:]))  # only now can it be found
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@cache
def _remove_abandoned(parent: str) -> None:
    for folder in Path(parent).glob(f"{_SCRATCH}*"):
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder, ignore_errors=True)
            finally:
                os.close(descriptor)
