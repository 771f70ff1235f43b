"""Writes changes into a tree: all of them or none."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ....files import write_atomically
from .patch import Change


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
