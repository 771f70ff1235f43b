"""Distributes the generators among the workers of pytest-xdist."""

from collections.abc import Callable
from typing import Any

import pytest

from ..options.settings import Settings
from ..platforms.discovery import choose_devices
from ..run.plan import Plan
from .items import split_id


class Distribution:
    """The hooks of pytest-xdist's controller."""

    def __init__(self, settings: Settings, get_plan: Callable[[], Plan]) -> None:
        self._settings = settings
        self._get_plan = get_plan

    @pytest.hookimpl(tryfirst=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: list[Any]) -> None:
        """Start no more workers than there are GPUs if the run measures times.

        Taking turns on one GPU is not enough. On an H200, idle workers change a case's time by up
        to 15%, and by a different amount for each config.
        """
        settings = self._settings
        is_timed = settings.mode in ("tune", "compare_to") and not settings.replay
        is_local = all(spec.popen for spec in specs)
        if not is_timed or not is_local or self._get_plan().on_cpu:
            return
        requested = len(specs)
        gpus = len(choose_devices(settings.arch, settings.device))
        if requested > gpus:
            del specs[gpus:]
            config.option.tx = list(map(str, specs))  # The scheduler waits for this many workers.
            if terminal := config.pluginmanager.get_plugin("terminalreporter"):
                terminal.write_line(
                    f"workers: using {gpus} of {requested}, since each needs a GPU to itself"
                )

    @pytest.hookimpl(tryfirst=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        """Send all items of a generator to one worker, since they share one search.

        `--dist=loadgroup` would do the same, but it changes the items' ids.
        """
        from xdist.scheduler import LoadScopeScheduling

        class ByGenerator(LoadScopeScheduling):  # type: ignore[misc]
            def _split_scope(self, nodeid: str) -> str:
                generator, _ = split_id(nodeid)
                return generator

        return ByGenerator(config, log)

    def pytest_configure_node(self, node: Any) -> None:
        """Tell a worker whether it runs on the controller's host."""
        node.workerinput["rocrand_tune_is_local"] = bool(node.gateway.spec.popen)
