"""Loading, running and exporting programs."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from frit import _native
from frit._arrays import destination
from frit._creation import asarray
from frit._devices import device_named, gpu_of
from frit._launch import run_by_name


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output. An extent that is not fixed is a string, such as "2*batch"."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]


@dataclass(frozen=True)
class Profile:
    """The table of `frit profile`, its trace in Chrome's format, and its web page."""

    table: str
    trace: dict[str, Any] = field(repr=False)
    html: str = field(repr=False)

    def __str__(self) -> str:
        return self.table


class Program:
    """A compiled model, made by `load` or `trace`. Any number of threads may run it at once."""

    def __init__(self, compiled: _native.Compiled, device: str) -> None:
        self._gpu = None if device in ("cpu", "reference") else device_named(device)
        self._compiled = compiled
        self._inputs = tuple(TensorInfo(*fields) for fields in compiled.inputs)
        self._outputs = tuple(TensorInfo(*fields) for fields in compiled.outputs)
        self._input_names = frozenset(info.name for info in self._inputs)
        self._output_dtypes = {info.name: info.dtype for info in self._outputs}

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        """What `run` takes, in the model's order."""
        return self._inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        """What `run` returns, in the model's order."""
        return self._outputs

    @property
    def written_inputs(self) -> tuple[str, ...]:
        """The names of the inputs whose arrays `run` changes."""
        return tuple(compress((info.name for info in self._inputs), self._compiled.written))

    def run(
        self, inputs: Mapping[str, ArrayLike], *, out: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """Runs the model on arrays given by name, and returns its outputs.

        Each input must have the model's dtype. Contiguous arrays are read in place. Those in
        `written_inputs` must be writable NumPy arrays, and change only if the run succeeds.

        An output goes to its array in `out`, if it has one, and otherwise to a new array. Where
        an output starts with an input, as a key-value cache does, and both are slices from the
        start of one array, only what is new is written.

        If any tensor is on the program's GPU, as frit's or through DLPack, the new outputs are
        frit's tensors there, and so must be all that is written.
        """
        self._check_names(inputs)
        out = {} if out is None else self._check_outputs(out)
        if self._gpu and any(map(gpu_of, [*inputs.values(), *out.values()])):
            return run_by_name(self._compiled, self._gpu, inputs, out)
        return self._compiled.run(inputs, self._destinations(out) if out else {})

    def profile(self, inputs: Mapping[str, ArrayLike], *, runs: int | None = None) -> Profile:
        """Times each kernel over up to 1000 runs, by default a second's worth. Nothing changes."""
        self._check_names(inputs)
        on_host = {name: np.array(asarray(x)) if gpu_of(x) else x for name, x in inputs.items()}
        table, trace, html = self._compiled.profile(on_host, runs or 0)
        return Profile(table, json.loads(trace), html)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a ".safetensors" file for `load`; or a ".frit" file, which has no weights."""
        self._compiled.save(os.fsencode(path))

    def _check_names(self, inputs: Mapping[str, ArrayLike]) -> None:
        try:
            names = inputs.keys()
        except AttributeError:
            kind = type(inputs).__name__
            raise TypeError(f"run takes a dict from names to arrays, not {kind}") from None
        if names != self._input_names:
            raise ValueError(self._explain_names(list(names)))

    def _check_outputs(self, out: Mapping[str, Any]) -> Mapping[str, Any]:
        if not isinstance(out, Mapping):
            raise TypeError(f"out is a dict from names to arrays, not {type(out).__name__}")
        dtypes = self._output_dtypes
        if unknown := [name for name in out if name not in dtypes]:
            raise ValueError(f"unknown output {_listed(unknown)}; the model has {_listed(dtypes)}")
        return out

    def _destinations(self, out: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
        dtypes = self._output_dtypes
        return {name: destination(array, name, dtypes[name]) for name, array in out.items()}

    def _explain_names(self, given: list[str]) -> str:
        wanted = [info.name for info in self._inputs]
        faults = {
            "unknown": [name for name in given if name not in wanted],
            "missing": [name for name in wanted if name not in given],
        }
        found = [f"{fault} input {_listed(names)}" for fault, names in faults.items() if names]
        return "; ".join([*found, f"the model takes {_listed(wanted) or 'none'}"])

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(_describe, side)) for side in (self.inputs, self.outputs))
        return f"<frit.Program ({inputs}) -> ({outputs})>"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))


def _describe(info: TensorInfo) -> str:
    return f"{info.name}: {info.dtype}[{','.join(map(str, info.shape))}]"


def load(
    model: str | os.PathLike[str] | bytes,
    *,
    device: str = "cpu",
    threads: int | None = None,
    inputs: Mapping[str, str] | None = None,
    sizes: Mapping[str, int] | None = None,
    limits: Mapping[str, int] | None = None,
    strict: bool = False,
    target: str = "native",
    tf32: bool = False,
) -> Program:
    """Reads and compiles an ONNX model, or a program in a ".frit" or ".safetensors" file.

    model:   a path, or the bytes of an ONNX model. The "model.so" of `export` needs no compiling.
    device:  "cpu"; "cuda" or "opencl", with a number if there are several, as in "cuda:1"; or
             "reference", the evaluator, which is slow but needs no C compiler.
    threads: for preparing weights and for each run; by default $FRIT_THREADS, else every processor.
    inputs:  types for inputs of an ONNX model, in place of its own, as in {"x": "f32[batch,3]"}.
    sizes:   fixes symbolic extents, as in {"batch": 8}. The others may change from run to run.
    limits:  the largest sizes of symbolic extents, as in {"batch": 64}. A larger one fails the run.
    strict:  rounds every multiplication and addition on its own.
    target:  "native", "avx512", "avx2", "neon", "portable" or "portable512".
    tf32:    lets large products and convolutions on CUDA round their float32 factors to TF32.
    """
    options = device, target, strict, _pairs(sizes), _pairs(limits), threads or 0, tf32
    return Program(_native.compile(*(_source(model, inputs) + options)), device)


def export(
    model: str | os.PathLike[str] | bytes | Program,
    folder: str | os.PathLike[str],
    *,
    inputs: Mapping[str, str] | None = None,
    sizes: Mapping[str, int] | None = None,
    limits: Mapping[str, int] | None = None,
    strict: bool = False,
    target: str | Iterable[str] = "native",
    prefix: str = "model",
    shared: bool = False,
) -> None:
    """Writes a model as C that needs no frit: model.c, model.h, model.weights and main.c.

    `model`, `inputs`, `sizes`, `limits` and `strict` are as for `load`; or `model` is a `Program`.

    target: one or more of those of `load`; the code picks the best that its processor can run.
    prefix: what the names in model.h start with.
    shared: also builds model.so, which `load` reads with no C compiler.
    """
    targets = target if isinstance(target, str) else ",".join(target)
    bindings, largest = _pairs(sizes), _pairs(limits)
    path = os.fsencode(folder)
    _native.export(
        *_source(model, inputs), path, targets, strict, bindings, largest, prefix, shared
    )


def _pairs(sizes: Mapping[str, int] | None) -> tuple[tuple[str, int], ...]:
    return tuple((sizes or {}).items())


def _source(
    model: str | os.PathLike[str] | bytes | Program, inputs: Mapping[str, str] | None
) -> tuple[bytes | _native.Compiled, bool, bytes]:
    """The model's path or its bytes, whether that is a path, and its inputs as C strings."""
    strings = "".join(f"{name}\0{kind}\0" for name, kind in (inputs or {}).items())
    packed = strings.encode(errors="surrogateescape")
    if isinstance(model, Program):
        if inputs:
            raise ValueError("only an ONNX model takes other inputs, and a Program has its own")
        return model._compiled, False, packed
    if isinstance(model, bytes):
        return model, False, packed
    os.stat(os.fspath(model))  # so that a missing file is a FileNotFoundError
    return os.fsencode(model), True, packed
