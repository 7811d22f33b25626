PYTHON ?= python3
BIN := .venv/bin

.PHONY: test lint demo bench

test: lint
	$(BIN)/pytest -n 2 -q

lint: .venv/with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: .venv/with-models
	$(BIN)/kullback models HuggingFaceTB/SmolLM2-135M HuggingFaceTB/SmolLM2-135M-Instruct

bench: .venv/with-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks

.venv/with-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0 --editable ".[$*]"
	touch $@
