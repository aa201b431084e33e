"""What a table suggests for a dataset's block of the config, and why a column is left out."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from popbench.datasets.acs.recipes import STATE_FEATURES
from popbench.datasets.drafting import names, rows, weights
from popbench.datasets.drafting.columns import Column, all_differ
from popbench.datasets.drafting.draft import (
    Choices,
    Draft,
    Drafted,
    LeftOut,
    Remarks,
)
from popbench.datasets.drafting.features import ENOUGH, codebook_feature, covering, draft_feature
from popbench.datasets.drafting.households import Homes
from popbench.datasets.drafting.regions import draft_regions
from popbench.datasets.people import counts_of
from popbench.errors import PopbenchError
from popbench.progress import with_progress

_A_COUNT = "it looks like a count of people; see --count"
_MOST_FEATURES = 40


def draft_dataset(table: pd.DataFrame, source: dict[str, Any], choices: Choices) -> Draft:
    """With a codebook, the rows change the draft only by making it say that they did."""
    path, count, remarks = source["path"], choices.count, Remarks()
    if not len(table):
        raise PopbenchError(f"{path} has a header but no rows. Export it again.")
    _refuse_units_row(table, path)
    people = counts_of(table, count, path) if count else None
    columns = {name: Column(table, name, people) for name in table}
    regions, region = draft_regions([columns[n] for n in choices.regions], choices, remarks)
    free = [c for c in columns.values() if c.name not in (*choices.regions, count, choices.weight)]

    reasons = _reasons_from_rows(free, region, choices, remarks, is_cells=bool(count))
    if choices.codebook is not None:
        reasons = {}
    free = [column for column in free if column.name not in choices.household]
    homes = Homes(columns, choices, path, remarks) if choices.household else None
    age = homes.find_age(free) if homes and homes.has_heads else None
    free = [replace(column, is_age=True) if column.name == age else column for column in free]
    reasons |= dict(homes.reasons(free) if homes else ())
    found = weights.find_weights([c for c in free if c.name not in choices.features], choices)
    reasons |= {name: weights.REASONS[role] for name, role in found.items()}
    weight = choices.weight if count else weights.choose_weight(found, choices, remarks)
    free = [column for column in free if column.name != weight]

    features, left_out = _choose_features(
        free, reasons, region, choices, path, homes.needed if homes else ()
    )
    if choices.codebook is not None:
        features = {name: covering(f, columns[name], remarks) for name, f in features.items()}
    if count:
        remarks.warnings += rows.margin_warnings(
            [columns[n] for n in (*choices.regions, *features)]
        )
    elif not (weight or found):
        weights.remark_on_unknown_weights(
            [columns[n] for n in features if features[n].bins], remarks
        )
    household = homes.drafted(features, age, weight) if homes else None
    unit_size = household.max_size if household and household.unit == "household" else 1
    n_people = columns[choices.regions[0]].n_people
    if _A_COUNT not in left_out.values():
        rows.remark_on_size(n_people, regions.n_leaves, features, unit_size, remarks)
    drafted = Draft(
        name=re.sub(r"\W+", "_", Path(path).name.split(".")[0].lower()).strip("_") or "mine",
        source=source,
        regions=regions,
        features=features,
        left_out=left_out,
        household=household,
        age=age,
        weight=weights.draft_weight(columns[weight], choices, path, remarks) if weight else None,
        remarks=remarks,
    )
    return replace(drafted, is_public=choices.codebook is not None and not remarks.from_rows)


def _reasons_from_rows(
    columns: Sequence[Column],
    region: np.ndarray,
    choices: Choices,
    remarks: Remarks,
    is_cells: bool,
) -> dict[str, str]:
    """The columns that say what a row is, and so are no features."""
    if is_cells:
        measures = [column.name for column in columns if rows.is_measure(column)]
        is_key = all_differ([region, *(c.codes for c in columns if c.name not in measures)])
        return dict.fromkeys(measures if is_key else (), "it is a figure about the cell")
    if region.max() + 1 == len(region) >= ENOUGH:
        remarks.warnings.append(
            "Each region has one row, as in a table of totals, but a row is taken for one person. "
            "Give each cell a row of its own, with its people in one column, and use --count."
        )
        return {}
    count = rows.find_count(columns, region, by_shape=False)
    repeats = {} if count else rows.find_repeats(columns, region, choices, remarks)
    if not (count or repeats or choices.household):
        count = rows.find_count(columns, region, by_shape=True)
    if count:
        remarks.warnings.append(
            f"This looks like a table of cells, in which {count} counts the people of each row. "
            "As drafted, a row is one person, so the counts and the guarantee would be wrong. "
            f"Run init with `--count {count}`."
        )
        return {count: _A_COUNT}
    return repeats


def _refuse_units_row(table: pd.DataFrame, path: str) -> None:
    """A declared schema would reject such a row, but a draft would take it for a person."""
    head = table.head(1000).astype("str")
    is_number = head.apply(lambda column: column.str.fullmatch(r"[-+]?[\d.,]*\d"))
    numeric = is_number[1:].all()
    words = head.iloc[0][numeric & ~is_number.iloc[0] & (head.iloc[0] != "")]
    if len(head) > 2 and len(words) and not is_number.iloc[0].any() and words.iloc[0] != "NA":
        raise PopbenchError(
            f"{path}, {table.index.name} {table.index[0]}: {words.iloc[0]!r} stands above the "
            f"numbers of '{words.index[0]}', as in a row of units or a second header. Delete the "
            "row; if it is a record, move it down."
        )


def _choose_features(
    columns: Sequence[Column],
    reasons: dict[str, str],
    region: np.ndarray,
    choices: Choices,
    path: str,
    needed: Sequence[str],
) -> tuple[dict[str, Drafted], dict[str, str]]:
    features, left_out = {}, {}
    for column in with_progress(columns, "Drafting features"):
        name, is_wanted = column.name, column.name in (*choices.features, *needed)
        found: Drafted | LeftOut
        if choices.features and not is_wanted:
            found = LeftOut("not named by --feature")
        elif name in reasons and not is_wanted:
            found = LeftOut(reasons[name])
        elif choices.codebook is not None:
            found = codebook_feature(name, choices.codebook.entry(name), is_wanted=is_wanted)
        else:
            found = draft_feature(column, is_wanted=is_wanted)
            if isinstance(found, Drafted) and not is_wanted:
                found = _unless_idle(found, column, region)
        if isinstance(found, Drafted):
            features[name] = found
        elif is_wanted:
            raise PopbenchError(f"{path}: '{name}' cannot be a feature: {found.reason}.")
        else:
            left_out[name] = found.reason
    if not features:
        why = "".join(f" '{name}': {reason}." for name, reason in list(left_out.items())[:10])
        raise PopbenchError(
            f"{path} has no column that can be a feature.{why} It needs one row for each "
            "person, with a column of categories or numbers beside the region."
        )
    if not choices.features:
        for name in sorted(features, key=lambda n: (n not in needed, _is_unfamiliar(n)))[
            _MOST_FEATURES:
        ]:
            del features[name]
            left_out[name] = f"a first study keeps to {_MOST_FEATURES} features"
    return features, left_out


def _is_unfamiliar(name: str) -> bool:
    return not (name in names.AGE or name in names.SEX or name.upper() in STATE_FEATURES)


def _unless_idle(feature: Drafted, column: Column, region: np.ndarray) -> Drafted | LeftOut:
    if re.fullmatch(r"(.* )?\(column \d+\)", column.name):
        return LeftOut("it has no name of its own in the header")
    if column.n_people >= ENOUGH and len(column.texts) + column.has_blanks == 1:
        return LeftOut("every row has the same value")
    if len(region) >= ENOUGH * (region.max() + 1) and column.is_constant_within(region):
        return LeftOut("the region alone decides it")
    return feature
