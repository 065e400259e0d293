# Every target sets up what it needs, in .venv. Name another interpreter with PYTHON=python3.12.
PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
INSTALL := "$(BIN)/python" -m pip install --quiet --disable-pip-version-check
MARKS := not slow and not local_model
PACKAGING := pyproject.toml setup.cfg requirements.txt

.PHONY: help demo test test-slow test-lowest check format test-llm bench clean

help:
	@echo "make demo      test the sample API"
	@echo "make test      run the tests (ARGS='tests/cli -x' narrows them)"
	@echo "make test-slow    the few slow ones, such as installs and a cluster"
	@echo "make test-lowest  both, on the oldest libraries that Rubric allows"
	@echo "make check     lint, formatting, types and import contracts"
	@echo "make format    fix lint and formatting"
	@echo "make test-llm  run the tests that use a real local model (needs llama-server)"
	@echo "make bench     list the benchmarks (NAME=compare runs one)"
	@echo "make clean     remove .venv and build products"

demo: $(VENV)/.installed
	@"$(BIN)/rubric" demo

# Hundreds of child processes import the source. Many images forbid bytecode, so each would compile it.
# Tests often wait for a server, so three workers pay off on two cores too.
test: $(VENV)/.installed-dev
	PYTHONDONTWRITEBYTECODE= "$(BIN)/pytest" -q -n 3 -m '$(MARKS)' $(ARGS)

test-slow:
	$(MAKE) test MARKS=slow

test-lowest:
	mkdir -p build && sed -nE 's/^ *([a-z][^ ,;]*)>=([^,;]+).*/\1==\2/p' requirements.txt setup.cfg \
		> build/lowest.txt
	$(MAKE) test MARKS='not local_model' VENV=.venv-lowest PINS='--constraint build/lowest.txt'

# mypy finds a package by its folder's name, so it is shown a link named `rubric`.
check: $(VENV)/.installed-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	link=$$(mktemp -d) && trap 'rm -r "$$link"' EXIT && ln -s "$(CURDIR)" "$$link/rubric" && \
		cd "$$link" && "$(BIN)/mypy" --strict --config-file rubric/pyproject.toml \
		--cache-dir "$(CURDIR)/.mypy_cache" -p rubric
	"$(BIN)/lint-imports" --no-cache

format: $(VENV)/.installed-dev
	"$(BIN)/ruff" check --fix .
	"$(BIN)/ruff" format .

test-llm: $(VENV)/.installed-dev
	$(INSTALL) gguf huggingface_hub numpy safetensors
	"$(BIN)/pytest" -s -m local_model tests/llm $(ARGS)

bench: $(VENV)/.installed-dev
ifdef NAME
	PATH="$(BIN):$$PATH" "$(BIN)/python" benchmarks/$(NAME)$(if $(wildcard benchmarks/$(NAME).py),.py) $(ARGS)
else
	@echo "Run one with: make bench NAME=compare (ARGS=--help lists its options)"
	@cd benchmarks && ls *.py */__main__.py | sed 's|[./].*||; s|^|  |'
endif

clean:
	rm -rf $(VENV) .venv-lowest build dist *.egg-info .*_cache .hypothesis

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Rubric needs Python 3.11 or later. Name one: make PYTHON=python3.12"; exit 2; }
	$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); exit 2; }

$(VENV)/.installed: $(VENV)/pyvenv.cfg $(PACKAGING)
	@echo "Installing Rubric in $(VENV) ..."
	@$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-dev: $(VENV)/pyvenv.cfg $(PACKAGING) requirements-dev.txt
	@echo "Installing Rubric, its extras and the test tools in $(VENV) ..."
	@$(INSTALL) --editable '.[distributed,metrics,packs]' --requirement requirements-dev.txt $(PINS)
	@touch $@ $(VENV)/.installed
