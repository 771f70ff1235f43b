"""--compare-to with --compile-only for one generator: is each kernel's machine code the same?"""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from ..build.builder import Build
from ..machine_code.kernels import CodeOfTarget, Compared, Kernel, compare_kernels, read_kernels
from ..model.errors import TuneError
from ..model.workload import Case
from ..run.generator_run import GeneratorRun
from ..run.outcome import Comparison, Outcome, first_line
from ..run.plan import Plan
from ..run.scheduler import Task
from ..subjects.candidates import Code, Target
from .compare import config_of
from .coverage import names_to_account_for


@dataclass
class _Side:
    """The base or the change, for one target."""

    name: str
    code: Code = field(default_factory=lambda: Code([]))
    lack: str = ""  # why a built library has no code
    builds: list[Future[Build]] = field(default_factory=list)  # of what the other side lacks

    def error(self, target: str) -> str:
        failure = next(filter(None, (build.exception() for build in self.builds)), None)
        return f"the {self.name} does not build for {target}: {failure}" if failure else self.lack

    def kernels(self, compiler: str) -> list[Kernel]:
        built = (build.result() for build in self.builds)
        each = [read_kernels(x.product.read_bytes(), compiler, x.output.read_text()) for x in built]
        each += (read_kernels(product, compiler) for product in self.code.built)
        return list({kernel.mangled: kernel for kernels in each for kernel in kernels}.values())


def compare_code(generator_run: GeneratorRun, targets: Sequence[Target]) -> Task[Outcome]:
    """Only a build that fails, or a kernel that became empty, fails an item."""
    found = Comparison(device="", is_changed=False, has_run=False)
    outcome = Outcome(generator_run.generator.name, comparison=found)
    sides = {target: _sides(generator_run, target) for target in targets}
    recipes = [x for side in (0, 1) for pair in sides.values() for x in pair[side].code.recipes]
    asked = {recipe: generator_run.builder.identify(recipe) for recipe in recipes}
    yield list(asked.values())

    # Equal recipes give equal code. One that cannot be identified is built, for its error.
    known = {recipe: x.result() for recipe, x in asked.items() if not x.exception()}
    read = {name for identity in known.values() for name in identity.files}
    found.files_read = names_to_account_for(generator_run.plan, read)
    for pair in sides.values():
        old, new = ({known[x].hash for x in side.code.recipes if x in known} for side in pair)
        for side in pair:
            changed = (
                x for x in side.code.recipes if x not in known or known[x].hash not in old & new
            )
            side.builds = [generator_run.builder.build(recipe) for recipe in changed]
    yield [build for pair in sides.values() for side in pair for build in side.builds]

    summaries = [
        _compare(generator_run, target, pair, outcome)
        for target, pair in sides.items()
        if any(side.builds or side.code.built or side.lack for side in pair)
    ]
    found.is_changed = bool(summaries)
    for target in () if generator_run.plan.amd_targets else targets:
        launches = generator_run.plan.subject.candidates(
            generator_run.generator.name, target
        ).launches()
        outcome.launches += filter(None, [launches])
    outcome.summary = "; ".join(summaries) or "unchanged"
    return outcome


def _compare(
    generator_run: GeneratorRun, target: Target, sides: tuple[_Side, _Side], outcome: Outcome
) -> str:
    """Adds one target to the outcome, and gives its part of the summary."""
    base, found = sides[0], outcome.comparison
    assert found
    errors = {side.name: error for side in sides if (error := side.error(target.name))}
    is_asked_for = not generator_run.plan.amd_targets
    if "base" in errors and (not is_asked_for or (base.lack and "change" not in errors)):
        lack = "has no code" if base.lack else f"does not build {generator_run.generator.name}"
        found.not_covered.append(f"the base {lack} for {target.name}")
        return first_line(errors["base"])
    if errors:
        found.unbuilt = sorted(
            {*found.unbuilt, *(x.name for x in sides if x.name in errors and not x.lack)}
        )
        outcome.error(generator_run.cases, "\n".join(errors.values()))
        return "; ".join(map(first_line, errors.values()))

    # One disassembler serves both, since two might write one instruction in two ways.
    kernels = compare_kernels(*(side.kernels(target.toolchain.compiler) for side in sides))
    code = CodeOfTarget(target.name, [x for x in kernels if cases_of(x, generator_run)])
    if not kernels:
        outcome.error(generator_run.cases, f"neither side has a kernel for {target.name}")
    for kernel in (x for x in code.kernels if x.status == "emptied"):
        outcome.error(
            cases_of(kernel, generator_run), f"{kernel.title} became empty on {target.name}"
        )
    found.code.append(code)
    return code.summary


def cases_of(kernel: Compared, generator_run: GeneratorRun) -> list[Case]:
    """The selected cases that a kernel serves. One that names none, as for seeding, serves all."""
    names_one = kernel.case in (case.name for case in generator_run.generator.cases)
    return [case for case in generator_run.cases if case.name == kernel.case or not names_one]


def _sides(generator_run: GeneratorRun, target: Target) -> tuple[_Side, _Side]:
    change = generator_run.plan.for_target(target)
    base, name = change.of_base(), generator_run.generator.name
    is_new = base.subject.lacks_generator(generator_run.generator, change.subject)
    return _Side("base") if is_new else _side("base", base, name), _side("change", change, name)


def _side(side: str, plan: Plan, name: str) -> _Side:
    config = config_of(side, plan, name)
    try:
        return _Side(side, plan.subject.candidates(name, plan.target).machine_code(config))
    except TuneError as error:
        return _Side(side, lack=str(error))
