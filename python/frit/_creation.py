"""Making tensors."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

import frit
from frit import _native
from frit._arrays import dtype_name, numpy_dtype
from frit._errors import TracingError
from frit._symbols import is_symbol, whole
from frit._tensor import (
    DLPACK_BFLOAT,
    DLPACK_UINT,
    Operand,
    Tensor,
    as_tuple,
    check_device,
    from_numpy,
    op,
    shared,
)

__all__ = [
    "arange", "asarray", "astype", "empty", "empty_like", "eye", "from_dlpack", "full", "full_like",
    "linspace", "meshgrid", "ones", "ones_like", "tril", "triu", "zeros", "zeros_like",
]  # fmt: skip

Shape = int | Sequence[int]


def _holds_open_values(items: Any) -> bool:
    if isinstance(items, list | tuple):
        return any(map(_holds_open_values, items))
    return is_symbol(items) or isinstance(items, Tensor)


def _from_sequence(items: Sequence[Any], dtype: DTypeLike | None) -> Tensor:
    try:
        array = np.asarray(items, dtype)
        if array.dtype != object or not _holds_open_values(items):
            return from_numpy(array)
    except TracingError:
        pass
    return frit.stack([asarray(item, dtype=dtype) for item in items])


def asarray(
    obj: Any,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    copy: bool | None = None,
) -> Tensor:
    """A tensor with the elements of an array, a number or nested lists.

    Another library's array is copied, so that ops on it can wait. With `copy=False` the tensor
    shares its memory instead, as from `from_dlpack`.
    """
    check_device(device)
    if is_symbol(obj):
        obj = op("full", obj, shape=())
    if isinstance(obj, Tensor):
        if dtype is None or np.dtype(dtype) == obj.dtype:
            return obj.copy() if copy else obj
        if copy is False:
            raise ValueError(f"a tensor of {obj.dtype} cannot be {np.dtype(dtype)} without a copy")
        return obj.astype(dtype)
    if copy is False:
        array = np.asarray(obj)
        if not np.may_share_memory(array, obj) and array.size:
            raise ValueError(f"a {type(obj).__name__} cannot be a tensor without a copy")
        return asarray(shared(array), dtype=dtype, copy=False)
    if isinstance(obj, list | tuple):
        return _from_sequence(obj, dtype)
    if isinstance(obj, np.ma.MaskedArray):
        raise TypeError("a tensor has no mask; fill the masked array first")
    if dtype is not None:
        dtype_name(np.dtype(dtype))
    return from_numpy(np.asarray(obj, dtype))


class _Integers:
    """An exporter, whose bfloat16 passes through NumPy as uint16."""

    def __init__(self, source: Any) -> None:
        self.source, self.is_bfloat = source, False

    def __dlpack_device__(self) -> Any:
        return self.source.__dlpack_device__()

    def __dlpack__(self, **keywords: Any) -> Any:
        capsule = self.source.__dlpack__(**keywords)
        self.is_bfloat = _native.recode(capsule, DLPACK_BFLOAT, DLPACK_UINT)
        return capsule


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Tensor:
    """A tensor that shares the memory of another library's, unless `copy` is true.

    An op on shared memory sees the elements as they are when it is called, whatever their owner
    does later. Assigning to the tensor writes to that memory.
    """
    check_device(device)
    if getattr(x, "is_neg", bool)():  # PyTorch exports the memory, and drops the sign
        raise BufferError("this tensor is lazily negated; call its resolve_neg() first")
    exporter = _Integers(x)
    array: NDArray[Any] = np.from_dlpack(exporter)
    if exporter.is_bfloat:
        array = array.view(numpy_dtype("bf16"))
    return from_numpy(array) if copy else shared(array)


def astype(
    x: Tensor, dtype: DTypeLike, /, *, copy: bool = True, device: str | None = None
) -> Tensor:
    check_device(device)
    return asarray(x).astype(dtype, copy=copy)


# ---- Filled ----


def _filled(name: str, shape: Shape, dtype: DTypeLike | None, device: str | None) -> Tensor:
    check_device(device)
    return op(name, shape=[whole(extent) for extent in as_tuple(shape)], dtype=np.dtype(dtype))


def zeros(shape: Shape, *, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    return _filled("zeros", shape, dtype, device)


def ones(shape: Shape, *, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    return _filled("ones", shape, dtype, device)


def full(
    shape: Shape, fill_value: Operand, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    fill = asarray(fill_value, dtype=dtype, device=device)
    return op("full", fill, shape=[whole(extent) for extent in as_tuple(shape)])


def _like(x: Operand, dtype: DTypeLike | None) -> dict[str, Any]:
    model = x if isinstance(x, np.ndarray) else asarray(x)
    return {"shape": model.shape, "dtype": model.dtype if dtype is None else dtype}


def zeros_like(
    x: Operand, /, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    return zeros(**_like(x, dtype), device=device)


def ones_like(
    x: Operand, /, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    return ones(**_like(x, dtype), device=device)


def full_like(
    x: Operand, /, fill_value: Operand, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    return full(**_like(x, dtype), fill_value=fill_value, device=device)


empty, empty_like = zeros, zeros_like


# ---- Counted ----


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    check_device(device)
    if stop is None:
        start, stop = 0, start
    if not all(isinstance(x, int | np.integer) for x in (start, stop, step)):
        return from_numpy(np.arange(float(start), float(stop), float(step), dtype=dtype))
    if not step:
        raise ZeroDivisionError("the step of a range cannot be zero")
    if any(not is_symbol(x) and abs(x) > 2**48 for x in (start, stop, step)):
        return from_numpy(np.arange(int(start), int(stop), int(step), dtype=dtype))
    kind = None if dtype is None else np.dtype(dtype)
    return op("arange", start=whole(start), stop=whole(stop), step=whole(step), dtype=kind)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    endpoint: bool = True,
) -> Tensor:
    check_device(device)
    ends = (complex(x) if isinstance(x, complex) else float(x) for x in (start, stop))
    return from_numpy(np.linspace(*ends, operator.index(num), endpoint, dtype=dtype))  # type: ignore[call-overload]


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    square = ones((n_rows, n_rows if n_cols is None else n_cols), dtype=dtype, device=device)
    return tril(triu(square, k=k), k=k)


def tril(x: Operand, /, *, k: int = 0) -> Tensor:
    return op("tril", x, k=k)


def triu(x: Operand, /, *, k: int = 0) -> Tensor:
    return op("triu", x, k=k)


def meshgrid(*arrays: Operand, indexing: str = "xy") -> tuple[Tensor, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f'indexing must be "xy" or "ij", not {indexing!r}')
    lines = [frit.reshape(x, -1) for x in arrays]
    axes = list(range(len(lines)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = [lines[axis].size for axis in axes]
    return tuple(
        op("broadcast", line, shape=shape, axes=[axis])
        for line, axis in zip(lines, axes, strict=True)
    )
