"""`rocrand-tune generate`: headers from stored results, with the flags of upstream's confgen."""

import argparse
import sys
from pathlib import Path

from ..files import locked
from ..model.arch import parse_arch
from ..model.config import Config
from ..model.errors import TuneError
from ..model.result import Result
from ..model.text import excerpt
from ..results.reconcile import is_usable, reconcile, why_unusable
from ..results.store import Loaded, scan_results
from ..subjects.registry import known_generators
from ..subjects.rocrand.headers.messages import Messages
from ..subjects.rocrand.headers.publish import Publication, publish
from ..subjects.rocrand.layout import config_folder, find_tree, tree_at, tree_of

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
        help="the tree that changes.patch is for (default: the one that holds -o or -e)",
    )
    add("--compiler", metavar="PATH", help="the C++ compiler that checks the headers")


def run(arguments: argparse.Namespace) -> int:
    targets = {parse_arch(a) for word in arguments.target_arch or [] for a in word.split(",")}
    loaded, notes, errors = _load(arguments.input or [str(_OUTPUT)], targets)
    agreed = reconcile(loaded)
    notes, errors = notes + agreed.notes, errors + agreed.errors
    errors += [
        f"No header value for {result['generator']} on {result['arch']}: {why_unusable(result)}"
        for result in agreed.results
        if not is_usable(result)
    ]
    if usable := list(filter(is_usable, agreed.results)):
        publication = _publish(usable, arguments)
        notes, errors = notes + publication.notes, errors + publication.errors
        for result in usable:
            config = Config.from_dict(result["chosen"] or {})
            mark = "" if result.get("validated") else " (not validated)"
            print(f"{result['generator']} on {result['arch']}: {config}{mark}")
        written = [*publication.headers, *publication.changed_in_place, publication.patch]
        for path in {path.resolve(): path for path in written if path}.values():
            print(f"wrote {path}")
    for note in notes:
        print(f"note: {note}")
    sys.stdout.flush()  # so that errors come last in a log of both streams
    for error in errors:
        print(f"rocrand-tune: error: {error}", file=sys.stderr)
    return int(bool(errors))


def _publish(results: list[Result], arguments: argparse.Namespace) -> Publication:
    output = arguments.output or _OUTPUT / "config"
    tree, existing = _places(arguments, output)
    # Upstream's scripts name the tree's own folder as the output, and mean it to be changed.
    in_place = tree_of(output) is not None
    patch = (arguments.output or _OUTPUT) / "changes.patch"
    output.mkdir(parents=True, exist_ok=True)
    with locked(output):
        return publish(
            results,
            known_generators(),
            headers_dir=output,
            patch_path=patch if tree and not in_place else None,
            # Starting from the headers in the output folder keeps their other architectures.
            existing=existing or (config_folder(tree) if tree else output),
            tree=tree,
            in_place=in_place,
            compiler=arguments.compiler,
        )


def _folder(text: str) -> Path:
    # The shell leaves the tilde in --output=~/headers as it is.
    return Path.home() / text[2:] if text.startswith("~/") else Path(text)


def _places(arguments: argparse.Namespace, output: Path) -> tuple[Path | None, Path | None]:
    """The rocRAND tree and the headers to merge into, if they are named or implied."""
    existing, source = arguments.existing, arguments.rocrand_src
    if existing and not existing.is_dir():
        raise TuneError(f"{existing} is not a folder of headers.")
    tree = find_tree(source.resolve(), Path()) if source else None
    if existing and (root := tree_at(existing)):
        existing = config_folder(root)
    if home := tree_of(output):
        if (tree and tree != home) or (existing and tree_of(existing) != home):
            raise TuneError(
                f"{output} is in a rocRAND tree, whose own headers are merged into. "
                "Leave out -e and --rocrand-src, or choose another output folder."
            )
        return home, output
    return tree or (tree_of(existing) if existing else None), existing


def _load(sources: list[str], targets: set[str]) -> tuple[list[Loaded], list[str], list[str]]:
    found: dict[Path, Loaded] = {}
    notes: list[str] = []
    errors: list[str] = []
    for source in sources:
        loaded, problems = scan_results(source, known_generators())
        found |= {path.resolve(): (path, result) for path, result in loaded}
        errors += problems
    archs = {result["arch"] for _, result in found.values()}
    wanted = [item for item in found.values() if not targets or item[1]["arch"] in targets]
    if found and (missing := targets - archs):
        lacking, present = (", ".join(sorted(names)) for names in (missing, archs))
        message = f"No results for {lacking}; the inputs are for {present}."
        (notes if wanted else errors).append(message)
    elif targets and (skipped := archs - targets):
        notes.append(f"Results for {', '.join(sorted(skipped))} are left out, as -t asks.")
    warnings = Messages()
    for _, result in wanted:
        for warning in result.get("warnings", []):
            warnings.add("", result["generator"], f" on {result['arch']}: {excerpt(warning, 400)}")
    return wanted, notes + warnings.sentences(), errors
