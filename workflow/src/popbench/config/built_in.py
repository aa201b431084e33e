"""Datasets that a config can name without defining them."""

from typing import Any

# The 2024 extract has these 45 files: CA, FL, IL, MN, TX and WA are absent.
STATES_2024 = (  # noqa: SIM905
    "AL AK AZ AR CO CT DE DC GA HI ID IN IA KS KY LA ME MD MA MI MS MO MT NE NV NH NJ NM NY NC "
    "ND OH OK OR PA RI SC SD TN UT VT VA WV WI WY"
).split()

_EXTRACT = {"kind": "acs_parquet", "year": 2024}

DATASETS: dict[str, dict[str, Any]] = {
    "ny19": {"label": "NY19", "size": 197_512, "source": {"kind": "acs", "year": 2019}},
    "us21": {
        "label": "US21",
        "size": 212_900,
        "source": {"kind": "acs", "recipe": "coverage", "year": 2021},
    },
    "ny24": {"label": "New York 2024", "size": 210_000, "source": _EXTRACT},
    "us24": {
        "label": "US 2024",
        "size": 160_000,
        "source": {
            **_EXTRACT,
            "recipe": "coverage",
            "states": STATES_2024,
            "without": ["MIG", "ANC"],
        },
    },
    "all24": {
        "label": "All people 2024",
        "size": 2_250_000,
        "source": {**_EXTRACT, "recipe": "nation", "states": STATES_2024},
    },
    "ri10": {
        "label": "Rhode Island 2010",
        "size": 1_050_000,
        "delta": 1e-10,
        "source": {"kind": "census_blocks", "cells": 16},
    },
    "sim_state": {
        "label": "One state",
        "size": 30_000,
        "source": {"kind": "simulated", "people_per_state": 30_000},
    },
    "sim_country": {
        "label": "A country",
        "size": 25_000,
        "source": {
            "kind": "simulated",
            "recipe": "coverage",
            "year": 2021,
            "people_per_state": 1_500,
        },
    },
}
