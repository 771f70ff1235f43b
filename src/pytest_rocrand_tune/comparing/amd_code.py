"""--compare-to on a machine with no AMD GPU: it also judges AMD's device code.

A build for the host or for NVIDIA compiles none of that code. So its machine code is compared, and
it is run emulated wherever that comparison leaves a doubt.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..model.workload import Case
from ..run.generator_run import GeneratorRun
from ..run.outcome import Outcome
from ..run.plan import Plan
from ..run.scheduler import Task
from .compare import Compare
from .machine_code import cases_of, compare_code


def compare_with_amd(
    generator_run: GeneratorRun, run_on: Callable[[Plan], GeneratorRun]
) -> Task[Outcome]:
    """`bench_for` gives the generator's place on another device."""
    plan = generator_run.plan
    outcome = yield from Compare(generator_run).run()
    code = yield from compare_code(generator_run, plan.amd_targets)
    assert code.comparison
    _add(outcome, code)
    for number, of_target in enumerate(code.comparison.code if plan.has_source else ()):
        # Equal kernels can be launched wrongly. The host's code is the same for every target, so
        # one of them runs all the cases.
        doubted = {x for kernel in of_target.changed for x in cases_of(kernel, generator_run)}
        cases: Sequence[Case] = [x for x in generator_run.cases if x in doubted or number == 0]
        if cases := [case for case in cases if case.name not in outcome.failures]:
            emulated = replace(run_on(plan.emulating(of_target.target)), cases=cases)
            found = yield from Compare(emulated).run()
            mark_emulated(found, emulated)
            _add(outcome, found)
    return outcome


def mark_emulated(outcome: Outcome, generator_run: GeneratorRun) -> None:
    """Makes each text say so, since any of them may be read alone."""
    plan, found = generator_run.plan, outcome.comparison
    mark = f"emulated as {plan.target.name}"
    if plan.uses_few_blocks(generator_run.generator):
        mark += " with few blocks"
    outcome.summary = f"{mark}: {outcome.summary}"
    outcome.failures = {case: f"{mark}: {text}" for case, text in outcome.failures.items()}
    if found and found.is_changed:
        found.emulated = [plan.target.name]
        if plan.uses_few_blocks(generator_run.generator):
            name = generator_run.generator.name
            found.not_covered.append(f"{name} was emulated with few blocks, and not as it ships")
        found.errors = {case: f"{mark}: {text}" for case, text in found.errors.items()}
        found.differences = {case: f"{mark} {text}" for case, text in found.differences.items()}


def _add(outcome: Outcome, more: Outcome) -> None:
    whole, part = outcome.comparison, more.comparison
    assert whole
    assert part
    if not part.is_changed:
        return
    outcome.summary = f"{outcome.summary}; {more.summary}" if whole.is_changed else more.summary
    for case, report in more.failures.items():
        outcome.failures[case] = f"{outcome.failures.get(case, '')}\n{report}".strip()
    outcome.note(more.known_issues)
    whole.add(part)
