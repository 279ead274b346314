name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      # The CPU build of torch, which saves several GB of CUDA libraries in each environment.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # Both go on the PATH. The last is `python3`, and `make newest-check` finds the other.
          python-version: |
            3.x
            3.11
      - run: bash .ci/run

  # These have not yet been run. They load XGBoost and torch in one process, which is reported to crash on macOS.
  smoke:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - if: runner.os == 'macOS'
        run: brew install libomp
      - run: pip install .
      - run: bulkrna demo --out demo
      - run: bulkrna evaluate demo/cohort.h5ad --target age --methods mlp,xgboost,tabpfn --weights bundled --out both
      - run: bulkrna fit demo/cohort.h5ad --target age --weights bundled --out clock.model
      - run: bulkrna predict clock.model demo/corpus.h5ad --out predictions.csv
      - run: bulkrna train fit --config configs/pfn.yaml --trainer.max_steps 2 --data.validation_batches 2
