"""The epilogue of a function of PyTorch's tensors, and the graph that it needs."""

from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import torch

from frit._epilogue import CONSTANTS, Epilogue, Runner
from frit._errors import Unguardable
from frit._native import Value
from frit._prologue import Spot, has_hidden_state
from frit._symbols import is_symbol
from frit._torch import cuda
from frit._torch.aten.terms import Term
from frit._torch.autograd import Backward, results_of
from frit._torch.launch import launch_into_new
from frit._torch.lowering import SYMBOLIC
from frit._torch.prologue import TorchSurvey
from frit._torch.translation import Translation
from frit._traces import Call
from frit._trees import fields_of


class _SeededTranslation(Translation):
    def __init__(self, survey: TorchSurvey) -> None:
        super().__init__(survey.recorder, {})
        self._survey = survey

    def seed(self) -> Term:
        return Term(self, self._survey.seed())


class TorchEpilogue(Epilogue):
    """It begins by making PyTorch's tensors of the computation's outputs."""

    survey: TorchSurvey

    def __init__(self, survey: TorchSurvey) -> None:
        super().__init__(survey)
        self._results: list[Any] = []  # tensors and symbols of PyTorch's, or values of the graph

    def _output(self, value: Any) -> str:
        self._results.append(value)
        return f"%result{len(self._results) - 1}"

    def build(self, x: Any, keeps_arrays: bool = True) -> str:
        """A tensor may come back as it came only because its stand-in is contiguous."""
        if not keeps_arrays and isinstance(x, torch.Tensor) and id(x) in self.survey.objects:
            original, _, spot = self.survey.objects[id(x)]
            if not original.is_contiguous():
                return self._output(x)
            self._check_contiguous(spot)
            return self._pass(spot)
        return super().build(x, keeps_arrays or isinstance(x, np.ndarray))

    def _build_new(self, x: Any, keeps_arrays: bool) -> str:
        kind = type(x)
        if isinstance(x, torch.Tensor):
            if not self.survey.recorder.is_plain(x):
                raise Unguardable("it returns or stores a new parameter, or a marked tensor")
            return self._output(x)
        if isinstance(x, SYMBOLIC):
            return self.text.get("", "unpack_number", self._output(x))
        if kind in (torch.dtype, torch.device) or (kind is torch.Size and {*map(type, x)} <= {int}):
            return self.text.constant(x)
        if kind is torch.Size or kind.__module__ == "torch.return_types":
            parts = self.text.get("", "pack_tuple", *map(self.build, x))
            return self.text.get(
                "", "unpack_item", self.text.constant(Call(kind, kind.__name__)), parts
            )
        if isinstance(x, dict) and kind is not dict and fields_of(x) is not None:
            record = super()._build_new(x, keeps_arrays)
            for key, item in x.items():  # as those of transformers' ModelOutput
                self.text.add(
                    "", "pack_item", record, self.build(key), self.build(item, keeps_arrays)
                )
            return record
        if not is_symbol(x) and _is_plain_object(x):  # as transformers' caches are
            fields = [part for item in vars(x).items() for part in item]
            return self.text.get("", "pack_record", *map(self.build, [kind, *fields]))
        return super()._build_new(x, keeps_arrays)

    def write_changes(self) -> None:
        for given, (spot, _) in self.survey.spots.items():
            if given.is_written:
                if not self.survey.objects[id(given.tensor)][0].is_contiguous():
                    raise Unguardable(f"it writes to {spot.path}, which is not contiguous")
                self._check_contiguous(spot)
                self._write(spot, "pack_item", ..., self._output(given.tensor))
        super().write_changes()

    def _check_contiguous(self, spot: Spot) -> None:
        """What shares memory with a tensor depends on its strides, and stand-ins are contiguous."""
        text = self.survey.text
        dense = text.get(spot.path, "unpack_item", text.constant(_IS_CONTIGUOUS), spot.register)
        text.add(spot.path, "check_truth", dense, truth="true")

    def _check_layouts(self) -> None:
        """Any tensor's strides may follow from those of any input."""
        survey, text = self.survey, self.survey.text
        for question in sorted(survey.recorder.layout_questions):
            check = partial(_answers_as_new, question)
            constant = text.constant(Call(check, f"{question} is as a new tensor's"))
            for given, (spot, _) in survey.spots.items():
                if not check(survey.objects[id(given.tensor)][0]):
                    raise Unguardable(
                        f"it depends on `{question}`, and {spot.path} is a strided view"
                    )
                answer = text.get(spot.path, "unpack_item", constant, spot.register)
                text.add(spot.path, "check_truth", answer, truth="true")

    # ---- The graph ----

    def _input_devices(self) -> set[str]:
        inputs = [x.leaf for x in self.survey.recorder.inputs]
        return _devices_of([x for x in inputs if x.dim() or x.requires_grad])

    def _runner(self) -> Runner:
        device = self.survey.recorder.gpu
        return lambda compiled, _, inputs: launch_into_new(compiled, device, inputs)

    def finish(self, result: str) -> None:
        survey, recorder = self.survey, self.survey.recorder
        varies = torch.is_grad_enabled()
        reaches = [
            recorder.reach(x) if varies and isinstance(x, torch.Tensor) else set()
            for x in self._results
        ]
        nodes = recorder.close(self._results)
        survey.recording.close()
        self._check_layouts()
        self._devices = _devices_of(self._results)
        self._gpu()  # which refuses a mixture before any is translated
        try:
            values = _SeededTranslation(survey).translate(nodes)
            for value in values:
                super()._output(value)
            backward = self._derive(values, reaches) if any(reaches) else None
        except NotImplementedError as error:
            if survey.has_symbols:
                raise
            raise Unguardable(f"frit cannot compile {error}") from None
        self.output_count = len(survey.forward.output_names)
        self._hand_over(backward)
        super().finish(result)

    def _derive(self, values: list[Value], reaches: list[set[int]]) -> Backward:
        survey, graph = self.survey, self.survey.graph
        inputs = survey.recorder.inputs
        varying = [inputs[i] for i in sorted(set().union(*reaches))]
        cotangents = graph.apply("exogenous_like", tuple(values), "")
        results, seeds = (tuple(compress(side, reaches)) for side in (values, cotangents))
        try:
            gradients = graph.vjp(results, tuple(x.value for x in varying), seeds)
        except ValueError as error:
            raise NotImplementedError(f"a gradient: {error}") from None
        for x, gradient in zip(varying, gradients, strict=True):
            graph.output(f"gradient_of_x{survey.spots[x][1]}", gradient)
        survey.give_weights()
        half = None
        try:
            survey.forward, half = graph.halves()
        except ValueError as error:
            if "nowhere to cut" not in str(error):  # which it is when every gradient is zero
                raise
        return Backward(
            half,
            survey.recorder.gpu,
            [*survey.forward.input_names, *survey.forward.output_names],
            [{survey.spots[inputs[i]][1] for i in reach} for reach in reaches],
            {place for x, (_, place) in survey.spots.items() if x.is_written},
            {place for x, (_, place) in survey.spots.items() if x.leaf.requires_grad},
        )

    def _hand_over(self, backward: Backward | None) -> None:
        if not self._results:
            return
        given = [self._pass(Spot(x, "", False)) for x in self.survey.inputs if backward]
        outputs = [f"%y{i}" for i in range(self.output_count)]
        results = ", ".join(f"%result{i}" for i in range(len(self._results)))
        maker = Call(partial(results_of, backward, len(given)), "autograd" if backward else "torch")
        self.text.lines[:0] = [
            f"%given = pack_tuple {', '.join([*given, *outputs])}",
            f"%results = unpack_item {self.text.constant(maker)}, %given",
            f"{results} = unpack_sequence %results",
        ]
        self.text.subjects[:0] = ["", "as PyTorch's tensors", ""]


_IS_CONTIGUOUS = Call(torch.Tensor.is_contiguous, "is_contiguous")


def _devices_of(values: list[Any]) -> set[str]:
    return {cuda.device_name(x.device) or x.device.type for x in filter(torch.is_tensor, values)}


def _answers_as_new(question: str, x: torch.Tensor) -> bool:
    return bool(getattr(x, question)() == getattr(torch.empty(x.shape, device="meta"), question)())


def _is_plain_object(x: Any) -> bool:
    kind = type(x)
    has_slots = bool(getattr(kind, "__slots__", ()))
    is_special = has_slots or isinstance(x, (dict, list, tuple, *CONSTANTS))
    return hasattr(x, "__dict__") and not is_special and not has_hidden_state(kind, object, 0)
