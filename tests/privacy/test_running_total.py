import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from popbench.errors import PopbenchError
from popbench.privacy.account import Account
from popbench.privacy.budget import Budget, rho_for
from popbench.privacy.guarantee import guarantee_of
from popbench.privacy.ledger import Ledger, Overdrawn
from popbench.privacy.noise import SecureNoise


@pytest.fixture
def file(tmp_path):
    return tmp_path / "accounts" / "spent.json"


def release(file, total, budget, accounting="zcdp"):
    guarantee = guarantee_of(Ledger(budget, accounting, SecureNoise()), SecureNoise(), [])
    return Account(file, total).charge(budget, guarantee, "a test")


def costs(file):
    return [entry["rho"] for entry in json.loads(file.read_text())["releases"]]


def test_costs_add_in_rho_and_a_refusal_changes_nothing(file):
    fits = int(rho_for(3, 1e-9) / rho_for(1, 1e-9))
    for _ in range(fits):
        release(file, 3, Budget(1))
    before = file.read_bytes()
    with pytest.raises(Overdrawn, match="would overspend"):
        release(file, 3, Budget(1))
    with pytest.raises(Overdrawn):
        Account(file, 3).check(Budget(1), "zcdp")
    assert fits == 8 and file.read_bytes() == before


def test_the_offer_of_what_is_left_is_the_most_that_fits(file):
    offer = float(re.search(r"up to ε = ([\d.]+)", release(file, 3, Budget(2)))[1])
    with pytest.raises(Overdrawn):
        release(file, 3, Budget(offer + 0.001))
    assert "release 2" in release(file, 3, Budget(offer))


def test_a_check_records_nothing_and_the_whole_total_can_be_spent_at_once(file):
    Account(file, 3).check(Budget(3), "zcdp")
    assert not file.exists()
    assert "Nothing is left" in release(file, 3, Budget(3))


def test_pure_releases_add_in_epsilon_alone_and_in_rho_beside_others(file, tmp_path):
    for _ in range(3):
        release(file, 3, Budget(1), "pure")
    for accounting in ("pure", "zcdp"):
        with pytest.raises(Overdrawn):
            release(file, 3, Budget(0.01), accounting)
    mixed = tmp_path / "mixed.json"
    release(mixed, 3, Budget(1))
    release(mixed, 3, Budget(0.4), "pure")
    assert costs(mixed) == pytest.approx([rho_for(1, 1e-9), 0.08])
    with pytest.raises(Overdrawn):
        release(mixed, 3, Budget(0.4), "pure")


def test_a_larger_delta_buys_no_more_room(file):
    release(file, 2, Budget(1, 1e-9))
    assert rho_for(1, 1e-9) + rho_for(1, 1e-3) < rho_for(2, 1e-3)
    with pytest.raises(Overdrawn):
        release(file, 2, Budget(1, 1e-3))


def test_another_unit_and_no_guarantee_are_refused(file):
    release(file, 9, Budget(1, 1e-9, "household", 4))
    for budget in (Budget(1), Budget(1, 1e-9, "household", 5)):
        with pytest.raises(PopbenchError, match="different units"):
            release(file, 9, budget)
    with pytest.raises(PopbenchError, match="no guarantee"):
        release(file, 9, Budget(1, 1e-9, "household", 4), "none")


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:-40],
        lambda text: "{}",
        lambda text: "[]",
        lambda text: text.replace('"rho": ', '"rho": -'),
        lambda text: re.sub(r'"rho": [^,]*', '"rho": NaN', text),
        lambda text: text.replace('"format_version": 2', '"format_version": 3'),
        lambda text: re.sub(r'"rho": [^,]*', '"rho": 1e308', text),
        lambda text: re.sub(r'"epsilon": [^,]*', '"epsilon": 1e308', text),
    ],
)
def test_a_damaged_file_is_never_taken_as_empty(file, damage):
    release(file, 3, Budget(1))
    file.write_text(damaged := damage(file.read_text()))
    with pytest.raises(PopbenchError, match=r"spent\.json is damaged"):
        release(file, 3, Budget(1))
    assert file.read_text() == damaged


def test_releases_at_once_and_through_a_link_share_one_total(file, tmp_path):
    (link := tmp_path / "link.json").symlink_to(file)

    def attempt(path):
        try:
            return bool(release(path, 3, Budget(1)))
        except Overdrawn:
            return False

    with ThreadPoolExecutor(16) as pool:
        assert sum(pool.map(attempt, [file, link] * 8)) == len(costs(file)) == 8
    assert link.is_symlink()


def test_a_kill_while_writing_leaves_the_account_whole_and_unlocked(file):
    release(file, 3, Budget(1))
    program = f"""
import os
from test_running_total import Budget, release
os.fsync = lambda handle: os.kill(os.getpid(), 9)
release({str(file)!r}, 3, Budget(1))
"""
    killed = subprocess.run(
        [sys.executable, "-c", program],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
    )
    assert killed.returncode == -signal.SIGKILL and len(costs(file)) == 1
    assert "release 2" in release(file, 3, Budget(1))
