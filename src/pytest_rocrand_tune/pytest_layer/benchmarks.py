"""Device times, handed to pytest-benchmark."""

import itertools
from collections.abc import Generator
from types import SimpleNamespace
from typing import Any, TypedDict

import pytest

from ..run.outcome import Outcome


class Measurement(TypedDict):
    ms: list[float]
    info: dict[str, Any]  # becomes the benchmark's extra_info


class _DeviceClock:
    """A timer that reads 0 before each step and that step's recorded time after it."""

    __name__ = "device_events"

    def __init__(self) -> None:
        self.reading = 0.0

    def __call__(self) -> float:
        reading, self.reading = self.reading, 0.0
        return reading


DEVICE_CLOCK = _DeviceClock()

# pytest-benchmark's options that ask for its table or need it.
_TABLE_OPTIONS = (
    *("only", "verbose", "compare", "compare_fail", "histogram", "cprofile"),
    *("columns", "time_unit", "sort", "group_by", "name"),
)


def measurement(outcome: Outcome, case: str) -> Measurement | None:
    result = outcome.result
    if not result or not result["chosen"] or case not in outcome.samples:
        return None
    finalist = next(x for x in result["finalists"] if x["config"] == result["chosen"])
    time = finalist["cases"][case]
    info = {"arch": result["arch"], "kernels": result["kernels"], "config": result["chosen"]}
    figures = {"bytes": time["bytes"], "GB/s": time["bytes"] / time["ms"] / 1e6}
    return Measurement(ms=outcome.samples[case], info=info | figures)


def record_in_item(request: pytest.FixtureRequest, measured: Measurement) -> None:
    if not hasattr(request.config, "workerinput"):
        # Versions before 5.3.1 read it, and from pytest 9.2 on an item does not have it.
        vars(request.node).setdefault("_nodeid", request.node.nodeid)
        _record(request.getfixturevalue("benchmark"), measured)


def record_on_controller(
    config: pytest.Config, node_id: str, generator: str, case: str, measured: Measurement
) -> None:
    """pytest-benchmark turns itself off under xdist, and then passes any regression.

    It has no public way to record without an item; tests/runs/test_xdist.py guards this one.
    """
    from pytest_benchmark.fixture import BenchmarkFixture
    from pytest_benchmark.utils import NameWrapper

    if config.getoption("benchmark_disable") and not config.getoption("benchmark_enable"):
        return
    session = config._benchmarksession  # type: ignore[attr-defined]
    call = SimpleNamespace(id=f"{generator}-{case}", params={"generator": generator, "case": case})
    node = SimpleNamespace(name=node_id.rpartition("::")[2], callspec=call)
    node.nodeid = node._nodeid = node_id  # versions before 5.3.1 read the second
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
    seconds = itertools.cycle(ms / 1000 for ms in measured["ms"])  # a profiler adds steps

    def step() -> None:
        DEVICE_CLOCK.reading = next(seconds)

    DEVICE_CLOCK.reading = 0.0
    benchmark.extra_info.update(measured["info"])
    benchmark.pedantic(step, rounds=len(measured["ms"]))


class BenchmarkHooks:
    def __init__(self, config: pytest.Config) -> None:
        self.device: dict[str, Any] = {}
        option = config.option
        if not hasattr(option, "benchmark_only"):
            raise pytest.UsageError("rocrand-tune needs pytest-benchmark, which is switched off.")
        defaults = config._parser.parse_known_args([])  # they differ between its versions
        named = {
            name
            for name in _TABLE_OPTIONS
            if getattr(option, f"benchmark_{name}") != getattr(defaults, f"benchmark_{name}")
        }
        self._shows_table = bool(named)
        option.benchmark_only = False  # there is nothing else, and the fixture is asked for late
        if "columns" not in named:
            option.benchmark_columns = ["median", "iqr", "min", "rounds"]

    def pytest_benchmark_update_machine_info(self, machine_info: dict[str, Any]) -> None:
        machine_info["device"] = self.device

    @pytest.hookimpl(wrapper=True)
    def pytest_benchmark_group_stats(
        self, benchmarks: list[dict[str, Any]]
    ) -> Generator[None, Any, Any]:
        """The table has fixed columns, so size and speed go into the rows' names."""
        groups = yield
        if not self._shows_table:
            return []  # --benchmark-quiet would also hide where the data was saved
        for row in benchmarks:
            if size := row["extra_info"].get("bytes"):
                rate = size / row["median"] / 1e9
                row["name"] = f"{row['param']}: {size} bytes, {rate:.4g} GB/s"
        return groups
