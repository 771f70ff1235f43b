"""A whole run of --compare-to, as a reviewer wants it: the verdict, and what it covers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..comparing.coverage import Coverage
from ..files import write_atomically
from ..model import formatting as text
from ..model.workload import size_name
from ..run.outcome import Comparison, Outcome, first_line
from ..subjects.base import ComparisonBase
from .machine_code import CodeReview

_MARKDOWN, _PAGE = "comparison.md", "comparison.html"
_MOST_FILES_NAMED = 10


@dataclass(frozen=True)
class Row:
    """A changed generator in one line."""

    generator: str
    output: str
    speed: str


@dataclass(frozen=True, kw_only=True)
class Review:
    base: ComparisonBase
    releases: tuple[str, str]  # of the base and the change
    outcomes: Sequence[Outcome]
    coverage: Coverage
    items: int  # that ran
    all_items: int
    limit: float  # in percent
    has_failed: bool  # by pytest's count, which also knows of a worker that died

    @property
    def comparisons(self) -> dict[str, Comparison]:
        return {x.generator: x.comparison for x in self.outcomes if x.comparison}

    @property
    def code(self) -> CodeReview:
        return CodeReview(self.comparisons)

    @property
    def unchanged(self) -> list[str]:
        return [name for name, x in self.comparisons.items() if not x.is_changed]

    @property
    def changed(self) -> list[Outcome]:
        return [x for x in self.outcomes if x.generator not in self.unchanged]

    @property
    def verdict(self) -> str:
        """A plain "Pass" is only for a change that was judged whole."""
        files = sum(map(len, self.coverage.not_covered.values()))
        omitted = [f"{_counted(files, 'file')} {'were' if files > 1 else 'was'} not judged"]
        omitted = [*(omitted if files else []), *self._unjudged_parts]
        if omitted and not self.has_failed:
            return f"Pass for what ran; {'; '.join([*omitted, *self._findings()])}."
        word = "Fail" if self.has_failed else "Pass"
        return f"{word}: {'; '.join([*self._findings(), *omitted])}."

    @property
    def scope(self) -> list[str]:
        """What was judged and what was not, a line each."""
        found = self.coverage
        lines = [f"Not judged: {file_names(x)}: {why}." for why, x in found.not_covered.items()]
        for title, files in (
            ("Judged", found.covered),
            ("Read by a build, but not tracked by git", found.untracked),
            ("Cannot matter", found.harmless),
        ):
            lines += [f"{title}: {file_names(files)}."] if files else []
        if self.unchanged:
            lines.append(f"Unchanged, and not built: {', '.join(self.unchanged)}.")
        if self.items < self.all_items:
            lines.append(f"Only {self.items} of the {self.all_items} items ran.")
        return lines

    @property
    def rows(self) -> list[Row]:
        ran = (x for x in self.changed if not x.comparison or x.comparison.has_run)
        return [Row(x.generator, _output(x), _speed(x.comparison)) for x in ran]

    @property
    def failures(self) -> list[str]:
        """The first difference and each error of a generator. The page has all of them."""
        lines = []
        for outcome in self.outcomes:
            name, found = outcome.generator, outcome.comparison
            cases: defaultdict[str, list[str]] = defaultdict(list)
            for case, report in _errors_of(outcome).items():
                cases[report].append(case)
            for report, each in list(cases.items())[:2]:
                items = f"{name} ({len(each)} cases)" if each[1:] else f"{name}-{each[0]}"
                lines.append(f"{items}: {first_line(report)}")
            for case in (
                [x for x in found.differences if x not in found.allowed][:1] if found else []
            ):
                lines.append(f"{name}-{case} differs {found.differences[case] if found else ''}")
        return lines

    @property
    def notes(self) -> list[str]:
        comparisons = self.comparisons
        notes = [
            f"{name}'s config goes from {x.configs[0]} to {x.configs[1]}."
            for name, x in comparisons.items()
            if len(set(x.configs)) > 1
        ]
        if len(set(self.releases)) > 1:
            notes.insert(0, "The base is {}, and the change is {}.".format(*self.releases))
        on_host = (x for x in comparisons.values() if x.device.endswith("(cpu)"))
        if any(x.is_changed and not (x.is_timed or x.is_new or x.errors) for x in on_host):
            notes.append("With no GPU, the output was compared on the host system, and not timed.")
        found = (y for x in self.outcomes for texts in x.known_issues.values() for y in texts)
        warnings = (warning for x in comparisons.values() for warning in x.warnings)
        return [*notes, *dict.fromkeys([*warnings, *found])]

    @property
    def _unjudged_parts(self) -> list[str]:
        return list(dict.fromkeys(y for x in self.comparisons.values() for y in x.not_covered))

    def _findings(self) -> Iterator[str]:
        each = self.comparisons.items()
        if unbuilt := sorted({side for _, x in each for side in x.unbuilt}):
            yield from (f"the {side} does not build" for side in unbuilt)
        broken = sum(
            len(_errors_of(x)) for x in self.outcomes if not (x.comparison and x.comparison.unbuilt)
        )
        allowed = sum(len(x.allowed) for _, x in each)
        refused = sum(len(x.differences) for _, x in each) - allowed
        slow = {name for name, x in each for y in x.speeds if y.is_too_slow}
        unclear = sum(y.is_unclear for _, x in each for y in x.speeds)
        compared = [
            x for _, x in each if x.is_changed and x.has_run and not (x.is_new or x.unbuilt)
        ]
        if broken:
            yield f"an error in {_counted(broken, 'item')}"
        elif self.has_failed and not (refused or slow or unbuilt):
            yield "pytest reports a failure, which its log explains"
        if not self.changed:
            yield "no generator's build reads a changed file"
        if refused:
            yield f"the output differs in {_counted(refused, 'item')}"
        if allowed:
            yield f"the output differs as allowed in {_counted(allowed, 'item')}"
        if not compared:
            yield from self.code.known_issues()
            return
        if not (refused or allowed or broken or unbuilt):
            is_mended = any(x.fixed_issues for x in compared)
            yield "the output is the same" + " but for a known finding that it mends" * is_mended
        if slow:
            yield f"{_counted(len(slow), 'generator')} got slower than the limit"
        if unclear:
            yield f"{_counted(unclear, 'time')} {'are' if unclear > 1 else 'is'} too noisy to tell"
        if not any(x.speeds for x in compared):
            yield "speed was not compared"
        elif not (slow or unclear):
            yield "nothing that was timed is slower than its limit"
        yield from self.code.known_issues()


def write_comparison(review: Review, folder: Path) -> list[Path]:
    # matplotlib is slow to import, and the other modes load this module too.
    from .report import figures, ratios
    from .report.write import environment

    devices = text.distinct(x.device for x in review.comparisons.values() if x.has_run)
    context = {"review": review, "text": text, "size_name": size_name, "devices": devices}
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


def file_names(names: Sequence[str]) -> str:
    shown, more = ", ".join(names[:_MOST_FILES_NAMED]), len(names) - _MOST_FILES_NAMED
    return f"{shown} and {more} more" if more > 0 else shown


def _output(outcome: Outcome) -> str:
    found, errors = outcome.comparison, _errors_of(outcome)
    if not found or found.unbuilt:
        return "not compared"
    refused = len(found.differences) - len(found.allowed)
    parts = [f"an error in {_counted(len(errors), 'case')}"] if errors else []
    parts += [f"differs in {_counted(refused, 'case')}"] if refused else []
    parts += (
        [f"differs as allowed in {_counted(len(found.allowed), 'case')}"] if found.allowed else []
    )
    parts += ["the same but for a known finding"] if found.fixed_issues and not parts else []
    return "; ".join(parts) or ("new, and valid" if found.is_new else "the same")


def _speed(found: Comparison | None) -> str:
    """The worst of those that fail, else of those that are open, else of the calls."""
    if not (found and found.speeds):
        return "not compared"
    worst = max(
        found.speeds,
        key=lambda x: (x.is_too_slow, x.is_unclear, x.wait == "call" or x.is_too_slow, -x.ratio),
    )
    failing = sum(x.is_too_slow for x in found.speeds)
    more = f"; {failing - 1} more beyond the limit" if failing > 1 else ""
    return f"{worst.what}: {worst.in_words}{more}"


def _errors_of(outcome: Outcome) -> dict[str, str]:
    return outcome.comparison.errors if outcome.comparison else outcome.failures


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' if count > 1 else ''}"
