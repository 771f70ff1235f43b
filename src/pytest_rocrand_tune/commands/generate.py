"""`rocrand-tune generate`: writes headers from results, with the flags of upstream's confgen."""

import argparse
import os
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ..files import locked
from ..headers.destination import PATCH, Destination, tree_holding
from ..model.arch import parse_arch
from ..model.config import Config
from ..model.errors import TuneError, excerpt
from ..options.settings import Settings
from ..options.values import number
from ..results.store import Loaded, scan_results, with_declared
from ..rocrand.layout import config_folder, named_tree, tree_at
from ..subjects.registry import known_generators, open_subject
from ..tuning.combine_results import CombinedResult, combine_results
from ..tuning.header_eligibility import hold_back_from_tree
from ..tuning.publish import publish
from ..tuning.stored_cards import card_name
from ..tuning.written_files import WrittenFiles, keeping_replaced_values, set_aside_unwritten

_OUTPUT = Path("tune-output")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-i",
        "--input",
        action="extend",
        nargs="+",
        metavar="PATH",
        help="results or Kernel Tuner caches: files, folders or globs (default: tune-output)",
    )
    add(
        "-o",
        "--output",
        type=_folder,
        metavar="DIR",
        help="the folder to write the headers into (default: tune-output/config)",
    )
    add(
        "-e",
        "--existing",
        type=_folder,
        metavar="DIR",
        help="headers to merge into (default: the rocRAND tree's, else those in the output folder)",
    )
    add(
        "-t",
        "--target-arch",
        action="extend",
        nargs="+",
        metavar="ARCH",
        help="use only this architecture's results; repeatable (default: all)",
    )
    add(
        "--rocrand-src",
        type=_folder,
        metavar="DIR",
        help="the tree that changes.patch is for (default: the one that holds -o or -e, else "
        "$ROCRAND_SRC)",
    )
    add(
        "--max-regression",
        "--tune-max-regression",
        type=_percent,
        metavar="PERCENT",
        help="the most that a new config may slow any one case (default: the limit that "
        "a result was tuned with, else 3)",
    )
    add(
        "--force",
        action="store_true",
        help="also write into a tree or a patch a config that no card has validated, or one that "
        "was measured on source files which have changed since",
    )
    add("--compiler", metavar="PATH", help="the C++ compiler that checks the headers")


def run(arguments: argparse.Namespace) -> int:
    """Write the headers and the patch, print what happened, and return the exit status."""
    # This provisional destination lets outdated files be renamed even if a flag is wrong.
    destination = Destination(known_generators(), arguments.output or _OUTPUT / "config")
    headers_before = _headers_in(destination.headers)
    written = WrittenFiles()
    combined: list[CombinedResult] = []
    requested: set[str] = set()
    cleanup = ExitStack()
    try:
        destination = _destination(arguments, os.environ.get("ROCRAND_SRC"))
        loaded, requested = _load(arguments, destination, written)
        results = [result for _, result in loaded]
        if any(result["kernels"] == "bundled" for result in results):
            # Results of the bundled kernels cannot change a tree, so ROCRAND_SRC is ignored.
            destination = _destination(arguments, None)
        generators = with_declared(destination.generators, results)
        destination = replace(destination, generators=generators)
        combined = combine_results(loaded, destination, arguments.max_regression, written)
        _repeat_warnings(loaded, combined, written)
        if not destination.in_place:
            cleanup.enter_context(keeping_replaced_values(destination, written))
        if combined:
            _write(combined, destination, written, force=arguments.force)
    except (TuneError, OSError) as error:
        written.errors.append(str(error))

    if not tree_holding(destination.headers):
        outdated = [
            destination.header(name) for name in destination.generators if name in requested
        ]
        if written.errors or _headers_in(destination.headers) != headers_before:
            outdated.append((arguments.output or _OUTPUT) / PATCH)
        set_aside_unwritten(outdated, destination, written)
    cleanup.close()
    _print(combined, written)
    return 1 if written.errors else 0


def _write(
    combined: list[CombinedResult], destination: Destination, written: WrittenFiles, *, force: bool
) -> None:
    """Publish the results while holding the lock on the output folder."""
    subject = None
    if destination.tree:
        subject = open_subject(Settings(mode="generate", rocrand_src=destination.tree), Path())
    if not force:
        combined = hold_back_from_tree(combined, destination, subject, written)
    destination.headers.mkdir(parents=True, exist_ok=True)
    with locked(destination.headers):
        publish([item.result for item in combined], destination, subject, written)


def _destination(arguments: argparse.Namespace, default_tree: str | None) -> Destination:
    """Work out from the flags where to write. `default_tree` applies if none leads to a tree."""
    existing: Path | None = arguments.existing
    headers = arguments.output or _OUTPUT / "config"
    destination = Destination(known_generators(), headers, compiler=arguments.compiler)
    if existing and not existing.is_dir():
        raise TuneError(f"{existing} is not a folder of headers.")
    if existing and (root := tree_at(existing)):
        existing = config_folder(root)
    tree = named_tree(arguments.rocrand_src.resolve()) if arguments.rocrand_src else None

    # Upstream's scripts name the tree's own folder as the output, and mean it to be changed.
    if output_tree := tree_holding(headers):
        if (tree and tree != output_tree) or (existing and tree_holding(existing) != output_tree):
            raise TuneError(
                f"{headers} is in a rocRAND tree, so that tree's own headers are updated. "
                "Leave out -e and --rocrand-src, or choose another output folder."
            )
        return replace(destination, existing=headers, tree=output_tree, in_place=True)

    tree = tree or (tree_holding(existing) if existing else None)
    if not tree and default_tree:
        try:
            tree = named_tree(_folder(default_tree).resolve())
        except TuneError as error:
            raise TuneError(f"ROCRAND_SRC: {error}") from error
    if not tree:
        # Starting from the headers in the output folder keeps their other architectures.
        return replace(destination, existing=existing or headers)
    patch = (arguments.output or _OUTPUT) / PATCH
    return replace(destination, patch=patch, existing=existing or config_folder(tree), tree=tree)


def _load(
    arguments: argparse.Namespace, destination: Destination, written: WrittenFiles
) -> tuple[list[Loaded], set[str]]:
    """Load the inputs for the requested architectures.

    Also return the names of the generators that have an input, even if it could not be read.
    """
    targets = {parse_arch(name) for word in arguments.target_arch or [] for name in word.split(",")}
    by_path: dict[Path, Loaded] = {}
    unreadable: set[str] = set()
    for source in arguments.input or [str(_OUTPUT)]:
        scan = scan_results(source, destination.generators)
        by_path |= {path.resolve(): (path, result) for path, result in scan.loaded}
        written.errors += scan.errors.values()
        for path in scan.errors:
            unreadable |= {name for name in destination.generators if path.name.startswith(name)}
        for path, kind in scan.skipped.items():
            written.notes.add("Skipped ", excerpt(str(path), 400), f": {kind}.")

    loaded = list(by_path.values())
    archs = {result["arch"] for _, result in loaded}
    if targets:
        loaded = [(path, result) for path, result in loaded if result["arch"] in targets]
    if archs and (missing := targets - archs):
        present = ", ".join(sorted(archs))
        message = f"No results for {', '.join(sorted(missing))}; the inputs are for {present}."
        (written.notes if loaded else written.errors).append(message)
    elif targets and (ignored := archs - targets):
        written.notes.append(
            f"Ignored the results for {', '.join(sorted(ignored))}, because of -t."
        )
    return loaded, unreadable | {result["generator"] for _, result in loaded}


def _repeat_warnings(
    loaded: list[Loaded], combined: list[CombinedResult], written: WrittenFiles
) -> None:
    """Repeat the stored warnings as notes, except those about a config that was overruled."""
    restated = {
        (result["generator"], result["arch"], card_name(result)): result
        for item in combined
        for result in item.restated
        if "overruled" in result
    }
    for _, result in loaded:
        name, arch = result["generator"], result["arch"]
        for warning in restated.get((name, arch, card_name(result)), result).get("warnings", []):
            text = excerpt(warning.removeprefix(f"{name}: "), 400)
            written.notes.add("", name, f" on {arch}: {text}")


def _print(combined: list[CombinedResult], written: WrittenFiles) -> None:
    """Print the configs that were written, the files, the notes, the next step and the errors."""
    published = {(choice.generator.name, choice.arch) for choice in written.choices}
    for item in combined:
        result = item.result
        if (result["generator"], result["arch"]) in published:
            config = Config.from_dict(result["chosen"] or {})
            mark = "" if result.get("validated") else " (not validated)"
            print(f"{result['generator']} on {result['arch']}: {config}{mark}")
            if result["chosen"] == result.get("incumbent") and "decision" in result:
                print(f"  {excerpt(result['decision'], 400)}")
            for line in item.explanation:
                print(f"  {line}")
    paths = [*written.headers, *written.changed_in_place, *written.others]
    for path in {path.resolve(): path for path in paths}.values():
        print(f"wrote {path}")
    for note in [*written.notes, *written.caveats]:
        print(f"note: {note}")
    for warning in written.warnings:
        print(f"warning: {warning}")
    if written.apply_command:
        print(f"next: {written.apply_command}")
    sys.stdout.flush()  # This puts the errors last in a log of both streams.
    for message in written.errors:
        print(f"rocrand-tune: error: {message}", file=sys.stderr)


def _headers_in(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("*_config.hpp") if path.is_file()}


def _percent(text: str) -> float:
    try:
        return number(0, "%")(text)
    except TuneError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _folder(text: str) -> Path:
    # The shell leaves the tilde in --output=~/headers as it is.
    return Path.home() / text[2:] if text.startswith("~/") else Path(text)
