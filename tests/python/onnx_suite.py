"""The cases of the ONNX project's backend suite. Run this file to write onnx_refusals.txt anew."""

import copy
import functools
import re
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnx_models import assert_same

from frit import onnx_backend

REFUSALS = Path(__file__).with_name("onnx_refusals.txt")
HEADING = """\
# The cases of ONNX's backend suite that frit refuses, for the reasons in docs/onnx.md.
# `python tests/python/onnx_suite.py` writes this file.
"""


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    inputs: list
    wanted: list
    rtol: float
    atol: float

    @property
    def feeds(self):
        return dict(zip((port.name for port in self.model.graph.input), self.inputs, strict=False))

    def prepare(self, device="reference"):
        """None if the case is refused, which with sequences for inputs only a run can tell."""
        try:
            prepared = onnx_backend.prepare(self.model, device)
            if not all(port.type.HasField("tensor_type") for port in self.model.graph.input):
                prepared.run(self.inputs)
            return prepared
        except NotImplementedError:
            return None

    def check(self, got):
        dispute = dispute_over(self.name)
        self._compare(list(got), dispute(self, got) if dispute else self.wanted)

    def _compare(self, got, wanted):
        if isinstance(wanted, list):
            assert isinstance(got, list), self.name
            for pair in zip(got, wanted, strict=True):
                self._compare(*pair)
        elif wanted is None:
            assert got is None, self.name
        else:  # as the onnx package's runner compares them
            rtol = max(self.rtol, 2**-6) if got.dtype.name == "bfloat16" else self.rtol
            assert_same(got, wanted, self.name, rtol, self.atol)

    def with_constants(self):
        """The case with its scalars and vectors as initializers, as models hold shapes and axes."""
        model, inputs = copy.deepcopy(self.model), []
        del model.graph.input[:]
        for port, value in zip(self.model.graph.input, self.inputs, strict=False):
            if port.type.HasField("tensor_type") and np.ndim(value) <= 1:
                model.graph.initializer.append(
                    numpy_helper.from_array(np.asarray(value), port.name)
                )
            else:
                model.graph.input.append(port)
                inputs.append(value)
        return replace(self, model=model, inputs=inputs) if len(inputs) < len(self.inputs) else None


# ---- Disputed cases, which are held to other values than their own, and count as not passed ----


def as_onnx_runtime(case, got):
    return onnxruntime.InferenceSession(case.model.SerializeToString()).run(None, case.feeds)


class Softmax(OpRun):
    """For the onnx package's evaluator, whose own would round several times."""

    def _run(self, x, axis):
        powers = np.exp(x.astype(np.float64))
        return ((powers / powers.sum(axis, keepdims=True)).astype(x.dtype),)


def in_steps(case, got):
    return ReferenceEvaluator(case.model, new_ops=[Softmax]).run(None, case.feeds)


def wrapped(case, got):
    return [case.inputs[0].astype(np.int8).astype(case.wanted[0].dtype)]


def in_float64(case, got):
    z = np.fft.ifft(case.inputs[0].astype(float) @ [1, 1j], axis=1)
    return [np.stack([z.real, z.imag], -1).astype(np.float32)]


def any_truths(case, got):
    return [(got[0] != 0).astype(case.wanted[0].dtype).reshape(case.wanted[0].shape)]


def any_dropout(case, got):
    ratio, kept = (0.5 if "default" in case.name else 0.75), got[0] != 0
    assert abs(kept.mean() - (1 - ratio)) < 0.25
    return [case.inputs[0] * kept / np.float32(1 - ratio), kept][: len(case.wanted)]


DISPUTES = {
    # It divides by the overhang that ceil_mode adds, as if that were padding.
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        as_onnx_runtime
    ),
    # These spell out Log(ReduceSum(Exp(x))), yet expect digits that the sum has rounded away.
    r"test_logsoftmax_small_log_probability_float(32|64)_.*_expanded(_ver18)?": as_onnx_runtime,
    # These too expect the digits of the whole function from its steps, in float16. ONNX Runtime
    # skips the roundings between such steps, so it cannot judge.
    r"test_logsoftmax_small_log_probability_float16_.*_expanded(_ver18)?": in_steps,
    r"test_attention_4d_causal_fp16_expanded": in_steps,
    # Cast leaves a float outside an integer's range undefined, and these expect whatever ml_dtypes
    # gives. ONNX's page on 4-bit integers has them truncated.
    r"test_cast(like)?_FLOAT(16)?_to_U?INT[24].*": wrapped,
    # Where the answer is 0, these expect the rounding error of NumPy's transform in float32.
    r"test_dft_inverse(_opset19)?": in_float64,
    # These expect the very numbers that NumPy drew.
    r"test_bernoulli.*": any_truths,
    r"test_training_dropout(_default)?(_mask)?": any_dropout,
}


def dispute_over(name):
    return next((judge for names, judge in DISPUTES.items() if re.fullmatch(names, name)), None)


# ---- The cases ----


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


@functools.cache
def node_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cases overflow on purpose
        collected = load_model_tests(kind="node")
    return [
        Case(
            each.name,
            each.model,
            *([as_array(value) for value in side] for side in each.data_sets[0]),
            each.rtol,
            each.atol,
        )
        for each in collected
    ]


@functools.cache
def model_cases():
    """The small models that come in the onnx package."""

    def tensors(folder, side):
        paths = sorted(Path(folder, "test_data_set_0").glob(f"{side}_*.pb"))
        return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]

    return [
        Case(
            each.name,
            onnx.load(Path(each.model_dir, "model.onnx")),
            tensors(each.model_dir, "input"),
            tensors(each.model_dir, "output"),
            each.rtol,
            each.atol,
        )
        for each in load_model_tests(kind="simple")
    ]


def expected_refusals():
    return {line for line in REFUSALS.read_text().splitlines() if not line.startswith("#")}


def main():
    refused = {case.name for case in node_cases() + model_cases() if not case.prepare()}
    REFUSALS.write_text(HEADING + "".join(f"{name}\n" for name in sorted(refused)))
    names = {case.name for case in node_cases()}
    disputed = set(filter(dispute_over, names - refused))
    left = len(names - refused - disputed)
    print(f"Of {len(names)} node cases, {len(names & refused)} are refused, {len(disputed)} are")
    print(f"disputed, and {left} ({left / len(names):.1%}) are held to their own values.")


if __name__ == "__main__":
    main()
