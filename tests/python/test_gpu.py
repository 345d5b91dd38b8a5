"""Each schedule for GPUs, at sizes that choose it and that leave something over."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from batches import Batch
from command import call, refusal
from gpus import build_cubins, with_nvrtc
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

import frit

ROOT = Path(__file__).parents[2]
NVCC = shutil.which("nvcc")
SIZES = (
    {"n": 1, "m": 1, "long": 1, "k": 3},
    {"n": 37, "m": 5, "long": 4096, "k": 1040},
    {"n": 1030, "m": 70, "long": 20011, "k": 36},
)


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
    for place, index in np.ndenumerate(indices):
        x[index] = updates[place]
    return x


def maps():
    batch = Batch()
    batch.case("add", [whole(batch, "n"), whole(batch, "n")], "", np.add)
    batch.case("mul", [whole(batch, "m", 72), whole(batch, 72)], "", np.multiply)
    batch.case("neg", [whole(batch, "n", "m", dtype=np.int8)], "", np.negative)
    batch.case("convert", [whole(batch, "n", dtype=np.float16)], "dtype=f64", np.float64)
    batch.case("transpose", [whole(batch, 3, "n", "m")], "axes=[0,2,1]", lambda x: x.mT)
    halves = [whole(batch, *shape, dtype=np.float16) for shape in [("m", "k"), ("k",)]]
    batch.case("sub", halves, "", np.subtract)
    batch.case("add", [whole(batch, "m", "k"), halves[1]], "", np.add)
    batch.case("convert", [batch.floats("long", scale=3e4)], "dtype=f16", np.float16)
    for dtype, shape in (np.float16, (72, 136)), (np.float32, (100, 44)), (np.int8, (70, 90)):
        batch.case("transpose", [whole(batch, *shape, dtype=dtype)], "axes=[1,0]", np.transpose)
    inner = "shape=[399,397] starts=[1,3] steps=[1,1]"
    batch.case("slice", [whole(batch, 400, 401)], inner, lambda x: x[1:, 3:-1])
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
        (["m", "k"], [1]),
        (["n", 72], [0]),
        ([1100, 132], [0]),
    ]:
        x = whole(batch, *shape)
        batch.case("sum", [x], f"axes={axes}", lambda x, axes=axes: x.sum(tuple(axes)))
    batch.case("max", [batch.floats(4, "m", 3, 41)], "axes=[1,3]", lambda x: x.max((1, 3)))
    for dtype in np.float16, np.int8, np.int64, bool:
        x = batch.input(dtype, ["m", 264], lambda shape: batch.random.exponential(1, shape) // 6)
        for axis in 0, 1:
            batch.case("max", [x], f"axes=[{axis}]", lambda x, axis=axis: x.max(axis))
    x = batch.floats("m", 384, dtype=np.float16)
    batch.case(
        "softmax", [x], "", lambda x: special.softmax(np.float64(x), -1), 1, 1e-4, np.float16
    )
    for shape in [("m", "k"), ("m", "n"), ("m", 512), ("n", 5)]:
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


def sorts():
    batch = Batch()
    for shape in [(3, "n"), ("m", 100), ("m", 1024), (2, 2048), (1, 9001)]:
        batch.case("argsort", [whole(batch, *shape)], "axis=1", lambda x: x.argsort(1, stable=True))
    batch.case("argsort", [batch.floats("long", 2)], "axis=0", lambda x: x.argsort(0, stable=True))
    batch.case("top_k", [whole(batch, "long")], "k=1", lambda x: ([x.max()], [x.argmax()]), 2)
    return batch


def scatters():
    """Their floats are not whole, so that the order of the updates shows."""
    batch = Batch()
    for rows, indices, line in [
        (50, [600], [6]),
        (9, [20], ["m"]),
        (5000, [2, "n"], [40]),
        (3000, ["long"], []),
        (2, [40], [33000]),
    ]:
        x, updates = batch.floats(rows, *line), batch.floats(*indices, *line)
        operands = [x, batch.integers(-rows, rows, *indices), updates]
        batch.case("scatter", operands, "axis=0 combine=add", scattered)
        batch.case("scatter", operands, "axis=0", replaced)
    operands = [batch.floats("m", 7), batch.integers(0, 7, 90), batch.floats("m", 90)]
    batch.case("scatter", operands, "axis=1 combine=add", lambda x, i, u: scattered(x.T, i, u.T).T)
    return batch


def scans():
    batch = Batch()
    for shape, axis in [
        (("n", "m"), 0),
        (("m", "n"), 1),
        (("n", 17), 1),
        (("n", 9), 1),
        (("long",), 0),
        (("long", 3), 0),
        ((2, 9001), 1),
    ]:
        x = whole(batch, *shape)
        batch.case("scan", [x], f"axis={axis} combine=add", lambda x, axis=axis: x.cumsum(axis))
    odd = batch.input(np.int32, ["long"], lambda shape: 2 * batch.random.integers(0, 99, shape) + 1)
    batch.case("scan", [odd], "combine=mul", lambda x: x.cumprod(dtype=np.int32))
    batch.case("scan", [batch.floats("long")], "combine=max", np.maximum.accumulate)
    rare = batch.input(bool, ["long"], lambda shape: batch.random.random(shape) > 1e-4)
    batch.case("scan", [rare], "combine=min", np.minimum.accumulate)
    return batch


FAMILIES = [maps, reductions, products, sorts, scatters, scans]


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("family", FAMILIES)
def test_against_numpy(tmp_path, gpu, family):
    family().compare(tmp_path, gpu, SIZES)


def load(folder, body, device):
    (folder / "case.frit").write_text("frit 1\n" + body)
    return frit.load(folder / "case.frit", device=device)


def test_a_long_scan_keeps_the_order_of_its_terms(tmp_path, gpu):
    """A tie of zeros goes to the earlier, and a sum of -0 alone is -0."""
    body = "%x = input f32[n]\n%y = scan %x combine=max\n%z = scan %x\noutput %y\noutput %z"
    program, x = load(tmp_path, body, gpu), np.zeros(9000, np.float32)
    x[:5000], x[8000] = -0.0, np.nan
    got = program.run({"x": x})
    assert np.signbit(got["y"][:8000]).all() and np.isnan(got["y"][8000:]).all()
    assert np.signbit(got["z"][:8000]).tolist() == [True] * 5000 + [False] * 3000
    x = np.random.default_rng(0).standard_normal(9000, np.float32)
    first, second = (program.run({"x": x})["z"] for _ in range(2))
    assert first.tobytes() == second.tobytes()
    np.testing.assert_allclose(first, x.cumsum(dtype=np.float64), atol=1e-4)


def test_the_first_of_many_faults_is_reported(tmp_path, gpu):
    body = """%x = input f32[3]
        %i = input i64[n,2]
        %j = input i64[]
        %y = take %x, %i axis=0
        %z = take %x, %j axis=0
        output %y
        output %z"""
    program, x = load(tmp_path, body, gpu), np.float32([1, 2, 3])
    for rows, first in (1, 1), (300, 333), (2048, 4095), (2049, 4097), (9000, 0), (9000, 12345):
        i = np.zeros((rows, 2), np.int64)
        assert program.run({"x": x, "i": i, "j": np.int64(2)})["z"] == 3
        i.flat[first:] = 3 + np.arange(first, i.size)
        with pytest.raises(IndexError, match=f"index {3 + first} is out of range"):
            program.run({"x": x, "i": i, "j": np.int64(-7)})


def test_any_number_of_tensors_can_meet(tmp_path, gpu):
    """In one sum, in the stores of one loop, and in the passes over one row."""
    count = 70 if gpu.startswith("opencl") else 520
    lines = [f"%x{i} = input i64[n,8]" for i in range(count)] + ["%s0 = neg %x0"]
    lines += [f"%s{i} = add %s{i - 1}, %x{i}" for i in range(1, count)]
    lines += [f"output %s{count - 1}"]
    for row in range(0, 66, 6):
        lines += [f"%t{row + 1} = add %x{row}, %{f'r{row - 6}' if row else 'x0'}"]
        lines += [f"%t{i + 1} = xor %t{i}, %x{i}" for i in range(row + 1, row + 6)]
        lines += [f"%r{row} = sum %t{row + 6} axes=[1] keep_axes=true"]
    for row in range(1, 67, 6):
        lines += [f"%u{row} = xor %x0, %x{row}"]
        lines += [f"%u{i} = add %u{i - 1}, %x{i}" for i in range(row + 1, row + 6) if i < 67]
        lines += [f"output %u{row + 5}"]
    x = np.random.default_rng(0).integers(0, 99, (count, 5, 8))
    program = load(tmp_path, "\n".join([*lines, "output %r60"]), gpu)
    got = program.run({f"x{i}": each for i, each in enumerate(x)})
    carried = x[0]
    for row in range(0, 66, 6):
        mixed = np.bitwise_xor.reduce([x[row] + carried, *x[row + 1 : row + 6]])
        carried = mixed.sum(1, keepdims=True)
        assert (got[f"u{row + 6}"] == (x[0] ^ x[row + 1]) + x[row + 2 : row + 7].sum(0)).all()
    assert (got["r60"] == carried).all() and (got[f"s{count - 1}"] == x[1:].sum(0) - x[0]).all()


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


def test_only_kernels_that_could_do_harm_wait_for_the_status(tmp_path):
    body = """%x = input f32[n,64]
        %i = input i64[9]
        %rows = take %x, %i axis=0
        %y = softmax %rows
        %z = scatter %x, %i, %y axis=0
        output %z"""
    source = show(tmp_path, body, "source")
    assert source.count("if (status[0])") == 2 < source.count("\nKERNEL(") - 1


def test_an_epilogue_joins_its_product(tmp_path):
    body = (
        "%x = input f32[n,64]\n%w = input f32[64,96]\n%p = matmul %x, %w\n%y = gelu %p\noutput %y"
    )
    assert show(tmp_path, body, "source").count("\nKERNEL(") == 1


def test_a_map_moves_16_bytes_at_a_time(tmp_path):
    source = show(tmp_path, "%x = input bf16[n]\n%y = exp %x\noutput %y", "source")
    assert source.count("((IN_DEVICE u16x8 *)") == 2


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


# ---- NVIDIA's own compiler ----


CHAINS = """%x = input {0}[1024,1024]
%gain = input {0}[1024]
%sum = add %x, %gain
%a = gelu %sum
%b = softmax %x
%c = layer_norm %x, %gain, %gain
%d = transpose %x axes=[1,0]
%tall = reshape %x shape=[256,4096]
%e = sum %tall axes=[0]
""" + "".join(f"output %{name}\n" for name in "abcde")


@pytest.mark.skipif(not NVCC, reason="NVIDIA's compiler is not installed")
@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_nvidia_s_compiler_keeps_the_vectors(tmp_path, dtype):
    source = show(tmp_path, CHAINS.format(dtype), "source")
    kernels = source[source.index("/* CUDA C") :].split("/* Generated by frit.")[0]
    (tmp_path / "a.cu").write_text(kernels)
    subprocess.run([NVCC, "-w", "-arch=sm_90", "-ptx", "a.cu"], cwd=tmp_path, check=True)
    ptx = (tmp_path / "a.ptx").read_text()
    moves = set(re.findall(r"(?:ld|st)\.global\S*", ptx))
    assert moves and all(re.search(r"v4\.[fub]32$", move) for move in moves), moves
    assert ".local" not in ptx and "shfl.sync.bfly" in ptx
    assert ("cvt.rn.bf16x2.f32" in ptx) == (dtype == "bf16")


@with_nvrtc
def test_nvrtc_builds_every_schedule(tmp_path, emulator, architecture):
    texts = ["\n".join(["frit 1", *family().lines]) for family in FAMILIES] + [CONTROL]
    paths = [tmp_path / f"{number}.frit" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    build_cubins(emulator, architecture, paths)
