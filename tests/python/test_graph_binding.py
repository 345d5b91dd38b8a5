"""The private binding by which the package's front ends build and run graphs."""

import numpy as np
import pytest

from frit._native import Graph


def memory(array, strided=True):
    strides = tuple(stride // array.itemsize for stride in array.strides) if strided else None
    return "f32", array.shape, strides, array.ctypes.data


def run(graph, inputs, shapes):
    outputs = [np.empty(shape, np.float32) for shape in shapes]
    graph.compile("reference", False, 0, False).execute(
        [memory(x) for x in inputs], [memory(y) for y in outputs], 0
    )
    return outputs


def numbers(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def test_a_graph_runs_on_strided_memory_and_keeps_its_weights():
    graph, w = Graph(), numbers(3, 4)
    x, expected = numbers(3, 10).T[::-2], numbers(3, 10).T[::-2] @ w
    graph.set_weights({"w": memory(w, strided=False)})
    weight = graph.apply("weight", (), "name=w dtype=f32 shape=[3,4]")
    operands = graph.input("x", "f32[n,3]"), *weight
    (y,) = graph.apply("matmul", operands, "")
    assert (y.dtype, y.shape) == ("f32", ("n", 4))
    graph.output("y", y)
    w[...] = 0
    columns = np.empty((4, 5), np.float32)
    graph.compile("reference", False, 0, False).execute([memory(x)], [memory(columns.T)], 1)
    np.testing.assert_allclose(columns.T, expected, rtol=1e-5)
    assert "dot" in graph.show("decomposed")


def test_the_halves_of_a_derivative_meet_by_name():
    joint, x, cotangent = Graph(), numbers(6), numbers(2, 6)[1]
    value = joint.input("x", "f32[6]")
    y = joint.apply("tanh", (value,), "")
    joint.output("y", y[0])
    joint.output("slope", *joint.vjp(y, (value,), joint.apply("exogenous_like", y, "")))
    forward, backward = joint.halves()
    known = dict(zip(forward.output_names, run(forward, [x], [6]), strict=True))
    known.update(x=x, cotangent0=cotangent)
    (slope,) = run(backward, [known[name] for name in backward.input_names], [6])
    np.testing.assert_allclose(slope, cotangent / np.cosh(x) ** 2, rtol=1e-5)


def test_an_error_names_its_origin_and_sticks():
    graph = Graph()
    operands = graph.input("a", "f32[2]"), graph.input("b", "f32[3]")
    graph.set_origin("model.py:7")
    for op in "add", "concat":
        with pytest.raises(ValueError, match=r"model\.py:7: add"):
            graph.apply(op, operands, "")


def test_wrong_arguments_are_refused():
    graph = Graph()
    x = graph.input("x", "f32[2]")
    graph.output("y", x)
    with pytest.raises(TypeError, match="expected a Value, not int"):
        graph.apply("neg", (1,), "")
    with pytest.raises(ValueError, match="another graph"):
        Graph().apply("neg", (x,), "")
    with pytest.raises(ValueError, match=r"must be f32\[2\], not f32\[3\]"):
        run(graph, [numbers(3)], [2])
