"""Sharing memory with other libraries: the host's through NumPy, and CUDA's directly.

frit's work on a CUDA device is on the legacy default stream.
"""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import frit
from frit import _native
from frit._arrays import numpy_dtype
from frit._devices import DLPACK_CPU, DLPACK_CUDA, dlpack_device, gpu_of
from frit._tensor import PACKED, GpuMemory, Tensor, op, shared

_UINT = 1
_READ_ONLY, _IS_COPIED = 1, 2
_NO_ORDERING, _LEGACY_STREAM, _THREADS_STREAM = -1, 1, 2

# Each dtype's code and bits.
_TYPES = {
    **{f"i{bits}": (0, bits) for bits in (8, 16, 32, 64)},
    **{f"u{bits}": (_UINT, bits) for bits in (8, 16, 32, 64)},
    **{f"f{bits}": (2, bits) for bits in (16, 32, 64)},
    **{"bf16": (4, 16), "c64": (5, 64), "c128": (5, 128), "bool": (6, 8)},
    **{"f8e4m3": (10, 8), "f8e4m3fnuz": (11, 8), "f8e5m2": (12, 8), "f8e5m2fnuz": (13, 8)},
    "f8e8m0": (14, 8),
}
_DTYPES = {(*kind, 1): name for name, kind in _TYPES.items()}  # of one lane

# NumPy carries these only as unsigned integers, so a capsule's code is changed on the way.
_DISGUISED = [name for name in _TYPES if name.startswith(("bf", "f8"))]


# ---- Giving ----


def _share_on_host(x: Tensor) -> NDArray[Any]:
    if x._memory is None:
        memory = np.ndarray(x.shape, x.dtype, x._own_storage())
        x._become(shared(memory))._memory = memory
    assert isinstance(x._memory, np.ndarray)
    return x._memory


def _share_on_gpu(x: Tensor) -> GpuMemory:
    if x._memory is None:
        storage = x._own_storage()
        lent = Loan(storage, x.device, str(x._dtype_name), x.shape, None, storage.address).tensor()
        x._become(lent)._memory = lent._memory
    assert isinstance(x._memory, GpuMemory)
    return x._memory


def _give_from_host(x: Tensor, copy: bool | None, **keywords: Any) -> Any:
    array = x._numpy("DLPack").copy() if copy else _share_on_host(x)
    given = {name: value for name, value in keywords.items() if value is not None}
    if x._dtype_name not in _DISGUISED:
        return array.__dlpack__(**given)
    capsule = array.view(f"u{array.itemsize}").__dlpack__(**given)
    _native.recode(capsule, _UINT, _TYPES[x._dtype_name][0])
    return capsule


def _give_from_gpu(x: Tensor, copy: bool | None, stream: Any, max_version: Any) -> Any:
    device, is_versioned = x.__dlpack_device__(), bool(max_version and max_version[0] >= 1)
    if device[0] != DLPACK_CUDA:
        raise BufferError(f'frit shares no memory of {x.device}; take x.to_device("cpu")')
    stream = _LEGACY_STREAM if stream is None else stream
    if type(stream) is not int:
        raise TypeError(f"a stream is an integer, not a {type(stream).__name__}")
    if stream != _NO_ORDERING and stream < _LEGACY_STREAM:
        raise ValueError(f"{stream} is no stream of CUDA's; the default one is 1")
    x = x.copy() if copy else x
    memory = _share_on_gpu(x)
    if memory.is_read_only and not is_versioned:
        raise BufferError("this memory is read-only, which DLPack says only from version 1 on")
    if stream > _THREADS_STREAM:  # which, like the legacy one, comes after frit's work anyway
        _native.wait_for(x.device)
    dtype, flags = str(x._dtype_name), _READ_ONLY * memory.is_read_only | _IS_COPIED * bool(copy)
    described = dtype, x.shape, None, memory.address
    return _native.to_capsule(
        x._storage(False), described, _TYPES[dtype][0], device, is_versioned, flags
    )


def give(x: Tensor, stream: Any, max_version: Any, dl_device: Any, copy: bool | None) -> Any:
    x._check_readable("DLPack")
    if x._dtype_name in PACKED:
        raise BufferError(f"DLPack cannot carry {x.dtype}")
    if dl_device is not None and tuple(dl_device) != x.__dlpack_device__():
        if copy is False or tuple(dl_device) != (DLPACK_CPU, 0):
            raise BufferError(f"a tensor on {x.device} is not shared with the device {dl_device}")
        x, copy = x.to_device("cpu"), None
    if x._gpu:
        return _give_from_gpu(x, copy, stream, max_version)
    return _give_from_host(x, copy, stream=stream, max_version=max_version)


# ---- Taking ----


class _Integers:
    """An exporter, whose narrow floats pass through NumPy as unsigned integers."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self.hidden_dtype: str | None = None

    def __dlpack_device__(self) -> Any:
        return self.source.__dlpack_device__()

    def __dlpack__(self, **keywords: Any) -> Any:
        capsule = self.source.__dlpack__(**keywords)
        found = (name for name in _DISGUISED if _native.recode(capsule, _TYPES[name][0], _UINT))
        self.hidden_dtype = next(found, None)
        return capsule


def _check_sign(x: Any) -> None:
    if getattr(x, "is_neg", bool)():  # PyTorch exports the memory, and drops the sign
        raise BufferError("this tensor is lazily negated; call its resolve_neg() first")


def take_from_host(x: Any) -> NDArray[Any]:
    _check_sign(x)
    exporter = _Integers(x)
    array: NDArray[Any] = np.from_dlpack(exporter)
    return array.view(numpy_dtype(exporter.hidden_dtype)) if exporter.hidden_dtype else array


@dataclass(frozen=True)
class Loan:
    """Memory of a GPU, which lasts as long as its owner."""

    owner: object
    device: str
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # in elements; None if it is dense and row-major
    address: int
    is_read_only: bool = False

    @property
    def memory(self) -> "_native.Memory":
        return self.dtype, self.shape, self.strides, self.address

    def tensor(self) -> Tensor:
        """It shares the memory if that is dense, and is otherwise gathered from it on the GPU."""
        size = numpy_dtype(self.dtype).itemsize
        if self.strides is None or 0 in self.shape:
            x = _native.on_device(self.device, self.memory, self.owner)
            x._memory = GpuMemory(self.address, x.size * size, self.is_read_only)
            return x
        axes = list(zip(self.shape, self.strides, strict=True))
        reaches = [(extent - 1) * stride for extent, stride in axes]
        before = -sum(reach for reach in reaches if reach < 0)
        span = self.dtype, (sum(map(abs, reaches)) + 1,), None, self.address - before * size
        places = frit.asarray(before, device=self.device)
        for extent, stride in axes:
            places = places[..., None] + frit.arange(extent, device=self.device) * stride
        x = op("take", _native.on_device(self.device, span, self.owner), places, bounds="clamp")
        x._storage(False)
        return x


def _is_dense(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    steps = (math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return all(n == 1 or a == b for n, a, b in zip(shape, strides, steps, strict=True))


def _defer_reuse(x: Any) -> None:
    """A loan ends once frit's work is queued, and PyTorch would then give the memory to the next
    tensor on its own stream, which need not follow the default one."""
    torch = sys.modules.get("torch")
    if torch and isinstance(x, torch.Tensor):
        x.record_stream(torch.cuda.default_stream(x.device))


def take_from_gpu(x: Any) -> Loan:
    _check_sign(x)
    device = str(gpu_of(x))
    if dlpack_device(device)[0] != DLPACK_CUDA:
        raise BufferError(f"frit shares no memory of {device}")
    try:
        capsule = x.__dlpack__(stream=_LEGACY_STREAM, max_version=(1, 1))
    except TypeError:  # from an exporter older than versions
        capsule = x.__dlpack__(stream=_LEGACY_STREAM)
    owner, found, kind, shape, strides, address, flags = _native.from_capsule(capsule)
    if found != dlpack_device(device):
        raise BufferError(f"a tensor on {device} has given memory of the device {found}")
    if kind not in _DTYPES:
        raise BufferError("frit lacks DLPack's type {} of {} bits and {} lanes".format(*kind))
    _defer_reuse(x)
    strides = None if strides is None or _is_dense(shape, strides) else strides
    return Loan(owner, device, _DTYPES[kind], shape, strides, address, bool(flags & _READ_ONLY))
