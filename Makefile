PYTHON ?= python3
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
gpu-check:
	PYTHONPATH=".:$$PYTHONPATH" $(PYTHON) -B tests/gpu_check.py $(if $(DRY),--dry-run) --only "$(ONLY)"

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info[:2] <= (3, 13) else "omrl needs Python 3.11, 3.12 or 3.13, and this is %d.%d. Name another: make PYTHON=python3.13" % sys.version_info[:2])'
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet -r requirements.lock
	.venv/bin/python -m pip install --quiet --no-deps --editable .
	touch $@

# A source archive has no repository, and DVC needs one with a commit.
.git:
	git init --quiet
	git add --all
	git -c user.name=omrl -c user.email=omrl@localhost commit --quiet -m "Import the source archive"
