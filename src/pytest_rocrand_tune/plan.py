"""Settings held against the machine. Bad input is refused here, before anything is measured."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from .arch import platform_of
from .build.sources import Sources, find_tree, read_sources
from .catalogue import Generator
from .config import Config
from .effort import EFFORTS, Effort
from .errors import TuneError
from .headers.incumbent import read_default, read_incumbent
from .headers.publish import check_target
from .headers.tree import config_folder, tree_of
from .platforms.device import Device
from .platforms.discovery import choose_devices
from .platforms.thermal import Window
from .platforms.toolchain import Toolchain, find_toolchain
from .settings import Settings
from .space import Space, make_space

# Only mt19937's builds depend on it, and only to have some number of blocks to compile.
_ASSUMED_COMPUTE_UNITS = 128
_MOST_CHECKED_ON_HOST = 256 * 2**20  # there the device's memory is the host's


@dataclass(frozen=True)
class Inputs:
    """The files of a run. It needs no device, so a controller of remote workers has it too."""

    settings: Settings
    sources: Sources
    existing: Path | None  # the folder of headers


@dataclass(frozen=True)
class Plan(Inputs):
    device: Device
    toolchain: Toolchain
    window: Window

    @property
    def effort(self) -> Effort:
        return EFFORTS[self.settings.effort]

    @property
    def on_cpu(self) -> bool:
        return self.device.platform == "cpu"

    @property
    def size(self) -> int:
        size = self.settings.size or (2**20 if self.on_cpu else 128 * 2**20)
        is_only_checked = self.on_cpu and self.settings.mode == "validate_only"
        return min(size, _MOST_CHECKED_ON_HOST) if is_only_checked else size

    @property
    def timeout(self) -> float:
        return self.settings.timeout or (600 if self.on_cpu else 60)

    def space(self, generator: Generator) -> Space:
        return make_space(generator, self.sources.kernels, self.device, self.settings)

    def default(self, generator: Generator) -> Config:
        """A parameter's default is the one in the source, or else the first value given."""
        tree = self.sources.tree
        base = (tree and read_default(config_folder(tree), generator)) or generator.default
        parameters = []
        for name, values in sorted(self.settings.param):
            in_source = self.sources.default_of(name)
            parameters.append((name, values[0] if in_source is None else in_source))
        return Config(base.threads, base.blocks, tuple(parameters))

    def incumbent(self, generator: Generator) -> Config:
        found = read_incumbent(self.existing, generator, self.device.arch) if self.existing else {}
        default = self.default(generator).as_dict()
        return Config.from_dict({name: found.get(name.lower(), x) for name, x in default.items()})


def read_inputs(settings: Settings, start: Path) -> Inputs:
    tree = find_tree(settings.rocrand_src, start)
    existing = settings.existing
    if existing and not existing.is_dir():
        raise TuneError(f"--tune-existing: {existing} is not a folder.")
    if existing and not any(existing.glob("*_config.hpp")):
        inner = (existing / "config", config_folder(existing))
        existing = next((x for x in inner if any(x.glob("*_config.hpp"))), existing)
    if tree and not existing:
        existing = config_folder(tree)
    return Inputs(settings, read_sources(tree, settings.kernels), existing)


def make_plan(inputs: Inputs, worker: int = 0) -> Plan:
    """Workers take the devices of the wanted architecture in turn."""
    settings, sources = inputs.settings, inputs.sources
    window = Window(
        settings.min_gpu_temp,
        settings.max_gpu_temp,
        settings.max_warming_secs,
        settings.max_cooling_secs,
    )
    try:
        devices = choose_devices(settings.arch, settings.device)
    except TuneError:
        if settings.mode != "compile_only" or not settings.arch:
            raise
        devices = [_absent_device(settings.arch)]
    device = devices[worker % len(devices)]
    if settings.mode == "tune":
        if sources.tree and device.platform == "cpu":
            raise TuneError(
                f"rocRAND ({sources.tree}) can be tuned only on a GPU, and "
                f"{'--arch is cpu' if settings.arch else 'none was found'}. Use --validate-only to "
                "check it on the CPU, or `--compile-only --arch gfx942` to build it for a GPU."
            )
        check_target(
            sources.kernels,
            device.arch,
            existing=inputs.existing,
            tree=sources.tree,
            in_place=settings.in_place,
        )
    toolchain = find_toolchain(device.arch, sources.kernels, settings.compiler)
    return Plan(settings, sources, inputs.existing, device, toolchain, window)


def check_output_folder(folder: Path) -> None:
    if tree_of(folder / "config"):
        raise TuneError(f"{folder} holds rocRAND's own headers. Use --tune-in-place for that.")
    try:
        for place in (folder, folder / "config", folder / "results"):
            if place == folder or place.exists():
                place.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryFile(dir=place, buffering=0) as probe:
                    probe.write(b"\n")
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise TuneError(f"cannot write to the output folder {place}: {reason}.") from error


def _absent_device(arch: str) -> Device:
    is_wide = platform_of(arch) == "amd" and len(arch) == len("gfx942")
    name = "none, so this is assumed"
    return Device(arch, name, 0, _ASSUMED_COMPUTE_UNITS, 64 if is_wide else 32, 1024, 0, "none")
