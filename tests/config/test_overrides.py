from pathlib import Path

import pytest
import yaml

from popbench import PopbenchError
from popbench.config.loading import parse_config, read_config_file
from popbench.config.overrides import as_typed, with_overrides

EQUAL_PRIVACY = Path(__file__).parents[2] / "workflow" / "studies" / "equal_privacy.yaml"
LABELS = ["010", "1.10", "no", "1_000", "12:30", "2024-01-01", "1e3", "0x1F"]
TYPED = f"{{source: a.csv, features: {{job: {{values: [{', '.join(LABELS)}]}}}}}}"


@pytest.mark.parametrize(
    "overrides",
    [
        [f"datasets.mine={TYPED}"],
        ["datasets.mine.source=a.csv", f"datasets.mine.features.job.values=[{', '.join(LABELS)}]"],
    ],
)
def test_an_override_keeps_labels_as_typed(overrides):
    study = parse_config(with_overrides({}, overrides), "test")
    assert study.datasets["mine"].features["job"].values == LABELS


def test_a_file_that_snakemake_read_gets_its_spelling_back(tmp_path):
    (file := tmp_path / "study.yaml").write_text(f"run: {{seeds: 3}}\ndatasets:\n  mine: {TYPED}")
    config = yaml.safe_load(file.read_text())
    config["run"]["seeds"] = 5
    study = parse_config(as_typed(config, [file], {"run": {"seeds": 5}}), "test")
    assert study.datasets["mine"].features["job"].values == LABELS and study.run.seeds == 5


def equal_privacy(*overrides):
    return parse_config(with_overrides(read_config_file(EQUAL_PRIVACY), overrides), "test").run


def test_a_subgrid_follows_overridden_epsilons():
    assert equal_privacy("run.epsilons=[1, 2]").subgrids["hpd_gen"].epsilons == [1]
    assert equal_privacy("run.epsilons=2").subgrids["hpd_gen"].epsilons is None
    with pytest.raises(PopbenchError, match=r"ε = 3 is not in run\.epsilons"):
        equal_privacy("run.epsilons=[1]", "run.subgrids.aim.epsilons=[3]")


def test_a_subgrid_follows_overridden_workloads():
    config = {"run": {"subgrids": {"mst": {"workloads": ["k1_q137", "k2_q1295"]}}}}
    changed = with_overrides(config, ["run.workloads=[{k: 1, queries: 137}]"])
    assert parse_config(changed, "test").run.subgrids["mst"].workloads == ["k1_q137"]


def test_the_compared_pair_follows_overridden_mechanisms():
    assert equal_privacy("run.mechanisms=[fusion, mst]").paired == ("fusion", "mst")


@pytest.mark.parametrize(
    "override", ["run.seeds", "=3", "run.seeds=[", "run={a: 1, a: 2}", "run.seeds=", "run=3"]
)
def test_a_malformed_override_is_refused(override):
    with pytest.raises(PopbenchError):
        parse_config(with_overrides({}, [override]), "test")
