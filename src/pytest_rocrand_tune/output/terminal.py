"""The tables of a session's terminal summary."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..model import formatting as text
from ..model.config import Config
from ..model.result import KernelResources, Result
from ..model.workload import size_name
from ..run.outcome import Outcome
from .report.runs import Run, group_runs
from .report.view import Decision, ResultView

_RESOURCES_SHOWN = ("registers", "spilled_bytes", "shared_bytes", "occupancy")
_HAS_CODE = {True: "yes", False: "no", None: "not read (.kpack)"}
_LEGEND = (
    "A config is threads per block x blocks. A gain of +10% means that the current config takes "
    "1.1 times as long. A rejected config failed to build, to run or to give valid output."
)


class TargetResources(NamedTuple):
    """What the compiler reports for each variant of one generator on one target."""

    generator: str
    target: str
    variants: Sequence[KernelResources]


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Yield the rows as lines with aligned columns, replacing the reports' symbols by ASCII."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        line = "  ".join(cells).rstrip()
        yield line.replace("\N{MULTIPLICATION SIGN}", "x").replace(text.MISSING, "-")


def recommendations(results: Sequence[Result]) -> Iterator[str]:
    """Yield a tuning's headline, its table of configs, and its table of gains by size."""
    for run in group_runs(results):
        yield run.headline
        if any(view.chosen for view in run.views):
            yield from run.restrictions
        for name, line in run.essentials.items():
            yield f"{name.lower()}: {line}"
        yield ""
        rows = [_config_row(run, view) for view in run.views]
        heading = list(rows[0])
        yield from aligned([heading, *(list(row.values()) for row in rows)])
        if run.sizes:
            yield ""
            heading = ["gain at", *map(size_name, run.sizes)]
            gains = [_gain_row(run, view) for view in run.views if view.size_gains]
            yield from aligned([heading, *gains])
        yield ""
        yield _LEGEND
        for generators, line in run.overruled:
            yield f"{generators or 'every generator'}: {line}"
    # The table is enough for a config that stays, or whose patch was verified.
    changed = [result for result in results if result["chosen"] != result["incumbent"]]
    for run in group_runs(changed):
        for generators, line in run.patch_checks("failed", "cannot", "not_tried"):
            yield f"patch check: {generators or 'every new config'}: {line}"


def _config_row(run: Run, view: ResultView) -> dict[str, str]:
    gain = view.unless_kept(view.gain)
    row = {
        "generator": view.generator,
        "current": text.config(view.result["incumbent"]),
        "recommended": text.config(view.chosen) if view.chosen else "none",
        "GB/s": text.speed(view.score),
        "gain": "kept" if view.decision is Decision.KEPT else text.gain(gain),
        f"{run.confidence} interval".lstrip(): run.interval(view),
        "worst case": text.case_change(view.worst_case),
        "configs tried": str(len(view.result["configs"])),
        "rejected": str(len(view.rejected)),
    }
    if run.shows_patch_check:
        row["patch check"] = view.patch_check
    return row


def _gain_row(run: Run, view: ResultView) -> list[str]:
    gains = [view.unless_kept(view.size_gains.get(size)) for size in run.sizes]
    return [view.generator, *map(text.gain, gains)]


def rejections(results: Sequence[Result]) -> Iterator[str]:
    """Yield one rejected config of each status, for each generator that has a recommendation."""
    for result in results:
        if not result["chosen"]:
            continue
        examples = {
            entry["status"]: entry for entry in result["configs"] if entry["status"] != "ok"
        }
        for entry in examples.values():
            reason = entry["reason"].partition("\n")[0]
            yield f"rejected: {result['generator']} at {Config.from_dict(entry)}: {reason}"


def resources(builds: Sequence[TargetResources]) -> Iterator[str]:
    """Yield a table of each resource's range over the variants, by generator and target."""
    names = [name.replace("_", " ") for name in _RESOURCES_SHOWN]
    rows = [["generator", "target", "variants", *names]]
    for generator, target, variants in builds:
        ranges = [_range_of(name, variants) for name in _RESOURCES_SHOWN]
        rows.append([generator, target, str(len(variants)), *ranges])
    return aligned(rows)


def _range_of(resource: str, variants: Sequence[KernelResources]) -> str:
    values = [variant.get(resource) for variant in variants]
    return text.span(value for value in values if isinstance(value, int)) or "-"


def launches(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """Yield a table of the configs that a built library launches, if there are any."""
    rows = [
        [
            outcome.generator,
            launched.target,
            _HAS_CODE[launched.has_code],
            launched.default,
            launched.dynamic,
            launched.tuned_values,
        ]
        for outcome in outcomes
        for launched in outcome.launches
    ]
    if rows:
        orderings = ["default ordering", "dynamic ordering"]
        yield ""
        yield from aligned([["generator", "target", "has code", *orderings, "tuned values"], *rows])
        yield "Each ordering's column shows the threads per block x blocks that are launched."
