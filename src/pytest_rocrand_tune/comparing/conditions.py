"""Finds the bugs that a change shows with threads, queued work, failures or several GPUs.

These checks need no base, since each compares a build with itself. The base only says which of the
bugs were there before.
"""

from ..model.result import Check
from ..model.workload import Case
from ..run.generator_run import CheckReport, GeneratorRun
from ..run.outcome import Outcome
from ..subjects.candidates import Candidate
from ..validating.conditions import check_under_conditions


def compare_conditions(
    run: GeneratorRun, pair: tuple[Candidate, Candidate], outcome: Outcome
) -> None:
    """Fail the cases in which the change has such a bug and the base does not."""
    assert outcome.comparison
    if outcome.failures:  # These checks mix the cases, so they would only repeat that failure.
        return
    base, change = pair
    of_change = check_under_conditions(run, change)
    outcome.note(of_change.known_issues)
    # On a GPU, whether a known race shows depends on timing, so its absence in the base proves
    # nothing. The emulator meets the same issues as the CPU, and is much slower.
    compares_known_issues = run.plan.on_cpu and any(of_change.known_issues.values())
    if not (of_change.failures or compares_known_issues):
        return
    of_base = check_under_conditions(run, base)

    for case, failure in of_change.failures.items():
        failed = _failed_checks(of_change, case)
        if not failed <= _failed_checks(of_base, case):
            outcome.error([case], failure.report)
            continue
        # A check reports only its first failure, which could hide a new one.
        gap = (
            f"the base of {run.generator.name} already fails {' and '.join(sorted(failed))} "
            f"{change.where}, so a new bug of that kind could be missed"
        )
        if gap not in outcome.comparison.not_covered:
            outcome.comparison.not_covered.append(gap)

    if compares_known_issues:
        for case, checks in of_change.checks.items():
            for check in checks:
                if _is_brought_back(check, of_base.checks.get(case)):
                    outcome.error([case], f"the base does not have this {check['seen']}")


def _failed_checks(report: CheckReport, case: Case) -> set[str]:
    """Return words for the checks that a case failed, or for its crash or timeout."""
    if case not in report.checks:
        return {f"with the status {report.failures[case].status}"}
    return {f"the {one['name']} check" for one in report.checks[case] if one["verdict"] == "fail"}


def _is_brought_back(check: Check, of_base: list[Check] | None) -> bool:
    """Return True if the check met a known issue, and the base ran it cleanly without that."""
    alike = [other for other in of_base or () if other["name"] == check["name"]]
    is_absent = all(
        other["verdict"] != "fail" and other["seen"] != check["seen"] for other in alike
    )
    return check["verdict"] == "known" and bool(alike) and is_absent
