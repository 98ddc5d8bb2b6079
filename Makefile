PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

.PHONY: demo test test-long test-fast lint nightly bench jax-releases test-lowest test-torch bench-torch

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -c constraints.txt -e '.[dev,iree,triton,cluster]'
	touch $@

demo: $(READY)
	$(BIN)/reduce capture --overwrite -- $(BIN)/python examples/train.py

test: $(READY)
	$(BIN)/pytest -q -n 2 --dist loadfile -m 'not long'

# The longest reductions with real compilers. CI runs both.
test-long: $(READY)
	$(BIN)/pytest -q -n 2 -m long

test-fast: $(READY)
	$(BIN)/pytest -q -n 2 --dist loadfile -m 'not slow and not long'

# Installs the oldest release of each dependency that pyproject.toml admits, and uses it once.
test-lowest: $(READY)
	rm -rf out/lowest
	$(BIN)/uv venv -q --python $(BIN)/python out/lowest
	$(BIN)/uv pip install -q --python out/lowest --resolution lowest-direct --only-binary :all: \
		-e '.[cluster]' 'pytest>=8' 'pytest-timeout>=2.3'
	out/lowest/bin/pytest -q tests/lowest_bounds.py tests/corpus/test_cluster.py

# PyTorch's routes, on the real packages. Set TORCH and TORCH_XLA to use environments that you have.
TORCH ?= out/torch
TORCH_XLA ?= out/torch-xla

test-torch: $(READY) $(TORCH) $(TORCH_XLA)
	TORCH=$(TORCH) TORCH_XLA=$(TORCH_XLA) $(BIN)/pytest -q tests/pytorch/real_routes.py

bench-torch: $(READY) $(TORCH)
	$(BIN)/python benchmarks/pytorch.py weights $(TORCH)
	$(BIN)/python benchmarks/pytorch.py inductor $(TORCH)
	$(BIN)/python benchmarks/pytorch.py minifier $(TORCH)

out/torch:
	$(PYTHON) -m venv $@ && $@/bin/pip install -q torch==2.13.0 iree-turbine==3.9.0 torch-mlir==20261001 \
		iree-base-compiler==3.14.0 iree-base-runtime==3.14.0 || { rm -rf $@; false; }

# torch_xla 2.9 needs torch 2.9, and conda-forge has the build for the CPU. This needs micromamba.
out/torch-xla:
	micromamba create -q -y -p $(abspath $@) -c conda-forge python=3.11 'pytorch=2.9.1=cpu_generic*' pip && \
		$@/bin/pip install -q torch-xla==2.9.0 torchax==0.0.13 jax==0.10.2 jaxlib==0.10.2 flax==0.12.8 \
		|| { rm -rf $@; false; }

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q tests/test_layout.py

nightly: $(READY)
	$(BIN)/reduce corpus examples/corpus -o out/nightly --budget 10m

# Installs each minor release of jaxlib, and compiles with it.
jax-releases: $(READY)
	$(BIN)/python benchmarks/jax_releases.py

# The peers are those on PATH; docs/performance.md says how to install them.
bench: $(READY)
	$(BIN)/pip install -q -c constraints.txt -e '.[bench]'
	rm -rf out/bench
	$(BIN)/python benchmarks/peers.py
	$(BIN)/python benchmarks/llvm_reduce.py
	$(BIN)/python benchmarks/planted.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/corpus_scale.py
