"""What the user asked for, parsed but not yet held against the machine."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from ..model.arch import ON_HOST, Platform, names_a_device
from ..model.errors import TuneError
from ..model.workload import size_name
from .values import Blocks


@dataclass(frozen=True, kw_only=True)
class Effort:
    """A round times each workload once. A batch is a few rounds, of which the median counts."""

    threads: tuple[int, ...]
    blocks: tuple[int, ...]
    blocks_per_unit: tuple[int, ...]
    first_rounds: int  # for every config
    contender_rounds: int  # more, for a config that is close to the best so far
    semifinalists: int
    semifinal_batches: int
    finalists: int
    final_batches: int  # in each of the first four processes


# Three rounds are the fewest whose median ignores an outlier. On an H200 up to 21 configs of a
# generator lie within 2% of its best, but only about three within the noise of a first pass.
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
        threads=(32, 64, 128, 192, 256, 384, 512, 640, 768, 1024),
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
    """definitions.py describes each field. None leaves the choice to the platform."""

    mode: Mode = "tune"
    compare_to: str | None = None
    compare_folder: Path | None = None  # where `compare_to` leads if it is a path
    fail_slower: float = 3
    arch: str | None = None
    targets: tuple[str, ...] = ()  # all that --arch names, with feature flags; `arch` is the first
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
        names = [name.lower() for name, _ in self.param]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise TuneError(f"--tune-param names {twice} twice; a header ignores letter case.")
        weighed = [name for name, _ in self.weight]
        if again := next((name for name in weighed if weighed.count(name) > 1), None):
            name = again if isinstance(again, str) else size_name(again)
            raise TuneError(f"--tune-weight names {name} twice.")
        for flag, given in (("--tune-replay", self.replay), ("--tune-in-place", self.in_place)):
            if given and self.mode != "tune":
                raise TuneError(f"{flag} works only with --tune.")
        if not self.only_compiles and len(self.targets) > 1:
            raise TuneError("--arch takes a list only with --compile-only.")
        if not self.only_compiles and self.arch and not names_a_device(self.arch):
            raise TuneError(f"no device is a {self.arch}, so it works only with --compile-only.")
        if self.replay and self.in_place:
            raise TuneError("--tune-replay measures nothing, so it cannot write in place.")
        if self.base_compiler and not self.compare_to:
            raise TuneError(
                "--tune-base-compiler works only with --compare-to, as in --compare-to=HEAD."
            )
        if self.rocrand_lib and self.mode == "tune":
            raise TuneError(
                "--tune needs rocRAND's source, and --rocrand-lib names a built library. Use it "
                "with --validate-only, --compare-to or --compile-only."
            )
        if self.emulate and self.mode == "tune":
            raise TuneError(
                "--tune needs real times, and --tune-emulate gives none. Use it with "
                "--validate-only or --compare-to."
            )
        if self.emulate and self.only_compiles:
            raise TuneError("--compile-only runs nothing, so --tune-emulate has no use with it.")
        if self.emulate and not self.arch:
            raise TuneError("--tune-emulate needs the GPU to emulate, as in --arch=gfx942.")

    @property
    def only_compiles(self) -> bool:
        return self.mode in ("compile_only", "compare_code")

    def is_thorough_on(self, platform: Platform) -> bool:
        """Whether to make the checks too that take a CPU minutes."""
        return platform not in ON_HOST or self.effort == "full"

    def as_json(self) -> dict[str, Any]:
        plain = {field.name: getattr(self, field.name) for field in fields(self)}
        plain |= {name: str(value) for name, value in plain.items() if isinstance(value, Path)}
        return plain | {
            "threads": list(self.threads),
            "targets": list(self.targets),
            "allow_change": list(self.allow_change),
            "sizes": list(self.size),
            "weight": {str(name): weight for name, weight in self.weight},
            "blocks": [str(blocks) for blocks in self.blocks],
            "param": {name: list(numbers) for name, numbers in self.param},
        }
