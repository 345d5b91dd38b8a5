"""Building a graph from the ops that a function applies to tensors."""

import hashlib
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from frit import _native, _settings
from frit._arrays import dtype_name, numpy_dtype
from frit._attributes import spell, type_text
from frit._devices import mixture
from frit._errors import TracingError, refusal, user_line
from frit._symbols import Integer, Real, Symbol, is_symbol, local, spelled
from frit._tensor import PACKED, Tensor, check_not_escaped

_LARGEST_LITERAL = 256
_WEAK_DTYPES = {bool: "bool", int: "i64", float: "f64", complex: "c128"}
_ONLY_FOR_GRAPHS = ("input", "weight", "copy", "write", "print", "read_extent", "external")
_FUNCTIONS = {"min", "max", "stretch", "select", "not", "true", "false"}  # in an extent

lock = threading.RLock()  # tracing marks the function's own objects, so traces take turns


@dataclass(frozen=True)
class Traced:
    """What a tensor is in a trace."""

    tracer: "GraphTracer"
    value: _native.Value
    shape: tuple[Any, ...]
    device: str

    @property
    def dtype_name(self) -> str:
        return self.value.dtype

    @property
    def type_text(self) -> str:
        return type_text(self.value.dtype, self.value.shape)


class GraphTracer:
    """A trace with no prologue: what it assumes of sizes is checked by the graph itself."""

    has_guards = False

    def __init__(self) -> None:
        self.graph = _native.Graph()
        self.sizes: dict[str, int] = {}  # of the symbols, in the call being traced
        self.has_effects = False
        self.devices: set[str] = set()  # of its tensors
        self._marked: list[Tensor] = []  # that have elements of their own too
        self._weights: dict[str, Any] = {}
        self._constants: dict[tuple[int, bytes], tuple[Tensor, _native.Value]] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        with lock:
            if local.tracer:
                raise TracingError("frit.trace cannot be called inside another trace")
            local.tracer = self
            _native.count_workers(1, 0)
            try:
                yield
            finally:
                _native.count_workers(-1, 0)
                local.tracer = None
                while self._marked:
                    self._marked.pop()._traced = None
                self._constants.clear()

    def call(self, function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Runs the function on the stand-ins."""
        return function(*args, **kwargs)

    def give_weights(self) -> None:
        weights = self._weights.items()
        self.graph.set_weights(
            {name: (dtype_name(x.dtype), x.shape, None, x.ctypes.data) for name, x in weights}
        )

    @property
    def device(self) -> str:
        """What the whole graph is compiled for: the GPU that any of its tensors is on."""
        gpus = sorted(self.devices - {"cpu"})
        if len(gpus) > 1:
            raise mixture("the function", *gpus)
        return gpus[0] if gpus else _settings.current.device

    def compile(self) -> _native.Compiled:
        self.give_weights()
        return compile_graph(self.graph, self.device)

    # ---- Tensors ----

    def _traced(self, value: _native.Value, device: str) -> Traced:
        def extent(axis: int, text: int | str) -> Any:
            if isinstance(text, int):
                return text
            is_known = set(re.findall(r"[A-Za-z_]\w*", text)) - _FUNCTIONS <= self.sizes.keys()
            return Integer(
                self, value.extent_at(axis, self.sizes) if is_known else None, f"({text})"
            )

        return Traced(self, value, tuple(extent(*pair) for pair in enumerate(value.shape)), device)

    def _mark(self, tensor: Tensor, value: _native.Value, device: str) -> None:
        self.devices.add(device)
        if tensor._dtype_name:
            self._marked.append(tensor)
        tensor._traced = self._traced(value, device)

    def add_input(self, name: str, tensor: Tensor, shape: list[int | str]) -> str:
        """Has an input stand for the tensor, until the trace ends. Returns its type."""
        kind = type_text(dtype_name(tensor.dtype), shape)
        self._mark(tensor, self.graph.input(name, kind), tensor.device)
        return kind

    def assign(self, tensor: Tensor, value: Tensor) -> None:
        check_not_escaped(tensor)
        self._mark(tensor, self.value_of(value), value.device)

    def move(self, tensor: Tensor, device: str) -> Tensor:
        moved = _native.blank()
        self._mark(moved, self.value_of(tensor), device)
        return moved

    def value_of(self, tensor: Tensor) -> _native.Value:
        """A tensor from outside the trace is a constant."""
        check_not_escaped(tensor)
        if tensor._traced and tensor._traced.tracer is self:
            value: _native.Value = tensor._traced.value
            return value
        key = id(tensor), _fingerprint(tensor)
        if key not in self._constants:
            self._constants[key] = tensor, self.constant(tensor._numpy("a constant"))
        return self._constants[key][1]

    def constant(self, array: Any) -> _native.Value:
        if array.size <= _LARGEST_LITERAL and array.dtype.kind in "biuf":
            values = array.ravel().tolist() if array.ndim else array.item()
            return self._op("literal", dtype=array.dtype, shape=array.shape, values=values)
        if dtype_name(array.dtype) in PACKED:
            return self._op("convert", self.constant(array.astype(np.float32)), dtype=array.dtype)
        return self.weight(f"constant{len(self._weights)}", array)

    def weight(self, name: str, array: Any) -> _native.Value:
        self._weights[name] = np.array(array != 0 if array.dtype == bool else array, order="C")
        return self._op("weight", name=name, dtype=array.dtype, shape=array.shape)

    # ---- Ops ----

    def _op(self, name: str, /, *operands: _native.Value, **attributes: Any) -> _native.Value:
        return self.graph.apply(name, operands, spell(attributes))[0]

    def number(self, number: Any, dtype: str) -> _native.Value:
        """A number or a symbol as a value of rank 0."""
        if not is_symbol(number) or not number.is_live():
            plain = number.hint() if is_symbol(number) else number
            if type(plain) is int and dtype[0] in "iu":
                limits = np.iinfo(numpy_dtype(dtype))
                if not limits.min <= plain <= limits.max:
                    raise OverflowError(f"{dtype} cannot hold {plain}")
            with np.errstate(over="ignore"):
                return self.constant(np.array(plain, numpy_dtype(dtype)))
        value = number.node if type(number) is Real else self._op("extent", value=number)
        if value.dtype == dtype:
            return value
        name = "convert_checked" if dtype[0] in "iu" else "convert"
        return self._op(name, value, dtype=numpy_dtype(dtype))

    def apply(
        self, op: str, attributes: str, operands: tuple[Any, ...], device: str | None = None
    ) -> Any:
        if op in _ONLY_FOR_GRAPHS:
            raise ValueError(f"{op}: it is only for graphs, and not for tensors")
        device = device or _device_of(op, [x for x in operands if isinstance(x, Tensor)])
        self.graph.set_origin(user_line())
        kinds = tuple(
            (dtype_name(x.dtype), False) if isinstance(x, Tensor) else (weak_dtype(x), True)
            for x in operands
        )
        values = tuple(
            self.value_of(x) if isinstance(x, Tensor) else self.number(x, dtype)
            for x, dtype in zip(operands, _native.settle_numbers(op, kinds), strict=True)
        )
        try:
            made = self.graph.apply(op, values, attributes)
        except ValueError as error:
            raise refusal(str(error)) from None
        self.has_effects |= not made
        results = tuple(_native.blank() for _ in made)
        for tensor, value in zip(results, made, strict=True):
            self._mark(tensor, value, device)
        return results[0] if len(results) == 1 else results

    # ---- Symbols ----

    def _check(self, condition: _native.Value, message: str) -> None:
        self.graph.set_origin(user_line())
        self.graph.apply("check", (condition,), spell({"message": message}))

    def compute(self, op: str, value: float | None, *operands: Any) -> Real:
        a, b = (self.number(x, "f64") for x in operands)
        if op == "div" and is_symbol(operands[1]):
            self._check(self._op("not_equal", b, self.number(0, "f64")), "division by zero")
        sources = {
            id(source): source
            for x in filter(is_symbol, operands)
            for source in (x.sources if type(x) is Real else [x])
        }
        return Real(self, value, self._op(op, a, b), list(sources.values()))

    def assume(self, left: Any, relation: str, right: Any) -> None:
        if type(left) is not Integer or not isinstance(right, int) or _is_huge(right):
            for symbol in filter(is_symbol, (left, right)):
                self.pin(symbol)
            return
        self.require(f"{left.text} {relation} {spelled(right)}")

    def require(self, condition: str) -> None:
        holds = self.graph.apply("extent", (), f"value=select({condition}, 1, 0)")[0]
        message = f"the function was traced on the assumption that {condition}"
        self._check(self._op("convert", holds, dtype=bool), message)

    def pin(self, symbol: Symbol) -> None:
        raise TracingError(
            "Python needs the size of an axis that is symbolic. Compute with x.shape[0] instead "
            "of len(x), loop with ops instead of range(), or leave that axis out of `axes`"
        )


def _fingerprint(tensor: Tensor) -> bytes:
    """Of shared memory, which its owner may change between two ops."""
    if tensor._memory is None:
        return b""
    return hashlib.sha256(tensor._numpy("a constant").tobytes()).digest()


def _device_of(op: str, tensors: list[Tensor]) -> str:
    """Those of rank 0 on the host count as numbers."""
    devices = dict.fromkeys(x.device for x in tensors if x.ndim or x.device != "cpu")
    if len(devices) > 1:
        raise mixture(f"{op}: it", *devices)
    return next(iter(devices), "cpu")


def compile_graph(graph: _native.Graph, device: str) -> _native.Compiled:
    _, strict, threads, tf32 = _settings.current
    return graph.compile(device, strict, threads, tf32)


def _is_huge(number: Any) -> bool:
    return not is_symbol(number) and abs(number) > 2**62


def weak_dtype(number: Any) -> str:
    if type(number) is int and number >= 2**63:
        return "u64"
    return _WEAK_DTYPES[number.__class__]
