"""`rocrand-tune run`: the flags of rocRAND's run_tuning.py, turned into a pytest run."""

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
    parser.epilog = "Any other option, such as --rocrand-src=DIR, goes to pytest."
    add = parser.add_argument
    add("--algo-regex", default=".*", help="the generators whose name this matches (default: all)")
    add("--list", action="store_true", help="print those generators and exit")
    add("--size", help="bytes per call (default: several sizes, up to 128 MiB on a GPU)")
    add("--max-fevals", default="100", help="the most configs to measure (default: 100)")
    add("--strategy", default="dual_annealing", help="Kernel Tuner's (default: dual_annealing)")
    add("--output-dir", default="tune-output", help="where to write (default: tune-output)")
    add("--exclude-default-config", action="store_true", help="do not add the incumbent")
    add("--simulation-mode", action="store_true", help="search the results in --output-dir")
    add("--arch-name", help="the architecture (default: the GPU found)")
    add("--seed", default="-1", help="seeds the search; -1 for the default seed")


def run(arguments: argparse.Namespace) -> int:
    generators = known_generators()
    names = matching_generators(arguments.algo_regex, generators)
    if arguments.list:
        print("\n".join(names))
        return 0
    if arguments.simulation_mode:
        names = _stored(names, arguments.output_dir, generators)
    words = _pytest_arguments(arguments, names, generators)
    print(shlex.join(["pytest", *words]), flush=True)
    # pytest takes this process's place, so that a signal meant for the run reaches it.
    return os.execv(sys.executable, [sys.executable, "-P", "-m", "pytest", *words])


def matching_generators(pattern: str, generators: Registry) -> list[str]:
    try:
        regex = re.compile(pattern)
    except re.error as error:
        raise TuneError(f"--algo-regex is not a regular expression: {error}.") from error
    names = [g.name for g in generators.values() if any(map(regex.search, (g.name, *g.aliases)))]
    if not names:
        raise TuneError(f"--algo-regex matches none of {', '.join(generators)}.")
    return names


def _pytest_arguments(
    arguments: argparse.Namespace, names: list[str], generators: Registry
) -> list[str]:
    # Upstream's scripts pass a budget along with brute force, which ignores it.
    budget = None if arguments.strategy == "brute_force" else arguments.max_fevals
    options = {
        "--tune-size": arguments.size,
        "--tune-strategy": arguments.strategy,
        "--tune-max-fevals": budget,
        "--tune-replay" if arguments.simulation_mode else "--tune-output": arguments.output_dir,
        "--arch": arguments.arch_name,
        "--tune-seed": None if arguments.seed == "-1" else arguments.seed,
    }
    return [
        "--tune",
        *(["-m", " or ".join(names)] if len(names) < len(generators) else []),
        *(f"{flag}={value}" for flag, value in options.items() if value is not None),
        *(["--exclude-default-config"] if arguments.exclude_default_config else []),
        *arguments.unknown,
    ]


def _stored(names: list[str], folder: str, generators: Registry) -> list[str]:
    """A simulation covers the generators that were measured, if any of the named ones were."""
    loaded = load_results(folder, generators, say=lambda _: None)  # pytest will say it
    stored = {result["generator"] for _, result in loaded}
    return [name for name in names if name in stored] or names
