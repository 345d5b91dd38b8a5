"""What frit assumes of NVIDIA's and Khronos's libraries, against their own headers and cuDNN."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from library_cases import CASES

TESTS = Path(__file__).parents[1]
CHECK_DECLARATIONS = """
#include <array>
template <class R, class... A> constexpr auto sizes(R (*)(A...)) {
    return std::array{sizeof(R), sizeof(A)...};
}
#define CALL(result, name, parameters) \\
    static_assert(sizes(&name) == sizes((result(*) parameters)0), #name);
#define CONSTANT(name, value) static_assert(name == (value), #name);
"""
NVCC = shutil.which("nvcc")
TOOLKIT = NVCC and Path(NVCC).resolve().parents[1]


def check_declarations(source, *flags):
    command = [
        "g++",
        "-std=c++20",
        "-fsyntax-only",
        "-w",
        f"-I{TESTS.parent}/src",
        *flags,
        "-xc++",
        "-",
    ]
    subprocess.run(command, input=CHECK_DECLARATIONS + source, text=True, check=True)


def test_the_declarations_are_those_of_opencl():
    check_declarations("""#include "device/opencl_api.h"
        #include <CL/cl.h>
        FRIT_OPENCL_CALLS(CALL) FRIT_OPENCL_CONSTANTS(CONSTANT) FRIT_OPENCL_ERRORS(CONSTANT)""")


@pytest.mark.skipif(not NVCC, reason="CUDA's headers are not installed")
def test_the_declarations_are_those_of_cuda():
    source = """#include "device/cuda_api.h"
        #include <cuda.h>
        #include <nvrtc.h>
        FRIT_CUDA_CALLS(CALL) FRIT_NVRTC_CALLS(CALL) FRIT_CUDA_CONSTANTS(CONSTANT)
        #define FIELD(ours, theirs) static_assert(offsetof(frit_kernel_node, ours) == \\
            offsetof(CUDA_KERNEL_NODE_PARAMS, theirs));
        FIELD(groups, gridDimX) FIELD(threads, blockDimX) FIELD(shared_bytes, sharedMemBytes)
        FIELD(parameters, kernelParams) FIELD(extra, extra) FIELD(context, ctx)
        static_assert(sizeof(frit_kernel_node) == sizeof(CUDA_KERNEL_NODE_PARAMS));"""
    check_declarations(source, f"-I{TOOLKIT}/include")


needs_toolkit = pytest.mark.skipif(
    not (TOOLKIT and (TOOLKIT / "include" / "cudnn.h").exists()),
    reason="CUDA's toolkit is not installed with cuDNN",
)


@needs_toolkit
def test_the_declarations_are_those_of_cublas_and_cudnn():
    source = """#include "device/cublas_api.h"
        #include "device/cudnn_api.h"
        #include <cublasLt.h>
        #include <cudnn.h>
        FRIT_CUBLAS_CALLS(CALL) FRIT_CUBLAS_CONSTANTS(CONSTANT)
        FRIT_CUDNN_CALLS(CALL) FRIT_CUDNN_CONSTANTS(CONSTANT)
        static_assert(sizeof(frit_heuristic) == sizeof(cublasLtMatmulHeuristicResult_t));
        static_assert(offsetof(cublasLtMatmulHeuristicResult_t, algo) == 0);"""
    check_declarations(source, f"-I{TOOLKIT}/include")


# cuDNN loads what it builds with these, which need only succeed.
LOADING = """cuGetErrorName cuCtxGetCurrent cuCtxGetLimit cuCtxPopCurrent cuCtxPushCurrent
cuStreamGetCtx cuDriverGetVersion cuLinkCreate cuLinkAddData cuLinkComplete cuLinkDestroy
cuLaunchCooperativeKernel cuLibraryLoadFromFile cuLibraryUnload
cuKernelSetAttribute cuKernelGetAttribute cuOccupancyMaxPotentialClusterSize cuLaunchKernelEx"""
GPU = {
    "warpSize": 32,
    "maxSharedMemoryPerBlock": 48 << 10,
    "reservedSharedMemoryPerBlock": 1 << 10,
    "maxRegistersPerSM": 1 << 16,
    "regsPerBlock": 1 << 16,
    "maxCtasPerSM": 32,
    "maxThreadsPerBlock": 1024,
    "maxThreadsPerSM": 2048,
    "maxBlockSize": [1024, 1024, 64],
    "maxGridSize": [2**31 - 1, 65535, 65535],
    "totalGlobalMem": 80 << 30,
    "l2CacheSize": 40 << 20,
    "smClockRateKHz": 1_400_000,
    "memClockRateKHz": 1_600_000,
    "supportCoopLaunch": 1,
    "driverVer": 13000,
    "deviceName": "described",
} | dict.fromkeys(["pciDeviceId", "isTccDriver", "cudaDeviceId"], 0)
MODELS = {
    "A100": {
        "deviceVer": 800,
        "multiProcessorCount": 108,
        "maxSharedMemoryPerBlockOptin": 163 << 10,
    },
    "H100": {
        "deviceVer": 900,
        "multiProcessorCount": 132,
        "maxSharedMemoryPerBlockOptin": 227 << 10,
    },
}
RUN_ON_DESCRIBED = """
import ctypes, pathlib, sys, frit, library_cases
folder = pathlib.Path(sys.argv[1])
for library in ("libcuda.so.1", "libcudnn.so.9"):
    ctypes.CDLL(folder / library)
for name in sys.argv[2:]:
    case = library_cases.CASES[name]
    print(f"{name}:", end="", flush=True)
    program = frit.load(library_cases.write(folder, case), device="cuda")
    program.run(library_cases.feeds_for(case.inputs))
    ctypes.CDLL(None).fflush(None)
"""


def build_library(folder, name, source, *flags):
    command = ["g++", "-std=c++17", "-shared", "-fPIC", f"-Wl,-soname,{name}", "-o", folder / name]
    subprocess.run([*command, TESTS / "gpu" / source, *flags], check=True)


@needs_toolkit
@pytest.mark.parametrize("model", MODELS)
def test_cudnn_builds_an_engine_for_each_graph(tmp_path, model):
    idle = [f"-Wl,--defsym={name}=emulated_success" for name in LOADING.split()]
    idle += [f"-Wl,--defsym=cuLibrary{name}=emulated_handle" for name in ("LoadData", "GetKernel")]
    build_library(tmp_path, "libcuda.so.1", "emulated_cuda.cpp", *idle)
    real = [f"-I{TOOLKIT}/include", "-Wl,--no-as-needed", "-l:libcudnn_graph.so.9"]
    real += [f"-L{folder}" for folder in TOOLKIT.glob("lib*")]
    build_library(tmp_path, "libcudnn.so.9", "deviceless_cudnn.cpp", *real)
    names = [name for name, case in CASES.items() if "product" not in case.steps]
    done = subprocess.run(
        [sys.executable, "-c", RUN_ON_DESCRIBED, tmp_path, *names],
        cwd=TESTS / "python",
        env=os.environ | {"CUDNN_DEVICE": json.dumps(GPU | MODELS[model])},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    assert [name for name in names if f"{name}:executed" not in done.stdout] == []
