"""Each operator against ONNX Runtime, in its old and new forms and at its edges."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx_models import INT64_MAX, INT64_MIN, Model, assert_same, ints, on_each_device

f32 = np.float32
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 0.5, -1.5, 2.5, 1e-20, 30.0, -30.0]


def words(text):
    return text.split()


@on_each_device
def test_arithmetic(tmp_path, device):
    m = Model()
    special, x, y = m.given(SPECIAL), m.input(2, 1, 19), m.input(3, 1)
    for op in words("Abs Neg Floor Ceil Round Sqrt Exp Log Tanh Erf Reciprocal IsNaN IsInf"):
        m.case(op, special)
    for op in ["Sin", "Cos", "Sign"]:
        m.case(op, x)
    for positive, negative in [(0, 1), (1, 0), (0, 0)]:
        m.case("IsInf", special, detect_positive=positive, detect_negative=negative)
    for op in words("Add Sub Mul Div Equal Less LessOrEqual Greater GreaterOrEqual"):
        m.case(op, x, y)
    for op in ["Sum", "Mean", "Max", "Min"]:
        m.case(op, x, y, f32(0.25))
    for exponent in [f32(2), f32([[[[3]]]]), np.int64(3), f32(0.5), np.int32(-2), y]:
        m.case("Pow", x, exponent)
    m.case("Mod", x, y, fmod=1)
    for bounds in [(), (f32(-1),), ("", f32(1)), (f32(0), f32(6)), (f32(2), f32(1))]:
        m.case("Clip", m.given(SPECIAL[1:]), *bounds)
    m.case("Where", m.node("Less", x, y), y, x)
    m.compare(tmp_path, device)


@on_each_device
def test_integers_and_bools(tmp_path, device):
    m = Model()
    for dtype in [np.int8, np.uint8, np.int32, np.int64]:
        x, y = m.input(4, 9, dtype=dtype), np.array([[3], [-5], [7], [100]]).astype(dtype)
        for op in words("Add Sub Mul Div Mod BitwiseAnd BitwiseOr BitwiseXor Less"):
            m.case(op, x, y)
        m.case("Mod", x, y, fmod=1)
        for op in ["Abs", "Sign", "BitwiseNot", "Clip"]:
            m.case(op, x)
        m.case("Clip", x, dtype(2), dtype(9))
    m.case("Pow", m.given([2, -3, 10], np.int64), ints(10, 5, 0))
    p, q = m.input(5, 1, dtype=np.bool_), m.input(7, dtype=np.bool_)
    for op in ["And", "Or", "Xor", "Equal"]:
        m.case(op, p, q)
    m.case("Not", p)
    for to in [TensorProto.BOOL, TensorProto.INT8, TensorProto.INT64, TensorProto.DOUBLE]:
        m.case("Cast", m.given([-2.9, -0.5, 0, 0.875, 100.5]), to=to)
        m.case("Cast", m.given([-129, 0, 200, 2**40], np.int64), to=to)
    m.case("CastLike", p, f32(0))
    m.compare(tmp_path, device)


@on_each_device
def test_activations(tmp_path, device):
    m = Model(opset=24)
    x = m.given(np.r_[np.linspace(-8, 8, 41), -80, 80])
    for op in words(
        "Relu LeakyRelu ThresholdedRelu Elu Selu Celu Sigmoid Swish"
        " HardSigmoid HardSwish Softplus Mish Softsign Gelu"
    ):
        m.case(op, x)
    for op in ["LeakyRelu", "ThresholdedRelu", "Elu", "Selu", "Celu", "Swish", "HardSigmoid"]:
        m.case(op, x, alpha=1.75)
    m.case("Gelu", x, approximate="tanh")
    m.case("PRelu", m.input(2, 3, 5), m.normal(3, 1))
    m.compare(tmp_path, device, atol=2e-6)


@on_each_device
def test_softplus_keeps_its_tails(tmp_path, device):
    m = Model()
    values = np.array([-80, -30, -17, -1, 0, 17, 200], f32)
    name = m.case("Softplus", m.given(values))
    wanted = np.logaddexp(0, values.astype(np.float64)).astype(f32)
    assert_same(m.load(tmp_path, device).run(m.feeds())[name], wanted, name, rtol=1e-6)


@on_each_device
@pytest.mark.parametrize("opset", [11, 13, 18])
def test_reductions(tmp_path, device, opset):
    m = Model(opset)
    x = m.input(3, 4, 5)
    positive, whole = m.node("Abs", x), m.input(3, 4, 5, dtype=np.int32)
    kinds = ["Sum", "Prod", "Max", "Min", "Mean", "SumSquare", "L1", "L2", "LogSum", "LogSumExp"]
    for kind, (axes, keep) in itertools.product(kinds, [([-1, 0], 1), ([1], 0), (None, 0)]):
        as_input = axes and opset >= (13 if kind == "Sum" else 18)
        arguments = [ints(*axes)] if as_input else []
        attributes = {"keepdims": keep, "axes": None if as_input else axes}
        m.case(f"Reduce{kind}", positive if kind == "LogSum" else x, *arguments, **attributes)
        if kind in ("Mean", "Max"):
            m.case(f"Reduce{kind}", whole, *arguments, **attributes)
    for op, axis in itertools.product(["Softmax", "LogSoftmax"], [None, 0, 1, -1]):
        m.case(op, x, axis=axis)
    ties = m.given([[1, 7, 7, 1], [3, 3, 0, 0]])
    for op, last in itertools.product(["ArgMax", "ArgMin"], [None, 1] if opset > 11 else [None]):
        m.case(op, ties, axis=1, keepdims=0, select_last_index=last)
    m.case("GlobalAveragePool", x)
    m.case("GlobalMaxPool", x)
    m.compare(tmp_path, device, atol=1e-5)


@on_each_device
def test_products(tmp_path, device):
    m = Model()
    for left, right in [
        [(5,), (5,)], [(5,), (2, 5, 3)], [(2, 3, 5), (5,)], [(2, 3, 5), (5, 7)],
        [(3, 5), (2, 5, 7)], [(2, 1, 3, 5), (4, 5, 7)], [(3, 0), (0, 7)],
    ]:  # fmt: skip
        m.case("MatMul", m.input(*left), m.input(*right))
    m.case("MatMul", m.input(3, 5, dtype=np.int32), m.input(5, 2, dtype=np.int32))
    m.case("MatMul", m.node("Transpose", m.input(5, 5), perm=[0, 1]), m.normal(5, 4))
    for a, b in itertools.product([0, 1], repeat=2):
        left, right = m.input(*(3, 5)[:: 1 - 2 * a]), m.normal(*(5, 7)[:: 1 - 2 * b])
        m.case("Gemm", left, right, m.normal(3, 1), transA=a, transB=b, alpha=0.5, beta=-2.0)
    m.case("Einsum", m.input(2, 3, 5), m.normal(5, 7), m.input(7), equation="... j, jk,k -> ...k")
    m.case("Einsum", m.input(3, 5, dtype=np.int32), m.input(2, 5, dtype=np.int32), equation="kj,ij")
    m.case("Einsum", m.input(4, 2, 4), equation="iji->ji")
    m.case("Gemm", m.input(3, 5), m.normal(5, 7))
    m.case("Gemm", m.input(3, 5), m.normal(5, 7), f32([np.nan]), beta=0.0)
    m.compare(tmp_path, device, atol=1e-5)


@on_each_device
def test_convolutions(tmp_path, device):
    m = Model()
    x = m.input(2, 6, 9, 8)
    m.case("Conv", x, m.normal(5, 6, 3, 2), m.normal(5), kernel_shape=[3, 2])
    m.case("Conv", x, m.normal(4, 6, 3, 3), pads=[1, 0, 2, 1], strides=[2, 1], dilations=[1, 2])
    m.case("Conv", x, m.normal(9, 2, 3, 3), m.normal(9), group=3, pads=[1, 1, 1, 1])
    m.case("Conv", x, m.normal(6, 1, 3, 3), group=6, strides=[2, 2])
    m.case("Conv", x, m.normal(12, 1, 1, 1), group=6)
    for mode in ["VALID", "SAME_UPPER", "SAME_LOWER"]:
        m.case("Conv", x, m.input(2, 6, 4, 3), auto_pad=mode, strides=[2, 2])
    m.case("Conv", m.input(1, 4, 11), m.normal(2, 2, 3), group=2, pads=[2, 0])
    m.case("Conv", m.input(1, 2, 4, 5, 6), m.normal(4, 1, 2, 3, 2), m.normal(4), group=2)
    m.compare(tmp_path, device, atol=2e-5)


@on_each_device
def test_pools(tmp_path, device):
    m = Model()
    x = m.input(1, 2, 9, 8)
    for window, ceil_mode in itertools.product(
        [
            {"kernel_shape": [2, 3], "strides": [2, 2]},
            {"kernel_shape": [4, 2], "strides": [3, 3], "pads": [1, 1, 1, 1]},
            {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [0, 1, 2, 0]},
        ],
        [0, 1],
    ):
        m.case("MaxPool", x, ceil_mode=ceil_mode, **window)
        for counted in [0, 1]:
            m.case("AveragePool", x, ceil_mode=ceil_mode, count_include_pad=counted, **window)
    for op in ["MaxPool", "AveragePool"]:
        m.case(op, x, kernel_shape=[2, 2], dilations=[2, 3])
        m.case(op, m.input(1, 1, 4, 5, 3), kernel_shape=[2, 2, 2])
        for mode in ["SAME_UPPER", "SAME_LOWER"]:
            m.case(op, x, kernel_shape=[2, 3], strides=[1, 2], auto_pad=mode)
    m.case("MaxPool", m.input(1, 2, 7, dtype=np.int8), kernel_shape=[3], pads=[1, 1])
    framed = m.node("Pad", m.node("Neg", m.node("Abs", x)), ints(0, 0, 1, 1, 0, 0, 1, 1))
    m.case("MaxPool", framed, kernel_shape=[2, 2], strides=[2, 2])
    m.compare(tmp_path, device)


@on_each_device
@pytest.mark.parametrize("opset", [18, 23])
def test_normalizations(tmp_path, device, opset):
    m = Model(opset)
    x, channels = m.input(2, 6, 3, 5), [m.normal(6) for _ in range(3)]
    m.case("LayerNormalization", x, m.normal(5))
    m.case("LayerNormalization", x, m.normal(3, 5), m.normal(3, 5), axis=2, epsilon=0.1, results=3)
    m.case("BatchNormalization", x, *channels, np.abs(m.normal(6)), epsilon=0.01, momentum=0.5)
    m.case("InstanceNormalization", x, *channels[:2])
    if opset >= 23:
        m.case("RMSNormalization", x, m.normal(3, 5), axis=-2)
        m.case("GroupNormalization", x, *channels[:2], num_groups=2)
    m.compare(tmp_path, device, atol=1e-5)


def test_group_normalization_scaled_by_group_before_opset_21(tmp_path):
    m = Model(opset=18)
    x = m.given([[[1], [3], [10], [20]]])
    name = m.case("GroupNormalization", x, f32([1, 2]), f32([0, 100]), num_groups=2, epsilon=0.0)
    assert_same(m.load(tmp_path).run(m.feeds())[name], f32([[[-1], [1], [98], [102]]]), name)


@on_each_device
def test_movement(tmp_path, device):
    m = Model()
    x, narrow = m.input(2, 3, 4), m.input(1, 3, 1)
    for shape in [(4, -1), (0, -1), (0, 0, 2, 2)]:
        m.case("Reshape", x, ints(*shape))
    m.case("Reshape", m.input(0, 3), ints(3, 0), allowzero=1)
    for axis in [0, 1, -1, 3]:
        m.case("Flatten", x, axis=axis)
    m.case("Squeeze", narrow)
    m.case("Squeeze", narrow, ints(-1))
    m.case("Unsqueeze", x, ints(-1, 1))
    m.case("Transpose", x)
    m.case("Transpose", x, perm=[1, 2, 0])
    m.case("Expand", narrow, ints(2, 2, 1, 4))
    m.case("Tile", x, ints(2, 1, 3))
    m.case("Concat", x, m.input(2, 0, 4), m.normal(2, 3, 4), axis=-2)
    m.case("Split", x, ints(1, 0, 3), axis=-1, results=3)
    m.case("Split", m.input(7), num_outputs=3, results=3)
    m.case("Gather", x, m.given([[0, -1], [2, -4]], np.int32), axis=2)
    m.case("Gather", x, np.int64(-1), axis=1)
    m.case("GatherElements", x, m.given([[[2, -1], [0, 1], [-3, 0], [1, 1]]], np.int32), axis=1)
    m.case("GatherND", x, m.given([[[1, -1]], [[0, 2]]], np.int64))
    m.case("GatherND", x, m.given([[2, -4], [-3, 3]], np.int64), batch_dims=1)
    m.case("Pad", x, ints(1, 0, -1, 0, 2, 1), f32(9))
    m.case("Pad", x, ints(1, 2), "", ints(-2))
    for upper, edge in [(1, ()), (0, (np.int64(-1),)), (1, (m.given(2, np.int64),))]:
        m.case("Trilu", x, *edge, upper=upper)
    m.case("Identity", x)
    m.case("Dropout", x, f32(0.5), np.bool_(False), results=2)
    m.compare(tmp_path, device)


@on_each_device
def test_slices(tmp_path, device):
    m = Model()
    x = m.input(5, 13)
    for start, end, step in [
        (2, INT64_MAX, 1), (-3, -1, 1), (-99, 99, 4), (9, 3, 1), (13, 20, 1), (1, 9, INT64_MAX),
        (11, 1, -4), (99, INT64_MIN, -2), (-1, -14, -1), (3, 9, -1), (-99, INT64_MIN, -1),
    ]:  # fmt: skip
        m.case("Slice", x, ints(start), ints(end), ints(-1), ints(step))
    m.case("Slice", x, np.int32([1, 2]), np.int32([-1, 2**31 - 1]))
    m.compare(tmp_path, device)


@on_each_device
def test_sources(tmp_path, device):
    m = Model()
    x = m.input(2, 3, 4)
    for value in [m.normal(), m.normal(5, 7), m.normal(40, 40), m.normal(300, dtype=np.int64)]:
        m.case("Constant", value=numpy_helper.from_array(value))
    m.case("Constant", value_float=1.5)
    m.case("Constant", value_floats=[0.5] * 20)
    m.case("Constant", value_int=-7)
    m.case("Constant", value_ints=[1, 2])
    m.case("ConstantOfShape", ints(2, 3))
    m.case("ConstantOfShape", ints(), value=numpy_helper.from_array(np.int8([7])))
    for start, end in [(None, None), (-2, None), (1, -1), (-9, 9), (2, 1)]:
        m.case("Shape", x, start=start, end=end)
    m.case("Size", x)
    for bounds in [ints(3, 10, 3), ints(10, 4, -2), ints(5, 2, 1), f32([1, 2.1, 0.25])]:
        m.case("Range", *bounds)
    m.compare(tmp_path, device)


@on_each_device
@pytest.mark.parametrize("opset", [7, 10])
def test_attributes_that_later_became_inputs(tmp_path, device, opset):
    m = Model(opset)
    x = m.input(2, 1, 6)
    m.case("Clip", x, min=-0.5)
    m.case("Clip", x, min=0.0, max=0.25)
    m.case("Squeeze", x, axes=[1])
    m.case("Unsqueeze", x, axes=[0, 4])
    m.case("Split", x, split=[2, 4], axis=2, results=2)
    m.case("Split", x, axis=2, results=3)
    m.case("Pad", x, pads=[0, 1, 0, 1, 0, 2], value=1.5)
    m.case("Dropout", x, ratio=0.3)
    m.case("Softmax", x, axis=0)
    if opset < 10:
        m.case("Slice", x, starts=[1, -4], ends=[9, -1], axes=[0, 2])
    m.compare(tmp_path, device)


@on_each_device
def test_scatters_orders_and_upsampling(tmp_path, device):
    m = Model(20)
    x, image, filters = m.input("n", 4), m.input("n", 4, "h", 3), m.normal(4, 2, 3, 4)
    rows = m.given([[1, -1], [1, 3], [0, 2]], np.int64)
    m.case("ScatterND", m.input(2, 4, "n"), rows, m.input(3, "n"), reduction="add")
    m.case("ScatterElements", m.input(3, 4), rows, m.input(3, 2), axis=1, reduction="max")
    m.case("CumSum", x, np.int32(0), exclusive=1, reverse=1)
    m.case("TopK", image, m.extent(image, 2), axis=2, largest=0, results=2)
    m.case("ConvTranspose", image, filters, m.normal(4), strides=[2, 3], pads=[1, 0, 1, 2], group=2)
    for mode in "SAME_UPPER", "SAME_LOWER":
        m.case("ConvTranspose", image, filters, strides=[2, 3], auto_pad=mode)
    m.case("ConvTranspose", m.input(1, 4, 3, 3), filters, strides=[2, 2], output_shape=[6, 7])
    m.case("GridSample", image, m.input("n", 2, 5, 2), padding_mode="border")
    m.compare(tmp_path, device, [{"n": 3, "h": 5}, {"n": 1, "h": 1}], atol=1e-5)


@on_each_device
def test_where_onnx_runtime_answers_otherwise(tmp_path, device):
    """The shapes follow from the specification's formulas, and the mean from NumPy's."""
    m = Model()
    row = m.given([[range(8)]])
    pooled = m.case("MaxPool", row, kernel_shape=[3], strides=[2], auto_pad="VALID", ceil_mode=1)
    wanted = {
        pooled: f32([[[2, 4, 6]]]),
        m.case("Slice", row, ints(-1), ints(INT64_MAX), ints(2), ints(-1)): f32([[[]]]),
        m.case("Squeeze", row, ints()): f32([[range(8)]]),
        m.case("ReduceMean", m.given([])): f32([np.nan]),
    }
    for name, got in m.load(tmp_path, device).run(m.feeds()).items():
        assert_same(got, wanted[name], name)
