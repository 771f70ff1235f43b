"""Runs --compile-only for one generator: builds it for each target and reads its kernels' needs."""

import sys
from dataclasses import replace
from pathlib import Path

from ..build.diagnostics import BuildError
from ..model import formatting as text
from ..model.config import Config
from ..model.errors import TuneError
from ..programs import run_program
from ..run.generator_run import GeneratorRun
from ..run.outcome import Outcome, first_line
from ..run.preflight import SourceError, require_builds, require_support, start_library_sources
from ..run.record import resources_of
from ..run.scheduler import Task
from ..run.search_builds import SearchBuilds
from ..subjects.candidates import BuildCheck, Candidate, Launches


def compile_only(run: GeneratorRun) -> Task[Outcome]:
    """Build the generator for every target. A target that fails does not stop the others."""
    plan, generator = run.plan, run.generator
    if problems := plan.subject.problems(generator):
        raise TuneError("\n".join(problem.text for problem in problems))
    outcome = Outcome(generator.name)
    summaries = []
    for target in plan.targets:
        target_run = replace(run, plan=replace(plan, targets=(target,)))
        try:
            summaries.append((yield from _build_for_target(target_run, outcome)))
        except TuneError as error:
            if isinstance(error, SourceError) and len(plan.targets) == 1:
                raise  # The harness reports it once for all generators.
            outcome.fail(generator.cases, str(error))
            summaries.append(first_line(error))
    outcome.summary = "; ".join(summaries)
    return outcome


def _build_for_target(run: GeneratorRun, outcome: Outcome) -> Task[str]:
    """Build the variants and the subject's own code, and return a summary or raise TuneError."""
    target = run.plan.target
    if launches := run.candidates.launches():
        outcome.launches.append(launches)
        return _describe_built_library(launches)

    driver = run.build_driver()
    sources = start_library_sources(run.builder, run.candidates)
    checks = run.candidates.build_checks()
    check_builds = [run.builder.build(check.recipe) for check in checks]
    search = SearchBuilds(run)
    configs, fixed = _variants(run)
    search_builds = search.start(configs)
    yield from require_builds(run.builder, sources)
    yield search_builds
    # A config whose shared build has failed now gets a build of its own.
    tunable = [search.candidate(config) for config in configs]
    variants = dict(zip(run.build(*tunable, *fixed), [*tunable, *fixed], strict=True))
    yield [driver, *variants, *check_builds]

    if isinstance(error := driver.exception(), BuildError):
        raise TuneError(f"the driver does not build for {target.name}: {error}")
    errors = [
        f"{candidate.config}: {build.exception()}"
        for build, candidate in variants.items()
        if build.exception()
    ]
    check_failures = yield from _failures_of(run, checks, outcome)
    if errors or check_failures:
        yield from require_support(run, run.candidates.adapters())
    if errors:
        raise TuneError(
            f"{len(errors)} of {len(variants)} variants of {run.generator.name} do not build for "
            f"{target.name}. At {errors[0]}"
        )
    if check_failures:
        raise TuneError("\n".join(check_failures))

    outcome.resources[target.name] = resources_of(run, tunable)
    built = text.count(len(variants), "variant") if variants else "its interfaces"
    if how_far := target.toolchain.stops_early:
        return f"{built} compiled for {target.name} {how_far}"
    return f"{built} compiled and linked for {target.name}"


def _describe_built_library(launches: Launches) -> str:
    if launches.has_code is None:
        return f"any code for {launches.target} is in .kpack archives and was not read"
    return f"it holds {'code' if launches.has_code else 'no code'} for {launches.target}"


def _variants(run: GeneratorRun) -> tuple[list[Config], list[Candidate]]:
    """Return the configs that a search would build, and one candidate with its blocks fixed."""
    plan, generator = run.plan, run.generator
    if generator.quasi:
        return [], []
    references = plan.references(generator)
    configs = plan.configs(plan.space(generator), generator)[: plan.settings.max_fevals]
    return configs + references, [run.candidates.fixed(config) for config in references[-1:]]


def _failures_of(run: GeneratorRun, checks: list[BuildCheck], outcome: Outcome) -> Task[list[str]]:
    """Return a report for each cause of a failed check. One cause can break several builds."""
    reports: dict[str, str] = {}
    for check in checks:
        if cause := (yield from _cause_of_failure(run, check, outcome)):
            reports.setdefault(first_line(cause), f"{check.failure}: {cause}")
    return list(reports.values())


def _cause_of_failure(run: GeneratorRun, check: BuildCheck, outcome: Outcome) -> Task[str]:
    """Return why a finished check failed, or "" if it passed or only met a known issue."""
    build = run.builder.build(check.recipe)
    error = build.exception()
    if error and check.known:
        known_issue, workaround = check.known
        workaround_build = run.builder.build(workaround, urgent=True)
        yield [workaround_build]
        error = workaround_build.exception()
        if not error:
            text = run.plan.subject.with_release(f"known issue: {known_issue.text}")
            outcome.note({case.name: [text] for case in run.cases})
            return ""
    if error:
        return str(error)
    return _run_report(build.result().product) if check.reports else ""


def _run_report(library: Path) -> str:
    """Return what the library's `tune_report` prints. It is user code, so it gets a process."""
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).tune_report()"
    try:
        done = run_program([sys.executable, "-I", "-S", "-c", script, library], seconds=60)
    except TuneError:
        return "the check did not end within a minute"
    if done.returncode:
        return f"the check ended with status {done.returncode}: {done.stderr.strip()[-300:]}"
    return "; ".join(done.stdout.splitlines())
