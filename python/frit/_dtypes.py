"""Dtypes, which are NumPy's, and what the Array API asks about them and about frit."""

import builtins
import contextlib
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from frit import _native
from frit._arrays import dtype_name
from frit._devices import GPU_KINDS, device_named, numbered
from frit._tensor import DType, Operand, Tensor, op

__all__ = [
    "__array_namespace_info__", "bool", "can_cast", "complex64", "complex128", "finfo", "float16",
    "float32", "float64", "iinfo", "int8", "int16", "int32", "int64", "isdtype", "result_type",
    "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip

bool = np.dtype(np.bool_)
int8, int16, int32, int64 = (np.dtype(f"int{bits}") for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64))
float16, float32, float64 = (np.dtype(f"float{bits}") for bits in (16, 32, 64))
complex64, complex128 = np.dtype(np.complex64), np.dtype(np.complex128)

_STANDARD = (
    *(bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64),
    *(float32, float64, complex64, complex128),
)
_KINDS = {  # by the first letter of frit's name; bfloat16 is taken for an "f"
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


def _dtype_of(x: Any) -> DType:
    return x.dtype if isinstance(x, Tensor | np.ndarray | np.generic) else np.dtype(x)


def isdtype(dtype: DTypeLike, kind: DTypeLike | tuple[DTypeLike, ...]) -> builtins.bool:
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if not isinstance(kind, str):
        return np.dtype(dtype) == np.dtype(kind)
    if kind not in _KINDS:
        raise ValueError(f"there is no kind {kind!r}; the kinds are {', '.join(_KINDS)}")
    return dtype_name(np.dtype(dtype)).replace("bf", "f")[0] in _KINDS[kind]


def result_type(*arrays_and_dtypes: Operand | DTypeLike) -> DType:
    """The dtype that these promote to, among which Python's numbers are weak."""
    numbers: list[Any] = [
        x for x in arrays_and_dtypes if type(x) in (builtins.bool, int, float, complex)
    ]
    dtypes = [_dtype_of(x) for x in arrays_and_dtypes if not any(x is y for y in numbers)]
    if not dtypes:
        raise ValueError("result_type needs at least one array or dtype")
    result = op("concat", *(op("zeros", shape=[1], dtype=dtype) for dtype in dtypes))
    for number in numbers:
        result = op("where", True, result, type(number)())
    return result.dtype


def can_cast(from_: DTypeLike | Tensor, to: DTypeLike, /) -> builtins.bool:
    return result_type(from_, to) == np.dtype(to)


@dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


@dataclass(frozen=True)
class IntegerInfo:
    bits: int
    max: int
    min: int
    dtype: DType


def _limits(dtype: DType) -> Any:
    """The module that knows the dtype."""
    return __import__(dtype.type.__module__.partition(".")[0])


def finfo(type: DTypeLike | Tensor, /) -> FloatInfo:
    info = _limits(_dtype_of(type)).finfo(_dtype_of(type))
    sizes = (float(x) for x in (info.eps, info.max, info.min, info.smallest_normal))
    return FloatInfo(info.bits, *sizes, info.dtype)  # type: ignore[call-arg, arg-type]


def iinfo(type: DTypeLike | Tensor, /) -> IntegerInfo:
    info = _limits(_dtype_of(type)).iinfo(_dtype_of(type))
    return IntegerInfo(info.bits, info.max, info.min, info.dtype)


class Info:
    """The standard's inspection API."""

    def capabilities(self) -> dict[str, builtins.bool | int]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 16}

    def default_device(self) -> str:
        return "cpu"

    def devices(self) -> tuple[str, ...]:
        """It opens each GPU that there is."""
        found = ["cpu"]
        for kind in GPU_KINDS.values():
            with contextlib.suppress(RuntimeError):  # from the first that there is not
                for number in itertools.count():
                    _native.wait_for(numbered(kind, number))
                    found.append(numbered(kind, number))
        return tuple(found)

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        device_named(device)
        return {
            "real floating": float64,
            "complex floating": complex128,
            "integral": int64,
            "indexing": int64,
        }

    def dtypes(
        self, *, device: str | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        device_named(device)
        return {dtype.name: dtype for dtype in _STANDARD if kind is None or isdtype(dtype, kind)}


def __array_namespace_info__() -> Info:
    return Info()
