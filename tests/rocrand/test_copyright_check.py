"""Runs rocRAND's own check of copyright years on a tree with our patch."""

import shutil
import subprocess

import pytest
from support.header_samples import git, publish_into
from support.results_samples import make_result

from pytest_rocrand_tune.rocrand.generators import GENERATORS
from pytest_rocrand_tune.rocrand.layout import rng_folder

pytestmark = pytest.mark.rocrand


def test_the_check_accepts_our_patch_and_rejects_an_edit_that_keeps_the_year(rocrand_src, tmp_path):
    script = rocrand_src / "scripts/copyright-date/check-copyright.sh"
    if not script.exists():
        pytest.skip(f"there is no {script}")
    tree = tmp_path / "tree"
    for part in ("library/src/rng", "library/include"):
        shutil.copytree(rocrand_src / part, tree / part, copy_function=shutil.copyfile)
    for folder in tree.rglob("*/"):
        folder.chmod(0o755)
    git(tree, "init")
    git(tree, "add", "library/src")
    git(tree, "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "x")

    def check():
        return subprocess.run(["bash", script, "-v"], cwd=tree, capture_output=True, text=True)

    # The tree does not know gfx950, so config_types.hpp changes too.
    results = [make_result(name, "gfx950", 32, 16, validated=True) for name in GENERATORS]
    git(tree, "apply", publish_into(tmp_path, results, tree).patch)
    accepted = check()
    assert (accepted.returncode, "up to date in 12 file(s)" in accepted.stdout) == (0, True)

    with (rng_folder(tree) / "xorwow.hpp").open("a") as stream:
        stream.write("// edited\n")
    assert check().returncode == 1
