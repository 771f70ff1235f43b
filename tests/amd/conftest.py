"""A fixture that runs the AMD path on the stub HIP runtime that logs launches."""

import pytest


@pytest.fixture
def log(stub, tmp_path, monkeypatch):
    """Make new processes load the stub before any real HIP runtime, and return its launch log."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(stub))
    monkeypatch.setenv("STUB_LAUNCH_LOG", str(tmp_path / "launches"))
    return tmp_path / "launches"
