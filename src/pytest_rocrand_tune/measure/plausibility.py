"""Times that cannot be true."""

import math
import statistics
from collections.abc import Sequence

from ..model.workload import Times


def time_fault(samples: Sequence[float], size: int, bytes_per_ms: float) -> str | None:
    """Why these cannot be the times of a call that wrote `size` bytes, if they cannot."""
    if impossible := [ms for ms in samples if not 0 < ms < math.inf]:
        return f"a launch was timed at {impossible[0]:g} ms"
    if (rate := size / statistics.median(samples)) > bytes_per_ms:
        return (
            f"the time implies {rate / 1e6:.0f} GB/s, and this device cannot write more than "
            f"{bytes_per_ms / 1e6:.0f} GB/s"
        )
    return None


def clock_is_stuck(times: Sequence[Times]) -> bool:
    """Two single times can agree by chance, since device clocks tick coarsely; more cannot."""
    return (len(times) - 1) * len(times[0] if times else ()) >= 2 and all(
        other == times[0] for other in times
    )
