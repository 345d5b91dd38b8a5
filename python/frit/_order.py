"""Sorting, searching and sets."""

import operator
from typing import NamedTuple

import numpy as np

from frit._creation import asarray, ones_like, zeros_like
from frit._elementwise import isnan, where
from frit._manipulation import concat, reshape, take, take_along_axis, unstack
from frit._statistics import cumulative_sum, diff
from frit._tensor import Operand, Tensor, beside, op

__all__ = [
    "argsort", "isin", "nonzero", "searchsorted", "sort", "unique_all", "unique_counts",
    "unique_inverse", "unique_values",
]  # fmt: skip


def argsort(
    x: Operand, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """Always stable. NaN is the largest, and complex numbers go by their real parts first."""
    x, axis = asarray(x), operator.index(axis)
    if x.dtype.kind != "c":
        return op("argsort", x, axis=axis, descending=bool(descending))
    order = argsort(x.imag, axis=axis, descending=descending)
    then = argsort(take_along_axis(x.real, order, axis=axis), axis=axis, descending=descending)
    return take_along_axis(order, then, axis=axis)


def sort(x: Operand, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    return take_along_axis(x, argsort(x, axis=axis, descending=descending), axis=axis)


def _precedes(a: Tensor, b: Tensor) -> Tensor:
    if "c" in (a.dtype.kind, b.dtype.kind):
        return _precedes(a.real, b.real) | ((a.real == b.real) & _precedes(a.imag, b.imag))
    return (a < b) | (isnan(b) & ~isnan(a))


def searchsorted(
    x1: Operand, x2: Operand, /, *, side: str = "left", sorter: Operand | None = None
) -> Tensor:
    if side not in ("left", "right"):
        raise ValueError(f'side must be "left" or "right", not {side!r}')
    ordered = asarray(x1)
    sought = beside(ordered, x2)
    if ordered.ndim != 1:
        raise ValueError(f"searchsorted: the sorted tensor has rank {ordered.ndim}, not 1")
    if sorter is not None:
        ordered = take(ordered, sorter)
    count, strides = ordered.size, [1]
    while strides[-1] <= count:
        strides.append(2 * strides[-1])
    passed = zeros_like(sought, dtype=np.int64)
    for stride in strides[-2::-1]:
        further = passed + stride
        met = op("take", ordered, further - 1, bounds="clamp")
        goes_on = _precedes(met, sought) if side == "left" else ~_precedes(sought, met)
        passed = where(goes_on & (further <= count), further, passed)
    return passed


def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Tensor:
    model = x1 if isinstance(x1, Tensor) else asarray(x2)
    sought, ordered = beside(model, x1), sort(reshape(beside(model, x2), -1))
    found = zeros_like(sought, dtype=np.bool_)
    if ordered.size:
        found = op("take", ordered, searchsorted(ordered, sought), bounds="clamp") == sought
    return ~found if invert else found


def nonzero(x: Operand, /) -> tuple[Tensor, ...]:
    x = asarray(x)
    if not x.ndim:
        raise ValueError("nonzero: a tensor of rank 0 has no positions")
    return unstack(op("nonzero", x), axis=1)


class UniqueAll(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def unique_all(x: Operand, /) -> UniqueAll:
    """In sorted order. Each NaN is a value of its own."""
    x = asarray(x)
    order = argsort(reshape(x, -1))
    ordered = take(x, order)
    is_first = concat([ones_like(order, dtype=np.bool_)[:1], ordered[1:] != ordered[:-1]])
    (starts,) = nonzero(is_first)
    inverse = op("scatter", order, order, cumulative_sum(is_first) - 1)
    counts = diff(starts, append=x.size)
    return UniqueAll(take(ordered, starts), take(order, starts), reshape(inverse, x.shape), counts)


def unique_counts(x: Operand, /) -> UniqueCounts:
    found = unique_all(x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: Operand, /) -> UniqueInverse:
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)


def unique_values(x: Operand, /) -> Tensor:
    return unique_all(x).values
