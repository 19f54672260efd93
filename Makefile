PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test test-quick check test-model bench lock

demo: $(READY)
	@$(BIN)/chordal run --team examples/review

test: $(READY)
	$(BIN)/pytest --quiet --numprocesses 3 --dist loadfile

test-quick: $(READY)
	$(BIN)/pytest --quiet tests/unit -k 'not public'

check: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-model: $(READY)
	$(INSTALL) --constraint requirements.lock --editable '.[real-model]'
	$(BIN)/python tests/real_model/run.py

bench: $(READY) .venv/langgraph/.ready
	$(BIN)/python -m compileall -q chordal cluster schemas supervisor worker_pool
	$(BIN)/python benchmarks/speed/compare.py --langgraph .venv/langgraph/bin/python \
		--chart docs/explanation/performance.svg
	$(BIN)/python benchmarks/speed/scale.py

.venv/langgraph/.ready: benchmarks/speed/langgraph.lock
	$(PYTHON) -m venv .venv/langgraph
	.venv/langgraph/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

lock:
	$(INSTALL) uv
	$(BIN)/uv pip compile pyproject.toml --quiet --native-tls --all-extras --universal \
		--python-version 3.11 --no-header --no-annotate --output-file requirements.lock

$(READY): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit("Chordal needs Python 3.11 or later. Name one with: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	@echo "Installing Chordal and its pinned dependencies into .venv" >&2
	@$(PYTHON) -m venv .venv
	@$(INSTALL) --constraint requirements.lock --editable '.[dev]'
	@touch $@
