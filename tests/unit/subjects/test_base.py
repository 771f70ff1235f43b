"""Tests the folders and git revisions that --compare-to accepts as its base."""

import os
import re
import shutil

import pytest
from support.repository import commit_all, git

from pytest_rocrand_tune.files import packaged_kernels
from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.subjects.base import open_base
from pytest_rocrand_tune.subjects.bundled import Bundled

XORWOW = "kernels/bundled/xorwow.hpp"


@pytest.fixture
def top(workplace):
    """Return a folder with the kernels nested inside it, as rocRAND is in rocm-libraries."""
    shutil.copytree(packaged_kernels(), workplace / "re po/projects/kernels")
    return workplace / "re po"


def base_of(top, name):
    return open_base(Bundled(Settings(kernels=top / "projects/kernels")), name, top / name)


@pytest.mark.parametrize("name", ["HEAD~1", "v1", "older"])
def test_a_revision_gives_the_files_as_they_were(top, name, monkeypatch):
    (top / ".gitattributes").write_text("*.hpp export-ignore\n")
    first, original = commit_all(top), (top / "projects" / XORWOW).read_bytes()
    git(top, "tag", "--annotate", "--message=v1", "v1")
    git(top, "branch", "older")
    (top / "projects" / XORWOW).write_text("// new")
    second = commit_all(top)
    monkeypatch.setenv("GIT_DIR", ".git")  # git sets this in a hook.

    base = base_of(top, name)

    assert base.subject.snapshot.files[XORWOW] == original
    assert base.changed == {top / "projects" / XORWOW}
    assert base.name == f"{name}, {first}, of {top}"
    assert base.name_of_change == f"{top}/projects/kernels, {second}"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nowhere", "not a folder, nor a revision"),
        ("--all", "not a folder, nor a revision"),
        ("projects", "is not a copy of the kernels"),
        ("projects/kernels", "the change's own folder"),
        ("develop", "Write ./develop for the folder, or develop~0 for the revision"),
    ],
)
def test_a_bad_base_is_named_with_the_cause(top, name, message):
    commit_all(top)
    (top / "develop").mkdir()
    with pytest.raises(TuneError, match=f"the base {name} cannot be used: .*{re.escape(message)}"):
        base_of(top, name)


def test_a_revision_from_before_the_folder_was_added_is_refused(top):
    (top / "README").write_text("first")
    git(top, "init", "--quiet")
    git(top, "add", "README")
    git(top, "commit", "--quiet", "--message=first")
    commit_all(top)
    with pytest.raises(TuneError, match="does not have the folder"):
        base_of(top, "HEAD~1")


def test_a_revision_needs_a_repository(top):
    with pytest.raises(TuneError, match=r"(?s)nor a revision.*not a git repository"):
        base_of(top, "HEAD")


@pytest.mark.parametrize("setting", ["core.autocrlf=true", "core.eol=crlf"])
def test_each_clone_gets_the_base_with_its_own_line_endings(top, workplace, setting):
    (top / ".gitattributes").write_text("projects/**/*.hpp text\n")
    commit_all(top)
    git(workplace, "clone", "--quiet", "--config", setting, top, "crlf")
    assert b"\r\n" in (workplace / "crlf/projects" / XORWOW).read_bytes()
    for clone in (workplace / "crlf", top):
        files = base_of(clone, "HEAD").subject.snapshot.files
        assert files[XORWOW] == (clone / "projects" / XORWOW).read_bytes()


@pytest.mark.parametrize(
    ("name", "text"), [("moved", "// shared"), ("moved~0", "// later"), ("tag", "// later")]
)
def test_only_a_branch_is_taken_at_its_merge_base(top, name, text):
    header = top / "projects" / XORWOW
    header.write_text("// shared")
    shared = commit_all(top)
    header.write_text("// later")
    later = commit_all(top)
    git(top, "branch", "moved")
    git(top, "tag", "tag")
    git(top, "reset", "--quiet", "--hard", shared)
    base = base_of(top, name)
    assert base.subject.snapshot.files[XORWOW] == text.encode()
    assert (f"the branch has since moved on to {later}" in base.name) == (name == "moved")


def test_a_shallow_clone_with_no_merge_base_is_refused(top, workplace):
    commit_all(top)
    git(top, "branch", "older")
    (top / "README").write_text("later")
    commit_all(top)
    git(workplace, "clone", "--quiet", "--depth=1", "--no-single-branch", top.as_uri(), "shallow")
    with pytest.raises(TuneError, match="fetch more history, or write origin/older~0"):
        base_of(workplace / "shallow", "origin/older")


@pytest.mark.parametrize("is_absolute", [True, False])
@pytest.mark.parametrize("place", ["elsewhere", "projects/kernels/elsewhere"])
def test_a_committed_symlink_points_to_the_files_of_the_base(top, is_absolute, place):
    link, real = top / "projects/kernels/bundled/tables", top / place
    link.rename(real)
    link.symlink_to(real if is_absolute else os.path.relpath(real, link.parent))
    commit_all(top)
    before = (real / "approximations.hpp").read_bytes()
    (real / "approximations.hpp").write_text("// edited")
    assert (
        base_of(top, "HEAD").subject.home / "bundled/tables/approximations.hpp"
    ).read_bytes() == before


def test_a_partial_clone_fetches_the_base_in_one_go(top, workplace):
    commit_all(top)
    for header in (top / "projects/kernels/bundled").glob("*.hpp"):
        header.write_text(header.read_text() + "// edited")
    commit_all(top)
    git(top, "config", "uploadpack.allowFilter", "true")
    git(workplace, "clone", "--quiet", "--filter=blob:none", top.as_uri(), "partial")
    packs = workplace / "partial/.git/objects/pack"
    before = len(list(packs.glob("*.pack")))
    assert b"edited" not in base_of(workplace / "partial", "HEAD~1").subject.snapshot.files[XORWOW]
    assert len(list(packs.glob("*.pack"))) == before + 1


def test_gits_advice_on_another_users_repository_reaches_the_user(top, monkeypatch):
    commit_all(top)
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with pytest.raises(TuneError, match=r"git config --global --add safe\.directory"):
        base_of(top, "HEAD")


def test_two_revisions_share_their_equal_files_in_the_cache(top, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    kernels = top / "projects/kernels"
    commit_all(top)
    (kernels / "bundled/xorwow.hpp").write_text("// new")
    (kernels / "bundled/mrg.hpp").chmod(0o755)
    commit_all(top)
    old, new = (base_of(top, name).subject.home / "bundled" for name in ("HEAD~1", "HEAD"))
    own = {path.name for path in new.glob("*.hpp") if not path.samefile(old / path.name)}
    assert own == {"xorwow.hpp", "mrg.hpp"}
    assert (new / "xorwow.hpp").read_text() == "// new"
