"""Derivatives of functions of tensors.

Outside a trace the function runs as usual, on a tape, so it may branch on its values. In a trace
the derivative is built in the graph. Either way it is more ops, and can be differentiated again.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from frit import _native
from frit._creation import asarray, zeros_like
from frit._dtypes import isdtype
from frit._errors import TracingError
from frit._symbols import local
from frit._tensor import Tensor, as_tuple, op, op_many
from frit._trees import Path, leaves_of, map_leaves, with_leaves

__all__ = ["grad", "jvp", "value_and_grad", "vjp"]


def _can_vary(x: Tensor) -> bool:
    return isdtype(x.dtype, ("real floating", "complex floating"))


def _own(x: Any, dtype: Any = None) -> Tensor:
    """A tensor that no later assignment or owner of memory changes."""
    return asarray(x, dtype=dtype).copy()


class _Run:
    """One call of a function, of which derivatives can be taken."""

    def __init__(self, function: Callable[..., Any], primals: Sequence[Any], has_aux: bool) -> None:
        self.tracer = local.tracer
        self.tape = None if self.tracer else _native.Tape()
        local.tapes += 1
        _native.count_workers(0, 1)
        try:
            self.primals = map_leaves(self._watch, tuple(primals))
            self.variables = leaves_of(self.primals)
            result = function(*map_leaves(lambda _, x: x.copy(), self.primals))
            if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
                raise TypeError("with has_aux, the function must return a pair")
            self.aux: list[Any] = [result[1]] if has_aux else []
            result = result[0] if has_aux else result
            self.result = map_leaves(lambda _, y: _own(y), result)
            self.outputs = {path: y.copy() for path, y in leaves_of(self.result).items()}
        finally:
            _native.count_workers(0, -1)
            local.tapes -= 1
            if self.tape:
                self.tape.close()

    def _watch(self, _: Path, leaf: Any) -> Tensor:
        x = _own(leaf)
        if not _can_vary(x):
            raise TypeError(
                f"a derivative is by floats or complex numbers, but was given {x.dtype}"
            )
        return self.tape.watch(x) if self.tape else op("clone", x)

    def derive(self, name: str, *operands: Tensor) -> tuple[Tensor, ...]:
        if local.tracer is not self.tracer:
            raise TracingError("a pullback must be called in the same trace as its frit.vjp")
        if not self.variables:
            return ()
        if self.tape:
            return as_tuple(self.tape.derive(name, "", *operands))
        return op_many(name, *operands)

    def like_primals(self, leaves: Sequence[Tensor]) -> Any:
        return with_leaves(self.primals, dict(zip(self.variables, leaves, strict=True)))


def _seeds(given: Any, values: dict[Path, Tensor], noun: str) -> dict[Path, Tensor]:
    """A tangent or a cotangent for each value that can vary. Python's numbers take its dtype."""
    leaves = leaves_of(given)
    wanted = {path: x for path, x in values.items() if _can_vary(x)}
    if not wanted.keys() <= leaves.keys() <= values.keys():
        raise TypeError(f"the {noun}s must be nested as their values are")
    return {
        path: _own(leaves[path], x.dtype if type(leaves[path]) in (int, float, complex) else None)
        for path, x in wanted.items()
    }


def vjp(function: Callable[..., Any], /, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """The function's result and its pullback; and with `has_aux`, the second of its pair.

    The pullback takes a cotangent of the result, and returns a tuple with one for each primal.
    """
    run = _Run(function, primals, has_aux)
    variables = run.variables.values()

    def pullback(cotangent: Any) -> Any:
        seeds = _seeds(cotangent, run.outputs, "cotangent")
        parts = [run.derive("vjp", run.outputs[path], seeds[path], *variables) for path in seeds]
        parts = parts or [tuple(map(zeros_like, variables))]
        return run.like_primals(
            [functools.reduce(operator.add, x) for x in zip(*parts, strict=True)]
        )

    return run.result, pullback, *run.aux


def jvp(
    function: Callable[..., Any],
    /,
    primals: Sequence[Any],
    tangents: Sequence[Any],
    *,
    has_aux: bool = False,
) -> tuple[Any, ...]:
    """The function's result and its tangent; and with `has_aux`, the second of its pair."""
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise TypeError("the primals and the tangents are tuples, with an item for each argument")
    run = _Run(function, primals, has_aux)
    seeds = _seeds(tangents, run.variables, "tangent")
    pairs = [x for path, variable in run.variables.items() for x in (variable, seeds[path])]
    pushed = {
        path: run.derive("jvp", y, *pairs)[0] if pairs and _can_vary(y) else zeros_like(y)
        for path, y in run.outputs.items()
    }
    return run.result, with_leaves(run.result, pushed), *run.aux


def value_and_grad(
    function: Callable[..., Any], /, argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that returns both what `function` does and what `grad` of it would."""
    places = as_tuple(argnums)
    is_single = isinstance(argnums, int | np.integer)

    @functools.wraps(function, updated=())
    def both(*args: Any, **kwargs: Any) -> Any:
        if not all(-len(args) <= place < len(args) for place in places):
            raise TypeError(f"argnums is {argnums}, but there are {len(args)} positional arguments")
        if len({place % len(args) for place in places}) < len(places):
            raise ValueError(f"argnums is {argnums}, which names an argument twice")

        def partial(*chosen: Any) -> Any:
            given = list(args)
            for place, x in zip(places, chosen, strict=True):
                given[place] = x
            return function(*given, **kwargs)

        run = _Run(partial, [args[place] for place in places], has_aux)
        loss = run.result
        if not isinstance(loss, Tensor) or loss.ndim or not isdtype(loss.dtype, "real floating"):
            found = f"{loss.dtype}{list(loss.shape)}" if isinstance(loss, Tensor) else type(loss)
            raise TypeError(f"a gradient is of one real number, but the function returned {found}")
        gradients = run.like_primals(run.derive("grad", loss, *run.variables.values()))
        return (loss, *run.aux) if has_aux else loss, gradients[0] if is_single else gradients

    return both


def grad(
    function: Callable[..., Any], /, argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that returns the gradient of a real number by the arguments at `argnums`.

    By a complex z it is d/d(re z) + i d/d(im z). With `has_aux` the function returns a pair, whose
    second is returned after the gradient.
    """
    both = value_and_grad(function, argnums, has_aux=has_aux)

    @functools.wraps(function, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, gradients = both(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return gradient
