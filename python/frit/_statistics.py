"""Reductions and running totals."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from frit._creation import asarray
from frit._elementwise import truth
from frit._manipulation import along, axes_of, broadcast_to, concat, flattened, resolve_axis
from frit._symbols import can_assume
from frit._tensor import Axes, Operand, Tensor, beside, op

__all__ = [
    "all", "any", "argmax", "argmin", "count_nonzero", "cumulative_prod", "cumulative_sum", "diff",
    "logsumexp", "max", "mean", "min", "prod", "std", "sum", "var",
]  # fmt: skip


def _reduce(name: str, x: Operand, axis: Axes, keepdims: bool, **attributes: float) -> Tensor:
    return op(name, x, axes=axes_of(axis), keep_axes=bool(keepdims) or None, **attributes)


def _in_dtype(dtype: DTypeLike | None, x: Operand, total: Callable[[Operand], Tensor]) -> Tensor:
    if dtype is None:
        return total(x)
    return total(asarray(x).astype(dtype, copy=False)).astype(dtype, copy=False)


def _choose(name: str, x: Operand, axis: Axes, keepdims: bool) -> Tensor:
    x = asarray(x)
    result = _reduce(name, x, axis, keepdims)
    for place in range(x.ndim) if axis is None else axes_of(axis) or ():
        if can_assume(x.shape[place]) and not x.shape[place]:
            raise ValueError(f"{name}: there are no elements along axis {place} of {x.shape}")
    return result


def sum(
    x: Operand, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    return _in_dtype(dtype, x, lambda x: _reduce("sum", x, axis, keepdims))


def prod(
    x: Operand, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    return _in_dtype(dtype, x, lambda x: _reduce("prod", x, axis, keepdims))


def mean(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _reduce("mean", x, axis, keepdims)


def var(
    x: Operand, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    return _reduce("var", x, axis, keepdims, correction=float(correction))


def std(
    x: Operand, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    return _reduce("std", x, axis, keepdims, correction=float(correction))


def logsumexp(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _reduce("logsumexp", x, axis, keepdims)


def max(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _choose("max", x, axis, keepdims)


def min(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _choose("min", x, axis, keepdims)


def argmax(x: Operand, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    return _choose("argmax", x, axis, keepdims)


def argmin(x: Operand, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    return _choose("argmin", x, axis, keepdims)


def all(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _reduce("min", truth(x), axis, keepdims)


def any(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _reduce("max", truth(x), axis, keepdims)


def count_nonzero(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _reduce("sum", truth(x), axis, keepdims)


def _running(
    name: str, x: Operand, axis: int | None, dtype: DTypeLike | None, first: bool
) -> Tensor:
    x = asarray(x)
    if axis is None and x.ndim > 1:
        raise ValueError(f"{name}: a tensor of rank {x.ndim} needs an axis")
    x, place = flattened(x, axis)
    return _in_dtype(dtype, x, lambda x: op(name, x, axis=place, include_initial=bool(first)))


def cumulative_sum(
    x: Operand,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    return _running("cumulative_sum", x, axis, dtype, include_initial)


def cumulative_prod(
    x: Operand,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    return _running("cumulative_prod", x, axis, dtype, include_initial)


def diff(
    x: Operand,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Operand | None = None,
    append: Operand | None = None,
) -> Tensor:
    if n < 0:
        raise ValueError(f"diff: n is {n}, and cannot be negative")
    x = asarray(x)
    axis = resolve_axis(axis, x.ndim)
    edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    parts = [beside(x, part) for part in (prepend, x, append) if part is not None]
    x = concat([part if part.ndim else broadcast_to(part, edge) for part in parts], axis=axis)
    for _ in range(n):
        later, earlier = along(x, axis, 1, None), along(x, axis, None, -1)
        x = later != earlier if x.dtype == np.bool_ else later - earlier
    return x
