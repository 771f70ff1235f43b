"""`rocrand-tune generate`: headers from stored results, with the flags of upstream's confgen."""

import argparse
import os
import sys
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
from ..tuning.publish import publish
from ..tuning.reconcile import Reconciled, reconcile
from ..tuning.written import WrittenFiles, set_aside_unwritten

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
        help="the folder that the headers go straight into (default: tune-output/config)",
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
        help="the largest slowdown of one case that a value may bring (default: the limit that "
        "a result was tuned with, else 3)",
    )
    add("--compiler", metavar="PATH", help="the C++ compiler that checks the headers")


def run(arguments: argparse.Namespace) -> int:
    to = Destination(known_generators(), arguments.output or _OUTPUT / "config")
    written, before = WrittenFiles(), _headers_in(to.headers)
    values: list[Reconciled] = []
    asked_for: set[str] = set()
    try:
        to = _destination(arguments, os.environ.get("ROCRAND_SRC"))
        loaded, asked_for = _load(arguments, to, written)
        if any(result["kernels"] == "bundled" for _, result in loaded):
            to = _destination(arguments, None)  # they are not for a tree that no flag asked for
        to = replace(to, generators=with_declared(to.generators, (x for _, x in loaded)))
        values = reconcile(loaded, to.generators, arguments.max_regression, written)
        _repeat_warnings(loaded, values, written)
        if values:
            subject = (
                open_subject(Settings(mode="generate", rocrand_src=to.tree), Path())
                if to.tree
                else None
            )
            to.headers.mkdir(parents=True, exist_ok=True)
            with locked(to.headers):
                publish([value.result for value in values], to, subject, written)
    except (TuneError, OSError) as error:
        written.errors.append(str(error))

    if not tree_holding(to.headers):
        outdated = [to.header(name) for name in to.generators if name in asked_for]
        if written.errors or _headers_in(to.headers) != before:
            outdated.append((arguments.output or _OUTPUT) / PATCH)
        set_aside_unwritten(outdated, to, written)
    _print(values, written)
    return int(bool(written.errors))


def _destination(arguments: argparse.Namespace, default_tree: str | None) -> Destination:
    """What the flags say or imply. `default_tree` counts only if none of them leads to a tree."""
    existing: Path | None = arguments.existing
    headers = arguments.output or _OUTPUT / "config"
    to = Destination(known_generators(), headers, compiler=arguments.compiler)
    if existing and not existing.is_dir():
        raise TuneError(f"{existing} is not a folder of headers.")
    if existing and (root := tree_at(existing)):
        existing = config_folder(root)
    tree = named_tree(arguments.rocrand_src.resolve()) if arguments.rocrand_src else None

    # Upstream's scripts name the tree's own folder as the output, and mean it to be changed.
    if home := tree_holding(headers):
        if (tree and tree != home) or (existing and tree_holding(existing) != home):
            raise TuneError(
                f"{headers} is in a rocRAND tree, whose own headers are merged into. "
                "Leave out -e and --rocrand-src, or choose another output folder."
            )
        return replace(to, existing=headers, tree=home, in_place=True)

    tree = tree or (tree_holding(existing) if existing else None)
    if not tree and default_tree:
        try:
            tree = named_tree(_folder(default_tree).resolve())
        except TuneError as error:
            raise TuneError(f"ROCRAND_SRC: {error}") from error
    if not tree:
        # Starting from the headers in the output folder keeps their other architectures.
        return replace(to, existing=existing or headers)
    patch = (arguments.output or _OUTPUT) / PATCH
    return replace(to, patch=patch, existing=existing or config_folder(tree), tree=tree)


def _load(
    arguments: argparse.Namespace, to: Destination, written: WrittenFiles
) -> tuple[list[Loaded], set[str]]:
    """The results for the wanted architectures, and the generators with an input, good or bad."""
    targets = {parse_arch(a) for word in arguments.target_arch or [] for a in word.split(",")}
    found: dict[Path, Loaded] = {}
    asked_for: set[str] = set()
    for source in arguments.input or [str(_OUTPUT)]:
        scan = scan_results(source, to.generators, to.values_in_force)
        found |= {path.resolve(): (path, result) for path, result in scan.loaded}
        written.errors += scan.errors.values()
        asked_for |= {x for x in to.generators for bad in scan.errors if bad.name.startswith(x)}
        for path, kind in scan.passed_over.items():
            written.notes.add("Passed over ", excerpt(str(path), 400), f": {kind}.")
    archs = {result["arch"] for _, result in found.values()}
    wanted = [item for item in found.values() if not targets or item[1]["arch"] in targets]
    if found and (missing := targets - archs):
        lacking, present = (", ".join(sorted(names)) for names in (missing, archs))
        message = f"No results for {lacking}; the inputs are for {present}."
        (written.notes if wanted else written.errors).append(message)
    elif targets and (skipped := archs - targets):
        written.notes.append(f"Results for {', '.join(sorted(skipped))} are left out, as -t asks.")
    return wanted, asked_for | {result["generator"] for _, result in wanted}


def _repeat_warnings(loaded: list[Loaded], values: list[Reconciled], written: WrittenFiles) -> None:
    """Note what the runs warned of, unless it was of a choice that is not taken."""
    taken = {(x.result["generator"], x.result["arch"]): x.result["chosen"] for x in values}
    for _, result in loaded:
        name, arch, own = result["generator"], result["arch"], result["chosen"]
        is_replaced = own and taken.get((name, arch), own) != own
        for warning in result.get("warnings", []):
            if not (own and is_replaced and f" {Config.from_dict(own)} " in warning):
                text = excerpt(warning.removeprefix(f"{name}: "), 400)
                written.notes.add("", name, f" on {arch}: {text}")


def _print(reconciled: list[Reconciled], written: WrittenFiles) -> None:
    taken = {(choice.generator.name, choice.arch) for choice in written.choices}
    for value in reconciled:
        result = value.result
        if (result["generator"], result["arch"]) in taken:
            config = Config.from_dict(result["chosen"] or {})
            mark = "" if result.get("validated") else " (not validated)"
            print(f"{result['generator']} on {result['arch']}: {config}{mark}")
            if result["chosen"] == result.get("incumbent") and "decision" in result:
                print(f"  {excerpt(result['decision'], 400)}")
            for line in value.explanation:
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
    sys.stdout.flush()  # so that errors come last in a log of both streams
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
