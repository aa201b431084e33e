"""Write the generated part of reference.md from the typed models: `make reference`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from popbench.common.result_tables import MEANINGS, RELEASE, RESULT_TABLES, VERDICTS
from popbench.config.base import Section
from popbench.config.dataset import Source
from popbench.config.heatmap import HeatmapConfig
from popbench.config.study import StudyConfig
from popbench.config.table_source import ReadingKeys
from popbench.mechanisms.registry import BUILT_IN, mechanism_class

PAGE = Path(__file__).with_name("reference.md")
START, END = "<!-- `make reference` writes from here. -->", "<!-- It writes up to here. -->"


def current_page() -> str:
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(START)
    parts = [START, "## Config keys", *_keys(StudyConfig, ""), *_options(), *_results(), END]
    return before + "\n\n".join(parts) + rest.partition(END)[2]


def _keys(section: type[Section], path: str) -> Iterator[str]:
    """A section's table, and then those of the sections inside it."""
    fields = section.model_fields
    yield f"### `{path}`" if path else "### The top level"
    flags = {key: field for key, field in fields.items() if _is_flag(section, key)}
    rows = (_key_row(section, key) for key in fields if key not in flags)
    yield _table(("Key", "Default", "Meaning"), rows)
    if flags:
        yield f"`popbench heatmap --help` describes the other keys, as flags: {_settings(flags)}."
    for key, field in fields.items():
        inner = f"{path}.{key}".lstrip(".")
        if field.annotation == Source:
            yield from _sources(inner)
        else:
            for child in _sections_in(field.annotation):
                yield from _keys(child, inner + ".NAME" * (field.default_factory is dict))


def _sources(path: str) -> Iterator[str]:
    """The kinds of source share many keys, so they share one table."""
    kinds: dict[tuple[str, str, str], list[str]] = {}
    for source in get_args(Source):
        for key in source.model_fields:
            if key != "kind":
                kinds.setdefault(_key_row(source, key), []).append(
                    source.model_fields["kind"].default
                )
    yield f"### `{path}`"
    rows = ((key, _names(each), *rest) for (key, *rest), each in kinds.items())
    yield _table(("Key", "For the `kind`", "Default", "Meaning"), rows)


def _sections_in(annotation: Any) -> Iterator[type[Section]]:
    for part in get_args(annotation):
        yield from _sections_in(part)
    if (
        not get_args(annotation)
        and isinstance(annotation, type)
        and issubclass(annotation, Section)
    ):
        yield annotation


def _is_flag(section: type[Section], key: str) -> bool:
    """A map's command describes most of its keys, and a dataset's source has the same pins."""
    is_described = section.model_fields[key].description and key not in ReadingKeys.model_fields
    return section is HeatmapConfig and not is_described


def _key_row(section: type[Section], key: str) -> tuple[str, str, str]:
    field = section.model_fields[key]
    if not field.description:
        raise ValueError(f"{section.__name__}.{key} needs a description.")
    default = _default(field)
    return (
        f"`{key}`",
        f"`{default}`" if default else "required" * field.is_required(),
        field.description,
    )


def _settings(fields: dict[str, FieldInfo]) -> str:
    return _names(f"{key}: {_default(field)}".removesuffix(": ") for key, field in fields.items())


def _default(field: FieldInfo) -> str:
    value = field.get_default(call_default_factory=True)
    if field.is_required() or value in (None, [], {}) or isinstance(value, BaseModel):
        return ""
    text = json.dumps(value, default=lambda section: section.model_dump(exclude_defaults=True))
    return text.replace('"', "")


def _options() -> Iterator[str]:
    yield "## Options of mechanisms"
    yield "These are the options with their defaults. [Methods](methods.md) says what they do."
    rows = ((f"`{name}`", _settings(mechanism_class(name).model_fields)) for name in BUILT_IN)
    yield _table(("Mechanism", "Options"), rows)


def _results() -> Iterator[str]:
    yield "## Result tables"
    yield (
        "These are the CSV files in a study's `tables/`. They hold true counts, so they are as "
        f"confidential as the data. RELEASE stands for the columns {_names(RELEASE)}."
    )
    tables = RESULT_TABLES | VERDICTS
    rows = (
        (f"`{name}`", table.about, _names(table.columns).replace(_names(RELEASE), "RELEASE"))
        for name, table in tables.items()
    )
    yield _table(("Table", "Holds", "Columns"), rows)
    columns = {column for table in tables.values() for column in table.columns}
    if odd := columns ^ {column for key in MEANINGS for column in key.split(", ")}:
        raise ValueError(f"MEANINGS and the result tables differ in {sorted(odd)}.")
    rows_of_columns = ((_names(key.split(", ")), text) for key, text in MEANINGS.items())
    yield _table(("Columns", "Meaning"), rows_of_columns)


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
