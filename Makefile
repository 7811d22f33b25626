PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin

.PHONY: test browser lint demo docs installs bench gpu

# The core's tests compile hundreds of kernels, which is much quicker without the optimiser.
test: lint browser
	NUMBA_OPT=0 NUMBA_CACHE_DIR=build/unoptimised $(BIN)/pytest -n 2 -q tests/core
	$(BIN)/pytest -n 2 -q --ignore tests/core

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

# The site has the repository's layout, so one link serves both it and GitHub.
docs: .venv/with-docs
	rm -rf build/source build/site && mkdir -p build/source
	cp -R CHANGELOG.md CONTRIBUTING.md LICENSE docs examples build/source
	cat README.md docs/index.md > build/source/index.md
	$(BIN)/python docs/reference.py build/source/reference
	$(BIN)/sphinx-build --quiet --fail-on-warning -c docs -d build/source/.cache build/source build/site

installs:
	uvx --python $(PYTHON) pytest --noconftest --verbose tests/installs.py -k "$(ONLY)"

bench: .venv/with-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(AREAS)

gpu: .venv/with-bench
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'PyTorch sees no CUDA GPU'"
	$(BIN)/pytest -q tests/gpu
	$(BIN)/python -m benchmarks.gpu

# The tests' PyTorch has no build for Python 3.15, which gets the newest one instead.
.venv/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet "torch==2.13.0; python_version < '3.15'" --editable ".[$*]"
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c "import sys; sys.version_info < (3, 14) and sys.exit('name Python 3.14 or later: make PYTHON=...')"
	$(PYTHON) -m venv .venv
