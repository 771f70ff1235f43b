"""The entry point. A subcommand is a module or a class with `add_arguments` and `run`."""

import argparse
import pkgutil
import sys
from collections.abc import Sequence
from importlib.metadata import version

from ..model.errors import InfrastructureError, TuneError, suggestion
from ..signals import ending_on_signals

_COMMANDS = {
    "doctor": "list devices, compilers and sensors, and try a small kernel",
    "setup": "fetch rocRAND 6.4.3 and an AMD toolchain into the cache folder",
    "run": "tune, with the flags of rocRAND's run_tuning.py",
    "generate": "write headers from stored results, with no GPU",
    "report": "rebuild report.html and summary.md from stored results",
    "compare": "rank search strategies on stored results",
    "include-dir": "print the folder of the bundled kernels, for a compiler's -I",
    "cache": "show the build cache, or clear it",
}
_IN_FOLDERS = {
    "setup": "folders:Setup",
    "include-dir": "folders:IncludeDir",
    "cache": "folders:Cache",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="rocrand-tune", description="The companion of `pytest --tune`."
    )
    parser.add_argument("--version", action="version", version=version("pytest-rocrand-tune"))
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    if words and not words[0].startswith("-") and words[0] not in _COMMANDS:
        parser.error(f"there is no command {words[0]!r}. {suggestion(words[0], _COMMANDS)}")
    passes_unknown = False
    for name, summary in _COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:  # the others' imports would only slow this one down
            command = pkgutil.resolve_name(f"{__package__}.{_IN_FOLDERS.get(name, f'{name}:')}")
            command.add_arguments(subparser)
            subparser.set_defaults(run=command.run)
            passes_unknown = getattr(command, "PASSES_UNKNOWN_OPTIONS", False)
    if passes_unknown:
        arguments, unknown = parser.parse_known_args(words)
        arguments.unknown = unknown
    else:
        arguments = parser.parse_args(words)
    try:
        with ending_on_signals():
            return int(arguments.run(arguments))
    except (TuneError, InfrastructureError, OSError) as error:
        print(f"rocrand-tune: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
