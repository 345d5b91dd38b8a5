"""The operators that ONNX Runtime's optimizer makes out of several others."""

import itertools

import numpy as np
import pytest
from onnx_models import Model, assert_same, on_each_device
from scipy.special import erf, expit

f32, i32 = np.float32, np.int32
MICROSOFT = {"domain": "com.microsoft"}
SIZES = [{"batch": 1, "n": 1}, {"batch": 3, "n": 11}]


@on_each_device
def test_activations_and_products(tmp_path, device):
    m = Model()
    x, bias = m.input("batch", "n", 20), m.normal(20)
    for op in ["Gelu", "FastGelu", "QuickGelu"]:
        m.case(op, x, **MICROSOFT)
    m.case("QuickGelu", x, alpha=0.5, **MICROSOFT)
    for op in ["FastGelu", "BiasGelu"]:
        m.case(op, x, bias, **MICROSOFT)
    cube = m.input(4, 4, 4, 4)
    for turns in itertools.product([0, 1], repeat=2):
        m.case("FusedMatMul", cube, cube, transA=turns[0], transBatchB=turns[1], **MICROSOFT)
        m.case("FusedMatMul", cube, cube, transB=turns[0], transBatchA=turns[1], **MICROSOFT)
    m.case("FusedMatMul", x, m.normal(7, 20), transB=1, alpha=0.3, **MICROSOFT)
    gemm = m.input("n", 20), m.normal(9, 20), m.normal(9)
    for activation, parameters in [
        ("Relu", {}),
        ("Tanh", {}),
        ("LeakyRelu", {"activation_alpha": 0.3}),
        ("HardSigmoid", {"activation_alpha": 0.1, "activation_beta": 0.4}),
    ]:
        m.case(
            "FusedGemm", *gemm, transB=1, beta=2.0, activation=activation, **parameters, **MICROSOFT
        )
    conv = m.input("batch", 3, 6, 6), m.normal(5, 3, 2, 2), m.normal(5)
    m.case("FusedConv", *conv, m.input("batch", 5, 5, 5), activation="Relu", **MICROSOFT)
    for activation, values in [("Clip", [0.0, 2.0]), ("HardSigmoid", [0.1, 0.4])]:
        parameters = {"activation": activation, "activation_params": values}
        m.case("FusedConv", *conv, pads=[1, 0, 0, 1], **parameters, **MICROSOFT)
    m.compare(tmp_path, device, SIZES, atol=5e-6)


@on_each_device
def test_normalizations(tmp_path, device):
    m = Model()
    x, skip, vectors = m.input("batch", "n", 20), m.input("batch", "n", 20), m.normal(3, 20)
    m.case("SkipLayerNormalization", x, m.input("n", 20), vectors[0], **MICROSOFT)
    for op, count in [("SkipLayerNormalization", 3), ("SkipSimplifiedLayerNormalization", 2)]:
        y, _, _, total = m.node(op, x, skip, *vectors[:count], epsilon=0.1, results=4, **MICROSOFT)
        m.nodes[-1].output[1:3] = ["", ""]
        m.outputs += [y, total]
    m.case("SimplifiedLayerNormalization", x, vectors[0], epsilon=0.1)

    def below(limit):
        return m.made(
            i32, ["batch", "n"], lambda s: m.random.integers(0, limit, [*s.values()], i32)
        )

    op, tables = "EmbedLayerNormalization", (m.normal(30, 20), m.normal(16, 20))
    m.case(op, below(30), "", *tables, "", *vectors[:2], results=2, **MICROSOFT)
    inputs = below(30), below(2), *tables, m.normal(2, 20), *vectors[:2], below(2), below(16)
    m.case(op, *inputs, results=3, **MICROSOFT)
    m.compare(tmp_path, device, SIZES, atol=5e-6)


@on_each_device
def test_operators_of_diffusion_models(tmp_path, device):
    """ONNX Runtime has these for GPUs alone."""
    m = Model()
    x, skip, (scale, bias) = m.normal(2, 5, 12), m.normal(2, 5, 12), m.normal(2, 12)
    m.case("BiasAdd", m.given(x), bias, skip, **MICROSOFT)
    m.case("BiasSplitGelu", m.given(x), bias, **MICROSOFT)
    left, right = np.split(x + bias, 2, -1)
    image = m.normal(2, 4, 5, 12)
    m.case("GroupNorm", m.given(image), scale, bias, groups=3, activation=1, **MICROSOFT)
    planes = m.given(image.transpose(0, 3, 1, 2))
    m.case("GroupNorm", planes, scale, bias, groups=3, activation=0, channels_last=0, **MICROSOFT)
    groups = image.reshape(2, 20, 3, 4)
    groups = groups - groups.mean((1, 3), keepdims=True)
    groups /= np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)
    normal = groups.reshape(image.shape) * scale + bias
    wanted = [
        x + bias + skip,
        left * right / 2 * (1 + erf(right / f32(2**0.5))),
        normal * expit(normal),
        normal.transpose(0, 3, 1, 2),
    ]
    for (name, got), each in zip(
        m.load(tmp_path, device).run(m.feeds()).items(), wanted, strict=True
    ):
        assert_same(got, each, name, rtol=1e-5, atol=1e-6)


def test_halves_are_rounded_once(tmp_path):
    m = Model()
    x, skip, scale = (m.normal(*shape, dtype=np.float16) for shape in [(1, 3, 8), (1, 3, 8), (8,)])
    inputs = m.given(x, np.float16), m.given(skip, np.float16), scale
    y, _, _, total = m.node("SkipSimplifiedLayerNormalization", *inputs, results=4, **MICROSOFT)
    m.nodes[-1].output[1:3] = ["", ""]
    m.outputs += [y, total]
    got, wide = m.load(tmp_path).run(m.feeds()), x.astype(float) + skip
    assert_same(got[total], x + skip, "the sum")
    wanted = wide / np.sqrt((wide**2).mean(-1, keepdims=True)) * scale
    assert_same(got[y], wanted.astype(np.float16), "the norm")


def test_an_unknown_activation_is_refused(tmp_path):
    m = Model()
    m.case("FusedGemm", m.input(2, 2), m.input(2, 2), activation="Reshape", **MICROSOFT)
    with pytest.raises(NotImplementedError, match='activation="Reshape"'):
        m.load(tmp_path)
