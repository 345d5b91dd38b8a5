"""Weights stay in their files until they are needed, and leave memory once they are packed."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from command import call, refusal
from onnx import TensorProto, helper, numpy_helper

import frit

PLACES = ["inside", "beside", "misaligned"]


def save(path, nodes, weights, place, width):
    ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [3, width]) for name in "xy"]
    tensors = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    if place != "inside":
        with open(path.with_suffix(".data"), "wb") as data:
            data.write(b"!" if place == "misaligned" else b"")
            for tensor in tensors:
                onnx.external_data_helper.set_external_data(
                    tensor, path.with_suffix(".data").name, data.tell(), len(tensor.raw_data)
                )
                data.write(tensor.raw_data)
                tensor.ClearField("raw_data")
    graph = helper.make_graph(nodes, "g", ports[:1], ports[1:], tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    path.write_bytes(model.SerializeToString())
    return path


def mixed(folder, place):
    """`once` is packed by one step, `twice` by two, and `tied` is also read by every run."""
    random = np.random.default_rng(0)
    weights = {
        name: random.integers(-1, 2, (131, 131)).astype("f4") for name in ("once", "twice", "tied")
    }
    weights["mask"] = random.integers(0, 2, 1 << 16).astype(bool)
    x = random.integers(-1, 2, (3, 131)).astype("f4")
    nodes = [
        helper.make_node("MatMul", ["x", "once"], ["a"]),
        helper.make_node("MatMul", ["x", "twice"], ["b"]),
        helper.make_node("Gemm", ["a", "twice", "b"], ["c"], transB=1),
        helper.make_node("MatMul", ["c", "tied"], ["d"]),
        helper.make_node("ArgMax", ["x"], ["at"], axis=1, keepdims=0),
        helper.make_node("Gather", ["tied", "at"], ["rows"]),
        helper.make_node("ArgMin", ["x"], ["low"], axis=1),
        helper.make_node("Gather", ["mask", "low"], ["keep"]),
        helper.make_node("Add", ["d", "rows"], ["sum"]),
        helper.make_node("Where", ["keep", "sum", "d"], ["y"]),
    ]
    once, twice, tied, mask = weights.values()
    d = (x @ once @ twice.T + x @ twice) @ tied
    y = np.where(mask[x.argmin(1)][:, None], d + tied[x.argmax(1)], d)
    return save(folder / "m.onnx", nodes, weights, place, 131), x, y


@pytest.mark.parametrize("place", PLACES)
def test_every_reader_finds_the_data(tmp_path, place):
    path, x, y = mixed(tmp_path, place)
    call("convert", path, "-o", tmp_path / "m.safetensors")
    for model, device in [(path, "cpu"), (path, "reference"), (tmp_path / "m.safetensors", "cpu")]:
        np.testing.assert_array_equal(frit.load(model, device=device).run({"x": x})["y"], y)
    assert "agrees" in call("check", path).stdout  # the evaluator reads them after packing


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_a_program_outlives_the_contents_of_a_model_in_one_file(tmp_path, device):
    path, x, y = mixed(tmp_path, "inside")
    program = frit.load(path, device=device)
    path.write_bytes(b"")
    np.testing.assert_array_equal(program.run({"x": x})["y"], y)


def test_a_model_cut_inside_its_data_is_refused(tmp_path):
    path, _, _ = mixed(tmp_path, "inside")
    path.write_bytes(path.read_bytes()[:100_000])
    assert "not a whole ONNX model" in refusal("show", path)


GROWTH = """
import sys, frit, numpy
def peak():
    return next(1024 * int(s.split()[1]) for s in open("/proc/self/status") if "VmHWM" in s)
before = peak()
frit.load(sys.argv[1], threads=2).run({"x": numpy.ones((3, 1024), "f4")})
print(peak() - before)
"""


@pytest.mark.parametrize("place", PLACES)
def test_weights_are_not_held_twice(tmp_path, place):
    weights = {f"w{i}": np.full((1024, 1024), i, "f4") for i in range(24)}
    names = ["x", *(f"h{i}" for i in range(23)), "y"]
    nodes = [helper.make_node("MatMul", [names[i], f"w{i}"], [names[i + 1]]) for i in range(24)]
    path = save(tmp_path / "m.onnx", nodes, weights, place, 1024)
    growth = int(subprocess.check_output([sys.executable, "-c", GROWTH, path]))
    assert growth <= 1.3 * sum(array.nbytes for array in weights.values())
