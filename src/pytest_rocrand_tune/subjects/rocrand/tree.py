"""Reads a rocRAND tree's files once, and detects the features of its version.

Features are detected in the source and not from the version number, so a tree between two releases
works too.
"""

import glob
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from ...build.recipe import Snapshot, list_files, read_files
from ...headers.selector import read_default
from ...headers.syntax import read_source, source_text, tokenize
from ...model.config import Config
from ...model.errors import Text, TuneError
from ...model.generator import Generator, Limit, Registry
from ...rocrand.generators import GENERATORS, source_name, template_of
from ...rocrand.layout import DEFAULTS, TYPES, config_folder, rng_folder, too_old
from .cmake import CMakeProject
from .sources import is_compiled, library_sources, owner_of

SOURCE_FOLDER = "rocrand/library/src"  # This is its name in the snapshot.

_VERSION_TEMPLATE = "library/include/rocrand/rocrand_version.h.in"
_VERSION = re.compile(rb'rocm_setup_version\s*\(\s*VERSION\s+"?(\d+)\.(\d+)\.(\d+)')
_INLINE_ASSEMBLY = b"""
#if !defined(ROCRAND_DISABLE_INLINE_ASM) && !defined(ROCRAND_ENABLE_INLINE_ASM)
#define ROCRAND_ENABLE_INLINE_ASM
#endif"""


def _tokens(text: Text) -> str:
    return " ".join(token.text for token in tokenize(text))


class Tree:
    """Holds the files of a rocRAND tree that the given generators need."""

    def __init__(self, root: Path, generators: Iterable[Generator] = GENERATORS.values()) -> None:
        self.root = root
        self._generators = list(generators)
        # `**` follows no symbolic link, and config/ may be one.
        names = list_files(root / "library/src", ["**/*", "rng/config/*"])
        names = [name for name in names if not name.startswith("fortran/")]
        self._project = self._read_cmake_files(names)
        self._sources = library_sources(names, self._project)
        needed = (f"library/src/{glob.escape(name)}" for name in self._needed_files(names))
        self._files = read_files(root, ["CMakeLists.txt", "library/include/**/*", *needed])

    def _read_cmake_files(self, names: Iterable[str]) -> CMakeProject | None:
        nested = [name for name in names if name.endswith(("CMakeLists.txt", ".cmake"))]
        patterns = ["CMakeLists.txt", "*.cmake", *(f"src/{glob.escape(name)}" for name in nested)]
        files = read_files(self.root / "library", patterns)
        if "CMakeLists.txt" not in files:
            return None
        project = CMakeProject()
        for content in (*read_files(self.root, ["CMakeLists.txt"]).values(), *files.values()):
            project.read(content.decode(errors="replace"))
        return project

    def _needed_files(self, names: list[str]) -> list[str]:
        """Leave out the tables that no build of these generators reads, which are over 90 MB."""
        compiled = set(self.shared_sources())
        compiled.update(*map(self.sources_of, self._generators))
        owners = {None, *(generator.name for generator in self._generators)}
        needed = []
        for name in names:
            owner = owner_of(name, self._generators)
            if name.endswith(".bin"):
                is_needed = owner in owners
            else:
                # A source that CMake does not list may be included by another file.
                is_needed = name in compiled or not is_compiled(name) or owner is None
            if is_needed:
                needed.append(name)
        return needed

    def shared_sources(self) -> list[str]:
        """Return the files of `library/src` that the library of every generator is built from."""
        tables = {template_of(generator).extra_source for generator in self._generators}
        unowned = (name for name in self._sources if owner_of(name, self._generators) is None)
        return [name for name in unowned if name not in tables]

    def sources_of(self, generator: Generator) -> list[str]:
        """Return the files of `library/src` that are built only for this generator."""
        own = [name for name in self._sources if owner_of(name, [generator]) == generator.name]
        table = template_of(generator).extra_source
        # CMake need not list the table of a user's generator, or may list it for another one.
        if generator.declared_in and table and table not in own:
            own.append(table)
        return own

    def embedded_by(self, source: str) -> tuple[str, ...]:
        """Return the snapshot's names for the files that an assembly source may embed."""
        text = self._files.get(f"library/src/{source}", b"").decode(errors="replace")
        folders = dict.fromkeys([SOURCE_FOLDER, PurePosixPath(SOURCE_FOLDER, source).parent])
        names = re.findall(r'\.incbin\s+"([^"]+)"', text)
        return tuple(f"{folder}/{name}" for name in names for folder in folders)

    def text(self, path: Path) -> Text | None:
        """Return the text of the file at `path`, which starts with the root, if it exists."""
        content = self._files.get(path.relative_to(self.root).as_posix())
        return None if content is None else source_text(path, content)

    @cached_property
    def code(self) -> dict[str, str]:
        """Return each header of `rng/` as space-separated tokens, without its comments."""
        code = {}
        for path in (self.root / name for name in self._files):
            if path.parent == rng_folder(self.root) and path.suffix == ".hpp":
                with suppress(TuneError):  # The build reports broken source.
                    if text := self.text(path):
                        code[path.name] = _tokens(text)
        return code

    def code_of(self, generator: Generator) -> str:
        """Return a generator's header in the form of `code`. A user's header may be anywhere."""
        header = template_of(generator).header
        if isinstance(header, str):
            return self.code.get(header, "")
        with suppress(TuneError):
            return _tokens(read_source(header))
        return ""

    def mentions(self, tokens: str) -> bool:
        """Return True if a header of `rng/` contains these space-separated tokens."""
        return any(tokens in code for code in self.code.values())

    @cached_property
    def reads_our_threads(self) -> bool:
        """Return True if the source uses TUNE_THREADS, which must then be a single number."""
        return self.snapshot.mentions("TUNE_THREADS")

    def default(self, generator: Generator) -> Config:
        """Return the tree's default config for a generator, or else the declared default."""
        defaults = self.text(config_folder(self.root) / DEFAULTS)
        return (defaults and read_default(defaults, generator)) or generator.default

    @cached_property
    def snapshot(self) -> Snapshot:
        """Return the tree's files, with the include folders and macros of a Release build."""
        project = self._project or CMakeProject()
        files = {f"rocrand/{name}": content for name, content in self._files.items()}
        files["generated/rocrand/rocrand_version.h"] = self._version_header(project)
        added = (f"rocrand/library/{folder}" for folder in project.include_folders)
        includes = ("rocrand/library/include", SOURCE_FOLDER, *added)
        return Snapshot(
            files,
            (*dict.fromkeys(includes), "generated", "generated/rocrand"),
            origins={"rocrand": self.root},
            definitions=tuple(project.definitions),
        )

    @property
    def version(self) -> int:
        """Return the value of ROCRAND_VERSION, or 0 if the tree does not state it."""
        match = _VERSION.search(self._files.get("CMakeLists.txt", b""))
        return int(match[1]) * 100_000 + int(match[2]) * 100 + int(match[3]) if match else 0

    def _version_header(self, project: CMakeProject) -> bytes:
        """Return the header that CMake would generate from rocrand_version.h.in."""
        values = {b"rocrand_VERSION_NUMBER": b"%d" % self.version}
        if project.variables.get("ENABLE_INLINE_ASM", True):
            values[b"rocrand_ENABLE_INLINE_ASM"] = _INLINE_ASSEMBLY
        template = self._files.get(_VERSION_TEMPLATE, b"")
        return re.sub(rb"@(\w+)@", lambda match: values.get(match[1], b""), template)


DYNAMIC = "ROCRAND_ORDERING_PSEUDO_DYNAMIC"
FIXED_BOUND = 256  # ROCRAND_DEFAULT_MAX_BLOCK_SIZE bounds a launch that names no config provider.
_BOUND = Limit(
    f"threads must be at most {FIXED_BOUND}: before rocRAND 7.0, its kernels have that bound",
    most_threads=FIXED_BOUND,
)
_LAUNCH_WITHOUT_PROVIDER = re.compile(r"launch < generate_\w+ < [^<>;]{0,500}> > \(")

# Our headers replace these two functions, which is safe only while they have these signatures.
_DYNAMIC_DISPATCH = re.compile(r"auto dynamic_dispatch \( rocrand_ordering \w+ , \w+ & ?& \w+ \)")
_FOR_EACH_ARCH = re.compile(r"void for_each_arch \( \w+ & ?& \w+ \)")

_DISPATCH_MACRO = "USE_DEVICE_DISPATCH"
_SET_ORDER = re.compile(r"set_order \( (?:const )?rocrand_ordering (\w+) \) \{ ")


def check_age(tree: Tree) -> None:
    """Raise TuneError for rocRAND 6.2 or earlier, in which no `set_stream` returns a status."""
    if tree.mentions("void set_stream (") and not tree.mentions("rocrand_status set_stream ("):
        raise TuneError(too_old(tree.root))


def generators_of(tree: Tree, generators: Iterable[Generator]) -> Registry:
    """Return the generators with the limits and the orderings that they have in this tree."""
    return Registry.of(_as_in_tree(tree, generator) for generator in generators)


def _as_in_tree(tree: Tree, generator: Generator) -> Generator:
    limits = generator.limits
    if has_fixed_bound(tree, generator):
        limits = (*limits, _BOUND)
    refuses = has_own_type(tree, generator) and refuses_dynamic_ordering(tree.code_of(generator))
    return replace(generator, limits=limits, refuses_tuned_values=refuses)


def refuses_dynamic_ordering(code: str) -> bool:
    """Return True if `set_order` rejects the dynamic ordering. `code` is from `Tree.code_of`."""
    match = _SET_ORDER.search(code)
    body = _body(code, match.end()) if match else ""
    return "ROCRAND_ORDERING_PSEUDO_DEFAULT" in body and DYNAMIC not in body


def forgets_ordering(code: str) -> bool:
    """Return True if `set_order` neither stores its argument nor passes it on."""
    match = _SET_ORDER.search(code)
    if not match:
        return False
    return not re.search(rf" = {match[1]} ;|\w \( {match[1]} \) ;", _body(code, match.end()))


def has_fixed_bound(tree: Tree, generator: Generator) -> bool:
    """Return True if the kernels' launch bound ignores the config, as mt19937's does in 6.4."""
    return bool(_LAUNCH_WITHOUT_PROVIDER.search(tree.code_of(generator)))


def has_own_type(tree: Tree, generator: Generator) -> bool:
    """Return True if the tree defines the generator's type. A user's may only be declared."""
    return not generator.declared_in or tree.mentions(f"using {source_name(generator)}_generator =")


def can_build_one_ordering(tree: Tree) -> bool:
    """Return True if kernels/rocrand/one_ordering.hpp can replace the tree's dispatch."""
    return bool(_DYNAMIC_DISPATCH.search(tree.code.get(TYPES, "")))


def has_arch_list(tree: Tree) -> bool:
    """Return True if the host picks a kernel by the device's architecture, as from 7.2 on."""
    return bool(_FOR_EACH_ARCH.search(tree.code.get(TYPES, "")))


def is_dispatch_compiled_out(tree: Tree) -> bool:
    """Return True if the tree needs USE_DEVICE_DISPATCH for tuned values, but never enables it.

    From 7.1 on, the macro is tested by value, so defining it as 0 does not enable it.
    """
    types = tree.code.get(TYPES, "")
    if _DISPATCH_MACRO not in types:
        return False
    is_tested_by_value = re.search(rf"#(el)?if !? ?{_DISPATCH_MACRO}\b", types)
    setting = rf"#define {_DISPATCH_MACRO}\b" + (r"(?! 0\b)" if is_tested_by_value else "")
    return not any(re.search(setting, code) for code in tree.code.values())


def _body(code: str, start: int) -> str:
    """Return the code from `start`, just after an opening brace, to the matching brace."""
    depth = 1
    for brace in re.compile(r"[{}]").finditer(code, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return code[start : brace.start()]
    return code[start:]
