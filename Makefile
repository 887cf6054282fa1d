PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSIDE_IMAGES := $(shell find src/fairstep/worker src/fairstep/workloads -name '*.py')

.PHONY: report gpu-check test quick slow images lint setup

# Measure the default suite on this machine, and write results/report.html and results/report.pdf.
report: setup
	$(BIN)/snakemake --profile laptop

# Pack the suite that tries every GPU path. On the GPU's machine: python3 gpu-check/measure.py --out runs
gpu-check: setup
	$(BIN)/fairstep pack --suite gpu-check --out gpu-check

# Tests that start real workers run alone. All that comes before them can share the machine.
test: $(VENV)/.dev
	$(MAKE) --jobs=3 images lint quick
	$(BIN)/pytest -m "real and not slow"

slow: $(VENV)/.dev
	$(BIN)/pytest -m slow

quick: $(VENV)/.dev
	$(BIN)/pytest -q -m "not real"

images: $(VENV)/.dev
	$(BIN)/python tests/images.py

# The code that imports torch is checked against the torch that it runs with: the locked one.
lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy --strict src
	$(BIN)/mypy --strict --follow-imports=silent --python-version 3.13 --python-executable "$$($(BIN)/python tests/locked_python.py)" $(INSIDE_IMAGES)
	$(BIN)/snakemake --profile laptop --lint

setup: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Fairstep needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@
