"""Compares the machine code of one generator's kernels with its base, without running them."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

from ..build.builder import Build
from ..machine_code.kernels import (
    ComparedKernel,
    ComparedTarget,
    Kernel,
    compare_kernels,
    read_kernels,
)
from ..machine_code.kpack import CodeNotReadError
from ..model.errors import TuneError
from ..model.workload import Case
from ..run.generator_run import GeneratorRun
from ..run.outcome import Comparison, Outcome, Reach, Side, first_line
from ..run.plan import Plan
from ..run.scheduler import Task
from ..subjects.candidates import Code, Target
from .compare import config_of
from .coverage import users_files
from .lines import CompiledLines
from .sameness import hash_of_tokens


@dataclass
class _SideCode:
    """The machine code of the base or of the change, for one target."""

    side: Side
    code: Code = field(default_factory=lambda: Code([]))
    why_missing: str = ""  # set if this is a built library that holds no code for the target
    why_not_read: str = ""  # set if this is a built library whose code is in .kpack archives
    builds: list[Future[Build]] = field(default_factory=list)  # Only differing recipes are built.

    @property
    def may_differ(self) -> bool:
        """Return False only if every recipe of this side is identical to one of the other's."""
        return bool(self.builds or self.code.built or self.why_missing or self.why_not_read)

    def error(self, target: str) -> str:
        """Return why this side has no code for the target, or "" if it has."""
        for build in self.builds:
            if failure := build.exception():
                return f"the {self.side} does not build for {target}: {failure}"
        return self.why_missing

    def kernels(self, compiler: str) -> list[Kernel]:
        """Disassemble this side's kernels. One that several builds hold is returned once."""
        kernels = []
        for future in self.builds:
            build = future.result()
            kernels += read_kernels(build.product.read_bytes(), compiler, build.output.read_text())
        for product in self.code.built:
            kernels += read_kernels(product, compiler)
        return list({kernel.mangled: kernel for kernel in kernels}.values())


class _Pair(NamedTuple):
    base: _SideCode
    change: _SideCode


class CodeComparison:
    """Compares one generator's kernels for several targets, and enters the result in `outcome`.

    A difference fails nothing. Only missing code or a kernel that became empty fails an item.
    """

    def __init__(self, run: GeneratorRun) -> None:
        self._run = run
        self.comparison = Comparison(device="", is_changed=False, has_run=False)
        self.outcome = Outcome(run.generator.name, comparison=self.comparison)
        self.built: list[str] = []  # the targets for which both sides have code
        self.differing: set[str] = set()  # those whose code or data differs in any byte

    def compare(self, targets: Sequence[Target]) -> Task[None]:
        """Build and compare the code of these targets, as far as its source differs."""
        run, comparison, outcome = self._run, self.comparison, self.outcome
        pairs = {target: _pair_for(run, target) for target in targets}
        files_read = yield from _build_what_differs(run, list(pairs.values()))
        comparison.files_read = users_files(run.plan, files_read)

        summaries = []
        for target, pair in pairs.items():
            if not any(side.error(target.name) for side in pair):
                self.built.append(target.name)
            if any(side.may_differ for side in pair):
                summaries.append(_compare_target(run, target, pair, outcome))
                if target.name in self.built:
                    yield from self._rate_lines(target, pair)
        comparison.is_changed = bool(summaries)
        outcome.summary = "; ".join(summaries) or "unchanged"
        if not run.plan.amd_targets:  # The targets are the user's, so show what a library launches.
            for target in targets:
                if launches := run.plan.subject.candidates(run.generator.name, target).launches():
                    outcome.launches.append(launches)

    def _rate_lines(self, target: Target, pair: _Pair) -> Task[None]:
        """Enter the changed lines that a target compiles, and whether its code differs."""
        old, new = ([build.result().code_digest for build in side.builds] for side in pair)
        if old != new:
            self.differing.add(target.name)
        for code in pair:
            lines = yield from CompiledLines.find(
                self._run, code.code.recipes, code.side, self.comparison.files_read
            )
            # Equal code for another target must not hide that this one's has changed.
            reach = lines.with_equal_device_code() if old == new else lines.reach(Reach.NOT_RUN)
            self.comparison.add_lines(code.side, reach)


def _build_what_differs(run: GeneratorRun, pairs: Sequence[_Pair]) -> Task[Iterable[str]]:
    """Build the recipes that only one side has, and return the files that any recipe reads.

    Identical recipes give identical code. A recipe that cannot be identified is built anyway, so
    that the compiler's error is reported.
    """
    sides = [pair.base for pair in pairs] + [pair.change for pair in pairs]
    futures = {
        recipe: run.builder.identify(recipe) for side in sides for recipe in side.code.recipes
    }
    yield list(futures.values())
    identities = {
        recipe: future.result() for recipe, future in futures.items() if not future.exception()
    }

    hash_of = {
        recipe: hash_of_tokens(identity, run.plan) for recipe, identity in identities.items()
    }

    def hashes(side: _SideCode) -> set[str]:
        return {hash_of[recipe] for recipe in side.code.recipes if recipe in hash_of}

    for pair in pairs:
        shared = hashes(pair.base) & hashes(pair.change)
        for side in pair:
            side.builds = [
                run.builder.build(recipe)
                for recipe in side.code.recipes
                if hash_of.get(recipe) not in shared
            ]
    yield [build for pair in pairs for side in pair for build in side.builds]
    return {name for identity in identities.values() for name in identity.files}


def _compare_target(run: GeneratorRun, target: Target, pair: _Pair, outcome: Outcome) -> str:
    """Add one target's comparison to the outcome, and return its part of the summary."""
    assert outcome.comparison
    if any(side.error(target.name) for side in pair):
        return _report_missing_code(run, target.name, pair, outcome)
    if unread := [f"the {code.side}: {code.why_not_read}" for code in pair if code.why_not_read]:
        outcome.comparison.not_covered.append(
            f"machine code was not compared ({'; '.join(unread)})"
        )
        return f"machine code for {target.name} is in .kpack archives and was not read"

    # Use one disassembler for both sides, since two might print an instruction differently.
    compiler = target.toolchain.compiler
    kernels = compare_kernels(pair.base.kernels(compiler), pair.change.kernels(compiler))
    if not kernels:
        outcome.error(run.cases, f"neither side has a kernel for {target.name}")
    code = ComparedTarget(target.name, [kernel for kernel in kernels if cases_of(kernel, run)])
    for kernel in code.kernels:
        if kernel.status == "emptied":
            outcome.error(cases_of(kernel, run), f"{kernel.title} became empty on {target.name}")
    outcome.comparison.code.append(code)
    return code.summary


def _report_missing_code(run: GeneratorRun, target: str, pair: _Pair, outcome: Outcome) -> str:
    """Record that a side has no code for the target, and return that part of the summary.

    It fails the items, except where the base alone is to blame: the user did not name this target,
    or the change adds it to a built library. Then the target is only reported as not covered.
    """
    comparison = outcome.comparison
    assert comparison
    base_error = pair.base.error(target)
    is_named_by_user = not run.plan.amd_targets
    is_new_target = pair.base.why_missing and not pair.change.error(target)
    if base_error and (is_new_target or not is_named_by_user):
        if pair.base.why_missing:
            comparison.not_covered.append(f"the base has no code for {target}")
        else:
            name = run.generator.name
            comparison.not_covered.append(f"the base does not build {name} for {target}")
            comparison.skipped_targets.append(target)
        return first_line(base_error)

    failed = [side for side in pair if side.error(target)]
    unbuilt = {side.side for side in failed if not side.why_missing}
    comparison.unbuilt = sorted({*comparison.unbuilt, *unbuilt})
    errors = [side.error(target) for side in failed]
    outcome.error(run.cases, "\n".join(errors))
    return "; ".join(map(first_line, errors))


def cases_of(kernel: ComparedKernel, run: GeneratorRun) -> list[Case]:
    """Return the selected cases that use a kernel. A seeding kernel, say, is used by all."""
    if any(case.name == kernel.case for case in run.generator.cases):
        return [case for case in run.cases if case.name == kernel.case]
    return list(run.cases)


def _pair_for(run: GeneratorRun, target: Target) -> _Pair:
    name = run.generator.name
    change_plan = run.plan.for_target(target)
    base_plan = change_plan.for_base()
    if base_plan.subject.lacks_generator(run.generator, change_plan.subject):
        base = _SideCode(Side.BASE)
    else:
        base = _code_of(Side.BASE, base_plan, name)
    return _Pair(base, _code_of(Side.CHANGE, change_plan, name))


def _code_of(side: Side, plan: Plan, generator: str) -> _SideCode:
    config = config_of(side, plan, generator)
    try:
        return _SideCode(side, plan.subject.candidates(generator, plan.target).machine_code(config))
    except CodeNotReadError as error:
        return _SideCode(side, why_not_read=str(error))
    except TuneError as error:
        return _SideCode(side, why_missing=str(error))
