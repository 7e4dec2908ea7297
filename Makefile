PYTHON ?= python3
BIN := .venv/bin
# The tests start many processes, and each would otherwise compile TensorFlow's Python again.
unexport PYTHONDONTWRITEBYTECODE
QUICK_TESTS := tests/corpus tests/formats tests/scoring tests/text/test_pipeline.py tests/test_layout.py \
	tests/recipes/test_plan.py tests/training tests/tagging/test_tagger.py

.PHONY: demo test quick lint format

demo: .venv/installed
	@$(BIN)/tfner demo

test: lint
	$(BIN)/pytest -q --numprocesses=2 --dist=loadfile

quick: lint
	$(BIN)/pytest -q --numprocesses=2 --dist=loadfile $(QUICK_TESTS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: .venv/installed-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

.venv/installed: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@
