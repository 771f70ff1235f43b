"""The controller's hooks under pytest-xdist."""

from typing import Any

import pytest
from xdist.scheduler import LoadScopeScheduling

from .state import split_id


class _ByGenerator(LoadScopeScheduling):  # type: ignore[misc]
    def _split_scope(self, nodeid: str) -> str:
        return split_id(nodeid)[0]


class Distribution:
    @pytest.hookimpl(tryfirst=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        """A search is per generator. `loadgroup` would keep one whole too, but changes the ids."""
        return _ByGenerator(config, log)

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["rocrand_tune_is_local"] = bool(node.gateway.spec.popen)
