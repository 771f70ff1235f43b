"""Makes a run's plan from the settings and the machine, and refuses bad input on the way."""

import difflib
import functools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from ..build.parameters import IncludedCode
from ..model.arch import without_features
from ..model.errors import TuneError, suggestion
from ..model.generator import Registry
from ..model.workload import CASES, DISTRIBUTIONS, TYPES
from ..options.settings import Settings
from ..platforms.device import Device, assumed_device
from ..platforms.discovery import choose_devices
from ..platforms.emulation.toolchain import emulated_device
from ..platforms.sensors import TemperatureWindow
from ..subjects.base import ComparisonBase
from ..subjects.candidates import Target
from ..subjects.subject import Subject
from .plan import Plan, amd_compiler_or_none, make_target

_AMD_NOT_COVERED = "AMD's device code was not covered"
# These are a data-centre GPU and a desktop GPU, which have different wave sizes.
_USUAL_AMD_TARGETS = ("gfx942", "gfx1201")


def make_plan(
    settings: Settings, subject: Subject, worker: int = 0, base: ComparisonBase | None = None
) -> Plan:
    """Return the plan for one process. `worker` is its number under pytest-xdist."""
    _check_allowed_changes(settings.allow_change, subject.generators)
    window = TemperatureWindow(
        settings.min_gpu_temp,
        settings.max_gpu_temp,
        settings.max_warming_secs,
        settings.max_cooling_secs,
    )
    if not all(side.has_source for side in _sides(subject, base)):
        _check_options_for_built_library(settings)
    devices = _devices_by_target(settings, subject, base, worker)
    targets = [
        make_target(subject, name, device, settings.compiler) for name, device in devices.items()
    ]
    plan = Plan(settings, subject, targets, window, base, subject.revision())
    check_parameters(plan, subject.generators)
    plan.mix(CASES)  # This refuses bad weights.
    if base:
        plan.for_base()  # This refuses a bad compiler for the base.
    if settings.mode == "compare_code":
        return _for_machine_code(plan)
    return _for_comparison(plan) if base else plan


def check_parameters(plan: Plan, selected: Collection[str]) -> None:
    """Refuse a parameter of --tune-param that can affect none of the `selected` generators."""
    generators = [
        generator for generator in plan.subject.generators.values() if not generator.quasi
    ]
    for macro, _ in plan.settings.param:
        code_by_name = {generator.name: plan.variant_code(generator) for generator in generators}
        readers = [name for name, code in code_by_name.items() if code.reads(macro)]
        if not readers:
            hint = _nearest_macro(macro, code_by_name.values())
            raise TuneError(f"--tune-param: no source uses {macro}.{hint}")
        selected_readers = [name for name in readers if name in selected]
        if not selected_readers:
            raise TuneError(
                f"--tune-param: no selected generator reads {macro}. Select one that does "
                f"({', '.join(readers)}), or remove the parameter."
            )
        for name in selected_readers:
            code_by_name[name].check_overridable(macro)


def _nearest_macro(macro: str, sources: Iterable[IncludedCode]) -> str:
    """Return a sentence that suggests another macro for a misspelt one, or "" if none is close."""
    known = {name for code in sources for name in code.macros_with_defaults()} - {macro}
    nearest = difflib.get_close_matches(macro.upper(), known, n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def _sides(subject: Subject, base: ComparisonBase | None) -> list[Subject]:
    return [subject, base.subject] if base else [subject]


def _check_allowed_changes(names: Sequence[str], generators: Registry) -> None:
    known = [*generators, *TYPES, *DISTRIBUTIONS, *(case.name for case in CASES)]
    for name in names:
        if name not in known and not generators.find(name):
            raise TuneError(
                f"--tune-allow-change: {name[:40]!r} is not a generator, a type or a "
                f"distribution. {suggestion(name, known)}"
            )


def _check_options_for_built_library(settings: Settings) -> None:
    needs_source = {
        "--tune-threads": settings.threads,
        "--tune-blocks": settings.blocks,
        "--tune-param": settings.param,
        "--tune-existing": settings.existing,
        "--tune-emulate": settings.emulate,
    }
    for flag, value in needs_source.items():
        if value:
            raise TuneError(
                f"{flag} needs rocRAND's source, so it cannot be used with a built library."
            )


def _devices_by_target(
    settings: Settings, subject: Subject, base: ComparisonBase | None, worker: int
) -> dict[str, Device]:
    """Return the targets to build for, each with a real, an emulated or an assumed device."""
    if settings.only_compiles:
        if settings.arch:
            names = settings.targets or (settings.arch,)
            return {name: _real_or_assumed_device(name, settings) for name in names}
        if settings.mode == "compare_code":
            return {name: assumed_device(name) for name in _usual_amd_targets(subject, base)}
        if in_library := subject.amd_targets():
            return {name: assumed_device(name) for name in in_library}
    if settings.emulate and settings.arch:
        return {settings.arch: emulated_device(settings.arch)}
    devices = choose_devices(settings.arch, settings.device)
    device = devices[worker % len(devices)]  # The workers take the devices in turn.
    if settings.mode == "tune":
        subject.check_tunable(device.arch)
    return {device.arch: device}


def _real_or_assumed_device(target: str, settings: Settings) -> Device:
    """Return a device to compile for. A real one is preferred, for its number of compute units."""
    arch = without_features(target)
    try:
        return choose_devices(arch, settings.device)[0]
    except TuneError:
        return assumed_device(arch)


def _for_comparison(plan: Plan) -> Plan:
    """Add AMD targets to a comparison on another device, and record what it cannot cover."""
    platform = plan.device.platform
    # A library that was built for NVIDIA GPUs has no code for AMD's.
    if platform == "cpu" or (platform == "nvidia" and plan.has_source):
        if arch := plan.settings.arch:
            plan = replace(plan, not_covered=[f"{_AMD_NOT_COVERED} (--arch={arch})"])
        else:
            plan = _with_amd_targets(plan)
    return replace(plan, not_covered=[*plan.not_covered, *_not_covered_without_source(plan)])


def _not_covered_without_source(plan: Plan) -> Iterator[str]:
    """Yield what a comparison cannot cover if either side is a built library."""
    if plan.has_source:
        return
    if plan.amd_targets:
        yield "AMD's device code was not run"
    if plan.device.platform == "amd":
        yield "the dynamic ordering was not compared"
    for side, subject in (("base", plan.for_base().subject), ("change", plan.subject)):
        if not subject.has_headers:
            yield f"the wrapper and the device API were not compared (the {side} has no headers)"


def _for_machine_code(plan: Plan) -> Plan:
    """Complete the plan for --compare-to with --compile-only."""
    for target in plan.targets:
        if not target.toolchain.machine_code_flags:
            raise TuneError(
                f"{target.name} has no GPU machine code to compare. Name GPUs with --arch, as in "
                "--arch=gfx942,gfx1201."
            )
    if not plan.settings.arch:
        plan = _with_amd_targets(plan)
        plan = replace(plan, targets=plan.amd_targets or plan.targets, amd_targets=())
    return replace(plan, not_covered=[*plan.not_covered, "the host code was not covered"])


def _usual_amd_targets(subject: Subject, base: ComparisonBase | None) -> Sequence[str]:
    """Return the AMD targets to compare if --arch names none.

    A built library has code only for some targets. If the libraries share none of the usual
    targets, one that they do share is used.
    """
    targets_by_side = [side.amd_targets() for side in _sides(subject, base)]
    in_libraries = [set(targets) for targets in targets_by_side if targets is not None]
    if not in_libraries:
        return _USUAL_AMD_TARGETS
    shared = sorted(set.intersection(*in_libraries))
    usual = [name for name in _USUAL_AMD_TARGETS if name in shared]
    return usual or shared[-1:] or _USUAL_AMD_TARGETS


def amd_target(plan: Plan, name: str) -> Target:
    """Return an AMD target for a comparison, or raise TuneError if a side cannot build for it."""
    emulated_device(name)  # This refuses a target that the emulator does not know.
    target = _compile_only_target(plan.subject, name, plan.settings.compiler)
    plan.for_target(target).for_base()
    return target


@functools.cache  # Every generator asks, and each answer runs the compiler.
def _compile_only_target(subject: Subject, name: str, compiler: str | None) -> Target:
    return make_target(subject, name, assumed_device(name), amd_compiler_or_none(compiler))


def _with_amd_targets(plan: Plan) -> Plan:
    """Add the usual AMD targets, or record why one cannot be added."""
    targets = []
    reason_by_name = {}
    for name in _usual_amd_targets(plan.subject, plan.base):
        try:
            targets.append(amd_target(plan, name))
        except TuneError as error:
            first_sentence = str(error).partition(". ")[0]
            reason_by_name[name] = first_sentence.rstrip(".")
    if not reason_by_name:
        return replace(plan, amd_targets=targets)
    which = f" for {', '.join(reason_by_name)}" if targets else ""
    first_reason = next(iter(reason_by_name.values()))
    clause = f"{_AMD_NOT_COVERED}{which} ({first_reason})"
    return replace(plan, amd_targets=targets, not_covered=[clause])
