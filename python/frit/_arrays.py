"""frit's dtypes as NumPy's, and the way in for arrays that the C library cannot read."""

import functools
import importlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from frit._devices import gpu_of, mixture

_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}

_IN_ML_DTYPES = {
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e4m3fnuz": "float8_e4m3fnuz",
    "f8e5m2fnuz": "float8_e5m2fnuz",
    "f8e8m0": "float8_e8m0fnu",
    "f4e2m1": "float4_e2m1fn",
    "i4": "int4",
    "u4": "uint4",
    "i2": "int2",
    "u2": "uint2",
}


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    """The dtype of arrays for one of frit's. Only those that NumPy lacks import ml_dtypes."""
    if name not in _IN_ML_DTYPES:
        return np.dtype(name if name == "bool" else _KINDS[name[0]] + name[1:])
    kind: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), _IN_ML_DTYPES[name])
    return np.dtype(kind)


@functools.cache
def dtype_name(dtype: np.dtype[Any]) -> str:
    """frit's name for a dtype, whatever its byte order."""
    for name, long_name in _IN_ML_DTYPES.items():
        if dtype.name == long_name:
            return name
    name = "bool" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"
    if dtype.name != "bool" and not (
        dtype.name == _KINDS.get(dtype.kind, "") + name[1:] and name not in ("f128", "c256")
    ):
        raise TypeError(f"a tensor cannot have the dtype {dtype}")
    return name


def conform(value: ArrayLike, name: str, dtype: np.dtype[Any]) -> NDArray[Any]:
    """`value` as an array in this machine's byte order. It is never cast to another dtype."""
    if gpu := gpu_of(value):
        raise mixture(f"input {name!r}", "cpu", gpu)
    array = np.asarray(value)
    if array.dtype.name != dtype.name:
        raise TypeError(f"input {name!r} has dtype {array.dtype.name}, but the model takes {dtype}")
    if dtype.kind == "b":
        array = array.view(np.uint8)  # to NumPy any byte but 0 is true; the cast makes it 1
    return array.astype(dtype, copy=False)


def writable(value: object, name: str, dtype: np.dtype[Any]) -> NDArray[Any]:
    """`value` itself, for an input that the program writes: a copy would lose what is written."""
    if not isinstance(value, np.ndarray):
        kind = type(value).__name__
        raise TypeError(f"input {name!r} is written, so it must be a NumPy array, not {kind}")
    if value.dtype != dtype:
        raise TypeError(f"input {name!r} has dtype {value.dtype}, but the model writes {dtype}")
    if not value.flags.writeable:
        raise ValueError(f"input {name!r} is written, but its array is read-only")
    if dtype.kind == "b":
        value[...] = value.view(np.uint8)  # the same truths, as bytes of 0 and 1
    return value


def destination(value: object, name: str, dtype: np.dtype[Any]) -> NDArray[Any]:
    """`value` itself, for an output that is written to it."""
    if not isinstance(value, np.ndarray):
        raise TypeError(f"output {name!r} needs a NumPy array, not {type(value).__name__}")
    if value.dtype != dtype:
        raise TypeError(f"output {name!r} has dtype {dtype}, but its array has {value.dtype}")
    if not value.flags.writeable:
        raise ValueError(f"the array for output {name!r} is read-only")
    return value


def show(message: bytes, array: NDArray[Any]) -> None:
    """What a `print` op does."""
    print(f"{message.decode(errors='replace')}: {array}" if message else array)
