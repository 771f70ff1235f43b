"""The candidates of a generator of rocRAND's: as shipped, at a config, and in a patched copy."""

import copy
import re
from dataclasses import replace

from ...build.recipe import Recipe, Snapshot
from ...headers.drafts import unchecked_changes
from ...headers.merge import Choice
from ...headers.selector import read_current_config
from ...model.arch import platform_of
from ...model.config import Config
from ...model.errors import TuneError
from ...model.generator import Generator
from ...model.result import Effect
from ...model.workload import Case
from ...options.settings import Settings
from ...platforms.toolchain import Toolchain
from ...rocrand.generators import source_name
from ...rocrand.layout import TYPES, config_folder
from ..candidates import BuildCheck, Candidate, Code, Pair, PatchCheck, Target
from . import translation_units
from .build_checks import build_checks, unoptimised_on_host
from .caveats import obstacles
from .interfaces import Interfaces
from .tree import Tree, has_own_type

_STAND_IN = "gfx942"  # as in kernels/rocrand/stand_in.hpp
# A header gives every type the same config, so more cases would only make the proof longer.
_WORDS, _NORMALS = Case("uint32", "uniform"), Case("float", "normal")
_SYSTEM = "rocrand/library/src/rng/system.hpp"
_LAUNCH = re.compile(rb"\blaunch\s*\([^(){};]*?dim3\s+(\w+)\s*,\s*dim3\s+(\w+)[^(){};]*\)\s*\{")


class RocrandCandidates(Interfaces):
    def __init__(
        self,
        snapshot: Snapshot,
        generator: Generator,
        target: Target,
        settings: Settings,
        *,
        tree: Tree,
        include: str,
    ) -> None:
        """`include` is the line for the generator's header."""
        super().__init__(snapshot, generator, target, settings)
        self._tree, self._include, self._default = tree, include, tree.default(generator)
        # Under nvcc, five take about half of their separate time. More would start the GPU later.
        self.threads_per_build = 1 if tree.reads_our_threads else 5

    def stock(self, config: Config) -> list[Candidate]:
        """The default ordering is other code than is tuned, so it needs checks of its own."""
        generator = self.generator
        is_too_slow = self.target.device.is_emulated and generator.deviations.seeds_slowly
        if is_too_slow and not self._is_thorough:  # its own config takes minutes to seed
            return [replace(super().fixed(config), suites=())]
        if not generator.declared_in:
            return super().stock(config)
        lines = translation_units.as_it_is(self._tree, generator, self._include)
        recipe = replace(self.recipe(lines, self._default), name=f"{generator.name} as it is")
        suites = ("battery", "answers") if self._is_thorough else ("answers_and_sample",)
        return [replace(self._under_default_ordering(recipe), suites=suites)]

    def library(self) -> Recipe:
        toolchain = self.target.toolchain
        if "--cuda-host-only" in toolchain.flags:  # so that host_runtime.hpp can name its GPU code
            toolchain = replace(toolchain, flags=(*toolchain.flags, "-fuse-cuid=none"))
        return self._of_library(translation_units.library(self._tree, self.generator), toolchain)

    def declaration(self, *, is_fixed: bool) -> list[str]:
        return translation_units.with_our_provider(self._tree, self.generator, self._include)

    def fixed(self, config: Config) -> Candidate:
        if self.generator.refuses_tuned_values and config == self._default:
            return self.candidate(config, self.stock(config)[0].recipe)  # which saves a build
        return super().fixed(config)

    def candidate(self, config: Config, recipe: Recipe) -> Candidate:
        return replace(
            super().candidate(config, recipe),
            where=f"under the dynamic ordering at {config}",
            ordering="dynamic",
            is_timed=self._is_timed and not self.generator.refuses_tuned_values,
        )

    def machine_code(self, config: Config) -> Code:
        if not (own := self._own_source()):
            return super().machine_code(config)
        device_api = [] if self.generator.declared_in else self.device_api()
        return Code(self.as_machine_code([*own, *device_api]))

    def build_checks(self) -> list[BuildCheck]:
        if self.generator.declared_in:
            return [BuildCheck(x, f"{x.name} does not compile") for x in self._own_source()]
        unoptimised = copy.copy(self)
        unoptimised.target = self.target._replace(toolchain=unoptimised_on_host(self.target))
        return build_checks(self._tree, unoptimised)

    def patched(self, chosen: Candidate) -> PatchCheck:
        tree, generator, config = self._tree, self.generator, chosen.config
        if not has_own_type(tree, generator):
            reason = f"the tree has no type {source_name(generator)}_generator to read the header"
            return PatchCheck(Effect(verdict="cannot", reason=reason))
        stands_in = platform_of(self.target.device.arch) != "amd"
        choice = Choice(
            generator=generator,
            arch=_STAND_IN if stands_in else self.target.device.arch,
            kernels="rocrand",
            validated=True,
            values={name.lower(): value for name, value in config.as_dict().items()},
            defaults={},
        )
        try:
            unseen = self._why_no_effect_can_be_seen(choice)
            changes = unchecked_changes(choice, tree.root)
        except TuneError as error:
            reason = f"no patch can be made: {error}".rstrip(".")
            return PatchCheck(Effect(verdict="not_tried", reason=reason))
        # A new architecture changes how every generator launches, whatever becomes of its value.
        if unseen and all(change.path.name != TYPES for change in changes):
            return PatchCheck(unseen)

        files = {f"rocrand/{x.path.relative_to(tree.root).as_posix()}": x.new for x in changes}
        patched = replace(self.snapshot, files={**self.snapshot.files, **files})
        cases = (_WORDS, *([_NORMALS] if _NORMALS in generator.cases else []))
        lines = translation_units.patched(tree, generator, self._include, stands_in=stands_in)
        recipe = replace(self.recipe(lines, self._default, cases=cases), snapshot=patched)
        pairs = [Pair(self.stock(config)[0], self._under_default_ordering(recipe), "its old bytes")]
        if not unseen:
            watched, found = _LAUNCH.subn(
                rb"\g<0> ::tune::rocrand::note_launch(\1, \2);", patched.files.get(_SYSTEM, b"")
            )
            if not found:
                reason = "its launches cannot be watched: system.hpp has no known `launch`"
                return PatchCheck(Effect(verdict="not_tried", reason=reason))
            lines = translation_units.watched(tree, generator, self._include, stands_in=stands_in)
            recipe = replace(
                self.recipe(lines, replace(config, parameters=()), cases=cases, is_fixed=False),
                snapshot=replace(patched, files={**patched.files, _SYSTEM: watched}),
            )
            pairs.insert(0, Pair(chosen, self.candidate(config, recipe), "the validated bytes"))
        seen = (
            f"it launches {config} and gives the validated bytes under the dynamic ordering, and "
            "its old bytes under the default ordering"
        )
        return PatchCheck(
            unseen or Effect(verdict="seen", reason=seen),
            pairs,
            cases,
            when_unwritten=f"Check that every list of architectures in {TYPES} has {choice.arch}",
            remark=f" (this device stood in for a {_STAND_IN})" if stands_in else "",
        )

    def _own_source(self) -> list[Recipe]:
        """What the tree's own build compiles for the generator, if it has such a file."""
        text = translation_units.own_source(self._tree, self.generator)
        return [self._of_library(text, unoptimised_on_host(self.target))] if text else []

    def _of_library(self, source: str, toolchain: Toolchain) -> Recipe:
        return Recipe(
            name=f"the library's own source for {self.generator.name}",
            snapshot=self.snapshot,
            translation_unit=source,
            toolchain=toolchain,
            product="object",
        )

    def _why_no_effect_can_be_seen(self, choice: Choice) -> Effect | None:
        if found := list(obstacles(self._tree, choice)):
            return Effect(verdict="cannot", reason="; ".join(found))
        folder, arch = config_folder(self._tree.root), self.target.device.arch
        if choice.values == self._default.as_dict() | read_current_config(
            folder, self.generator, arch
        ):
            return Effect(verdict="not_tried", reason="the tree has this value already")
        return None
