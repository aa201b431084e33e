"""Parquet releases, declared areas, and a release that is split into jobs, killed and resumed."""

import itertools
import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from popbench.cli import main
from popbench.data.hierarchy import Hierarchy
from popbench.mechanisms.engine.parts import split
from popbench.release import resuming
from popbench.release.in_parts import piece

LEVELS, FEATURES = ["county", "tract", "block"], ["age", "race"]
TABLES = {"total": [], "race": ["race"], "age_by_race": FEATURES}
IN_THREE_TIERS = ["--part-size", "250"]


@pytest.fixture
def census(tmp_path, monkeypatch):
    """Simulated counts for 3 counties of 8 tracts of 6 blocks. Districts cut across tracts."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    blocks = pd.DataFrame(itertools.product("abc", "12345678", "uvwxyz"), columns=LEVELS)
    blocks["district"] = ["", *(f"d{(n + 2) // 15}" for n in range(1, len(blocks)))]
    blocks.to_csv("blocks.csv", index=False)
    homes = blocks[(rng.random(len(blocks)) < 0.8) & (blocks.index >= 6)][LEVELS]
    homes.to_csv("homes.csv", index=False)
    kinds = pd.DataFrame(itertools.product("yo", "pqrs"), columns=FEATURES)
    cells = homes.merge(kinds, how="cross")
    cells["n"] = rng.poisson(cells["race"].map({"p": 60, "q": 9, "r": 0.3, "s": 0}))
    cells.to_csv("cells.csv", index=False)
    dataset = {
        "source": {"path": "cells.csv", "count": "n"},
        "hierarchy": [{"column": name, "file": "blocks.csv"} for name in LEVELS],
        "features": {"age": {"values": list("yo")}, "race": {"values": list("pqrs")}},
        "inhabited": "homes.csv",
        "areas": [{"column": "district", "file": "blocks.csv"}],
        "total_budget": {"epsilon": 1e8, "file": "spent.json"},
    }

    def configure(tables=("total", "race", "age by race"), **keys):
        run = {"datasets": ["d"], "workloads": [{"name": "w", "tables": list(tables)}]}
        config = {"datasets": {"d": dataset | keys}, "run": run}
        (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))

    configure()
    return configure


@pytest.fixture
def in_process(monkeypatch):
    """The jobs run one after another, without the time that it takes to start each."""
    monkeypatch.setattr(
        "popbench.commands.release._run_snakemake",
        lambda folder, *_: resuming.run_here(resuming.Work(folder)),
    )


def words(out, *flags, mechanism="fusion", epsilon=4, file_format="parquet"):
    own = ["--mechanism", mechanism, "--epsilon", str(epsilon), "--format", file_format]
    return ["release", "c.yaml", "--out", out, *own, *flags]


def charges():
    with open("spent.json") as handle:
        return len(json.load(handle)["releases"])


def stated(out):
    with open(f"{out}/guarantee.json") as handle:
        return json.load(handle)


def read_csv(path):
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    return table.astype({name: int for name in ("level", "count", "low", "high") if name in table})


def counted(people, places, by, count="count"):
    """Every row of a table that is not zero, totals too."""
    parts = []
    for summed in itertools.product([False, True], repeat=len(by)):
        rows = people.assign(everyone=1, **dict.fromkeys(itertools.compress(by, summed), "Total"))
        parts.append(rows.groupby(["everyone", *places, *by], as_index=False)[count].sum())
    return as_dict(pd.concat(parts), [*places, *by], count)


def as_dict(table, keys, column="count"):
    return {tuple(row[:-1]): row[-1] for row in table[[*keys, column]].to_numpy() if row[-1]}


def assert_all_counts_of(people, out, count="count"):
    people = people.merge(read_csv("blocks.csv"))
    for name, by in TABLES.items():
        table = pd.read_parquet(f"{out}/tables/{name}.parquet")
        assert (table["count"] > 0).all() and not table.duplicated([*LEVELS, *by]).any()
        for depth in range(len(LEVELS) + 1):
            ours = as_dict(table[table["level"] == depth], [*LEVELS[:depth], *by])
            assert ours == counted(people, LEVELS[:depth], by, count)
        areas = as_dict(read_csv(f"{out}/areas/district/{name}.csv"), ["district", *by])
        assert areas == counted(people[people["district"] != ""], ["district"], by, count)


@pytest.mark.parametrize("mechanism", ["fusion", "topdown_tables", "topdown_census"])
@pytest.mark.parametrize("flags", [[], IN_THREE_TIERS])
def test_every_file_is_a_count_of_the_records(census, in_process, mechanism, flags):
    census(exact_totals="tract" if mechanism == "fusion" else None)
    assert main(words("out", "--margins", *flags, mechanism=mechanism)) == 0
    people = pd.read_parquet("out/synthetic.parquet")
    assert_all_counts_of(people, "out")
    assert len(people.merge(read_csv("homes.csv"))) == len(people)
    if mechanism == "fusion":
        assert counted(people, LEVELS[:2], []) == counted(
            read_csv("cells.csv").astype({"n": int}), LEVELS[:2], [], "n"
        )
    said = stated("out")
    assert said["adds_up"] and said["for_publication"]
    assert said["spent"] == pytest.approx(said["budget"])
    assert charges() == 1 and sorted(os.listdir("out"))[0] == "areas"
    assert not os.path.exists("out.unfinished") and not os.path.exists("out/counts.csv")


def test_without_noise_the_parts_give_the_truth(census, in_process):
    assert main(words("out", *IN_THREE_TIERS, epsilon=1e6)) == 0
    assert_all_counts_of(read_csv("cells.csv").astype({"n": int}), "out", "n")


def test_the_parts_together_take_the_measurements_that_the_ledger_lists(census, in_process):
    assert main(words("out", *IN_THREE_TIERS)) == 0
    with open("out/measurements/parts.json") as handle:
        parts = json.load(handle)
    assert len({part["given"] for part in parts}) == 3
    paid, part = 0, parts[number := len(parts) - 1]
    while number >= 0:  # one person is in one part of each tier
        with np.load(f"out/measurements/{number}.npz") as stored:
            paid += stored["precisions"][:, part["given"] + 1 :].sum() / 2
            paid += stored["area_precisions"].sum() / 2
        part = parts[number := part["above"]]
    assert paid == pytest.approx(stated("out")["rho"])


@pytest.mark.parametrize("tables", [("total", "race", "age by race"), ("race", "age")])
def test_parquet_holds_the_rows_of_csv_that_are_not_zero(census, tables):
    census(tables)
    for kind in ("csv", "parquet"):
        assert main(words(kind, "--seed", "1", "--margins", file_format=kind)) == 0
        asked = ["--table", "race", "--share", "--out", f"{kind}.csv"]
        assert main(["query", kind, *asked]) == 0
    whole = read_csv("csv/tables/race.csv")
    ours = pd.read_parquet("parquet/tables/race.parquet")
    assert ours.to_numpy().tolist() == whole[whole["count"] > 0].to_numpy().tolist()
    assert read_csv("parquet.csv").equals(read_csv("csv.csv"))
    assert read_csv("parquet/areas/district/race.csv").equals(
        read_csv("csv/areas/district/race.csv")
    )
    assert stated("parquet")["adds_up"] and stated("parquet")["ledger"] == stated("csv")["ledger"]


def test_an_earlier_release_is_the_prior_of_a_split_one(census, in_process):
    assert main(words("before")) == 0
    census(prior="before")
    assert main(words("out", *IN_THREE_TIERS)) == 0
    assert_all_counts_of(pd.read_parquet("out/synthetic.parquet"), "out")
    assert stated("out")["for_publication"]
    assert not any("nobody in it is protected" in note for note in stated("out")["unprotected"])
    assert main(["query", "out", "--table", "race", "--since", "before", "--out", "q.csv"]) == 0
    changes = pd.read_csv("q.csv").query("change_low < change_high")
    assert ((changes["change_low"] <= 0) & (changes["change_high"] >= 0)).mean() >= 0.85


def test_a_query_of_a_split_release_repeats_its_intervals(census, in_process):
    assert main(words("out", "--margins", *IN_THREE_TIERS)) == 0
    assert main(["query", "out", "--table", "race", "--out", "q.csv"]) == 0
    asked, keys = read_csv("q.csv"), [*LEVELS, "race"]
    both = pd.read_parquet("out/tables/race.parquet").merge(asked, on=keys)
    assert len(both) == (asked["count"] > 0).sum()
    assert (both["high_x"] == both["high_y"]).all() and (both["low_x"] == both["low_y"]).all()
    areas = ["--areas", "blocks.csv", "--area", "district", "--out", "a.csv"]
    assert main(["query", "out", "--table", "race", *areas]) == 0
    assert read_csv("a.csv").equals(read_csv("out/areas/district/race.csv"))


@pytest.mark.parametrize("flags", [[], IN_THREE_TIERS])
def test_declared_areas_are_nearer_and_their_intervals_hold(census, in_process, flags):
    people = read_csv("cells.csv").astype({"n": int}).merge(read_csv("blocks.csv"))
    true, squares, held = counted(people, ["district"], FEATURES, "n"), {}, []
    for declared, seed in itertools.product([True, False], range(4)):
        census(**({} if declared else {"areas": []}))
        out = f"{declared}{seed}"
        assert main(words(out, "--margins", "--seed", str(seed), *flags)) == 0
        areas = ["--areas", "blocks.csv", "--area", "district", "--out", "a.csv"]
        assert main(["query", out, "--table", "age by race", *areas]) == 0
        for row in read_csv("a.csv").itertuples():
            if (truth := true.get((row.district, row.age, row.race), 0)) >= 10:
                squares.setdefault(declared, []).append((row.count - truth) ** 2)
                held.append(row.low <= truth <= row.high)
    assert np.mean(squares[True]) < 0.8 * np.mean(squares[False])
    assert 0.88 <= np.mean(held) <= 0.98


def test_a_failed_job_is_taken_up_with_its_noise_and_no_second_charge(
    census, in_process, monkeypatch, capsys
):
    def failing(unbiased, *rest):
        if unbiased.measurements.given == 2:
            raise MemoryError
        return estimate(unbiased, *rest)

    estimate = piece.estimate
    with monkeypatch.context() as patched:
        patched.setattr(piece, "estimate", failing)
        assert main(words("out", *IN_THREE_TIERS)) != 0
    assert "no further cost" in capsys.readouterr().out and not os.path.exists("out")
    work = resuming.Work("out.unfinished")
    assert work.folder.stat().st_mode & 0o077 == 0
    drawn = {path.parent.name: path.read_bytes() for path in work.folder.rglob("measurements.npz")}
    assert not any((work.part(int(number)) / "people.npz").exists() for number in drawn)

    assert main(words("out", *IN_THREE_TIERS, epsilon=3)) != 0
    assert "other settings" in capsys.readouterr().err
    os.remove("cells.csv")
    assert main(words("out", *IN_THREE_TIERS)) == 0
    for number, noise in drawn.items():
        with open(f"out/measurements/{number}.npz", "rb") as handle:
            assert handle.read() == noise
    assert charges() == 1 and stated("out")["adds_up"]


def test_jobs_killed_on_two_cores_and_finished_on_a_cluster_give_the_same_release(
    census, in_process, tmp_path
):
    pytest.importorskip("snakemake_executor_plugin_cluster_generic")
    flags = ["--seed", "3", "--part-size", "700"]
    command = [sys.executable, "-m", "popbench", *words("out", *flags)]
    running = subprocess.Popen([*command, "--cores", "2"], start_new_session=True)
    while running.poll() is None and not list(tmp_path.glob("out.unfinished/parts/[1-9]/meas*")):
        time.sleep(0.01)
    os.killpg(running.pid, signal.SIGKILL)
    assert running.wait() == -signal.SIGKILL and not os.path.exists("out")

    submit = tmp_path / "submit"
    submit.write_text(f'#!/bin/sh\necho "$1" >> "{tmp_path}/submitted"\nsh "$1" >&2\necho $$\n')
    submit.chmod(0o755)
    cluster = ["--executor", "cluster-generic", "--cluster-generic-submit-cmd", str(submit)]
    quickly = ["--jobs", "2", "--seconds-between-status-checks", "1"]
    subprocess.run([*command, *cluster, *quickly], check=True, timeout=300)
    assert "join" in (tmp_path / "submitted").read_text() and charges() == 1
    assert main(words("here", *flags)) == 0
    assert stated("out")["files"] == stated("here")["files"]


@pytest.mark.parametrize(
    ("flags", "code", "said"),
    [
        (["--margin"], 1, "Snakemake knows '--margin'"),
        (["--counts"], 1, "no counts.csv"),
        (["--mechanism", "mst", *IN_THREE_TIERS], 1, "can be split"),
        (["--mechanism", "mst", "-n"], 0, "expect about 1 MB"),
    ],
)
def test_nothing_is_charged_for_a_refusal_or_a_dry_run(census, capsys, flags, code, said):
    assert bool(main(words("out", *flags))) == code
    assert said in "".join(capsys.readouterr())
    assert not any(map(os.path.exists, ["spent.json", "out", "out.unfinished"]))


@given(st.lists(st.tuples(*[st.sampled_from("abcd")] * 3), min_size=1), st.integers(1, 30))
def test_every_region_is_in_one_part_which_comes_after_its_parents(leaves, room):
    regions = Hierarchy.from_leaves(LEVELS, leaves)
    parts, owner = split(regions, 1, room), np.full(regions.n_nodes, -1)
    for number, part in enumerate(parts):
        if number:
            assert (owner[regions.level(part.given)][part.first : part.stop] == part.above).all()
        for depth in range(part.given + 1, part.bottom + 1):
            own = owner[regions.level(depth)][part.run(regions, depth)]
            assert len(own) and (own == -1).all()
            own[:] = number
        assert (owner == number).sum() <= max(room, 4) + 1
    assert (owner >= 0).all()
