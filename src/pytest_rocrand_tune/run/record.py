"""A generator's result: the conditions of the run, its checks, its times and its choice."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from typing import cast

from ..model.config import Config
from ..model.result import FORMAT, KernelResources, Result
from ..platforms.resources import parse_resources, worst_of
from ..results.store import declaration_of
from ..subjects.candidates import Candidate
from ..subjects.freshness import store_identity
from .generator_run import CheckReport, GeneratorRun
from .outcome import Outcome


def own_version() -> str:
    return version("pytest-rocrand-tune")


def blank_result(generator_run: GeneratorRun) -> Result:
    """The conditions of the run, with nothing measured or chosen."""
    plan, generator = generator_run.plan, generator_run.generator
    _, device, toolchain = plan.target
    result = Result(
        format=FORMAT,
        generator=generator.name,
        arch=device.arch,
        kernels=plan.subject.name,
        chosen=None,
        validated=False,
        complete=len(generator_run.cases) == len(generator.cases),
        default=plan.default(generator).as_dict(),
        warnings=list(generator_run.warnings),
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
        seconds={name: round(seconds, 3) for name, seconds in generator_run.seconds.items()},
        version=own_version(),
        configs=[],
        validations=[],
    )
    store_identity(result, plan.subject, plan.target, generator_run.files_read())
    if generator.declared_in or generator.quasi:
        result["declaration"] = declaration_of(generator)
    if plan.commit:
        result["commit"] = plan.commit
    return result


def record_verdict(outcome: Outcome, verdict: CheckReport) -> None:
    """Adds it to the items and to the result, beside any other checks of the same config."""
    result = outcome.result
    assert result
    for case, failure in verdict.failures.items():
        outcome.fail([case], failure.report)
    outcome.note(verdict.known_issues)
    if verdict.digests:
        result["digests"] = verdict.digests
    new = verdict.validation
    if verdict.candidate.ordering == "default":
        old = result.setdefault("default_ordering", new)
    else:
        old = next((x for x in result["validations"] if x["config"] == new["config"]), new)
        result["validations"] += [new] if old is new and verdict.checks else []
    for name, checks in new["cases"].items() if old is not new else ():
        old["cases"].setdefault(name, []).extend(checks)


def resources_of(generator_run: GeneratorRun, built: Iterable[Candidate]) -> list[KernelResources]:
    """What the compiler reported for each variant of these candidates. Empty on the CPU."""
    found = []
    for values, candidate in sorted({x.compiled_in: x for x in built}.items()):
        if (build := generator_run.build(candidate)[0]).exception():
            continue
        kernels = parse_resources(build.result().output.read_text())
        # A library may hold several numbers of threads, and has kernels that only seed.
        own = [x for name, x in kernels.items() if f"Lj{candidate.config.threads}E" in name]
        if worst := worst_of(own or kernels.values()):
            found.append(cast("KernelResources", {"variant": dict(values), **asdict(worst)}))
    return found


def record_resources(
    result: Result, generator_run: GeneratorRun, tried: Iterable[Candidate]
) -> None:
    """Also warns of a choice that spills."""
    if resources := resources_of(generator_run, tried):
        result["resources"] = resources
    for found in resources:
        chosen = result["chosen"]
        if chosen and found["spilled_bytes"] and found["variant"].items() <= chosen.items():
            result["warnings"].append(
                f"{result['generator']}: at {Config.from_dict(chosen)} a kernel spills "
                f"{found['spilled_bytes']} bytes of registers a thread, so its speed may change "
                "much with the compiler."
            )
