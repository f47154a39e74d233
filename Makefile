# Needs the Python that .python-version names, and Node.js 26 or later. Python packages go into .venv/.

PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
# Python compiles and keeps what it imports, which is far less than pip would compile.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt
NODE_MODULES := frontend/node_modules/.package-lock.json

CHROMIUM := command -v chromium-headless-shell || command -v chromium || command -v chromium-browser

.PHONY: help demo test bench lint lint-types lint-rest format frontend system-tools test-tools wheel constraints

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

demo: .venv/.installed frontend ## Serve the sample study (PORT=8001 for another port)
	$(BIN)/mitostudy demo $(if $(PORT),--port $(PORT))

test: ## Run every check and test
	$(MAKE) --jobs 2 --no-print-directory test-tools lint frontend
	$(BIN)/pytest -n 2 --dist worksteal

bench: .venv/.installed-dev frontend test-tools ## Run the benchmarks beside their peers (ONLY=NAME for one)
	scripts/install-bench-tools.sh
	$(BIN)/python benchmarks/run.py $(ONLY)

lint: lint-types lint-rest ## Check style, types and imports

lint-types: .venv/.installed-dev
	$(BIN)/mypy

lint-rest: .venv/.installed-dev $(NODE_MODULES)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	cd frontend && npm run check

format: .venv/.installed-dev ## Format the Python code and sort its imports
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

# Bundling is so quick that it is done every time, and so is never stale.
frontend: $(NODE_MODULES) ## Bundle the scripts and style sheets
	cd frontend && npm run build

system-tools:
	scripts/install-test-tools.sh

test-tools: system-tools .venv/.installed-dev ## Install Chromium and PostgreSQL's server where they are missing
	$(CHROMIUM) || $(BIN)/playwright install --with-deps --only-shell chromium

wheel: .venv/.installed-dev ## Build the sdist and the wheel into dist/
	$(BIN)/python -m build

# This installs uv alone, because the old pins may be at odds with a changed pyproject.toml.
constraints: | .venv/pyvenv.cfg ## Pin the dependencies anew (UPGRADE=1 for their newest versions)
	$(INSTALL) uv
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version $(PYTHON_VERSION) --fork-strategy fewest \
		--no-annotate --custom-compile-command "make constraints" --output-file constraints.txt $(if $(UPGRADE),--upgrade)

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || \
		{ echo "Mitostudy needs Python $(PYTHON_VERSION). Name it, as in: make PYTHON=/opt/python/bin/python3" >&2; exit 1; }
	$(PYTHON) -m venv .venv || { rm -f $@; exit 1; }

.venv/.installed: pyproject.toml constraints.txt | .venv/pyvenv.cfg $(NODE_MODULES)
	@echo 'Installing into .venv/. With PyTorch, this takes some minutes.'
	$(INSTALL) --editable '.[detector]'
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | .venv/pyvenv.cfg $(NODE_MODULES)
	$(INSTALL) --editable '.[dev,detector]'
	touch $@ .venv/.installed

$(NODE_MODULES): frontend/package-lock.json
	@node -e 'process.exit(parseInt(process.versions.node) < 26 ? 1 : 0)' || \
		{ echo "Mitostudy needs Node.js 26 or later, with npm." >&2; exit 1; }
	cd frontend && npm ci
