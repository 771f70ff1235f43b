"""The checks of rocRAND's device API, on the generator of kernels/rocrand/device_api.hpp."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from ctypes import byref, c_bool, c_double, c_int, c_uint64, c_void_p
from dataclasses import replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from ..device.driver import Driver
from ..device.library import Instance, Runnable, function
from ..model.config import Config
from ..model.result import Check
from ..model.workload import Case, Request
from ..rocrand.contracts import CONTRACTS, ENDLESS_POISSON, SAVED_DOUBLE_IS_FLOAT, Function, State
from .battery import BatteryOfCases
from .c_api import FIRST_VALUE, SEED, WEIGHTS, Session, Values, poisson_probabilities, same_values
from .calls import Scope, battery_requests
from .quasi import are_means_at_ends, are_right
from .statistics import SIGNIFICANCE
from .statuses import DIMENSIONS
from .structure import as_known, exact, merge, under

_FEW = 12  # values, which fill whole pairs and quads
_TABLE_VALUES, _TABLE_LAMBDA = 2**18, 30.0
_SOBOL_OFFSET = 1001


class Move(IntEnum):
    init = 0
    construct = 1
    skipahead = 2
    skipahead_subsequence = 3
    skipahead_sequence = 4


class Step(NamedTuple):
    """What is done to a state. With no move, it is `offset` calls of `rocrand`."""

    move: Move | None
    offset: int = 0  # or the length of a skip-ahead
    subsequence: int = 0
    seed: int = SEED
    times: int = 1

    def __str__(self) -> str:
        if self.move is None:
            return f"{self.offset} calls of rocrand"
        if self.move is Move.construct:
            return "the default constructor"
        if self.move is Move.init:
            seed = "seed" if self.seed == SEED else self.seed
            return f"rocrand_init({seed}, {self.subsequence}, {self.offset})"
        return f"{self.move.name}({self.offset})" + f" {self.times} times" * (self.times > 1)


def _init(subsequence: int, offset: int) -> Step:
    return Step(Move.init, offset, subsequence)


Route = tuple[Step, ...]


def equal_routes(name: str, state: State, is_sobol: bool) -> Iterator[tuple[Route, Route]]:
    """Pairs of ways to reach one state."""
    start, skip = _init(5, 0), Move.skipahead
    for count in (1, 2, 3, 4, 5, 1001):
        yield (_init(5, count),), (start, Step(None, count))
        for before in range(4) if state.skips else ():
            yield (
                (start, Step(None, before), Step(skip, count)),
                (start, Step(None, before + count)),
            )
    # Just below a power of two, a jump uses every smaller one. Sobol's offset has 32 bits.
    for far in (2**bits for bits in range(3, 32 if is_sobol else 64)):
        yield (_init(5, far),), (_init(5, far - 3), Step(None, 3))
        if state.skips:
            yield (_init(5, 2), Step(skip, far - 1)), (_init(5, far + 1),)
    for far in (2**bits for bits in range(32, 63) if is_sobol and name.endswith("64")):
        yield (start, Step(skip, far)), (start, Step(skip, far - 3), Step(None, 3))
    if state.skips == 3:
        yield from _equal_subsequences(state)
    contract = CONTRACTS[name]
    if not is_sobol and len(contract.default_seed) == 1:
        yield (Step(Move.construct),), (Step(Move.init, seed=contract.default_seed[0]),)
    if contract.seed_for_zero:
        yield (Step(Move.init, seed=0),), (Step(Move.init, seed=contract.seed_for_zero),)


def _equal_subsequences(state: State) -> Iterator[tuple[Route, Route]]:
    start, subsequence, sequence = _init(5, 7), Move.skipahead_subsequence, Move.skipahead_sequence
    for count in (1, 1001, *(2**bits - 1 for bits in range(2, state.index_bits))):
        yield (start, Step(subsequence, count)), (_init(5 + count, 7),)
    bits = min(state.subsequence_bits, 63)
    steps = Step(Move.skipahead, 2**bits, times=2 ** (state.subsequence_bits - bits))
    yield (start, Step(subsequence, 1)), (start, steps)
    yield (start, Step(sequence, 1)), (start, Step(subsequence, 2**state.sequence_bits))
    for move in (subsequence, sequence):
        for far in (2**bits for bits in range(state.index_bits - 1)):
            yield (start, Step(move, 2 * far)), (start, Step(move, far, times=2))


class States:
    """A few states of the device API, and draws from them."""

    def __init__(self, driver: Driver, target: Runnable) -> None:
        self.driver, self.target, self.session = driver, target, Session(driver, target)
        state = self.session.contract.state
        assert state
        self.state, self.is_sobol = state, self.session.contract.is_quasi
        self.is_of_block = not self.session.contract.takes_offset

    @contextmanager
    def open(self, threads: int = 1, blocks: int = 1) -> Iterator[Instance]:
        """mtgp32 has one state for a whole block."""
        config = Config(self.target.config.threads if self.is_of_block else threads, blocks)
        offset = _SOBOL_OFFSET if self.is_sobol else 0
        with closing(replace(self.target, config=config).create(SEED, offset)) as instance:
            yield instance

    def draw(self, instance: Instance, request: Request, count: int = _FEW) -> Values:
        output = self.driver.buffer("offsets", 8 * count)
        instance.generate(request, output, count)
        return self.driver.copy_back(output, request.case, count)

    def follow(self, instance: Instance, route: Route) -> None:
        types = (c_void_p, c_int, c_uint64, c_uint64, c_uint64)
        for step in route:
            if step.move is None:
                self.draw(instance, self.session.words, step.offset)
                continue
            first = step.seed if step.move is Move.init else step.times
            function(instance.library, "tune_move", *types)(
                instance.handle, step.move, first, step.subsequence, step.offset
            )

    def words_after(self, instance: Instance, route: Route, count: int = _FEW) -> Values:
        self.follow(instance, route)
        return self.draw(instance, self.session.words, count)

    def routes(self) -> Iterator[tuple[Route, Route]]:
        if not self.is_of_block:
            yield from equal_routes(self.target.generator.name, self.state, self.is_sobol)

    def functions(self, case: Case) -> list[Function]:
        return [x for x in self.state.functions if x.case == case]

    @cached_property
    def endless(self) -> list[float]:
        """The lambdas at which the known fault would keep a kernel running for hours."""
        query = function(self.session.api.library, "tune_poisson_ends", c_double, c_void_p)
        at_risk, ends = [x for x in self.state.lambdas if 500 < x < 1000], c_bool(True)
        if at_risk:
            query(min(at_risk), byref(ends))  # nearer to 1000, some draws do end
        return [] if ends else at_risk

    def requests(self, called: Function) -> list[Request]:
        """The first gets the whole battery. Poisson's own method is quickest at a small lambda."""
        requests = battery_requests(called.case)
        if called.kind == "poisson":
            lambdas = [
                x for x in (10.0, 0.5, *self.state.lambdas, 1e5, 1e9) if x not in self.endless
            ]
            requests = [Request(called.case, x) for x in lambdas[: None if called.form == 1 else 1]]
        return [replace(request, form=called.form) for request in requests]

    def draw_from(
        self, instance: Instance, table: float | Sequence[float], form: int, count: int
    ) -> Values:
        """While a table is set, a request for Poisson's values goes to `rocrand_discrete`."""
        set_table = function(instance.library, "tune_set_table", c_void_p, c_void_p)
        with self.session.api.table(table, FIRST_VALUE) as address:
            set_table(instance.handle, address)
            values = self.draw(instance, Request(Case("uint32", "poisson"), form=form), count)
            set_table(instance.handle, None)
        return values


def _route_text(route: Route) -> str:
    return " and ".join(map(str, route))


class DeviceApi:
    """The suite of the device API."""

    def __init__(self, driver: Driver, target: Runnable, scope: Scope) -> None:
        self._states, self._battery = States(driver, target), BatteryOfCases(driver, target, scope)

    def run(self, case: Case) -> list[Check]:
        states, checks = self._states, []
        for called in states.functions(case):
            if called.kind == "discrete":
                found = [*self._check_discrete(called)]
            elif states.is_sobol:
                found = [*self._check_inverse(called)]
            else:
                found = self._battery.run_requests(states.requests(called))
            found += self._check_form(called)
            if called.kind == "poisson" and states.endless:
                check = exact("ends", len(states.endless), "", "a value at every lambda")
                found.append(as_known(check, ENDLESS_POISSON))
            checks += [
                under(f"in {called.name}", [x])[0] if x["verdict"] == "fail" else x for x in found
            ]
        return merge([*checks, *self._of_generator])

    def close(self) -> None:
        self._battery.close()

    @cached_property
    def _of_generator(self) -> list[Check]:
        return merge([*self._check_routes(), *self._check_layout()])

    def _check_routes(self) -> Iterator[Check]:
        states = self._states
        with states.open() as instance:
            for one, other in states.routes():
                values, wanted = (states.words_after(instance, x) for x in (one, other))
                is_skip = any(x.move and x.move >= Move.skipahead for x in one)
                what, expected = (
                    f"after {_route_text(one)}",
                    f"the state after {_route_text(other)}",
                )
                yield same_values(
                    "skipahead" if is_skip else "init", values, wanted, what, expected
                )

    def _check_layout(self) -> Iterator[Check]:
        """The programmer's guide says from which state each value of the C API comes."""
        states, session = self._states, self._states.session
        expected = "the values of the C API, laid out as the programmer's guide says"
        with session.create() as handle:
            if states.is_sobol:
                session.start(handle, _SOBOL_OFFSET).set(DIMENSIONS, 64)
                wanted = session.draw(handle, 64 * _FEW).reshape(64, -1).T.ravel()
                with states.open(64) as instance:
                    values = states.draw(instance, session.words, len(wanted))
                check = same_values("layout", values, wanted, "in 64 dimensions", expected)
                known = session.contract.scrambles_with_directions
                if known and check["verdict"] == "fail":
                    constants, directions = session.api.scrambling(values.itemsize * 8, 64)
                    is_known = (values ^ np.tile(constants ^ directions, _FEW) == wanted).all()
                    check = as_known(check, known) if is_known else check
                yield check
            elif states.is_of_block:
                wanted = session.draw(session.start(handle), 3 * 256 * 512)
                with states.open(256, 512) as instance:
                    values = states.draw(instance, session.words, len(wanted))
                yield same_values("layout", values, wanted, "from 512 states", expected)
            else:
                streams, offset = session.contract.streams, 2**40 + 2**33
                rows = session.draw(session.start(handle, offset), _FEW * streams)
                with states.open() as instance:
                    for stream in sorted({x % streams for x in (0, 1, 255, 256, 77_777, -1)}):
                        values = states.words_after(
                            instance, (step := _init(stream, offset // streams),)
                        )
                        yield same_values(
                            "layout", values, rows[stream::streams], f"after {step}", expected
                        )

    def _check_form(self, called: Function) -> Iterator[Check]:
        """A function gives the values of a simpler one, also in the middle of a counter's words."""
        states, is_normal = self._states, called.kind in ("normal", "log_normal")
        if is_normal and states.state.saves_normals and called.form == 1:
            yield from self._check_saved_half(called)
        simpler = called._replace(form=2 if is_normal else 1)
        # C++ leaves the order of rocrand_uniform_double4's two draws open.
        if called.form <= simpler.form or called == Function("double", "uniform", 4):
            return
        for before in range(4):
            route = _init(5, 0), Step(None, before)
            with states.open() as instance:
                values, wanted = (self._values_after(instance, route, x) for x in (called, simpler))
            what = f"after {_route_text(route)}"
            yield _close("form", values, wanted, what, f"the values of {simpler.name}")

    def _values_after(self, instance: Instance, route: Route, called: Function) -> Values:
        states = self._states
        states.follow(instance, route)
        if called.kind == "discrete":
            return states.draw_from(instance, WEIGHTS, called.form, _FEW)
        return states.draw(instance, states.requests(called)[0])

    def _check_saved_half(self, called: Function) -> Iterator[Check]:
        states, pair = self._states, called._replace(form=2)
        expected = f"the two halves of each pair of {pair.name}, in turn"
        with states.open() as instance:
            # This leaves a half saved, which rocrand_init must forget.
            states.draw(instance, states.requests(called)[0], 1)
            values, wanted = (
                self._values_after(instance, (_init(5, 0),), x) for x in (called, pair)
            )
        check = _close("saved_half", values, wanted, "after rocrand_init", expected)
        is_first_right = _are_close(values[::2], wanted[::2]).all()
        as_floats = _are_close(values.astype(np.float32), wanted.astype(np.float32)).all()
        is_known = check["verdict"] == "fail" and is_first_right and as_floats
        yield as_known(check, SAVED_DOUBLE_IS_FLOAT) if is_known else check

    def _check_discrete(self, called: Function) -> Iterator[Check]:
        states, config = self._states, self._states.target.config
        of_weights = np.concatenate([np.zeros(FIRST_VALUE), np.array(WEIGHTS) / sum(WEIGHTS)])
        # Sobol's points are uniform only in a long run of one dimension.
        with states.open(*((4, 1) if states.is_sobol else (config.threads, 8))) as instance:
            values = states.draw_from(instance, WEIGHTS, called.form, _TABLE_VALUES)
            yield _check_counts(values, of_weights, "a table of weights")
            values = states.draw_from(instance, _TABLE_LAMBDA, called.form, _TABLE_VALUES)
            of_poisson = poisson_probabilities(_TABLE_LAMBDA, 0, 120)
            yield _check_counts(values, of_poisson, "a Poisson table")

    def _check_inverse(self, called: Function) -> Iterator[Check]:
        """Each of Sobol's values is the inverse of its distribution at one word."""
        states, generator = self._states, self._states.target.generator
        count, expected = 64 * 256, "the inverse of the distribution at each point"
        with states.open(64) as instance:
            words = states.draw(instance, states.session.words, count).astype(np.uint64)
        for request in states.requests(called):
            with states.open(64) as instance:
                values = states.draw(instance, request, count)
            facts = values, words, generator.word_bits, request, states.state.rounds_poisson_above
            wrong = np.flatnonzero(~(are_right(*facts) | are_means_at_ends(*facts)))
            k = int(wrong[0]) if wrong.size else 0
            at = f" at lambda {request.location:g}" if called.kind == "poisson" else ""
            example = f"the word {words[k]:#x} gives {values[k]}"
            seen = f"{wrong.size} of {count} values{at} are wrong; {example}"
            yield exact("values", wrong.size, seen, expected)


def _are_close(values: Values, wanted: Values) -> Values:
    """A compiler may fuse the operations of two functions in different ways."""
    if values.dtype.kind != "f":
        return np.asarray(values == wanted)
    rounding = 16 * float(np.finfo(values.dtype.name).eps)
    return np.asarray(np.isclose(values, wanted, rtol=rounding, atol=rounding))


def _close(name: str, values: Values, wanted: Values, what: str, expected: str) -> Check:
    excused = np.where(_are_close(values, wanted), wanted, values)
    return same_values(name, excused, wanted, what, expected)


def _check_counts(values: Values, chances: Values, table: str) -> Check:
    """There is one sample, so a failure must be as unlikely as two in a row."""
    expected = "each value as often as the table says"
    ideal = np.append(chances, 0) * len(values)
    counts = np.bincount(values.astype(np.int64).clip(0, len(chances)), minlength=len(ideal))
    if impossible := int(counts[ideal < 1e-9].sum()):
        return exact("discrete", impossible, f"{impossible} values are not in {table}", expected)
    is_common = ideal >= 50
    statistic = ((counts - ideal)[is_common] ** 2 / ideal[is_common]).sum()
    is_wrong = special.chdtrc(is_common.sum(), statistic) < SIGNIFICANCE**2
    seen = f"with {table}, chi-squared is {statistic:.0f} over {is_common.sum()} values"
    return exact("discrete", int(is_wrong), seen, expected)


SAVED_HALF = "for the saved half of a pair of doubles"
AS_FLOAT, AS_DOUBLE = "keeps a float", "keeps a double"
_OF_NORMAL_DOUBLES = (
    Case("double", "normal"),
    Case("double", "log_normal"),
    Case("uint32", "poisson"),
)
_COMPARED_THREADS = 128


def is_mended_half(name: str, old: Values, new: Values) -> bool:
    """Whether values of `draws` differ only as they do once the saved half is kept as a double."""
    if name.startswith("rocrand_poisson") and float(name.split()[-1]) > 4000:  # a rounded normal
        distances = np.abs(old.astype(float) - new.astype(float))
        return bool(distances.max() <= 1 and distances.mean() < 0.01)
    if name not in ("rocrand_normal_double", "rocrand_log_normal_double"):
        return False
    was, now = (x.astype(float).reshape(-1, 2, _COMPARED_THREADS) for x in (old, new))
    is_close = np.isclose(was[:, 1], now[:, 1], rtol=2**-21, atol=2**-21).all()
    return bool(is_close and (was[:, 0] == now[:, 0]).all())


def words_after_skips(driver: Driver, target: Runnable) -> dict[str, Values]:
    """For a comparison of two builds."""
    states = States(driver, target)
    with states.open() as instance:
        return {
            f"rocrand after {_route_text(route)}": states.words_after(instance, route)
            for route, _ in states.routes()
        }


def draws(driver: Driver, target: Runnable, case: Case) -> dict[str, Values | str]:
    """Values of each function of a case, for the same."""
    states, found = States(driver, target), dict[str, Values | str]()
    if states.state.saves_normals and case in _OF_NORMAL_DOUBLES:
        with states.open() as instance:
            halves = states.draw(instance, Request(Case("double", "normal")))[1::2]
        found[SAVED_HALF] = AS_FLOAT if (halves == halves.astype(np.float32)).all() else AS_DOUBLE
    for value in states.endless if case.distribution == "poisson" else ():
        found[f"rocrand_poisson at lambda {value:g}"] = np.empty(0, np.uint32)
    for called in states.functions(case):
        for request in () if called.kind == "discrete" else states.requests(called):
            at = f" at lambda {request.location:g}" if called.kind == "poisson" else ""
            with states.open(_COMPARED_THREADS // 2, 2) as instance:
                found[called.name + at] = states.draw(instance, request, 2**14)
        for source in (WEIGHTS, _TABLE_LAMBDA) if called.kind == "discrete" else ():
            with states.open(_COMPARED_THREADS // 2, 2) as instance:
                values = states.draw_from(instance, source, called.form, 2**14)
                found[f"{called.name} from {source}"] = values
    return found
