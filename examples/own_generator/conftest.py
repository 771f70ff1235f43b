from pytest_rocrand_tune.api import Config, Engine, Generator


def pytest_rocrand_tune_generators():
    return [Generator("pcg32", Config(threads=256, blocks=512), code=Engine("pcg32.hip", "Pcg32"))]
