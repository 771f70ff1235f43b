"""--compile-only for one generator: does it build for each target, and what do its kernels need?"""

import sys
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

from ..build.builder import Build
from ..build.compilation import BuildError
from ..model.config import Config
from ..model.errors import TuneError
from ..programs import run_program
from ..run.generator_run import GeneratorRun
from ..run.outcome import Outcome, first_line
from ..run.record import resources_of
from ..run.scheduler import Task
from ..run.search_builds import SearchBuilds
from ..subjects.candidates import BuildCheck, Candidate


def compile_only(generator_run: GeneratorRun) -> Task[Outcome]:
    """A target that fails does not keep the others from being built."""
    plan, generator = generator_run.plan, generator_run.generator
    if problems := plan.subject.problems(generator):
        raise TuneError("\n".join(fault.text for fault in problems))
    outcome, summaries = Outcome(generator.name), []
    for target in plan.targets:
        try:
            summary = yield from _build(
                replace(generator_run, plan=replace(plan, targets=(target,))), outcome
            )
        except TuneError as error:
            outcome.fail(generator.cases, str(error))
            summary = first_line(error)
        summaries.append(summary)
    outcome.summary = "; ".join(summaries)
    return outcome


def _build(generator_run: GeneratorRun, outcome: Outcome) -> Task[str]:
    """Every variant of the space, or of as many configs as --tune-max-fevals allows."""
    plan, generator, target = generator_run.plan, generator_run.generator, generator_run.plan.target
    if launches := generator_run.candidates.launches():  # it is built already
        outcome.launches.append(launches)
        return f"it holds {'code' if launches.has_code else 'no code'} for {target.name}"
    driver, search = generator_run.build_driver(), SearchBuilds(generator_run)
    checks = {
        x: generator_run.builder.build(x.recipe) for x in generator_run.candidates.build_checks()
    }
    configs: list[Config] = []
    whole: list[Candidate] = []
    if not generator.quasi:
        references = plan.references(generator)
        configs = plan.configs(plan.space(generator), generator)[: plan.settings.max_fevals]
        configs, whole = (
            configs + references,
            [generator_run.candidates.fixed(x) for x in references[-1:]],
        )
    yield search.start(configs)
    tunable = [search.candidate(config) for config in configs]
    builds = dict(zip(generator_run.build(*tunable, *whole), [*tunable, *whole], strict=True))
    yield [driver, *builds, *checks.values()]

    if isinstance(error := driver.exception(), BuildError):
        raise TuneError(f"the driver does not build for {target.name}: {error}")
    if errors := [
        f"{x.config}: {build.exception()}" for build, x in builds.items() if build.exception()
    ]:
        raise TuneError(
            f"{len(errors)} of {len(builds)} variants of {generator.name} do not build for "
            f"{target.name}. At {errors[0]}"
        )
    problems: dict[str, str] = {}  # one cause can break several builds, and is told once
    for check, build in checks.items():
        if cause := (yield from _cause_of_failure(generator_run, check, build, outcome)):
            problems.setdefault(first_line(cause), f"{check.failure}: {cause}")
    if problems:
        raise TuneError("\n".join(problems.values()))
    outcome.resources[target.name] = resources_of(generator_run, tunable)
    how_far = target.toolchain.stops_early
    done = f"for {target.name} {how_far}" if how_far else f"and linked for {target.name}"
    return f"{f'{len(builds)} variants' if builds else 'its interfaces'} are compiled {done}"


def _cause_of_failure(
    generator_run: GeneratorRun, check: BuildCheck, build: Future[Build], outcome: Outcome
) -> Task[str]:
    """Empty if the check passes. A known finding is noted in the outcome."""
    if (error := build.exception()) and check.known:
        finding, excuse = check.known
        yield [excusing := generator_run.builder.build(excuse, urgent=True)]
        if not (error := excusing.exception()):
            text = generator_run.plan.subject.with_release(f"known finding: {finding.text}")
            outcome.note({case.name: [text] for case in generator_run.cases})
            return ""
    if error:
        return str(error)
    return _report(build.result().product) if check.reports else ""


def _report(library: Path) -> str:
    """It runs the user's code, so it gets a process of its own."""
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).tune_report()"
    try:
        done = run_program([sys.executable, "-I", "-S", "-c", script, library], seconds=60)
    except TuneError:
        return "the check did not end within a minute"
    if done.returncode:
        return f"the check ended with status {done.returncode}: {done.stderr.strip()[-300:]}"
    return "; ".join(done.stdout.splitlines())
