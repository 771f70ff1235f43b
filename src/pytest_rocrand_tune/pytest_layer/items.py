"""The items: one for each generator, output type and distribution."""

import warnings
from collections.abc import Iterator
from typing import Protocol

import pytest

from ..model.config import Config
from ..model.generator import Registry
from ..run.outcome import Outcome, first_line
from . import benchmarks

MODULE_ID = "rocrand_tune"


class Outcomes(Protocol):
    """Whoever runs the generators for the items."""

    generators: Registry

    def outcome(self, generator: str) -> Outcome: ...


OUTCOMES = pytest.StashKey[Outcomes]()


class KnownFinding(UserWarning):
    """A fault in rocRAND that no config causes or cures."""


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    items = [
        pytest.param(
            generator.name,
            case.name,
            id=f"{generator.name}-{case.name}",
            marks=[
                *(getattr(pytest.mark, x) for x in (generator.name, case.type, case.distribution)),
                pytest.mark.benchmark(group=generator.name, timer=benchmarks.DEVICE_CLOCK),
            ],
        )
        for generator in metafunc.config.stash[OUTCOMES].generators.values()
        for case in generator.cases
    ]
    metafunc.parametrize(("generator", "case"), items)


@pytest.fixture
def outcome(request: pytest.FixtureRequest, generator: str) -> Outcome:
    """The first item of a generator waits for its search; the others find it done."""
    return request.config.stash[OUTCOMES].outcome(generator)


def test_generator(request: pytest.FixtureRequest, outcome: Outcome, case: str) -> None:
    request.node.user_properties += _properties(outcome, case)
    for finding in outcome.known_issues.get(case, []):
        # The summary names each once. The warning is for those who make it an error with -W.
        with warnings.catch_warnings(record=True):
            warnings.warn(finding, KnownFinding, stacklevel=1)
    if failure := outcome.failures.get(case):
        first = next(name for name, text in outcome.failures.items() if text == failure)
        if first != case:  # thirteen copies of a compiler's command would bury the rest
            failure = f"{first_line(failure)} (more under {outcome.generator}-{first})"
        pytest.fail(failure, pytrace=False)
    if measurement := benchmarks.measurement(outcome, case):
        benchmarks.record_in_item(request, measurement)


def split_id(node_id: str) -> tuple[str, str]:
    """The generator and the case of one of our items."""
    generator, _, case = node_id.rpartition("[")[2].removesuffix("]").partition("-")
    return generator, case


def _properties(outcome: Outcome, case: str) -> Iterator[tuple[str, str]]:
    """What an item adds to its entry in a JUnit file."""
    if measured := benchmarks.measurement(outcome, case):
        yield "config", str(Config.from_dict(measured["info"]["config"]))
        yield "GB/s", f"{measured['info']['GB/s']:.4g}"
    if not (comparison := outcome.comparison):
        return
    yield "changed", "yes" if comparison.is_changed else "no"
    speeds = [x for x in comparison.speeds if x.case == case or x.wait in ("creation", "seed")]
    if calls := [x.ratio for x in speeds if x.wait == "call"]:
        yield "ratio", f"{min(calls):.4f}"
    for x in speeds:
        name = f"ratio {'at' if x.wait == 'call' and not x.is_of_device_api else 'of'} {x.kind}"
        verdict = x.verdict + (", unclear" if x.is_unclear else "")
        yield name, f"{x.ratio:.4f} ({x.low:.4f} to {x.high:.4f}): {verdict}"
