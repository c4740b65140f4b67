PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-cluster lint openapi stored-folder kills soak bench accuracy

# ARGS passes options, as in make run ARGS="--port 9000".
run: .venv/.installed
	$(BIN)/voisin serve $(ARGS)

# The kernels are compiled first, so that the test processes do not each compile them.
test: .venv/.installed-test
	$(BIN)/python -c 'import voisin; voisin.warm_up()'
	$(BIN)/pytest -n 2 $(ARGS)

# Needs PostgreSQL, PgBouncer and SeaweedFS's `weed`; docs/operations.md says where to get them.
test-cluster: .venv/.installed-test .venv/.installed-cluster
	$(BIN)/python -c 'import voisin; voisin.warm_up()'
	$(BIN)/pytest tests/service --cluster $(ARGS)

lint: .venv/.installed-test .venv/.installed-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: .venv/.installed
	$(BIN)/python openapi/generate.py

stored-folder: .venv/.installed-test
	PYTHONPATH=tests $(BIN)/python -m service.stored_folders

kills soak: .venv/.installed-test
	PYTHONPATH=tests $(BIN)/python -m benchmarks.$@ $(ARGS)

bench: .venv/.installed-test .venv/.installed-bench
	PYTHONPATH=tests $(BIN)/python -m benchmarks.speed $(ARGS)

accuracy: .venv/.installed-bench
	$(BIN)/python -m benchmarks.accuracy $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.installed-%: .venv/.installed
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[$*]'
	touch $@
