"""Describes what a run builds and measures, as derived from the settings and the machine."""

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..build.parameters import IncludedCode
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
from ..platforms.sensors import TemperatureWindow
from ..search import tuner
from ..search.space import Space, make_space
from ..subjects.base import ComparisonBase
from ..subjects.candidates import Target
from ..subjects.subject import Subject

_KIB, _MIB, _GIB = 2**10, 2**20, 2**30

# On the CPU, the buffers that are checked take up the host's own memory.
_MAX_CHECKED_SIZE_ON_CPU = 256 * _MIB

# These are the timed sizes and their weights. A large call weighs more, since it takes more of an
# application's time.
_GPU_SIZES = {_MIB: 1.0, 16 * _MIB: 2.0, 128 * _MIB: 4.0}
_CPU_SIZES = {64 * _KIB: 1.0, _MIB: 2.0}
# These sizes are not scored. They are timed only to check that a new config is not slower there.
_GPU_REGRESSION_SIZES = (16 * _KIB, 256 * _KIB, 4 * _MIB, _GIB)
_CPU_REGRESSION_SIZES = (16 * _KIB,)

# mt19937 seeds 32 engines for each block, and on the emulator each engine takes millions of
# switches between lanes. So the emulator runs it with only this many blocks.
_FEW_BLOCKS = 2

# Each parameter is a macro's name with the values to try.
Parameters = tuple[tuple[str, tuple[int, ...]], ...]


@dataclass(frozen=True)
class Plan:
    """The code that a run tests, the targets that it builds for, and the workload that it uses."""

    settings: Settings
    subject: Subject
    targets: Sequence[Target]  # Only --compile-only has more than one.
    window: TemperatureWindow  # The GPU is timed only within this range of temperatures.
    base: ComparisonBase | None = None  # This is what --compare-to names.
    commit: str | None = None  # This is the git revision of the subject's source.
    amd_targets: Sequence[Target] = ()  # --compare-to also covers these if there is no AMD GPU.
    not_covered: Sequence[str] = ()  # These clauses qualify the result of a comparison.

    @property
    def target(self) -> Target:
        """Return the first target, which is the only one in a run that executes kernels."""
        return self.targets[0]

    @property
    def device(self) -> Device:
        return self.target.device

    @property
    def effort(self) -> Effort:
        return EFFORTS[self.settings.effort]

    @property
    def on_cpu(self) -> bool:
        """Return True if kernels run on this machine's processor, natively or emulated."""
        return self.device.platform in ON_HOST

    @property
    def has_source(self) -> bool:
        """Return True if neither the subject nor the base is a built library."""
        return self.subject.has_source and (not self.base or self.base.subject.has_source)

    @property
    def counts_lines(self) -> bool:
        """Return True if a comparison builds with coverage counters, and so times nothing."""
        is_comparison = self.settings.mode == "compare_to" and self.has_source
        return is_comparison and self.target.toolchain.uses_stub_runtime

    @property
    def sizes(self) -> dict[int, float]:
        """Return the bytes per call, each with its weight before --tune-weight is applied."""
        if not self.settings.size:
            return _CPU_SIZES if self.on_cpu else _GPU_SIZES
        sizes = self.settings.size
        if self.on_cpu and self.settings.mode in ("validate_only", "compare_to"):
            sizes = tuple(min(size, _MAX_CHECKED_SIZE_ON_CPU) for size in sizes)
        return dict.fromkeys(sizes, 1.0)

    @property
    def timeout(self) -> float:
        """Return the seconds that one step of a variant may take."""
        return self.settings.timeout or (600 if self.on_cpu else 60)

    def for_base(self) -> "Plan":
        """Return the same plan for the base of --compare-to, which may have its own compiler."""
        assert self.base
        subject = self.base.subject
        targets = self.targets
        if self.settings.base_compiler or not self.has_source:
            compiler = self.settings.base_compiler or self.settings.compiler
            targets = [make_target(subject, own.name, own.device, compiler) for own in targets]
        return replace(self, subject=subject, targets=targets)

    def for_target(self, target: Target) -> "Plan":
        """Return the same plan for a single target, which may be one of `amd_targets`."""
        settings = self.settings
        if target not in self.targets:
            settings = replace(
                settings,
                compiler=amd_compiler_or_none(settings.compiler),
                base_compiler=amd_compiler_or_none(settings.base_compiler),
            )
        return replace(self, settings=settings, targets=(target,), amd_targets=())

    def emulating(self, name: str) -> "Plan":
        """Return the same plan on the emulator, for one of `amd_targets`."""
        compiler = amd_compiler_or_none(self.settings.compiler)
        return self.for_target(make_target(self.subject, name, emulated_device(name), compiler))

    def uses_few_blocks(self, generator: Generator) -> bool:
        """Return True if the emulator would take too long to seed the generator's usual blocks."""
        is_quick = not self.settings.is_thorough_on(self.device.platform)
        return is_quick and self.device.is_emulated and generator.deviations.seeds_slowly

    def mix(self, cases: Sequence[Case]) -> Mix:
        """Return the weighted mix of cases and sizes that is timed."""
        settings = self.settings
        regression_sizes = _CPU_REGRESSION_SIZES if self.on_cpu else _GPU_REGRESSION_SIZES
        mix = Mix(
            tuple(cases),
            self.sizes,
            poisson_lambda=settings.poisson_lambda or TIMED_LAMBDA,
            regression_sizes=tuple(size for size in regression_sizes if size not in self.sizes),
            regression_sizes_bind=not settings.size,
        )
        return mix.weighted(settings.weight) if settings.mode == "tune" else mix

    def scope(self, generator: Generator, cases: Sequence[Case]) -> Scope:
        """Return what the checks need to know about this run."""
        allowed = set(self.settings.allow_change)
        may_change = []
        for case in generator.cases:
            names = {generator.name, *generator.aliases, case.type, case.distribution, case.name}
            if allowed & names:
                may_change.append(case)
        return Scope(
            seed=self.settings.seed,
            timed=tuple(self.mix(cases).scored),
            is_thorough=self.settings.is_thorough_on(self.device.platform),
            may_change=frozenset(may_change),
        )

    def space(self, generator: Generator, **overrides: Any) -> Space:
        """Return the generator's search space, with `overrides` in place of those settings."""
        settings = replace(self.settings, param=self._parameters(generator), **overrides)
        return make_space(generator, self.device, settings)

    def default(self, generator: Generator) -> Config:
        """Return the config of an architecture for which the header has no values.

        A parameter's default is the one in the source, or else the first value that was given.
        """
        parameters = []
        for name, values in self._parameters(generator):
            in_source = self.variant_code(generator).default_of(name)
            parameters.append((name, values[0] if in_source is None else in_source))
        return replace(self.subject.default(generator), parameters=tuple(parameters))

    def current_config(self, generator: Generator) -> Config:
        """Return the config that the header gives this device, completed from the default."""
        in_header = self.subject.destination.current_config(generator, self.device.arch)
        defaults = self.default(generator).as_dict()
        values = {name: in_header.get(name.lower(), value) for name, value in defaults.items()}
        return Config.from_dict(values)

    def references(self, generator: Generator) -> list[Config]:
        """Return the configs that a new one is compared with: the current one, then the default."""
        if self.settings.exclude_default_config:
            return []
        return list(dict.fromkeys([self.current_config(generator), self.default(generator)]))

    def configs(self, space: Space, generator: Generator) -> list[Config]:
        """Return all the configs in `space`, and refuse an empty space."""
        if configs := tuner.configs(space):
            return configs
        raise TuneError(
            f"the search space of {generator.name} is empty: {space.why_empty()}. Change "
            "--tune-threads or --tune-blocks, or add --tune-ignore-limits to validate such "
            "configs anyway."
        )

    def named_configs(self, generator: Generator) -> list[Config]:
        """Return the configs for a mode that does not search.

        Any value that the options do not name is taken from the current config.
        """
        if generator.quasi or not self.has_source:
            return []
        settings = self.settings
        current = self.current_config(generator)
        if self.uses_few_blocks(generator):
            current = replace(current, blocks=_FEW_BLOCKS)
        if not (settings.threads or settings.blocks or self.named_parameters(generator)):
            return [current]
        space = self.space(
            generator,
            threads=settings.threads or (current.threads,),
            blocks=settings.blocks or (Blocks(current.blocks, per_compute_unit=False),),
        )
        return self.configs(space, generator)

    def repeat_command(self, generator: Generator, cases: Sequence[Case], config: Config) -> str:
        """Return a shell command that validates one config again.

        It selects all of `cases`, since each continues the sequence where the previous one ended.
        """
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

    def variant_code(self, generator: Generator) -> IncludedCode:
        """Return the files that the generator's variants include."""
        known = self._variant_code_by_generator
        if generator.name not in known:
            candidates = self.subject.candidates(generator.name, self.target)
            known[generator.name] = candidates.variant_code
        return known[generator.name]

    def named_parameters(self, generator: Generator) -> Parameters:
        """Return those parameters of --tune-param that the generator's code reads."""
        if generator.quasi:  # Sobol has no variants.
            return ()
        return tuple(
            (name, values)
            for name, values in self.settings.param
            if self.variant_code(generator).reads(name)
        )

    @cached_property
    def _variant_code_by_generator(self) -> dict[str, IncludedCode]:
        return {}

    def _parameters(self, generator: Generator) -> Parameters:
        """Return the named parameters, and any others of the header at their values."""
        if not self.subject.has_source:
            return ()
        parameters = list(self.named_parameters(generator))
        named = {"threads", "blocks", *(name.lower() for name, _ in parameters)}
        in_header = self.subject.destination.current_config(generator, self.device.arch)
        for name, value in in_header.items():
            if name not in named and (macro := self.variant_code(generator).macro_called(name)):
                parameters.append((macro, (value,)))
        return tuple(sorted(parameters))


def make_target(subject: Subject, name: str, device: Device, compiler: str | None) -> Target:
    """Return the target `name`, with the toolchain that builds `subject` for it."""
    toolchain = subject.toolchain(name, compiler)
    return Target(name, device, emulating(toolchain, name) if device.is_emulated else toolchain)


def amd_compiler_or_none(compiler: str | None) -> str | None:
    """Return `compiler` if it is a clang, and otherwise None so that one is searched for.

    The user may have named g++ or nvcc for the run's own device, and neither builds for AMD GPUs.
    """
    executable = compiler and shutil.which(compiler)
    return compiler if executable and clang_major(version_text(executable)) else None
