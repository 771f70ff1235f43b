"""Progress on the terminal: one changing line there, and a few plain ones in a log."""

import sys
import threading
import time
from contextlib import AbstractContextManager, nullcontext

import pytest

from ..run.generator_run import Progress

_TERMINAL_SECONDS = 0.1
_LOG_SECONDS = 30


class TerminalProgress(Progress):
    def __init__(self, config: pytest.Config) -> None:
        self._reporter = config.pluginmanager.get_plugin("terminalreporter")
        self._capture = config.pluginmanager.get_plugin("capturemanager")
        self._is_silent = self._reporter is None or hasattr(config, "workerinput")
        self._is_live = not self._is_silent and sys.stdout.isatty() and config.get_verbosity() >= 0
        self._config, self._terminal = config, sys.stdout
        self._shown_at = 0.0 if self._is_live else time.monotonic()
        self._has_status = False
        self._guard = threading.Lock()

    def status(self, text: str) -> None:
        interval = _TERMINAL_SECONDS if self._is_live else _LOG_SECONDS
        if time.monotonic() - self._shown_at >= interval:
            self._write(text, stays=not self._is_live)

    def line(self, text: str) -> None:
        self._write(text, stays=True)

    def alert(self, text: str) -> None:
        """A line from any thread, and even from a worker of xdist."""
        with self._guard, self._uncaptured():
            print(f"\n{text}", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._has_status:
            self._write("", stays=False)

    def _write(self, text: str, *, stays: bool) -> None:
        if self._is_silent:
            return
        self._shown_at = time.monotonic()
        writer = self._config.get_terminal_writer()
        with self._guard, self._uncaptured():
            if writer.width_of_current_line:
                writer.line()
            # A status goes around pytest's writer, which would count it towards the line's width.
            if self._has_status:
                self._terminal.write("\r\x1b[K")
            if stays:
                writer.line(text)
            else:
                self._terminal.write(text[: writer.fullwidth - 1])
            writer.flush()
            self._terminal.flush()
        self._has_status = bool(text) and not stays

    def _uncaptured(self) -> AbstractContextManager[None]:
        return self._capture.global_and_fixture_disabled() if self._capture else nullcontext()
