"""Tests of Debian's librocrand 6.4.3 and 7.2.4 without a GPU: an upgrade, and broken copies."""

import re
import shutil

import pytest

from pytest_rocrand_tune.provision.layout import library_prefix

pytestmark = [pytest.mark.libraries, pytest.mark.amd]

OLD, NEW = library_prefix("6.4.3"), library_prefix("7.2.4")
QUICK_TO_SEED = ("--arch=cpu", "-m", "not mt19937")
PHILOX = ("--arch=cpu", "-k", "philox4_32_10-uint32-uniform")


def file_in(prefix):
    return next(prefix.glob("lib/*/librocrand.so")).resolve()


@pytest.mark.long
@pytest.mark.parametrize(
    ("prefix", "release"), [(OLD, "3.3.0 (ROCm 6.4)"), (NEW, "4.2.0 (ROCm 7.2)")], ids=["6", "7"]
)
def test_it_is_valid_through_every_interface(run, prefix, release):
    done = run("--validate-only", "-v", f"--rocrand-lib={prefix}", *QUICK_TO_SEED)
    assert done.counts == (132, 0)
    assert f"kernels: rocRAND {release}, built library {file_in(prefix)}" in done.text
    assert "on a stub HIP runtime" in done.text
    assert "through the C API, the C++ wrapper and the device API" in done.text
    assert "none of its device code" in done.text
    assert f"known issue: in rocRAND {release}, mtgp32 leaks its engines" in done.text
    assert ("has only a float's precision" in done.text) == (prefix == OLD)


@pytest.mark.long
def test_the_upgrade_reports_a_bug_fix_and_fails_on_the_layout_of_four_states(run):
    """ROCm 7 has removed two flags from the states that save a normal value."""
    done = run(f"--compare-to={OLD}", f"--rocrand-lib={NEW}", *QUICK_TO_SEED)
    assert done.counts == (134, 52)
    summary = done.comparison
    assert re.match(r"## Fail: .* because of a bug fix, and a state's layout", summary)
    changed = set(re.findall(r"rocrand_state_(\w+) has", done.text))
    assert changed == {"xorwow", "mrg31k3p", "mrg32k3a", "philox4x32_10"}
    assert "| lfsr113 | identical |" in summary
    assert "| xorwow | differs in 3 cases (bug fix); a state's layout has changed |" in summary
    assert "The bug: in rocRAND 3.3.0 (ROCm 6.4), every second value" in summary


def test_a_known_issue_that_comes_back_is_a_difference(run):
    selection = ("--arch=cpu", "-k", "philox4_32_10-double-normal")
    done = run(f"--compare-to={NEW}", f"--rocrand-lib={OLD}", *selection)
    assert done.counts == (0, 1)
    assert "the base keeps a double, and the change keeps a float" in done.text


@pytest.fixture
def wrong_philox(workplace):
    """Yield a library with a wrong constant, no headers, and shell syntax in its name."""
    content, constant = file_in(OLD).read_bytes(), (0xCD9E8D57).to_bytes(4, "little")
    assert constant in content
    copy = workplace / "my $(copy).so"
    copy.write_bytes(content.replace(constant, (0xCD9E8D53).to_bytes(4, "little")))
    yield copy
    copy.unlink()


def test_another_philox_constant_fails_alone_and_against_the_original(run, wrong_philox):
    done = run("--validate-only", f"--rocrand-lib={wrong_philox}", *PHILOX)
    assert done.counts == (0, 1)
    assert "check:    known_answer" in done.text
    assert "No headers were found with it" in done.text

    done = run(f"--compare-to={OLD}", f"--rocrand-lib={wrong_philox}", *PHILOX)
    assert done.counts == (0, 1)
    assert done.comparison.startswith("## Fail: the output differs in 1 case")
    assert "were not compared (the change has no headers)" in done.comparison


@pytest.mark.rocrand
def test_a_library_is_compared_with_a_tree_from_either_side(run, rocrand_src, wrong_philox):
    done = run(f"--compare-to={rocrand_src}", f"--rocrand-lib={OLD}", *PHILOX)
    assert done.counts == (1, 0)
    assert "| Output | identical in 1 of 1 cases" in done.comparison
    done = run(f"--compare-to={wrong_philox}", f"--rocrand-src={rocrand_src}", *PHILOX)
    assert done.counts == (0, 1)


def test_with_no_gpu_a_plain_comparison_reads_the_device_code_and_says_that_it_did_not_run(run):
    done = run(f"--compare-to={OLD}", f"--rocrand-lib={NEW}", "-k", "threefry2_32_20-uint8")
    assert done.counts == (1, 0)
    summary = done.comparison
    assert summary.startswith("## Pass, ")
    assert re.search(r"\| Not covered \| .*AMD's device code was not run", summary)
    assert re.search(r"\| Machine code \| .*kernels( changed)? \(gfx90a\)", summary)


def test_the_scratch_that_philox_gained_is_shown(run):
    code = ("--compile-only", "-m", "philox4_32_10 or mt19937")
    done = run(f"--compare-to={OLD}", f"--rocrand-lib={NEW}", "--arch=gfx90a", *code)
    assert done.counts == (26, 0)
    summary = done.comparison
    assert re.search(r"philox4_32_10 on gfx90a: .*scratch grows from 0 to 64 bytes", summary)
    assert "| generate_philox at a large lambda (uint32-poisson, default ordering) |" in summary
    assert "| generate_long_mt19937 (float-normal, default ordering) | differs |" in summary

    code = ("--compile-only", "--arch=gfx942", "-k", "mt19937-uint8")
    done = run(f"--compare-to={OLD}", f"--rocrand-lib={NEW}", *code)
    assert done.counts == (1, 0)
    assert "the base has no code for gfx942" in done.comparison
    assert run(f"--compare-to={NEW}", f"--rocrand-lib={OLD}", *code).counts == (0, 1)


def test_it_shows_which_tuned_values_the_library_uses(run):
    done = run("--compile-only", f"--rocrand-lib={NEW}", "--arch=gfx942,gfx950")
    assert done.counts == (145, 0)
    rows = {" | ".join(re.split(" {2,}", line)) for line in done.text.splitlines()}
    assert rows >= {
        "xorwow | gfx942 | yes | 256 x 512 | 256 x 2048 | used",
        "xorwow | gfx950 | no | 256 x 512 | 256 x 512 | none: it launches the defaults",
        "mt19937 | gfx942 | yes | 256 x 256 | refused | it has no dynamic ordering",
        "threefry4_64_20 | gfx942 | yes | 256 x 1024 | 256 x 1024 | "
        "ignored: it launches the default ordering's kernel",
    }


def test_on_an_amd_gpu_each_library_gets_the_runtime_of_its_own_prefix(
    run, workplace, monkeypatch, stub
):
    """The stub runtime runs no kernel, so this checks only which process loads which files."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(stub))
    monkeypatch.setenv("STUB_LAUNCH_LOG", str(workplace / "launches"))
    run("--validate-only", f"--rocrand-lib={OLD}").assert_refused(
        "has no code for this GPU (gfx942). It has code for gfx1010,",
        "Use --arch=cpu to check its host generators",
    )
    for name in ("one", "two"):
        folder = workplace / name / "lib"
        folder.mkdir(parents=True)
        shutil.copy(file_in(NEW), folder / "librocrand.so.1")
        shutil.copy(stub / "libamdhip64.so", folder / "libamdhip64.so.7")
    monkeypatch.setenv("LD_DEBUG", "files")
    monkeypatch.setenv("LD_DEBUG_OUTPUT", str(workplace / "loaded"))
    done = run("--compare-to=one", "--rocrand-lib=two", "-k", "philox4_32_10-uint8")
    assert "on its own HIP runtime" in done.text
    loaded_library = r"calling init: \S*/(\S+)/lib/(libamdhip64|librocrand)"
    logs = (path.read_text() for path in workplace.glob("loaded.*"))
    worker_logs = [log for log in logs if "_multiarray_umath" in log]  # Workers import NumPy.
    loaded_by_worker = {frozenset(re.findall(loaded_library, log)) for log in worker_logs}
    assert loaded_by_worker - {frozenset()} == {
        frozenset({(name, "libamdhip64"), (name, "librocrand")}) for name in ("one", "two")
    }
    for name in ("one", "two"):
        shutil.rmtree(workplace / name)
