"""A draft as commented YAML."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from popbench.data.labels import plain_number
from popbench.datasets.drafting.dataset import Draft
from popbench.datasets.drafting.features import Drafted

_QUERIES = 300
_ANSWERS = 1_000_000  # queries × regions in a drafted workload, to keep the first run short
_WIDTH = 96
_NOT_WORDS = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


def config_text(draft: Draft) -> str:
    return "".join(f"{line}\n" for line in (*_run_section(draft), "", *_dataset_section(draft)))


def _run_section(draft: Draft) -> Iterator[str]:
    yield "# Drafted by `popbench init`. Paths start from the working directory."
    yield "# This file lists values found in the data, so keep it as confidential as the data."
    yield "format_version: 1"
    yield "results_dir: results"
    yield ""
    yield "run:"
    yield f"  datasets: [{_text(draft.name)}]"
    yield "  mechanisms: [topdown_zcdp, mst, fusion]"
    yield "  # With the slow ones; hpd_fixed and hpd_gen make whole households:"
    yield "  # mechanisms: [topdown_zcdp, mst, fusion, aim, hpd_fixed, hpd_gen]"
    yield "  baselines: [zeros, independent]"
    yield "  epsilons: [0.5, 1, 3]"
    yield "  seeds: 3"
    yield "  workloads:  # random queries with k conditions, each answered in every region"
    sizes = [len(f.bins[1:]) + len(f.values) + f.missing for f in draft.features.values()]
    for k in range(max(min(len(sizes), 3) - 1, 1), min(len(sizes), 3) + 1):
        # Half of the cells stay free for queries that no mechanism is told about.
        queries = min(_QUERIES, _cells(sizes, k) // 2, _ANSWERS // draft.n_leaves)
        yield f"    - {{k: {k}, queries: {max(queries, 1)}}}"
    yield "    # The tables that you mean to publish, or a file of queries:"
    yield f"    # - {{name: tables, tables: [[{', '.join(map(_text, list(draft.features)[:2]))}]]}}"
    yield "    # - {name: queries, file: queries.csv}"


def _cells(sizes: list[int], k: int) -> int:
    by_k = [1] + [0] * k
    for size in sizes:
        by_k = [1, *(by_k[j] + size * by_k[j - 1] for j in range(1, k + 1))]
    return by_k[k]


def _dataset_section(draft: Draft) -> Iterator[str]:
    yield "datasets:"
    yield f"  {_text(draft.name)}:"
    yield f"    source: {{kind: table, path: {_text(draft.path)}}}"
    yield "    # The values, bins, regions and sizes below were read from the private data, and no"
    yield "    # guarantee covers them. Replace them from public sources, such as a codebook, then"
    yield "    # write `domains: public`. Until then every guarantee says so."
    yield "    domains: from_data"
    yield "    # δ is 1e-9. For δ = 1/n², add `size: n` with a public figure, never the row count."
    if draft.household:
        yield "    unit: person  # `household` protects whole households, with more noise"
        yield "    household:"
        yield f"      column: {_text(draft.household.column)}"
        yield f"      max_size: {draft.household.max_size}"
        if draft.household.features:
            yield "      # The same for all members:"
            yield from _list("      features: ", map(_text, draft.household.features))
    yield "    hierarchy:  # coarse to fine; `file: regions.csv` can stand in for `values`"
    for column, regions in draft.levels.items():
        yield f"      - column: {_text(column)}"
        yield from _regions("values", regions, " " * 8)
    yield "    # Bins [0, 18, 65] are 0 to under 18 and 18 to under 65. `missing` admits blanks."
    yield "    features:"
    for name, feature in draft.features.items():
        yield from _feature(name, feature)
    if draft.left_out:
        yield "    # Left out. To use one, add it to `features`."
    for name, reason in draft.left_out.items():
        yield f"    #   {_text(name)}: {_printable(reason)}"


def _regions(key: str, regions: Any, indent: str) -> Iterator[str]:
    if "" in regions:
        yield f'{indent}# "" is the region of the rows in which it is blank.'
    if isinstance(regions, list):
        yield from _list(f"{indent}{key}: ", map(_text, regions))
        return
    yield f"{indent}{key}:"
    for parent, below in regions.items():
        yield from _regions(_text(parent), below, indent + "  ")


def _feature(name: str, feature: Drafted) -> Iterator[str]:
    lists = {"bins": [*map(_edge, feature.bins)], "values": [*map(_text, feature.values)]}
    lists = {key: items for key, items in lists.items() if items}
    missing = ["missing: true"] if feature.missing else []
    parts = [f"{key}: [{', '.join(items)}]" for key, items in lists.items()] + missing
    if feature.note:
        yield f"      # {_text(name)}: {feature.note}"
    if len(line := f"      {_text(name)}: {{{', '.join(parts)}}}") <= _WIDTH:
        yield line
        return
    yield f"      {_text(name)}:"
    for key, items in lists.items():
        yield from _list(f"        {key}: ", items)
    yield from (f"        {part}" for part in missing)


def _list(start: str, items: Iterable[str]) -> Iterator[str]:
    line, indent = start + "[", " " * (len(start) - len(start.lstrip()) + 2)
    for index, item in enumerate(items):
        if index and len(line) + len(item) + 3 > _WIDTH:
            yield line + ","
            line = indent + item
        else:
            line += ", " + item if index else item
    yield line + "]"


def _edge(edge: float) -> str:
    return plain_number(edge).replace("inf", ".inf")


def _text(text: str) -> str:
    """Bare where every YAML reader gives the same text back, and quoted otherwise."""
    is_word = re.fullmatch(r"[A-Za-z_][\w./-]*", text, re.ASCII) and text.lower() not in _NOT_WORDS
    if is_word or re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text):
        return text
    return _printable(json.dumps(text, ensure_ascii=False))


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
