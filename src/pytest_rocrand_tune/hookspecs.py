"""The hooks that a conftest.py or another plugin may implement."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .api import Generator


@pytest.hookspec
def pytest_rocrand_tune_generators(config: pytest.Config) -> "Iterable[Generator] | None":
    """Return generators to add. It is called once in a process, and only if a mode is given.

    Those with a `Template` join runs on a rocRAND tree, and the others join the bundled kernels.
    """
