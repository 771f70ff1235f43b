"""The presets of --tune-effort."""

from dataclasses import dataclass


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
    final_batches: int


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
        final_batches=6,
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
        final_batches=12,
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
        final_batches=30,
    ),
}
