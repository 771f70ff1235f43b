"""Has the worker check one generator's output, and puts what it finds into words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..checks.calls import Scope
from ..checks.screen import richest_case
from ..model.candidate import Target
from ..model.config import Config
from ..model.result import Check, Status, Validation
from ..model.workload import Case, Workload
from ..worker.client import VariantError, Worker
from . import verdicts
from .log import Log


@dataclass
class Verdict:
    """The full battery at one config."""

    validation: Validation
    failures: dict[str, str] = field(default_factory=dict)  # by case, in full
    findings: dict[str, list[str]] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    rejection: tuple[Status, str] | None = None  # for the first failure, in short


class Checker:
    def __init__(
        self,
        worker: Worker,
        workloads: Sequence[Workload],
        scope: Scope,
        log: Log,
        repeat_command: Callable[[Config], str],
    ) -> None:
        self._worker, self._workloads, self._scope, self._log = worker, workloads, scope, log
        self._repeat_command = repeat_command
        self.cases = list(dict.fromkeys(workload.case for workload in workloads))

    def screen(self, target: Target, *, in_full: bool = True) -> None:
        """If not in full, only the case in which shared streams show best, at the largest size."""
        workloads = self._workloads
        if not in_full:
            richest = richest_case(self.cases)
            workloads = [max((x for x in workloads if x.case == richest), key=lambda x: x.size)]
        with self._log.phase("screen"):
            if failure := self._worker.screen(target, workloads, self._scope.seed):
                raise VariantError("invalid_output", verdicts.short_reason(*failure))

    def first_difference(
        self, one: Target, other: Target, cases: Sequence[Case] = ()
    ) -> Case | None:
        """Among `cases`, or else all. Output that is not written counts as different."""
        return self._worker.first_difference(one, other, cases or self.cases)

    def validate(self, target: Target, *, stop_at_failure: bool) -> Verdict:
        def check(case: Case) -> list[Check]:
            return self._worker.validate(target, case, self._scope)

        return self._each_case(target, f"at {target}", check, stop_at_failure=stop_at_failure)

    def check_reference(self, target: Target, *, is_default_ordering: bool) -> Verdict:
        """The default ordering is other code than was validated, so it gets those checks too."""
        scope, digests = self._scope, {}

        def check(case: Case) -> list[Check]:
            has_battery = is_default_ordering and scope.is_thorough and not target.generator.quasi
            checks = self._worker.validate(target, case, scope) if has_battery else []
            more, digests[case.name] = self._worker.check_reference(
                target, case, scope, with_sample=is_default_ordering and not has_battery
            )
            return checks + more

        where = "under the default ordering" if is_default_ordering else f"at {target}"
        verdict = self._each_case(target, where, check, stop_at_failure=False)
        verdict.digests = digests
        return verdict

    def _each_case(
        self,
        target: Target,
        where: str,
        check: Callable[[Case], list[Check]],
        *,
        stop_at_failure: bool,
    ) -> Verdict:
        verdict = Verdict(Validation(config=target.config.as_dict(), cases={}))
        self._worker.forget()
        for done, case in enumerate(self.cases):
            self._log.status(f"validating {where}, case {done + 1} of {len(self.cases)}")
            item = f"{target.generator.name}-{case.name} {where}"
            try:
                with self._log.phase("battery"):
                    checks = check(case)
            except VariantError as error:
                rejection = error.status, f"{case.name}: {error}"
                report = f"{error.status}: {item}: {error}"
            else:
                verdict.validation["cases"][case.name] = checks
                verdict.findings[case.name] = [x["seen"] for x in checks if x["verdict"] == "known"]
                if not verdicts.failed(checks):
                    continue
                rejection = "invalid_output", verdicts.short_reason(case, checks)
                report = verdicts.full_report(f"{item}, seed {self._scope.seed}", checks)
            verdict.failures[case.name] = self.with_command(report, target.config)
            verdict.rejection = verdict.rejection or rejection
            if stop_at_failure:
                break
        return verdict

    def with_command(self, report: str, config: Config) -> str:
        return f"{report}\n  repeat:   {self._repeat_command(config)}"
