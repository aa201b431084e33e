"""What a config declares about every possible population: rules, exact totals, empty regions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from popbench.config.dataset import DatasetConfig
from popbench.data.hierarchy import PATH_JOINER, Hierarchy
from popbench.data.labels import Matcher
from popbench.data.population import Population
from popbench.data.regions import encode_regions
from popbench.data.rules import contradiction, rules_of
from popbench.data.schema import Geography, Rule, Schema
from popbench.datasets.geoids import read_region_list
from popbench.datasets.hierarchies import depth_of
from popbench.errors import PopbenchError
from popbench.io.files import file_stem
from popbench.io.tables import rows_at_fault
from popbench.io.text import fold
from popbench.queries.conditions import parse_conditions


def with_constraints(schema: Schema, dataset: DatasetConfig) -> Schema:
    rules = []
    for conditions in dataset.impossible:
        text = "{" + ", ".join(f"{name}: {value}" for name, value in conditions.items()) + "}"
        rules.append(Rule(text, parse_conditions(conditions, schema, f"The rule {text}")))
    depth = None
    if dataset.exact_totals is not None:
        depth = depth_of(schema.hierarchy, dataset.exact_totals, "exact_totals")
    empty = _uninhabited(dataset.inhabited, schema.hierarchy) if dataset.inhabited else ()
    areas = tuple(
        read_areas(a.file, a.column, schema.hierarchy, "`areas`") for a in dataset.areas if a.file
    )
    if len({fold(file_stem(geography.column)) for geography in areas}) < len(areas):
        raise PopbenchError("areas: two entries have one column name. Rename or remove one.")
    schema = replace(
        schema, impossible=tuple(rules), exact_depth=depth, uninhabited=empty, areas=areas
    )
    if guilty := [rule.text for rule in contradiction(schema)]:
        which = f"the rules {' and '.join(guilty)} contradict each other: together they leave"
        raise PopbenchError(
            f"impossible: {which if guilty[1:] else f'the rule {guilty[0]} leaves'} nobody "
            "possible. A rule lists what nobody can be; correct or remove one."
        )
    return schema


def check_constraints(table: pd.DataFrame, people: Population, path: str | Path) -> None:
    """Refuse rows that break a rule or lie in a region where nobody can live."""
    schema, faults = people.schema, []
    if schema.impossible:
        broken = rules_of(schema).first_broken(people.codes)
        faults += [
            f"{path}: the rule {schema.impossible[index].text} under `impossible` is broken in "
            f"{rows_at_fault(table, broken == index)}. Correct the file or the rule."
            for index in np.unique(broken[broken >= 0])[:10]
            if not schema.impossible[index].implied
        ]
        if not faults and (broken >= 0).any():
            faults.append(
                f"{path}: a person does not fit the definitions under `household`, in "
                f"{rows_at_fault(table, broken >= 0)}. Check the head and the household's features."
            )
    if schema.uninhabited and (wrong := ~schema.inhabited[people.region]).any():
        name = PATH_JOINER.join(schema.hierarchy.leaves[people.region[wrong.argmax()]])
        faults.append(
            f"{path}: someone lives in a region that `inhabited` does not list, in "
            f"{rows_at_fault(table, wrong)}: '{name}'. Correct the file or the list."
        )
    if faults:
        raise PopbenchError("\n".join(faults))


def _uninhabited(file: str, hierarchy: Hierarchy) -> tuple[int, ...]:
    """The leaves that a file does not list."""
    if not hierarchy.columns:
        raise PopbenchError("`inhabited` lists regions, so the dataset needs a `hierarchy`.")
    leaves = listed_leaves(file, hierarchy, "`inhabited`")[1]
    return tuple(np.flatnonzero(np.bincount(leaves, minlength=hierarchy.n_leaves) == 0).tolist())


def read_areas(file: str, column: str, hierarchy: Hierarchy, role: str) -> Geography:
    if not hierarchy.columns:
        raise PopbenchError(f"There are no regions, so there are no areas. Drop {role}.")
    table, leaves = listed_leaves(file, hierarchy, role, [column])
    pairs = pd.DataFrame({"leaf": leaves, "area": table[column].array})
    pairs = pairs[pairs["area"] != ""].drop_duplicates()
    if len(twice := pairs["leaf"][pairs["leaf"].duplicated()]):
        name = PATH_JOINER.join(hierarchy.leaves[twice.iloc[0]])
        raise PopbenchError(
            f"{file}: the region '{name}' is in more than one '{column}'. A finest region "
            "cannot be split, so give it to one area."
        )
    if pairs.empty:
        raise PopbenchError(f"{file}: the column '{column}' is all blank. Name another.")
    of_leaf = np.full(hierarchy.n_leaves, -1, dtype=np.int32)
    of_leaf[pairs["leaf"]], names = pd.factorize(pairs["area"])
    return Geography(column, tuple(names), of_leaf)


def listed_leaves(
    file: str, hierarchy: Hierarchy, role: str, columns: Sequence[str] = ()
) -> tuple[pd.DataFrame, np.ndarray]:
    """A public list's rows and their leaves. It needs coarser columns only where codes repeat."""
    *above, finest = hierarchy.columns
    table = read_region_list(file, hierarchy.columns, columns)
    depths = [depth for depth, column in enumerate(hierarchy.columns) if column in table]
    named, order = hierarchy, np.arange(hierarchy.n_leaves)
    if len(depths) < len(hierarchy.columns):
        leaf_of = {tuple(leaf[d] for d in depths): i for i, leaf in enumerate(hierarchy.leaves)}
        named = Hierarchy.from_leaves([hierarchy.columns[depth] for depth in depths], leaf_of)
        order = np.array([leaf_of[name] for name in named.leaves])
    if named.n_leaves < hierarchy.n_leaves:
        missing = ", ".join(f"'{column}'" for column in above if column not in table)
        raise PopbenchError(
            f"{file}: regions of '{finest}' under different parents share a code, so the list "
            f"of {role} regions is ambiguous. Add the column {missing}."
        )
    if len(depths) > 1:
        # Rows under other top regions are passed over, so a national list can serve one state.
        tops = table[named.columns[0]].array
        matcher = Matcher(named.codes[1].tolist())
        ours = np.array([matcher.code(text) >= 0 for text in tops.categories], dtype=bool)
        table = table[ours[tops.codes]]
    if not len(table):
        raise PopbenchError(
            f"{file} lists none of the dataset's regions, so {role} leaves nowhere to live. "
            f"List each '{finest}' where anyone can live."
        )
    found = encode_regions(table, named, file, f"{role} lists regions of the hierarchy.")
    return table, order[found]
