"""Tests a user's generator that a conftest.py declares, in every mode."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support.own import EXAMPLE, ONE_CONFIG, declare, pcg32
from support.repository import commit_all
from support.results_samples import make_result
from support.runs import ON_CPU_AND_GPU, SMALL, plant


@pytest.fixture
def example(workplace):
    shutil.copytree(EXAMPLE, workplace, dirs_exist_ok=True)
    return workplace


@pytest.mark.parametrize("arch", ON_CPU_AND_GPU)
def test_it_is_tuned_under_xdist_and_its_results_open_without_its_declaration(
    run, command, example, arch
):
    declare(example, f"[{pcg32()}]")
    done = run("--tune", "--strict-markers", "-m", "pcg32", "-n", "2", *SMALL, *arch)
    assert (done.status, done.counts, done.headers) == (0, (13, 0), ["pcg32_config.hpp"])
    result = done.result("pcg32")
    assert result["validated"]
    assert "own_pcg32/pcg32.hip" in result["sources"]
    checked = {check["name"] for check in result["validations"][0]["cases"]["float-normal"]}
    assert {"offset", "moments", "continuation"} <= checked
    for name in ("report.html", "summary.md"):
        assert "pcg32" in (example / "tune-output" / name).read_text()
    header = (example / "tune-output/config/pcg32_config.hpp").read_text()

    (example / "conftest.py").unlink()
    assert command("generate", "-o", "again").returncode == 0
    assert (example / "again/pcg32_config.hpp").read_text() == header
    assert command("report", "tune-output", "-o", "again").returncode == 0
    assert "pcg32" in (example / "again/summary.md").read_text()
    assert "random_sample" in command("compare", "--strategy=random_sample").stdout
    replayed = run("--tune", "--tune-replay=tune-output/results", "-k", "pcg32")
    assert replayed.counts == (13, 0)
    assert "replay" in replayed.text


def test_a_wrong_engine_fails_and_a_change_to_a_file_that_it_includes_is_compared(run, example):
    (example / "my parts").mkdir()
    (example / "my parts/shift.h").write_text("#define SHIFT 27\n")
    plant(example, "pcg32.hip", "#include <cstdint>", '#include "my parts/shift.h"')
    plant(example, "pcg32.hip", "state_) >> 27", "state_) >> SHIFT")
    cases = "cases=[Case('float', 'uniform'), Case('uint8', 'uniform')]"
    declare(example, f"[{pcg32(more=cases)}]")
    commit_all(example)
    unchanged = run("--compare-to=HEAD", "-k", "pcg32 or xorwow", *ONE_CONFIG)
    assert unchanged.counts == (2 + 13, 0)
    assert "pcg32: unchanged" in unchanged.text

    plant(example, "my parts/shift.h", "27", "40")  # This shift leaves only 24 bits.
    compared = run("--compare-to=HEAD", "-k", "pcg32", "--tune-fail-slower=1000", *ONE_CONFIG)
    assert compared.counts == (0, 2)
    assert "the output differs" in compared.text
    assert "my parts/shift.h" in (example / "tune-output/comparison.md").read_text()
    assert run("--validate-only", "-k", "pcg32", *ONE_CONFIG).counts == (0, 2)


def test_an_engine_may_include_hips_header_and_its_intrinsics_give_the_same_bytes(run, example):
    declare(example, pcg32(more="cases=[Case('uint32', 'uniform')]"))
    commit_all(example)
    for old, new in {
        "<cstdint>": "<hip/hip_runtime.h>",
        "(state_ >> 18 ^ state_) >> 27": "__funnelshift_l(x, x >> 32, 37)",
        "state_ >> 59": "__umulhi(__umul64hi(state_, 1u << 31), 64)",
        "const uint32_t mixed": "const uint64_t x = state_ >> 18 ^ state_; const uint32_t mixed",
        "mixed >> rotation |": "__funnelshift_r(mixed, 0, 32 + rotation) |",
    }.items():
        plant(example, "pcg32.hip", old, new)
    done = run("--compare-to=HEAD", "-k", "pcg32", "--tune-fail-slower=100000", *ONE_CONFIG)
    assert "pcg32: output is identical in 1 of 1 cases" in done.text


def test_an_error_about_an_unknown_class_points_to_the_line_that_names_it(run, example):
    declare(example, pcg32(code="Engine('pcg32.hip', 'Absent')"))
    done = run("--validate-only", "-k", "pcg32-uint32-uniform", *ONE_CONFIG)
    file, line = re.search(r"(/\S+\.hip):(\d+):\d+: error", done.text).groups()
    assert "Absent" in Path(file).read_text().splitlines()[int(line) - 1]


def test_an_empty_selection_says_how_to_reach_a_conftest_below(run, workplace):
    shutil.copytree(EXAMPLE, workplace / "below")
    options = ("--tune", "--collect-only", "-q", "-k", "pcg32")
    empty, named = run(*options), run(*options, "below")
    assert (empty.status, named.status) == (pytest.ExitCode.NO_TESTS_COLLECTED, 0)
    assert "generators are lfsr113, " in empty.text
    assert "give that folder as an argument" in empty.text
    assert "No item is selected" not in named.text


def test_an_engine_of_64_bits_needs_no_discard_and_must_be_declared_so(run, example):
    (example / "wide.hip").write_text(
        """#include "pcg32.hip"
        struct Wide {
            Pcg32 halves;
            __device__ Wide(uint64_t seed, uint64_t stream) : halves(seed, stream) {}
            __device__ uint64_t operator()() {
                const uint64_t high = halves();
                return high << 32 | halves();
            }
        };"""
    )
    code, cases = "Engine('wide.hip', 'Wide')", "cases=[Case('uint%d', 'uniform')]"
    wide = pcg32("wide", code=code, more=f"word_bits=64, {cases % 64}")
    declare(example, f"[{wide}, {pcg32('narrow', code=code, more=cases % 32)}]")
    done = run("--validate-only", "-m", "wide or narrow", *ONE_CONFIG)
    assert done.counts == (1, 1)
    assert "as wide as its declaration's word_bits" in done.text


def test_a_class_from_the_bundled_headers_keeps_to_its_limits_and_has_its_alias(run, example):
    more = (
        "aliases=['second'], limits=[Limit('odd', most_blocks=8)], cases=[Case('half', 'normal')]"
    )
    declare(example, pcg32("copy", code="Class('xorwow.hpp', 'tune::bundled::Xorwow')", more=more))
    done = run("--tune", "--arch=cpu", "-k", "second", *SMALL, "--tune-blocks=4,8,16")
    assert (done.counts, done.headers) == ((1, 0), ["copy_config.hpp"])
    assert set(done.entries("copy")) == {(64, 4), (64, 8)}


def test_a_word_of_an_absent_generators_name_still_selects_other_items(run, example):
    declare(example, pcg32("normal_mrg", code="Template('mrg.hpp', 'mine<System, Provider>')"))
    assert run("--tune", "--collect-only", "-k", "normal").status == 0
    run("--tune", "--collect-only", "-k", "normal_mrg").assert_refused("--rocrand-src=DIR")


@pytest.mark.amd
def test_it_builds_for_amd(run, example):
    declare(example, f"""[{pcg32(more="cases=[Case('float', 'normal')]")}]""")
    done = run("--compile-only", "-k", "pcg32", *ONE_CONFIG, "--arch=gfx942")
    assert done.counts == (1, 0)
    assert "compiled and linked for gfx942" in done.text


# Each wrong declaration has a phrase of the error that it must cause.
WRONG = {
    "'pcg32'": "is not a pytest_rocrand_tune.api.Generator",
    pcg32("PCG-32"): "lower-case letters",
    pcg32("float"): "already has a meaning",
    pcg32("xorwow"): "the name xorwow is taken by a generator of pytest-rocrand-tune",
    pcg32("sobol32"): "the name sobol32 is taken",
    pcg32(more="aliases=['philox4x32_10']"): "the name philox4x32_10 is taken",
    f"{pcg32()}, {pcg32()}": "the name pcg32 is taken",
    pcg32(default="(256, 512)"): "`default` must be a Config",
    pcg32(default="Config(2048, 1)"): "at most 1024",
    pcg32(more="limits=[Limit('too wide', most_threads=32)]"): "breaks a limit: too wide",
    pcg32(more="limits=[Limit('text', most_threads='32')]"): "the generator 'pcg32'",
    pcg32(more="cases=['float-normal']"): "`cases` must be a list or a tuple of Case",
    pcg32(more="cases=[Case('uint8', 'normal')]"): "there is no case uint8-normal",
    pcg32(more="cases=[Case('uint64', 'uniform')]"): "needs `word_bits=64`",
    pcg32(more="threads=4"): "conftest.py:3: pytest_rocrand_tune_generators raised TypeError",
    pcg32(code="None"): "`code` must be an Engine",
    pcg32(code="Engine('absent.hip', 'Pcg32')"): "its header absent.hip is neither in",
    pcg32(code="Engine('pcg32.hip', 'int; int x')"): "is not the name of a C++ type",
}


@pytest.mark.parametrize("generators", WRONG, ids=WRONG.values())
def test_a_wrong_declaration_is_refused_with_its_file(run, example, generators):
    declare(example, f"[{generators}]")
    run("--tune", "--arch=cpu").assert_refused(WRONG[generators], str(example / "conftest.py"))
    assert not (example / "tune-output").exists()


def test_a_clash_of_two_files_names_both(run, example):
    shutil.copy(example / "conftest.py", example / "our_plugin.py")
    done = run("--tune", "-o", "pythonpath=.", "-o", "required_plugins=", "-p", "our_plugin")
    done.assert_refused(str(example / "conftest.py"), str(example / "our_plugin.py"))


def test_a_stored_declaration_with_a_path_for_its_name_is_refused(command, workplace):
    released = Path(__file__).parents[1] / "released/results/xorwow_cpu.json"
    declared = {"generator": "../x", "declaration": {"word_bits": 32, "cases": []}}
    (workplace / "x.json").write_text(json.dumps(json.loads(released.read_text()) | declared))
    done = command("generate", "-i", "x.json")
    assert done.returncode == 1
    assert "a declared generator needs a plain name" in done.stderr


@pytest.mark.rocrand
def test_a_template_joins_runs_on_a_tree_and_an_engine_the_others(run, example, rocrand_src):
    (example / "fork.hpp").write_text(
        """#include "rng/mtgp32.hpp"
        template <class System, class Provider>
        using forked = rocrand_impl::host::mtgp32_generator_template<System, Provider>;"""
    )
    code = "Template('fork.hpp', 'forked<System, Provider>', takes_offset=False)"
    fork = pcg32("fork", "Config(256, 4)", code, "cases=[Case('float', 'normal')]")
    declare(example, f"[{fork}, {pcg32()}]")
    on_tree = ("--validate-only", "--arch=cpu", f"--rocrand-src={rocrand_src}")
    assert run(*on_tree, "-m", "fork").counts == (1, 0)
    run(*on_tree, "-k", "pcg32").assert_refused("pcg32: built with the bundled kernels")
    run("--validate-only", "-m", "fork").assert_refused("--rocrand-src=DIR")


@pytest.mark.rocrand
def test_a_template_is_excused_the_known_issue_of_the_distributions_that_it_takes(
    run, example, rocrand_src
):
    engine = "threefry_device_engine<rocrand_device::threefry2x64_20_engine>"
    name = f"threefry_generator_template<System, {engine}, Provider>"
    code = f"Template('threefry.hpp', '{name}', shapes='ThreefryShapes', counter_words=2)"
    more = "word_bits=64, cases=[Case('uint32', 'poisson')]"
    declare(example, pcg32("fork", "Config(256, 4)", code, more))
    done = run("--validate-only", "--arch=cpu", f"--rocrand-src={rocrand_src}", "-v", "-m", "fork")
    assert done.counts == (1, 0)
    assert "reads past its table" in done.text


@pytest.mark.rocrand
def test_a_forks_stored_result_becomes_a_new_header_in_the_patch(command, workplace, rocrand_src):
    declared = {"word_bits": 32, "cases": ["uint32-uniform"]}
    default = {"threads": 256, "blocks": 512}
    result = make_result("xorwow", "gfx942", 128, 77)
    result |= {"generator": "fork", "declaration": declared, "default": default}
    (workplace / "fork.json").write_text(json.dumps(result))
    done = command("generate", "-i", "fork.json", "-o", "new", f"--rocrand-src={rocrand_src}")
    assert done.returncode == 0, done.stderr
    assert "the tree does not know ROCRAND_RNG_PSEUDO_FORK" in done.stdout
    (patch,) = workplace.rglob("changes.patch")
    assert "+++ b/library/src/rng/config/fork_config.hpp" in patch.read_text()
    assert "gfx942: return 77;" in patch.read_text()
