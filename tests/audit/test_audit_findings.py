import json
import math

import numpy as np
import pytest

from popbench.audit.attacks import Experiment, ReplayAttack
from popbench.audit.neighbours import neighbours
from popbench.audit.procedure import audit
from popbench.audit.shrinking import TINY_OPTIONS, shrunk
from popbench.cli import main
from popbench.mechanisms.base import Mechanism, NoisyTables, SyntheticRecords
from popbench.mechanisms.registry import BUILT_IN, mechanism_class
from popbench.privacy.budget import Budget
from popbench.queries.counting import count

BUDGET = Budget(1, 0.01)
NOISY = [name for name in BUILT_IN if name not in ("topdown", "zeros", "sample", "file")]


@pytest.fixture
def command(capsys):
    def run(mechanism, *flags):
        assert main(["audit", "--mechanism", mechanism, "--epsilon", "1", *flags]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("name", [*NOISY, "zeros"])
def test_every_private_mechanism_stays_under_its_claim(command, name):
    found = command(name, "--runs", "50")
    assert found["verdict"] == "no violation found"
    assert found["epsilon_lower_bound"] <= found["claimed_epsilon"] == 1


@pytest.mark.parametrize("name", NOISY)
def test_a_quarter_of_the_noise_is_caught(command, name):
    # These show the fault plainly, so fewer runs save time.
    runs = ["--runs", "80"] if name in ("mst", "aim", "independent") else ["--quick"]
    assert command(name, *runs, "--noise-scale", "0.25")["verdict"] == "violation"


@pytest.mark.parametrize("unit", ["person", "household"])
@pytest.mark.parametrize("name", NOISY)
def test_no_output_depends_on_the_data_except_through_the_ledger(name, unit):
    budget = BUDGET if unit == "person" else Budget(1, 0.01, unit, 3)
    mechanism, rng = shrunk(mechanism_class(name)()), np.random.default_rng(0)
    for pair in neighbours(unit, 3):
        experiment = Experiment(mechanism, budget, pair, 1.0)
        for dataset in pair.datasets * 3:
            view = experiment.run(dataset, rng)
            assert view.draws
            assert math.isfinite(ReplayAttack(experiment).score(view))


def test_the_papers_topdown_is_caught_from_its_output_alone(command):
    found = command("topdown", "--quick")
    assert (found["verdict"], found["attack"]) == ("violation", "output")
    assert found["epsilon_lower_bound"] == found["power"]["largest_provable_epsilon"] > 3
    assert found["claimed_epsilon"] == 1


def test_a_sample_claims_nothing(command):
    found = command("sample", "--quick")
    assert (found["verdict"], found["claimed_epsilon"]) == ("no claim", None)


def test_an_audit_that_could_not_fail_says_so(command):
    found = command("topdown_strict", "--quick", "--epsilon", "8")
    assert found["verdict"] == "too few runs to tell"
    assert found["power"]["noise_scale_caught"] is None


def test_an_honest_mechanism_is_bounded_from_close_below():
    found = audit(mechanism_class("topdown_strict")(), BUDGET, 600)
    assert 0.5 < found["epsilon_lower_bound"] <= 1


@pytest.mark.parametrize("unit", ["person", "household"])
def test_the_mean_privacy_loss_of_gaussian_noise_is_its_rho(unit):
    budget, rng = Budget(5, 0.01, unit, 1 if unit == "person" else 3), np.random.default_rng(0)
    pair = neighbours(unit, 2)[1]
    experiment = Experiment(mechanism_class("topdown_zcdp")(), budget, pair, 1.0)
    views = [experiment.run(pair.datasets[1], rng) for _ in range(400)]
    loss = np.mean([ReplayAttack(experiment).score(view) for view in views])
    assert loss == pytest.approx(budget.rho, abs=3 * math.sqrt(2 * budget.rho / 400))


class Tables(Mechanism):
    """Correct, until a subclass spoils one step."""

    def sensitivity(self, population, workload):
        return math.sqrt(2 * len(workload))

    def finish(self, noisy, population, workload):
        return NoisyTables(workload, noisy)

    def run(self, population, workload, ledger, rng):
        sensitivity = self.sensitivity(population, workload)
        noisy = ledger.gaussian(count(population, workload), ledger.total, "all", sensitivity)
        return self.finish(noisy.counts, population, workload)


class PaysForOneQuery(Tables):
    def sensitivity(self, population, workload):
        return math.sqrt(2)


class ScalesNoiseByTheData(Tables):
    def sensitivity(self, population, workload):
        return 10 + len(population) / 100


class HidesTheRowCountInAParity(Tables):
    def finish(self, noisy, population, workload):
        return NoisyTables(workload, noisy // 2 * 2 + len(population) % 2)


class KeepsTheValuesSeen(Tables):
    def finish(self, noisy, population, workload):
        return SyntheticRecords(population.take([population.codes[-1].argmax()]))


class Unrepeatable(Tables):
    """Private, but its replays never match."""

    def finish(self, noisy, population, workload):
        return NoisyTables(workload, noisy + OWN_RANDOMNESS.integers(-1, 2, noisy.shape))


class UnrepeatableLeak(Unrepeatable):
    def finish(self, noisy, population, workload):
        leak = OWN_RANDOMNESS.integers(2, size=noisy.shape) + 2 * count(population, workload)
        return NoisyTables(workload, leak)


OWN_RANDOMNESS = np.random.default_rng(0)


@pytest.mark.parametrize(
    "faulty",
    [
        PaysForOneQuery,
        ScalesNoiseByTheData,
        HidesTheRowCountInAParity,
        KeepsTheValuesSeen,
        UnrepeatableLeak,
    ],
)
def test_planted_faults_are_caught(faulty):
    assert audit(faulty(), BUDGET, 200)["verdict"] == "violation"


@pytest.mark.parametrize("sound", [Tables, Unrepeatable])
def test_sound_outside_mechanisms_pass(sound):
    assert audit(sound(), BUDGET, 200)["verdict"] == "no violation found"


def test_a_config_supplies_variants_and_outside_mechanisms(command, tmp_path):
    config = tmp_path / "study.yaml"
    mechanisms = {
        "leafy": {"kind": "topdown_zcdp", "level_split": [1, 1, 4]},
        "mine": {"kind": f"{__name__}:KeepsTheValuesSeen"},
    }
    config.write_text(json.dumps({"mechanisms": mechanisms}))
    flags = "--quick", "--config", str(config), "--unit", "household"
    leafy = command("leafy", *flags)
    assert leafy["options"]["level_split"] == [1, 1, 4]
    assert leafy["verdict"] == "no violation found"
    assert command("leafy", *flags) == leafy != command("leafy", *flags, "--seed", "1")
    assert command("mine", *flags)["verdict"] == "violation"


@pytest.mark.parametrize("name", TINY_OPTIONS)
def test_tiny_options_are_valid_options(name):
    assert mechanism_class(name)(**TINY_OPTIONS[name]) == shrunk(mechanism_class(name)())


class NeedsTenFeatures(Tables):
    def sensitivity(self, population, workload):
        return population.schema.sizes[9]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--mechanism", "topdwn"], "Did you mean 'topdown'?"),
        (["--epsilon", "0"], "ε must be between"),
        (["--epsilon", "nan"], "ε must be between"),
        (["--delta", "1"], "δ must be above 0"),
        (["--runs", "0"], "--runs must be between 10 and 1,000,000"),
        (["--noise-scale", "0"], "--noise-scale must be between"),
        (["--config", "no-such-study.yaml"], "no-such-study.yaml"),
        (["--mechanism", f"{__name__}:NeedsTenFeatures"], "runs on any schema"),
    ],
)
def test_bad_input_gets_a_message(capsys, flags, message):
    assert main(["audit", "--mechanism", "mst", "--epsilon", "1", *flags]) == 1
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out
