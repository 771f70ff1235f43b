"""The headers that a run takes its incumbents from and gives its choices to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ....model.config import Config
from ....model.errors import TuneError
from ....model.generator import Generator, Limit, Registry
from ....model.result import Kernels, Result
from ....options.settings import Settings
from ..layout import config_folder, header_name
from .publish import Publication, publish
from .selector import parse_selector, read_incumbent
from .syntax import read_source
from .target import check_target, tree_holding

_ANY_GPU = Limit("a launch needs a block, of 1 to 1024 threads", most_threads=1024)


@dataclass(frozen=True)
class Destination:
    kernels: Kernels
    generators: Registry
    output: Path
    existing: Path | None
    tree: Path | None
    in_place: bool

    @classmethod
    def of(
        cls, kernels: Kernels, generators: Registry, settings: Settings, tree: Path | None
    ) -> "Destination":
        existing = settings.existing
        if existing and not existing.is_dir():
            raise TuneError(f"--tune-existing: {existing} is not a folder.")
        if existing:
            folders = (existing, existing / "config", config_folder(existing))
            existing = next((x for x in folders if any(x.glob("*_config.hpp"))), existing)
        elif tree:
            existing = config_folder(tree)
        return cls(kernels, generators, settings.output, existing, tree, settings.in_place)

    def incumbent(self, generator: Generator, arch: str) -> dict[str, int]:
        """By lower-case name, less the values that the header leaves to the default."""
        return read_incumbent(self.existing, generator, arch) if self.existing else {}

    def broken_limits(
        self, generator: Generator, default: Config
    ) -> Iterator[tuple[str, Config, str]]:
        """For each architecture whose values in the header cannot work."""
        path = self.existing / header_name(generator) if self.existing else None
        values = (
            parse_selector(read_source(path), generator).known_values()
            if path and path.exists()
            else {}
        )
        for arch in sorted({arch for _, arch in values}):
            threads = values.get(("threads", arch), default.threads)
            config = Config(threads, values.get(("blocks", arch), default.blocks))
            limits = (_ANY_GPU, *self.generators[generator.name].limits)
            if reason := next((x.reason for x in limits if not x.holds(config)), None):
                text = f"{path} gives {arch} {config}, which breaks a limit: {reason}"
                yield arch, config, text

    def header(self, generator: str) -> Path:
        return self.output / "config" / header_name(self.generators[generator])

    def check_output(self) -> None:
        if tree_holding(self.output / "config"):
            raise TuneError(
                f"{self.output} holds rocRAND's own headers. Use --tune-in-place for that."
            )

    def check(self, arch: str) -> None:
        check_target(
            self.kernels, arch, existing=self.existing, tree=self.tree, in_place=self.in_place
        )

    def publish(self, results: Sequence[Result]) -> Publication:
        return publish(
            results,
            self.generators,
            headers_dir=self.output / "config",
            patch_path=self.output / "changes.patch",
            existing=self.existing,
            tree=self.tree,
            in_place=self.in_place,
        )
