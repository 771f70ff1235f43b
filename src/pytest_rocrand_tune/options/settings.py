"""Holds the parsed options. They are checked against each other here, and not against a device."""

from collections import Counter
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from ..model.arch import ON_HOST, Platform, names_a_device
from ..model.errors import TuneError
from ..model.workload import size_name
from .values import Blocks


@dataclass(frozen=True, kw_only=True)
class Effort:
    """The size of the search space and the amount of timing, for one level of --tune-effort.

    A round times each workload once. A batch is a few rounds, and only their median is used.
    """

    threads: tuple[int, ...]
    blocks: tuple[int, ...]
    blocks_per_unit: tuple[int, ...]  # These are multiplied by the number of compute units.
    first_rounds: int  # Every config gets these.
    contender_rounds: int  # A config that is close to the best so far also gets these.
    semifinalists: int
    semifinal_batches: int
    finalists: int
    final_batches: int  # A finalist gets these in each of the first four processes.


# Three rounds are the fewest whose median ignores an outlier. On an H200, up to 21 configs of a
# generator are within 2% of its best, but only about three are within the noise of the first pass.
EFFORTS = {
    "quick": Effort(
        threads=(256, 512, 768, 1024),
        blocks=(128, 512),
        blocks_per_unit=(1, 2, 4, 8),
        first_rounds=3,
        contender_rounds=0,
        semifinalists=4,
        semifinal_batches=2,
        finalists=2,
        final_batches=2,
    ),
    "normal": Effort(
        # Each block size adds its own kernels to the builds. Tunings on an H100 and an H200 that
        # also tried 192, 384 and 640 threads recommended none of them.
        threads=(32, 64, 128, 256, 512, 768, 1024),
        blocks=(128, 256, 512, 1024, 2048),
        blocks_per_unit=(1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 32),
        first_rounds=3,
        contender_rounds=4,
        semifinalists=8,
        semifinal_batches=4,
        finalists=3,
        final_batches=3,
    ),
    "full": Effort(
        threads=(32, 64, 96, 128, 192, 256, 320, 384, 448, 512, 640, 768, 896, 1024),
        blocks=(64, 128, 256, 512, 1024, 2048, 4096),
        blocks_per_unit=(*range(1, 13), 14, 16, 20, 24, 32),
        first_rounds=5,
        contender_rounds=10,
        semifinalists=16,
        semifinal_batches=8,
        finalists=5,
        final_batches=8,
    ),
}


# "compare_code" is --compare-to with --compile-only.
Mode = Literal["tune", "validate_only", "compile_only", "compare_to", "compare_code", "generate"]


@dataclass(frozen=True)
class Settings:
    """The values of all options, which `definitions.py` describes.

    None or an empty tuple means that the option was not given, and the platform decides.
    """

    mode: Mode = "tune"
    compare_to: str | None = None
    compare_folder: Path | None = None  # This is `compare_to` resolved as a path.
    fail_slower: float = 3
    strict: bool = False
    arch: str | None = None  # This is the first of `targets`, without feature flags.
    targets: tuple[str, ...] = ()  # These are all that --arch names, with their feature flags.
    rocrand_src: Path | None = None
    rocrand_lib: Path | None = None
    compiler: str | None = None
    base_compiler: str | None = None
    emulate: bool = False
    kernels: Path | None = None
    output: Path = Path("tune-output")
    existing: Path | None = None
    in_place: bool = False
    threads: tuple[int, ...] = ()
    blocks: tuple[Blocks, ...] = ()
    param: tuple[tuple[str, tuple[int, ...]], ...] = ()
    space: str = "wide"
    ignore_limits: bool = False
    size: tuple[int, ...] = ()
    weight: tuple[tuple[str | int, float], ...] = ()
    poisson_lambda: float | None = None
    effort: str = "normal"
    strategy: str = "exhaustive"
    max_fevals: int | None = None
    seed: int = 0
    quasi: bool = False
    allow_change: tuple[str, ...] = ()
    exclude_default_config: bool = False
    replay: Path | None = None
    device: int | None = None
    timeout: float | None = None
    build_timeout: float = 1800
    fresh: bool = False
    max_regression: float = 3
    min_gpu_temp: float | None = None
    max_gpu_temp: float = 85
    max_warming_secs: float = 60
    max_cooling_secs: float = 60

    def __post_init__(self) -> None:
        self._check_for_repeats()
        self._check_combinations()

    @property
    def only_compiles(self) -> bool:
        """Return True if the run executes no kernel."""
        return self.mode in ("compile_only", "compare_code")

    def is_thorough_on(self, platform: Platform) -> bool:
        """Return True if the run includes the checks that would take minutes on a CPU."""
        return platform not in ON_HOST or self.effort == "full"

    def as_json(self) -> dict[str, Any]:
        """Return the settings in the form in which a result stores them."""
        stored = {}
        for field in fields(self):
            value = getattr(self, field.name)
            stored[field.name] = str(value) if isinstance(value, Path) else value
        return stored | {
            "threads": list(self.threads),
            "targets": list(self.targets),
            "allow_change": list(self.allow_change),
            "sizes": list(self.size),
            "weight": {str(name): weight for name, weight in self.weight},
            "blocks": [str(blocks) for blocks in self.blocks],
            "param": {name: list(numbers) for name, numbers in self.param},
        }

    def _check_for_repeats(self) -> None:
        for parameter, count in Counter(name.lower() for name, _ in self.param).items():
            if count > 1:
                raise TuneError(
                    f"--tune-param names {parameter} twice. Names that differ only in letter case "
                    "would get the same function in a header."
                )
        for weighted, count in Counter(name for name, _ in self.weight).items():
            if count > 1:
                name = weighted if isinstance(weighted, str) else size_name(weighted)
                raise TuneError(f"--tune-weight names {name} twice.")

    def _check_combinations(self) -> None:
        """Refuse options that contradict each other or the mode."""
        for flag, given in (("--tune-replay", self.replay), ("--tune-in-place", self.in_place)):
            if given and self.mode != "tune":
                raise TuneError(f"{flag} works only with --tune.")
        if not self.only_compiles and len(self.targets) > 1:
            raise TuneError("--arch takes a list only with --compile-only.")
        if not self.only_compiles and self.arch and not names_a_device(self.arch):
            raise TuneError(
                f"{self.arch} is a compiler target and not a device, so it works only with "
                "--compile-only."
            )
        if self.replay and self.in_place:
            raise TuneError(
                "--tune-replay measures nothing, so it cannot be used with --tune-in-place."
            )
        if self.base_compiler and not self.compare_to:
            raise TuneError(
                "--tune-base-compiler works only with --compare-to, as in --compare-to=HEAD."
            )
        if self.rocrand_lib and self.mode == "tune":
            raise TuneError(
                "--tune needs rocRAND's source, but --rocrand-lib names a built library. Use "
                "--rocrand-lib with --validate-only, --compare-to or --compile-only."
            )
        if self.emulate and self.mode == "tune":
            raise TuneError(
                "--tune needs real times, which the emulator cannot give. Use --tune-emulate with "
                "--validate-only or --compare-to."
            )
        if self.emulate and self.only_compiles:
            raise TuneError(
                "--compile-only runs nothing, so it cannot be used with --tune-emulate."
            )
        if self.emulate and not self.arch:
            raise TuneError("--tune-emulate needs the GPU to emulate, as in --arch=gfx942.")
