"""frit behind the `onnx.backend` interface. This module alone needs the onnx package."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper
from onnx.backend import base

from frit._arrays import dtype_name
from frit._program import Program, load

__all__ = [
    "Backend",
    "Prepared",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]

_DEVICES = {"CPU": "cpu", "CPU:0": "cpu", "REFERENCE": "reference"}


class Prepared(base.BackendRep):
    """A model that is ready to run, made by `prepare`.

    It is compiled at once, unless an input is a sequence, is optional or has no declared rank. Then
    it is compiled for each combination of lengths and ranks that a run is given.
    """

    def __init__(self, model: onnx.ModelProto, **options: Any) -> None:
        graph = model.graph
        constants = {tensor.name for tensor in graph.initializer}
        constants |= {tensor.values.name for tensor in graph.sparse_initializer}
        ports = [port for port in graph.input if port.name not in constants]
        self._input_names = [port.name for port in ports]
        self._open = {port.name: port.type for port in ports if _is_open(port)}
        self._output_names = [port.name for port in graph.output]
        self._outputs: Any = base.namedtupledict("Outputs", self._output_names)
        self._load = functools.partial(load, model.SerializeToString(), **options)
        self._programs: dict[tuple[tuple[str, str], ...], Program] = {}
        if not self._open:
            self._programs[()] = self._load()
            del self._load  # and with it the model's bytes

    def run(self, inputs: Any, **options: Any) -> tuple[Any, ...]:
        """Takes a list in the model's order, a mapping by name, or one array.

        A sequence is a list of arrays, and an empty optional is None, in the results too.
        """
        if options:
            raise TypeError(f"run takes no options, but was given {', '.join(options)}")
        if not isinstance(inputs, Mapping):
            listed = inputs if isinstance(inputs, list | tuple) else [inputs]
            inputs = _by_name(self._input_names, listed)
        plain = {name: value for name, value in inputs.items() if name not in self._open}
        items = {
            item: array
            for name in self._open
            for item, array in self._items(name, inputs.get(name))
        }
        types = tuple(_types_of(items).items())
        if types not in self._programs:
            self._programs[types] = self._load(inputs=dict(types))
        results = self._programs[types].run(plain | items)
        outputs: tuple[Any, ...] = self._outputs(
            *(_gather(results, name) for name in self._output_names)
        )
        return outputs

    def _items(self, name: str, value: Any) -> list[tuple[str, NDArray[Any]]]:
        """The tensors that stand for an input, under the names that frit gives them."""
        if value is None:
            return []
        if not _is_sequence(self._open[name]):
            return [(name, np.asarray(value))]
        if not len(value):
            dtype = helper.tensor_dtype_to_np_dtype(_item_type(self._open[name]).elem_type)
            return [(f"{name}[:]", np.empty(0, dtype))]
        return [(f"{name}[{position}]", np.asarray(item)) for position, item in enumerate(value)]


def _element_type(declared: onnx.TypeProto) -> onnx.TypeProto:
    return declared.optional_type.elem_type if declared.HasField("optional_type") else declared


def _is_sequence(declared: onnx.TypeProto) -> bool:
    return bool(_element_type(declared).HasField("sequence_type"))


def _item_type(declared: onnx.TypeProto) -> onnx.TypeProto.Tensor:
    element = _element_type(declared)
    return (element.sequence_type.elem_type if _is_sequence(declared) else element).tensor_type


def _types_of(arrays: Mapping[str, NDArray[Any]]) -> dict[str, str]:
    """Each extent is a symbol of its own; but an empty stack is known to be empty."""
    types = {}
    for index, (name, array) in enumerate(arrays.items()):
        symbols = ",".join(f"item{index}_{axis}" for axis in range(array.ndim))
        types[name] = f"{dtype_name(array.dtype)}[{0 if name.endswith('[:]') else symbols}]"
    return types


def _gather(results: Mapping[str, NDArray[Any]], name: str) -> Any:
    """An output of the model, from the tensors that stand for it."""
    if name in results:
        return results[name]
    if f"{name}[:]" in results:
        stack = results[f"{name}[:]"]
        return [stack[position, ...] for position in range(len(stack))]
    names = (f"{name}[{position}]" for position in itertools.count())
    return [results[item] for item in itertools.takewhile(results.__contains__, names)] or None


def _by_name(names: Sequence[str], inputs: Sequence[Any]) -> dict[str, Any]:
    if len(inputs) != len(names):
        raise ValueError(f"the inputs are {names}, but {len(inputs)} were given")
    return dict(zip(names, inputs, strict=True))


def _is_open(port: onnx.ValueInfoProto) -> bool:
    return not port.type.tensor_type.HasField("shape")


def _trial_inputs(model: onnx.ModelProto) -> dict[str, str]:
    """Types for the inputs that only a run settles: one item each, of rank 1 by default."""
    samples = {}
    for port in filter(_is_open, model.graph.input):
        item = _item_type(port.type)
        if item.elem_type not in (onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING):
            rank = len(item.shape.dim) if item.HasField("shape") else 1
            dtype = helper.tensor_dtype_to_np_dtype(item.elem_type)
            samples[port.name + "[0]" * _is_sequence(port.type)] = np.empty([0] * rank, dtype)
    return _types_of(samples)


def _port_for(name: str, value: Any) -> onnx.ValueInfoProto:
    array = np.asarray(value)
    element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element_type, array.shape)


class Backend(base.Backend):
    """Each method takes the options of `frit.load`. The device is "CPU" or "reference"."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.upper() in _DEVICES

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> bool:
        """Whether frit has all that the model needs. Nothing is compiled."""
        try:
            load(model.SerializeToString(), device="reference", inputs=_trial_inputs(model))
        except NotImplementedError:
            return False
        except ValueError:
            if not _trial_inputs(model):  # otherwise the trial's lengths or ranks may be at fault
                raise
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> Prepared:
        if not cls.supports_device(device):
            raise ValueError(f'the device must be "CPU" or "reference", not {device!r}')
        for tolerance in ("rtol", "atol"):  # ONNX's test runner passes its own on
            options.pop(tolerance, None)
        return Prepared(model, device=_DEVICES[device.upper()], **options)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **options: Any,
    ) -> tuple[Any, ...]:
        """Runs one node on an array for each input that has a name, in `opset_version`."""
        feeds = _by_name([name for name in node.input if name], inputs)
        ports = [_port_for(name, value) for name, value in feeds.items()]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opsets = {node.domain: 1, "": options.pop("opset_version", onnx.defs.onnx_opset_version())}
        model = helper.make_model(
            helper.make_graph([node], "node", ports, outputs),
            opset_imports=[helper.make_opsetid(*entry) for entry in opsets.items()],
        )
        return cls.run_model(model, feeds, device, **options)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
