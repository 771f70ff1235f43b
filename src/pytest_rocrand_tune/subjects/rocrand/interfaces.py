"""rocRAND's three public interfaces as candidates: the C API, the C++ wrapper and the device API.

Each has a small adapter that puts it behind kernels/platform/variant.hpp. The adapter is linked
with a tree's objects or with a built library, so a change inside the library does not rebuild it.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

from ...build.recipe import Recipe, Snapshot
from ...model.config import Config
from ...model.generator import Deviations, Generator
from ...model.workload import Case
from ...options.settings import Settings
from ...platforms.toolchain import Toolchain, find_gcc_toolchain, find_hip_host_toolchain
from ...rocrand.contracts import CONTRACTS, State
from ...rocrand.generators import source_name, template_of
from ..candidates import Adapter, Candidate, Candidates, Target

C_API, WRAPPER, DEVICE_API = "the C API", "the C++ wrapper", "the device API"
_WITH_GCC = "the device API as g++ builds it"
_PUBLIC_HEADERS = {C_API: "rocrand.h", WRAPPER: "rocrand.hpp", DEVICE_API: "rocrand_kernel.h"}

# Unrolling mt19937 as its pragmas ask would take the host compiler a minute longer.
_LESS_UNROLLING = ("-mllvm", "-pragma-unroll-threshold=256")
# A built library has no fused multiply-adds on the host, and a tree must give the same last bits.
_HOST_FLAGS = ("-DTUNE_ROCRAND_ON_HOST", "-ffp-contract=off", *_LESS_UNROLLING)
# The device API is launched with these. mtgp32 has at most 512 states, and Sobol 20,000 dimensions.
_STATES_ON_CPU = Config(256, 8)
_STATES_ON_GPU = Config(256, 512)
_SOBOL_STATES = Config(256, 64)
_CPP_TYPES = {"uint32": "unsigned int", "uint64": "unsigned long long"}
# These cases use only half of each word of a 64-bit Threefry.
_HALF_WORD_CASES = ("uint32-poisson", "half-normal", "half-log_normal", "float-uniform")


def host_toolchain(compiler: str | None) -> Toolchain:
    """Return the toolchain for rocRAND's host generators, which needs no HIP runtime."""
    return find_hip_host_toolchain(compiler, _HOST_FLAGS)


def lane_bytes(generator: Generator, case: Case) -> int:
    """Return the number of adjacent bytes that one thread writes in the known releases.

    A source tree's own types take precedence, and a test compares the two.
    """
    counter_bytes = template_of(generator).counter_words * generator.word_bits // 8
    if counter_bytes and generator.word_bits == 64:
        return counter_bytes // 2 if case.name in _HALF_WORD_CASES else counter_bytes
    is_paired = case.distribution.endswith("normal") and not generator.quasi
    return max(4, counter_bytes, case.value_bytes * (2 if is_paired else 1))


class Interfaces(Candidates):
    """The candidates that call one generator as applications do."""

    has_headers = True  # Without rocRAND's headers, only the C API can be called.

    def __init__(
        self, snapshot: Snapshot, generator: Generator, target: Target, settings: Settings
    ) -> None:
        super().__init__(snapshot, generator, target)
        self._settings = settings
        self._default = generator.default
        self._is_thorough = settings.is_thorough_on(target.device.platform)
        # The host generators run other code than a GPU does, so their speed says nothing.
        self._is_timed = target.device.platform != "cpu"

    @abstractmethod
    def linked(self, *objects: Recipe) -> Recipe:
        """Return a library of these objects and rocRAND's."""

    def stock(self, config: Config) -> list[Candidate]:
        candidates = []
        for interface, adapter in self.interface_objects().items():
            objects = [adapter]
            if interface == C_API:
                objects.append(self._application())
            elif interface == DEVICE_API:
                objects += self._device_api_with_gcc()
            library = replace(self.linked(*objects), name=adapter.name)
            candidate = replace(self._under_default_ordering(library), interface=interface)
            if interface == C_API:
                where = f"under the default ordering, through {C_API}"
                candidate = replace(candidate, where=where, suites=self._suites_of_c_api())
            elif interface == WRAPPER:
                where = f"through {WRAPPER}"
                candidate = replace(candidate, where=where, suites=("wrapper",), is_timed=False)
            else:
                candidate = self._as_device_api(candidate)
            candidates.append(candidate)
        return candidates

    def adapters(self) -> list[Adapter]:
        adapters = []
        for interface, recipe in self.interface_objects().items():
            header = f"rocrand/{_PUBLIC_HEADERS[interface]}"
            alone = replace(self._object(header, f'#include "{header}"\n'), product="syntax")
            adapters.append(Adapter(interface, recipe, [alone], is_public=True))
        for recipe in self._device_api_with_gcc():
            adapters.append(Adapter(_WITH_GCC, recipe, [], is_public=True))
        return adapters

    def interface_objects(self) -> dict[str, Recipe]:
        """Return the adapter of each interface that the generator has and that is supported."""
        generator = self.generator
        sources = {C_API: _c_api_source(generator)}
        if self.has_headers:
            sources[WRAPPER] = _wrapper_source(generator)
            if state := CONTRACTS[generator.name].state:
                sources[DEVICE_API] = _device_api_source(generator, state)
        return {
            interface: self._object(f"{interface} of {generator.name}", source)
            for interface, source in sources.items()
            if interface not in self.unsupported
        }

    def device_api(self) -> list[Recipe]:
        """Return the device API's adapter, if there is one. No other adapter has kernels."""
        recipe = self.interface_objects().get(DEVICE_API)
        return [recipe] if recipe else []

    def _device_api_with_gcc(self) -> list[Recipe]:
        """Return the object that calls the device API from plain C++, if that can be checked."""
        generator = self.generator
        state = CONTRACTS[generator.name].state
        # mtgp32's functions exist only in device code.
        if not (state and self.device_api()) or generator.name == "mtgp32":
            return []
        if self._settings.only_compiles or _WITH_GCC in self.unsupported:
            return []
        toolchain = find_gcc_toolchain(self.target.toolchain, self._settings.compiler)
        if not toolchain:
            return []
        lines = [
            '#include "rocrand/host_compiler.hpp"',
            f"TUNE_HOST_STATE({_state_arguments(generator, state)})",
            *_function_definitions(state),
        ]
        recipe = self._object(f"{_WITH_GCC}, of {generator.name}", "\n".join([*lines, ""]))
        return [replace(recipe, toolchain=toolchain)]

    def _application(self) -> Recipe:
        """Return the object that checks/conditions.py runs. All generators share it."""
        lines = ["#define TUNE_ON_STUB"] if self.target.toolchain.uses_stub_runtime else []
        lines.append('#include "rocrand/application/main.hpp"')
        return self._object("the test application", "\n".join([*lines, ""]))

    def _known_layout(self) -> Recipe:
        """Return an object that defines `tune_lane_bytes` without rocRAND's private types."""
        lines = [
            'extern "C" unsigned long long tune_lane_bytes(int type, int distribution) {',
            "    switch (4 * type + distribution) {",
        ]
        for case in self.generator.cases:
            lines.append(f"    case {case.code}: return {lane_bytes(self.generator, case)};")
        lines += ["    }", "    return 4;", "}", ""]
        return self._object(f"the output layout of {self.generator.name}", "\n".join(lines))

    def _object(self, name: str, source: str) -> Recipe:
        return Recipe(
            name=name,
            snapshot=self.snapshot,
            translation_unit=source,
            toolchain=self.target.toolchain,
            product="object",
        )

    def _under_default_ordering(self, recipe: Recipe) -> Candidate:
        return replace(
            Candidates.candidate(self, self._default, recipe),
            where="under the default ordering",
            ordering="default",
            is_timed=self._is_timed,
        )

    def _suites_of_c_api(self) -> tuple[str, ...]:
        # mt19937 takes a minute for each seed on the host, even if the machine has a GPU.
        is_slow = self.generator.deviations.seeds_slowly and self._settings.effort != "full"
        api_suites = ("promises",) if is_slow else ("promises", "host_generators")
        if self.generator.quasi:
            return ("quasi", *api_suites)
        if self._is_thorough:
            return ("battery", "answers", *api_suites)
        if is_slow:
            return ("answers_and_sample", *api_suites)
        return ("battery_of_cases", "answers", *api_suites)

    def _as_device_api(self, candidate: Candidate) -> Candidate:
        """Give a candidate the device API's own cases, allowed deviations and launch config."""
        generator = self.generator
        state = CONTRACTS[generator.name].state
        assert state
        offered = {function.case for function in state.functions}
        cases = tuple(case for case in generator.cases if case in offered)
        non_uniform = frozenset(case for case in cases if case.distribution != "uniform")
        deviations = Deviations(
            bit_zero=generator.deviations.bit_zero,
            random_bits=generator.deviations.random_bits,
            unfilled_double_bits=state.unfilled_double_bits,
            closed_form_inverse=frozenset() if state.saves_normals else non_uniform,
            rounds_poisson_above=state.rounds_poisson_above,
        )
        gpu_config = _SOBOL_STATES if generator.quasi else _STATES_ON_GPU
        return replace(
            candidate,
            generator=replace(generator, cases=cases, deviations=deviations, quasi=None),
            config=_STATES_ON_CPU if self.target.device.platform == "cpu" else gpu_config,
            where=f"through {DEVICE_API}",
            suites=("device_api",),
            is_drawn_in_kernel=True,
        )


def _c_api_source(generator: Generator) -> str:
    contract = CONTRACTS[generator.name]
    arguments = f"rocrand_rng_type({contract.rng_type}), {contract.takes_offset:d}"
    return _variant_source(
        *(["#define TUNE_QUASI"] if generator.quasi else []),
        '#include "rocrand/c_api.hpp"',
        f"using Generator = tune::rocrand::CApi<{arguments}>;",
    )


def _wrapper_source(generator: Generator) -> str:
    engine = f"rocrand_cpp::{source_name(generator).removesuffix('_20')}"
    arguments = f"{engine}, {CONTRACTS[generator.name].wrapper_takes_offset:d}"
    return _variant_source(
        *(["#define TUNE_QUASI"] if generator.quasi else []),
        '#include "rocrand/wrapper.hpp"',
        f"using Generator = tune::rocrand::Wrapper<{arguments}>;",
        f"TUNE_EXPORT const char* tune_uses() {{ return tune::rocrand::uses_of<{arguments}>(); }}",
    )


def _device_api_source(generator: Generator, state: State) -> str:
    lines = ['#include "rocrand/device_api.hpp"']
    if generator.name == "mtgp32":
        lines += [
            '#include "rocrand/rocrand_mtgp32_11213.h"',
            "mtgp32_fast_params* tune::rocrand::mtgp32_parameters() {",
            "    return mtgp32dc_params_fast_11213;",
            "}",
        ]
    lines.append(f"using State = rocrand_state_{source_name(generator)};")
    lines += _function_definitions(state)
    calls = ", ".join(f"call_{function.name}" for function in state.functions)
    arguments = f"{_state_arguments(generator, state)}, {calls}"
    lines.append(f"using Generator = tune::rocrand::DeviceApi<{arguments}>;")
    return _variant_source(*lines, "TUNE_DEVICE_API_EXPORTS")


def _state_arguments(generator: Generator, state: State) -> str:
    """Return the state's type, the type of its words and its number of skip-ahead functions."""
    word_type = _CPP_TYPES[generator.native_case.type]
    return f"rocrand_state_{source_name(generator)}, {word_type}, {state.skips}"


def _function_definitions(state: State) -> Iterator[str]:
    for function in state.functions:
        value_type = _CPP_TYPES.get(function.type, function.type)
        yield f"TUNE_DEVICE_{function.kind}({function.name}, {value_type}, {function.form})"


def _variant_source(*lines: str) -> str:
    return "\n".join([*lines, '#include "platform/variant.hpp"', ""])
