"""Tests a librocrand.so that is built for this GPU, unmodified and with a planted slowdown."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.runs import plant

from pytest_rocrand_tune.files import packaged_kernels
from pytest_rocrand_tune.platforms.discovery import survey
from pytest_rocrand_tune.platforms.toolchain import find_toolchain
from pytest_rocrand_tune.subjects.rocrand.tree import Tree

pytestmark = [pytest.mark.gpu, pytest.mark.rocrand]

LOOP = "    size_t index = thread_id;\n"
WAIT = """\
#if defined(__HIP_DEVICE_COMPILE__)
    if(sizeof(T) == 1) for(const long long start = clock64(); clock64() - start < 2000;) {}
#endif
"""


def build(tree, prefix, sources, objects=()):
    """Compile each source by itself as rocRAND's CMake does, and link a library into `prefix`.

    Return the objects by name. A later build can pass them as `objects` to reuse them.
    """
    toolchain = find_toolchain(survey().devices[0].arch)
    flags = [flag.replace("visibility=hidden", "visibility=default") for flag in toolchain.flags]
    includes = [packaged_kernels() / folder for folder in toolchain.hip_includes]
    includes += [prefix / "include", prefix / "include/rocrand", tree / "library/src"]
    shutil.copytree(tree / "library/include", prefix / "include")
    version = "generated/rocrand/rocrand_version.h"
    (prefix / "include/rocrand/rocrand_version.h").write_bytes(Tree(tree).snapshot.files[version])

    def compile_one(source):
        command = [
            toolchain.compiler,
            *flags,
            *(f"-I{folder}" for folder in includes),
            "-Drocrand_EXPORTS",
        ]
        if source.suffix == ".S":
            command = ["gcc", "-fPIC", *(f"-I{folder}" for folder in includes)]
        object_file = prefix / f"{source.stem}.o"
        subprocess.run([*command, "-c", source, "-o", object_file], cwd=source.parent, check=True)
        return source.stem, object_file

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = dict(objects) | dict(pool.map(compile_one, sources))
    (prefix / "lib").mkdir()
    link = [toolchain.compiler, *flags[2:], *objects.values(), *toolchain.link_flags]
    subprocess.run([*link, "-o", prefix / "lib/librocrand.so"], check=True)
    return objects


def test_the_stock_library_is_valid_and_a_slower_one_fails_against_it(run, rocrand_src, workplace):
    folder = rocrand_src / "library/src"
    sources = [*folder.glob("rng/generator_type_*.cpp"), *folder.glob("*.S")]
    sources += [folder / "rocrand.cpp", folder / "rocrand_mt19937_precomputed.cpp"]
    objects = build(rocrand_src, workplace / "stock", sources)
    tree = shutil.copytree(rocrand_src, workplace / "tree")
    plant(tree, "library/src/rng/xorwow.hpp", LOOP, WAIT + LOOP)
    build(tree, workplace / "slow", [tree / "library/src/rng/generator_type_xorwow.cpp"], objects)

    done = run("--validate-only", "--rocrand-lib=stock")
    assert done.counts == (145, 0)
    assert "kernels: rocRAND 3.3.0 (ROCm 6.4), built" in done.text
    done = run("--compare-to=stock", "--rocrand-lib=slow", "-m", "xorwow or philox4_32_10")
    assert done.counts == (25, 1)
    assert "FAILED rocrand_tune::test_generator[xorwow-uint8-uniform]" in done.text
    assert "1 generator got slower than the limit" in done.text
