"""Sizes past which popbench refuses at once, instead of running out of memory later."""

from popbench.errors import PopbenchError

ROWS = 50_000_000
PEOPLE = 2_000_000_000  # in a table of counts
FEATURES = 200
VALUES_PER_FEATURE = 5_000
VALUES_IN_ALL = 20_000
REGIONS = 10_000_000
GEOGRAPHIES = 10
QUERIES = 1_000_000
ANSWERS = 250_000_000  # queries × regions in one workload
MODEL_CELLS = 10_000_000  # in one table that MST or HPD measures and fits
HOUSEHOLD_SIZE = 1_000
WEIGHT = 1_000_000_000
WEIGHT_BANDS = 20
SEEDS = 10_000
MIN_EPSILON = 1e-6
MAX_EPSILON = 1e9


def check(what: str, found: int, limit: int, fix: str) -> None:
    if found > limit:
        raise PopbenchError(f"{what}: {found:,} is past the limit of {limit:,}. {fix}")
