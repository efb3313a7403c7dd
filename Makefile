PYTHON ?= python3
BIN := .venv/bin
SOURCE_FOLDERS := $(shell find api cli core events explain ingest replay simulate store web -type d ! -name __pycache__)

.PHONY: demo test lint docs benchmark install

demo: .venv/.demo
	@$(BIN)/clew demo

test: .venv/.test
	$(BIN)/pytest -q -n 2

lint: .venv/.lint node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	npm run --silent lint

docs: .venv/.test
	$(BIN)/python docs/generate.py

benchmark: .venv/.test
	$(BIN)/python benchmarks/run.py

install: .venv/.lint

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

# A strict editable install links each file, so a folder that gains one needs a new install.
.venv/.test: EXTRAS := [test]
.venv/.lint: EXTRAS := [test,lint]
.venv/.demo .venv/.test .venv/.lint: pyproject.toml $(SOURCE_FOLDERS) | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.$(EXTRAS)'
	$(BIN)/python -m compileall -q build/__editable__.*
	@touch $@
