"""Writing an epilogue: the function's result, and what it changed, from the graph's outputs.

A graph on a GPU is queued by the epilogue's first lines, since the library that owns the tensors
chooses their memory and the stream.
"""

import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from frit import _native
from frit._errors import Unguardable
from frit._launch import run_in_order
from frit._prologue import SINGLETONS, VALUES, Place, Spot, Survey
from frit._snapshots import MISSING
from frit._symbols import is_symbol
from frit._tensor import Tensor, from_numpy
from frit._tracer import weak_dtype
from frit._traces import Call, TraceText
from frit._trees import fields_of

Runner = Callable[[_native.Compiled, str, Sequence[Any]], list[Any]]


@dataclass
class _Launcher:
    run: Runner
    device: str
    compiled: _native.Compiled = field(init=False)

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        return self.run(self.compiled, self.device, inputs)


class Epilogue:
    """Its arguments are numbered as it finds that it needs them, and are unpacked at the end."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.text = TraceText(survey.text.constants)
        self.output_count = 0
        self.passed: dict[str, str] = {}  # by the prologue's registers
        self._built: dict[int, tuple[Any, str]] = {}
        self._written: list[str] = []
        self._devices: set[str] = set()  # of the tensors that come out
        self._launcher: _Launcher | None = None

    @property
    def needs_graph(self) -> bool:
        return self.output_count > 0 or self.survey.has_effects

    def _pass(self, spot: Spot) -> str:
        if spot.register[0] == "$":
            return spot.register
        return self.passed.setdefault(spot.register, f"%object{len(self.passed)}")

    def _output(self, value: Any) -> str:
        name = f"y{self.output_count}"
        self.survey.graph.output(name, value)
        self.output_count += 1
        return f"%{name}"

    def _output_of(self, tensor: Tensor) -> str:
        self._devices.add(tensor.device)
        return self._output(self.survey.value_of(tensor))

    # ---- Values ----

    def build(self, x: Any, keeps_arrays: bool = True) -> str:
        """Unless it `keeps_arrays`, an argument that is a NumPy array comes back as a tensor."""
        if id(x) in self.survey.objects:
            original, _, spot = self.survey.objects[id(x)]
            if keeps_arrays or original is x:
                return self._pass(spot)
        if id(x) not in self._built:
            self._built[id(x)] = x, self._build_new(x, keeps_arrays)
        return self._built[id(x)][1]

    def _build_new(self, x: Any, keeps_arrays: bool) -> str:
        def pack(op: str, *parts: Any) -> str:
            return self.text.get("", op, *(self.build(part, keeps_arrays) for part in parts))

        if is_symbol(x):
            return self.text.get(
                "", "unpack_number", self._output(self.survey.number(x, weak_dtype(x)))
            )
        if isinstance(x, Tensor):
            return self._output_of(x)
        if type(x) is np.ndarray and not keeps_arrays:
            return self._output_of(from_numpy(x))
        if type(x) in (int, float, complex, str) or isinstance(x, CONSTANTS):
            return self.text.constant(x)
        if type(x) in (tuple, list):
            return pack(f"pack_{type(x).__name__}", *x)
        if type(x) is dict:
            return pack("pack_dict", *(part for item in x.items() for part in item))
        if type(x) is slice and not any(map(is_symbol, (x.start, x.stop, x.step))):
            return self.text.constant(x)
        if (fields := fields_of(x)) is not None:
            return pack("pack_record", type(x), *(part for item in fields.items() for part in item))
        raise Unguardable(f"it returns or stores a new {type(x).__name__}")

    # ---- Changes ----

    def _write(self, spot: Spot, op: str, key: Any, value: str) -> None:
        self._written.append(spot.register)
        self.text.add(spot.path, op, self._pass(spot), self.build(key), value)

    def _write_place(self, place: Place) -> None:
        snapshot, spot = place.snapshot, place.spot
        changes = snapshot.changes(place.given)
        if changes and isinstance(snapshot.target, list):
            items = self.text.get("", "pack_list", *map(self.build, snapshot.target))
            self._write(spot, "pack_item", slice(None), items)
            return
        op = "pack_attribute" if snapshot.has_attributes else "pack_item"
        for key, value in changes.items():
            if value is MISSING:
                raise Unguardable(f"it deletes {key!r} from {spot.path}")
            self._write(spot, op, key, self.build(value))
        if snapshot.is_reordered():
            raise Unguardable(f"it changes the order of the keys of {spot.path}")

    def _write_tensor(self, original: Any, tensor: Tensor, spot: Spot) -> None:
        self.survey.text.add(
            spot.path, "check_type", spot.register, self.text.constant(type(original))
        )
        contents = self._output_of(tensor)
        if original is tensor:
            self._write(spot, "pack_attribute", "_contents", contents)
        else:
            self._write(spot, "pack_item", ..., contents)

    def write_changes(self) -> None:
        survey = self.survey
        for snapshot, spot in survey.fixed:
            if snapshot.has_changed():
                raise Unguardable(f"it changes {spot.path}")
        for original, tensor, given, spot in survey.tensors:
            if survey.value_of(tensor) is not given:
                self._write_tensor(original, tensor, spot)
        for place in survey.places:
            self._write_place(place)

    # ---- The end ----

    def _input_devices(self) -> set[str]:
        """But for those of rank 0, which are numbers."""
        return {x.device for _, x, _, _ in self.survey.tensors if x.ndim}

    def _gpu(self) -> str | None:
        gpus = self.survey.devices - {"cpu"}
        devices = gpus | self._devices | self._input_devices()
        if gpus and len(devices) > 1:
            raise Unguardable(f"it has tensors on {' and '.join(sorted(devices))}")
        return next(iter(gpus), None)

    def _runner(self) -> Runner:
        return run_in_order

    def _launch(self, gpu: str, outputs: list[str]) -> list[str]:
        self._launcher = _Launcher(self._runner(), gpu)
        inputs = ", ".join(self._pass(Spot(x, "", False)) for x in self.survey.inputs)
        launcher = self.text.constant(Call(self._launcher, f"the computation on {gpu}"))
        lines = [
            f"%inputs = pack_tuple {inputs}".strip(),
            f"%outputs = unpack_item {launcher}, %inputs",
        ]
        return lines + [f"{', '.join(outputs)} = unpack_sequence %outputs"] * bool(outputs)

    def adopt(self, compiled: _native.Compiled | None) -> _native.Compiled | None:
        """Keeps the computation if it is the epilogue's to run, and otherwise gives it back."""
        if not (self._launcher and compiled):
            return compiled
        self._launcher.compiled = compiled
        return None

    def finish(self, result: str) -> None:
        """Ends both traces. What is written must not also be read under another name."""
        survey, written = self.survey, list(dict.fromkeys(self._written))
        if written:
            everything = dict.fromkeys([*written, *(spot.register for spot in survey.changeable())])
            survey.text.add("what is written", "check_apart", *everything, length=len(written))
        inputs = survey.inputs if self.needs_graph else []
        outputs, launch = [f"%y{i}" for i in range(self.output_count)], []
        if self.needs_graph and (gpu := self._gpu()):
            inputs, outputs, launch = [], [], self._launch(gpu, outputs)
        survey.text.add("", "return", *inputs, *self.passed)
        self.text.add("", "return", result)
        opening = [
            f"{name} = unpack_trivial" for name in [*outputs, *self.passed.values()]
        ] + launch
        self.text.lines[:0] = opening
        self.text.subjects[:0] = [""] * len(opening)


CONSTANTS = (*VALUES, *SINGLETONS, np.generic, type, types.BuiltinFunctionType)
