"""Times the base against the change, and fails the cases that have become too slow."""

from collections.abc import Sequence

from ..model.workload import Case, Workload
from ..run.generator_run import CandidateError, GeneratorRun
from ..run.outcome import Outcome, TimedCase
from ..run.scheduler import Task
from ..timing.race import Samples, SamplingPass, Stage, speed
from .outputs import Pair, describe_error

# A comparison has hundreds of intervals, so each needs more confidence than one in a tuning.
CONFIDENCE = 0.999
# The number of batches in each sampling pass, which gets a process of its own. On an H200 the
# ratios of single batches scatter by 1% to 2%.
_BATCHES = (6, 6, 6, 6, 8, 8, 12, 12, 16, 16, 24, 24)
# The slowdown allowed for times from the host's clock. They include allocations and system calls,
# which vary far more than a kernel does.
_LIMIT_ON_HOST = 0.25


def compare_speeds(
    run: GeneratorRun, pair: Pair, cases: Sequence[Case], outcome: Outcome
) -> Task[list[TimedCase]]:
    """Time those of the cases that a pair has, and fail each that is slower than the limit."""
    _, change = pair
    cases = [case for case in cases if case in change.generator.cases]
    if not cases:
        return []
    mix = run.plan.mix(cases)
    workloads = mix.device_api_workloads if change.is_drawn_in_kernel else mix.host_api_workloads
    limit = run.plan.settings.fail_slower / 100
    try:
        speeds = yield from race_sides(run, pair, workloads, limit)
    except CandidateError as error:
        outcome.error(cases, describe_error(error, pair))
        return []
    run.timer.warn_of_other_processes()
    for timed in speeds:
        if timed.is_too_slow:
            # Creation and seeding belong to the whole generator, so they fail all its cases.
            fails_all = timed.wait in ("creation", "seed")
            slowed = [case for case in cases if fails_all or case.name == timed.case]
            outcome.fail(slowed, f"{timed.title}: {timed.description}")
    return speeds


def race_sides(
    run: GeneratorRun, pair: Pair, workloads: Sequence[Workload], limit: float
) -> Task[list[TimedCase]]:
    """Time each workload until its interval excludes the limit, or the sampling passes run out."""
    _, change = pair

    def evaluate(samples: list[Samples], workload: Workload) -> TimedCase:
        of_base, of_change = samples
        return TimedCase(
            case=workload.case.name,
            ordering="" if change.is_drawn_in_kernel else change.ordering,
            is_of_device_api=change.is_drawn_in_kernel,
            bytes=workload.size,
            wait=workload.wait,
            **speed(of_base, of_change, [workload], CONFIDENCE)._asdict(),
            limit=limit if workload.wait == "call" else max(limit, _LIMIT_ON_HOST),
            batches=len(of_base.batches(workload)),
        )

    def undecided(samples: list[Samples]) -> list[Workload]:
        return [workload for workload in workloads if evaluate(samples, workload).is_unclear]

    passes = [SamplingPass(batches, run.timer.rounds) for batches in _BATCHES]
    stage = Stage("timing", passes, has_new_processes=True)
    timed_on_host = [workload for workload in workloads if workload.wait != "call"]
    samples = yield from run.race(pair, workloads, stage, undecided, timed_on_host)
    return [evaluate(samples, workload) for workload in workloads]
