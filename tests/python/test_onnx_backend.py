"""frit.onnx_backend, and ONNX's backend suite on it: a case is right, or is listed as refused."""

import copy
import os
import re
import unittest
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import onnx.backend.test
import pytest
from onnx import helper
from onnx_models import Model
from onnx_suite import dispute_over, expected_refusals, model_cases, node_cases

import frit
from frit import onnx_backend

FULL = bool(os.environ.get("FRIT_TEST_FULL"))

# ---- The suite ----


@pytest.fixture(scope="module")
def accepted():
    """The cases that are not refused, each prepared for the evaluator."""
    pairs = ((case, case.prepare()) for case in node_cases() + model_cases())
    return [(case, prepared) for case, prepared in pairs if prepared]


@pytest.fixture(scope="module")
def accepted_with_constants():
    cases = filter(None, (case.with_constants() for case in node_cases()))
    pairs = [(case, case.prepare()) for case in cases]
    assert {case.name for case, prepared in pairs if not prepared} <= expected_refusals()
    return [(case, prepared) for case, prepared in pairs if prepared]


def test_the_refusals_are_those_listed(accepted):
    names = {case.name for case in node_cases() + model_cases()}
    assert names - {case.name for case, _ in accepted} == expected_refusals()


def test_cases_on_the_evaluator(accepted, accepted_with_constants):
    for case, prepared in accepted + accepted_with_constants:
        case.check(prepared.run(case.inputs))


def is_mergeable(case):
    ports = [*case.model.graph.input, *case.model.graph.output]
    return all(port.type.HasField("tensor_type") for port in ports) and not case.model.functions


def add_prefix(graph, prefix):
    """To every name. onnx.compose leaves out those that a subgraph takes from outside."""
    for named in [*graph.input, *graph.output, *graph.initializer]:
        named.name = prefix + named.name
    for node in graph.node:
        for names in node.input, node.output:
            names[:] = [name and prefix + name for name in names]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                add_prefix(attribute.g, prefix)
    return graph


def check_as_one_model(cases):
    whole = onnx.GraphProto(name="merged")
    for index, case in enumerate(cases):
        whole.MergeFrom(add_prefix(copy.deepcopy(case.model.graph), f"{index}/"))
    model = helper.make_model(whole, opset_imports=cases[0].model.opset_import)
    got = iter(onnx_backend.run_model(model, [x for case in cases for x in case.inputs]))
    for case in cases:
        case.check([next(got) for _ in case.wanted])


def test_cases_compiled(accepted, accepted_with_constants):
    """The cases of one opset are compiled as one model. All of them with FRIT_TEST_FULL."""
    groups = defaultdict(list)
    for case, _ in (accepted + accepted_with_constants)[:: 1 if FULL else 12]:
        if is_mergeable(case):
            groups[str(case.model.opset_import)].append(case)
        else:
            case.check(case.prepare("CPU").run(case.inputs))
    for cases in groups.values():
        for start in range(0, len(cases), 200):
            check_as_one_model(cases[start : start + 200])


def test_cases_through_the_suites_own_runner(accepted):
    tests = onnx.backend.test.BackendTest(onnx_backend).tests
    names = [case.name for case, _ in accepted if not dispute_over(case.name)]
    chosen = [tests(f"{name}_cpu") for name in names[:: 10 if FULL else 200]]
    result = unittest.TestSuite(chosen).run(unittest.TestResult())
    assert (result.errors, result.failures, result.skipped) == ([], [], [])
    assert result.testsRun == len(chosen) > 0


def is_read(operator, domain):
    graph = helper.make_graph(
        [helper.make_node(operator, [], ["y"], domain=domain)],
        "probe",
        [],
        [helper.make_empty_tensor_value_info("y")],
    )
    opsets = {domain: 1, "": onnx.defs.onnx_opset_version()}
    opsets = [helper.make_opsetid(*entry) for entry in opsets.items()]
    try:
        onnx_backend.prepare(helper.make_model(graph, opset_imports=opsets), "reference")
    except (NotImplementedError, ValueError) as error:
        return "unsupported operator" not in str(error)
    return True


def test_the_manual_lists_the_operators_that_are_read():
    manual = (Path(__file__).parents[2] / "docs" / "onnx.md").read_text()
    table = manual.split("## Operators")[1].split("\n#")[0]
    listed = set(re.findall(r"`([A-Z]\w+)`", table))
    schemas = onnx.defs.get_all_schemas()
    read = {schema.name for schema in schemas if is_read(schema.name, schema.domain)}
    assert read <= listed
    assert [name for name in listed - read if not is_read(name, "com.microsoft")] == []


# ---- The interface ----


def difference():
    m = Model()
    m.case("Sub", m.input("n"), m.input("n"))
    m.outputs += ["x0", "Sub_0_0"]
    return m.proto()


def test_inputs_in_order_or_by_name():
    prepared = onnx_backend.prepare(difference(), threads=1)
    x, y = np.float32([5, 7]), np.float32([1, 2])
    for inputs in ([x, y], (x, y), {"x1": y, "x0": x}):
        got = prepared.run(inputs)
        assert [each.tolist() for each in got] == [[4, 5], [5, 7], [4, 5]]
        assert got["x0"].tolist() == [5, 7]
    with pytest.raises(ValueError, match=r"the inputs are \['x0', 'x1'\], but 1 were given"):
        prepared.run(x)


def test_one_node():
    x = np.float32([[-3, 4]])
    clip = helper.make_node("Clip", ["x", "", "top"], ["y"])
    assert onnx_backend.run_node(clip, [x, np.float32(1)], "reference").y.tolist() == [[-3, 1]]
    old = helper.make_node("Squeeze", ["x"], ["y"], axes=[0])
    assert onnx_backend.run_node(old, [x], "reference", opset_version=11).y.tolist() == [-3, 4]


def test_devices_and_compatibility():
    assert onnx_backend.supports_device("CPU")
    assert not onnx_backend.supports_device("CUDA")
    with pytest.raises(ValueError, match="not 'CUDA:1'"):
        onnx_backend.prepare(difference(), "CUDA:1")
    model = difference()
    assert onnx_backend.is_compatible(model)
    model.graph.node[0].op_type = "StringConcat"
    assert not onnx_backend.is_compatible(model)


def test_a_model_in_memory_is_not_needed_after_loading():
    m = Model()
    weight = m.normal(300, 300)
    m.case("Neg", weight)
    program = frit.load(m.proto().SerializeToString(), device="reference")
    litter = [bytes(weight.nbytes) for _ in range(8)]
    assert np.array_equal(program.run({})[m.outputs[0]], -weight), len(litter)
    with pytest.raises(ValueError, match="model is not a whole ONNX model"):
        frit.load(b"model.onnx")


def test_a_model_in_memory_has_no_external_data(tmp_path, monkeypatch):
    m = Model()
    m.case("Neg", m.normal(2000))
    monkeypatch.chdir(tmp_path)
    onnx.save(m.proto(), "model.onnx", save_as_external_data=True, location="data")
    with pytest.raises(OSError, match='the file "data", which only a model with a path can have'):
        frit.load(Path("model.onnx").read_bytes())
