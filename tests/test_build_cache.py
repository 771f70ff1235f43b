"""What makes a build stale, and what does not."""

import dataclasses
import shutil
import subprocess
from contextlib import closing

import pytest

from pytest_rocrand_tune.build import builder as builder_module
from pytest_rocrand_tune.build.builder import Builder, parallel_builds
from pytest_rocrand_tune.build.sources import packaged_kernels, read_sources
from pytest_rocrand_tune.build.variant import Variant
from pytest_rocrand_tune.catalogue import GENERATORS
from pytest_rocrand_tune.config import Config
from pytest_rocrand_tune.platforms.toolchain import find_toolchain

TINY = """
namespace tune::bundled { struct Xorwow {}; }
extern "C" __attribute__((visibility("default"))) const char* mark() { return "first text"; }
"""


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Builds a tiny stand-in for xorwow, and gives the library and the compilers it took."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a cache $(x)"))
    kernels = shutil.copytree(packaged_kernels(), tmp_path / "kernels")
    (kernels / "platform/variant.hpp").write_text("")
    (kernels / "bundled/xorwow.hpp").write_text(TINY)
    toolchain, commands, popen = find_toolchain("cpu", "bundled"), [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda x, **k: commands.append(x) or popen(x, **k))

    def build(blocks=8, meanwhile=lambda: None, **changes):
        commands.clear()
        sources = read_sources(None, kernels)
        meanwhile()
        variant = Variant.of(GENERATORS["xorwow"], Config(64, blocks), fixed=False)
        with closing(Builder(dataclasses.replace(toolchain, **changes), sources, 1)) as builder:
            return builder.variant(variant).result(), len(commands)

    build.header, build.flags = kernels / "bundled/xorwow.hpp", toolchain.flags
    return build


def test_configs_share_a_build_until_something_that_matters_changes(build):
    library, compilers = build()
    assert compilers == 1
    build.header.touch()
    assert build(blocks=512) == (library, 0)
    assert build(flags=(*build.flags, "-O1"))[1] == 1
    assert build(identity="a newer version")[1] == 1
    build.header.write_text(TINY.replace("first", "other"))
    assert b"other text" in build()[0].read_bytes()


def test_an_edit_during_a_run_does_not_get_under_the_old_key(build):
    library, _ = build(meanwhile=lambda: build.header.write_text(TINY.replace("first", "other")))
    assert b"first text" in library.read_bytes()


def test_a_damaged_library_is_built_again(build):
    library, _ = build()
    library.write_bytes(library.read_bytes()[:100])
    assert build() == (library, 1)
    assert b"first text" in library.read_bytes()


@pytest.mark.parametrize(
    ("gib", "share", "jobs"), [(128, 1, 16), (6, 1, 4), (1, 1, 1), (128, 4, 4)]
)
def test_parallel_builds_fit_the_memory(monkeypatch, gib, share, jobs):
    monkeypatch.setattr(builder_module.cpu, "usable_cores", lambda: 16)
    monkeypatch.setattr(builder_module.cpu, "usable_memory", lambda: gib * 2**30)
    assert parallel_builds(share) == jobs
