# Each target sets up the environment that it needs. Only Python 3.11+ and make are assumed.
PYTHON ?= python3
CONFIG ?= configs/hindi_bpe.yml
PIP = -m pip install --quiet --disable-pip-version-check
# Tests start hundreds of processes, each of which would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint test-0.23 test-bounds test-lowest test-install docs bench
.PHONY: check-megatron check-models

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

# Kernels check no bounds, except under this variable.
test-bounds: .venv/ready-to-test
	NUMBA_BOUNDSCHECK=1 .venv/bin/pytest -q -n auto --maxprocesses 4 --dist loadscope -m 'not hub' \
		tests/bpe tests/pretokenize tests/tokenizer/encoders tests/reading/formats tests/metrics \
		tests/token_files tests/curation $(ARGS)

# The main job, every kind of stage and each extra, on the oldest versions that we allow.
test-lowest: .venv-lowest/ready
	.venv-lowest/bin/corpus-pipeline run $(CONFIG) --cache-dir runs/.cache-lowest
	.venv-lowest/bin/pytest -q -n auto --maxprocesses 4 --dist loadscope \
		tests/engine/test_golden.py tests/engine/test_cluster.py tests/stages/test_plugins.py \
		tests/reading/sources tests/tokenizer/formats/test_sentencepiece.py $(ARGS)

test-install:
	PYTHON=$(PYTHON) bash tools/check_install.sh

docs: .venv/ready-to-run
	.venv/bin/python tools/write_reference.py

bench: .venv/ready-to-test
	.venv/bin/python -m benchmarks $(ARGS)

check-megatron: .venv/ready-to-test .venv-megatron/ready
	.venv/bin/python -m tests.token_files.megatron_check .venv-megatron/bin/python

check-models: .venv/ready-to-test .venv-models/ready
	.venv/bin/python -m tests.tokenizer.models_check .venv-models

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

.venv-lowest/ready: pyproject.toml
	$(PYTHON) -m venv .venv-lowest
	$(PYTHON) tools/lowest_requirements.py >.venv-lowest/pins.txt
	.venv-lowest/bin/python $(PIP) --editable . -r .venv-lowest/pins.txt hypothesis pytest pytest-xdist
	@touch $@

.venv-megatron/ready:
	$(PYTHON) -m venv .venv-megatron
	.venv-megatron/bin/python $(PIP) torch==2.13.0 numpy packaging 'transformers>=5,<6'
	.venv-megatron/bin/python $(PIP) --no-deps megatron-core==0.16.1
	@touch $@

# llama.cpp comes from conda-forge, so this needs micromamba.
.venv-models/ready:
	$(PYTHON) -m venv .venv-models
	.venv-models/bin/python $(PIP) torch==2.13.0 'transformers>=5,<6' gguf mistral-common sentencepiece protobuf
	.venv-models/bin/python $(PIP) --target .venv-models/transformers4 'transformers>=4.57,<5'
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv-models/llama -c conda-forge llama.cpp
	@touch $@
