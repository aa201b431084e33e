"""The Census's own P.L. 94-171 zips."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import popbench
from local_census import serving
from popbench.cli import main
from popbench.config.loading import load_config, parse_config
from popbench.datasets.redistricting import read_redistricting
from popbench.study.launch import Launch, check_study
from redistricting_zips import made_up_cells, members, packed

CELLS, BY_CODE = made_up_cells(), [1, 2, 3, 0]
GOOD = packed(members(CELLS))
ADDRESS = "/pums/2010/data/01-Redistricting_File--PL_94-171/Vermont/vt2010.pl.zip"


@pytest.fixture(autouse=True)
def census(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serving(monkeypatch) as server:
        yield server


def load(source, data_dir=".", **block):
    datasets = {"d": {"source": {"kind": "census_blocks", **source}, **block}}
    study = parse_config({"data_dir": str(data_dir), "datasets": datasets}, "test")
    return popbench.load_population(study, "d")


def load_zip(content, name="vt2010.pl.zip", **block):
    Path(name).write_bytes(content)
    return load({"file": name}, **block)


def areas_of(people):
    return {a.column: [[*a.names, ""][i] for i in a.of_leaf] for a in people.schema.areas}


def edited(part, change):
    files, name = members(CELLS), f"vt{part}2010.pl"
    return packed({**files, name: change(files[name])})


@pytest.mark.parametrize("year", [2010, 2020])
def test_both_layouts_give_their_cells_and_geographies(year):
    wanted = [{"column": column} for column in ("town", "place", "house", "voting_district")]
    people = load_zip(packed(members(CELLS, year)), "renamed.zip", areas=wanted)
    assert np.array_equal(people.marginal([3, 0, 1, 2]), CELLS[BY_CODE])
    assert people.schema.hierarchy.leaves[-1] == ("003", "000100", "2", "2001")
    assert not people.schema.leaks and not people.schema.uninhabited
    assert areas_of(people) == {
        "town": ["10000", "10000", "00000", "20000"],
        "place": ["10000", "", "", ""],
        "house": ["001", "002", "ZZZ", "002"],
        "voting_district": ["001000001", "001000002", "001ZZZZZZ", "003000001"],
    }
    assert load_zip(packed(members(0 * CELLS, year)), areas=wanted).schema == people.schema


@given(st.integers(0, 99), st.sampled_from([2010, 2020]), st.sampled_from(["\n", "\r\n"]))
def test_the_order_of_lines_and_their_endings_do_not_matter(seed, year, ending):
    cells, files = made_up_cells(seed), {}
    for name, text in members(cells, year).items():
        lines = text.splitlines()
        if "geo" not in name:
            np.random.default_rng(seed).shuffle(lines)
        files |= {f"folder/{name}": ending.join(lines), f"__MACOSX/folder/._{name}": "x"}
    Path("a.zip").write_bytes(packed(files))
    assert np.array_equal(read_redistricting("a.zip")[1].toarray(), cells.reshape(4, -1))


def test_rhode_island_equals_its_independent_extracts(real_data):
    folder, columns = real_data / "blocks", ["town", "place", "house", "senate"]
    areas = [{"column": column} for column in columns]
    areas.append({"column": "zip", "file": str(folder / "ri_2010_areas.csv")})
    people = load({"file": "ri2010.pl.zip"}, folder, areas=areas)
    geoids = pd.Index(["44" + c + t + b for c, t, _, b in people.schema.hierarchy.leaves])
    cells, found = pd.read_parquet(folder / "ri_2010_cells.parquet"), people.marginal([3, 0, 1, 2])
    at = geoids.get_indexer(cells["GEOID"]), cells["hispanic"], cells["adult"], cells["cenrace"] - 1
    assert np.array_equal(found[at], cells["count"]) and len(people) == cells["count"].sum()
    truth = pd.read_csv(folder / "ri_2010_areas.csv", dtype=str, na_filter=False, index_col="GEOID")
    assert areas_of(people) == truth.loc[geoids, [*columns, "zip"]].to_dict("list")
    titles = people.schema.features[2].titles
    assert (titles[6], titles[10]) == ("White; Black", "White; Some other race")


def test_the_zip_stands_in_for_the_table_of_16_cells(real_data, census):
    Path("blocks").mkdir()
    Path("blocks/ri2010.pl.zip").symlink_to(real_data / "blocks/ri2010.pl.zip")
    zipped, table = (load({"base_url": census.url}, folder) for folder in (".", real_data))
    assert table.schema.leaks and not zipped.schema.leaks and not census.asked
    assert zipped.schema.features == table.schema.features
    assert np.array_equal(zipped.codes, table.codes) and np.array_equal(zipped.region, table.region)


FAULTS = {
    "damaged or cut off": GOOD[:-200],
    "zip is damaged": GOOD[:100] + bytes(20) + GOOD[120:],
    "a web page": b"\n<html>Access denied</html>",
    "holds no geographic header": packed({"psam_p50.csv": "SERIALNO"}),
    "more than one geographic": packed(members(CELLS) | members(CELLS, state="NH")),
    "does not hold vt000022010.pl": packed(dict(list(members(CELLS).items())[:2])),
    "lists no blocks": edited("geo", lambda text: text.splitlines()[0]),
    "line 1 of vtgeo2010.pl has no layout": edited("geo", lambda text: "GEOID,pop\n"),
    "line 4 of vtgeo2010.pl has no code of its own": edited(
        "geo", lambda t: t.replace(" 1001 ", " 1000 ")
    ),
    "do not have the same records": edited("00001", lambda text: text.partition("\n")[2]),
    "same records, once each": edited("00002", lambda text: ""),
    "cut off or is not all counts": edited("00002", lambda text: text[:-40]),
    "record 2 in vt000012010.pl do not add up": edited(
        "00001", lambda t: t.replace("0000002,", "0000002,9")
    ),
    "more adults than people": edited("00002", lambda _: members(9 * CELLS)["vt000022010.pl"]),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_zip_is_refused_and_drafts_nothing(cause, capsys):
    Path("vt2010.pl.zip").write_bytes(FAULTS[cause])
    assert main(["init", "vt2010.pl.zip", "--out", "vt.yaml"]) == 1
    said = capsys.readouterr().err
    assert "Cannot read vt2010.pl.zip" in said and cause in said and not Path("vt.yaml").exists()


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ({"areas": [{"column": "towns"}]}, "Did you mean 'town'"),
        ({"areas": [{"column": "zip"}]}, "no geography 'zip'.*give a `file`"),
        ({"areas": [{"column": "town"}] * 2}, "one column name"),
        ({"inhabited": "vt2010.pl.zip"}, "must be public"),
        ({"inhabited": "homes.csv"}, "geographic header: someone lives.*line 4"),
        ({"inhabited": "nation.csv"}, "several states"),
    ],
)
def test_keys_that_do_not_fit_the_zip_are_refused(block, cause):
    Path("homes.csv").write_text("GEOID\n500010001001000\n500030001002001\n")
    Path("nation.csv").write_text("GEOID\n500010001001000\n440010001001001\n")
    with pytest.raises(popbench.PopbenchError, match=cause):
        load_zip(GOOD, **block)


def test_a_states_zip_is_downloaded_once(census):
    census.files[ADDRESS] = GOOD
    for _ in range(2):
        people = load({"state": "50", "base_url": census.url})
        assert np.array_equal(people.marginal([3, 0, 1, 2]), CELLS[BY_CODE])
    assert census.asked == [ADDRESS]
    with pytest.raises(popbench.PopbenchError, match="no such file"):
        load({"file": "ri2010.pl.zip", "base_url": census.url})
    assert census.asked == [ADDRESS]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"body": b"", "status": 404}, "answered 404"),
        ({"body": FAULTS["a web page"]}, "sent a web page"),
        ({"body": FAULTS["damaged or cut off"]}, "damaged or cut off"),
        ({"body": FAULTS["zip is damaged"]}, "damaged"),
        ({"body": packed(members(CELLS, state="NH"))}, "that of NH in 2010"),
    ],
)
def test_a_failed_download_leaves_no_file(census, reply, cause):
    census.replies = [reply]
    with pytest.raises(popbench.PopbenchError, match=f"{cause}.*\n.*put it at .*vt2010.pl.zip"):
        load({"state": "VT", "base_url": census.url})
    assert not [path for path in Path().rglob("*") if path.is_file()]


def test_the_ready_study_downloads_in_a_job_and_not_while_it_is_checked(census):
    source = {"source": {"base_url": census.url}}
    run = {"datasets": ["ri10"], "workloads": [{"tables": ["race by age"]}]}
    check_study(Launch({"run": run, "datasets": {"ri10": source}}, "test"))
    assert not census.asked
    census.replies = [{"body": packed(members(CELLS, state="RI"))}]
    setting = f"datasets.ri10.source.base_url={census.url}"
    assert main(["run", "census_blocks", "--until", "population", "--config", setting]) == 0
    people = popbench.Population.load(next(Path().rglob("ri10.npz")))
    assert people.marginal([0])[2] == CELLS[:, 1].sum() and len(census.asked) == 1


def test_two_commands_give_a_release_for_publication(capsys):
    Path("vt2010.pl (1).zip").write_bytes(GOOD)
    assert main(["init", "vt2010.pl (1).zip", "--region", "county", "--out", "vt.yaml"]) == 1
    assert "Drop --region" in capsys.readouterr().err
    assert main(["init", "vt2010.pl (1).zip", "--out", "vt.yaml"]) == 0
    dataset = load_config("vt.yaml").dataset("vt2010")
    assert [each.column for each in dataset.areas] == ["town", "house", "senate"]
    release = ["release", "vt.yaml", "--mechanism", "topdown_tables", "--epsilon", "1e6"]
    assert main([*release, "--out", "out"]) == 0
    stated = json.loads(Path("out/guarantee.json").read_text())
    assert stated["for_publication"] and stated["delta"] == 1e-10
    places = ["--areas", "vt2010.pl (1).zip", "--area", "place", "--out", "places.csv"]
    assert main(["query", "out", "--table", "hispanic", *places]) == 0
    counts = pd.read_csv("places.csv").set_index("hispanic")["count"]
    assert counts["Hispanic or Latino"] == CELLS[1, 1].sum()
