"""The report's table of household scores."""

import pandas as pd
from made_up_office import write_office

from popbench.common.result_tables import RELEASE, RESULT_TABLES
from popbench.reporting.html.sections.households import household_tables
from popbench.reporting.view import StudyView


def test_scores_are_averaged_over_seeds_and_absent_ones_are_dashes(tmp_path):
    tables = write_office(tmp_path, tables=["work"])
    assert household_tables(StudyView.of(tables)) == []
    runs = pd.read_csv(tables / "errors.csv")[list(RELEASE)].drop_duplicates()
    runs = runs.query("mechanism == 'fusion' and epsilon == 1 and seed < 2")
    runs = runs.assign(as_released=True, level=0, household_error=2 + runs.seed, invalid_share=0.25)
    runs = runs.reindex(columns=list(RESULT_TABLES["households"].columns))
    runs.to_csv(tables / "households.csv", index=False)
    ((row,),) = [table.rows for table in household_tables(StudyView.of(tables))]
    assert row[1:] == ["2.5", "–", "–", "–", "25.0%", "–"]
