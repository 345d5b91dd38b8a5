"""Subgraphs, and the functions that a model defines."""

import re

import numpy as np
import pytest
from onnx import AttributeProto, helper, numpy_helper
from onnx_models import Model, assert_same, ints


def function(m, name, inputs, outputs, nodes, opset=23, **more):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    m.functions.append(helper.make_function("local", name, inputs, outputs, nodes, opsets, **more))


def referring(op, inputs, outputs, kind=AttributeProto.FLOAT, domain="", **references):
    node = helper.make_node(op, inputs, outputs, domain=domain)
    for name, reference in references.items():
        node.attribute.add(name=name, ref_attr_name=reference, type=kind)
    return node


def call(name, inputs, outputs):
    return helper.make_node(name, inputs, outputs, domain="local")


def refused(m, folder, error, message):
    with pytest.raises(error, match=re.escape(message)):
        m.load(folder)


def test_attributes_defaults_and_inputs_left_out(tmp_path):
    m = Model()
    leaky = [referring("LeakyRelu", ["a"], ["b"], alpha="slope")]
    function(m, "Plain", ["a"], ["b"], leaky, attributes=["slope"])
    function(m, "Half", ["a"], ["b"], leaky, attribute_protos=[helper.make_attribute("slope", 0.5)])
    passing = [referring("Half", ["a"], ["b"], domain="local", slope="outer")]
    function(m, "Passing", ["a"], ["b"], passing, attributes=["outer"])
    clip = [helper.make_node("Clip", ["a", "low", "high"], ["b"])]
    function(m, "Bound", ["a", "low", "high"], ["b"], clip)
    x = m.given([-8, 8])
    m.case("Plain", x, domain="local")
    m.case("Plain", x, domain="local", slope=0.25)
    m.case("Half", x, domain="local")
    m.case("Passing", x, domain="local")
    m.case("Passing", x, domain="local", outer=2.0)
    m.case("Bound", x, np.float32(-1), domain="local")
    m.case("Bound", x, "", np.float32(1), domain="local")
    wanted = [[-0.08, 8], [-2, 8], [-4, 8], [-4, 8], [-16, 8], [-1, 8], [-8, 1]]
    assert_same(np.stack([*m.load(tmp_path).run(m.feeds()).values()]), np.float32(wanted), "all")


def test_overloads_and_a_function_s_own_opset(tmp_path):
    m = Model()
    function(m, "F", ["a"], ["b"], [helper.make_node("Neg", ["a"], ["b"])])
    old = [helper.make_node("ReduceSum", ["a"], ["b"], axes=[0])]
    function(m, "F", ["a"], ["b"], old, opset=11, overload="sum")
    x = m.given([1, 2])
    m.case("F", x, domain="local")
    m.case("F", x, domain="local", overload="sum")
    assert [y.tolist() for y in m.load(tmp_path).run(m.feeds()).values()] == [[-1, -2], [3]]


def test_constants_of_one_name_in_several_scopes(tmp_path):
    m = Model()
    x = m.case("Add", m.input(40), m.normal(40))
    add = helper.make_node("Add", ["a", "c0"], ["b"])
    fixed = helper.make_node("Constant", [], ["c0"], value=numpy_helper.from_array(m.normal(40)))
    function(m, "Fixed", ["a"], ["b"], [fixed, add])
    given = referring("Constant", [], ["c0"], AttributeProto.TENSOR, value="bias")
    function(m, "Given", ["a"], ["b"], [given, add], attributes=["bias"])
    for _ in range(2):
        x = m.case("Fixed", x, domain="local")
        x = m.case("Given", x, domain="local", bias=numpy_helper.from_array(m.normal(40)))
    m.compare(tmp_path, "reference")


def test_only_the_branch_that_shapes_choose_is_built(tmp_path):
    m = Model()
    large = m.normal(20_000)
    for x in m.input("n", 1), m.input("n", 3):
        is_one = m.node("Equal", m.extent(x, 1), ints(1))
        squeezed = m.subgraph(lambda g, x=x: [g.node("Squeeze", x, ints(1)), g.node("Neg", large)])
        summed = m.subgraph(
            lambda g, x=x: [g.node("ReduceSum", x, ints(1), keepdims=0), g.node("Abs", large)]
        )
        m.case("If", is_one, then_branch=squeezed, else_branch=summed, results=2)
    # ONNX Runtime refuses the branch that is not taken.
    feeds = m.feeds(n=2)
    wanted = [feeds["x0"][:, 0], -large, feeds["x1"].sum(1), abs(large)]
    for got, each in zip(m.load(tmp_path).run(feeds).values(), wanted, strict=True):
        assert_same(got, each, "If", rtol=1e-6)


def branching(build):
    m = Model()
    x = m.given([1, 2])
    taken, other = m.subgraph(lambda g: [x]), m.subgraph(build)
    m.case("If", np.bool_(True), then_branch=taken, else_branch=other, name="choice")
    return m


def test_a_subgraph_waits_for_the_outer_values_that_it_uses(tmp_path):
    m = Model()
    negated = m.node("Neg", m.given([1, 2]))
    branch = m.subgraph(lambda g: [negated])
    m.case("If", np.bool_(True), then_branch=branch, else_branch=branch)
    m.nodes.reverse()
    assert [y.tolist() for y in m.load(tmp_path).run(m.feeds()).values()] == [[-1, -2]]


def test_broken_subgraphs(tmp_path):
    refused(branching(lambda g: ["ghost"]), tmp_path, ValueError, 'defines the value "ghost"')
    refused(branching(lambda g: ["If_0_0"]), tmp_path, ValueError, 'through the value "If_0_0"')
    refused(
        branching(lambda g: [g.node("Neg", "g2_Neg_0_0", name="n")]),
        tmp_path,
        ValueError,
        'node "n" (Neg) within node "choice" (If): the graph has a cycle',
    )
    refused(
        branching(lambda g: [g.node("Novel", name="n")]),
        tmp_path,
        NotImplementedError,
        'Novel of "ai.onnx", at node "n" (Novel) within node "choice" (If)',
    )


def chain_of_functions(count, calls, last):
    m = Model()
    for i in range(count):
        nodes = [call(f"F{i + 1}", [f"v{j}"], [f"v{j + 1}"]) for j in range(calls)]
        function(m, f"F{i}", ["v0"], [f"v{calls}"], nodes)
    function(m, f"F{count}", ["a"], ["b"], [last])
    m.case("F0", m.given([1, 2]), domain="local")
    return m


def test_functions_without_end(tmp_path):
    neg = helper.make_node("Neg", ["a"], ["b"])
    m = chain_of_functions(23, 1, neg)
    assert [y.tolist() for y in m.load(tmp_path).run(m.feeds()).values()] == [[-1, -2]]
    refused(chain_of_functions(24, 1, neg), tmp_path, NotImplementedError, "more than 24 deep")
    refused(chain_of_functions(20, 10, neg), tmp_path, NotImplementedError, "than 1048576 nodes")
    circle = chain_of_functions(2, 1, call("F1", ["a"], ["b"]))
    refused(circle, tmp_path, ValueError, 'the function F1 of "local" calls itself')
    peeking = chain_of_functions(1, 1, helper.make_node("Neg", ["x0"], ["b"]))
    refused(peeking, tmp_path, ValueError, 'defines the value "x0"')


def test_an_output_that_is_an_input_left_out(tmp_path):
    m = Model()
    function(m, "Pass", ["a", "b"], ["c", "b"], [helper.make_node("Neg", ["a"], ["c"])])
    m.case("Pass", m.input(2), domain="local", results=2)
    refused(m, tmp_path, ValueError, "output 1 is an input of its function that it does not give")
