"""The table of known issues excuses exactly the failures that docs/known-issues.md describes."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from pytest_rocrand_tune.checks import verdicts
from pytest_rocrand_tune.checks.verdicts import conclude, exact, with_evidence
from pytest_rocrand_tune.model import evidence as seen
from pytest_rocrand_tune.model.workload import CASES
from pytest_rocrand_tune.rocrand.generators import GENERATORS
from pytest_rocrand_tune.rocrand.known_issues import (
    KNOWN_ISSUES,
    NOT_C,
    FailedCheck,
    find_known_issue,
)
from pytest_rocrand_tune.rocrand.sobol import QUASI_GENERATORS
from pytest_rocrand_tune.subjects import bundled

ROCRAND = GENERATORS | QUASI_GENERATORS
CASE_NAMED = {case.name: case for case in CASES}


def failure(generator, check, evidence, case="uint32-uniform", *, in_device_api=False):
    return FailedCheck(check, evidence, ROCRAND[generator], CASE_NAMED[case], "cpu", in_device_api)


# Each entry holds a failure that is a known issue, and the evidence of similar ones that are not.
EXAMPLES = {
    "reuse": (
        failure("philox4_32_10", "reuse", seen.ReusedValues(32, 16), "uint8-uniform"),
        [seen.ReusedValues(33, 16)],
    ),
    "Poisson table": (
        failure("threefry2_64_20", "extreme_words", seen.InvalidAtWords(True), "uint32-poisson"),
        [seen.InvalidAtWords(False)],
    ),
    "lowest seed bit": (
        failure("lfsr113", "seed", seen.IdenticalOutput((42, 43))),
        [seen.IdenticalOutput((42, 42 + 2**32))],
    ),
    "small seeds": (
        failure("lfsr113", "small_seed", seen.UnfilledState(56, 113)),
        [seen.UnfilledState(55, 113)],
    ),
    "lfsr113's offset": (
        failure("lfsr113", "offset", seen.OffsetWraps(2**49, 2**17)),
        [seen.OffsetWraps(2**32, 2**17)],
    ),
    "partial vectors": (
        failure("mt19937", "range", seen.WrongValues(True), "float-normal"),
        [seen.WrongValues(False)],
    ),
    "stratification": (
        failure("scrambled_sobol32", "stratification", seen.Unstratified(True)),
        [seen.Unstratified(False)],
    ),
    "Sobol's tails": (
        failure("sobol32", "extreme", seen.WrongTail(True), "float-normal"),
        [seen.WrongTail(False)],
    ),
    "Sobol's offset": (
        failure("sobol64", "long_offset", seen.OffsetWraps(2**32, 1)),
        [seen.OffsetWraps(2**31, 1)],
    ),
    "offset status": (
        failure("lfsr113", "status", seen.SetterStatus("offset", True)),
        [seen.SetterStatus("offset", False), seen.SetterStatus("ordering", True)],
    ),
    "seed status": (
        failure("sobol32", "status", seen.SetterStatus("seed", True)),
        [seen.SetterStatus("seed", False), seen.SetterStatus("offset", True)],
    ),
    "leak": (
        failure("mtgp32", "leak", seen.LeakAfterRestarts(3000, 1000, 3)),
        [seen.LeakAfterRestarts(3001, 1000, 3)],
    ),
    "wrapper's maximum": (
        failure("threefry4_64_20", "limits", seen.EngineLimits(0, 2**32 - 1)),
        [seen.EngineLimits(1, 2**32 - 1), seen.EngineLimits(0, 2**63)],
    ),
    "stale table": (
        failure("xorwow", "queue", seen.TrialFailure("host", "earlier lambda", "values")),
        [seen.TrialFailure("host", "", "values")],
    ),
    "freed table": (
        failure("sobol32", "queue", seen.TrialFailure("host", "destroy after Poisson", "crash")),
        [
            seen.TrialFailure("device", "destroy after Poisson", "crash"),
            seen.TrialFailure("host", "", "crash"),
        ],
    ),
    "pending error": (
        failure(
            "xorwow",
            "failed_allocation",
            seen.TrialFailure("device", "failed allocation", "pending error"),
        ),
        [
            seen.TrialFailure("device", "failed kernel", "pending error"),
            seen.TrialFailure("device", "failed allocation", "status"),
        ],
    ),
    "leaked table": (
        failure(
            "xorwow", "failed_allocation", seen.TrialFailure("", "failed allocation", "leak", 18000)
        ),
        [seen.TrialFailure("device", "failed allocation", "leak", 2**20)],
    ),
    "Sobol's failed tables": (
        failure(
            "sobol64",
            "failed_allocation",
            seen.TrialFailure("device", "failed creation", "refusal"),
        ),
        [seen.TrialFailure("device", "failed allocation", "refusal")],
    ),
    "abort at exit": (
        failure("sobol32", "reset", seen.TrialFailure("device", "", "crash")),
        [seen.TrialFailure("host", "", "crash")],
    ),
    "saved double": (
        failure(
            "mrg32k3a",
            "saved_half",
            seen.NormalPairs(True, True),
            "double-normal",
            in_device_api=True,
        ),
        [seen.NormalPairs(False, True), seen.NormalPairs(True, False)],
    ),
    "order of draws": (
        failure(
            "philox4_32_10",
            "compiler",
            seen.ReorderedValues("rocrand_uniform_double4", True),
            "double-uniform",
            in_device_api=True,
        ),
        [
            seen.ReorderedValues("rocrand_uniform_double4", False),
            seen.ReorderedValues("rocrand_uniform_double2", True),
        ],
    ),
    "endless Poisson": (
        failure(
            "mtgp32",
            "ends",
            seen.EndlessLambdas((501.0, 999.0)),
            "uint32-poisson",
            in_device_api=True,
        ),
        [seen.EndlessLambdas((500.0, 501.0))],
    ),
    "scrambling": (
        failure("scrambled_sobol64", "layout", seen.WrongScrambling(True), in_device_api=True),
        [seen.WrongScrambling(False)],
    ),
}


def test_each_entry_that_shows_in_a_check_has_one_example():
    matched = [find_known_issue(known) for known, _ in EXAMPLES.values()]
    assert matched == [issue for issue in KNOWN_ISSUES if issue is not NOT_C]


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_different_or_larger_failure_is_not_excused(name):
    known, other_evidence = EXAMPLES[name]
    others = [
        *(known._replace(evidence=evidence) for evidence in (*other_evidence, object())),
        known._replace(name="written"),
        known._replace(is_in_device_api=not known.is_in_device_api),
    ]
    assert [find_known_issue(other) for other in others] == [None] * len(others)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_bundled_generator_of_the_same_name_is_not_excused(name):
    known, _ = EXAMPLES[name]
    generator = bundled.GENERATORS.get(known.generator.name, bundled.GENERATORS["xorwow"])
    assert find_known_issue(known._replace(generator=generator)) is None


def test_a_users_generator_is_excused_only_the_read_past_the_poisson_table():
    excused = []
    for name, (known, _) in EXAMPLES.items():
        declared = replace(known.generator, declared_in=Path("conftest.py"))
        if find_known_issue(known._replace(generator=declared)):
            excused.append(name)
    assert excused == ["Poisson table"]


def test_wrong_partial_vectors_are_excused_only_on_the_cpu():
    known, _ = EXAMPLES["partial vectors"]
    for platform in ("emulated", "amd", "nvidia"):
        assert find_known_issue(known._replace(platform=platform)) is None


@pytest.mark.parametrize(
    ("generator", "cases"),
    [
        ("xorwow", ""),
        ("philox4_32_10", "uint8-uniform uint16-uniform half-uniform half-normal half-log_normal"),
        (
            "threefry2_32_20",
            "uint8-uniform uint16-uniform half-uniform half-normal half-log_normal "
            "float-normal float-log_normal",
        ),
        (
            "threefry4_64_20",
            "uint8-uniform uint16-uniform uint32-uniform half-uniform half-normal half-log_normal "
            "float-normal float-log_normal double-normal double-log_normal",
        ),
    ],
)
def test_reuse_is_excused_only_where_one_draw_gives_several_values(generator, cases):
    excused = [
        case.name
        for case in ROCRAND[generator].cases
        if find_known_issue(failure(generator, "reuse", seen.ReusedValues(1, 4), case.name))
    ]
    assert excused == cases.split()


@pytest.fixture
def conclude_for_lfsr113(monkeypatch):
    monkeypatch.setattr(verdicts, "interface_of", lambda target: verdicts.C_API)
    target = SimpleNamespace(generator=ROCRAND["lfsr113"], platform="cpu")
    return lambda *checks: conclude(checks, target, target.generator.native_case)


def identical_output(seeds):
    check = exact("seed", 1, f"{seeds} give the same output", "different output")
    return with_evidence(check, seen.IdenticalOutput(seeds))


def test_a_known_issue_is_stored_with_its_text_and_without_its_evidence(conclude_for_lfsr113):
    (check,) = conclude_for_lfsr113(identical_output((0, 1)))
    assert list(check) == ["name", "verdict", "figure", "seen", "expected"]
    assert check["verdict"] == "known"
    assert check["seen"].endswith("gives the same output for seeds 0 and 1, and for 42 and 43")


def test_a_known_issue_does_not_hide_a_later_failure_of_the_same_check(conclude_for_lfsr113):
    (check,) = conclude_for_lfsr113(identical_output((0, 1)), identical_output((0, 2)))
    assert (check["verdict"], check["seen"]) == ("fail", "(0, 2) give the same output")
    assert "evidence" not in check
