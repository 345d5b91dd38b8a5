"""Models from NNSmith, run by frit beside ONNX Runtime and ONNX's reference.

A result must be that of one of the two. Where it is not, a difference in rounding may have passed
through a comparison or a `floor`: each node is then judged alone, on frit's operands.
"""

import argparse
import collections
import io
import logging
import math
import random
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from nnsmith.abstract.dtype import DType
from nnsmith.graph_gen import model_gen
from nnsmith.materialize import Model
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnx.reference.ops import op_resize

import frit

DTYPES = [DType.float32] * 3 + [DType.float64, DType.int32, DType.int64, DType.uint8, DType.bool]
TOLERANCES = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-9}


def generate(seed):
    random.seed(seed)
    torch.manual_seed(seed)
    kind = Model.init("onnx", backend_target="cpu")
    made = model_gen(
        opset=kind.operators(),
        method="concolic",
        seed=seed,
        max_nodes=random.randint(3, 12),
        max_elem_per_tensor=1 << 13,
        dtype_choices=[random.choice(DTYPES), DType.float32, DType.bool, DType.int64],
    )
    network = kind.from_gir(made.make_concrete()).torch_model.eval()
    feeds = {
        name: (4 * torch.randn(like.shape)).to(like.dtype.torch())
        for name, like in network.input_like.items()
    }
    file = io.BytesIO()
    torch.onnx.export(
        network,
        tuple(feeds.values()),
        file,
        input_names=list(feeds),
        opset_version=random.randint(14, 20),
        do_constant_folding=False,
        dynamo=False,
    )
    model = onnx.load_from_string(file.getvalue())
    return model, {each.name: feeds[each.name].numpy() for each in model.graph.input}


def by_runtime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


class Erf(OpRun):
    """The reference's own rounds float64 to float32."""

    def _run(self, x):
        return (np.vectorize(math.erf, [x.dtype])(x),)


class Resize(op_resize.Resize):
    """The reference's own finds cubic weights in the float32 of their coefficient."""

    def _run(self, *operands, cubic_coeff_a, **attributes):
        return super()._run(*operands, cubic_coeff_a=float(cubic_coeff_a), **attributes)


def by_reference(model, feeds):
    return ReferenceEvaluator(model, new_ops=[Erf, Resize]).run(None, feeds)


def is_close(got, wanted):
    wanted = np.asarray(wanted)
    if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
        return False
    tolerance = TOLERANCES.get(got.dtype.name)
    if not tolerance:
        return np.array_equal(got, wanted)
    scale = np.abs(wanted[np.isfinite(wanted)]).mean() if np.isfinite(wanted).any() else 0
    return np.allclose(got, wanted, rtol=tolerance, atol=tolerance * scale, equal_nan=True)


def agrees(model, feeds, results):
    """None if neither judge can run it."""
    verdict = None
    for judge in (by_runtime, by_reference):
        try:
            wanted = judge(model, feeds)
        except Exception:
            continue
        if verdict := all(map(is_close, results, wanted)):
            break
    return verdict


def with_graph(model, nodes, inputs, outputs, initializers=()):
    graph = helper.make_graph(
        nodes, "part", inputs, map(helper.make_empty_tensor_value_info, outputs), initializers
    )
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def where_defined(node, values):
    """Its operands and results, without what ONNX leaves open: the Cast of a float that does not
    fit, and which windows a NaN spoils. On the second, the judges differ from each other too."""
    given = {name: values[name] for name in node.input if name}
    results = [values[name] for name in node.output]
    if node.op_type == "Cast" and results[0].dtype.kind in "iu":
        (name, x), limits = *given.items(), np.iinfo(results[0].dtype)
        fits = (x.dtype.kind != "f") | (x > limits.min - 1) & (x < limits.max + 1)
        return {name: np.where(fits, x, 0)}, [np.where(fits, results[0], 0)]
    if node.op_type in ("MaxPool", "Resize") and np.isnan(given[node.input[0]]).any():
        return given, []
    if node.op_type == "Gelu":  # below this, 1 + erf cancels, and only an erf's last bits are left
        is_telling = given[node.input[0]] > -3
        return {node.input[0]: np.where(is_telling, *given.values(), 0)}, [
            np.where(is_telling, *results, 0)
        ]
    return given, results


def first_wrong_node(model, feeds, results):
    graph = model.graph
    names = [name for node in graph.node for name in node.output]
    opened = with_graph(model, graph.node, graph.input, names, graph.initializer)
    values = feeds | {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    values |= frit.load(opened.SerializeToString()).run(feeds)
    for node in graph.node:
        given, got = where_defined(node, values)
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in given.items()
        ]
        alone = with_graph(model, [node], inputs, node.output)
        if agrees(alone, given, got) is False:
            return node.op_type
    is_same = all(is_close(x, values[name]) for name, x in results.items())
    return None if is_same else "the fused whole"


def outcome_of(model, feeds):
    try:
        results = frit.load(model.SerializeToString()).run(feeds)
    except Exception as error:
        runs = agrees(model, feeds, []) is not None
        return f"FAILED: {error}" if runs else "no judge runs it"
    verdict = agrees(model, feeds, list(results.values()))
    if verdict is not False:
        return "agrees" if verdict else "no judge runs it"
    wrong = first_wrong_node(model, feeds, results)
    return f"FAILED: {wrong} differs" if wrong else "agrees node by node"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=1000)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    torch.set_num_threads(1)
    tally = collections.Counter()
    for seed in range(asked.seed, asked.seed + asked.count):
        try:
            model, feeds = generate(seed)
        except Exception:
            tally["not generated"] += 1
            continue
        outcome = outcome_of(model, feeds)
        tally[outcome.split(":")[0]] += 1
        if outcome.startswith("FAILED"):
            path = Path(tempfile.gettempdir(), f"frit-generated-{seed}.onnx")
            onnx.save(model, path)
            np.savez(path.with_suffix(".npz"), **feeds)
            print(path, outcome, flush=True)
    print(dict(tally))
    raise SystemExit(tally["FAILED"] > 0 or not tally["agrees"])


if __name__ == "__main__":
    main()
