#!/usr/bin/env bash
# Snakemake runs this once in the new environment. The rules set POPBENCH_ROOT.
set -euo pipefail
if [ ! -f "$POPBENCH_ROOT/pyproject.toml" ]; then
    echo "popbench: --sdm conda needs a checkout of popbench. Drop it, or run from one." >&2
    exit 1
fi
python -m pip install --quiet --no-deps --requirement "$POPBENCH_ROOT/envs/requirements.lock"
python -m pip install --quiet --no-deps --no-build-isolation --editable "$POPBENCH_ROOT"
