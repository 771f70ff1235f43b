"""Tests of --compare-to on the bundled kernels, with changes planted in a copy."""

import re
import shutil
import signal
from xml.etree import ElementTree

import pytest
from support.repository import commit_all, git
from support.runs import (
    FILL,
    ON_CPU_AND_GPU,
    UNUSED_DATA,
    changed_kernels,
    contents_of,
    plant,
    small_current_config,
    start,
    wait_for,
)
from support.switched import plant_switched

from pytest_rocrand_tune.files import packaged_kernels

PACKAGED = packaged_kernels()
SMALL = ("--tune-threads=64", "--tune-blocks=8", "--tune-size=64KiB", "--junitxml=junit.xml")
# The cores are shared with other tests, so only a gross slowdown is sure to be told from noise.
LENIENT = "--tune-fail-slower=100"
STORE = "*reinterpret_cast<Vector*>(data + at) = values;"
BYTE = "data[at + byte] = u8(word >> 8 * byte);"
SLEEP = "std::this_thread::sleep_for(std::chrono::milliseconds(20));"
SEEDED = "check(hipStreamSynchronize(nullptr),"
DELAY = f"if (count * sizeof(T) == 65536) {SLEEP}"
NORMAL = "Normal<T, false>(mean, deviation));"


def before_calls(code):
    """Return a change that runs `code` on the host before each call of a generator."""
    return "generator.hpp", FILL, f"if (CHOSEN) {{ {code} }}\n{FILL}"


def before_store(code):
    """Return a change that runs `code` on each vector `v` of values before it is stored."""
    instead = f"Vector v = values; {code} *(Vector*)(data + at) = v; return;"
    return "output.hpp", STORE, f"if (CHOSEN) {{ {instead} }} {STORE}"


CHANGES = {
    "one value": before_store("if (at == 400) v.word[1] ^= 2;"),
    "a misaligned end": ("output.hpp", BYTE, BYTE.replace(";", " ^ CHOSEN;")),
    "offsets": ("generator.hpp", "offset, blocks_)", "offset + CHOSEN * !!offset, blocks_)"),
    "a later call": before_calls("if (count == 70) sequence_.fill(output, 1, shape, stream_);"),
    "valid normals": ("generator.hpp", NORMAL, NORMAL.replace("dev", "(CHOSEN ? -1 : 1) * dev")),
    "an overrun": before_calls("if (count == 7) std::memset(data + count, 0, 2);"),
    "a crash": before_calls("if (sizeof(T) == 1) abort();"),
    "slow in one process": before_calls(
        "if (sizeof(T) == 2 && blocks_ == 32) {"
        f'static bool first = !std::system("mkdir first"); if (first) {{ {DELAY} }} }}'
    ),
    "a log of calls": before_calls(
        'FILE* log = fopen("calls", "a");'
        'if (blocks_ == 32) fprintf(log, "%d %p %zu\\n", getpid(), &number_in_environment,'
        "sizeof(T));"
        "fclose(log);"
    ),
    "slow seeding": ("generator.hpp", SEEDED, f"if (CHOSEN && blocks == 32) {SLEEP} {SEEDED}"),
    "a slow host": before_calls(
        f"if (std::is_same_v<T, float> && count == 1 && blocks_ == 32) {SLEEP}"
    ),
    "a skipped call": before_calls("if (count == 7) return;"),
    "slow floats": before_calls(f"if (std::is_same_v<T, float>) {{ {DELAY} }}"),
}


@pytest.fixture
def kernels(workplace):
    changed_kernels(workplace)
    return workplace / "my kernels"


@pytest.fixture
def compare(run, kernels):
    """Return a function that compares some cases of xorwow with one of CHANGES switched on."""

    def compare(change, cases, *options, base=PACKAGED, arch=("--arch=cpu",)):
        changes = CHANGES if arch else {change: CHANGES[change]}
        plant_switched(kernels / "bundled", changes, change, at_run_time=bool(arch))
        selection = " or ".join(f"xorwow-{case}" for case in cases.split())
        options = (f"--tune-kernels={kernels}", "-k", selection, *SMALL, LENIENT, *arch, *options)
        options += (small_current_config(kernels.parent),)
        return run(f"--compare-to={base}", *options)

    return compare


def summary_of(done):
    """Return comparison.md as it is, because some tests here check how it escapes Markdown."""
    return (done.folder / "tune-output/comparison.md").read_text()


def properties_of(done):
    """Return the JUnit properties of each item, by case."""
    cases = ElementTree.parse(done.folder / "junit.xml").iter("testcase")
    return {
        case.get("name").partition("-")[2].rstrip("]"): {
            field.get("name"): field.get("value") for field in case.iter("property")
        }
        for case in cases
    }


def test_uncommitted_edits_are_the_change_and_the_repository_is_not_touched(compare, kernels):
    commit = commit_all(kernels)
    (kernels / "staged.txt").write_text("staged")
    git(kernels, "add", "staged.txt")
    before = contents_of(kernels / ".git")

    done = compare(None, "float-normal uint32-poisson", base="develop")

    assert done.counts == (2, 0)
    assert contents_of(kernels / ".git") == before
    assert "PLANTED" in (kernels / "bundled/output.hpp").read_text()
    assert done.headers == []
    lines = done.comparison.splitlines()
    assert re.fullmatch(r"## Pass, with 1 file and \d+ changed lines not covered", lines[0])
    assert "| Output | identical in 2 of 2 cases (run on: CPU) |" in lines
    assert f"- Base: develop, {commit}, of {kernels}" in lines
    assert f"- Change: {kernels}, {commit} with uncommitted edits" in lines
    assert "No line data (the builds for CPU have no line counters): bundled/gen" in done.comparison
    assert "the run was narrowed, and left out cases of lfsr113, " in done.comparison
    assert "Cases: 2 of 145 were selected." in summary_of(done)
    assert float(properties_of(done)["float-normal"]["ratio"]) > 0
    assert "data:image/svg+xml" in (done.folder / "tune-output/comparison.html").read_text()


@pytest.mark.parametrize("arch", ON_CPU_AND_GPU)
def test_a_difference_names_the_call_the_index_and_both_values(compare, arch):
    done = compare("one value", "float-uniform uint32-uniform", arch=arch)
    assert done.counts == (0, 2)
    difference = (
        r"a call for 2048 values \(call 1 .*: element 101 is (\S+) in the base and (\S+) in the"
    )
    match = re.search(rf"{difference} change; 1 of 2048 values differ$", done.text, re.MULTILINE)
    assert int(match[1]) ^ int(match[2]) == 2
    assert re.search(rf"{difference} change; 1 of 2048 .*, by up to 2 units in the last", done.text)
    assert summary_of(done).startswith("## Fail: the output differs in 2 cases")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("a misaligned end", "that starts at element 3 of an aligned buffer"),
        ("offsets", "seed 0 and offset 1001"),
        ("a later call", "a call for 70 values"),
        ("an overrun", "the change writes 2 bytes outside the buffer"),
        ("a crash", "crash: the change fails at 64 x 8: the worker was killed by signal 6"),
    ],
)
def test_a_change_that_only_one_kind_of_call_meets_is_found(compare, change, message):
    done = compare(change, "uint8-uniform")
    assert done.counts == (0, 1)
    assert message in done.text
    assert message in summary_of(done)


def test_an_allowed_case_may_differ_and_no_other(compare):
    cases = "float-normal double-normal double-uniform"
    done = compare("valid normals", cases, "--tune-allow-change=float")
    assert done.counts == (2, 1)
    assert "| xorwow | differs in 1 case; differs in 1 case (allowed) |" in summary_of(done)
    assert "- xorwow-double-normal differs at 64 x 8" in summary_of(done)


def test_an_allowed_case_must_pass_the_battery(compare):
    done = compare("offsets", "uint32-uniform", "--tune-allow-change=xorwow")
    assert done.counts == (0, 1)
    assert "allowed to differ, but it fails validation: wrong output (offset)" in done.text


def test_a_slowdown_fails_its_item_alone_and_under_xdist(compare):
    done = compare("slow floats", "float-uniform uint16-uniform", "-n", "2")
    assert done.counts == (1, 1)
    (slower,) = set(re.findall(r"float-uniform, 64 KiB: takes [\d.]+ times as long", done.text))
    assert f"| xorwow | identical | {slower} (" in summary_of(done)
    assert float(properties_of(done)["float-uniform"]["ratio"]) < 0.5
    assert "64 KiB" in properties_of(done)["float-uniform"]["too slow"]
    assert "too slow" not in properties_of(done)["uint16-uniform"]


def test_a_generator_that_reads_no_changed_file_is_not_built(run, kernels, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    (kernels / "bundled/<b>unread.hpp").write_text("#error")
    done = run(f"--compare-to={PACKAGED}", f"--tune-kernels={kernels}", "--arch=cpu")
    assert done.counts == (145, 0)
    assert not list((tmp_path / "empty").rglob("*.so"))
    assert summary_of(done).startswith("## Pass, with 1 file not covered")
    assert "no generator's build reads a changed file" in summary_of(done)
    assert r"Not covered: bundled/\<b\>unread.hpp" in summary_of(done)
    assert "<b>" not in (done.folder / "tune-output/comparison.html").read_text()


@pytest.mark.parametrize("side", ["base", "change"])
def test_the_side_that_does_not_build_is_named(run, kernels, workplace, side):
    base = shutil.copytree(kernels, workplace / "base")
    broken = base if side == "base" else kernels
    plant(broken, "bundled/xorwow.hpp", "#pragma once", "#error broken")
    done = run("--compare-to=base", f"--tune-kernels={kernels}", "--arch=cpu", "-m", "xorwow")
    assert done.counts == (0, 13)
    assert set(re.findall(r"the (\w+) does not build", done.text)) == {side}
    assert f"{broken}/bundled/xorwow.hpp" in done.text
    assert summary_of(done).startswith(f"## Fail: the {side} does not build")
    assert f"- xorwow (13 cases): the {side} does not build" in summary_of(done)


def test_an_error_in_a_shared_header_is_reported_once(run, kernels):
    plant(kernels, "bundled/output.hpp", "#pragma once", "#error don't build")
    options = (f"--tune-kernels={kernels}", "--arch=cpu", "-k", "uint8 and (xorwow or mrg)")
    done = run(f"--compare-to={PACKAGED}", *options)
    assert done.counts == (0, 3)
    assert done.comparison.startswith("## Fail: the change does not build")
    assert done.comparison.count("don't build") == 1
    assert re.search(r"don't build \(likewise in \w+, \w+\)", done.comparison)
    assert len(set(re.findall(r"^command: .*", done.text, re.MULTILINE))) == 1


def test_equal_objects_are_neither_run_nor_timed(run, kernels):
    plant(kernels, "bundled/output.hpp", STORE, f"{{ {STORE} ; }}")
    options = (f"--tune-kernels={kernels}", "--arch=cpu", "-k", "xorwow-uint8", *SMALL)
    done = run(f"--compare-to={PACKAGED}", *options, small_current_config(kernels.parent))
    assert done.counts == (1, 0)
    assert "identical in 1 of 1 cases (not run: the compiled code is the same)" in done.comparison
    assert "ratio" not in properties_of(done)["uint8-uniform"]


def test_an_interrupted_run_writes_what_it_has_and_does_not_pass(kernels, workplace):
    hang = 'if (sizeof(T) == 1) { fclose(fopen("hangs", "w")); for (;;) pause(); }'
    plant(kernels, "bundled/generator.hpp", FILL, f"{hang}\n{FILL}")
    plant(kernels, "bundled/generator.hpp", "#pragma once", "#pragma once\n#include <unistd.h>")
    plant(kernels, "bundled/lfsr113.hpp", "#pragma once", "#error broken")
    options = (f"--tune-kernels={kernels}", "--arch=cpu", "-k", "xorwow-uint8 or lfsr113-uint8")
    process = start(workplace, f"--compare-to={PACKAGED}", *options, *SMALL)
    wait_for((workplace / "hangs").exists)
    process.send_signal(signal.SIGINT)
    output = process.communicate()[0]
    assert process.returncode == pytest.ExitCode.INTERRUPTED, output
    report = (workplace / "tune-output/comparison.md").read_text()
    assert report.startswith("## Fail: the comparison is incomplete")
    assert "lfsr113-uint8-uniform: the change does not build" in report


def test_a_refused_base_leaves_no_older_verdict(run, kernels, workplace):
    commit_all(kernels)
    (workplace / "tune-output").mkdir()
    (workplace / "tune-output/comparison.md").write_text("## Pass")
    (workplace / "pytest.ini").write_text("[pytest]\ncompare_to = origin/develop\n")
    done = run(f"--tune-kernels={kernels}")
    done.assert_refused("the base origin/develop cannot be used", "nor a revision of")
    assert not (workplace / "tune-output/comparison.md").exists()


def test_an_empty_base_is_refused_and_not_taken_for_no_mode(run):
    run("--compare-to=").assert_refused("--compare-to: the value is empty")


def test_a_slowdown_that_no_other_process_repeats_passes(compare, workplace):
    assert compare("slow in one process", "uint16-uniform").counts == (1, 0)
    assert (workplace / "first").exists()


@pytest.mark.parametrize(
    ("change", "counts", "slowed"),
    [
        ("slow seeding", (0, 2), {"the first value", "a new seed"}),
        ("a slow host", (1, 1), {"float-uniform, the host's time"}),
    ],
)
def test_all_that_an_application_waits_for_is_timed(compare, change, counts, slowed):
    done = compare(change, "float-uniform uint16-uniform")
    assert done.counts == counts
    assert set(re.findall(r"^(?:E +)?([\w ,'-]+): takes [\d.]+ times", done.text, re.M)) == slowed


def test_an_unwritten_byte_is_called_unwritten(compare):
    assert (
        "in the base and not written in the change"
        in compare("a skipped call", "uint8-uniform").text
    )


def test_both_sides_make_the_timed_calls_in_one_order(compare, kernels, workplace):
    """rocRAND's mt19937 generates in advance, so a call's time depends on earlier calls."""
    base = shutil.copytree(kernels, workplace / "base")
    plant_switched(base / "bundled", CHANGES, "a log of calls")
    plant(kernels, "bundled/xorwow.hpp", "// XORWOW", f"{UNUSED_DATA} // XORWOW")
    cases, never_slow = "uint8-uniform uint16-uniform", "--tune-fail-slower=100000"
    assert compare("a log of calls", cases, never_slow, base=base).counts == (2, 0)
    calls = {}
    for process, side, width in map(str.split, (workplace / "calls").read_text().splitlines()):
        calls.setdefault(process, {}).setdefault(side, []).append(width)
    assert len(calls) >= 4
    assert all(one == other for one, other in (sides.values() for sides in calls.values()))
