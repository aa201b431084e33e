"""From a file to a config that is known to load it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from popbench.config.loading import load_config
from popbench.config.table_source import TableSource
from popbench.datasets.drafting.config_text import config_text
from popbench.datasets.drafting.dataset import draft_dataset
from popbench.datasets.drafting.draft import Choices, Draft
from popbench.datasets.drafting.summary import summary
from popbench.datasets.sources import load_population
from popbench.errors import PopbenchError
from popbench.io.columns import choose_columns
from popbench.io.files import atomic_path
from popbench.io.tables import infer_pins
from popbench.io.tables import read_table


def write_draft(path: str, choices: Choices, given_pins: dict[str, Any], out: str | Path) -> str:
    """Returns the summary to print."""
    draft = _draft(path, choices, given_pins)
    with atomic_path(out) as scratch:
        scratch.write_text(config_text(draft), encoding="utf-8", newline="\n")
        # Faults that would stop the run, such as a household in two regions, show now.
        people = len(load_population(load_config(scratch), draft.name))
    return summary(draft, people, str(out))


def _draft(path: str, choices: Choices, given_pins: dict[str, Any]) -> Draft:
    roles = [*choices.regions, choices.household, choices.count, choices.weight, *choices.features]
    named = [name for name in roles if name is not None]
    found = infer_pins(path, named, **given_pins)
    pins = replace(TableSource(path=path, **found).pins, use="draft")
    table = read_table(path, optional=named, pins=pins)
    positions = choose_columns(list(table), named, (), path)
    if len(set(positions.values())) < len(named):
        raise PopbenchError(
            "One column is named twice among --region, --household, --count, --weight and "
            "--feature. Keep one."
        )
    header: dict[Any, str] = {name: table.columns[place] for name, place in positions.items()}
    choices = replace(
        choices,
        regions=[header[name] for name in choices.regions],
        features=[header[name] for name in choices.features],
        household=header.get(choices.household),
        count=header.get(choices.count),
        weight=header.get(choices.weight),
    )
    count = {"count": choices.count} if choices.count else {}
    return draft_dataset(table, {"path": path, **count, **found}, choices)
