"""The whole config. Its defaults are the paper's study."""

import os
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from popbench import limits
from popbench.config.base import Epsilon, FilePath, Section
from popbench.config.built_in import DATASETS
from popbench.config.dataset import CensusSource, DatasetConfig
from popbench.config.heatmap import HeatmapConfig
from popbench.config.tables import TableConfig
from popbench.errors import PopbenchError, suggestion
from popbench.mechanisms.base import Mechanism
from popbench.mechanisms.registry import mechanism_class
from popbench.mechanisms.traditional import Traditional

FORMAT_VERSION = 1


class WorkloadConfig(Section):
    """Random (`k` and `queries`), or the user's own (`file`, `tables` or both)."""

    name: str | None = Field(
        None, description="Its name in the results, and for `release --workload`."
    )
    k: int | None = Field(
        None, ge=1, le=limits.FEATURES, description="The number of features in each random query."
    )
    queries: int | None = Field(
        None,
        ge=1,
        le=limits.QUERIES,
        description="The number of random queries. As many again are drawn as unknown ones.",
    )
    draw: Literal["cells", "feature_sets"] = Field(
        "cells",
        description="With `feature_sets`, features are drawn first, which gives larger counts.",
    )
    file: FilePath | None = Field(None, description="A file of single queries.")
    tables: list[str | list[str] | TableConfig] = Field(
        default_factory=list, description="Tables, as phrases such as `age by sex` or as blocks."
    )
    datasets: list[str] | None = Field(
        None, description="Use the workload with these datasets only."
    )
    mechanisms: list[str] | None = Field(
        None, description="Use the workload with these mechanisms only."
    )

    @property
    def is_random(self) -> bool:
        return not (self.file or self.tables)

    @property
    def label(self) -> str:
        if self.name:
            return self.name
        if not self.is_random:
            return "own"
        return f"k{self.k}_q{self.queries}" + ("_sets" if self.draw == "feature_sets" else "")

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        given = (self.k is not None) + (self.queries is not None)
        if given != (2 if self.is_random else 0):
            raise ValueError("give `k` and `queries` for random queries, or `file` or `tables`.")
        return self


class Subgrid(Section):
    """Fewer runs for a slow mechanism."""

    seeds: int | None = Field(
        None, ge=1, le=limits.SEEDS, description="The number of trials for this mechanism."
    )
    epsilons: list[Epsilon] | None = Field(
        None, min_length=1, description="Some of the values in `run.epsilons`."
    )
    workloads: list[str] | None = Field(
        None, min_length=1, description="The names of some of the workloads."
    )


class Target(Section):
    """Good enough: this `share` of the counts of `min_count` or more are `within` the truth."""

    within: float = Field(
        0.1,
        gt=0,
        allow_inf_nan=False,
        description="A count is close enough if it is off by at most this share.",
    )
    min_count: int = Field(
        100, ge=1, description="Only true counts of at least this size are judged."
    )
    share: float = Field(
        0.9, gt=0, le=1, description="This share of the judged counts must be close enough."
    )


class RiskConfig(Section):
    """An attacker who knows each person's finest region and some features, and wants another."""

    known: list[str] = Field(default_factory=list, description="The features that are known.")
    secret: str = Field(description="The feature to guess.")
    hold_out: float = Field(
        0.1, ge=0.01, le=0.5, description="The share of people or households left out as a control."
    )
    epsilons: list[Epsilon] = Field(
        [10.0, 30.0, 100.0],
        description="More ε for these trials alone, to reach the error of today's methods.",
    )
    strengths: dict[str, list[float]] = Field(
        default_factory=dict, description="The strengths to try, under a method's name."
    )
    most_counts: int = Field(
        1_000_000,
        ge=1,
        le=20_000_000,
        description="With more counts than this to solve for, a sample of regions is attacked.",
    )

    @model_validator(mode="after")
    def _check_features(self) -> Self:
        if self.secret in self.known:
            raise ValueError(f"the secret '{self.secret}' is also known. Take it out of `known`.")
        if len(set(self.known)) < len(self.known):
            raise ValueError("`known` names a feature twice. Name each once.")
        return self


class RunConfig(Section):
    datasets: list[str] = Field(
        ["ny19", "us21"], description="Your own datasets, or built-in ones."
    )
    mechanisms: list[str] = Field(
        ["topdown", "mst", "hpd_fixed", "hpd_gen"],
        min_length=1,
        description="The mechanisms to compare.",
    )
    baselines: list[str] = Field(["zeros"], description="Simple answers that are shown for scale.")
    epsilons: list[Epsilon] = Field(
        [0.125, 0.25, 0.5, 1.0, 2.0, 3.0],
        min_length=1,
        description="The values of ε, each from 10⁻⁶ to 10⁹.",
    )
    seeds: int = Field(
        20, ge=1, le=limits.SEEDS, description="The number of trials of each release."
    )
    seed: int = Field(0, description="Change it to get other noise and other random queries.")
    workloads: list[WorkloadConfig] = Field(
        [WorkloadConfig(k=k, queries=n) for k, n in [(1, 137), (2, 1295), (3, 3196)]],
        min_length=1,
        description="What is asked: `tables` and `file`, or else `k` and `queries`.",
    )
    subgrids: dict[str, Subgrid] = Field(
        default_factory=dict, description="Fewer trials for a slow mechanism, under its name."
    )
    compare: tuple[str, str] | None = Field(
        None, description="The pair in Figure 4: `topdown` and `mst`, or else the first two."
    )
    target: Target = Field(Target(), description="What is good enough.")
    risk: RiskConfig | None = Field(
        None, description="Attack each release, and the true tables for scale."
    )
    margins: bool = Field(
        False, description="Make the trials with margins of error, and score their coverage."
    )
    together: bool | None = Field(
        None,
        description="Also score all workloads as one release. By default this is done if one of "
        "them is your own.",
    )

    @field_validator("datasets", "mechanisms", "baselines", "epsilons", mode="before")
    @classmethod
    def _one_is_a_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | int | float) else given

    @field_validator("datasets", "mechanisms", "baselines", "epsilons")
    @classmethod
    def _drop_repeats(cls, given: list[Any]) -> list[Any]:
        return list(dict.fromkeys(given))

    @property
    def all_mechanisms(self) -> list[str]:
        control = ["exact"] * bool(self.risk)
        return list(dict.fromkeys([*self.mechanisms, *self.baselines, *control]))

    @property
    def paired(self) -> tuple[str, ...]:
        """Two mechanisms, or none where the study has too few."""
        if self.compare:
            return self.compare
        if {"topdown", "mst"} <= set(self.mechanisms):
            return ("topdown", "mst")
        return tuple(self.all_mechanisms[:2]) if len(self.all_mechanisms) > 1 else ()


class StudyConfig(Section):
    format_version: Literal[1] = Field(1, description="The version of the config's format.")
    title: str | None = Field(None, description="The heading of the report.")
    results_dir: str = Field("results", description="The folder for the results.")
    cache_dir: str = Field("resources/acs", description="The folder for downloaded Census files.")
    data_dir: str = Field("data", description="The folder of local real data.")
    run: RunConfig = Field(RunConfig(), description="What a study tries.")
    mechanisms: dict[str, dict[str, Any]] = Field(
        default_factory=dict, description="Options, under each mechanism's name."
    )
    datasets: dict[str, DatasetConfig] = Field(
        default_factory=dict,
        validate_default=True,
        description="Datasets by name. A built-in name changes only the keys given.",
    )
    heatmaps: dict[str, HeatmapConfig] = Field(
        default_factory=dict, description="Private maps by name."
    )

    @field_validator("results_dir", "cache_dir")
    @classmethod
    def _no_wildcards(cls, path: str) -> str:
        if "{" in path or "}" in path:
            raise ValueError("Snakemake reads braces as wildcards; choose a path without them.")
        return path

    @field_validator("datasets", mode="before")
    @classmethod
    def _over_built_in(cls, given: Any) -> Any:
        """A block with a built-in's name changes only the keys that it gives."""
        if not isinstance(given, dict):
            return given
        merged: dict[Any, Any] = {**DATASETS, **given}
        for name in DATASETS.keys() & given.keys():
            base, block = DATASETS[name], given[name]
            if isinstance(block, dict) and isinstance(source := block.get("source", {}), dict):
                kind = base["source"]["kind"]
                if source.get("kind", kind) == kind:
                    merged[name] = {**base, **block, "source": {**base["source"], **source}}
        return merged

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        run = self.run
        if not (run.datasets or self.heatmaps):
            raise ValueError("there is nothing to run: name a dataset in run.datasets.")
        for name, subgrid in run.subgrids.items():
            for epsilon in set(subgrid.epsilons or []) - set(run.epsilons):
                raise ValueError(f"run.subgrids.{name}: ε = {epsilon:g} is not in run.epsilons.")
        for name in run.datasets:
            self.dataset(name)
        for name in [*run.all_mechanisms, *self.mechanisms]:
            self.mechanism(name)
        known = [*run.all_mechanisms, *self.mechanisms]
        for name in [*run.subgrids, *(m for w in run.workloads for m in w.mechanisms or [])]:
            if name not in known:
                self.mechanism(name)
        for name in run.risk.strengths if run.risk else ():
            if not self.sweep(name):
                raise ValueError(
                    f"run.risk.strengths: '{name}' has no strength. For ε, use run.risk.epsilons."
                )
        for name in run.compare or ():
            if name not in run.all_mechanisms:
                hint = suggestion(name, run.all_mechanisms)
                raise ValueError(f"run.compare: '{name}' is not in run.mechanisms. {hint}")
        for workload in run.workloads:
            for name in workload.datasets or []:
                self.dataset(name)
        labels = [workload.label for workload in run.workloads]
        if len(set(labels)) < len(labels):
            raise ValueError("run.workloads: two workloads share a name; give each a `name`.")
        for name, subgrid in run.subgrids.items():
            for label in set(subgrid.workloads or []) - set(labels):
                hint = suggestion(label, labels)
                raise ValueError(f"run.subgrids.{name}: no workload is called '{label}'. {hint}")
        return self

    def dataset(self, name: str) -> DatasetConfig:
        """With what the rest of the study settles about its households."""
        if name not in self.datasets:
            hint = suggestion(name, self.datasets)
            raise PopbenchError(f"There is no dataset called '{name}'. {hint}")
        dataset = self.datasets[name]
        asked = [t for w in self.run.workloads if name in (w.datasets or [name]) for t in w.tables]
        counts_households = any(getattr(table, "counts", "") == "households" for table in asked)
        if (household := dataset.household) is None:
            return dataset
        if counts_households and not household.has_heads:
            household = household.model_copy(update={"head": "first"})
        if household.file and isinstance(dataset.source, CensusSource):
            path = os.path.join(self.data_dir, household.file.path)
            file = household.file.model_copy(update={"path": path})
            household = household.model_copy(update={"file": file})
        return dataset.model_copy(update={"household": household})

    def workloads_for(self, dataset: str, mechanism: str) -> list[WorkloadConfig]:
        """Those that a study scores, and that a release publishes unless it is told otherwise."""
        needs_tables = self.mechanism(mechanism).needs_tables
        return [
            workload
            for workload in self.run.workloads
            if (workload.datasets is None or dataset in workload.datasets)
            and (workload.mechanisms is None or mechanism in workload.mechanisms)
            and not (needs_tables and (workload.file or not workload.tables))
        ]

    def mechanism_kind(self, name: str) -> str:
        return str(self.mechanisms.get(name, {}).get("kind", name))

    def mechanism(self, name: str) -> Mechanism:
        from popbench.config.messages import validated

        maker = mechanism_class(self.mechanism_kind(name))
        block = self.mechanisms.get(name, {})
        options = {key: value for key, value in block.items() if key not in ("kind", "label")}
        for key in options.keys() - maker.model_fields.keys():
            hint = suggestion(key, [*maker.model_fields, "kind", "label"])
            raise PopbenchError(f"mechanisms.{name}: unknown key '{key}'. {hint}")
        return validated(maker, options, prefix=f"mechanisms.{name}")

    def sweep(self, name: str) -> dict[float | None, Mechanism]:
        """One of today's methods at its own strength, and at the others that `risk` tries."""
        from popbench.config.messages import validated

        own, risk = self.mechanism(name), self.run.risk
        if not (isinstance(own, Traditional) and own.strength and risk):
            return {}
        options, place = own.model_dump(), f"run.risk.strengths.{name}"
        values = {options[own.strength], *risk.strengths.get(name, own.strengths)}
        return {
            float(value): validated(type(own), options | {own.strength: value}, prefix=place)
            for value in sorted(values)
        }

    def mechanism_label(self, name: str) -> str:
        own = self.mechanism(name).title() if self.mechanism_kind(name) == name else ""
        return str(self.mechanisms.get(name, {}).get("label") or own or name)
