"""One recipe on its way through the compiler, and what the compiler's failures mean."""

import functools
import os
import re
import shlex
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from ..files import scratch_folder, write_atomically
from ..platforms.toolchain import Toolchain
from ..programs import run_program
from ..signals import FROM_OUTSIDE
from .recipe import BuildIdentity, Recipe, Snapshot, digest, digest_of_file

INCLUDE_PATHS = ("CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH")
_SEARCH_PATHS = (*INCLUDE_PATHS, "LIBRARY_PATH", "COMPILER_PATH", "LD_RUN_PATH")
_EMBEDDED = re.compile(r'\.incbin \\"([^"]+)\\"')  # by the assembler, so -M does not list them
# GCC takes two `#pragma once` files for one if they have the same text and time. Without one time
# for all, the files that a build reads would depend on whether a second ends while they are copied.
_TIME_OF_FILES = 10**9

_OF_THE_MACHINE = re.compile(
    r"No space left on device|Disk quota exceeded|Input/output error|Too many open files"
    r"|Cannot allocate memory|out of memory|memory exhausted|Resource temporarily unavailable"
    # What gcc, clang and nvcc say of a child that something else has ended.
    r"|(Killed|Terminated|Hangup|File size limit exceeded) signal|with signal (1|9|15)\b"
    r"|execute command: (Killed|Terminated|Hangup)|died due to signal (1|9|15)\b|^Killed$",
    re.IGNORECASE,
)
_QUOTED_SOURCE = re.compile(r"\d* *\|")
_ERROR = re.compile(r"\b(error|fatal)\b[^:]*:|undefined (reference|symbol)", re.IGNORECASE)
_MISSING = re.compile(r"undefined (?:reference to [`'](.+)'|(?:hidden )?symbol: (.+))")
_TWICE = re.compile(r"multiple definition of [`'](.+?)'|duplicate symbol: (.+)")


class BuildError(Exception):
    """The compiler's first error, and a command that gives it again."""


class Workspace:
    """A snapshot on disk, where compilers can read it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._guard = snapshot, threading.Lock()
        self._folder: Path | None = None
        self._stack = ExitStack()
        self._is_whole = False
        self.digest = functools.cache(digest_of_file)

    def open(self) -> Path:
        """After an OSError, the next call writes all the files again."""
        with self._guard:
            self._folder = self._folder or self._stack.enter_context(scratch_folder())
            if not self._is_whole:
                for name, content in self._snapshot.files.items():
                    path = self._folder / name
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
                    os.utime(path, (_TIME_OF_FILES, _TIME_OF_FILES))
                self._is_whole = True
            return self._folder

    def close(self) -> None:
        self._stack.close()


@dataclass(frozen=True)
class Compilation:
    """Its methods raise BuildError, or OSError for a fault of the machine."""

    recipe: Recipe
    workspace: Workspace
    run: Callable[[Sequence[str], Path], tuple[int, str]]
    compiler: Callable[[Toolchain], str]  # gives its digest
    failures: Path  # the folder in which a failed build is kept

    def identity(self) -> BuildIdentity:
        """Asks the compiler which files it reads, which takes only its preprocessor."""
        recipe, toolchain, folder = self.recipe, self.recipe.toolchain, self.workspace.open()
        is_for_amd = any(flag.startswith("--offload-arch") for flag in toolchain.flags)
        # From clang 22 on, -M alone leaves out what only the GPU's pass reads.
        of_gpu = ("-Xclang", "-dependency-file", "-Xclang", "-") if is_for_amd else ()
        rules = self._invoke("-M", *of_gpu)
        names = {os.path.normpath(word) for word in _prerequisites(rules)} - {self._source}
        names |= {*_EMBEDDED.findall(recipe.translation_unit), *(str(x) for _, x in recipe.needs)}
        files = {name: found for name in names if (found := self.workspace.digest(folder / name))}
        return BuildIdentity(
            digest(recipe.translation_unit, recipe.product), self.compiler(toolchain), files
        )

    def reads_the_same(self, other: BuildIdentity) -> bool:
        """Whether the files of that identity have the same contents in this snapshot."""
        folder = self.workspace.open()
        return all(self.workspace.digest(folder / name) == x for name, x in other.files.items())

    def identity_of_link(self, parts: Sequence[BuildIdentity]) -> BuildIdentity:
        files = {name: found for part in parts for name, found in part.files.items()}
        compilers = (self.compiler(self.recipe.toolchain), *(part.compiler for part in parts))
        return BuildIdentity(
            digest(*(part.translation_unit for part in parts)), digest(*compilers), files
        )

    def compile(self) -> tuple[bytes, str]:
        """The product, and what the compiler said."""
        product = (self.workspace.open() / self._source).with_suffix(".so")
        flags = (*self.recipe.toolchain.report_flags, "-o", product.name, *self._last_flags)
        return self._take(product, self._invoke(*flags))

    def link(self, objects: Sequence[Path]) -> tuple[bytes, str]:
        """The library of these objects, and what the linker said."""
        toolchain = self.recipe.toolchain
        flags = toolchain.flags[2:]  # the first two name the language of a source
        with tempfile.TemporaryDirectory(dir=self.workspace.open()) as name:
            folder, names = Path(name), {f"{k}.o": path for k, path in enumerate(objects)}
            names |= (needed for part in self.recipe.links for needed in part.needs)
            for link, target in names.items():
                (folder / link).symlink_to(target)
            command = [toolchain.compiler, *flags, *names, "-o", "all.so", *toolchain.link_flags]
            status, output = self.run(command, folder)
            if status and (fault := infrastructure_error(status, output)):
                raise OSError(fault)
            if status:
                raise BuildError(_first_error(output))
            return self._take(folder / "all.so", output)

    def _take(self, product: Path, output: str) -> tuple[bytes, str]:
        if not product.is_file():
            raise BuildError(self._explain(output or "the compiler wrote no library"))
        content = product.read_bytes()
        product.unlink()
        return content, output

    @property
    def _source(self) -> str:
        """nvcc and hipcc pass their arguments through a shell, so they get only our own names."""
        recipe = self.recipe
        return f"{digest(recipe.translation_unit, repr(recipe.toolchain), recipe.product)}.hip"

    @property
    def _includes(self) -> list[str]:
        for_hip = (f"kernels/{x}" for x in self.recipe.toolchain.hip_includes)
        return [*for_hip, *self.recipe.snapshot.includes]

    @property
    def _last_flags(self) -> tuple[str, ...]:
        flags = self.recipe.toolchain.flags
        if self.recipe.product == "library":
            return self.recipe.toolchain.link_flags
        # clang 19 gives every file the same id in a pass for the host alone, and two cannot link.
        needs_id = flags[:2] == ("-x", "hip") and "-fuse-cuid=none" not in flags
        return ("-c", *(("-Xclang", f"-cuid={self._source}") if needs_id else ()))

    def _invoke(self, *arguments: str) -> str:
        write_atomically(
            self.workspace.open() / self._source, self.recipe.translation_unit.encode()
        )
        command = self._command(self._includes, self._source, *arguments)
        status, output = self.run(command, self.workspace.open())
        if status and (fault := infrastructure_error(status, output)):
            raise OSError(fault)
        if status:
            raise BuildError(self._explain(output or f"exit status {status}"))
        return output

    def _command(self, includes: Sequence[str], *rest: str) -> list[str]:
        toolchain = self.recipe.toolchain
        return [toolchain.compiler, *toolchain.flags, *(f"-I{x}" for x in includes), *rest]

    def _explain(self, output: str) -> str:
        """Keeps what it takes to repeat a failed build, this time on the user's own files."""
        snapshot = self.recipe.snapshot
        folder = self.failures / f"{digest(self._source, output)}.failed"
        made = {x: content for x, content in snapshot.files.items() if snapshot.original(x) == x}
        made |= {
            "variant.hip": self.recipe.translation_unit.encode(),
            "output.txt": output.encode(),
        }
        for name, content in made.items():
            write_atomically(folder / name, content)
        error = re.sub(
            rf"(?<![\w/.])(?:\./)?((?:{'|'.join(snapshot.origins)})/[\w./-]+)",
            lambda found: snapshot.original(found[1]),
            _first_error(output).replace(self._source, str(folder / "variant.hip")),
        )
        includes = [snapshot.original(name) for name in self._includes]
        rest = ("variant.hip", "-o", "variant.so", *self._last_flags)
        command = shlex.join(self._command(includes, *rest))
        return f"{error}\ncommand: cd {shlex.quote(str(folder))} && {command}"


def digest_of_compiler(toolchain: Toolchain) -> str:
    """Of the compiler's own file, and of the commands that it says it would run.

    Those show every flag that a wrapper script, a config file or a variable adds.
    """
    dry_run = "--dryrun" if toolchain.flags[:2] == ("-x", "cu") else "-###"
    command = [*toolchain.flags, dry_run, os.devnull, "-o", "out", *toolchain.link_flags]
    with scratch_folder() as folder:
        environment = search_paths() | {"TMPDIR": str(folder)}
        done = run_program([toolchain.compiler, *command], folder, environment, seconds=60)
    # The names of temporary files differ each time, and nvcc also prints the search paths.
    noise = re.escape(str(folder)) + r'[^\s"]*|tmpxft_\w+|(?m:^#\$ \w*PATH=.*)'
    commands = re.sub(noise, "", done.stdout + done.stderr)
    return digest(repr(toolchain), Path(toolchain.compiler).read_bytes(), commands)


def search_paths() -> dict[str, str]:
    """The variables that list folders for a compiler, made absolute since it runs elsewhere."""
    folders = {name: folders_in(name) for name in _SEARCH_PATHS}
    return {name: os.pathsep.join(map(str, found)) for name, found in folders.items() if found}


def folders_in(variable: str) -> list[Path]:
    return [Path(x).absolute() for x in os.environ.get(variable, "").split(os.pathsep) if x]


def infrastructure_error(status: int, output: str) -> str | None:
    """What went wrong, if the source is not to blame. A shell gives a signal as 128 more."""
    if status < 0 or status - 128 in FROM_OUTSIDE:
        number = -status if status < 0 else status - 128
        return f"the compiler was killed by signal {number} ({signal.strsignal(number)})"
    said = (x for x in _lines(output) if not _QUOTED_SOURCE.match(x) and "#error" not in x)
    return next((line[:600] for line in said if _OF_THE_MACHINE.search(line)), None)


def _first_error(output: str) -> str:
    lines = _lines(output) or ["no output"]
    line = next(filter(_ERROR.search, lines), lines[-1])
    if twice := _TWICE.search(output):
        return f"{(twice[1] or twice[2])[:500]} is defined twice"
    if missing := _MISSING.search(line):
        return f"{(missing[1] or missing[2])[:500]} is not defined, so the library does not link"
    return line[:600]


def _lines(output: str) -> list[str]:
    return [line.strip() for line in output.splitlines() if line.strip()]


def _prerequisites(rules: str) -> Iterator[str]:
    """The words of the make rules that `-M` prints, one rule for the host and one for the GPU."""
    for word in re.findall(r"(?:\\[ #]|[^\s\\]|\\(?!\n))+", rules):
        yield re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")
