"""The `report` command, which rebuilds report.html and summary.md from stored results."""

import argparse
from pathlib import Path

from ..model.errors import TuneError
from ..model.result import Result
from ..output.report.runs import run_key
from ..output.report.write import write_reports
from ..results.store import load_results, with_declared
from ..subjects.registry import known_generators
from ..tuning.combine_results import as_generate_would_write


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="*",
        default=["tune-output"],
        metavar="RESULTS",
        help="an output folder, a results file or a glob; name several to see architectures "
        "side by side (default: tune-output)",
    )
    parser.add_argument(
        "-b", "--baseline", metavar="RESULTS", help="an earlier run to compare these results with"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="DIR",
        help="the folder for the reports (default: the output folder if exactly one is named, "
        "else the working folder)",
    )


def run(arguments: argparse.Namespace) -> int:
    """Write the two reports, and print their paths."""
    results = _load(arguments.sources)
    baseline = _load([arguments.baseline]) if arguments.baseline is not None else []
    if baseline and not _generators_and_archs(baseline) & _generators_and_archs(results):
        raise TuneError(
            f"{arguments.baseline} has no generator and architecture in common with these results. "
            "To see different architectures side by side, name both without --baseline."
        )
    folder = arguments.output or _default_folder(arguments.sources)
    for path in write_reports(results, folder, baseline=baseline):
        print(path)
    return 0


def _load(sources: list[str]) -> list[Result]:
    """Load the results, each with the config that would be written for it.

    Two different results for the same generator and device are refused.
    """
    loaded: dict[tuple[str, ...], tuple[Path, Result]] = {}
    for source in sources:
        for path, result in load_results(source, known_generators()):
            key = (result["generator"], *run_key(result))
            first_path, first = loaded.setdefault(key, (path, result))
            if first != result:
                raise TuneError(
                    f"{first_path} and {path} both hold {result['generator']} on {result['arch']}. "
                    "To compare two runs, name the earlier one with --baseline."
                )
    generators = with_declared(known_generators(), (result for _, result in loaded.values()))
    return as_generate_would_write(list(loaded.values()), generators)


def _generators_and_archs(results: list[Result]) -> set[tuple[str, str]]:
    return {(result["generator"], result["arch"]) for result in results}


def _default_folder(sources: list[str]) -> Path:
    """Return the output folder if it is the only source, or else the working folder."""
    first = Path(sources[0])
    return first if len(sources) == 1 and (first / "results").is_dir() else Path()
