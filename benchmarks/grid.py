"""The paper's whole grid, projected from the timings of its parts on ny24 at k = 3.

us24 and the smaller workloads cost less, on both sides alike.
"""

from pathlib import Path

from benchmarks import counting, hpd, inputs, mst, solver
from benchmarks.harness import Row, Timing

CORES = 2


def run(data: Path) -> list[Row]:
    grid = inputs.study(data).run
    runs = len(grid.datasets) * len(grid.epsilons) * grid.seeds
    by_queries = runs * sum(w.queries for w in grid.workloads) / len(inputs.workload(data))
    fastest_solver = min(solver.run(data), key=lambda row: row.peer.seconds)
    # Each set of records is counted on both splits.
    quick = [(fastest_solver, by_queries), (mst.run(data)[0], runs)]
    quick += [(counting.run(data)[0], 2 * by_queries)]
    slow = [(row, runs * len(grid.workloads)) for row in hpd.run(data)[:2]]
    slow += [(counting.run(data)[0], 4 * by_queries)]
    return [
        _projected("the grid without HPD, on 2 cores", quick, "30 min"),
        _projected("the whole grid, on 2 cores", quick + slow, "8 h"),
    ]


def _projected(part: str, costs: list[tuple[Row, float]], target: str) -> Row:
    ours, peer = (
        Timing(
            None,
            sum(getattr(row, side).seconds * times for row, times in costs) / CORES,
            max(getattr(row, side).peak_mib for row, _ in costs),
        )
        for side in ("ours", "peer")
    )
    check = "projected from the rows above, without scoring or start-up"
    return Row(part, ours, "the peers above", peer, target, check, all(r.agrees for r, _ in costs))
