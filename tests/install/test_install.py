"""Tests the README's commands and installing from a wheel or a git URL, each in a new venv."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.runs import SMALL

from pytest_rocrand_tune.files import cache_folder
from pytest_rocrand_tune.options.definitions import MODES, OPTIONS
from pytest_rocrand_tune.provision.layout import LIBRARY_VERSIONS, library_prefix

PROJECT = Path(__file__).parents[2]
HOME = Path.home()
# The cache is located before `workplace` moves it, so that no package is downloaded twice.
CACHE = cache_folder().parent
LIBRARIES = [library_prefix(version) for version in LIBRARY_VERSIONS]


def shell(script, folder, *arguments):
    """Run a bash script that must succeed, and return its standard output."""
    command = ["bash", "-euxc", script, "bash", *map(str, arguments)]
    # pip reads this variable backwards: 0 means that it does not compile.
    environment = os.environ | {"PIP_NO_COMPILE": "0", "PYTHONPATH": ""}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(workplace, monkeypatch):
    """Return a new repository that holds the project's files as they are now."""
    monkeypatch.setenv("HOME", str(HOME))  # pytester has moved it, but pip's settings are there.
    for installer in ("pip", "uv"):
        variable = f"{installer.upper()}_CACHE_DIR"
        monkeypatch.setenv(variable, os.environ.get(variable, str(CACHE / installer)))
    copy = workplace / "clone"
    copy.mkdir()
    shell(
        'git -C "$1" ls-files -z --cached --others --exclude-standard'
        ' | tar -C "$1" --null --ignore-failed-read -T - -c | tar -x\n'
        "git init -q; git add -A; git -c user.name=test -c user.email=test commit -qm all",
        copy,
        PROJECT,
    )
    return copy


@pytest.mark.parametrize(
    "install",
    [
        # The wheel is made from the source archive, so a file that either lacks is missed.
        '"$1" -m uv build --out-dir dist "$2"; "$1" -m uv pip install -p venv dist/*.whl',
        # The README's test below has pip itself install the dependencies, which is slow.
        '"$1" -m uv pip install -p venv pip -r "$2/pyproject.toml"; '
        'venv/bin/pip install "git+file://$2"',
    ],
    ids=["wheel", "git"],
)
def test_the_examples_work_from_a_new_venv_with_no_checkout(clone, workplace, install):
    (commands,) = re.findall(r"g\+\+ .*", (clone / "examples/use_kernels/README.md").read_text())
    script = f"""
        "$1" -m venv --without-pip venv; {install}
        cp "$2"/examples/own_generator/* "$2"/examples/use_kernels/* .; rm -rf "$2"
        PATH=$PWD/venv/bin:$PATH
        pytest --tune -m "pcg32 or xorwow" {" ".join(SMALL)} --exclude-default-config --arch=cpu
        {commands} -Itune-output/include; ./normals
    """
    output = shell(script, workplace, sys.executable, clone)
    assert "26 passed" in output
    assert re.search(r"mean (9\.99|10\.00)\d, from 64 threads x [48] blocks", output)
    for name in ("config/xorwow_config.hpp", "config/pcg32_config.hpp", "report.html"):
        assert (workplace / "tune-output" / name).exists()


@pytest.mark.amd
@pytest.mark.rocrand
@pytest.mark.long
def test_the_readmes_commands_work(clone, rocrand_src, shared_cache):
    fetched = shared_cache / "pytest-rocrand-tune/rocrand-6.4.3"
    if not fetched.exists():
        fetched.symlink_to(rocrand_src)
    readme = (PROJECT / "README.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", readme, re.DOTALL))
    (upgrade,) = re.findall(r"`(pytest --rocrand-lib.*?)`", readme)
    # tox would run this test again.
    lines = [line for line in script.splitlines() if not line.startswith(("tox", "sudo "))]
    if has_libraries := all(prefix.is_dir() for prefix in LIBRARIES):
        lines.append("export PYTEST_ADDOPTS=-kxorwow-uint32-uniform")
        upgrade = upgrade.replace("/opt/rocm-", f"{LIBRARIES[0].parent}/librocrand-")
        lines.append(f'{upgrade} || echo "the upgrade exits with $?"')

    output = shell("\n".join(lines), clone)
    assert output.count("13 passed") == 3
    assert (clone / "tune-output/report.html").exists()
    if has_libraries:  # ROCm 7 has made xorwow's state smaller.
        assert "\nFail: a state's layout has changed" in output
        assert "the upgrade exits with 1" in output


def test_every_link_of_the_docs_leads_somewhere():
    pages = [*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md"), *PROJECT.glob("examples/*/*.md")]
    broken = []
    for page in pages:
        prose = re.sub(r"(?s)```.*?```", "", page.read_text())  # A C++ lambda looks like a link.
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / name if name else page
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_every_option_is_documented():
    page = (PROJECT / "docs/options.md").read_text()
    assert [
        option.flag for option in (*MODES, *OPTIONS) if f"| `{option.flag}` |" not in page
    ] == []
