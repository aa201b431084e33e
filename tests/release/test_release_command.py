import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from popbench.cli import main
from popbench.io.files import sha256_of
from popbench.mechanisms.registry import mechanism_class

CONFIG = """\
run:
  datasets: [mine]
  mechanisms: [zeros]
  workloads:
    - {name: ages, tables: [age by job]}
    - {name: jobs, tables: [job]}
mechanisms:
  copy: {kind: "outside.py:Copy"}
  stopped: {kind: "outside.py:Copy", signal: SIGINT}
  hung_up: {kind: "outside.py:Copy", signal: SIGHUP}
  killed: {kind: "outside.py:Copy", signal: SIGTERM}
  other: {kind: file, path: "other [v2]_{epsilon}.csv"}
datasets:
  mine:
    source: {kind: table, path: people.csv}
    domains: from_data
    hierarchy:
      - {column: level, values: [n, s]}
      - {column: county, values: ["01", "1"]}
    household: {column: hh}
    features:
      age: {bins: [0, 18, 200]}
      job: {values: ["=1+1", NA], missing: true}
"""

OUTSIDE = """\
import signal
from popbench import Mechanism, SyntheticRecords

class Stops(SyntheticRecords):
    def answer(self, workload):
        signal.raise_signal(getattr(signal, self.signal))

class Copy(Mechanism):
    accounting = "none"
    signal: str = ""

    def run(self, population, workload, ledger, rng):
        output = (Stops if self.signal else SyntheticRecords)(population)
        output.signal = self.signal
        return output
"""
ANYWAY = "--allow-no-guarantee"
BESIDE = {"guarantee.json", "schema.json", "tables", "tables.xlsx"}


@pytest.fixture(autouse=True)
def people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, household = np.random.default_rng(0), np.arange(400) // 2
    frame = pd.DataFrame(
        {
            "level": rng.choice(["n", "s"], 200)[household],
            "county": rng.choice(["01", "1"], 200)[household],
            "hh": [f"secret{number}" for number in household],
            "age": rng.integers(0, 90, 400),
            "job": rng.choice(["=1+1", "NA", ""], 400),
        }
    )
    frame.to_csv("people.csv", index=False)
    Path("study.yaml").write_text(CONFIG)
    Path("outside.py").write_text(OUTSIDE)
    mechanism_class.cache_clear()
    yield frame.assign(age=np.where(frame.age < 18, "[0, 18)", "[18, 200)"))
    mechanism_class.cache_clear()


def words(mechanism, *flags, epsilon="1", out="out"):
    return [
        *("release", "study.yaml", "--mechanism", mechanism),
        *("--epsilon", epsilon, "--out", out, *flags),
    ]


def release(*arguments, **named):
    return main(words(*arguments, **named))


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False).replace("'=1+1", "=1+1")


def guarantee(folder="out"):
    return json.loads(Path(folder, "guarantee.json").read_text(encoding="utf-8"))


def leftovers():
    inputs = {"people.csv", "study.yaml", "outside.py", "__pycache__"}
    return set(os.listdir()) - inputs


def test_counts_at_a_huge_epsilon_are_the_true_counts(people):
    assert release("topdown_zcdp", "--dataset", "mine", epsilon="1e6") == 0
    assert set(os.listdir("out")) == {"counts.csv", *BESIDE}
    counts = read("out/counts.csv")
    assert list(counts) == ["level_", "level", "county", "query", "count"]
    assert len(counts) == 7 * (6 + 3)
    for row in counts.to_dict("records"):
        wanted = {name: row[name] for name in ["level", "county"][: int(row["level_"])]}
        wanted |= dict(part.split(" = ") for part in row["query"].split(" & "))
        wanted = pd.Series(wanted).replace("(blank)", "")
        assert int(row["count"]) == (people[wanted.index] == wanted).all(axis=1).sum()


def test_without_a_seed_noise_is_exact_and_fresh():
    for out in "ab":
        assert release("topdown_zcdp", "--workload", "ages", out=out) == 0
    stated = guarantee("a")
    assert stated["files"] == {name: sha256_of(f"a/{name}") for name in stated["files"]}
    assert stated["files"]["counts.csv"] != guarantee("b")["files"]["counts.csv"]
    assert "exact samplers" in stated["noise_source"]
    assert (stated["format_version"], stated["epsilon"], stated["delta"]) == (3, 1, 1e-9)
    assert (stated["workloads"], stated["queries"]) == (["ages"], 6)
    assert any("read from the private data" in note for note in stated["unprotected"])


def test_a_seeded_release_repeats_and_is_not_for_publication():
    for out in "ab":
        assert release("independent", "--seed", "0", out=out) == 0
    assert set(os.listdir("a")) == {"synthetic.csv", *BESIDE}
    assert guarantee("a") == guarantee("b")
    assert not guarantee("a")["for_publication"]
    assert list(read("a/synthetic.csv")) == ["level", "county", "age", "job"]


def test_records_keep_labels_and_households_but_not_identifiers_or_order(people):
    assert release("copy", ANYWAY) == 0
    records = read("out/synthetic.csv")

    def households(frame):
        rows = frame.drop(columns="hh").agg(tuple, axis=1)
        return [sorted(members) for _, members in rows.groupby(frame.hh, sort=False)]

    assert sorted(households(records)) == sorted(households(people))
    by_region = people.sort_values(["level", "county"], kind="stable")
    assert households(records) != households(by_region)
    assert list(records.hh.unique()) == [str(number) for number in range(1, 201)]
    assert ",=1+1" not in Path("out/synthetic.csv").read_text()
    assert guarantee()["epsilon"] is None and not guarantee()["for_publication"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (words("topdown"), ANYWAY),
        (words("other"), ANYWAY),
        (words("mts"), "Did you mean 'mst'"),
        (words("zeros", epsilon="nan"), "ε must be"),
        (words("zeros", epsilon="0"), "ε must be"),
        (words("zeros", "--dataset", "mien"), "Did you mean 'mine'"),
        (words("zeros", "--workload", "age"), "Did you mean 'ages'"),
        (words("zeros", out="people.csv"), "never overwritten"),
        (words("zeros", out="."), "folder of its own"),
        (words("other", ANYWAY, epsilon="2"), "no file other [v2]_2.csv"),
    ],
)
def test_a_refusal_writes_nothing(capsys, command, message):
    assert main(command) == 1
    assert message in capsys.readouterr().err
    assert not leftovers()


def test_an_empty_folder_is_filled_once():
    os.mkdir("out")
    assert release("topdown_zcdp") == 0
    first = sha256_of("out/counts.csv")
    assert release("topdown_zcdp") == 1
    assert sha256_of("out/counts.csv") == first


@pytest.mark.parametrize("mechanism", ["stopped", "killed", "hung_up"])
def test_a_signal_between_two_files_leaves_nothing(mechanism):
    # A run started in the background inherits an ignored Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    assert release(mechanism, ANYWAY) == 130
    assert not leftovers()


def test_a_write_that_fails_midway_leaves_nothing():
    # A cap on file size fails a write as a full disk does.
    program = (
        "import resource, sys; from popbench.cli import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); sys.exit(main())"
    )
    command = [sys.executable, "-B", "-c", program, *words("copy", ANYWAY)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "free disk space" in done.stderr and "Traceback" not in done.stderr
    assert not leftovers()


@pytest.mark.parametrize("name", ["outside_module:Copy", "plugged"])
def test_an_outside_mechanism_by_module_or_entry_point(tmp_path, monkeypatch, name):
    (record := tmp_path / "site" / "plugin-1.0.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: plugin\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[popbench.mechanisms]\nplugged = outside_module:Copy")
    (tmp_path / "site" / "outside_module.py").write_text(OUTSIDE)
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert release(name, ANYWAY) == 0
    assert len(read("out/synthetic.csv")) == 400


def test_another_tools_file_may_hold_raw_numbers_or_bin_labels():
    assert release("copy", ANYWAY, "--counts", out="truth") == 0
    Path("other [v2]_0.5.csv").write_bytes(Path("people.csv").read_bytes())
    Path("other [v2]_1.0.csv").write_bytes(Path("truth/synthetic.csv").read_bytes())
    for epsilon in ("0.5", "1"):
        assert release("other", ANYWAY, "--counts", epsilon=epsilon, out=epsilon) == 0
        assert sha256_of(f"{epsilon}/counts.csv") == sha256_of("truth/counts.csv")
    mechanism = mechanism_class("file")(path="other [v2]_{epsilon}.csv")
    assert mechanism.input_files() == ("other [v2]_0.5.csv", "other [v2]_1.0.csv")


def test_another_tools_value_outside_the_schema_is_reported(capsys):
    Path("other [v2]_1.csv").write_text("level,county,age,job\nn,1,-3,NA\n")
    assert release("other", ANYWAY) == 1
    assert "'age' has values outside the schema in 1 row, at line 2" in capsys.readouterr().err
