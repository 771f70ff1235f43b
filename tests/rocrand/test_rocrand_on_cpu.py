"""rocRAND's generators pass on its host system when unmodified, and fail with a planted bug."""

import shlex
import shutil
import subprocess

import pytest
from support.runs import copy_tree, plant
from support.switched import plant_switched

pytestmark = pytest.mark.rocrand

RNG = "library/src/rng"
STORE = "vec_data[index] = *reinterpret_cast<vec_type*>(output);"
SAVE = "    engines[engine_id] = engine;"
DRAW = "input[i] = engine();"
RESEED = "m_seed                = seeds;"
FIRST_STATE = "lfsr113_device_engine(seeds,"

# Each bug has the case to run, the check that must fail, and the old and new text in lfsr113.hpp.
BUGS = {
    "constant output": (
        "float-uniform",
        "shared_stream",
        DRAW,
        f"{{ {DRAW} if(CHOSEN) input[i] = 1u << 31; }}",
    ),
    "one unwritten element": (
        "uint32-uniform",
        "written",
        STORE,
        f"if(!CHOSEN || index != 1000) {{ {STORE} }}",
    ),
    "one element past the end": (
        "float-uniform",
        "bounds",
        STORE,
        f"{STORE} if(CHOSEN && index + 1 == vec_n) data[n] = output[0];",
    ),
    "a stuck bit": ("uint8-uniform", "bit_balance", DRAW, f"{DRAW} if(CHOSEN) input[i] |= 512;"),
    "an ignored seed": ("half-uniform", "seed", RESEED, f"if(!CHOSEN) {RESEED}"),
    "one thread duplicates another": (
        "double-normal",
        "shared_stream",
        f"engines[engine_id] = {FIRST_STATE}",
        f"engines[engine_id] = CHOSEN && engine_id == 99999 ? engines[5] : {FIRST_STATE}",
    ),
    "1% of threads lose their state": (
        "uint32-poisson",
        "continuation",
        SAVE,
        f"if(!CHOSEN || engine_id % 100 != 3) {SAVE}",
    ),
    "sigma off by 2%": (
        "float-normal",
        "moments",
        "> distribution(mean, stddev);",
        "> distribution(mean, CHOSEN ? T(float(stddev) * 1.02f) : stddev);",
    ),
    "lambda off by 1%": (
        "uint32-poisson",
        "moments",
        "get_distribution(lambda)",
        "get_distribution(CHOSEN ? lambda * 1.01 : lambda)",
    ),
}
CHANGES = {bug: ("lfsr113.hpp", old, new) for bug, (_, _, old, new) in BUGS.items()}
# These bugs are harder to find among many threads. The others run on few, which seed more quickly.
IN_FEW_THREADS = ("one thread duplicates another", "1% of threads lose their state")


def modification_times(tree):
    return {path: path.stat().st_mtime_ns for path in tree.rglob("*")}


@pytest.mark.long
def test_every_item_passes_and_the_tree_is_not_written(run, rocrand_src):
    before = modification_times(rocrand_src)
    # Use few blocks, because the host system runs a launch's threads one after another.
    done = run(
        "--validate-only", "--arch", "cpu", "--tune-blocks=4", "-v", "--rocrand-src", rocrand_src
    )
    assert (done.status, done.counts, done.headers) == (0, (145, 0), [])
    assert "threefry4_32_20 repeats a few values after a misaligned call" in done.text
    assert "mt19937's host generator writes wrong values in a buffer's tail" in done.text
    for known_issue in ("for seeds 0 and 1", "is poor at small seeds", "starts over at an offset"):
        assert done.text.count(known_issue) == 1
    assert done.text.count("reads past its table") == 1
    assert "warnings summary" not in done.text
    assert modification_times(rocrand_src) == before


@pytest.mark.amd
def test_clang_19_builds_it_too(run, rocrand_src):
    """The other tests use clang 22 if it is installed."""
    if not shutil.which("clang++-19"):
        pytest.skip("needs clang++-19")
    options = ("--tune-compiler=clang++-19", "--tune-blocks=4", f"--rocrand-src={rocrand_src}")
    done = run("--validate-only", "--arch=cpu", "-m", "lfsr113", *options)
    assert (done.status, done.counts) == (0, (13, 0))
    assert "clang version 19" in done.text


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_is_found(run, rocrand_src, workplace, bug):
    case, check, _, _ = BUGS[bug]
    tree = copy_tree(rocrand_src, workplace)
    plant_switched(tree / RNG, CHANGES, bug)
    blocks = 512 if bug in IN_FEW_THREADS else 16
    options = (f"--rocrand-src={tree}", f"--tune-blocks={blocks}", "-k", f"lfsr113-{case}")
    done = run("--validate-only", "--arch=cpu", *options)
    assert done.counts == (0, 1)
    assert check in done.failed_checks("lfsr113")[case]
    assert f"lfsr113-{case} under the dynamic ordering at 256 x {blocks}" in done.text


def test_the_bugs_do_nothing_until_one_is_chosen(run, rocrand_src, workplace):
    tree = copy_tree(rocrand_src, workplace)
    plant_switched(tree / RNG, CHANGES, None)
    items = " or ".join(f"lfsr113-{case}" for case, _, _, _ in BUGS.values())
    options = (f"--rocrand-src={tree}", "--tune-blocks=16", "-k", items)
    assert run("--validate-only", "--arch=cpu", *options).status == 0


def test_a_tree_that_does_not_build_gives_the_first_error_and_its_command(
    run, rocrand_src, workplace, monkeypatch
):
    tree = copy_tree(rocrand_src, workplace)
    plant(tree / RNG, "xorwow.hpp", STORE, "first_mistake(); second_mistake();")
    monkeypatch.setenv("ROCRAND_SRC", str(tree))
    done = run("--validate-only", "--arch=cpu", "-m", "xorwow")
    done.assert_refused(f"{tree}/{RNG}/xorwow.hpp:", "first_mistake")
    assert "second_mistake" not in done.text
    line = next(line for line in done.pytest.outlines if line.startswith("command: "))
    _, folder, _, *words = shlex.split(line.removeprefix("command: "))
    assert (
        "first_mistake" in subprocess.run(words, cwd=folder, capture_output=True, text=True).stderr
    )


def test_rocrand_is_not_tuned_on_the_cpu(run, rocrand_src):
    done = run("--tune", "--arch=cpu", f"--rocrand-src={rocrand_src}")
    done.assert_refused("only on a GPU", "--validate-only")


def test_bundled_results_are_refused_for_rocrands_headers(run, rocrand_src):
    done = run("--tune", "--arch=cpu", f"--tune-existing={rocrand_src / RNG / 'config'}")
    done.assert_refused("bundled")


def test_an_output_folder_that_links_to_a_trees_headers_is_refused(run, rocrand_src, workplace):
    tree, output = copy_tree(rocrand_src, workplace), workplace / "elsewhere"
    output.mkdir()
    (output / "config").symlink_to(tree / RNG / "config")
    done = run("--tune", "--arch=cpu", f"--tune-output={output}")
    done.assert_refused("holds rocRAND's own headers")
