# Each target makes its own environment in .venv. Needs Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-model check bench

demo: .venv/.runs
	$(BIN)/blindpane demo

test: .venv/.develops
	$(BIN)/pytest -n auto --maxprocesses 4

# Needs llama.cpp and a model file: see CONTRIBUTING.md.
test-model: .venv/.develops
	BLINDPANE_TEST_MODEL=1 $(BIN)/pytest tests/core/judges/test_real_model.py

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
