"""A rocRAND tree's source, read once."""

import glob
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ...build.snapshot import Snapshot, read_files
from ...model.config import Config
from ...model.errors import TuneError
from ...model.generator import Generator
from ...model.text import Text
from .generators import GENERATORS, template_of
from .headers.incumbent import read_default
from .headers.source import read_source, source_text
from .headers.tokens import tokenize
from .layout import DEFAULTS, config_folder, rng_folder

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
        patterns = ["include/**/*", "src/rng/**/*", "src/*.h*"]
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

    def _version_header(self) -> bytes:
        """What CMake would make of the `.in` file, which a bare tree has instead."""
        found = re.search(
            rb'rocm_setup_version\s*\(\s*VERSION\s+"?(\d+)\.(\d+)\.(\d+)',
            self._files.get("CMakeLists.txt", b""),
        )
        number = int(found[1]) * 100_000 + int(found[2]) * 100 + int(found[3]) if found else 0
        template = self._files.get(_VERSION_TEMPLATE, b"")
        return re.sub(rb"@\w+@", b"", template.replace(b"@rocrand_VERSION_NUMBER@", b"%d" % number))
