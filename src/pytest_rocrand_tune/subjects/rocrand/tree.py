"""A rocRAND tree's source, read once. Its version is judged by that source, not by its number."""

import glob
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ...build.recipe import Snapshot, read_files
from ...headers.selector import read_default
from ...headers.syntax import read_source, source_text, tokenize
from ...model.config import Config
from ...model.errors import Text, TuneError
from ...model.generator import Generator, Limit, Registry
from ...rocrand.generators import GENERATORS, source_name, template_of
from ...rocrand.layout import DEFAULTS, TYPES, config_folder, rng_folder, too_old

_VERSION_TEMPLATE = "library/include/rocrand/rocrand_version.h.in"


def table_of(root: Path, generator: Generator) -> str:
    """Its extra source, or the `.bin` twin of that, which rocRAND's build takes on Linux."""
    source = str(template_of(generator).extra_source)
    twin = source.removesuffix(".cpp") + ".bin"
    return twin if generator.quasi and (root / "library/src" / twin).is_file() else source


def _tokens(text: Text) -> str:
    return " ".join(token.text for token in tokenize(text))


class Tree:
    def __init__(self, root: Path, generators: Iterable[Generator] = GENERATORS.values()) -> None:
        self.root = root
        tables = [table_of(root, x) for x in generators if template_of(x).extra_source]
        patterns = ["include/**/*", "src/rng/**/*", "src/*.h*", "src/rocrand.cpp"]
        patterns += ["src/rng/config/*", *(f"src/{glob.escape(x)}" for x in tables)]
        # `**` follows no link, and config/ may be one.
        self._files = read_files(root, ["CMakeLists.txt", *(f"library/{x}" for x in patterns)])

    def text(self, path: Path) -> Text | None:
        """The file at `path`, which starts with the root, if the tree has it."""
        content = self._files.get(path.relative_to(self.root).as_posix())
        return None if content is None else source_text(path, content)

    @cached_property
    def code(self) -> dict[str, str]:
        """The headers of `rng/` as tokens with a space between, so that comments do not count."""
        code = {}
        for path in (self.root / name for name in self._files):
            if path.parent == rng_folder(self.root) and path.suffix == ".hpp":
                with suppress(TuneError):  # the build reports source that is broken
                    if text := self.text(path):
                        code[path.name] = _tokens(text)
        return code

    def code_of(self, generator: Generator) -> str:
        """The same for a generator's header, which for a user's may be anywhere."""
        header = template_of(generator).header
        if isinstance(header, str):
            return self.code.get(header, "")
        with suppress(TuneError):
            return _tokens(read_source(header))
        return ""

    def mentions(self, tokens: str) -> bool:
        return any(tokens in code for code in self.code.values())

    @cached_property
    def reads_our_threads(self) -> bool:
        """Whether its source uses the macro TUNE_THREADS, which must then be one number."""
        return self.snapshot.mentions("TUNE_THREADS")

    def default(self, generator: Generator) -> Config:
        defaults = self.text(config_folder(self.root) / DEFAULTS)
        return (defaults and read_default(defaults, generator)) or generator.default

    @cached_property
    def snapshot(self) -> Snapshot:
        files = {f"rocrand/{name}": content for name, content in self._files.items()}
        return Snapshot(
            files | {"generated/rocrand/rocrand_version.h": self._version_header()},
            ("rocrand/library/include", "rocrand/library/src", "generated", "generated/rocrand"),
            origins={"rocrand": self.root},
        )

    @property
    def version(self) -> int:
        """As ROCRAND_VERSION has it, or 0 if the tree does not say."""
        found = re.search(
            rb'rocm_setup_version\s*\(\s*VERSION\s+"?(\d+)\.(\d+)\.(\d+)',
            self._files.get("CMakeLists.txt", b""),
        )
        return int(found[1]) * 100_000 + int(found[2]) * 100 + int(found[3]) if found else 0

    def _version_header(self) -> bytes:
        """What CMake would make of the `.in` file, which a bare tree has instead."""
        template, number = self._files.get(_VERSION_TEMPLATE, b""), b"%d" % self.version
        return re.sub(rb"@\w+@", b"", template.replace(b"@rocrand_VERSION_NUMBER@", number))


DYNAMIC = "ROCRAND_ORDERING_PSEUDO_DYNAMIC"
FIXED_BOUND = 256  # ROCRAND_DEFAULT_MAX_BLOCK_SIZE, for a launch that names no provider
_BOUND = Limit(
    f"threads must be at most {FIXED_BOUND}: before rocRAND 7.0, its kernels have that bound",
    most_threads=FIXED_BOUND,
)
_LAUNCH_WITHOUT_PROVIDER = re.compile(r"launch < generate_\w+ < [^<>;]{0,500}> > \(")

# Our headers replace these two functions, which is safe only while they have these shapes.
_DYNAMIC_DISPATCH = re.compile(r"auto dynamic_dispatch \( rocrand_ordering \w+ , \w+ & ?& \w+ \)")
_FOR_EACH_ARCH = re.compile(r"void for_each_arch \( \w+ & ?& \w+ \)")

_SWITCH = "USE_DEVICE_DISPATCH"
_SET_ORDER = re.compile(r"set_order \( (?:const )?rocrand_ordering (\w+) \) \{ ")


def check_age(tree: Tree) -> None:
    """Up to 6.2, no `set_stream` returns a status."""
    if tree.mentions("void set_stream (") and not tree.mentions("rocrand_status set_stream ("):
        raise TuneError(too_old(tree.root))


def generators_of(tree: Tree, generators: Iterable[Generator]) -> Registry:
    """With the limits and the orderings that they have in this tree."""
    return Registry.of(
        replace(
            x,
            limits=(*x.limits, _BOUND) if has_fixed_bound(tree, x) else x.limits,
            refuses_tuned_values=has_own_type(tree, x)
            and refuses_dynamic_ordering(tree.code_of(x)),
        )
        for x in generators
    )


def refuses_dynamic_ordering(code: str) -> bool:
    """`code` is a generator's header, as in `Tree.code`."""
    body = _body(code, match.end()) if (match := _SET_ORDER.search(code)) else ""
    return "ROCRAND_ORDERING_PSEUDO_DEFAULT" in body and DYNAMIC not in body


def forgets_ordering(code: str) -> bool:
    if not (match := _SET_ORDER.search(code)):
        return False
    return not re.search(rf" = {match[1]} ;|\w \( {match[1]} \) ;", _body(code, match.end()))


def has_fixed_bound(tree: Tree, generator: Generator) -> bool:
    """Whether its kernels ignore the config's threads in their bound, as mt19937's did in 6.4."""
    return bool(_LAUNCH_WITHOUT_PROVIDER.search(tree.code_of(generator)))


def has_own_type(tree: Tree, generator: Generator) -> bool:
    """Whether the tree itself puts the generator together. A user's may be only a declaration."""
    return not generator.declared_in or tree.mentions(f"using {source_name(generator)}_generator =")


def can_build_one_ordering(tree: Tree) -> bool:
    return bool(_DYNAMIC_DISPATCH.search(tree.code.get(TYPES, "")))


def has_arch_list(tree: Tree) -> bool:
    """From 7.2 on, the host picks one of a list of kernels, by the device's architecture."""
    return bool(_FOR_EACH_ARCH.search(tree.code.get(TYPES, "")))


def is_dispatch_compiled_out(tree: Tree) -> bool:
    """Whether the tree needs its switch and never sets it. From 7.1 on, a 0 does not set it."""
    types = tree.code.get(TYPES, "")
    if _SWITCH not in types:
        return False
    is_tested_by_value = re.search(rf"#(el)?if !? ?{_SWITCH}\b", types)
    setting = rf"#define {_SWITCH}\b" + (r"(?! 0\b)" if is_tested_by_value else "")
    return not any(re.search(setting, code) for code in tree.code.values())


def _body(code: str, start: int) -> str:
    depth = 1
    for brace in re.compile(r"[{}]").finditer(code, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return code[start : brace.start()]
    return code[start:]
