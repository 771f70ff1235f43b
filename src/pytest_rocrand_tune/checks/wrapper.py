"""Checks that rocRAND's C++ wrapper makes the right calls of the C API, and gives its values.

kernels/rocrand/wrapper.hpp exercises the wrapper in a number of named ways, which are called uses,
and logs the calls that each use makes. This module reduces each log to a description of its effect,
and compares that with the effect that the API contract requires.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from ..device.driver import Driver
from ..device.library import Instance, Runnable
from ..device.rocrand import Handle, exported_text
from ..model.evidence import EngineLimits
from ..model.generator import Generator
from ..model.result import Check
from ..model.workload import CASES, Case
from ..rocrand.contracts import CONTRACTS, Ordering, Status
from .calls import Scope, battery_requests, prepare
from .session import DIMENSIONS, SEED, Session, same_values
from .statuses import generate_name, status_name
from .verdicts import conclude, exact, has_failed, with_evidence

# These are the arguments that kernels/rocrand/wrapper.hpp passes.
_SEED = 0x0123_4567_89AB_CDEF
_FOUR_SEEDS = (11, 22, 33, 444)
_OFFSET = 5 * 2**32 + 7
_DIMENSIONS = 3
_STREAM = 2
_OUTPUT_AND_COUNT = "4096, 12"
_DEFAULT_PARAMETERS = {"normal": ", 0, 1", "log_normal": ", 0, 1", "poisson": ", 1"}
_GIVEN_PARAMETERS = {"normal": ", 0.25, 3", "log_normal": ", 0.25, 3", "poisson": ", 0.25"}

_NO_EFFECT = "generates nothing and violates no condition"
_COMPARED_VALUES = 4096 * 3

Settings = dict[str, str]  # It maps the name of each setting of a generator to its value.


class _LogLine(NamedTuple):
    """A call of the C API, an exception, a violated condition, or an engine's limit."""

    name: str
    generator_id: str
    arguments: str


def _logs(target: Runnable) -> dict[str, list[_LogLine]]:
    """Run every use of the wrapper, and return the log of each."""
    logs: dict[str, list[_LogLine]] = {}
    for section in exported_text(target.library, "tune_uses").split("# ")[1:]:
        use, *lines = section.splitlines()
        logs[use] = []
        for line in lines:
            name, generator_id, *arguments = line.split()
            separator = " " if name == "violates" else ", "
            logs[use].append(_LogLine(name, generator_id, separator.join(arguments)))
    return logs


def uses(target: Runnable) -> dict[str, str]:
    """Return the effect of each use of the wrapper, in the same form as `expected_uses`."""
    return {use: _effect(target.generator, log) for use, log in _logs(target).items()}


def _effect(generator: Generator, log: list[_LogLine]) -> str:
    """Describe a log in a form that ignores the setters' order and setters of default values."""
    settings: dict[str, Settings] = {}
    destroyed = []
    effects = []
    for name, generator_id, arguments in log:
        if name == "rocrand_create_generator":
            settings[generator_id] = {"type": arguments}
        elif name == "rocrand_destroy_generator":
            destroyed.append(generator_id)
        elif name == "throws":
            effects.append(f"throws {status_name(int(arguments))}")
        elif name == "violates":
            effects.append(f"violates `{arguments}`")
        elif name.startswith("rocrand_set_"):
            if generator_id in settings:
                setting = name.removeprefix("rocrand_set_").removesuffix("_uint4")
                settings[generator_id][setting] = arguments
        elif name.startswith("rocrand_"):
            state = "no generator"
            if generator_id in settings:
                state = _describe(generator, settings[generator_id])
            effects.append(f"calls {name}({arguments}) with {state}")
        else:
            effects.append(f"{name}() is {arguments}")
    for generator_id in settings:
        times = destroyed.count(generator_id)
        if times != 1:
            effects.append(f"destroys a generator {times} times")
    return " and ".join(effects) or _NO_EFFECT


def _describe(generator: Generator, settings: Settings) -> str:
    """List all of a generator's settings, with the default value for each that was not set."""
    contract = CONTRACTS[generator.name]
    defaults = {
        "type": str(contract.rng_type),
        "offset": "0",
        "ordering": _listed(contract.orderings[0]),
        "stream": "0",
    }
    defaults |= {DIMENSIONS: "1"} if generator.quasi else {"seed": _listed(*contract.unset_seed)}
    parts = []
    for name, value in (defaults | settings).items():
        parts.append(f"{'dimensions' if name == DIMENSIONS else name} {value}")
    return "; ".join(parts)


def _listed(*numbers: int) -> str:
    return ", ".join(f"{number:d}" for number in numbers)


def expected_uses(generator: Generator) -> dict[str, str]:
    """Return the effect that each use of the wrapper must have."""
    contract = CONTRACTS[generator.name]
    if generator.quasi:
        no_arguments: Settings = {}
        one_argument = {DIMENSIONS: _listed(_DIMENSIONS)}
        ordering = {"ordering": _listed(Ordering.QUASI_DEFAULT)}
    else:
        no_arguments = {"seed": _listed(*contract.default_seed)}
        one_argument = {"seed": _listed(_SEED)}
        ordering = {"ordering": _listed(Ordering.PSEUDO_LEGACY)}
    all_arguments = one_argument | ordering
    if contract.wrapper_takes_offset:
        all_arguments["offset"] = _listed(_OFFSET)

    def call(settings: Settings, case: Case = generator.native_case, parameters: str = "") -> str:
        arguments = _OUTPUT_AND_COUNT + parameters
        return f"calls {generate_name(case)}({arguments}) with {_describe(generator, settings)}"

    refusal = f"throws {status_name(Status.OUT_OF_RANGE)}"
    expected = {
        "default arguments": call(no_arguments),
        "one argument": call(one_argument),
        "all arguments": call(all_arguments),
        "a refused ordering": refusal,
        "a given generator": call({}),
        "a null generator": f"throws {status_name(Status.NOT_CREATED)}",
        "setters": call(all_arguments | {"stream": _listed(_STREAM)}),
        "a refused setting": refusal,
        "the call operator": call(no_arguments),
        "move construction": call(one_argument),
        "move assignment": call(one_argument),
        "errors": _NO_EFFECT,
        "the version": _NO_EFFECT,
    }
    if len(contract.default_seed) == 4:
        expected["four seeds"] = call(ordering | {"seed": _listed(*_FOUR_SEEDS)})
        expected["four seeds set later"] = call({"seed": _listed(*_FOUR_SEEDS)})
    for case in CASES:
        if case.type != "half":
            expected[f"{case.name} with its other members"] = _NO_EFFECT
        if case.distribution == "uniform":
            expected[case.name] = call(no_arguments, case)
            continue
        with_defaults = call(no_arguments, case, _DEFAULT_PARAMETERS[case.distribution])
        with_given = call(no_arguments, case, _GIVEN_PARAMETERS[case.distribution])
        expected[f"{case.name} with default arguments"] = with_defaults
        expected[f"{case.name} with given arguments"] = with_given
        expected[f"{case.name} with param()"] = with_given
    return expected


def concerns(use: str, case: Case) -> bool:
    """Return True if a use counts for a case.

    The name of a distribution's use starts with its case. A use of the engine counts for all cases.
    """
    first_word = use.split()[0]
    return first_word == case.name or all(first_word != other.name for other in CASES)


class Wrapper:
    """The suite that checks the C++ wrapper."""

    def __init__(self, driver: Driver, target: Runnable, scope: Scope) -> None:
        self._session = Session(driver, target)
        self._target = target
        self._stack = ExitStack()
        self._avoids_seeding = target.generator.deviations.seeds_slowly and not scope.is_thorough

    def run(self, case: Case) -> list[Check]:
        """Run the suite's checks for one case."""
        checks = conclude([*self._check_uses(case), self._check_limits()], self._target, case)
        if self._avoids_seeding or has_failed(checks):  # A wrong move would crash the process.
            return checks
        return conclude([*checks, *self._check_values(case)], self._target, case)

    def close(self) -> None:
        """Destroy the suite's generators."""
        self._stack.close()

    @cached_property
    def _logs(self) -> dict[str, list[_LogLine]]:
        return _logs(self._target)

    def _check_uses(self, case: Case) -> Iterator[Check]:
        generator = self._target.generator
        for use, expected in expected_uses(generator).items():
            if concerns(use, case):
                effect = _effect(generator, self._logs[use])
                name = "move" if use.startswith("move") else "wrapper_calls"
                seen = f'in the use "{use}", the wrapper {effect}'
                yield exact(name, int(effect != expected), seen, f"it {expected}")

    def _check_limits(self) -> Check:
        """Check the engine's `min()` and `max()`. The two MRG engines state a minimum of 1."""
        limits = {line.name: int(line.arguments) for line in self._logs["limits"]}
        lowest, highest = limits["min"], limits["max"]
        highest_word = 2**self._target.generator.word_bits - 1
        is_right = lowest in (0, 1) and highest == highest_word
        check = exact(
            "limits",
            int(not is_right),
            f"the engine's min() is {lowest} and max() is {highest}",
            f"min() is 0 and max() is {highest_word}",
        )
        return with_evidence(check, EngineLimits(lowest, highest))

    @cached_property
    def _pairs(self) -> dict[str, tuple[Instance, Handle]]:
        """Create engines with default and with given arguments, each with its C API equivalent."""
        session, target, enter = self._session, self._target, self._stack.enter_context
        offset = 1001 if session.contract.wrapper_takes_offset else 0
        default_handle = enter(session.create())
        if not target.generator.quasi:
            default_handle.seed(session.contract.default_seed)
        given_handle = session.start(enter(session.create()), offset)
        # The adapter takes a block size of 0 as the request to pass no arguments to the engine.
        without_arguments = replace(target, config=replace(target.config, threads=0))
        return {
            "default": (enter(closing(without_arguments.create(0))), default_handle),
            "given": (enter(closing(target.create(SEED, offset))), given_handle),
        }

    def _check_values(self, case: Case) -> Iterator[Check]:
        session, driver = self._session, self._session.driver
        request = battery_requests(case)[0]
        for arguments, (engine, handle) in self._pairs.items():
            reference = session.draw(handle, _COMPARED_VALUES, request)
            output = prepare(driver, request, _COMPARED_VALUES).second
            engine.generate(request, output, _COMPARED_VALUES)
            values = driver.copy_back(output, case, _COMPARED_VALUES)
            origin = f"with {arguments} arguments"
            yield same_values("wrapper_bytes", values, reference, origin, "the values of the C API")
