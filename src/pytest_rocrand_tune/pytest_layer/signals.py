"""SIGTERM and SIGHUP end a run as Ctrl-C does, so that it stops its compilers and cleans up."""

import signal
import threading
from collections.abc import Callable
from contextlib import suppress

import psutil
import pytest

_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


def end_on_signals(config: pytest.Config) -> Callable[[], None]:
    """Returns what undoes it. A signal that is ignored, as under nohup, stays ignored."""
    is_main = threading.current_thread() is threading.main_thread()
    ours = [x for x in _SIGNALS if is_main and signal.getsignal(x) == signal.SIG_DFL]

    def handle(number: int, _: object) -> None:
        for each in ours:
            signal.signal(each, signal.SIG_IGN)  # a second one must not cut the clean-up short
        if config.pluginmanager.has_plugin("dsession"):  # xdist would kill its workers later
            for worker in psutil.Process().children():
                with suppress(psutil.Error):
                    worker.send_signal(number)
        raise KeyboardInterrupt(signal.Signals(number).name)

    def undo() -> None:
        for each in ours:
            signal.signal(each, signal.SIG_DFL)

    for each in ours:
        signal.signal(each, handle)
    return undo
