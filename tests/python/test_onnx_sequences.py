"""ONNX's sequences and optionals, within a model and as its inputs and outputs."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import Model, ints, on_each_device

import frit
from frit import onnx_backend

FLOAT = TensorProto.FLOAT


def position(m, value):
    return m.given(value, np.int64)


@on_each_device
def test_lists_at_fixed_and_run_time_positions(tmp_path, device):
    m = Model(21)
    a, b, c = m.input("n", 2), m.input(3, 2), m.input(1, 2)
    ragged = m.node("SequenceConstruct", a, b, c)
    m.case("SequenceAt", ragged, position(m, -2))
    m.case("SequenceAt", m.node("SequenceConstruct", a, m.node("Neg", a)), position(m, 1))
    for place in (np.int64(-1), position(m, 1)):
        m.case("ConcatFromSequence", m.node("SequenceInsert", ragged, b, place), axis=0)
        m.case("ConcatFromSequence", m.node("SequenceErase", ragged, place), axis=-2)
    m.case("ConcatFromSequence", m.node("SequenceConstruct", a, a), axis=-1, new_axis=1)
    m.compare(tmp_path, device, [{"n": 4}, {"n": 1}])


@on_each_device
def test_splits_of_a_symbolic_extent(tmp_path, device):
    m = Model(21)
    x = m.input(2, "n", 3)
    rows = m.node("SplitToSequence", x, axis=1, keepdims=0)
    pairs = m.node("SplitToSequence", x, np.int64(2), axis=1)
    for sequence in (rows, pairs, m.node("SplitToSequence", x, axis=1)):
        m.case("SequenceLength", sequence)
        m.case("SequenceAt", sequence, np.int64(-1))
        m.case("SequenceAt", sequence, position(m, 1))
        m.case("ConcatFromSequence", sequence, axis=1)
    m.case("ConcatFromSequence", rows, axis=2, new_axis=1)
    longer = m.node("SequenceInsert", rows, m.input(2, 3), np.int64(1))
    m.case("ConcatFromSequence", m.node("SequenceErase", longer), axis=0)
    program = m.compare(tmp_path, device, [{"n": 3}, {"n": 8}])
    with pytest.raises((IndexError, ValueError), match="the position is outside the sequence"):
        program.run(m.feeds(n=1))


def scaled_items():
    """A model that doubles the items of xs, and passes on an optional."""
    item = helper.make_tensor_type_proto(FLOAT, ["n"])
    body = helper.make_graph(
        [helper.make_node("Mul", ["x", "factor"], ["y"])],
        "body",
        [helper.make_value_info("x", item)],
        [helper.make_value_info("y", item)],
    )
    sequence = helper.make_sequence_type_proto(item)
    optional = helper.make_optional_type_proto(helper.make_tensor_type_proto(FLOAT, []))
    nodes = [
        helper.make_node("Constant", [], ["factor"], value_float=2.0),
        helper.make_node("SequenceMap", ["xs"], ["ys"], body=body),
        helper.make_node("Identity", ["maybe"], ["same"]),
        helper.make_node("OptionalHasElement", ["maybe"], ["has"]),
    ]
    inputs = [helper.make_value_info("xs", sequence), helper.make_value_info("maybe", optional)]
    outputs = [helper.make_empty_tensor_value_info(name) for name in ["ys", "same", "has"]]
    graph = helper.make_graph(nodes, "scaled", inputs, outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def test_the_backend_takes_and_gives_lists_and_none():
    assert onnx_backend.is_compatible(scaled_items())
    prepared = onnx_backend.prepare(scaled_items(), "reference")
    for items, maybe in [([[1, 2], [3]], None), ([], np.float32(4)), ([[5], [6, 7, 8]], None)]:
        ys, same, has = prepared.run([[np.float32(item) for item in items], maybe])
        assert [y.tolist() for y in ys] == [[2 * x for x in item] for item in items]
        assert (same, has) == (maybe, maybe is not None)


def test_a_program_has_the_items_as_its_own_inputs_and_outputs(tmp_path):
    (tmp_path / "model.onnx").write_bytes(scaled_items().SerializeToString())
    types = {"xs[0]": "f32[2]", "xs[1]": "f32[k]", "maybe": "f32[]"}
    program = frit.load(tmp_path / "model.onnx", device="reference", inputs=types)
    assert [info.name for info in program.inputs] == list(types)
    outputs = [(info.name, info.shape) for info in program.outputs]
    assert outputs == [("ys[0]", (2,)), ("ys[1]", ("k",)), ("same", ()), ("has", ())]


def test_a_sequence_is_by_default_one_stack():
    m = Model()
    m.inputs.append(helper.make_tensor_sequence_value_info("xs", FLOAT, [2]))
    name = m.case("SequenceErase", "xs", np.int64(0))
    program = frit.load(m.proto().SerializeToString(), device="reference")
    got = program.run({"xs[:]": np.float32([[1, 2], [3, 4], [5, 6]])})
    assert got[f"{name}[:]"].tolist() == [[3, 4], [5, 6]]


@on_each_device
def test_a_map_over_a_stack(device):
    program = frit.load(scaled_items().SerializeToString(), device=device)
    for shape in [(3, 2), (0, 4), (1, 5)]:
        xs = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        got = program.run({"xs[:]": xs})
        assert list(got) == ["ys[:]", "has"]
        assert np.array_equal(got["ys[:]"], 2 * xs)


def test_other_types_for_plain_inputs():
    m = Model()
    name = m.case("Add", m.input(1, 2), np.float32([10, 20]))
    m.inputs.append(helper.make_tensor_value_info("c0", FLOAT, [2]))
    model = m.proto().SerializeToString()
    program = frit.load(model, device="reference", inputs={"x0": "f32[n,2]", "c0": "f32[2]"})
    ones = np.ones((3, 2), np.float32)
    assert program.run({"x0": ones, "c0": ones[0]})[name].tolist() == [[2, 2]] * 3
    for types, message in [
        ({"x": "f32[2]"}, 'input "x": the model has no such input'),
        ({"x0": "f64[2]"}, 'input "x0": it is declared f32, but given as f64'),
    ]:
        with pytest.raises(ValueError, match=message):
            frit.load(model, device="reference", inputs=types)


@pytest.mark.parametrize(
    ("op", "operands", "message"),
    [
        ("SequenceAt", [np.int64(1)], "the position is outside the sequence"),
        ("SequenceInsert", [ints(1)], r"a sequence of f32 cannot hold i64\[1\]"),
        ("Neg", [], "is not a tensor"),
    ],
)
def test_misused_sequences(tmp_path, op, operands, message):
    m = Model()
    m.case(op, m.node("SequenceConstruct", m.input(2)), *operands)
    with pytest.raises(ValueError, match=message):
        m.load(tmp_path)
