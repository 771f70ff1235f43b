"""Runs `rocrand-tune generate` in the test's own process and folder."""

from pathlib import Path

import pytest

from pytest_rocrand_tune.commands.main import main
from pytest_rocrand_tune.headers.selector import read_current_config
from pytest_rocrand_tune.rocrand.generators import GENERATORS


@pytest.fixture(name="generate")
def generate_fixture(tmp_path, monkeypatch, capsys):
    """Provide a function that runs the command and returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ROCRAND_SRC", raising=False)

    def run(*words):
        status = main(["generate", *map(str, words)])
        return status, *capsys.readouterr()

    return run


def values(folder, generator="xorwow", arch="gfx942"):
    """Return the (threads, blocks) that a header in `folder` gives, or () if it gives none."""
    return tuple(read_current_config(Path(folder), GENERATORS[generator], arch).values())
