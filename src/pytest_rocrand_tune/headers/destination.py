"""Where incumbents come from and choices go, and which values may go there."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..model.arch import platform_of
from ..model.config import Config
from ..model.errors import TuneError
from ..model.generator import Generator, Limit, Registry
from ..model.result import Kernels
from ..options.settings import Settings
from ..rocrand.layout import DEFAULTS, config_folder, header_name, tree_at, tree_of
from .merge import kernels_of
from .selector import parse_selector, read_current_config, read_default
from .syntax import read_source

PATCH = "changes.patch"

_ANY_GPU = Limit("a launch needs a block, of 1 to 1024 threads", most_threads=1024)


@dataclass(frozen=True)
class Destination:
    """The folders and files that `pytest --tune` or `rocrand-tune generate` publishes to."""

    generators: Registry
    headers: Path  # the folder that the new headers go into
    patch: Path | None = None
    existing: Path | None = None  # the folder of the headers that are merged into
    tree: Path | None = None  # rocRAND's root, from whose headers the patch starts
    in_place: bool = False
    kernels: Kernels = "rocrand"  # those that a run measures; stored results name their own
    compiler: str | None = None  # for the compile check

    @classmethod
    def of(
        cls, kernels: Kernels, generators: Registry, settings: Settings, tree: Path | None
    ) -> "Destination":
        """The destination of a pytest run."""
        existing = settings.existing
        if existing and not existing.is_dir():
            raise TuneError(f"--tune-existing: {existing} is not a folder.")
        if existing:
            folders = (existing, existing / "config", config_folder(existing))
            existing = next((x for x in folders if any(x.glob("*_config.hpp"))), existing)
        elif tree:
            existing = config_folder(tree)
        headers, patch = settings.output / "config", settings.output / PATCH
        return cls(generators, headers, patch, existing, tree, settings.in_place, kernels)

    def header(self, generator: str) -> Path:
        """Where the new header of the generator with this name goes."""
        return self.headers / header_name(self.generators[generator])

    @property
    def merges_into_output(self) -> bool:
        return self.existing is not None and self.existing.resolve() == self.headers.resolve()

    def current_config(self, generator: Generator, arch: str) -> dict[str, int]:
        """The header's values by lower-case name, less those that it leaves to the default."""
        return read_current_config(self.existing, generator, arch) if self.existing else {}

    def values_in_force(self, generator: Generator, arch: str) -> dict[str, int]:
        """The header's values, or where it has none the defaults. It is empty with no header."""
        if not self.existing or not (self.existing / header_name(generator)).exists():
            return {}
        default, folder = None, config_folder(self.tree) if self.tree else self.existing
        with suppress(TuneError):
            default = read_default(read_source(folder / DEFAULTS), generator)
        return (default or generator.default).as_dict() | _values(self.existing, generator, arch)

    def replaced_values(self, generator: Generator, arch: str) -> list[dict[str, int]]:
        """The values of each header that a choice changes: the one merged into, and the tree's."""
        folders = filter(None, [self.existing, self.tree and config_folder(self.tree)])
        return [_values(folder, generator, arch) for folder in folders]

    def broken_limits(
        self, generator: Generator, default: Config
    ) -> Iterator[tuple[str, Config, str]]:
        """Each architecture whose config in the header cannot work, that config, and a sentence."""
        if not self.existing or not (path := self.existing / header_name(generator)).exists():
            return
        values = parse_selector(read_source(path), generator).known_values()
        for arch in sorted({arch for _, arch in values}):
            threads = values.get(("threads", arch), default.threads)
            config = Config(threads, values.get(("blocks", arch), default.blocks))
            limits = (_ANY_GPU, *self.generators[generator.name].limits)
            if reason := next((x.reason for x in limits if not x.holds(config)), None):
                yield arch, config, f"{path} gives {arch} {config}, which breaks a limit: {reason}"

    def check_output(self) -> None:
        """Refuse an output folder through which a run would overwrite a tree's own headers."""
        if tree_holding(self.headers):
            raise TuneError(
                f"{self.headers.parent} holds rocRAND's own headers. Use --tune-in-place for that."
            )

    def check(self, arch: str, kernels: Kernels | None = None) -> None:
        """Refuse values that may not go here. A run asks before it measures anything."""
        kernels, theirs = kernels or self.kernels, self._kernels_merged_into()
        if kernels == "bundled" and (self.in_place or self.tree or "rocrand" in theirs):
            where = f" in {self.tree or self.existing}" if self.tree or self.existing else ""
            raise TuneError(
                f"Results from the bundled kernels cannot change rocRAND's headers{where}: they "
                "were measured on other code than rocRAND's. Tune its own kernels with "
                "--rocrand-src=DIR."
            )
        if kernels == "rocrand" and "bundled" in theirs:
            raise TuneError(
                f"The headers in {self.existing} hold values for the bundled kernels, which must "
                "not be mixed with values for rocRAND's. Merge into other headers."
            )
        if self.in_place and self.tree is None:
            raise TuneError("Writing in place needs a rocRAND tree: give --rocrand-src=DIR.")
        if self.in_place and platform_of(arch) != "amd":
            raise TuneError(
                f"Values for {arch} are for reading only and never enter a rocRAND tree, which "
                "has configs for AMD GPUs alone. They cannot be written in place."
            )

    def _kernels_merged_into(self) -> set[Kernels | None]:
        if self.existing is None:
            return set()
        found: set[Kernels | None] = {"rocrand"} if (self.existing / DEFAULTS).exists() else set()
        for path in self.existing.glob("*_config.hpp"):
            with suppress(TuneError):  # the merge reports a bad header
                found.add(kernels_of(read_source(path)))
        return found


def tree_holding(folder: Path) -> Path | None:
    """The tree whose config headers are in `folder`, even if its `config` is a link."""
    trees = filter(None, map(tree_at, folder.absolute().parents))
    linked = (x.resolve() for x in trees if config_folder(x).resolve() == folder.resolve())
    return tree_of(folder) or next(linked, None)


def _values(folder: Path, generator: Generator, arch: str) -> dict[str, int]:
    try:
        return read_current_config(folder, generator, arch)
    except TuneError:  # the merge reports a bad header
        return {}
