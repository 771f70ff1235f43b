"""One generator on the rig: build a config, check it, time it."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from ..build.builder import BuildError
from ..build.variant import Variant
from ..catalogue import Case, Generator
from ..config import Config
from ..results.model import FORMAT, CaseTime, Result, Status, Validation
from ..space import MAX_TOTAL_THREADS, builds_per_config
from ..validation.requests import Target
from ..worker.client import Times, VariantError
from . import choice, verdicts
from .rig import Rig


@dataclass
class Verdict:
    """The full battery at one config."""

    validation: Validation
    failures: dict[str, str] = field(default_factory=dict)  # by case, in full
    findings: dict[str, list[str]] = field(default_factory=dict)
    rejection: tuple[Status, str] | None = None  # for the first failure, in short


class Bench:
    def __init__(self, rig: Rig, generator: Generator, cases: Sequence[Case]) -> None:
        self.rig, self.plan, self.generator, self.cases = rig, rig.plan, generator, tuple(cases)
        self.shares_builds = not builds_per_config(generator, self.plan.sources.kernels)
        self.warnings: list[str] = []
        self._seconds: defaultdict[str, float] = defaultdict(float)

    def status(self, text: str) -> None:
        self.rig.progress.status(f"{self.generator.name}: {text}")

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self._seconds[name] += time.perf_counter() - start

    def build(self, config: Config, *, fixed: bool = False, urgent: bool = False) -> Future[Path]:
        variant = Variant.of(self.generator, config, fixed=fixed or not self.shares_builds)
        return self.rig.builder.variant(variant, urgent=urgent)

    def builds(self, configs: Iterable[Config]) -> list[Future[Path]]:
        return [self.build(config) for config in configs]

    def target(self, config: Config, *, fixed: bool = False) -> Target:
        """Waits for the build."""
        if not 0 < config.threads * config.blocks <= MAX_TOTAL_THREADS:
            reason = f"threads x blocks must be from 1 to {MAX_TOTAL_THREADS}"
            raise VariantError("launch_error", reason)
        try:
            library = self.build(config, fixed=fixed, urgent=True).result()
        except BuildError as error:
            raise VariantError("compile_error", str(error)) from error
        kernels, platform = self.plan.sources.kernels, self.plan.device.platform
        return Target(self.generator.name, kernels, platform, config, library)

    def screen(self, target: Target) -> None:
        with self.phase("screen"):
            seed, size = self.plan.settings.seed, self.plan.size
            if failure := self.rig.worker.screen(target, self.cases, seed, size):
                raise VariantError("invalid_output", verdicts.short_reason(*failure))

    def time(self, targets: Sequence[Target], rounds: int) -> Times:
        limit = self.rig.bandwidth_limit
        times = self.rig.worker.time(targets, self.cases, self.plan.size, rounds)
        for case in self.cases:
            for of_target in times:
                if fault := choice.time_fault(of_target[case.name], self.bytes_of(case), limit):
                    raise VariantError("invalid_time", f"{case.name}: {fault}")
        return times

    def bytes_of(self, case: Case) -> int:
        return self.plan.size // case.value_bytes * case.value_bytes

    def case_times(self, medians: Iterable[float]) -> dict[str, CaseTime]:
        pairs = zip(self.cases, medians, strict=True)
        return {case.name: CaseTime(ms=float(ms), bytes=self.bytes_of(case)) for case, ms in pairs}

    def validate(self, target: Target, *, stop_at_failure: bool) -> Verdict:
        plan, config = self.plan, target.config
        verdict = Verdict(Validation(config=config.as_dict(), cases={}))
        repeat = verdicts.repeat_command(plan, self.generator, self.cases, config)
        self.rig.worker.forget()
        for done, case in enumerate(self.cases):
            self.status(f"validating {config}, case {done + 1} of {len(self.cases)}")
            try:
                with self.phase("battery"):
                    checks = self.rig.worker.validate(target, case, plan.settings.seed)
            except VariantError as error:
                rejection = error.status, f"{case.name}: {error}"
                report = f"{error.status}: {self.generator.name}-{case.name} at {config}: {error}"
            else:
                verdict.validation["cases"][case.name] = checks
                verdict.findings[case.name] = [x["seen"] for x in checks if x["verdict"] == "known"]
                if not verdicts.failed(checks):
                    continue
                rejection = "invalid_output", verdicts.short_reason(case, checks)
                report = verdicts.full_report(plan, self.generator, case, config, checks)
            verdict.failures[case.name] = f"{report}\n  repeat:   {repeat}"
            verdict.rejection = verdict.rejection or rejection
            if stop_at_failure:
                break
        return verdict

    def blank_result(self) -> Result:
        """The conditions of the run, with nothing measured or chosen."""
        plan, device, toolchain = self.plan, self.plan.device, self.plan.toolchain
        return Result(
            format=FORMAT,
            generator=self.generator.name,
            arch=device.arch,
            kernels=plan.sources.kernels,
            chosen=None,
            validated=False,
            complete=len(self.cases) == len(self.generator.cases),
            default=plan.default(self.generator).as_dict(),
            warnings=[*self.rig.warnings, *self.warnings],
            device={
                "name": device.name,
                "compute_units": device.compute_units,
                "wave_size": device.wave_size,
                "driver": device.driver,
            },
            compiler={
                "path": toolchain.compiler,
                "version": toolchain.version,
                "flags": list(toolchain.flags),
            },
            source_hash=plan.sources.digest,
            seed=plan.settings.seed,
            options=plan.settings.as_json() | {"size": plan.size, "timeout": plan.timeout},
            date=datetime.now(UTC).isoformat(timespec="seconds"),
            seconds={name: round(seconds, 3) for name, seconds in self._seconds.items()},
            version=own_version(),
            configs=[],
        )


def own_version() -> str:
    try:
        return version("pytest-rocrand-tune")
    except PackageNotFoundError:
        return "unknown"
