"""How many calls are timed together, back to back."""

import math

from ..device.driver import Series
from ..model.arch import Platform
from ..model.candidate import Target

# A pair of events adds some 2 us, and a small call takes 3. Several calls make that a small part.
_MOST_CALLS = 8
_BYTES_A_SERIES = 32 * 2**20
# Where one call in many makes the output of the others, a series must hold its share of those.
_BUFFERED_CALLS = (16, 160)


def calls_for(size: int, platform: Platform) -> int:
    return 1 if platform == "cpu" else min(_MOST_CALLS, max(1, _BYTES_A_SERIES // size))


def series_of(target: Target, size: int) -> Series:
    threads = target.config.threads * target.config.blocks
    buffered = threads * target.generator.buffered_bytes_per_thread
    least, most = _BUFFERED_CALLS
    # If the longest series cannot reach a refill, refills are too rare to count.
    if size < buffered < most * size:
        # Only a refill warms the whole state. Without one, a time depends on what ran before.
        period = buffered / size
        return Series(round(period * math.ceil(least / period)), warming_calls=math.ceil(period))
    return Series(calls_for(size, target.platform))
