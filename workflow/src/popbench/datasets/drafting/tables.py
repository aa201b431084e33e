"""The workloads of a first study: a few whole tables, and random cells."""

from popbench.datasets.drafting import names
from popbench.datasets.drafting.draft import Draft
from popbench.io.files import file_stem

_TABLES = 5
_QUERIES = 300
_READABLE = 30  # values along one side of a table
_ANSWERS = 1_000_000  # queries × regions in a drafted workload, to keep the first run short


def draft_tables(draft: Draft) -> list[list[str]]:
    """Age by sex if the file has them, then other features by the smallest of those two."""
    sizes = {name: feature.size for name, feature in draft.features.items()}
    ranked = sorted(
        sizes, key=lambda n: (sizes[n] > _READABLE, n not in names.SEX, n not in names.AGE)
    )
    across, *others = ranked[: _TABLES + 1]
    tables: dict[str, list[str]] = {}
    for name in others:
        fits = sizes[name] * sizes[across] * draft.regions.n_leaves * _TABLES <= 10 * _ANSWERS
        table = [name, across] if fits else [name]
        tables.setdefault(file_stem(" by ".join(table)).casefold(), table)
    return list(tables.values()) or [[across]]


def draft_random_cells(draft: Draft) -> tuple[int, int]:
    """The number of conditions in each query, and the number of queries."""
    sizes = [feature.size for feature in draft.features.values()]
    k = min(len(sizes), 3)
    by_k = [1] + [0] * k
    for size in sizes:
        by_k = [1, *(by_k[j] + size * by_k[j - 1] for j in range(1, k + 1))]
    # Half of the cells stay free for queries that no mechanism is told about.
    return k, max(min(_QUERIES, by_k[k] // 2, _ANSWERS // draft.regions.n_leaves), 1)
