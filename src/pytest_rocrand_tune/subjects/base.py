"""The base of --compare-to: the subject at another revision, or from another folder."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..model.errors import TuneError
from . import git
from .protocol import Subject


@dataclass(frozen=True)
class Base:
    subject: Subject
    name: str  # for a reviewer, with the commit if there is one
    name_of_change: str
    changed_files: frozenset[str]  # by their names in the snapshots


def open_base(change: Subject, name: str, folder: Path) -> Base:
    """`folder` is where `name` leads if it is a path."""
    try:
        subject, described = _open(change, name, folder)
    except (TuneError, OSError) as error:
        raise TuneError(f"--compare-to: the base {name[:200]} cannot be used: {error}") from error
    old, new = subject.snapshot.files, change.snapshot.files
    changed = frozenset(x for x in {*old, *new} if old.get(x) != new.get(x))
    return Base(subject, described, git.describe(change.home) or str(change.home), changed)


def _open(change: Subject, name: str, folder: Path) -> tuple[Subject, str]:
    try:
        commit = git.commit_named(change.home, name)
    except TuneError as error:
        if not folder.is_dir():
            raise TuneError(
                f"it is not a folder, nor a revision of {change.home} ({error}). "
                "A shallow clone may have to fetch it first."
            ) from error
        return _open_folder(change, name, folder)
    if folder.is_dir():
        raise TuneError(
            f"it is both a folder and a revision. Write ./{name} for one, {name}~0 for the other."
        )
    described = commit if commit.startswith(name[:12]) else f"{name}, {commit}"
    return change.at(git.folder_at(change.home, commit), partial(_if_tracked, commit)), described


def _if_tracked(commit: str, folder: Path) -> Path:
    """A folder that the commit does not have, such as a plugin's, is the same on both sides."""
    try:
        return git.folder_at(folder, commit)
    except TuneError:
        return folder


def _open_folder(change: Subject, name: str, folder: Path) -> tuple[Subject, str]:
    subject = change.at(folder)
    if subject.home.samefile(change.home):
        raise TuneError("it is the change's own folder. For its last commit, write HEAD.")
    commit = git.describe(subject.home)
    return subject, f"{name}, {commit}" if commit else name
