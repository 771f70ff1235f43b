"""Control of the device API's states, through the adapter in kernels/rocrand/device_api.hpp."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from ctypes import byref, c_bool, c_double, c_int, c_uint64, c_void_p
from dataclasses import replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from ..device.driver import Driver
from ..device.library import Instance, Runnable, function
from ..model.config import Config
from ..model.workload import Case, Request
from ..rocrand.contracts import Function, State
from ..rocrand.generators import template_of
from .calls import POISSON, battery_requests
from .session import SEED, Session, Values
from .tables import FIRST_VALUE, WEIGHTS, TableSource

FEW_VALUES = 12  # This many values fill whole pairs and whole groups of four.
SOBOL_OFFSET = 1001
TABLE_LAMBDA = 30.0


class Move(IntEnum):
    """The operations of the adapter's `tune_move`, named after the device API's functions.

    Threefry lacks the last three functions, so its states use `discard` and `discard_subsequence`.
    """

    init = 0
    construct = 1
    skipahead = 2
    skipahead_subsequence = 3
    skipahead_sequence = 4


class Step(NamedTuple):
    """One operation on a state. Without a move, it is `offset` calls of `rocrand`."""

    move: Move | None
    offset: int = 0  # For a skip-ahead, this is its length.
    subsequence: int = 0
    seed: int = SEED
    times: int = 1
    form: int = 1  # Without a move, each call returns this many words.

    @property
    def arguments(self) -> tuple[Move | None, int, int, int]:
        """Return the arguments of the adapter's `tune_move`."""
        seed_or_times = self.seed if self.move is Move.init else self.times
        return self.move, seed_or_times, self.subsequence, self.offset

    def __str__(self) -> str:
        if self.move is None:
            return f"{self.offset} calls of rocrand{self.form if self.form > 1 else ''}"
        if self.move is Move.construct:
            return "the default constructor"
        if self.move is Move.init:
            seed = "seed" if self.seed == SEED else self.seed
            return f"rocrand_init({seed}, {self.subsequence}, {self.offset})"
        call = f"{self.move.name}({self.offset})"
        return f"{call} {self.times} times" if self.times > 1 else call


Route = tuple[Step, ...]  # A route is a series of steps that leads to a state.


def init(subsequence: int, offset: int) -> Step:
    """Return the step that calls `rocrand_init` with the checks' seed."""
    return Step(Move.init, offset, subsequence)


def draws(count: int) -> Step:
    """Return the step that calls `rocrand` this many times."""
    return Step(None, count)


def describe_route(route: Route) -> str:
    """Return a route as it appears in a message."""
    return " and ".join(map(str, route))


class States:
    """Creates states of one generator's device API, moves them, and draws values from them."""

    def __init__(self, driver: Driver, target: Runnable) -> None:
        self.driver, self.target = driver, target
        self.session = Session(driver, target)
        contract = self.session.contract
        assert contract.state
        self.state: State = contract.state
        self.is_sobol = contract.is_quasi
        # mtgp32 has one state for a whole block, and has no `rocrand_init`.
        self.is_per_block = not contract.takes_offset

    @contextmanager
    def open(self, threads: int = 1, blocks: int = 1) -> Iterator[Instance]:
        """Create the states of one launch. A per-block state always gets a full block."""
        config = Config(self.target.config.threads if self.is_per_block else threads, blocks)
        offset = SOBOL_OFFSET if self.is_sobol else 0
        with closing(replace(self.target, config=config).create(SEED, offset)) as instance:
            yield instance

    def draw(self, instance: Instance, request: Request, count: int = FEW_VALUES) -> Values:
        """Generate values and copy them to the host."""
        output = self.driver.buffer("offsets", 8 * count)
        instance.generate(request, output, count)
        return self.driver.copy_back(output, request.case, count)

    def draw_words(self, instance: Instance, count: int = FEW_VALUES) -> Values:
        """Generate native words and copy them to the host."""
        return self.draw(instance, self.session.native_request, count)

    def draw_discrete(
        self, instance: Instance, source: TableSource, form: int, count: int
    ) -> Values:
        """Generate values with `rocrand_discrete` from a new table."""
        set_table = function(instance.library, "tune_set_table", c_void_p, c_void_p)
        with self.session.api.table(source, FIRST_VALUE) as address:
            # While a table is set, the adapter passes Poisson requests to `rocrand_discrete`.
            set_table(instance.handle, address)
            values = self.draw(instance, Request(POISSON, form=form), count)
            set_table(instance.handle, None)
        return values

    def follow(self, instance: Instance, route: Route) -> None:
        """Apply each step of a route to the states."""
        move = function(instance.library, "tune_move", c_void_p, c_int, *[c_uint64] * 3)
        for step in route:
            if step.move is None:
                request = replace(self.session.native_request, form=step.form)
                self.draw(instance, request, step.offset * step.form)
            else:
                move(instance.handle, *step.arguments)

    def values_after(
        self, instance: Instance, route: Route, called: Function, request: Request, count: int
    ) -> Values:
        """Follow a route, and return a function's next values. A discrete one gets `WEIGHTS`."""
        self.follow(instance, route)
        if called.kind == "discrete":
            return self.draw_discrete(instance, WEIGHTS, called.form, count)
        return self.draw(instance, request, count)

    def words_after(self, instance: Instance, route: Route) -> Values:
        """Follow a route, and return the next few words."""
        self.follow(instance, route)
        return self.draw_words(instance)

    def equal_routes(self) -> Iterator[tuple[Route, Route]]:
        """Yield pairs of routes that must lead to the same state."""
        if self.is_per_block:
            return
        yield from self._equal_offsets()
        if self.state.skips == 3:
            yield from self._equal_subsequences()
        yield from self._equal_carries()
        contract = self.session.contract
        if not self.is_sobol and len(contract.default_seed) == 1:
            yield (Step(Move.construct),), (Step(Move.init, seed=contract.default_seed[0]),)
        if contract.seed_for_zero:
            yield (Step(Move.init, seed=0),), (Step(Move.init, seed=contract.seed_for_zero),)

    def _equal_offsets(self) -> Iterator[tuple[Route, Route]]:
        """Yield routes that reach one offset by `rocrand_init`, by `skipahead` and by drawing."""
        start = init(5, 0)

        def skip(length: int) -> Step:
            return Step(Move.skipahead, length)

        for count in (1, 2, 3, 4, 5, 1001):
            yield (init(5, count),), (start, draws(count))
            for before in range(4):
                yield (start, draws(before), skip(count)), (start, draws(before + count))
        # A jump to just below a power of two uses every smaller power. The offset of Sobol's
        # `rocrand_init` has only 32 bits.
        for bits in range(3, 32 if self.is_sobol else 64):
            far = 2**bits
            yield (init(5, far),), (init(5, far - 3), draws(3))
            yield (init(5, 2), skip(far - 1)), (init(5, far + 1),)
        if self.is_sobol and self.target.generator.word_bits == 64:
            for bits in range(32, 63):
                yield (start, skip(2**bits)), (start, skip(2**bits - 3), draws(3))

    def _equal_subsequences(self) -> Iterator[tuple[Route, Route]]:
        """Yield routes that reach one subsequence or sequence by jumps of different kinds."""
        state = self.state
        start = init(5, 7)
        subsequence, sequence = Move.skipahead_subsequence, Move.skipahead_sequence
        for count in (1, 1001, *(2**bits - 1 for bits in range(2, state.index_bits))):
            yield (start, Step(subsequence, count)), (init(5 + count, 7),)
        # A subsequence can be too long for the 64-bit argument of one `skipahead`.
        skip_bits = min(state.subsequence_bits, 63)
        skips = Step(Move.skipahead, 2**skip_bits, times=2 ** (state.subsequence_bits - skip_bits))
        yield (start, Step(subsequence, 1)), (start, skips)
        yield (start, Step(sequence, 1)), (start, Step(subsequence, 2**state.sequence_bits))
        for move in (subsequence, sequence):
            for bits in range(state.index_bits - 1):
                yield (start, Step(move, 2 * 2**bits)), (start, Step(move, 2**bits, times=2))

    def _equal_carries(self) -> Iterator[tuple[Route, Route]]:
        """Yield routes that cross the carry out of each word of a counter, in steps and in jumps.

        The lower 64 bits of a counter count the steps, and any further bits the subsequences.
        """
        words = template_of(self.target.generator).counter_words
        if not words:
            return
        crossings = [draws(8), Step(None, 8 // words, form=words), Step(Move.skipahead, 8)]
        for subsequence in (5, 2**32 - 1, 2**64 - 1):
            start = init(subsequence, 0)
            yield (init(0, 0), Step(Move.skipahead_subsequence, subsequence)), (start,)
            if subsequence < 2**64 - 1:
                yield (start, Step(Move.skipahead_subsequence, 1)), (init(subsequence + 1, 0),)
            for counter_bits in (32, 64):
                # The carry is eight jumps away, because one jump has only 64 bits.
                jump = words * 2 ** (counter_bits - 3)
                jumps = Step(Move.skipahead, jump, times=7)
                for crossing in crossings:
                    yield (
                        (init(subsequence, jump - 5), jumps, crossing),
                        (init(subsequence, jump + 3), jumps),
                    )

    def functions(self, case: Case) -> list[Function]:
        """Return the state's functions that belong to this case."""
        return [called for called in self.state.functions if called.case == case]

    @cached_property
    def endless_lambdas(self) -> list[float]:
        """Return the lambdas at which `rocrand_poisson` would keep a kernel running for hours."""
        query = function(self.session.api.library, "tune_poisson_ends", c_double, c_void_p)
        at_risk = [mean for mean in self.state.lambdas if 500 < mean < 1000]
        ends = c_bool(True)
        if at_risk:
            query(min(at_risk), byref(ends))  # Closer to 1000, some draws do end.
        return [] if ends else at_risk

    def requests(self, called: Function) -> list[Request]:
        """Return the requests with which a function is checked. The first gets every check."""
        if called.kind != "poisson":
            requests = battery_requests(called.case)
            return [replace(request, form=called.form) for request in requests]
        # A small lambda comes first, because `rocrand_poisson` is quickest there.
        lambdas = [10.0, 0.5, *self.state.lambdas, 1e5, 1e9] if called.form == 1 else [10.0]
        return [
            Request(called.case, mean, form=called.form)
            for mean in lambdas
            if mean not in self.endless_lambdas
        ]
