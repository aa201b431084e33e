"""Ways in which a published map could show more than its noise pays for."""

import itertools
import json
from pathlib import Path

import pandas as pd
import pytest

from popbench.cli import main
from popbench.config.heatmap import HeatmapConfig
from popbench.errors import PopbenchError
from popbench.heatmaps import outputs, publishing
from popbench.heatmaps.inputs.reading import read_map

VISITS = "cell,who,n\na,p,30\nb,q,40\nb,r,50\nc,s,60\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(outputs, "draw_scores", lambda *_: None)
    for module in (outputs, publishing):
        monkeypatch.setattr(module, "draw_maps", lambda *_: None)
    Path("t.csv").write_text(VISITS)
    Path("cells.csv").write_text("cell\na\nb\nc\nd\n")
    base = "heatmap t.csv --cell cell --epsilon 1 --draws 2 --no-sweeps --publish 1"
    return lambda flags: main(f"{base} {flags}".split())


def test_published_names_do_not_show_which_cells_have_a_row(run):
    Path("t.csv").write_text("cell,n\nKINGS,40\nQUEENS,1\n")
    Path("pairs.csv").write_text("a,b\nKings,Queens\nQueens,Bronx\n")
    assert run("--count n --adjacency pairs.csv --out o") == 0
    assert pd.read_csv("o/release/map.csv")["cell"].tolist() == ["Bronx", "Kings", "Queens"]


@pytest.mark.parametrize(
    "pairs",
    [
        "a,b\nKings,Queens\nQueens,01\n",
        "a,b\nKings,Queens\nqueens,01\n",
        "Kings,Queens\n01,Bronx\n",
        "km,a,b\n1,Kings,Queens\n2,Queens,01\n3,01,Bronx\n",
    ],
)
def test_tables_that_omit_cells_give_one_geography_or_a_refusal(run, pairs):
    Path("pairs.csv").write_text(pairs)
    config = HeatmapConfig(table="t.csv", cell="cell", count="n", adjacency="pairs.csv", publish=1)
    found = set()
    for names in itertools.combinations(["KINGS", "QUEENS", "queens", "1", "Elsewhere"], 2):
        Path("t.csv").write_text("cell,n\n" + "".join(f"{name},1\n" for name in names))
        try:
            geography = read_map(config).geography
        except PopbenchError:
            continue
        found.add((*geography.cells, geography.adjacency.toarray().tobytes()))
    assert len(found) == 1 if pairs.startswith("a,b") else len(found) <= 1


def test_one_row_does_not_change_how_the_others_are_read(run):
    def first_count(rows, **pins):
        Path("t.csv").write_text('cell,n\na,"1,000"\n' + rows)
        return read_map(HeatmapConfig(table="t.csv", cell="cell", count="n", **pins)).truth[0, 0]

    assert first_count("") == 1000
    with pytest.raises(PopbenchError, match="decimal"):
        first_count('b,"2,0"\n')
    assert first_count("", decimal=",") == first_count('b,"2,0"\n', decimal=",") == 1


def test_a_refusal_names_the_flag_that_pins_the_format(run, capsys):
    Path("t.csv").write_text('cell,n\na,"1,000"\nb,"2,0"\n')
    assert run("--count n --out o") == 1
    assert 'add --decimal ","' in capsys.readouterr().err
    assert run("--count n --out o --decimal ,") == 0


def test_a_complete_table_may_have_cells_without_neighbours(run):
    Path("t.csv").write_text("cell,n\nKINGS,40\nQUEENS,0\nIsland,5\n")
    Path("pairs.csv").write_text("a,b\nKings,Queens\n")
    assert run("--count n --adjacency pairs.csv --out o") == 0
    assert pd.read_csv("o/release/map.csv")["cell"].tolist() == ["Island", "Kings", "Queens"]


@pytest.mark.parametrize("name", ["t.csv", "link.csv", "copy.csv", "resaved.csv"])
@pytest.mark.parametrize("flag", ["--cell-list", "--adjacency", "--cell-list cells.csv --baseline"])
def test_the_private_table_is_no_public_file(run, capsys, flag, name):
    Path("link.csv").symlink_to("t.csv")
    Path("copy.csv").write_text(VISITS)
    pd.read_csv("t.csv")[::-1].to_csv("resaved.csv", sep=";", index=False)
    assert run(f"--person who --count n {flag} {name} --out o") == 1
    assert f"{name} is given as {flag.split()[-1]}, which must be public" in capsys.readouterr().err
    assert not Path("o").exists()


def test_the_private_table_is_no_file_of_shapes(run, capsys):
    assert run("--shapes t.csv --out o") == 1
    assert "is the private file" in capsys.readouterr().err


@pytest.mark.parametrize("dropped", [(), ("unit", "max_per_person")])
def test_a_series_adds_epsilon_only_for_one_unit_and_cap(run, capsys, dropped):
    capped = "--person who --max-per-person 1000"
    assert run(f"--cell-list cells.csv {capped} --out first") == 0
    stored = Path("first/release/map.json")
    record = json.loads(stored.read_text(encoding="utf-8"))
    stored.write_text(json.dumps({key: record[key] for key in record if key not in dropped}))
    later = "--cell-list cells.csv --previous first/release --out next"
    for other in ("", "--person who", "--person who --max-per-person 2"):
        assert run(f"{later} {other}") == 1
        assert "each person with a cap of 1,000" in capsys.readouterr().err
    assert run(f"{later} {capped}") == 0
    assert json.loads(Path("next/release/map.json").read_bytes())["total_epsilon"] == 2


def test_the_guarantee_lists_refusals_as_unprotected(run):
    assert run("--cell-list cells.csv --person who --out o") == 0
    notes = json.loads(Path("o/release/guarantee.json").read_bytes())["unprotected"]
    assert any("refused" in note and "two spellings of one person" in note for note in notes)
