"""--compare-to with --compile-only for one generator: is each kernel's machine code the same?"""

from collections.abc import Sequence
from dataclasses import replace

from ..build.builder import Build
from ..build.recipe import Recipe
from ..machine_code.kernels import CodeOfTarget, Compared, Kernel, compare_kernels, read_kernels
from ..model.errors import TuneError
from ..model.workload import Case
from ..subjects.candidates import Target
from .bench import Bench
from .coverage import names_to_account_for
from .outcome import Comparison, Outcome, first_line
from .plan import Plan
from .scheduler import Steps

_SIDES = ("base", "change")


def compare_code(bench: Bench, targets: Sequence[Target]) -> Steps[Outcome]:
    """Only a build that fails, or a kernel that became empty, fails an item."""
    found = Comparison(device="", is_changed=False, has_run=False)
    outcome = Outcome(bench.generator.name, comparison=found)
    recipes = {target.name: _recipes(bench, target) for target in targets}
    asked = {x: bench.builder.identify(x) for sides in recipes.values() for xs in sides for x in xs}
    yield list(asked.values())

    # Equal recipes give equal code. One that cannot be identified is built, for its error.
    known = {recipe: x.result() for recipe, x in asked.items() if not x.exception()}
    read = {name for identity in known.values() for name in identity.files}
    found.files_read = names_to_account_for(bench.plan, read)
    builds = {}
    for target, (old, new) in recipes.items():
        hashes = [[known[x].hash for x in side if x in known] for side in (old, new)]
        if hashes[0] != hashes[1] or not known.keys() >= {*old, *new}:
            builds[target] = [[bench.builder.build(x) for x in side] for side in (old, new)]
    yield [build for sides in builds.values() for side in sides for build in side]

    summaries: list[str] = []
    for target, sides in builds.items():
        found.is_changed = True
        errors = {
            name: f"the {name} does not build for {target}: {build.exception()}"
            for name, side in zip(_SIDES, sides, strict=True)
            for build in side
            if build.exception()
        }
        summaries += map(first_line, errors.values())
        if "base" in errors and bench.plan.amd_targets:  # nobody asked for this target
            name = bench.generator.name
            found.not_judged.append(f"the base's {name} does not build for {target}")
            continue
        if errors:
            found.unbuilt = sorted({*found.unbuilt, *errors})
            _fail(outcome, bench.cases, "\n".join(errors.values()))
            continue
        kernels = compare_kernels(*(_kernels([x.result() for x in side]) for side in sides))
        code = CodeOfTarget(target, [x for x in kernels if cases_of(x, bench)])
        if not code.kernels:
            _fail(outcome, bench.cases, f"neither side has a kernel for {target}")
        for kernel in (x for x in code.kernels if x.status == "emptied"):
            _fail(outcome, cases_of(kernel, bench), f"{kernel.title} became empty on {target}")
        found.code.append(code)
        summaries.append(code.summary)
    outcome.summary = "; ".join(summaries) or "unchanged"
    return outcome


def cases_of(kernel: Compared, bench: Bench) -> list[Case]:
    """The selected cases that a kernel serves. One that names none, as for seeding, serves all."""
    names_one = kernel.case in (case.name for case in bench.generator.cases)
    return [case for case in bench.cases if case.name == kernel.case or not names_one]


def _recipes(bench: Bench, target: Target) -> tuple[list[Recipe], list[Recipe]]:
    """For the machine code of the base, and of the change."""
    change = bench.plan.for_target(target)
    base, name = change.of_base(), bench.generator.name
    is_new = base.subject.lacks(bench.generator, change.subject)
    return [] if is_new else _recipes_of("base", base, name), _recipes_of("change", change, name)


def _recipes_of(side: str, plan: Plan, name: str) -> list[Recipe]:
    candidates = plan.subject.candidates(name, plan.target)
    try:
        config = plan.incumbent(plan.subject.generators[name])
    except TuneError as error:
        raise TuneError(f"the {side} has a header that cannot be read: {error}") from error
    recipes = candidates.own_sources() or [x.recipe for x in candidates.shipped(config)]
    return [
        replace(
            recipe,
            name=f"the machine code of {recipe.name} for {plan.target.name}",
            toolchain=replace(recipe.toolchain, link_flags=recipe.toolchain.machine_code_flags),
            product="library",
        )
        for recipe in dict.fromkeys(recipes)
    ]


def _kernels(builds: Sequence[Build]) -> list[Kernel]:
    each = (read_kernels(x.product.read_bytes(), x.output.read_text()) for x in builds)
    return list({kernel.mangled: kernel for kernels in each for kernel in kernels}.values())


def _fail(outcome: Outcome, cases: Sequence[Case], report: str) -> None:
    assert outcome.comparison
    outcome.fail(cases, report)
    for case in cases:
        outcome.comparison.errors.setdefault(case.name, report)
