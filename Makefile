# `make drive PYTHON=PATH` uses another interpreter than the one that .python-version names.
ifeq ($(origin PYTHON),command line)
SERIES := $(shell "$(PYTHON)" -c 'import sys; print(*sys.version_info[:2], sep=".")')
else
SERIES := $(shell cat .python-version)
endif
VENV ?= .venv
BIN := $(VENV)/bin
TOOLS := .tools
UV := $(TOOLS)/uv/bin/uv
IS_THE_SERIES := -c 'import sys; sys.exit(not sys.version.startswith("$(SERIES)."))' 2>/dev/null
CANDIDATES := "$(PYTHON)" python$(SERIES) python3 python /usr/bin/python3
STALE := $(shell $(BIN)/python $(IS_THE_SERIES) || echo stale)

define NO_PYTHON
steerwatch needs Python $(SERIES), and none was found or could be downloaded. Get it with one of
    uv python install $(SERIES)
    pyenv install $(SERIES)
    conda create -n steerwatch -c conda-forge python=$(SERIES) && conda activate steerwatch
or from python.org or your system's packages. Then run make again, with PYTHON=PATH if it is not on your PATH.
endef
export NO_PYTHON

# uv is four times as fast as pip, but only pip knows of a mirror in pip's configuration.
install = $(UV) pip install $(2) --python $(BIN)/python --editable $(1) || $(BIN)/python -m pip install --editable $(1)
# uv leaves compiling to the first import. Where Python may not keep the result, every command would start twice as slowly.
PRECOMPILE := $(if $(PYTHONDONTWRITEBYTECODE),--compile-bytecode)

.PHONY: drive test lint carla stale

drive: $(VENV)/.installed
	$(BIN)/steerwatch drive roundabout

test: $(VENV)/.test-installed carla
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 2 --dist loadfile

lint: $(VENV)/.test-installed carla
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p $(TOOLS)
	ln -sfn "$$($(BIN)/python -c 'from steerwatch.scenarios.carla import client; print(client.find_client().folder)')" $(TOOLS)/carla
	$(BIN)/basedpyright --pythonpath $(BIN)/python

# Where CARLA has no client, as on a Mac, its tests are skipped. In CI that fails them.
carla: $(VENV)/.test-installed
	-$(BIN)/steerwatch setup carla

$(UV):
	@mkdir -p $(@D)
	@if command -v uv >/dev/null && uv --version >/dev/null 2>&1; then ln -sf "$$(command -v uv)" $@; exit; fi; \
	for python in $(CANDIDATES); do \
	    "$$python" -m venv --clear $(TOOLS)/uv >/dev/null 2>&1 && exec $(@D)/python -m pip install --quiet uv; \
	done; \
	echo "No Python with its venv module was found. On Debian and Ubuntu: apt install python3-venv." >&2; \
	echo "$$NO_PYTHON" >&2; exit 1

# An environment of another Python is replaced, but only once the right one has been found.
$(VENV)/pyvenv.cfg: $(STALE) | $(UV)
	@found() { \
	    for python in $(CANDIDATES) "$$($(UV) python dir)"/cpython-$(SERIES).*/bin/python3; do \
	        "$$python" $(IS_THE_SERIES) && "$$python" -c 'import sys; print(sys._base_executable)' && return; \
	    done; \
	}; \
	python=$$(found || { $(UV) python install --quiet --no-bin $(SERIES) 2>/dev/null; found; }) \
	    || { echo "$$NO_PYTHON" >&2; exit 1; }; \
	if [ -f $@ ]; then echo "Replacing $(VENV), which is not of Python $(SERIES)."; rm -rf $(VENV); fi; \
	$(UV) venv --no-project --python "$$python" $(VENV) && { $(BIN)/python -m ensurepip --default-pip >/dev/null || true; }

$(VENV)/.installed: pyproject.toml $(VENV)/pyvenv.cfg | $(UV)
	$(call install,.,$(PRECOMPILE))
	touch $@

$(VENV)/.test-installed: pyproject.toml $(VENV)/pyvenv.cfg | $(UV)
	$(call install,".[test]")
	touch $@ $(VENV)/.installed
