"""Shows a run's progress, as one changing line on a terminal or as occasional lines in a log."""

import sys
import threading
import time
from contextlib import AbstractContextManager, nullcontext

import pytest

from ..run.generator_run import Progress

_LOG_INTERVAL_SECONDS = 30
_ERASE_LINE = "\r\x1b[K"


class TerminalProgress(Progress):
    """Writes progress to pytest's terminal. A pytest-xdist worker writes only its alerts."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._stream = sys.stdout
        self._capture = config.pluginmanager.get_plugin("capturemanager")
        has_terminal = config.pluginmanager.has_plugin("terminalreporter")
        self._is_silent = not has_terminal or hasattr(config, "workerinput")
        self._is_live = not self._is_silent and sys.stdout.isatty() and config.get_verbosity() >= 0
        self._last_write_time = time.monotonic()
        self._live_status = ""  # This is on the terminal now, and the next write erases it.
        self._lock = threading.Lock()

    def status(self, text: str) -> None:
        """Show the current step. A log gets it only after a while without other output."""
        if self._is_live:
            # Skipping a change would leave the previous step on show for all of the new one.
            if text != self._live_status:
                self._write(text, is_permanent=False)
        elif time.monotonic() - self._last_write_time >= _LOG_INTERVAL_SECONDS:
            self._write(text, is_permanent=True)

    def line(self, text: str) -> None:
        self._write(text, is_permanent=True)

    def alert(self, text: str) -> None:
        """Write a line to stderr. Any thread may call this, even in a pytest-xdist worker."""
        with self._lock, self._uncaptured():
            print(f"\n{text}", file=sys.stderr, flush=True)

    def clear(self) -> None:
        """Erase the status line, so that pytest can write its own output there."""
        if self._live_status:
            self._write("", is_permanent=False)

    def _write(self, text: str, *, is_permanent: bool) -> None:
        if self._is_silent:
            return
        self._last_write_time = time.monotonic()
        writer = self._config.get_terminal_writer()
        with self._lock, self._uncaptured():
            if writer.width_of_current_line:
                writer.line()
            # A status bypasses pytest's writer, which would count it towards the line's width.
            if self._live_status:
                self._stream.write(_ERASE_LINE)
            if is_permanent:
                writer.line(text)
            else:
                self._stream.write(text[: writer.fullwidth - 1])
            writer.flush()
            self._stream.flush()
        self._live_status = "" if is_permanent else text

    def _uncaptured(self) -> AbstractContextManager[None]:
        return self._capture.global_and_fixture_disabled() if self._capture else nullcontext()
