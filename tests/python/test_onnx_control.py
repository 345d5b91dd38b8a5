"""If, Loop, Scan and the recurrent layers, against ONNX Runtime."""

import re

import numpy as np
import pytest
from command import call
from exports import build_example, run_example
from onnx import TensorProto, helper, numpy_helper
from onnx_models import INT64_MAX, Model, assert_same, ints, on_each_device

import frit

F32, NUMBER, FLAG = np.float32, (np.int64,), (np.bool_,)


def sized(m, dtype, name):
    return m.made(dtype, [], lambda sizes: np.array(sizes[name], dtype))


def choose(m, condition, then, otherwise):
    return m.case("If", condition, then_branch=m.subgraph(then), else_branch=m.subgraph(otherwise))


@on_each_device
def test_branches(tmp_path, device):
    m = Model()
    x, past, flag, w = m.input("n", 8), m.input("p", 8), sized(m, np.bool_, "f"), m.normal(8, 8)
    w = m.constant(w)
    choose(m, flag, lambda g: [g.node("MatMul", x, w)], lambda g: [g.node("Neg", x)])
    cached = choose(m, flag, lambda g: [g.node("Concat", past, x, axis=0)], lambda g: [x])
    m.case("Softmax", cached, axis=0)
    is_long = m.node("Greater", m.extent(x, 0), ints(2))
    choose(m, is_long, lambda g: [g.node("Gather", x, ints(2))], lambda g: [past])

    def nested(g):
        found = g.node("NonZero", g.node("Greater", x, F32(0)))
        same, negated = g.subgraph(lambda h: [found]), g.subgraph(lambda h: [h.node("Neg", found)])
        return [g.node("If", is_long, then_branch=same, else_branch=negated)]

    choose(m, flag, nested, lambda g: [g.constant(np.zeros((2, 1), np.int64))])
    rounds = [{"n": 3, "p": 2, "f": 1}, {"n": 1, "p": 4, "f": 0}, {"n": 2, "p": 0, "f": 1}]
    m.compare(tmp_path, device, rounds, atol=1e-5)


def test_a_branch_that_cannot_be_taken(tmp_path):
    m = Model()
    x = m.input(2, "n")
    is_one = m.node("Equal", m.extent(x, 1), ints(1))
    choose(m, is_one, lambda g: [g.node("Squeeze", x, ints(1))], lambda g: [x])
    choose(m, sized(m, np.bool_, "f"), lambda g: [g.node("Add", x, m.normal(3, 1))], lambda g: [x])
    program, feeds = m.load(tmp_path), m.feeds(n=1, f=0)
    squeezed, same = program.run(feeds).values()
    assert_same(squeezed, feeds[x][:, 0], "squeezed")
    assert_same(same, feeds[x], "same")
    with pytest.raises(ValueError, match=re.escape("f32[2] and f32[2,n], which differ in rank")):
        program.run(m.feeds(n=2, f=0))
    with pytest.raises(IndexError, match=r"the other branch cannot be taken: .*\(Add"):
        program.run(m.feeds(n=1, f=1))


@on_each_device
def test_loops_and_scans(tmp_path, device):
    m = Model()
    x, count, flag = m.input("n", 4), sized(m, np.int64, "count"), sized(m, np.bool_, "f")
    start, w, yes = m.input(4), m.constant(m.normal(4, 4)), np.bool_(True)

    def loop(most, condition, build, *initial, shapes=((4,),), results=2):
        body = m.subgraph(build, NUMBER, FLAG, *((F32, *shape) for shape in shapes))
        m.case("Loop", most, condition, *initial, body=body, results=results)

    def rows(g, i, go, h):
        row = g.node("Gather", x, i)
        return [go, g.node("Tanh", g.node("Add", g.node("MatMul", h, w), row)), h]

    def doubling(g, i, go, h):
        twice = g.node("Add", h, h)
        size = g.node("ReduceL1", twice, keepdims=0)
        return [g.node("Less", size, F32(50)), twice, size]

    def growing(g, i, go, kept):
        longer = g.node("Concat", kept, g.node("ReduceSum", kept, ints(0)), axis=0)
        return [g.node("Less", g.extent(longer, 0), ints(5)), longer]

    def slicing(g, i, go, total):
        first = g.node("Unsqueeze", i, ints(0))
        row = g.node("Slice", x, first, g.node("Add", first, ints(1)))
        return [go, g.node("Add", total, row), row]

    def filling(g, i, go, table):
        place = g.node("Reshape", i, ints(1, 1))
        total = g.node("ReduceSum", table, ints(0))
        return [go, g.node("ScatterND", table, place, total)]

    length = m.node("Squeeze", m.extent(x, 0))
    loop(length, yes, rows, start)
    loop(length, yes, filling, x, shapes=[(None, 4)], results=1)
    loop(count, yes, doubling, start)
    loop(count, "", doubling, start)
    loop(np.int64(INT64_MAX), yes, doubling, start)
    loop("", flag, lambda *given: doubling(*given)[:2], start, results=1)
    loop(count, flag, growing, x, shapes=[(None, 4)], results=1)
    loop(length, yes, slicing, m.input(1, 4), shapes=[(1, 4)])

    def mixing(g, total, a, b):
        total = g.node("Add", total, g.node("Mul", a, b))
        return [total, total, g.node("Mul", a, start)]

    m.case(
        "Scan", start, x, m.input(4, "n"), body=m.subgraph(mixing, *[(F32, 4)] * 3), results=3,
        num_scan_inputs=2, scan_input_axes=[0, -1], scan_input_directions=[1, 0],
        scan_output_axes=[1, 0], scan_output_directions=[0, 1],
    )  # fmt: skip
    rounds = [{"n": 3, "count": 4, "f": 1}, {"n": 1, "count": 1, "f": 0}]
    m.compare(tmp_path, device, [*rounds, {"n": 2, "count": 99, "f": 1}], atol=1e-5)


def test_bags_between_offsets(tmp_path):
    """As PyTorch exports EmbeddingBag, where the starts of one slice are another."""
    m = Model()
    x, offsets = m.input(7), m.given([0, 2, 2, 7], np.int64)

    def bag(g, i, go):
        places = [g.node("Add", i, ints(k)) for k in range(3)]
        ends = [g.node("Slice", offsets, *places[k : k + 2]) for k in range(2)]
        return [go, g.node("ReduceSum", g.node("Slice", x, *ends), keepdims=0)]

    m.case("Loop", np.int64(3), np.bool_(True), body=m.subgraph(bag, NUMBER, FLAG))
    m.compare(tmp_path, "reference")


def test_what_a_loop_cannot_do_is_named(tmp_path):
    m = Model()
    body = m.subgraph(
        lambda g, i, go, h: [go, g.node("Concat", h, h, axis=0)], NUMBER, FLAG, (F32, None)
    )
    m.case("Loop", np.int64(3), np.bool_(True), m.input(2), body=body, name="n")
    with pytest.raises(IndexError, match=r'"n".*a carried value outgrows its room of 8'):
        m.load(tmp_path).run(m.feeds())


def unbounded():
    """A loop that doubles its state until that is `count` long, and a branch with such a range."""
    m = Model()
    count, zero, one = sized(m, np.int64, "count"), np.int64(0), np.int64(1)

    def doubling(g, i, go, h):
        longer = g.node("Concat", h, g.node("Add", h, F32(1)), axis=0)
        return [g.node("Less", g.extent(longer, 0), count), longer]

    def counting(g):
        narrow = g.node("Cast", count, to=TensorProto.INT32)
        return [g.node("Range", zero, g.node("Cast", narrow, to=TensorProto.INT64), one)]

    body = m.subgraph(doubling, NUMBER, FLAG, (F32, None))
    m.case("Loop", np.int64(INT64_MAX), np.bool_(True), m.input("n"), body=body)
    choose(m, m.node("Less", one, count), counting, lambda g: [g.constant(ints(7))])
    return m


@on_each_device
def test_extents_with_no_bound(tmp_path, device):
    rounds = [{"n": 1, "count": 3}, {"n": 3, "count": 5000}, {"n": 40, "count": 0}]
    unbounded().compare(tmp_path, device, rounds)


def test_allowances_can_be_fixed_and_an_export_needs_that(tmp_path):
    m = unbounded()
    m.load(tmp_path)
    path, sizes = tmp_path / "model.onnx", {"allowance0": 40, "allowance1": 20}
    with pytest.raises(NotImplementedError, match="--shape allowance0=SIZE"):
        frit.export(path, tmp_path / "export")
    frit.export(path, tmp_path / "export", sizes=sizes)
    program = frit.load(path, device="reference", sizes=sizes)
    assert program.run(m.feeds(n=1, count=20))[m.outputs[1]].tolist() == list(range(20))
    with pytest.raises(IndexError, match="a size is more than allowance1"):
        program.run(m.feeds(n=2, count=21))


def list_body(m, build):
    """The body of a loop that carries one sequence."""
    body = m.subgraph(build, NUMBER, FLAG, (F32,))
    body.input[2].CopyFrom(helper.make_tensor_sequence_value_info(body.input[2].name, 1, None))
    return body


@on_each_device
def test_loops_that_build_lists(tmp_path, device):
    m = Model()
    x, empty = m.input("n", 5), m.node("SequenceEmpty")
    length = m.node("Squeeze", m.extent(x, 0))

    def built(most, start, build):
        return m.node("Loop", most, np.bool_(True), start, body=list_body(m, build))

    def pairs(g, i, go, items):
        row = g.node("Gather", x, i)
        items = g.node("SequenceInsert", g.node("SequenceInsert", items, row), g.node("Neg", row))
        return [go, items]

    def positives(g, i, go, items):
        row = g.node("Gather", x, i)
        kept = g.node("Compress", row, g.node("Greater", row, F32(0)))
        return [go, g.node("SequenceInsert", items, g.node("Unsqueeze", kept, ints(0)))]

    def until_last(g, i, go, items):
        is_early = g.node("Less", g.node("Add", i, np.int64(1)), length)
        return [is_early, g.node("SequenceInsert", items, g.node("Gather", x, i))]

    rows = built(length, m.node("SequenceConstruct", m.input(5)), pairs)
    m.case("ConcatFromSequence", rows, axis=1, new_axis=1)
    ragged = built(length, empty, positives)
    m.case("ConcatFromSequence", ragged, axis=-1)
    framed = built(length, m.node("SequenceConstruct", m.input(1, 7), m.input(1, 2)), positives)
    m.case("ConcatFromSequence", m.node("SequenceInsert", framed, m.input(1, "n")), axis=1)
    m.case("SequenceAt", ragged, np.int64(-1))
    m.case("ConcatFromSequence", built(np.int64(3), empty, until_last), axis=0)
    ones = m.node("ConstantOfShape", m.extent(x, 0), value=numpy_helper.from_array(ints(1)))
    m.case("SequenceAt", m.node("SplitToSequence", x, ones), np.int64(-1))
    m.compare(tmp_path, device, [{"n": 6}, {"n": 1}])


def test_a_loop_that_reads_its_list_is_refused(tmp_path):
    m = Model()

    def again(g, i, go, items):
        return [go, g.node("SequenceInsert", items, g.node("SequenceAt", items, i))]

    start = m.node("SequenceConstruct", m.input(2))
    m.case("Loop", sized(m, np.int64, "count"), "", start, body=list_body(m, again))
    with pytest.raises(NotImplementedError, match="must only append to it"):
        m.load(tmp_path)


@on_each_device
def test_recurrent_layers(tmp_path, device):
    m = Model(opset=14)
    x = m.input("n", "b", 3)
    lengths = m.made(np.int32, ["b"], lambda s: np.int32(s["n"] - np.arange(s["b"])))

    def layer(op, gates, direction, whole, **attributes):
        d = 1 + (direction == "bidirectional")
        inputs = [x, m.normal(d, gates * 5, 3), m.normal(d, gates * 5, 5) / 2]
        if whole:
            inputs += [m.normal(d, gates * 10), lengths, m.input(d, "b", 5)]
        if whole and op == "LSTM":
            inputs += [m.input(d, "b", 5), m.normal(d, 15)]
        results = 2 + (op == "LSTM")
        m.case(op, *inputs, results=results, hidden_size=5, direction=direction, **attributes)

    layer("LSTM", 4, "bidirectional", True, clip=0.9)
    layer("GRU", 3, "reverse", True, linear_before_reset=1)
    if device == "reference":
        layer("GRU", 3, "bidirectional", True, clip=0.8)
        layer("LSTM", 4, "forward", False, input_forget=1)
        layer("RNN", 1, "forward", False)
        for names, alphas, betas in [
            (["HardSigmoid", "Softsign", "ScaledTanh"], [0.3, 0.7], [0.4, 1.5]),
            (["Sigmoid", "Elu", "Affine"], [0.3, 0.7], [0.4]),
            (["Softplus", "LeakyRelu", "ThresholdedRelu"], [0.3, 0.1], [0.0]),
        ]:
            chosen = {"activations": names, "activation_alpha": alphas, "activation_beta": betas}
            layer("LSTM", 4, "reverse", False, **chosen)
        layer("RNN", 1, "bidirectional", True, activations=["Relu", "Tanh"])
    m.compare(tmp_path, device, [{"n": 4, "b": 3}, {"n": 1, "b": 1}], atol=2e-5)


def test_an_export_has_the_same_bits(tmp_path):
    m = Model(opset=14)
    states = m.node(
        "GRU", m.input("n", 1, 3), m.normal(1, 12, 3), m.normal(1, 12, 4), hidden_size=4
    )
    is_long = m.node("Greater", m.extent(states, 0), ints(2))
    choose(m, is_long, lambda g: [g.node("Neg", states)], lambda g: [states])
    m.nodes[-1].output[0] = m.outputs[0] = "y"
    program = m.load(tmp_path, "cpu")
    call("export", tmp_path / "model.onnx", "-o", tmp_path / "export")
    folder = build_example(tmp_path / "export", tmp_path / "empty", "clang", "-O1")
    for n in 2, 5:
        feeds = m.feeds(n=n)
        assert run_example(folder, feeds, ["y"], f"n={n}")["y"] == program.run(feeds)["y"].tobytes()


@pytest.mark.parametrize("dtype", [np.int32, F32])
def test_a_condition_on_an_extent_that_the_body_reads(tmp_path, dtype):
    m = Model(21)

    def shorten(g, number, goes_on, x):
        length = g.node("CastLike", g.node("Size", x), dtype(0))
        return [g.node("Greater", length, dtype(2)), g.node("Slice", x, ints(1), ints(INT64_MAX))]

    body = m.subgraph(shorten, NUMBER, FLAG, (F32, "k"))
    m.case("Loop", np.int64(9), np.array(True), m.input("n"), body=body)
    m.compare(tmp_path, "reference", [{"n": 5}, {"n": 1}, {"n": 20}])


def test_a_number_and_a_condition_that_are_declared_with_an_axis(tmp_path):
    m = Model(21)
    body = m.subgraph(
        lambda g, number, goes_on, x: [
            goes_on,
            g.node("Concat", x, number, axis=0),
            number,
            goes_on,
        ],
        (np.int64, 1),
        (np.bool_, 1),
        (np.int64, "k"),
    )
    m.case("Loop", ints(3), np.array([True]), m.input(2, dtype=np.int64), body=body, results=3)
    m.compare(tmp_path, "reference")
