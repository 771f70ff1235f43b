"""Defines the subject that builds rocRAND's own generators from the user's source tree."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...headers.destination import Destination
from ...headers.selector import LAUNCH_VALUES, Selector, parse_selector
from ...headers.syntax import Token, source_text, tokenize
from ...model.arch import SPIRV, is_generic, platform_of, without_features
from ...model.config import Config
from ...model.config_change import ConfigChange
from ...model.errors import TuneError
from ...model.generator import Generator, Registry
from ...model.result import Kernels
from ...options.settings import Settings
from ...platforms.toolchain import Toolchain, find_toolchain
from ...rocrand.generators import GENERATORS, release_name
from ...rocrand.layout import TYPES, config_folder, header_name, named_tree, rng_folder
from ...rocrand.sobol import table_files, table_problems
from ..candidates import Target
from ..declared import Relocate, UserHeaders, check_headers
from ..subject import SourceProblem, Subject, read_kernels
from .candidates import RocrandCandidates
from .config_changes import config_changes
from .interfaces import host_toolchain
from .tree import Tree, check_age, generators_of

# This matches the lines of config_types.hpp that a tuning patch may change: those that only name
# architectures or copyright years.
_REGISTRATION = re.compile(
    rb"""^(?:
        [ \t]*\#[ \t]*(?:el)?if[ ]defined\(__(gfx\w+)__\)\s+return[ ]target_arch::\1;
        |(?=.*gfx)(?:[ \t{},;=]|"\w+"|target_arch::\w+|gfx\w+(?:[ ]*=[ ]*\d+)?
            |const[\w :*]+target_(?:names|architectures)\[\])++
        |[ \t]*(?://|\*).*(?:gfx|Copyright).*
    )\r?\n""",
    re.MULTILINE | re.VERBOSE,
)


class Rocrand(Subject):
    """Represents a rocRAND source tree, together with any generators that the user declares."""

    name: Kernels = "rocrand"

    def __init__(
        self,
        root: Path,
        settings: Settings,
        generators: Sequence[Generator] = tuple(GENERATORS.values()),
        own: UserHeaders | None = None,
    ) -> None:
        self._tree = Tree(root, generators)
        self.settings = settings
        self._declared = generators
        self._own = own or UserHeaders.of(generators)
        check_age(self._tree)
        self.generators = generators_of(self._tree, generators)
        self.description = f"rocRAND's, from {root}"
        self.release = release_name(self._tree.version)
        self.version = self._tree.version
        self.options = {"--rocrand-src": root}
        self.folder = self.home = root
        self.snapshot = read_kernels("rocrand") | self._tree.snapshot | self._own.snapshot
        # The limits that were detected in the tree are left out here. 6.4's config header for
        # mt19937 breaks its launch bound, but that is harmless because nothing reads the header.
        self.destination = Destination.of(self.name, Registry.of(generators), settings, root)
        if own is None:
            check_headers(generators, self.snapshot, "rocrand/library/src/rng")

    def at(self, home: Path, relocate: Relocate | None = None) -> "Rocrand":
        root = named_tree(home)
        own = self._own.moved(self.home, root, relocate)
        return Rocrand(root, self.settings, self._declared, own)

    def toolchain(self, target: str, compiler: str | None) -> Toolchain:
        if target == "cpu":
            return host_toolchain(compiler)
        toolchain = find_toolchain(target, compiler)
        if target == SPIRV:  # SPIR-V serves every architecture, so it needs all their kernels.
            return toolchain
        name = "unknown" if is_generic(target) else without_features(target)
        return replace(toolchain, flags=(*toolchain.flags, f"-DTUNE_ARCH={name}"))

    def candidates(self, generator: str, target: Target) -> RocrandCandidates:
        declared = self.generators[generator]
        include = self._own.include(declared, "rng")
        return RocrandCandidates(
            self.snapshot, declared, target, self.settings, tree=self._tree, include=include
        )

    def default(self, generator: Generator) -> Config:
        return self._tree.default(generator)

    def config_changes(self, base: Subject, generator: str) -> list[ConfigChange]:
        if not isinstance(base, Rocrand):
            return []
        return list(config_changes(base._tree, self._tree, self.generators[generator]))

    def problems(self, generator: Generator) -> list[SourceProblem]:
        in_tables = table_problems(self.home, generator) if generator.quasi else []
        return [*(SourceProblem(text, text) for text in in_tables), *super().problems(generator)]

    def added_problems(self, base: Subject, generator: str) -> list[SourceProblem]:
        declared = self.generators[generator]
        # Parsing a table takes seconds, and a Sobol generator can have no other problem.
        if declared.quasi and table_files(self.home, declared) == table_files(base.home, declared):
            return []
        return super().added_problems(base, generator)

    def is_public_header(self, name: str) -> bool:
        return name.startswith("rocrand/library/include/")

    def without_tuned_values(self, name: str) -> bytes | None:
        content = super().without_tuned_values(name)
        if content and Path(self.snapshot.original(name)) == rng_folder(self.home) / TYPES:
            return _REGISTRATION.sub(b"", content)
        selector = self._selector(name)
        return _without_values(selector) if selector else content

    def _selector(self, name: str) -> Selector | None:
        """Parse a file of the snapshot, or return None if it is not a valid config header."""
        content = self.snapshot.files.get(name)
        path = Path(self.snapshot.original(name))
        if not content or path.parent != config_folder(self.home):
            return None
        for generator in self.generators.values():
            if path.name == header_name(generator):
                with suppress(TuneError):
                    return parse_selector(source_text(path, content), generator)
        return None

    def check_tunable(self, arch: str) -> None:
        if arch == "cpu":
            raise TuneError(
                f"rocRAND ({self.folder}) can be tuned only on a GPU, and this run has none. Use "
                "--validate-only to check it on the CPU, or `--compile-only --arch gfx942` to "
                "build it for a GPU."
            )
        super().check_tunable(arch)

    def next_step(self, arch: str, *, has_changed: bool) -> str:
        if has_changed and platform_of(arch) == "amd":
            return "review report.html, commit the change, and use summary.md for the pull request"
        return "open report.html; there is nothing to commit to rocRAND"


def _without_values(selector: Selector) -> bytes:
    """Return a config header's tokens, without the tuned values and the parameters' functions.

    The default threads and blocks are kept, and so is every preprocessor directive.
    """
    omitted_spans = []
    default_tokens: list[Token] = []
    for name, function in selector.functions.items():
        if name in LAUNCH_VALUES:
            start = function.switch.brace.end
            end = max([start, *(group.end for group in function.switch.groups)])
            if default := function.switch.cases.get("default"):
                default_tokens += default.expression
        else:
            start = function.preceding.end
            end = function.closing.end
        omitted_spans.append(range(start, end))
    kept = [
        token
        for token in tokenize(selector.text)
        if token.text.startswith("#") or not any(token.start in span for span in omitted_spans)
    ]
    return " ".join(token.text for token in kept + default_tokens).encode(errors="replace")
