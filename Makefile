PYTHON ?= python3
STICKERPROOF_REAL_DATA ?= ../shared
BIN := .venv/bin

.PHONY: install demo test bench weights lock

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/stickerproof demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

# The peers need torchvision, which does not import beside every build of PyTorch.
.venv-peers/installed: benchmarks/peers.txt
	test -x .venv-peers/bin/python || $(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement benchmarks/peers.txt
	touch $@

bench: install .venv-peers/installed
	STICKERPROOF_REAL_DATA="$(abspath $(STICKERPROOF_REAL_DATA))" $(BIN)/python -m benchmarks $(SECTIONS)

weights: install
	$(BIN)/python scripts/build_bundled.py

lock:
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements.lock
