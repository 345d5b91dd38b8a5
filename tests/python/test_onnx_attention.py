"""The attention operators of ONNX and of com.microsoft, with masks, caches and symbolic sizes."""

import re

import numpy as np
import onnxruntime
import pytest
from onnx_models import Model, assert_same, on_each_device

import frit

f32, i32 = np.float32, np.int32
MICROSOFT = {"domain": "com.microsoft"}
SIZES = [
    {"batch": 1, "n": 1, "past": 6, "total": 7},
    {"batch": 3, "n": 5, "past": 0, "total": 5},
    {"batch": 2, "n": 130, "past": 9, "total": 139},
]


def lengths(m, *shape, low=1, high="total"):
    def draw(sizes):
        return m.random.integers(low, sizes[high] + 1, [sizes.get(e, e) for e in shape], i32)

    return m.made(i32, shape, draw)


def padding(m, *shape):
    """A mask of zeros and ones that shows the first key."""

    def draw(sizes):
        mask = m.random.integers(0, 2, [sizes[e] for e in shape], i32)
        mask[..., 0] = 1
        return mask

    return m.made(i32, shape, draw)


@on_each_device
def test_standard_attention(tmp_path, device):
    m = Model(25)
    q, k, v = m.input("batch", "n", 48), m.input("batch", "n", 16), m.input("batch", "n", 24)
    past = m.input("batch", 2, "past", 8), m.input("batch", 2, "past", 12)
    heads = {"q_num_heads": 6, "kv_num_heads": 2}
    m.case("Attention", q, k, v, "", *past, is_causal=1, results=3, **heads)
    bools, bias = m.input("batch", 1, "n", "total", dtype=np.bool_), m.input(6, 1, "past")
    m.case("Attention", q, k, v, bools, *past, left_window_size=3, right_window_size=1, **heads)
    m.case("Attention", q, k, v, bias, *past, softcap=2.0, scale=0.5, **heads)
    m.case("Attention", q, k, v, is_causal=1, qk_matmul_output_mode=3, results=4, **heads)
    cache = m.input("batch", 3, "total", 8)
    used = m.node("Cast", lengths(m, "batch"), to=7)
    m.case("Attention", m.input("batch", 3, "n", 8), cache, cache, "", "", "", used, is_causal=1)
    m.compare_with_reference(tmp_path, device, SIZES, atol=2e-6)


@on_each_device
def test_layers_with_a_state(tmp_path, device):
    m = Model(29)

    def small(width):
        return m.node("Mul", m.input("batch", "n", width), f32(0.2))

    gates = m.node("Neg", m.node("Abs", small(16))), small(1)
    heads = {"q_num_heads": 4, "kv_num_heads": 2, "results": 3}
    m.case(
        "LinearAttention",
        small(32),
        small(16),
        small(20),
        m.input("batch", 2, 8, 10),
        *gates,
        **heads,
    )
    heads = {"q_num_heads": 2, "kv_num_heads": 2, "v_num_heads": 4, "results": 2}
    rule = {"update_rule": "delta", "scale": 0.5}
    m.case("LinearAttention", small(16), small(16), small(12), "", "", small(4), **heads, **rule)
    conv = m.input("batch", 9, "n"), m.normal(9, 1, 3)
    past = m.input("batch", 9, 4)
    m.case(
        "CausalConvWithState", *conv, m.normal(9), past, dilation=2, activation="silu", results=2
    )
    m.case("CausalConvWithState", *conv, results=2)
    sizes = [{"batch": 2, "n": n} for n in [0, 1, 21]]
    m.compare_with_reference(tmp_path, device, sizes, atol=2e-6)


def test_grouped_heads_go_in_bands_and_share_their_keys(tmp_path):
    m = Model()
    keys = m.input("batch", 2, "n", 64), m.input("batch", 2, "n", 64)
    m.case("Attention", m.input("batch", 8, "n", 64), *keys, is_causal=1)
    plan = m.plan(tmp_path)
    scores = re.findall(r"f32\[batch, 2, 4\*n, n\](.*)", plan)
    assert [bool(re.match(r" has 96 of axis 2.*scratch", each)) for each in scores] == [True] * 2
    assert re.findall(r"f32\[batch, (\d+),.*packed", plan) == ["2", "2"]


@on_each_device
def test_attention_with_its_projection(tmp_path, device):
    m = Model()
    x, w, bias = m.input("batch", "n", 20), m.normal(20, 48) / 4, m.normal(48)
    past, ms = m.input(2, "batch", 2, "past", 8), {"num_heads": 2, **MICROSOFT}
    m.case("Attention", x, w, bias, lengths(m, "batch", high="n"), **ms)
    ends_and_starts = m.node(
        "Concat",
        lengths(m, "batch", low=1, high="n"),
        m.node("Mul", lengths(m, "batch"), i32(0)),
        axis=0,
    )
    m.case("Attention", x, w, bias, ends_and_starts, qkv_hidden_sizes=[12, 12, 24], **ms)
    m.case("Attention", m.input(2, 6, 20), w, bias, m.given([5, 6, 2, 0], i32), **ms)
    m.case(
        "Attention",
        x,
        w,
        bias,
        padding(m, "batch", "total"),
        past,
        unidirectional=1,
        results=2,
        **ms,
    )
    mask, added = padding(m, "batch", "n", "n"), m.input(1, 2, "n", "n")
    m.case("Attention", x, w, bias, mask, "", added, scale=0.2, mask_filter_value=-2.0, **ms)
    codes = m.input("batch", "n", 20, dtype=np.uint8), m.normal(20, 48, dtype=np.int8) // 2
    scales = f32(0.004), abs(m.normal(48)) / 40
    mask = padding(m, "batch", "total")
    m.case("QAttention", *codes, bias, *scales, mask, np.uint8(120), "", past, results=2, **ms)
    m.compare(tmp_path, device, SIZES, atol=1e-5)


@on_each_device
def test_multi_head_attention(tmp_path, device):
    m = Model()
    q, k, v = (m.input("batch", "n", 24) for _ in range(3))
    past = m.input("batch", 3, "past", 8), m.input("batch", 3, "past", 8)
    op, bias, ms = "MultiHeadAttention", m.normal(72), {"num_heads": 3, **MICROSOFT}
    m.case(
        op,
        q,
        k,
        v,
        bias,
        padding(m, "batch", "total"),
        "",
        *past,
        unidirectional=1,
        results=3,
        **ms,
    )
    others = m.input("batch", "total", 24), m.input("batch", "total", 12)
    m.case(op, q, *others, "", lengths(m, "batch"), m.input("batch", 1, "n", "total"), **ms)
    m.case(op, m.input("batch", 1, 24), *others, unidirectional=1, **ms)
    m.case(op, q, m.input("batch", 3, "total", 8), m.input("batch", 3, "total", 8), bias, **ms)
    m.compare(tmp_path, device, SIZES, atol=5e-6)


def angles(m, pairs):
    turns = m.normal(150, pairs)
    return np.cos(turns), np.sin(turns)


@on_each_device
def test_group_query_attention(tmp_path, device):
    """The lengths come from a mask, as in exported language models."""
    m = Model()
    mask = m.made(i32, ["batch", "total"], lambda s: np.ones((s["batch"], s["total"]), i32))
    last = m.node("Sub", m.node("ReduceSum", mask, np.array([1]), keepdims=0), i32(1))
    total = m.node("Cast", m.node("Gather", m.node("Shape", mask), np.int64(1)), to=6)
    cache = m.input("batch", 2, "past", 32), m.input("batch", 2, "past", 32), last, total
    apart = m.input("batch", "n", 128), m.input("batch", "n", 64), m.input("batch", "n", 64)
    op, ms = "GroupQueryAttention", {"num_heads": 4, "kv_num_heads": 2, "results": 3, **MICROSOFT}
    m.case(op, *apart, *cache, *angles(m, 16), do_rotary=1, **ms)
    packed = m.input("batch", "n", 256), "", ""
    m.case(op, *packed, *cache, *angles(m, 8), do_rotary=1, rotary_interleaved=1, **ms)
    m.case(op, *apart, *cache, local_window_size=3, softcap=1.5, smooth_softmax=1, scale=0.3, **ms)
    m.case(op, *apart, *cache, "", "", "", m.input(1, 4, "n", "total"), m.normal(4), **ms)
    positions = m.node("Cast", lengths(m, "batch", "n"), to=7)
    m.case(op, *apart, *cache, *angles(m, 16), positions, do_rotary=1, k_quant_type="NONE", **ms)
    sizes = [*SIZES[:2], SIZES[2] | {"batch": 1}]
    m.compare(tmp_path, device, sizes, atol=5e-6)


@pytest.mark.parametrize("room", [8, 12])
def test_each_sample_has_its_own_place_in_a_cache(tmp_path, room):
    m = Model()
    past = m.normal(2, 3, 1, room, 8)
    for sample, count in enumerate([8, 2, 5]):
        past[:, sample, :, count:] = 0  # ONNX Runtime clears what lies beyond
    new = m.input(3, 1, 16), m.input(3, 1, 8), m.input(3, 1, 8)
    cache = *map(m.given, past), m.given([8, 2, 5], i32), i32(9)
    m.case("GroupQueryAttention", *new, *cache, num_heads=2, kv_num_heads=1, results=3, **MICROSOFT)
    program = m.compare(tmp_path, "reference")
    with pytest.raises(Exception, match="within total_sequence_length"):
        program.run(m.feeds() | {cache[2]: np.array([9, 2, 5], i32)})


def test_attention_as_onnx_runtime_saves_it(tmp_path):
    """Once it has changed a graph, as by dropping an Identity, it writes out every default."""
    m = Model()
    x, heads = m.node("Identity", m.input(1, 3, 16)), {"num_heads": 2, **MICROSOFT}
    m.case("Attention", x, m.normal(16, 48), m.normal(48), **heads)
    m.case("MultiHeadAttention", x, x, x, **heads)
    lengths = m.given([2], i32), i32(3)
    m.case("GroupQueryAttention", x, x, x, "", "", *lengths, kv_num_heads=2, results=3, **heads)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    session = onnxruntime.InferenceSession(m.proto().SerializeToString(), options)
    feeds = m.feeds()
    got = frit.load(tmp_path / "saved.onnx", device="reference").run(feeds)
    for name, wanted in zip(m.outputs, session.run(None, feeds), strict=True):
        assert_same(got[name], wanted, name, rtol=1e-4, atol=1e-5)


@on_each_device
def test_rotary_embeddings(tmp_path, device):
    m = Model()
    positions = m.node("Cast", lengths(m, "batch", "n"), to=7)
    tokens, heads = m.input("batch", "n", 32), m.input("batch", 2, "n", 16)
    for interleaved in [0, 1]:
        ms = {"interleaved": interleaved, **MICROSOFT}
        m.case("RotaryEmbedding", tokens, positions, *angles(m, 4), **ms)
        m.case("RotaryEmbedding", heads, np.array([3]), *angles(m, 8), **ms)
        part = {"rotary_embedding_dim": 8, "num_heads": 2, "interleaved": interleaved}
        m.case("RotaryEmbedding", tokens, positions, *angles(m, 4), **part, **MICROSOFT)
        m.case("RotaryEmbedding", tokens, *angles(m, 4), positions, **part)
    m.compare(tmp_path, device, SIZES)


@pytest.mark.parametrize(
    ("op", "count", "attributes", "message"),
    [
        ("Attention", 1, {"do_rotary": 1}, "do_rotary=1"),
        ("Attention", 1, {"past_present_share_buffer": 1}, "past_present_share_buffer=1"),
        ("MultiHeadAttention", 0, {}, "packed"),
        ("MultiHeadAttention", 2, {"num_heads": 5}, "5 heads"),
        ("GroupQueryAttention", 2, {"kv_num_heads": 2, "causal": 0}, "causal=0"),
    ],
)
def test_refusals(tmp_path, op, count, attributes, message):
    m = Model()
    others = [m.input(1, 12, 12) for _ in range(count)]
    m.case(op, m.input(1, 12, 12), *others, **{"num_heads": 2} | attributes, **MICROSOFT)
    with pytest.raises((NotImplementedError, ValueError), match=message):
        m.load(tmp_path)


@pytest.mark.parametrize("width", [1, "width"])
@pytest.mark.parametrize("mask", [np.ones((2, 1), bool), f32([[3], [-2]])])
@pytest.mark.parametrize(("opset", "expected"), [(23, 3), (24, 1)])
def test_a_mask_of_one_key_broadcasts_until_it_is_padded(tmp_path, opset, expected, mask, width):
    """All scores are equal, so the result is the mean of the values that the mask lets through."""
    m = Model(opset)
    values = f32([1, 2, 6]).reshape(1, 1, 3, 1)
    given = m.made(mask.dtype, [2, width], lambda sizes: mask)
    y = m.case("Attention", np.zeros((1, 1, 2, 1), f32), values, values, given)
    got = m.load(tmp_path).run(m.feeds())[y]
    assert_same(got, np.full((1, 1, 2, 1), expected, f32), y, rtol=1e-6)
