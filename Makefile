PYTHON ?= python$(file < .python-version)
BIN := .venv/bin
SERVICE_TESTS := $(BIN)/pytest tests/service

.PHONY: setup serve test lint test-servers test-slow pins

setup: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c requirements.txt -e '.[dev]'
	touch $@

# Options go in ARGS, as in: make serve ARGS='--port 8001'
serve: setup
	$(BIN)/polyrdm serve $(ARGS)

test: setup
	$(BIN)/pytest $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The next two start a private PostgreSQL and Redis, whose programs must be installed.
test-servers: setup
	$(SERVICE_TESTS) --stack servers $(ARGS)

test-slow: setup
	$(SERVICE_TESTS) -m slow --stack servers --ignore tests/service/test_page.py $(ARGS)
	$(SERVICE_TESTS) -m slow $(ARGS)

pins: setup
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version $(file < .python-version) --quiet \
		--no-header --no-annotate --output-file requirements.txt $(ARGS)
