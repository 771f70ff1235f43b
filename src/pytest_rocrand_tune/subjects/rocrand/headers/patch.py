"""Changes to a tree as a patch for `git apply`."""

import difflib
import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path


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
