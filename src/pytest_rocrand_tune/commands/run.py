"""`rocrand-tune run` translates the flags of rocRAND's run_tuning.py into a pytest run."""

import argparse
import os
import re
import shlex
import sys

from ..model.errors import TuneError
from ..model.generator import Registry
from ..results.store import load_results
from ..subjects.registry import known_generators

PASSES_UNKNOWN_OPTIONS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Any other option, such as --rocrand-src=DIR, is passed on to pytest."
    add = parser.add_argument
    add("--algo-regex", default=".*", help="tune the generators whose name matches (default: all)")
    add("--list", action="store_true", help="print the matching generators and exit")
    add("--size", help="the bytes that one call generates (default: several sizes up to 128 MiB)")
    add("--max-fevals", default="100", help="measure at most this many configs (default: 100)")
    add(
        "--strategy",
        default="dual_annealing",
        help="the search strategy of Kernel Tuner to use (default: dual_annealing)",
    )
    add("--output-dir", default="tune-output", help="the folder to write (default: tune-output)")
    add(
        "--exclude-default-config",
        action="store_true",
        help="do not add the current config or the default config to the search space",
    )
    add(
        "--simulation-mode",
        action="store_true",
        help="run the search on the stored results in --output-dir instead of on a device",
    )
    add("--arch-name", help="the architecture to tune for (default: the GPU that is found)")
    add("--seed", default="-1", help="the random seed for the search, or -1 for the default seed")


def run(arguments: argparse.Namespace) -> int:
    """Print the equivalent pytest command and run it."""
    generators = known_generators()
    names = matching_generators(arguments.algo_regex, generators)
    if arguments.list:
        print("\n".join(names))
        return 0
    if arguments.simulation_mode:
        names = _with_stored_results(names, arguments.output_dir, generators)
    words = _pytest_arguments(arguments, names, generators)
    print(shlex.join(["pytest", *words]), flush=True)
    # Replace this process with pytest, so that a signal sent to it reaches the run.
    return os.execv(sys.executable, [sys.executable, "-P", "-m", "pytest", *words])


def matching_generators(pattern: str, generators: Registry) -> list[str]:
    """Return the names of the generators whose name or alias matches a regular expression."""
    try:
        regex = re.compile(pattern)
    except re.error as error:
        raise TuneError(f"--algo-regex is not a regular expression: {error}.") from error
    names = [
        generator.name
        for generator in generators.values()
        if any(regex.search(name) for name in (generator.name, *generator.aliases))
    ]
    if not names:
        raise TuneError(f"--algo-regex matches none of {', '.join(generators)}.")
    return names


def _pytest_arguments(
    arguments: argparse.Namespace, names: list[str], generators: Registry
) -> list[str]:
    """Return the pytest arguments that tune the generators in `names`."""
    # rocRAND's scripts pass a budget even with brute force, where their tuner ignores it.
    budget = None if arguments.strategy == "brute_force" else arguments.max_fevals
    folder_flag = "--tune-replay" if arguments.simulation_mode else "--tune-output"
    options = {
        "--tune-size": arguments.size,
        "--tune-strategy": arguments.strategy,
        "--tune-max-fevals": budget,
        folder_flag: arguments.output_dir,
        "--arch": arguments.arch_name,
        "--tune-seed": None if arguments.seed == "-1" else arguments.seed,
    }
    words = ["--tune"]
    if len(names) < len(generators):
        words += ["-m", " or ".join(names)]
    words += [f"{flag}={value}" for flag, value in options.items() if value is not None]
    if arguments.exclude_default_config:
        words.append("--exclude-default-config")
    return [*words, *arguments.unknown]


def _with_stored_results(names: list[str], folder: str, generators: Registry) -> list[str]:
    """Return those of `names` that have results in `folder`, or all of them if none has."""
    loaded = load_results(folder, generators, say=lambda _: None)  # pytest repeats any note.
    stored = {result["generator"] for _, result in loaded}
    return [name for name in names if name in stored] or names
