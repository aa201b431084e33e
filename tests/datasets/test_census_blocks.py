import numpy as np
import pandas as pd
import pytest

import popbench
from popbench.config.loading import parse_config

RACES = ["white", "black", "hisp", "aian", "asian", "nhpi", "other", "two"]
GEOIDS = ["010030001002001", "010010001001000", "010010001001001", "010010002001000"]


def blocks():
    rng = np.random.default_rng(0)
    adults, children = rng.integers(0, 5, (2, len(GEOIDS), 8)) * [[1], [1], [0], [1]]
    table = pd.DataFrame({"GEOID": GEOIDS})
    for kind, counts in (("pop", adults + children), ("vap", adults)):
        table[kind] = counts.sum(axis=1)
        table[[f"{kind}_{race}" for race in RACES]] = counts
    return table


def load(table, folder, **block):
    table.to_csv(folder / "b.csv", index=False)
    datasets = {"ri10": {"source": {"file": "b.csv"}, **block}}
    study = parse_config({"data_dir": str(folder), "datasets": datasets}, "test")
    return popbench.load_population(study, "ri10")


def test_each_block_is_a_table_of_people_and_empty_blocks_stay(tmp_path):
    population, table = load(blocks(), tmp_path), blocks().sort_values("GEOID")
    hierarchy = population.schema.hierarchy
    assert hierarchy.columns == ("county", "tract", "block_group", "block")
    assert hierarchy.leaves[1::2] == (
        ("001", "000100", "1", "1001"),
        ("003", "000100", "2", "2001"),
    )
    cells = population.marginal([2, 0, 1])
    assert np.array_equal(cells.sum(axis=2), table.filter(like="pop_"))
    assert np.array_equal(cells[:, :, 1], table.filter(like="vap_"))
    without_zeros = load(blocks().astype({"GEOID": "int64"}), tmp_path)
    assert without_zeros.schema == population.schema


def test_several_states_add_a_level(tmp_path):
    table = blocks().assign(GEOID=["44" + GEOIDS[1][2:], *GEOIDS[1:]])
    assert load(table, tmp_path).schema.hierarchy.leaves[-1] == ("44", "001", "000100", "1", "1000")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"GEOID": "4.4001E+14"}, "15 digits"),
        ({"GEOID": GEOIDS[0]}, "listed again"),
        ({"pop_two": -1}, "pop_two is not a whole number"),
        ({"pop_two": ""}, "pop_two is not a whole number"),
        ({"pop": 1}, "do not add up to pop"),
        ({"vap_two": 99, "vap": lambda t: t.filter(like="vap_").sum(axis=1)}, "above its pop_"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, change, cause):
    table = blocks().drop(columns="vap").assign(**change)
    with pytest.raises(popbench.PopbenchError, match=f"b.csv: .*{cause}"):
        load(table, tmp_path)


def test_rhode_island(real_data):
    study = parse_config({"data_dir": str(real_data)}, "test")
    population = popbench.load_population(study, "ri10")
    assert len(population) == 1_052_567
    assert np.bincount(population.schema.hierarchy.depths).tolist() == [1, 5, 244, 815, 25_181]


def test_a_broken_rule_is_named_with_its_line(tmp_path):
    with pytest.raises(popbench.PopbenchError, match=r"race: two.*line \d|line \d.*race: two"):
        load(blocks(), tmp_path, impossible=[{"race": "two"}])


def test_blocks_from_the_private_file_are_a_leak_and_a_public_list_is_none(tmp_path):
    assert "read from the private file" in load(blocks(), tmp_path).schema.leaks[0]
    listed = [{"column": "GEOID", "file": str(tmp_path / "list.csv")}]
    blocks()[["GEOID"]].to_csv(tmp_path / "list.csv", index=False)
    whole, fewer = (load(table, tmp_path, hierarchy=listed) for table in (blocks(), blocks()[1:]))
    assert whole.schema == fewer.schema and not whole.schema.leaks
    sizes = blocks().sort_values("GEOID")["pop"].tolist()
    assert fewer.marginal([2]).tolist() == [*sizes[:3], 0]
    with pytest.raises(popbench.PopbenchError, match="not listed in"):
        load(blocks().assign(GEOID=["44" + g[2:] for g in GEOIDS]), tmp_path, hierarchy=listed)
    blocks()[::-1].to_csv(tmp_path / "list.csv", index=False)
    with pytest.raises(popbench.PopbenchError, match="must be public"):
        load(blocks(), tmp_path, hierarchy=listed)
