"""A generator's result, from the conditions of the run and what was measured."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version

from ..build.identity import digest_of_all
from ..model.result import FORMAT, Result
from ..model.workload import Case
from ..results.declared import declaration_of
from .log import Log
from .plan import Plan
from .variants import Variants


def own_version() -> str:
    return version("pytest-rocrand-tune")


def blank_result(plan: Plan, variants: Variants, cases: Sequence[Case], log: Log) -> Result:
    """The conditions of the run, with nothing measured or chosen."""
    generator, device, toolchain = variants.generator, plan.device, plan.toolchain
    sources = variants.sources()
    result = Result(
        format=FORMAT,
        generator=generator.name,
        arch=device.arch,
        kernels=plan.subject.name,
        chosen=None,
        validated=False,
        complete=len(cases) == len(generator.cases),
        default=plan.default(generator).as_dict(),
        warnings=list(log.warnings),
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
        sources=sources,
        source_hash=digest_of_all(sources),
        seed=plan.settings.seed,
        options=plan.settings.as_json() | {"size": max(plan.sizes), "timeout": plan.timeout},
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        seconds={name: round(seconds, 3) for name, seconds in log.seconds.items()},
        version=own_version(),
        configs=[],
    )
    if generator.declared_in or generator.quasi:
        result["declaration"] = declaration_of(generator)
    if plan.commit:
        result["commit"] = plan.commit
    return result
