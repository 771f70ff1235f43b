"""One generator of a built library: its candidates, its machine code and its launch configs."""

from collections.abc import Callable
from dataclasses import replace

from ...build.recipe import Recipe, Snapshot
from ...model.config import Config
from ...model.errors import TuneError
from ...model.generator import Generator
from ...options.settings import Settings
from ...rocrand.contracts import CONTRACTS
from ...rocrand.generators import source_name
from ..candidates import Candidate, Code, Launches, Target
from ..rocrand.interfaces import Interfaces
from .binary import UNNAMED
from .device_code import DeviceCode
from .runtime import Launch, ProbeReport, Runtime


class BuiltCandidates(Interfaces):
    """The public interfaces of one generator in a built library, for one target."""

    def __init__(
        self,
        snapshot: Snapshot,
        generator: Generator,
        target: Target,
        settings: Settings,
        *,
        runtime: Runtime,
        device_code: DeviceCode,
        probe_launches: Callable[[str], ProbeReport],
    ) -> None:
        """Take a `probe_launches` that reports every generator's launch on an architecture."""
        super().__init__(snapshot, generator, target, settings)
        self.has_headers = bool(runtime.binary.headers)
        self._runtime = runtime
        self._device_code = device_code
        self._probe_launches = probe_launches

    def linked(self, *objects: Recipe) -> Recipe:
        """Return a library of these objects that loads the built one."""
        needs = [(UNNAMED, self._runtime.binary.path)]
        if self._runtime.stub:
            needs.insert(0, ("stub.so", self._runtime.stub))
        return Recipe(
            name=f"the library of {self.generator.name}",
            snapshot=self.snapshot,
            toolchain=self.target.toolchain,
            links=(replace(self._known_layout(), needs=tuple(needs)), *objects),
        )

    def declaration(self, *, is_fixed: bool) -> list[str]:
        raise TuneError("the launch config of a built library cannot be changed")

    def fixed(self, config: Config) -> Candidate:
        """Return the C API's candidate, because a built library chooses its own config."""
        return self.stock(config)[0]

    def machine_code(self, config: Config) -> Code:
        """Return the library's code objects, and a recipe for the kernels of the device API."""
        objects = self._device_code.code_objects(source_name(self.generator), self.target.name)
        return Code(self.as_machine_code(self.device_api()), objects)

    def launches(self) -> Launches:
        """Return what the library launches when the stub HIP runtime reports this target."""
        name, target = self.generator.name, self.target.name
        report = self._probe_launches(self.target.device.arch)
        default, dynamic = report.launches[CONTRACTS[name].rng_type]
        if not default:
            library = self._runtime.binary.path
            raise TuneError(f"{library} returns an error when {name} is called on {target}")
        is_unread = bool(self._device_code.why_not_read)
        return Launches(
            target=target,
            has_code=None if is_unread else not self._device_code.lacks(target),
            default=str(_config_of(default)),
            dynamic=str(_config_of(dynamic)) if dynamic else "refused",
            tuned_values=_describe_tuned_values(default, dynamic),
        )


def _config_of(launch: Launch) -> Config:
    _kernel, threads, blocks = launch
    return Config(threads, blocks)


def _describe_tuned_values(default: Launch, dynamic: Launch | None) -> str:
    """Say whether the library uses tuned values, given its launch under each ordering."""
    if not dynamic:
        return "it has no dynamic ordering"
    if dynamic == default:
        return "ignored: it launches the default ordering's kernel"
    if _config_of(dynamic) == _config_of(default):
        return "none: it launches the defaults"
    return "used"
