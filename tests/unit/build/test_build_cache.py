"""Tests which changes make a cached build stale, and which do not."""

import dataclasses
import itertools
import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from support.generator_runs import built

from pytest_rocrand_tune.build import builder as builder_module
from pytest_rocrand_tune.build.builder import Builder, parallel_builds
from pytest_rocrand_tune.build.compilation import digest_of_compiler
from pytest_rocrand_tune.build.diagnostics import BuildError
from pytest_rocrand_tune.build.recipe import Recipe, Snapshot
from pytest_rocrand_tune.files import packaged_kernels
from pytest_rocrand_tune.platforms.toolchain import find_toolchain
from pytest_rocrand_tune.subjects.subject import read_kernels

TINY = """
namespace tune::bundled { struct Xorwow {}; }
extern "C" __attribute__((visibility("default"))) const char* mark() { return "first text"; }
"""


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Return a function that builds a stub of xorwow, and returns it with the compile count."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a cache $(x)"))
    kernels = shutil.copytree(packaged_kernels(), tmp_path / "kernels")
    (kernels / "bundled/xorwow.hpp").write_text(TINY)
    toolchain = find_toolchain("cpu")
    commands = []
    real_popen = subprocess.Popen

    def logging_popen(command, **keywords):
        commands.append(command)
        return real_popen(command, **keywords)

    monkeypatch.setattr(subprocess, "Popen", logging_popen)

    def build(meanwhile=lambda: None, **changes):
        commands.clear()
        recipe = Recipe(
            name="xorwow",
            snapshot=read_kernels("bundled", kernels),
            translation_unit='#include "bundled/xorwow.hpp"\n',
            toolchain=dataclasses.replace(toolchain, **changes),
        )
        meanwhile()
        return built(recipe).product, sum(
            "-o" in command and "-###" not in command for command in commands
        )

    build.header, build.flags = kernels / "bundled/xorwow.hpp", toolchain.flags
    return build


def test_a_build_is_kept_until_something_that_matters_changes(build):
    library, compile_count = build()
    assert compile_count == 1
    build.header.touch()
    assert build() == (library, 0)
    assert build(flags=(*build.flags, "-O1"))[1] == 1
    assert build(identity="a newer version")[1] == 1
    build.header.write_text(TINY.replace("first", "other"))
    assert b"other text" in build()[0].read_bytes()


def test_a_file_that_the_build_does_not_read_changes_nothing(build):
    library, _ = build()
    build.header.with_name("mtgp32.hpp").write_text("#error not read")
    assert build() == (library, 0)


@pytest.mark.parametrize(
    ("probe", "folder"),
    [
        ('__has_include("flag.hpp")', "kernels/bundled"),
        ("__has_include ( <bundled/flag.hpp> )", "kernels/bundled"),
        ("__has_include(FLAG)", "kernels/bundled"),
        ("__has_include(<flag.hpp>)", "on the path"),
    ],
)
def test_a_file_that_is_only_probed_is_part_of_the_key(build, tmp_path, monkeypatch, probe, folder):
    monkeypatch.setenv("CPATH", str(tmp_path / "on the path"))
    other = TINY.replace("first", "other")
    build.header.write_text(f'#define FLAG "flag.hpp"\n#if {probe}\n{other}#else\n{TINY}#endif\n')
    library, _ = build()
    flag = tmp_path / folder / "flag.hpp"
    flag.parent.mkdir(exist_ok=True)
    flag.touch()
    assert b"other text" in build()[0].read_bytes()
    flag.unlink()
    assert build() == (library, 0)


def test_the_moment_at_which_a_file_is_copied_changes_nothing(build, monkeypatch):
    """GCC reads only one of two `#pragma once` files that have the same text and time."""
    for name in ("one.hpp", "twin.hpp"):
        build.header.with_name(name).write_text("#pragma once\n")
    build.header.write_text(f'#include "one.hpp"\n#include "twin.hpp"\n{TINY}')
    write = Path.write_bytes

    def built_at(seconds):
        def write_at(path, content):
            write(path, content)
            os.utime(path, (next(seconds),) * 2)

        monkeypatch.setattr(Path, "write_bytes", write_at)
        return build()

    library, _ = built_at(itertools.repeat(10**9))
    assert built_at(itertools.count(10**9)) == (library, 0)


@pytest.mark.parametrize("variable", ["CPATH", "CPLUS_INCLUDE_PATH"])
def test_a_header_that_the_environment_supplies_is_part_of_the_key(
    build, monkeypatch, tmp_path, variable
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(variable, "ahead:my $ #headers")
    build.header.write_text("#include <text.h>\n" + TINY.replace('"first text"', "TEXT"))

    def built_with(folder, text):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "text.h").write_text(f'#define TEXT "{text}"')
        return build()[0].read_bytes()

    assert b"first text" in built_with("my $ #headers", "first text")
    assert b"edited text" in built_with("my $ #headers", "edited text")
    assert b"shadowing text" in built_with("ahead", "shadowing text")


@pytest.mark.parametrize(
    ("arch", "variable", "value"),
    [
        pytest.param("gfx942", "CCC_OVERRIDE_OPTIONS", "+-ffast-math", marks=pytest.mark.amd),
        pytest.param("sm_90", "NVCC_APPEND_FLAGS", "--use_fast_math", marks=pytest.mark.nvcc),
    ],
)
def test_a_variable_that_adds_flags_is_part_of_the_key(monkeypatch, arch, variable, value):
    toolchain = find_toolchain(arch)
    before = digest_of_compiler(toolchain)
    assert digest_of_compiler(toolchain) == before
    monkeypatch.setenv(variable, value)
    assert digest_of_compiler(toolchain) != before


def test_one_text_with_other_flags_is_another_build(workplace):
    toolchain, snapshot = find_toolchain("cpu"), Snapshot({}, (), {})
    text = TINY.replace('"first text"', "TEXT")
    with closing(Builder(1)) as builder:
        for word in ("first", "other"):
            flags = dataclasses.replace(
                toolchain, flags=(*toolchain.flags, f'-DTEXT="{word} text"')
            )
            recipe = Recipe(name="it", snapshot=snapshot, translation_unit=text, toolchain=flags)
            assert f"{word} text".encode() in builder.build(recipe).result().product.read_bytes()


@pytest.mark.amd
@pytest.mark.parametrize("compiler", ["clang++-19", "clang++-22"])
def test_a_header_that_only_the_gpus_pass_reads_is_part_of_the_key(workplace, compiler):
    def build(header):
        return built(
            Recipe(
                name="it",
                snapshot=Snapshot({"own/only.h": header}, ("own",), {"own": workplace}),
                translation_unit='#if defined(__gfx942__)\n#include "only.h"\n#endif\n',
                toolchain=find_toolchain("gfx942", compiler),
                product="object",
            )
        )

    assert "own/only.h" in build(b"// sound").identity.files
    with pytest.raises(BuildError, match="rubbish"):
        build(b"rubbish")


def test_an_edit_during_a_run_is_not_cached_under_the_old_key(build):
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
