"""Checks of the C API with threads, queued work, failures, several GPUs and guarded memory.

The application in kernels/rocrand/application makes the calls. This module runs it, and turns what
it prints into checks.
"""

import sys
from collections.abc import Iterator, Sequence
from functools import cached_property

from ..device.driver import Driver
from ..device.library import DeviceError, Runnable, c_request
from ..model.arch import ON_HOST
from ..model.evidence import TrialFailure
from ..model.result import Check
from ..model.workload import Case
from ..programs import run_program
from ..rocrand.contracts import CONTRACTS
from .calls import POISSON, Scope, battery_requests
from .statuses import generate_name
from .verdicts import apply_known_issues, exact, merge, with_evidence

# The worker has already used the library, so the application needs a process of its own.
_LAUNCHER = (
    "import ctypes, sys; ctypes.CDLL(sys.argv[1]).tune_run_application(sys.argv[2].encode())"
)

_RECOVERS = "the status that rocrand.h states, no error left behind, a correct retry and no leak"
_EXPECTED = {
    "threads": "generators in two threads give what each gives alone",
    "queue": "queued calls give what they give with a wait after each",
    "failed_allocation": _RECOVERS,
    "failed_launch": _RECOVERS,
    "devices": "each launch takes the config of its stream's device",
    "reset": "a clean exit after a device reset",
    "memory": "no access outside the caller's arrays and the library's own allocations",
}


class Conditions:
    """The suite that runs the application once, for all the selected cases."""

    def __init__(self, driver: Driver, target: Runnable, scope: Scope) -> None:
        self._driver, self._target, self._cases = driver, target, scope.cases

    def run(self, case: Case) -> list[Check]:
        """Return the checks, which are the same for every case."""
        return self._checks

    def close(self) -> None:
        """Do nothing, because the application has ended."""

    @cached_property
    def _checks(self) -> list[Check]:
        return check_conditions(self._driver, self._target, self._cases)


def check_conditions(driver: Driver, target: Runnable, cases: Sequence[Case]) -> list[Check]:
    """Run the application in the C API's library, with a call of each of these cases."""
    arguments = " ".join(map(str, _arguments(driver, target, cases)))
    done = run_program([sys.executable, "-I", "-S", "-c", _LAUNCHER, target.library, arguments])
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise DeviceError(f"the test application ended with status {done.returncode}: {last_line}")
    checks = apply_known_issues(_read_checks(done.stdout), target, target.generator.native_case)
    # One check can meet several known issues, of which `merge` alone would keep only the first.
    known = {check["seen"]: check for check in checks if check["verdict"] == "known"}
    merged = merge(checks)
    return merged + [check for check in known.values() if check not in merged]


def _arguments(driver: Driver, target: Runnable, cases: Sequence[Case]) -> Iterator[object]:
    """Yield the words that `read_options` in application/script.hpp reads."""
    generator = target.generator
    # The trials seed some twenty times, which would take mt19937 as many minutes on a CPU.
    can_seed = target.platform not in ON_HOST or not generator.deviations.seeds_slowly
    runs_kernels = can_seed and target.platform != "cpu"
    yield from (CONTRACTS[generator.name].rng_type, driver.device, int(runs_kernels), int(can_seed))
    for case in dict.fromkeys([generator.native_case, *cases]):
        if case != POISSON:  # The application has its own series of lambdas.
            request = c_request(battery_requests(case)[0], 0)
            yield from (generate_name(case), request.type, request.distribution)
            yield from (request.location, request.scale)


def _read_checks(output: str) -> Iterator[Check]:
    """Parse the lines that application/trial.hpp prints, and ignore any that the library does."""
    for line in output.splitlines():
        match line.split("\t"):
            case ["begun", name]:
                yield exact(name, 0, "", _EXPECTED[name])
            case ["failed", name, kind, event, symptom, leaked_bytes, seen]:
                evidence = TrialFailure(kind, event, symptom, int(leaked_bytes))
                yield with_evidence(exact(name, 1, seen, _EXPECTED[name]), evidence)
            case ["error", message]:
                raise DeviceError(message)
