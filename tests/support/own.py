"""Helpers that declare a user's own generators, based on examples/own_generator."""

from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/own_generator"
IMPORTS = "from pytest_rocrand_tune.api import *\n"
ONE_CONFIG = ("--arch=cpu", "--tune-threads=64", "--tune-blocks=8", "--tune-size=64KiB")


def declare(folder, generators):
    """Write a conftest.py whose hook returns the Python expression `generators`."""
    hook = f"def pytest_rocrand_tune_generators():\n    return {generators}\n"
    (folder / "conftest.py").write_text(IMPORTS + hook)


def pcg32(name="pcg32", default="Config(64, 8)", code="Engine('pcg32.hip', 'Pcg32')", more=""):
    """Return the Python source of a declaration. `more` holds any further arguments."""
    return f"Generator({name!r}, {default}, code={code}, {more})"
