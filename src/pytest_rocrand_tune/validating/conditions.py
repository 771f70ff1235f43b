"""Picks the checks that compare a candidate with itself under other conditions."""

from dataclasses import replace

from ..run.generator_run import CheckReport, GeneratorRun
from ..subjects.candidates import Candidate
from ..subjects.rocrand.interfaces import C_API, DEVICE_API


def suites_of_conditions(candidate: Candidate) -> tuple[str, ...]:
    """Return the suites in checks/barriers.py and checks/conditions.py that apply."""
    suites = []
    # The wrapper launches the C API's kernels. In the device API, only mtgp32 has barriers.
    has_own_barriers = candidate.interface in ("", C_API) or (
        candidate.interface == DEVICE_API and candidate.generator.name == "mtgp32"
    )
    if candidate.target.device.is_emulated and has_own_barriers:
        suites.append("barriers")
    if candidate.interface == C_API:
        suites.append("conditions")
    return tuple(suites)


def check_under_conditions(run: GeneratorRun, candidate: Candidate) -> CheckReport:
    """Run those suites on the selected cases that the candidate offers."""
    candidate = replace(candidate, suites=suites_of_conditions(candidate))
    cases = [case for case in run.cases if case in candidate.generator.cases]
    if not (candidate.suites and cases):
        return CheckReport(candidate)
    # The base of a comparison may need another HIP runtime than the run's own.
    with run.worker.on_runtime(run.runnable(candidate).remote):
        return run.check(candidate, run.plan.mix(cases).scored)
