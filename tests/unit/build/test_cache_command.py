"""Tests `rocrand-tune cache`, and what runs remove from the cache by themselves."""

import os
import subprocess
import sys
import time

import pytest
from support.header_samples import snapshot
from support.results_samples import save

from pytest_rocrand_tune.build.cache import SIZE_VARIABLE, BuildCache, builds_folder
from pytest_rocrand_tune.commands.main import main
from pytest_rocrand_tune.model.errors import TuneError

A_RUN = """
from pytest_rocrand_tune.build.cache import BuildCache
print(BuildCache().obtain("new", lambda: (b"a library", ""))[0], flush=True)
input()
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a cache $(x)"))
    return builds_folder()


@pytest.fixture
def kept(folder, tmp_path):
    """Fill the cache, and return nearby files that are not part of it and must survive."""
    save(folder / "a.so", bytes(2**20))
    save(folder / "b.so", bytes(2**19))
    save(folder / "c.failed/output.txt", "error")
    save(folder / "d.base/library/src/a.hpp", bytes(2**20))
    outside = save(tmp_path / "mine/large.hpp", bytes(2**20))
    (folder / "d.base/config").symlink_to(outside.parent)
    return [outside, save(folder.parent / "rocrand-6.4.3/CMakeLists.txt", "")]


@pytest.mark.parametrize("words", [[], ["--clear"]])
def test_a_cache_that_was_never_used_is_empty(folder, capsys, words):
    assert main(["cache", *words]) == 0
    assert (capsys.readouterr().out, folder.exists()) == (f"{folder} is empty.\n", False)


def test_the_cache_is_shown_and_cleared(folder, kept, capsys):
    before = snapshot(folder)
    assert (main(["cache"]), snapshot(folder)) == (0, before)
    counts = "\n  builds: 2\n  failed builds: 1\n  git revisions: 1\n"
    assert f"{folder} holds 2.5 MiB{counts}" in capsys.readouterr().out
    assert (main(["cache", "--clear"]), list(folder.iterdir())) == (0, [])
    assert capsys.readouterr().out == f"Removed 2.5 MiB from {folder}{counts}"
    assert all(path.exists() for path in kept)


def test_the_cache_is_not_cleared_while_a_run_uses_it(folder, kept, capsys):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", A_RUN], **pipes) as running:
        assert running.stdout.readline().strip() == str(folder / "new.so")
        before = snapshot(folder)
        assert (main(["cache"]), main(["cache", "--clear"]), snapshot(folder)) == (0, 1, before)
        assert "a run is using" in capsys.readouterr().err
        running.kill()
    assert (main(["cache", "--clear"]), list(folder.iterdir())) == (0, [])


def test_pruning_takes_only_what_has_long_been_unused(folder, kept):
    save(folder / "e.base/a.hpp", "")
    for name in ("a.so", "c.failed", "d.base"):
        os.utime(folder / name, (0, 0))
    BuildCache().prune()
    assert sorted(path.name for path in folder.iterdir()) == ["b.so", "e.base"]
    assert all(path.exists() for path in kept)


def used_days_ago(path, days):
    os.utime(path, (time.time() - days * 24 * 3600,) * 2)


def test_the_least_recently_used_entries_above_the_limit_are_removed_whole(folder, monkeypatch):
    monkeypatch.setenv(SIZE_VARIABLE, "2.5MiB")
    table = save(folder / "new.base/table", bytes(2**20))
    (folder / "shared.base").mkdir()
    (folder / "shared.base/table").hardlink_to(table)
    for name in ("reused.so", "old.so"):
        save(folder / name, bytes(2**20))
    for name in ("reused.lock", "old.txt", "old.lock", "oldest.so"):
        save(folder / name, "")
    kept = ["new.base", "reused.so", "shared.base"]
    for days, name in enumerate([*kept, "old.so", "old.txt", "old.lock", "oldest.so"], 1):
        used_days_ago(folder / name, days)
    used_days_ago(folder / "reused.lock", 99)
    BuildCache().prune()
    assert {path.name for path in folder.iterdir()} == {*kept, "reused.lock"}


def test_what_a_run_may_still_load_is_kept_above_the_limit(folder, monkeypatch):
    monkeypatch.setenv(SIZE_VARIABLE, "1MiB")
    used_days_ago(save(folder / "of its run.so", bytes(2**21)), 1)
    used_days_ago(save(folder / "before its run.so", ""), 3)
    two_days_old = "import time; now = time.time(); time.time = lambda: now - 2 * 24 * 3600"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", two_days_old + A_RUN], **pipes) as running:
        running.stdout.readline()
        BuildCache().prune()
        assert {path.stem for path in folder.iterdir()} == {"new", "of its run"}
        running.kill()
    BuildCache().prune()
    assert {path.stem for path in folder.iterdir()} == {"new"}


def test_a_limit_that_is_no_size_is_refused(folder, monkeypatch):
    monkeypatch.setenv(SIZE_VARIABLE, "plenty")
    with pytest.raises(TuneError, match=f"{SIZE_VARIABLE}: .*plenty.* is not a size"):
        BuildCache()
