"""`popbench heatmap`: score and draw a private map."""

import argparse
import re
from pathlib import Path
from typing import Any

from popbench.config.dataset import TotalBudgetConfig
from popbench.config.heatmap import HeatmapConfig
from popbench.config.messages import validated
from popbench.errors import PopbenchError

# Each key of HeatmapConfig: its placeholder ("" for a switch, "…" for a list) and its help.
_OPTIONS = {
    "named cells": {
        "cell": ("COL", "the column of cell names"),
        "count": ("COL", "the column of counts; without it, each row counts once"),
        "adjacency": ("PAIRS.csv", "two columns of cell names that are neighbours"),
        "shapes": ("FILE.geojson", "the cells' polygons, which also give the neighbours"),
        "shape_id": ("PROPERTY", "the property that names a shape (default: its id)"),
        "cell_list": ("CELLS.csv", "a public list of all cells, in a column named as --cell"),
    },
    "points": {
        "points": ("", "bin points into H3 hexagons"),
        "lat": ("COL", "the column of latitudes"),
        "lon": ("COL", "the column of longitudes"),
        "bounds": ("DEGREES…", "west south east north, from public knowledge (default: the globe)"),
        "resolution": ("R", "0 to 15 (default: the finest with about 10,000 hexagons or fewer)"),
    },
    "people and periods": {
        "person": ("COL", "protect each person, not each row"),
        "max_per_person": ("N", "the most that one person adds in a period"),
        "counts_people": ("", "or declare that nobody is counted twice in a period"),
        "period": ("COL", "release one map for each period"),
        "periods": ("NAME…", "the periods, in order"),
        "period_edges": ("DATE…", "or dates that bound them, as 2024-01-01"),
        "date_format": ("FORMAT", "how the table writes dates, such as %%m/%%d/%%Y"),
        "window": ("N", "the periods in a rolling mean"),
    },
    "how TABLE is written (its rows never decide this)": {
        "sheet": ("NAME", "the sheet of a workbook"),
        "encoding": ("NAME", "such as cp1252"),
        "separator": ("MARK", "such as ';' or tab"),
        "decimal": ("MARK", "'.' or ','"),
        "header_line": ("N", "the line that names the columns"),
        "multiline": ("", "quoted cells may run over several lines"),
        "row_names": ("", "each row starts with a name that the header lacks, as R writes"),
    },
    "rendering": {
        "smoothing": ("W", "the weight of a cell's neighbours"),
        "radius": ("N", "how many steps away a neighbour can be"),
        "floor": ("COUNT", "cells below this show as no data"),
        "bands": ("N", "the number of colours"),
        "legend": ("EDGE…", "fixed edges between the colours"),
        "baseline": ("TABLE.csv", "or a public table of counts to fit them to"),
        "previous": ("DIR", "or an earlier release: keep its legend and add up ε"),
    },
    "scoring": {
        "epsilons": ("E…", "the values of ε to score"),
        "top_k": ("K…", "the lengths of hotspot lists"),
        "draws": ("N", "trial releases at each ε"),
        "targets": ("METRIC=LEAST…", "what the map must reach, as top_10=0.9 band=0.8"),
        "target_cost": ("noise|total", "the comparison that the targets are for"),
        "focus": ("E", "the ε of pictures and sweeps (default: --publish, or the middle ε)"),
        "sweeps": ("", "skip the sweeps that are not named below"),
        "sweep_resolution": ("R…", "resolutions to try"),
        "sweep_floor": ("COUNT…", "floors to try"),
        "sweep_smoothing": ("W…", "smoothing weights to try"),
        "sweep_radius": ("N…", "radii to try"),
        "sweep_bands": ("N…", "numbers of bands to try"),
    },
    "publishing": {
        "publish": ("E", "spend this ε, in each period, on a map in DIR/release"),
        "rolling": ("", "publish the rolling mean"),
    },
}
_KEYS = [key for options in _OPTIONS.values() for key in options]
_RENAMED = {"epsilons": "--epsilon", "targets": "--target", "sweeps": "--no-sweeps"}


def _flag(key: str) -> str:
    return _RENAMED.get(key, "--" + key.replace("_", "-"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "popbench heatmap TABLE (--cell COL | --points) --epsilon E [E ...] --out DIR"
    parser.add_argument("table", metavar="TABLE", help="the private file of cells or points")
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder for the results")
    parser.add_argument("--label", metavar="TEXT", help="the map's title")
    parser.add_argument(
        "--seed", type=int, metavar="S", help="seed all noise; the map is then not for publication"
    )
    parser.add_argument(
        "--total-budget",
        nargs=2,
        metavar=("E", "FILE"),
        help="charge the published map to the account in FILE, which tables may share, and keep "
        "all of its releases within E",
    )
    for heading, options in _OPTIONS.items():
        group = parser.add_argument_group(heading)
        for key, (placeholder, text) in options.items():
            default = HeatmapConfig.model_fields[key].default
            how: dict[str, Any] = {"metavar": placeholder.rstrip("…")}
            if not placeholder and default is None:
                how = {"action": argparse.BooleanOptionalAction}
            elif not placeholder:
                how = {"action": "store_const", "const": not default}
            elif isinstance(default, int | float | str | list):
                shown = default if isinstance(default, list) else [default]
                text += f" (default: {' '.join(map(str, shown))})"
            if placeholder.endswith("…"):
                how |= {"nargs": 4} if key == "bounds" else {"nargs": "+", "action": "extend"}
            group.add_argument(_flag(key), dest=key, help=text, **how)


def main(arguments: argparse.Namespace) -> None:
    given = {key: getattr(arguments, key) for key in ("table", "label", *_KEYS)}
    given = {key: value for key, value in given.items() if value is not None}
    if "targets" in given:
        if not all("=" in target for target in given["targets"]):
            raise PopbenchError("Write each --target as METRIC=LEAST, such as top_10=0.9.")
        given["targets"] = dict(target.split("=", 1) for target in given["targets"])
    out = Path(arguments.out)
    try:
        config = validated(HeatmapConfig, given)
        total = _total_budget(*arguments.total_budget) if arguments.total_budget else None

        from popbench.heatmaps.outputs import write_heatmap

        said = write_heatmap(config, config.label or "Private heatmap", arguments.seed, out, total)
    except PopbenchError as error:
        raise PopbenchError(_with_flags(str(error))) from None
    print(*said, sep="\n")
    print(f"\nScores and pictures are in {out}. They are as confidential as the data.")
    if not config.publish:
        print("For a map that can be published, add --publish E.")
    elif arguments.seed is None:
        print(f"The map for publication, and its guarantee, are in {out / 'release'}.")
    else:
        print(f"The map in {out / 'release'} is seeded, so it is not for publication.")


def _total_budget(epsilon: str, file: str) -> TotalBudgetConfig:
    return validated(TotalBudgetConfig, {"epsilon": epsilon, "file": file}, prefix="--total-budget")


def _pin(advice: re.Match[str]) -> str:
    flag, value = _flag(advice[1]), advice[2]
    return "add " + {"true": flag, "false": f"--no-{flag[2:]}"}.get(value, f"{flag} {value}")


def _with_flags(message: str) -> str:
    """The library's messages name config keys; here they are flags."""
    keys = "|".join([*_KEYS, "total_budget"])
    message = re.sub(rf"set `({keys}): (.*?)` beside the file's path in the config", _pin, message)
    message = re.sub(rf"`({keys})`", lambda found: _flag(found[1]), message)
    return re.sub(rf"(?m)^({keys})(\.\d+)?: (?=Input|List)", lambda f: f"{_flag(f[1])}: ", message)
