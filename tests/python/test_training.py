"""An ONNX model trained through the C API, against gradient steps worked in NumPy."""

import os
from ctypes import c_int64

import c_api as c
import numpy as np
import onnx
import safetensors.numpy
from onnx_models import Model

import frit

RATE, MOMENTUM, STEPS = 0.125, 0.5, 4


def two_layers():
    """The biases are short and equal, and must still be two parameters. `scale` stays frozen."""
    model = Model()
    arrays = {"w1": model.normal(6, 3), "b1": np.zeros(3, np.float32), "scale": model.normal(3)}
    arrays |= {"w2": model.normal(3, 3), "b2": np.zeros(3, np.float32)}
    model.initializers += [onnx.numpy_helper.from_array(a, name) for name, a in arrays.items()]
    hidden = model.node("Tanh", model.node("Gemm", model.input("batch", 6), "w1", "b1"))
    model.case("Gemm", model.node("Mul", hidden, "scale"), "w2", "b2", transB=1)
    return model, arrays


def forward(w, x):
    hidden = np.tanh(x @ w["w1"] + w["b1"])
    return hidden, (hidden * w["scale"]) @ w["w2"].T + w["b2"]


def loss_and_gradients(w, x, target):
    hidden, y = forward(w, x)
    dy = 2 * (y - target) / y.size
    dz = (dy @ w["w2"]) * w["scale"] * (1 - hidden**2)
    gradients = {"w1": x.T @ dz, "b1": dz.sum(0), "w2": dy.T @ (hidden * w["scale"])}
    return np.mean((y - target) ** 2), gradients | {"b2": dy.sum(0)}


def momentum_step(model, names):
    g = c.graph_copy(model)
    error = c.op(g, b"sub", c.graph_output(g, 0), c.add_input(g, b"target", b"f32[batch,3]"))
    loss = c.op(g, b"mean", c.op(g, b"square", error))
    c.add_output(g, b"loss", loss)
    for name in names:
        w = c.add_weight(g, name, None)
        speed = c.weight_like(g, name + b".speed", w)
        kept = c.op(g, b"mul", speed, c.scalar(g, c.F32, MOMENTUM))
        speed = c.op(g, b"copy", c.op(g, b"add", kept, c.op(g, b"grad", loss, w)), speed)
        c.op(g, b"copy", c.op(g, b"sub", w, c.op(g, b"mul", speed, c.scalar(g, c.F32, RATE))), w)
    return g


def run_step(context, **feeds):
    for name, x in feeds.items():
        shape = (c_int64 * 2)(*x.shape)
        assert c.set_input(context, name.encode(), c.F32, 2, shape, None, x.ctypes.data) == 0
    assert c.run(context) == 0
    return c.output_data(context, 1)[0]


def test_a_loaded_model_is_trained_and_saved(tmp_path):
    model, first = two_layers()
    source, saved = tmp_path / "model.onnx", tmp_path / "trained.safetensors"
    onnx.save(model.proto(), source, save_as_external_data=True, location="data", size_threshold=0)
    data = (tmp_path / "data").read_bytes()
    graph = c.graph_load(os.fsencode(source))
    step = momentum_step(graph, [b"w1", b"b1", b"w2", b"b2"])
    program = c.compile_graph(step, None)
    assert program, c.graph_error(step)
    context = c.context_new(program)

    weights, speeds = {name: w.astype(np.float64) for name, w in first.items()}, {}
    for batch in range(5, 5 + STEPS):
        x, target = model.normal(batch, 6), model.normal(batch, 3)
        loss, gradients = loss_and_gradients(weights, x, target)
        np.testing.assert_allclose(run_step(context, x0=x, target=target), loss, rtol=1e-5)
        for name, gradient in gradients.items():
            speeds[name] = MOMENTUM * speeds.get(name, 0) + gradient
            weights[name] -= RATE * speeds[name]

    assert c.graph_save(graph, os.fsencode(saved)) == 0
    stored = safetensors.numpy.load_file(saved)
    assert stored.keys() == weights.keys() and (tmp_path / "data").read_bytes() == data
    for name, w in weights.items():
        np.testing.assert_allclose(stored[name], w, atol=1e-6, err_msg=name)
    (y,) = frit.load(saved).run({"x0": x}).values()
    np.testing.assert_allclose(y, forward(weights, x)[1], atol=1e-5)
    c.context_free(context)
    c.program_free(program)
    c.graph_free(step)
    c.graph_free(graph)
