PYTHON ?= python3
BIN := .venv/bin
TOOLS ?= .venv/tools

.PHONY: run test test-slow test-tools gpu lint web generated docs demo

run: .venv/app
	$(BIN)/streamlit run app.py

test: .venv/dev web/node_modules
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder -m "not slow and not tools"

gpu: .venv/dev
	$(BIN)/pytest -m gpu
	$(BIN)/python -m benchmarks.speed demo --set device=cuda --set image_size=224 --out runs/.gpu

test-slow: .venv/dev web/node_modules
	$(BIN)/pytest -m slow

test-tools: .venv/dev $(TOOLS)/installed
	TOOLS_PYTHON=$(TOOLS)/bin/python $(BIN)/pytest -m tools

lint: .venv/dev web/node_modules
	cd web && npm run --silent check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

web: web/node_modules
	cd web && npm run --silent build

generated: .venv/dev
	$(BIN)/python -m docs.scripts.generate

docs: .venv/dev web/node_modules
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

demo: .venv/app
	$(BIN)/python -m benchmarks.bundle

.venv/app: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

$(TOOLS)/installed: tests/tools/requirements.txt
	$(PYTHON) -m venv $(TOOLS)
	$(TOOLS)/bin/pip install --quiet --requirement $<
	touch $@

web/node_modules: web/package-lock.json
	cd web && npm ci --silent --ignore-scripts
	touch $@

.venv/dev: .venv/app requirements-dev.txt
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	touch $@
