# The targets for GPUs. They install nothing, and once `make offline` has filled its folder they need
# no network: only C and C++ compilers, CMake, and a $(PYTHON) with its headers, PyTorch and NumPy.

GPU ?= cuda
OFFLINE ?= offline
PYTHON_VERSION ?= $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_python_version())')
GPU_BUILD := $(CURDIR)/build/gpu
UNPACKED := $(GPU_BUILD)/dependencies
# cuBLASLt, cuDNN and NVRTC may be only in the packages that came with PyTorch.
WITH_LIBRARIES := LD_LIBRARY_PATH="$$($(PYTHON) tools/offline.py libraries)"
GPU_PYTHON := $(WITH_LIBRARIES) PYTHONPATH="$(GPU_BUILD)/python:$(UNPACKED)/python" \
    FRIT_COMMAND="$(GPU_BUILD)/frit" $(PYTHON)
GPU_PYTEST := $(GPU_PYTHON) -m pytest --numprocesses $(JOBS)
# The tests of ops, which can run with a GPU in the place of the cpu.
OP_TESTS := $(patsubst %,tests/python/test_%.py,arranging complex control dtypes effects einsum \
    every_dtype groups halves indexing layers narrow_weights order pointwise products quantize \
    random selections statistics storage sweeps onnx_control onnx_extents onnx_selections)
GPU_TESTS ?= tests/python/test_gpu*.py $(OP_TESTS)
# Exports are for the cpu, and a machine for CUDA need not have OpenCL.
GPU_CASES := not reference and not an_export \
    $(if $(filter cuda%,$(GPU)),and not opencl and not is_not_there)

.PHONY: offline gpu-build test-gpu bench-gpu

# For a machine whose Python is another version: make offline PYTHON_VERSION=3.12
offline: .venv/ready
	@tools/install-packages $(BUILD_PACKAGES)
	$(VENV)/python tools/offline.py fill "$(OFFLINE)" $(PYTHON_VERSION)

gpu-build: $(if $(wildcard $(OFFLINE)/platform),,offline)
	$(PYTHON) tools/offline.py unpack "$(OFFLINE)" "$(UNPACKED)"
	cmake -B "$(GPU_BUILD)" -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="$(UNPACKED)" \
	    -DFRIT_PYTHON=ON -DPython_EXECUTABLE="$$($(PYTHON) -c 'import sys; print(sys.executable)')" \
	    -DFRIT_UNIT_TESTS=OFF -DFRIT_TEST_GPU=$(GPU) -DCMAKE_RULE_MESSAGES=OFF --log-level=WARNING
	cmake --build "$(GPU_BUILD)" --parallel $(JOBS) \
	    --target frit_python frit_command frit_shared differential transformer -- --silent

# Each part runs whatever the others find. To try OpenCL: make test-gpu GPU=opencl
test-gpu: gpu-build
	failed=0; \
	$(WITH_LIBRARIES) ctest --test-dir "$(GPU_BUILD)" --tests-regex '^gpu_' --parallel $(JOBS) \
	    --output-on-failure || failed=1; \
	$(GPU_PYTEST) --dist loadfile --gpu $(GPU) -k '$(GPU_CASES)' $(GPU_TESTS) || failed=1; \
	$(GPU_PYTEST) tests/torch/test_cuda.py || failed=1; \
	exit $$failed

# For instance: make bench-gpu ARGS="chains --dtypes bfloat16"
bench-gpu: gpu-build
	$(GPU_PYTHON) bench/gpu.py --device $(GPU) $(ARGS)
