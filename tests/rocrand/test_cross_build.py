"""Builds real code objects for GPUs that this machine does not have."""

import subprocess
import sys

import pytest

LOAD = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
print(library.tune_takes_offset())
"""


@pytest.fixture
def builds(workplace, shared_cache, tmp_path, monkeypatch):
    """Return a build cache that no other test writes to, so that its files can be counted."""
    plugin_cache = tmp_path / "cache/pytest-rocrand-tune"
    plugin_cache.mkdir(parents=True)
    (plugin_cache / "amd").symlink_to(shared_cache / plugin_cache.name / "amd")
    monkeypatch.setenv("XDG_CACHE_HOME", str(plugin_cache.parent))
    return plugin_cache / "builds"


def is_shared_library(content):
    """Return True if the type in this file's ELF header is ET_DYN."""
    return content.startswith(b"\x7fELF") and content[16:18] == b"\x03\x00"


def compile_only(run, builds, arch, generators, *options):
    """Run --compile-only, and return the contents of the variants' new libraries, by path."""
    before = set(builds.glob("*.so"))
    space = ("--tune-threads=64", "--tune-blocks=8", "--exclude-default-config")
    done = run("--compile-only", f"--arch={arch}", "-m", " or ".join(generators), *space, *options)
    assert done.status == 0
    assert done.text.count(f"compiled and linked for {arch}") >= len(generators)
    assert [path.name for path in (done.folder / "tune-output").iterdir()] == ["resources.csv"]
    new = {path: path.read_bytes() for path in set(builds.glob("*.so")) - before}
    marks = (b"tune_generate", b"rocrand_impl" if options else b"tune7bundled")
    # The cache also names objects *.so, and a variant that links with a table is first an object.
    libraries = {path: code for path, code in new.items() if is_shared_library(code)}
    variants = {path: code for path, code in libraries.items() if b"tune_interface" not in code}
    return {path: code for path, code in variants.items() if all(mark in code for mark in marks)}


def assert_code_objects(libraries, arch, count):
    target = f"amdgcn-amd-amdhsa--{arch.partition(':')[0]}".encode()
    assert [target in content for content in libraries.values()] == [True] * count
    command = [sys.executable, "-c", LOAD, next(iter(libraries))]
    loaded = subprocess.run(command, capture_output=True, text=True)
    assert loaded.stdout.strip() in ("0", "1"), loaded.stderr


# Each target has the rocRAND generators and the bundled generators to build for it. For gfx942, the
# README's test also builds mtgp32, tests/amd rocRAND's xorwow, and test_library.py the bundled one.
# rocRAND's mt19937 takes by far the longest, so it goes with gfx950, whose clang 22 is quicker.
TARGETS = {
    "gfx942:sramecc+:xnack-": (["lfsr113", "philox4_32_10"], ["mt19937"]),
    "gfx950": (["mt19937", "mrg32k3a"], ["mrg32k3a", "philox4_32_10"]),
    "gfx1201": (["mrg31k3p", "threefry4_64_20"], ["lfsr113", "mtgp32", "threefry2_64_20"]),
}


@pytest.mark.amd
@pytest.mark.rocrand
@pytest.mark.long
@pytest.mark.parametrize("arch", TARGETS)
def test_rocrand_and_the_bundled_kernels_build_for_amd(run, builds, rocrand_src, arch):
    """Both are in one test because they share the driver's build."""
    rocrand, bundled = TARGETS[arch]
    libraries = compile_only(run, builds, arch, rocrand, f"--rocrand-src={rocrand_src}")
    assert_code_objects(libraries, arch, len(rocrand))
    assert_code_objects(compile_only(run, builds, arch, bundled), arch, len(bundled))


@pytest.mark.nvcc
@pytest.mark.rocrand
def test_rocrand_builds_for_nvidia(run, builds, rocrand_src):
    libraries = compile_only(run, builds, "sm_90", ["xorwow"], f"--rocrand-src={rocrand_src}")
    assert sum(b"-arch sm_90" in content for content in libraries.values()) == 1
