PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NOTEBOOKS ?= notebooks/*.ipynb

.PHONY: demo test lowest lint docs notebooks bench which-solver campaign clean

demo: $(VENV)/.base
	$(BIN)/qpsvm compare

test: lint
	$(BIN)/pytest -q -n 2

# The tests, in a venv of their own, at the oldest versions that pyproject.toml allows.
lowest:
	$(PYTHON) -m venv --clear build/lowest
	sed -n 's/^ *"\([a-z0-9-]*\)>=\([0-9.]*\)",$$/\1==\2/p' pyproject.toml > build/lowest/pins.txt
	build/lowest/bin/pip install --quiet --constraint build/lowest/pins.txt --editable ".[dev]"
	build/lowest/bin/pytest -q -n 2

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A fresh build, since Sphinx checks only the links of the pages that it reads again.
docs: $(VENV)/.docs
	rm -rf build/site build/doctrees
	$(BIN)/sphinx-build --quiet --fail-on-warning -c docs -d build/doctrees . build/site
	cp build/site/README.html build/site/index.html

# JUPYTER_PATH puts the venv's own kernel ahead of any other that is named python3.
notebooks: $(VENV)/.dev
	JUPYTER_PATH=$(VENV)/share/jupyter $(BIN)/python -m nbconvert --execute --inplace \
		--ExecutePreprocessor.record_timing=False $(NOTEBOOKS)

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(SUITES)

which-solver: $(VENV)/.solvers
	$(BIN)/python -m examples.which_solver

campaign: $(VENV)/.dev
	$(BIN)/python tests/campaign.py
	$(BIN)/python tests/large_campaign.py
	$(BIN)/python tests/model_campaign.py

clean:
	rm -rf $(VENV) build dist *.egg-info

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.solvers: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[bench,qpsolvers]"
	touch $@

$(VENV)/.dev $(VENV)/.bench $(VENV)/.docs: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
