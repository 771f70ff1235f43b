"""Changes to a tree, as a patch for `git apply` or written in place: all of them or none."""

import difflib
import io
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..files import write_atomically


@dataclass(frozen=True)
class Change:
    path: Path
    old: bytes | None  # None for a new file
    new: bytes


def patch_root(tree: Path, changes: Iterable[Change]) -> Path:
    """git reads a patch's paths from the top of the work tree, wherever it is run.

    It follows no link, so a patch names the real files, which may lie outside the tree.
    """
    start = Path(os.path.commonpath([tree, *(change.path.resolve() for change in changes)]))
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start)


def make_patch(changes: Iterable[Change], root: Path) -> bytes:
    return b"".join(line for change in changes for line in _diff(change, root))


def _diff(change: Change, root: Path) -> Iterator[bytes]:
    name = os.fsencode(change.path.resolve().relative_to(root))
    old_name, new_name = _quote(b"a/" + name), _quote(b"b/" + name)
    yield b"diff --git %s %s\n" % (old_name, new_name)
    if change.old is None:
        yield b"new file mode 100644\n"
        old_name = b"/dev/null"
    # Only a line feed ends a line for git; a carriage return is content.
    old, new = (io.BytesIO(content or b"").readlines() for content in (change.old, change.new))
    for line in difflib.diff_bytes(difflib.unified_diff, old, new, old_name, new_name):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quote(name: bytes) -> bytes:
    special = {byte for byte in name if byte <= 32 or byte >= 127 or byte in b'"\\'}
    if not special:
        return name
    return b'"%s"' % b"".join(b"\\%03o" % b if b in special else bytes([b]) for b in name)


def write_all(changes: Sequence[Change], folder: Path) -> None:
    """The caller holds the lock on `folder`, so the spare files can have fixed names.

    Everything that needs disk space is done first, and only renames follow. A kill between two
    of those leaves whole files, and the next run finishes the job and clears the spares away.
    """
    targets = {change.path.resolve(): change for change in changes}  # a link stays a link
    replaced = []
    try:
        for path, change in targets.items():
            write_atomically(_spare(path, "new"), change.new)
            if change.old is not None:
                if not os.access(path, os.W_OK):
                    raise PermissionError(f"{path} is read-only")
                write_atomically(_spare(path, "old"), change.old)
                shutil.copymode(path, _spare(path, "new"))
                shutil.copystat(path, _spare(path, "old"))
        for path in targets:
            replaced.append(path)  # first, so that Ctrl-C cannot come between the two
            _spare(path, "new").replace(path)
    except BaseException:
        for path in replaced:
            if _spare(path, "new").exists():
                continue
            if targets[path].old is None:
                path.unlink()
            else:
                _spare(path, "old").replace(path)
        raise
    finally:
        ours = [_spare(path, age) for path in targets for age in ("old", "new")]
        for spare in [*ours, *folder.rglob(".*.rocrand-tune-*")]:
            spare.unlink(missing_ok=True)


def _spare(path: Path, age: str) -> Path:
    return path.with_name(f".{path.name}.rocrand-tune-{age}")
