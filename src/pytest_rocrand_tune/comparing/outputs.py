"""Compares what the two sides' builds do on one device: their output, layout and memory."""

from collections.abc import Sequence
from functools import partial

from ..checks.calls import Calls
from ..model.footprint import Footprint, breaking_changes
from ..model.workload import Case
from ..run.generator_run import CandidateError, GeneratorRun
from ..run.outcome import BreakingChange, Outcome, Side
from ..run.scheduler import Task
from ..subjects.candidates import Candidate
from ..subjects.rocrand.interfaces import C_API
from ..worker.process import VariantError
from ..worker.service import Service
from .conditions import compare_conditions
from .records import Record, cases_to_run_again, record

Pair = tuple[Candidate, Candidate]  # the base's candidate, then the change's
Records = tuple[Record, Record]  # in the same order


class OutputComparison:
    """Runs pairs of finished builds, and enters each case's first difference in an outcome."""

    def __init__(self, run: GeneratorRun, outcome: Outcome, *, only_kernels: bool) -> None:
        """With `only_kernels`, the C API just fills buffers. Its other checks seed very often."""
        assert outcome.comparison
        self._run = run
        self._outcome = outcome
        self._only_kernels = only_kernels
        self._comparison = outcome.comparison
        self._may_change = run.plan.scope(run.generator, run.cases).may_change
        self.broken: set[Case] = set()  # the cases that one side cannot even run

    def compare(self, pairs: Sequence[Pair]) -> Task[list[Records]]:
        """Compare the pairs, and return their records, which only builds with counters have.

        On a GPU both sides run at once, since it compares buffers faster than it copies them out.
        """
        run = self._run
        # Equal candidates need one comparison, but each may have its own suites of checks.
        changes = [change for _, change in pairs]
        pairs = list(dict.fromkeys(pairs))
        records: dict[Pair, Records] = {}
        if run.plan.counts_lines:
            jobs = [
                partial(record, candidate=candidate, side=side, calls=self._calls(pair))
                for pair in pairs
                for side, candidate in zip(Side, pair, strict=True)
            ]
            made = yield from run.in_parallel(*jobs)
            records = dict(zip(pairs, zip(made[::2], made[1::2], strict=True), strict=True))

        def compare_in_turn(run: GeneratorRun) -> None:
            for pair in pairs:
                self._compare_pair(run, pair, records.get(pair))
            for pair in pairs:
                if self._calls(pair) == "every kind":
                    compare_conditions(run, pair, self._outcome)
            if allowed := [case for case in run.cases if case.name in self._comparison.allowed]:
                for change in changes:
                    self._validate_allowed(run, change, allowed)

        yield from run.in_parallel(compare_in_turn)
        return list(records.values())

    def _calls(self, pair: Pair) -> Calls:
        _, change = pair
        return "every fill" if self._only_kernels and change.interface == C_API else "every kind"

    def _compare_pair(self, run: GeneratorRun, pair: Pair, records: Records | None) -> None:
        self._find_differences(
            run, pair, cases_to_run_again(*records, run.cases) if records else run.cases
        )
        if self.broken:
            return
        if records:
            base, change = (of_side.footprint for of_side in records)
        else:
            base, change = (self._footprint(run, candidate) for candidate in pair)
        failing = [case for case in run.cases if case not in self._may_change]
        parts = {
            "a state's layout has changed": Footprint(layout=change.layout),
            "a generator needs far more memory": Footprint(held_bytes=change.held_bytes),
        }
        for headline, part in parts.items():
            for description in breaking_changes(base, part):
                found = BreakingChange(headline, description, is_allowed=not failing)
                self._comparison.breaking_changes.append(found)
                self._outcome.fail(failing, description)

    def _find_differences(self, run: GeneratorRun, pair: Pair, cases: Sequence[Case]) -> None:
        """Record the first difference of each case that has not differed or failed so far."""
        comparison = self._comparison
        _, change = pair
        cases = [
            case
            for case in cases
            if case.name not in comparison.differences and case not in self.broken
        ]
        for case, mismatch in run.same(*pair, cases, self._calls(pair)):
            if isinstance(mismatch, CandidateError):
                self.broken.add(case)
                self._outcome.error([case], describe_error(mismatch, pair))
            elif mismatch["verdict"] == "known":
                assert run.plan.base
                issue = run.plan.base.subject.with_release(mismatch["seen"])
                message = f"{issue}. The change fixes this"
                comparison.fixed_issues[case.name] = message
                self._outcome.note({case.name: [message]})
            else:
                difference = f"{change.where}, {mismatch['seen']}"
                comparison.differences[case.name] = difference
                # A write outside the buffer is never allowed.
                if case in self._may_change and mismatch["name"] != "bounds":
                    comparison.allowed.append(case.name)
                else:
                    self._outcome.fail([case], f"the output differs {difference}")

    def _footprint(self, run: GeneratorRun, candidate: Candidate) -> Footprint:
        try:
            return run.worker.call(Service.footprint)(run.runnable(candidate))
        except VariantError as error:
            self._outcome.error(run.cases, f"{error.status}: {candidate.where}: {error}")
            return Footprint()

    def _validate_allowed(
        self, run: GeneratorRun, candidate: Candidate, cases: Sequence[Case]
    ) -> None:
        """Check that the cases which are allowed to differ still give valid output."""
        report = run.check(candidate, run.plan.mix(cases).scored)
        for case, failure in report.failures.items():
            self._outcome.error(
                [case], f"this case is allowed to differ, but it fails validation: {failure.report}"
            )
        self._outcome.note(report.known_issues)


def describe_error(error: CandidateError, pair: Pair) -> str:
    """Return a report that names the side which crashed, hung or returned an error."""
    _, change = pair
    if error.culprit is None:
        return (
            f"{error.status}: the base and the change fail when run together {change.where}, "
            f"but neither fails alone: {error}"
        )
    side = Side.CHANGE if error.culprit is change else Side.BASE
    return f"{error.status}: the {side} fails {change.where}: {error}"
