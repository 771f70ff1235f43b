"""Ending this program cleanly on a signal."""

import functools
import itertools
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_ENDING = (signal.SIGTERM, signal.SIGHUP)
FROM_OUTSIDE = (*_ENDING, signal.SIGKILL)  # that no program raises by its own fault

_PYTHONS_OWN = (signal.SIG_DFL, signal.default_int_handler)
_PAUSE_SECONDS = 0.02
_MOST_TRIES = 500  # longer than any import takes, unless it hangs


@contextmanager
def ending_on_signals(first: Callable[[int], None] = lambda _: None) -> Iterator[None]:
    """Ctrl-C, SIGTERM and SIGHUP raise KeyboardInterrupt, so that a program stops its compilers.

    `first` gets the signal's number, except for Ctrl-C, which the terminal sends to all.
    A signal that is ignored, as under nohup, stays ignored.
    """
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {x: signal.getsignal(x) for x in (signal.SIGINT, *_ENDING) if is_main}
    ours = {x: handler for x, handler in handlers.items() if handler in _PYTHONS_OWN}
    first, tries = functools.cache(first), itertools.count()
    retry: threading.Timer | None = None
    report_unraisable = sys.unraisablehook

    def listen() -> None:
        for each in ours:
            signal.signal(each, handle)

    def send_again(number: int) -> None:
        nonlocal retry
        again = (threading.get_ident(), number)
        retry = threading.Timer(_PAUSE_SECONDS, signal.pthread_kill, again)
        retry.start()

    def recover(number: int, unraisable: "sys.UnraisableHookArgs") -> None:
        """Python drops what a finalizer raises, and tells only this hook."""
        if unraisable.exc_type is KeyboardInterrupt:
            listen()
            send_again(number)
        else:
            report_unraisable(unraisable)

    def handle(number: int, frame: FrameType | None) -> None:
        if retry:
            retry.cancel()
        if _is_a_bad_moment(frame) and next(tries) < _MOST_TRIES:
            send_again(number)
            return
        if number != signal.SIGINT:
            for each in ours.keys() & _ENDING:
                signal.signal(each, signal.SIG_IGN)  # a second one must not cut the clean-up short
            first(number)
        # Not sooner, since pytest 8.3 puts its own hook over ours for each item.
        sys.unraisablehook = functools.partial(recover, number)
        raise KeyboardInterrupt(signal.Signals(number).name)

    listen()
    try:
        yield
    finally:
        sys.unraisablehook = report_unraisable
        for each, handler in ours.items():
            signal.signal(each, handler)


def _is_a_bad_moment(frame: FrameType | None) -> bool:
    """Whether an exception that is raised in `frame` might not end the program as it should.

    An import may turn it into another error, or leave a module that aborts Python at exit.
    This module's own hook would drop it. pytest cannot show one from an instruction with no line.
    """
    while frame:
        module = frame.f_globals.get("__name__")
        if module in ("importlib._bootstrap", __name__) or frame.f_lineno is None:
            return True
        frame = frame.f_back
    return False
