import pytest
from studies import write_study


@pytest.fixture
def small_study(tmp_path, monkeypatch):
    """The working directory, holding study.yaml with one quick release."""
    monkeypatch.chdir(tmp_path)
    write_study(tmp_path, mechanisms=["topdown"], seeds=1)
    return tmp_path
