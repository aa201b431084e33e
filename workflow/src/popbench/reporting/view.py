"""A study's results arranged for look-up: its mechanisms, its cases and their scores."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from popbench.common.intervals import BySeed
from popbench.common.result_tables import RELEASE, VERDICTS
from popbench.common.wording import counted, listed, ways
from popbench.reporting.results import Results, read_results

PAPER_K = 3
ZEROS, SURVEY = "zeros", "sample"  # the two kinds of baseline that ε does not affect
DRAWS = {"cells": "drawn by cell", "feature_sets": "drawn by feature set"}
SPLITS = {"in": "Known queries", "out": "Unknown queries"}
# Some of these are long, and some are not yet written when figures are drawn.
_PAGE_ONLY = (*VERDICTS, "region_errors", "example_table", "coverage")

ByEpsilon = dict[float, BySeed]


class Unsupported(Exception):
    """The study lacks what a figure or a claim needs. The message says what."""


@dataclass(frozen=True)
class Entrant:
    """A mechanism as the study ran it."""

    name: str
    label: str
    kind: str
    options: dict[str, Any]
    guaranteed: bool
    baseline: bool
    uses_workload: bool
    tables_only: bool  # it answers the known queries and nothing else
    runs_once: bool = False  # not for each ε

    @property
    def eligible(self) -> bool:
        return self.guaranteed and not self.baseline

    @property
    def ignores_epsilon(self) -> bool:
        return self.runs_once or self.kind in (ZEROS, SURVEY)

    @property
    def marked(self) -> str:
        return self.label if self.guaranteed else f"{self.label} †"


@dataclass(frozen=True)
class Case:
    """One workload on one dataset."""

    dataset: str
    workload: str
    k: int
    draw: str
    known: int
    unknown: int

    @property
    def queries(self) -> str:
        if self.draw not in DRAWS:
            name = "" if self.workload == "own" else f" ({self.workload})"
            return counted(self.known, "own query", "own queries") + name
        size = counted(self.known, f"{ways(self.k)} query", f"{ways(self.k)} queries")
        return f"{size} {DRAWS[self.draw]}"


class StudyView:
    def __init__(self, results: Results) -> None:
        self.results = results = _at_every_epsilon(results)
        self.study = results.study
        self._rows: dict[str, dict[tuple[Any, ...], list[Any]]] = {}
        scored = set(results.workloads["dataset"])
        self.datasets: dict[str, dict[str, Any]] = {
            name: facts for name, facts in self.study["datasets"].items() if name in scored
        }
        self.epsilons: list[float] = sorted(set(results.errors["epsilon"].tolist()))
        self.entrants = _entrants(results)
        self.cases = [
            Case(row.dataset, row.workload, row.k, row.draw, row.queries_in, row.queries_out)
            for dataset in self.datasets
            for row in results.workloads.itertuples()
            if row.dataset == dataset
        ]

    @classmethod
    def of(cls, tables: Path, *, for_page: bool = False) -> "StudyView":
        return cls(read_results(tables, ("map_answers", *(() if for_page else _PAGE_ONLY))))

    def label(self, dataset: str) -> str:
        return str(self.datasets[dataset]["label"])

    def has_tables(self, case: Case) -> bool:
        return any(self._tables.get((case.dataset, case.workload), ()))

    def subject(self, case: Case) -> str:
        """What a case asks for: its tables, or else its queries."""
        if not self.has_tables(case):
            return case.queries
        tables = self._tables[case.dataset, case.workload]
        others = " and other queries" * ("" in tables)
        name = "" if case.workload == "own" else f" ({case.workload})"
        return f"{counted(len(tables - {''}), 'table')}{others}{name}"

    def title(self, case: Case) -> str:
        return f"{self.label(case.dataset)}: {self.subject(case)}"

    def levels(self, dataset: str) -> list[str]:
        """The name of each depth of the hierarchy."""
        return ["Whole population", *self.datasets[dataset]["levels"]]

    def place(self, dataset: str, levels: Iterable[int]) -> str:
        """Such as "for the whole population and by county"."""
        levels, names = list(levels), self.levels(dataset)
        finer = listed(names[level] for level in levels if level)
        return listed(["for the whole population"] * (0 in levels) + [f"by {finer}"] * bool(finer))

    def settings(self, dataset: str) -> dict[str, Any]:
        """The dataset's block of the config."""
        return dict(self.study["config"].get("datasets", {}).get(dataset, {}))

    def of_kind(self, kind: str) -> Entrant | None:
        """The mechanism of that name, or else the first variant of it."""
        found = [entrant for entrant in self.entrants if entrant.kind == kind]
        return min(found, key=lambda entrant: entrant.name != kind, default=None)

    def main_cases(self, dataset: str | None = None) -> list[Case]:
        """Own workloads and those that every mechanism ran; failing that, all of a dataset's."""
        if dataset is None:
            return [case for name in self.datasets for case in self.main_cases(name)]
        cases = [case for case in self.cases if case.dataset == dataset]
        facts = self.study["workloads"]

        def is_main(case: Case) -> bool:
            is_union = len(facts[case.workload].get("parts", ())) > 1
            is_own = case.draw not in DRAWS and not is_union
            return is_own or bool(facts[case.workload]["for_all_mechanisms"])

        main = list(filter(is_main, cases))
        return main or cases

    def featured_cases(self, dataset: str | None = None) -> list[Case]:
        """Each own workload, and for each draw the largest one whose k is nearest the paper's."""
        if dataset is None:
            return [case for name in self.datasets for case in self.featured_cases(name)]
        cases = self.main_cases(dataset)
        drawn = [
            min(same, key=lambda case: (abs(case.k - PAPER_K), -case.known))
            for draw in dict.fromkeys(case.draw for case in cases if case.draw in DRAWS)
            if (same := [case for case in cases if case.draw == draw])
        ]
        return [case for case in cases if case.draw not in DRAWS] + drawn

    def scores(
        self,
        case: Case,
        entrant: Entrant,
        metric: str = "mean_abs_error",
        split: str = "in",
        part: str = "all",
    ) -> ByEpsilon:
        """Each seed's score at each ε. `part` is a level or a group of the breakdown.

        The error at a level, or at "all", is over the counts that are published, so it includes a
        table's totals. A baseline that ε does not affect has its runs pooled, at every ε.
        """
        found = self._index.get((case.dataset, case.workload, entrant.name, split, part), {})
        by_epsilon: ByEpsilon = dict(sorted(found.get(metric, {}).items()))
        if entrant.kind in (ZEROS, SURVEY) and by_epsilon:
            pooled = dict(enumerate(v for runs in by_epsilon.values() for v in runs.values()))
            return dict.fromkeys(self.epsilons, pooled)
        return by_epsilon

    def rows(self, table: str, case: Case, entrant: Entrant, epsilon: float) -> list[Any]:
        """One release's rows over all seeds, as named tuples: few rows are slow in pandas."""
        if table not in self._rows:
            self._rows[table] = defaultdict(list)
            for row in self.results.tables[table].itertuples():
                self._rows[table][row.dataset, row.workload, row.mechanism, row.epsilon].append(row)
        return self._rows[table][case.dataset, case.workload, entrant.name, epsilon]

    def shared_epsilons(self, wanted: Iterable[float]) -> list[float]:
        """The ε nearest to each one wanted, from those that the most mechanisms were run at."""
        wanted = list(wanted)
        runs = self.results.errors.groupby("epsilon")["mechanism"].nunique()
        fullest = [float(epsilon) for epsilon in runs.index[runs == runs.max()]]
        choices = fullest if len(fullest) >= len(wanted) else self.epsilons
        chosen: list[float] = []
        for target in wanted:
            if left := [epsilon for epsilon in choices if epsilon not in chosen]:
                chosen.append(nearest(left, target))
        return sorted(chosen)

    @cached_property
    def _tables(self) -> dict[tuple[str, str], set[str]]:
        names = self.results.table_errors.groupby(["dataset", "workload"])["table"]
        return {case: set(tables.unique()) for case, tables in names}

    @cached_property
    def _index(self) -> dict[tuple[str, ...], dict[str, dict[float, Any]]]:
        index: dict[tuple[str, ...], Any] = defaultdict(lambda: defaultdict(dict))
        results, scores = self.results, ["mean_abs_error", "accuracy"]
        parts = results.breakdown
        relative = parts["mean_abs_error"] / parts["mean_count"].where(parts["mean_count"] > 0)
        tables: list[tuple[pd.DataFrame, str, list[str]]] = [
            (_as_published(results), "level", scores),
            (parts.assign(relative=relative), "group", [*scores, "answers", "relative"]),
            (results.quality.assign(split="in", level="all"), "level", ["ind", "pair", "corr"]),
        ]
        for table, part, metrics in tables:
            columns = ["dataset", "workload", "mechanism", "split", part, "epsilon", "seed"]
            for row in zip(*(table[name].tolist() for name in columns + metrics), strict=True):
                epsilon, seed, *values = row[5:]
                for metric, value in zip(metrics, values, strict=True):
                    if not math.isnan(value):
                        index[row[:5]][metric].setdefault(epsilon, {})[seed] = value
        return index


def rows_of(
    table: pd.DataFrame, case: Case, entrant: Entrant | None = None, epsilon: float | None = None
) -> pd.DataFrame:
    rows = table[(table["dataset"] == case.dataset) & (table["workload"] == case.workload)]
    rows = rows if entrant is None else rows[rows["mechanism"] == entrant.name]
    return rows if epsilon is None else rows[rows["epsilon"] == epsilon]


def nearest(choices: Iterable[float], target: float) -> float:
    return min(choices, key=lambda choice: abs(math.log(choice / target)))


def without_guarantee(guarantees: pd.DataFrame) -> pd.Series:
    """For each release, whether it has none. Older results claim one with nothing paid."""
    return (guarantees["accounting"] == "none") | (guarantees["spent"] == 0)


def _at_every_epsilon(results: Results) -> Results:
    """A mechanism that ran once, with a blank ε, stands beside the others at each of theirs."""
    tables = dict(results.tables)
    for name, table in tables.items():
        if "epsilon" in table and (once := table["epsilon"].isna()).any():
            epsilons = results.errors["epsilon"].dropna().unique().tolist()
            epsilons = epsilons or results.study["config"]["run"]["epsilons"]
            copies = [table[once].assign(epsilon=float(epsilon)) for epsilon in epsilons]
            tables[name] = pd.concat([table[~once], *copies], ignore_index=True)
    return Results(results.study, tables)


def _as_published(results: Results) -> pd.DataFrame:
    """errors.csv, but with the errors of named tables taken over their published counts.

    As stored, they are over the cells alone, and at levels below a table's `down_to` too.
    """
    errors, tables, release = results.errors, results.table_errors, list(RELEASE)
    is_named = (tables["table"] != "").groupby([tables["dataset"], tables["workload"]])
    tables = tables[is_named.transform("any")]
    if tables.empty:
        return errors
    tables = tables.assign(total=tables["mean_abs_error"] * tables["counts"], split="in")
    keys = [*release, "split", "level"]
    sums = pd.concat([tables, tables.assign(level="all")]).groupby(keys)[["total", "counts"]].sum()
    published = errors.join((sums["total"] / sums["counts"]).rename("published"), on=keys)
    has_tables = published.groupby([*release, "split"])["published"].transform("count") > 0
    return errors.assign(
        mean_abs_error=published["published"].where(has_tables, errors["mean_abs_error"])
    )


def _entrants(results: Results) -> list[Entrant]:
    """In the config's order, baselines last."""
    errors, facts = results.errors, results.study["mechanisms"]
    answered = errors[(errors["split"] == "out") & errors["mean_abs_error"].notna()]
    general = {*results.quality["mechanism"].unique(), *answered["mechanism"].unique()}
    labels = {name: _label(name, each) for name, each in facts.items()}
    uses = Counter(labels.values())
    # One release without a guarantee is enough, whatever the mechanism declares.
    void = set(results.guarantees["mechanism"][without_guarantee(results.guarantees)])
    void -= {name for name, each in facts.items() if each["kind"] == ZEROS}  # it reads no data
    entrants = [
        Entrant(
            name=name,
            label=labels[name] if uses[labels[name]] == 1 else f"{labels[name]} [{name}]",
            kind=each["kind"],
            options=each["options"],
            guaranteed=each["accounting"] != "none" and name not in void,
            baseline=each["baseline"],
            uses_workload=each["uses_workload"],
            tables_only=name not in general and not each["baseline"],
            runs_once=not each.get("uses_epsilon", True),
        )
        for name, each in facts.items()
    ]
    return sorted(entrants, key=lambda entrant: entrant.baseline)


def _label(name: str, facts: dict[str, Any]) -> str:
    if facts["kind"] == SURVEY and facts["label"] == name:
        return f"{facts['options']['percent']:g}% sample"
    return str(facts["label"])


def cumulative(rows: pd.DataFrame) -> dict[float, BySeed]:
    """For each bin's upper edge, the share of each seed's answers at or below it."""
    if rows.empty:
        return {}
    counts = rows.groupby(["at_most", "seed"])["count"].sum().unstack(fill_value=0)
    return (counts.cumsum() / counts.sum()).to_dict("index")


def signs(rows: pd.DataFrame) -> tuple[BySeed, BySeed, BySeed]:
    """Each seed's shares of paired differences below, at and above zero."""
    edges, counts, seeds = rows["at_most"], rows["count"], rows["seed"]
    total = counts.groupby(seeds).sum()
    below, at, above = (
        (counts.where(chosen, 0).groupby(seeds).sum() / total).to_dict()
        for chosen in (edges < 0, edges == 0, edges > 0)
    )
    return below, at, above
