"""SIGTERM and SIGHUP end a program as Ctrl-C does, so that it stops its compilers and cleans up."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGTERM, signal.SIGHUP)
FROM_OUTSIDE = (*_SIGNALS, signal.SIGKILL)  # that no program raises by its own fault


@contextmanager
def ending_on_signals(first: Callable[[int], None] = lambda _: None) -> Iterator[None]:
    """`first` gets the signal's number. One that is ignored, as under nohup, stays ignored."""
    is_main = threading.current_thread() is threading.main_thread()
    ours = [x for x in _SIGNALS if is_main and signal.getsignal(x) == signal.SIG_DFL]

    def handle(number: int, _: object) -> None:
        for each in ours:
            signal.signal(each, signal.SIG_IGN)  # a second one must not cut the clean-up short
        first(number)
        raise KeyboardInterrupt(signal.Signals(number).name)

    for each in ours:
        signal.signal(each, handle)
    try:
        yield
    finally:
        for each in ours:
            signal.signal(each, signal.SIG_DFL)
