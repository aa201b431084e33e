import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popbench.data.whole_numbers import whole_numbers
from popbench.mechanisms.rounding import apportion

AMOUNTS = st.just(0.0) | st.floats(0.01, 1000)


@given(st.lists(AMOUNTS, min_size=1, max_size=20).map(np.array))
def test_every_run_of_amounts_is_rounded_to_within_one(amounts):
    whole = whole_numbers(amounts)
    assert np.ptp(np.append(0, np.cumsum(whole - amounts))) <= 1
    assert whole.min() >= 0 and not whole[amounts == 0].any()


@given(st.lists(st.tuples(AMOUNTS, st.integers(0, 2)), min_size=1), st.floats(0, 0.999))
def test_shares_meet_each_total_and_are_within_one_of_proportion(members, offset):
    (amounts, group), totals = map(np.array, zip(*members, strict=True)), np.array([0, 7, 1000])
    shares = apportion(amounts, group, totals, offset)
    for g in set(group):
        own = amounts[group == g] + (not amounts[group == g].any())
        assert shares[group == g].sum() == totals[g]
        assert shares[group == g] == pytest.approx(totals[g] * own / own.sum(), abs=1)
