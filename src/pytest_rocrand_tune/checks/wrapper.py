"""That rocRAND's C++ wrapper makes the right calls of the C API, and so gives its bytes."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property

from ..device.driver import Driver
from ..device.library import Instance, Runnable
from ..device.rocrand import Handle, text_of
from ..model.generator import Generator
from ..model.result import Check
from ..model.workload import CASES, Case
from ..rocrand.contracts import CONTRACTS, Ordering, Status
from .c_api import SEED, Session, same_values
from .calls import Scope, battery_requests, prepare
from .statuses import DIMENSIONS, generate_name, status_name
from .structure import as_known, exact, has_failed, merge

# The arguments that kernels/rocrand/wrapper.hpp gives.
_SEED, _OFFSET, _DIMENSIONS = 0x0123_4567_89AB_CDEF, 5 * 2**32 + 7, 3
_OUTPUT_AND_COUNT, _STREAM, _FOUR_SEEDS = "4096, 12", 2, (11, 22, 33, 444)
_DEFAULT_PARAMETERS = {"normal": ", 0, 1", "log_normal": ", 0, 1", "poisson": ", 1"}
_GIVEN_PARAMETERS = {"normal": ", 0.25, 3", "log_normal": ", 0.25, 3", "poisson": ", 0.25"}
_COUNT = 4096 * 3


def uses(target: Runnable) -> dict[str, str]:
    """What each use of the wrapper comes to, in the words of `expected_uses`."""
    found = {}
    for part in text_of(target.library, "tune_uses").split("# ")[1:]:
        name, *lines = part.splitlines()
        found[name] = _effect(target.generator, [line.split() for line in lines])
    return found


def _effect(generator: Generator, calls: list[list[str]]) -> str:
    """The order of the setters does not matter, and nor does one that sets a default."""
    settings: dict[str, dict[str, str]] = {}
    destroyed, effects = [], []
    for name, number, *arguments in calls:
        values = ", ".join(arguments)
        if name == "rocrand_create_generator":
            settings[number] = {"type": values}
        elif name == "rocrand_destroy_generator":
            destroyed.append(number)
        elif name == "throws":
            effects.append(f"throws {status_name(int(values))}")
        elif name.startswith("rocrand_set_"):
            setting = name.removeprefix("rocrand_set_").removesuffix("_uint4")
            settings.get(number, {})[setting] = values
        elif name.startswith("rocrand_"):
            held = _described(generator, settings[number]) if number in settings else "no generator"
            effects.append(f"calls {name}({values}) with {held}")
        else:
            effects.append(f"{name}() is {values}")
    for number in settings:
        if (times := destroyed.count(number)) != 1:
            effects.append(f"destroys a generator {times} times")
    return " and ".join(effects) or "does nothing"


def _described(generator: Generator, settings: dict[str, str]) -> str:
    contract = CONTRACTS[generator.name]
    unset = {"offset": "0", "ordering": str(contract.orderings[0].value), "stream": "0"}
    unset |= {DIMENSIONS: "1"} if generator.quasi else {"seed": _listed(*contract.unset_seed)}
    given = {"type": str(contract.rng_type)} | unset | settings
    return "; ".join(f"{name.rpartition('_')[2]} {value}" for name, value in given.items())


def _listed(*numbers: int) -> str:
    return ", ".join(f"{number:d}" for number in numbers)


def expected_uses(generator: Generator) -> dict[str, str]:
    contract = CONTRACTS[generator.name]
    default = {} if generator.quasi else {"seed": _listed(*contract.default_seed)}
    first = {DIMENSIONS: _listed(_DIMENSIONS)} if generator.quasi else {"seed": _listed(_SEED)}
    ordering = Ordering.QUASI_DEFAULT if generator.quasi else Ordering.PSEUDO_LEGACY
    ordered = {"ordering": _listed(ordering)}
    given = (
        first | ordered | ({"offset": _listed(_OFFSET)} if contract.wrapper_takes_offset else {})
    )

    def call(settings: dict[str, str], case: Case = generator.native_case, more: str = "") -> str:
        arguments = _OUTPUT_AND_COUNT + more
        return f"calls {generate_name(case)}({arguments}) with {_described(generator, settings)}"

    refused = f"throws {status_name(Status.OUT_OF_RANGE)}"
    expected = {
        "default arguments": call(default),
        "one argument": call(first),
        "all arguments": call(given),
        "a refused ordering": refused,
        "a given generator": call({}),
        "setters": call(given | {"stream": _listed(_STREAM)}),
        "a refused setting": refused,
        "the call operator": call(default),
        "move construction": call(first),
        "move assignment": call(first),
    }
    if len(contract.default_seed) == 4:
        expected["four seeds"] = call(ordered | {"seed": _listed(*_FOUR_SEEDS)})
    for case in CASES:
        if case.distribution == "uniform":
            expected[case.name] = call(default, case)
            continue
        of_default, of_given = (
            x[case.distribution] for x in (_DEFAULT_PARAMETERS, _GIVEN_PARAMETERS)
        )
        expected[f"{case.name} with default arguments"] = call(default, case, of_default)
        for way in ("given arguments", "param()"):
            expected[f"{case.name} with {way}"] = call(default, case, of_given)
    return expected


def concerns(use: str, case: Case) -> bool:
    """A use of a distribution counts for its own case, and a use of the engine for all."""
    named = use.split()[0]
    return named == case.name or named not in [x.name for x in CASES]


class Wrapper:
    """The suite of the C++ wrapper."""

    def __init__(self, driver: Driver, target: Runnable, scope: Scope) -> None:
        self._session, self._target, self._stack = Session(driver, target), target, ExitStack()
        self._is_slow = target.generator.deviations.seeds_slowly and not scope.is_thorough

    def run(self, case: Case) -> list[Check]:
        checks = merge([*self._check_uses(case), self._check_limits()])
        if self._is_slow or has_failed(checks):  # a wrong move would crash the process
            return checks
        return merge([*checks, *self._check_bytes(case)])

    def close(self) -> None:
        self._stack.close()

    @cached_property
    def _uses(self) -> dict[str, str]:
        return uses(self._target)

    def _check_uses(self, case: Case) -> Iterator[Check]:
        for use, expected in expected_uses(self._target.generator).items():
            if concerns(use, case):
                name = "move" if use.startswith("move") else "wrapper_calls"
                seen = f'in the use "{use}", the wrapper {self._uses[use]}'
                yield exact(name, int(self._uses[use] != expected), seen, f"it {expected}")

    def _check_limits(self) -> Check:
        """The two MRGs say that their least value is 1."""
        seen, highest = self._uses["limits"], 2**self._target.generator.word_bits - 1
        text = "min() is {} and max() is {}".format
        is_right = seen in (text(0, highest), text(1, highest))
        check = exact("limits", int(not is_right), f"the engine's {seen}", text(0, highest))
        known = self._session.contract.narrow_maximum
        return as_known(check, known) if known and seen == text(0, 2**32 - 1) else check

    @cached_property
    def _pairs(self) -> dict[str, tuple[Instance, Handle]]:
        """An engine, and a generator of the C API that should be the same."""
        session, target, enter = self._session, self._target, self._stack.enter_context
        offset = 1001 if session.contract.wrapper_takes_offset else 0
        by_default = enter(session.create())
        if not target.generator.quasi:
            by_default.seed(session.contract.default_seed)
        with_no_threads = replace(target, config=replace(target.config, threads=0))
        given = session.start(enter(session.create()), offset)
        return {
            "default": (enter(closing(with_no_threads.create(0))), by_default),
            "given": (enter(closing(target.create(SEED, offset))), given),
        }

    def _check_bytes(self, case: Case) -> Iterator[Check]:
        session, driver, request = self._session, self._session.driver, battery_requests(case)[0]
        for arguments, (engine, handle) in self._pairs.items():
            wanted = session.draw(handle, _COUNT, request)
            output = prepare(driver, request, _COUNT).second
            engine.generate(request, output, _COUNT)
            values, what = driver.copy_back(output, case, _COUNT), f"with {arguments} arguments"
            yield same_values("wrapper_bytes", values, wanted, what, "the values of the C API")
