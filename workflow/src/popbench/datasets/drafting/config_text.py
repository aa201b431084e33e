"""A draft as commented YAML."""

import re
from collections.abc import Iterator
from typing import Any

from popbench.datasets.drafting.draft import Draft, Drafted
from popbench.datasets.drafting.tables import draft_random_cells, draft_tables
from popbench.datasets.drafting.yaml_text import (
    WIDTH,
    comment,
    flow,
    flow_list,
    number,
    printable,
    scalar,
)

_LONGEST_TITLE = 60  # a longer description stays a comment, since it would not fit a heading


def config_text(draft: Draft) -> str:
    return "".join(f"{line}\n" for line in (*_run_section(draft), "", *_dataset_section(draft)))


def _run_section(draft: Draft) -> Iterator[str]:
    yield "# Drafted by `popbench init`. Paths start from the working directory."
    if not draft.is_public:
        yield "# This file lists values found in the data, so keep it as confidential as the data."
        for warning in draft.remarks.warnings:
            yield from comment(f"WARNING: {warning}", 0)
    yield "format_version: 1"
    yield "results_dir: results"
    yield ""
    yield "run:"
    yield f"  datasets: [{scalar(draft.name)}]"
    yield "  mechanisms: [topdown_tables, topdown_zcdp, mst, fusion]"
    yield "  # With the slow ones; hpd_fixed and hpd_gen make whole households:"
    yield "  # mechanisms: [topdown_tables, topdown_zcdp, mst, fusion, aim, hpd_fixed, hpd_gen]"
    yield "  baselines: [zeros, independent]"
    yield "  epsilons: [0.5, 1, 3]"
    yield "  seeds: 3"
    yield "  workloads:"
    yield "    - name: tables"
    yield "      tables:  # a start; list the tables that you mean to publish"
    for table in draft_tables(draft):
        is_plain = all(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) for name in table)
        as_list = f"[{', '.join(map(scalar, table))}]"
        yield f"        - {' by '.join(table) if is_plain and len(table) > 1 else as_list}"
    k, queries = draft_random_cells(draft)
    yield "    # Random cells show how well a release answers questions that nobody planned for."
    yield "    # `popbench release --workload tables` spends nothing on them."
    yield f"    - {{k: {k}, queries: {queries}}}"


def _dataset_section(draft: Draft) -> Iterator[str]:
    yield "datasets:"
    yield f"  {scalar(draft.name)}:"
    yield f"    source: {flow({'kind': 'table', **draft.source})}"
    yield from _domains(draft)
    yield "    # δ is 1e-9. For δ = 1/n², add `size: n` with a public figure, never the row count."
    if household := draft.household:
        yield "    # `unit: household` protects all the rows of a household, with more noise."
        yield f"    unit: {household.unit}"
        yield "    household:"
        yield f"      column: {scalar(household.column)}"
        yield f"      max_size: {household.max_size}"
        if household.features:
            yield "      # The same for all members:"
            yield from flow_list("      features: ", map(scalar, household.features))
    if weight := draft.weight:
        yield "    # Tables and records are weighted. Delete the next line to count rows instead."
        bins = ", ".join(map(number, weight.bins))
        yield f"    weight: {{column: {scalar(weight.column)}, bins: [{bins}]}}"
    yield "    hierarchy:  # coarse to fine; `file: regions.csv` can stand in for `values`"
    for column, regions in draft.regions.levels.items():
        yield f"      - column: {scalar(column)}"
        if isinstance(regions, str):
            yield f"        file: {scalar(regions)}"
        else:
            yield from _regions("values", regions, " " * 8)
    yield "    # Bins [0, 18, 65] are 0 to under 18 and 18 to under 65. `missing` admits blanks."
    yield "    features:"
    for name, feature in draft.features.items():
        yield from _feature(name, feature)
    if draft.left_out:
        yield "    # Left out. To use one, add it to `features`."
    for name, reason in draft.left_out.items():
        yield f"    #   {scalar(name)}: {printable(reason)}"


def _domains(draft: Draft) -> Iterator[str]:
    if draft.is_public:
        yield "    # The columns, values, bins and regions below come from public files, not the"
        yield "    # rows. If you change them by looking at the data, write `domains: from_data`."
        yield "    domains: public"
        return
    what = "The values, bins, regions and sizes below were read from the private data"
    if draft.remarks.from_rows:
        what = f"Some of this was read from the private data: {'; '.join(draft.remarks.from_rows)}"
    yield from comment(
        f"{what}. No guarantee covers that. Replace it from public sources, such as a codebook, "
        "then write `domains: public`. Until then no release is marked for publication.",
        4,
    )
    yield "    domains: from_data"


def _regions(key: str, regions: Any, indent: str) -> Iterator[str]:
    if "" in regions:
        yield f'{indent}# "" is the region of the rows in which it is blank.'
    if isinstance(regions, list):
        yield from flow_list(f"{indent}{key}: ", map(scalar, regions))
        return
    yield f"{indent}{key}:"
    for parent, below in regions.items():
        yield from _regions(scalar(parent), below, indent + "  ")


def _feature(name: str, feature: Drafted) -> Iterator[str]:
    lists = {"bins": [*map(number, feature.bins)], "values": [*map(scalar, feature.values)]}
    lists = {key: items for key, items in lists.items() if items}
    title = _title(feature.description)
    singles = ["missing: true"] * feature.missing + [f"title: {scalar(title)}"] * bool(title)
    parts = [f"{key}: [{', '.join(items)}]" for key, items in lists.items()] + singles
    parts += [f"labels: {flow(feature.labels)}"] if feature.labels else []
    if remark := "; ".join(filter(None, ["" if title else feature.description, feature.note])):
        yield from comment(f"{scalar(name)}: {remark}", 6)
    if len(line := f"      {scalar(name)}: {{{', '.join(parts)}}}") <= WIDTH:
        yield line
        return
    yield f"      {scalar(name)}:"
    for key, items in lists.items():
        yield from flow_list(f"        {key}: ", items)
    yield from (f"        {part}" for part in singles)
    if feature.labels:
        yield "        labels:"
    for value, label in feature.labels.items():
        yield f"          {scalar(value)}: {scalar(label)}"


def _title(description: str) -> str:
    """A title must read well inside a phrase, such as "People with Age 18 and over"."""
    title = re.sub(r"(?i)^(?:person|respondent)['’]s (\w)", lambda m: m[1].upper(), description)
    return title if len(title) <= _LONGEST_TITLE else ""
