"""One generator of a built library: its candidates, its machine code and its launch configs."""

from collections.abc import Callable

from ...build.recipe import Recipe, Snapshot
from ...model.config import Config
from ...model.errors import TuneError
from ...model.generator import Generator
from ...model.workload import Case
from ...options.settings import Settings
from ...rocrand.contracts import CONTRACTS
from ...rocrand.generators import source_name, template_of
from ..candidates import Candidate, Code, Launches, Target
from ..rocrand.interfaces import Interfaces
from .binary import UNNAMED
from .device_code import DeviceCode
from .runtime import Launch, Runtime, Said

# These cases use only half of each word of a 64-bit Threefry.
_HALF_WORD_CASES = ("uint32-poisson", "half-normal", "half-log_normal", "float-uniform")


def lane_bytes(generator: Generator, case: Case) -> int:
    """Return the number of adjacent bytes that one thread writes in this case.

    A source tree's own types give this number, and a test compares the two.
    """
    counter_bytes = template_of(generator).counter_words * generator.word_bits // 8
    if counter_bytes and generator.word_bits == 64:
        return counter_bytes // 2 if case.name in _HALF_WORD_CASES else counter_bytes
    is_paired = case.distribution.endswith("normal") and not generator.quasi
    return max(4, counter_bytes, case.value_bytes * (2 if is_paired else 1))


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
        probe_launches: Callable[[str], Said],
    ) -> None:
        """`probe_launches` reports what every generator launches on a given architecture."""
        super().__init__(snapshot, generator, target, settings)
        self.has_headers = bool(runtime.binary.headers)
        self._runtime = runtime
        self._device_code = device_code
        self._probe_launches = probe_launches

    def library(self) -> Recipe:
        """Return an object that depends on the built library and defines `tune_lane_bytes`."""
        generator, runtime = self.generator, self._runtime
        rows = (f"    case {x.code}: return {lane_bytes(generator, x)};" for x in generator.cases)
        lines = [
            'extern "C" unsigned long long tune_lane_bytes(int type, int distribution) {',
            "    switch (4 * type + distribution) {",
            *rows,
            "    }",
            "    return 4;",
            "}",
        ]
        stub = [("stand-in.so", runtime.stub)] if runtime.stub else []
        return Recipe(
            name=f"the layout of {generator.name}",
            snapshot=self.snapshot,
            translation_unit="\n".join([*lines, ""]),
            toolchain=self.target.toolchain,
            product="object",
            needs=(*stub, (UNNAMED, runtime.binary.path)),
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
        return Launches(
            target=target,
            has_code=not self._device_code.lacks(target),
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
