"""The `compare` command, which ranks Kernel Tuner's search strategies on stored results."""

import argparse
import sys
from pathlib import Path

from ..files import write_atomically
from ..model.arch import parse_arch
from ..model.errors import TuneError
from ..options.values import integer
from ..output.report.figures import strategy_map
from ..results.store import with_declared
from ..search import tuner
from ..search.stored import rank_strategies, stored_results
from ..subjects.registry import known_generators
from .run import matching_generators


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", nargs="?", default="tune-output", help="a folder, file or glob of results")
    add("--arch", help="the architecture to use, if the results hold several")
    add("--algo", default=".*", help="a regular expression that selects generators (default: all)")
    add(
        "--strategy",
        action="append",
        help="a strategy to rank; repeatable (default: all installed)",
    )
    add("--max-fevals", default="30", help="the most configs that one search may try (default: 30)")
    add("--repeats", default="5", help="searches for each strategy and generator (default: 5)")
    add("--seed", default="0", help="the seed of the first search (default: 0)")
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("strategies.png"),
        help="the PNG file for the heat map",
    )


def run(arguments: argparse.Namespace) -> int:
    """Replay each strategy on the stored times, print the ranking, and write a heat map."""
    parse_count = integer(1, 10**6)
    budget = parse_count(arguments.max_fevals)
    repeats = parse_count(arguments.repeats)
    seed = integer(0, 2**63)(arguments.seed)
    arch = parse_arch(arguments.arch) if arguments.arch else None
    generators = known_generators()
    stored = stored_results(arguments.results, arch, generators)
    generators = with_declared(generators, stored.values())
    results = [
        stored[name] for name in matching_generators(arguments.algo, generators) if name in stored
    ]
    standings = rank_strategies(
        results, _strategies(arguments.strategy), budget, range(seed, seed + repeats)
    )

    print(f"{'strategy':24} {'nearness':>8} {'worst':>7} {'evaluations':>11} {'until best':>10}")
    for standing in standings:
        print(
            f"{standing.strategy:24} {standing.nearness:8.4f} {standing.worst:7.4f} "
            f"{standing.evaluations:11.1f} {standing.until_best:10.1f}"
        )
    print(
        "Nearness is the best stored time divided by the time that a search found, so 1 is the "
        "optimum. The last two columns count the configs that a search tried."
    )
    nearness = {standing.strategy: standing.by_generator for standing in standings}
    write_atomically(arguments.output, strategy_map(nearness))
    print(f"heat map: {arguments.output}")
    return 0


def _strategies(named: list[str] | None) -> list[str]:
    """Return the named strategies, or by default all that can run here except brute force."""
    usable = []
    for name in named or [name for name in tuner.strategies() if name != "brute_force"]:
        try:
            tuner.check_strategy(name)
            usable.append(name)
        except TuneError as error:
            if named:
                raise
            print(f"skipping a strategy: {error}", file=sys.stderr)
    return usable
