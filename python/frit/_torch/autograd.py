"""A computation's outputs as PyTorch's tensors, whose gradient is frit's backward half."""

import threading
from typing import Any

import torch

from frit import _settings
from frit._attributes import type_text
from frit._native import Compiled, Graph
from frit._torch.aten.terms import Builder, Term
from frit._torch.launch import as_input, compile_for, launch_into_new
from frit._torch.recording import memory_of


def _without(half: Graph, places: set[int], absent: frozenset[int]) -> Graph:
    """The half for when some of its cotangents, which are the inputs at `places`, are absent.

    Zeros in their place would give NaN wherever they met an infinite slope. But the half is linear
    in its cotangents, and so is its own tangent by them; and a tangent leaves out what is constant.
    """
    graph = Graph()
    named = zip(half.input_names, half.inputs, strict=True)
    inputs = [graph.input(name, type_text(x.dtype, x.shape)) for name, x in named]
    present = tuple(inputs[i] for i in sorted(places - absent))
    for i in absent:
        model = Term(Builder(graph), inputs[i])
        inputs[i] = model.builder.full(model.shape, 0, model.dtype).value
    gradients = graph.jvp(graph.call(half, tuple(inputs)), present, present)
    for name, gradient in zip(half.output_names, gradients, strict=True):
        graph.output(name, gradient)
    return graph


class Backward:
    """A backward half, which is compiled when it is first needed. Without one, gradients are 0.

    `names` are those of the forward half's inputs, and then of its outputs. `reaches` has, for each
    result, the inputs that it has a gradient by. `written` are those that the epilogue overwrites,
    and `tracked` those that require a gradient.
    """

    def __init__(
        self,
        graph: Graph | None,
        gpu: torch.device | None,
        names: list[str],
        reaches: list[set[int]],
        written: set[int],
        tracked: set[int],
    ) -> None:
        self.device, self._is_on_gpu = gpu or torch.device("cpu"), gpu is not None
        self.reaches, self.written = reaches, written
        self.varying = sorted(set().union(*reaches))
        self.idle = tracked.difference(self.varying)  # whose history autograd must not enter
        self.needed = [*map(names.index, graph.input_names[len(reaches) :])] if graph else []
        self._graph, self._settings = graph, _settings.current
        self._programs: dict[frozenset[int], Compiled] = {}  # by the cotangents that are absent
        self._compiling = threading.Lock()

    def _compiled(self, half: Graph, absent: frozenset[int]) -> Compiled:
        device, strict, threads, tf32 = self._settings
        with self._compiling:
            if absent not in self._programs:
                places = {i for i, reach in enumerate(self.reaches) if reach}
                graph = _without(half, places, absent) if absent else half
                self._programs[absent] = (
                    compile_for(self.device, graph, strict, tf32)
                    if self._is_on_gpu
                    else graph.compile(device, strict, threads, tf32)
                )
        return self._programs[absent]

    def run(
        self,
        inputs: list[torch.Tensor],
        absent: frozenset[int],
        types: list[tuple[Any, torch.dtype]],
    ) -> list[torch.Tensor]:
        """The gradients, which have these shapes and dtypes."""
        if not self._graph:
            return [torch.zeros(shape, dtype=dtype, device=self.device) for shape, dtype in types]
        program = self._compiled(self._graph, absent)
        given = [x.resolve_conj().resolve_neg() for x in inputs]
        if self._is_on_gpu:
            return launch_into_new(program, self.device, given)
        gradients = [torch.empty(shape, dtype=dtype, device=self.device) for shape, dtype in types]
        threads = self._settings.threads
        program.execute([*map(memory_of, given)], [*map(memory_of, gradients)], threads)
        return gradients


class FritFunction(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, half: Backward, outputs: list[torch.Tensor], *inputs: Any) -> Any:
        known, results = [*inputs, *outputs], outputs[: len(half.reaches)]
        context.save_for_backward(
            *(known[i].clone() if i in half.written else as_input(known[i]) for i in half.needed)
        )
        context.half, context.input_count = half, len(inputs)
        context.results = [(y.shape, y.dtype) for y in results]
        context.gradients = [(inputs[i].shape, inputs[i].dtype) for i in half.varying]
        context.set_materialize_grads(False)
        pairs = zip(results, half.reaches, strict=True)
        context.mark_non_differentiable(*(y for y, reach in pairs if not reach))
        return tuple(results)

    @staticmethod
    def backward(context: Any, *cotangents: torch.Tensor | None) -> Any:
        if torch.is_grad_enabled():
            raise RuntimeError("a backward pass of frit.jit cannot be differentiated again")
        if any(g is not None and g.layout != torch.strided for g in cotangents):
            raise NotImplementedError("the gradient of a result of frit.jit cannot be sparse")
        half: Backward = context.half
        unused = {i for i, g in enumerate(cotangents) if g is None}
        reached = {x for i, reach in enumerate(half.reaches) if i not in unused for x in reach}
        if not reached:
            return (None,) * (2 + context.input_count)
        given = [  # what is empty only carries its sizes
            torch.empty(shape, dtype=dtype, device=half.device) if g is None else g
            for g, (shape, dtype) in zip(cotangents, context.results, strict=True)
        ]
        absent = frozenset(i for i in unused if half.reaches[i])
        gradients = half.run([*given, *context.saved_tensors], absent, context.gradients)
        found = {i: g for i, g in zip(half.varying, gradients, strict=True) if i in reached}
        return None, None, *map(found.get, range(context.input_count))


def results_of(half: Backward | None, input_count: int, given: tuple[Any, ...]) -> Any:
    """`given` are the inputs, if there is a backward half, and then the outputs."""
    outputs = [y if torch.is_tensor(y) else torch.from_dlpack(y) for y in given[input_count:]]
    if not half:
        return outputs
    inputs = list(given[:input_count])
    for i in half.idle:
        inputs[i] = inputs[i].detach()
    return FritFunction.apply(half, outputs, *inputs)
