"""A running total and a published map of format version 1 can be continued."""

import shutil
from pathlib import Path

import pytest

from popbench.config.heatmap import HeatmapConfig
from popbench.heatmaps.inputs.baseline import baseline_of
from popbench.privacy.account import Account
from popbench.privacy.budget import Budget
from popbench.privacy.ledger import Overdrawn

STORED = Path(__file__).parent / "stored_privacy_v1"


def test_a_stored_account_still_counts_its_two_releases(tmp_path):
    account = Account(shutil.copy(STORED / "spent.json", tmp_path), 1.5)
    account.check(Budget(0.39), "zcdp")
    with pytest.raises(Overdrawn):
        account.check(Budget(0.4), "zcdp")


def test_a_stored_map_that_names_its_unit_only_on_its_face_starts_a_series():
    earlier = baseline_of(HeatmapConfig(simulated={}, publish=1, previous=str(STORED)))
    assert (earlier.epsilon_before, len(earlier.edges)) == (1.5, 5)
