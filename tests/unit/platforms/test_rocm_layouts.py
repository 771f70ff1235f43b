"""The usual ways to install ROCm, laid out around a real clang, headers and device libraries.

The commands (hipcc, hipconfig, amdclang++) are stub scripts.
"""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.platforms import rocm
from pytest_rocrand_tune.platforms.toolchain import find_hip_host_toolchain, find_toolchain
from pytest_rocrand_tune.provision import layout

pytestmark = pytest.mark.amd

# It needs HIP's headers, the device libraries for the sine, and the runtime to register itself.
KERNEL = """
#include <hip/hip_runtime.h>
__global__ void kernel(double* x) { *x = sin(*x); }
"""


def script(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["#!/bin/sh", *lines, ""]))
    path.chmod(0o755)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def clang(folder, vendor, *defaults):
    """Create a clang++ that reports `folder` as its InstalledDir."""
    version = f"echo '{vendor} clang version 19.0.0'; echo 'InstalledDir: {folder}'; exit"
    real = Path(shutil.which("clang++-19"))
    script(
        folder / "clang++",
        f'[ "$1" = --version ] && {{ {version}; }}',
        f'exec {real} {" ".join(defaults)} "$@"',
    )
    return folder / "clang++"


def commands(folder, root, compiler):
    version = '[ "$1" = --version ] && echo "HIP version: 6.4.0"'
    script(folder / "hipcc", version, f'exec {compiler} "$@"')
    script(folder / "hipconfig", f"printf {root}")


def headers_and_runtime(root, runtime):
    link(root / "include/hip", layout.hip_root() / "include/hip")
    link(root / "share/hip/version", layout.hip_root() / "share/hip/version")
    link(root / runtime, layout.hip_runtime_folder() / "libamdhip64.so")


def opt_rocm(machine):
    root = machine / "opt/rocm"
    headers_and_runtime(root, "lib/libamdhip64.so")
    link(root / "amdgcn/bitcode", layout.device_libraries())
    commands(root / "bin", root, clang(root / "lib/llvm/bin", "AMD"))
    link(root / "llvm", "lib/llvm")
    return root


def from_pip(machine):
    root = machine / "venv/lib/python3/site-packages/_rocm_sdk_core"
    headers_and_runtime(root, "lib/libamdhip64.so.6")
    link(root / "lib/llvm/amdgcn/bitcode", layout.device_libraries())
    compiler = clang(root / "lib/llvm/bin", "AMD")
    commands(machine / "venv/bin", root, compiler)
    script(machine / "venv/bin/amdclang++", f'exec {compiler} "$@"')
    return root


def distribution(machine):
    """Lay out a distribution's ROCm, whose device libraries are in clang's own folder."""
    root = machine / "usr"
    headers_and_runtime(root, "lib/x86_64-linux-gnu/libamdhip64.so")
    real = subprocess.check_output(["clang++-19", "-print-resource-dir"], text=True).strip()
    resources = root / "lib/llvm-19/lib/clang/19"
    link(resources / "include", Path(real, "include"))
    link(resources / "lib/amdgcn/bitcode", layout.device_libraries())
    defaults = (f"-resource-dir={resources}", f"--hip-path={root}", f"-idirafter {root}/include")
    commands(root / "bin", root, clang(root / "lib/llvm-19/bin", "Debian", *defaults))
    return root


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Return an empty folder that replaces `/`. Only the fetched toolchain exists so far."""
    if not rocm.find_hip_compiler().is_fetched or not shutil.which("clang++-19"):
        pytest.skip("the layouts are made of the toolchain of `rocrand-tune setup`")
    monkeypatch.setattr(rocm, "OPT_ROCM", tmp_path / "opt/rocm")
    monkeypatch.setattr(rocm, "SYSTEM_ROOT", tmp_path / "usr")
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path / "venv/bin"))
    monkeypatch.setenv("PATH", f"{tmp_path}/usr/bin:{os.environ['PATH']}")
    return tmp_path


def uses_fetched_files(toolchain):
    return str(layout.hip_root().parent) in " ".join(toolchain.flags + toolchain.link_flags)


@pytest.mark.parametrize("install", [opt_rocm, from_pip, distribution])
def test_an_installation_builds_with_its_own_files_alone(machine, install):
    root = install(machine)
    toolchain = find_toolchain("gfx942")
    assert toolchain.compiler.endswith("/bin/hipcc")
    assert not uses_fetched_files(toolchain)

    (machine / "kernel.hip").write_text(KERNEL)
    command = [toolchain.compiler, *toolchain.flags, "kernel.hip", "-o", "kernel.so"]
    done = subprocess.run([*command, *toolchain.link_flags], cwd=machine, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert b"amdgcn-amd-amdhsa--gfx942" in (machine / "kernel.so").read_bytes()

    for_the_cpu = find_hip_host_toolchain(None, ())
    assert Path(for_the_cpu.compiler).name == "clang++"
    assert Path(for_the_cpu.compiler).is_relative_to(root)
    assert not uses_fetched_files(for_the_cpu)


@pytest.mark.parametrize(
    ("install", "compiler"),
    [
        (opt_rocm, "opt/rocm/llvm/bin/clang++"),
        (from_pip, "venv/bin/amdclang++"),
        (distribution, "usr/lib/llvm-19/bin/clang++"),
    ],
)
def test_a_given_compiler_gets_its_own_installation(machine, install, compiler):
    root = install(machine)
    assert rocm.find_hip_compiler(str(machine / compiler)).root == root


def test_pips_compiler_is_followed_to_its_root_without_hipconfig(machine):
    root = from_pip(machine)
    (machine / "venv/bin/hipconfig").unlink()
    assert rocm.find_hip_compiler().root == root


def test_a_rocm_without_headers_never_borrows_the_fetched_ones(machine):
    root = opt_rocm(machine)
    (root / "include/hip").unlink()
    for compiler in ("bin/hipcc", "llvm/bin/clang++"):
        with pytest.raises(TuneError, match="is part of a ROCm that has no include/hip"):
            find_toolchain("gfx942", str(root / compiler))
    chosen = rocm.find_hip_compiler()
    assert (Path(chosen.compiler).name, chosen.is_fetched) == ("clang++-19", True)


def test_the_fetched_toolchain_is_preferred_to_a_distributions_hip_5(machine):
    headers = distribution(machine) / "include/hip"
    headers.unlink()
    headers.mkdir()
    (headers / "hip_runtime.h").touch()
    (headers / "hip_version.h").write_text("#define HIP_VERSION_MAJOR 5\n")
    chosen = rocm.find_hip_compiler()
    assert (Path(chosen.compiler).name, chosen.is_fetched) == ("clang++-19", True)


def test_rocm_path_takes_precedence_and_a_wrong_one_is_refused(machine, monkeypatch):
    opt_rocm(machine)
    root = from_pip(machine / "elsewhere")
    monkeypatch.setenv("ROCM_PATH", str(root))
    chosen = rocm.find_hip_compiler()
    assert (chosen.compiler, chosen.root) == (str(root / "lib/llvm/bin/clang++"), root)
    monkeypatch.setenv("ROCM_PATH", str(machine / "opt/rcom"))
    with pytest.raises(TuneError, match=r"ROCM_PATH is .*rcom, which has no include/hip"):
        rocm.find_hip_compiler()
