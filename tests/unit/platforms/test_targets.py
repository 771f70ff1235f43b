"""Parsing the names of targets, and building for them with a real clang."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from pytest_rocrand_tune.model.arch import (
    names_a_device,
    parse_arch,
    parse_targets,
    platform_of,
    wave_size_of,
)
from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.platforms import rocm
from pytest_rocrand_tune.platforms import toolchain as toolchain_module
from pytest_rocrand_tune.platforms.toolchain import (
    find_hip_compiler,
    find_hip_host_toolchain,
    find_toolchain,
)

KERNEL = "#include <hip/hip_runtime.h>\n__global__ void kernel(double* x) { *x = sin(*x); }\n"


def test_a_list_keeps_its_order_and_its_features_and_each_target_once():
    text = "GFX90A:xnack+:sramecc-, gfx11-generic;amdgcnspirv,gfx90a:sramecc-:xnack+,gfx90a,sm_90"
    assert parse_targets(text) == (
        "gfx90a:sramecc-:xnack+",
        "gfx11-generic",
        "amdgcnspirv",
        "gfx90a",
        "sm_90",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "'' is not an architecture"),
        ("gfx942,", "'' is not an architecture"),
        ("gfx942,mi300", "'mi300' is not an architecture"),
        ("gfx90a:xnack", "is not an architecture"),
        ("gfx1100-generic", "is not an architecture"),
        ("sm_90:xnack+", "is not an architecture"),
        ("amdgcnspirv:xnack+", "is not an architecture"),
        ("gfx90a:xnack+:xnack-", "sets a feature twice"),
    ],
)
def test_a_bad_target_is_named(text, message):
    with pytest.raises(TuneError, match=message):
        parse_targets(text)


@pytest.mark.parametrize(
    ("target", "wave_size", "arch"),
    [
        ("gfx90a:xnack+", 64, "gfx90a"),
        ("gfx1201", 32, "gfx1201"),
        ("gfx9-4-generic:xnack-", 64, None),
        ("gfx10-3-generic", 32, None),
        ("amdgcnspirv", 32, None),
    ],
)
def test_only_the_target_of_a_real_device_is_an_architecture(target, wave_size, arch):
    assert parse_targets(target) == (target,)
    assert (platform_of(target), wave_size_of(target)) == ("amd", wave_size)
    assert names_a_device(target) == bool(arch)
    if arch:
        assert parse_arch(target) == arch
    else:
        with pytest.raises(TuneError, match="is not an architecture"):
            parse_arch(target)


def build(toolchain, folder):
    (folder / "kernel.hip").write_text(KERNEL)
    command = [toolchain.compiler, *toolchain.flags, "kernel.hip", "-o", "kernel.so"]
    done = subprocess.run([*command, *toolchain.link_flags], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return (folder / "kernel.so").read_bytes()


@pytest.mark.amd
@pytest.mark.parametrize("target", ["gfx90a:xnack+", "gfx11-generic"])
def test_the_code_object_is_built_for_the_target_with_its_features(target, tmp_path):
    toolchain = find_toolchain(target)
    assert f"amdgcn-amd-amdhsa--{target}".encode() in build(toolchain, tmp_path)
    assert not toolchain.stops_early


@pytest.mark.amd
def test_spirv_is_built_as_far_as_the_toolchain_says(tmp_path):
    toolchain = find_toolchain("amdgcnspirv")
    content = build(toolchain, tmp_path)
    assert b"spirv64-amd-amdhsa" in content
    assert b"_Z6kernelPd" in content
    assert ("device bitcode" in toolchain.stops_early) == (not content.startswith(b"\x7fELF"))


@pytest.fixture
def clangs(tmp_path, monkeypatch):
    """Hide all clangs but 19, and return a function that adds a fake one that accepts gfx950."""
    if not find_hip_compiler().is_fetched or not (real := shutil.which("clang++-19")):
        pytest.skip("needs the toolchain of `rocrand-tune setup`")
    names = ["clang++-19"]
    for module in (toolchain_module, rocm):
        monkeypatch.setattr(module, "clangs", lambda: names)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def add(name):
        (tmp_path / name).write_text(f'#!/bin/bash\nexec {real} "${{@/gfx950/gfx942}}"\n')
        (tmp_path / name).chmod(0o755)
        names.append(name)
        return tmp_path / name

    return add


@pytest.mark.amd
@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("gfx950:xnack-", r"clang version 19.*does not know gfx950\. Install clang 22"),
        ("gfx999", r"does not know gfx999\. Nor does clang 22\. Check the name"),
        ("gfx1100:xnack+", r"gfx1100 lacks a feature that gfx1100:xnack\+ sets"),
    ],
)
def test_a_target_that_the_compiler_lacks_is_refused_before_any_build(clangs, target, message):
    with pytest.raises(TuneError, match=message):
        find_toolchain(target)


@pytest.mark.amd
def test_a_later_clang_is_taken_for_a_new_target_or_named_if_another_was_given(clangs):
    later = clangs("clang++-99")
    assert Path(find_toolchain("gfx942").compiler).name == "clang++-19"
    assert find_toolchain("gfx950").compiler == str(later)
    with pytest.raises(TuneError, match=re.escape(f"does: pass --tune-compiler={later}")):
        find_toolchain("gfx950", "clang++-19")


@pytest.mark.amd
def test_host_code_gets_clang_22_unless_another_was_given(clangs):
    quick = clangs("clang++-22")
    assert find_hip_host_toolchain(None, ()).compiler == str(quick)
    assert Path(find_hip_host_toolchain("clang++-19", ()).compiler).name == "clang++-19"
    assert Path(find_toolchain("gfx942").compiler).name == "clang++-19"


@pytest.mark.amd
def test_a_missing_device_library_is_named(clangs, tmp_path, monkeypatch):
    monkeypatch.setattr(rocm.layout, "device_libraries", lambda: tmp_path)
    with pytest.raises(TuneError, match="finds no device library for gfx942"):
        find_toolchain("gfx942")


@pytest.mark.amd
def test_hip_6_builds_with_a_clang_that_declares_less_of_the_device_library(tmp_path):
    """Debian 12 has no clang 23, so imitate it by removing declarations from clang 22."""
    if not find_hip_compiler().is_fetched or not (real := shutil.which("clang++-22")):
        pytest.skip("needs clang 22 and the toolchain of `rocrand-tune setup`")
    resources = subprocess.check_output([real, "-print-resource-dir"], text=True).strip()
    for header in Path(resources, "include").glob("__clang_hip_*.h"):
        text = re.sub(r"(?m)^__device__ .*__ocml_floor_(f64|2f16)\(.*;$", "", header.read_text())
        (tmp_path / header.name).write_text(text)

    def clang(version):
        says = f'[ "$1" = --version ] && exec echo "clang version {version}.1.3"'
        path = tmp_path / f"clang++-{version}"
        path.write_text(f'#!/bin/sh\n{says}\nexec {real} -I{tmp_path} "$@"\n')
        path.chmod(0o755)
        return str(path)

    with pytest.raises(AssertionError, match="undeclared identifier '__ocml_floor_f64'"):
        build(find_toolchain("gfx942", clang(22)), tmp_path)
    assert b"amdgcn-amd-amdhsa--gfx942" in build(find_toolchain("gfx942", clang(23)), tmp_path)
    host = find_hip_host_toolchain(clang(23), ())
    subprocess.run([host.compiler, *host.flags, "-c", "kernel.hip"], cwd=tmp_path, check=True)
