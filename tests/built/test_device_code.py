"""Reading a built library's compilers and device code, whether embedded or in .kpack archives."""

import re
import struct
import subprocess

import pytest
from support.built_libraries import (
    DEVICE_ONLY,
    VERSION,
    add_section,
    fake_rocrand,
    refer_to_kpack,
    shared_library,
)

from pytest_rocrand_tune.machine_code.bundles import Bundles, serves
from pytest_rocrand_tune.machine_code.kernels import read_kernels
from pytest_rocrand_tune.machine_code.kpack import CodeNotReadError
from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.platforms.compilers import version_line, version_text
from pytest_rocrand_tune.platforms.device import assumed_device
from pytest_rocrand_tune.platforms.toolchain import find_toolchain
from pytest_rocrand_tune.subjects.built.binary import read_binary
from pytest_rocrand_tune.subjects.built.subject import BuiltLibrary
from pytest_rocrand_tune.subjects.candidates import Target

SEARCH_PATH = "../.kpack/rand_lib_@GFXARCH@.kpack"
NOT_READ = f"its device code is in .kpack archives ({SEARCH_PATH}) and was not read"
# In AMD's packages the section keeps its size, but has no contents in the file.
EMPTIED_FATBIN = '__asm__(".pushsection .hip_fatbin,\\"a\\",@nobits; .zero 8192; .popsection");\n'


def hip_library(folder, compiler, *flags):
    """Build a real HIP library from two source files, each with one kernel."""
    toolchain = find_toolchain("gfx942", compiler)
    for name in ("first", "second"):
        source = f"#include <hip/hip_runtime.h>\n__global__ void {name}(int* x) {{ *x = 1; }}\n"
        (folder / f"{name}.hip").write_text(source + f"int rocrand_{name}() {{ return 0; }}")
    (folder / "c.hip").write_text(f'extern "C" {DEVICE_ONLY}')
    sources = ["first.hip", "second.hip", "c.hip", "-o", "lib.so"]
    command = [toolchain.compiler, *toolchain.flags, "-fvisibility=default", *flags, *sources]
    subprocess.run([*command, *toolchain.link_flags], cwd=folder, check=True)
    return folder / "lib.so"


def with_bundle(folder, entry, code_object):
    """Build a library whose one uncompressed bundle has a single entry for a GPU."""
    host = b"host-x86_64-unknown-linux-gnu-"
    table = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", 2)
    table += struct.pack("<3Q", 4096, 0, len(host)) + host
    table += struct.pack("<3Q", 4096, len(code_object), len(entry)) + entry.encode()
    library = fake_rocrand(folder, DEVICE_ONLY + VERSION)
    add_section(library, ".hip_fatbin", table.ljust(4096, b"\0") + code_object)
    return library


def with_kpack(prefix, *installed):
    """Lay out a prefix as AMD's packages do, with an archive for each installed architecture."""
    library = fake_rocrand(prefix / "lib", DEVICE_ONLY + VERSION + EMPTIED_FATBIN)
    refer_to_kpack(library, SEARCH_PATH)
    (prefix / ".kpack").mkdir()
    for name in ("blas_lib_gfx908", *(f"rand_lib_{arch}" for arch in installed)):
        (prefix / f".kpack/{name}.kpack").write_bytes(b"KPAK")
    return library


def subject_for(library, mode="compile_only", **settings):
    return BuiltLibrary(library, Settings(mode=mode, **settings))


def strip_comment(library):
    subprocess.run(["objcopy", "--remove-section=.comment", library], check=True)


@pytest.mark.amd
@pytest.mark.parametrize("compiler", ["clang++-19", "clang++-22"])
@pytest.mark.parametrize("flags", [[], ["--offload-compress"]], ids=["plain", "compressed"])
def test_the_bundle_of_each_source_file_is_read(tmp_path, compiler, flags):
    binary = read_binary(hip_library(tmp_path, compiler, "--offload-arch=gfx90a:xnack+", *flags))
    bundles = Bundles(binary.path, binary.sections[".hip_fatbin"], compiler)
    assert bundles.targets == ["gfx90a:xnack+", "gfx942"]
    (code,) = bundles.code_objects("gfx90a", re.compile(b"second"))
    assert [kernel.name.function for kernel in read_kernels(code, compiler)] == ["second"]
    assert bundles.code_objects("gfx90a:xnack-", re.compile(b"second")) == []
    assert binary.compilers[0] == version_line(version_text(compiler))


@pytest.mark.amd
def test_the_given_compiler_unbundles_and_one_that_is_too_old_gets_advice(tmp_path):
    library = hip_library(tmp_path, "clang++-22", "--offload-compress")
    assert subject_for(library, compiler="clang++-22").amd_targets() == ["gfx942"]
    advice = r"version 3 .* bundler of \S*clang\+\+-19 may be too old.* Pass --tune-compiler"
    with pytest.raises(TuneError, match=advice):
        subject_for(library, compiler="clang++-19").toolchain("gfx942", "clang++-19")


@pytest.mark.amd
@pytest.mark.parametrize("environment", ["", "unknown"])
def test_both_spellings_of_the_spirv_bundle_are_accepted(tmp_path, environment):
    entry = f"hipv4-spirv64-amd-amdhsa-{environment}-amdgcnspirv"
    device_code = subject_for(with_bundle(tmp_path, entry, b"SPIR-V")).device_code
    assert not device_code.lacks("gfx942")
    assert device_code.amd_architectures() == []


@pytest.mark.amd
def test_a_gpu_that_embedded_code_does_not_serve_is_refused(tmp_path):
    library = with_bundle(tmp_path, "hipv4-amdgcn-amd-amdhsa--gfx90a", b"code")
    with pytest.raises(TuneError, match=r"no code for this GPU \(gfx942\). It has code for gfx90a"):
        subject_for(library, "validate_only").toolchain("gfx942", None)


@pytest.mark.nvcc
def test_nvidia_targets_are_read(tmp_path):
    (tmp_path / "a.cu").write_text(f'__global__ void k() {{}}\nextern "C" {DEVICE_ONLY}')
    targets = ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=compute_90"]
    command = [find_toolchain("sm_90").compiler, "-shared", "-Xcompiler=-fPIC", *targets, "a.cu"]
    subprocess.run([*command, "-o", "lib.so"], cwd=tmp_path, check=True)
    assert read_binary(tmp_path / "lib.so").nvidia_targets() == ["compute_90", "sm_80"]


@pytest.mark.parametrize(
    ("built_for", "served", "not_served"),
    [
        ("gfx90a", "gfx90a:xnack+", "gfx908"),
        ("gfx11-generic", "gfx1151", "gfx1201"),
        ("gfx9-4-generic", "gfx950", "gfx90a"),
        ("amdgcnspirv", "gfx942", "sm_90"),
        ("sm_80", "sm_86", "sm_90"),
        ("compute_80", "sm_90", "sm_75"),
    ],
)
def test_which_gpus_run_the_code_of_a_target(built_for, served, not_served):
    assert serves(built_for, served)
    assert not serves(built_for, not_served)


@pytest.mark.amd
def test_a_library_with_kpack_archives_is_accepted_on_an_amd_gpu_only(workplace):
    library = with_kpack(workplace, "gfx942")
    runtime = shared_library(library.parent, "libamdhip64.so.6", "")
    assert ".hip_fatbin" not in read_binary(library).sections
    with pytest.raises(TuneError, match="is built for AMD GPUs"):
        subject_for(library, "validate_only").toolchain("sm_90", None)

    subject = subject_for(library, "validate_only")
    assert f"-L{runtime.parent}" in subject.toolchain("gfx942", None).link_flags
    assert subject.description.endswith(f"; on its own HIP runtime; {NOT_READ}")


@pytest.mark.amd
def test_machine_code_in_kpack_archives_is_reported_as_not_read(workplace):
    subject = subject_for(with_kpack(workplace, "gfx942"))
    target = Target("gfx942", assumed_device("gfx942"), subject.toolchain("gfx942", None))
    candidates = subject.candidates("xorwow", target)
    with pytest.raises(CodeNotReadError, match=re.escape(NOT_READ)):
        candidates.machine_code(candidates.generator.default)
    assert not subject.device_code.lacks("gfx1201")


def test_the_default_targets_are_the_names_of_the_installed_archives(tmp_path):
    library = with_kpack(tmp_path / "rocm [10]", "gfx942", "gfx90a", "gfx110X", "gfx11-generic")
    assert subject_for(library).amd_targets() == ["gfx90a", "gfx942"]


def test_without_an_installed_archive_the_targets_are_unknown_and_not_absent(tmp_path):
    with pytest.raises(TuneError, match=rf"are unknown: {re.escape(NOT_READ)}.*--arch=gfx942"):
        subject_for(with_kpack(tmp_path)).amd_targets()


def test_a_kpack_reference_in_an_unknown_format_still_means_not_read(tmp_path):
    library = fake_rocrand(tmp_path, DEVICE_ONLY)
    add_section(library, ".rocm_kpack_ref", b"\xc1 a later format")
    reason = subject_for(library).device_code.why_not_read
    assert reason == "its device code is in .kpack archives and was not read"


@pytest.mark.amd
def test_the_compilers_come_from_the_comment_section(workplace):
    comments = '__asm__(".ident \\"AMD clang version 22.0\\"; .ident \\"Linker: LLD 22\\"");\n'
    library = fake_rocrand(workplace, DEVICE_ONLY + VERSION + comments)
    subject = subject_for(library)
    clang, gcc = subject.compilers
    assert clang == "AMD clang version 22.0"
    assert gcc.startswith("GCC: ")
    subject.toolchain("gfx942", None)
    assert f"; compiled by {clang} and {gcc};" in subject.description

    strip_comment(library)
    stripped = subject_for(library)
    stripped.toolchain("gfx942", None)
    assert stripped.compilers == ()
    assert "compiled by" not in stripped.description


def test_a_stripped_library_is_named_by_the_compiler_of_its_code_objects(tmp_path):
    entry = "hipv4-amdgcn-amd-amdhsa--gfx942"
    code = shared_library(tmp_path, "code.so", '__asm__(".ident \\"Debian clang version 21\\"");')
    library = with_bundle(tmp_path, entry, code.read_bytes())
    strip_comment(library)
    assert subject_for(library).compilers[0] == "Debian clang version 21"

    damaged = with_bundle(tmp_path, entry, code.read_bytes()[:100])
    strip_comment(damaged)
    assert subject_for(damaged).compilers == ()
