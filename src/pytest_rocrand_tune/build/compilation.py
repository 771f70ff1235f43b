"""Runs the compiler or the linker for one recipe."""

import functools
import os
import re
import shlex
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from ..files import scratch_folder, write_atomically
from ..platforms.toolchain import Toolchain
from ..programs import run_program
from .diagnostics import BuildError, first_error, infrastructure_error, undefined_symbols
from .missing_symbols import HIP_FUNCTIONS, placeholder_source
from .probed_headers import probed_paths
from .recipe import BuildIdentity, Recipe, Snapshot, digest, digest_of_file

INCLUDE_PATHS = ("CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH")
_SEARCH_PATHS = (*INCLUDE_PATHS, "LIBRARY_PATH", "COMPILER_PATH", "LD_RUN_PATH")
# GCC takes two `#pragma once` files for one if they have the same text and time. Without one time
# for all, the files that a build reads would depend on whether a second ends while they are copied.
_TIME_OF_FILES = 10**9


class Workspace:
    """A temporary folder that holds a snapshot's files, so that compilers can read them."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._lock = threading.Lock()
        self._folder: Path | None = None
        self._stack = ExitStack()
        self._is_complete = False
        self.digest = functools.cache(digest_of_file)

    def open(self) -> Path:
        """Return the folder, and write the files unless an earlier call wrote them all."""
        with self._lock:
            self._folder = self._folder or self._stack.enter_context(scratch_folder())
            if not self._is_complete:
                for name, content in self._snapshot.files.items():
                    path = self._folder / name
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
                    os.utime(path, (_TIME_OF_FILES, _TIME_OF_FILES))
                self._is_complete = True
            return self._folder

    def close(self) -> None:
        self._stack.close()


@dataclass(frozen=True)
class Compilation:
    """The compiler commands of one recipe.

    The methods raise BuildError if the source is at fault, and OSError if the machine is.
    """

    recipe: Recipe
    workspace: Workspace
    run: Callable[[Sequence[str], Path], tuple[int, str]]
    compiler_digest: Callable[[Toolchain], str]
    failures_folder: Path  # Failed builds are kept here, so that the user can repeat them.

    def identity(self) -> BuildIdentity:
        """Return the recipe's identity. Only the preprocessor runs, to list the files."""
        recipe, toolchain, folder = self.recipe, self.recipe.toolchain, self.workspace.open()
        arguments = ["-M"]
        if any(flag.startswith("--offload-arch") for flag in toolchain.flags):
            # From clang 22 on, -M alone leaves out the files that only the device pass reads.
            arguments += ["-Xclang", "-dependency-file", "-Xclang", "-"]
        rules = self._check(*self._run_compiler(*arguments))
        names = {os.path.normpath(word) for word in _prerequisites(rules)} - {self._source_name}
        names |= self._probed_paths(names)
        names |= {*recipe.embedded, *(str(path) for _, path in recipe.needs)}
        digests = {name: self.workspace.digest(folder / name) for name in names}
        files = {name: value for name, value in digests.items() if value}
        if recipe.product != "library":
            toolchain = replace(toolchain, link_flags=())
        return BuildIdentity(self._digest_of_text(), self.compiler_digest(toolchain), files)

    def _probed_paths(self, names: set[str]) -> set[str]:
        """Return where the user's files among `names` look for headers with `__has_include`."""
        files = self.recipe.snapshot.files
        folders = [str(folder) for variable in INCLUDE_PATHS for folder in folders_in(variable)]
        sources = {name: files[name] for name in names & files.keys()}
        for name in names:
            if name.startswith(tuple(folders)) and Path(name).is_file():
                sources[name] = Path(name).read_bytes()
        sources[self._source_name] = self.recipe.translation_unit.encode()
        return probed_paths(sources, [*self._includes, *folders])

    def reads_the_same(self, other: BuildIdentity) -> bool:
        """Return True if the files of that identity have the same contents in this snapshot."""
        folder = self.workspace.open()
        return all(
            self.workspace.digest(folder / name) == value for name, value in other.files.items()
        )

    def identity_of_link(self, parts: Sequence[BuildIdentity]) -> BuildIdentity:
        """Return the identity of the library that is linked from objects of these identities."""
        files = {name: value for part in parts for name, value in part.files.items()}
        incidental = set(filter(re.compile(self.recipe.incidental_files).fullmatch, files))
        for recipe, part in zip(self.recipe.parts, parts, strict=True):
            if not recipe.is_shared:
                incidental -= part.files.keys()
        texts = (self._digest_of_text(), *(part.translation_unit for part in parts))
        compilers = (self.compiler_digest(self.recipe.toolchain), *(p.compiler for p in parts))
        return BuildIdentity(digest(*texts), digest(*compilers), files, frozenset(incidental))

    def compile(self) -> tuple[bytes, str]:
        """Compile the translation unit, and return the product and the compiler's output."""
        if self.recipe.product == "syntax" and self.recipe.toolchain.language == "hip":
            return b"", self._check(*self._run_compiler("-fsyntax-only"))
        folder = self.workspace.open()
        product = (folder / self._source_name).with_suffix(".so")
        flags = (*self.recipe.toolchain.report_flags, "-o", product.name, *self._product_flags)

        def run(*more_sources: str) -> tuple[int, str]:
            return self._run_compiler(*more_sources, *flags)

        return self._take(product, self._check(*self._run_with_placeholders(run, folder)))

    def link(self, objects: Sequence[Path]) -> tuple[bytes, str]:
        """Link these objects, and return the library and the linker's output."""
        toolchain = self.recipe.toolchain
        with tempfile.TemporaryDirectory(dir=self.workspace.open()) as name:
            folder = Path(name)
            inputs = {f"{number}.o": path for number, path in enumerate(objects)}
            inputs |= (needed for part in self.recipe.parts for needed in part.needs)
            for link, target in inputs.items():
                (folder / link).symlink_to(target)

            def run(*more_sources: str) -> tuple[int, str]:
                # The first two flags name the language of a source, which the objects are not.
                command = [toolchain.compiler, *toolchain.flags[2:], *inputs, *more_sources]
                return self.run([*command, "-o", "all.so", *self._product_flags], folder)

            status, output = self._run_with_placeholders(run, folder)
            if status:
                _raise_infrastructure_error(status, output)
                raise BuildError(first_error(output))
            return self._take(folder / "all.so", output)

    def _run_with_placeholders(
        self, run: Callable[..., tuple[int, str]], folder: Path
    ) -> tuple[int, str]:
        """Call `run`, and add placeholders for as long as the linker misses optional symbols."""
        toolchain, pattern = self.recipe.toolchain, self.recipe.optional_symbols
        if toolchain.uses_stub_runtime:
            pattern += f"|{HIP_FUNCTIONS}"
        placeholders: list[str] = []
        status, output = run()
        # This repeats because lld reports no more than twenty errors at a time.
        while status:
            missing = undefined_symbols(output)
            added = [name for name in missing if re.fullmatch(pattern, name)]
            if set(added) <= set(placeholders):
                break
            placeholders += added
            source = folder / f"placeholders-{self._source_name}.cpp"
            write_atomically(source, placeholder_source(placeholders).encode())
            # nvcc applies -x to all of its inputs, and takes a .cpp file for C++ anyway.
            language = ("-x", "c++") if toolchain.language == "hip" else ()
            status, output = run(*language, source.name)
        return status, output

    def _take(self, product: Path, output: str) -> tuple[bytes, str]:
        if not product.is_file():
            raise BuildError(self._explain(output or "the compiler wrote no library"))
        content = product.read_bytes()
        product.unlink()
        return content, output

    def _digest_of_text(self) -> str:
        recipe = self.recipe
        options = (recipe.snapshot.definitions, recipe.wrapped_functions, recipe.optional_symbols)
        return digest(recipe.translation_unit, recipe.product, repr(options))

    @property
    def _source_name(self) -> str:
        """A name of our own, because nvcc and hipcc pass their arguments through a shell."""
        return f"{digest(self._digest_of_text(), repr(self.recipe.toolchain))}.hip"

    @property
    def _includes(self) -> list[str]:
        hip_folders = (f"kernels/{name}" for name in self.recipe.toolchain.hip_includes)
        return [*hip_folders, *self.recipe.snapshot.includes]

    @property
    def _product_flags(self) -> tuple[str, ...]:
        recipe, toolchain = self.recipe, self.recipe.toolchain
        if recipe.product == "library":
            wraps = (("-Xlinker", f"--wrap={name}") for name in recipe.wrapped_functions)
            return (*toolchain.link_flags, *(word for wrap in wraps for word in wrap))
        if toolchain.language == "hip":
            # In a host-only build, clang 19 gives all files one id, and then they cannot be linked.
            return ("-c", "-Xclang", f"-cuid={self._source_name}")
        return ("-c",)

    def _run_compiler(self, *arguments: str) -> tuple[int, str]:
        folder = self.workspace.open()
        write_atomically(folder / self._source_name, self.recipe.translation_unit.encode())
        return self.run(self._command(self._includes, self._source_name, *arguments), folder)

    def _check(self, status: int, output: str) -> str:
        """Return the compiler's output, or raise an error if it failed."""
        if status:
            _raise_infrastructure_error(status, output)
            raise BuildError(self._explain(output or f"exit status {status}"))
        return output

    def _command(self, includes: Sequence[str], *rest: str) -> list[str]:
        toolchain = self.recipe.toolchain
        definitions = (f"-D{macro}" for macro in self.recipe.snapshot.definitions)
        folders = (f"-I{folder}" for folder in includes)
        return [toolchain.compiler, *toolchain.flags, *definitions, *folders, *rest]

    def _explain(self, output: str) -> str:
        """Keep a failed build, and return its error with a command for the user's own files."""
        snapshot = self.recipe.snapshot
        folder = self.failures_folder / f"{digest(self._source_name, output)}.failed"
        kept = {
            name: text for name, text in snapshot.files.items() if snapshot.original(name) == name
        }
        kept["variant.hip"] = self.recipe.translation_unit.encode()
        kept["output.txt"] = output.encode()
        for name, content in kept.items():
            write_atomically(folder / name, content)
        error = re.sub(
            rf"(?<![\w/.])(?:\./)?((?:{'|'.join(snapshot.origins)})/[\w./-]+)",
            lambda match: snapshot.original(match[1]),
            first_error(output).replace(self._source_name, str(folder / "variant.hip")),
        )
        includes = [snapshot.original(name) for name in self._includes]
        command = self._command(includes, "variant.hip", "-o", "variant.so", *self._product_flags)
        return f"{error}\ncommand: cd {shlex.quote(str(folder))} && {shlex.join(command)}"


def digest_of_compiler(toolchain: Toolchain) -> str:
    """Return a digest of the compiler's executable and of the commands that it would run.

    Those commands show every flag that a wrapper script, a config file or a variable adds.
    """
    dry_run = "--dryrun" if toolchain.language == "cu" else "-###"
    command = [*toolchain.flags, dry_run, os.devnull, "-o", "out", *toolchain.link_flags]
    with scratch_folder() as folder:
        environment = search_paths() | {"TMPDIR": str(folder)}
        done = run_program([toolchain.compiler, *command], folder, environment, seconds=60)
    # The names of temporary files differ each time, and nvcc also prints the search paths.
    noise = re.escape(str(folder)) + r'[^\s"]*|tmpxft_\w+|(?m:^#\$ \w*PATH=.*)'
    commands = re.sub(noise, "", done.stdout + done.stderr)
    return digest(repr(toolchain), Path(toolchain.compiler).read_bytes(), commands)


def search_paths() -> dict[str, str]:
    """Return the compiler's search-path variables as absolute paths, since it runs elsewhere."""
    folders = {name: folders_in(name) for name in _SEARCH_PATHS}
    return {name: os.pathsep.join(map(str, paths)) for name, paths in folders.items() if paths}


def folders_in(variable: str) -> list[Path]:
    """Return the absolute folders that an environment variable lists."""
    entries = os.environ.get(variable, "").split(os.pathsep)
    return [Path(entry).absolute() for entry in entries if entry]


def _raise_infrastructure_error(status: int, output: str) -> None:
    if cause := infrastructure_error(status, output):
        raise OSError(cause)


def _prerequisites(rules: str) -> Iterator[str]:
    """Yield the words of the make rules that `-M` prints for the host and for the device."""
    for word in re.findall(r"(?:\\[ #]|[^\s\\]|\\(?!\n))+", rules):
        yield re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")
