"""Values at the edges of what the operators allow: on which side of the edge each one falls."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_models import Model, assert_same, ints, on_each_device

f32, i32 = np.float32, np.int32
ROW, CELL = f32([[1, 2]]), np.ones((1, 1, 1), f32)
GRAMS = {"max_gram_length": 1, "max_skip_count": 0, "ngram_counts": [0], "ngram_indexes": [0]}


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("ReduceSum", [ROW], {"keepdims": 2}, "keepdims is 2, but must be 0 or 1"),
        ("TopK", [ROW, ints(1)], {"largest": -1}, "largest is -1, but must be 0 or 1"),
        ("RNN", [CELL] * 3, {"clip": 0.0}, "clip must be positive"),
        ("GatherND", [ROW.T, ints([0])], {"batch_dims": 1}, "as long as the data along axis 0"),
        ("TfIdfVectorizer", [ints(1)], GRAMS | {"min_gram_length": 0}, "min_gram_length is 0"),
        (
            "TfIdfVectorizer",
            [ints(1)],
            GRAMS | {"min_gram_length": 1, "pool_int64s": [1]},
            "the attribute mode is missing",
        ),
    ],
)
def test_nodes_that_the_specification_does_not_allow(tmp_path, op, inputs, attributes, message):
    m = Model()
    m.case(op, *inputs, **attributes)
    with pytest.raises(ValueError, match=message):
        m.load(tmp_path)


@pytest.mark.parametrize("op", ["RNN", "ReverseSequence"])
def test_the_lengths_of_samples_must_lie_within_the_input(tmp_path, op):
    m = Model()
    x = m.input("n", 2, 1)
    if op == "RNN":
        m.case(op, x, CELL, CELL, "", m.varied("lengths", 2, dtype=i32), hidden_size=1)
    else:
        m.case(op, x, m.varied("lengths", 2))
    program = m.compare(tmp_path, "reference", [{"n": 3, "lengths": [3, 0]}])
    for lengths in [4, 1], [1, -1]:
        with pytest.raises(IndexError, match="negative, or longer than the input"):
            program.run(m.feeds(n=3, lengths=lengths))


@on_each_device
def test_symbolic_axes_that_turn_out_empty(tmp_path, device):
    m = Model()
    m.case("Det", m.input(2, "n", "n"))
    m.case("Hardmax", m.input(2, "n"))
    m.case("Hardmax", m.input(2, 0))
    m.compare(tmp_path, device, [{"n": 0}, {"n": 1}, {"n": 3}])


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_an_rms_norm_has_the_dtype_of_its_scale(tmp_path, half):
    m = Model()
    x, scale = m.normal(3, 8).astype(half), m.normal(8)
    wide = m.case("RMSNormalization", m.given(x, half), scale)
    narrow = m.case("RMSNormalization", m.given(x), scale.astype(half))
    got = m.load(tmp_path).run(m.feeds())
    x = x.astype(f32)
    assert_same(got[wide], x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5) * scale, "", 1e-6)
    inferred = onnx.shape_inference.infer_shapes(m.proto()).graph.output
    assert [each.type.tensor_type.elem_type for each in inferred] == [
        helper.np_dtype_to_tensor_dtype(got[name].dtype) for name in (wide, narrow)
    ]


def test_a_branch_may_use_an_extent_that_was_rounded(tmp_path):
    m = Model()
    rounded = m.node("Cast", m.extent(m.input("n"), 0), to=TensorProto.FLOAT16)
    branch = m.subgraph(lambda inner: [inner.node("Cast", rounded, to=TensorProto.FLOAT)])
    m.case("If", m.given(True, bool), then_branch=branch, else_branch=branch)
    m.compare(tmp_path, "reference", [{"n": 5}, {"n": 4096}])


def test_only_a_run_that_takes_a_branch_meets_its_bad_index(tmp_path):
    m = Model()
    shape = m.node("Shape", m.input("n"))
    m.case(
        "If",
        m.varied("is_sound", dtype=bool),
        then_branch=m.subgraph(lambda inner: [inner.node("ConstantOfShape", shape)]),
        else_branch=m.subgraph(
            lambda inner: [inner.node("ConstantOfShape", inner.node("Gather", shape, ints(1)))]
        ),
    )
    program = m.compare(tmp_path, "reference", [{"n": 2, "is_sound": True}])
    with pytest.raises(IndexError, match="index 1 is out of range"):
        program.run(m.feeds(n=2, is_sound=False))


def test_a_model_that_gives_only_an_empty_optional(tmp_path):
    m = Model()
    m.case("Optional", type=helper.make_tensor_type_proto(TensorProto.FLOAT, [1]))
    with pytest.raises(NotImplementedError, match=r'output "Optional_0_0": it is an empty option'):
        m.load(tmp_path)
