# Each target makes the virtual environment and installs what it needs.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
DATA = build/bench-data
PEERS = build/peers
BUILT_FROM = pyproject.toml CMakeLists.txt $(wildcard kernel/*)

# Packages are installed without bytecode, so it must be kept when they are first imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow bench bench-more fuzz clean

demo: $(VENV)/.base
	$(BIN)/python examples/demo.py $(FILES)

test: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n 2 --dist loadfile

test-slow: $(VENV)/.slow build/seaweedfs
	$(BIN)/pytest -q -m slow --durations=10

bench: $(VENV)/.recommend $(PEERS)/.installed
	$(BIN)/python benchmarks/run.py $(DATA) --peers $(PEERS)/bin/python --chart build/speed.svg
	$(BIN)/python benchmarks/programs.py $(DATA)
	$(BIN)/python benchmarks/costs.py $(DATA)
	$(BIN)/python benchmarks/recipes.py $(DATA) $(LOG)

# After `make bench`, which makes the data. PAIRS is a TSV file of sentence pairs.
bench-more: $(VENV)/.bench
	$(BIN)/python benchmarks/commands.py $(DATA)
	$(BIN)/python benchmarks/lookup.py
	$(BIN)/python benchmarks/recurrent.py
	$(BIN)/python benchmarks/scale.py $(DATA)
	$(BIN)/python benchmarks/cluster.py $(DATA)/tenfold
	$(if $(PAIRS),$(BIN)/python benchmarks/text.py $(PAIRS),@echo Set PAIRS to run benchmarks/text.py too.)

fuzz: $(VENV)/.fuzz
	$(BIN)/python fuzz/run.py

clean:
	rm -rf $(VENV) build

$(VENV)/.made:
	@echo "Making a virtual environment in $(VENV)."
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q "pip>=25.1"
	touch $@

$(VENV)/.base: $(VENV)/.made $(BUILT_FROM)
	@echo "Installing seqfeed and compiling its C++ kernel, which takes a minute or two the first time."
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.test: $(VENV)/.made $(BUILT_FROM)
	$(BIN)/pip install -q --no-compile --group test -e ".[array-record,media,tables,text,torch]"
	touch $@ $(VENV)/.base

$(VENV)/.slow $(VENV)/.fuzz $(VENV)/.bench $(VENV)/.recommend: $(VENV)/.%: $(VENV)/.test
	$(BIN)/pip install -q --no-compile --group test --group $*
	touch $@

# A real S3 server. Without micromamba, or a build for this platform, the tests use moto's.
build/seaweedfs:
	-command -v micromamba && micromamba create -q -y -p $(abspath $@) -c conda-forge seaweedfs

# tfx-bsl pins its own TensorFlow and Beam, which its decoder does not need.
$(PEERS)/.installed: $(VENV)/.made
	$(PYTHON) -m venv $(PEERS)
	$(BIN)/pip --python $(PEERS)/bin/python install -q --group peers
	$(BIN)/pip --python $(PEERS)/bin/python install -q --no-deps tfx-bsl
	touch $@
