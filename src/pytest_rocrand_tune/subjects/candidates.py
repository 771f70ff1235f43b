"""Defines candidates, which a subject provides for each generator, and the checks built from them.

A candidate is a build recipe together with the config at which to run it.
"""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from ..build.parameters import IncludedCode, included_code
from ..build.recipe import Recipe, Snapshot, digest
from ..model.config import Config
from ..model.generator import Generator, KnownIssue
from ..model.result import Effect
from ..model.workload import Case
from ..platforms.device import Device
from ..platforms.toolchain import Toolchain

LAUNCH_CONFIGS = "launch configs"  # This is the `Adapter.check` of the search's variants.

_VARIANT_INTERFACE = '#include "platform/variant.hpp"'


class Target(NamedTuple):
    """An architecture to build for, with its device and its toolchain."""

    name: str  # It is spelled as in --arch, with any feature flags.
    device: Device
    toolchain: Toolchain


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A build and a config to run it at. Two candidates are equal if both of those are."""

    recipe: Recipe
    config: Config
    generator: Generator = field(compare=False)
    target: Target = field(compare=False)
    where: str = field(compare=False)  # This is a phrase for messages, such as "at 64 x 8".
    interface: str = field(default="", compare=False)  # The public interface that it calls, if any.
    ordering: str = field(default="", compare=False)  # It is empty if the subject has only one.
    suites: tuple[str, ...] = field(default=("battery",), compare=False)  # These validate it.
    is_timed: bool = field(default=True, compare=False)  # Whether applications run this very code.
    # Whether a kernel of ours draws the values, in place of a call from the host.
    is_drawn_in_kernel: bool = field(default=False, compare=False)
    # The values of its config that are fixed at compile time.
    compiled_in: tuple[tuple[str, int], ...] = field(default=(), compare=False)


class Pair(NamedTuple):
    """A candidate from a patched tree, and the candidate whose bytes it must give."""

    model: Candidate
    patched: Candidate
    wanted: str  # This is what messages call the model's bytes.


class ParameterCheck(NamedTuple):
    """The builds that show whether a patched tree takes a parameter from its config header.

    A parameter need not change the output, so this compares machine code. In each pair of recipes,
    the first has the recommended value and the second has `other_value`.
    """

    macro: str
    other_value: int
    set_in_header: tuple[Recipe, Recipe]  # These are rocRAND's own kernels.
    set_by_macro: tuple[Recipe, Recipe]  # These are the search's kernels.


@dataclass(frozen=True)
class PatchCheck:
    """The builds that show whether a recommended config takes effect in a patched copy."""

    effect: Effect  # This is the verdict if all the pairs and parameters pass.
    pairs: Sequence[Pair] = ()
    cases: Sequence[Case] = ()  # The patched candidates are built for only these.
    when_unwritten: str = ""  # This is advice for a launch that succeeds and writes nothing.
    remark: str = ""  # This is appended to any verdict.
    parameters: Sequence[ParameterCheck] = ()


@dataclass(frozen=True)
class Adapter:
    """Code of ours that one check compiles against the subject, and that a release may break."""

    check: str  # It follows "the check of", as in "the C++ wrapper".
    recipe: Recipe
    # If one of these fails to build too, the bug is in the subject and not in the adapter.
    subject_code: Sequence[Recipe]
    is_public: bool = False  # Whether it uses only the public API, as an application does.


class BuildCheck(NamedTuple):
    """Something that --compile-only must be able to build."""

    recipe: Recipe
    failure: str  # This says what a failure of the build means.
    # A known issue, and a build that works around it. If that one succeeds, the failure is excused.
    known: tuple[KnownIssue, Recipe] | None = None
    reports: bool = False  # Whether its product has `tune_report`, which prints each problem.


class Code(NamedTuple):
    """The GPU machine code that applications run."""

    recipes: list[Recipe]  # Their products hold the code.
    built: Sequence[bytes] = ()  # These code objects need no build.


@dataclass(frozen=True, kw_only=True)
class Launches:
    """What a built library launches for one generator, if it is told that it runs on a target."""

    target: str
    has_code: bool | None  # It is None if the code is in .kpack archives, which are not read.
    default: str  # This is the config under the default ordering.
    dynamic: str  # This is the config under the dynamic ordering.
    tuned_values: str  # This says whether the library uses them.


class Candidates(ABC):
    """Provides the candidates of one generator for one target. It builds nothing itself."""

    threads_per_build = 1  # One library may hold the kernels of this many thread counts.

    def __init__(self, snapshot: Snapshot, generator: Generator, target: Target) -> None:
        self.snapshot = snapshot
        self.generator = generator
        self.target = target
        # The checks whose adapters do not compile. Their candidates are no longer provided.
        self.unsupported: set[str] = set()

    def library_sources(self) -> list[Recipe]:
        """Return the objects of the subject's own library that this mode needs, shared first."""
        return []

    def adapters(self) -> list[Adapter]:
        """Return the adapters that this mode needs, if the subject's version can break them."""
        return []

    @property
    def takes_configs(self) -> bool:
        """Return True if the generator can be built with a launch config of our choosing."""
        return LAUNCH_CONFIGS not in self.unsupported

    @abstractmethod
    def stock(self, config: Config) -> list[Candidate]:
        """Return the generator as applications run it. `config` is used if it picks none itself."""

    @abstractmethod
    def declaration(self, *, is_fixed: bool) -> list[str]:
        """Return the lines of C++ that define `Generator` for kernels/platform/variant.hpp."""

    @cached_property
    def variant_code(self) -> IncludedCode:
        """Return the files that a variant includes, and so those that a parameter can affect."""
        lines = [*self.declaration(is_fixed=False), _VARIANT_INTERFACE]
        return included_code(self.snapshot, "\n".join(lines))

    def patched(self, chosen: Candidate) -> PatchCheck | None:
        """Return the patch check for `chosen`, or None if the subject reads no config header."""
        return None

    def patch_adapters(self) -> list[Adapter]:
        """Return the adapters of the patch check that can be built before there is a winner."""
        return []

    def build_checks(self) -> list[BuildCheck]:
        """Return what --compile-only must build besides the variants."""
        return []

    def machine_code(self, config: Config) -> Code:
        """Return the stock generator's machine code, or raise TuneError if it has none."""
        return Code(self.as_machine_code(candidate.recipe for candidate in self.stock(config)))

    def as_machine_code(self, recipes: Iterable[Recipe]) -> list[Recipe]:
        """Return recipes that compile the same sources to GPU machine code alone."""
        return [
            replace(
                recipe,
                name=f"the machine code of {recipe.name} for {self.target.name}",
                toolchain=replace(recipe.toolchain, link_flags=recipe.toolchain.machine_code_flags),
                product="library",
                links=(),
            )
            for recipe in recipes
        ]

    def launches(self) -> Launches | None:
        """Return what a built library launches. For a source it is None: its headers show that."""
        return None

    def fixed(self, config: Config) -> Candidate:
        """Return the generator with the whole config fixed at compile time, as a header has it."""
        return self.candidate(config, self.recipe(self.declaration(is_fixed=True), config))

    def tunable(
        self, configs: Iterable[Config], cases: Sequence[Case] = ()
    ) -> dict[Config, Candidate]:
        """Return a candidate for each config, in as few builds as possible.

        If `cases` is given, the builds hold only those cases.
        """
        is_fixed = self.generator.blocks_at_compile_time
        if is_fixed and not cases:
            return {config: self.fixed(config) for config in configs}
        declaration = self.declaration(is_fixed=is_fixed)
        candidates = {}
        for group in self._groups_sharing_a_build(configs, is_fixed=is_fixed):
            recipe = self.recipe(declaration, *group, cases=cases, is_fixed=is_fixed)
            for config in group:
                compiled_in = config.as_dict()
                if not is_fixed:
                    del compiled_in["blocks"]
                candidate = self.candidate(config, recipe)
                candidates[config] = replace(candidate, compiled_in=tuple(compiled_in.items()))
        return candidates

    def candidate(self, config: Config, recipe: Recipe) -> Candidate:
        """Return the candidate that runs the product of `recipe` at `config`."""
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
        """Return the recipe of one library for `configs`, which must have the same parameters.

        The library takes the block count at run time, unless `is_fixed` is set.
        """
        generator = self.generator
        first = configs[0]
        threads = ", ".join(map(str, sorted({config.threads for config in configs})))
        macros: list[tuple[str, object]] = [("TUNE_THREADS", threads), *first.parameters]
        if is_fixed:
            macros.append(("TUNE_BLOCKS", first.blocks))
        if not cases and generator.cases != generator.possible_cases:
            # The checks need the engine's raw words, whichever cases a generator declares.
            cases = (*generator.cases, generator.native_case, Case("uint32", "uniform"))
        if cases:
            macros.append(("TUNE_CASES", sum(1 << case.code for case in set(cases))))

        # The compiler does not need the declaration, but a change of it must invalidate what was
        # measured. So its digest goes into a comment, and with that into the build's identity.
        declared = repr((generator.default, generator.limits, generator.cases))
        lines = [f"// {generator.name}, declared as {digest(declared)}"]
        lines += [f"#define {name} {value}" for name, value in macros]
        lines += [*declaration, _VARIANT_INTERFACE, ""]

        launch = f"{threads} x {first.blocks}" if is_fixed else f"{threads} threads"
        parameters = "".join(f" {name}={value}" for name, value in first.parameters)
        return Recipe(
            name=f"{generator.name} at {launch}{parameters}",
            snapshot=self.snapshot,
            translation_unit="\n".join(lines),
            toolchain=self.target.toolchain,
        )

    def _groups_sharing_a_build(
        self, configs: Iterable[Config], *, is_fixed: bool
    ) -> Iterator[list[Config]]:
        """Split configs into groups that one library each can serve."""
        by_macros: defaultdict[object, list[Config]] = defaultdict(list)
        for config in configs:
            fixed_blocks = config.blocks if is_fixed else None
            by_macros[config.parameters, fixed_blocks].append(config)
        for compatible in by_macros.values():
            thread_counts = sorted({config.threads for config in compatible})
            build_count = math.ceil(len(thread_counts) / self.threads_per_build)
            for build in range(build_count):
                in_this_build = thread_counts[build::build_count]
                yield [config for config in compatible if config.threads in in_this_build]
