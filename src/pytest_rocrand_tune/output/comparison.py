"""A whole run of --compare-to, as a reviewer wants it: the verdict, then what changed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..files import write_atomically
from ..model.workload import size_name
from ..run.outcome import Comparison, Outcome, TimedCase
from ..subjects.base import Base
from .report import text

_MOST_FILES_NAMED = 10


@dataclass(frozen=True, kw_only=True)
class Review:
    base: Base
    outcomes: Sequence[Outcome]
    items: int  # that ran
    all_items: int
    limit: float  # in percent
    has_failed: bool  # by pytest's count, which also knows of a worker that died

    @property
    def comparisons(self) -> dict[str, Comparison]:
        return {x.generator: x.comparison for x in self.outcomes if x.comparison}

    @property
    def unchanged(self) -> list[str]:
        return [name for name, x in self.comparisons.items() if not x.is_changed]

    @property
    def changed(self) -> list[Outcome]:
        return [x for x in self.outcomes if x.generator not in self.unchanged]

    @property
    def speeds(self) -> list[tuple[str, TimedCase]]:
        return [(name, speed) for name, x in self.comparisons.items() for speed in x.speeds]

    @property
    def notable_speeds(self) -> list[tuple[str, TimedCase]]:
        """The slowest first."""
        found = (x for x in self.speeds if x[1].verdict != "same" or x[1].is_unclear)
        return sorted(found, key=lambda x: x[1].ratio)

    @property
    def differences(self) -> list[tuple[str, bool, str]]:
        """Each item's name, whether it may differ, and how it does."""
        return [
            (f"{name}-{case}", case in x.allowed, text)
            for name, x in self.comparisons.items()
            for case, text in x.differences.items()
        ]

    @property
    def configs(self) -> list[tuple[str, str, str]]:
        """Where the two sides ship different ones."""
        each = ((name, x.configs) for name, x in self.comparisons.items())
        return [(name, x[0], x[1]) for name, x in each if len(set(x)) > 1]

    @property
    def errors(self) -> list[tuple[str, str]]:
        """The items with each failure that is neither a difference nor a slowdown."""
        found: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for outcome in self.outcomes:
            for case, report in _errors_of(outcome).items():
                found[outcome.generator, report].append(case)
        return [
            (f"{name}-{cases[0]}" if len(cases) == 1 else f"{name} ({len(cases)} cases)", text)
            for (name, text), cases in found.items()
        ]

    @property
    def verdict(self) -> str:
        return f"{'Fail' if self.has_failed else 'Pass'}: {'; '.join(self._reasons())}."

    def _reasons(self) -> Iterator[str]:
        refused = sum(not is_allowed for _, is_allowed, _ in self.differences)
        allowed = len(self.differences) - refused
        slow = len({(name, x.case) for name, x in self.speeds if x.is_too_slow})
        unclear = len({(name, x.case) for name, x in self.speeds if x.is_unclear})
        broken = sum(len(_errors_of(x)) for x in self.outcomes)
        if broken:
            yield f"an error in {_items(broken)}"
        elif self.has_failed and not (refused or slow):
            yield "pytest reports a failure, which its log explains"
        if not self.changed:
            yield "no generator's build reads a changed file"
            return
        if refused:
            yield f"the output differs in {_items(refused)}"
        if allowed:
            yield f"the output differs as allowed in {_items(allowed)}"
        if not (self.differences or broken):
            yield "the output is the same"
        if slow:
            yield f"a slowdown of more than {self.limit:g}% in {_items(slow)}"
        if unclear:
            yield f"the times of {_items(unclear)} are too noisy to tell"
        if not self.speeds:
            yield "speed was not compared"
        elif not (slow or unclear):
            yield f"nothing that was timed is more than {self.limit:g}% slower"

    @property
    def notes(self) -> list[str]:
        comparisons, notes = self.comparisons.values(), []
        if any(x.is_changed and not x.is_timed for x in comparisons):
            notes.append("With no GPU, the output was compared on the host system, and not timed.")
        if self.items < self.all_items:
            notes.append(f"Only {self.items} of the {self.all_items} items ran.")
        elif not self.errors and (unread := self._unread_files()):
            notes.append(f"No build that was compared reads these changed files: {unread}.")
        found = (text for x in self.outcomes for texts in x.findings.values() for text in texts)
        warnings = (text for x in comparisons for text in x.warnings)
        return [*notes, *dict.fromkeys([*warnings, *found])]

    def _unread_files(self) -> str:
        read = {name for x in self.comparisons.values() for name in x.changed_files}
        return file_names(sorted(self.base.changed_files - read))


def verdict_of(speed: TimedCase) -> str:
    if speed.is_unclear:
        return f"{speed.verdict}, but too noisy to tell from the limit"
    return "slower than the limit" if speed.is_too_slow else speed.verdict


def file_names(names: Sequence[str]) -> str:
    """As they are called in the user's folder."""
    shown = ", ".join(name.partition("/")[2] for name in names[:_MOST_FILES_NAMED])
    more = len(names) - _MOST_FILES_NAMED
    return f"{shown} and {more} more" if more > 0 else shown


def _errors_of(outcome: Outcome) -> dict[str, str]:
    return outcome.comparison.errors if outcome.comparison else outcome.failures


def _items(count: int) -> str:
    return f"{count} item{'s' if count > 1 else ''}"


_MARKDOWN, _PAGE = "comparison.md", "comparison.html"
_MOST_ROWS = 100  # a comment on GitHub holds 65,536 characters


def write_comparison(review: Review, folder: Path) -> list[Path]:
    # matplotlib is slow to import, and the other modes load this module too.
    from .report import figures, ratios
    from .report.write import environment

    context = {
        "review": review,
        "text": text,
        "size_name": size_name,
        "file_names": file_names,
        "verdict_of": verdict_of,
        "most_rows": _MOST_ROWS,
        "devices": text.distinct(x.device for x in review.comparisons.values()),
    }
    markdown = environment(finalize=text.markdown).get_template(f"{_MARKDOWN}.j2").render(context)
    with figures.plot_style():
        page = environment(autoescape=True).get_template(f"{_PAGE}.j2")
        html = page.render({**context, "figures": figures, "plot": ratios})
    for name, content in ((_MARKDOWN, markdown), (_PAGE, html)):
        write_atomically(folder / name, content.encode(errors="replace"))
    return [folder / _MARKDOWN, folder / _PAGE]


def remove_comparison(folder: Path) -> None:
    for name in (_MARKDOWN, _PAGE):
        with suppress(OSError):  # the check of the folder says what is wrong with it
            (folder / name).unlink()
