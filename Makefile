PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint install constraints kafka

## Load the synthetic week into ./.toolwitness-demo, and host the review pages on it until Ctrl-C.
demo: $(INSTALLED)
	$(BIN)/toolwitness demo --serve

## Everything that CI checks.
test: lint
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

## Run Apache Kafka on 127.0.0.1:9092 until Ctrl-C. It needs Java 17 and Maven.
kafka:
	$(PYTHON) infra/kafka/broker.py

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "toolwitness needs Python 3.11 or newer: make PYTHON=/path/to/python")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q pipeline
	touch $@

## Pin the versions that .venv holds now.
constraints:
	$(BIN)/python -m pip list --format=freeze --exclude-editable --exclude pip --exclude setuptools --exclude uv > constraints.txt
