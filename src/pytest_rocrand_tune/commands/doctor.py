"""`rocrand-tune doctor`: what is here, what is missing, and whether a kernel runs."""

import argparse
import os
import platform
import sys
from contextlib import closing
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from ..files import cache_folder
from ..harness import Harness
from ..model.config import Config
from ..model.errors import InfrastructureError, TuneError
from ..model.workload import Case
from ..options.settings import Settings
from ..options.values import path
from ..platforms.device import Device
from ..platforms.discovery import survey
from ..platforms.sensors import Window, open_sensor
from ..platforms.toolchain import find_toolchain
from ..provision.layout import rocrand_folder
from ..rocrand.layout import find_tree, tree_at
from ..run.generator_run import Progress
from ..run.plan import Plan
from ..run.scheduler import run_synchronously
from ..subjects.bundled import Bundled
from ..subjects.candidates import Target
from ..timing.race import SamplingPass, Stage
from ..worker.process import VariantError

_PACKAGES = ("pytest-rocrand-tune", "pytest", "pytest-benchmark", "kernel_tuner", "hip-python")
_VARIABLES = ("ROCM_PATH", "CUDA_HOME", "LD_LIBRARY_PATH", "XDG_CACHE_HOME")
_VISIBILITY = ("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
_NO_DEVICE = {
    "amd": "for an AMD GPU: install ROCm and the hip-python of its version, and join the groups "
    "that own /dev/kfd and /dev/dri (render, video)",
    "nvidia": "for an NVIDIA GPU: install its driver, and check that nvidia-smi lists the card",
}
_NO_SENSOR = {
    "amd": "install ROCm's amdsmi module, or make /sys/class/drm readable",
    "nvidia": "check that libnvidia-ml.so.1 is installed",
}
_TRIAL_BYTES = 2**22


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rocrand-src", default=os.environ.get("ROCRAND_SRC"), metavar="DIR")
    parser.add_argument("--tune-compiler", metavar="PATH", help="for the first device")


def run(arguments: argparse.Namespace) -> int:
    _software()
    found = survey()
    print("devices")
    for device in found.devices:
        _say("ok", f"{device.arch}: {_describe(device)}")
    for name in ("amd", "nvidia"):
        if not any(device.platform == name for device in found.devices):
            _say("missing", found.problems.get(name, f"no {name} device"), _NO_DEVICE[name])
    _compilers(found.devices)
    _sensors([device for device in found.devices if device.platform != "cpu"])
    _source(arguments.rocrand_src)
    print("a small kernel")
    trials = {device.arch: device for device in reversed(found.devices)}
    compilers = {found.devices[0].arch: arguments.tune_compiler}
    working = [x.arch for x in trials.values() if _try_kernel(x, compilers.get(x.arch))]
    print(f"can run on: {', '.join(working) or 'nothing'}")
    return 0 if working else 1


def _say(state: str, text: str, fix: str = "") -> None:
    print(f"  {state:8} {text}" + (f"\n  {'':8} fix: {fix}" if fix else ""), flush=True)


def _describe(device: Device) -> str:
    return (
        f"{device.name}; index {device.index}, {device.compute_units} compute units, wave size "
        f"{device.wave_size}, {device.cache_bytes >> 10} KiB of cache; {device.driver} "
        f"{device.pci_address}"
    ).rstrip()


def _software() -> None:
    print("software")
    _say("ok", f"Python {sys.version.split()[0]} on {platform.platform()}")
    for package in _PACKAGES:
        try:
            _say("ok", f"{package} {metadata.version(package)}")
        except metadata.PackageNotFoundError:
            _say("missing", package, f"pip install {package}")
    _say("ok", f"cache folder {cache_folder()}")
    for name in (*_VARIABLES, *_VISIBILITY):
        if name in os.environ:
            _say("set", f"{name}={os.environ[name]}")


def _compilers(devices: list[Device]) -> None:
    print("compilers")
    archs = {"amd": "gfx942", "nvidia": "sm_90"} | {x.platform: x.arch for x in devices[::-1]}
    for name, arch in archs.items():
        try:
            toolchain = find_toolchain(arch)
            _say("ok", f"{name}: {toolchain.compiler}; {toolchain.version}")
            _say("", " ".join([*toolchain.flags, *toolchain.link_flags]))
        except TuneError as error:
            _say("missing", f"{name}: {error}")


def _sensors(gpus: list[Device]) -> None:
    print("sensors")
    for device in gpus:
        sensor = open_sensor(device)
        reading = sensor.read()
        if reading["celsius"] is None:
            _say("missing", f"{device.name}: no temperature", _NO_SENSOR[device.platform])
        else:
            _say("ok", f"{device.name}: {sensor.name} reads {reading}")
    if not gpus:
        _say("ok", "there is no GPU to read")


def _source(given: str | None) -> None:
    print("rocRAND's source")
    fix = "pass --rocrand-src=DIR or set ROCRAND_SRC"
    try:
        if tree := find_tree(path(given) if given else None, Path.cwd()):
            _say("ok", str(tree))
        elif tree_at(rocrand_folder()):
            _say("unused", f"{rocrand_folder()}", f"to tune it, {fix}")
        else:
            _say(
                "missing",
                "so the bundled kernels are used",
                f"{fix}; `rocrand-tune setup` gets one",
            )
    except TuneError as error:
        _say("missing", str(error), fix)


def _try_kernel(device: Device, compiler: str | None) -> bool:
    name, case = "philox4_32_10", Case("uint32", "uniform")
    subject = Bundled(settings := Settings(size=(_TRIAL_BYTES,), timeout=60))
    try:
        target = Target(device.arch, device, subject.toolchain(device.arch, compiler))
        plan = Plan(settings, subject, [target], Window(None, settings.max_gpu_temp, 0, 0))
        with closing(Harness(plan, {name: [case]}, Progress(), on_wait=print)) as harness:
            generator_run, config = harness.generator_run(name), Config(256, device.compute_units)
            candidate = replace(
                generator_run.candidates.tunable([config])[config], suites=("screen",)
            )
            generator_run.build_driver()
            if failure := generator_run.check(candidate).first_failure:
                raise TuneError(failure.reason)
            race = generator_run.race(
                [candidate], plan.mix([case]).scored, Stage("trial", [SamplingPass(1, 5)])
            )
            (ms,) = run_synchronously(race)[0].times.values()
    except InfrastructureError as error:
        fix = "free some memory, and some space in the temporary folder and the cache folder"
        _say("failed", f"{device.arch}: {error}", fix)
        return False
    except (TuneError, VariantError) as error:
        fix = "mend what is missing above, or else send this output with a bug report"
        _say("failed", f"{device.arch}: {error}", fix)
        return False
    _say("ok", f"{device.arch}: built, checked, and wrote {_TRIAL_BYTES} bytes in {ms:.4g} ms")
    return True
