"""Sorts the changed files of a comparison into covered, not covered and harmless.

A file is covered if builds read it and every case of their generators ran. It is harmless if no
build reads it and it is documentation, a test or the like.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from ..build.builder import Builder, parallel_builds
from ..build.compilation import INCLUDE_PATHS, folders_in
from ..files import packaged_kernels
from ..run.outcome import Outcome
from ..run.plan import Plan

# This is matched against the path from the root, and only for a file that no build reads.
_HARMLESS = re.compile(
    r"""(^|/)(docs?|tests?|benchmarks?|examples?|samples|\.github|\.jenkins|\.azuredevops|\.githooks)/
    |(^|/)(licen[cs]e|notices?|readme|changelog|codeowners|contributing)[^/]*$
    |(^|/)\.(gitignore|clang-format|clang-tidy|editorconfig|readthedocs\.yaml)$
    |\.(md|rst|png|svg|jpe?g|pdf)$
    |^projects/(?!rocrand/)""",
    re.IGNORECASE | re.VERBOSE,
)
_SYSTEM_FOLDERS = ("/usr/", "/opt/rocm", f"{sys.prefix}/")

_SHARED = "the base has no copy of its own, so both sides read the same file"
_UNREAD = "not read by any build that was compared"


@dataclass(frozen=True)
class Coverage:
    """The changed files by kind. Each is named by its path from the root, if it lies below it."""

    covered: list[str] = field(default_factory=list)
    harmless: list[str] = field(default_factory=list)
    not_covered: dict[str, list[str]] = field(default_factory=dict)  # by reason
    untracked: list[str] = field(default_factory=list)  # read by a build, but unknown to git

    @property
    def not_covered_count(self) -> int:
        return sum(len(files) for files in self.not_covered.values())


def users_files(plan: Plan, files_read: Iterable[str]) -> list[str]:
    """Return the files that belong to the user, leaving out the system's headers."""
    assert plan.base
    root = plan.base.root
    include_folders = [folder for variable in INCLUDE_PATHS for folder in folders_in(variable)]

    def is_users(name: str) -> bool:
        path = Path(name)
        if not path.is_absolute() or path.is_relative_to(root):
            return True
        is_on_include_path = any(path.is_relative_to(folder) for folder in include_folders)
        return is_on_include_path and not str(path).startswith(_SYSTEM_FOLDERS)

    return sorted(filter(is_users, set(files_read)))


def coverage(plan: Plan, outcomes: Sequence[Outcome], items_run: Mapping[str, int]) -> Coverage:
    """Classify every changed file. `items_run` counts the items that ran, by generator.

    Both sides must be source, since a built library has no files to classify.
    """
    assert plan.base
    base = plan.base
    old, new = base.subject.snapshot, plan.subject.snapshot
    edited = {
        name for name in {*old.files, *new.files} if old.files.get(name) != new.files.get(name)
    }
    paths_read, reasons = _classify_files_read(plan, outcomes, items_run, edited)

    def shown(path: Path) -> str:
        return str(path.relative_to(base.root) if path.is_relative_to(base.root) else path)

    edited_paths = {
        Path(new.original(name)).resolve() for name in edited if new.original(name) != name
    }
    harmless = []
    for path in (base.changed | edited_paths) - reasons.keys():
        if _HARMLESS.search(shown(path)) and path not in paths_read:
            harmless.append(shown(path))
        elif path in base.changed:
            reasons[path] = _UNREAD

    covered = []
    not_covered = defaultdict(list)
    for path, reason in sorted(reasons.items()):
        if reason:
            not_covered[reason].append(shown(path))
        else:
            covered.append(shown(path))

    untracked = [
        shown(path)
        for path in (paths_read - base.tracked if base.tracked else ())
        if path.is_relative_to(base.root) and path.is_file()
    ]
    return Coverage(covered, sorted(harmless), dict(not_covered), sorted(untracked))


def _classify_files_read(
    plan: Plan, outcomes: Sequence[Outcome], items_run: Mapping[str, int], edited: set[str]
) -> tuple[set[Path], dict[Path, str | None]]:
    """Return the paths that builds read, and why each changed one is not covered (None if it is).

    `edited` holds the names, in the snapshots, of the files that differ between the two sides.
    """
    assert plan.base
    base, change = plan.base, plan.subject
    incomplete = [
        name
        for name, generator in change.generators.items()
        if items_run.get(name, 0) < len(generator.cases)
    ]
    compared = {
        outcome.generator: outcome.comparison.files_read
        for outcome in outcomes
        if outcome.comparison
    }
    files_by_generator = dict(compared)
    if edited:
        skipped = [name for name in incomplete if name not in compared]
        files_by_generator |= _ask_compiler_for_files(plan, skipped)
    readers_by_file = defaultdict(list)
    for generator, names in files_by_generator.items():
        for name in names:
            readers_by_file[name].append(generator)

    paths_read: set[Path] = set()
    reasons: dict[Path, str | None] = {}
    for name, readers in readers_by_file.items():
        path = Path(change.snapshot.original(name))
        if not path.is_absolute():
            continue  # We generated this file, from another that is classified itself.
        path = path.resolve()
        if path.is_relative_to(packaged_kernels()) and path not in base.changed:
            continue
        paths_read.add(path)

        is_shared = Path(base.subject.snapshot.original(name)).resolve() == path
        is_unchanged_in_git = path in (base.tracked or ()) and path not in base.changed
        if is_shared and not is_unchanged_in_git and compared.keys() & readers:
            reasons[path] = _SHARED
        elif name in edited and not reasons.get(path):
            if missing := [generator for generator in readers if generator in incomplete]:
                reasons[path] = f"not every case of {', '.join(missing)} ran"
            else:
                reasons[path] = change.reason_not_run(name, base.subject, plan.device)
    return paths_read, reasons


def _ask_compiler_for_files(plan: Plan, generators: Sequence[str]) -> dict[str, list[str]]:
    """Return the files that each of these generators would read if it were built."""
    subject = plan.subject
    files_by_generator = {}
    with closing(Builder(parallel_builds())) as builder:
        identities = {}
        for name in generators:
            stock = subject.candidates(name, plan.target).stock(subject.generators[name].default)
            identities[name] = [builder.identify(candidate.recipe) for candidate in stock]
        for name, futures in identities.items():
            files: set[str] = set()
            for future in futures:
                # If the compiler fails, the generator may read any file.
                files.update(
                    subject.snapshot.files
                    if future.exception()
                    else future.result().essential.files
                )
            files_by_generator[name] = users_files(plan, files)
    return files_by_generator
