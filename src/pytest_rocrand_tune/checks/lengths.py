"""That a long call writes all of its buffer, and no more."""

from ..device.driver import FIRST_POISON, Driver
from ..device.library import Instance
from ..model.case import Request
from ..model.result import Check
from ..model.workload import Workload
from . import structure
from .twins import GUARD_BYTES

_PAST_32_BITS = 2**32 + 4099


def check_long_call(driver: Driver, instance: Instance, request: Request) -> list[Check]:
    """More than 2^32 values, if the device has the memory."""
    workload = Workload(request, _PAST_32_BITS * request.case.value_bytes)
    if not driver.fits(workload.size):
        return []
    try:
        checks = check_whole_call(driver, instance, workload, buffer="long")
    finally:
        driver.release("long")
    wrong = [check for check in checks if check["verdict"] == "fail"]
    seen = "a call of more than 2^32 values is wrong: " + "; ".join(x["seen"] for x in wrong)
    return [structure.exact("long_call", len(wrong), seen, "all of more than 2^32 values written")]


def check_whole_call(
    driver: Driver, instance: Instance, workload: Workload, buffer: str = "timed"
) -> list[Check]:
    """With one generator, and so only in words of 8 bytes."""
    request, count, size = workload.request, workload.count, workload.bytes
    end = -(-size // 8) * 8
    output = driver.buffer(buffer, end + GUARD_BYTES)
    driver.fill(output, FIRST_POISON, end + GUARD_BYTES)
    instance.generate(request, output, count)
    unwritten = driver.find_poison(output, size)
    damaged = GUARD_BYTES - 8 * driver.find_poison(output + end, GUARD_BYTES).total
    call = f"a call for {count} values"
    return [
        structure.exact(
            "written",
            unwritten.total,
            f"{8 * unwritten.total} bytes not written, from byte {8 * unwritten.first}, in {call}",
            "every element written",
        ),
        structure.exact(
            "bounds",
            damaged,
            f"memory past the end of the buffer was changed by {call}",
            "nothing written outside the buffer",
        ),
    ]
