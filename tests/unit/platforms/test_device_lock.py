"""Only one process times on a device, and workers take the devices in turn."""

import getpass
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from support.generator_runs import SimulatedRun
from support.runs import wait_for

from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.platforms import device
from pytest_rocrand_tune.platforms.cpu import find_devices
from pytest_rocrand_tune.platforms.device import Device
from pytest_rocrand_tune.run.planning import make_plan
from pytest_rocrand_tune.subjects.bundled import Bundled
from pytest_rocrand_tune.worker.client import Worker
from pytest_rocrand_tune.worker.service import Service

HOLD = """
import fcntl, sys
fcntl.flock(file := open(sys.argv[1], "w"), getattr(fcntl, sys.argv[2]))
print(flush=True)
sys.stdin.read()
"""
TRY_TO_SHARE = """
import fcntl, sys
fcntl.flock(open(sys.argv[1]), fcntl.LOCK_SH | fcntl.LOCK_NB)
"""


@pytest.mark.parametrize("excludes", [True, False])
def test_only_timing_excludes_other_processes(monkeypatch, tmp_path, excludes):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    refused = []

    def exchange(*_):
        (lock,) = tmp_path.glob("*.lock")
        other = subprocess.run([sys.executable, "-c", TRY_TO_SHARE, lock], capture_output=True)
        refused.append(b"BlockingIOError" in other.stderr)
        return []

    worker = Worker(find_devices()[0], Path, 1)
    monkeypatch.setattr(worker, "_ask", exchange)
    worker.call(Service.time, is_timed=excludes)([], [], 1)
    worker.close()
    assert refused == [excludes]


@pytest.mark.parametrize(
    ("kind", "count", "others"),
    [("LOCK_EX", 1, ") holds"), ("LOCK_SH", 3, "), with 2 more, holds")],
)
def test_a_wait_names_one_holder_and_counts_the_others(monkeypatch, tmp_path, kind, count, others):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("pytest_rocrand_tune.platforms.device._SILENT_SECONDS", 0.05)
    messages = []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", HOLD, tmp_path / "rocrand-tune-cpu.lock", kind]
    with ExitStack() as stack:
        holders = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(count)]
        for holder in holders:
            holder.stdout.readline()

        def on_wait(text):
            messages.append(text)
            for holder in holders:
                holder.stdin.close()

        with device.device_lock(find_devices()[0], on_wait, shared=kind == "LOCK_EX"):
            first = min(holder.pid for holder in holders)
            assert f"process {first} of {getpass.getuser()} ({sys.executable}" in messages[0]
            assert others in messages[0]


def test_a_run_that_waits_to_time_goes_before_a_later_run_that_only_checks(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (cpu,) = find_devices()
    order = []

    def use(purpose):
        with device.device_lock(cpu, print, shared=purpose == "check"):
            order.append(purpose)

    def count_waiting():
        inodes = [f":{path.stat().st_ino} " for path in tmp_path.iterdir()]
        lines = Path("/proc/locks").read_text().splitlines()
        return sum("->" in line and any(inode in line for inode in inodes) for line in lines)

    with ThreadPoolExecutor() as threads, device.device_lock(cpu, print, shared=True):
        threads.submit(use, "time")
        wait_for(lambda: count_waiting() == 1)
        threads.submit(use, "check")
        wait_for(lambda: order or count_waiting() == 2)
    assert order == ["time", "check"]


def test_a_wait_for_the_device_is_not_counted_as_measuring(monkeypatch, tmp_path):
    clock = [0.0]

    @contextmanager
    def slow_lock(*_, shared):
        clock[0] += 100
        yield

    def measure(*_):
        clock[0] += 2

    run = SimulatedRun(speed=None)
    run.worker = Worker(find_devices()[0], Path, 1)
    monkeypatch.setattr("time.perf_counter", lambda: clock[0])
    monkeypatch.setattr("pytest_rocrand_tune.worker.client.device_lock", slow_lock)
    monkeypatch.setattr(run.worker, "_ask", measure)
    with run.phase("timing"):
        run.worker.call(Service.time, is_timed=True)([], [], 1)
    run.worker.close()
    assert run.seconds == {"timing": 2}


def test_every_user_can_open_the_lock_whatever_the_umask(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    before = os.umask(0o077)
    try:
        with device.device_lock(find_devices()[0], print, shared=False):
            assert [file.stat().st_mode & 0o777 for file in tmp_path.iterdir()] == [0o644] * 2
    finally:
        os.umask(before)


def test_workers_are_spread_over_the_devices_of_one_architecture(monkeypatch):
    archs = ["gfx90a", "gfx942", "gfx942"]
    gpus = [Device(arch, "card", index, 304, 64, 1024, 0, "") for index, arch in enumerate(archs)]
    monkeypatch.setitem(
        sys.modules["pytest_rocrand_tune.platforms.discovery"]._FINDERS, "amd", lambda: gpus
    )
    monkeypatch.setattr(Bundled, "toolchain", lambda *_: None)

    def indices(**options):
        settings = Settings(**options)
        return [make_plan(settings, Bundled(settings), worker).device.index for worker in range(3)]

    assert indices(arch="gfx942") == [1, 2, 1]
    assert indices() == [0, 0, 0]
    assert indices(device=2) == [2, 2, 2]
