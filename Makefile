PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: drive test lint

drive: $(VENV)/.installed
	$(BIN)/steerwatch drive roundabout

test: $(VENV)/.test-installed
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(VENV)/.test-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/basedpyright --pythonpath $(BIN)/python

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

$(VENV)/.test-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[test]"
	touch $@ $(VENV)/.installed
