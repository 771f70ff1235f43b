import pytest
from hip_stand_in import build_stand_in


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-in")
    build_stand_in(folder)
    return folder


@pytest.fixture
def log(stand_in, tmp_path, monkeypatch):
    """Puts the stand-in before any real runtime, for the processes that the test starts."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(stand_in))
    monkeypatch.setenv("STAND_IN_LAUNCHES", str(tmp_path / "launches"))
    return tmp_path / "launches"
