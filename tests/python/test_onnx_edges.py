"""Values at the edges of what the operators allow: on which side of the edge each one falls."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_models import INT64_MAX, INT64_MIN, Model, assert_same, ints, on_each_device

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


def test_a_slice_whose_shape_chooses_the_farthest_bounds(tmp_path):
    m = Model(21)
    x = m.input("n")
    n = m.node("Shape", x)
    is_long = m.node("Greater", n, ints(2))
    least, most = (m.node("Where", is_long, ints(bound), n) for bound in (INT64_MIN, INT64_MAX))
    m.case("Slice", x, least, most)
    m.case("Slice", x, most, least, ints(0), ints(-2))
    m.compare(tmp_path, "reference", [{"n": 3}, {"n": 2}])


def test_a_batch_of_halves_whose_variance_they_cannot_hold(tmp_path):
    m = Model(21)
    x, one = m.given([[-400], [400]], np.float16), f32([1])
    m.case("BatchNormalization", x, one, one, one, one, training_mode=1, momentum=0.5, results=3)
    y, mean, variance = m.load(tmp_path).run(m.feeds()).values()
    assert_same(y, np.float16([[0], [2]]), "y", atol=1e-6)
    assert_same(mean, f32([0.5]), "mean")
    assert_same(variance, f32([80000.5]), "variance")


def appending_loop(m, count, build, results=1):
    """build(inner) gives the item to append, and then any scan outputs."""

    def append(g, number, goes_on, items):
        item, *rest = build(g)
        return [goes_on, g.node("SequenceInsert", items, item), *rest]

    body = m.subgraph(append, (np.int64,), (np.bool_,), (f32,))
    body.input[2].type.CopyFrom(helper.make_sequence_type_proto(body.input[2].type))
    body.input[2].type.sequence_type.elem_type.tensor_type.ClearField("shape")
    return m.node(
        "Loop", np.int64(count), np.array(True), m.node("SequenceEmpty"), body=body, results=results
    )


def test_a_loop_of_no_iterations_that_appends_and_stacks(tmp_path):
    m = Model(21)
    x = m.input(2)
    items, stacked = appending_loop(m, 0, lambda g: [x, x], results=2)
    m.case("SequenceLength", items)
    m.case("Identity", stacked)
    m.compare(tmp_path, "reference")


def test_iterations_that_are_written_out_draw_different_numbers(tmp_path):
    m = Model(21)

    def draws(g):
        items = appending_loop(g, 3, lambda h: [h.node("RandomUniform", shape=[2], seed=1.0)])
        return [g.node("ConcatFromSequence", items, axis=0)]

    y = m.case("ConcatFromSequence", appending_loop(m, 3, draws), axis=0)
    first, second = (m.load(tmp_path).run({})[y] for _ in range(2))
    assert len(set(first)) == 18
    assert_same(second, first, "another load")
