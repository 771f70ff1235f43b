"""Runs the subject's own generator from a patched copy, to see a choice take effect."""

from concurrent.futures import Future

from ..build.builder import Build
from ..model.candidate import Target
from ..model.config import Config
from ..model.result import Effect
from ..subjects.patched import DEFAULT_ORDERING, Patched
from ..worker.client import VariantError
from .checker import Checker
from .log import Log
from .plan import Plan
from .scheduler import Steps
from .variants import Variants


class Proof:
    def __init__(self, plan: Plan, variants: Variants, checker: Checker, log: Log) -> None:
        self._plan, self._variants, self._checker, self._log = plan, variants, checker, log
        self._copies: dict[Config, Patched | Effect | None] = {}

    def start(self, config: Config) -> list[Future[Build]]:
        """The builds that `run` needs. Calling this early lets them go on beside others."""
        if not isinstance(copy := self._copy(config), Patched):
            return []
        return [self._variants.build_patched(copy), self._variants.build_reference(config)]

    def run(self, config: Config) -> Steps[Effect | None]:
        """None if the subject has no headers of its own."""
        if not isinstance(copy := self._copy(config), Patched):
            return copy
        yield self.start(config)
        self._log.status(f"running {config} from a patched copy")
        with self._log.phase("proof"):
            effect = self._judge(copy, config)
        if copy.stands_in_for:
            effect["reason"] += f" (this device stood in for a {copy.stands_in_for})"
        return effect

    def _copy(self, config: Config) -> Patched | Effect | None:
        plan, generator = self._plan, self._variants.generator
        if config not in self._copies:
            self._copies[config] = plan.subject.patched(generator, config, plan.device.arch)
        if self._copies[config] and len(self._checker.cases) < len(generator.cases):
            reason = "only some cases were selected, so there is no patch"
            return Effect(verdict="not_tried", reason=reason)
        return self._copies[config]

    def _judge(self, copy: Patched, config: Config) -> Effect:
        variants = self._variants
        try:
            before = variants.reference(config)
        except VariantError as error:
            return _failed(f"the tree does not build as it is: {_first_line(error)}")
        try:
            dynamic, default = (variants.patched(copy, x) for x in (config, DEFAULT_ORDERING))
        except VariantError as error:
            return _failed(f"the patched tree does not build: {_first_line(error)}")

        if not copy.foregone:
            validated = variants.target(config)
            if fault := self._fault(copy, dynamic, validated, "the validated bytes"):
                return _failed(f"under the dynamic ordering, {fault}")
        if fault := self._fault(copy, default, before, "its old bytes"):
            return _failed(f"under the default ordering, {fault}")
        return copy.foregone or Effect(
            verdict="seen",
            reason=f"it launches {config} and gives the validated bytes under the dynamic "
            "ordering, and its old bytes under the default ordering",
        )

    def _fault(self, copy: Patched, patched: Target, model: Target, wanted: str) -> str | None:
        try:
            if not (case := self._checker.first_difference(model, patched, copy.cases)):
                return None
            if self._checker.first_difference(patched, patched, [case]):
                return (
                    f"{case.name} reports success, but its output is unwritten or differs from "
                    f"run to run. {copy.when_unwritten}"
                )
        except VariantError as error:
            return _first_line(error)
        return f"{case.name} does not give {wanted}"


def _failed(reason: str) -> Effect:
    return Effect(verdict="failed", reason=reason)


def _first_line(error: VariantError) -> str:
    return str(error).partition("\n")[0]
