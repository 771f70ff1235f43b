"""What may be named as the base of --compare-to."""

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
    """A repository with the kernels deep inside it, as rocRAND is in rocm-libraries."""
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
    monkeypatch.setenv("GIT_DIR", ".git")  # as in a hook

    base = base_of(top, name)

    assert base.subject.snapshot.files[XORWOW] == original
    assert base.changed_files == {XORWOW}
    assert (base.name, base.name_of_change) == (f"{name}, {first}", second)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nowhere", "not a folder, nor a revision"),
        ("--all", "not a folder, nor a revision"),
        ("projects", "is not a copy of the kernels"),
        ("projects/kernels", "the change's own folder"),
        ("develop", "Write ./develop for one, develop~0 for the other"),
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
    with pytest.raises(TuneError, match="not a git repository"):
        base_of(top, "HEAD")


@pytest.mark.parametrize("setting", ["core.autocrlf=true", "core.eol=crlf"])
def test_each_clone_gets_the_base_with_its_own_line_endings(top, workplace, setting):
    (top / ".gitattributes").write_text("projects/**/*.hpp text\n")
    commit_all(top)
    git(workplace, "clone", "--quiet", "--config", setting, top, "crlf")
    assert b"\r\n" in (workplace / "crlf/projects" / XORWOW).read_bytes()
    assert base_of(workplace / "crlf", "HEAD").changed_files == set()
    assert base_of(top, "HEAD").changed_files == set()
