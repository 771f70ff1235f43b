import pytest


@pytest.fixture
def log(stub, tmp_path, monkeypatch):
    """Puts the stand-in before any real runtime, for the processes that the test starts."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(stub))
    monkeypatch.setenv("STAND_IN_LAUNCHES", str(tmp_path / "launches"))
    return tmp_path / "launches"
