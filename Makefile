PYTHON ?= python3
# Stages call `python`, so the environment goes first on the path.
RUN = PATH="$$PWD/.venv/bin:$$PATH"

.PHONY: repro test quick bench race lock

repro: .venv/installed
	test -e .git || $(RUN) python -m dvc config --local core.no_scm true
	$(RUN) python -m dvc repro

test: .venv/installed
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) python -m pytest --numprocesses 2 --dist loadgroup

# The tests that start no process and trace no graph.
quick: .venv/installed
	$(RUN) python -m pytest --numprocesses 2 --dist loadgroup -m "not process and not slow"

bench: .venv-bench/installed .venv/installed
	.venv-bench/bin/python -m benchmarks.run
	$(RUN) python -m benchmarks.interfaces
	$(RUN) python -m benchmarks.training
	$(RUN) python -m benchmarks.render

race: .venv-bench/installed .venv/installed
	.venv-bench/bin/python -m benchmarks.model_race
	$(RUN) python -m benchmarks.model_race_page

lock:
	scratch=$$(mktemp -d) && $(PYTHON) -m venv "$$scratch" && \
		"$$scratch/bin/python" -m pip install --quiet torch==2.13.0 ".[dev,fits,gifti,netcdf,ray]" && \
		"$$scratch/bin/python" -m pip freeze --exclude spherical-equivariance-classifiers \
		| grep -vE '^(nvidia|cuda|triton)' | sed 's/+cpu$$//' > requirements.lock && rm -r "$$scratch"

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --requirement requirements.lock
	.venv/bin/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

.venv-bench/installed: benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet --requirement benchmarks/requirements.txt
	# SHTns is built from source against FFTW. Where that fails, the benchmark goes without it.
	-.venv-bench/bin/python -m pip install --quiet shtns==3.8 \
		--config-settings 'override=cmake.options.USE_CUDA="OFF"'
	touch $@
