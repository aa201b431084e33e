import math

from popbench.common.intervals import mean_within
from popbench.common.wording import in_full, percent, score


def test_a_share_is_printed_within_its_range_or_called_unsure():
    assert score(*mean_within([0.97, 1, 1], 0, 1).columns) == "0.990 (0.947 to 1.000)"
    assert score(*mean_within([0.834, 0.958], 0, 1).columns) == "0.896 (too few seeds to tell)"
    assert score(*mean_within([0.5, math.nan], 0, 1).columns) == "0.500"
    assert score(*mean_within([math.nan], 0, 1).columns) == "undefined"


def test_equal_draws_meet_a_target_of_their_value():
    assert mean_within([0.9] * 40, 0, 1).columns == (0.9, 0.9, 0.9)


def test_numbers_are_never_powers_of_ten_and_only_a_whole_is_100_percent():
    assert [in_full(v) for v in (1e-5, 1234.5, 2e9)] == ["0.00001", "1,234.5", "2,000,000,000"]
    assert [percent(v) for v in (0.9996, 1, 0.5)] == ["99.9%", "100%", "50%"]
