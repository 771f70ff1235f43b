"""Sides that need different HIP runtimes are timed in separate processes, on equal terms."""

from contextlib import contextmanager
from dataclasses import replace

import psutil
import pytest
from support.generator_runs import finish, real_run
from support.hooked import before_each_call
from support.runs import is_alive

from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import Case, Request, Workload
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.run.generator_run import CandidateError
from pytest_rocrand_tune.subjects.bundled import Bundled
from pytest_rocrand_tune.timing.race import SamplingPass, Stage, speed

CALL = Workload(Request(Case("uint32", "uniform")), 65536)

# At its first call, each process logs its runtime, and whether the previous one is still alive.
HOOK = """
const char* path = getenv("LD_LIBRARY_PATH");
const bool is_other = path && strstr(path, "other runtime");
if (is_other && getenv("CRASH")) abort();
if (is_other && bytes == 65536) usleep(20000);
static bool has_logged;
if (!has_logged) {
    has_logged = true;
    FILE* log = fopen("processes", "a+");
    int last = 0;
    while (fscanf(log, "%d %*s %*s", &last) == 1) {}
    const bool previous_is_alive = last && !kill(last, 0);
    const char* company = previous_is_alive ? "joined" : "alone";
    fprintf(log, "%d %s %s\\n", getpid(), is_other ? "other" : "own", company);
    fclose(log);
}
"""


@contextmanager
def two_sides(workplace):
    """Yield a run of xorwow, a base that needs another runtime, and a change that does not."""
    before_each_call(workplace, HOOK, "string.h")
    subject = Bundled(Settings(arch="cpu", kernels=workplace / "my kernels"))
    with real_run(subject, "xorwow") as run:
        change = run.candidates.fixed(Config(64, 4))
        toolchain = replace(change.target.toolchain, library_path=(workplace / "other runtime",))
        base = replace(change, target=change.target._replace(toolchain=toolchain), where="base")
        yield run, base, change


@pytest.fixture
def race(workplace):
    def race():
        with two_sides(workplace) as (run, base, change):
            # A comparison of outputs would have started a worker by now, and so does this.
            run.check(replace(change, suites=("screen",)), [CALL])
            stage = Stage("timing", [SamplingPass(2, 1)] * 4, has_new_processes=True)
            return finish(run.race([base, change], [CALL], stage), run.worker.restart)

    return race


def test_each_side_has_new_processes_to_itself_and_they_take_turns_at_going_first(race, workplace):
    base, change = race()
    _, *timing = (line.split() for line in (workplace / "processes").read_text().splitlines())
    assert [runtime for _, runtime, _ in timing] == ["own", "other", "other", "own"] * 2
    assert {company for *_, company in timing} == {"alone"}
    assert [[len(times) for times in side.processes] for side in (base, change)] == [[2] * 4] * 2
    assert min(base.of(CALL)) >= 20
    assert speed(base, change, [CALL], 0.99).ratio > 1


def test_a_crash_is_blamed_on_the_side_that_ran(race, monkeypatch):
    monkeypatch.setenv("CRASH", "1")
    with pytest.raises(CandidateError, match="signal 6") as error:
        race()
    assert error.value.culprit.where == "base"


def test_the_worker_that_gave_the_bases_output_has_ended_before_any_other_starts(workplace):
    with two_sides(workplace) as (run, base, change):
        assert list(run.same(base, change, [CALL.case], "every kind")) == []
        _, base_worker = map(psutil.Process, run.worker.pids)
        run.worker.restart()
        assert not is_alive(base_worker)
