"""Products, convolutions and attention that are large enough to be offered to a library."""

import re
from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16, finfo
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

DTYPES = {"f16": np.float16, "bf16": bfloat16, "f32": np.float32, "f64": np.float64}


class Case(NamedTuple):
    """`steps` are what the plan's run has outside the regions: "kernel", or the work offered."""

    inputs: dict
    text: str
    wanted: object
    steps: list
    tolerance: float = 0


def convolved(x, w, low, high, steps, dilations):
    x = np.pad(x, [(0, 0), (0, 0), *zip(low, high, strict=True)])
    spans = [(size - 1) * gap + 1 for size, gap in zip(w.shape[2:], dilations, strict=True)]
    windows = sliding_window_view(x, spans, tuple(range(2, x.ndim)))
    windows = windows[(..., *(slice(None, None, step) for step in [*steps, *dilations]))]
    taps = range(x.ndim, windows.ndim)
    return np.moveaxis(np.tensordot(windows, w, ([1, *taps], range(1, w.ndim))), -1, 1)


def attended(q, k, v, scale, mask=0):
    return special.softmax(q @ k.mT * scale + mask, axis=-1) @ v


def heads(x):
    return x.transpose(0, 2, 1, 3)


WIDE_HEADS = """
    %qt = transpose %q axes=[0,2,1,3]
    %kt = transpose %k axes=[0,2,3,1]
    %vt = transpose %v axes=[0,2,1,3]
    %qw = convert %qt dtype=f32
    %kw = convert %kt dtype=f32
    %vw = convert %vt dtype=f32
    %s = matmul %qw, %kw
    %scale = literal f32[] 0.0625
    %scaled = mul %s, %scale
    {}
    %p = softmax %masked axis=3
    %o = matmul %p, %vw
    %narrow = convert %o dtype=bf16
    %ot = transpose %narrow axes=[0,2,1,3]
    %y = reshape %ot shape=[2,96,192]"""
BY_POSITION = dict.fromkeys("qkv", "bf16[2,96,3,64]") | {"k": "bf16[2,120,3,64]"}
BY_POSITION["v"] = BY_POSITION["k"]


def merged(q, k, v, mask):
    return heads(attended(heads(q), heads(k), heads(v), 0.0625, mask)).reshape(2, 96, 192)


CASES = {
    "matmul": Case(
        {"a": "f32[n,260]", "b": "f32[260,257]"}, "%y = matmul %a, %b", np.matmul, ["product"]
    ),
    "all transposed": Case(
        {"a": "f64[170,161]", "b": "f64[163,170]"},
        """%at = transpose %a axes=[1,0]
        %bt = transpose %b axes=[1,0]
        %p = matmul %at, %bt
        %y = transpose %p axes=[1,0]""",
        lambda a, b: b @ a,
        ["product"],
    ),
    "batches": Case(
        {"a": "f16[2,3,90,96]", "b": "f16[2,3,96,88]"}, "%y = matmul %a, %b", np.matmul, ["product"]
    ),
    "linear": Case(
        {"x": "bf16[2,n,200]", "w": "bf16[168,200]", "b": "bf16[168]"},
        """%p = linear %x, %w, %b
        %y = reshape %p shape=[2*n,168]""",
        lambda x, w, b: (x @ w.T + b).reshape(-1, 168),
        ["product"],
    ),
    "wide result": Case(
        {"a": "bf16[168,168]", "b": "bf16[168,168]"},
        """%aw = convert %a dtype=f32
        %bw = convert %b dtype=f32
        %y = matmul %aw, %bw""",
        np.matmul,
        ["product"],
    ),
    "scattered axes": Case(
        {"a": "f32[13,40,2,11]", "b": "f32[11,2,400,13]"},
        "%y = dot %a, %b left_batch=[2] right_batch=[1] left_sum=[3,0] right_sum=[0,3]",
        lambda a, b: np.einsum("jmbi,ibnj->bmn", a, b),
        ["kernel", "kernel", "product"],
    ),
    "in a loop": Case(
        {"a": "f32[2,163,163]", "b": "f32[163,163]"},
        """%y = loop %a, %b length=2 carried=0 descending=false {
            %slice = input f32[163,163]
            %right = input f32[163,163]
            %p = matmul %slice, %right
            output %p
        }""",
        np.matmul,
        ["product"],
    ),
    "convolution": Case(
        {"x": "f32[2,24,23,40]", "w": "f32[40,24,3,2]"},
        "%y = conv %x, %w low=[1,0] high=[2,1] steps=[1,2] dilations=[2,1]",
        lambda x, w: convolved(x, w, [1, 0], [2, 1], [1, 2], [2, 1]),
        ["kernel", "kernel", "convolution", "kernel"],
    ),
    "convolution in depth": Case(
        {"x": "bf16[1,9,10,11,16]", "w": "bf16[24,3,3,3,16]"},
        """%xt = transpose %x axes=[0,4,1,2,3]
        %wt = transpose %w axes=[0,4,1,2,3]
        %c = conv %xt, %wt
        %y = transpose %c axes=[0,2,3,4,1]""",
        lambda x, w: np.moveaxis(
            convolved(np.moveaxis(x, 4, 1), np.moveaxis(w, 4, 1), *[[0] * 3] * 2, *[[1] * 3] * 2),
            1,
            4,
        ),
        ["convolution"],
    ),
    "convolution with a wide result": Case(
        {"x": "f16[2,32,18,18]", "w": "f16[32,32,3,3]", "b": "f16[32]"},
        "%y = conv %x, %w, %b",
        lambda x, w, b: convolved(x, w, [0, 0], [0, 0], [1, 1], [1, 1]) + b[:, None, None],
        ["kernel", "kernel", "convolution", "kernel"],
    ),
    "attention that rounds each step": Case(
        dict.fromkeys("qkv", "f16[1,4,128,64]"),
        """%kt = transpose %k axes=[0,1,3,2]
        %s = matmul %q, %kt
        %root = literal f16[] 16
        %scaled = div %s, %root
        %p = softmax %scaled axis=3
        %y = matmul %p, %v""",
        lambda q, k, v: attended(q, k, v, 1 / 16),
        ["attention"],
        float(finfo(np.float16).eps) * 4,
    ),
    "attention that hides narrow scores": Case(
        dict.fromkeys("qkv", "f16[1,4,128,64]"),
        """%kt = transpose %k axes=[0,1,3,2]
        %s = matmul %q, %kt
        %scale = literal f16[] 0.0625
        %scaled = mul %s, %scale
        %i = iota shape=[128,128] axis=0
        %j = iota shape=[128,128] axis=1
        %hidden = less %i, %j
        %lowest = literal f16[] -inf
        %masked = where %hidden, %lowest, %scaled
        %p = softmax %masked axis=3
        %y = matmul %p, %v""",
        lambda q, k, v: attended(q, k, v, 1 / 16, np.triu(np.full((128, 128), -np.inf), 1)),
        ["attention"],
        float(finfo(np.float16).eps) * 4,
    ),
    "causal attention": Case(
        BY_POSITION,
        WIDE_HEADS.format("""%i = iota shape=[96,120] axis=0
        %j = iota shape=[96,120] axis=1
        %hidden = less %i, %j
        %lowest = literal f32[] -inf
        %masked = where %hidden, %lowest, %scaled"""),
        lambda q, k, v: merged(q, k, v, np.triu(np.full((96, 120), -np.inf), 1)),
        ["attention"],
        float(finfo(bfloat16).eps) * 4,
    ),
    "attention with a mask": Case(
        BY_POSITION | {"mask": "bf16[2,1,1,120]"},
        WIDE_HEADS.format("%masked = add %scaled, %mask"),
        merged,
        ["kernel", "attention"],
        float(finfo(bfloat16).eps) * 4,
    ),
    "attention with a wide mask": Case(
        BY_POSITION | {"mask": "f32[96,120]"},
        WIDE_HEADS.format("%masked = add %scaled, %mask"),
        merged,
        ["attention"],
        float(finfo(bfloat16).eps) * 4,
    ),
}


def write(folder, case):
    inputs = [f"%{name} = input {type}" for name, type in case.inputs.items()]
    (folder / "case.frit").write_text("\n".join(["frit 1", *inputs, case.text, "output %y"]))
    return folder / "case.frit"


def feeds_for(inputs, sizes=None):
    """Small whole numbers, whose sums are exact in any order."""
    random, feeds = np.random.default_rng(0), {}
    for name, type in inputs.items():
        dtype, *shape = re.findall(r"\w+", type)
        shape = [int(extent) if extent.isdigit() else sizes[extent] for extent in shape]
        feeds[name] = random.integers(-3, 4, shape).astype(DTYPES[dtype])
    return feeds
