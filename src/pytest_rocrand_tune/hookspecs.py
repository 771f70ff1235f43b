"""Specifies the hooks that a conftest.py or another plugin may implement."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .api import Generator


@pytest.hookspec
def pytest_rocrand_tune_generators(config: pytest.Config) -> "Iterable[Generator] | None":
    """Return your own generators, to be tuned and validated alongside the built-in ones.

    This is called once in each process, and only if a mode such as --tune is given. A generator
    with a `Template` is part of runs on a rocRAND tree. Any other is part of runs on the bundled
    kernels.
    """
