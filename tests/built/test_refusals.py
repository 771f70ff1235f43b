"""Tests unusable files for --rocrand-lib, libraries that crash, and what we assume of a build."""

import ctypes
import subprocess

import pytest
from support.built_libraries import DEVICE_ONLY, VERSION, fake_rocrand, shared_library
from support.generator_runs import built

from pytest_rocrand_tune.build.recipe import Recipe
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.rocrand.generators import GENERATORS, release_name, source_name
from pytest_rocrand_tune.rocrand.sobol import QUASI_GENERATORS
from pytest_rocrand_tune.subjects.rocrand.interfaces import lane_bytes
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand

# Creating a host generator crashes this library.
WITH_HOST = DEVICE_ONLY + "int rocrand_create_generator_host_blocking() { return *(int*)0; }\n"


def assert_refused(run, path, phrase, *options):
    done = run(*(options or ["--validate-only"]), "--arch=cpu", f"--rocrand-lib={path}")
    assert done.status == 4
    done.assert_refused(phrase)


def test_a_file_that_is_not_a_shared_rocrand_is_refused(run, workplace):
    (workplace / "notes.so").write_text("not a library")
    assert_refused(run, "notes.so", "notes.so is not a shared library")
    assert_refused(run, "absent.so", "absent.so is missing")
    assert_refused(run, ".", "has no librocrand.so")
    other = shared_library(workplace, "libother.so", "int f() { return 1; }")
    assert_refused(run, other, "libother.so is not rocRAND")
    other.write_bytes(other.read_bytes()[:2000])
    assert_refused(run, other, "is truncated")
    (workplace / "lib").mkdir()
    subprocess.run(["ar", "rc", "lib/librocrand.a", "notes.so"], check=True)
    assert_refused(run, ".", "librocrand.a is a static archive")


def test_a_library_with_no_host_generators_is_refused_on_cpu(run, workplace):
    assert_refused(run, fake_rocrand(workplace, DEVICE_ONLY), "has no host generators")


def test_options_that_need_the_source_are_refused(run, workplace):
    library = fake_rocrand(workplace, WITH_HOST)
    assert_refused(run, library, "--tune needs rocRAND's source", "--tune")
    assert_refused(run, library, "--tune-blocks needs", "--validate-only", "--tune-blocks=4")
    assert_refused(run, library, "it is the change's own library", f"--compare-to={workplace}")


@pytest.mark.amd
def test_a_missing_dependency_is_named(run, workplace):
    helper = shared_library(workplace, "libhelper.so.3", "")
    library = fake_rocrand(workplace, WITH_HOST + VERSION, helper)
    helper.unlink()
    assert_refused(run, library, "libhelper.so.3: cannot open shared object file")


def rest_of_the_c_api():
    """Return C source for the other functions that a run looks up. Each of them does nothing."""
    setters = ("seed", "seed_uint4", "offset", "stream", "quasi_random_generator_dimensions")
    reals = [
        f"_{distribution}{precision}"
        for distribution in ("uniform", "normal", "log_normal")
        for precision in ("", "_half", "_double")
    ]
    names = [
        f"generate{suffix}" for suffix in ("", "_char", "_short", "_long_long", "_poisson", *reals)
    ]
    names += [*(f"set_{setter}" for setter in setters), "initialize_generator", "destroy_generator"]
    names += ["create_generator_host", "set_ordering", "create_poisson_distribution"]
    names += ["create_discrete_distribution", "destroy_discrete_distribution"]
    return "".join(f"int rocrand_{name}() {{ return 0; }}\n" for name in names)


@pytest.mark.amd
def test_a_crash_in_the_library_fails_its_items_and_not_the_run(run, workplace):
    library = fake_rocrand(workplace, WITH_HOST + VERSION + rest_of_the_c_api())
    done = run("--validate-only", "--arch=cpu", f"--rocrand-lib={library}", "-k", "mrg and uint8")
    assert (done.status, done.counts) == (1, (0, 2))
    assert "crash: mrg32k3a-uint8-uniform under the default ordering" in done.text


@pytest.mark.amd
def test_a_hip_function_that_the_stub_lacks_is_named_only_when_it_is_called(run, workplace):
    create = """int hipFromTheFuture(void);
    int rocrand_create_generator_host_blocking() { return hipFromTheFuture(); }
    """
    # With immediate binding, the library loads only if every function that it imports is defined.
    source = DEVICE_ONLY + create + VERSION + rest_of_the_c_api()
    library = fake_rocrand(workplace, source, "-Wl,-z,now")
    done = run("--validate-only", "--arch=cpu", f"--rocrand-lib={library}", "-k", "xorwow-uint8")
    assert "kernels: rocRAND 3.3.0 (ROCm 6.4), built library" in done.text  # It has been loaded.
    assert (done.status, done.counts) == (1, (0, 1))
    assert "hipFromTheFuture was called, but the stub HIP runtime does not" in done.text


def test_a_release_is_named_by_its_own_version():
    assert list(map(release_name, (300300, 400201, 900100, 0))) == [
        "rocRAND 3.3.0 (ROCm 6.4)",
        "rocRAND 4.2.1 (ROCm 7.2)",
        "rocRAND 9.1.0",
        "this rocRAND",
    ]


@pytest.mark.amd
@pytest.mark.rocrand
def test_the_assumed_bytes_per_thread_match_the_types_of_the_source_tree(rocrand_src, workplace):
    generators = [*GENERATORS.values(), *QUASI_GENERATORS.values()]
    lines = ['#include "rocrand/shapes.hpp"', '#include "rng/generator_types.hpp"']
    for generator in generators:
        host_type = f"rocrand_impl::host::{source_name(generator)}_generator"
        shapes = f"tune::rocrand::{generator.code.shapes}<{host_type}>"
        words = generator.code.counter_words
        lines += [
            f"TUNE_EXPORT int {generator.name}(tune::Type type, tune::Distribution kind) {{",
            "int bytes = 0; tune::with_type(type, [&](auto x) { bytes = sizeof x *",
            f"tune::rocrand::values_a_store<{shapes}, {words}, decltype(x)>(kind);",
            "}); return bytes; }",
        ]
    subject = Rocrand(rocrand_src, Settings(mode="validate_only"))
    toolchain, source = subject.toolchain("cpu", None), "\n".join(lines)
    recipe = Recipe(
        name="", snapshot=subject.snapshot, translation_unit=source, toolchain=toolchain
    )
    library = ctypes.CDLL(str(built(recipe).product))
    for generator in generators:
        from_tree = [library[generator.name](*divmod(case.code, 4)) for case in generator.cases]
        assert [lane_bytes(generator, case) for case in generator.cases] == from_tree, (
            generator.name
        )
