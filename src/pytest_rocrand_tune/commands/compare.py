"""`rocrand-tune compare`: rank Kernel Tuner's strategies on stored results."""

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
    add("--arch", help="needed if the results hold several")
    add("--algo", default=".*", help="the generators whose name this matches (default: all)")
    add("--strategy", action="append", help="may be repeated (default: all that are installed)")
    add("--max-fevals", default="30", help="each search's budget (default: 30)")
    add("--repeats", default="5", help="searches for each strategy and generator (default: 5)")
    add("--seed", default="0", help="of the first search (default: 0)")
    add("-o", "--output", type=Path, default=Path("strategies.png"), help="the heat map, a PNG")


def run(arguments: argparse.Namespace) -> int:
    budget, repeats = (integer(1, 10**6)(x) for x in (arguments.max_fevals, arguments.repeats))
    seed = integer(0, 2**63)(arguments.seed)
    generators, arch = known_generators(), arguments.arch and parse_arch(arguments.arch)
    stored = stored_results(arguments.results, arch, generators)
    generators = with_declared(generators, stored.values())
    results = [
        stored[name] for name in matching_generators(arguments.algo, generators) if name in stored
    ]
    standings = rank_strategies(
        results, _strategies(arguments.strategy), budget, range(seed, seed + repeats)
    )

    print(f"{'strategy':24} {'nearness':>8} {'worst':>7} {'evaluations':>11} {'until best':>10}")
    for x in standings:
        print(
            f"{x.strategy:24} {x.nearness:8.4f} {x.worst:7.4f} "
            f"{x.evaluations:11.1f} {x.until_best:10.1f}"
        )
    print("Nearness is the best stored time over the time found: 1 is the optimum.")
    write_atomically(
        arguments.output, strategy_map({x.strategy: x.by_generator for x in standings})
    )
    print(f"heat map: {arguments.output}")
    return 0


def _strategies(named: list[str] | None) -> list[str]:
    usable = []
    for name in named or [x for x in tuner.strategies() if x != "brute_force"]:
        try:
            tuner.check_strategy(name)
            usable.append(name)
        except TuneError as error:
            if named:
                raise
            print(f"left out: {error}", file=sys.stderr)
    return usable
