"""frit.Tensor, and how ops are applied to it."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, Union

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

import frit
from frit import _native
from frit._arrays import conform, dtype_name, numpy_dtype
from frit._attributes import spell
from frit._devices import device_named, dlpack_device, mixture
from frit._errors import OperandError, TracingError, refusal, user_line
from frit._native import apply
from frit._symbols import is_symbol, local

DType: TypeAlias = np.dtype[Any]
Operand: TypeAlias = Union["Tensor", ArrayLike]
Axes: TypeAlias = int | Sequence[int] | None

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
PACKED = ("f4e2m1", "i4", "u4", "i2", "u2")
_WORTH_A_COPY = 1 << 16  # bytes of shared memory, up to which an op takes a copy and stays lazy


@dataclass(frozen=True)
class GpuMemory:
    """What a tensor on a GPU shares with others."""

    address: int
    nbytes: int
    is_read_only: bool


def _operators(op: str) -> tuple[Callable[["Tensor", Operand], "Tensor"], ...]:
    """The plain, reflected and in-place forms."""

    def plain(self: "Tensor", other: Operand) -> Any:
        try:
            return apply(op, "", self, other)
        except OperandError:
            return NotImplemented

    def reflected(self: "Tensor", other: Operand) -> Any:
        try:
            return apply(op, "", other, self)
        except OperandError:
            return NotImplemented

    return plain, reflected, _in_place(plain)


def _in_place(plain: Callable[["Tensor", Operand], "Tensor"]) -> Callable[..., "Tensor"]:
    def in_place(self: "Tensor", other: Operand) -> Any:
        result = plain(self, other)
        if result is NotImplemented or self._is_scalar:
            return result
        if result.shape != self.shape:
            raise ValueError(f"the result has shape {result.shape}, which is not {self.shape}")
        if result.dtype != self.dtype:
            if _KINDS.get(result.dtype.kind, 3) > _KINDS.get(self.dtype.kind, 3):
                raise TypeError(f"the result is {result.dtype}, which {self.dtype} cannot hold")
            result = result.astype(self.dtype)
        self._assign(result)
        return self

    return in_place


_KINDS = {"b": 0, "u": 1, "i": 2, "c": 4}  # as NumPy orders them; floats are 3


def _power(x: "Tensor", y: Operand) -> Any:
    if type(y) is int and y == 2 and x.dtype.kind != "b":
        return apply("square", "", x)
    try:
        return apply("pow", "", x, y)
    except OperandError:
        return NotImplemented


def _reduction(name: str) -> Callable[..., "Tensor"]:
    def method(self: "Tensor", axis: Axes = None, **keywords: Any) -> Any:
        return getattr(frit, name)(self, axis=axis, **keywords)

    method.__name__, method.__doc__ = name, f"`frit.{name}` of this tensor."
    return method


class Tensor(_native.TensorBase):
    """An array of the Array API standard, whose ops run fused when a value is read.

    Make one with `frit.asarray`, `frit.from_dlpack`, `frit.zeros` and the like.
    """

    __slots__ = ("__weakref__",)

    # ---- What is known at once ----

    def _in_trace(self) -> Any:
        """What stands for it in this thread's trace, or in the only one that ever had it."""
        traced = self._traced
        if traced is not None and (traced.tracer is local.tracer or self._dtype_name is None):
            return traced
        return None

    @property
    def shape(self) -> tuple[int, ...]:
        traced = self._traced and self._in_trace()
        return traced.shape if traced else self._shape

    @property
    def dtype(self) -> DType:
        return numpy_dtype(self._dtype_name or self._traced.dtype_name)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def device(self) -> str:
        traced = self._traced and self._in_trace()
        return traced.device if traced else self._gpu or "cpu"

    @property
    def T(self) -> "Tensor":
        return as_part(op("transpose", self))

    @property
    def mT(self) -> "Tensor":
        return as_part(frit.matrix_transpose(self))

    @property
    def real(self) -> "Tensor":
        return as_part(frit.real(self))

    @property
    def imag(self) -> "Tensor":
        return as_part(frit.imag(self))

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        if api_version not in (None, *API_VERSIONS):
            raise ValueError(f"the versions of the Array API are {', '.join(API_VERSIONS)}")
        return frit

    def to_device(self, device: str, /, *, stream: None = None) -> "Tensor":
        """The tensor itself if it is there already, and otherwise a copy."""
        device = device_named(device, self.device)
        if stream is not None:
            raise ValueError("frit's tensors are moved on the device's default stream alone")
        if device == self.device:
            return self
        if local.tracer:
            moved: Tensor = local.tracer.move(self, device)
            return moved
        self._check_readable(f"moving to {device}")
        x = self.copy() if self._dtype_name == "bool" else self  # shared bytes may be any number
        if self._gpu or self.ndim or self._dtype_name in PACKED:
            return _native.copy_to(x, device)
        return _native.record_on(device, "clone", "", x)  # as a number, which needs no transfer

    # ---- Operators ----

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("sub")
    __mul__, __rmul__, __imul__ = _operators("mul")
    __truediv__, __rtruediv__, __itruediv__ = _operators("div")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("div_floor")
    __mod__, __rmod__, __imod__ = _operators("rem_floor")
    __matmul__, __rmatmul__, __imatmul__ = _operators("matmul")
    __and__, __rand__, __iand__ = _operators("and")
    __or__, __ror__, __ior__ = _operators("or")
    __xor__, __rxor__, __ixor__ = _operators("xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("shift_left")
    __rshift__, __rrshift__, __irshift__ = _operators("shift_right")
    __pow__, __rpow__, __ipow__ = _power, _operators("pow")[1], _in_place(_power)
    __lt__, __gt__, _ = _operators("less")
    __le__, __ge__, _ = _operators("less_equal")
    __eq__ = _operators("equal")[0]  # type: ignore[assignment]
    __ne__ = _operators("not_equal")[0]  # type: ignore[assignment]
    __hash__ = None  # type: ignore[assignment]
    del _

    def __neg__(self) -> "Tensor":
        return op("neg", self)

    def __abs__(self) -> "Tensor":
        return op("abs", self)

    def __invert__(self) -> "Tensor":
        return op("not", self)

    def __pos__(self) -> "Tensor":
        return self.copy()

    def __divmod__(self, other: Operand) -> tuple["Tensor", "Tensor"]:
        return self // other, self % other

    def __rdivmod__(self, other: Operand) -> tuple["Tensor", "Tensor"]:
        return op("div_floor", other, self), op("rem_floor", other, self)

    # ---- Indexing and assigning ----

    def __getitem__(self, key: Any) -> "Tensor":
        return frit._indexing.read(self, key)

    def __setitem__(self, key: Any, value: Operand) -> None:
        self._check_whole()
        self._assign(frit._indexing.written(self, key, value))

    def _check_whole(self) -> None:
        if self._is_part:
            raise ValueError(
                "this tensor was cut from another, which would not change with it. Assign to that "
                "one, as in x[i, j] = 0, or take a .copy() to change this alone"
            )

    def _assign(self, value: "Tensor") -> None:
        if self._is_scalar:
            raise TypeError("this tensor stands for a NumPy scalar, which cannot be assigned to")
        if value.device != self.device:
            raise mixture("an assignment", self.device, value.device)
        if local.tracer:
            local.tracer.assign(self, value)
        elif isinstance(self._memory, GpuMemory):
            self._write_on_gpu(self._memory, value)
        elif self._memory is not None:
            self._memory[...] = value._numpy("assigning to shared memory")
        else:
            self._become(value if value._memory is None else value.copy())

    def _write_on_gpu(self, memory: GpuMemory, value: "Tensor") -> None:
        if memory.is_read_only:
            raise ValueError("this tensor shares memory that is read-only")
        value._check_readable("assigning to shared memory")
        source = value._storage(False)
        _native.copy_within(self.device, memory.address, source.address, memory.nbytes)

    _contents = property(fset=_assign)  # for an epilogue to set

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a tensor of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: Operand) -> bool:
        return bool(frit.any(self == value))

    # ---- Methods that NumPy's users expect ----

    sum, prod, mean, var, std = map(_reduction, ("sum", "prod", "mean", "var", "std"))
    max, min, argmax, argmin = map(_reduction, ("max", "min", "argmax", "argmin"))
    all, any = map(_reduction, ("all", "any"))

    def astype(self, dtype: DTypeLike, /, *, copy: bool = True) -> "Tensor":
        if np.dtype(dtype) == self.dtype:
            return self.copy() if copy else self
        return op("convert", self, dtype=np.dtype(dtype))

    def reshape(self, *shape: Any) -> "Tensor":
        return frit.reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> "Tensor":
        order = axes[0] if len(axes) == 1 else axes or None
        return op("transpose", self, axes=None if order is None else as_tuple(order))

    def copy(self) -> "Tensor":
        """A tensor that later assignments do not link with this one."""
        if local.tracer:
            return op("reshape", self, shape=self.shape)
        if isinstance(self._memory, GpuMemory):
            return _native.copy_to(self, self.device)
        if self._memory is not None:
            return from_numpy(self._memory)
        check_not_escaped(self)
        return _native.blank()._become(self)

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> "Tensor":
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return frit.device_put, (self._numpy("pickle"), self.device)

    # ---- Reading ----

    def _check_readable(self, purpose: str, is_smooth: bool = True) -> None:
        """What `is_smooth` in the elements would lose a derivative, and is then refused."""
        check_not_escaped(self)
        if self._traced and self._in_trace():
            raise TracingError(
                f"{purpose} needs the values of a tensor, which has none while it is traced. To "
                "choose by values, use frit.where(condition, a, b), and to compute, frit's "
                "functions; or do this step outside the traced function"
            )
        if is_smooth and self._varies:
            raise TracingError(
                f"{purpose} would cut off the derivative of this tensor. Compute with frit's "
                "functions, or take frit.stop_gradient of it first"
            )

    def _numpy(self, purpose: str, is_smooth: bool = True) -> NDArray[Any]:
        self._check_readable(purpose, is_smooth)
        if self._gpu:
            return _native.copy_to(self, "cpu")._numpy(purpose)
        if isinstance(self._memory, np.ndarray):
            return self._memory.view()
        if self._dtype_name in PACKED:
            return self.astype(np.float32)._numpy(purpose).astype(self.dtype)
        return np.ndarray(self._shape, self.dtype, self._storage(False))

    def _own_storage(self) -> _native.Storage:
        """For writing. If other tensors or ops count on the elements, the tensor takes a copy."""
        return (
            self._storage(True) or self._become(_native.copy_to(self, self.device))._own_storage()
        )

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """The elements, read-only unless they are shared or copied. Only a GPU's need a copy."""
        if self._gpu and copy is False:
            raise ValueError(f"a tensor on {self._gpu} cannot be a NumPy array without a copy")
        array = self._numpy("NumPy")
        if dtype is not None and np.dtype(dtype) != array.dtype:
            if copy is False:
                raise ValueError(f"a tensor of {array.dtype} cannot be {dtype} without a copy")
            return array.astype(dtype)
        return array.copy() if copy else array

    def item(self) -> Any:
        return self._numpy("item()").item()

    def tolist(self) -> Any:
        return self._numpy("tolist()").tolist()

    def __bool__(self) -> bool:
        return bool(self._numpy("a branch", is_smooth=False))

    def __int__(self) -> int:
        return int(self._numpy("int()", is_smooth=False).item())

    def __index__(self) -> int:
        if self.dtype.kind not in "iu" or self.ndim:
            raise TypeError("only an integer tensor of rank 0 can be an index")
        return int(self)

    def __float__(self) -> float:
        return float(self._numpy("float()").item())

    def __complex__(self) -> complex:
        return complex(self._numpy("complex()").item())

    def __repr__(self) -> str:
        if self._in_trace():
            return f"<traced frit.Tensor {self._traced.type_text}>"
        array = self._numpy("repr()", is_smooth=False)
        text = np.array2string(array, separator=", ", prefix="Tensor(")
        shape = f", shape={array.shape}" if array.ndim > 1 and not array.size else ""
        device = f", device={self._gpu!r}" if self._gpu else ""
        return f"Tensor({text}{shape}, dtype={array.dtype}{device})"

    def __str__(self) -> str:
        return format(self)

    def __format__(self, specification: str) -> str:
        if self._in_trace():
            return repr(self)
        return format(self._numpy("format()", is_smooth=False), specification)

    # ---- NumPy's own functions ----

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        return frit._numpy.call_ufunc(ufunc, method, inputs, keywords)

    def __array_function__(self, function: Any, types: Any, inputs: Any, keywords: Any) -> Any:
        return frit._numpy.call_function(function, inputs, keywords)

    # ---- DLPack ----

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack_device(self.device)

    def __dlpack__(
        self,
        /,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Unless it is copied, the tensor shares its memory from now on, as the taker may write."""
        return frit._dlpack.give(self, stream, max_version, dl_device, copy)


def as_part(x: Tensor) -> Tensor:
    """Marks what in NumPy is a view, so that an assignment to it is refused rather than lost."""
    x._is_part = True
    return x


def standing_for(original: object, x: Tensor) -> Tensor:
    """Marks a trace's stand-in for NumPy's, so that it is copied and rebound as that would be."""
    x._is_numpys, x._is_scalar = not isinstance(original, Tensor), isinstance(original, np.generic)
    return x


def check_not_escaped(x: Tensor) -> None:
    if x._dtype_name is None and x._traced.tracer is not local.tracer:
        raise TracingError("this tensor was made while tracing, and cannot be used afterwards")


# ---- From NumPy ----


def from_numpy(array: NDArray[Any]) -> Tensor:
    """A copy."""
    name = dtype_name(array.dtype)
    if name == "bool" or not array.dtype.isnative:
        array = conform(array, "", numpy_dtype(name))
    return _native.from_numpy(array, name, False)


def shared(array: NDArray[Any]) -> Tensor:
    """A tensor in the array's own memory."""
    if not array.dtype.isnative:
        raise ValueError("an array in another byte order cannot be used without a copy")
    array = array.view()  # whose shape nobody else can set
    tensor = _native.from_numpy(array, dtype_name(array.dtype), True)
    tensor._memory = array
    return tensor


def as_operand(x: Any) -> Any:
    """A tensor, or else a weak number."""
    if isinstance(x, Tensor) or is_symbol(x):
        return x
    if not isinstance(x, np.generic):
        kinds: tuple[type, ...] = (bool, int, float, complex)
        for kind in kinds:
            if isinstance(x, kind):
                return kind(x)
    try:
        return frit.asarray(x)
    except TracingError:
        raise
    except TypeError as error:
        raise OperandError(f"a {type(x).__name__} cannot be an operand: {error}") from None


def beside(x: Tensor, given: Any, dtype: DTypeLike | None = None) -> Tensor:
    """An index or a value for x. Lists, NumPy's arrays and numbers go to its device."""
    tensor = frit.asarray(given, dtype=dtype)
    is_placed = tensor.device != "cpu" or (isinstance(given, Tensor) and given.ndim)
    return tensor if is_placed else tensor.to_device(x.device)


def as_operands(name: str, given: Sequence[object]) -> list[Any]:
    operands = [as_operand(x) for x in given]
    for place, x in enumerate(operands):
        if type(x) is int and not -(2**63) <= x < 2**64:
            if all(y.dtype.kind in "biu" for y in operands if isinstance(y, Tensor)):
                raise OverflowError(f"{name}: no integer dtype can hold {x}")
            operands[place] = float(x)
    return operands


# ---- Applying ops ----


def _apply_slowly(name: str, attributes: str, *given: object) -> Any:
    """`_native.apply`, for all but plain tensors and numbers outside a trace."""
    operands = as_operands(name, given)
    if local.tracer:
        return local.tracer.apply(name, attributes, tuple(operands))
    tensors = [x for x in operands if isinstance(x, Tensor)]
    is_taped = any(x._varies for x in tensors)
    reads_shared_memory = False
    for place, x in enumerate(operands):
        if is_symbol(x):
            operands[place] = x.hint()
        elif isinstance(x, Tensor):
            check_not_escaped(x)
            if x._memory is None:
                continue
            if is_taped or x._memory.nbytes <= _WORTH_A_COPY or x._dtype_name == "bool":
                operands[place] = x.copy()
            else:
                reads_shared_memory = True
    results = _native.record(name, attributes, *operands)
    if reads_shared_memory:  # which may have changed by the time that anyone reads these
        for result in as_tuple(results):
            result._storage(False)
    return results


def op(name: str, /, *operands: object, **attributes: Any) -> Tensor:
    """Applies an op of the catalogue that has one result."""
    result: Tensor = apply(name, spell(attributes) if attributes else "", *operands)
    return result


def op_on(device: object, name: str, /, **attributes: Any) -> Tensor:
    """The same for one that has no operands to say where it runs."""
    place, text = device_named(device), spell(attributes)
    if local.tracer:
        result: Tensor = local.tracer.apply(name, text, (), place)
        return result
    return _native.record_on(place, name, text)


def op_many(name: str, /, *operands: object, **attributes: Any) -> tuple[Tensor, ...]:
    return as_tuple(apply(name, spell(attributes), *operands))


def as_tuple(x: Any) -> tuple[Any, ...]:
    """A sequence, or one thing that stands for a sequence of one."""
    if isinstance(x, tuple | list | range) or (isinstance(x, np.ndarray) and x.ndim):
        return tuple(x)
    return (x,)


_native.lend_hooks(Tensor, _apply_slowly, refusal, user_line)
os.register_at_fork(
    before=_native.before_fork,
    after_in_parent=_native.after_fork,
    after_in_child=_native.after_fork,
)
