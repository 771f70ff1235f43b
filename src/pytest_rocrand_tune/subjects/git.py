"""What git knows of a folder. Nothing here changes a work tree or its index."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ..build.cache import BuildCache
from ..build.recipe import digest_of_all, digest_of_file
from ..files import locked
from ..model.errors import TuneError

# Inside one of git's hooks, these name the repository that called it.
_OF_A_HOOK = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
_QUIETLY = ("--no-optional-locks", "-c", "core.splitIndex=false", "-c", "core.hooksPath=/dev/null")


@dataclass(frozen=True)
class Revision:
    """A commit of the repository whose work tree is at `top`."""

    top: Path
    commit: str  # its short hash

    @classmethod
    def named(cls, folder: Path, name: str) -> "Revision":
        """An unknown name raises TuneError, with git's own words."""
        top = Path(git(folder, "rev-parse", "--show-toplevel"))
        arguments = ("--verify", "--quiet", "--short=12", "--end-of-options", f"{name}^{{commit}}")
        return cls(top, git(top, "rev-parse", *arguments, if_silent="git does not know it"))

    def has(self, path: Path) -> bool:
        if not path.is_relative_to(self.top):
            return False
        return path == self.top or bool(self._list("ls-tree", self.commit, "--", str(path)))

    def changed_files(self) -> set[Path]:
        """The tracked files that the work tree has otherwise, or that only one of the two has.

        Counting their lines makes a partial clone fetch all that it lacks of them in one go.
        """
        rows = self._list("diff", "--numstat", "--no-renames", "--no-ext-diff", self.commit, "--")
        return {self.top / row.split("\t", 2)[2] for row in rows}

    def tracked_files(self) -> set[Path]:
        """Those of the work tree."""
        return {self.top / name for name in self._list("ls-files")}

    def copy_of(self, folder: Path, _links: int = 8) -> Path:
        """The folder as this clone would check it out at the commit. It stays in the build cache.

        Line endings and filters differ between clones, so a copy is named by what it holds.
        """
        if not self.has(folder):
            raise TuneError(f"{self.commit} does not have the folder {folder}.")
        place = "" if folder == self.top else f"{folder.relative_to(self.top)}/"
        cache = BuildCache().folder
        # Through an index of our own: `git archive` would leave out what is export-ignore.
        with tempfile.TemporaryDirectory(suffix=".base", dir=cache) as draft:
            index, files = {"GIT_INDEX_FILE": f"{draft}/index"}, Path(draft, "files", place)
            # At its own place, since attributes go by the whole path.
            git(self.top, "read-tree", f"--prefix={place}", f"{self.commit}:{place}", **index)
            git(self.top, "checkout-index", "--all", f"--prefix={draft}/files/", **index)
            files.mkdir(parents=True, exist_ok=True)
            for link in [path for path in files.rglob("*") if path.is_symlink()]:
                self._lead_into_commit(link, files, folder, _links)
            copy = cache / f"{_digest_of_folder(files)}.base"
            with locked(copy.with_suffix(".lock")):
                if not copy.is_dir():
                    files.rename(copy)
        copy.touch()  # so that it counts as used
        return copy

    def _lead_into_commit(self, link: Path, copy: Path, folder: Path, links_left: int) -> None:
        """Makes a link of the copy lead to the commit's file, and not to the work tree's."""
        target = Path(os.path.normpath(folder / link.relative_to(copy).parent / link.readlink()))
        target = target.parent.resolve() / target.name
        if target.is_relative_to(folder):
            target = Path(os.path.relpath(copy / target.relative_to(folder), link.parent))
        elif links_left and target != self.top and self.has(target):
            target = self.copy_of(target.parent, links_left - 1) / target.name
        link.unlink()
        link.symlink_to(target)

    def _list(self, command: str, *arguments: str) -> list[str]:
        return git(self.top, "--literal-pathspecs", command, "-z", *arguments).split("\0")[:-1]


def where_head_left(branch: Revision, name: str) -> Revision:
    """For a branch, its last commit that the work tree's has too. Other names are taken exactly."""
    full = git(
        branch.top, "rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", name
    )
    if not full.startswith(("refs/heads/", "refs/remotes/")):
        return branch
    advice = (
        "git finds no commit that both it and HEAD have. A shallow clone must fetch more of "
        f"their history, or write {name}~0 to take the branch as it stands"
    )
    shared = git(branch.top, "merge-base", branch.commit, "HEAD", if_silent=advice)
    return Revision.named(branch.top, shared)


def describe(folder: Path) -> str | None:
    """The commit that the folder holds, if it is in a repository."""
    try:
        head = Revision.named(folder, "HEAD")
        edits = git(folder, "status", "--porcelain", "--untracked-files=no", ".")
        is_tracked = head.has(folder.resolve())
    except TuneError:
        return None
    return head.commit + (" with uncommitted edits" if edits else "") if is_tracked else None


def git(folder: Path, *arguments: str, if_silent: str = "git fails", **variables: str) -> str:
    """Its output. A failure raises TuneError with all that git said, which may hold the cure."""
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
        said = done.stderr.strip().removeprefix("fatal: ")
        raise TuneError(f"git: {said}" if said else if_silent)
    return done.stdout.removesuffix("\n")


def _digest_of_folder(folder: Path) -> str:
    digests = {
        str(x.relative_to(folder)): str(x.readlink() if x.is_symlink() else digest_of_file(x))
        for x in folder.rglob("*")
    }
    return digest_of_all(digests)[:32]
