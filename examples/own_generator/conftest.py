"""Declare the engine in pcg32.hip, so that pytest can tune and validate it."""

from pytest_rocrand_tune.api import Config, Engine, Generator


def pytest_rocrand_tune_generators():
    """Return the generators to add to the bundled ones."""
    return [Generator("pcg32", Config(threads=256, blocks=512), code=Engine("pcg32.hip", "Pcg32"))]
