"""`rocrand-tune generate`: headers from stored results, with the flags of upstream's confgen."""

import argparse
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..files import locked
from ..model.arch import parse_arch
from ..model.config import Config
from ..model.errors import TuneError, excerpt
from ..model.generator import Registry
from ..model.result import Result
from ..options.settings import Settings
from ..results.declared import with_declared
from ..results.reconcile import is_usable, reconcile, why_unusable
from ..results.store import Loaded, scan_results
from ..subjects.registry import known_generators, open_subject
from ..subjects.rocrand.headers.freshness import incumbent_warning, reverts, source_warning
from ..subjects.rocrand.headers.messages import Messages
from ..subjects.rocrand.headers.places import Places
from ..subjects.rocrand.headers.publish import publish
from ..subjects.rocrand.headers.target import tree_holding
from ..subjects.rocrand.layout import header_name

_OUTPUT = Path("tune-output")
_SET_ASIDE = ".previous"


@dataclass
class _Log:
    notes: list[str] = field(default_factory=list)
    warnings: Messages = field(default_factory=Messages)
    errors: list[str] = field(default_factory=list)
    asked_for: set[str] = field(default_factory=set)  # generators with an input, good or bad
    written: list[Path] = field(default_factory=list)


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
    output = arguments.output or _OUTPUT / "config"
    patch = (arguments.output or _OUTPUT) / "changes.patch"
    log, before = _Log(), _headers_in(output)
    try:
        _generate(
            arguments, Places.of(output, arguments.existing, arguments.rocrand_src), patch, log
        )
    except (TuneError, OSError) as error:
        log.errors.append(str(error))
    is_outdated = log.errors or _headers_in(output) != before
    if is_outdated and patch not in log.written and not tree_holding(output):
        _set_aside(patch, log)

    for path in {path.resolve(): path for path in log.written}.values():
        if path.stat().st_size:  # a patch may be empty
            print(f"wrote {path}")
    for note in log.notes:
        print(f"note: {note}")
    for warning in log.warnings.sentences():
        print(f"warning: {warning}")
    sys.stdout.flush()  # so that errors come last in a log of both streams
    for message in log.errors:
        print(f"rocrand-tune: error: {message}", file=sys.stderr)
    return int(bool(log.errors))


def _generate(arguments: argparse.Namespace, places: Places, patch: Path, log: _Log) -> None:
    targets = {parse_arch(a) for word in arguments.target_arch or [] for a in word.split(",")}
    loaded = _load(arguments.input or [str(_OUTPUT)], targets, places, log)
    agreed = reconcile(loaded)
    log.notes += agreed.notes
    log.errors += agreed.errors
    generators = with_declared(known_generators(), (result for _, result in loaded))
    if results := _fit_for_headers(agreed.results, generators, places, log):
        _publish(results, generators, places, patch, arguments.compiler, log)
    for name in sorted(log.asked_for):
        header = places.output / header_name(generators[name])
        if header in log.written or places.in_place:
            continue
        if not places.merges_into_output:
            _set_aside(header, log)
        elif header.exists():  # it may be the only record of other architectures' values
            log.warnings.add("", str(header), ": left as an earlier run wrote it.")


def _fit_for_headers(
    results: Iterable[Result], generators: Registry, places: Places, log: _Log
) -> list[Result]:
    subject = open_subject(Settings(rocrand_src=places.tree), Path()) if places.tree else None
    fit = []
    for result in results:
        name, arch = result["generator"], result["arch"]
        headers = places.replaced_values(generators[name], arch)
        if not is_usable(result):
            log.errors.append(f"No header value for {name} on {arch}: {why_unusable(result)}")
            continue
        doubts = [source_warning(result, subject)]
        if reason := next(filter(None, (reverts(result, header) for header in headers)), None):
            log.errors.append(f"No header value for {name} on {arch}: {reason}.")
        else:
            doubts += [incumbent_warning(result, header) for header in headers]
            fit.append(result)
        for doubt in filter(None, doubts):
            log.warnings.add("", name, f" on {arch}: {excerpt(doubt, 600)}.")
    return fit


def _publish(
    results: list[Result],
    generators: Registry,
    places: Places,
    patch: Path,
    compiler: str | None,
    log: _Log,
) -> None:
    places.output.mkdir(parents=True, exist_ok=True)
    with locked(places.output):
        done = publish(
            results,
            generators,
            headers_dir=places.output,
            patch_path=patch if places.tree and not places.in_place else None,
            existing=places.existing,
            tree=places.tree,
            in_place=places.in_place,
            compiler=compiler,
        )
    log.notes += done.notes
    log.errors += done.errors
    log.written += [*done.headers, *done.changed_in_place, *filter(None, [done.patch])]
    taken = {(choice.generator.name, choice.arch) for choice in done.choices}
    for result in results:
        if (result["generator"], result["arch"]) in taken:
            config = Config.from_dict(result["chosen"] or {})
            mark = "" if result.get("validated") else " (not validated)"
            print(f"{result['generator']} on {result['arch']}: {config}{mark}")
            if result["chosen"] == result.get("incumbent") and "decision" in result:
                print(f"  {excerpt(result['decision'], 400)}")


def _headers_in(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("*_config.hpp") if path.is_file()}


def _set_aside(path: Path, log: _Log) -> None:
    """So that what an earlier run wrote does not pass for this run's work."""
    if path.is_file():
        path.replace(path.with_name(path.name + _SET_ASIDE))
        log.notes.append(f"{path} is from an earlier run, and now ends in {_SET_ASIDE}.")


def _folder(text: str) -> Path:
    # The shell leaves the tilde in --output=~/headers as it is.
    return Path.home() / text[2:] if text.startswith("~/") else Path(text)


def _load(sources: list[str], targets: set[str], places: Places, log: _Log) -> list[Loaded]:
    generators = known_generators()
    found: dict[Path, Loaded] = {}
    remarks = Messages()
    for source in sources:
        scan = scan_results(source, generators, places.values_in_force)
        found |= {path.resolve(): (path, result) for path, result in scan.loaded}
        log.errors += scan.errors.values()
        log.asked_for |= {x for x in generators for bad in scan.errors if bad.name.startswith(x)}
        for path, kind in scan.passed_over.items():
            remarks.add("Passed over ", excerpt(str(path), 400), f": {kind}.")
    archs = {result["arch"] for _, result in found.values()}
    wanted = [item for item in found.values() if not targets or item[1]["arch"] in targets]
    if found and (missing := targets - archs):
        lacking, present = (", ".join(sorted(names)) for names in (missing, archs))
        message = f"No results for {lacking}; the inputs are for {present}."
        (log.notes if wanted else log.errors).append(message)
    elif targets and (skipped := archs - targets):
        log.notes.append(f"Results for {', '.join(sorted(skipped))} are left out, as -t asks.")
    for _, result in wanted:
        log.asked_for.add(result["generator"])
        for warning in result.get("warnings", []):
            remarks.add("", result["generator"], f" on {result['arch']}: {excerpt(warning, 400)}")
    log.notes += remarks.sentences()
    return wanted
