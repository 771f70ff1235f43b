"""One source text on its way to a library."""

import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..files import write_atomically
from ..platforms.toolchain import Toolchain
from .failures import BuildError, first_error, machine_fault
from .identity import digest, digest_of_all, prerequisites
from .snapshot import Snapshot
from .workspace import Workspace

_EMBEDDED = re.compile(r'\.incbin \\"([^"]+)\\"')  # by the assembler, so -M does not list them


@dataclass(frozen=True)
class Inputs:
    key: str  # a hash of all that goes into a build
    files: Mapping[str, str]  # digests, by name in the snapshot or by absolute path


@dataclass(frozen=True, kw_only=True)
class Compilation:
    """Its methods raise BuildError, or OSError for a fault of the machine."""

    text: str
    flags: tuple[str, ...]
    snapshot: Snapshot
    workspace: Workspace
    toolchain: Toolchain
    environment: Mapping[str, str]
    run: Callable[[Sequence[str], Path], tuple[int, str]]
    failures: Path  # the folder in which a failed build is kept

    def inputs(self) -> Inputs:
        toolchain, folder = self.toolchain, self.workspace.open()
        (folder / self._source).write_text(self.text)
        listing = [flag for flag in self.flags if flag != "-c"]  # nvcc refuses -c beside -M
        rules = self._compiler(listing, "-M")
        names = {os.path.normpath(word) for word in prerequisites(rules)} - {self._source}
        names |= set(_EMBEDDED.findall(self.text))
        files = {name: found for name in names if (found := self.workspace.digest(folder / name))}
        command = (toolchain.compiler, self.flags, toolchain.link_flags, self.environment)
        key = repr((self.text, command, toolchain.identity, digest_of_all(files)))
        return Inputs(digest(key.encode()), files)

    def compile(self) -> tuple[bytes, str]:
        """After `inputs`: the library, and what the compiler said."""
        library = (self.workspace.open() / self._source).with_suffix(".so")
        flags = (*self.flags, *self.toolchain.report_flags)
        output = self._compiler(flags, "-o", library.name, *self._link_flags)
        if not library.is_file():
            raise BuildError(self._explain(output or "the compiler wrote no library"))
        content = library.read_bytes()
        library.unlink()
        return content, output

    @property
    def _source(self) -> str:
        """nvcc and hipcc pass their arguments through a shell, so they get only our own names."""
        return f"{digest(repr((self.text, self.flags)).encode())}.hip"

    @property
    def _includes(self) -> list[str]:
        return [*(f"kernels/{x}" for x in self.toolchain.hip_includes), *self.snapshot.includes]

    @property
    def _link_flags(self) -> tuple[str, ...]:
        return () if "-c" in self.flags else self.toolchain.link_flags

    def _compiler(self, flags: Sequence[str], *arguments: str) -> str:
        command = self._command(flags, self._includes, self._source, *arguments)
        status, output = self.run(command, self.workspace.open())
        if status and (fault := machine_fault(status, output)):
            raise OSError(fault)
        if status:
            raise BuildError(self._explain(output or f"exit status {status}"))
        return output

    def _command(self, flags: Sequence[str], includes: Sequence[str], *rest: str) -> list[str]:
        return [self.toolchain.compiler, *flags, *(f"-I{folder}" for folder in includes), *rest]

    def _explain(self, output: str) -> str:
        """Keep what it takes to repeat a failed build, this time on the user's own files."""
        snapshot = self.snapshot
        folder = self.failures / f"{digest(repr((self.text, self.flags, output)).encode())}.failed"
        made = {x: content for x, content in snapshot.files.items() if snapshot.original(x) == x}
        made |= {"variant.hip": self.text.encode(), "output.txt": output.encode()}
        for name, content in made.items():
            write_atomically(folder / name, content)
        error = re.sub(
            rf"(?<![\w/.])(?:\./)?((?:{'|'.join(snapshot.origins)})/[\w./-]+)",
            lambda found: snapshot.original(found[1]),
            first_error(output).replace(self._source, str(folder / "variant.hip")),
        )
        includes = [snapshot.original(name) for name in self._includes]
        rest = ("variant.hip", "-o", "variant.so", *self._link_flags)
        command = shlex.join(self._command(self.flags, includes, *rest))
        return f"{error}\ncommand: cd {shlex.quote(str(folder))} && {command}"
