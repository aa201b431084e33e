import numpy as np
import pytest

import popbench
from builders import make_schema
from popbench.mechanisms.synthetic_file import SyntheticFile


@pytest.mark.parametrize(("copies", "is_scaled"), [(1, True), (10, False), (25, True)])
def test_a_file_of_another_size_is_scaled_and_says_so(tmp_path, copies, is_scaled):
    schema = make_schema(sizes=(2,), fanouts=(2,))
    real = popbench.Population(schema, [[0, 1, 1] * 10], np.array([0, 0, 1] * 10))
    (tmp_path / "theirs.csv").write_text("level0,f0\n" + "r0,0\nr0,1\nr1,1\n" * copies)
    workload = popbench.Workload(schema, (((0, (1,)),), ()))
    theirs = SyntheticFile(path=str(tmp_path / "theirs.csv"))
    made = popbench.make_release(theirs, real, workload, popbench.Budget(1))
    assert made.answer(workload).tolist() == [[20, 10, 10], [30, 20, 10]]
    assert any("scaled by" in note for note in made.guarantee.unprotected) == is_scaled


def test_a_seed_in_the_name_is_refused_outside_a_study():
    with pytest.raises(popbench.PopbenchError, match="Only a study fills in"):
        SyntheticFile(path="theirs_{seed}.csv").check_epsilon(1)


def test_two_files_for_one_trial_are_refused(tmp_path):
    for name in ("1_1.csv", "1_01.csv", "1_10.csv"):
        (tmp_path / name).touch()
    theirs = SyntheticFile(path=str(tmp_path / "{epsilon}_{seed}.csv"))
    theirs.for_seed(10).check_epsilon(1)
    with pytest.raises(popbench.PopbenchError, match="both for ε = 1 and seed 1"):
        theirs.for_seed(1).check_epsilon(1)
