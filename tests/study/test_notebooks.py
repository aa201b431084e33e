import nbformat
import pytest
from nbclient import NotebookClient
from studies import BIN, ROOT, call, write_study

OUTSIDE = (ROOT / "docs" / "developing.md").read_text().split("# mine.py\n")[1].split("```")[0]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """A study that includes the manual's example of an outside mechanism."""
    folder = tmp_path_factory.mktemp("notebooks")
    results = write_study(folder, mechanisms=["mst", "mine"])
    (folder / "mine.py").write_text(OUTSIDE)
    kind = "mechanisms.mine.kind=mine.py:NoisyLeaves"
    call(folder, "popbench", "run", "study.yaml", "--config", kind, "--cores", 2, "claims")
    return results


@pytest.mark.parametrize("name", ["add_a_mechanism", "explore_results"])
def test_the_notebook_runs_and_shows_the_new_mechanism(name, results, monkeypatch):
    path = ROOT / "notebooks" / f"{name}.ipynb"
    monkeypatch.setenv("POPBENCH_RESULTS", str(results))
    monkeypatch.setenv("PATH", str(BIN), prepend=":")
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": path.parent}}).execute()
    assert "mine" in str([cell.get("outputs") for cell in notebook.cells])
