"""Atomic writes, locks between processes, and the folders that the package uses."""

import fcntl
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_SCRATCH_PREFIX = "rocrand-tune-scratch-"


def cache_folder() -> Path:
    """Return the folder of the build cache and of what `rocrand-tune setup` downloads."""
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    # The XDG specification says to ignore a relative path.
    return (base if base.is_absolute() else Path.home() / ".cache") / "pytest-rocrand-tune"


def packaged_kernels() -> Path:
    """Return `kernels/`, which is inside an installed package but beside `src/` in a checkout."""
    package = Path(__file__).parent
    return package / "kernels" if (package / "kernels").is_dir() else package.parents[1] / "kernels"


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one step, so that a reader sees either the old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with temporary.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def locked(path: Path, *, shared: bool = False, waits: bool = True) -> Iterator[None]:
    """Hold a lock on a folder, or on a file that is created if it is missing.

    The lock is released if its process dies. With `waits=False`, a lock that another process holds
    raises BlockingIOError.
    """
    try:
        # Linux refuses O_CREAT on a folder, and on another user's file in /tmp.
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o644)
    try:
        operation = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(descriptor, operation if waits else operation | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a temporary folder.

    The folder is locked while it is in use, so a later run can tell one that a killed run left
    behind, and remove it.
    """
    _remove_abandoned(tempfile.gettempdir())
    folder = Path(tempfile.mkdtemp(prefix=f".{_SCRATCH_PREFIX}"))
    try:
        with locked(folder):
            # The leading dot hid the folder from other runs' clean-up until it was locked.
            folder = folder.rename(folder.with_name(folder.name.removeprefix(".")))
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@cache
def _remove_abandoned(parent: str) -> None:
    """Remove the scratch folders in `parent` that no process has locked. This runs only once."""
    for folder in Path(parent).glob(f"{_SCRATCH_PREFIX}*"):
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder, ignore_errors=True)
            finally:
                os.close(descriptor)
