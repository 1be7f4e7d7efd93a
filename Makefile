# Each target makes its own environment in .venv. Needs Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check bench

demo: .venv/.runs
	$(BIN)/blindpane demo

test: .venv/.develops
	$(BIN)/pytest -n auto --maxprocesses 4

check: test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.develops
	$(BIN)/python benchmarks/run.py

.venv/.runs: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.develops: .venv/.runs
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
