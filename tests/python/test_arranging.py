"""The ops that create and rearrange tensors, against NumPy."""

import re

import numpy as np
import pytest
from batches import Batch, load_call, on_each_device

SIZES = [{"n": n, "m": m} for n, m in [(5, 7), (9, 2), (1, 1), (0, 3), (4, 0)]]


def padded(x, fill, low, high, interior):
    steps = [gap + 1 for gap in interior]
    spaced = np.full([max((n - 1) * s + 1, 0) for n, s in zip(x.shape, steps, strict=True)], fill)
    spaced[tuple(slice(None, None, step) for step in steps)] = x
    frame = [(max(a, 0), max(b, 0)) for a, b in zip(low, high, strict=True)]
    y = np.pad(spaced, frame, constant_values=fill)
    return y[tuple(slice(max(-a, 0), min(b, 0) or None) for a, b in zip(low, high, strict=True))]


def assigned(key):
    def assign(x, update):
        x[key] = update
        return x

    return assign


def embedded(x, offset, axes):
    side = x.shape[-1] + abs(offset)
    y = np.zeros((*x.shape[:-1], side, side), x.dtype)
    for place in np.ndindex(x.shape[:-1]):
        y[place] = np.diag(x[place], offset)
    return np.moveaxis(y, (-2, -1), axes)


def add_creation(batch, x):
    def case(op, attributes, wanted):
        batch.case(op, [], attributes, wanted, seeing=[x])  # for its sizes

    case("zeros", "shape=[n,m] dtype=u8", lambda x: np.zeros(x.shape[:2], np.uint8))
    case("ones", "shape=[m] dtype=bool", lambda x: np.ones(x.shape[1], bool))
    case("ones", "shape=[n] dtype=f16", lambda x: np.ones(len(x), np.float16))
    case("arange", "stop=n", lambda x: np.arange(len(x)))
    case("arange", "start=n stop=-3 step=-2 dtype=i8", lambda x: np.arange(len(x), -3, -2, "i1"))
    case("arange", "start=3 stop=n step=4 dtype=f32", lambda x: np.arange(3, len(x), 4, "f4"))
    fill = batch.given(2**62 + 1, np.int64)
    batch.case("full", [fill], "shape=[2,0,3] dtype=f64", lambda _: np.zeros((2, 0, 3)))
    batch.case("full", [fill], "shape=[3]", lambda fill: np.full(3, fill))
    half = batch.given(0.1, np.float16)
    batch.case("full", [half], "shape=[3]", lambda fill: np.full(3, fill))
    batch.case("full", [half], "shape=[3] dtype=f32", lambda fill: np.full(3, fill, np.float32))


@on_each_device
def test_against_numpy(tmp_path, device):
    batch = Batch()
    x, fill = batch.floats("n", "m", 3), batch.floats()
    add_creation(batch, x)
    batch.case("flip", [x], "", np.flip)
    batch.case("flip", [x], "axes=[-1,0]", lambda x: x[::-1, :, ::-1])
    batch.case("swap_axes", [x], "axes=[-1,0]", lambda x: x.swapaxes(0, 2))
    batch.case("swap_axes", [x], "axes=[1,1]", lambda x: x)
    batch.case(
        "reshape_column_major",
        [x],
        "shape=[m,3*n]",
        lambda x: x.reshape(x.shape[1], 3 * len(x), order="F"),
    )
    batch.case("tile", [x], "repeats=[2,1,2,0]", lambda x: np.tile(x, (2, 1, 2, 0)))
    batch.case("tile", [x], "repeats=[n,2]", lambda x: np.tile(x, (len(x), 2)))
    batch.case("tile", [x], "repeats=[3] axis=0", lambda x: np.tile(x, (3, 1, 1)))
    batch.case(
        "repeat", [x], "repeats=[n,2] axes=[2,1]", lambda x: x.repeat(len(x), 2).repeat(2, 1)
    )
    batch.case(
        "pad",
        [x, fill],
        "low=[2,-1,-1] high=[0,3,-2] interior=[1,2,3]",
        lambda x, fill: padded(x, fill, [2, -1, -1], [0, 3, -2], [1, 2, 3]),
    )
    batch.case(
        "pad_to_match",
        [x, batch.integers(0, 9, "m")],
        "",
        lambda x, longer: np.pad(x, [(0, max(len(longer) - len(x), 0)), (0, 0), (0, 0)]),
    )
    batch.case(
        "slice_assign",
        [x, batch.floats("m", 1)],
        "shape=[n/2,m,2] starts=[1,m - 1,2] steps=[2,-1,-2]",
        assigned(np.s_[1::2, ::-1, ::-2]),
    )
    batch.case(
        "slice_assign", [x, batch.floats("n", "m", 1)], "starts=[0,0,1]", assigned(np.s_[..., 1:2])
    )
    for k, axes in [(0, (0, 1)), (2, (1, 0)), (-1, (2, 0)), (-6, (0, 1))]:
        on = f"axes={list(axes)}"
        batch.case("diagonal", [x], f"{on} offset={k}", lambda x, k=k, a=axes: x.diagonal(k, *a))
        batch.case(
            "embed_diagonal",
            [batch.floats(2, "m")],
            f"{on} offset={k}",
            lambda x, k=k, axes=axes: embedded(x, k, axes),
        )
        for triangle in np.tril, np.triu:
            batch.case(
                triangle.__name__,
                [x],
                f"{on} k={k}",
                lambda x, k=k, axes=axes, triangle=triangle: np.moveaxis(
                    triangle(np.moveaxis(x, axes, (1, 2)), k), (1, 2), axes
                ),
            )
    for dtype in bool, np.uint16, np.float16, np.complex64:
        square = batch.integers(0, 3, 4, 4, dtype=dtype)
        batch.case("diagonal", [square], "offset=1", lambda x: x.diagonal(1))
        batch.case("triu", [square], "", np.triu)
    batch.compare(tmp_path, device, SIZES)


@pytest.mark.parametrize(
    ("op", "types", "attributes", "message"),
    [
        ("full", ["f32[]"], "shape=[2] dtype=i32", "the fill must be of a kind that i32 holds"),
        ("full", ["f32[]"], "shape=[2] dtype=i4", "the fill must be of a kind that i4 holds"),
        ("arange", [], "stop=9 dtype=i4", "i4 must hold the numbers from 0 to 8"),
        ("zeros", [], "shape=[2,-1]", "shape=[2,-1] must hold nothing negative"),
        ("arange", [], "stop=3 step=0", "step cannot be 0"),
        ("arange", [], "stop=300 dtype=u8", "u8 must hold the numbers from 0 to 299"),
        ("flip", ["f32[2]"], "axes=[0,0]", "axis 0 is given twice"),
        ("swap_axes", ["f32[2,2]"], "axes=[0]", "axes has length 1, and should have 2"),
        ("reshape_column_major", ["f32[6]"], "shape=[4]", "x must have as many elements as [4]"),
        ("tile", ["f32[2]"], "repeats=[-1]", "repeats=[-1] must hold nothing negative"),
        ("pad", ["f32[2]"], "interior=[-1]", "interior=[-1] must hold nothing negative"),
        (
            "slice_assign",
            ["f32[4]", "f32[3]"],
            "steps=[2]",
            "in its slice, 3 elements from 0 in steps of 2 leave axis 0 of f32[4]",
        ),
        ("slice_assign", ["f32[4]", "i8[3]"], "", "the update must be f32, unlike i8[3]"),
        ("diagonal", ["f32[2,2]"], "axes=[1,-1]", "axis 1 is given twice"),
        ("embed_diagonal", ["f32[]"], "", "x must have an axis"),
        ("tril", ["f32[2]"], "", "axis -2 is out of range for rank 1"),
    ],
)
def test_refusals(tmp_path, op, types, attributes, message):
    with pytest.raises(ValueError, match=re.escape(f"{op}: {message}")):
        load_call(tmp_path, op, types, attributes)
