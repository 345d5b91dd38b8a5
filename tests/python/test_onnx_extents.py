"""Shapes and axes that a model is given as data. Each model is compiled once, for all values."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import INT64_MAX, INT64_MIN, Model, assert_same, ints, on_each_device

import frit


def runs(**columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def output_shapes(program):
    return [info.shape for info in program.outputs]


@on_each_device
def test_shapes(tmp_path, device):
    m = Model()
    x = m.input("n", 3, 4)
    m.case("Reshape", x, m.varied("shape", 3))
    m.case("Reshape", x, m.list(m.varied("rows", 1), -1))
    m.case("Expand", m.input(3, 1), m.varied("wide", 3))
    m.case("Tile", m.input(2, 3), m.varied("repeats", 2))
    m.case("ConstantOfShape", m.varied("repeats", 2))
    m.case("Split", x, m.varied("parts", 2), axis=2, results=2)
    m.case("TopK", x, m.varied("k", 1), results=2)
    sizes = runs(
        n=[2, 5, 1, 0],
        shape=[[4, 2, 3], [0, -1, 2], [-1, 1, 0], [0, 7, 5]],
        rows=[[6], [0], [1], [3]],
        wide=[[2, 1, 6], [1, 3, 1], [0, 3, 2], [1, 1, 1]],
        repeats=[[2, 3], [1, 1], [0, 2], [4, 1]],
        parts=[[1, 3], [4, 0], [2, 2], [0, 4]],
        k=[[2], [4], [1], [3]],
    )
    m.compare(tmp_path, device, sizes)


def test_known_items_stay_known_and_equal_ones_share_a_symbol(tmp_path):
    m = Model()
    x, length = m.input("batch", 1), m.varied("length", 1)
    m.case("Expand", x, m.list(m.extent(x, 0), length))
    m.case("ConstantOfShape", m.list(length, 3))
    m.case("Range", np.int64(0), m.node("Squeeze", length), np.int64(1))
    program = m.compare(tmp_path, "reference", runs(batch=[2], length=[[5]]))
    assert output_shapes(program) == [("batch", "size0"), ("size0", 3), ("size0",)]


def test_axes_that_are_not_cut_keep_their_extents(tmp_path):
    m = Model()
    cropped = m.node("Pad", m.input("n", 4), ints(-1, 0, 0, 0))
    m.case("Slice", cropped, ints(0), m.varied("end", 1), ints(1))
    assert output_shapes(m.load(tmp_path)) == [("n - 1", "size0")]


def test_a_size_may_be_limited():
    m = Model()
    m.case("ConstantOfShape", m.varied("shape", 1))
    program = frit.load(m.proto().SerializeToString(), device="reference", limits={"size0": 9})
    assert [each.shape for each in program.run(m.feeds(shape=[9])).values()] == [(9,)]
    with pytest.raises(IndexError, match=r"past its stated limit of 9 \(size0 is 10\)"):
        program.run(m.feeds(shape=[10]))


@on_each_device
def test_ranges(tmp_path, device):
    m = Model()
    for dtype in [np.int64, np.int32, np.float32]:
        m.case("Range", *(m.varied(name, dtype=dtype) for name in ["start", "limit", "delta"]))
    m.case("Range", np.float32(0.5), m.varied("limit", dtype=np.float32), np.float32(0.25))
    sizes = runs(start=[0, 10, 3, -4, 2], limit=[7, 4, 3, 9, 8], delta=[1, -4, 2, 13, -1])
    m.compare(tmp_path, device, sizes)


@on_each_device
def test_a_length_that_the_model_predicts(tmp_path, device):
    """As in speech synthesis, each token is repeated for its duration before more layers."""
    m = Model()
    tokens = m.input(1, 8, "n")
    durations = m.node("Mul", m.node("Abs", m.input("n", 1)), m.varied("pace", dtype=np.float32))
    ends = m.node("CumSum", m.node("Ceil", durations), np.int64(0))
    frames = m.node("Range", np.float32(0), m.node("ReduceMax", ends, keepdims=0), np.float32(1))
    begun = m.node("GreaterOrEqual", frames, m.node("Sub", ends, m.node("Ceil", durations)))
    path = m.node("Cast", m.node("And", begun, m.node("Less", frames, ends)), to=TensorProto.FLOAT)
    hidden = m.node("Conv", m.node("MatMul", tokens, path), m.normal(16, 8, 3) / 5, pads=[1, 1])
    m.case("ConvTranspose", m.node("Tanh", hidden), m.normal(16, 1, 4) / 5, strides=[2])
    m.compare(tmp_path, device, runs(n=[3, 40, 1, 12], pace=[1, 50, 2, 9]), atol=1e-5)


def test_a_range_may_span_all_integers(tmp_path):
    m = Model()
    m.case("Range", m.varied("start"), m.varied("limit"), m.varied("delta"))
    (got,) = m.load(tmp_path).run(m.feeds(start=INT64_MIN, limit=INT64_MAX, delta=2**62)).values()
    assert_same(got, ints(*range(INT64_MIN, INT64_MAX, 2**62)), "range")


@on_each_device
def test_slices(tmp_path, device):
    m = Model()
    x = m.input("n", 4, 5)
    starts, ends, axes, steps = (m.varied(name, 2) for name in ["starts", "ends", "axes", "steps"])
    m.case("Slice", x, starts, ends, axes, steps)
    m.case("Slice", x, starts, ends, ints(2, 0))
    m.case("Slice", x, starts, ints(INT64_MIN, 0), ints(0, 1), ints(-2, -1))
    m.case("Slice", x, ints(1, -3), ints(INT64_MAX, -1), axes)
    sizes = runs(
        n=[6, 1, 3, 7, 0],
        starts=[[1, 0], [-1, 9], [INT64_MIN, 2], [5, -2], [0, 1]],
        ends=[[4, 3], [INT64_MIN, 0], [INT64_MAX, 1], [-9, 100], [3, 3]],
        axes=[[0, 1], [-1, 1], [2, 0], [0, -2], [1, 2]],
        steps=[[1, 2], [-1, -3], [INT64_MAX, 1], [-2, 1], [1, 1]],
    )
    m.compare(tmp_path, device, sizes)


@on_each_device
def test_pads(tmp_path, device):
    m = Model()
    x = m.input(3, "n")
    for mode in ["constant", "reflect", "edge", "wrap"]:
        m.case("Pad", x, m.varied("pads", 2), "", m.varied("axes", 1), mode=mode)
        m.case("Pad", x, ints(2, 1, 0, 3), mode=mode)
    sizes = runs(
        n=[4, 6, 5, 5], pads=[[1, 2], [0, 0], [-1, 2], [1, -1]], axes=[[0], [1], [-1], [-2]]
    )
    m.compare(tmp_path, device, sizes)


@on_each_device
def test_pads_of_many_axes(tmp_path, device):
    m = Model()
    x, pads = m.input("n", 2, 3, 3, "w"), m.given([0, 1, 0, -1, 2, 1, 0, 2, 1, -1], np.int64)
    m.case("Pad", x, pads)
    m.case("Pad", x, pads, mode="edge")
    m.compare(tmp_path, device, runs(n=[2], w=[4]))


def test_pads_may_be_longer_than_their_axis(tmp_path):
    m, modes = Model(), ["reflect", "edge", "wrap"]
    x = m.input("n")
    for mode in modes:
        m.case("Pad", x, ints(7, 9), mode=mode)
    program = m.load(tmp_path)
    for n in [1, 2, 3]:
        feeds = m.feeds(n=n)
        for got, mode in zip(program.run(feeds).values(), modes, strict=True):
            assert_same(got, np.pad(feeds[x], (7, 9), mode), mode)
    with pytest.raises(ValueError, match="axis 0 has no elements to pad with"):
        program.run(m.feeds(n=0))


@on_each_device
def test_axes(tmp_path, device):
    m = Model()
    x, one, two = m.input(2, "n", 4), m.varied("one", 1), m.varied("two", 2)
    m.case("ReduceSum", x, one, keepdims=0)
    m.case("ReduceMax", x, one)
    m.case("ReduceMean", x, two, keepdims=0)
    m.case("ReduceLogSumExp", x, two)
    m.case("CumSum", x, m.node("Squeeze", one), exclusive=1, reverse=1)
    m.case("Squeeze", m.case("Unsqueeze", x, two), two)
    sizes = runs(
        n=[3, 1, 5, 9], one=[[0], [1], [-1], [-2]], two=[[0, 1], [2, 0], [-1, 1], [-3, -1]]
    )
    m.compare(tmp_path, device, sizes)


def test_every_pair_of_axes(tmp_path):
    m = Model()
    axes = m.varied("axes", 2)
    m.case("ReduceSum", m.input(2, 3, 4, 5, dtype=np.int32), axes, keepdims=0)
    m.case("Squeeze", m.case("Unsqueeze", m.input(2, 3), axes), axes)
    m.compare(tmp_path, "reference", runs(axes=list(itertools.permutations(range(4), 2))))


@on_each_device
def test_float_arithmetic_on_extents(tmp_path, device):
    m = Model()
    x = m.input(1, 1, "h", "w")

    def scaled(axis, scale, rounding, op="Mul"):
        extent = m.node("Cast", m.extent(x, axis), to=TensorProto.FLOAT)
        product = m.node(op, extent, np.float32(scale))
        return m.node("Cast", m.node(rounding, product), to=TensorProto.INT64)

    m.case("Resize", x, "", "", m.list(1, 1, scaled(2, 2, "Floor"), scaled(3, 0.7, "Ceil")))
    parts = [scaled(2, 0.5, "Floor"), scaled(3, 3, "Ceil", "Div"), scaled(3, 2, "Identity", "Div")]
    m.case("ConstantOfShape", m.list(*parts))
    program = m.compare(tmp_path, device, runs(h=[1, 4, 3], w=[1, 9, 4]))
    assert output_shapes(program) == [(1, 1, "2*h", "size0"), ("h/2", "(w + 2)/3", "w/2")]


def test_sizes_that_floats_compute_from_extents_have_bounds(tmp_path):
    m = Model()
    n = m.node("Cast", m.extent(m.input("n"), 0), to=TensorProto.FLOAT)
    for size in [
        m.node("Ceil", m.node("Mul", np.float32(0.7), n)),
        m.node("Round", m.node("Div", m.node("Add", n, np.float32(2.5)), np.float32(0.3))),
        m.node("Add", m.node("Mul", n, np.float32(1.0001)), m.node("Mul", n, np.float32(0.01))),
    ]:
        m.case("ConstantOfShape", m.node("Cast", size, to=TensorProto.INT64))
    m.compare(tmp_path, "reference", runs(n=[0, 1, 7, 1000, 54321]))  # a bound would clamp
    frit.export(tmp_path / "model.onnx", tmp_path / "code")  # which refuses a size with none


def test_an_extent_that_only_helps_to_compute_data_need_not_fit_its_type(tmp_path):
    m = Model()
    wrapped = m.node("Cast", m.extent(m.input("n"), 0), to=TensorProto.INT8)
    total = m.node("Add", m.node("Cast", wrapped, to=TensorProto.INT64), m.varied("more", 1))
    m.case("ConstantOfShape", total)
    m.compare(tmp_path, "reference", runs(n=[3, 258], more=[[1], [2]]))


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("Reshape", [[5, 1]], "differ in their number of elements"),
        ("Reshape", [[-1, -1]], "an ambiguous -1"),
        ("Reshape", [[2, 3, 0]], "a 0 with no axis to copy"),
        ("Expand", [[-2, 3]], 'input "x1" has a negative item'),
        ("Expand", [[4, 3]], "does not stretch"),
        ("Tile", [[2**62, 1]], r"the size is 2\^48 or more"),
        ("Tile", [[2**40, 2**40]], r"more than 2\^48 elements"),
        ("Tile", [[2**24, 2**21]], r"out of memory.*\(size1 is 2097152\)"),
        ("ReduceSum", [[2]], "an axis is out of range for rank 2"),
        ("ReduceSum", [[1, -1]], "an axis is named twice"),
        ("Squeeze", [[1]], "must have extent 1"),
        ("Slice", [[0], [1], [0], [0]], "a step is 0"),
        ("Pad", [[0, -2, 0, -2]], "a negative extent"),
        ("Pad", [[0, INT64_MIN, 0, 0]], r"the size is 2\^48 or more"),
    ],
)
def test_wrong_values_fail_the_run(tmp_path, op, inputs, message):
    m = Model()
    m.case(op, m.input("n", 3), *(m.given(each, np.int64) for each in inputs))
    program = m.load(tmp_path)
    with pytest.raises(
        (IndexError, NotImplementedError, MemoryError), match=rf"node 0 \({op}.*{message}"
    ):
        program.run(m.feeds(n=2))
