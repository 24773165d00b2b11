# Needs only Python and make: uv goes into .tools, and the locked packages into .venv.
PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
UV := .tools/$(BIN)/uv
RUN := $(UV) run --frozen --no-default-groups

.PHONY: demo test lint examples

demo: $(UV)
	$(RUN) somlvq demo demo

test: $(UV)
	$(RUN) --group test pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(UV)
	$(RUN) --group dev ruff check
	$(RUN) --group dev ruff format --check
	$(RUN) --group dev mypy
	$(RUN) --group dev lint-imports
	$(RUN) --group dev python docs/write_api.py --check

examples: $(UV)
	$(RUN) --group dev python docs/run_examples.py
	$(RUN) --group dev python notebooks/run.py

$(UV):
	$(PYTHON) -m venv .tools
	.tools/$(BIN)/python -m pip install --quiet uv
