PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/ready

# Only from make's command line: shells export ENV and SECONDS with other meanings.
flag = $(if $(filter command line,$(origin $(1))),$(2) "$($(1))")

.PHONY: train test test-ecosystem benchmark lint format

train: $(READY)
	$(BIN)/tcvrp train $(strip $(call flag,ENV,--env) $(call flag,SECONDS,--seconds) \
		$(call flag,OUT,--out) $(call flag,SEED,--seed) $(call flag,ALGO,--algo) \
		$(call flag,POLICY,--policy) $(ARGS))

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto $(ARGS)

test-ecosystem: .venv-ecosystem/ready
	OMP_NUM_THREADS=1 .venv-ecosystem/bin/pytest -q -m ecosystem tests/test_examples.py

benchmark: $(READY)
	$(BIN)/python -m experiments.paper $(strip $(call flag,SECONDS,--seconds) \
		$(call flag,OUT,--out) $(call flag,FOLDER,--folder) $(ARGS))

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(READY)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

# Only another Python clears it, since users install their own packages there.
$(READY): pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv $(if $(filter .python-version,$?),--clear) .venv
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@

# RLlib pins an older Gymnasium, so it gets an environment of its own.
.venv-ecosystem/ready: pyproject.toml
	$(PYTHON) -m venv --clear .venv-ecosystem
	.venv-ecosystem/bin/pip install -q torch==2.13.0
	.venv-ecosystem/bin/pip install -q -e ".[ecosystem]" pytest
	touch $@
