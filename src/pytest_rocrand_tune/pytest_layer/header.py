"""The first lines of a run."""

from collections.abc import Iterator

from ..build.kernels import is_current
from ..model.workload import size_name
from ..modes.plan import Plan


def header(plan: Plan) -> Iterator[str]:
    settings, device, subject = plan.settings, plan.device, plan.subject
    why = (
        f" ({device.why_no_gpu or 'no GPU was found'})" if plan.on_cpu and not settings.arch else ""
    )
    units = (
        f"{device.compute_units} cores" if plan.on_cpu else f"{device.compute_units} compute units"
    )
    wave = "" if plan.on_cpu else f", wave size {device.wave_size}"
    base = f" {plan.base.name}" if plan.base else ""
    mode = settings.mode.replace("_", "-")
    yield f"rocrand-tune: {mode}{base} for {', '.join(plan.targets)}{why}"
    yield f"device: {device.name}; {units}{wave}"
    compilers = (f"{x.compiler}; {x.version}" for _, x in plan.targets.values())
    yield f"compiler: {' and '.join(dict.fromkeys(compilers))}"
    yield f"kernels: {subject.description}"
    lists = [("threads", settings.threads), ("blocks", settings.blocks), *settings.param]
    named = [f"{name} {','.join(map(str, values))}" for name, values in lists if values]
    if settings.mode in ("validate_only", "compare_to"):
        yield f"space: {'; '.join(named) or 'the incumbent config'}"
    else:
        sizes = ", ".join(map(size_name, plan.sizes))
        search = f"{settings.effort} effort; {settings.strategy} search; calls of {sizes}"
        yield f"space: {'; '.join([settings.space, *named, search])}"
    if settings.kernels and not is_current(settings.kernels):
        yield f"note: {settings.kernels} is from another version, so only its bundled/ is used"
