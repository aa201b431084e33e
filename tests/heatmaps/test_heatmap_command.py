import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

from popbench.cli import main
from popbench.commands import heatmap as command
from popbench.config.heatmap import HeatmapConfig
from popbench.heatmaps import outputs, publishing
from popbench.heatmaps.geography.cells import MapData
from popbench.heatmaps.inputs.baseline import baseline_of
from popbench.heatmaps.inputs.reading import read_map
from popbench.heatmaps.presentation.release_maps import score_release_maps
from popbench.io.tables import write_table
from popbench.privacy.noise import SeededNoise

BASE = "heatmap cells.csv --cell id --count n --epsilon 0.5 2 --draws 3 --no-sweeps"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The command in a scratch folder, without the analyst's pictures, which are slow."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(outputs, "draw_scores", lambda *_: None)
    monkeypatch.setattr(outputs, "draw_maps", lambda *_: None)
    Path("cells.csv").write_text("id,n\n" + "".join(f"{i:03},{7 * i}\n" for i in range(60)))
    return lambda flags: main(f"{BASE} {flags}".split())


def load(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def check_summary(folder):
    summary = load(folder / "summary.json")
    assert list(summary) == ["format_version", "title", "findings", "figures", "tables"]
    for figure in summary["figures"]:
        assert (folder / figure["file"]).read_bytes().startswith(b"\x89PNG")
    for table in summary["tables"]:
        assert {len(row) for row in table["rows"]} == {len(table["columns"])}
        assert all(isinstance(cell, str) for row in table["rows"] for cell in row)
    assert "confidential" in (folder / "CONFIDENTIAL.txt").read_text()
    return summary


def test_the_command_writes_the_documented_table(run):
    assert run("--out out") == 0
    table = pd.read_csv("out/utility.csv")
    assert list(table) == ["epsilon", "comparison", "metric", "mean", "low", "high"]
    metrics = ["top_10", "top_50", "top_100", "band", "spearman", "empty"]
    expected = [[e, c, m] for e in (0.5, 2) for c in ("noise", "total") for m in metrics]
    assert table.iloc[:, :3].to_numpy().tolist() == expected
    assert ((table["low"] <= table["mean"]) & (table["mean"] <= table["high"])).all()
    assert not Path("out/release").exists()


def test_every_setting_has_a_flag():
    others = {"table", "label", "simulated", "ignore_leading_zeros"}
    assert {*command._KEYS, *others} == set(HeatmapConfig.model_fields)


def test_a_published_map_is_secure_and_never_replaced(run, capsys):
    assert run(r"--publish 1 --out out --label $\oops{$") == 0
    files = {path.name: path.read_bytes() for path in Path("out/release").iterdir()}
    assert set(files) == {"map.png", "map.csv", "map.json", "guarantee.json"}
    guarantee = load("out/release/guarantee.json")
    assert (guarantee["for_publication"], guarantee["epsilon"], guarantee["spent"]) == (True, 1, 1)
    assert guarantee["files"] == {
        name: hashlib.sha256(files[name]).hexdigest() for name in files.keys() - {"guarantee.json"}
    }
    assert "OpenDP" in guarantee["noise_source"]
    face = " ".join(load("out/release/map.json")["face"])
    for fact in ("ε = 1 ", "60 cells", "floor of 25", "±3 in 95%", "does not mean zero"):
        assert fact in face

    assert run("--publish 1 --out out") == 1
    assert "spends the budget again" in capsys.readouterr().err
    assert run("--out out/release") == 1
    assert run("--out out") == 0
    assert {path.name: path.read_bytes() for path in Path("out/release").iterdir()} == files


def test_a_series_keeps_its_legend_and_adds_up_epsilon(run, capsys):
    assert run("--publish 1 --seed 1 --out first") == 0
    assert run("--publish 0.5 --seed 2 --previous first/release --out second") == 0
    first, second = load("first/release/map.json"), load("second/release/map.json")
    assert (second["legend"], second["total_epsilon"]) == (first["legend"], 1.5)
    assert second["face"][0].startswith("NOT FOR PUBLICATION")
    assert load("second/release/guarantee.json")["for_publication"] is False
    assert run("--publish 1 --previous first/release --out third") == 1
    assert "was seeded" in capsys.readouterr().err


def test_a_release_depends_on_the_truth_only_through_the_noisy_counts(run, tmp_path, monkeypatch):
    monkeypatch.setattr(SeededNoise, "laplace", lambda _, counts, __: np.arange(len(counts)) * 9000)
    config = HeatmapConfig(simulated={"side": 4}, publish=1, draws=2, sweeps=False)
    data = read_map(config)
    other = MapData(data.geography, data.periods, data.truth * 9, data.truth * 9, ["private"])
    for name, source in (("a", data), ("b", other)):
        monkeypatch.setattr(outputs, "read_map", lambda _, source=source: source)
        outputs.write_heatmap(config, "Map", 0, tmp_path / name)
    a, b = ({p.name: p.read_bytes() for p in tmp_path.glob(f"{name}/release/*")} for name in "ab")
    assert len(a) == 4 and a == b


def test_published_noise_covers_empty_cells_and_scales_with_the_cap():
    config = HeatmapConfig(
        table="t", cell="c", cell_list="l", person="p", max_per_person=3, publish=0.5
    )
    geography = read_map(HeatmapConfig(simulated={"side": 50})).geography
    data = MapData(geography, ["a", "b"], np.full((2, 2500), 99.0), np.zeros((2, 2500)), [])
    noisy, guarantee = publishing.measure(data, config, SeededNoise(np.random.default_rng(0)))
    assert stats.kstest(noisy.ravel(), stats.laplace(scale=6).cdf).pvalue > 0.01
    assert (guarantee.epsilon, guarantee.spent, guarantee.unit) == (1, 1, "person")


def test_without_people_the_guarantee_is_for_each_row(run):
    Path("points.csv").write_text("y,x\n" + "51.5,0\n" * 99)
    flags = "--points --lat y --lon x --resolution 0 --epsilon 1 --draws 2 --publish 1 --seed 0"
    assert main(f"heatmap points.csv {flags} --no-sweeps --sweep-resolution 1 --out o".split()) == 0
    assert "one row" in load("o/release/guarantee.json")["statement"]
    assert len(pd.read_csv("o/release/map.csv")) == 122
    assert set(pd.read_csv("o/sweeps.csv").query("setting == 'resolution'")["value"]) == {0, 1}


def test_a_baseline_gives_its_quantiles(tmp_path):
    path = tmp_path / "public.csv"
    path.write_text("id,n\na,1\nb,30\nc,40\nd,50\ne,60\n")
    settings = {"cell": "id", "count": "n", "baseline": str(path), "bands": 3}
    assert baseline_of(HeatmapConfig(table=__file__, **settings)).edges == [40, 50]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--out o --epsilon nan", "--epsilon: "),
        ("--out o --target top_7=0.9", "'top_7' is not scored; see --top-k"),
        ("--out o --lat y", "--lat needs --points"),
        ("--out cells.csv", "is a file"),
        ("--out . --adjacency sweeps.csv", "would be replaced"),
    ],
)
def test_bad_flags_are_named(run, capsys, flags, message):
    assert run(flags) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("rows", ["a,0\nb,0\n", "a,90\n"])
def test_degenerate_maps_are_scored_and_published(run, capsys, rows):
    Path("cells.csv").write_text("id,n\n" + rows)
    assert run("--publish 1 --seed 0 --out out") == 0
    assert "rank correlation is undefined" in capsys.readouterr().out
    assert pd.read_csv("out/utility.csv").query("metric == 'spearman'")["mean"].isna().all()


def test_the_workflow_draws_a_simulated_series(tmp_path):
    source = {"side": 12, "periods": 2}
    config = HeatmapConfig(simulated=source, draws=2, publish=1, rolling=True, smoothing=0)
    outputs.write_heatmap(config, "demo", 0, tmp_path)
    summary = check_summary(tmp_path)
    assert "simulated" in summary["title"] and len(summary["figures"]) == 4
    table = pd.read_csv(tmp_path / "release" / "map.csv")
    mean = table["noisy_count"].to_numpy().reshape(2, -1).mean(axis=0)
    assert table["value"].to_numpy()[144:] == pytest.approx(np.maximum(mean, 0), abs=1e-3)


def test_the_shipped_study_names_its_inputs():
    study = yaml.safe_load(
        (Path(__file__).parents[2] / "workflow/studies/heatmaps.yaml").read_text()
    )
    files = {f for m in study["heatmaps"].values() for f in HeatmapConfig(**m).input_files("d")}
    assert files == {
        "d/maps/counties.geojson",
        "d/maps/county_population.csv",
        "d/maps/earthquakes.csv",
    }


def score_answers(folder, regions, mechanisms):
    rows = [
        (
            "NA",
            name,
            epsilon,
            seed,
            "k1",
            "=$1$",
            f"{region:03}",
            10 * region,
            answer(10 * region),
        )
        for name, answer in mechanisms.items()
        for epsilon in (0.5, 1)
        for seed in (0, 1)
        for region in range(regions)
    ]
    columns = "dataset mechanism epsilon seed workload query region truth answer"
    write_table(pd.DataFrame(rows, columns=columns.split()), folder / "answers.csv")
    labels = {"datasets": {"NA": "Toy (simulated)"}, "mechanisms": {"mst": "MST"}}
    score_release_maps(folder / "answers.csv", labels, folder)
    return check_summary(folder), pd.read_csv(folder / "utility.csv", keep_default_na=False)


def test_releases_are_compared_as_maps(tmp_path):
    mechanisms = {"mst": lambda n: n, "zeros": lambda n: 0, "topdown": lambda n: None}
    summary, table = score_answers(tmp_path, 40, mechanisms)
    means = table.query("epsilon == 1").set_index(["mechanism", "metric"])["mean"]
    assert means["mst"].tolist() == [1, 1, 1, 1]
    assert means["zeros"][["top_10", "spearman", "empty"]].tolist() == [10 / 40, 0, 3 / 40]
    assert "Toy (simulated), map of “=$1$”" in summary["findings"][0]
    assert "from ε = 0.5 with MST; at no ε that was run with zeros" in summary["findings"][0]


@pytest.mark.parametrize(("count", "caption"), [(5, "Shading is"), (6, "The tables below")])
def test_many_mechanisms_leave_their_intervals_to_the_tables(tmp_path, count, caption):
    summary, _ = score_answers(tmp_path, 8, {f"m{i}": lambda n: n for i in range(count)})
    assert caption in summary["figures"][0]["caption"]
    assert len(summary["tables"][0]["rows"]) == count


@pytest.mark.parametrize(("regions", "message"), [(0, "No release"), (1, "one region")])
def test_releases_that_make_no_map_say_so(tmp_path, regions, message):
    summary, _ = score_answers(tmp_path, regions, {"mst": lambda n: n})
    assert message in summary["findings"][0]
    assert summary["figures"] == []
