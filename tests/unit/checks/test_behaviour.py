"""Tests how a comparison treats a change in the precision of the device API's saved double."""

import numpy as np

from pytest_rocrand_tune.checks.behaviour import Observations, different_behaviour
from pytest_rocrand_tune.model.evidence import NormalPairs
from pytest_rocrand_tune.model.workload import Case

FUNCTION = "rocrand_normal_double"


def observe(*, saves_full_double, first_half_error=0.0):
    pairs = np.random.default_rng(0).standard_normal((4, 2, 128))
    pairs[0, 0, 0] += first_half_error
    if not saves_full_double:
        pairs[:, 1] = pairs[:, 1].astype(np.float32)
    cases = {FUNCTION: Case("double", "normal")}
    return Observations({FUNCTION: pairs.ravel()}, saves_full_double, cases)


def test_equal_sides_do_not_differ():
    sides = observe(saves_full_double=False), observe(saves_full_double=False)
    assert different_behaviour(*sides) is None


def test_the_fix_alone_has_the_evidence_of_the_known_issue():
    check = different_behaviour(observe(saves_full_double=False), observe(saves_full_double=True))
    assert check["evidence"] == NormalPairs(are_first_halves_equal=True, are_equal_as_floats=True)


def test_another_difference_beside_the_fix_is_an_ordinary_failure():
    change = observe(saves_full_double=True, first_half_error=1e-12)
    check = different_behaviour(observe(saves_full_double=False), change)
    assert (check["name"], "evidence" in check) == ("same_output", False)
    assert f"in {FUNCTION}: element 0 is" in check["seen"]


def test_undoing_the_fix_is_an_ordinary_failure():
    check = different_behaviour(observe(saves_full_double=True), observe(saves_full_double=False))
    assert "evidence" not in check
    assert "the base keeps a double, and the change keeps a float" in check["seen"]
