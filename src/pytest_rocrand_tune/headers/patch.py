"""Turns changes to a tree into a patch for `git apply`, or writes all of them in place."""

import difflib
import io
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..files import write_atomically


@dataclass(frozen=True)
class Change:
    """The old and the new content of one file."""

    path: Path
    old: bytes | None  # This is None for a new file.
    new: bytes


def patch_root(tree: Path, changes: Iterable[Change]) -> Path:
    """Return the folder that the paths in a patch are relative to.

    git reads these paths from the top of the work tree, wherever it is run. It does not follow
    symbolic links, so a patch names the real files, which may lie outside `tree`.
    """
    real_paths = [change.path.resolve() for change in changes]
    common_folder = Path(os.path.commonpath([tree, *real_paths]))
    for folder in (common_folder, *common_folder.parents):
        if (folder / ".git").exists():
            return folder
    return common_folder


def make_patch(changes: Iterable[Change], root: Path) -> bytes:
    """Return a patch in git's format, with paths relative to `root`."""
    return b"".join(line for change in changes for line in _diff(change, root))


def _diff(change: Change, root: Path) -> Iterator[bytes]:
    """Yield the lines of the patch for one file."""
    name = os.fsencode(change.path.resolve().relative_to(root))
    old_name = _quote(b"a/" + name)
    new_name = _quote(b"b/" + name)
    yield b"diff --git %s %s\n" % (old_name, new_name)
    if change.old is None:
        yield b"new file mode 100644\n"
        old_name = b"/dev/null"
    # For git, only a line feed ends a line. `splitlines` would also split at a carriage return.
    old_lines = io.BytesIO(change.old or b"").readlines()
    new_lines = io.BytesIO(change.new).readlines()
    for line in difflib.diff_bytes(difflib.unified_diff, old_lines, new_lines, old_name, new_name):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quote(name: bytes) -> bytes:
    """Quote a file name for git, with octal escapes, if it has any special character."""
    special = {byte for byte in name if byte <= 32 or byte >= 127 or byte in b'"\\'}
    if not special:
        return name
    escaped = [b"\\%03o" % byte if byte in special else bytes([byte]) for byte in name]
    return b'"%s"' % b"".join(escaped)


def write_all(changes: Sequence[Change], folder: Path) -> None:
    """Write all of the changes in place, or none of them if one fails.

    Everything that needs disk space is done first, and only renames follow. A kill between two
    renames leaves complete files, and the next run finishes the job and deletes the temporary
    files. The caller holds the lock on `folder`, so the temporary files can have fixed names.
    """
    # Replace the target of a symbolic link, so that the link itself is kept.
    change_by_path = {change.path.resolve(): change for change in changes}
    replaced = []
    try:
        for path, change in change_by_path.items():
            _stage(path, change)
        for path in change_by_path:
            replaced.append(path)  # Record it first, in case Ctrl-C comes right after the rename.
            _temporary(path, "new").replace(path)
    except BaseException:
        for path in replaced:
            _roll_back(path, change_by_path[path])
        raise
    finally:
        for path in change_by_path:
            _temporary(path, "old").unlink(missing_ok=True)
            _temporary(path, "new").unlink(missing_ok=True)
        for leftover in list(folder.rglob(".*.rocrand-tune-*")):
            leftover.unlink(missing_ok=True)


def _stage(path: Path, change: Change) -> None:
    """Write the new content, and a backup of the old, into temporary files beside `path`."""
    write_atomically(_temporary(path, "new"), change.new)
    if change.old is None:
        return
    if not os.access(path, os.W_OK):
        raise PermissionError(f"{path} is read-only")
    write_atomically(_temporary(path, "old"), change.old)
    shutil.copymode(path, _temporary(path, "new"))
    shutil.copystat(path, _temporary(path, "old"))


def _roll_back(path: Path, change: Change) -> None:
    """Restore `path` to its state before the change."""
    if _temporary(path, "new").exists():
        return  # The rename did not happen.
    if change.old is None:
        path.unlink()
    else:
        _temporary(path, "old").replace(path)


def _temporary(path: Path, version: Literal["old", "new"]) -> Path:
    return path.with_name(f".{path.name}.rocrand-tune-{version}")
