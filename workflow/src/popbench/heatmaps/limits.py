"""Sizes past which a map is refused."""

CELLS = 2_000_000
COUNTS = 20_000_000  # periods × cells
NEIGHBOUR_PAIRS = 100_000_000
COUNT = 10**11  # in one cell; thousandths of it still fit a float and a 64-bit integer
