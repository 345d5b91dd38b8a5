"""The standard's elementwise functions, and others of the same form."""

from collections.abc import Callable
from typing import Any

import numpy as np

from frit._creation import asarray, zeros_like
from frit._native import apply
from frit._symbols import least, most
from frit._tensor import Operand, Tensor, op
from frit.ops import _MEANINGS

__all__: list[str] = [
    "abs", "acos", "acosh", "add", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and",
    "bitwise_invert", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor",
    "ceil", "clip", "conj", "copysign", "cos", "cosh", "divide", "equal", "erf", "exp", "expm1",
    "floor", "floor_divide", "gelu", "greater", "greater_equal", "hypot", "imag", "isfinite",
    "isinf", "isnan", "less", "less_equal", "log", "log1p", "log2", "log10", "logaddexp",
    "logical_and", "logical_not", "logical_or", "logical_xor", "maximum", "minimum", "multiply",
    "negative", "nextafter", "not_equal", "positive", "pow", "real", "reciprocal", "relu",
    "remainder", "round", "rsqrt", "sigmoid", "sign", "signbit", "sin", "sinh", "sqrt", "square",
    "stop_gradient", "subtract", "tan", "tanh", "trunc", "where",
]  # fmt: skip


def _unary(name: str) -> Callable[[Operand], Tensor]:
    def function(x: Operand, /) -> Any:
        return apply(name, "", x)

    function.__doc__ = _MEANINGS[name]
    return function


def _binary(name: str) -> Callable[[Operand, Operand], Tensor]:
    def function(x1: Operand, x2: Operand, /) -> Any:
        return apply(name, "", x1, x2)

    function.__doc__ = _MEANINGS[name]
    return function


def truth(x: Operand) -> Tensor:
    return asarray(x).astype(np.bool_, copy=False)


def _logical(name: str) -> Callable[[Operand, Operand], Tensor]:
    def function(x1: Operand, x2: Operand, /) -> Tensor:
        return op(name, truth(x1), truth(x2))

    return function


abs, negative, sign, signbit = map(_unary, ("abs", "neg", "sign", "signbit"))
ceil, floor, round, trunc = map(_unary, ("ceil", "floor", "round_even", "trunc"))
sin, cos, tan, asin, acos, atan = map(_unary, ("sin", "cos", "tan", "asin", "acos", "atan"))
sinh, cosh, tanh = map(_unary, ("sinh", "cosh", "tanh"))
asinh, acosh, atanh = map(_unary, ("asinh", "acosh", "atanh"))
exp, expm1, log, log1p, log2, log10 = map(_unary, ("exp", "expm1", "log", "log1p", "log2", "log10"))
sqrt, rsqrt, square, reciprocal = map(_unary, ("sqrt", "rsqrt", "square", "reciprocal"))
isfinite, isinf, isnan = map(_unary, ("is_finite", "is_inf", "is_nan"))
conj, real, bitwise_invert, stop_gradient = map(_unary, ("conj", "real", "not", "stop_gradient"))
erf, sigmoid, relu, gelu = map(_unary, ("erf", "sigmoid", "relu", "gelu"))

add, subtract, multiply, divide = map(_binary, ("add", "sub", "mul", "div"))
floor_divide, remainder, maximum, minimum = map(
    _binary, ("div_floor", "rem_floor", "maximum", "minimum")
)
atan2, hypot, logaddexp = map(_binary, ("atan2", "hypot", "logaddexp"))
copysign, nextafter = map(_binary, ("copysign", "nextafter"))
equal, not_equal, less, less_equal = map(_binary, ("equal", "not_equal", "less", "less_equal"))
greater, greater_equal = map(_binary, ("greater", "greater_equal"))
bitwise_and, bitwise_or, bitwise_xor = map(_binary, ("and", "or", "xor"))
bitwise_left_shift, bitwise_right_shift = map(_binary, ("shift_left", "shift_right"))
logical_and, logical_or, logical_xor = map(_logical, ("and", "or", "xor"))


def logical_not(x: Operand, /) -> Tensor:
    return op("not", truth(x))


def positive(x: Operand, /) -> Tensor:
    return asarray(x, copy=True)


def pow(x1: Operand, x2: Operand, /) -> Tensor:
    return x1**x2 if isinstance(x1, Tensor) else op("pow", x1, x2)


def imag(x: Operand, /) -> Tensor:
    x = asarray(x)
    return op("imag", x) if x.dtype.kind == "c" else zeros_like(x)


def where(condition: Operand, x1: Operand, x2: Operand, /) -> Tensor:
    return op("where", truth(condition), x1, x2)


def clip(x: Operand, /, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    x = asarray(x)
    if x.dtype.kind in "iu":  # a bound that the dtype cannot pass is no bound
        limits = np.iinfo(x.dtype)
        min = most(min, limits.min) if isinstance(min, int) else min
        max = least(max, limits.max) if isinstance(max, int) else max
    if min is None:
        return x.copy() if max is None else minimum(x, max)
    return maximum(x, min) if max is None else op("clamp", x, min, max)


for _name in __all__:
    globals()[_name].__name__ = globals()[_name].__qualname__ = _name
