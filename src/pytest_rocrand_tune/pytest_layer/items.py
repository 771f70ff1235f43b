"""Defines the test items: one for each generator, output type and distribution."""

import warnings
from collections.abc import Iterator
from typing import Protocol

import pytest

from ..model.config import Config
from ..model.generator import Registry
from ..run.outcome import Comparison, Outcome, first_line
from . import benchmarks

MODULE_ID = "rocrand_tune"


class Outcomes(Protocol):
    """The object that runs the generators on behalf of the items."""

    generators: Registry

    def outcome(self, generator: str) -> Outcome: ...


OUTCOMES = pytest.StashKey[Outcomes]()
# For each generator and failure report, this holds the case whose item printed it in full.
_PRINTED_REPORTS = pytest.StashKey[dict[tuple[str, str], str]]()


class KnownFinding(UserWarning):
    """A known issue of rocRAND, which no config causes or fixes."""


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Create an item for each case of each generator, with markers by which -m can select it."""
    parameters = []
    for generator in metafunc.config.stash[OUTCOMES].generators.values():
        benchmark = pytest.mark.benchmark(group=generator.name, timer=benchmarks.DEVICE_CLOCK)
        for case in generator.cases:
            names = (generator.name, case.type, case.distribution)
            marks = [*(getattr(pytest.mark, name) for name in names), benchmark]
            item_id = f"{generator.name}-{case.name}"
            parameters.append(pytest.param(generator.name, case.name, id=item_id, marks=marks))
    metafunc.parametrize(("generator", "case"), parameters)


@pytest.fixture
def outcome(request: pytest.FixtureRequest, generator: str) -> Outcome:
    """Return the generator's outcome. Its first item waits for the run, and the rest reuse it."""
    return request.config.stash[OUTCOMES].outcome(generator)


def test_generator(request: pytest.FixtureRequest, outcome: Outcome, case: str) -> None:
    """Report one case of a generator: its known issues, its failure or its time."""
    request.node.user_properties += _junit_properties(outcome, case)
    for issue in outcome.known_issues.get(case, []):
        # The summary already reports known issues, so this warning is caught and not shown. It
        # exists for users who turn it into an error with -W.
        with warnings.catch_warnings(record=True):
            warnings.warn(issue, KnownFinding, stacklevel=1)
    if report := outcome.failures.get(case):
        pytest.fail(
            _failure_message(request.config, outcome.generator, case, report), pytrace=False
        )
    if measurement := benchmarks.measurement(outcome, case):
        benchmarks.record_in_item(request, measurement)


def split_id(node_id: str) -> tuple[str, str]:
    """Return the names of the generator and the case in an item's id."""
    parameters = node_id.rpartition("[")[2].removesuffix("]")
    generator, _, case = parameters.partition("-")
    return generator, case


def _failure_message(config: pytest.Config, generator: str, case: str, report: str) -> str:
    """Return the full report, or only its first line if an earlier item has printed it.

    Thirteen copies of one compiler error would bury the other failures. An outcome can also list
    failures for cases that do not run, so only an item that has run may be referred to.
    """
    printed = config.stash.setdefault(_PRINTED_REPORTS, {})
    first_case = printed.setdefault((generator, report), case)
    if first_case == case or report == first_line(report):
        return report
    return f"{first_line(report)} (details under {generator}-{first_case})"


def _junit_properties(outcome: Outcome, case: str) -> Iterator[tuple[str, str]]:
    """Yield the properties that an item adds to its entry in a JUnit file."""
    if measured := benchmarks.measurement(outcome, case):
        yield "config", str(Config.from_dict(measured["info"]["config"]))
        yield "GB/s", f"{measured['info']['GB/s']:.4g}"
    if outcome.comparison:
        yield from _comparison_properties(outcome.comparison, case)


def _comparison_properties(comparison: Comparison, case: str) -> Iterator[tuple[str, str]]:
    yield "changed", "yes" if comparison.is_changed else "no"
    # The times for creating and seeding a generator apply to all of its cases.
    speeds = [
        speed
        for speed in comparison.speeds
        if speed.case == case or speed.wait in ("creation", "seed")
    ]
    if call_ratios := [speed.ratio for speed in speeds if speed.wait == "call"]:
        yield "ratio", f"{min(call_ratios):.4f}"
    for speed in speeds:
        is_size = speed.wait == "call" and not speed.is_of_device_api
        name = f"ratio at {speed.kind}" if is_size else f"ratio of {speed.kind}"
        verdict = f"{speed.verdict}, unclear" if speed.is_unclear else speed.verdict
        yield name, f"{speed.ratio:.4f} ({speed.low:.4f} to {speed.high:.4f}): {verdict}"
    if too_slow := [speed.kind for speed in speeds if speed.is_too_slow]:
        yield "too slow", "; ".join(too_slow)
