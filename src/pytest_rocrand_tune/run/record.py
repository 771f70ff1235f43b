"""Records the conditions of a run, its checks and its kernels' resources in a result."""

from collections.abc import Collection, Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from typing import cast

from ..machine_code.names import parse_signatures
from ..model.config import Config
from ..model.result import FORMAT, KernelResources, Result
from ..platforms.resources import Resources, parse_resources, worst_of
from ..results.store import declaration_of
from ..subjects.candidates import Candidate
from ..subjects.freshness import store_identity
from .generator_run import CheckReport, GeneratorRun
from .outcome import Outcome


def own_version() -> str:
    return version("pytest-rocrand-tune")


def blank_result(run: GeneratorRun) -> Result:
    """Return a result that holds the conditions of the run, with nothing measured or chosen."""
    plan, generator = run.plan, run.generator
    _, device, toolchain = plan.target
    result = Result(
        format=FORMAT,
        generator=generator.name,
        arch=device.arch,
        kernels=plan.subject.name,
        chosen=None,
        validated=False,
        complete=len(run.cases) == len(generator.cases),
        default=plan.default(generator).as_dict(),
        warnings=list(run.warnings),
        device={
            "name": device.name,
            "compute_units": device.compute_units,
            "wave_size": device.wave_size,
            "driver": device.driver,
        },
        compiler={
            "path": toolchain.compiler,
            "version": toolchain.version,
            "flags": list(toolchain.flags),
        },
        seed=plan.settings.seed,
        options=plan.settings.as_json() | {"size": max(plan.sizes), "timeout": plan.timeout},
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        seconds={name: round(seconds, 3) for name, seconds in run.seconds.items()},
        version=own_version(),
        configs=[],
        validations=[],
    )
    store_identity(result, plan.subject, plan.target, run.files_read())
    if generator.declared_in or generator.quasi:
        result["declaration"] = declaration_of(generator)
    if plan.commit:
        result["commit"] = plan.commit
    return result


def record_checks(outcome: Outcome, report: CheckReport) -> None:
    """Add a report's failures to the outcome, and its checks to the outcome's result.

    The checks are merged with any that the result already has for the same config.
    """
    result = outcome.result
    assert result
    for case, failure in report.failures.items():
        outcome.fail([case], failure.report)
    outcome.note(report.known_issues)
    if report.digests:
        result["digests"] = report.digests

    new = report.validation
    if report.candidate.ordering == "default":
        existing = result.get("default_ordering")
        if not existing:
            result["default_ordering"] = new
    else:
        validations = result["validations"]
        existing = next((old for old in validations if old["config"] == new["config"]), None)
        if not existing and report.checks:
            validations.append(new)
    if existing:
        for case_name, checks in new["cases"].items():
            existing["cases"].setdefault(case_name, []).extend(checks)


def resources_of(run: GeneratorRun, built: Iterable[Candidate]) -> list[KernelResources]:
    """Return the registers and memory that the compiler reports for each variant of `built`.

    The list is empty on the CPU, where the compiler reports none.
    """
    resources = []
    variants = {candidate.compiled_in: candidate for candidate in built}
    for values, candidate in sorted(variants.items()):
        if worst := worst_of(_kernels_of(run, candidate).values()):
            resources.append(cast("KernelResources", {"variant": dict(values), **asdict(worst)}))
    return resources


def spills_by_case(run: GeneratorRun, built: Candidate) -> dict[str, int]:
    """Return the bytes per thread that each case's kernels spill, for the cases that spill any."""
    kernels = {name: usage for name, usage in _kernels_of(run, built).items() if usage.spills}
    spills: dict[str, int] = {}
    for signature, usage in zip(parse_signatures(list(kernels)), kernels.values(), strict=True):
        if case := signature.name.case:
            spills[case] = max(spills.get(case, 0), usage.spilled_bytes)
    return spills


def _kernels_of(run: GeneratorRun, candidate: Candidate) -> dict[str, Resources]:
    """Return the resources of a candidate's kernels by mangled name. A failed build has none."""
    (build,) = run.build(candidate)
    if build.exception():
        return {}
    kernels = parse_resources(build.result().output.read_text())
    # A library may hold kernels for several thread counts, and kernels that only seed. The
    # relevant ones have this variant's thread count as a mangled template argument.
    mangled_threads = f"Lj{candidate.config.threads}E"
    relevant = {name: usage for name, usage in kernels.items() if mangled_threads in name}
    return relevant or kernels


def record_resources(result: Result, run: GeneratorRun, tried: Collection[Candidate]) -> None:
    """Store the resources of each variant, and warn if the recommended one spills registers."""
    if resources := resources_of(run, tried):
        result["resources"] = resources
        for candidate in tried:
            if (config := candidate.config.as_dict()) == result["chosen"]:
                result["case_spills"] = {"config": config, "cases": spills_by_case(run, candidate)}
    for usage in resources:
        chosen = result["chosen"]
        if chosen and usage["spilled_bytes"] and usage["variant"].items() <= chosen.items():
            warning = (
                f"{result['generator']}: at {Config.from_dict(chosen)} a kernel spills "
                f"{usage['spilled_bytes']} bytes of registers per thread, so its speed may "
                "differ with another compiler."
            )
            result["warnings"].append(warning)
            result.setdefault("choice_warnings", []).append(warning)
