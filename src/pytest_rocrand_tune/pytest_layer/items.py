"""The items: one for each generator, output type and distribution."""

import warnings

import pytest

from ..modes.outcome import Outcome
from . import benchmarks
from .properties import properties_of
from .state import ENGINE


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
        for generator in metafunc.config.stash[ENGINE].generators.values()
        for case in generator.cases
    ]
    metafunc.parametrize(("generator", "case"), items)


@pytest.fixture
def outcome(request: pytest.FixtureRequest, generator: str) -> Outcome:
    """The first item of a generator waits for its search; the others find it done."""
    return request.config.stash[ENGINE].outcome(generator)


def test_generator(request: pytest.FixtureRequest, outcome: Outcome, case: str) -> None:
    request.node.user_properties += properties_of(outcome, case)
    for finding in outcome["findings"].get(case, []):
        # The summary names each once. The warning is for those who make it an error with -W.
        with warnings.catch_warnings(record=True):
            warnings.warn(finding, KnownFinding, stacklevel=1)
    if failure := outcome["failures"].get(case):
        first = next(name for name, text in outcome["failures"].items() if text == failure)
        if first != case:  # thirteen copies of a compiler's command would bury the rest
            failure = f"{failure.splitlines()[0]} (more under {outcome['generator']}-{first})"
        pytest.fail(failure, pytrace=False)
    if measurement := benchmarks.measurement(outcome, case):
        benchmarks.record_in_item(request, measurement)
