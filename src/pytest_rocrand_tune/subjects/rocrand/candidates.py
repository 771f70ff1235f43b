"""The candidates of one generator in a rocRAND tree: stock, at a config, and in a patched copy."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...build.recipe import Recipe, Snapshot
from ...headers.drafts import unchecked_changes
from ...headers.merge import Choice
from ...headers.patch import Change
from ...headers.selector import read_current_config
from ...model.arch import platform_of
from ...model.config import Config
from ...model.errors import TuneError
from ...model.generator import Generator
from ...model.result import Effect
from ...model.workload import Case
from ...options.settings import Settings
from ...rocrand.generators import source_name
from ...rocrand.layout import TYPES, config_folder
from ..candidates import (
    LAUNCH_CONFIGS,
    Adapter,
    BuildCheck,
    Candidate,
    Code,
    Pair,
    ParameterCheck,
    PatchCheck,
    Target,
)
from . import translation_units
from .build_checks import CONFIG_DISPATCH, build_checks, dispatch_probe, unoptimised_on_host
from .caveats import obstacles
from .interfaces import Interfaces
from .library import LibraryObjects, launch_function, memory_functions
from .sources import files_of_other_generators, symbols_of_other_generators
from .tree import Tree, has_own_type

_EXTREME_OUTPUTS = "extreme engine outputs"
_PATCH = "the patch"
_PRETENDED_ARCH = "gfx942"  # kernels/rocrand/pretend_gfx942.hpp has the same name.
_PRETENDED_REMARK = (
    f" (this device stood in for a {_PRETENDED_ARCH}, which says nothing about that GPU's speed)"
)
# A header gives every type the same config, so more cases would only make the patch check longer.
_UINT32 = Case("uint32", "uniform")
_FLOAT_NORMAL = Case("float", "normal")
_MEMORY_ACCOUNTING = '#include "rocrand/runtime_memory.hpp"'


class RocrandCandidates(Interfaces):
    """The builds of one generator of a rocRAND tree, for one target."""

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
        """`include` is the line that includes the generator's header."""
        super().__init__(snapshot, generator, target, settings)
        self._tree = tree
        self._include = include
        self._default = tree.default(generator)
        # Under nvcc, five take about half of their separate time. More would start the GPU later.
        self.threads_per_build = 1 if tree.reads_our_threads else 5
        # No config affects the public interfaces, so tuning does not build them. A user's
        # generator has none.
        self._uses_library = settings.mode != "tune" and not generator.declared_in
        # rocRAND applies a header's values only on AMD GPUs.
        self._pretends = platform_of(target.device.arch) != "amd"

    @property
    def _objects(self) -> LibraryObjects:
        return LibraryObjects(self._tree, self.snapshot, self.generator, self.target.toolchain)

    def library_sources(self) -> list[Recipe]:
        if not self._uses_library:
            return []
        objects = self._not_to_run()._objects if self._settings.only_compiles else self._objects
        return [*objects.shared(), *objects.own()]

    def linked(self, *objects: Recipe) -> Recipe:
        accounting = f'{_MEMORY_ACCOUNTING}\n#include "rocrand/heap_memory.hpp"\n'
        has_internals = _EXTREME_OUTPUTS not in self.unsupported
        layout = self._internals() if has_internals else self._known_layout()
        library = self._bare_library()
        ours = (self._object("the memory accounting", accounting), layout, *objects)
        return replace(
            library,
            # Of several copies of an inline function, the linker keeps the first: rocRAND's own.
            links=(*library.links, *ours),
            wrapped_functions=memory_functions(self.target.toolchain),
        )

    def stock(self, config: Config) -> list[Candidate]:
        """Return the generator under the default ordering, whose kernels differ from the tuned."""
        generator = self.generator
        is_too_slow = self.target.device.is_emulated and generator.deviations.seeds_slowly
        if is_too_slow and not self._is_thorough:  # Its stock config would take minutes to seed.
            return [replace(super().fixed(config), suites=())] if self.takes_configs else []
        if self._uses_library:
            return super().stock(config)
        suites = ("battery", "answers") if self._is_thorough else ("answers_and_sample",)
        return [replace(self._under_default_ordering(self._stock_recipe()), suites=suites)]

    def adapters(self) -> list[Adapter]:
        if self.generator.declared_in:  # An error here is the user's, and is reported as it is.
            return []
        recipes = {}
        if not self.generator.quasi:
            declaration = self.declaration(is_fixed=True)
            recipes[LAUNCH_CONFIGS] = self.recipe(declaration, self._default)
        if self._settings.mode == "compile_only" and self._checks_dispatch:
            recipes[CONFIG_DISPATCH] = dispatch_probe(self._tree, self, self._settings.compiler)
        if self._uses_library:
            recipes[_EXTREME_OUTPUTS] = self._internals()
        subject_code = self._subject_code()
        adapters = [Adapter(check, recipe, subject_code) for check, recipe in recipes.items()]
        return [*super().adapters(), *adapters] if self._uses_library else adapters

    def patch_adapters(self) -> list[Adapter]:
        if self.generator.declared_in or self.generator.quasi:
            return []
        lines = translation_units.launch_check_prelude(pretends=self._pretends)
        recipes = [self._object("the patch check", "\n".join([*lines, ""])), self._stock_recipe()]
        return [Adapter(_PATCH, recipe, self._subject_code()) for recipe in recipes]

    def declaration(self, *, is_fixed: bool) -> list[str]:
        return translation_units.with_our_config(self._tree, self.generator, self._include)

    def recipe(
        self,
        declaration: Sequence[str],
        *configs: Config,
        cases: Sequence[Case] = (),
        is_fixed: bool = True,
    ) -> Recipe:
        lines = [_MEMORY_ACCOUNTING, *declaration]
        # A user's generator may be a fork that needs another's table, so nothing may be missing.
        optional = "" if self.generator.declared_in else symbols_of_other_generators(self.generator)
        return replace(
            super().recipe(lines, *configs, cases=cases, is_fixed=is_fixed),
            links=self._objects.support(),
            wrapped_functions=memory_functions(self.target.toolchain),
            optional_symbols=optional,
        )

    def fixed(self, config: Config) -> Candidate:
        if self.generator.refuses_tuned_values and config == self._default:
            # The stock generator launches the same kernels, so this saves a build.
            return self.candidate(config, self.stock(config)[0].recipe)
        return super().fixed(config)

    def candidate(self, config: Config, recipe: Recipe) -> Candidate:
        return replace(
            super().candidate(config, recipe),
            where=f"under the dynamic ordering at {config}",
            ordering="dynamic",
            is_timed=self._is_timed and not self.generator.refuses_tuned_values,
        )

    def machine_code(self, config: Config) -> Code:
        objects = self._not_to_run()._objects
        if not objects.own():
            return super().machine_code(config)
        device_api = [] if self.generator.declared_in else self.device_api()
        return Code(self.as_machine_code([*objects.with_kernels(), *device_api]))

    def build_checks(self) -> list[BuildCheck]:
        candidates = self._not_to_run()
        if self.generator.declared_in:
            own = candidates._objects.own()
            return [BuildCheck(recipe, f"{recipe.name} does not compile") for recipe in own]
        checks = build_checks(candidates)
        if self._checks_dispatch and CONFIG_DISPATCH not in self.unsupported:
            probe = dispatch_probe(self._tree, self, self._settings.compiler)
            failure = "the host and the device do not take the same config"
            checks.append(BuildCheck(probe, failure, reports=True))
        return checks

    def patched(self, chosen: Candidate) -> PatchCheck:
        tree, generator, config = self._tree, self.generator, chosen.config
        if not has_own_type(tree, generator):
            reason = f"the tree has no type {source_name(generator)}_generator to read the header"
            return PatchCheck(Effect(verdict="cannot", reason=reason))
        choice = self._choice(config)
        try:
            no_effect = self._why_no_effect_can_be_seen(choice)
            changes = unchecked_changes(choice, tree.root)
        except TuneError as error:
            reason = f"no patch can be made: {error}".rstrip(".")
            return PatchCheck(Effect(verdict="not_tried", reason=reason))
        # A new architecture changes how every generator launches, even if its own value is unused.
        if no_effect and all(change.path.name != TYPES for change in changes):
            return PatchCheck(no_effect)

        snapshot = self._snapshot_with(changes)
        cases = [_UINT32, _FLOAT_NORMAL] if _FLOAT_NORMAL in generator.cases else [_UINT32]
        pairs = [self._default_ordering_pair(config, snapshot, cases)]
        parameters = []
        if not no_effect:
            pairs.insert(0, self._dynamic_ordering_pair(chosen, snapshot, cases))
            parameters = list(self._parameter_checks(config, snapshot))
        verified = (
            f"it launches {config} and gives the validated bytes under the dynamic ordering, and "
            "its old bytes under the default ordering"
        )
        if parameters:
            verified += "; its machine code shows that no parameter in the header is ignored"
        return PatchCheck(
            no_effect or Effect(verdict="seen", reason=verified),
            pairs,
            cases,
            when_unwritten=f"Check that every list of architectures in {TYPES} has {choice.arch}",
            remark=_PRETENDED_REMARK if self._pretends else "",
            parameters=parameters,
        )

    def _choice(self, config: Config) -> Choice:
        """Return `config` in the form in which it is written into the config header."""
        defaults = {}
        for macro, value in config.parameters:
            in_source = self.variant_code.default_of(macro)
            defaults[macro.lower()] = value if in_source is None else in_source
        return Choice(
            generator=self.generator,
            arch=_PRETENDED_ARCH if self._pretends else self.target.device.arch,
            kernels="rocrand",
            validated=True,
            values={name.lower(): value for name, value in config.as_dict().items()},
            defaults=defaults,
        )

    def _snapshot_with(self, changes: Sequence[Change]) -> Snapshot:
        files = dict(self.snapshot.files)
        for change in changes:
            files[f"rocrand/{change.path.relative_to(self._tree.root).as_posix()}"] = change.new
        return replace(self.snapshot, files=files)

    def _parameter_checks(self, config: Config, patched: Snapshot) -> Iterator[ParameterCheck]:
        """Yield a check for each parameter that would have another value without the header."""
        lines = translation_units.with_dynamic_kernels(
            self._tree, self.generator, self._include, pretends=self._pretends
        )
        own_kernels = self._code_only(self.recipe(lines, replace(config, parameters=())))
        for macro, value in config.parameters:
            other_value = self.variant_code.default_of(macro)
            if other_value == value:
                continue
            if other_value is None:
                other_value = 0 if value else 1
            other_config = Config.from_dict(config.as_dict() | {macro: other_value})
            # The two headers must differ only in this architecture's case, not in `default:`.
            other_choice = replace(self._choice(config), values=self._choice(other_config).values)
            other_patched = self._snapshot_with(unchecked_changes(other_choice, self._tree.root))
            yield ParameterCheck(
                macro,
                other_value,
                set_in_header=(
                    replace(own_kernels, snapshot=patched),
                    replace(own_kernels, snapshot=other_patched),
                ),
                set_by_macro=(
                    self._code_only(self.fixed(config).recipe),
                    self._code_only(self.fixed(other_config).recipe),
                ),
            )

    def _code_only(self, recipe: Recipe) -> Recipe:
        """Return a recipe that compiles the same kernels to machine code, and links nothing."""
        if recipe.toolchain.machine_code_flags:
            return self.as_machine_code([recipe])[0]
        return replace(recipe, product="object", links=())

    def _default_ordering_pair(
        self, config: Config, patched: Snapshot, cases: Sequence[Case]
    ) -> Pair:
        """Pair the stock generator with the same generator from the patched tree."""
        lines = translation_units.with_stock_config(
            self._tree, self.generator, self._include, pretends=self._pretends
        )
        recipe = replace(self.recipe(lines, self._default, cases=cases), snapshot=patched)
        return Pair(self.stock(config)[0], self._under_default_ordering(recipe), "its old bytes")

    def _dynamic_ordering_pair(
        self, chosen: Candidate, patched: Snapshot, cases: Sequence[Case]
    ) -> Pair:
        """Pair the search's winner with the patched tree's generator under the dynamic ordering."""
        lines = translation_units.with_launch_check(
            self._tree, self.generator, self._include, pretends=self._pretends
        )
        # The parameters must come from the patched header, and not from macros of ours.
        launch_config = replace(chosen.config, parameters=())
        recipe = self.recipe(lines, launch_config, cases=cases, is_fixed=False)
        wrapped = (*recipe.wrapped_functions, launch_function(self.target.toolchain))
        recipe = replace(recipe, snapshot=patched, wrapped_functions=wrapped)
        return Pair(chosen, self.candidate(chosen.config, recipe), "the validated bytes")

    def _why_no_effect_can_be_seen(self, choice: Choice) -> Effect | None:
        if reasons := list(obstacles(self._tree, choice)):
            return Effect(verdict="cannot", reason="; ".join(reasons))
        folder = config_folder(self._tree.root)
        in_header = read_current_config(folder, self.generator, self.target.device.arch)
        if choice.values == self._default.as_dict() | in_header:
            return Effect(verdict="not_tried", reason="the tree has this value already")
        return None

    @property
    def _checks_dispatch(self) -> bool:
        """Whether configs depend on the architecture. rocRAND distinguishes only AMD's."""
        return not self.generator.quasi and self.target.device.platform != "nvidia"

    def _subject_code(self) -> list[Recipe]:
        """Return the builds that show whether rocRAND's own files compile and link."""
        candidates = self._not_to_run() if self._settings.only_compiles else self
        recipes = [*candidates._objects.own(), *candidates._objects.shared()]
        return (
            recipes if self.target.toolchain.stops_early else [*recipes, candidates._bare_library()]
        )

    def _stock_recipe(self) -> Recipe:
        lines = translation_units.with_stock_config(self._tree, self.generator, self._include)
        if self.generator.declared_in:
            lines += translation_units.shaper(self.generator)
        return replace(self.recipe(lines, self._default), name=f"the stock {self.generator.name}")

    def _bare_library(self) -> Recipe:
        """Return a library of rocRAND's own objects, with nothing of ours."""
        return Recipe(
            name=f"the library of {self.generator.name}",
            snapshot=self.snapshot,
            toolchain=self.target.toolchain,
            links=(*self._objects.own(), *self._objects.shared()),
            optional_symbols=symbols_of_other_generators(self.generator),
            incidental_files=files_of_other_generators(self.generator),
        )

    def _internals(self) -> Recipe:
        source = translation_units.internals(self._tree, self.generator, self._include)
        return self._object(f"the private types of {self.generator.name}", source)

    def _not_to_run(self) -> "RocrandCandidates":
        """Return a copy whose host code is not optimised, for builds that are never run."""
        candidates = copy.copy(self)
        candidates.target = self.target._replace(toolchain=unoptimised_on_host(self.target))
        return candidates
