"""Load any dataset that a config names."""

import tempfile
from dataclasses import replace

import pandas as pd

from popbench.config.dataset import (
    BlocksSource,
    DatasetConfig,
    SimulatedSource,
    TableSource,
)
from popbench.config.study import StudyConfig
from popbench.data.population import Population
from popbench.datasets.acs.pums import read_pums
from popbench.datasets.acs.pums_files import person_file
from popbench.datasets.acs.recipes import states_of
from popbench.datasets.acs.simulator import write_simulated_files
from popbench.datasets.blocks import read_blocks
from popbench.datasets.households import left_to_homes, read_homes
from popbench.datasets.origins import (
    block_download,
    block_file,
    block_state,
    caveats,
    has_header,
    leaks,
    person_files,
    private_files,
)
from popbench.datasets.people import columns_of, encode, read_people
from popbench.datasets.public_files import refuse_private_files, refuse_private_rows, with_prior
from popbench.datasets.schemas import build_schema

__all__ = ["caveats", "load_counts", "load_population", "population_from_frame"]


def load_population(study: StudyConfig, name: str) -> Population:
    """One row for each person."""
    return load_counts(study, name).one_row_each()


def load_counts(study: StudyConfig, name: str) -> Population:
    """A table of counts keeps its rows, each with its `count`."""
    dataset = study.dataset(name)
    refuse_private_files(dataset, private_files(study, name))
    return _completed(_read_population(study, name), dataset, has_header(study, name))


def population_from_frame(frame: pd.DataFrame, dataset: DatasetConfig) -> Population:
    """The frame stands in for the dataset's file, whose path then only names it."""
    assert isinstance(dataset.source, TableSource)
    return _completed(_read_table(dataset, dataset.source, frame), dataset)


def _read_table(
    dataset: DatasetConfig, source: TableSource, frame: pd.DataFrame | None = None
) -> Population:
    schema = build_schema(dataset)
    homes = read_homes(dataset)
    optional = left_to_homes(dataset, homes)
    table = read_people(
        source, [c for c in columns_of(schema) if c not in optional], frame, optional
    )
    people = encode(table, dataset, schema, source.path, homes)
    refuse_private_rows(dataset, table, schema.hierarchy.columns, list(dataset.features))
    if homes is not None:
        once = dataset.model_copy(update={"source": source.model_copy(update={"count": None})})
        refuse_private_rows(once, homes, schema.hierarchy.columns, list(dataset.features))
    return people


def _completed(people: Population, dataset: DatasetConfig, has_header: bool = False) -> Population:
    if found := leaks(dataset, has_header):
        people = replace(people, schema=replace(people.schema, leaks=tuple(map(str, found))))
    return with_prior(people, dataset)


def _read_population(study: StudyConfig, name: str) -> Population:
    dataset = study.dataset(name)
    source = dataset.source
    if isinstance(source, TableSource):
        return _read_table(dataset, source)
    if isinstance(source, BlocksSource):
        if block_download(study, name):
            from popbench.datasets.acs.download import fetch_redistricting_zip

            fetch_redistricting_zip(
                study.cache_dir, source.year, block_state(source), source.base_url
            )
        return read_blocks(dataset, block_file(study, source))
    if isinstance(source, SimulatedSource):
        # Never the download cache, where these files would pass for real ones.
        with tempfile.TemporaryDirectory(prefix="popbench-simulated-") as folder:
            write_simulated_files(source, folder)
            files = {state: person_file(folder, source.year, state) for state in states_of(source)}
            return read_pums(dataset, source, files)
    files = person_files(study, name)
    for state, path in files.items():
        if path == person_file(study.cache_dir, source.year, state):
            from popbench.datasets.acs.download import fetch_person_file

            fetch_person_file(study.cache_dir, source.year, state, source.base_url)
    return read_pums(dataset, source, files)
