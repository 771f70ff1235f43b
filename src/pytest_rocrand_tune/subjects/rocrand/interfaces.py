"""rocRAND's C API, its C++ wrapper and its device API, each as a candidate.

Each has a small adapter that puts it behind variant.hpp, and links a library: a tree's or a built
one. A change inside that library leaves the adapters as they were.
"""

from abc import abstractmethod
from dataclasses import replace

from ...build.recipe import Recipe, Snapshot
from ...model.config import Config
from ...model.generator import Deviations, Generator
from ...options.settings import Settings
from ...platforms.toolchain import Toolchain, find_hip_host_toolchain
from ...rocrand.contracts import CONTRACTS, State
from ...rocrand.generators import source_name
from ..candidates import Candidate, Candidates, Target

# Unrolling mt19937 as its pragmas ask would take the host compiler a minute longer.
_LESS_UNROLLING = ("-mllvm", "-pragma-unroll-threshold=256")
# A built library has no fused multiply-adds on the host, and a tree must give the same last bits.
_HOST_FLAGS = ("-DTUNE_ROCRAND_ON_HOST", "-ffp-contract=off", *_LESS_UNROLLING)
# The launches of the device API. mtgp32 has at most 512 states, and Sobol 20,000 dimensions.
_STATES_ON_CPU, _STATES_ON_GPU, _SOBOL_STATES = Config(256, 8), Config(256, 512), Config(256, 64)
_WORDS = {"uint32": "unsigned int", "uint64": "unsigned long long"}


def host_toolchain(compiler: str | None) -> Toolchain:
    """For rocRAND's host generators, on a machine with no HIP runtime."""
    return find_hip_host_toolchain(compiler, _HOST_FLAGS)


class Interfaces(Candidates):
    has_headers = True  # without them there is only the C API

    def __init__(
        self, snapshot: Snapshot, generator: Generator, target: Target, settings: Settings
    ) -> None:
        super().__init__(snapshot, generator, target)
        self._settings, self._default = settings, generator.default
        self._is_thorough = settings.is_thorough_on(target.device.platform)
        # The host system runs other code than its users' GPUs do.
        self._is_timed = target.device.platform != "cpu"

    @abstractmethod
    def library(self) -> Recipe:
        """The object that the adapters are linked with."""

    def stock(self, config: Config) -> list[Candidate]:
        c_api, *others = (self._under_default_ordering(self.linked(x)) for x in self.adapters())
        where = "under the default ordering, through the C API"
        found = [replace(c_api, where=where, suites=self._suites_of_c_api())]
        for wrapper in others[:1]:
            where = "through the C++ wrapper"
            found.append(replace(wrapper, where=where, suites=("wrapper",), is_timed=False))
        return [*found, *map(self._as_device_api, others[1:])]

    def adapters(self) -> list[Recipe]:
        """Of the C API, the C++ wrapper and the device API, as far as the generator has them."""
        generator = self.generator
        found = [self._adapter("C API", _c_api_source(generator))]
        if self.has_headers:
            found.append(self._adapter("C++ wrapper", _wrapper_source(generator)))
        if self.has_headers and (state := CONTRACTS[generator.name].state):
            found.append(self._adapter("device API", _device_api_source(generator, state)))
        return found

    def device_api(self) -> list[Recipe]:
        """Its adapter, if there is one. No other has kernels."""
        return self.adapters()[2:]

    def linked(self, adapter: Recipe) -> Recipe:
        return replace(
            adapter, translation_unit="", product="library", links=(self.library(), adapter)
        )

    def _adapter(self, interface: str, source: str) -> Recipe:
        return Recipe(
            name=f"the {interface} of {self.generator.name}",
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
        """mt19937 takes a minute for each seed on the host, even beside a GPU."""
        is_slow = self.generator.deviations.seeds_slowly and self._settings.effort != "full"
        on_host = () if is_slow else ("host_generators",)
        if self.generator.quasi:
            return ("quasi", "promises", *on_host)
        if self._is_thorough:
            return ("battery", "answers", "promises", *on_host)
        values = ("answers_and_sample",) if is_slow else ("battery_of_cases", "answers")
        return (*values, "promises", *on_host)

    def _as_device_api(self, candidate: Candidate) -> Candidate:
        """It has other cases and quirks than the library, and its launch is of our choosing."""
        generator, state = self.generator, CONTRACTS[self.generator.name].state
        assert state
        cases = tuple(x for x in generator.cases if x in {y.case for y in state.functions})
        by_inverse = (x for x in cases if x.distribution != "uniform" and not state.saves_normals)
        deviations = Deviations(
            bit_zero=generator.deviations.bit_zero,
            random_bits=generator.deviations.random_bits,
            unfilled_double_bits=state.unfilled_double_bits,
            closed_form_inverse=frozenset(by_inverse),
            rounds_poisson_above=state.rounds_poisson_above,
        )
        on_gpu = _SOBOL_STATES if generator.quasi else _STATES_ON_GPU
        return replace(
            candidate,
            generator=replace(generator, cases=cases, deviations=deviations, quasi=None),
            config=_STATES_ON_CPU if self.target.device.platform == "cpu" else on_gpu,
            where="through the device API",
            suites=("device_api",),
            is_drawn_in_kernel=True,
        )


def _c_api_source(generator: Generator) -> str:
    contract = CONTRACTS[generator.name]
    facts = f"rocrand_rng_type({contract.rng_type}), {contract.takes_offset:d}"
    return _variant(
        *(["#define TUNE_QUASI"] if generator.quasi else []),
        '#include "rocrand/c_api.hpp"',
        f"using Generator = tune::rocrand::CApi<{facts}>;",
    )


def _wrapper_source(generator: Generator) -> str:
    engine = f"rocrand_cpp::{source_name(generator).removesuffix('_20')}"
    facts = f"{engine}, {CONTRACTS[generator.name].wrapper_takes_offset:d}"
    return _variant(
        *(["#define TUNE_QUASI"] if generator.quasi else []),
        '#include "rocrand/wrapper.hpp"',
        f"using Generator = tune::rocrand::Wrapper<{facts}>;",
        f"TUNE_EXPORT const char* tune_uses() {{ return tune::rocrand::uses_of<{facts}>(); }}",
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
    for x in state.functions:
        lines.append(f"TUNE_DEVICE_{x.kind}({x.name}, {_WORDS.get(x.type, x.type)}, {x.form})")
    calls = ", ".join(f"call_{x.name}" for x in state.functions)
    facts = f"State, {_WORDS[generator.native_case.type]}, {state.skips}, {calls}"
    lines += [f"using Generator = tune::rocrand::DeviceApi<{facts}>;", "TUNE_DEVICE_API_EXPORTS"]
    return _variant(*lines)


def _variant(*lines: str) -> str:
    return "\n".join([*lines, '#include "platform/variant.hpp"', ""])
