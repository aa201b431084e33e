PYTHON ?= python3
CORES ?= 2
# The folder that holds acs2024/, the real data that the benchmarks run on.
DATA ?= $(or $(POPBENCH_DATA),$(firstword $(wildcard data ../shared/data)),data)
BIN := .venv/bin

.PHONY: setup demo test lint bench graph reference lock reference-slice

# pip would compile every file on one core, the packages' own tests too.
INSTALL := $(BIN)/pip install --quiet --no-deps --no-compile
COMPILE := $(BIN)/python -m compileall -qq -j $(CORES) -x '/tests/' .venv/lib workflow/src

setup: .venv/installed

# What the demo and a release need. The full set-up adds to it.
.venv/installed-core: envs/core.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
		"popbench needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(INSTALL) --requirement envs/core.lock
	$(INSTALL) --no-build-isolation --editable .
	-$(COMPILE)
	touch $@

.venv/installed: .venv/installed-core envs/requirements.lock
	$(INSTALL) --requirement envs/requirements.lock
	-$(COMPILE)
	touch $@

demo: .venv/installed-core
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

# Without acs2024/ under DATA, it downloads the Census's files.
reference-slice: .venv/installed-core
	$(BIN)/popbench run reference_slice --cores $(CORES) --until tables --config data_dir="$(DATA)"
	$(BIN)/python -m benchmarks.reference results/reference_slice

reference: .venv/installed-core
	$(BIN)/python docs/generate_reference.py

LOCK := uv pip compile pyproject.toml --universal --python-version 3.11 \
	--no-header --no-annotate --quiet

# Needs uv on the PATH.
lock:
	$(LOCK) --all-extras --output-file envs/requirements.lock
	$(LOCK) --extra editable --constraints envs/requirements.lock \
		--excludes envs/not_in_core.txt --output-file envs/core.lock
