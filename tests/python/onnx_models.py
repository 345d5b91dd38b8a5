"""Builds ONNX models that hold many cases each, and compares frit with ONNX Runtime on them."""

import numpy as np
import onnx
import onnxruntime
import pytest
from command import call
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import frit

INT64_MAX = 2**63 - 1
INT64_MIN = -(2**63)

on_each_device = pytest.mark.parametrize("device", ["reference", "cpu"])


def ints(*items):
    return np.array(items, np.int64)


class Model:
    """Values are names. An array given as an input of a node becomes an initializer."""

    def __init__(self, opset=23, prefix=""):
        self.opset, self.prefix = opset, prefix
        self.functions, self.inner_count = [], 0
        self.nodes, self.initializers, self.inputs, self.outputs = [], [], [], []
        self.makers = {}
        self.random = np.random.default_rng(0)

    def normal(self, *shape, dtype=np.float32):
        drawn = self.random.standard_normal(shape)
        if np.issubdtype(dtype, np.integer):
            return np.array(drawn * 20, np.int64).astype(dtype)
        return np.array(drawn > 0 if dtype == np.bool_ else drawn, dtype)

    def made(self, dtype, shape, maker):
        """An input that `maker` gives, from the sizes of the symbols."""
        name = f"{self.prefix}x{len(self.inputs)}"
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, element_type, shape))
        self.makers[name] = maker
        return name

    def input(self, *shape, dtype=np.float32):
        """A random input, whose extents may be symbols."""
        return self.made(
            dtype, shape, lambda sizes: self.normal(*(sizes.get(e, e) for e in shape), dtype=dtype)
        )

    def given(self, values, dtype=np.float32):
        """An input that always has these values."""
        array = np.array(values, dtype)
        return self.made(dtype, array.shape, lambda sizes: array)

    def varied(self, key, *shape, dtype=np.int64):
        """An input whose values each run gives among its sizes."""
        return self.made(dtype, shape, lambda sizes: np.array(sizes[key], dtype))

    def constant(self, array):
        name = f"{self.prefix}c{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def node(self, op, *inputs, results=1, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        outputs = [f"{self.prefix}{op}_{len(self.nodes)}_{i}" for i in range(results)]
        self.nodes.append(helper.make_node(op, names, outputs, **attributes))
        return outputs[0] if results == 1 else outputs

    def case(self, op, *inputs, **attributes):
        """A node whose results are outputs of the model."""
        results = self.node(op, *inputs, **attributes)
        self.outputs += self.nodes[-1].output
        return results

    def extent(self, value, axis):
        """One extent of a value as an int64[1], in the way that PyTorch exports it."""
        scalar = self.node("Gather", self.node("Shape", value), np.int64(axis))
        return self.node("Reshape", scalar, ints(1))

    def list(self, *parts):
        parts = [part if isinstance(part, str) else ints(part) for part in parts]
        return self.node("Concat", *parts, axis=0)

    def subgraph(self, build, *types):
        """The graph of the values that build(inner, *inputs) returns. Each input's type is given as
        (dtype, *shape)."""
        self.inner_count += 1
        inner = Model(self.opset, f"{self.prefix}g{self.inner_count}_")
        inner.random = self.random
        inputs = [inner.input(*shape, dtype=dtype) for dtype, *shape in types]
        for value in build(inner, *inputs):
            inner.case("Identity", value)
        return inner.graph()

    def graph(self):
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
        return helper.make_graph(self.nodes, "cases", self.inputs, outputs, self.initializers)

    def proto(self):
        versions = {each.domain: 1 for each in self.nodes + self.functions} | {"": self.opset}
        opsets = [helper.make_opsetid(*entry) for entry in versions.items()]
        return helper.make_model(
            self.graph(), opset_imports=opsets, functions=self.functions, ir_version=10
        )

    def feeds(self, **sizes):
        return {name: make(sizes) for name, make in self.makers.items()}

    def load(self, folder, device="reference"):
        onnx.save(self.proto(), folder / "model.onnx")
        return frit.load(folder / "model.onnx", device=device)

    def compare(self, folder, device, sizes=({},), atol=1e-6):
        """Runs one compilation at each of `sizes`. The tolerances allow for the roundings of both
        sides: a few in each element, and with a larger `atol`, those of a sum's terms."""
        program = self.load(folder, device)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(self.proto().SerializeToString(), options)
        for each in sizes:
            feeds = self.feeds(**each)
            got = program.run(feeds)
            assert list(got) == self.outputs
            for name, wanted in zip(self.outputs, session.run(None, feeds), strict=True):
                assert_same(got[name], wanted, f"{name} at {each}", rtol=1e-5, atol=atol)
        return program

    def compare_with_reference(self, folder, device, sizes=({},), rtol=1e-5, atol=1e-6):
        """For what ONNX Runtime lacks: against the onnx package's evaluator."""
        program, reference = self.load(folder, device), ReferenceEvaluator(self.proto())
        for each in sizes:
            feeds = self.feeds(**each)
            pairs = zip(program.run(feeds).items(), reference.run(None, feeds), strict=True)
            for (name, got), wanted in pairs:
                assert_same(got, wanted, f"{name} at {each}", rtol, atol)

    def plan(self, folder):
        onnx.save(self.proto(), folder / "model.onnx")
        return call("show", folder / "model.onnx", "--stage", "plan").stdout


def assert_same(got, wanted, label, rtol=0, atol=0):
    wanted = np.asarray(wanted)
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), label
    if wanted.dtype.type.__module__ == "ml_dtypes":  # which NumPy's comparisons do not know
        got, wanted = got.astype(np.float32), wanted.astype(np.float32)
    if np.issubdtype(wanted.dtype, np.floating):
        np.testing.assert_allclose(got, wanted, rtol=rtol, atol=atol, err_msg=label)
    else:
        np.testing.assert_array_equal(got, wanted, err_msg=label)
