# The front door. On Debian and Ubuntu each target first installs what it needs and lacks.

ifndef MODEL
MODEL := examples/classifier.frit
run: ARGS ?= --shape batch=2
endif
export MODEL

PYTHON ?= python3
BENCH ?= compare
FUZZ_SECONDS ?= 1200
JOBS := $(shell nproc)
VENV := .venv/bin
# The tests of one file share what they compile.
PYTEST := $(VENV)/pytest --numprocesses $(JOBS) --dist loadfile
TORCH_VERSION := 2.13
TORCH_GROUP = $(if $(FRIT_TEST_FULL),torch-full,torch)
C_FILES = $(shell find cli examples include python src tests -name '*.[ch]' -o -name '*.cpp')

BUILD_PACKAGES := gcc libc6-dev cmake ninja-build libprotobuf-c-dev protobuf-c-compiler libxxhash-dev \
    libjansson-dev
PYTHON_PACKAGES := python3-dev python3-venv
CLANG_PACKAGES := clang libomp-dev libcmocka-dev libmpfr-dev
TEST_PACKAGES := graphviz pkg-config qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross \
    gcc-mingw-w64-x86-64-win32 g++ pocl-opencl-icd ocl-icd-libopencl1 opencl-c-headers
LINT_PACKAGES := clang-format clang-tidy
BENCH_PACKAGES := g++

.PHONY: build run test test-full test-c test-torch test-packages fuzz soak coverage lint docs \
    public-names bench pretrained clean wheel clang-configured
.NOTPARALLEL:

# A newer compiler's new warnings must not stop a user, so here they are not errors.
build:
	@tools/install-packages $(BUILD_PACKAGES)
	cmake --preset release -DFRIT_TESTS=OFF -DFRIT_WERROR=OFF --log-level=WARNING
	cmake --build --preset release

# For instance: make run MODEL=model.onnx ARGS="--shape batch=8"
run: build
	build/release/frit run --random $(ARGS) -- "$$MODEL"

# The command's tests run twice: on the one that pip installs, and on the sanitized one.
test: test-c test-torch wheel .venv/test.installed
	$(PYTEST)
	FRIT_COMMAND=build/sanitize/frit $(PYTEST) tests/python/test_cli*.py
	$(VENV)/python tests/fuzz/run.py build/sanitize

test-full: export FRIT_TEST_FULL = 1
test-full: test test-packages

test-packages:
	@tools/install-packages $(BUILD_PACKAGES) $(PYTHON_PACKAGES) $(TEST_PACKAGES) clang git
	tests/install/check_packages.sh $(PYTHON)

test-c: clang-configured
	@tools/install-packages $(TEST_PACKAGES)
	cmake --build --preset clang
	cmake --preset sanitize --log-level=WARNING
	cmake --build --preset sanitize
	ctest --preset sanitize --parallel $(JOBS)

# To test with a PyTorch of your own, into whose environment frit is then installed:
# make test-torch TORCH_PYTHON=/path/to/python
ifdef TORCH_PYTHON
test-torch:
	@tools/install-packages $(BUILD_PACKAGES)
	$(TORCH_PYTHON) -m pip install --quiet 'pip>=25.1'
	$(TORCH_PYTHON) -m pip install --quiet . --group $(TORCH_GROUP)
	$(TORCH_PYTHON) -m pytest tests/torch
else
test-torch: wheel build/pytorch/ready
	build/pytorch/bin/python -m pip install --quiet --group $(TORCH_GROUP)
	rm -rf build/pytorch/frit && mkdir build/pytorch/frit
	cp -r .venv/lib/python*/site-packages/frit* build/pytorch/frit
	PYTHONPATH=$(CURDIR)/build/pytorch/frit build/pytorch/bin/python -m pytest tests/torch
endif

# Each reader in turn. For instance: make fuzz ARGS="onnx text" FUZZ_SECONDS=60
fuzz: clang-configured wheel .venv/test.installed
	cmake --preset fuzz --log-level=WARNING
	cmake --build --preset fuzz
	$(VENV)/python tests/fuzz/run.py build/fuzz $(ARGS) --seconds $(FUZZ_SECONDS)

# Random graphs with each compiler, and models from NNSmith. It takes hours, and goes on from where
# it was stopped until build/soak is removed.
soak: wheel .venv/soak.installed
	@tools/install-packages $(TEST_PACKAGES) $(CLANG_PACKAGES)
	cmake --preset release -DFRIT_TESTS=ON --log-level=WARNING
	cmake --build --preset release --target differential
	tests/differential/soak.sh build/release/differential build/soak
	$(VENV)/python tests/torch/generated_models.py --count 5000

# The lines of the library that the tests run. For all their cases: make coverage FRIT_TEST_FULL=1
coverage: export PYTHONPATH = $(CURDIR)/build/coverage/python
coverage: export FRIT_COMMAND = $(CURDIR)/build/coverage/frit
coverage: clang-configured .venv/test.installed .venv/coverage.installed build/pytorch/ready
	@tools/install-packages $(TEST_PACKAGES)
	build/pytorch/bin/python -m pip install --quiet --group $(TORCH_GROUP)
	cmake --preset coverage -DPython_EXECUTABLE=$(CURDIR)/$(VENV)/python --log-level=WARNING
	cmake --build --preset coverage
	find build/coverage -name '*.gcda' -delete
	ctest --preset coverage --parallel $(JOBS)
	$(PYTEST)
	build/pytorch/bin/python -m pytest tests/torch
	$(VENV)/gcovr build/coverage --txt build/coverage/missed.txt --txt-summary

lint: clang-configured .venv/lint.installed
	@tools/install-packages $(LINT_PACKAGES)
	@clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy
	$(VENV)/python tools/check_floors.py
	cmake --build --preset clang --target frit_generated
	@ls -S $(filter %.c,$(C_FILES)) | xargs -P $(JOBS) -n 1 clang-tidy -p build/clang --quiet \
	    --extra-arg=-fno-caret-diagnostics

# Writes the two pages that list the ops, and the chart of speeds.
docs: build
	$(PYTHON) tools/write_op_pages.py build/release/frit
	$(PYTHON) tools/draw_chart.py

# Writes the lists of public names again, after some are added.
public-names: wheel .venv/test.installed
	$(VENV)/python tests/python/test_public_names.py

# Runs one script of bench. For instance: make bench BENCH=compare ARGS="matmul --peers ort"
bench: wheel .venv/bench.installed
	@tools/install-packages $(BENCH_PACKAGES)
	$(VENV)/python bench/$(BENCH).py $(ARGS)

# Pretrained models beside ONNX Runtime. For instance: make pretrained ARGS="gpt2 whisper"
pretrained: wheel .venv/pretrained.installed
	$(VENV)/python bench/pretrained.py $(ARGS)

include tools/gpu.mk

clean:
	rm -rf build .venv

clang-configured:
	@tools/install-packages $(BUILD_PACKAGES) $(PYTHON_PACKAGES) $(CLANG_PACKAGES)
	@ls "$$(clang -print-runtime-dir)"/*fuzzer* >/dev/null 2>&1 || tools/install-packages libclang-rt-dev
	cmake --preset clang -DFRIT_PYTHON=ON --log-level=WARNING

wheel: .venv/ready
	@tools/install-packages $(BUILD_PACKAGES) $(PYTHON_PACKAGES)
	$(VENV)/pip install --quiet .

.venv/ready:
	@tools/install-packages $(PYTHON_PACKAGES)
	$(PYTHON) -m venv .venv
	$(VENV)/pip install --quiet 'pip>=25.1'
	@touch $@

# PyTorch, for the Python version of .venv. conda-forge's build for CPUs is a small part of PyPI's.
build/pytorch/ready: | .venv/ready
	rm -rf $(@D)
ifneq ($(shell command -v micromamba),)
	micromamba create --yes --quiet --no-pyc --prefix $(CURDIR)/$(@D) --override-channels \
	    --channel conda-forge 'pytorch=$(TORCH_VERSION).*=cpu_generic*' 'pip>=25.1' \
	    python=$$($(VENV)/python -c 'import sysconfig; print(sysconfig.get_python_version())')
else
	$(VENV)/python -m venv $(@D)
	$(@D)/bin/pip install --quiet 'pip>=25.1' 'torch==$(TORCH_VERSION).*'
endif
	@touch $@

# Installs one of the dependency groups of pyproject.toml.
.venv/%.installed: pyproject.toml .venv/ready
	$(VENV)/pip install --quiet --group $*
	@touch $@
