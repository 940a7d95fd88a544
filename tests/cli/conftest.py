import pytest


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    """The commands read toolwitness.toml from, and keep their store in, the working directory."""
    monkeypatch.chdir(tmp_path)
