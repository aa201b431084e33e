import json
import math

import numpy as np
import pytest

from popbench.audit import procedure
from popbench.audit.distinguishing import LowerBounds, ReplayAttack
from popbench.audit.experiment import Experiment
from popbench.audit.neighbours import large_scenarios, small_scenarios
from popbench.audit.procedure import audit
from popbench.audit.shrinking import TINY_OPTIONS, shrunk
from popbench.audit.spending import check_books
from popbench.cli import main
from popbench.commands.audit import QUICK_RUNS
from popbench.mechanisms.base import Mechanism, NoisyTables, SyntheticRecords
from popbench.mechanisms.registry import BUILT_IN, mechanism_class
from popbench.privacy.budget import Budget
from popbench.queries.counting import count

BUDGET = Budget(1, 0.01)
NOISY = [
    name for name in BUILT_IN if name != "zeros" and mechanism_class(name).accounting != "none"
]


@pytest.fixture
def command(capsys):
    def run(mechanism, *flags):
        assert main(["audit", "--mechanism", mechanism, "--epsilon", "1", *flags]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("name", [*NOISY, "zeros"])
def test_every_private_mechanism_stays_under_its_claim(command, name):
    found = command(name, "--runs", "10")
    assert found["verdict"] != "violation" and found["repeats"] and not found["reasons"]
    assert found["epsilon_lower_bound"] <= found["claimed_epsilon"] == 1
    spent = found["epsilon_spent"] or found["rho_spent"] / found["claimed_rho"]
    assert (0.5 if name in NOISY else 0) <= spent <= 1 + 1e-6
    assert "tables" in found["scenarios"]


@pytest.mark.parametrize("name", NOISY)
def test_the_books_hold_for_households_and_margins_but_not_with_a_tenth_less_noise(name):
    mechanism, budget = shrunk(mechanism_class(name)()), Budget(1, 0.01, "household", 3)
    scenarios = large_scenarios("household", 3, prior=mechanism.uses_prior)[2:]
    margins = {s.name: mechanism.gives_margins and not s.base.schema.weight for s in scenarios}
    honest, weakened = (
        check_books(
            [Experiment(mechanism, budget, s, scale, margins[s.name]) for s in chosen], 1, 0
        )
        for scale, chosen in ((1.0, scenarios), (0.9, scenarios[:1]))
    )
    assert honest.measures and honest.output_repeats and not (honest.overspent or honest.leak)
    assert weakened.overspent


@pytest.mark.parametrize("name", ["topdown_strict", "topdown_zcdp"])
def test_a_quarter_of_the_noise_is_caught_by_the_attacks_and_priced(command, name):
    found = command(name, "--quick", "--noise-scale", "0.25")
    assert found["verdict"] == "violation" and found["rho_lower_bound"] > found["claimed_rho"]
    if name == "topdown_strict":
        assert found["epsilon_spent"] == pytest.approx(4)
    else:
        assert found["rho_spent"] == pytest.approx(16 * found["claimed_rho"])


def test_the_quick_audit_catches_fusion_without_its_clipping(command, monkeypatch):
    from popbench.mechanisms.engine.model.sketches import Sketch

    measure = Sketch._measure

    def measure_unclipped(sketch, *arguments):
        sketch.lengths = lambda rows: np.zeros(rows.shape[0])  # nobody seems past the limit
        return measure(sketch, *arguments)

    monkeypatch.setattr(Sketch, "_measure", measure_unclipped)
    # The attacks take most of the time, and cannot see this fault.
    monkeypatch.setattr(procedure, "distinguish", lambda *_: LowerBounds(0, 0, "", "", {}))
    found = command("fusion", "--quick")
    assert found["verdict"] == "violation" and "was claimed" in found["reasons"][0]


@pytest.mark.parametrize(
    ("unit", "fault", "planted"),
    [
        ("person", "moves_housemates", lambda tally: False),
        ("household", "OwnTables.tokens", lambda own, limit: own.people * 64),
    ],
)
def test_a_fault_in_the_sensitivity_of_households_is_caught(monkeypatch, unit, fault, planted):
    """One forgets that a leaver moves the others, and the other forgets to clip."""
    budget = Budget(1, 0.01, unit, 1 if unit == "person" else 3)
    scenario = large_scenarios(unit, 3)[-1]
    experiments = [Experiment(shrunk(mechanism_class("fusion")()), budget, scenario, margins=True)]
    honest = check_books(experiments, 1, 0)
    assert honest.output_repeats and not (honest.overspent or honest.leak)
    monkeypatch.setattr(f"popbench.mechanisms.engine.households.sensitivity.{fault}", planted)
    assert "their members" in check_books(experiments, 1, 0).overspent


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
    pair = small_scenarios(unit, 2)[1]
    experiment = Experiment(mechanism_class("topdown_zcdp")(), budget, pair, 1.0)
    views = [experiment.run(pair.datasets[1], rng) for _ in range(400)]
    loss = np.mean([ReplayAttack(experiment).score(view) for view in views])
    assert loss == pytest.approx(budget.rho, abs=3 * math.sqrt(2 * budget.rho / 400))


class Tables(Mechanism):
    """Correct, until a subclass spoils one step."""

    def sensitivity(self, population, workload):
        return math.sqrt(workload.schema.hierarchy.n_levels * len(workload))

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


class UnrepeatableParity(Tables):
    """No replay matches, and no weighted sum of the answers shows the leak."""

    def finish(self, noisy, population, workload):
        blurred = noisy + OWN_RANDOMNESS.integers(-50, 51, noisy.shape)
        return NoisyTables(workload, blurred // 2 * 2 + len(population) % 2)


class UnrepeatableFaintLeak(Tables):
    def finish(self, noisy, population, workload):
        return NoisyTables(workload, noisy + OWN_RANDOMNESS.poisson(len(population) / 100))


class UnrepeatableAndUnderpaid(Unrepeatable, PaysForOneQuery):
    pass


class MeasuresByItsOwnCoin(Tables):
    """Private, but two runs cannot be compared."""

    def run(self, population, workload, ledger, rng):
        column = population.marginal([OWN_RANDOMNESS.integers(2)])
        ledger.gaussian(column + 100 * OWN_RANDOMNESS.integers(2), ledger.total, "a column")
        return NoisyTables(workload, count(population, workload) * 0)


class UnderstatesOneSmallMeasurement(Tables):
    def run(self, population, workload, ledger, rng):
        ledger.gaussian(2 * population.marginal([0]), ledger.total / 100, "doubled")
        noisy = ledger.gaussian(count(population, workload), ledger.remaining, "all", 100)
        return NoisyTables(workload, noisy.counts)


OWN_RANDOMNESS = np.random.default_rng(0)


@pytest.mark.parametrize(
    "faulty",
    [
        PaysForOneQuery,
        ScalesNoiseByTheData,
        HidesTheRowCountInAParity,
        KeepsTheValuesSeen,
        UnrepeatableLeak,
        UnrepeatableParity,
        UnrepeatableFaintLeak,
        UnrepeatableAndUnderpaid,
        UnderstatesOneSmallMeasurement,
    ],
)
def test_planted_faults_are_caught(faulty):
    found = audit(faulty(), BUDGET, QUICK_RUNS)
    assert found["verdict"] == "violation" and found["reasons"]


@pytest.mark.parametrize("sound", [Tables, Unrepeatable])
def test_sound_outside_mechanisms_pass(sound):
    found = audit(sound(), BUDGET, QUICK_RUNS)
    assert (found["verdict"], found["repeats"]) == ("no violation found", sound is Tables)


def test_measurements_that_do_not_repeat_are_neither_passed_nor_accused():
    found = audit(MeasuresByItsOwnCoin(), BUDGET, 50)
    assert (found["verdict"], found["rho_spent"]) == ("cannot be replayed", None)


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
        (["--margins"], "gives no margins"),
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
