"""Tests the recipe for `git bisect run` in docs/comparing.md."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.own import EXAMPLE, ONE_CONFIG, declare, pcg32
from support.repository import commit_all, git
from support.runs import plant

PAGE = Path(__file__).parents[2] / "docs/comparing.md"


@pytest.mark.slow
def test_bisect_finds_the_commit_that_changed_the_output_past_one_that_does_not_build(workplace):
    shutil.copytree(EXAMPLE, workplace, dirs_exist_ok=True)
    declare(workplace, pcg32("mine", more="cases=[Case('uint32', 'uniform')]"))
    (workplace / ".gitignore").write_text("tune-output\n__pycache__\n")
    options = (*ONE_CONFIG, "--tune-fail-slower=100000")
    (workplace / "pytest.ini").write_text(f"[pytest]\naddopts = {' '.join(options)}\n")
    good = commit_all(workplace)
    commits = []
    edits = [
        ("class Pcg32", "#error\nclass Pcg32"),
        ("#error\n", ""),
        (">> 27", ">> 26"),
        (">> 26", ">>26"),
    ]
    for old, new in [("<cstdint>", "<cstdint> "), *edits]:
        plant(workplace, "pcg32.hip", old, new)
        commits.append(commit_all(workplace))

    blocks = re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.S)
    (recipe,) = (block for block in blocks if "bisect" in block)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-c", recipe.replace("GOOD", good).replace("xorwow", "mine")],
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert "the change does not build" in done.stdout
    assert git(workplace, "rev-parse", "--short=12", "refs/bisect/bad") == commits[3]
    assert "is the first bad commit" in done.stdout
