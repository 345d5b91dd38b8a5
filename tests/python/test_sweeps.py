"""Windows and long reductions, at sizes that random graphs do not reach. Most data are small whole
numbers, so that every order of a sum gives NumPy's answer exactly."""

from functools import partial

import numpy as np
import pytest
from batches import Batch
from command import call
from numpy.lib.stride_tricks import sliding_window_view

import frit


def whole(batch, *shape, dtype=np.float32):
    return batch.integers(-4, 5, *shape, dtype=dtype)


def windows(x, window, steps, low, high, fill):
    x = np.pad(x, [(0, 0), (0, 0), *zip(low, high, strict=True)], constant_values=fill)
    return sliding_window_view(x, window, (2, 3))[:, :, :: steps[0], :: steps[1]]


def depthwise(x, w, **frame):
    with np.errstate(invalid="ignore"):
        return (windows(x, w.shape[2:], fill=0, **frame) * w[:, :, None]).sum((4, 5), dtype=x.dtype)


def pooled(x, **frame):
    return windows(x, fill=-np.inf if x.dtype.kind == "f" else -128, **frame).max((4, 5))


def text_of(attributes):
    return " ".join(f"{name}={value}" for name, value in attributes.items())


def add_depthwise(batch, x, w, channels, **frame):
    batch.case("conv", [x, w], f"{text_of(frame)} groups={channels}", partial(depthwise, **frame))


def add_channels_last(batch, x, w, channels, **frame):
    batch.lines += [
        f"%{x}_first = transpose %{x} axes=[0,3,1,2]",
        f"%{x}_conv = conv %{x}_first, %{w} {text_of(frame)} groups={channels}",
    ]
    batch.case(
        "transpose", [f"{x}_conv"], "axes=[0,2,3,1]",
        lambda x, w: depthwise(x.transpose(0, 3, 1, 2), w, **frame).transpose(0, 2, 3, 1),
    )  # fmt: skip
    batch.cases[-1][2][:] = x, w


def add_weight_gradient(batch, x, slope):
    """Its sums run along short lines, under a pad's guards."""
    frame = {"steps": [1, 1], "low": [1, 1], "high": [1, 1]}
    w = whole(batch, 2, 1, 3, 3)
    batch.lines.append(f"%{x}_conv = conv %{x}, %{w} {text_of(frame)} groups=2")

    def wanted(x, slope):
        return np.einsum("nchwij,nchw->cij", windows(x, (3, 3), fill=0, **frame), slope)[:, None]

    batch.case("vjp", [f"{x}_conv", slope, w], "", wanted)
    batch.cases[-1][2][:] = x, slope


def test_windows_at_the_edges_of_pads(tmp_path):
    batch = Batch()
    same = {"steps": [1, 1], "low": [1, 1], "high": [1, 1]}
    halved = {"steps": [2, 2], "low": [1, 2], "high": [2, 1]}
    image, doubles = whole(batch, 1, 3, "h", "w"), whole(batch, 2, 3, 11, 21, dtype=np.float64)
    add_depthwise(batch, image, whole(batch, 3, 1, 3, 3), 3, **same)
    add_depthwise(batch, doubles, whole(batch, 3, 1, 3, 5, dtype=np.float64), 3, **halved)
    add_channels_last(batch, whole(batch, 1, 6, "w", 19), whole(batch, 19, 1, 3, 3), 19, **same)
    wide = {"steps": [1, 2], "low": [3, 3], "high": [3, 3]}
    add_channels_last(batch, whole(batch, 2, 5, 14, 8), whole(batch, 8, 1, 7, 7), 8, **wide)
    # A pad's zeros are multiplied too, even where a whole line of the window lies in it.
    infinite = batch.given(
        np.tile([np.inf, 1, 1, 1, 1, 1, 1, 1, 1], (8, 1)).reshape(8, 1, 3, 3), "f"
    )
    add_channels_last(batch, whole(batch, 1, 3, 7, 8), infinite, 8, **same)
    spoiled = batch.input(
        "f", [1, 2, "h", "w"], partial(batch.random.choice, [*range(-30, 0), np.nan])
    )
    pool = {"window": [3, 3], "steps": [2, 2], "low": [1, 1], "high": [1, 1]}
    for x in (
        spoiled,
        whole(batch, 1, 2, 9, 37, dtype=np.int8),
        whole(batch, 1, 2, 10, 35, dtype=np.int32),
    ):
        batch.case("max_pool", [x], text_of(pool), partial(pooled, **pool))
    add_weight_gradient(batch, whole(batch, 5, 2, 30, 43), whole(batch, 5, 2, 30, 43))
    batch.compare(
        tmp_path, "cpu", [{"h": h, "w": w} for h, w in [(1, 1), (4, 8), (9, 33), (14, 23)]]
    )


def test_long_reductions_in_pieces(tmp_path):
    batch = Batch()
    line, block = whole(batch, "n"), whole(batch, "m", 3, "k")
    batch.case("sum", [line], "", np.sum)
    batch.case("sum", [block], "", np.sum)
    batch.case("sum", [block], "axes=[0,2]", partial(np.sum, axis=(0, 2)))
    batch.case("sum", [whole(batch, 41, 2, 3001)], "axes=[0,2]", partial(np.sum, axis=(0, 2)))
    batch.case("max", [batch.floats(2**17 + 1)], "", np.max)
    batch.case("argmin", [batch.floats(2, 70001)], "axes=[1]", partial(np.argmin, axis=1))
    batch.case("sum", [whole(batch, "m", 70, dtype=np.int64)], "axes=[0]", partial(np.sum, axis=0))
    batch.case("sum", [whole(batch, 2053, 1029)], "axes=[0]", partial(np.sum, axis=0))
    for depth in "n", 91743:  # whole pieces, and one term over
        left, right = whole(batch, depth, 5), whole(batch, depth, 8)
        batch.case("dot", [left, right], "left_sum=[0] right_sum=[0]", lambda a, b: a.T @ b)
    batch.case("dot", [line, line], "left_sum=[0] right_sum=[0]", np.dot)
    sizes = [(0, 0, 5), (1, 3, 0), (2**14, 1, 1), (2**14 + 1, 700, 2), (50001, 3, 12000)]
    batch.compare(tmp_path, "cpu", [dict(zip("nmk", each, strict=True)) for each in sizes])


@pytest.mark.parametrize("extent", ["n", 4_000_037])
def test_a_sum_in_pieces_neither_drifts_nor_depends_on_threads(tmp_path, extent):
    path = tmp_path / "sum.frit"
    path.write_text(f"frit 1\n%x = input f32[{extent}]\n%y = sum %x\noutput %y")
    x = np.random.default_rng(0).random(4_000_037, np.float32) + 1000
    one, three = (frit.load(path, threads=count).run({"x": x})["y"] for count in (1, 3))
    assert one == three
    assert abs(float(one) / x.sum(dtype=np.float64) - 1) < 2**-22
    assert call("show", path, "--stage", "plan").stdout.count("run step") == 3
    assert call("show", path, "--stage", "plan", "--disable", "split").stdout.count("run step") == 1
