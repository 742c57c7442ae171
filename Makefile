PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
COMPILED := setup.py $(wildcard csrc/*) $(shell find src -name '*.pyx' -o -name '*.pxd')
BUILD_NEEDS := import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"])

.PHONY: demo test lint bench clean

demo: $(VENV)/built $(VENV)/extra-formula $(VENV)/extra-plot
	$(BIN)/python examples/demo.py

test: $(VENV)/built $(VENV)/extra-test
	$(BIN)/python -m pytest

lint: $(VENV)/extra-test $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint src tests
	$(BIN)/mypy

bench: $(VENV)/built $(VENV)/extra-bench
	mkdir -p build
	$(BIN)/python -m pytest bench -W default --benchmark-json=build/bench.json
	$(BIN)/python -m bench.report build/bench.json

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) --upgrade $$($(BIN)/python -c '$(BUILD_NEEDS)')
	$(PIP) --no-build-isolation --editable .
	touch $@ $(VENV)/built

$(VENV)/built: $(COMPILED) | $(VENV)/installed
	@test -z "$$(find $(COMPILED) -newer $@)" || $(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

# The checkout is installed by now, so this adds only what the extra needs.
$(VENV)/extra-%: $(VENV)/installed
	$(PIP) 'fastreg-native[$*]'
	touch $@

clean:
	rm -rf build dist $(VENV) src/*.egg-info
	find src -name '*.so' -delete
