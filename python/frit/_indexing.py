"""NumPy's indexing, as ops: a slice, a reshape, and then `index` for any arrays of indices."""

import operator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import frit
from frit._symbols import is_symbol, least, local, most, whole
from frit._tensor import Operand, Tensor, as_part, beside, op


@dataclass
class _Selection:
    starts: list[int] = field(default_factory=list)  # these three are the slice
    counts: list[int] = field(default_factory=list)
    steps: list[int] = field(default_factory=list)
    is_whole: bool = True  # whether that leaves nothing out
    shape: list[int] = field(default_factory=list)  # the slice, with axes dropped and added
    arrays: list[tuple[int, Tensor]] = field(default_factory=list)  # each with its first axis there
    place: int = 0  # among the other axes, of those that the arrays give
    may_fault: bool = False

    def cut(self, start: int, count: int, step: int) -> None:
        self.starts.append(start)
        self.counts.append(count)
        self.steps.append(step)

    def keep(self, extent: int) -> None:
        self.cut(0, extent, 1)
        self.shape.append(extent)

    def view(self, x: Tensor) -> Tensor:
        if not self.is_whole:
            x = op("slice", x, shape=self.counts, starts=self.starts, steps=self.steps)
        return x if self.shape == self.counts else op("reshape", x, shape=self.shape)

    def coordinates(self) -> tuple[list[int], list[Tensor]]:
        axes, indices = [], []
        for axis, array in self.arrays:
            is_mask = array.dtype.kind == "b"
            for offset, index in enumerate(frit.nonzero(array) if is_mask else [array]):
                axes.append(axis + offset)
                indices.append(index)
        return axes, indices

    def order(self, rank: int, indexed: int) -> list[int]:
        """The axes of what `index` gives, in NumPy's order."""
        first = rank - (len(self.shape) - indexed)
        moved = first + self.place
        return [*range(first, moved), *range(first), *range(moved, rank)]


def _span(piece: slice, extent: int) -> tuple[int, int, int]:
    """The start, count and step."""
    step = 1 if piece.step is None else operator.index(piece.step)
    if not (is_symbol(extent) or is_symbol(piece.start) or is_symbol(piece.stop)):
        picked = range(*piece.indices(extent))
        return picked.start if picked else 0, len(picked), step if len(picked) > 1 else 1
    if step == 0:
        raise ValueError("slice step cannot be zero")
    low, high = (0, extent) if step > 0 else (-1, extent - 1)

    def bound(given: Any, default: int) -> int:
        if given is None:
            return default
        given = whole(given)
        return most(given + extent, low) if given < 0 else least(given, high)

    start = bound(piece.start, low if step > 0 else high)
    stop = bound(piece.stop, high if step > 0 else low)
    reach = most(stop - start if step > 0 else start - stop, 0)
    return start, reach if abs(step) == 1 else (reach + abs(step) - 1) // abs(step), step


def _classify(item: Any) -> Any:
    """None, an ellipsis, a slice, an integer, or an array of integers or bools."""
    if item is None or item is ... or type(item) in (slice, int):
        return item
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return whole(item)
    array = item if isinstance(item, Tensor) else np.asarray(item)
    if isinstance(item, list | tuple) and not array.size:
        return array.astype(np.int64)
    if array.dtype.kind not in "biu":
        raise IndexError(
            "an index is an integer, a slice, an ellipsis, None, or an array of integers or bools"
        )
    return array


def _is_array(item: Any) -> bool:
    return isinstance(item, Tensor | np.ndarray)


def _axes_used(item: Any) -> int:
    if _is_array(item) and item.dtype.kind == "b":
        return int(item.ndim)
    return 0 if item is None or item is ... else 1


def _check_range(index: int, axis: int, extent: int) -> None:
    if is_symbol(extent) and extent.value is None:  # type: ignore[attr-defined]
        return  # the op checks it, once the extent has been read
    if not -extent <= index < extent:
        raise IndexError(f"index {index} is out of bounds for axis {axis} with size {extent}")


def _add_mask(selection: _Selection, x: Tensor, mask: Any, extents: tuple[int, ...]) -> None:
    if mask.shape != extents:
        raise IndexError(f"the mask has shape {mask.shape}, but its axes have {extents}")
    selection.arrays.append(
        (len(selection.shape), beside(x, mask) if extents else beside(x, mask)[None])
    )
    for extent in extents:
        selection.keep(extent)
    if not extents:
        selection.shape.append(1)


def _add_indices(selection: _Selection, x: Tensor, indices: Any, axis: int) -> None:
    extent = x.shape[axis]
    if isinstance(indices, Tensor):
        selection.may_fault = True
    elif indices.size:
        _check_range(int(indices.min()), axis, extent)
        _check_range(int(indices.max()), axis, extent)
    indices = beside(x, indices)
    if indices.dtype != np.int32:
        indices = indices.astype(np.int64, copy=False)
    selection.arrays.append((len(selection.shape), indices))
    selection.keep(extent)


def _select(x: Tensor, key: Any) -> _Selection:
    items = [_classify(item) for item in (key if isinstance(key, tuple) else (key,))]
    shape, used = x.shape, sum(map(_axes_used, items))
    ellipses = sum(item is ... for item in items)
    if used > len(shape):
        raise IndexError(f"{used} axes are indexed, but the tensor has {len(shape)}")
    if ellipses > 1:
        raise IndexError("an index can have only one ellipsis")

    selection = _Selection()
    advanced = []  # beside an array, an integer counts too
    for position, item in enumerate(items if ellipses else [*items, ...]):
        axis = len(selection.counts)
        if item is None:
            selection.shape.append(1)
        elif item is ...:
            for extent in shape[axis : axis + len(shape) - used]:
                selection.keep(extent)
        elif isinstance(item, slice):
            if item.start is None and item.stop is None and item.step is None:
                selection.keep(shape[axis])
                continue
            selection.cut(*_span(item, shape[axis]))
            selection.shape.append(selection.counts[-1])
            selection.is_whole = False
        else:
            advanced.append((position, len(selection.shape)))
            if not _is_array(item):
                _check_range(item, axis, shape[axis])
                selection.cut(item + shape[axis] if item < 0 else item, 1, 1)
                selection.is_whole = False
            elif item.dtype.kind == "b":
                _add_mask(selection, x, item, shape[axis : axis + item.ndim])
            else:
                _add_indices(selection, x, item, axis)
    if selection.arrays and advanced[-1][0] - advanced[0][0] == len(advanced) - 1:
        selection.place = advanced[0][1]
    return selection


def _pick(view: Tensor, axes: list[int], indices: list[Tensor]) -> Tensor:
    try:
        return op("index", view, *indices, axes=axes)
    except ValueError as error:
        raise IndexError(str(error)) from None


def read(x: Tensor, key: Any) -> Tensor:
    selection = _select(x, key)
    view = selection.view(x)
    if not selection.arrays:
        return as_part(x.copy() if view is x else view)
    first, mask = selection.arrays[0]
    if len(selection.arrays) == 1 and mask.dtype.kind == "b" and first == selection.place:
        return op("compress", view, mask, axis=first)
    axes, indices = selection.coordinates()
    picked = _pick(view, axes, indices)
    if not selection.place:
        return picked
    return op("transpose", picked, axes=selection.order(picked.ndim, len(axes)))


def _fitted(value: Tensor, shape: tuple[int, ...] | list[int]) -> Tensor:
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = op("squeeze", value, axes=[0])
    return op("broadcast", value, shape=shape)


def _put(selection: _Selection, view: Tensor, value: Tensor) -> Tensor:
    first, mask = selection.arrays[0]
    if len(selection.arrays) == 1 and mask.dtype.kind == "b":
        after = view.ndim - first - mask.ndim
        if value.ndim <= after:  # every place gets the same, so they need not be counted
            mask = op("reshape", mask, shape=mask.shape + (1,) * after)
            return op("where", mask, _fitted(value, view.shape), view)
    axes, indices = selection.coordinates()
    shape = _pick(view, axes, indices).shape
    order = selection.order(len(shape), len(axes))
    value = _fitted(value, [shape[axis] for axis in order])
    if selection.place:
        value = op("transpose", value, axes=[order.index(axis) for axis in range(len(order))])
    return op("index_put", view, value, *indices, axes=axes)


def written(x: Tensor, key: Any, given: Operand) -> Tensor:
    """x, with a value in place of what the key reads."""
    selection = _select(x, key)
    value = beside(x, given, x.dtype)
    if selection.arrays:
        value = _put(selection, selection.view(x), value)
    else:
        value = _fitted(value, selection.shape)
    value = op("reshape", value, shape=selection.counts)
    if not selection.is_whole:
        value = op(
            "slice_assign",
            *(x, value),
            shape=selection.counts,
            starts=selection.starts,
            steps=selection.steps,
        )
    if selection.may_fault and not local.tracer:
        value._storage(False)  # so that a bad index leaves x as it was
    return value
