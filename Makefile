PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSIDE_IMAGES := $(shell find src/fairstep/worker src/fairstep/workloads -name '*.py')

# Each job prints its output in one piece, where this make can do that.
SIDE_BY_SIDE := --jobs=3 $(if $(filter output-sync,$(.FEATURES)),--output-sync)
ON_ALL_CORES := --numprocesses=logical --dist=worksteal
ON_A_CORE_EACH := --numprocesses=auto --maxprocesses=4 --dist=loadgroup --core-each

# pip is told to compile nothing, since most of what it installs is never imported. Python then keeps what it compiles.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: report gpu-check test quick simulated-tests torch-tests real-tests slow images lint setup
.PHONY: one-core-tests whole-machine-tests

# Measure the default suite on this machine, and write results/report.html and results/report.pdf.
report: setup
	$(BIN)/snakemake --profile laptop

# Pack the suite that tries every GPU path. On the GPU's machine: python3 gpu-check/measure.py --out runs
gpu-check: setup
	$(BIN)/fairstep pack --suite gpu-check --out gpu-check

# All but the slow tests. The real ones measure, so nothing runs beside them or torch's, whose threads crawl on a shared core.
test: $(VENV)/.dev
	$(MAKE) $(SIDE_BY_SIDE) images lint simulated-tests
	$(MAKE) torch-tests
	$(MAKE) real-tests

# For use while editing. It starts no worker and downloads nothing.
quick: $(VENV)/.dev
	$(BIN)/pytest -q $(ON_ALL_CORES) -m "not real and not long"

simulated-tests: $(VENV)/.dev
	$(BIN)/pytest -q $(ON_ALL_CORES) -m "not real"

torch-tests: $(VENV)/.dev
	$(BIN)/pytest -v tests/*/with_torch

real-tests:
	$(MAKE) one-core-tests
	$(MAKE) whole-machine-tests

one-core-tests: $(VENV)/.dev
	$(BIN)/pytest $(ON_A_CORE_EACH) -m "one_core and not slow" --durations=20

whole-machine-tests: $(VENV)/.dev
	$(BIN)/pytest -m "real and not one_core and not slow" --durations=20

slow: $(VENV)/.dev
	$(BIN)/pytest -m slow

images: $(VENV)/.dev
	$(BIN)/python tests/support/images.py

# The code that imports torch is checked against the torch that it runs with: the locked one.
lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy --strict src
	$(BIN)/mypy --strict --follow-imports=silent --python-version 3.13 --python-executable "$$($(BIN)/python tests/support/locked_python.py)" $(INSIDE_IMAGES)
	$(BIN)/snakemake --profile laptop --lint

setup: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Fairstep needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[dev]'
	@touch $@
