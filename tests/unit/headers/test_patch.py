"""Tests of the patch, of registering a new architecture, and of writing headers in place."""

import errno
import os
import re
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import pytest
from support.header_samples import (
    TYPES,
    XORWOW,
    git,
    make_header,
    make_tree,
    publish_into,
    snapshot,
)
from support.results_samples import make_result, save

from pytest_rocrand_tune.headers import patch as patch_module
from pytest_rocrand_tune.headers.arch_list import parse_arch_list, register
from pytest_rocrand_tune.headers.selector import read_current_config
from pytest_rocrand_tune.model.errors import Text
from pytest_rocrand_tune.rocrand.layout import config_folder, rng_folder

RESULTS = [
    make_result(name, arch) for name in ("xorwow", "mtgp32") for arch in ("gfx942", "gfx950")
]


@pytest.fixture
def tree(tmp_path):
    return make_tree(tmp_path / "rocrand")


def registered(content, arch):
    return register(parse_arch_list(Text(Path("config_types.hpp"), content)), arch).text.content


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_new_architecture_is_added_only_to_the_lists_of_all_architectures(newline):
    expected = TYPES
    for neighbour, addition in [
        ("    gfx942  = 942,\n", "    gfx950  = 950,\n"),
        ("    target_arch::gfx942,\n", "    target_arch::gfx950,\n"),
        (
            "return target_arch::gfx942;\n",
            "#elif defined(__gfx950__)\n    return target_arch::gfx950;\n",
        ),
        ('"gfx942",\n', " " * 34 + '"gfx950",\n'),
        ("target_arch::gfx942, ", "target_arch::gfx950, "),
    ]:
        expected = expected.replace(neighbour, neighbour + addition)
    after = registered(TYPES.replace("\n", newline), "gfx950")
    assert after == expected.replace("\n", newline)
    assert registered(after, "gfx950") == after


@pytest.mark.parametrize(("arch", "number"), [("gfx803", 803), ("gfx910", 911), ("gfx1201", 1201)])
def test_host_and_device_code_recognise_a_registered_architecture(tmp_path, tree, arch, number):
    assert not publish_into(tmp_path, [make_result(arch=arch)], tree, in_place=True).errors
    save(tmp_path / "hip" / "hip_runtime.h", "")
    program = f"""#include "config_types.hpp"
        using namespace rocrand_impl::host;
        static_assert(compiled_for() == target_arch::{arch} && int(compiled_for()) == {number});
        static_assert(sizeof target_architectures == 5 * sizeof(target_arch));
        int main() {{ return by_name("{arch}") != target_arch::{arch}
                          || by_name("gfx1100") != target_arch::gfx1100; }}"""
    includes = [f"-I{folder}" for folder in (tmp_path, rng_folder(tree), tree / "library/include")]
    command = ["c++", "-std=c++17", f"-D__{arch}__", *includes, save(tmp_path / "a.cpp", program)]
    subprocess.run([*command, "-o", tmp_path / "a"], check=True)
    assert subprocess.run([tmp_path / "a"]).returncode == 0


@pytest.mark.parametrize(
    ("place", "restyle"),
    [
        (".", lambda content: content),
        ("projects/rocrand", lambda content: content.replace(b"\n", b"\r\n")),
        ('my "rocRAND" é', lambda content: b"\xef\xbb\xbf// \xe9\x0c\n" + content.rstrip()),
        (None, lambda content: content.replace(b"\n", b"\r")),
    ],
)
def test_git_apply_gives_the_merged_headers(tmp_path, place, restyle):
    root = tmp_path / "checkout"
    tree = make_tree(root / (place or "."))
    for path in rng_folder(tree).rglob("*.hpp"):
        save(path, restyle(path.read_bytes()))
    (config_folder(tree) / "mtgp32_config.hpp").unlink()
    if place:
        git(root, "init")
    before = snapshot(tree)
    written = publish_into(tmp_path / "out", RESULTS, tree)
    assert (written.errors, snapshot(tree)) == ([], before)
    assert shlex.split(written.apply_command) == [
        "git",
        "-C",
        str(root),
        "apply",
        str(written.patch),
    ]
    git(root, "apply", written.patch)
    for header in written.headers:
        assert (config_folder(tree) / header.name).read_bytes() == header.read_bytes()
    assert "gfx950" in (rng_folder(tree) / "config_types.hpp").read_text(errors="replace")
    again = publish_into(tmp_path / "out", RESULTS, tree)
    assert again.patch.read_bytes() == b""
    assert ("nothing to change" in again.notes[-1], again.apply_command) == (True, None)


@pytest.mark.parametrize("real", ["checkout/shared/config", "elsewhere/config"])
def test_the_patch_applies_through_a_linked_config_folder(tmp_path, real):
    tree, real = make_tree(tmp_path / "checkout/rocrand"), tmp_path / real
    git(tmp_path / "checkout", "init")
    real.parent.mkdir()
    config_folder(tree).rename(real)
    config_folder(tree).symlink_to(real)
    written = publish_into(tmp_path / "out", RESULTS, tree)
    assert written.errors == []
    subprocess.run(written.apply_command, shell=True, check=True)
    assert config_folder(tree).is_symlink()
    assert read_current_config(real, XORWOW, "gfx950") == {"threads": 128, "blocks": 256}
    assert "gfx950" in (rng_folder(tree) / "config_types.hpp").read_text()


THIS_YEAR = date.today().year


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("2024", f"2024-{THIS_YEAR}"),
        ("2021-2023", f"2021-{THIS_YEAR}"),
        (f"{THIS_YEAR}", f"{THIS_YEAR}"),
        (f"2024-{THIS_YEAR + 1}", f"2024-{THIS_YEAR + 1}"),
    ],
)
@pytest.mark.rocrand
def test_a_changed_header_gets_this_year_in_amds_notice(tmp_path, tree, rocrand_src, before, after):
    real = (config_folder(rocrand_src) / "xorwow_config.hpp").read_text().splitlines()[0]
    notices = re.sub(r"\d{4}(-\d{4})?", "{}", real) + "\n// Copyright (c) 2020 Others\n"
    assert "{}" in notices
    header = save(config_folder(tree) / "xorwow_config.hpp", notices.format(before) + make_header())
    same = publish_into(tmp_path, [make_result(threads=64, blocks=1024)], tree)
    assert (same.patch.read_bytes(), same.headers[0].read_text()) == (b"", header.read_text())

    written = publish_into(tmp_path, [make_result(threads=128, blocks=1024)], tree)
    git(tree, "apply", written.patch)
    expected = notices.format(after) + make_header().replace("return 64;", "return 128;")
    assert header.read_text() == written.headers[0].read_text() == expected


def test_a_header_with_trailing_return_types_is_read_and_changed(tmp_path, tree):
    text = make_header().replace("unsigned int get_", "auto get_")
    text = text.replace("arch arch)", "arch arch) noexcept -> unsigned int")
    header = save(config_folder(tree) / "xorwow_config.hpp", text)
    assert read_current_config(header.parent, XORWOW, "gfx942") == {"threads": 64, "blocks": 1024}
    assert publish_into(tmp_path, [make_result()], tree, in_place=True).errors == []
    assert header.read_text() == text.replace("n 64;", "n 128;").replace("n 1024;", "n 256;")


def test_values_for_other_devices_than_amds_stay_out_of_the_patch(tmp_path, tree):
    results = [make_result(arch=arch) for arch in ("sm_90", "cpu", "gfx942")]
    written = publish_into(tmp_path, results, tree)
    patch, header = written.patch.read_text(), written.headers[0].read_text()
    assert "gfx942: return 128" in patch
    for arch in ("sm_90", "cpu"):
        assert arch not in patch
        assert arch in header
    assert any("cpu, sm_90 are for reference only" in note for note in written.caveats)


def test_the_patch_starts_from_the_tree_whatever_is_merged_into(tmp_path, tree):
    publish_into(tmp_path / "old", [make_result(arch="gfx1100")])
    written = publish_into(tmp_path, [make_result()], tree, existing=tmp_path / "old" / "config")
    assert "gfx1100" in written.headers[0].read_text()
    git(tree, "apply", written.patch)
    assert read_current_config(config_folder(tree), XORWOW, "gfx1100") == {}
    assert read_current_config(config_folder(tree), XORWOW, "gfx942") == {
        "threads": 128,
        "blocks": 256,
    }


def test_an_unreadable_architecture_list_empties_the_patch_but_keeps_the_headers(tmp_path, tree):
    save(rng_folder(tree) / "config_types.hpp", "enum class target_arch {\n gfx942,")
    written = publish_into(tmp_path, RESULTS, tree)
    assert (len(written.headers), written.patch.read_bytes()) == (2, b"")
    assert len(written.errors) == 1
    assert "config_types.hpp:1: this `{` is never closed" in written.errors[0]


def test_in_place_keeps_modes_and_links_and_leaves_nothing_else(tmp_path, tree):
    header = config_folder(tree) / "xorwow_config.hpp"
    link_target = tmp_path / "elsewhere.hpp"
    header.rename(link_target).chmod(0o640)
    header.symlink_to(link_target)
    before = snapshot(tree)
    written = publish_into(tmp_path, RESULTS, tree, in_place=True)
    after = snapshot(tree)
    assert after.keys() == before.keys()
    assert {tree / name for name in after if after[name] != before[name]} == {
        *written.changed_in_place
    }
    assert len(written.changed_in_place) == 3
    assert (header.is_symlink(), link_target.stat().st_mode & 0o777) == (True, 0o640)


def test_in_place_writes_nothing_if_one_header_is_bad(tmp_path, tree):
    save(config_folder(tree) / "xorwow_config.hpp", "nonsense")
    before = snapshot(tree)
    written = publish_into(tmp_path, RESULTS, tree, in_place=True)
    assert (len(written.headers), written.changed_in_place, snapshot(tree)) == (1, [], before)
    assert "Nothing was written in place" in written.errors[-1]


@pytest.mark.parametrize("step", ["staging", "renaming"])
def test_in_place_is_unwritten_when_the_last_file_fails(tmp_path, tree, monkeypatch, step):
    owner, name = (patch_module, "write_atomically") if step == "staging" else (Path, "replace")
    real = getattr(owner, name)

    def failing(path, other):
        if path.name == ".xorwow_config.hpp.rocrand-tune-new":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(path, other)

    (config_folder(tree) / "mtgp32_config.hpp").unlink()
    before = snapshot(tree)
    monkeypatch.setattr(owner, name, failing)
    written = publish_into(tmp_path, RESULTS, tree, in_place=True)
    assert (written.changed_in_place, snapshot(tree)) == ([], before)
    assert "No space left" in written.errors[0]


def test_the_next_run_finishes_after_a_kill_between_two_renames(tmp_path, tree):
    code = f"""if True:
        import os, pathlib
        from support.header_samples import publish_into
        replace = pathlib.Path.replace
        def killed_before_the_last_rename(path, other):
            if path.name == ".xorwow_config.hpp.rocrand-tune-new":
                os.kill(os.getpid(), 9)
            return replace(path, other)
        pathlib.Path.replace = killed_before_the_last_rename
        publish_into(pathlib.Path({str(tmp_path)!r}), {RESULTS!r},
                     pathlib.Path({str(tree)!r}), in_place=True)"""
    killed = subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2])
    assert killed.returncode == -signal.SIGKILL
    undisturbed = make_tree(tmp_path / "undisturbed")
    for root in (tree, undisturbed):
        assert not publish_into(tmp_path, RESULTS, root, in_place=True).errors
    assert snapshot(tree) == snapshot(undisturbed)


def test_two_runs_in_place_at_once_keep_each_others_values(tmp_path, tree):
    def run(arch):
        return publish_into(tmp_path / arch, [make_result(arch=arch)], tree, in_place=True).errors

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(run, ["gfx950", "gfx1201"])) == [[], []]
    for arch in ("gfx950", "gfx1201"):
        assert read_current_config(config_folder(tree), XORWOW, arch)["threads"] == 128
