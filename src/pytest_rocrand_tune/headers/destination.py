"""Says which headers a run reads and writes, and refuses values that must not go into them."""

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

_LIMIT_OF_ANY_GPU = Limit(
    "a launch needs at least one block, with 1 to 1024 threads", most_threads=1024
)


@dataclass(frozen=True)
class Destination:
    """The folders and files that `pytest --tune` or `rocrand-tune generate` reads and writes."""

    generators: Registry
    headers: Path  # The new headers are written into this folder.
    patch: Path | None = None
    existing: Path | None = None  # The headers in this folder hold the current configs.
    tree: Path | None = None  # The patch applies to this rocRAND tree.
    in_place: bool = False
    kernels: Kernels = "rocrand"  # A run measures these. A stored result names its own.
    compiler: str | None = None  # This compiles each header before it is written.

    @classmethod
    def of(
        cls, kernels: Kernels, generators: Registry, settings: Settings, tree: Path | None
    ) -> "Destination":
        """Return the destination of a pytest run."""
        existing = None
        if settings.existing:
            existing = _find_headers(settings.existing)
        elif tree:
            existing = config_folder(tree)
        return cls(
            generators,
            headers=settings.output / "config",
            patch=settings.output / PATCH,
            existing=existing,
            tree=tree,
            in_place=settings.in_place,
            kernels=kernels,
        )

    def header(self, generator: str) -> Path:
        """Return the path of the new header for the generator with this name."""
        return self.headers / header_name(self.generators[generator])

    @property
    def merges_into_output(self) -> bool:
        """Return True if the new headers replace the very files that they are merged into."""
        return self.existing is not None and self.existing.resolve() == self.headers.resolve()

    def current_config(self, generator: Generator, arch: str) -> dict[str, int]:
        """Return the values that the existing header sets for `arch`, by lower-case name."""
        return read_current_config(self.existing, generator, arch) if self.existing else {}

    def effective_values(self, generator: Generator, arch: str) -> dict[str, int]:
        """Return the existing header's values, with the default for each that it does not set.

        The result is empty if there is no header.
        """
        if not self.existing or not (self.existing / header_name(generator)).exists():
            return {}
        defaults_folder = config_folder(self.tree) if self.tree else self.existing
        default = generator.default
        with suppress(TuneError):
            default = read_default(read_source(defaults_folder / DEFAULTS), generator) or default
        return default.as_dict() | _values_if_readable(self.existing, generator, arch)

    def replaced_values(self, generator: Generator, arch: str) -> list[dict[str, int]]:
        """Return the values that a new config replaces, in the existing header and the tree's."""
        folders = [self.existing] if self.existing else []
        if self.tree:
            folders.append(config_folder(self.tree))
        return [_values_if_readable(folder, generator, arch) for folder in folders]

    def broken_limits(
        self, generator: Generator, default: Config
    ) -> Iterator[tuple[str, Config, str]]:
        """Yield the architecture, config and message for each header entry that cannot work."""
        if not self.existing:
            return
        path = self.existing / header_name(generator)
        if not path.exists():
            return
        values = parse_selector(read_source(path), generator).known_values()
        limits = (_LIMIT_OF_ANY_GPU, *self.generators[generator.name].limits)
        for arch in sorted({arch for _, arch in values}):
            threads = values.get(("threads", arch), default.threads)
            blocks = values.get(("blocks", arch), default.blocks)
            config = Config(threads, blocks)
            reason = next((limit.reason for limit in limits if not limit.holds(config)), None)
            if reason:
                yield arch, config, f"{path} gives {arch} {config}, which breaks a limit: {reason}"

    def check_output(self) -> None:
        """Refuse an output folder through which a run would overwrite a tree's own headers."""
        if tree_holding(self.headers):
            raise TuneError(
                f"the output folder {self.headers.parent} holds rocRAND's own headers. Choose "
                "another folder, and add --tune-in-place if you want to change them."
            )

    def check(self, arch: str, kernels: Kernels | None = None) -> None:
        """Refuse values that must not be written here. A run calls this before it measures."""
        kernels = kernels or self.kernels
        existing_kernels = self._kernels_of_existing_headers()
        if kernels == "bundled" and (self.in_place or self.tree or "rocrand" in existing_kernels):
            folder = self.tree or self.existing
            where = f" in {folder}" if folder else ""
            raise TuneError(
                f"Results from the bundled kernels cannot change rocRAND's headers{where}, because "
                "they were not measured on rocRAND's code. Tune rocRAND's own kernels with "
                "--rocrand-src=DIR."
            )
        if kernels == "rocrand" and "bundled" in existing_kernels:
            raise TuneError(
                f"The headers in {self.existing} hold values for the bundled kernels, which must "
                "not be mixed with values for rocRAND's kernels. Merge into other headers."
            )
        if self.in_place and self.tree is None:
            raise TuneError("Writing in place needs a rocRAND tree. Give --rocrand-src=DIR.")
        if self.in_place and platform_of(arch) != "amd":
            raise TuneError(
                f"Values for {arch} are for reference only and cannot be written in place, because "
                "rocRAND has configs only for AMD GPUs."
            )

    def _kernels_of_existing_headers(self) -> set[Kernels | None]:
        """Return whose kernels the existing headers are for. None stands for unknown ones."""
        kernels: set[Kernels | None] = set()
        if self.existing is None:
            return kernels
        if (self.existing / DEFAULTS).exists():
            kernels.add("rocrand")
        for path in self.existing.glob("*_config.hpp"):
            with suppress(TuneError):  # The merge will report a bad header.
                kernels.add(kernels_of(read_source(path)))
        return kernels


def tree_holding(folder: Path) -> Path | None:
    """Return the rocRAND tree whose config headers are in `folder`, even through a link."""
    if tree := tree_of(folder):
        return tree
    for parent in folder.absolute().parents:
        tree = tree_at(parent)
        if tree and config_folder(tree).resolve() == folder.resolve():
            return tree.resolve()
    return None


def _find_headers(given: Path) -> Path:
    """Return the folder of headers that --tune-existing means. It may name a parent of it."""
    if not given.is_dir():
        raise TuneError(f"--tune-existing: {given} is not a folder.")
    for folder in (given, given / "config", config_folder(given)):
        if any(folder.glob("*_config.hpp")):
            return folder
    return given


def _values_if_readable(folder: Path, generator: Generator, arch: str) -> dict[str, int]:
    try:
        return read_current_config(folder, generator, arch)
    except TuneError:  # The merge will report a bad header.
        return {}
