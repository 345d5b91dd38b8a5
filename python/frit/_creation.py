"""Making tensors."""

import contextlib
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import frit
from frit._arrays import dtype_name
from frit._devices import device_named, gpu_of
from frit._dlpack import take_from_gpu, take_from_host
from frit._errors import TracingError
from frit._symbols import is_symbol, local, whole
from frit._tensor import Operand, Tensor, as_tuple, from_numpy, op, op_on, shared
from frit._trees import map_leaves

__all__ = [
    "arange", "asarray", "astype", "device_put", "empty", "empty_like", "eye", "from_dlpack",
    "full", "full_like", "linspace", "meshgrid", "ones", "ones_like", "tril", "triu", "zeros",
    "zeros_like",
]  # fmt: skip

Shape = int | Sequence[int]


def _holds_open_values(items: Any) -> bool:
    if isinstance(items, list | tuple):
        return any(map(_holds_open_values, items))
    return is_symbol(items) or isinstance(items, Tensor)


def _gpu_among(items: Sequence[Any]) -> str | None:
    if not any(issubclass(kind, list | tuple | Tensor) for kind in {*map(type, items)}):
        return None
    found = (_gpu_among(x) if isinstance(x, list | tuple) else gpu_of(x) for x in items)
    return next(filter(None, found), None)


def _from_sequence(items: Sequence[Any], dtype: DTypeLike | None, device: str | None) -> Tensor:
    """Beside tensors on a GPU, numbers go there too."""
    gpu = _gpu_among(items)
    if not (gpu or (local.tracer and dtype is None and _holds_open_values(items))):
        with contextlib.suppress(TracingError):
            return from_numpy(np.asarray(items, dtype))
    places = [device or (None if getattr(item, "ndim", 0) else gpu) for item in items]
    pairs = zip(items, places, strict=True)
    return frit.stack([asarray(item, dtype=dtype, device=place) for item, place in pairs])


def _placed(x: Tensor, device: str | None, copy: bool | None) -> Tensor:
    if device is None or device_named(device) == x.device:
        return x
    if copy is False:
        raise ValueError(f"a tensor on {x.device} cannot be on {device} without a copy")
    return x.to_device(str(device))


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
    if is_symbol(obj):
        is_narrowed = isinstance(obj, int) and dtype is not None and np.dtype(dtype).kind in "iu"
        obj = op("full", obj, shape=())
        obj = op("convert_checked", obj, dtype=np.dtype(dtype)) if is_narrowed else obj
    if isinstance(obj, Tensor):
        x = _placed(obj, device, copy)
        if dtype is None or np.dtype(dtype) == x.dtype:
            copies = x._is_numpys if copy is None else copy
            return x.copy() if copies and x is obj else x
        if copy is False:
            raise ValueError(f"a tensor of {x.dtype} cannot be {np.dtype(dtype)} without a copy")
        return x.astype(dtype)
    if type(obj) is not np.ndarray and gpu_of(obj):
        taken = from_dlpack(obj, device=device, copy=copy is not False)
        return asarray(taken, dtype=dtype, copy=False if copy is False else None)
    if copy is False:
        array = np.asarray(obj)
        if not np.may_share_memory(array, obj) and array.size:
            raise ValueError(f"a {type(obj).__name__} cannot be a tensor without a copy")
        return asarray(shared(array), dtype=dtype, device=device, copy=False)
    if isinstance(obj, list | tuple):
        return _placed(_from_sequence(obj, dtype, device), device, copy)
    if isinstance(obj, np.ma.MaskedArray):
        raise TypeError("a tensor has no mask; fill the masked array first")
    if dtype is not None:
        dtype_name(np.dtype(dtype))
    return _from_host(np.asarray(obj, dtype), device)


def _from_host(array: Any, device: str | None) -> Tensor:
    """A copy. What goes to a GPU at once needs none on the host."""
    if device_named(device) == "cpu":
        return from_numpy(array)
    is_plain = array.dtype.isnative and not local.tracer
    return (shared if is_plain else from_numpy)(array).to_device(str(device))


def device_put(x: Any, device: str, /) -> Any:
    """A tensor with the elements of x on a device; or a nest of them, for a nest of arrays."""
    return map_leaves(lambda _, leaf: asarray(leaf, device=device), x)


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Tensor:
    """A tensor that shares the memory of another library's, unless `copy` is true.

    An op on shared memory sees the elements as they are when it is called, whatever their owner
    does later. Assigning to the tensor writes to that memory.
    """
    source = gpu_of(x) or "cpu"
    moves = device_named(device, source) != source
    if moves and copy is False:
        raise BufferError(f"a tensor on {source} cannot be on {device} without a copy")
    if isinstance(x, Tensor) and (moves or copy):
        return asarray(x, device=device, copy=True)
    if source == "cpu":
        array = take_from_host(x)
        return _from_host(array, device) if moves or copy else shared(array)
    loan = take_from_gpu(x)
    if loan.strides and all(loan.shape) and copy is False:
        raise BufferError(f"memory of {source} is shared only if it is dense and row-major")
    return asarray(loan.tensor(), device=device, copy=copy or None)


def astype(
    x: Tensor, dtype: DTypeLike, /, *, copy: bool = True, device: str | None = None
) -> Tensor:
    return asarray(x, device=device).astype(dtype, copy=copy)


# ---- Filled ----


def _filled(name: str, shape: Shape, dtype: DTypeLike | None, device: str | None) -> Tensor:
    extents = [whole(extent) for extent in as_tuple(shape)]
    return op_on(device, name, shape=extents, dtype=np.dtype(dtype))


def zeros(shape: Shape, *, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    return _filled("zeros", shape, dtype, device)


def ones(shape: Shape, *, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    return _filled("ones", shape, dtype, device)


def full(
    shape: Shape, fill_value: Operand, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    fill = asarray(fill_value, dtype=dtype, device=device)
    return op("full", fill, shape=[whole(extent) for extent in as_tuple(shape)])


def _like(x: Operand, dtype: DTypeLike | None, device: str | None) -> dict[str, Any]:
    model = x if isinstance(x, np.ndarray) else asarray(x)
    dtype = model.dtype if dtype is None else dtype
    return {"shape": model.shape, "dtype": dtype, "device": device or gpu_of(model) or "cpu"}


def zeros_like(
    x: Operand, /, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    return zeros(**_like(x, dtype, device))


def ones_like(
    x: Operand, /, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    return ones(**_like(x, dtype, device))


def full_like(
    x: Operand, /, fill_value: Operand, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    return full(**_like(x, dtype, device), fill_value=fill_value)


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
    if stop is None:
        start, stop = 0, start
    if not all(isinstance(x, int | np.integer) for x in (start, stop, step)):
        return _from_host(np.arange(float(start), float(stop), float(step), dtype=dtype), device)
    if not step:
        raise ZeroDivisionError("the step of a range cannot be zero")
    if any(not is_symbol(x) and abs(x) > 2**48 for x in (start, stop, step)):
        return _from_host(np.arange(int(start), int(stop), int(step), dtype=dtype), device)
    kind = None if dtype is None else np.dtype(dtype)
    return op_on(
        device, "arange", start=whole(start), stop=whole(stop), step=whole(step), dtype=kind
    )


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
    ends = (complex(x) if isinstance(x, complex) else float(x) for x in (start, stop))
    points = np.linspace(*ends, operator.index(num), endpoint, dtype=dtype)  # type: ignore[call-overload]
    return _from_host(points, device)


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
