"""What a comparison says of each changed file: it is judged, cannot matter, or is not judged."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ..build.builder import Builder, parallel_builds
from ..build.compilation import INCLUDE_PATHS, folders_in
from ..files import packaged_kernels
from ..run.outcome import Outcome
from ..run.plan import Plan

# By its path from the root. This counts only for a file that no build reads.
_CANNOT_MATTER = re.compile(
    r"""(^|/)(docs?|tests?|benchmarks?|examples?|samples|\.github|\.jenkins|\.azuredevops|\.githooks)/
    |(^|/)(licen[cs]e|notices?|readme|changelog|codeowners|contributing)[^/]*$
    |(^|/)\.(gitignore|clang-format|clang-tidy|editorconfig|readthedocs\.yaml)$
    |\.(md|rst|png|svg|jpe?g|pdf)$
    |^projects/(?!rocrand/)""",
    re.IGNORECASE | re.VERBOSE,
)
_OF_THE_SYSTEM = ("/usr/", "/opt/rocm", f"{sys.prefix}/")
_SHARED = "the base has no copy of its own, so both sides read the same file"


@dataclass(frozen=True)
class Coverage:
    """Files go by their path from the root, or else by their whole path."""

    covered: list[str]
    harmless: list[str]
    not_covered: dict[str, list[str]]  # by the reason
    untracked: list[str]  # that a build reads


def names_to_account_for(plan: Plan, read: Iterable[str]) -> list[str]:
    """Of the files that builds read, those that are the user's and not the system's."""
    assert plan.base
    roots = [plan.base.root, *(x for variable in INCLUDE_PATHS for x in folders_in(variable))]

    def is_the_users(path: Path) -> bool:
        is_inside = [path.is_relative_to(root) for root in roots]
        return is_inside[0] or (any(is_inside) and not str(path).startswith(_OF_THE_SYSTEM))

    return sorted(x for x in set(read) if not x.startswith("/") or is_the_users(Path(x)))


def coverage(plan: Plan, outcomes: Sequence[Outcome], items: Mapping[str, int]) -> Coverage:
    """`items` has the number that ran of each generator."""
    assert plan.base
    base, change = plan.base, plan.subject
    old, new = base.subject.snapshot, change.snapshot
    ran = {x.generator: x.comparison.files_read for x in outcomes if x.comparison}
    short = [name for name, x in change.generators.items() if items.get(name, 0) < len(x.cases)]
    if not plan.has_source:  # a library is judged as a whole
        whole = [str(change.home)]
        narrowed = {"not all of its items ran": whole} if short else {}
        return Coverage([] if short else whole, [], narrowed, [])
    edited = {x for x in {*old.files, *new.files} if old.files.get(x) != new.files.get(x)}
    readers = ran | (_files_read(plan, [x for x in short if x not in ran]) if edited else {})

    reasons: dict[Path, str | None] = {}  # None for a file that is judged
    read: set[Path] = set()
    for name in edited | {name for names in readers.values() for name in names}:
        if not (path := Path(new.original(name))).is_absolute():
            continue  # we made it, from a file that is accounted for itself
        path, users = path.resolve(), [x for x, names in readers.items() if name in names]
        if path.is_relative_to(packaged_kernels()) and path not in base.changed:
            continue
        read |= {path} if users else set()
        is_shared = Path(old.original(name)).resolve() == path
        is_known = path in (base.tracked or ()) and path not in base.changed
        if users and is_shared and not is_known and any(x in ran for x in users):
            reasons[path] = _SHARED
        elif users and name in edited:
            lacking = ", ".join(x for x in users if x in short)
            why = f"not all the items of {lacking} ran" if lacking else None
            reasons[path] = (
                reasons.get(path) or why or change.reason_not_run(name, base.subject, plan.device)
            )
    harmless = set()
    unread = {Path(new.original(name)).resolve() for name in edited if new.original(name) != name}
    for path in (base.changed | unread) - reasons.keys():
        is_harmless = _CANNOT_MATTER.search(_shown(path, base.root)) and path not in read
        if is_harmless:
            harmless.add(path)
        elif path in base.changed:
            reasons[path] = "no build that was compared reads it"

    not_covered = defaultdict(list)
    for path, reason in sorted(reasons.items()):
        not_covered[reason].append(_shown(path, base.root))
    untracked = (x for x in read if x.is_relative_to(base.root) and x.is_file())
    return Coverage(
        covered=not_covered.pop(None, []),
        harmless=sorted(_shown(path, base.root) for path in harmless),
        not_covered={reason: files for reason, files in not_covered.items() if reason},
        untracked=sorted(
            _shown(x, base.root) for x in untracked if base.tracked and x not in base.tracked
        ),
    )


def _files_read(plan: Plan, generators: Sequence[str]) -> dict[str, Sequence[str]]:
    """By generators that did not run. One whose compiler fails may read anything."""
    subject, found = plan.subject, {}
    with closing(Builder(parallel_builds())) as builder:
        asked = {
            name: [
                builder.identify(candidate.recipe)
                for candidate in subject.candidates(name, plan.target).stock(
                    subject.generators[name].default
                )
            ]
            for name in generators
        }
        for name, futures in asked.items():
            each = (subject.snapshot.files if x.exception() else x.result().files for x in futures)
            found[name] = names_to_account_for(plan, (x for files in each for x in files))
    return dict(found)


def _shown(path: Path, root: Path) -> str:
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
