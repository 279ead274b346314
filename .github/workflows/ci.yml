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
