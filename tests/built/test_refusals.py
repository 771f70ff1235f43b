"""Files that --rocrand-lib cannot use, a library that crashes, and how libraries are read."""

import ctypes
import re
import subprocess

import pytest
from support.benches import built

from pytest_rocrand_tune.build.recipe import Recipe
from pytest_rocrand_tune.machine_code.bundles import Bundles, serves
from pytest_rocrand_tune.machine_code.kernels import read_kernels
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.platforms.toolchain import find_toolchain
from pytest_rocrand_tune.rocrand.generators import GENERATORS, release_name, source_name
from pytest_rocrand_tune.rocrand.sobol import QUASI_GENERATORS
from pytest_rocrand_tune.subjects.built.binary import read_binary
from pytest_rocrand_tune.subjects.built.candidates import lane_bytes
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand

DEVICE_ONLY = "int rocrand_create_generator() { return 0; }\n"
WITH_HOST = DEVICE_ONLY + "int rocrand_create_generator_host_blocking() { return *(int*)0; }\n"
VERSION = "int rocrand_get_version(int* x) { *x = 300300; return 0; }\n"


def shared(folder, name, source, *more):
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-xnone", "-o", name]
    command += ["-Wl,--no-as-needed", *more, *[f"-Wl,-soname,{name}"] * ("rocrand" not in name)]
    subprocess.run(command, input=source, text=True, cwd=folder, check=True)
    return folder / name


def like_rocrand(folder, source, *more):
    runtime = shared(folder, "libamdhip64.so.6", "")
    library = shared(folder, "librocrand.so", source, runtime, *more)  # which has no soname
    runtime.unlink()
    return library


def assert_refused(run, path, phrase, *options):
    done = run(*(options or ["--validate-only"]), "--arch=cpu", f"--rocrand-lib={path}")
    assert done.status == 4
    done.assert_refused(phrase)


def test_what_is_no_shared_rocrand_is_refused(run, workplace):
    (workplace / "notes.so").write_text("not a library")
    assert_refused(run, "notes.so", "notes.so is not a shared library")
    assert_refused(run, "absent.so", "absent.so is missing")
    assert_refused(run, ".", "has no librocrand.so")
    other = shared(workplace, "libother.so", "int f() { return 1; }")
    assert_refused(run, other, "libother.so is not rocRAND")
    other.write_bytes(other.read_bytes()[:2000])
    assert_refused(run, other, "is cut short")
    (workplace / "lib").mkdir()
    subprocess.run(["ar", "rc", "lib/librocrand.a", "notes.so"], check=True)
    assert_refused(run, ".", "librocrand.a is a static archive")


def test_a_library_with_no_host_generators_is_refused_on_cpu(run, workplace):
    assert_refused(run, like_rocrand(workplace, DEVICE_ONLY), "has no host generators")


def test_options_that_need_the_source_are_refused(run, workplace):
    library = like_rocrand(workplace, WITH_HOST)
    assert_refused(run, library, "--tune needs rocRAND's source", "--tune")
    assert_refused(run, library, "--tune-blocks needs", "--validate-only", "--tune-blocks=4")
    assert_refused(run, library, "it is the change's own library", f"--compare-to={workplace}")


@pytest.mark.amd
def test_a_missing_dependency_is_named(run, workplace):
    helper = shared(workplace, "libhelper.so.3", "")
    library = like_rocrand(workplace, WITH_HOST + VERSION, helper)
    helper.unlink()
    assert_refused(run, library, "libhelper.so.3: cannot open shared object file")


@pytest.mark.amd
def test_a_crash_in_the_library_fails_its_items_and_not_the_run(run, workplace):
    setters = ("seed", "seed_uint4", "offset", "stream", "quasi_random_generator_dimensions")
    reals = [
        f"_{x}{y}" for x in ("uniform", "normal", "log_normal") for y in ("", "_half", "_double")
    ]
    names = [f"generate{x}" for x in ("", "_char", "_short", "_long_long", "_poisson", *reals)]
    names += [*(f"set_{x}" for x in setters), "initialize_generator", "destroy_generator"]
    rest = "".join(f"int rocrand_{name}() {{ return 0; }}\n" for name in names)
    library = like_rocrand(workplace, WITH_HOST + VERSION + rest)
    done = run("--validate-only", "--arch=cpu", f"--rocrand-lib={library}", "-k", "mrg and uint8")
    assert (done.status, done.counts) == (1, (0, 2))
    assert "crash: mrg32k3a-uint8-uniform under the default ordering" in done.text


@pytest.mark.amd
@pytest.mark.parametrize("compiler", ["clang++-19", "clang++-22"])
@pytest.mark.parametrize("flags", [[], ["--offload-compress"]], ids=["plain", "compressed"])
def test_each_files_bundle_is_read(tmp_path, compiler, flags):
    toolchain = find_toolchain("gfx942", compiler)
    for name in ("first", "second"):
        source = f"#include <hip/hip_runtime.h>\n__global__ void {name}(int* x) {{ *x = 1; }}\n"
        (tmp_path / f"{name}.hip").write_text(source + f"int rocrand_{name}() {{ return 0; }}")
    (tmp_path / "c.hip").write_text(f'extern "C" {DEVICE_ONLY}')
    sources = ["first.hip", "second.hip", "c.hip", "--offload-arch=gfx90a:xnack+", "-o", "lib.so"]
    command = [toolchain.compiler, *toolchain.flags, "-fvisibility=default", *flags, *sources]
    subprocess.run([*command, *toolchain.link_flags], cwd=tmp_path, check=True)

    binary = read_binary(tmp_path / "lib.so")
    bundles = Bundles(binary.path, binary.sections[".hip_fatbin"], toolchain.compiler)
    assert bundles.targets == ["gfx90a:xnack+", "gfx942"]
    (code,) = bundles.code_objects("gfx90a", re.compile(b"second"))
    assert [x.name.function for x in read_kernels(code, toolchain.compiler)] == ["second"]
    assert bundles.code_objects("gfx90a:xnack-", re.compile(b"second")) == []


@pytest.mark.nvcc
def test_nvidias_targets_are_read(tmp_path):
    (tmp_path / "a.cu").write_text(f'__global__ void k() {{}}\nextern "C" {DEVICE_ONLY}')
    targets = ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=compute_90"]
    command = [find_toolchain("sm_90").compiler, "-shared", "-Xcompiler=-fPIC", *targets, "a.cu"]
    subprocess.run([*command, "-o", "lib.so"], cwd=tmp_path, check=True)
    assert read_binary(tmp_path / "lib.so").nvidia_targets() == ["compute_90", "sm_80"]


@pytest.mark.parametrize(
    ("held", "served", "not_served"),
    [
        ("gfx90a", "gfx90a:xnack+", "gfx908"),
        ("gfx11-generic", "gfx1151", "gfx1201"),
        ("gfx9-4-generic", "gfx950", "gfx90a"),
        ("amdgcnspirv", "gfx942", "sm_90"),
        ("sm_80", "sm_86", "sm_90"),
        ("compute_80", "sm_90", "sm_75"),
    ],
)
def test_which_gpus_a_targets_code_serves(held, served, not_served):
    assert (serves(held, served), serves(held, not_served)) == (True, False)


def test_a_release_is_named_by_its_own_version():
    assert list(map(release_name, (300300, 400201, 900100, 0))) == [
        "rocRAND 3.3.0 (ROCm 6.4)",
        "rocRAND 4.2.1 (ROCm 7.2)",
        "rocRAND 9.1.0",
        "this rocRAND",
    ]


@pytest.mark.amd
@pytest.mark.rocrand
def test_the_layout_that_is_assumed_is_the_one_that_the_trees_types_give(rocrand_src, workplace):
    generators = [*GENERATORS.values(), *QUASI_GENERATORS.values()]
    lines = ['#include "rocrand/shapes.hpp"', '#include "rng/generator_types.hpp"']
    for x in generators:
        shapes = f"tune::rocrand::{x.code.shapes}<rocrand_impl::host::{source_name(x)}_generator>"
        lines += [
            f"TUNE_EXPORT int {x.name}(tune::Type type, tune::Distribution kind) {{",
            "int bytes = 0; tune::with_type(type, [&](auto x) { bytes = sizeof x *",
            f"tune::rocrand::values_a_store<{shapes}, {x.code.counter_words}, decltype(x)>(kind);",
            "}); return bytes; }",
        ]
    subject = Rocrand(rocrand_src, Settings(mode="validate_only"))
    toolchain, source = subject.toolchain("cpu", None), "\n".join(lines)
    recipe = Recipe(
        name="", snapshot=subject.snapshot, translation_unit=source, toolchain=toolchain
    )
    library = ctypes.CDLL(str(built(recipe).product))
    for x in generators:
        of_tree = [library[x.name](*divmod(case.code, 4)) for case in x.cases]
        assert [lane_bytes(x, case) for case in x.cases] == of_tree, x.name
