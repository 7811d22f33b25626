PYTHON ?= python3
BIN := .venv/bin

.PHONY: test browser lint demo bench gpu

test: lint browser
	$(BIN)/pytest -n 2 -q

# The HTML reports are tested in Chromium. Only root on Debian can install it unasked.
browser:
	command -v chromium >/dev/null || test "$$(id -u)" != 0 \
		|| (apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium >/dev/null)

lint: .venv/with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: .venv/with-models
	$(BIN)/kullback models HuggingFaceTB/SmolLM2-135M HuggingFaceTB/SmolLM2-135M-Instruct

bench: .venv/with-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(AREAS)

gpu: .venv/with-bench
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'PyTorch sees no CUDA GPU'"
	$(BIN)/pytest -q tests/gpu
	$(BIN)/python -m benchmarks.gpu

.venv/with-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0 --editable ".[$*]"
	touch $@
