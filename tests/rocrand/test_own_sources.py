"""rocRAND's own files are compiled as they are, and our own limits are not reported as its bugs."""

import shutil

import pytest
from support.later_tree import RNG, later_tree, rewrite
from support.runs import copy_tree, plant

pytestmark = [pytest.mark.rocrand, pytest.mark.amd, pytest.mark.slow]

SMALL = ("--arch=cpu", "--tune-threads=64", "--tune-blocks=4")
PHILOX = ("-k", "philox4_32_10-uint32-uniform")
SOURCE = "philox4x32_10.hpp"
ALLOW_TUNING = """
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand
Rocrand.check_tunable = lambda self, arch: None
"""


@pytest.fixture
def tree(rocrand_src, workplace):
    return copy_tree(rocrand_src, workplace / "change")


@pytest.fixture
def compare(run, tree, rocrand_src, workplace):
    """Return a function that compares `tree` with a stock copy, which is its attribute `base`."""
    base = copy_tree(rocrand_src, workplace / "base")

    def compare(*selection):
        done = run(f"--compare-to={base}", f"--rocrand-src={tree}", *SMALL, *selection)
        return done, (workplace / "tune-output/comparison.md").read_text()

    compare.base = base
    return compare


def add_to_philox(tree, statement):
    """Add a statement to every call of the generator, on the host."""
    rewrite(
        tree / RNG / SOURCE, r"rocrand_status init\(\)\s*\{", lambda match: match[0] + statement
    )


def declare_in_philox(tree, declaration):
    rewrite(
        tree / RNG / SOURCE,
        r"\nnamespace rocrand_impl::host",
        lambda match: f"\n{declaration}{match[0]}",
    )


def test_code_for_a_release_build_is_compiled(compare, tree):
    add_to_philox(tree, "\n#ifdef NDEBUG\nm_seed ^= 1;\n#endif\n")
    done, summary = compare(*PHILOX)
    assert done.counts == (0, 1)
    assert "output differs" in summary


def test_a_missing_instantiation_of_the_selected_generator_does_not_link(compare, tree):
    instantiation = "template struct generator_type<philox4x32_10_generator_host<true>>;"
    plant(tree / RNG, "generator_type_philox4x32_10.cpp", instantiation, "")
    done, summary = compare(*PHILOX)
    assert done.counts == (0, 1)
    assert "does not build" in summary.splitlines()[0]
    assert "philox4x32_10_generator_template" in done.text
    assert "is not defined, so the library does not link" in done.text


def test_a_clash_in_another_generators_header_fails_this_generator_too(compare, tree):
    alias = "typedef ::rocrand_device::xorwow_engine "
    plant(tree / RNG, "xorwow.hpp", alias, f"{alias}lfsr113_device_engine;\n{alias}")
    done, summary = compare(*PHILOX)
    assert done.counts == (0, 1)
    assert "does not build" in summary.splitlines()[0]
    assert "redefinition" in done.text


def test_a_deleted_table_that_the_build_embeds_does_not_build(compare, rocrand_src):
    table = "library/src/rocrand_sobol32_precomputed.bin"
    shutil.copy(rocrand_src / table, compare.base / table)
    done, summary = compare("rocrand_tune::test_generator[sobol32-uint32-uniform]")
    assert done.counts == (0, 1)
    assert "the change does not build" in summary.splitlines()[0]
    assert "rocrand_sobol32_precomputed.bin" in done.text


def test_an_edit_of_another_generators_kernel_builds_nothing_of_this_one(compare, tree):
    plant(tree / RNG, "xorwow.hpp", "input[i] = engine();", "input[i] = ~engine();")
    done, _ = compare(*PHILOX)
    assert done.counts == (1, 0)
    assert "philox4_32_10: unchanged" in done.text


def test_a_new_source_file_definition_and_hip_function_are_harmless(run, tree):
    (tree / "library/src/support").mkdir()
    (tree / "library/src/support/salt.cpp").write_text("int salt() { return SALT - 7; }\n")
    (tree / "library/src/unlisted.cpp").write_text("#error CMake does not build this file\n")
    plant(
        tree, "library/CMakeLists.txt", '"src/rocrand.cpp"', "src/rocrand.cpp src/support/salt.cpp"
    )
    with (tree / "library/CMakeLists.txt").open("a") as cmake:
        cmake.write("target_compile_definitions(rocrand PRIVATE SALT=7)\n")
    declare_in_philox(tree, 'int salt();\nextern "C" int hipFromTheFuture();')
    add_to_philox(tree, "if(salt()) { hipFromTheFuture(); (void)hipDeviceReset(); }")
    done = run("--validate-only", f"--rocrand-src={tree}", *SMALL, *PHILOX)
    assert done.counts == (1, 0)

    plant(tree, "library/src/support/salt.cpp", "- 7", "- 6")
    done = run("--validate-only", f"--rocrand-src={tree}", *SMALL, *PHILOX)
    assert done.counts == (0, 1)
    assert "hipFromTheFuture was called, but the stub HIP runtime does not" in done.text


@pytest.mark.parametrize("mode", ["--validate-only", "--tune"])
def test_a_broken_header_is_reported_once(run, tree, workplace, mode):
    (workplace / "conftest.py").write_text(ALLOW_TUNING)
    plant(tree / RNG, "system.hpp", "struct device_system", "a_mistake x;\nstruct device_system")
    done = run(mode, f"--rocrand-src={tree}", *SMALL, "-m", "philox4_32_10 or threefry2_32_20")
    assert done.counts == (0, 26)
    summary = done.text.rpartition("= rocrand-tune =")[2]
    assert summary.count("a_mistake") == 1
    assert "rocRAND's own source does not build" in summary
    assert "not supported" not in done.text


def rename_everywhere(tree, old, new):
    for path in (tree / "library/src").rglob("*.[ch]pp"):
        if not path.is_symlink() and old in (text := path.read_text()):
            path.write_text(text.replace(old, new))


def test_a_check_whose_adapter_does_not_compile_is_unsupported(run, compare, tree, command):
    rename_everywhere(tree, "poisson_distribution_manager_t", "poisson_tables_t")
    unsupported = "is not supported for the check of extreme engine outputs"

    done = run("--validate-only", f"--rocrand-src={tree}", *SMALL, *PHILOX)
    assert done.counts == (0, 1)
    assert f"{unsupported}, so that check did not run" in done.text
    assert "1 of 1 cases are valid at 64 x 4 and under the default ordering" in done.text

    done, summary = compare(*PHILOX)
    assert done.counts == (1, 0)
    assert summary.startswith("## Pass, with ")
    assert unsupported in summary

    assert unsupported in command("doctor", f"--rocrand-src={tree}").stdout


def test_tuning_goes_on_without_the_adapters_of_other_checks(run, tree, workplace):
    (workplace / "conftest.py").write_text(ALLOW_TUNING)
    rename_everywhere(tree, "poisson_distribution_manager_t", "poisson_tables_t")
    (tree / "library/include/rocrand/rocrand.hpp").write_text("#error no wrapper\n")
    options = ("--tune-size=64KiB", "--tune-effort=quick", *SMALL, *PHILOX)
    done = run("--tune", f"--rocrand-src={tree}", *options)
    assert done.counts == (1, 0)


@pytest.mark.parametrize(
    ("old", "new", "check"),
    [
        ("philox4x32_10_generator_template", "philox_template", "launch configs"),
        ("philox4x32_10_generator_host", "philox_on_host", "the patch"),
    ],
)
def test_tuning_stops_before_the_search_if_it_is_unsupported(run, tree, workplace, old, new, check):
    (workplace / "conftest.py").write_text(ALLOW_TUNING)
    rename_everywhere(tree, old, new)
    done = run("--tune", f"--rocrand-src={tree}", *SMALL, *PHILOX)
    done.assert_refused(f"is not supported for the check of {check}")
    assert not list(workplace.glob("tune-output/results/**/*.json"))


def test_the_doctor_names_the_version_and_tries_the_adapters(command, rocrand_src, workplace):
    report = command("doctor", f"--rocrand-src={later_tree(rocrand_src, workplace)}").stdout
    assert "version: rocRAND 5.2.0 (ROCm 10.2)" in report
    assert "the plugin's adapters compile against this tree" in report
