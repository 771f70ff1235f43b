"""The presets of --tune-effort."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    """A round launches each case once. A batch is a few rounds, of which the median counts."""

    threads: tuple[int, ...]
    blocks: tuple[int, ...]
    blocks_per_unit: tuple[int, ...]
    first_rounds: int  # for every config
    contender_rounds: int  # more, for a config that is close to the best so far
    semifinalists: int
    semifinal_batches: int
    finalists: int
    final_batches: int


_THREADS = (32, 64, 128, 192, 256, 384, 512, 768, 1024)
_BLOCKS = (128, 256, 512, 1024, 2048)

# Three rounds are the fewest whose median ignores an outlier. On an H200 up to 21 configs of a
# generator lie within 2% of its best, but only about three within the noise of a first pass.
EFFORTS = {
    "quick": Effort((256, 512, 768, 1024), (128, 512), (1, 2, 4, 8), 3, 0, 4, 2, 2, 6),
    "normal": Effort(_THREADS, _BLOCKS, (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 32), 3, 4, 8, 4, 3, 12),
    "full": Effort(
        (*_THREADS, 96, 320, 448, 640, 896),
        (*_BLOCKS, 64, 4096),
        (*range(1, 13), 14, 16, 20, 24, 32),
        *(5, 10, 16, 8, 5, 30),
    ),
}
