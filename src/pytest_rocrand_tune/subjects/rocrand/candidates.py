"""The candidates of a generator of rocRAND's: as shipped, at a config, and in a patched copy."""

import re
from dataclasses import replace

from ...build.recipe import Recipe, Snapshot
from ...model.arch import platform_of
from ...model.config import Config
from ...model.errors import TuneError
from ...model.generator import Generator, Quirks
from ...model.result import Effect
from ...model.workload import Case
from ..candidates import BuildCheck, Candidate, Candidates, Pair, Proof, Target
from . import entry_points
from .build_checks import build_checks, unoptimised_on_host
from .generators import source_name
from .headers.caveats import obstacles
from .headers.drafts import unchecked_changes
from .headers.merge import Choice
from .headers.selector import read_incumbent
from .interfaces import interfaces_of
from .layout import TYPES, config_folder
from .promises import PROMISES
from .tree import Tree, has_own_type

_STAND_IN = "gfx942"  # as in kernels/rocrand/stand_in.hpp
# A header gives every type the same config, so more cases would only make the proof longer.
_WORDS, _NORMALS = Case("uint32", "uniform"), Case("float", "normal")
# The launches of the device API. mtgp32 has at most 512 states, and Sobol 20,000 dimensions.
_STATES_ON_CPU, _STATES_ON_GPU, _SOBOL_STATES = Config(256, 8), Config(256, 512), Config(256, 64)
_SYSTEM = "rocrand/library/src/rng/system.hpp"
_LAUNCH = re.compile(rb"\blaunch\s*\([^(){};]*?dim3\s+(\w+)\s*,\s*dim3\s+(\w+)[^(){};]*\)\s*\{")


class RocrandCandidates(Candidates):
    def __init__(
        self,
        snapshot: Snapshot,
        generator: Generator,
        target: Target,
        *,
        tree: Tree,
        include: str,
        is_thorough: bool,
        is_full_effort: bool,
    ) -> None:
        """`include` is the line for the generator's header."""
        super().__init__(snapshot, generator, target)
        self._tree, self._include, self._is_thorough = tree, include, is_thorough
        self._default, self._is_full_effort = tree.default(generator), is_full_effort
        # The host system runs other code than its users' GPUs do.
        self._is_timed = target.device.platform != "cpu"
        # Under nvcc, five take about half of their separate time. More would start the GPU later.
        self.threads_per_build = 1 if tree.reads_our_threads else 5

    def shipped(self, config: Config) -> list[Candidate]:
        """The default ordering is other code than is tuned, so it needs checks of its own."""
        generator = self.generator
        is_too_slow = self.target.device.is_emulated and generator.quirks.seeds_slowly
        if is_too_slow and not self._is_thorough:  # its own config takes minutes to seed
            return [replace(super().fixed(config), suites=())]
        if generator.declared_in:
            lines = entry_points.as_it_is(self._tree, generator, self._include)
            recipe = replace(self.recipe(lines, self._default), name=f"{generator.name} as it is")
            suites = ("battery", "answers") if self._is_thorough else ("answers_and_sample",)
            return [replace(self._under_default_ordering(recipe), suites=suites)]
        c_api, wrapper, *device_api = (
            replace(self._under_default_ordering(x.whole), where=f"through the {x.name}")
            for x in interfaces_of(self._tree, self.snapshot, generator, self.target.toolchain)
        )
        return [
            replace(
                c_api,
                where="under the default ordering, through the C API",
                suites=self._suites_of_c_api(),
            ),
            replace(wrapper, suites=("wrapper",), is_timed=False),
            *map(self._as_device_api, device_api),
        ]

    def _suites_of_c_api(self) -> tuple[str, ...]:
        """mt19937 takes a minute for each seed on the host, even beside a GPU."""
        is_slow = self.generator.quirks.seeds_slowly and not self._is_full_effort
        on_host = () if is_slow else ("host_generators",)
        if self.generator.quasi:
            return ("quasi", "promises", *on_host)
        if self._is_thorough:
            return ("battery", "answers", "promises", *on_host)
        values = ("answers_and_sample",) if is_slow else ("battery_of_cases", "answers")
        return (*values, "promises", *on_host)

    def _as_device_api(self, candidate: Candidate) -> Candidate:
        """It has other cases and quirks than the library, and its launch is of our choosing."""
        generator, state = self.generator, PROMISES[self.generator.name].state
        assert state
        cases = tuple(x for x in generator.cases if x in {y.case for y in state.functions})
        by_inverse = (x for x in cases if x.distribution != "uniform" and not state.saves_normals)
        quirks = Quirks(
            bit_zero=generator.quirks.bit_zero,
            random_bits=generator.quirks.random_bits,
            unfilled_double_bits=state.unfilled_double_bits,
            closed_form_inverse=frozenset(by_inverse),
            rounds_poisson_above=state.rounds_poisson_above,
        )
        on_gpu = _SOBOL_STATES if generator.quasi else _STATES_ON_GPU
        return replace(
            candidate,
            generator=replace(generator, cases=cases, quirks=quirks, quasi=None),
            config=_STATES_ON_CPU if self.target.device.platform == "cpu" else on_gpu,
            suites=("device_api",),
            is_drawn_in_kernel=True,
        )

    def declaration(self, *, is_fixed: bool) -> list[str]:
        return entry_points.with_our_provider(self._tree, self.generator, self._include)

    def fixed(self, config: Config) -> Candidate:
        if self.generator.refuses_tuned_values and config == self._default:
            return self.candidate(config, self.shipped(config)[0].recipe)  # which saves a build
        return super().fixed(config)

    def candidate(self, config: Config, recipe: Recipe) -> Candidate:
        return replace(
            super().candidate(config, recipe),
            where=f"under the dynamic ordering at {config}",
            ordering="dynamic",
            is_timed=self._is_timed and not self.generator.refuses_tuned_values,
        )

    def own_sources(self) -> list[Recipe]:
        if not (text := entry_points.library_source(self._tree, self.generator)):
            return []
        recipe = Recipe(
            name=f"the library's own source for {self.generator.name}",
            snapshot=self.snapshot,
            entry_point=text,
            toolchain=unoptimised_on_host(self.target),
            product="object",
        )
        return [recipe]

    def build_checks(self) -> list[BuildCheck]:
        if self.generator.declared_in:
            return super().build_checks()
        return build_checks(self._tree, self.snapshot, self.generator, self.target)

    def patched(self, chosen: Candidate) -> Proof:
        tree, generator, config = self._tree, self.generator, chosen.config
        if not has_own_type(tree, generator):
            reason = f"the tree has no type {source_name(generator)}_generator to read the header"
            return Proof(Effect(verdict="cannot", reason=reason))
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
            return Proof(Effect(verdict="not_tried", reason=reason))
        # A new architecture changes how every generator launches, whatever becomes of its value.
        if unseen and all(change.path.name != TYPES for change in changes):
            return Proof(unseen)

        files = {f"rocrand/{x.path.relative_to(tree.root).as_posix()}": x.new for x in changes}
        copy = replace(self.snapshot, files={**self.snapshot.files, **files})
        cases = (_WORDS, *([_NORMALS] if _NORMALS in generator.cases else []))
        lines = entry_points.patched(tree, generator, self._include, stands_in=stands_in)
        recipe = replace(self.recipe(lines, self._default, cases=cases), snapshot=copy)
        pairs = [
            Pair(self.shipped(config)[0], self._under_default_ordering(recipe), "its old bytes")
        ]
        if not unseen:
            watched, found = _LAUNCH.subn(
                rb"\g<0> ::tune::rocrand::note_launch(\1, \2);", copy.files.get(_SYSTEM, b"")
            )
            if not found:
                reason = "its launches cannot be watched: system.hpp has no known `launch`"
                return Proof(Effect(verdict="not_tried", reason=reason))
            lines = entry_points.watched(tree, generator, self._include, stands_in=stands_in)
            recipe = replace(
                self.recipe(lines, replace(config, parameters=()), cases=cases, is_fixed=False),
                snapshot=replace(copy, files={**copy.files, _SYSTEM: watched}),
            )
            pairs.insert(0, Pair(chosen, self.candidate(config, recipe), "the validated bytes"))
        seen = (
            f"it launches {config} and gives the validated bytes under the dynamic ordering, and "
            "its old bytes under the default ordering"
        )
        return Proof(
            unseen or Effect(verdict="seen", reason=seen),
            pairs,
            cases,
            when_unwritten=f"Check that every list of architectures in {TYPES} has {choice.arch}",
            remark=f" (this device stood in for a {_STAND_IN})" if stands_in else "",
        )

    def _under_default_ordering(self, recipe: Recipe) -> Candidate:
        return replace(
            super().candidate(self._default, recipe),
            where="under the default ordering",
            ordering="default",
            is_timed=self._is_timed,
        )

    def _why_no_effect_can_be_seen(self, choice: Choice) -> Effect | None:
        if found := list(obstacles(self._tree, choice)):
            return Effect(verdict="cannot", reason="; ".join(found))
        folder, arch = config_folder(self._tree.root), self.target.device.arch
        if choice.values == self._default.as_dict() | read_incumbent(folder, self.generator, arch):
            return Effect(verdict="not_tried", reason="the tree has this value already")
        return None
