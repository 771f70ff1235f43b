"""Defines a generator's search space: its axes, and the restrictions on their product."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from ..model.config import Config
from ..model.errors import TuneError
from ..model.generator import Generator
from ..options.settings import EFFORTS, Settings
from ..platforms.device import Device

MAX_CONFIGS = 20_000  # The results of more would exceed the size limit of a results file.
# The checks hold a few hundred bytes for each thread, and index them with 32 bits.
MAX_TOTAL_THREADS = 2**24

_UPSTREAM_BLOCKS = (128, 256, 512, 1024, 2048)
_UPSTREAM_BLOCKS_PER_UNIT = (4, 5, 8, 10, 16, 32)
_MAX_PRESET_BLOCKS = 4096
_MIN_TOTAL_THREADS = 32_768  # fewer cannot keep a large GPU busy
# NVIDIA's limit on resident blocks leaves half of a compute unit idle with blocks of one warp.
_MIN_NVIDIA_THREADS = 64

# A generator that needs a long build for every config gets a smaller space.
_PER_BUILD_THREADS = (64, 128, 256, 512, 1024)
_PER_BUILD_BLOCKS_PER_UNIT = (1, 2, 4, 8)
_FULL_BLOCKS_PER_UNIT = (3, 6)  # --tune-effort=full adds these.

# The CPU runs a block's threads one after another, so their number matters little, and each
# further thread count would cost a build.
_CPU_THREADS = (64, 256)
_CPU_BLOCKS = (16, 64)
_CPU_BLOCKS_PER_UNIT = (1, 4)


@dataclass(frozen=True)
class Space:
    """The values to try on each axis, and a rule that excludes some of their combinations."""

    threads: tuple[int, ...]
    blocks: tuple[int, ...]
    parameters: tuple[tuple[str, tuple[int, ...]], ...]  # sorted by name
    objection: Callable[[Config], str | None]  # returns why a config is excluded, or None

    def __post_init__(self) -> None:
        axes = (self.threads, self.blocks, *(values for _, values in self.parameters))
        if (size := math.prod(map(len, axes))) > MAX_CONFIGS:
            raise TuneError(f"the search space has {size} configs; the limit is {MAX_CONFIGS}.")

    def only(self, configs: Collection[Config]) -> "Space":
        """Return this space restricted to `configs`."""
        reason = "the pre-screen ruled it out"
        return replace(self, objection=lambda config: None if config in configs else reason)

    def why_empty(self) -> str:
        """List the distinct reasons for which configs are excluded from this space."""
        parameters = tuple((name, values[0]) for name, values in self.parameters)
        configs = (
            Config(threads, blocks, parameters)
            for threads in self.threads
            for blocks in self.blocks
        )
        return "; ".join(dict.fromkeys(filter(None, map(self.objection, configs))))


def make_space(generator: Generator, device: Device, settings: Settings) -> Space:
    """Return the preset search space, with any axes that the user named in its place."""
    threads, blocks, min_total = _preset(generator, device, settings)
    if settings.threads or settings.blocks:
        min_total = 0  # A small launch that the user asked for is not excluded.
    named_blocks = {named.on(device.compute_units) for named in settings.blocks}

    def objection(config: Config) -> str | None:
        total = config.threads * config.blocks
        if config.threads > device.max_threads:
            return f"the device allows at most {device.max_threads} threads in a block"
        if not min_total <= total <= MAX_TOTAL_THREADS:
            return f"threads x blocks must be from {max(1, min_total)} to {MAX_TOTAL_THREADS}"
        return None if settings.ignore_limits else generator.broken_limit(config)

    return Space(
        tuple(sorted(settings.threads or threads)),
        tuple(sorted(named_blocks or blocks)),
        tuple(sorted(settings.param)),
        objection,
    )


def _preset(
    generator: Generator, device: Device, settings: Settings
) -> tuple[set[int], set[int], int]:
    """Return the preset thread counts, block counts, and the minimum of their product."""
    effort, units = EFFORTS[settings.effort], device.compute_units

    def per_unit(factors: tuple[int, ...], minimum: int = 1) -> set[int]:
        return {
            factor * units for factor in factors if minimum <= factor * units <= _MAX_PRESET_BLOCKS
        }

    if settings.space == "upstream":
        blocks = {*_UPSTREAM_BLOCKS, *per_unit(_UPSTREAM_BLOCKS_PER_UNIT, minimum=128)}
        return set(generator.upstream_threads), blocks, _MIN_TOTAL_THREADS
    if device.platform == "cpu":
        return set(_CPU_THREADS), {*_CPU_BLOCKS, *per_unit(_CPU_BLOCKS_PER_UNIT)}, 0
    threads, blocks = effort.threads, {*effort.blocks, *per_unit(effort.blocks_per_unit)}
    if generator.blocks_at_compile_time:
        threads = tuple(number for number in _PER_BUILD_THREADS if number in effort.threads)
        is_full = settings.effort == "full"
        blocks = per_unit(_PER_BUILD_BLOCKS_PER_UNIT + (_FULL_BLOCKS_PER_UNIT if is_full else ()))
    if device.platform == "nvidia":
        threads = tuple(number for number in threads if number >= _MIN_NVIDIA_THREADS)
    wave_multiples = {number for number in threads if number % device.wave_size == 0}
    return wave_multiples, blocks, min(_MIN_TOTAL_THREADS, 256 * units)
