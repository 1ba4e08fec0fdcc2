# Each target sets up the environment that it needs. Only Python 3.11+ and make are assumed.
PYTHON ?= python3
CONFIG ?= configs/hindi_bpe.yml
PIP = -m pip install --quiet --disable-pip-version-check

.PHONY: run test lint test-0.23 test-install docs bench check-megatron

run: .venv/ready-to-run
	@.venv/bin/corpus-pipeline run $(CONFIG) $(ARGS)

test: .venv/ready-to-test
	.venv/bin/pytest -q -n auto --maxprocesses 4 --dist loadscope $(ARGS)

lint: .venv/ready-to-test
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# transformers holds many users at tokenizers 0.23.
test-0.23: .venv-0.23/ready
	.venv-0.23/bin/pytest -q -n auto --maxprocesses 4 --dist loadscope -m library $(ARGS)

test-install:
	PYTHON=$(PYTHON) bash tools/check_install.sh

docs: .venv/ready-to-run
	.venv/bin/python tools/write_reference.py

bench: .venv/ready-to-test
	.venv/bin/python -m benchmarks $(ARGS)

check-megatron: .venv/ready-to-test .venv-megatron/ready
	.venv/bin/python -m tests.token_files.megatron_check .venv-megatron/bin/python

.venv/ready-to-run: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python $(PIP) --editable .
	@touch $@

.venv/ready-to-test: .venv/ready-to-run
	.venv/bin/python $(PIP) --editable '.[test,lint]'
	@touch $@

.venv-0.23/ready: pyproject.toml
	$(PYTHON) -m venv .venv-0.23
	.venv-0.23/bin/python $(PIP) --editable '.[test]' 'tokenizers>=0.23,<0.24' transformers
	@touch $@

.venv-megatron/ready:
	$(PYTHON) -m venv .venv-megatron
	.venv-megatron/bin/python $(PIP) torch==2.13.0 numpy packaging
	.venv-megatron/bin/python $(PIP) --no-deps megatron-core==0.16.1
	@touch $@
