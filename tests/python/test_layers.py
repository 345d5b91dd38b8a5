"""Losses, linear layers, cross products, transposed convolution and grid sampling, against their
definitions worked in double precision."""

import itertools
import re
from functools import partial

import numpy as np
import pytest
from batches import Batch, load_call, on_each_device
from scipy import ndimage, special

NEAR = {"tolerance": 1e-5, "dtype": np.float32}


def transposed(x, w, bias=0, *, steps, dilations, low, high, output_padding, groups):
    """Each tap adds a strided copy of x."""
    steps, dilations, pixels = np.array(steps), np.array(dilations), np.array(x.shape[2:])
    reach = (pixels - 1) * steps + (np.array(w.shape[2:]) - 1) * dilations + 1 + output_padding
    y = np.zeros((len(x), groups * w.shape[1], *reach))
    for tap, group in itertools.product(np.ndindex(w.shape[2:]), range(groups)):
        ins, outs = (slice(group * n, (group + 1) * n) for n in (len(w) // groups, w.shape[1]))
        first = tap * dilations
        where = map(slice, first, first + pixels * steps, steps)
        filters = w[(ins, slice(None), *tap)].astype(float)
        y[(slice(None), outs, *where)] += np.einsum("nc...,co->no...", x[:, ins], filters)
    y += np.reshape(bias, (-1, *[1] * len(steps)))
    return y[(..., *map(slice, low, reach - high))]


def add_transposed(batch, x, w, *bias, **given):
    spatial = len(given["steps"])
    zeros = {name: [0] * spatial for name in ("low", "high", "output_padding")}
    wanted = partial(transposed, **{"dilations": [1] * spatial, "groups": 1} | zeros | given)
    attributes = " ".join(f"{name}={value}" for name, value in given.items())
    batch.case("conv_transpose", [x, w, *bias], attributes, wanted, **NEAR)


def surprise(logits, labels):
    """Classes lie along axis 1, and a negative label is dropped."""
    losses = -special.log_softmax(logits.astype(float), axis=1)
    return np.take_along_axis(losses, labels[:, None], 1)[:, 0] * (labels >= 0)


@on_each_device
def test_losses(tmp_path, device):
    batch = Batch()
    x, rows = batch.floats("n", 19, 3, scale=60), batch.floats("n", 5)
    batch.case("logsumexp", [x], "axis=1", partial(special.logsumexp, axis=1), **NEAR)
    batch.case(
        "logsumexp", [x], "keep_axes=true", partial(special.logsumexp, keepdims=True), **NEAR
    )
    batch.case("cross_entropy", [rows, batch.integers(0, 5, "n")], "", surprise, **NEAR)
    labels = batch.integers(-5, 19, "n", 3, dtype=np.int32)
    batch.case("cross_entropy", [x, labels], "axis=1 bounds=drop", surprise, **NEAR)
    batch.compare(tmp_path, device, [{"n": 7}, {"n": 1}])


@on_each_device
def test_products(tmp_path, device):
    batch = Batch()
    floats = batch.floats
    batch.case("linear", [floats("n", 2, "m"), floats(7, "m")], "", lambda x, w: x @ w.T, **NEAR)
    batch.case(
        "linear", [floats(5), floats("n", 5), floats("n")], "", lambda x, w, b: w @ x + b, **NEAR
    )
    batch.case("cross", [floats("n", 1, 3), floats("m", 3)], "", np.cross, **NEAR)
    whole = [batch.integers(-99, 99, 3, "m", dtype=np.int32) for _ in range(2)]
    batch.case("cross", whole, "axis=0", partial(np.cross, axis=0))
    add_transposed(
        batch, floats("n", 3, "m"), floats(3, 2, 2), floats(2), steps=[3], output_padding=[2]
    )
    add_transposed(
        batch,
        floats("n", 4, "m", 5),
        floats(4, 3, 3, 2),
        floats(6),
        steps=[2, 1],
        dilations=[1, 3],
        low=[1, 2],
        high=[1, 0],
        output_padding=[1, 0],
        groups=2,
    )
    add_transposed(batch, floats(1, 2, 2, 3, "m"), floats(2, 1, 2, 1, 3), steps=[2, 2, 1], groups=2)
    endless = batch.given([[[1, np.inf, 2]]], np.float32)  # it reaches no more than its own taps
    add_transposed(batch, endless, batch.given([[[1, 2, 3]]], np.float32), steps=[2])
    batch.compare(tmp_path, device, [{"n": 3, "m": 9}, {"n": 1, "m": 1}, {"n": 0, "m": 2}])


def keys_weight(distance, a=-0.75):
    if distance <= 1:
        return (a + 2) * distance**3 - (a + 3) * distance**2 + 1
    return a * (distance**3 - 5 * distance**2 + 8 * distance - 4)


def cubic(image, point, extend):
    total = 0
    for offsets in itertools.product(range(-1, 3), repeat=len(point)):
        taps = np.floor(point) + offsets
        weight = np.prod([keys_weight(distance) for distance in abs(point - taps)])
        total += weight * ndimage.map_coordinates(image, taps[:, None], order=0, mode=extend)[0]
    return total


def sampled(x, grid, mode, bounds, aligned):
    extend = {"zeros": "grid-constant", "border": "nearest"}.get(bounds)
    extend = extend or ("mirror" if aligned else "reflect")
    extents, unit = np.array(x.shape[2:]), (grid[..., ::-1].astype(float) + 1) / 2
    points = unit * (extents - 1) if aligned else unit * extents - 0.5
    y = np.zeros((*x.shape[:2], *grid.shape[1:-1]))
    for n, c, *place in np.ndindex(y.shape):
        image, point = x[n, c].astype(float), points[(n, *place)]
        if mode == "cubic":
            y[(n, c, *place)] = cubic(image, point, extend)
        else:
            order = int(mode == "linear")
            (y[(n, c, *place)],) = ndimage.map_coordinates(
                image, point[:, None], None, order, extend
            )
    return y


@on_each_device
def test_grid_sampling(tmp_path, device):
    batch = Batch()
    image = [batch.floats("n", 2, "h", 5), batch.floats("n", 3, 4, 2, scale=1.5)]
    line = [batch.floats("n", 1, "h"), batch.floats("n", 9, 1, scale=2)]
    volume = [batch.floats(1, 1, 2, "h", 4), batch.floats(1, 2, 1, 3, 3)]
    modes, all_bounds = ["nearest", "linear", "cubic"], ["zeros", "border", "reflection"]
    for mode, bounds, aligned in itertools.product(modes, all_bounds, [False, True]):
        operands = image if aligned == (bounds == "border") else line if mode == "cubic" else volume
        batch.case(
            "grid_sample",
            operands,
            f"mode={mode} bounds={bounds} align_corners={int(aligned)}",
            partial(sampled, mode=mode, bounds=bounds, aligned=aligned),
            **NEAR,
        )
    row = batch.given([[[1, 2, 7]]], np.float32)
    far = batch.given([[[np.nan], [np.inf], [3e38], [-3e38], [0.5]]], np.float32)
    for attributes, wanted in [
        ("bounds=zeros", [0, 0, 0, 0, 4.5]),
        ("bounds=border", [2, 2, 7, 1, 4.5]),
        ("bounds=reflection mode=nearest", [0, 0, 2, 2, 7]),  # a tie goes to the even pixel
    ]:
        attributes += " align_corners=true"
        batch.case("grid_sample", [row, far], attributes, lambda *_, y=wanted: [[y]], **NEAR)
    batch.compare(tmp_path, device, [{"n": 2, "h": 6}, {"n": 1, "h": 1}, {"n": 0, "h": 2}])


@pytest.mark.parametrize(
    ("op", "types", "attributes", "message"),
    [
        ("linear", ["f32[2,3]", "f32[3,2]"], "", "w must have the shape [3,3], unlike f32[3,2]"),
        ("linear", ["f32[3]", "f32[2,3]", "f32[1]"], "", "the bias must have the shape [2]"),
        ("cross", ["f32[3]", "f32[1]"], "", "y must have extent 3 along the axis, unlike f32[1]"),
        ("conv_transpose", ["f32[1,3,4]", "f32[3,1,2]"], "groups=2", "filters f32[3,1,2] do not"),
        ("conv_transpose", ["f32[1,1,1]", "f32[1,1,1]"], "low=[2]", "x must reach as far as"),
        ("conv_transpose", ["f32[1,1,1]", "f32[1,1,1]"], "steps=[0]", "steps and dilations must"),
        ("grid_sample", ["f32[1,1,2,2]", "f32[1,2,2,3]"], "", "the grid must have the shape"),
        ("grid_sample", ["i32[1,1,2]", "f32[1,2,1]"], "", "x must be of floats, unlike i32[1,1,2]"),
        ("grid_sample", ["f32[1,1,2]", "f32[1,2,1]"], "mode=area", "mode must be linear, nearest"),
    ],
)
def test_refusals(tmp_path, op, types, attributes, message):
    with pytest.raises(ValueError, match=re.escape(f"{op}: {message}")):
        load_call(tmp_path, op, types, attributes)
