"""Real code objects for GPUs that are not here."""

import subprocess
import sys

import pytest

LOAD = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
print(library.tune_takes_offset())
"""


def compile_only(run, shared_cache, arch, generators, *options):
    """The variants' libraries."""
    before = set(shared_cache.glob("*/builds/*.so"))
    space = ("--tune-threads=64", "--tune-blocks=8", "--exclude-default-config")
    done = run("--compile-only", f"--arch={arch}", "-m", " or ".join(generators), *space, *options)
    assert done.status == 0
    assert done.text.count(f"compiled and linked for {arch.partition(':')[0]}") >= len(generators)
    assert not (done.folder / "tune-output").exists()
    new = {x: x.read_bytes() for x in set(shared_cache.glob("*/builds/*.so")) - before}
    # Other tests may be building into this cache too.
    marks = (b"tune_generate", b"rocrand_impl" if options else b"tune7bundled")
    return {path: content for path, content in new.items() if all(x in content for x in marks)}


def assert_code_objects(libraries, arch, count):
    ours = [
        x for x, content in libraries.items() if f"amdgcn-amd-amdhsa--{arch}".encode() in content
    ]
    assert len(ours) == count
    loaded = subprocess.run([sys.executable, "-c", LOAD, ours[0]], capture_output=True, text=True)
    assert loaded.stdout.strip() in ("0", "1"), loaded.stderr


@pytest.mark.amd
@pytest.mark.rocrand
@pytest.mark.parametrize(
    ("arch", "generators"),
    [
        ("gfx942:sramecc+:xnack-", ["mt19937", "mtgp32", "philox4_32_10", "xorwow"]),
        ("gfx90a", ["lfsr113", "mrg32k3a"]),
        ("gfx1100", ["mrg31k3p", "threefry4_64_20"]),
    ],
)
def test_rocrand_builds_for_amd(run, shared_cache, rocrand_src, arch, generators):
    libraries = compile_only(run, shared_cache, arch, generators, f"--rocrand-src={rocrand_src}")
    assert_code_objects(libraries, arch.partition(":")[0], len(generators))


@pytest.mark.amd
@pytest.mark.parametrize(
    ("arch", "generators"),
    [
        ("gfx942", ["mt19937", "xorwow"]),
        ("gfx90a", ["mrg32k3a", "philox4_32_10"]),
        ("gfx1100", ["lfsr113", "mtgp32", "threefry2_64_20"]),
    ],
)
def test_the_bundled_kernels_build_for_amd(run, shared_cache, arch, generators):
    assert_code_objects(compile_only(run, shared_cache, arch, generators), arch, len(generators))


@pytest.mark.nvcc
@pytest.mark.rocrand
def test_rocrand_builds_for_nvidia(run, shared_cache, rocrand_src):
    libraries = compile_only(run, shared_cache, "sm_90", ["xorwow"], f"--rocrand-src={rocrand_src}")
    assert sum(b"-arch sm_90" in content for content in libraries.values()) == 1
