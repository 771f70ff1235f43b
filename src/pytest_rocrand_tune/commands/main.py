"""The entry point of `rocrand-tune`.

A subcommand is a module or a class that has the functions `add_arguments` and `run`.
"""

import argparse
import pkgutil
import sys
from collections.abc import Sequence
from importlib.metadata import version

from ..model.errors import InfrastructureError, TuneError, suggestion
from ..signals import ending_on_signals

_SUMMARIES = {
    "doctor": "list the devices, compilers and sensors, and run a small test kernel",
    "setup": "download rocRAND 6.4.3 and an AMD toolchain into the cache folder",
    "run": "tune, using the same flags as rocRAND's run_tuning.py",
    "generate": "write config headers from stored results, without a GPU",
    "report": "rebuild report.html and summary.md from stored results",
    "compare": "rank search strategies by replaying them on stored results",
    "include-dir": "print the folder of the bundled kernels, for a compiler's -I option",
    "cache": "show or clear the build cache",
}
# Every other subcommand is the module of its own name.
_CLASSES = {
    "setup": "folders:Setup",
    "include-dir": "folders:IncludeDir",
    "cache": "folders:Cache",
}
_INTERRUPTED_STATUS = 130  # A shell reports this for a program that Ctrl-C has ended.


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand and return its exit status."""
    arguments = _parse_arguments(list(sys.argv[1:] if argv is None else argv))
    try:
        with ending_on_signals():
            return int(arguments.run(arguments))
    except (TuneError, InfrastructureError, OSError) as error:
        print(f"rocrand-tune: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED_STATUS


def _parse_arguments(words: list[str]) -> argparse.Namespace:
    """Parse the command line. Only the requested subcommand is imported, since some are slow."""
    parser = argparse.ArgumentParser(
        prog="rocrand-tune",
        description="Set up a machine for `pytest --tune`, and work with its stored results.",
    )
    parser.add_argument("--version", action="version", version=version("pytest-rocrand-tune"))
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    requested = words[0] if words and not words[0].startswith("-") else None
    if requested is not None and requested not in _SUMMARIES:
        parser.error(f"there is no command {requested!r}. {suggestion(requested, _SUMMARIES)}")
    passes_unknown = False
    for name, summary in _SUMMARIES.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if name == requested:
            location = _CLASSES.get(name, f"{name}:")
            command = pkgutil.resolve_name(f"{__package__}.{location}")
            command.add_arguments(subparser)
            subparser.set_defaults(run=command.run)
            passes_unknown = getattr(command, "PASSES_UNKNOWN_OPTIONS", False)
    if not passes_unknown:
        return parser.parse_args(words)
    arguments, unknown = parser.parse_known_args(words)
    arguments.unknown = unknown
    return arguments
