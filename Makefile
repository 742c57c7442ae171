PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
COMPILED := setup.py $(wildcard csrc/*) $(shell find src -name '*.pyx' -o -name '*.pxd')
BUILD_NEEDS := import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"])
THEIR_MODULES := base ridge coordinate_descent sparse_coordinate_descent logistic huber ransac theil_sen common
THEIR_TESTS := $(THEIR_MODULES:%=sklearn.linear_model.tests.test_%) sklearn.tests.test_kernel_ridge \
	sklearn.linear_model._glm.tests.test_glm sklearn.preprocessing.tests.test_polynomial

.PHONY: demo test lint bench docs compatibility sanitize leaks aarch64 clean

demo: $(VENV)/built $(VENV)/extra-formula $(VENV)/extra-plot
	$(BIN)/python examples/demo.py

test: $(VENV)/built $(VENV)/extra-test
	$(BIN)/python -m pytest $(TESTS)

lint: $(VENV)/extra-test $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint src tests  # it looks for pycodestyle there
	$(BIN)/mypy

bench: $(VENV)/built $(VENV)/extra-bench
	mkdir -p build
	$(BIN)/python -m pytest bench -W default --benchmark-json=build/bench.json
	$(BIN)/python -m bench.report build/bench.json

docs: $(VENV)/built $(VENV)/extra-all
	$(BIN)/python -m tools.api_reference

# It lists the failures: see docs/scikit-learn.md for those that are expected.
compatibility: $(VENV)/built $(VENV)/extra-test
	-PYTHONPATH=tools $(BIN)/python -m pytest -c /dev/null -p no:cacheprovider -q --tb=no \
	-p swap_into_scikit_learn --pyargs $(THEIR_TESTS)

# Python itself has no sanitizer, so the run time is preloaded, with the C++ library whose
# exceptions it intercepts. Python keeps memory at exit: `make leaks` looks for leaks instead.
sanitize: $(VENV)/extra-test
	FASTREG_SANITIZE=1 $(BIN)/python setup.py --quiet build -b build/sanitize --build-lib build/sanitize/lib
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=print_stacktrace=1 PYTHONMALLOC=malloc \
	PYTHONPATH=$(CURDIR)/build/sanitize/lib $(BIN)/python -m pytest --capture=sys $(TESTS)

leaks: $(VENV)/built $(VENV)/extra-test
	FASTREG_LEAK_CALLS=100000 $(BIN)/python -m pytest -k leaks_nothing $(TESTS)

# Emulation is slow. These tests are small, and between them reach every file of csrc/.
EVERY_LOOP := $(addprefix tests/,kernels/test_family.py \
	$(addprefix solvers/test_,least_squares_accuracy.py glm_against_r.py elastic_net_glmnet.py \
	stacked.py rolling.py::test_widths huber.py ransac.py) \
	$(addprefix estimators/test_,kernel_regression.py kernel_ridge.py ridge_cv.py)) -k 'not thread'

aarch64: $(VENV)/installed
	tools/aarch64.sh $(BIN)/python $(or $(TESTS),$(EVERY_LOOP))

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
