"""Running other programs to their end, and ending this one cleanly on a signal."""

import os
import shlex
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from .model.errors import TuneError

# Enough for 100 MB on a slow line, yet a stalled download does not hold a lock for ever.
LONGEST_SECONDS = 1800
_LINES_SHOWN = 12

_SIGNALS = (signal.SIGTERM, signal.SIGHUP)
FROM_OUTSIDE = (*_SIGNALS, signal.SIGKILL)  # that no program raises by its own fault


def run_program(
    command: Sequence[str | Path],
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
    *,
    seconds: float = LONGEST_SECONDS,
) -> subprocess.CompletedProcess[str]:
    """Run `command` in `folder`. Only a program that cannot start or does not end is an error."""
    words = [str(word) for word in command]
    try:
        return subprocess.run(
            words,
            cwd=folder,
            # Some of the output is parsed, so it must not be translated.
            env={**os.environ, "LC_ALL": "C.UTF-8", "LANGUAGE": "", **(environment or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=seconds,
        )
    except OSError as error:
        raise TuneError(f"{words[0]} is needed, and cannot be run: {error.strerror}.") from None
    except subprocess.TimeoutExpired:
        raise TuneError(f"`{shlex.join(words)}` took over {seconds:g} s.") from None


def run_tool(
    command: Sequence[str | Path],
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> str:
    """What `command` printed. If it fails, the error holds it and the end of its output."""
    done = run_program(command, folder, environment)
    if done.returncode:
        lines = (done.stdout + done.stderr).strip().splitlines()[-_LINES_SHOWN:]
        output = "".join(f"\n  {line}" for line in lines)
        raise TuneError(f"`{shlex.join(done.args)}` ended with status {done.returncode}:{output}")
    return done.stdout


@contextmanager
def ending_on_signals(first: Callable[[int], None] = lambda _: None) -> Iterator[None]:
    """SIGTERM and SIGHUP end a program as Ctrl-C does, so that it stops its compilers.

    `first` gets the signal's number. One that is ignored, as under nohup, stays ignored.
    """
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
