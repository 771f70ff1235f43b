"""Holds the settings against the machine. Bad input is refused before anything is measured."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..build.parameters import check_parameter
from ..model.arch import without_features
from ..model.errors import TuneError, suggestion
from ..model.generator import Registry
from ..model.workload import CASES, DISTRIBUTIONS, TYPES
from ..options.settings import Settings
from ..platforms.device import Device, assumed_device
from ..platforms.discovery import choose_devices
from ..platforms.emulation.toolchain import emulated_device
from ..platforms.sensors import Window
from ..subjects.base import ComparisonBase
from ..subjects.subject import Subject
from .plan import Plan, if_for_amd, target_of

_NOT_JUDGED = "AMD's device code was not judged"
# A data centre's GPU and a desktop's, whose waves differ in size.
_USUAL_AMD_TARGETS = ("gfx942", "gfx1201")
_TARGET = re.compile(rb"gfx[1-9][0-9]?[0-9][0-9a-f](?![0-9a-z])")
_CONDITIONAL = re.compile(rb"\s*#\s*(if|el|endif)")


def make_plan(
    settings: Settings, subject: Subject, worker: int = 0, base: ComparisonBase | None = None
) -> Plan:
    """Workers take the devices of the wanted architecture in turn."""
    _check_allowed_changes(settings.allow_change, subject.generators)
    for name, _ in settings.param:
        check_parameter(name, subject.snapshot)
    window = Window(
        settings.min_gpu_temp,
        settings.max_gpu_temp,
        settings.max_warming_secs,
        settings.max_cooling_secs,
    )
    if not all(x.has_source for x in (subject, *([base.subject] if base else []))):
        _check_options_for_built(settings)
    if settings.mode == "compare_code" and not settings.arch:
        devices = {x: assumed_device(x) for x in _usual_amd_targets(subject, base)}
    elif settings.only_compiles and not settings.arch and (held := subject.amd_targets()):
        devices = {x: assumed_device(x) for x in held}
    elif settings.only_compiles and settings.arch:
        devices = {x: _device_for(x, settings) for x in settings.targets or (settings.arch,)}
    elif settings.emulate and settings.arch:
        devices = {settings.arch: emulated_device(settings.arch)}
    else:
        found = choose_devices(settings.arch, settings.device)
        device = found[worker % len(found)]
        if settings.mode == "tune":
            subject.check_tunable(device.arch)
        devices = {device.arch: device}
    targets = [target_of(subject, x, y, settings.compiler) for x, y in devices.items()]
    plan = Plan(settings, subject, targets, window, base, subject.revision())
    plan.mix(CASES)  # refuses bad weights
    if base:
        plan.of_base()  # refuses a bad compiler
    if settings.mode == "compare_code":
        return _for_machine_code(plan)
    if not base:
        return plan
    # A built library holds the code of one vendor's GPUs.
    if plan.device.platform == "cpu" or (plan.device.platform == "nvidia" and plan.has_source):
        why = [f"{_NOT_JUDGED} (--arch={settings.arch})"]
        plan = replace(plan, not_covered=why) if settings.arch else _with_amd_targets(plan)
    return replace(plan, not_covered=[*plan.not_covered, *_hidden_by_built(plan)])


def _check_options_for_built(settings: Settings) -> None:
    given = {
        "--tune-threads": settings.threads,
        "--tune-blocks": settings.blocks,
        "--tune-param": settings.param,
        "--tune-existing": settings.existing,
        "--tune-emulate": settings.emulate,
    }
    if flag := next((flag for flag, value in given.items() if value), None):
        raise TuneError(f"{flag} needs rocRAND's source, so it does not go with a built library.")


def _hidden_by_built(plan: Plan) -> Iterator[str]:
    """What a comparison cannot judge where a side is a built library."""
    if plan.has_source:
        return
    if plan.amd_targets:
        yield "AMD's device code was not run"
    if plan.device.platform == "amd":
        yield "the dynamic ordering was not compared"
    for side, x in (("base", plan.of_base()), ("change", plan)):
        if not x.subject.has_headers:
            yield f"the wrapper and the device API were not compared (the {side} has no headers)"


def _for_machine_code(plan: Plan) -> Plan:
    if lacking := [x.name for x in plan.targets if not x.toolchain.machine_code_flags]:
        raise TuneError(
            f"{lacking[0]} has no GPU's machine code to compare. Name GPUs with --arch, as in "
            "--arch=gfx942,gfx1201."
        )
    if not plan.settings.arch:
        plan = _with_amd_targets(plan)
        plan = replace(plan, targets=plan.amd_targets or plan.targets, amd_targets=())
    return replace(plan, not_covered=[*plan.not_covered, "the host's code was not judged"])


def _usual_amd_targets(subject: Subject, base: ComparisonBase | None) -> Sequence[str]:
    """Built libraries must both hold them. If they do not, another that they hold will do."""
    sides = (x.amd_targets() for x in (subject, *([base.subject] if base else [])))
    if not (held := [set(names) for names in sides if names is not None]):
        return _USUAL_AMD_TARGETS
    shared = sorted(set.intersection(*held))
    return [x for x in _USUAL_AMD_TARGETS if x in shared] or shared[-1:] or _USUAL_AMD_TARGETS


def _with_amd_targets(plan: Plan) -> Plan:
    """The usual ones, and those that the change names."""
    assert plan.base
    settings, subject = plan.settings, plan.subject
    old, new = plan.base.subject.snapshot.files, subject.snapshot.files
    edits = ((old.get(name, b""), new.get(name, b"")) for name in {*old, *new})
    named = targets_named(x for x in edits if x[0] != x[1]) if plan.has_source else []
    targets, problems = [], {}
    for name in dict.fromkeys([*_usual_amd_targets(subject, plan.base), *named]):
        try:
            emulated_device(name)
            target = target_of(subject, name, assumed_device(name), if_for_amd(settings.compiler))
            plan.for_target(target).of_base()
            targets.append(target)
        except TuneError as error:
            problems[name] = str(error).partition(". ")[0].rstrip(".")
    if not problems:
        return replace(plan, amd_targets=targets)
    which = f" for {', '.join(problems)}" if targets else ""
    reason = f"{_NOT_JUDGED}{which} ({next(iter(problems.values()))})"
    return replace(plan, amd_targets=targets, not_covered=[reason])


def _check_allowed_changes(names: Sequence[str], generators: Registry) -> None:
    known = [*generators, *TYPES, *DISTRIBUTIONS, *(case.name for case in CASES)]
    for name in names:
        if name not in known and not generators.find(name):
            raise TuneError(
                f"--tune-allow-change: {name[:40]!r} is not a generator, a type or a "
                f"distribution. {suggestion(name, known)}"
            )


def _device_for(target: str, settings: Settings) -> Device:
    """A build needs no device, but one that is there knows its compute units."""
    arch = without_features(target)
    try:
        return choose_devices(arch, settings.device)[0]
    except TuneError:
        return assumed_device(arch)


def targets_named(edits: Iterable[tuple[bytes, bytes]]) -> list[str]:
    """By a changed line, or by an `#if` around it. An edit is a file's old and new content."""
    found: set[bytes] = set()
    for edit in edits:
        if not any(map(_TARGET.search, edit)):
            continue  # such as Sobol's tables, which would take minutes to compare
        old, new = (re.sub(rb"\\\r?\n", b" ", text).splitlines() for text in edit)
        of_old, of_new = list(_names_by_line(old)), list(_names_by_line(new))
        for kind, *ends in difflib.SequenceMatcher(None, old, new).get_opcodes():
            if kind != "equal":
                found.update(*of_old[ends[0] : ends[1]], *of_new[ends[2] : ends[3]])
    return sorted(name.decode() for name in found)


def _names_by_line(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    conditions: list[list[bytes]] = []
    for line in lines:
        own = _TARGET.findall(line)
        if directive := _CONDITIONAL.match(line):
            if directive[1] != b"if":
                del conditions[-1:]
            if directive[1] != b"endif":
                conditions.append(own)
        yield [*own, *(name for names in conditions for name in names)]
