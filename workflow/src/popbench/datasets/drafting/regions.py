"""A draft's regions: from a public list, from the codebook, or else from the rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from popbench import limits
from popbench.common.wording import counted, listed
from popbench.config.dataset import LevelConfig
from popbench.data.hierarchy import RegionPath
from popbench.data.labels import Matcher
from popbench.datasets.drafting.columns import Column, in_order, usual_spellings
from popbench.datasets.drafting.draft import Choices, Regions, Remarks
from popbench.datasets.drafting.names import NO_ANSWER, words_of
from popbench.datasets.hierarchies import build_hierarchy
from popbench.errors import PopbenchError
from popbench.io.pins import Variable

_MOST_COMPARED = 100_000
_MOST_CODES = 3  # more negative numbers than this are places, as on a grid


def draft_regions(
    columns: Sequence[Column], choices: Choices, remarks: Remarks
) -> tuple[Regions, np.ndarray]:
    """The regions, and a number for each row's region."""
    region, leaves = _leaves(columns, remarks)
    names = [column.name for column in columns]
    for depth, column in enumerate(columns):
        _remark_on_no_region(column, depth, choices, remarks)
        if depth:
            _remark_on_crossing(names[depth - 1], column.name, leaves, depth, remarks)
    if choices.region_list:
        hierarchy = build_hierarchy(
            [LevelConfig(column=n, file=choices.region_list) for n in names]
        )
        return Regions(dict.fromkeys(names, choices.region_list), hierarchy.n_leaves), region
    if choices.codebook is not None:
        entry = choices.codebook.entry(names[0])
        codes = list(entry.values) if entry else []
        for low, high in entry.ranges if entry else []:
            if low % 1 == 0 and high - low < limits.VALUES_PER_FEATURE:
                codes = list(dict.fromkeys([*codes, *map(str, range(int(low), int(high) + 1))]))
        if len(names) > 1:
            lack = f"does not say which {names[-1]} lies in which {names[-2]}"
        elif min(found := Matcher(codes).codes([leaf[0] for leaf in leaves])) < 0:
            lack = f"does not list every region of {names[0]}"
        else:
            if empty := len(codes) - len(set(found)):
                remarks.checks.append(
                    f"No row is in {empty:,} of the codebook's {counted(len(codes), 'region')}. "
                    "Remove a region only if it is public knowledge that the file leaves it out."
                )
            return Regions({names[0]: codes}, len(codes)), region
        remarks.from_rows.append(f"the codebook {lack}; give a public list with --region-list")
    levels = {name: _nested(leaves, depth) for depth, name in enumerate(names)}
    return Regions(levels, len(leaves)), region


def _leaves(columns: Sequence[Column], remarks: Remarks) -> tuple[np.ndarray, list[RegionPath]]:
    """Each row's leaf, and the leaves' paths."""
    region = np.zeros(len(columns[0].table), dtype=np.int64)
    paths: list[RegionPath] = [()]
    for depth, column in enumerate(columns):
        written = column.table[column.name].array.categories.astype("str")
        texts = usual_spellings(written, np.bincount(column.codes, minlength=len(written)))
        labels = in_order(list(set(texts)))
        codes = pd.Index(labels).get_indexer(texts)[column.codes]
        region, pairs = pd.factorize(region * len(labels) + codes, sort=True)
        fix = "Use a coarser column."
        limits.check(f"Regions of '{column.name}'", len(pairs), limits.REGIONS, fix)
        if len(pairs) == len(paths) > len(labels) > 1:
            raise PopbenchError(
                f"'{column.name}' is coarser than '{columns[depth - 1].name}'. "
                "Give --region from coarse to fine."
            )
        paths = [(*paths[p // len(labels)], labels[p % len(labels)]) for p in pairs.tolist()]
        _remark_on_spellings(column.name, dict(zip(written, texts, strict=True)), paths, remarks)
    return region, paths


def _remark_on_no_region(column: Column, depth: int, choices: Choices, remarks: Remarks) -> None:
    """A blank, or a code for 'not applicable', would be published as one more region."""
    codes = _codes_for_no_region(column, choices)
    if people := column.n_people - int(column.counts[~column.texts.isin(codes)].sum()):
        unit = "rows" if column.people is None else "people"
        cells = [*(f"'{code}'" for code in codes[:_MOST_CODES]), *["blank"] * column.has_blanks]
        # Some places are not divided further, so a blank below the top may be meant.
        (remarks.warnings if codes or not depth else remarks.checks).append(
            f"{people:,} of {column.n_people:,} {unit} seem to have no region"
            f"{' at one level' * bool(depth)}: {column.name} is {' or '.join(cells)}, which the "
            "draft counts as a region. Unless that is meant, fill in their region, which may be in "
            "another column or in a merged cell above, or delete them."
        )


def _codes_for_no_region(column: Column, choices: Choices) -> list[str]:
    """Those that are negative, declared missing, or spelled or labelled as no answer."""
    variable = column.variable or Variable()
    entry = choices.codebook.entry(column.name) if choices.codebook else None
    labels = entry.values if entry else variable.value_labels
    declared = Matcher([*variable.missing, *(c for c in labels if labels[c] in NO_ANSWER)])
    negative = column.texts[column.texts.str.fullmatch(r"-\d+(\.0)?")].tolist()
    commonest = column.texts[np.argsort(-column.counts, kind="stable")[:_MOST_COMPARED]].tolist()
    codes = [text for text in commonest if text in NO_ANSWER or declared.code(text) >= 0]
    return in_order(list({*codes, *(negative if len(negative) <= _MOST_CODES else ())}))


def _remark_on_crossing(
    above: str, name: str, leaves: list[RegionPath], depth: int, remarks: Remarks
) -> None:
    """Codes that start again in each parent look just like areas that cross a border."""
    parents: dict[str, list[str]] = {}
    for path in dict.fromkeys(leaf[: depth + 1] for leaf in leaves if leaf[depth]):
        parents.setdefault(path[-1], []).append(f"'{' / '.join(path[:-1])}'")
    if shared := [code for code, found in parents.items() if len(found) > 1]:
        found = parents[shared[0]]
        more = f"; {len(shared):,} codes are in several" * (len(shared) > 1)
        remarks.checks.append(
            f"{name} '{shared[0]}' is in {len(found):,} regions of {above}, "
            f"{'such as ' * (len(found) > 2)}{listed(found[:2])}{more}. Each part is drafted as a "
            f"region of its own, which is right if the codes start again in each {above}. If it is "
            f"one area that spans them, the columns do not nest: give --region only one of them."
        )


def _remark_on_spellings(
    name: str, usual: dict[str, str], paths: list[RegionPath], remarks: Remarks
) -> None:
    merged = [f"'{a}' as '{b}'" for a, b in usual.items() if a != b and a.lower() == b.lower()]
    if merged:
        remarks.checks.append(f"In {name}, case is ignored, which reads {listed(merged[:3])}.")
    seen: dict[RegionPath, str] = {}
    alike = []
    for *above, code in paths[:_MOST_COMPARED]:
        bare = words_of(code).replace("_", "") if not code[-1:].isdigit() else code
        if (first := seen.setdefault((*above, bare.lstrip("0").lower()), code)) != code and code:
            alike.append(f"'{first}' and '{code}'")
    if alike:
        more = f", as {'does' if len(alike) == 2 else 'do'} {counted(len(alike) - 1, 'more pair')}"
        remarks.warnings.append(
            f"In {name}, {alike[0]} count as two regions{more * (len(alike) > 1)}. "
            "If they are one, spell them alike in the file."
        )


def _nested(leaves: list[RegionPath], depth: int) -> Any:
    top: Any = {} if depth else []
    for *above, code in dict.fromkeys(leaf[: depth + 1] for leaf in leaves):
        place = top
        for level, parent in enumerate(above, start=1):
            place = place.setdefault(parent, {} if level < depth else [])
        place.append(code)
    return top
