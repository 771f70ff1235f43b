"""Records what rocRAND's public interfaces do besides filling buffers, for a comparison.

Each side records its observations, and `different_behaviour` compares the two records.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from ..device.driver import Driver
from ..device.library import Instance, Runnable, can_shape
from ..model.arch import ON_HOST
from ..model.evidence import NormalPairs
from ..model.footprint import Footprint
from ..model.result import Check
from ..model.workload import Case, Request
from ..rocrand.contracts import Function
from ..rocrand.known_issues import CASES_OF_NORMAL_DOUBLES
from . import wrapper
from .c_api_observations import (
    Results,
    empty_calls,
    held_bytes,
    host_generator_values,
)
from .calls import POISSON, at_lambda
from .device_on_host import StateReport, check_host_compiler
from .device_states import TABLE_LAMBDA, States, describe_route
from .session import Session, Values
from .statuses import status_name, status_rows
from .tables import FIRST_VALUE, WEIGHTS, read_table
from .verdicts import C_API, DEVICE_API, WRAPPER, exact, interface_of, with_evidence

_C_API_VALUES = 1001
_DEVICE_API_VALUES = 2**14
_DEVICE_API_THREADS = 128


@dataclass
class Observations:
    """Records what one build of an interface did. Each key describes an action, for messages."""

    results: Results = field(default_factory=dict)
    # Whether the device API saves the second half of a pair of doubles in full, if it saves one.
    saves_full_double: bool | None = None
    # The device API's results that are computed from such pairs, with the case of each.
    from_double_pairs: dict[str, Case] = field(default_factory=dict)
    # What each failed check saw. A check counts against the change only if the base passes it.
    failures: dict[str, str] = field(default_factory=dict)

    def add_failures(self, checks: Iterable[Check], of: str) -> None:
        """Record the checks that fail. `of` names what they check, such as a function."""
        for check in checks:
            if check["verdict"] == "fail":
                self.failures.setdefault(f"the check {check['name']} of {of}", check["seen"])


class Side(Protocol):
    """The base or the change of a comparison, in whichever process it runs."""

    target: Runnable
    can_shape: bool  # This says whether given words can be put through its distributions.

    def create(self, seed: int, offset: int) -> Instance:
        """Create a generator of this side."""

    def behaviour(self, case: Case) -> Observations:
        """Return this side's observations for one case."""

    def footprint(self) -> Footprint:
        """Return the layout of this side's state, or the memory that its generators hold."""


class LocalSide:
    """A side of a comparison that runs in this process."""

    def __init__(self, driver: Driver, target: Runnable) -> None:
        self.target, self._driver = target, driver
        self.can_shape = can_shape(target.library)

    def create(self, seed: int, offset: int) -> Instance:
        """Create a generator of this side."""
        return self.target.create(seed, offset)

    def behaviour(self, case: Case) -> Observations:
        """Return the observations for one case. They are empty if the build is no interface."""
        interface = interface_of(self.target)
        observations = Observations()
        if interface == C_API:
            observations.results |= self._c_api_results | self._host_generator_values.get(case, {})
        elif interface == WRAPPER:
            for use, effect in wrapper.uses(self.target).items():
                if wrapper.concerns(use, case):
                    observations.results[f'in the use "{use}"'] = effect
        elif interface == DEVICE_API:
            report = self._state_report
            observations.results |= self._words_after_routes
            for label, values in report.members.items():
                observations.results[f"{report.name} with {label}"] = values
            observations.add_failures(report.checks(), report.name)
            _observe_device_functions(States(self._driver, self.target), case, observations)
        return observations

    def footprint(self) -> Footprint:
        """Return the layout of the device API's state, or the memory of the C API's generators."""
        interface = interface_of(self.target)
        if interface == DEVICE_API:
            return Footprint(layout=self._state_report.layout())
        if interface == C_API:
            return Footprint(held_bytes=held_bytes(Session(self._driver, self.target)))
        return Footprint()

    @cached_property
    def _state_report(self) -> StateReport:
        return StateReport(States(self._driver, self.target))

    @cached_property
    def _host_generator_values(self) -> dict[Case, Results]:
        """Return their values on a GPU. Without one, host generators give all the output anyway."""
        if self.target.platform in ON_HOST or self.target.generator.deviations.seeds_slowly:
            return {}
        return host_generator_values(Session(self._driver, self.target))

    @cached_property
    def _words_after_routes(self) -> dict[str, Values]:
        """Return the device API's words after each way to initialize a state or skip ahead."""
        states = States(self._driver, self.target)
        routes = dict.fromkeys(route for pair in states.equal_routes() for route in pair)
        with states.open() as instance:
            return {
                f"rocrand after {describe_route(route)}": states.words_after(instance, route)
                for route in routes
            }

    @cached_property
    def _c_api_results(self) -> Results:
        """Return the C API's statuses, its tables, and its output after each setter."""
        session = Session(self._driver, self.target)
        results: Results = {}
        for row in status_rows(self._driver, self.target):
            results[f"for {row.call}"] = f"returns {status_name(row.returned)}"
        for source in (WEIGHTS, TABLE_LAMBDA):
            with session.api.table(source, FIRST_VALUE) as address:
                first, forms = read_table(self._driver, address)
            results[f"for the table of {source}"] = f"begins at {first}"
            for form, probabilities in forms.items():
                results[f"the {form} for {source}"] = probabilities
        if session.on_cpu and session.generator.deviations.seeds_slowly:
            results |= empty_calls(session, None)
            with session.create("device") as handle:
                seed = handle.stored_seed()
            if seed is not None:
                results["for a generator that was never seeded"] = f"has the seed {seed}"
        else:
            results |= _words_after_setters(session)
        return results


def _words_after_setters(session: Session) -> Results:
    settings = [("offset", 77), ("seed", 42)]
    settings += [("ordering", ordering) for ordering in session.contract.orderings]
    with session.create() as handle:
        results: Results = {}
        # A difference here fails every case, so the message says that these are not its values.
        words = "the raw integers that all cases are made from"
        results[f"{words}, with the default seed"] = session.draw(handle, _C_API_VALUES)
        results |= empty_calls(session, handle)
        for name, value in settings:
            handle.try_set(name, value)  # A refusal is compared among the statuses.
            call = f"{words}, after rocrand_set_{name}({value:d}) on a used generator"
            results[call] = session.draw(handle, _C_API_VALUES)
    return results


def _observe_device_functions(states: States, case: Case, observations: Observations) -> None:
    """Add values from each of the device API's functions for this case to the observations."""
    if states.state.saves_normals and case in CASES_OF_NORMAL_DOUBLES:
        with states.open() as instance:
            saved_halves = states.draw(instance, Request(Case("double", "normal")))[1::2]
        observations.saves_full_double = not (saved_halves == saved_halves.astype(np.float32)).all()
    results = observations.results
    if case == POISSON:
        for mean in states.endless_lambdas:
            results[f"rocrand_poisson at lambda {mean:g}"] = np.empty(0, np.uint32)
    launch = _DEVICE_API_THREADS // 2, 2
    for called in states.functions(case):
        observations.add_failures(check_host_compiler(states, called), called.name)
        if called.kind == "discrete":
            for source in (WEIGHTS, TABLE_LAMBDA):
                with states.open(*launch) as instance:
                    values = states.draw_discrete(instance, source, called.form, _DEVICE_API_VALUES)
                results[f"{called.name} from {source}"] = values
            continue
        for request in states.requests(called):
            action = called.name + at_lambda(request)
            with states.open(*launch) as instance:
                results[action] = states.draw(instance, request, _DEVICE_API_VALUES)
            if _uses_saved_double(states, called, request):
                observations.from_double_pairs[action] = case


def _uses_saved_double(states: States, called: Function, request: Request) -> bool:
    """Return True if a function takes its values one at a time from pairs of normal doubles."""
    if called.kind == "poisson":
        return request.location > states.state.rounds_poisson_above
    return called.case in CASES_OF_NORMAL_DOUBLES and called.form == 1


def different_behaviour(base: Observations, change: Observations) -> Check | None:
    """Return the first difference between two sides' observations, or None.

    If the change starts to save doubles in full, that is reported only if nothing else differs,
    and with the evidence of a known issue. If it stops doing so, that is an ordinary difference.
    """
    if base.saves_full_double and change.saves_full_double is False:
        action = "for the saved half of a pair of doubles"
        return _different_result(action, "keeps a double", "keeps a float")
    is_fixed = base.saves_full_double is False and change.saves_full_double
    for action, old in base.results.items():
        if action not in change.results:
            continue
        new = change.results[action]
        if isinstance(old, str) or isinstance(new, str):
            if old != new:
                return _different_result(action, old, new)
        elif old.tobytes() != new.tobytes():
            case = base.from_double_pairs.get(action)
            if not (is_fixed and case and _differ_only_in_saved_precision(case, old, new)):
                seen = f"in {action}: {_describe_difference(old, new)}"
                return exact("same_output", 1, seen, "the same bytes as the base")
    for name, failure in change.failures.items():
        if name not in base.failures:
            seen = f"in {name}, which the base passes: {failure}"
            return exact("same_status", 1, seen, "the same behaviour as the base")
    if not is_fixed:
        return None
    seen = "the change saves the second half of a pair of doubles with more precision than the base"
    check = exact("same_output", 1, seen, "the same bytes as the base")
    return with_evidence(check, NormalPairs(are_first_halves_equal=True, are_equal_as_floats=True))


def _different_result(action: str, old: object, new: object) -> Check:
    seen = f"{action}: the base {old}, and the change {new}"
    return exact("same_status", 1, seen, "the same behaviour as the base")


def _differ_only_in_saved_precision(case: Case, old: Values, new: Values) -> bool:
    """Return True if saving a double in place of a float explains how two outputs differ."""
    if case == POISSON:  # A few of these rounded normals now round the other way.
        distances = np.abs(old.astype(float) - new.astype(float))
        return bool(distances.max() <= 1 and distances.mean() < 0.01)
    # The threads write their first halves side by side, and then their second halves.
    old_pairs = old.astype(float).reshape(-1, 2, _DEVICE_API_THREADS)
    new_pairs = new.astype(float).reshape(-1, 2, _DEVICE_API_THREADS)
    are_first_equal = (old_pairs[:, 0] == new_pairs[:, 0]).all()
    are_second_close = np.isclose(old_pairs[:, 1], new_pairs[:, 1], rtol=2**-21, atol=2**-21).all()
    return bool(are_first_equal and are_second_close)


def _describe_difference(base: Values, change: Values) -> str:
    if len(base) != len(change):
        return f"there are {len(base)} values in the base and {len(change)} in the change"
    as_bits = f"u{base.itemsize}"
    indices = np.flatnonzero(base.view(as_bits) != change.view(as_bits))
    first = int(indices[0])
    return (
        f"element {first} is {base[first]} in the base and {change[first]} in the change; "
        f"{len(indices)} of {len(base)} values differ"
    )
