"""Each schedule for GPUs, at sizes that choose it and that leave something over."""

import os
import re
import shutil
import subprocess
import sys
from ctypes.util import find_library
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from batches import Batch
from command import call, refusal
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

import frit

ROOT = Path(__file__).parents[2]
SIZES = ({"n": 1, "m": 1}, {"n": 37, "m": 5}, {"n": 1030, "m": 70})


def whole(batch, *shape, dtype=np.float32):
    """Sums of these are exact in any order."""
    return batch.integers(-4, 5, *shape, dtype=dtype)


def normalized(x):
    x = x.astype(np.float64)
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def convolved(x, w):
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    return np.einsum("bchwyx,ocyx->bohw", windows, w)


def scattered(x, indices, updates):
    np.add.at(x, indices, updates)
    return x


def replaced(x, indices, updates):
    for index, update in zip(indices, updates, strict=True):
        x[index] = update
    return x


def maps():
    batch = Batch()
    batch.case("add", [whole(batch, "n"), whole(batch, "n")], "", np.add)
    batch.case("mul", [whole(batch, "m", 72), whole(batch, 72)], "", np.multiply)
    batch.case("neg", [whole(batch, "n", "m", dtype=np.int8)], "", np.negative)
    batch.case("convert", [whole(batch, "n", dtype=np.float16)], "dtype=f64", np.float64)
    batch.case("transpose", [whole(batch, 3, "n", "m")], "axes=[0,2,1]", lambda x: x.mT)
    table, rows = whole(batch, 9, 64), batch.integers(-9, 9, "n")
    batch.case("take", [table, rows], "axis=0", lambda x, i: x[i])
    return batch


def reductions():
    batch = Batch()
    for shape, axes in [
        (["m", 516], [1]),
        (["n", "m"], [0]),
        (["n", "m"], [0, 1]),
        ([9001, 3], [0]),
    ]:
        x = whole(batch, *shape)
        batch.case("sum", [x], f"axes={axes}", lambda x, axes=axes: x.sum(tuple(axes)))
    batch.case("max", [batch.floats(4, "m", 3, 41)], "axes=[1,3]", lambda x: x.max((1, 3)))
    for shape in [("m", "n"), ("m", 512), ("n", 5)]:
        x = batch.floats(*shape)
        batch.case("softmax", [x], "", lambda x: special.softmax(x, -1), tolerance=1e-6)
    batch.case("layer_norm", [batch.floats("m", 772)], "", normalized, 1, 1e-5, np.float32)
    return batch


def products():
    batch = Batch()
    batch.case("matmul", [whole(batch, 2, "m", "n"), whole(batch, 2, "n", 67)], "", np.matmul)
    batch.case("matmul", [whole(batch, 1540, 5), whole(batch, 5, 1412)], "", np.matmul)
    batch.case("matmul", [whole(batch, 2, 300), whole(batch, 300, "m")], "", np.matmul)
    f64 = [whole(batch, *shape, dtype=np.float64) for shape in [(9, 5000), (7, 5000)]]
    batch.case("einsum", f64, 'equation="ik,jk->ji"', lambda a, b: b @ a.T)
    x, w = whole(batch, 2, 3, "m", 9), whole(batch, 10, 3, 3, 3)
    batch.case("conv", [x, w], "low=[1,1] high=[1,1]", convolved)
    return batch


def orders():
    batch = Batch()
    for shape in [(3, "n"), ("m", 100)]:
        batch.case("argsort", [whole(batch, *shape)], "axis=1", lambda x: x.argsort(1, stable=True))
    batch.case("scan", [whole(batch, "n", "m")], "axis=0 combine=add", lambda x: x.cumsum(0))
    operands = [whole(batch, 50, 6), batch.integers(-50, 50, 600), whole(batch, 600, 6)]
    batch.case("scatter", operands, "axis=0 combine=add", scattered)
    batch.case("scatter", operands, "axis=0", replaced)
    return batch


FAMILIES = [maps, reductions, products, orders]


@pytest.mark.parametrize("family", FAMILIES)
def test_against_numpy(tmp_path, gpu, family):
    family().compare(tmp_path, gpu, SIZES)


def show(folder, body, stage):
    (folder / "case.frit").write_text("frit 1\n" + body)
    return call("show", folder / "case.frit", "--device=cuda", f"--stage={stage}").stdout


def test_a_softmax_is_one_kernel_whose_row_stays_on_the_chip(tmp_path):
    plan = show(tmp_path, "%x = input f32[n,768]\n%y = softmax %x\noutput %y", "plan")
    assert plan.count("run step") == 1 and plan.count(", shared") == 3
    assert "workspace: 0 bytes" in plan


def test_no_kernel_needs_more_shared_memory_than_opencl_promises(tmp_path):
    lines = ["%x = input f64[128,3000]", "%y0 = softmax %x"]
    for i in range(5):
        lines += [f"%s{i} = sum %y{i} axes=[1] keep_axes=true", f"%y{i + 1} = div %y{i}, %s{i}"]
    for kernel in show(tmp_path, "\n".join([*lines, "output %y5"]), "source").split("\nKERNEL("):
        assert 8 * sum(map(int, re.findall(r"SHARED double b\d+\[(\d+)", kernel))) <= 32768


def test_an_epilogue_joins_its_product(tmp_path):
    body = (
        "%x = input f32[n,64]\n%w = input f32[64,96]\n%p = matmul %x, %w\n%y = gelu %p\noutput %y"
    )
    assert show(tmp_path, body, "source").count("\nKERNEL(") == 1


def test_a_map_moves_16_bytes_at_a_time(tmp_path):
    source = show(tmp_path, "%x = input bf16[n]\n%y = exp %x\noutput %y", "source")
    assert source.count("(*(IN_DEVICE u16x8 *)") == 2


CONTROL = """frit 1
%x = input f32[n]
%rows = input i64[k]
%limit = input f32[]
%yes = literal bool[] true
%grown = while %yes, %x, %limit {
  %a = input f32[n]
  %most = input f32[]
  %b = add %a, %a
  %top = max %b axes=[0]
  %more = less %top, %most
  output %more
  output %b
}
%picked = take %grown, %rows axis=0
%zero = literal f32[] 0
%positive = greater %picked, %zero
%where = nonzero %positive
%half = convert %picked dtype=bf16
%now = copy %grown, %x
output %where
output %half
"""


def test_loops_readings_writes_and_faults(tmp_path, gpu):
    (tmp_path / "control.frit").write_text(CONTROL)
    program = frit.load(tmp_path / "control.frit", device=gpu)
    x, limit = np.float32([1, -2, 3]), np.float32(20)
    rows = np.tile([2, 1, 0], 300)
    rows[[500, 700]] = 7, -9
    with pytest.raises(IndexError, match=r"control.frit:15.*index 7 is out of range .* extent 3"):
        program.run({"x": x, "rows": rows, "limit": limit})
    assert x.tolist() == [1, -2, 3]
    got = program.run({"x": x, "rows": rows[:4], "limit": limit})
    assert x.tolist() == [8, -16, 24]
    assert got["where"].ravel().tolist() == [0, 2, 3]
    assert got["half"].dtype == ml_dtypes.bfloat16 and got["half"].tolist() == [24, -16, 8, 24]


# ---- What goes wrong ----

MODEL = [ROOT / "examples" / "classifier.frit", "--random", "--shape=batch=2"]


def test_a_device_that_is_not_there_is_named(tmp_path):
    assert "there is no OpenCL device 63" in refusal("run", *MODEL, "--device=opencl:63")
    no_platforms = os.environ | {"OCL_ICD_VENDORS": str(tmp_path)}
    assert "OpenCL finds no device" in refusal("run", *MODEL, "--device=opencl", env=no_platforms)
    no_gpus = os.environ | {"CUDA_VISIBLE_DEVICES": "", "LD_LIBRARY_PATH": ""}
    message = refusal("run", *MODEL, "--device=cuda", env=no_gpus)
    assert "CUDA's driver is not installed" in message or "cuInit gives" in message


@pytest.mark.parametrize("name", ["cuda:", "cuda:-1", "cuda:1x", "cpu:0", "cuda:99999999999"])
def test_a_bad_name_is_refused(name):
    with pytest.raises(ValueError, match="only a GPU takes a number"):
        frit.load(MODEL[0], device=name)


def test_what_is_only_for_the_cpu_is_refused():
    with pytest.raises(ValueError, match="a target is for the cpu"):
        frit.load(MODEL[0], device="opencl", target="portable")


def test_too_little_memory_is_an_error_that_passes(tmp_path, gpu):
    body = (
        "%x = input f32[n]\n%a = broadcast %x shape=[n,n] axes=[0]\n%b = scan %a axis=0 combine=add"
    )
    (tmp_path / "big.frit").write_text(f"frit 1\n{body}\n%y = sum %b axes=[1]\noutput %y")
    program = frit.load(tmp_path / "big.frit", device=gpu)
    with pytest.raises(MemoryError, match="the device has too little memory"):
        program.run({"x": np.ones(1 << 20, np.float32)})
    assert program.run({"x": np.float32([1, 2, 3])})["y"].tolist() == [3, 9, 18]


# ---- NVIDIA's and Khronos's own headers and compiler ----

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


def check_declarations(source, *flags):
    command = ["g++", "-std=c++20", "-fsyntax-only", "-w", f"-I{ROOT}/src", *flags, "-xc++", "-"]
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
    check_declarations(source, f"-I{Path(NVCC).resolve().parents[1]}/include")


BUILD_CUBINS = """
import ctypes, sys, frit
driver = ctypes.CDLL(sys.argv[1])
ctypes.c_int.in_dll(driver, "emulated_architecture").value = int(sys.argv[2])
for path in sys.argv[3:]:
    frit.load(path, device="cuda")
"""


@pytest.mark.skipif(not find_library("nvrtc"), reason="NVRTC is not installed")
@pytest.mark.parametrize("architecture", [80, 90])
def test_nvrtc_builds_every_schedule(tmp_path, emulator, architecture):
    texts = ["\n".join(["frit 1", *family().lines]) for family in FAMILIES] + [CONTROL]
    paths = [tmp_path / f"{number}.frit" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    words = [emulator.folder / "libcuda.so.1", str(architecture), *paths]
    cache = os.environ | {"FRIT_CACHE_DIR": str(tmp_path / "cache"), "LD_LIBRARY_PATH": ""}
    subprocess.run([sys.executable, "-c", BUILD_CUBINS, *words], env=cache, check=True)
    cubins = [path.read_bytes() for path in tmp_path.glob("cache/*.bin")]
    assert len(cubins) == len(texts)
    assert all(f"sm_{architecture}".encode() in cubin for cubin in cubins)
