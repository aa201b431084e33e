"""A release from a DataFrame and a dict, on the path that the command takes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from popbench.config.messages import validated
from popbench.config.study import StudyConfig
from popbench.errors import PopbenchError
from popbench.release.publication import Publication
from popbench.release.request import Request, make_publication

_NAME = "data"


def publish(
    people: pd.DataFrame,
    config: Mapping[str, Any],
    *,
    epsilon: float,
    mechanism: str = "fusion",
    margins: bool = False,
    seed: int | None = None,
    cores: int = 1,
    allow_no_guarantee: bool = False,
) -> Publication:
    """Make one private release of `people`. No file is written until its `save` is called.

    `config` holds a dataset's keys, such as `hierarchy` and `features`, and the list `tables`.
    It may also hold `mechanisms`, with options as in a study.
    """
    if not isinstance(people, pd.DataFrame) or not isinstance(config, Mapping):
        raise PopbenchError("publish needs a pandas DataFrame, then a dict that describes it.")
    dataset = _plain(config)
    tables, mechanisms = dataset.pop("tables", None), dataset.pop("mechanisms", {})
    if not tables:
        raise PopbenchError('The config has no `tables`. List some, such as ["age by sex"].')
    source = dataset.get("source")
    given = source if isinstance(source, dict) else {}
    dataset["source"] = {**given, "kind": "table", "path": "the DataFrame"}
    run = {
        "datasets": [_NAME],
        "mechanisms": [mechanism],
        "workloads": [{"name": "tables", "tables": tables}],
    }
    study = validated(
        StudyConfig, {"run": run, "mechanisms": mechanisms, "datasets": {_NAME: dataset}}
    )
    request = Request(
        _NAME,
        mechanism,
        float(epsilon),
        seed,
        allow_no_guarantee=allow_no_guarantee,
        margins=margins,
        cores=cores,
    )
    return make_publication(study, request, None, people)


def _plain(value: Any) -> Any:
    """A copy made of what a config file can hold, so that a range or an array is a list."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return _plain(sorted(value, key=str))
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [_plain(item) for item in value]
    if hasattr(value, "__fspath__"):
        return str(value)
    return value.item() if isinstance(value, np.generic) else value
