"""The checks of rocRAND's device API, which applications call from their own kernels."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import special

from ..device.driver import Driver
from ..device.library import Instance, Runnable
from ..device.rocrand import Handle
from ..model.evidence import EndlessLambdas, NormalPairs, WrongScrambling
from ..model.result import Check
from ..model.workload import Case
from ..rocrand.contracts import Function
from .battery import BatteryOfCases
from .calls import Scope, at_lambda
from .device_on_host import StateReport, check_host_compiler
from .device_states import (
    FEW_VALUES,
    SOBOL_OFFSET,
    TABLE_LAMBDA,
    Move,
    Route,
    States,
    describe_route,
    draws,
    init,
)
from .session import DIMENSIONS, Values, same_values
from .sobol_model import InverseCdf
from .statistics import SIGNIFICANCE
from .tables import FIRST_VALUE, WEIGHTS, poisson_probabilities
from .verdicts import conclude, exact, under, with_evidence

_DISCRETE_VALUES = 2**18
_SOBOL_DIMENSIONS = 64
_EXPECTED_LAYOUT = "the values of the C API, laid out as the programmer's guide says"


class DeviceApi:
    """The suite that checks the device API."""

    def __init__(self, driver: Driver, target: Runnable, scope: Scope) -> None:
        self._target = target
        self._states = States(driver, target)
        self._battery = BatteryOfCases(driver, target, scope)

    def run(self, case: Case) -> list[Check]:
        """Run the suite's checks for each function of one case."""
        checks = []
        for called in self._states.functions(case):
            for check in self._check_function(called):
                has_failed = check["verdict"] == "fail"
                checks.append(under(f"in {called.name}", check) if has_failed else check)
        return conclude([*checks, *self._generator_checks], self._target, case)

    def close(self) -> None:
        """Destroy the suite's states."""
        self._battery.close()

    @cached_property
    def _generator_checks(self) -> list[Check]:
        """Run the checks that are the same for every case."""
        checks = [*self._check_routes(), *self._check_layout(), *StateReport(self._states).checks()]
        return conclude(checks, self._target, self._target.generator.native_case)

    def _check_function(self, called: Function) -> Iterator[Check]:
        states = self._states
        if called.kind == "discrete":
            yield from self._check_discrete(called)
        elif states.is_sobol:
            yield from self._check_inverse(called)
        else:
            yield from self._battery.run_requests(states.requests(called))
        is_normal = called.kind in ("normal", "log_normal")
        if is_normal and called.form == 1 and states.state.saves_normals:
            yield self._check_saved_half(called)
        yield from self._check_form(called, simpler=called._replace(form=2 if is_normal else 1))
        yield from check_host_compiler(states, called)
        if called.kind == "poisson" and states.endless_lambdas:
            lambdas = tuple(states.endless_lambdas)
            seen = f"a draw at lambda {min(lambdas):g} does not return in time"
            check = exact("ends", len(lambdas), seen, "a value at every lambda")
            yield with_evidence(check, EndlessLambdas(lambdas))

    def _check_routes(self) -> Iterator[Check]:
        """Check that initializing, skipping ahead and drawing all agree with each other."""
        states = self._states
        with states.open() as instance:
            for route, reference_route in states.equal_routes():
                values = states.words_after(instance, route)
                reference = states.words_after(instance, reference_route)
                skips_ahead = any(step.move and step.move >= Move.skipahead for step in route)
                yield same_values(
                    "skipahead" if skips_ahead else "init",
                    values,
                    reference,
                    f"after {describe_route(route)}",
                    f"the state after {describe_route(reference_route)}",
                )

    def _check_layout(self) -> Iterator[Check]:
        """Check that each value of the C API comes from the state that the guide names for it."""
        with self._states.session.create() as handle:
            if self._states.is_sobol:
                yield self._check_sobol_layout(handle)
            elif self._states.is_per_block:
                yield self._check_block_layout(handle)
            else:
                yield from self._check_stream_layout(handle)

    def _check_sobol_layout(self, handle: Handle) -> Check:
        states, session = self._states, self._states.session
        session.start(handle, SOBOL_OFFSET).set(DIMENSIONS, _SOBOL_DIMENSIONS)
        by_dimension = session.draw(handle, _SOBOL_DIMENSIONS * FEW_VALUES)
        reference = by_dimension.reshape(_SOBOL_DIMENSIONS, -1).T.ravel()
        with states.open(_SOBOL_DIMENSIONS) as instance:
            values = states.draw_words(instance, len(reference))
        origin = f"in {_SOBOL_DIMENSIONS} dimensions"
        check = same_values("layout", values, reference, origin, _EXPECTED_LAYOUT)
        if check["verdict"] == "pass" or not session.contract.is_scrambled:
            return check
        # Scrambling is an XOR with one constant per dimension, so one can be swapped for another.
        constants, directions = session.api.scrambling(values.itemsize * 8, _SOBOL_DIMENSIONS)
        rescrambled = values ^ np.tile(constants ^ directions, FEW_VALUES)
        return with_evidence(check, WrongScrambling(bool((rescrambled == reference).all())))

    def _check_block_layout(self, handle: Handle) -> Check:
        states, session = self._states, self._states.session
        threads, blocks = 256, 512
        reference = session.draw(session.start(handle), 3 * threads * blocks)
        with states.open(threads, blocks) as instance:
            values = states.draw_words(instance, len(reference))
        return same_values("layout", values, reference, f"from {blocks} states", _EXPECTED_LAYOUT)

    def _check_stream_layout(self, handle: Handle) -> Iterator[Check]:
        states, session = self._states, self._states.session
        streams = session.contract.streams
        offset = 2**40 + 2**33
        interleaved = session.draw(session.start(handle, offset), FEW_VALUES * streams)
        with states.open() as instance:
            for stream in sorted({index % streams for index in (0, 1, 255, 256, 77_777, -1)}):
                step = init(stream, offset // streams)
                values = states.words_after(instance, (step,))
                reference = interleaved[stream::streams]
                yield same_values("layout", values, reference, f"after {step}", _EXPECTED_LAYOUT)

    def _check_form(self, called: Function, simpler: Function) -> Iterator[Check]:
        """Check that a function which returns several values agrees with a simpler function.

        It must do so from every position within the words of one counter.
        """
        # C++ does not specify the order of the two draws in rocrand_uniform_double4.
        if called.form <= simpler.form or called == Function("double", "uniform", 4):
            return
        for before in range(4):
            route = init(5, 0), draws(before)
            with self._states.open() as instance:
                values = self._values_after(instance, route, called)
                reference = self._values_after(instance, route, simpler)
            origin = f"after {describe_route(route)}"
            yield _close_values("form", values, reference, origin, f"the values of {simpler.name}")

    def _values_after(self, instance: Instance, route: Route, called: Function) -> Values:
        states = self._states
        return states.values_after(instance, route, called, states.requests(called)[0], FEW_VALUES)

    def _check_saved_half(self, called: Function) -> Check:
        """Check that single normal values are the two halves of each pair, in turn."""
        states = self._states
        pair_function = called._replace(form=2)
        route = (init(5, 0),)
        with states.open() as instance:
            # This leaves half of a pair saved in the state, which `rocrand_init` must discard.
            states.draw(instance, states.requests(called)[0], 1)
            values = self._values_after(instance, route, called)
            pairs = self._values_after(instance, route, pair_function)
        expected = f"the two halves of each pair of {pair_function.name}, in turn"
        check = _close_values("saved_half", values, pairs, "after rocrand_init", expected)
        as_floats = _are_close(values.astype(np.float32), pairs.astype(np.float32))
        evidence = NormalPairs(
            are_first_halves_equal=bool(_are_close(values[::2], pairs[::2]).all()),
            are_equal_as_floats=bool(as_floats.all()),
        )
        return with_evidence(check, evidence)

    def _check_discrete(self, called: Function) -> Iterator[Check]:
        """Check the histogram of `rocrand_discrete`, for a table of weights and a Poisson table."""
        states = self._states
        # Sobol's points are uniform only in a long run of one dimension, so it gets few states.
        threads, blocks = (4, 1) if states.is_sobol else (self._target.config.threads, 8)
        with states.open(threads, blocks) as instance:
            values = states.draw_discrete(instance, WEIGHTS, called.form, _DISCRETE_VALUES)
            weights = np.concatenate([np.zeros(FIRST_VALUE), WEIGHTS])
            yield _check_counts(values, weights / sum(WEIGHTS), "a table of weights")
            values = states.draw_discrete(instance, TABLE_LAMBDA, called.form, _DISCRETE_VALUES)
            probabilities = poisson_probabilities(TABLE_LAMBDA, 0, 120)
            yield _check_counts(values, probabilities, "a Poisson table")

    def _check_inverse(self, called: Function) -> Iterator[Check]:
        """Check that each value from a Sobol state is the inverse CDF of one word."""
        states = self._states
        word_bits = self._target.generator.word_bits
        count = _SOBOL_DIMENSIONS * 256
        with states.open(_SOBOL_DIMENSIONS) as instance:
            words = states.draw_words(instance, count).astype(np.uint64)
        for request in states.requests(called):
            with states.open(_SOBOL_DIMENSIONS) as instance:
                values = states.draw(instance, request, count)
            inverse = InverseCdf(request, word_bits, states.state.rounds_poisson_above)
            # The library shares this code, and its check `extreme` reports the means at the ends.
            is_right = inverse.are_right(values, words) | inverse.are_means_at_ends(values, words)
            wrong_indices = np.flatnonzero(~is_right)
            first = int(wrong_indices[0]) if wrong_indices.size else 0
            seen = (
                f"{wrong_indices.size} of {count} values{at_lambda(request)} are wrong; "
                f"the word {words[first]:#x} gives {values[first]}"
            )
            yield exact("values", wrong_indices.size, seen, "the inverse CDF of each point")


def _are_close(values: Values, reference: Values) -> Values:
    """Compare values within rounding, since a compiler may fuse two functions differently."""
    if values.dtype.kind != "f":
        return np.asarray(values == reference)
    tolerance = 16 * float(np.finfo(values.dtype.name).eps)
    return np.asarray(np.isclose(values, reference, rtol=tolerance, atol=tolerance))


def _close_values(
    name: str, values: Values, reference: Values, origin: str, expected: str
) -> Check:
    """Return a check like `same_values` that ignores differences in rounding."""
    snapped = np.where(_are_close(values, reference), reference, values)
    return same_values(name, snapped, reference, origin, expected)


def _check_counts(values: Values, probabilities: Values, table: str) -> Check:
    """Check how often each value occurs, with the chi-squared test."""
    expected = "each value as often as the table says"
    # The last bin collects the values beyond the table.
    ideal = np.append(probabilities, 0) * len(values)
    counts = np.bincount(values.astype(np.int64).clip(0, len(probabilities)), minlength=len(ideal))
    impossible = int(counts[ideal < 1e-9].sum())
    if impossible:
        return exact("discrete", impossible, f"{impossible} values are not in {table}", expected)
    is_common = ideal >= 50
    bins = is_common.sum()
    statistic = ((counts - ideal)[is_common] ** 2 / ideal[is_common]).sum()
    # There is no second sample, so a failure must be as unlikely as two failures in a row.
    is_wrong = special.chdtrc(bins, statistic) < SIGNIFICANCE**2
    seen = f"with {table}, chi-squared is {statistic:.0f} over {bins} bins"
    return exact("discrete", int(is_wrong), seen, expected)
