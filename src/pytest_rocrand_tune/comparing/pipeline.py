"""Compares one generator with its base on every target (--compare-to).

A build for the CPU or for NVIDIA compiles none of AMD's device code. So its machine code is
compared too, and each target whose code differs is then run in the emulator.
"""

from collections.abc import Callable, Sequence

from ..model.workload import Case
from ..run.generator_run import GeneratorRun
from ..run.outcome import Comparison, Outcome, Reach, Side
from ..run.plan import Plan
from ..run.scheduler import Task, together
from ..subjects.candidates import Target
from .branches import joined
from .compare import Compare, device_label
from .coverage import users_files
from .edits import edits_of
from .machine_code import CodeComparison
from .sameness import has_equal_tokens
from .targets import choose_targets

# This returns the same generator's run under another plan.
RunOn = Callable[[Plan], GeneratorRun]


def compare_generator(
    run: GeneratorRun, run_on: RunOn, on_start: Callable[[Outcome], None]
) -> Task[Outcome]:
    """Compare one generator on the run's own device, and for each AMD target that it needs.

    `on_start` receives the outcome that is being filled in, in case the run is interrupted.
    """
    plan = run.plan
    assert plan.base
    if unchanged := (yield from _outcome_of_equal_tokens(run)):
        return unchanged
    # With counters in every file, one build of the base serves any change. But they slow loops
    # down, so a run that is slow already gets them only where the change is.
    is_slow = plan.device.is_emulated or run.generator.deviations.seeds_slowly
    own = Compare(run, edits_of(plan).by_file if is_slow else None)
    outcome = own.outcome
    on_start(outcome)
    own.comparison.config_changes = plan.subject.config_changes(
        plan.base.subject, run.generator.name
    )
    code = CodeComparison(run)
    yield from together([own.build(), _compare_code(run, code, plan.amd_targets)])
    if own.comparison.unbuilt:  # The other targets would repeat the error.
        return outcome

    yield from own.compare_outputs(run.cases)

    names = _targets_to_emulate(plan, own, code)
    failures = {*outcome.failures, *code.outcome.failures}
    cases = [case for case in run.cases if case.name not in failures]
    emulated = []
    if names and cases:
        if own.comparison.is_changed:
            run.say(f"{device_label(plan)}: {own.output_summary}")
        counted = _files_with_lines_to_run(own.comparison, code.comparison)
        # All targets share the host code, so one serves it, unless a line has yet to run.
        for_host_code = [] if edits_of(plan).are_all_in_device_functions else names[:1]
        tasks = [
            _emulate(
                run_on(plan.emulating(name)),
                cases,
                counted,
                only_kernels=not counted and name not in for_host_code,
            )
            for name in names
        ]
        emulated = yield from together(tasks)
    yield from own.compare_speeds()
    for other in (code.outcome, *emulated):
        _merge(outcome, other)
    return outcome


def compare_machine_code(run: GeneratorRun) -> Task[Outcome]:
    """Compare one generator's machine code, and run nothing (--compile-only)."""
    plan = run.plan
    assert plan.base
    code = CodeComparison(run)
    if plan.settings.arch:
        yield from code.compare(plan.targets)
    else:
        yield from _compare_code(run, code, plan.targets)
    code.comparison.config_changes = plan.subject.config_changes(
        plan.base.subject, run.generator.name
    )
    return code.outcome


def _compare_code(run: GeneratorRun, code: CodeComparison, usual: Sequence[Target]) -> Task[None]:
    targets = yield from choose_targets(run, usual)
    yield from code.compare(targets)


def _outcome_of_equal_tokens(run: GeneratorRun) -> Task[Outcome | None]:
    """Return the outcome of a change that leaves every token as it is, or else None.

    One run of the preprocessor still has to show whether the sides share a file.
    """
    plan = run.plan
    assert plan.base
    if not has_equal_tokens(plan) or plan.subject.added_problems(
        plan.base.subject, run.generator.name
    ):
        return None
    recipes = [candidate.recipe for candidate in run.candidates.stock(run.generator.default)]
    parts = dict.fromkeys(part for recipe in recipes for part in recipe.parts or [recipe])
    shared = [part for part in parts if part.is_shared]
    toolchain = plan.target.toolchain
    own = [part for part in parts if not part.is_shared and part.toolchain == toolchain]
    futures = [run.builder.identify(recipe) for recipe in (*joined(own), *shared)]
    yield futures
    if any(future.exception() for future in futures):
        return None
    files = users_files(plan, (name for future in futures for name in future.result().files))
    comparison = Comparison(device="", is_changed=False, files_read=files)
    return Outcome(run.generator.name, "unchanged", comparison=comparison)


def _targets_to_emulate(plan: Plan, own: Compare, code: CodeComparison) -> list[str]:
    """Return the AMD targets on which the sides may behave differently."""
    if not plan.has_source:  # A built library cannot be emulated.
        return []
    with_new_config = {change.arch for change in own.comparison.config_changes}
    names = [name for name in code.built if name in code.differing or name in with_new_config]
    # The host code can launch identical kernels wrongly. It is the same for every target, so one
    # is enough. Only rocRAND's build for the CPU is sure to compile all of it.
    has_unseen_lines = not plan.counts_lines and code.comparison.compiles_more_than(own.comparison)
    if not names and (own.has_new_code or has_unseen_lines):
        return code.built[:1]
    return names


def _files_with_lines_to_run(*comparisons: Comparison) -> set[str]:
    """Return the files with a changed line that these builds compile and have not covered."""
    merged = Comparison(device="")
    for comparison in comparisons:
        merged.add(comparison)
    return {
        file
        for reach in merged.lines.values()
        for file, lines in reach.items()
        if not {Reach.COVERED, Reach.SAME_CODE}.issuperset(lines.values())
    }


def _emulate(
    run: GeneratorRun, cases: Sequence[Case], counted_files: set[str], *, only_kernels: bool
) -> Task[Outcome]:
    failed_count = len(run.cases) - len(cases)
    emulation = Compare(run, counted_files, only_kernels=only_kernels)
    outcome, comparison = emulation.outcome, emulation.comparison
    yield from emulation.build()
    if Side.BASE in comparison.unbuilt:  # The user did not ask for this target.
        gap = (
            f"the emulator cannot build the base's {run.generator.name} for {run.plan.target.name}"
        )
        skipped = Comparison(device="", not_covered=[gap], skipped_targets=[run.plan.target.name])
        return Outcome(outcome.generator, outcome.summary, comparison=skipped)
    yield from emulation.compare_outputs(cases)
    if failed_count:
        outcome.summary += f", leaving out {failed_count} that had already failed"
    mark_emulated(outcome, run)
    run.say(outcome.summary)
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
    if uses_few_blocks and comparison.compared_on:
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
        files = {*outcome.comparison.files_read, *other.comparison.files_read}
        outcome.comparison.files_read = sorted(files)
        return
    if outcome.comparison.is_changed:
        outcome.summary = f"{outcome.summary}; {other.summary}"
    else:
        outcome.summary = other.summary
    for case, report in other.failures.items():
        outcome.failures[case] = f"{outcome.failures.get(case, '')}\n{report}".strip()
    outcome.note(other.known_issues)
    outcome.comparison.add(other.comparison)
