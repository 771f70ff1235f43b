"""Running the package tools, with errors that a user can act on."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..model.errors import TuneError

# Enough for 100 MB on a slow line, yet a stalled download does not hold the lock for ever.
_TIMEOUT_SECONDS = 1800
_LINES_SHOWN = 12


class ToolError(TuneError):
    """A tool failed. The message holds its command and the end of its output."""


def run_tool(
    command: Sequence[str | Path],
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> str:
    """Run `command` in `folder` and return what it printed."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words,
            cwd=folder,
            # Some of the output is parsed, so it must not be translated.
            env={**os.environ, "LC_ALL": "C.UTF-8", "LANGUAGE": "", **(environment or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except FileNotFoundError:
        raise TuneError(f"{words[0]} is needed, and is not on PATH.") from None
    except subprocess.TimeoutExpired:
        raise ToolError(f"`{shlex.join(words)}` took over {_TIMEOUT_SECONDS} s.") from None
    if done.returncode:
        lines = (done.stdout + done.stderr).strip().splitlines()[-_LINES_SHOWN:]
        output = "".join(f"\n  {line}" for line in lines)
        raise ToolError(f"`{shlex.join(words)}` ended with status {done.returncode}:{output}")
    return done.stdout
