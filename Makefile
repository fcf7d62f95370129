PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
WHICH ?= not thorough
PYTEST = $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m "$(WHICH)"
CSS = $(BIN)/css-beautify --indent-size 2 --end-with-newline

.PHONY: run test test-all lint format

# exec, so that a signal to make reaches the supervisor itself.
run: .venv/installed
	@exec $(BIN)/python manage.py up --port $(PORT)

# Everything on SQLite, then all that uses a database again on PostgreSQL.
test: .venv/installed-dev
	$(PYTEST)
	WRONGCODE_TEST_DATABASE=postgresql $(PYTEST)

test-all:
	$(MAKE) test WHICH=

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djlint --check --quiet templates
	$(CSS) static/site.css | diff static/site.css -
	$(BIN)/lint-imports
	WRONGCODE_HOME=.venv/lint-home $(BIN)/mypy

format: .venv/installed-dev
	$(BIN)/ruff format .
	-$(BIN)/djlint --reformat --quiet templates
	$(CSS) --replace static/site.css

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Wrongcode needs Python 3.11 or newer. Name one: make run PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: requirements.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -r requirements.txt
	@touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	$(BIN)/pip install --quiet -r requirements-dev.txt
	@touch $@
