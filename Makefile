PYTHON ?= python$(shell cat .python-version)
STICKERPROOF_REAL_DATA ?= ../shared
# `make test PYTHON=python3.15` has an environment of its own, .venv-python3.15.
VENV := .venv$(if $(filter command,$(origin PYTHON)),-$(notdir $(PYTHON)))
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip
LOWEST := .venv-lowest

.PHONY: install demo test lint pytest test-lowest bench results weights lock

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml requirements.lock
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(PIP) install --quiet --constraint requirements.lock --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/stickerproof demo

test: lint pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Small tensors keep two workers busier than two threads.
pytest: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 $(TESTS)

# Each "name>=version" in pyproject.toml becomes name==version, so a bound that cannot be installed fails too.
$(LOWEST)/installed: pyproject.toml
	test -x $(LOWEST)/bin/python || $(PYTHON) -m venv $(LOWEST)
	grep -oE '"[A-Za-z][^"]*>=[0-9.]+' pyproject.toml | sed -E 's/"//; s/\[.*\]//; s/>=/==/' > $(LOWEST)/bounds.txt
	$(LOWEST)/bin/python -m pip install --quiet --constraint $(LOWEST)/bounds.txt --editable ".[dev]"
	touch $@

test-lowest: $(LOWEST)/installed
	OMP_NUM_THREADS=1 $(LOWEST)/bin/python -m pytest -n 2 $(TESTS)

# The peers need torchvision, which does not import beside every build of PyTorch.
.venv-peers/installed: benchmarks/peers.txt
	test -x .venv-peers/bin/python || $(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement benchmarks/peers.txt
	touch $@

bench: install .venv-peers/installed
	STICKERPROOF_REAL_DATA="$(abspath $(STICKERPROOF_REAL_DATA))" $(BIN)/python -m benchmarks $(SECTIONS)

# Hours of work, which resume. With `make -j2 results`, two runs go side by side.
results: install
	mkdir -p .bench/results
	PATH="$(abspath $(BIN)):$$PATH" PYTHONPATH="$(CURDIR)" $(MAKE) -C .bench/results -f "$(CURDIR)/benchmarks/results.mk" \
	  ROOT="$(CURDIR)" STICKERPROOF_REAL_DATA="$(abspath $(STICKERPROOF_REAL_DATA))"

weights: install
	$(BIN)/python scripts/build_bundled.py

lock:
	$(PIP) freeze --exclude-editable | sed 's/+cpu$$//' > requirements.lock
