"""From a file to a commented config that is known to load it, and the summary that is printed."""

import re
import shlex
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from popbench.common.wording import counted, listed, shortened
from popbench.config.loading import load_config
from popbench.config.table_source import TableSource
from popbench.config.writing import yaml_text
from popbench.datasets.drafting.dataset import draft_dataset
from popbench.datasets.drafting.draft import (
    Choices,
    Draft,
    Drafted,
    draft_household_tables,
    draft_random_cells,
    draft_tables,
)
from popbench.datasets.drafting.households import joined
from popbench.datasets.sources import load_population
from popbench.errors import PopbenchError
from popbench.io.columns import choose_columns
from popbench.io.files import atomic_path
from popbench.io.tables import infer_pins, read_table

_MOST_NAMES = 8
_MOST_LINES = 8
_LONGEST_TITLE = 60  # a longer description stays a comment, since it would not fit a heading
_WIDTH = 96
_NO_WRAPPING = 2**30
_HOUSEHOLD_COMMENTS = {
    "oversize": "  # a larger household keeps its head and its next members",
    "file": "  # as private as the person file",
}


def write_draft(path: str, choices: Choices, given_pins: dict[str, Any], out: str | Path) -> str:
    """Returns the summary to print."""
    draft = _draft(path, choices, given_pins)
    with atomic_path(out) as scratch:
        scratch.write_text(config_text(draft), encoding="utf-8", newline="\n")
        # Faults that would stop the run, such as a household in two regions, show now.
        people = len(load_population(load_config(scratch), draft.name))
    return _summary(draft, people, str(out))


def _draft(path: str, choices: Choices, given_pins: dict[str, Any]) -> Draft:
    # A region may be one of several columns that name a household.
    own = [name for name in choices.household if name not in choices.regions] or choices.household
    roles = [*choices.regions, *own, choices.count, choices.weight, *choices.features]
    named = [name for name in roles if name is not None]
    marks = [mark for mark in (choices.head, choices.group_quarters) if mark]
    if file := choices.household_file:
        table, found = _read(path, choices.household, given_pins)
        alike = {key: given_pins.get(key) for key in ("encoding", "separator", "decimal")}
        homes, pins = _read(file["path"], choices.household, alike)
        table, homes = (
            _with_keys(*each, choices.household) for each in [(table, path), (homes, file["path"])]
        )
        choices, columns = replace(choices, household_file=file | pins), list(table)
        table, without_row = joined(table, homes, choices)
        further = [name for name in table if name not in columns]
        choices = replace(choices, of_households=further, without_row=without_row)
    else:
        table, found = _read(path, named, given_pins)
    positions = choose_columns(list(table), [*named, *(name for name, _ in marks)], (), path)
    if len({positions[name] for name in named}) < len(named):
        raise PopbenchError(
            "One column is named twice among --region, --household, --count, --weight and "
            "--feature. Keep one."
        )
    header: dict[Any, str] = {name: table.columns[place] for name, place in positions.items()}
    head, group_quarters = (
        mark and (header[mark[0]], mark[1]) for mark in (choices.head, choices.group_quarters)
    )
    choices = replace(
        choices,
        regions=[header[name] for name in choices.regions],
        features=[header[name] for name in choices.features],
        household=[header[name] for name in choices.household],
        count=header.get(choices.count),
        weight=header.get(choices.weight),
        head=head,
        group_quarters=group_quarters,
    )
    count = {"count": choices.count} if choices.count else {}
    return draft_dataset(table, {"path": path, **count, **found}, choices)


def _read(
    path: str, named: Sequence[str], given_pins: dict[str, Any]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The whole table, and the pins that it needs."""
    found = infer_pins(path, named, **given_pins)
    pins = replace(TableSource(path=path, **found).pins, use="draft")
    return read_table(path, optional=named, pins=pins), found


def _with_keys(table: pd.DataFrame, path: str, keys: Sequence[str]) -> pd.DataFrame:
    """With the household's columns spelled as on the command line, and so alike in both files."""
    if not len(table):
        raise PopbenchError(f"{path} has a header but no rows. Export it again.")
    positions = choose_columns(list(table), keys, (), path)
    return table.rename(columns={table.columns[place]: key for key, place in positions.items()})


def _summary(draft: Draft, people: int, out: str) -> str:
    size = (
        counted(people, "person", "people") if "count" in draft.source else counted(people, "row")
    )
    config = shlex.quote(out)
    lines = [
        f"Wrote {out}, with the dataset '{draft.name}': {size}, "
        f"{counted(len(draft.features), 'feature')} and "
        f"{counted(draft.regions.n_leaves, 'region')} at the finest level.",
        *_section("Guessed", _guesses(draft)),
        *_section("Left out (--feature COL chooses the columns to keep)", _left_out(draft)),
        *_section("To check", _checks(draft)),
        *_section("WARNING", draft.remarks.warnings),
        "",
        *([f"To run init again, delete {out} first."] if draft.remarks.warnings else []),
        f"Next: popbench run {config} --cores 2",
        f"Then: popbench release {config} --workload tables --mechanism fusion --epsilon 1 "
        "--out release",
    ]
    return "\n".join(lines)


def _section(title: str, items: Iterable[str]) -> list[str]:
    lines = [line for item in items for line in _wrapped(item, "  - ", "    ")]
    return ["", f"{title}:", *lines] if lines else []


def _guesses(draft: Draft) -> Iterator[str]:
    if pins := {key: v for key, v in draft.source.items() if key not in ("path", "count")}:
        yield f"The file is read with {_flow(pins)}."
    if draft.weight:
        yield f"{draft.weight.column} is the survey weight, so tables and records are weighted."
    if (household := draft.household) and household.derived:
        head = household.keys["head"]
        who = "its first member" if head == "first" else f"the member with {_flow(head)}"
        yield f"A household's head is {who}. To change that, give `--head COL VALUE`."
        if isinstance(outside := household.keys.get("group_quarters"), dict):
            yield f"People with {_flow(outside)} live in group quarters, and so in no household."
        age = f", with {draft.age} as the age" * (len(household.derived) > 1)
        yield f"Derived from the members: {listed(household.derived)}{age}."
    binned = {name: feature for name, feature in draft.features.items() if feature.bins}
    if binned:
        yield f"Quantities, cut into bins: {_some(binned)}."
    if apart := [f"{n} ({', '.join(f.values[:6])})" for n, f in binned.items() if f.values]:
        yield f"Values kept apart from the bins: {_some(apart)}."
    yield f"Tables to start from: {_some(' by '.join(table) for table in draft_tables(draft))}."
    if homes := [t["by"] for t in draft_household_tables(draft) if "counts" in t]:
        yield f"Tables of households: {_some(map(' by '.join, homes))}."


def _left_out(draft: Draft) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in draft.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    for reason, names in list(by_reason.items())[:_MOST_LINES]:
        yield f"{_some(names)}: {reason}."
    if len(by_reason) > _MOST_LINES:
        yield "Others are listed in the config."


def _checks(draft: Draft) -> Iterator[str]:
    if draft.is_public:
        yield "The draft says `domains: public`. That is true only if the codebook is public."
    elif reasons := draft.remarks.from_rows:
        more = f"; and {len(reasons) - 3} more, listed in the config" * (len(reasons) > 3)
        yield f"The draft is not for publication yet, since {'; '.join(reasons[:3])}{more}."
    else:
        yield (
            "The values, bins and regions come from the private data, so no release is marked "
            "for publication. Take them from a public dictionary with `--codebook FILE`."
        )
    yield from draft.remarks.checks
    if noted := [name for name, feature in draft.features.items() if feature.note]:
        yield f"Read the notes in the config on {_some(noted)}."


def _some(names: Iterable[str]) -> str:
    shown = [shortened(name, 60) for name in names]
    if len(shown) > _MOST_NAMES:
        shown[_MOST_NAMES - 1 :] = [f"{len(shown) - _MOST_NAMES + 1} more"]
    return listed(shown)


def config_text(draft: Draft) -> str:
    return "".join(f"{line}\n" for line in (*_run_section(draft), "", *_dataset_section(draft)))


def _run_section(draft: Draft) -> Iterator[str]:
    yield "# Drafted by `popbench init`. Paths start from the working directory."
    if not draft.is_public:
        yield "# This file lists values found in the data, so keep it as confidential as the data."
        for warning in draft.remarks.warnings:
            yield from _comment(f"WARNING: {warning}", 0)
    yield "format_version: 1"
    yield "results_dir: results"
    yield ""
    yield "run:"
    yield _entry("datasets", [draft.name], 2)
    yield "  mechanisms: [topdown_tables, topdown_zcdp, mst, fusion]"
    yield "  # With the slow ones:"
    yield "  # mechanisms: [topdown_tables, topdown_zcdp, mst, fusion, aim, hpd_fixed, hpd_gen]"
    if len(first := next(iter(draft_tables(draft)), [])) > 1:
        yield "  # Against what offices use today, on risk as well as error:"
        yield "  # mechanisms: [fusion, cell_key, swapping, rounding, suppression, coarsening]"
        yield f"  # risk: {_flow({'known': [*first[1:]], 'secret': first[0]})}"
    yield "  baselines: [zeros, independent]"
    yield "  epsilons: [0.5, 1, 3]"
    yield "  seeds: 3"
    yield "  workloads:"
    yield "    - name: tables"
    yield "      tables:  # a start; list the tables that you mean to publish"
    for table in draft_tables(draft):
        is_plain = all(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) for name in table)
        yield f"        - {' by '.join(table) if is_plain and len(table) > 1 else _flow(table)}"
    yield from (f"        - {_flow(entry)}" for entry in draft_household_tables(draft))
    k, queries = draft_random_cells(draft)
    yield "    # Random cells show how well a release answers questions that nobody planned for."
    yield "    # `popbench release --workload tables` spends nothing on them."
    yield f"    - {{k: {k}, queries: {queries}}}"


def _dataset_section(draft: Draft) -> Iterator[str]:
    yield "datasets:"
    yield f"  {_flow(draft.name)}:"
    yield f"    source: {_flow({'kind': 'table', **draft.source})}"
    yield from _domains(draft)
    yield "    # δ is 1e-9. For δ = 1/n², add `size: n` with a public figure, never the row count."
    if household := draft.household:
        yield "    # `unit: household` protects all the rows of a household, with more noise."
        yield f"    unit: {household.unit}"
        yield "    household:"
        columns = list(household.columns)
        yield _entry("column", columns if columns[1:] else columns[0], 6)
        yield f"      max_size: {household.max_size}"
        for key, value in household.keys.items():
            yield f"      {key}: {_flow(value)}{_HOUSEHOLD_COMMENTS.get(key, '')}"
        if household.features:
            yield "      # The same for all members:"
            yield _entry("features", household.features, 6)
        if household.derived:
            yield "      derived:  # `at_most: 7` makes 7 stand for 7 or more"
        for name, definition in household.derived.items():
            yield f"        {_flow(name)}: {_flow(definition)}"
    if weight := draft.weight:
        yield "    # Tables and records are weighted. Delete the next line to count rows instead."
        if draft.household and weight.column in draft.household.features:
            yield "    # Then take the weight out of the household's `features` too."
        yield f"    weight: {_flow({'column': weight.column, 'bins': weight.bins})}"
    yield "    hierarchy:  # coarse to fine; `file: regions.csv` can stand in for `values`"
    for column, regions in draft.regions.levels.items():
        yield f"      - column: {_flow(column)}"
        if _has_blank(regions):
            yield '        # "" is the region of the rows in which it is blank.'
        yield _entry("file" if isinstance(regions, str) else "values", regions, 8)
    yield "    # Bins [0, 18, 65] are 0 to under 18 and 18 to under 65. `missing` admits blanks."
    yield "    features:"
    for name, feature in draft.features.items():
        yield from _feature(name, feature)
    if draft.left_out:
        yield "    # Left out. To use one, add it to `features`."
    for name, reason in draft.left_out.items():
        yield f"    #   {_flow(name)}: {_printable(reason)}"


def _domains(draft: Draft) -> Iterator[str]:
    if draft.is_public:
        yield "    # The columns, values, bins and regions below come from public files, not the"
        yield "    # rows. If you change them by looking at the data, write `domains: from_data`."
        yield "    domains: public"
        return
    what = "The values, bins, regions and sizes below were read from the private data"
    if draft.remarks.from_rows:
        what = f"Some of this was read from the private data: {'; '.join(draft.remarks.from_rows)}"
    yield from _comment(
        f"{what}. No guarantee covers that. Replace it from public sources, such as a codebook, "
        "then write `domains: public`. Until then no release is marked for publication.",
        4,
    )
    yield "    domains: from_data"


def _has_blank(regions: Any) -> bool:
    if isinstance(regions, dict):
        return any(map(_has_blank, regions.values()))
    return isinstance(regions, list) and "" in regions


def _feature(name: str, feature: Drafted) -> Iterator[str]:
    title = _title(feature.description)
    if remark := "; ".join(filter(None, ["" if title else feature.description, feature.note])):
        yield from _comment(f"{_flow(name)}: {remark}", 6)
    keys = {
        "bins": feature.bins,
        "values": feature.values,
        "missing": feature.missing,
        "title": title,
        "labels": feature.labels,
    }
    keys = {key: value for key, value in keys.items() if value}
    short = _entry(name, keys, 6, inline=True)
    yield _entry(name, keys, 6) if "\n" in short else short


def _title(description: str) -> str:
    """A title must read well inside a phrase, such as "People with Age 18 and over"."""
    title = re.sub(r"(?i)^(?:person|respondent)['’]s (\w)", lambda m: m[1].upper(), description)
    return title if len(title) <= _LONGEST_TITLE else ""


def _wrapped(text: str, first: str, later: str) -> list[str]:
    """Lines that start so. What is in backticks stays on one line, so that it can be copied."""
    joined = re.sub("`[^`]*`", lambda span: span[0].replace(" ", "\0"), _printable(text))
    wrapper = textwrap.TextWrapper(
        _WIDTH, first, later, break_on_hyphens=False, break_long_words=False
    )
    return [line.replace("\0", " ") for line in wrapper.wrap(joined)]


def _comment(text: str, indent: int) -> list[str]:
    return _wrapped(text, " " * indent + "# ", " " * indent + "# ")


def _flow(value: Any) -> str:
    """As YAML on one line."""
    return yaml_text([[_bare(value)]], inline=True, width=_NO_WRAPPING).strip()[2:-2]


def _entry(key: str, value: Any, indent: int, *, inline: bool = False) -> str:
    text = yaml_text(_bare({key: value}), inline=inline, width=_WIDTH - indent - 8)
    return textwrap.indent(text.rstrip("\n"), " " * indent)


def _bare(value: Any) -> Any:
    """Codes and edges that are plain whole numbers are written so, without quotes or a point."""
    if isinstance(value, dict):
        return {_bare(key): _bare(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_bare, value))
    if isinstance(value, str):
        return int(value) if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", value) else value
    if isinstance(value, float):
        return int(value) if abs(value) < 1e15 and value % 1 == 0 else float(value)
    return value


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
