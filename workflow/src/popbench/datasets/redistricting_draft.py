"""`popbench init` for the Census's P.L. 94-171 zip. The draft holds only public facts."""

import os
import shlex
import textwrap

from popbench.common.wording import counted, listed
from popbench.config.loading import load_config
from popbench.config.writing import yaml_text
from popbench.datasets.redistricting import GEOGRAPHIES, read_header
from popbench.datasets.redistricting_files import is_redistricting_zip
from popbench.datasets.sources import load_population
from popbench.datasets.states import STATE_NAMES
from popbench.errors import PopbenchError
from popbench.io.files import atomic_path

_DECLARED = ("town", "house", "senate")
# The 2020 Census's noise, for adding or removing a person at δ = 1e-10.
_CENSUS_EPSILON = 11.5
_CONFIG = """\
# The redistricting tables of one state. Paths are relative to the working directory.
title: {label}
results_dir: results/{name}
data_dir: .
datasets:
  {name}:
    label: {label}
    # Its features are hispanic, adult and cenrace, the 63 combinations of races.
    # Its regions are county, tract, block_group and block.
    source:
      kind: census_blocks
      {file}
    delta: 1.0e-10
    # Each geography that is listed takes a part of the budget.
    areas:
{areas}
    # The zip does not say publicly where group quarters are, so any block may be given people.
    # If you have a public list of the blocks where anyone can live, name it:
    # inhabited: housing.csv
run:
  datasets: [{name}]
  mechanisms: [fusion, topdown_tables]
  epsilons: [1, {epsilon}]
  seeds: 2
  workloads:
    - name: redistricting
      tables:
        - {{name: total, by: []}}
        - hispanic by cenrace
        - hispanic by adult by cenrace
"""


def write_redistricting_draft(path: str, out: str) -> str:
    """Returns the summary to print."""
    if os.path.exists(path) and not is_redistricting_zip(path):
        raise PopbenchError(
            f"{path} is not a whole P.L. 94-171 zip of the Census, such as ri2010.pl.zip. If it "
            "should be, download it again. If it holds a table of people, give --region COL."
        )
    header = read_header(path)
    name = f"{header.state.lower()}{header.year}"
    held = [column for column in GEOGRAPHIES if column in header.blocks]
    sizes = {column: len(set(header.blocks[column].unique()) - {""}) for column in held}
    declared = [column for column in _DECLARED if column in held]
    others = [column for column in held if column not in declared]
    areas = [
        f"      {'# ' * (column in others)}- column: {column} # {counted(sizes[column], 'area')}"
        for column in (*declared, *others)
    ]
    text = _CONFIG.format(
        name=name,
        label=f"{STATE_NAMES.get(header.state, header.state)} {header.year}",
        file=yaml_text({"file": path}, width=2**30).strip(),
        areas="\n".join(areas),
        epsilon=_CENSUS_EPSILON,
    )
    with atomic_path(out) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
        # Faults in the counts show now, and not at the release.
        load_population(load_config(scratch), name)
    notes = ["Tables: total, hispanic by cenrace, and hispanic by adult by cenrace."]
    if declared:
        notes.append(f"Areas: {listed([f'{column} ({sizes[column]:,})' for column in declared])}.")
    if others:
        notes.append(f"The config also offers {listed(others)}.")
    if header.year > 2010:
        notes.append("These counts already carry the Census's noise, so they are not the truth.")
    config = shlex.quote(out)
    return "\n".join(
        [
            f"Wrote {out}, with the dataset '{name}': {counted(len(header.blocks), 'block')} of "
            "252 cells each.",
            *(textwrap.fill(note, 96) for note in notes),
            "",
            f"To publish: popbench release {config} --mechanism fusion --epsilon {_CENSUS_EPSILON} "
            "--margins --format parquet --out release",
            f"To compare mechanisms: popbench run {config} --cores 2",
        ]
    )
