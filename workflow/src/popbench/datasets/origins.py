"""What a config says about a dataset without reading it: its files, label and caveats."""

from pathlib import Path

from popbench.config.built_in import DATASETS
from popbench.config.dataset import (
    AcsSource,
    BlocksSource,
    CensusSource,
    DatasetConfig,
    PumsSource,
    SimulatedSource,
)
from popbench.config.household import HouseholdConfig
from popbench.config.study import StudyConfig
from popbench.config.table_source import TableSource
from popbench.datasets.acs import recipes
from popbench.datasets.earlier_release import release_folder
from popbench.datasets.redistricting_files import cached_zip, is_redistricting_zip
from popbench.datasets.states import postal_code
from popbench.io.formats import table_files
from popbench.privacy.guarantee import Leak


def person_files(study: StudyConfig, name: str) -> dict[str, Path]:
    """Each state's file, for a dataset of real ACS records; otherwise nothing."""
    source = study.dataset(name).source
    if not isinstance(source, CensusSource):
        return {}
    return {
        state: recipes.real_file(source, state, study.data_dir, study.cache_dir)
        for state in recipes.states_of(source)
    }


def block_file(study: StudyConfig, source: BlocksSource) -> Path:
    """The file under `data_dir`, or else the place in the cache for the state's zip."""
    given = Path(study.data_dir) / source.file
    if source.names_file or (not source.state and source.cells != 252 and given.exists()):
        return given
    cached = cached_zip(study.cache_dir, source.year, block_state(source))
    return local if (local := given.with_name(cached.name)).exists() else cached


def block_state(source: BlocksSource) -> str:
    return postal_code(source.state or "RI")


def block_download(study: StudyConfig, name: str) -> Path | None:
    """Where the dataset's zip is downloaded to, if `data_dir` lacks it."""
    source = study.dataset(name).source
    if not isinstance(source, BlocksSource) or source.names_file:
        return None
    cached = cached_zip(study.cache_dir, source.year, block_state(source))
    return cached if block_file(study, source) == cached else None


def private_files(study: StudyConfig, name: str) -> list[str]:
    source, household = study.dataset(name).source, study.dataset(name).household
    homes = table_files(household.file.path) if household and household.file else []
    if isinstance(source, TableSource):
        return list(map(str, [*table_files(source.path), *homes]))
    if isinstance(source, BlocksSource):
        return [str(block_file(study, source))]
    return list(map(str, [*person_files(study, name).values(), *homes]))


def input_files(study: StudyConfig, name: str) -> list[str]:
    dataset = study.dataset(name)
    lists = [entry.file for entry in dataset.hierarchy] + [entry.file for entry in dataset.areas]
    prior = dataset.prior and (release_folder(dataset.prior) or dataset.prior)
    public = [*lists, dataset.inhabited, prior]
    files = [str(file) for path in public if path for file in table_files(path)]
    return list(dict.fromkeys([*private_files(study, name), *files]))


def is_simulated(study: StudyConfig, name: str) -> bool:
    return isinstance(study.dataset(name).source, SimulatedSource)


def dataset_label(study: StudyConfig, name: str) -> str:
    label = study.dataset(name).label or name
    return f"{label} (simulated)" if is_simulated(study, name) else label


def paper_rows(study: StudyConfig, name: str) -> int | None:
    """The paper's row count, where this is one of the paper's own two datasets."""
    source = study.dataset(name).source
    for paper in (DATASETS["ny19"], DATASETS["us21"]):
        if isinstance(source, AcsSource) and source == AcsSource(
            **paper["source"], base_url=source.base_url
        ):
            return paper["size"]
    return None


def has_header(study: StudyConfig, name: str) -> bool:
    """Whether the dataset is the Census's zip, whose geographic header is a public list."""
    source = study.dataset(name).source
    return isinstance(source, BlocksSource) and is_redistricting_zip(block_file(study, source))


def leaks(dataset: DatasetConfig, has_header: bool = False) -> tuple[str, ...]:
    """What the schema takes from the private data. A release on it is not for publication."""
    source, notes = dataset.source, []
    if dataset.domains == "from_data":
        notes.append(
            "The values, bins and regions were read from the private data and are not protected. "
            "Check them against public sources, then set `domains: public`."
        )
    if isinstance(source, PumsSource) and not (
        dataset.hierarchy or recipes.declared_hierarchy(source)
    ):
        notes.append(
            "The list of PUMAs was read from the person files and is not protected. "
            "Declare `hierarchy` to avoid this."
        )
    if isinstance(source, BlocksSource) and not (dataset.hierarchy or has_header):
        notes.append(
            "The list of blocks was read from the private file and is not protected. To avoid "
            "this, name a public list: `hierarchy: [{column: GEOID, file: FILE}]`."
        )
    return tuple(map(Leak, notes))


def _on_oversize(household: HouseholdConfig, unit: str) -> str:
    """It is the same whether or not any household was too large."""
    limit = household.max_size
    fate = f"cut to its head and the next {limit - 1} in the file"
    holds = "The guarantee is for neighbours of the dataset so defined."
    if unit == "household":
        holds = "Each is treated on its own, so the guarantee holds for it whatever its size."
    return (
        f"Before any mechanism sees the data, any household of more than {limit} people is "
        f"{fate if household.oversize == 'trim' else 'left out'}. {holds}"
    )


def caveats(study: StudyConfig, name: str) -> list[str]:
    """What every guarantee on this dataset leaves unprotected."""
    dataset = study.dataset(name)
    source, notes = dataset.source, list(leaks(dataset, has_header(study, name)))
    if has_header(study, name):
        notes.append(
            "The blocks and their geographies come from the file's geographic header, which is "
            "treated as public."
        )
    if isinstance(source, PumsSource) and (filters := recipes.filters(dataset, source)):
        notes.append(
            f"Filters define the dataset before any mechanism sees it ({'; '.join(filters)}). "
            "The guarantee is for neighbours of the filtered dataset."
        )
    if (household := dataset.household) and household.oversize != "refuse":
        notes.append(_on_oversize(household, dataset.unit))
    if household and household.group_quarters and dataset.unit == "household":
        notes.append("Each person in group quarters is protected alone, as a household of one.")
    if is_simulated(study, name):
        notes.append("The data is simulated.")
    return notes
