"""The quantized operators of ONNX and of com.microsoft."""

import itertools
import re

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from onnx_models import Model, assert_same, on_each_device

f32, i8, u8 = np.float32, np.int8, np.uint8
MICROSOFT = {"domain": "com.microsoft"}
BYTES = [i8, u8]
EXACTLY = {"rtol": 0, "atol": 0}


def codes(m, dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    return np.array(m.random.integers(limits.min, limits.max + 1, shape)).astype(dtype)


def small_codes(m, dtype, *shape):
    """Without VNNI, ONNX Runtime's sums of two products saturate at 16 bits. These cannot."""
    return (codes(m, dtype, *shape) // 2).astype(dtype)


def scales(m, *shape, size=0.05):
    return np.array(m.random.uniform(size / 2, size, shape), f32)


def by_onnx_runtime(m, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(m.proto().SerializeToString(), options).run(None, feeds)


@on_each_device
def test_quantizing_and_dequantizing(tmp_path, device):
    m = Model(25)
    x = m.input("n", 10, 7)
    packed = [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
    for dtype in [*BYTES, np.int16, np.uint16, *packed]:
        for shape, attributes in [((), {}), ((1,), {}), ((10,), {}), ((7,), {"axis": -1})]:
            parts = scales(m, *shape), codes(m, dtype, *shape)
            y = m.node("QuantizeLinear", x, *parts, **attributes)
            m.case("DequantizeLinear", y, *parts, **attributes)
        parts = scales(m, 5, 3), codes(m, dtype, 5, 3)
        y = m.node("QuantizeLinear", m.input(5, 20), *parts, block_size=8)
        m.case("DequantizeLinear", y, *parts, block_size=8)
    m.case("QuantizeLinear", m.given([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 1e9, -1e9]), f32(1), i8(3))
    m.case("QuantizeLinear", m.input(40, dtype=np.float16), np.float16(0.01))
    power = np.array(0.25, ml_dtypes.float8_e8m0fnu)
    m.case("DequantizeLinear", m.node("QuantizeLinear", x, power), power, output_dtype=1)
    m.case("DequantizeLinear", m.input(9, dtype=np.int32), f32(0.3))
    for values in [x, m.given(-3), m.given([0, 0, 0]), m.given([1, 2, 7]), m.given([[-1, -2, -7]])]:
        m.case("DynamicQuantizeLinear", values, results=3)
    m.compare_with_reference(tmp_path, device, [{"n": 1}, {"n": 19}], **EXACTLY)


@on_each_device
def test_integer_products_are_exact(tmp_path, device):
    m = Model()
    for left, right in itertools.product(BYTES, BYTES):
        a = m.given(codes(m, left, 7, 301), left)
        m.case("MatMulInteger", a, codes(m, right, 301, 37), codes(m, left), codes(m, right, 37))
    a = m.input("batch", "n", 66, dtype=u8)
    m.case("MatMulInteger", a, codes(m, i8, 66, 48), m.input(dtype=u8))
    m.case("MatMulInteger", a, m.input("batch", 66, 21, dtype=u8), u8(3), u8(200))
    m.case("MatMulInteger", m.input(5, "n", dtype=i8), m.input("n", 9, dtype=i8))
    m.case("MatMulInteger", m.input(66, dtype=i8), codes(m, u8, 66, 48))
    m.case("MatMulInteger", a, codes(m, u8, 66), u8(1), u8(7))
    extremes = m.given(np.full((3, 2100), 255), u8), np.full((2100, 17), -128, i8)
    m.case("MatMulInteger", *extremes, u8(0), i8(127))
    zeros = m.input("batch", "n", 1, dtype=u8), codes(m, i8, 1, 1, 20)
    m.case("MatMulInteger", a, codes(m, i8, 1, 66, 20), *zeros)
    m.compare_with_reference(
        tmp_path, device, [{"batch": 1, "n": 1}, {"batch": 3, "n": 29}], **EXACTLY
    )


@on_each_device
def test_integer_convolutions_are_exact(tmp_path, device):
    m = Model()
    for channels, filters, attributes in [
        (3, 20, {"pads": [1, 1, 1, 1]}),
        (8, 16, {"pads": [0, 2, 1, 0], "strides": [2, 1]}),
        (12, 10, {"group": 2, "dilations": [2, 2]}),
        (6, 6, {"group": 6, "pads": [1, 1, 1, 1]}),
    ]:
        x = m.input(2, channels, "n", 9, dtype=u8)
        w = codes(m, i8, filters, channels // attributes.get("group", 1), 3, 3)
        m.case("ConvInteger", x, w, u8(100), codes(m, i8, filters), **attributes)
    m.case("ConvInteger", m.input(1, 5, 6, 6, dtype=i8), codes(m, i8, 9, 5, 1, 1))
    m.compare_with_reference(tmp_path, device, [{"n": 5}, {"n": 12}], **EXACTLY)


def test_a_list_of_zero_points_is_one_for_each_row(tmp_path):
    m = Model()
    a, b, zeros = codes(m, u8, 4, 4), codes(m, i8, 4, 4), codes(m, u8, 4)
    m.case("MatMulInteger", m.given(a, u8), b, zeros)
    (got,) = m.load(tmp_path).run(m.feeds()).values()
    assert_same(got, (a.astype(np.int32) - zeros[:, None]) @ b, "by rows")


@on_each_device
def test_products_that_give_floats(tmp_path, device):
    m = Model()
    a, b, bias = m.input(2, "n", 40, dtype=u8), small_codes(m, i8, 40, 24), m.normal(24)
    for shape in [(), (24,)]:
        right = scales(m, *shape), small_codes(m, i8, *shape)
        m.case("DynamicQuantizeMatMul", m.input(2, "n", 40), b, *right, bias, **MICROSOFT)
        m.case("MatMulIntegerToFloat", a, b, f32(0.01), right[0], u8(9), right[1], **MICROSOFT)
        left = m.input(40, "n", dtype=u8), f32(0.01), u8(120)
        turned = {"transA": 1, "transB": 1, "alpha": 0.5}
        m.case("QGemm", *left, b.T, *right, m.normal(24, dtype=np.int32), **turned, **MICROSOFT)
    m.compare(tmp_path, device, [{"n": 1}, {"n": 13}], atol=1e-5)


@on_each_device
def test_operators_between_codes(tmp_path, device):
    """Each side rounds its own floats, so a code that lies near a tie may differ by one."""
    m = Model()
    for dtype in BYTES:

        def operand(*shape, dtype=dtype):
            return m.given(codes(m, dtype, *shape), dtype), scales(m), small_codes(m, dtype)

        x, result = operand(2, 6, 9, 8), (f32(0.07), dtype(11))
        for op in ["QLinearAdd", "QLinearMul"]:
            m.case(op, *x, *operand(9, 1), *result, **MICROSOFT)
        m.case("QLinearLeakyRelu", *x, *result, alpha=0.2, **MICROSOFT)
        m.case("QLinearSigmoid", *x, f32(1 / 200), "", **MICROSOFT)
        for opset in [11, 13]:
            m.case("QLinearSoftmax", *x, f32(1 / 256), dtype(0), axis=2, opset=opset, **MICROSOFT)
        for last in [0, 1]:
            m.case("QLinearGlobalAveragePool", *x, *result, channels_last=last, **MICROSOFT)
            window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
            m.case("QLinearAveragePool", *x, *result, channels_last=last, **window, **MICROSOFT)
        m.case("QLinearConcat", *result, *x, *operand(2, 3, 9, 8), axis=1, **MICROSOFT)
        condition = m.input(9, 8, dtype=np.bool_)
        m.case("QLinearWhere", condition, *x, *operand(8), *result, **MICROSOFT)
        b = small_codes(m, i8, 8, 20), scales(m, 20), np.zeros(20, i8)
        m.case("QLinearMatMul", *x, *b, *result)
        m.case("QGemm", *operand(5, 8), *b, "", *result, **MICROSOFT)
        w = small_codes(m, i8, 20, 6, 3, 3), scales(m, 20, size=0.005), np.zeros(20, i8)
        m.case("QLinearConv", *x, *w, *result, m.normal(20, dtype=np.int32), pads=[1, 1, 1, 1])
    feeds = m.feeds()
    got = m.load(tmp_path, device).run(feeds)
    for (name, codes_got), wanted in zip(got.items(), by_onnx_runtime(m, feeds), strict=True):
        assert (codes_got.dtype, codes_got.shape) == (wanted.dtype, wanted.shape), name
        apart = abs(codes_got.astype(int) - wanted)
        assert apart.max() <= 1, name
        assert apart.mean() <= 0.02, name


def add_matmul_bits(m, a, depth, bits, block, zeros, *more, dtype=f32):
    columns, blocks = 37, -(-depth // block)
    b = codes(m, u8, columns, blocks, block * bits // 8)
    zeros = {
        None: "",
        "packed": codes(m, u8, columns, -(-blocks * bits // 8)),
        "float": m.normal(columns, blocks) + 5,
    }[zeros]
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    each = scales(m, columns * blocks, size=2.0**-bits).astype(dtype)
    m.case("MatMulNBits", a, b, each, zeros, *more, **sizes, **MICROSOFT)


@on_each_device
def test_matmul_of_levels(tmp_path, device):
    m = Model()
    for kind, depth, columns in [(0, 64, 6), (1, 43, 7)]:
        count, sizes = depth * columns, {"K": depth, "N": columns, "block_size": 32}
        b = codes(m, u8, -(-count // 2)), scales(m, -(-count // 32))
        m.case("MatMulBnb4", m.input("n", depth), *b, quant_type=kind, **sizes, **MICROSOFT)
    m.compare(tmp_path, device, [{"n": 1}, {"n": 5}])


@pytest.mark.parametrize(("each", "middle"), [((2,), 3), ((2, 20), 0)])
def test_a_quantized_lstm(tmp_path, each, middle):
    """Is the LSTM on its weights' numbers. ONNX Runtime also rounds the input and the state."""
    m = Model(14)
    x, layer = m.input(4, 2, 3), {"results": 3, "hidden_size": 5, "direction": "bidirectional"}
    w, r, bias = small_codes(m, i8, 2, 3, 20), small_codes(m, i8, 2, 5, 20), m.normal(2, 40)
    scale, zero = scales(m, *each, size=0.01), np.full(each, middle, i8)
    rest = [bias, "", "", "", "", scale, zero, scale, zero]
    m.case("DynamicQuantizeLSTM", x, w, r, *rest, **layer, **MICROSOFT)
    numbers = [((q - f32(middle)) * scale.reshape(2, 1, -1)).transpose(0, 2, 1) for q in (w, r)]
    m.case("LSTM", x, *numbers, bias, **layer)
    feeds = m.feeds()
    got, wanted = list(m.load(tmp_path).run(feeds).values()), by_onnx_runtime(m, feeds)
    for i in range(3):
        assert_same(got[i], wanted[3 + i], f"output {i}", atol=1e-5)
        assert_same(got[i], wanted[i], f"output {i}", atol=1e-2)


@on_each_device
def test_matmul_of_few_bits(tmp_path, device):
    m = Model()
    a = m.input(1, "n", 160)
    for bits, zeros in itertools.product([2, 4, 8], [None, "packed"]):
        add_matmul_bits(m, a, 160, bits, 32, zeros)
    add_matmul_bits(m, a, 160, 4, 128, "float", "", m.normal(37))
    add_matmul_bits(m, m.input(3, 43), 43, 4, 16, "packed")
    m.compare(tmp_path, device, [{"n": 1}, {"n": 14}], atol=2e-5)


@on_each_device
def test_gathering_blocks(tmp_path, device):
    m = Model()
    indices = m.given([[0, 4, -1], [-5, 2, 2]], np.int64)
    gather = {"block_size": 16, **MICROSOFT}
    for dtype in [ml_dtypes.int4, ml_dtypes.uint4]:
        table = codes(m, dtype, 5, 40), indices, scales(m, 5, 3)
        m.case("GatherBlockQuantized", *table, **gather)
        m.case("GatherBlockQuantized", *table, codes(m, dtype, 5, 3), gather_axis=1, **gather)
        table = codes(m, dtype, 32, 6), m.given([5, 6, -7], np.int32), scales(m, 2, 6)
        m.case("GatherBlockQuantized", *table, quantize_axis=0, gather_axis=1, **gather)
    for bits in [2, 4, 8]:
        table = codes(m, u8, 5, 6 * bits), indices, scales(m, 5, 3)
        m.case("GatherBlockQuantized", *table, bits=bits, **gather)
        zeros = codes(m, u8, 5, -(-3 * bits // 8))
        m.case("GatherBlockQuantized", *table, zeros, bits=bits, **gather)
    table = m.normal(5, 32).astype(ml_dtypes.float8_e4m3fn), indices
    m.case("GatherBlockQuantized", *table, scales(m, 1, 2), **gather)
    m.case("GatherBlockQuantized", *table, scales(m, 5, 1), block_size=0, **MICROSOFT)
    m.compare(tmp_path, device)


@pytest.mark.parametrize(
    ("kind", "bytes_each"),
    [(2, 0.25), (4, 0.5), (8, 1), (i8, 1), (u8, 1), ("axis", 1), ("q4_0", 0.5)],
)
def test_weights_stay_narrow(tmp_path, kind, bytes_each):
    m = Model(29)
    x, depth, columns = m.input("n", 512), 512, 192
    if kind in BYTES:
        b = codes(m, kind, depth, columns), scales(m, columns), codes(m, kind, columns)
        m.case("DynamicQuantizeMatMul", x, *b, **MICROSOFT)
    elif kind == "axis":
        b = codes(m, u8, depth, columns), scales(m, columns), codes(m, u8, columns)
        m.case("MatMul", x, m.node("DequantizeLinear", *b))
    elif kind == "q4_0":
        blocks = codes(m, u8, depth * columns // 32 * 18)
        w = m.node("DequantizePacked", blocks, format="gguf:q4_0", shape=[columns, depth])
        m.case("Gemm", x, w, transB=1)
    else:
        b = codes(m, u8, columns, 4, 16 * kind), scales(m, columns, 4)
        m.case("MatMulNBits", x, *b, K=depth, N=columns, bits=kind, block_size=128, **MICROSOFT)
    plan = m.plan(tmp_path)
    assert " tiles" in plan
    prepared = int(re.search(r"prepared: (\d+)", plan)[1]) / (depth * columns)
    assert bytes_each <= prepared <= 1.5 * bytes_each  # with the scales


# For each format, the elements and bytes of a block, and where its float scales end.
GGUF = {
    "q4_0": (32, 18, [1]),
    "q4_1": (32, 20, [1, 3]),
    "q5_0": (32, 22, [1]),
    "q5_1": (32, 24, [1, 3]),
    "q8_0": (32, 34, [1]),
    "q8_1": (32, 36, [1]),
    "q2_k": (256, 84, [81, 83]),
    "q3_k": (256, 110, [109]),
    "q4_k": (256, 144, [1, 3]),
    "q5_k": (256, 176, [1, 3]),
    "q6_k": (256, 210, [209]),
    "q8_k": (256, 292, [3]),
    "iq4_nl": (32, 18, [1]),
    "iq4_xs": (256, 136, [1]),
    "tq2_0": (256, 66, [65]),
    "mxfp4": (32, 17, [0]),
    "q1_0": (128, 18, [1]),
    "q2_0": (64, 18, [1]),
}


@on_each_device
def test_gguf_formats(tmp_path, device):
    m = Model(29)
    for name, (elements, size, ends) in GGUF.items():
        blocks = codes(m, u8, 6, size)
        blocks[:, ends] &= 0xBF  # which keeps the scales finite
        shape = [3, 2 * elements]
        m.case("DequantizePacked", m.given(blocks.ravel(), u8), format=f"gguf:{name}", shape=shape)
    m.compare_with_reference(tmp_path, device, **EXACTLY)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("DequantizePacked", [np.zeros(66, u8)], {"format": "gguf:iq2_xxs"}, "iq2_xxs"),
        ("DequantizePacked", [np.zeros(9, u8)], {"format": "gguf:q4_0", "shape": [32]}, r"\[18\]"),
        ("DequantizeLinear", [np.zeros((2, 3), u8), np.ones(2, f32)], {}, r"scales.*\[3\]"),
        (
            "DequantizeLinear",
            [np.zeros((2, 9), u8), np.ones((2, 2), f32)],
            {"block_size": 4},
            r"scales.*\[2,3\]",
        ),
        ("MatMulInteger", [np.zeros((2, 2), np.int16)] * 2, {}, "codes of i16"),
        (
            "MatMulNBits",
            [np.zeros((1, 32), f32), np.zeros((2, 1, 8), u8), np.ones(2, f32)],
            {"K": 32, "N": 2, "block_size": 32, **MICROSOFT},
            "B must agree with N, K",
        ),
        ("MatMulNBits", [np.zeros((1, 32), f32)], {"bits": 3, **MICROSOFT}, "bits=3"),
    ],
)
def test_refusals(tmp_path, op, inputs, attributes, message):
    m = Model(29)
    m.case(op, *inputs, **attributes)
    with pytest.raises((NotImplementedError, ValueError), match=message):
        m.load(tmp_path)
