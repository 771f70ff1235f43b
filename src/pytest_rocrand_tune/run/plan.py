"""What a run builds and measures: its subject, its targets, and all that follows from them."""

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..build.parameters import default_of, macro_called
from ..checks.calls import Scope
from ..model.arch import ON_HOST
from ..model.config import Config
from ..model.errors import TuneError
from ..model.generator import Generator
from ..model.workload import TIMED_LAMBDA, Case, Mix
from ..options.settings import EFFORTS, Effort, Settings
from ..options.values import Blocks
from ..platforms.compilers import clang_major, version_text
from ..platforms.device import Device
from ..platforms.emulation.toolchain import emulated_device, emulating
from ..platforms.sensors import Window
from ..search import tuner
from ..search.space import Space, make_space
from ..subjects.base import ComparisonBase
from ..subjects.candidates import Target
from ..subjects.subject import Subject

_MOST_CHECKED_ON_HOST = 256 * 2**20  # there the device's memory is the host's

# Larger calls weigh more, since they take more of a user's time.
_GPU_SIZES = {2**20: 1.0, 16 * 2**20: 2.0, 128 * 2**20: 4.0}
_CPU_SIZES = {64 * 2**10: 1.0, 2**20: 2.0}
_GPU_GUARDS = (16 * 2**10, 256 * 2**10, 4 * 2**20, 2**30)
_CPU_GUARDS = (16 * 2**10,)

# mt19937 seeds 32 engines for each block, and each takes millions of switches between lanes.
_FEW_BLOCKS = 2


@dataclass(frozen=True)
class Plan:
    settings: Settings
    subject: Subject
    targets: Sequence[Target]  # only --compile-only has several
    window: Window
    base: ComparisonBase | None = None  # of --compare-to
    commit: str | None = None  # of the subject's source
    amd_targets: Sequence[Target] = ()  # that --compare-to judges too, for want of an AMD GPU
    not_covered: Sequence[str] = ()  # clauses for the verdict on any change

    @property
    def target(self) -> Target:
        return self.targets[0]

    @property
    def device(self) -> Device:
        return self.target.device

    @property
    def effort(self) -> Effort:
        return EFFORTS[self.settings.effort]

    @property
    def on_cpu(self) -> bool:
        """Whether kernels run on this machine's processor, as emulated ones do too."""
        return self.device.platform in ON_HOST

    @property
    def has_source(self) -> bool:
        """Whether neither side is a built library."""
        return self.subject.has_source and (not self.base or self.base.subject.has_source)

    def of_base(self) -> "Plan":
        """The same plan for the base of --compare-to, which may have a compiler of its own."""
        assert self.base
        subject, targets = self.base.subject, self.targets
        if self.settings.base_compiler or not self.has_source:
            compiler = self.settings.base_compiler or self.settings.compiler
            targets = [target_of(subject, x.name, x.device, compiler) for x in targets]
        return replace(self, subject=subject, targets=targets)

    def for_target(self, target: Target) -> "Plan":
        """The same plan for one of its targets, or for one that it judges beside its own."""
        settings = self.settings
        if target not in self.targets:
            compiler, of_base = map(if_for_amd, (settings.compiler, settings.base_compiler))
            settings = replace(settings, compiler=compiler, base_compiler=of_base)
        return replace(self, settings=settings, targets=(target,), amd_targets=())

    def emulating(self, name: str) -> "Plan":
        """The same plan on the emulator, for one of `amd_targets`."""
        compiler = if_for_amd(self.settings.compiler)
        return self.for_target(target_of(self.subject, name, emulated_device(name), compiler))

    def uses_few_blocks(self, generator: Generator) -> bool:
        """Whether its usual number of blocks would take the emulator too long to seed."""
        is_quick = not self.settings.is_thorough_on(self.device.platform)
        return is_quick and self.device.is_emulated and generator.deviations.seeds_slowly

    @property
    def sizes(self) -> dict[int, float]:
        """With their weights, before --tune-weight."""
        sizes = dict.fromkeys(self.settings.size, 1.0) or (
            _CPU_SIZES if self.on_cpu else _GPU_SIZES
        )
        if self.on_cpu and self.settings.mode in ("validate_only", "compare_to"):
            return {min(size, _MOST_CHECKED_ON_HOST): weight for size, weight in sizes.items()}
        return sizes

    @property
    def timeout(self) -> float:
        return self.settings.timeout or (600 if self.on_cpu else 60)

    def mix(self, cases: Sequence[Case]) -> Mix:
        settings = self.settings
        regression_sizes = _CPU_GUARDS if self.on_cpu else _GPU_GUARDS
        mix = Mix(
            tuple(cases),
            self.sizes,
            poisson_lambda=settings.poisson_lambda or TIMED_LAMBDA,
            regression_sizes=tuple(size for size in regression_sizes if size not in self.sizes),
            regression_sizes_bind=not settings.size,
        )
        return mix.weighted(settings.weight) if settings.mode == "tune" else mix

    def scope(self, generator: Generator, cases: Sequence[Case]) -> Scope:
        named = set(self.settings.allow_change)
        is_named = bool(named & {generator.name, *generator.aliases})
        return Scope(
            seed=self.settings.seed,
            timed=tuple(self.mix(cases).scored),
            is_thorough=self.settings.is_thorough_on(self.device.platform),
            may_change=frozenset(
                case
                for case in generator.cases
                if is_named or named & {case.type, case.distribution, case.name}
            ),
        )

    def space(self, generator: Generator, **instead: Any) -> Space:
        """`instead` replaces settings."""
        settings = replace(self.settings, param=self._parameters(generator), **instead)
        return make_space(generator, self.device, settings)

    def _parameters(self, generator: Generator) -> tuple[tuple[str, tuple[int, ...]], ...]:
        """Those of --tune-param, and each that the header holds, at the value that it holds."""
        named = {"threads", "blocks", *(name.lower() for name, _ in self.settings.param)}
        held = self.subject.destination.current_config(generator, self.device.arch)
        macros = {name: macro_called(name, self.subject.snapshot) for name in held.keys() - named}
        kept = [(macro, (held[name],)) for name, macro in macros.items() if macro]
        return tuple(sorted([*self.settings.param, *kept]))

    def default(self, generator: Generator) -> Config:
        """A parameter's default is the one in the source, or else the first value given."""
        parameters = []
        for name, values in self._parameters(generator):
            in_source = default_of(name, self.subject.snapshot)
            parameters.append((name, values[0] if in_source is None else in_source))
        return replace(self.subject.default(generator), parameters=tuple(parameters))

    def current_config(self, generator: Generator) -> Config:
        found = self.subject.destination.current_config(generator, self.device.arch)
        default = self.default(generator).as_dict()
        return Config.from_dict({name: found.get(name.lower(), x) for name, x in default.items()})

    def references(self, generator: Generator) -> list[Config]:
        """What a choice is compared with: the incumbent, then the default."""
        if self.settings.exclude_default_config:
            return []
        return list(dict.fromkeys([self.current_config(generator), self.default(generator)]))

    def configs(self, space: Space, generator: Generator) -> list[Config]:
        if configs := tuner.configs(space):
            return configs
        raise TuneError(
            f"the search space of {generator.name} is empty: {space.why_empty()}. Change "
            "--tune-threads or --tune-blocks, or let validation judge with --tune-ignore-limits."
        )

    def named_configs(self, generator: Generator) -> list[Config]:
        """Those of a mode that does not search. What the options leave open is the incumbent's."""
        if generator.quasi or not self.has_source:
            return []
        settings, current_config = self.settings, self.current_config(generator)
        if self.uses_few_blocks(generator):
            current_config = replace(current_config, blocks=_FEW_BLOCKS)
        if not (settings.threads or settings.blocks or settings.param):
            return [current_config]
        space = self.space(
            generator,
            threads=settings.threads or (current_config.threads,),
            blocks=settings.blocks or (Blocks(current_config.blocks, per_compute_unit=False),),
        )
        return self.configs(space, generator)

    def repeat_command(self, generator: Generator, cases: Sequence[Case], config: Config) -> str:
        """It selects the same cases, since each takes up the sequence where the last left it."""
        settings = self.settings
        selection = ["-m", generator.name]
        if len(cases) < len(generator.cases):
            selection += ["-k", " or ".join(f"{generator.name}-{case.name}" for case in cases)]
        options = {
            "--arch": self.device.arch,
            **self.subject.options,
            "--tune-compiler": settings.compiler,
            "--tune-device": settings.device,
            "--tune-timeout": settings.timeout,
            "--tune-size": ",".join(map(str, settings.size)) or None,
            "--tune-lambda": settings.poisson_lambda,
            "--tune-effort": "full" if settings.effort == "full" else None,
            "--tune-allow-change": ",".join(settings.allow_change) or None,
            "--tune-threads": config.threads if self.subject.has_source else None,
            "--tune-blocks": config.blocks if self.subject.has_source else None,
            "--tune-seed": settings.seed,
        }
        words = [f"{flag}={value}" for flag, value in options.items() if value is not None]
        words += [f"--tune-param={name}={value}" for name, value in config.parameters]
        if self.device.is_emulated:
            words.append("--tune-emulate")
        if generator.quasi:
            words.append("--tune-quasi")
        if generator.broken_limit(config):
            words.append("--tune-ignore-limits")
        return shlex.join(["pytest", "--validate-only", *selection, *words])


def target_of(subject: Subject, name: str, device: Device, compiler: str | None) -> Target:
    toolchain = subject.toolchain(name, compiler)
    return Target(name, device, emulating(toolchain, name) if device.is_emulated else toolchain)


def if_for_amd(compiler: str | None) -> str | None:
    """g++ or nvcc may be meant for the run's own device, and cannot build for AMD's."""
    found = compiler and shutil.which(compiler)
    return compiler if found and clang_major(version_text(found)) else None
