"""Lists the known issues that a run met, and writes them to known-issues.md."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..files import write_atomically
from ..model import formatting as text
from ..run.outcome import Outcome

_INTRODUCTION = """\
# Known issues

The last validation met these bugs of rocRAND. They are documented, and no launch config causes or
fixes them, so they do not fail a run. docs/known-issues.md of pytest-rocrand-tune reproduces each.
"""


def known_issues_of(outcomes: Iterable[Outcome]) -> dict[str, list[str]]:
    """Return each known issue's message once, with the generators that showed it."""
    generators_by_issue: dict[str, list[str]] = {}
    for outcome in outcomes:
        issues = [issue for issues in outcome.known_issues.values() for issue in issues]
        for issue in dict.fromkeys(issues):
            generators_by_issue.setdefault(issue, []).append(outcome.generator)
    return generators_by_issue


def write_known_issues(generators_by_issue: Mapping[str, Sequence[str]], folder: Path) -> Path:
    """Write the list and return its path. With no issues, delete an earlier run's list instead."""
    path = folder / "known-issues.md"
    if not generators_by_issue:
        path.unlink(missing_ok=True)
        return path
    lines = [_INTRODUCTION]
    for issue, generators in generators_by_issue.items():
        entry = f"{text.known_issue(issue)} (seen with {', '.join(generators)})"
        lines.append(f"- {text.markdown(entry)}")
    write_atomically(path, "\n".join([*lines, ""]).encode(errors="replace"))
    return path
