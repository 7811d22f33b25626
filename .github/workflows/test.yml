name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  make:
    strategy:
      fail-fast: false
      matrix:
        target: [test, docs]
    runs-on: ubuntu-latest
    timeout-minutes: 40
    env:
      PIP_NO_CACHE_DIR: "1" # PyTorch with CUDA takes much of a runner's disk even once
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      # With that variable Typer colours its help even in a pipe, and tests read the help.
      - run: env -u GITHUB_ACTIONS make ${{ matrix.target }}
