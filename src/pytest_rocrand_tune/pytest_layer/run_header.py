"""Writes the first lines of a run, which say what is tested, on which device, and how."""

from collections.abc import Iterator
from typing import NamedTuple

from ..model.workload import size_name
from ..options.settings import Settings
from ..platforms.device import Device, assumed_device
from ..run.plan import Plan


class HeaderLine(NamedTuple):
    """One line of the header."""

    text: str
    is_essential: bool = False  # An essential line is printed even under -q.


def describe_plan(plan: Plan) -> Iterator[HeaderLine]:
    """Yield the header of a run that builds kernels."""
    yield HeaderLine(f"rocrand-tune: {_job(plan)}", is_essential=True)
    yield HeaderLine(f"device: {_device(plan.device)}", is_essential=True)
    yield HeaderLine(f"compiler: {_compilers(plan)}")
    if plan.settings.base_compiler:
        yield HeaderLine(f"base compiler: {plan.for_base().target.toolchain.version}")
    yield HeaderLine(f"kernels: {plan.subject.description}", is_essential=True)
    if plan.base and not plan.base.subject.has_source:
        yield HeaderLine(f"base: {plan.base.subject.description}")
    if plan.has_source:
        yield from _configs_and_workload(plan)


def describe_replay(settings: Settings) -> HeaderLine:
    """Return the header of a run with --tune-replay."""
    text = f"rocrand-tune: {settings.strategy} search, replayed on the results in {settings.replay}"
    return HeaderLine(text, is_essential=True)


def _job(plan: Plan) -> str:
    """Describe the mode and the targets."""
    base = plan.base.name if plan.base else ""
    action = {
        "tune": "tuning for",
        "validate_only": "validating on",
        "compile_only": "compiling for",
        "compare_to": f"comparing with {base} on",
        "compare_code": f"comparing machine code with {base} for",
    }[plan.settings.mode]
    text = f"{action} {', '.join(target.name for target in plan.targets)}"
    if plan.device.is_emulated:
        text += ", emulated"
    elif plan.on_cpu and not plan.settings.arch:
        text += f" ({plan.device.why_no_gpu or 'no GPU was found'})"
    if plan.amd_targets:
        names = ", ".join(target.name for target in plan.amd_targets)
        text += f"; also comparing the device code for {names}"
    return text


def _device(device: Device) -> str:
    if device.platform == "cpu":
        return f"{device.name}; {device.compute_units} cores"
    size = f"{device.compute_units} compute units, wave size {device.wave_size}"
    if device == assumed_device(device.arch):
        return f"no GPU is needed to compile; assuming {size}"
    return f"{device.name}; {size}"


def _compilers(plan: Plan) -> str:
    toolchains = [target.toolchain for target in plan.targets]
    descriptions = [f"{toolchain.compiler}; {toolchain.version}" for toolchain in toolchains]
    return " and ".join(dict.fromkeys(descriptions))


def _configs_and_workload(plan: Plan) -> Iterator[HeaderLine]:
    """Yield the lines that say which configs are used and, for a search, how they are timed."""
    settings = plan.settings
    options = [("threads", settings.threads), ("blocks", settings.blocks), *settings.param]
    named = [f"{name} {','.join(map(str, values))}" for name, values in options if values]
    if settings.mode == "validate_only" or plan.base:
        yield HeaderLine(f"configs: {'; '.join(named) or 'the current config of each generator'}")
        return
    yield HeaderLine(f"search space: {'; '.join([settings.space, *named])}")
    if settings.mode == "tune":
        sizes = ", ".join(map(size_name, plan.sizes))
        yield HeaderLine(f"search: {settings.strategy}; {settings.effort} effort; calls of {sizes}")
