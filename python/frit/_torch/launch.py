"""Queuing a program on PyTorch's current stream, with tensors in PyTorch's memory on a GPU.

PyTorch gives freed memory only to later work on the same stream, so a temporary may go at once.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch

from frit._native import Compiled, Graph
from frit._torch import cuda
from frit._torch.aten.terms import DTYPES, TORCH_DTYPES

if TYPE_CHECKING:
    from frit._native import Memory

Allocator = Callable[[int, str, tuple[int, ...]], torch.Tensor]  # by an output's place and type


def compile_for(device: torch.device, graph: Graph, strict: bool, tf32: bool) -> Compiled:
    return graph.compile(str(cuda.device_name(device)), strict, 0, tf32)


def new_seed(device: torch.device) -> torch.Tensor:
    """From the device's own generator."""
    return torch.empty(2, dtype=torch.int64, device=device).random_()


def carrier(size: int) -> torch.Tensor:
    return torch.empty((size, 0), dtype=torch.bool, device="cpu")


def boxed(number: float) -> torch.Tensor:
    dtype = torch.float64 if isinstance(number, float) else None
    return torch.tensor(number, dtype=dtype, device="cpu")


def as_input(x: Any) -> torch.Tensor:
    """To frit.jit an integer is a size."""
    if isinstance(x, torch.Tensor):
        return x
    return carrier(abs(x)) if isinstance(x, int) else boxed(x)


def _dense_on(device: torch.device, x: torch.Tensor) -> torch.Tensor:
    """A single number is filled in, since a transfer would wait for the stream."""
    if x.device == device or not x.numel():
        return x.contiguous()
    if not x.dim():
        return torch.full((), x.item(), dtype=x.dtype, device=device)
    return x.contiguous().to(device)


def _memory(x: torch.Tensor) -> "Memory":
    return DTYPES[x.dtype], x.shape, None, cuda.address_of(x)


def _queue(compiled: Compiled, device: torch.device, inputs: list["Memory"], place: Any) -> None:
    compiled.launch(str(cuda.device_name(device)), inputs, place, cuda.current_stream(device))


def launch(
    compiled: Compiled, device: torch.device, inputs: Sequence[torch.Tensor], allocate: Allocator
) -> None:
    """What is not dense and row-major goes through a copy that is."""
    dense = [_dense_on(device, x) for x in inputs]
    triples = zip(inputs, dense, compiled.written, strict=True)
    written = [(x, copy) for x, copy, is_written in triples if is_written]

    def place(index: int, dtype: str, shape: tuple[int, ...]) -> "Memory":
        y = allocate(index, dtype, shape)
        written.append((y, y if y.is_contiguous() else y.new_empty(shape)))
        return _memory(written[-1][1])

    _queue(compiled, device, [*map(_memory, dense)], place)
    for x, copy in written:
        if copy is not x:
            x.detach().copy_(copy)


def launch_into_new(
    compiled: Compiled, device: torch.device, inputs: Sequence[Any]
) -> list[torch.Tensor]:
    outputs: dict[int, torch.Tensor] = {}

    def allocate(index: int, dtype: str, shape: tuple[int, ...]) -> torch.Tensor:
        outputs[index] = torch.empty(shape, dtype=TORCH_DTYPES[dtype], device=device)
        return outputs[index]

    launch(compiled, device, [*map(as_input, inputs)], allocate)
    return [outputs[i] for i in range(len(outputs))]
