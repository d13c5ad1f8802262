PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint soak bench

demo: $(VENV)/.installed
	$(BIN)/pondwatch demo

test: $(VENV)/.installed-dev
	@sh tests/install-programs.sh || echo "Tests that need a missing program will skip."
	$(BIN)/pytest --numprocesses 3 --dist worksteal

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: $(VENV)/.installed-dev
	PONDWATCH_SOAK_KILLS=200 $(BIN)/pytest --timeout 0 -s tests/scenarios/test_soak.py

bench: $(VENV)/.installed-dev
	$(BIN)/python -m tests.benchmarks.ingest

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ $(VENV)/.installed
