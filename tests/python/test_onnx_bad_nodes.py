"""Every operator, with one thing at a time made wrong: the model loads, or is refused by name."""

import copy

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_models import INT64_MAX, INT64_MIN
from onnx_suite import expected_refusals, node_cases

import frit

EXTREMES = [0, -1, 2**31, 2**47, INT64_MAX, INT64_MIN]


def samples():
    """For each attribute and input of each operator, the first of ONNX's cases that has it."""
    seen, refused = set(), expected_refusals()
    for case in node_cases():
        node, *others = case.model.graph.node
        parts = [*(each.name for each in node.attribute), *range(len(node.input))]
        new = {(node.op_type, part) for part in parts} - seen
        if new and not others and case.name not in refused:
            seen |= new
            yield case


def extreme_attributes(case):
    for index, attribute in enumerate(case.model.graph.node[0].attribute):
        for extreme in EXTREMES if attribute.type in (attribute.INT, attribute.INTS) else []:
            model = copy.deepcopy(case.model)
            changed = model.graph.node[0].attribute[index]
            changed.i, changed.ints[:] = extreme, [extreme] * len(attribute.ints)
            yield model
        model = copy.deepcopy(case.model)
        del model.graph.node[0].attribute[index]
        yield model


def extreme_constants(case):
    fixed = case.with_constants()
    for index, tensor in enumerate(fixed.model.graph.initializer if fixed else []):
        for extreme in EXTREMES if tensor.data_type == onnx.TensorProto.INT64 else []:
            model = copy.deepcopy(fixed.model)
            array = np.full(tensor.dims, extreme, np.int64)
            model.graph.initializer[index].CopyFrom(numpy_helper.from_array(array, tensor.name))
            yield model


def other_shapes(case):
    for index, port in enumerate(case.model.graph.input):
        rank = len(port.type.tensor_type.shape.dim)
        for shape in [], [3], [0] * rank, [2**40] * rank, [1] * (rank + 1), [1] * 16:
            model = copy.deepcopy(case.model)
            extents = model.graph.input[index].type.tensor_type.shape.dim
            del extents[:]
            extents.extend(onnx.TensorShapeProto.Dimension(dim_value=size) for size in shape)
            yield model


def missing_inputs(case):
    for index in range(len(case.model.graph.node[0].input)):
        model = copy.deepcopy(case.model)
        model.graph.node[0].input[index] = ""
        yield model


@pytest.mark.parametrize(
    "variants", [extreme_attributes, extreme_constants, other_shapes, missing_inputs]
)
def test_bad_nodes_are_refused_by_name(variants):
    messages = []
    for case in samples():
        for model in variants(case):
            try:
                frit.load(model.SerializeToString(), device="reference")
            except (ValueError, NotImplementedError) as error:
                messages.append(f"{case.name}: {error}")
    assert len(messages) > 100
    places = (": node ", ": input ", ": output ")
    assert [text for text in messages if not any(place in text for place in places)] == []
