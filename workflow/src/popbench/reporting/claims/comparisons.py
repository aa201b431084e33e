"""The comparisons that claims are made of, on one dataset and one way of drawing queries."""

from itertools import pairwise

from popbench.common.intervals import BySeed, SeedStatistic, difference, mean, ratio
from popbench.reporting.view import ByEpsilon, Case, Entrant, StudyView, Unsupported, rows_of, signs

PAPER_EPSILONS = (0.125, 0.25, 0.5, 1.0, 2.0, 3.0)
PAPER_QUERIES = {1: 137, 2: 1295, 3: 3196}
HPD = ("hpd_fixed", "hpd_gen")
SYNTHESIZERS = ("mst", *HPD)
QUALITY_SIGNS = {"ind": -1, "pair": -1, "corr": 1}  # +1 where higher is better

Comparisons = dict[str, SeedStatistic]  # by where each was made


class ClaimScores:
    """Looks up scores, and keeps a list of what the paper had and this study lacks."""

    def __init__(self, view: StudyView, dataset: str, draw: str, level: str = "all") -> None:
        self.view, self.dataset, self.draw, self.level = view, dataset, draw, level
        self.lacking: dict[str, None] = {}

    def case(self, k: int) -> Case | None:
        """The workload nearest the paper's in size, of those that every mechanism ran if any."""
        wanted, main = (self.dataset, self.draw, k), self.view.main_cases(self.dataset)
        cases = [c for c in self.view.cases if (c.dataset, c.draw, c.k) == wanted]
        cases = [case for case in cases if case in main] or cases
        if not cases:
            self.lacking[f"random {k}-way queries"] = None
        return min(cases, key=lambda case: abs(case.known - PAPER_QUERIES[k]), default=None)

    def entrant(self, kind: str) -> Entrant | None:
        if (entrant := self.view.of_kind(kind)) is None:
            self.lacking[kind] = None
        return entrant

    def scores(
        self,
        kind: str,
        metric: str = "mean_abs_error",
        split: str = "in",
        k: int = 3,
        at: tuple[float, ...] = PAPER_EPSILONS,
    ) -> ByEpsilon:
        case, entrant = self.case(k), self.entrant(kind)
        if case is None or entrant is None:
            return {}
        if split == "out" and not case.unknown:
            self.lacking["unknown queries"] = None
            return {}
        found = self.view.scores(case, entrant, metric, split, self.level)
        if not found:
            self.lacking[f"{kind} at k = {k}"] = None
            return {}
        for epsilon in (epsilon for epsilon in at if epsilon not in found):
            whose = f"{kind} at " if epsilon in self.view.epsilons else ""
            self.lacking[f"{whose}ε = {epsilon:g}"] = None
        return {epsilon: found[epsilon] for epsilon in at if epsilon in found}

    def error_ratios(
        self, tops: tuple[str, ...], bottom: str, split: str = "in", k: int = 3
    ) -> Comparisons:
        below = self.scores(bottom, split=split, k=k)
        return {
            f"{top}, k = {k}, ε = {epsilon:g}": ratio(runs, below[epsilon])
            for top in tops
            for epsilon, runs in self.scores(top, split=split, k=k).items()
            if epsilon in below
        }

    def accuracy(self, kind: str, epsilon: float) -> Comparisons:
        found = self.scores(kind, "accuracy", at=(epsilon,))
        return {f"ε = {epsilon:g}": mean(runs) for runs in found.values()}

    def accuracy_lead(self, epsilon: float, *, as_ratio: bool) -> Comparisons:
        first, second = (
            self.scores(kind, "accuracy", at=(epsilon,)) for kind in ("topdown", "mst")
        )
        if not (first and second):
            return {}
        compare = ratio if as_ratio else difference
        return {f"ε = {epsilon:g}": compare(first[epsilon], second[epsilon])}

    def error_steps(self, kinds: tuple[str, ...]) -> Comparisons:
        """The error at each ε over the error at the one before."""
        return {
            f"{kind}, ε = {before:g} to {after:g}": ratio(later, earlier)
            for kind in kinds
            for (before, earlier), (after, later) in pairwise(self.scores(kind).items())
        }

    def mst_leads(self, metric: str, sign: int, split: str = "in") -> Comparisons:
        """Positive where MST is better than a variant of HPD."""
        ours = self.scores("mst", metric, split)
        return {
            f"{kind}, ε = {epsilon:g}": difference(*(ours[epsilon], runs)[::sign])
            for kind in HPD
            for epsilon, runs in self.scores(kind, metric, split).items()
            if epsilon in ours
        }

    def gap_shrinkage(self) -> Comparisons:
        """Seed by seed, since one MST release answers every k."""
        gaps = {}
        for k in PAPER_QUERIES:
            a, b = (self.scores(kind, k=k, at=(1.0,)).get(1.0) for kind in ("topdown", "mst"))
            if a and b:
                gaps[k] = {seed: abs(gap) for seed, gap in _paired(a, b).items()}
        return {f"k = {j} to {k}": mean(_paired(gaps[j], gaps[k])) for j, k in pairwise(gaps)}

    def share_of_losses(self) -> Comparisons:
        """The share of answers in which TopDown is further from the truth than MST."""
        topdown, mst = self.entrant("topdown"), self.entrant("mst")
        table, found = self.view.results.paired_histogram, {}
        if topdown is None or mst is None or self.level != "all":
            return {}
        table = table[table["epsilon"] == 1]
        if {*table["first"].unique(), *table["second"].unique()} != {topdown.name, mst.name}:
            raise Unsupported("It needs topdown and mst paired (run.compare) at ε = 1.")
        for k in PAPER_QUERIES:
            if (case := self.case(k)) and not (rows := rows_of(table, case)).empty:
                below, _, above = signs(rows)
                found[f"k = {k}"] = mean(above if rows["first"].iloc[0] == topdown.name else below)
        return found

    def agreement_between_datasets(self) -> Comparisons:
        """The share of MST-against-HPD comparisons with the same outcome on the other dataset."""
        facts = self.view.datasets
        counterpart = {"state": "coverage", "coverage": "state"}.get(facts[self.dataset]["recipe"])
        others = [name for name in facts if counterpart and facts[name]["recipe"] == counterpart]
        if not others:
            raise Unsupported("It needs two datasets, made by the state and coverage recipes.")
        # The paper's own dataset, or else real data, is the better one to compare with.
        other = min(
            others, key=lambda name: (not facts[name]["paper_rows"], facts[name]["simulated"])
        )
        here, there = self._outcomes(), ClaimScores(self.view, other, self.draw)._outcomes()
        shared = [key for key in here if key in there]
        if not shared:
            return {}
        seeds = set.intersection(*(set(side[key]) for key in shared for side in (here, there)))
        agreed = {
            seed: sum(here[key][seed] == there[key][seed] for key in shared) / len(shared)
            for seed in sorted(seeds)
        }
        return {f"against {self.view.label(other)}": mean(agreed)}

    def _outcomes(self) -> dict[tuple[str, str, float], dict[int, int]]:
        outcomes = {}
        for metric in QUALITY_SIGNS:
            ours = self.scores("mst", metric)
            for kind in HPD:
                for epsilon, runs in self.scores(kind, metric).items():
                    if gaps := _paired(ours.get(epsilon, {}), runs):
                        outcomes[metric, kind, epsilon] = {
                            seed: (gap > 0) - (gap < 0) for seed, gap in gaps.items()
                        }
        return outcomes


def _paired(first: BySeed, second: BySeed) -> BySeed:
    return {seed: first[seed] - second[seed] for seed in first if seed in second}
