"""The parent's side of the worker. A crash or a hang costs one request and a new process."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, cast

from ..checks.requests import Scope
from ..model.candidate import Target
from ..model.case import Case
from ..model.errors import TuneError
from ..model.result import Check, Status
from ..model.workload import Rounds, Workload
from ..platforms.device import Device
from ..platforms.discovery import device_lock

_START_SECONDS = 300
# HIP does not report AMD's Infinity Cache, of which the largest has this size.
_AMD_FLUSH_BYTES = 256 * 2**20


class VariantError(Exception):
    """Something that rules one config out."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status: Status = status


def flush_bytes(device: Device) -> int:
    """How much to write before a large timed call so that the cache holds none of its data."""
    if device.platform == "cpu":
        # A server's cache is shared by cores that we do not have, and flushing it would take
        # longer than the launch.
        return min(max(device.cache_bytes, 2**23), 2**25)
    least = _AMD_FLUSH_BYTES if device.platform == "amd" else 2**25
    return max(least, 2 * device.cache_bytes)


class Worker:
    """See service.py for what each request does."""

    def __init__(self, device: Device, driver: Callable[[], Path], timeout: float) -> None:
        """`driver` waits for the driver's library; no process starts before a request."""
        self._device, self._driver, self._timeout = device, driver, timeout
        self._process: subprocess.Popen[bytes] | None = None
        self._connection: Connection

    @property
    def pids(self) -> list[int]:
        return [self._process.pid] if self._process else []

    def screen(
        self, target: Target, workloads: Sequence[Workload], seed: int
    ) -> tuple[Case, list[Check]] | None:
        failure = self._call("screen", target, workloads, seed)
        self._distrust_after(failure[1] if failure else [])
        return cast("tuple[Case, list[Check]] | None", failure)

    def validate(self, target: Target, case: Case, scope: Scope) -> list[Check]:
        checks: list[Check] = self._call("validate", target, case, scope)
        self._distrust_after(checks)
        return checks

    def check_reference(
        self, target: Target, case: Case, scope: Scope, *, with_sample: bool
    ) -> tuple[list[Check], str]:
        checks, digest = self._call("check_reference", target, case, scope, with_sample)
        self._distrust_after(checks)
        return checks, digest

    def first_difference(self, one: Target, other: Target, cases: Sequence[Case]) -> Case | None:
        return cast("Case | None", self._call("first_difference", one, other, cases))

    def compare_outputs(
        self, base: Target, change: Target, timed: Sequence[Workload], seed: int
    ) -> Check | None:
        found: Check | None = self._call("compare_outputs", base, change, timed, seed, variants=2)
        self._distrust_after([found] if found else [])
        return found

    def time(
        self, targets: Sequence[Target], workloads: Sequence[Workload], rounds: int
    ) -> list[Rounds]:
        request = ("time", targets, workloads, rounds)
        return cast("list[Rounds]", self._call(*request, variants=len(targets), is_timed=True))

    def bandwidth(self, size: int) -> float:
        return float(self._call("bandwidth", size, is_timed=True))

    def fits(self, size: int) -> bool:
        return bool(self._call("fits", size))

    def cost(self, target: Target, tries: int) -> tuple[float, int]:
        return cast("tuple[float, int]", self._call("cost", target, tries, is_timed=True))

    def heat(self, launches: int = 300) -> None:
        self._call("heat", launches)

    def forget(self) -> None:
        if self._process:
            self._call("forget")

    def close(self) -> None:
        if self._process:
            self._process.kill()
            with suppress(subprocess.TimeoutExpired):  # a hung GPU can hold it in the driver
                self._process.wait(30)
            self._connection.close()
            self._log.close()
        self._process = None

    def _distrust_after(self, checks: list[Check]) -> None:
        """A kernel that wrote outside its buffer may have damaged anything in the process."""
        if any(x["name"] in ("bounds", "long_call") and x["verdict"] == "fail" for x in checks):
            self.close()

    def _call(self, method: str, *arguments: Any, variants: int = 1, is_timed: bool = False) -> Any:
        driver = self._driver()  # outside the lock, which its compiler may need
        with device_lock(self._device, shared=not is_timed):
            if self._process is None:
                self._start(driver)
            return self._exchange(method, arguments, self._timeout * variants)

    def _start(self, driver: Path) -> None:
        self._connection, theirs = Pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the process
        with theirs:
            descriptor = theirs.fileno()
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    f"{__package__}.main",
                    f"{descriptor}",
                    f"{os.getpid()}",
                ],
                env={
                    **os.environ,
                    "OPENBLAS_NUM_THREADS": "1",
                    "HSA_DISABLE_COREDUMP_ON_EXCEPTION": "1",
                },
                pass_fds=[descriptor],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                process_group=0,  # Ctrl-C is for the parent, and must not look like a crash
            )
        opening = (driver, self._device, flush_bytes(self._device))
        try:
            self._exchange("open", opening, _START_SECONDS)
        except VariantError as error:
            raise TuneError(f"the worker cannot start on {self._device.name}: {error}") from error

    def _exchange(self, method: str, arguments: Sequence[Any], timeout: float) -> Any:
        try:
            self._connection.send((method, arguments))
            if not self._connection.poll(timeout):
                raise VariantError("timeout", f"no answer within {timeout:g} s (--tune-timeout)")
            outcome, answer = self._connection.recv()
            if outcome == "device":
                raise VariantError("launch_error", answer)
            if outcome == "bug":
                raise RuntimeError(f"the worker failed:\n{answer}")
        except (EOFError, ConnectionError) as error:
            reason = self._cause_of_death()
            self.close()
            raise VariantError("crash", reason) from error
        except BaseException:
            self.close()  # a GPU's errors are sticky, and an interrupted exchange is out of step
            raise
        return answer

    def _cause_of_death(self) -> str:
        assert self._process
        status = self._process.wait()
        cause = f"exited with status {status}"
        if status < 0:
            cause = f"was killed by signal {-status} ({signal.strsignal(-status)})"
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 400))
        last_words = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"the worker {cause}", *last_words])
