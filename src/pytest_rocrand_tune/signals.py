"""Turning the signals that end a program into KeyboardInterrupt, so that it can clean up."""

import functools
import itertools
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

_TERMINATING = (signal.SIGTERM, signal.SIGHUP)
# A program's own bugs never cause these signals, so they come from another process or from Linux.
FROM_OUTSIDE = (*_TERMINATING, signal.SIGKILL)

_DEFAULT_HANDLERS = (signal.SIG_DFL, signal.default_int_handler)
_RETRY_SECONDS = 0.02
_MAX_RETRIES = 500  # These last longer than any import that has not hung.


@contextmanager
def ending_on_signals(notify: Callable[[int], None] = lambda _: None) -> Iterator[None]:
    """Make SIGINT, SIGTERM and SIGHUP raise KeyboardInterrupt, so that compilers are stopped too.

    `notify` is called first, with the signal's number. It is not called for Ctrl-C, which the
    terminal sends to every process itself. A signal that is ignored, as under nohup, stays ignored.
    """
    replaced_handlers = _replaceable_handlers()
    notify = functools.cache(notify)  # A signal that is resent must not be reported twice.
    retries = itertools.count()
    retry: threading.Timer | None = None
    previous_hook = sys.unraisablehook

    def install_handlers() -> None:
        for replaced in replaced_handlers:
            signal.signal(replaced, handle)

    def resend_soon(number: int) -> None:
        nonlocal retry
        main_thread = threading.get_ident()
        retry = threading.Timer(_RETRY_SECONDS, signal.pthread_kill, (main_thread, number))
        retry.start()

    def recover_dropped_interrupt(number: int, unraisable: "sys.UnraisableHookArgs") -> None:
        """Resend a signal whose exception a finalizer dropped. Python tells only this hook."""
        if unraisable.exc_type is KeyboardInterrupt:
            install_handlers()
            resend_soon(number)
        else:
            previous_hook(unraisable)

    def handle(number: int, frame: FrameType | None) -> None:
        if retry:
            retry.cancel()
        if _is_unsafe_to_raise(frame) and next(retries) < _MAX_RETRIES:
            resend_soon(number)
            return
        if number != signal.SIGINT:
            # A second signal must not cut the clean-up short.
            for replaced in replaced_handlers.keys() & _TERMINATING:
                signal.signal(replaced, signal.SIG_IGN)
            notify(number)
        # The hook is installed only now, because pytest 8.3 replaces it during each item.
        sys.unraisablehook = functools.partial(recover_dropped_interrupt, number)
        raise KeyboardInterrupt(signal.Signals(number).name)

    install_handlers()
    try:
        yield
    finally:
        sys.unraisablehook = previous_hook
        for replaced, handler in replaced_handlers.items():
            signal.signal(replaced, handler)


def _replaceable_handlers() -> dict[signal.Signals, Any]:
    """Return the signals that still have Python's default handler, with those handlers."""
    if threading.current_thread() is not threading.main_thread():
        return {}  # Only the main thread may set handlers.
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, *_TERMINATING)}
    return {number: handler for number, handler in handlers.items() if handler in _DEFAULT_HANDLERS}


def _is_unsafe_to_raise(frame: FrameType | None) -> bool:
    """Return whether an exception raised in `frame` might fail to end the program cleanly.

    An import can turn it into another error, or leave a half-loaded module that aborts Python at
    exit. This module's own unraisable hook would drop it. pytest cannot show a traceback from an
    instruction that has no line number.
    """
    while frame:
        module = frame.f_globals.get("__name__")
        if module in ("importlib._bootstrap", __name__) or frame.f_lineno is None:
            return True
        frame = frame.f_back
    return False
