"""A signal ends a pytest run, and its xdist workers with it."""

from collections.abc import Callable
from contextlib import ExitStack, suppress

import psutil
import pytest

from ..signals import ending_on_signals


def end_on_signals(config: pytest.Config) -> Callable[[], None]:
    """Returns what undoes it."""

    def tell_the_workers(number: int) -> None:
        if config.pluginmanager.has_plugin("dsession"):  # xdist would kill its workers later
            for worker in psutil.Process().children():
                with suppress(psutil.Error):
                    worker.send_signal(number)

    stack = ExitStack()
    stack.enter_context(ending_on_signals(tell_the_workers))
    return stack.close
