"""Real code objects for GPUs that are not here."""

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
    """A build cache that no other test writes to, so that its files can be counted."""
    ours = tmp_path / "cache/pytest-rocrand-tune"
    ours.mkdir(parents=True)
    (ours / "amd").symlink_to(shared_cache / ours.name / "amd")
    monkeypatch.setenv("XDG_CACHE_HOME", str(ours.parent))
    return ours / "builds"


def compile_only(run, builds, arch, generators, *options):
    """The libraries of the variants that this run built."""
    before = set(builds.glob("*.so"))
    space = ("--tune-threads=64", "--tune-blocks=8", "--exclude-default-config")
    done = run("--compile-only", f"--arch={arch}", "-m", " or ".join(generators), *space, *options)
    assert done.status == 0
    assert done.text.count(f"compiled and linked for {arch}") >= len(generators)
    assert [x.name for x in (done.folder / "tune-output").iterdir()] == ["resources.csv"]
    new = {x: x.read_bytes() for x in set(builds.glob("*.so")) - before}
    marks = (b"tune_generate", b"rocrand_impl" if options else b"tune7bundled")
    variants = {path: x for path, x in new.items() if b"tune_interface" not in x}
    return {path: x for path, x in variants.items() if all(mark in x for mark in marks)}


def assert_code_objects(libraries, arch, count):
    target = f"amdgcn-amd-amdhsa--{arch.partition(':')[0]}".encode()
    assert [target in content for content in libraries.values()] == [True] * count
    command = [sys.executable, "-c", LOAD, next(iter(libraries))]
    loaded = subprocess.run(command, capture_output=True, text=True)
    assert loaded.stdout.strip() in ("0", "1"), loaded.stderr


# The generators of rocRAND's, and the bundled ones, that are built for each. For gfx942, the README
# builds mtgp32, tests/amd rocRAND's xorwow, and test_library.py ours. rocRAND's mt19937 is by far
# the longest build, so it goes with gfx950, whose clang 22 is the quicker compiler.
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
    """One test for both, since they share the driver's build."""
    theirs, bundled = TARGETS[arch]
    libraries = compile_only(run, builds, arch, theirs, f"--rocrand-src={rocrand_src}")
    assert_code_objects(libraries, arch, len(theirs))
    assert_code_objects(compile_only(run, builds, arch, bundled), arch, len(bundled))


@pytest.mark.nvcc
@pytest.mark.rocrand
def test_rocrand_builds_for_nvidia(run, builds, rocrand_src):
    libraries = compile_only(run, builds, "sm_90", ["xorwow"], f"--rocrand-src={rocrand_src}")
    assert sum(b"-arch sm_90" in content for content in libraries.values()) == 1
