"""Tests resuming an interrupted run, and runs that share an output folder."""

import json
import resource
import signal
import subprocess
import sys

import pytest
from support.hooked import before_each_call
from support.runs import SMALL, changed_kernels, start, wait_for

from pytest_rocrand_tune.tuning.journal import Journal

BLOCKS = "--tune-blocks=" + ",".join(map(str, range(1, 21)))
OPTIONS = ("--tune", "--arch=cpu", "-m", "xorwow", *SMALL, BLOCKS, "--exclude-default-config")


@pytest.fixture
def kernels(workplace):
    """Make 8 blocks win, because any winner that noise chose would need a build of its own."""
    return before_each_call(workplace, "if (blocks != 8 && bytes % 32768 == 0) usleep(1000);")


def journalled(workplace):
    """Return the entries that have been written completely to the journals so far."""
    journals = workplace.glob("tune-output/.resume/*")
    lines = [line for journal in journals for line in journal.read_text().split("\n")]
    records = [line for line in lines if line.endswith("}}}") and '"entry"' in line]
    return [json.loads(record.partition(" ")[2])["entry"] for record in records]


def interrupt(workplace, signal_number, *options):
    """Signal a run during its search. Return when each block count was timed, and the output."""
    with start(workplace, *OPTIONS, *options) as process:
        wait_for(lambda: len(journalled(workplace)) >= 3)
        process.send_signal(signal_number)
        output = process.communicate()[0]
    assert process.returncode != 0
    return {entry["blocks"]: entry["sensors"]["time"] for entry in journalled(workplace)}, output


def measured_at(done):
    """Return the time at which each block count was measured."""
    return {blocks: entry["sensors"]["time"] for (_, blocks), entry in done.entries().items()}


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_the_same_command_finishes_an_interrupted_run(run, workplace, kernels, signal_number):
    before, output = interrupt(workplace, signal_number, kernels)
    assert signal_number == signal.SIGKILL or "the same command resumes" in output
    done = run(*OPTIONS, kernels)
    assert (done.status, done.headers, len(done.entries())) == (0, ["xorwow_config.hpp"], 20)
    assert before.items() <= measured_at(done).items()
    assert not (workplace / "tune-output/.resume").exists()


@pytest.mark.parametrize("change", ["--tune-fresh", "--tune-size=32KiB"])
def test_times_from_other_conditions_are_not_reused(run, workplace, kernels, change):
    before, _ = interrupt(workplace, signal.SIGKILL, kernels, "-k", "uint")
    after = measured_at(run(*OPTIONS, kernels, "-k", "uint", change))
    assert min(after.values()) > max(before.values())


def test_a_disk_that_fills_up_loses_nothing(run, workplace):
    options = ("--tune", "--arch=cpu", "-m", "xorwow", *SMALL, "--exclude-default-config")
    # With two configs the next run could choose the other, and its build would fill the disk.
    options += ("--tune-blocks=8", changed_kernels(workplace))
    # A run copies the kernels, and this file alone would fill the disk before the results do.
    (workplace / "my kernels/bundled/tables/mtgp32_11213.hpp").unlink()
    earlier = run(*options).result()

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    command = [sys.executable, "-m", "pytest", *options]
    on_full_disk = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_files)
    assert on_full_disk.returncode == 1, on_full_disk.stdout
    assert "cannot be written" in on_full_disk.stdout
    assert "Traceback" not in on_full_disk.stdout + on_full_disk.stderr
    assert json.loads((workplace / "tune-output/results/xorwow_cpu.json").read_text()) == earlier

    done = run(*options)
    assert done.status == 0
    done.pytest.stdout.fnmatch_lines(["*resumed after 1 config"])


def test_runs_at_once_share_the_cache_and_the_output_folder(workplace):
    options = ("--tune", "--arch=cpu", *SMALL, "--exclude-default-config")
    options += ("--tune-threads=32", "--tune-blocks=8")  # No other test has built this config.
    processes = [start(workplace, *options, "-m", name) for name in ("xorwow", "xorwow", "lfsr113")]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], outputs
    assert len(list(workplace.glob("tune-output/config/*"))) == 2
    summary = (workplace / "tune-output/summary.md").read_text()
    assert "| xorwow |" in summary
    assert "| lfsr113 |" in summary


def test_an_earlier_result_stays_until_a_file_that_it_read_changes(run, workplace):
    options = ("--tune", "--arch=cpu", *SMALL, "--exclude-default-config")
    summary = workplace / "tune-output/summary.md"
    run(*options, "-m", "xorwow")
    edit = "#pragma once", "#pragma once\n// edited"
    run(*options, "-m", "lfsr113", changed_kernels(workplace, ("mtgp32.hpp", *edit)))
    assert "| xorwow |" in summary.read_text()

    done = run(*options, "-m", "lfsr113", changed_kernels(workplace, ("xorwow.hpp", *edit)))
    assert "| xorwow |" not in summary.read_text()
    assert "xorwow_cpu.json is left out" in done.text
    assert "my kernels/bundled/xorwow.hpp has changed" in done.text


def test_a_journal_cut_anywhere_keeps_its_whole_records(tmp_path):
    journal = Journal(tmp_path, "xorwow", "conditions", fresh=False)
    for number in range(3):
        journal.add(entry=number)
    journal.close()
    content = journal.path.read_bytes()
    for length in range(len(content) + 1):
        journal.path.write_bytes(content[:length])
        reopened = Journal(tmp_path, "xorwow", "conditions", fresh=False)
        reopened.add(entry="later")
        reopened.close()
        final = Journal(tmp_path, "xorwow", "conditions", fresh=False)
        final.close()
        assert final.read("entry") == [*range(3 * length // len(content)), "later"]
