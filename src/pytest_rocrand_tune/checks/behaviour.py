"""One side of a comparison, and what an interface of rocRAND does beside filling buffers."""

from functools import cached_property
from typing import Protocol

from ..device.driver import Driver
from ..device.library import Instance, Runnable, can_shape
from ..device.rocrand import text_of
from ..model.result import Check
from ..model.workload import Case
from ..rocrand.contracts import SAVED_DOUBLE_IS_FLOAT
from . import device_api, wrapper
from .c_api import FIRST_VALUE, WEIGHTS, Session, Values, read_table
from .statuses import status_name, status_rows
from .structure import as_known, exact

Observations = dict[str, str | Values]  # by what was done


def interface_of(target: Runnable) -> str:
    """Its name, or nothing for a build that is none of rocRAND's public interfaces."""
    return text_of(target.library, "tune_interface")


class Side(Protocol):
    """The base or the change, in whichever process it runs."""

    target: Runnable
    can_shape: bool  # whether given words can be put through its distributions

    def create(self, seed: int, offset: int) -> Instance: ...

    def behaviour(self, case: Case) -> Observations: ...


def different_behaviour(old: Observations, new: Observations) -> Check | None:
    """A known finding that the change mends is the last resort. One that it brings back fails."""
    halves = old.get(device_api.SAVED_HALF), new.get(device_api.SAVED_HALF)
    is_mended = halves == (device_api.AS_FLOAT, device_api.AS_DOUBLE)
    for what in (x for x in old if x in new and not (is_mended and x == device_api.SAVED_HALF)):
        was, now = old[what], new[what]
        if isinstance(was, str) or isinstance(now, str):
            if was != now:
                seen = f"{what}: the base {was}, and the change {now}"
                return exact("same_status", 1, seen, "the base's behaviour")
        elif was.tobytes() != now.tobytes():
            if is_mended and device_api.is_mended_half(what, was, now):
                continue
            return exact("same_output", 1, f"in {what}: {_describe(was, now)}", "the base's bytes")
    difference = exact("same_output", 1, "", "the base's bytes")
    return as_known(difference, SAVED_DOUBLE_IS_FLOAT) if is_mended else None


class LocalSide:
    def __init__(self, driver: Driver, target: Runnable) -> None:
        self.target, self._driver, self.can_shape = target, driver, can_shape(target.library)

    def create(self, seed: int, offset: int) -> Instance:
        return self.target.create(seed, offset)

    def behaviour(self, case: Case) -> Observations:
        match interface_of(self.target):
            case "C API":
                return self._of_c_api
            case "C++ wrapper":
                uses = wrapper.uses(self.target).items()
                return {f'in the use "{k}"': x for k, x in uses if wrapper.concerns(k, case)}
            case "device API":
                return self._after_skips | device_api.draws(self._driver, self.target, case)
        return {}

    @cached_property
    def _after_skips(self) -> Observations:
        return {**device_api.words_after_skips(self._driver, self.target)}

    @cached_property
    def _of_c_api(self) -> Observations:
        side = self.target
        rows, session = status_rows(self._driver, side), Session(self._driver, side)
        found: Observations = {
            f"for {row.call}": f"returns {status_name(row.returned)}" for row in rows
        }
        for source in (WEIGHTS, 30.0):
            with session.api.table(source, FIRST_VALUE) as address:
                first, forms = read_table(self._driver, address)
            found[f"for the table of {source}"] = f"begins at {first}"
            found |= {f"the {form} of the table of {source}": x for form, x in forms.items()}
        if session.on_cpu and side.generator.deviations.seeds_slowly:
            with session.create("device") as handle:
                if (seed := handle.stored_seed()) is not None:
                    found["for a generator that was never seeded"] = f"has the seed {seed}"
            return found
        with session.create() as handle:
            found["a generator that was never seeded"] = session.draw(handle, 1001)
            # A refusal is among the statuses above.
            settings = [
                ("offset", 77),
                ("seed", 42),
                *(("ordering", x) for x in session.contract.orderings),
            ]
            for number, (setting, value) in enumerate(settings, 1):
                handle.try_set(setting, value)
                call = f"call {number} on a used generator, after rocrand_set_{setting}({value:d})"
                found[call] = session.draw(handle, 1001)
        return found


def _describe(base: Values, change: Values) -> str:
    if len(base) != len(change):
        return f"there are {len(base)} values in the base and {len(change)} in the change"
    width = f"u{base.itemsize}"
    differs = (base.view(width) != change.view(width)).nonzero()[0]
    first = int(differs[0])
    return (
        f"element {first} is {base[first]} in the base and {change[first]} in the change; "
        f"{len(differs)} of {len(base)} values differ"
    )
