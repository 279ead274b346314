PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALLED = $(VENV)/.installed
# Test processes already fill the cores, and numba would raise torch's threads again when it starts.
ONE_THREAD = OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1

.PHONY: install test check demo wheel-check benchmarks-check newest-check

install: $(INSTALLED)

# Importing umap compiles its numba code, once, which a plot of embeddings would otherwise wait for.
$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	$(BIN)/python -c "import umap"
	touch $@

test: install
	$(ONE_THREAD) $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile --quiet

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

demo: install
	rm -rf runs/demo
	$(BIN)/bulkrna demo --out runs/demo

wheel-check: install
	PYTHON=$(abspath $(BIN))/python bash .ci/check-wheel

benchmarks-check: install
	$(ONE_THREAD) $(BIN)/python -m pytest benchmarks/test_documented.py --numprocesses auto --maxprocesses 4 --quiet

newest-check:
	$(ONE_THREAD) bash .ci/check-newest
