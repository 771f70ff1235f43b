"""Runs one side of a comparison by itself, and keeps the base's record in the build cache."""

import functools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from ..build.cache import BuildCache
from ..build.recipe import digest
from ..checks.calls import Calls, Scope
from ..device.line_counts import Regions
from ..model.footprint import Footprint
from ..model.workload import Case
from ..platforms.toolchain import with_line_counters
from ..run.generator_run import GeneratorRun
from ..run.outcome import Side, first_line
from ..subjects.candidates import Candidate, Target
from ..worker.process import VariantError
from ..worker.service import Service

# The code under test is named by relative paths. HIP's headers and our harness need no counters.
_NOT_UNDER_TEST = ("/*", "*kernels/platform/*", "*kernels/rocrand/*")


@dataclass
class Record:
    """What one build did in a series of cases."""

    # This ends before the first case in which the build crashed or wrote outside its buffer.
    digests: dict[str, str] = field(default_factory=dict)
    footprint: Footprint = field(default_factory=Footprint)
    regions: Regions = field(default_factory=dict)
    why_no_regions: str = ""


class _NotToBeCached(Exception):
    """A record is incomplete, perhaps only because of a time limit or a missing tool."""

    def __init__(self, record: Record) -> None:
        self.record = record


def with_counters(target: Target, files: Collection[str] | None) -> Target:
    """Return a target whose builds count the lines of these files, or of all if that is None."""
    # With "forbid" in place of "skip", clang would not inline across the two kinds of file.
    if files is None:
        rules = [*(f"source:{pattern}=skip" for pattern in _NOT_UNDER_TEST), "default:allow"]
    elif files:
        # The versions of clang quote special characters differently, so a wildcard matches them.
        patterns = sorted(re.sub("[^A-Za-z0-9_/]", "*", file) for file in files)
        rules = [*(f"source:*{pattern}=allow" for pattern in patterns), "default:skip"]
    else:
        return target
    text = "\n".join([*rules, ""])
    path, _ = BuildCache().obtain(f"counted-{digest(text)}", lambda: (text.encode(), ""))
    return target._replace(toolchain=with_line_counters(target.toolchain, path))


def cases_to_run_again(base: Record, change: Record, cases: Sequence[Case]) -> Sequence[Case]:
    """Return the cases to run on both sides at once, in order to find what differs.

    Each case continues the sequence where the previous one ended. So the earlier ones are included,
    or a difference at one place in the sequence could be missed.
    """
    for count in range(len(cases), 0, -1):
        name = cases[count - 1].name
        if name not in base.digests or base.digests[name] != change.digests.get(name):
            return cases[:count]
    return []


def record(run: GeneratorRun, candidate: Candidate, side: Side, calls: Calls) -> Record:
    """Return the record of a candidate whose build has finished. The change always runs anew."""
    scope = replace(run.plan.scope(run.generator, run.cases), may_change=frozenset())
    if side is Side.CHANGE:
        return _run(run, candidate, scope, side, calls)

    def make() -> tuple[bytes, str]:
        made = _run(run, candidate, scope, side, calls)
        if made.why_no_regions:
            raise _NotToBeCached(made)
        return msgspec.json.encode(made), ""

    builds = (*run.build(candidate), run.build_driver())
    identities = (build.result().identity.hash for build in builds)
    key = digest(
        *identities, repr((candidate.config, run.cases, scope, calls)), _digest_of_package()
    )
    try:
        path, _ = BuildCache().obtain(f"record-{key}", make)
    except _NotToBeCached as incomplete:
        return incomplete.record
    return msgspec.json.decode(path.read_bytes(), type=Record)


def _run(run: GeneratorRun, candidate: Candidate, scope: Scope, side: Side, calls: Calls) -> Record:
    made = Record(why_no_regions=f"the {side} failed before its counters were read")
    run.worker.reset()
    try:
        target = run.runnable(candidate)
        for case in run.cases:
            run.status(f"running the {side}'s {case.name} {candidate.where}")
            digest_of = run.worker.call(Service.digest)
            output = digest_of(target, case, calls, scope, is_base=side is Side.BASE)
            if output is None:
                run.worker.restart()  # A write out of bounds may have damaged anything in it.
                return made
            made.digests[case.name] = output
        if calls == "every kind":
            made.footprint = run.worker.call(Service.footprint)(target)
        clang = candidate.target.toolchain.clang_of_stub_runtime
        regions = run.worker.call(Service.regions_run)(target, clang)
        run.worker.reset()
    except VariantError:
        made.digests = {}  # Running both sides at once will report the error.
        return made
    if isinstance(regions, str):
        return replace(made, why_no_regions=first_line(regions))
    return replace(made, regions=regions, why_no_regions="")


@functools.cache
def _digest_of_package() -> str:
    """Return a digest of this package's Python code, which decides what a record holds."""
    return digest(*(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))))
