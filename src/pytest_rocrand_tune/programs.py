"""Running other programs to their end."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from .model.errors import TuneError

# Enough for 100 MB on a slow line, yet a stalled download does not hold a lock for ever.
LONGEST_SECONDS = 1800
_LINES_SHOWN = 12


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
