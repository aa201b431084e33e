"""Programs that read a version 1 heatmap or audit can read today's, and a map can be continued."""

import json
from pathlib import Path

import pandas as pd

from popbench.cli import main

STORED = Path(__file__).parent / "stored_v1"


def keys_in(value, above=()):
    """The path to every key. Those of a list's items are merged."""
    if isinstance(value, list):
        return {path for item in value for path in keys_in(item, above)}
    items = value.items() if isinstance(value, dict) else ()
    return {above} | {path for key, item in items for path in keys_in(item, (*above, key))}


def test_a_stored_map_is_continued_in_the_same_files_keys_and_columns(tmp_path):
    old, new = STORED / "heatmap", tmp_path / "map"
    command = ["heatmap", STORED / "cells.csv", "--cell", "cell", "--count", "n", "--top-k", 3]
    command += ["--adjacency", STORED / "pairs.csv", "--epsilon", 1, "--publish", 1, "--out", new]
    assert main(list(map(str, [*command, "--previous", old / "release"]))) == 0
    files = sorted(old.rglob("*.*"))
    assert len(files) == 6
    for file in files:
        today = new / file.relative_to(old)
        if file.suffix == ".csv":
            assert set(pd.read_csv(file)) <= set(pd.read_csv(today)), file.name
        else:
            before, after = (keys_in(json.loads(each.read_text())) for each in (file, today))
            assert not before - after, file.name


def test_an_audit_has_every_key_of_a_stored_one(capsys):
    assert main(["audit", "--mechanism", "topdown_zcdp", "--epsilon", "1", "--runs", "20"]) == 0
    stored, today = json.loads((STORED / "audit.json").read_text()), capsys.readouterr().out
    assert not keys_in(stored) - keys_in(json.loads(today))
