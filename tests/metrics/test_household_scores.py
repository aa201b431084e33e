"""The scores of a dataset with households, against pandas."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import popbench
from households import TABLES, survey_study, write_survey
from popbench.datasets.workloads import own_workload
from popbench.mechanisms.base import Release
from popbench.metrics import households
from popbench.metrics.comparison import Comparison, Truth


def survey(folder, seed, tables=TABLES):
    write_survey(folder, seed=seed)
    study = survey_study(folder, tables=tables)
    people = popbench.load_population(study, "d")
    return people, own_workload(people.schema, study.run.workloads[0])


def scores(people, workload, output):
    return list(households.rows(Comparison(Truth(people, {"in": workload}), Release(output, None))))


def pairs(people):
    rows = pd.DataFrame(
        {"region": people.region, "relation": people.codes[0], "age": people.codes[1]}
    )
    rows["head"] = rows.age.where(rows.relation == 0).groupby(people.household).transform("max")
    return rows[rows.relation.isin([1, 2])]


def test_relations_are_scored_by_total_variation_in_each_region(tmp_path):
    (real, workload), (made, _) = survey(tmp_path, 0), survey(tmp_path, 1)
    root, regions = scores(real, workload, popbench.SyntheticRecords(made))

    def distance(a, b):
        a, b = (rows.drop(columns="region").value_counts(normalize=True) for rows in (a, b))
        return a.sub(b, fill_value=0).abs().sum() / 2

    a, b = pairs(real), pairs(made)
    each = [distance(a[a.region == r], b[b.region == r]) * (a.region == r).mean() for r in (0, 1)]
    assert root["relation_error"] == pytest.approx(distance(a, b))
    assert regions["relation_error"] == pytest.approx(sum(each))
    assert root["invalid_share"] == 0 < root["relation_error"] < regions["relation_error"]
    assert households.unasked_features(survey(tmp_path, 0, ["age by head_age"])[1]) == []


def test_each_kind_of_table_has_its_own_error(tmp_path):
    real, workload = survey(tmp_path, 0, [table | {"margins": False} for table in TABLES])
    answers = popbench.count(real, workload)
    for table in workload.tables:
        answers[workload.cells_of(table), 1:] += 3 if table.counts == "households" else -7
    root, regions = scores(real, workload, popbench.NoisyTables(workload, answers))
    assert (root["household_error"], regions["household_error"], regions["person_error"]) == (
        0,
        3,
        7,
    )
    assert (
        regions["invalid_share"] is regions["relation_error"] is regions["person_coverage"] is None
    )
    alone = replace(real, household=np.arange(len(real)))
    valid = np.bincount(real.household)[real.household] == 1
    assert scores(real, workload, popbench.SyntheticRecords(alone))[0][
        "invalid_share"
    ] == pytest.approx(1 - valid.mean())
