PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
STUDIO := .venv-label-studio
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
BENCHMARKS ?= effects verdicts labels buying estimates batch_size reading speed scale wda \
	composition classes embedding paper_world campaigns first_run panels power

.PHONY: run lab test test-slow lint test-browser test-install test-live test-model bench notebooks reference figures
.PRECIOUS: $(VENV)/installed-%

run: $(VENV)/installed  ## the workbook on the built-in example, or with ARGS="-p judgments_file ..."
	$(BIN)/bbias run $(ARGS)

lab: $(VENV)/installed
	$(BIN)/jupyter lab notebooks

test: $(VENV)/installed-test  ## the quick tests, and the notebooks with strict nbval
	$(ONE_THREAD) $(BIN)/pytest -q -rs -n 2 --dist loadgroup --nbval --nbval-current-env notebooks tests

test-slow: $(VENV)/installed-test  ## Monte Carlo loops, real data, crash sweeps and whole notebook runs
	$(ONE_THREAD) $(BIN)/pytest -q -rs -n 2 -m "slow and not (live or benchmark)" tests

lint: $(VENV)/installed-test $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-browser: $(VENV)/installed-test $(VENV)/installed-dev  ## needs Chromium on PATH or in BBIAS_CHROMIUM
	$(ONE_THREAD) $(BIN)/pytest -q -m browser tests/test_browser.py tests/test_browser_study.py

test-install: $(VENV)/installed-test $(VENV)/installed-dev  ## a wheel at the newest and lowest versions, from git, and conda's solve
	$(ONE_THREAD) $(BIN)/pytest -q -rs -m install tests/test_install.py

test-live: $(VENV)/installed-test $(VENV)/installed-dev $(STUDIO)/bin/label-studio
	$(ONE_THREAD) $(BIN)/pytest -q -m live tests/test_live.py

test-model: $(VENV)/installed-test  ## needs a server's address in BBIAS_MODEL_URL, and a name in BBIAS_MODEL
	$(ONE_THREAD) $(BIN)/pytest -q -rs -s -m live tests/test_live_model.py

bench: $(VENV)/installed-test $(VENV)/installed-bench  ## every figure in the docs, or some: make bench BENCHMARKS="speed scale"
	$(ONE_THREAD) $(BIN)/pytest -q -m benchmark tests
	for name in $(BENCHMARKS); do $(ONE_THREAD) $(BIN)/python -m benchmarks.$$name || exit 1; done

notebooks: $(VENV)/installed  ## refresh the saved outputs after an intended change
	$(BIN)/python -m tests.refresh

reference: $(VENV)/installed  ## write docs/reference/ from the docstrings
	$(BIN)/python -m docs.make_reference

figures: $(VENV)/installed-bench  ## redraw figures/
	$(BIN)/bbias run 02 03 04 --out build/example
	cp build/example/figures/03_beta.png figures/beta.png
	cp build/example/figures/03_unbiased_crowd.png figures/unbiased_crowd.png
	cp build/example/figures/04_learning_curves.png figures/learning_curves.png
	cp build/example/figures/02_ratios_by_positives.png figures/ratios.png
	$(ONE_THREAD) $(BIN)/python -m benchmarks.effects real
	$(MAKE) bench BENCHMARKS="composition embedding paper_world"

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --editable ".[$*]"
	touch $@ $(VENV)/installed

$(STUDIO)/bin/label-studio:
	$(PYTHON) -m venv $(STUDIO)
	$(STUDIO)/bin/python -m pip install --quiet label-studio==1.23.2
