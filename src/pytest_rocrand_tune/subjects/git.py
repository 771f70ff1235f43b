"""Reads revisions and changes from git. Nothing here modifies a work tree or its index."""

import filecmp
import os
import secrets
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..build.cache import BuildCache
from ..build.recipe import digest_of_all, digest_of_file
from ..files import locked
from ..model.errors import TuneError

# Inside a git hook, these variables would point git at the repository that ran the hook.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
_NO_SIDE_EFFECTS = (
    "--no-optional-locks",
    "-c",
    "core.splitIndex=false",
    "-c",
    "core.hooksPath=/dev/null",
)


@dataclass(frozen=True)
class Revision:
    """A commit of the repository whose work tree is at `top`."""

    top: Path
    commit: str  # its short hash

    @classmethod
    def named(cls, folder: Path, name: str) -> "Revision":
        """Look up a revision in the folder's repository, or raise TuneError with git's message."""
        top = Path(git(folder, "rev-parse", "--show-toplevel"))
        arguments = ("--verify", "--quiet", "--short=12", "--end-of-options", f"{name}^{{commit}}")
        return cls(
            top, git(top, "rev-parse", *arguments, if_silent="git knows no revision of that name")
        )

    def contains(self, path: Path) -> bool:
        """Return True if this file or folder exists in the commit."""
        if not path.is_relative_to(self.top):
            return False
        return path == self.top or bool(self._list("ls-tree", self.commit, "--", str(path)))

    def changed_files(self) -> set[Path]:
        """Return the tracked files whose content differs between the commit and the work tree.

        --numstat needs the contents, which makes a partial clone fetch all missing files at once.
        """
        rows = self._list("diff", "--numstat", "--no-renames", "--no-ext-diff", self.commit, "--")
        changed = set()
        for added, removed, name in (row.split("\t", 2) for row in rows):
            # No line differs if only the mode has changed, and git counts none in a binary file.
            if added != removed or added not in ("0", "-") or not self._has_same_content(name):
                changed.add(self.top / name)
        return changed

    def tracked_files(self) -> set[Path]:
        """Return the files that git tracks in the work tree."""
        return {self.top / name for name in self._list("ls-files")}

    def copy_of(self, folder: Path, links_left: int = 8) -> Path:
        """Check out a folder of the commit into the build cache, and return the copy.

        Line endings and filters differ between clones, so the copy is named by its contents.
        `links_left` limits how long a chain of symbolic links out of the folder is followed.
        """
        if not self.contains(folder):
            raise TuneError(f"{self.commit} does not have the folder {folder}.")
        prefix = "" if folder == self.top else f"{folder.relative_to(self.top)}/"
        cache = BuildCache().folder
        # Check out through a private index, because `git archive` omits export-ignore files.
        with tempfile.TemporaryDirectory(suffix=".base", dir=cache) as draft:
            index = {"GIT_INDEX_FILE": f"{draft}/index"}
            files = Path(draft, "files", prefix)
            # Keep the folder's path in the repository, because git attributes match full paths.
            git(self.top, "read-tree", f"--prefix={prefix}", f"{self.commit}:{prefix}", **index)
            git(self.top, "checkout-index", "--all", f"--prefix={draft}/files/", **index)
            files.mkdir(parents=True, exist_ok=True)
            for link in [path for path in files.rglob("*") if path.is_symlink()]:
                self._redirect_link(link, files, folder, links_left)
            copy = cache / f"{_digest_of_folder(files)}.base"
            with locked(copy.with_suffix(".lock")):
                if not copy.is_dir():
                    _share_equal_files(files, cache)
                    files.rename(copy)
                copy.touch()  # the cache removes entries that have not been used for a while
        return copy

    def _has_same_content(self, name: str) -> bool:
        """Return True if a file has the same bytes in the commit and in the work tree."""
        try:
            in_commit = git(self.top, "rev-parse", "--verify", f"{self.commit}:{name}")
            return in_commit == git(self.top, "hash-object", "--", name)
        except TuneError:  # One side lacks the file.
            return False

    def _redirect_link(self, link: Path, copy: Path, folder: Path, links_left: int) -> None:
        """Point a symbolic link in the copy at the commit's file instead of the work tree's."""
        target = Path(os.path.normpath(folder / link.relative_to(copy).parent / link.readlink()))
        target = target.parent.resolve() / target.name
        if target.is_relative_to(folder):
            target = Path(os.path.relpath(copy / target.relative_to(folder), link.parent))
        elif links_left and target != self.top and self.contains(target):
            target = self.copy_of(target.parent, links_left - 1) / target.name
        link.unlink()
        link.symlink_to(target)

    def _list(self, command: str, *arguments: str) -> list[str]:
        """Run a git command that prints NUL-terminated records, and return them."""
        return git(self.top, "--literal-pathspecs", command, "-z", *arguments).split("\0")[:-1]


def merge_base_with_head(branch: Revision, name: str) -> Revision:
    """Return the merge base with HEAD if `name` is a branch, or else the revision itself."""
    full_name = git(
        branch.top, "rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", name
    )
    if not full_name.startswith(("refs/heads/", "refs/remotes/")):
        return branch
    advice = (
        "git finds no merge base for it and HEAD. In a shallow clone, fetch more history, or "
        f"write {name}~0 to compare with the tip of the branch"
    )
    merge_base = git(branch.top, "merge-base", branch.commit, "HEAD", if_silent=advice)
    return Revision.named(branch.top, merge_base)


def describe(folder: Path) -> str | None:
    """Return the commit that a folder is at, or None if git does not track the folder."""
    try:
        head = Revision.named(folder, "HEAD")
        edits = git(folder, "status", "--porcelain", "--untracked-files=no", ".")
        is_tracked = head.contains(folder.resolve())
    except TuneError:
        return None
    if not is_tracked:
        return None
    return f"{head.commit} with uncommitted edits" if edits else head.commit


def git(
    folder: Path, *arguments: str, if_silent: str = "git failed without a message", **variables: str
) -> str:
    """Run git and return its output.

    A failure raises TuneError with git's whole message, which often says how to fix the problem, or
    with `if_silent` if git printed nothing.
    """
    environment = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    try:
        done = subprocess.run(
            ["git", *_NO_SIDE_EFFECTS, *arguments],
            cwd=folder,
            env=environment | variables | {"LC_ALL": "C", "GIT_LFS_SKIP_SMUDGE": "1"},
            capture_output=True,
            text=True,
            errors="surrogateescape",
        )
    except OSError as error:
        raise TuneError(f"cannot run git: {error.strerror}") from error
    if done.returncode:
        message = done.stderr.strip().removeprefix("fatal: ")
        raise TuneError(f"git: {message}" if message else if_silent)
    return done.stdout.removesuffix("\n")


def _share_equal_files(folder: Path, cache: Path) -> None:
    """Replace each file with a hard link to the same file of another cached revision, if equal.

    Most of a rocRAND tree's 97 MB are tables, which hardly ever change.
    """
    revisions = list(cache.glob("*.base"))
    for path in [path for path in folder.rglob("*") if not (path.is_symlink() or path.is_dir())]:
        mode = path.stat().st_mode
        for revision in revisions:
            other = revision / path.relative_to(folder)
            # The other revision may lack the file, and some file systems have no hard links.
            with suppress(OSError):
                if other.lstat().st_mode == mode and filecmp.cmp(other, path, shallow=False):
                    link = path.with_name(secrets.token_hex(8))
                    link.hardlink_to(other)
                    link.replace(path)
                    break


def _digest_of_folder(folder: Path) -> str:
    """Return a digest of the names, contents and link targets below a folder."""
    digests = {}
    for path in folder.rglob("*"):
        content = path.readlink() if path.is_symlink() else digest_of_file(path)
        digests[str(path.relative_to(folder))] = str(content)
    return digest_of_all(digests)[:32]
