"""Tests of --compare-to on rocRAND, and of the recipe of docs/ci.md."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.generator_runs import candidates_of
from support.repository import commit_all
from support.runs import UNUSED_DATA, copy_tree, plant

from pytest_rocrand_tune.files import cache_folder
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.run.planning import make_plan
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand

pytestmark = [pytest.mark.rocrand, pytest.mark.amd]

PROJECT, HOME = Path(__file__).parents[2], Path.home()
UV_CACHE = os.environ.get("UV_CACHE_DIR", str(cache_folder().parent / "uv"))
HEADER = "library/src/rng/config/xorwow_config.hpp"
BLOCKS = re.compile(r"(get_blocks.*?case target_arch::gfx942: return )(\d+)", re.DOTALL)


@pytest.fixture
def tree(rocrand_src, workplace):
    return copy_tree(rocrand_src, workplace)


def set_blocks_of_gfx942(tree, blocks):
    text, count = BLOCKS.subn(rf"\g<1>{blocks}", (tree / HEADER).read_text(), count=1)
    assert count == 1
    (tree / HEADER).write_text(text)


def test_the_tox_recipe_fails_a_change_of_output(tree, workplace):
    (recipe,) = re.findall(r"```ini\n(.*?)```", (PROJECT / "docs/ci.md").read_text(), re.DOTALL)
    (tree / "tox.ini").write_text(recipe)
    commit = commit_all(tree)
    # The change affects only floats, and only under the default ordering, which most users have.
    store = "vec_data[index] ="
    halve = "if constexpr(!IsDynamic && std::is_same_v<T, float>) output[0] /= 1 + (index == 1000);"
    plant(tree, "library/src/rng/xorwow.hpp", store, f"{halve} {store}")

    selection = "xorwow-float-uniform or xorwow-uint32-uniform or mtgp32"
    options = ("--tune-threads=256", "--tune-blocks=4", "-k", selection)
    variables = {
        "TUNER": str(PROJECT),
        "BASE": "develop",
        "HOME": str(HOME),
        "UV_CACHE_DIR": UV_CACHE,
        "ARCH": "cpu",
    }
    tox = [sys.executable, "-m", "tox", f"--workdir={workplace / 'tox'}", "-e", "compare"]
    done = subprocess.run(
        [*tox, "--", *options], cwd=tree, env=os.environ | variables, capture_output=True, text=True
    )

    assert done.returncode == 1, done.stdout + done.stderr
    assert "1 failed, 14 passed" in done.stdout
    summary = (tree / "tune-output/comparison.md").read_text()
    assert summary.startswith("## Fail: the output differs in 1 case")
    assert "| Speed | not measured: this run used no GPU |" in summary
    assert f"- Base: develop, {commit}" in summary
    assert re.search(r"xorwow-float-uniform differs under the default .* element 1000 ", summary)
    assert "the run was narrowed, and left out cases of xorwow that" in summary
    assert "Not affected, so not run: mtgp32\n" in summary


def test_each_side_has_the_config_of_its_own_header(tree, rocrand_src):
    set_blocks_of_gfx942(tree, 777)
    settings = Settings(mode="compile_only", arch="gfx942")
    plan = make_plan(settings, Rocrand(tree, settings))
    plans = replace(plan, subject=plan.subject.at(rocrand_src)), plan
    old, new = (side.current_config(side.subject.generators["xorwow"]) for side in plans)
    assert (old.blocks, new) == (2048, Config(old.threads, 777))


def test_mt19937_is_timed_under_the_dynamic_ordering_only_if_it_accepts_it(tree):
    def is_timed():
        candidates = candidates_of(Rocrand(tree, Settings()), "mt19937", "gfx942")
        assert candidates.stock(Config(256, 256))[0].is_timed
        return candidates.fixed(Config(256, 256)).is_timed

    assert not is_timed()
    best = "ROCRAND_ORDERING_PSEUDO_BEST,"
    plant(tree, "library/src/rng/mt19937.hpp", best, f"{best} ROCRAND_ORDERING_PSEUDO_DYNAMIC,")
    assert is_timed()


def test_a_folder_of_kernels_is_no_base_for_rocrand(run, rocrand_src):
    done = run(f"--compare-to={PROJECT / 'kernels'}", f"--rocrand-src={rocrand_src}")
    done.assert_refused("the base", "is not a rocRAND tree")


def summary_of(run, tree, *options):
    """Compare the tree with its last commit on the CPU, and return comparison.md."""
    done = run("--compare-to=HEAD", f"--rocrand-src={tree}", "--arch=cpu", *options)
    return done.comparison


def test_a_build_file_is_named_and_sobol_is_always_compared(run, tree):
    commit_all(tree)
    with (tree / "library/CMakeLists.txt").open("a") as cmake:
        cmake.write("add_compile_options(-ffast-math)\n")
    with (tree / "library/src/rng/sobol.hpp").open("a") as header:
        header.write(f"{UNUSED_DATA}\n")
    summary = summary_of(run, tree, "-m", "mtgp32")
    assert summary.startswith("## Pass, with 2 files not covered")
    assert re.search(r"library/CMakeLists.txt \(.* --rocrand-lib=NEW --compare-to=OLD\)", summary)
    assert re.search(r"narrowed, and left out cases of [\w, ]*sobol32", summary)


def test_each_changed_line_is_accounted_for(run, tree):
    header, name = tree / "library/src/rng/xorwow.hpp", "library/src/rng/xorwow.hpp"
    start = "    size_t index = thread_id;\n"
    never = "if(n == size_t(1) << 50) {\n"
    plant(tree, name, start, f"{never}data[0] = T(0);\n}}\n{start}")
    commit_all(tree)
    deleted = header.read_text().splitlines().index("data[0] = T(0);") + 1
    plant(tree, name, "data[0] = T(0);\n", "")
    loop = "    while(index < vec_n)\n"
    added = "#ifdef _WIN32\nnot C++;\n#endif\nif(n == size_t(1) << 51)\nreturn; // <b>\n"
    plant(tree, name, loop, added + loop)
    plant(
        tree,
        name,
        "typedef ::rocrand_device::xorwow_e",
        "using Unused = int;\ntypedef ::rocrand_device::xorwow_e",
    )
    first = header.read_text().splitlines().index("#ifdef _WIN32") + 1

    summary = summary_of(run, tree, "-k", "xorwow-uint32-uniform", "--tune-blocks=4")
    assert summary.startswith("## Pass, with 5 changed lines not covered")
    assert (
        f"| 2 of 7 covered. Not run: {name}:{deleted} (deleted from the base), {name}:{first + 4}. "
        f"Not compiled: {name}:{first}-{first + 2} |"
    ) in summary
    assert "| Changed files | 0 of 1 covered, and 1 partly covered |" in summary
    assert "The checks saw 3 known issues that released rocRAND has too." in summary
    page = (tree.parent / "tune-output/comparison.html").read_text()
    assert re.search(r'class="uncovered">.*not run.*\+ return; // &lt;b&gt;', page)


def test_a_larger_state_fails_unless_it_is_allowed(run, tree):
    commit_all(tree)
    name = "library/include/rocrand/rocrand_xorwow.h"
    plant(tree, name, "unsigned int d;", "unsigned int spare[4];\nunsigned int d;")
    options = ("-k", "xorwow-uint32-uniform", "--tune-blocks=4")
    summary = summary_of(run, tree, *options)
    assert summary.startswith("## Fail: a state's layout has changed")
    assert re.search(r"rocrand_state_xorwow has \d+ bytes in the base and \d+ in the", summary)
    allowed = summary_of(run, tree, *options, "--tune-allow-change=xorwow")
    assert allowed.startswith("## Pass, but a state's layout")


def test_a_config_change_shows_its_values_and_its_effect(run, tree):
    commit_all(tree)
    set_blocks_of_gfx942(tree, 777)
    summary = summary_of(run, tree, "-k", "xorwow-uint32-uniform")
    assert summary.startswith("## Pass, but 1 new launch config can change the sequence")
    assert "| xorwow, gfx942: 256 × 2048 → 256 × 777; the dynamic ordering's sequence" in summary
    assert "| Changed lines | 1 of 1 covered |" in summary


@pytest.mark.parametrize("is_in_repository", [True, False])
def test_configs_behind_an_absolute_link_come_from_the_base_or_are_named(
    run, tree, tmp_path, is_in_repository
):
    link, real = tree / "library/src/rng/config", (tree if is_in_repository else tmp_path) / "real"
    shutil.move(link, real)
    link.symlink_to(real)
    commit_all(tree)
    text = (real / "config_defaults.hpp").read_text()
    (real / "config_defaults.hpp").write_text(re.sub(r"(blocks += )512", r"\g<1>256", text))
    summary = summary_of(run, tree, "-k", "xorwow-uint32-uniform", "--tune-blocks=4")
    if is_in_repository:
        assert summary.startswith("## Fail: the output differs in 1 case")
    else:
        assert re.match(r"## Pass, with \d+ files? not covered", summary)
        assert re.search(r"real/config_defaults.hpp.* \(the base has no copy of its own", summary)


def test_two_trees_are_refused_until_one_is_named(run, tree, rocrand_src, monkeypatch):
    monkeypatch.setenv("ROCRAND_SRC", str(rocrand_src))
    monkeypatch.chdir(tree / "library")
    run("--compare-to=HEAD").assert_refused(f"tree {tree}, but ROCRAND_SRC names {rocrand_src}")
    assert run("--compare-to=HEAD", f"--rocrand-src={tree}", "--collect-only").status == 0
