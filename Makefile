VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: install repro test test-quick lint bench gpu-check

repro: install .git
	@mkdir -p data/imported
	.venv/bin/dvc repro

test: install
	.venv/bin/pytest -n auto --dist loadgroup

test-quick: install
	.venv/bin/pytest -n auto --dist loadgroup -m "not slow and not needs"

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

# ONLY is a pytest -k expression.
bench: install
	.venv/bin/pytest tests/benchmarks -s -k "$(ONLY)" --benchmark-only --benchmark-columns=median,rounds

# Uses the Python at hand, and installs nothing. DRY=1 rehearses it on the CPU. See docs/gpu.md.
gpu-check: PYTHON = python3
gpu-check:
	PYTHONPATH=".:$$PYTHONPATH" $(PYTHON) -B tests/gpu_check.py $(if $(DRY),--dry-run) --only "$(ONLY)"

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	@$(PYTHON) --version 2>&1 | grep -qF "Python $(VERSION)." || { echo "omrl needs Python $(VERSION), and $(PYTHON) is missing or another version. Install it, or name it: make PYTHON=/path/to/python$(VERSION)" >&2; exit 1; }
	@[ ! -d .venv ] || [ -d .venv/lib/python$(VERSION) ] || { echo ".venv is not of Python $(VERSION). Remove it, and run make again." >&2; exit 1; }
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --no-compile --no-deps -r requirements.lock
	@# pip uses one core, so compile while it fetches torch's CUDA libraries. Like pip, pass over
	@# the few files that are not valid Python.
	.venv/bin/python -W ignore -m compileall -qq -j0 -x /tests/ .venv/lib & \
	.venv/bin/python -m pip install --quiet -r requirements.lock && wait
	.venv/bin/python -m pip install --quiet --no-deps --editable .
	touch $@

# A source archive has no repository, and DVC needs one with a commit.
.git:
	git init --quiet
	git add --all
	git -c user.name=omrl -c user.email=omrl@localhost commit --quiet -m "Import the source archive"
