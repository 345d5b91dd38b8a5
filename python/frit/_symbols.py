"""Numbers that a trace leaves open: sizes that vary, and Python's own numbers when they change.

A symbol has the value that it had in the call being traced. Arithmetic gives another symbol. What
needs the value itself gets it, and the trace then assumes that much.
"""

import math
import operator
import threading
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from frit._errors import TracingError


class Tracer(Protocol):
    """What tensors and symbols need of the trace that they are in."""

    has_guards: bool

    def apply(
        self, op: str, attributes: str, operands: tuple[object, ...], device: str | None = None
    ) -> Any: ...
    def move(self, tensor: Any, device: str) -> Any: ...
    def assign(self, tensor: Any, value: Any) -> None: ...
    def compute(self, op: str, value: float | None, *operands: object) -> "Real": ...
    def assume(self, left: "Symbol", relation: str, right: object) -> None: ...
    def pin(self, symbol: "Symbol") -> None: ...


class _Local(threading.local):
    tracer: Tracer | None = None
    tapes = 0  # that are open


local = _Local()

_RELATIONS: dict[str, tuple[Callable[[Any, Any], bool], str]] = {
    "<": (operator.lt, ">="),
    "<=": (operator.le, ">"),
    "==": (operator.eq, "!="),
    "!=": (operator.ne, "=="),
    ">": (operator.gt, "<="),
    ">=": (operator.ge, "<"),
}


def is_symbol(x: object) -> bool:
    """Unlike `isinstance`, to which a symbol claims to be an int or a float."""
    return issubclass(type(x), Symbol)


def _is_number(x: object) -> bool:
    return type(x) in (int, float, bool) or is_symbol(x)


def _is_tensor(x: object) -> bool:
    return hasattr(x, "_traced") or (hasattr(x, "__torch_function__") and not is_symbol(x))


def can_assume(x: Any) -> bool:
    """Whether it is a plain number, or a symbol of which a prologue can guard what is assumed."""
    return not is_symbol(x) or (x.tracer.has_guards and x.value is not None)


def concrete(x: Any) -> Any:
    """The value of a symbol, which the trace then depends on; anything else as it is."""
    if not is_symbol(x):
        return x
    value = x.hint()
    if x.is_live():
        x.tracer.pin(x)
    return value


def _pinning(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: object) -> Any:
        return function(*map(concrete, operands[::-1] if reflected else operands))

    return method


def _arithmetic(function: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], ...]:
    def combine(a: Any, b: Any) -> Any:
        if not (_is_number(a) and _is_number(b)):
            other = b if is_symbol(a) else a
            if _is_tensor(other):
                return NotImplemented
        elif all(x.is_live() for x in (a, b) if is_symbol(x)):
            whole = isinstance(a, int) and isinstance(b, int) and function is not operator.truediv
            result = (_combine_integers if whole else _combine_reals)(function, a, b)
            if result is not None:
                return result
        return function(concrete(a), concrete(b))

    return combine, lambda b, a: combine(a, b)


def _comparison(relation: str) -> Callable[..., Any]:
    function, opposite = _RELATIONS[relation]

    def compare(a: "Symbol", b: Any) -> Any:
        if _is_tensor(b):
            return NotImplemented
        if type(a) is type(b) is Integer and a.text == b.text:
            return function(0, 0)
        if not (_is_number(b) and a.is_live() and (not is_symbol(b) or b.is_live())):
            return function(concrete(a), concrete(b))
        holds = function(a.hint(), b.hint() if is_symbol(b) else b)
        a.tracer.assume(a, relation if holds else opposite, b)
        return holds

    return compare


class Symbol:
    """Outside its trace, it acts as the number that it stood for."""

    __array_ufunc__ = None  # so that NumPy's operators leave it to its own

    def __init__(self, tracer: Tracer, value: Any) -> None:
        self.tracer = tracer
        self.value = value  # None if it depends on data

    def is_live(self) -> bool:
        return self.tracer is local.tracer

    def hint(self) -> Any:
        if self.value is None:
            raise TracingError(
                "this size depends on data, so Python cannot have it while tracing. Keep the "
                "shape fixed with frit.where, or do this step outside frit.jit"
            )
        return self.value

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv)
    __mod__, __rmod__ = _arithmetic(operator.mod)
    __pow__, __rpow__ = _arithmetic(operator.pow)
    __lt__, __le__, __eq__, __ne__, __gt__, __ge__ = map(_comparison, _RELATIONS)

    __int__, __float__, __complex__ = _pinning(int), _pinning(float), _pinning(complex)
    __hash__, __round__, __format__ = _pinning(hash), _pinning(round), _pinning(format)
    __floor__, __ceil__, __trunc__ = _pinning(math.floor), _pinning(math.ceil), _pinning(math.trunc)
    __divmod__, __rdivmod__ = _pinning(divmod), _pinning(divmod, True)
    __repr__ = _pinning(repr)

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> "Symbol":
        return self

    def __abs__(self) -> Any:
        return -self if self < 0 else self + 0

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """NumPy would otherwise make an array of objects, whose elements promote as weak numbers.

        That is all there can be where the value cannot be assumed.
        """
        if self.is_live() and not can_assume(self):
            holder = np.empty((), object)
            holder[()] = self
            return holder
        return np.array(concrete(self), dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.__class__, name):
            raise AttributeError(name)
        return getattr(concrete(self), name)


class Integer(Symbol):
    """An extent of the text form, such as "(n + 1)"."""

    __class__ = int  # type: ignore[assignment]

    def __init__(self, tracer: Tracer, value: int | None, text: str) -> None:
        super().__init__(tracer, value)
        self.text = text

    __index__, __invert__ = _pinning(operator.index), _pinning(operator.invert)
    __and__ = __rand__ = _pinning(operator.and_)
    __or__ = __ror__ = _pinning(operator.or_)
    __xor__ = __rxor__ = _pinning(operator.xor)
    __lshift__, __rlshift__ = _pinning(operator.lshift), _pinning(operator.lshift, True)
    __rshift__, __rrshift__ = _pinning(operator.rshift), _pinning(operator.rshift, True)


class Real(Symbol):
    """An f64 of the traced graph, computed from the symbols in `sources`."""

    __class__ = float  # type: ignore[assignment]

    def __init__(
        self, tracer: Tracer, value: float | None, node: Any, sources: list[Symbol]
    ) -> None:
        super().__init__(tracer, value)
        self.node, self.sources = node, sources


def spelled(extent: Any) -> str:
    """An integer in the text form."""
    if type(extent) is Integer and extent.is_live():
        return extent.text
    return str(operator.index(extent))


def _extent(form: str, function: Callable[[int, int], int], a: Any, b: Any) -> Integer:
    tracer = (a if is_symbol(a) else b).tracer
    values = [x.value if is_symbol(x) else x for x in (a, b)]
    value = None if None in values else function(*values)
    return Integer(tracer, value, form.format(spelled(a), spelled(b)))


_INFIXES = {operator.add: "+", operator.sub: "-", operator.mul: "*"}
_DIVISIONS = {operator.floordiv: "/", operator.mod: "%"}
_LONGEST_EXTENT = 2000  # characters; a loop could otherwise double the text on every pass


def _combine_integers(function: Any, a: Any, b: Any) -> Integer | None:
    if any(len(x.text) > _LONGEST_EXTENT if is_symbol(x) else abs(x) > 2**48 for x in (a, b)):
        return None
    infix = _INFIXES.get(function)
    if function in _DIVISIONS and b > 0:
        infix = _DIVISIONS[function]
    result = _extent(f"({{}} {infix} {{}})", function, a, b) if infix else None
    if result is None or infix != "*" or result.value is None or not result.tracer.has_guards:
        return result
    # Python's integers do not overflow, and extents do.
    return result if abs(result.value) < 2**60 and -(2**60) < result < 2**60 else None


_REAL_OPS = {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.truediv: "div",
    operator.pow: "pow",
}


def _combine_reals(function: Any, a: Any, b: Any) -> Real | None:
    if function not in _REAL_OPS or (function is operator.pow and isinstance(b, float) and a <= 0):
        return None  # a power could be complex
    values = [x.value if is_symbol(x) else x for x in (a, b)]
    value = None if None in values else function(*values)
    real: Real = (a if is_symbol(a) else b).tracer.compute(_REAL_OPS[function], value, a, b)
    return real


def _bound(function: Callable[[int, int], int], a: Any, b: Any) -> Any:
    symbols = [x for x in (a, b) if type(x) is Integer and x.is_live()]
    if not symbols:
        return function(concrete(a), concrete(b))
    other = b if symbols[0] is a else a
    if len(symbols) == 1 and abs(other) > 2**62:  # which is beyond every symbol
        return other if function(other, 0) else symbols[0]
    # Sizes are seldom below 2, so assuming how one compares with less seldom costs a compilation.
    if can_assume(symbols[0]) and len(symbols) == 1 and abs(other) <= 1:
        return function(a, b)
    return _extent(function.__name__ + "({}, {})", function, a, b)


def least(a: int, b: int) -> int:
    """`min`, without assuming which it is."""
    return _bound(min, a, b)  # type: ignore[no-any-return]


def most(a: int, b: int) -> int:
    return _bound(max, a, b)  # type: ignore[no-any-return]


def whole(x: Any) -> int:
    """`operator.index`, which leaves a symbol open."""
    return x if type(x) is Integer and x.is_live() else operator.index(x)  # type: ignore[return-value]
