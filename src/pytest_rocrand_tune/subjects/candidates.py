"""What a subject hands out for one generator: candidates, each a recipe and a launch config."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..build.recipe import Recipe, Snapshot, digest
from ..model.config import Config
from ..model.generator import Generator, KnownIssue
from ..model.result import Effect
from ..model.workload import Case
from ..platforms.device import Device
from ..platforms.toolchain import Toolchain

LAUNCH_CONFIGS = "launch configs"  # This is the `Adapter.check` of the search's variants.


class Target(NamedTuple):
    """What builds are made for."""

    name: str  # as --arch has it, with any feature flags
    device: Device
    toolchain: Toolchain


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """Two candidates are equal if they run the same code at the same config."""

    recipe: Recipe
    config: Config
    generator: Generator = field(compare=False)
    target: Target = field(compare=False)
    where: str = field(compare=False)  # for messages, such as "at 64 x 8"
    interface: str = field(default="", compare=False)  # The public interface that it calls, if any.
    ordering: str = field(default="", compare=False)  # empty for a subject that has only one
    suites: tuple[str, ...] = field(default=("battery",), compare=False)  # that validate it
    is_timed: bool = field(default=True, compare=False)  # whether users wait for this very code
    is_drawn_in_kernel: bool = field(default=False, compare=False)  # and not called from the host
    compiled_in: tuple[tuple[str, int], ...] = field(default=(), compare=False)  # of its config


class Pair(NamedTuple):
    """A candidate that must give the bytes of another."""

    model: Candidate
    patched: Candidate
    wanted: str  # what the model's bytes are called


@dataclass(frozen=True)
class PatchCheck:
    """What shows that a choice takes effect in a patched copy of the subject."""

    effect: Effect  # if every pair gives the same bytes
    pairs: Sequence[Pair] = ()
    cases: Sequence[Case] = ()  # that the patched candidates are built for
    when_unwritten: str = ""  # a likely cause of a launch that succeeds and does nothing
    remark: str = ""  # that goes with any verdict


@dataclass(frozen=True)
class Adapter:
    """Code of ours that one check compiles against the subject, and that a release may break."""

    check: str  # It follows "the check of", as in "the C++ wrapper".
    recipe: Recipe
    # If one of these fails to build too, the subject is at fault and not the adapter.
    subject_code: Sequence[Recipe]
    is_public: bool = False  # Whether it uses only the public API, as an application does.


class BuildCheck(NamedTuple):
    """Something that --compile-only must be able to build."""

    recipe: Recipe
    failure: str  # what it means if that fails
    # A known fault, and a build that works around it. If that one succeeds, the fault is excused.
    known: tuple[KnownIssue, Recipe] | None = None
    reports: bool = False  # whether its product has `tune_report`, which prints each fault


class Code(NamedTuple):
    """The GPU's code of what users run."""

    recipes: list[Recipe]  # whose products hold it
    built: Sequence[bytes] = ()  # code objects that are there already


@dataclass(frozen=True, kw_only=True)
class Launches:
    """What a built library launches for one generator, if it is told that it runs on a target."""

    target: str
    has_code: bool | None  # It is None if the code is in .kpack archives, which are not read.
    default: str  # the config under each ordering
    dynamic: str
    tuned_values: str  # what becomes of them


class Candidates(ABC):
    """The candidates of one generator, for one target. Nothing is built here."""

    threads_per_build = 1  # how many numbers of threads one library may hold

    def __init__(self, snapshot: Snapshot, generator: Generator, target: Target) -> None:
        self.snapshot = snapshot
        self.generator = generator
        self.target = target
        # The checks whose adapters do not compile. Their candidates are no longer handed out.
        self.unsupported: set[str] = set()

    def library_sources(self) -> list[Recipe]:
        """Return the objects of the subject's own library that this mode needs, shared first."""
        return []

    def adapters(self) -> list[Adapter]:
        """Return the adapters that this mode needs, if the subject's version can break them."""
        return []

    @property
    def takes_configs(self) -> bool:
        """Whether the generator can be built with a launch config of our choosing."""
        return LAUNCH_CONFIGS not in self.unsupported

    @abstractmethod
    def stock(self, config: Config) -> list[Candidate]:
        """The generator as its users run it. `config` serves where the subject picks none."""

    @abstractmethod
    def declaration(self, *, is_fixed: bool) -> list[str]:
        """Lines of C++ that name the class `Generator` of kernels/platform/variant.hpp."""

    def patched(self, chosen: Candidate) -> PatchCheck | None:
        """A copy with the config of `chosen` written in. None if the subject reads no header."""
        return None

    def patch_adapters(self) -> list[Adapter]:
        """Return the adapters of the patch check that can be built before there is a winner."""
        return []

    def build_checks(self) -> list[BuildCheck]:
        return []

    def machine_code(self, config: Config) -> Code:
        """One that is not there raises TuneError."""
        return Code(self.as_machine_code(x.recipe for x in self.stock(config)))

    def as_machine_code(self, recipes: Iterable[Recipe]) -> list[Recipe]:
        return [
            replace(
                x,
                name=f"the machine code of {x.name} for {self.target.name}",
                toolchain=replace(x.toolchain, link_flags=x.toolchain.machine_code_flags),
                product="library",
                links=(),
            )
            for x in recipes
        ]

    def launches(self) -> Launches | None:
        """None for a source, whose headers say so."""
        return None

    def fixed(self, config: Config) -> Candidate:
        """The generator with the whole config fixed at compile time, as a header has it."""
        return self.candidate(config, self.recipe(self.declaration(is_fixed=True), config))

    def tunable(
        self, configs: Iterable[Config], cases: Sequence[Case] = ()
    ) -> dict[Config, Candidate]:
        """The generator at each config, in as few builds as can be, and for only these cases."""
        if self.generator.blocks_at_compile_time:
            if not cases:
                return {config: self.fixed(config) for config in configs}
            return self._grouped(configs, cases, is_fixed=True)
        return self._grouped(configs, cases, is_fixed=False)

    def candidate(self, config: Config, recipe: Recipe) -> Candidate:
        return Candidate(
            recipe=recipe,
            config=config,
            generator=self.generator,
            target=self.target,
            where=f"at {config}",
            compiled_in=tuple(config.as_dict().items()),
        )

    def recipe(
        self,
        declaration: Sequence[str],
        *configs: Config,
        cases: Sequence[Case] = (),
        is_fixed: bool = True,
    ) -> Recipe:
        """A library for these configs. It takes their blocks at run time unless they are fixed."""
        generator, first = self.generator, configs[0]
        threads = ", ".join(map(str, sorted({config.threads for config in configs})))
        macros: list[tuple[str, object]] = [("TUNE_THREADS", threads), *first.parameters]
        if is_fixed:
            macros.append(("TUNE_BLOCKS", first.blocks))
        if not cases and generator.cases != generator.possible_cases:
            # The checks need plain words, whichever cases a generator declares.
            cases = (*generator.cases, generator.native_case, Case("uint32", "uniform"))
        if cases:
            macros.append(("TUNE_CASES", sum(1 << case.code for case in set(cases))))
        # No build reads these, but what was measured under others does not hold for them.
        declared = repr((generator.default, generator.limits, generator.cases))
        lines = [f"// {generator.name}, declared as {digest(declared)}"]
        lines += [f"#define {name} {value}" for name, value in macros]
        lines += [*declaration, '#include "platform/variant.hpp"', ""]
        launch = f"{threads} x {first.blocks}" if is_fixed else f"{threads} threads"
        added = "".join(f" {name}={value}" for name, value in first.parameters)
        return Recipe(
            name=f"{generator.name} at {launch}{added}",
            snapshot=self.snapshot,
            translation_unit="\n".join(lines),
            toolchain=self.target.toolchain,
        )

    def _grouped(
        self, configs: Iterable[Config], cases: Sequence[Case], *, is_fixed: bool
    ) -> dict[Config, Candidate]:
        alike: defaultdict[object, list[Config]] = defaultdict(list)
        for config in configs:
            alike[config.parameters, is_fixed and config.blocks].append(config)
        found, declaration = {}, self.declaration(is_fixed=is_fixed)
        for members in alike.values():
            numbers = sorted({config.threads for config in members})
            builds = -(-len(numbers) // self.threads_per_build)
            for first in range(builds):
                group = [config for config in members if config.threads in numbers[first::builds]]
                recipe = self.recipe(declaration, *group, cases=cases, is_fixed=is_fixed)
                for config in group:
                    values = (x for x in config.as_dict().items() if is_fixed or x[0] != "blocks")
                    candidate = self.candidate(config, recipe)
                    found[config] = replace(candidate, compiled_in=tuple(values))
        return found
