PYTHON ?= python3
CORES ?= 2
# The folder that holds acs2024/, the real data that the benchmarks run on.
DATA ?= $(or $(POPBENCH_DATA),$(firstword $(wildcard data ../shared/data)),data)
BIN := .venv/bin

.PHONY: setup demo test lint bench graph lock

setup: .venv/installed

.venv/installed: envs/requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
		"popbench needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps --requirement envs/requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

demo: setup
	$(BIN)/popbench demo --cores $(CORES)

test: setup
	$(BIN)/pytest --numprocesses $(CORES) --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: setup
	$(BIN)/python -m benchmarks --data "$(DATA)" $(PARTS)

# Needs Graphviz. The settings bring every rule into the paper's study.
graph: setup
	$(BIN)/snakemake --rulegraph --config 'heatmaps={city: {simulated: {}}}' \
		'run={mechanisms: [topdown_zcdp]}' | dot -Tsvg -Grankdir=LR -o docs/rule_graph.svg

# Needs uv on the PATH.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file envs/requirements.lock
