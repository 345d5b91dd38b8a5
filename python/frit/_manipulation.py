"""Moving the elements of tensors."""

import operator
from collections.abc import Sequence

import numpy as np

import frit
from frit._creation import Shape, arange, asarray, zeros
from frit._errors import AxisError
from frit._symbols import whole
from frit._tensor import Axes, Operand, Tensor, as_part, as_tuple, beside, op, op_many

__all__ = [
    "broadcast_arrays", "broadcast_shapes", "broadcast_to", "concat", "expand_dims", "flip",
    "matrix_transpose", "moveaxis", "permute_dims", "repeat", "reshape", "roll", "squeeze", "stack",
    "take", "take_along_axis", "tile", "unstack",
]  # fmt: skip


def resolve_axis(axis: int, rank: int) -> int:
    axis = operator.index(axis)
    if not -rank <= axis < rank:
        raise AxisError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def axes_of(axis: Axes) -> tuple[int, ...] | None:
    return None if axis is None else tuple(map(operator.index, as_tuple(axis)))


def flattened(x: Operand, axis: int | None) -> tuple[Tensor, int]:
    """With no axis, the elements in a row."""
    x = asarray(x)
    return (reshape(x, -1), 0) if axis is None else (x, resolve_axis(axis, x.ndim))


def along(x: Tensor, axis: int, start: int | None, stop: int | None) -> Tensor:
    return x[(slice(None),) * axis + (slice(start, stop),)].copy()


def reshape(x: Operand, /, shape: Shape, *, copy: bool | None = None) -> Tensor:
    reshaped = op("reshape", x, shape=[whole(extent) for extent in as_tuple(shape)])
    return as_part(reshaped) if copy is False else reshaped


def broadcast_to(x: Operand, /, shape: Shape) -> Tensor:
    return op("broadcast", x, shape=[whole(extent) for extent in as_tuple(shape)])


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    met = zeros(())
    for shape in shapes:
        met = op("expand", met, shape=as_tuple(shape))
    return met.shape


def broadcast_arrays(*arrays: Operand) -> tuple[Tensor, ...]:
    tensors = [asarray(x) for x in arrays]
    shape = broadcast_shapes(*(x.shape for x in tensors))
    return tuple(broadcast_to(x, shape) for x in tensors)


def concat(arrays: Sequence[Operand], /, *, axis: int | None = 0) -> Tensor:
    if axis is None:
        return op("concat", *(reshape(x, -1) for x in arrays))
    return op("concat", *arrays, axis=operator.index(axis))


def stack(arrays: Sequence[Operand], /, *, axis: int = 0) -> Tensor:
    return concat([expand_dims(x, axis) for x in arrays], axis=axis)


def unstack(x: Operand, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    x = asarray(x)
    count = operator.index(x.shape[resolve_axis(axis, x.ndim)])
    parts = op_many("split", x, sizes=[1] * count, axis=axis) if count else ()
    return tuple(squeeze(part, axis) for part in parts)


def expand_dims(x: Operand, /, axis: int | Sequence[int] = 0) -> Tensor:
    return op("unsqueeze", x, axes=axes_of(axis))


def squeeze(x: Operand, /, axis: Axes = None) -> Tensor:
    if axis is None:
        axis = [place for place, extent in enumerate(asarray(x).shape) if extent == 1]
    return op("squeeze", x, axes=axes_of(axis))


def flip(x: Operand, /, *, axis: Axes = None) -> Tensor:
    return op("flip", x, axes=axes_of(axis))


def permute_dims(x: Operand, /, axes: Sequence[int]) -> Tensor:
    return op("transpose", x, axes=axes_of(axes))


def matrix_transpose(x: Operand, /) -> Tensor:
    return op("swap_axes", x, axes=(-2, -1))


def moveaxis(
    x: Operand, source: int | Sequence[int], destination: int | Sequence[int], /
) -> Tensor:
    x = asarray(x)
    sources, places = (
        [resolve_axis(a, x.ndim) for a in as_tuple(b)] for b in (source, destination)
    )
    if not len(sources) == len(places) == len(set(places)):
        raise ValueError("moveaxis: each source needs a destination of its own")
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        order.insert(place, axis)
    return permute_dims(x, order)


def repeat(x: Operand, repeats: Operand, /, *, axis: int | None = None) -> Tensor:
    x, axis = flattened(x, axis)
    if isinstance(repeats, int | np.integer):
        return op("repeat", x, repeats=[whole(repeats)], axes=[axis])
    counts = broadcast_to(beside(x, repeats), x.shape[axis])
    if counts.dtype.kind not in "biu":
        raise TypeError(f"repeat: the counts are {counts.dtype}, and should be integers")
    if frit.any(counts < 0):
        raise ValueError("repeat: a count is negative")
    ends = frit.cumulative_sum(counts, dtype=np.int64)
    places = frit.searchsorted(ends, arange(int(frit.sum(counts)), device=x.device), side="right")
    return take(x, places, axis=axis)


def roll(x: Operand, /, shift: int | Sequence[int], *, axis: Axes = None) -> Tensor:
    x = asarray(x, copy=True)
    if axis is None:
        return reshape(roll(reshape(x, -1), shift, axis=0), x.shape)
    shifts, axes = as_tuple(shift), [resolve_axis(a, x.ndim) for a in as_tuple(axis)]
    shifts *= len(axes) if len(shifts) == 1 else 1
    for amount, place in zip(shifts, axes * (len(shifts) if len(axes) == 1 else 1), strict=True):
        if x.shape[place]:
            cut = -whole(amount) % x.shape[place]
            x = concat([along(x, place, cut, None), along(x, place, None, cut)], axis=place)
    return x


def tile(x: Operand, repetitions: Shape, /) -> Tensor:
    x, counts = asarray(x), [whole(count) for count in as_tuple(repetitions)]
    return op("tile", expand_dims(x, range(len(counts) - x.ndim)), repeats=counts)


def _indices(x: Tensor, indices: Operand) -> Tensor:
    tensor = beside(x, indices)
    if tensor.dtype.kind not in "iu":
        raise TypeError(f"the indices are {tensor.dtype}, and should be integers")
    return tensor if tensor.dtype == np.int32 else tensor.astype(np.int64, copy=False)


def take(x: Operand, indices: Operand, /, *, axis: int | None = None) -> Tensor:
    x, axis = flattened(x, axis)
    return op("take", x, _indices(x, indices), axis=axis)


def take_along_axis(x: Operand, indices: Operand, /, *, axis: int = -1) -> Tensor:
    x = asarray(x)
    return op("take_along_axis", x, _indices(x, indices), axis=operator.index(axis))
