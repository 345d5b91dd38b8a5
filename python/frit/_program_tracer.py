"""frit.trace: one call of a function as a program."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from frit import _native, _tracer
from frit._arrays import dtype_name
from frit._creation import asarray
from frit._devices import gpu_of
from frit._program import Program
from frit._reach import argument_names, shows_pytorch
from frit._tensor import Tensor, standing_for
from frit._trees import Path, leaves_of, map_leaves

__all__ = ["trace"]


def _dotted(path: Path) -> str:
    return ".".join(map(str, path))


def _shape_of(name: str, x: Any, named: Any, sizes: dict[str, int]) -> list[int | str]:
    shape: list[int | str] = list(x.shape)
    for axis, symbol in named.items() if isinstance(named, Mapping) else enumerate(named):
        if symbol is None:
            continue
        if not -x.ndim <= axis < x.ndim:
            raise ValueError(f"input {name!r} has rank {x.ndim}, and no axis {axis}")
        if not (isinstance(symbol, str) and symbol.isidentifier() and symbol.isascii()):
            raise ValueError(f"an axis is named by a word, unlike {symbol!r}")
        if sizes.setdefault(symbol, x.shape[axis]) != x.shape[axis]:
            raise ValueError(f"{symbol} is {sizes[symbol]}, but in {name!r} it is {x.shape[axis]}")
        shape[axis] = symbol
    return shape


def _named_outputs(result: Any) -> dict[str, Any]:
    is_named = not isinstance(result, list) and type(result) is not tuple
    outputs = {}
    for path, leaf in leaves_of(result).items():
        name = _dotted(path if path and is_named else ("output", *path))
        if name in outputs:
            raise ValueError(f"two outputs are named {name!r}")
        outputs[name] = leaf
    return outputs


class ProgramTracer(_tracer.GraphTracer):
    """The steps of `trace` that depend on the kind of tensors."""

    def __init__(self) -> None:
        super().__init__()
        self._inputs: list[tuple[Tensor, _native.Value]] = []

    def is_input(self, leaf: Any) -> bool:
        return isinstance(leaf, Tensor | np.ndarray | np.generic)

    def stand_in(self, name: str, leaf: Any, shape: list[int | str]) -> Any:
        model = _native.record_on(gpu_of(leaf) or "cpu", "zeros", f"shape={list(leaf.shape)}")
        x = _native.record("convert", f"dtype={dtype_name(leaf.dtype)}", model)
        self.add_input(name, standing_for(leaf, x), shape)
        self._inputs.append((x, self.value_of(x)))
        return x

    def finish(self, outputs: dict[str, Any]) -> None:
        for name, leaf in outputs.items():
            self.graph.output(name, self.value_of(asarray(leaf)))
        for x, original in self._inputs:
            if self.value_of(x) is not original:
                self.graph.apply("copy", (self.value_of(x), original), "")


def _tracer_for(function: Callable[..., Any], examples: tuple[Any, ...]) -> ProgramTracer:
    if not shows_pytorch(function, examples):
        return ProgramTracer()
    from frit._torch.program import TorchProgramTracer

    return TorchProgramTracer()


def trace(
    function: Callable[..., Any],
    /,
    *examples: Any,
    axes: Mapping[str, Mapping[int, str] | Sequence[str | None]] | None = None,
) -> Program:
    """Compiles one call of a function to a `Program`, which runs, saves and exports without it.

    The arrays among the examples become inputs, named as the function's parameters are: "x", or
    "batch.tokens" inside a nest. All else is fixed as it is now. `axes` names the extents that may
    vary, as in {"x": {0: "batch"}}. The outputs are named likewise, or "output", "output.0"...
    """
    maker = _tracer_for(function, examples)
    unused, inputs = dict(axes or {}), []

    def stand_in(path: Path, leaf: Any) -> Any:
        if not maker.is_input(leaf):
            return leaf
        inputs.append(name := _dotted(path))
        return maker.stand_in(name, leaf, _shape_of(name, leaf, unused.pop(name, ()), maker.sizes))

    with maker.active():
        names = argument_names(function, len(examples))
        given = [map_leaves(stand_in, x, (name,)) for name, x in zip(names, examples, strict=True)]
        if unused:
            raise ValueError(f"`axes` names {list(unused)}, but the inputs are {inputs}")
        result = maker.call(function, given, {})
        maker.finish(_named_outputs(result))
    return Program(maker.compile(), maker.device)
