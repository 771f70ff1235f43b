"""The base of --compare-to: the subject at another revision, or from another folder."""

import filecmp
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..build.cache import BuildCache
from ..model.errors import TuneError
from ..rocrand.layout import find_tree, tree_at
from .built.binary import library_in
from .built.subject import BuiltLibrary
from .git import Revision, where_head_left
from .rocrand.subject import Rocrand
from .subject import Subject

# A folder that holds one of these was made by a tool, and is no part of a source.
_OF_A_TOOL = {"CMakeCache.txt", "pyvenv.cfg", "CACHEDIR.TAG"}


@dataclass(frozen=True, kw_only=True)
class ComparisonBase:
    subject: Subject
    name: str  # for a reviewer, with the commit if there is one
    name_of_change: str
    root: Path  # the repository or the folder that was compared; the next two are paths in it
    changed: frozenset[Path] = frozenset()  # as the change has them, or would but for deleting them
    tracked: frozenset[Path] | None = None  # if the base is a revision


def open_base(change: Subject, name: str, folder: Path, here: Path = Path()) -> ComparisonBase:
    """`folder` is where `name` leads if it is a path, and `here` is the working folder."""
    try:
        if not change.has_source or (change.folder and library_in(folder) and not tree_at(folder)):
            return _open_beside_built(change, name, folder, here)
        try:
            revision = Revision.named(change.home, name)
        except TuneError as error:
            if folder.is_dir():
                return _open_folder(change, name, folder)
            raise TuneError(
                f"it is not a folder, nor a revision of {change.home}. A shallow clone may have "
                f"to fetch it first.\n{error}"
            ) from error
        if folder.is_dir():
            raise TuneError(
                f"it is both a folder and a revision. Write ./{name} for one, {name}~0 for the "
                "other."
            )
        return _open_revision(change, name, revision)
    except (TuneError, OSError) as error:
        raise TuneError(f"--compare-to: the base {name[:200]} cannot be used: {error}") from error


def _open_revision(change: Subject, name: str, named: Revision) -> ComparisonBase:
    revision, home = where_head_left(named, name), change.home.resolve()
    changed = revision.changed_files()
    described = (
        revision.commit if named.commit.startswith(name[:12]) else f"{name}, {revision.commit}"
    )
    if revision != named:
        described += f", where the change left it; it has since moved on to {named.commit}"

    def as_it_was(folder: Path) -> Path:
        """A folder of the user's generators. The verdict names one that both sides must share."""
        if revision.has(folder):
            return revision.copy_of(folder)
        is_new = any(path.is_relative_to(folder) for path in tracked | changed)
        return BuildCache().folder / "nothing" if is_new or folder == home else folder

    tracked = revision.tracked_files()
    is_only_own = not (change.folder or change.settings.kernels) and change.has_own_generators
    return ComparisonBase(
        subject=change.at(as_it_was(home) if is_only_own else revision.copy_of(home), as_it_was),
        name=f"{described}, of {revision.top}",
        name_of_change=_described(change),
        root=revision.top,
        changed=frozenset(changed),
        tracked=frozenset(tracked),
    )


def _open_beside_built(change: Subject, name: str, folder: Path, here: Path) -> ComparisonBase:
    """At least one side is a built library. The other may be a tree, or a revision of one."""
    settings, generators = change.settings, list(change.generators.values())
    subject: Subject
    if tree := tree_at(folder):
        subject = Rocrand(tree, settings, generators)
    elif not folder.exists() and (tree := find_tree(settings.rocrand_src, here)):
        of_tree = Rocrand(tree, settings, generators)
        base = _open_revision(of_tree, name, Revision.named(tree, name))
        return ComparisonBase(
            subject=base.subject,
            name=base.name,
            name_of_change=_described(change),
            root=change.home,
        )
    else:
        subject = BuiltLibrary(folder, settings, generators)
    if subject.home == change.home:
        raise TuneError("it is the change's own library.")
    return ComparisonBase(
        subject=subject,
        name=_described(subject),
        name_of_change=_described(change),
        root=change.home,
    )


def _open_folder(change: Subject, name: str, folder: Path) -> ComparisonBase:
    subject = change.at(folder)
    old, new = subject.home.resolve(), change.home.resolve()
    if old == new:
        raise TuneError("it is the change's own folder. For its last commit, write HEAD.")
    omitted = {old, new, change.settings.output.resolve()}
    names = {path.relative_to(x) for x in (old, new) for path in _files_in(x, omitted)}
    return ComparisonBase(
        subject=subject,
        name=_described(subject),
        name_of_change=_described(change),
        root=new,
        changed=frozenset(new / x for x in names if not _is_same(old / x, new / x)),
    )


def _described(subject: Subject) -> str:
    return ", ".join(filter(None, [str(subject.home), subject.revision()]))


def _files_in(folder: Path, omitted: set[Path]) -> Iterator[Path]:
    """Without hidden ones, and without what tools have made."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__pycache__"))
            and Path(parent, name) not in omitted
            and not any(Path(parent, name, mark).exists() for mark in _OF_A_TOOL)
        ]
        yield from (Path(parent, name) for name in names if not name.startswith("."))


def _is_same(old: Path, new: Path) -> bool:
    return old.is_file() and new.is_file() and filecmp.cmp(old, new, shallow=False)
