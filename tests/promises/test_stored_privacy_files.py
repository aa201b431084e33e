"""Stored running totals, and a published map of format version 1, can be continued."""

import json
import shutil
from pathlib import Path

import pytest

from popbench.config.heatmap import HeatmapConfig
from popbench.errors import PopbenchError
from popbench.heatmaps.inputs.baseline import baseline_of
from popbench.privacy.account import Account
from popbench.privacy.budget import Budget
from popbench.privacy.guarantee import guarantee_of
from popbench.privacy.ledger import Ledger, Overdrawn
from popbench.privacy.noise import SecureNoise

STORED = Path(__file__).parent / "stored_privacy_v1"


def test_a_stored_account_still_counts_its_two_releases(tmp_path):
    account = Account(shutil.copy(STORED / "spent.json", tmp_path), 1.5)
    account.check(Budget(0.39), "zcdp")
    with pytest.raises(Overdrawn):
        account.check(Budget(0.4), "zcdp")


def test_a_stored_map_that_names_its_unit_only_on_its_face_starts_a_series():
    earlier = baseline_of(HeatmapConfig(simulated={}, publish=1, previous=str(STORED)))
    assert (earlier.epsilon_before, len(earlier.edges)) == (1.5, 5)


def test_a_charge_brings_a_stored_account_to_version_2_and_loses_nothing(tmp_path):
    file, budget = Path(shutil.copy(STORED / "spent.json", tmp_path)), Budget(0.1)
    before = json.loads(file.read_bytes())
    guarantee = guarantee_of(Ledger(budget, "zcdp", SecureNoise()), SecureNoise(), [])
    Account(file, 1.5).charge(budget, guarantee, "a third")
    after = json.loads(file.read_bytes())
    assert after["format_version"] == 2
    assert after["releases"][:2] == [old | {"replacement_factor": 4} for old in before["releases"]]


def test_a_stored_account_of_version_2_keeps_its_exact_totals(tmp_path):
    file = shutil.copy(STORED.with_name("stored_privacy_v2") / "spent.json", tmp_path)
    exact = ["the population of each state"]
    Account(file, 3, [("s",), ("n",)]).check(Budget(2), "zcdp", exact)
    with pytest.raises(Overdrawn):
        Account(file, 3, [("s",), ("n",)]).check(Budget(2.5), "zcdp", exact)
    with pytest.raises(PopbenchError, match="other regions"):
        Account(file, 3, [("s",), ("e",), ("n",)]).check(Budget(1), "zcdp", exact)
