"""Running external programs to completion, with clear errors."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from .model.errors import TuneError

# This is enough to download 100 MB on a slow line, and stops a stalled download from holding a lock
# for ever.
TIMEOUT_SECONDS = 1800
_LINES_SHOWN = 12


def run_program(
    command: Sequence[str | Path],
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
    *,
    seconds: float = TIMEOUT_SECONDS,
) -> subprocess.CompletedProcess[str]:
    """Run `command` in `folder`, and return its exit status and output.

    Raise `TuneError` only if the program cannot start, or does not finish within `seconds`.
    """
    arguments = [str(word) for word in command]
    try:
        return subprocess.run(
            arguments,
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
        raise TuneError(f"{arguments[0]} is needed, and cannot be run: {error.strerror}.") from None
    except subprocess.TimeoutExpired:
        raise TuneError(f"`{shlex.join(arguments)}` took over {seconds:g} s.") from None


def run_tool(
    command: Sequence[str | Path],
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> str:
    """Run a command that must succeed, and return its standard output.

    If it fails, raise a `TuneError` with the command and the last lines of its output.
    """
    completed = run_program(command, folder, environment)
    if completed.returncode:
        lines = (completed.stdout + completed.stderr).strip().splitlines()[-_LINES_SHOWN:]
        output = "".join(f"\n  {line}" for line in lines)
        raise TuneError(
            f"`{shlex.join(completed.args)}` ended with status {completed.returncode}:{output}"
        )
    return completed.stdout
