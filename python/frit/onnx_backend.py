"""frit behind the `onnx.backend` interface. This module alone needs the onnx package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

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
    """A compiled model, made by `prepare`."""

    def __init__(self, program: Program, output_names: Sequence[str]) -> None:
        self.program = program
        self._output_names = output_names  # unlike the program's, these may repeat
        self._outputs: Any = base.namedtupledict("Outputs", output_names)

    def run(self, inputs: Any, **options: Any) -> tuple[Any, ...]:
        """Takes a list in the model's order, a mapping by name, or one array."""
        if options:
            raise TypeError(f"run takes no options, but was given {', '.join(options)}")
        if not isinstance(inputs, Mapping):
            names = [info.name for info in self.program.inputs]
            inputs = _by_name(names, inputs if isinstance(inputs, list | tuple) else [inputs])
        results = self.program.run(inputs)
        outputs: tuple[Any, ...] = self._outputs(*(results[name] for name in self._output_names))
        return outputs


def _by_name(names: Sequence[str], inputs: Sequence[Any]) -> dict[str, Any]:
    if len(inputs) != len(names):
        raise ValueError(f"the inputs are {names}, but {len(inputs)} were given")
    return dict(zip(names, inputs, strict=True))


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
            cls.prepare(model, "reference", **options)
        except NotImplementedError:
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> Prepared:
        if not cls.supports_device(device):
            raise ValueError(f'the device must be "CPU" or "reference", not {device!r}')
        for tolerance in ("rtol", "atol"):  # ONNX's test runner passes its own on
            options.pop(tolerance, None)
        program = load(model.SerializeToString(), device=_DEVICES[device.upper()], **options)
        return Prepared(program, [port.name for port in model.graph.output])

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
