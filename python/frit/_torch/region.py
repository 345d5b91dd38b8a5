"""Compiling and running one region's graph on PyTorch's tensors."""

import os
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

import torch
from torch._C._dynamo.guards import _empty_strided_cpu

from frit._native import Compiled, Graph
from frit._torch import cuda
from frit._torch.aten.terms import DTYPES
from frit._torch.launch import compile_for, launch

if TYPE_CHECKING:
    from frit._native import Memory

# The shape, strides and dtype of a result, and its axes in memory order if that is not their own.
Layout: TypeAlias = tuple[tuple[int, ...], tuple[int, ...], torch.dtype, tuple[int, ...] | None]


@dataclass(frozen=True)
class Options:
    """The `options` of torch.compile; see docs/pytorch.md."""

    fallback: bool | Literal["warn"] = True
    freeze: bool = False
    strict: bool = False
    device: str = "cpu"


@dataclass
class _Variant:
    """The program for one set of frozen tensors."""

    program: Compiled
    versions: list[int]
    watchers: list[weakref.ref[torch.UntypedStorage]]


class Region:
    """One graph may serve many modules of a class, so it has a program for each set of frozen
    tensors that is alive. One that is changed in place is frozen again."""

    def __init__(self, graph: Graph, options: Options) -> None:
        self._graph = graph
        self._options = options
        self._variants: dict[tuple[int, ...], _Variant] = {}
        self._compiling = threading.Lock()
        self._follows_pytorch = not os.environ.get("FRIT_THREADS")

    def _program(self, frozen: list[torch.Tensor], threads: int) -> Compiled:
        addresses = tuple([x.data_ptr() for x in frozen])
        versions = [0 if x.is_inference() else x._version for x in frozen]
        variant = self._variants.get(addresses)
        if not variant or variant.versions != versions:
            watchers = [self._watch(x, addresses) for x in frozen]
            variant = _Variant(self._compile_with(frozen, threads), versions, watchers)
            self._variants[addresses] = variant
        return variant.program

    def run(
        self, inputs: list[torch.Tensor], frozen: list[torch.Tensor], layouts: Sequence[Layout]
    ) -> list[torch.Tensor]:
        threads = torch.get_num_threads() if self._follows_pytorch else 0
        program = self._program(frozen, threads)
        results = []
        outputs: list[Memory] = []
        for shape, strides, dtype, order in layouts:
            results.append(x := _empty_strided_cpu(shape, strides, dtype))
            if order:
                shape, strides = (
                    tuple([shape[i] for i in order]),
                    tuple([strides[i] for i in order]),
                )
            outputs.append((DTYPES[dtype], shape, strides, x.data_ptr()))
        given: list[Memory] = [(DTYPES[x.dtype], x.shape, x.stride(), x.data_ptr()) for x in inputs]
        program.execute(given, outputs, threads)
        return results

    def _watch(self, x: torch.Tensor, key: tuple[int, ...]) -> weakref.ref[torch.UntypedStorage]:
        """Its address may be reused once it is freed."""
        return weakref.ref(x.untyped_storage(), lambda _: self._variants.pop(key, None))

    def _compile(self, threads: int) -> Compiled:
        return self._graph.compile(self._options.device, self._options.strict, threads, False)

    def _compile_with(self, frozen: list[torch.Tensor], threads: int) -> Compiled:
        dense = [x.detach().cpu().contiguous() for x in frozen]
        weights: dict[str, Memory] = {
            f"w{i}": (DTYPES[x.dtype], x.shape, None, x.data_ptr()) for i, x in enumerate(dense)
        }
        with self._compiling:
            try:
                self._graph.set_weights(weights)
                return self._compile(threads)
            finally:
                self._graph.set_weights({})


class GpuRegion(Region):
    def __init__(self, graph: Graph, options: Options, device: torch.device) -> None:
        super().__init__(graph, options)
        self._device = device

    def run(
        self, inputs: list[torch.Tensor], frozen: list[torch.Tensor], layouts: Sequence[Layout]
    ) -> list[torch.Tensor]:
        results = [
            torch.empty_strided(shape, strides, dtype=dtype, device=self._device)
            for shape, strides, dtype, _ in layouts
        ]
        pairs = zip(results, layouts, strict=True)
        outputs = [y.permute(order) if order else y for y, (*_, order) in pairs]
        launch(self._program(frozen, 0), self._device, inputs, lambda index, *_: outputs[index])
        return results

    def _compile(self, threads: int) -> Compiled:
        return compile_for(self._device, self._graph, self._options.strict, cuda.allows_tf32())


def new_region(graph: Graph, options: Options, device: torch.device) -> Region:
    is_host = cuda.device_name(device) == "cpu"
    return Region(graph, options) if is_host else GpuRegion(graph, options, device)
