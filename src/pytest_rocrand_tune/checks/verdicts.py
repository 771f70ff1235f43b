"""Creating and combining the results of checks, and applying the table of known issues to them."""

from collections.abc import Iterable
from typing import cast

from ..device.library import Runnable
from ..device.rocrand import exported_text
from ..model.result import Check
from ..model.workload import Case
from ..rocrand.known_issues import FailedCheck, find_known_issue

# The values that the adapters in kernels/rocrand return from `tune_interface`.
C_API, WRAPPER, DEVICE_API = "C API", "C++ wrapper", "device API"

_SEVERITY = {"pass": 0, "known": 1, "fail": 2}


class _CheckWithEvidence(Check, total=False):
    """A check on its way to `apply_known_issues`, which removes the evidence again."""

    evidence: object


def interface_of(target: Runnable) -> str:
    """Return which of rocRAND's public interfaces a build calls, or "" if it calls none."""
    return exported_text(target.library, "tune_interface")


def exact(name: str, problems: int, seen: str, expected: str) -> Check:
    """Return a check that fails, with the message `seen`, if it counted any problems."""
    return Check(
        name=name,
        verdict="fail" if problems else "pass",
        figure=problems,
        seen=seen if problems else expected,
        expected=expected,
    )


def with_evidence(check: Check, evidence: object) -> Check:
    """Attach a record from model/evidence.py, by which a known issue can be recognised."""
    return _CheckWithEvidence(**check, evidence=evidence)


def apply_known_issues(checks: Iterable[Check], target: Runnable, case: Case) -> list[Check]:
    """Give the verdict "known" to each failure that a known issue explains, and drop all evidence.

    This must come before `merge`, which keeps only the first failure of each name. A known issue
    would otherwise hide a new failure of the same check.
    """
    results = []
    for original in checks:
        check = cast("_CheckWithEvidence", original.copy())
        evidence = check.pop("evidence", None)
        if check["verdict"] == "fail" and evidence is not None:
            failure = FailedCheck(
                name=check["name"],
                evidence=evidence,
                generator=target.generator,
                case=case,
                platform=target.platform,
                is_in_device_api=interface_of(target) == DEVICE_API,
            )
            if issue := find_known_issue(failure):
                text = issue.text.format(generator=target.generator.name)
                check["verdict"] = "known"
                check["seen"] = f"known issue: {text}"
        results.append(check)
    return list(results)


def merge(checks: Iterable[Check]) -> list[Check]:
    """Keep one check of each name.

    That is the first failure, or else the first known issue, or else the pass with the lowest
    p-value.
    """
    merged: dict[str, Check] = {}
    for check in checks:
        kept = merged.setdefault(check["name"], check)
        is_worse = _SEVERITY[check["verdict"]] > _SEVERITY[kept["verdict"]]
        is_closer_pass = kept["verdict"] == "pass" and check["figure"] < kept["figure"]
        if is_worse or is_closer_pass:
            merged[check["name"]] = check
    return list(merged.values())


def conclude(checks: Iterable[Check], target: Runnable, case: Case) -> list[Check]:
    """Return the final form of a suite's checks: known issues applied, and one of each name."""
    return merge(apply_known_issues(checks, target, case))


def has_failed(checks: Iterable[Check], *names: str) -> bool:
    """Return True if a check with one of these names failed, or any check if no name is given."""
    return any(
        check["verdict"] == "fail" and (check["name"] in names or not names) for check in checks
    )


def under(condition: str, check: Check) -> Check:
    """Return the check with the condition under which it ran at the start of its message."""
    return check | {"seen": f"{condition}, {check['seen']}"}
