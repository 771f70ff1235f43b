"""The base of --compare-to: the subject at another revision, or from another folder."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..build.cache import BuildCache
from ..build.recipe import digest_of_all, digest_of_file
from ..files import locked
from ..model.errors import TuneError
from .subject import Subject

# Inside one of git's hooks, these name the repository that called it.
_OF_A_HOOK = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
_QUIETLY = ("--no-optional-locks", "-c", "core.splitIndex=false", "-c", "core.hooksPath=/dev/null")


def commit_named(folder: Path, revision: str) -> str:
    """Its short hash. An unknown revision raises TuneError."""
    arguments = ("--verify", "--short=12", "--end-of-options", f"{revision}^{{commit}}")
    return _git(folder, "rev-parse", *arguments)


def describe(folder: Path) -> str | None:
    """The commit that the folder holds, if it is in a repository."""
    try:
        _tree_of(folder, "HEAD")
        edits = _git(folder, "status", "--porcelain", "--untracked-files=no", ".")
        return commit_named(folder, "HEAD") + (" with uncommitted edits" if edits else "")
    except TuneError:
        return None


def folder_at(folder: Path, commit: str) -> Path:
    """The folder as this clone would check it out at that commit. It stays in the build cache.

    Line endings and filters differ between clones, so a copy is named by what it holds.
    """
    tree, cache = _tree_of(folder, commit), BuildCache().folder
    top = Path(_git(folder, "rev-parse", "--show-toplevel"))
    place = _git(folder, "rev-parse", "--show-prefix")  # attributes go by the whole path
    # Through an index of our own: `git archive` would leave out what is export-ignore.
    with tempfile.TemporaryDirectory(suffix=".base", dir=cache) as draft:
        index, files = f"{draft}/index", Path(draft, "files", place)
        _git(top, "read-tree", f"--prefix={place}", tree, GIT_INDEX_FILE=index)
        _git(top, "checkout-index", "--all", f"--prefix={draft}/files/", GIT_INDEX_FILE=index)
        files.mkdir(parents=True, exist_ok=True)
        copy = cache / f"{_digest_of_folder(files)}.base"
        with locked(copy.with_suffix(".lock")):
            if not copy.is_dir():
                files.rename(copy)
    copy.touch()  # so that it counts as used
    return copy


def _digest_of_folder(folder: Path) -> str:
    digests = {
        str(path.relative_to(folder)): (
            str(path.readlink()) if path.is_symlink() else digest_of_file(path) or ""
        )
        for path in folder.rglob("*")
    }
    return digest_of_all(digests)[:32]


def _tree_of(folder: Path, commit: str) -> str:
    try:
        return _git(folder, "rev-parse", "--verify", f"{commit}:./")
    except TuneError as error:
        raise TuneError(f"{commit} does not have the folder {folder}.") from error


def _git(folder: Path, *arguments: str, **variables: str) -> str:
    environment = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
    try:
        done = subprocess.run(
            ["git", *_QUIETLY, *arguments],
            cwd=folder,
            env=environment | variables | {"LC_ALL": "C", "GIT_LFS_SKIP_SMUDGE": "1"},
            capture_output=True,
            text=True,
            errors="surrogateescape",
        )
    except OSError as error:
        raise TuneError(f"git cannot run: {error.strerror}") from error
    if done.returncode:
        said = done.stderr.partition("\n")[0].removeprefix("fatal: ")
        raise TuneError("git does not know it" if "a single revision" in said else f"git: {said}")
    return done.stdout.removesuffix("\n")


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
    return Base(subject, described, describe(change.home) or str(change.home), changed)


def _open(change: Subject, name: str, folder: Path) -> tuple[Subject, str]:
    try:
        commit = commit_named(change.home, name)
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
    return change.at(folder_at(change.home, commit), partial(_if_tracked, commit)), described


def _if_tracked(commit: str, folder: Path) -> Path:
    """A folder that the commit does not have, such as a plugin's, is the same on both sides."""
    try:
        return folder_at(folder, commit)
    except TuneError:
        return folder


def _open_folder(change: Subject, name: str, folder: Path) -> tuple[Subject, str]:
    subject = change.at(folder)
    if subject.home.samefile(change.home):
        raise TuneError("it is the change's own folder. For its last commit, write HEAD.")
    commit = describe(subject.home)
    return subject, f"{name}, {commit}" if commit else name
