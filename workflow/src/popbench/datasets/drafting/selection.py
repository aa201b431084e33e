"""Choose which columns become features, with a reason for each that does not."""

import re
from collections.abc import Sequence

import numpy as np

from popbench.datasets.acs.recipes import STATE_FEATURES
from popbench.datasets.drafting import names
from popbench.datasets.drafting.columns import Column
from popbench.datasets.drafting.draft import (
    Choices,
    Drafted,
    LeftOut,
)
from popbench.datasets.drafting.features import ENOUGH, draft_feature
from popbench.datasets.drafting.from_codebook import codebook_feature
from popbench.errors import PopbenchError
from popbench.progress import with_progress

MOST_FEATURES = 40


def choose_features(
    columns: Sequence[Column],
    reasons: dict[str, str],
    region: np.ndarray,
    choices: Choices,
    path: str,
) -> tuple[dict[str, Drafted], dict[str, str]]:
    features, left_out = {}, {}
    for column in with_progress(columns, "Drafting features"):
        name, is_wanted = column.name, column.name in choices.features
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
        for name in sorted(features, key=_is_unfamiliar)[MOST_FEATURES:]:
            del features[name]
            left_out[name] = f"a first study keeps to {MOST_FEATURES} features"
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
