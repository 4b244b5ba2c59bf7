PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint bench growth reference

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[test,lint]'
	$(BIN)/python -m compileall -q src
	touch $@

demo: $(VENV)/.installed
	$(BIN)/irquery count --op Conv2D tests/fixtures/2.10.0/lenet_train
	$(BIN)/irquery locate lenet_train.py:26 tests/fixtures/2.10.0/lenet_train
	$(BIN)/irquery locate Conv2D-op0 tests/fixtures/2.10.0/lenet_train

test: $(VENV)/.installed
	$(BIN)/python -m pytest -q

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	npx --yes eslint@9.39.1 eslint.config.mjs $(addprefix src/irquery/output/html/assets/,failure.js overview.js)

reference: $(VENV)/.installed
	$(BIN)/python tools/make_reference.py > docs/commands.md

$(VENV)/peers:
	$(BIN)/python -m pip install --quiet --no-deps --target $@ mindstudio-probe==1.2.2

bench: $(VENV)/.installed $(VENV)/peers
	@test -n "$(DUMPS)" || { echo "usage: make bench DUMPS=FOLDER"; exit 2; }
	$(BIN)/python bench/run.py "$(DUMPS)" --msprobe $(VENV)/peers

growth: $(VENV)/.installed
	$(BIN)/python bench/growth.py
