"""A small transformer's inference, against ONNX Runtime. Its training is in tests/examples."""

import numpy as np
import onnxruntime
from gpus import build_cubins, with_nvrtc
from onnx import helper
from small_models import save

import frit

TOKENS, LONGEST, HEADS, WIDTH = 50, 40, 3, 48


class Builder:
    def __init__(self):
        self.nodes, self.weights, self.random = [], {}, np.random.default_rng(0)

    def __call__(self, op, *operands, **attributes):
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, operands, [name], **attributes))
        return name

    def constant(self, array):
        name = f"w{len(self.weights)}"
        self.weights[name] = array
        return name

    def weight(self, *shape):
        return self.constant(self.random.normal(0, shape[0] ** -0.5, shape).astype(np.float32))

    def linear(self, x, width, new_width):
        return self("Add", self("MatMul", x, self.weight(width, new_width)), self.weight(new_width))

    def norm(self, x):
        return self(
            "LayerNormalization", x, self.constant(np.ones(WIDTH, "f4")), self.weight(WIDTH)
        )

    def heads(self, x, order):
        shape = self.constant(np.int64([0, 0, HEADS, WIDTH // HEADS]))
        return self("Transpose", self("Reshape", self.linear(x, WIDTH, WIDTH), shape), perm=order)

    def attend(self, x, mask):
        q, k, v = (self.heads(x, order) for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]))
        scores = self("Mul", self("MatMul", q, k), self.constant(np.float32(0.25)))
        mixed = self("MatMul", self("Softmax", self("Add", scores, mask)), v)
        shape = self.constant(np.int64([0, 0, WIDTH]))
        joined = self("Reshape", self("Transpose", mixed, perm=[0, 2, 1, 3]), shape)
        return self.linear(joined, WIDTH, WIDTH)


def transformer(folder):
    b = Builder()
    length = b("Shape", "tokens", start=1)
    future = b.constant(np.triu(np.full((LONGEST, LONGEST), -np.inf, "f4"), 1))
    mask = b("Slice", future, b.constant(np.int64([0, 0])), b("Concat", length, length, axis=0))
    x = b("Gather", b.weight(TOKENS, WIDTH), "tokens")
    for _ in range(2):
        x = b("Add", x, b.attend(b.norm(x), mask))
        hidden = b("Tanh", b.linear(b.norm(x), WIDTH, 2 * WIDTH))
        x = b("Add", x, b.linear(hidden, 2 * WIDTH, WIDTH))
    logits = b.linear(b.norm(x), WIDTH, TOKENS)
    inputs, outputs = {"tokens": ("i8", ["batch", "n"])}, {logits: ("f4", ["batch", "n", TOKENS])}
    return save(folder / "transformer.onnx", b.nodes, inputs, outputs, b.weights)


def test_inference(tmp_path, gpu):
    path = transformer(tmp_path)
    program, judge = frit.load(path, device=gpu), onnxruntime.InferenceSession(path)
    for shape in (1, 1), (3, 17), (2, LONGEST):
        feeds = {"tokens": np.random.default_rng(0).integers(0, TOKENS, shape)}
        (logits,) = program.run(feeds).values()
        np.testing.assert_allclose(logits, judge.run(None, feeds)[0], rtol=0, atol=2e-5)


@with_nvrtc
def test_nvrtc_builds_it(tmp_path, emulator, architecture):
    build_cubins(emulator, architecture, [transformer(tmp_path)])
