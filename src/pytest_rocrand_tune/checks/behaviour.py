"""What an interface of rocRAND does beside filling buffers, so that two builds can be compared."""

from ..device.driver import Driver
from ..device.library import Runnable
from ..device.rocrand import text_of
from ..model.result import Check
from ..model.workload import Case
from . import device_api, wrapper
from .c_api import FIRST_VALUE, WEIGHTS, Session, Values, read_table
from .statuses import status_name, status_rows
from .structure import exact


def interface_of(target: Runnable) -> str:
    """Its name, or nothing for a build that is none of rocRAND's public interfaces."""
    return text_of(target.library, "tune_interface")


class SameBehaviour:
    def __init__(self, driver: Driver, base: Runnable, change: Runnable) -> None:
        self._driver, self._sides, self.interface = driver, (base, change), interface_of(change)
        self._of_c_api: list[dict[str, str | Values]] = []

    def first_difference(self, case: Case) -> Check | None:
        old, new = self._observe(case)
        for what in (x for x in old if x in new):
            was, now = old[what], new[what]
            if isinstance(was, str) or isinstance(now, str):
                if was != now:
                    seen = f"{what}: the base {was}, and the change {now}"
                    return exact("same_status", 1, seen, "the base's behaviour")
            elif was.tobytes() != now.tobytes():
                return exact(
                    "same_output", 1, f"in {what}: {_describe(was, now)}", "the base's bytes"
                )
        return None

    def _observe(self, case: Case) -> list[dict[str, str | Values]]:
        if self.interface == "C API":
            self._of_c_api = self._of_c_api or [self._observe_c_api(x) for x in self._sides]
            return self._of_c_api
        if self.interface == "C++ wrapper":
            each = (wrapper.uses(side).items() for side in self._sides)
            return [
                {f'in the use "{k}"': x for k, x in uses if wrapper.concerns(k, case)}
                for uses in each
            ]
        if self.interface == "device API":
            return [{**device_api.draws(self._driver, side, case)} for side in self._sides]
        return [{}, {}]

    def _observe_c_api(self, side: Runnable) -> dict[str, str | Values]:
        rows, session = status_rows(self._driver, side), Session(self._driver, side)
        found: dict[str, str | Values] = {
            f"for {row.call}": f"returns {status_name(row.returned)}" for row in rows
        }
        for source in (WEIGHTS, 30.0):
            with session.api.table(source, FIRST_VALUE) as address:
                first, forms = read_table(self._driver, address)
            found[f"for the table of {source}"] = f"begins at {first}"
            found |= {f"the {form} of the table of {source}": x for form, x in forms.items()}
        if session.on_cpu and side.generator.quirks.seeds_slowly:
            with session.create("device") as handle:
                found["for a generator that was never seeded"] = (
                    f"has the seed {handle.stored_seed()}"
                )
            return found
        with session.create() as handle:
            found["a generator that was never seeded"] = session.draw(handle, 1001)
            # A refusal is among the statuses above.
            settings = [
                ("offset", 77),
                ("seed", 42),
                *(("ordering", x) for x in session.promises.orderings),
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
