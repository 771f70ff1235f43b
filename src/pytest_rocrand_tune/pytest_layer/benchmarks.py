"""Passes the times that were measured on the device to pytest-benchmark."""

import itertools
from collections.abc import Generator
from types import SimpleNamespace
from typing import Any, TypedDict

import pytest

from ..run.outcome import Outcome


class Measurement(TypedDict):
    """The timed samples of one case at the recommended config."""

    ms: list[float]
    info: dict[str, Any]  # This becomes the benchmark's extra_info.


class _DeviceClock:
    """A timer that replays recorded times: it reads 0 before a step, and the step's time after."""

    __name__ = "device_events"

    def __init__(self) -> None:
        self.reading = 0.0

    def __call__(self) -> float:
        reading = self.reading
        self.reading = 0.0
        return reading


DEVICE_CLOCK = _DeviceClock()

# pytest-benchmark's table is printed only if one of these options of that plugin is given.
_TABLE_OPTIONS = (
    *("only", "verbose", "compare", "compare_fail", "histogram", "cprofile"),
    *("columns", "time_unit", "sort", "group_by", "name"),
)


def measurement(outcome: Outcome, case: str) -> Measurement | None:
    """Return the samples of one case at the recommended config, or None if it was not timed."""
    result = outcome.result
    if not result or not result["chosen"] or case not in outcome.samples:
        return None
    finalist = next(entry for entry in result["finalists"] if entry["config"] == result["chosen"])
    time = finalist["cases"][case]
    info = {"arch": result["arch"], "kernels": result["kernels"], "config": result["chosen"]}
    figures = {"bytes": time["bytes"], "GB/s": time["bytes"] / time["ms"] / 1e6}
    return Measurement(ms=outcome.samples[case], info=info | figures)


def record_in_item(request: pytest.FixtureRequest, measured: Measurement) -> None:
    """Record a measurement through the item's fixture, except in a pytest-xdist worker."""
    if not hasattr(request.config, "workerinput"):
        # pytest-benchmark before 5.3.1 reads this attribute, which pytest 9.2 has removed.
        vars(request.node).setdefault("_nodeid", request.node.nodeid)
        _record(request.getfixturevalue("benchmark"), measured)


def record_on_controller(
    config: pytest.Config, node_id: str, generator: str, case: str, measured: Measurement
) -> None:
    """Record a worker's measurement on pytest-xdist's controller.

    pytest-benchmark disables itself under pytest-xdist, and would then pass any regression. It has
    no public way to record without an item, so tests/runs/test_xdist.py checks this private one.
    """
    from pytest_benchmark.fixture import BenchmarkFixture
    from pytest_benchmark.utils import NameWrapper

    if config.getoption("benchmark_disable") and not config.getoption("benchmark_enable"):
        return
    session = config._benchmarksession  # type: ignore[attr-defined]
    call = SimpleNamespace(id=f"{generator}-{case}", params={"generator": generator, "case": case})
    node = SimpleNamespace(name=node_id.rpartition("::")[2], callspec=call)
    node.nodeid = node._nodeid = node_id  # pytest-benchmark before 5.3.1 reads `_nodeid`.
    fixture = BenchmarkFixture(
        node,
        add_stats=session.benchmarks.append,
        logger=session.logger,
        warner=None,
        disabled=False,
        **session.options | {"timer": NameWrapper(DEVICE_CLOCK), "group": generator},
    )
    _record(fixture, measured)


def _record(benchmark: Any, measured: Measurement) -> None:
    """Run the benchmark fixture on steps that only advance the clock by the measured times."""
    # The times repeat, because --benchmark-cprofile runs extra steps.
    seconds = itertools.cycle(ms / 1000 for ms in measured["ms"])

    def step() -> None:
        DEVICE_CLOCK.reading = next(seconds)

    DEVICE_CLOCK.reading = 0.0
    benchmark.extra_info.update(measured["info"])
    benchmark.pedantic(step, rounds=len(measured["ms"]))


class BenchmarkHooks:
    """The hooks that adapt pytest-benchmark's options, table and saved data to this plugin."""

    def __init__(self, config: pytest.Config) -> None:
        self.device: dict[str, Any] = {}
        option = config.option
        if not hasattr(option, "benchmark_only"):
            raise pytest.UsageError(
                "rocrand-tune needs pytest-benchmark, which is switched off. Enable that plugin."
            )
        defaults = config._parser.parse_known_args([])  # These differ between its versions.
        given = {
            name
            for name in _TABLE_OPTIONS
            if getattr(option, f"benchmark_{name}") != getattr(defaults, f"benchmark_{name}")
        }
        self._shows_table = bool(given)
        # --benchmark-only would skip every item, since an item requests the fixture as it runs.
        option.benchmark_only = False
        if "columns" not in given:
            option.benchmark_columns = ["median", "iqr", "min", "rounds"]

    def pytest_benchmark_update_machine_info(self, machine_info: dict[str, Any]) -> None:
        machine_info["device"] = self.device

    @pytest.hookimpl(wrapper=True)
    def pytest_benchmark_group_stats(
        self, benchmarks: list[dict[str, Any]]
    ) -> Generator[None, Any, Any]:
        """Put the size and the speed into each row's name, since the columns are fixed."""
        groups = yield
        if not self._shows_table:
            return []  # --benchmark-quiet would also hide where the data was saved.
        for row in benchmarks:
            if size := row["extra_info"].get("bytes"):
                rate = size / row["median"] / 1e9
                row["name"] = f"{row['param']}: {size} bytes, {rate:.4g} GB/s"
        return groups
