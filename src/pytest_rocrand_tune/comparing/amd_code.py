"""Covers AMD's device code when --compare-to runs on a machine without an AMD GPU.

A build for the CPU or for NVIDIA compiles none of that code. So its machine code is compared, and
the cases that this leaves in doubt are then run in the emulator.
"""

from collections.abc import Callable
from dataclasses import replace

from ..model.workload import Case
from ..run.generator_run import GeneratorRun
from ..run.outcome import Outcome
from ..run.plan import Plan
from ..run.scheduler import Task
from .compare import Compare
from .machine_code import cases_of, compare_code


def compare_with_amd(run: GeneratorRun, run_on: Callable[[Plan], GeneratorRun]) -> Task[Outcome]:
    """Compare one generator on the run's own device, and then for each AMD target of the plan.

    `run_on` returns the same generator's run under another plan.
    """
    plan = run.plan
    outcome = yield from Compare(run).run()
    code_outcome = yield from compare_code(run, plan.amd_targets)
    assert code_outcome.comparison
    _merge(outcome, code_outcome)
    if not plan.has_source:  # A built library cannot be emulated.
        return outcome

    for index, code in enumerate(code_outcome.comparison.code):
        # The host code can launch identical kernels wrongly. It is the same for every target, so
        # the first target runs every case, and the others only those whose kernels changed.
        in_doubt: set[Case] = set(run.cases) if index == 0 else set()
        for kernel in code.changed:
            in_doubt.update(cases_of(kernel, run))
        cases = [
            case for case in run.cases if case in in_doubt and case.name not in outcome.failures
        ]
        if cases:
            emulated_run = replace(run_on(plan.emulating(code.target)), cases=cases)
            emulated_outcome = yield from Compare(emulated_run).run()
            mark_emulated(emulated_outcome, emulated_run)
            _merge(outcome, emulated_outcome)
    return outcome


def mark_emulated(outcome: Outcome, run: GeneratorRun) -> None:
    """Say in each message that the run was emulated, because any of them may be read alone."""
    uses_few_blocks = run.plan.uses_few_blocks(run.generator)
    mark = f"emulated as {run.plan.target.name}"
    if uses_few_blocks:
        mark += " with few blocks"
    outcome.summary = f"{mark}: {outcome.summary}"
    outcome.failures = {case: f"{mark}: {report}" for case, report in outcome.failures.items()}

    comparison = outcome.comparison
    if not (comparison and comparison.is_changed):
        return
    if uses_few_blocks:
        comparison.not_covered.append(
            f"{run.generator.name} was emulated with fewer blocks than the library launches"
        )
    comparison.errors = {case: f"{mark}: {report}" for case, report in comparison.errors.items()}
    comparison.differences = {
        case: f"({mark}) {difference}" for case, difference in comparison.differences.items()
    }


def _merge(outcome: Outcome, other: Outcome) -> None:
    """Merge the outcome for another target into `outcome`, unless nothing changed there."""
    assert outcome.comparison
    assert other.comparison
    if not other.comparison.is_changed:
        return
    if outcome.comparison.is_changed:
        outcome.summary = f"{outcome.summary}; {other.summary}"
    else:
        outcome.summary = other.summary
    for case, report in other.failures.items():
        outcome.failures[case] = f"{outcome.failures.get(case, '')}\n{report}".strip()
    outcome.note(other.known_issues)
    outcome.comparison.add(other.comparison)
