"""Tests the name under which a version of rocRAND appears in messages."""

import pytest

from pytest_rocrand_tune.rocrand.generators import release_name


@pytest.mark.parametrize(
    ("version", "name"),
    [
        (500300, "rocRAND 5.3.0 (ROCm 10.3)"),
        (500401, "rocRAND 5.4.1"),
        (1001200, "rocRAND 10.12.0"),
    ],
)
def test_the_rocm_release_is_named_only_where_it_is_known(version, name):
    assert release_name(version) == name
