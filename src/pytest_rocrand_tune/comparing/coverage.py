"""Sorts the changed files and lines of a comparison into covered, not covered and harmless.

A file is covered if builds read it and each of its changed lines is covered. It is harmless if only
its comments changed, or if no build reads it and it is documentation, a test or the like.
"""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..build.compilation import INCLUDE_PATHS, folders_in
from ..files import packaged_kernels
from ..run.outcome import Comparison, Outcome, Reach
from ..run.plan import Plan
from .changed_lines import FileLines, Line, diff_rows, line_statuses
from .edits import edits_of
from .sameness import may_be_affected

# This is matched against a relative path, and only for a file that no build reads.
_HARMLESS = re.compile(
    r"""(^|/)(docs?|tests?|benchmarks?|examples?|samples|\.github|\.jenkins|\.azuredevops|\.githooks)/
    |(^|/)(licen[cs]e|notices?|readme|changelog|codeowners|contributing)[^/]*$
    |(^|/)\.(gitignore|clang-format|clang-tidy|editorconfig|readthedocs\.yaml)$
    |\.(md|rst|png|svg|jpe?g|pdf)$""",
    re.IGNORECASE | re.VERBOSE,
)
_SYSTEM_FOLDERS = ("/usr/", "/opt/rocm", f"{sys.prefix}/")

_SHARED = "the base has no copy of its own, so both sides read the same file"
_UNREAD = "not read by any build that was compared"
_CMAKE = (
    "this run does not use CMake; build both sides with it, and compare the two libraries with "
    "--rocrand-lib=NEW --compare-to=OLD"
)


@dataclass(frozen=True)
class Coverage:
    """The changed files by kind. Each is named by its path from the root, if it lies below it."""

    covered: list[str] = field(default_factory=list)
    partly_covered: list[str] = field(default_factory=list)  # `lines` says which part is not.
    harmless: list[str] = field(default_factory=list)
    cosmetic: list[str] = field(default_factory=list)  # changed only in comments and spacing
    not_covered: dict[str, list[str]] = field(default_factory=dict)  # by reason
    untracked: list[str] = field(default_factory=list)  # read by a build, but unknown to git
    lines: list[FileLines] = field(default_factory=list)
    # The change may affect these generators, and the selection leaves out some of their cases.
    left_out: list[str] = field(default_factory=list)

    @property
    def not_covered_count(self) -> int:
        return sum(len(files) for files in self.not_covered.values())

    @property
    def lines_not_covered_count(self) -> int:
        """Count the lines that are not covered, except in files that are not covered at all."""
        return sum(
            file.not_covered_count for file in self.lines if file.path in self.partly_covered
        )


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
    """Classify every changed file and line. `items_run` counts the items that ran, by generator.

    Both sides must be source, since a built library has no files to classify.
    """
    assert plan.base
    base, edits = plan.base, edits_of(plan)
    comparisons = {
        outcome.generator: outcome.comparison for outcome in outcomes if outcome.comparison
    }
    all_builds = Comparison(device="")
    for comparison in comparisons.values():
        all_builds.add(comparison)

    paths_read = _paths(plan, all_builds.files_read)
    reasons = dict.fromkeys(_shared_files(plan, paths_read), _SHARED)
    edited = _paths(plan, edits.files)
    cosmetic = _paths(plan, edits.cosmetic)
    compared = (edited.keys() & paths_read.keys()) - reasons.keys()
    harmless = []
    for path in (base.changed | edited.keys()) - compared - cosmetic.keys() - reasons.keys():
        if path not in paths_read and _is_harmless(plan, path):
            harmless.append(path)
        elif path in base.changed:
            is_cmake = path.name == "CMakeLists.txt" or path.suffix == ".cmake"
            reasons[path] = _CMAKE if is_cmake and plan.subject.release else _UNREAD

    def shown(paths: Iterable[Path]) -> list[str]:
        return sorted(_shown(path, base.root) for path in paths)

    not_covered: defaultdict[str, list[str]] = defaultdict(list)
    for path, reason in sorted(reasons.items()):
        not_covered[reason] += shown([path])
    lines = {
        path: _file_lines(plan, name, _shown(path, base.root), all_builds)
        for path, name in sorted(edited.items())
        if name in edits.by_file and (path in paths_read or path in reasons)
    }
    partly_covered = {path for path in compared & lines.keys() if lines[path].not_covered_count}
    untracked = paths_read.keys() - base.tracked if base.tracked else ()
    return Coverage(
        covered=shown(compared - partly_covered),
        partly_covered=shown(partly_covered),
        harmless=shown(harmless),
        cosmetic=shown(cosmetic),
        not_covered=dict(not_covered),
        untracked=shown(
            path for path in untracked if path.is_relative_to(base.root) and path.is_file()
        ),
        lines=list(lines.values()),
        left_out=[
            name
            for name, generator in plan.subject.generators.items()
            if items_run.get(name, 0) < len(generator.cases)
            and (
                comparisons[name].is_changed if name in comparisons else may_be_affected(plan, name)
            )
        ],
    )


def _paths(plan: Plan, names: Iterable[str]) -> dict[Path, str]:
    """Return the user's path of each file of a build, with the name that the build has for it."""
    assert plan.base
    paths = {}
    for name in names:
        path = Path(plan.subject.snapshot.original(name))
        if not path.is_absolute():
            continue  # We generated this file, from another that is classified itself.
        path = path.resolve()
        if path in plan.base.changed or not path.is_relative_to(packaged_kernels()):
            paths[path] = name
    return paths


def _shared_files(plan: Plan, paths_read: Mapping[Path, str]) -> list[Path]:
    """Return the files that may have changed, but that both sides read from the same place."""
    assert plan.base
    base = plan.base
    return [
        path
        for path, name in paths_read.items()
        if Path(base.subject.snapshot.original(name)).resolve() == path
        and (path in base.changed or path not in (base.tracked or ()))
    ]


def _is_harmless(plan: Plan, path: Path) -> bool:
    """Return True if a file that no build reads cannot affect the library in another way."""
    assert plan.base
    home, root = plan.subject.home.resolve(), plan.base.root
    if path.is_relative_to(home):
        return bool(_HARMLESS.search(path.relative_to(home).as_posix()))
    name = _shown(path, root)
    is_other_project = name.startswith("projects/") and not home.is_relative_to(
        root.joinpath(*Path(name).parts[:2])
    )
    return is_other_project or bool(_HARMLESS.search(name))


def _file_lines(plan: Plan, name: str, shown_path: str, all_builds: Comparison) -> FileLines:
    assert plan.base
    base, change = plan.base.subject, plan.subject
    reach: dict[Line, Reach] = {}
    path = Path(change.snapshot.original(name)).resolve()
    for side, of_side in all_builds.lines.items():
        # Each of a user's generators has a name of its own for a header that they share.
        for alias in (alias for alias in of_side if path in _paths(plan, [alias])):
            for number, rating in of_side[alias].items():
                line = Line(side, number)
                reach[line] = max(rating, reach.get(line, rating))
    # Tuned values are constants in functions that the compiler evaluates.
    if base.without_tuned_values(name) == change.without_tuned_values(name):
        reach = dict.fromkeys(reach, Reach.COVERED)
    statuses = line_statuses(edits_of(plan).by_file[name], reach)
    before, after = (side.snapshot.files.get(name, b"") for side in (base, change))
    return FileLines(shown_path, statuses, diff_rows(before, after, statuses))


def _shown(path: Path, root: Path) -> str:
    """Return a path for the report. Control characters and stray bytes become escape sequences."""
    name = os.fsencode(path.relative_to(root) if path.is_relative_to(root) else path)
    return "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode()
        for character in name.decode(errors="backslashreplace")
    )
