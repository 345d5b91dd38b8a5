"""The onnx package's own node cases: each gives the right values, or meets a stated limit."""

import os
import re
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import compose, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnx_models import assert_same

import frit

# ONNX Runtime's values are expected of these cases, instead of their own. The first divides by the
# overhang that ceil_mode adds, as if it were padding. The others spell out Log(ReduceSum(Exp(x))),
# yet expect digits that the sum has rounded away.
DISPUTED = re.compile(
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    r"|test_logsoftmax_small_log_probability_float(32|64)_.*_expanded.*"
)

# These too expect the digits of the whole function from its steps in float16. ONNX Runtime skips
# the roundings between such steps, so the values are those of the onnx package's evaluator.
IN_STEPS = re.compile(
    r"test_logsoftmax_small_log_probability_float16_.*_expanded.*"
    r"|test_attention_4d_causal_fp16_expanded"
)

# Cast leaves a float outside an integer's range undefined, and these expect whatever ml_dtypes
# gives. ONNX's page on 4-bit integers has them truncated.
OUT_OF_RANGE = re.compile(r"test_cast(like)?_FLOAT(16)?_to_U?INT[24].*")


class Softmax(OpRun):
    """For that evaluator, whose own would round several times."""

    def _run(self, x, axis):
        powers = np.exp(x.astype(np.float64))
        return ((powers / powers.sum(axis, keepdims=True)).astype(x.dtype),)


STATED_LIMITS = re.compile(
    r"unsupported operators?:|opset \d+ is outside|the element type \w+ is not supported"
    r"|only dense tensors|training mode|mode=\"(reflect|edge|wrap)\"|\(MaxPool.*output 1"
    r"|reduction=\"mean\"|tf_crop_and_resize|keep_aspect_ratio_policy"
)


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    feeds: dict
    wanted: list
    rtol: float
    atol: float

    def check(self, got):
        for actual, wanted in zip(got, self.wanted, strict=True):
            rtol = self.rtol
            if actual.dtype.name == "bfloat16":  # as the onnx package's runner compares them
                rtol = max(rtol, 2**-6)
            assert_same(actual, wanted, self.name, rtol, self.atol)


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def make_constant(case, name):
    array = np.asarray(case.feeds.pop(name))
    case.model.graph.initializer.append(numpy_helper.from_array(array, name))


def load(case, path):
    """The cases give shapes and axes as inputs. Those that frit asks for become initializers."""
    while True:
        path.write_bytes(case.model.SerializeToString())
        try:
            return frit.load(path, device="reference")
        except NotImplementedError as refusal:
            needed = re.search(r'depends on the data of the input "(.*)"', str(refusal))
            if not needed:
                raise
            make_constant(case, needed[1])


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """The cases that load, with their programs; and the refusals of the others, by name."""
    path = tmp_path_factory.mktemp("cases") / "model.onnx"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cases overflow on purpose
        collected = collect_testcases(None)
    loaded, refused = [], {}
    for each in collected:
        inputs, outputs = ([as_array(value) for value in side] for side in each.data_sets[0])
        names = [port.name for port in each.model.graph.input]
        feeds = dict(zip(names, inputs, strict=True))
        case = Case(each.name, each.model, feeds, outputs, each.rtol, each.atol)
        try:
            loaded.append((case, load(case, path)))
        except NotImplementedError as refusal:
            refused[case.name] = str(refusal)
    for case, _ in loaded:
        if DISPUTED.fullmatch(case.name):
            session = onnxruntime.InferenceSession(case.model.SerializeToString())
            case.wanted = session.run(None, case.feeds)
        if IN_STEPS.fullmatch(case.name):
            case.wanted = ReferenceEvaluator(case.model, new_ops=[Softmax]).run(None, case.feeds)
        if OUT_OF_RANGE.fullmatch(case.name):
            case.wanted = [case.feeds["input"].astype(np.int8).astype(case.wanted[0].dtype)]
    return loaded, refused


def test_cases_on_the_evaluator(outcomes):
    for case, program in outcomes[0]:
        case.check(program.run(case.feeds).values())


def test_refusals_are_of_stated_limits(outcomes):
    assert {n: why for n, why in outcomes[1].items() if not STATED_LIMITS.search(why)} == {}


def test_the_manual_lists_the_operators_that_are_read(outcomes):
    manual = (Path(__file__).parents[2] / "docs" / "onnx.md").read_text()
    table = manual.split("## Operators")[1].split("\n## ")[0]
    listed = set(re.findall(r"`([A-Z]\w+)`", table))
    assert listed == {node.op_type for case, _ in outcomes[0] for node in case.model.graph.node}


def merge(cases, opset):
    whole, feeds = onnx.GraphProto(name="merged"), {}
    for case in cases:
        prefix = f"{case.name}/"
        whole.MergeFrom(compose.add_prefix_graph(case.model.graph, prefix))
        feeds |= {prefix + name: array for name, array in case.feeds.items()}
    return helper.make_model(whole, opset_imports=[helper.make_opsetid("", opset)]), feeds


def test_cases_compiled(outcomes, tmp_path):
    """The cases of one opset are compiled as one model. All of them with FRIT_TEST_FULL."""
    by_opset = defaultdict(list)
    for case, _ in outcomes[0][:: 1 if os.environ.get("FRIT_TEST_FULL") else 6]:
        (opset,) = (entry.version for entry in case.model.opset_import if not entry.domain)
        by_opset[opset].append(case)
    for opset, cases in by_opset.items():
        model, feeds = merge(cases, opset)
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        got = frit.load(tmp_path / "model.onnx").run(feeds)
        for case in cases:
            case.check(got[f"{case.name}/{port.name}"] for port in case.model.graph.output)
