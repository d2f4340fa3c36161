PYTHON ?= python3.11
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
# On Linux, PyPI's torch is a CUDA build of several GB. For the CPU build, point PIP_EXTRA_INDEX_URL at PyTorch's index.

.PHONY: demo test lint test-stack test-wheel

demo: $(VENV)/installed
	$(BIN)/stresswatch demo --no-serve

test: $(VENV)/installed-dev
	OMP_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-stack: $(VENV)/installed-dev
	PYTHON=$(PYTHON) bash tests/stack/install.sh .tools
	STACK_TOOLS=.tools $(BIN)/pytest tests/stack

test-wheel: $(VENV)/installed-dev
	PYTHON=$(BIN)/python bash .ci/wheel

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[train,dev]'
	touch $@
