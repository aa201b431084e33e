"""`make bench`: each tuned part beside its peer, in one run on one thread."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from popbench.cli import guarded
from popbench.usage import limit_threads

PARTS = (
    "solver",
    "counting",
    "mst",
    "hpd",
    "grid",
    "heatmap",
    "scale",
    "noise",
    "writing",
    "topdown_tables",
    "fusion",
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds acs2024/")
    parser.add_argument("parts", nargs="*", help=f"some of: {' '.join(PARTS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    limit_threads(1)
    from benchmarks.harness import HEADER, lines
    from benchmarks.inputs import describe

    print(describe(arguments.data), HEADER, sep="\n\n", flush=True)
    agrees = True
    for part in arguments.parts or PARTS:
        rows = import_module(f"benchmarks.{part}").run(arguments.data)
        print(*lines(rows), sep="\n", flush=True)
        agrees &= all(row.agrees for row in rows)
    return 0 if agrees else 1


sys.exit(guarded(main))
