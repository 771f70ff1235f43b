"""One generator's builds."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

from ..build.builder import Build, Builder
from ..build.compilation import Inputs
from ..build.failures import BuildError
from ..build.variant import Variant
from ..model.arch import Platform
from ..model.candidate import Candidate, Target
from ..model.config import Config
from ..model.errors import TuneError
from ..model.generator import Generator
from ..model.workload import Case
from ..search.space import MAX_TOTAL_THREADS
from ..subjects.patched import Patched
from ..subjects.protocol import Subject
from ..subjects.sources import source_digests
from ..worker.client import VariantError


class Variants:
    def __init__(
        self, builder: Builder, subject: Subject, generator: Generator, platform: Platform
    ) -> None:
        self._builder, self._subject, self._platform = builder, subject, platform
        self.generator = generator
        self.shares_builds = not generator.blocks_at_compile_time
        self._groups: dict[Variant, Variant] = {}
        self._started: set[Future[Build]] = set()

    def of(self, subject: Subject) -> "Variants":
        """The same generator's builds from other sources."""
        generator = subject.generators[self.generator.name]
        return Variants(self._builder, subject, generator, self._platform)

    def candidate(self, config: Config) -> Candidate:
        return Candidate(self._subject.name, self.generator, config)

    def driver(self) -> Future[Build]:
        self._started.add(build := self._builder.driver())
        return build

    def build_together(
        self, configs: Iterable[Config], cases: tuple[Case, ...] = ()
    ) -> list[Future[Build]]:
        """The builds of `configs`, where several numbers of threads share one if they can."""
        alike: defaultdict[Variant, set[int]] = defaultdict(set)
        for config in configs:
            alike[replace(self._variant(config, cases=cases), threads=())].add(config.threads)
        builds = []
        for rest, numbers in alike.items():
            groups = -(-len(numbers) // self._subject.threads_per_build)
            for first in range(groups):
                group = replace(rest, threads=tuple(sorted(numbers)[first::groups]))
                self._groups |= {replace(rest, threads=(x,)): group for x in group.threads}
                builds.append(self._start(group))
        return builds

    def build(
        self,
        config: Config,
        *,
        fixed: bool = False,
        cases: tuple[Case, ...] = (),
        urgent: bool = False,
    ) -> Future[Build]:
        variant = self._variant(config, fixed=fixed, cases=cases)
        build = self._start(self._groups.get(variant, variant), urgent=urgent)
        if build.done() and build.exception():  # the fault may be with another of its group
            return self._start(variant, urgent=urgent)
        return build

    def target(
        self, config: Config, *, fixed: bool = False, cases: tuple[Case, ...] = ()
    ) -> Target:
        """Waits for the build."""
        if not 0 < config.threads * config.blocks <= MAX_TOTAL_THREADS:
            reason = f"threads x blocks must be from 1 to {MAX_TOTAL_THREADS}"
            raise VariantError("launch_error", reason)
        return self._target(config, self.build(config, fixed=fixed, cases=cases, urgent=True))

    def build_reference(self, config: Config) -> Future[Build]:
        """What users run: the subject as it is, if it has a default ordering, or else `config`."""
        return self._start(self._reference(config))

    def reference(self, config: Config) -> Target:
        if not self._subject.has_default_ordering:
            return self.target(config, fixed=True)
        return self._target(self._subject.default(self.generator), self.build_reference(config))

    def inputs_of_reference(self, config: Config) -> Future[Inputs]:
        return self._builder.inputs(self._text(self._reference(config)), self._subject.snapshot)

    def build_patched(self, copy: Patched) -> Future[Build]:
        name = f"{self.generator.name} from a patched copy"
        return self._builder.variant(copy.text, copy.snapshot, name=name, urgent=True)

    def patched(self, copy: Patched, config: Config) -> Target:
        return self._target(config, self.build_patched(copy))

    def build_own_source(self) -> Future[Build] | None:
        text = self._subject.own_source(self.generator)
        return self._builder.compile(text, f"{self.generator.name}'s own source") if text else None

    def sources(self) -> dict[str, str]:
        """A digest of each file that the finished builds have read."""
        built = (x.result() for x in self._started if x.done() and not x.exception())
        return source_digests(self._subject, {name for build in built for name in build.files})

    def _target(self, config: Config, build: Future[Build]) -> Target:
        try:
            library = build.result().library
        except BuildError as error:
            raise VariantError("compile_error", str(error)) from error
        return Target(self._subject.name, self.generator, config, self._platform, library)

    def _reference(self, config: Config) -> Variant:
        if not self._subject.has_default_ordering:
            return self._variant(config, fixed=True)
        default = self._subject.default(self.generator)
        return replace(self._variant(default, fixed=True), as_is=True)

    def _variant(
        self, config: Config, *, fixed: bool = False, cases: tuple[Case, ...] = ()
    ) -> Variant:
        fixed = fixed or not self.shares_builds
        variant = Variant.of(self.generator, config, fixed=fixed, cases=cases)
        return replace(variant, as_is=fixed and not cases and self._runs_as_is(config))

    def _runs_as_is(self, config: Config) -> bool:
        """Whether the subject as it is has the only kernels that anyone can run at `config`."""
        return self.generator.runs_only_as_is and config == self._subject.default(self.generator)

    def _start(self, variant: Variant, *, urgent: bool = False) -> Future[Build]:
        build = self._builder.variant(
            self._text(variant), self._subject.snapshot, name=str(variant), urgent=urgent
        )
        self._started.add(build)
        return build

    def _text(self, variant: Variant) -> str:
        return variant.source(self._subject.declaration(variant))


def driver_library(builder: Builder) -> Path:
    try:
        return builder.driver().result().library
    except BuildError as error:
        raise TuneError(f"the driver does not build: {error}") from error
