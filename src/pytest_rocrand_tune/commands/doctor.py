"""`rocrand-tune doctor`: reports what is installed, what is missing, and whether a kernel runs."""

import argparse
import os
import platform
import sys
from contextlib import closing
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from ..build.builder import Builder, parallel_builds
from ..files import cache_folder
from ..harness import Harness
from ..model.arch import Platform
from ..model.config import Config
from ..model.errors import InfrastructureError, TuneError
from ..model.workload import Case
from ..options.settings import Settings
from ..options.values import path
from ..platforms.device import Device
from ..platforms.discovery import survey
from ..platforms.sensors import TemperatureWindow, open_sensor
from ..platforms.toolchain import find_toolchain
from ..provision.layout import rocrand_folder
from ..rocrand.generators import GENERATORS, template_of
from ..rocrand.layout import find_tree, tree_at
from ..rocrand.sobol import QUASI_GENERATORS
from ..run.generator_run import Progress
from ..run.outcome import first_line
from ..run.plan import Plan
from ..run.preflight import SourceError, find_unsupported, require_builds
from ..run.scheduler import Scheduler, Task, run_synchronously
from ..subjects.bundled import Bundled
from ..subjects.candidates import Adapter, Target
from ..subjects.rocrand.subject import Rocrand
from ..timing.race import SamplingPass, Stage
from ..worker.process import VariantError

_PACKAGES = ("pytest-rocrand-tune", "pytest", "pytest-benchmark", "kernel_tuner", "hip-python")
_VARIABLES = (
    *("ROCM_PATH", "CUDA_HOME", "LD_LIBRARY_PATH", "XDG_CACHE_HOME"),
    *("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"),
)
_FIX_FOR_NO_DEVICE: dict[Platform, str] = {
    "amd": "for an AMD GPU: install ROCm and the hip-python of its version, and join the groups "
    "that own /dev/kfd and /dev/dri (render, video)",
    "nvidia": "for an NVIDIA GPU: install its driver, and check that nvidia-smi lists the card",
}
_FIX_FOR_NO_SENSOR = {
    "amd": "install ROCm's amdsmi module, or make /sys/class/drm readable",
    "nvidia": "check that libnvidia-ml.so.1 is installed",
}
_TRIAL_BYTES = 2**22


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rocrand-src",
        default=os.environ.get("ROCRAND_SRC"),
        metavar="DIR",
        help="the rocRAND tree to examine",
    )
    parser.add_argument("--tune-compiler", metavar="PATH", help="the compiler for the first device")


def run(arguments: argparse.Namespace) -> int:
    """Print the report. The exit status is 0 if a kernel runs on at least one device."""
    _report_software()
    machine = survey()
    print("devices")
    for device in machine.devices:
        _print_row("ok", f"{device.arch}: {_describe(device)}")
    for vendor, fix in _FIX_FOR_NO_DEVICE.items():
        if not any(device.platform == vendor for device in machine.devices):
            _print_row("missing", machine.problems.get(vendor, f"no {vendor} device"), fix)
    _report_compilers(machine.devices)
    _report_sensors([device for device in machine.devices if device.platform != "cpu"])
    if tree := _report_source(arguments.rocrand_src):
        _report_support(tree, machine.devices[0], arguments.tune_compiler)

    print("a small kernel")
    first_of_each_arch = {device.arch: device for device in reversed(machine.devices)}
    compilers = {machine.devices[0].arch: arguments.tune_compiler}
    working = [
        arch
        for arch, device in first_of_each_arch.items()
        if _try_kernel(device, compilers.get(arch))
    ]
    print(f"can run on: {', '.join(working) or 'nothing'}")
    return 0 if working else 1


def _print_row(state: str, text: str, fix: str = "") -> None:
    print(f"  {state:8} {text}", flush=True)
    if fix:
        print(f"  {'':8} fix: {fix}", flush=True)


def _describe(device: Device) -> str:
    return (
        f"{device.name}; index {device.index}, {device.compute_units} compute units, wave size "
        f"{device.wave_size}, {device.cache_bytes >> 10} KiB of cache; {device.driver} "
        f"{device.pci_address}"
    ).rstrip()


def _report_software() -> None:
    print("software")
    _print_row("ok", f"Python {sys.version.split()[0]} on {platform.platform()}")
    for package in _PACKAGES:
        try:
            _print_row("ok", f"{package} {metadata.version(package)}")
        except metadata.PackageNotFoundError:
            _print_row("missing", package, f"pip install {package}")
    _print_row("ok", f"cache folder {cache_folder()}")
    for name in _VARIABLES:
        if name in os.environ:
            _print_row("set", f"{name}={os.environ[name]}")


def _report_compilers(devices: list[Device]) -> None:
    print("compilers")
    architectures = {"amd": "gfx942", "nvidia": "sm_90"}
    architectures |= {device.platform: device.arch for device in reversed(devices)}
    for name, arch in architectures.items():
        try:
            toolchain = find_toolchain(arch)
            _print_row("ok", f"{name}: {toolchain.compiler}; {toolchain.version}")
            _print_row("", " ".join([*toolchain.flags, *toolchain.link_flags]))
        except TuneError as error:
            _print_row("missing", f"{name}: {error}")


def _report_sensors(gpus: list[Device]) -> None:
    print("sensors")
    for device in gpus:
        sensor = open_sensor(device)
        reading = sensor.read()
        if reading["celsius"] is None:
            fix = _FIX_FOR_NO_SENSOR[device.platform]
            _print_row("missing", f"{device.name}: no temperature", fix)
        else:
            _print_row("ok", f"{device.name}: {sensor.name} reads {reading}")
    if not gpus:
        _print_row("ok", "there is no GPU to read")


def _report_source(given: str | None) -> Path | None:
    """Report and return the rocRAND tree that a run in this folder would use."""
    print("rocRAND's source")
    fix = "pass --rocrand-src=DIR or set ROCRAND_SRC"
    try:
        tree = find_tree(path(given) if given else None, Path.cwd())
    except TuneError as error:
        _print_row("missing", str(error), fix)
        return None
    if tree:
        _print_row("ok", str(tree))
    elif tree_at(rocrand_folder()):
        _print_row("unused", f"{rocrand_folder()}", f"to tune it, {fix}")
    else:
        fix += "; `rocrand-tune setup` downloads one"
        _print_row("missing", "no tree was found, so the bundled kernels are used", fix)
    return tree


def _report_support(tree: Path, device: Device, compiler: str | None) -> None:
    """Report the tree's version, and whether our adapters compile against it."""
    generators = [*GENERATORS.values(), *QUASI_GENERATORS.values()]
    try:
        subject = Rocrand(tree, Settings(mode="validate_only", compiler=compiler), generators)
        _print_row("ok", f"version: {subject.release if subject.version else 'not stated'}")
        target = Target(device.arch, device, subject.toolchain(device.arch, compiler))
        with closing(Builder(parallel_builds())) as builder:
            scheduler: Scheduler[list[str]] = Scheduler(lambda: None, lambda: None)
            scheduler.start("adapters", _unsupported_checks(builder, subject, target))
            unsupported = scheduler.finish("adapters")
    except SourceError as error:
        _print_row("failed", f"{error.HEADLINE}: {first_line(error.cause)}")
        return
    except (TuneError, InfrastructureError) as error:
        _print_row("failed", f"the plugin's adapters could not be tried: {error}")
        return
    for text in unsupported:
        _print_row("failed", text, "update pytest-rocrand-tune, or report this to its maintainers")
    if not unsupported:
        _print_row("ok", f"the plugin's adapters compile against this tree for {device.arch}")


def _unsupported_checks(builder: Builder, subject: Rocrand, target: Target) -> Task[list[str]]:
    """Check the adapters' syntax for one generator of each header, which takes a second each."""
    by_header = {
        template_of(generator).header: generator for generator in subject.generators.values()
    }
    families = [subject.candidates(generator.name, target) for generator in by_header.values()]
    yield from require_builds(builder, families[0].library_sources()[:1])
    adapters = [
        [_syntax_only(adapter) for adapter in (*family.adapters(), *family.patch_adapters())]
        for family in families
    ]
    yield [builder.build(adapter.recipe) for group in adapters for adapter in group]
    reports: dict[str, str] = {}
    for family, group in zip(families, adapters, strict=True):
        for check in (yield from find_unsupported(builder, family, group)):
            report = f"{check.headline(subject.release)}: {first_line(check.error)}"
            reports.setdefault(check.adapter.check, report)
    return list(reports.values())


def _syntax_only(adapter: Adapter) -> Adapter:
    return replace(adapter, recipe=replace(adapter.recipe, product="syntax", links=()))


def _try_kernel(device: Device, compiler: str | None) -> bool:
    """Build, check and time one of the bundled kernels, and return True if that works."""
    try:
        milliseconds = _time_trial_kernel(device, compiler)
    except InfrastructureError as error:
        fix = "free some memory, and some space in the temporary folder and the cache folder"
        _print_row("failed", f"{device.arch}: {error}", fix)
        return False
    except (TuneError, VariantError) as error:
        fix = "install what is missing above, or else send this output with a bug report"
        _print_row("failed", f"{device.arch}: {error}", fix)
        return False
    done = f"built, checked, and wrote {_TRIAL_BYTES} bytes in {milliseconds:.4g} ms"
    _print_row("ok", f"{device.arch}: {done}")
    return True


def _time_trial_kernel(device: Device, compiler: str | None) -> float:
    name = "philox4_32_10"
    case = Case("uint32", "uniform")
    config = Config(256, device.compute_units)
    settings = Settings(size=(_TRIAL_BYTES,), timeout=60)
    subject = Bundled(settings)
    target = Target(device.arch, device, subject.toolchain(device.arch, compiler))
    plan = Plan(settings, subject, [target], TemperatureWindow(None, settings.max_gpu_temp, 0, 0))
    with closing(Harness(plan, {name: [case]}, Progress(), on_wait=print)) as harness:
        trial = harness.generator_run(name)
        candidate = replace(trial.candidates.tunable([config])[config], suites=("screen",))
        trial.build_driver()
        if failure := trial.check(candidate).first_failure:
            raise TuneError(failure.reason)
        stage = Stage("trial", [SamplingPass(1, 5)])
        (samples,) = run_synchronously(trial.race([candidate], plan.mix([case]).scored, stage))
    (milliseconds,) = samples.times.values()
    return milliseconds
