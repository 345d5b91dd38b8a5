"""Arithmetic, comparisons and conversions, under PyTorch's promotion."""

import math
from collections.abc import Callable

import torch

from frit._torch.aten.table import Rule, rule, rules
from frit._torch.aten.terms import DTYPES, TORCH_DTYPES, Builder, Extent, Operand, Term


def arithmetic(op: str) -> Rule:
    return lambda b, *operands: b.apply(op, *map(b.promoted, operands))


def exact(op: str) -> Rule:
    return lambda b, *operands: b.apply(op, *map(b.cast, operands))


def remainder(op: str) -> Rule:
    """Unlike the rest of arithmetic, it first rounds a single number to a 16-bit result's dtype."""
    return lambda b, *operands: b.apply(op, *(b.cast(x).widened() for x in operands))


def logical(op: str) -> Rule:
    return lambda b, *operands: b.apply(op, *(b.cast(x, "bool") for x in operands))


def rounding(op: str) -> Rule:
    return lambda b, x: x if x.is_integral else b.apply(op, x)


def comparison(op: str) -> Rule:
    return lambda b, x, y: b.apply(op, *in_common_dtype(b, x, y))


def in_common_dtype(b: Builder, x: Operand, y: Operand) -> tuple[Term, Term]:
    def stand_in(x: Operand) -> object:
        if not isinstance(x, Term):
            return 0 if isinstance(x, Extent) else x
        if isinstance(x.example, int | float):
            return x.example
        return torch.empty([0][: x.rank], dtype=TORCH_DTYPES[x.dtype], device="meta")

    dtype = DTYPES[torch.result_type(stand_in(x), stand_in(y))]
    return b.cast(x, dtype), b.cast(y, dtype)


def scaled(b: Builder, x: Operand, factor: Operand) -> Term:
    return b.promoted(x) if factor == 1 else b.promoted(x) * b.promoted(factor)


@rule("clamp")
def clamp(b: Builder, x: Term, low: Operand | None, high: Operand | None) -> Term:
    x = b.cast(x) if low is None else b.cast(x).maximum(b.cast(low))
    return x if high is None else x.minimum(b.cast(high))


_SAME_NAMES = """
    acos acosh asin asinh atan atan2 atanh copysign cos cosh digamma div erf erfc erfinv exp exp2
    expm1 hypot lgamma log log10 log1p log2 logaddexp mul neg reciprocal rsqrt sigmoid sin sinh sqrt
    tan tanh
"""
rules({name: arithmetic(name) for name in _SAME_NAMES.split()})
rules(
    {
        "true_divide": arithmetic("div"),
        "floor_divide": arithmetic("div_floor"),
        "remainder": remainder("rem_floor"),
        "fmod": remainder("rem_trunc"),
        "special_ndtri": arithmetic("ndtri"),
        "special_zeta": arithmetic("zeta"),
        "maximum": exact("maximum"),
        "minimum": exact("minimum"),
        "nextafter": exact("nextafter"),
        "relu": exact("relu"),
        "bitwise_not": exact("not"),
        "bitwise_and": exact("and"),
        "bitwise_or": exact("or"),
        "bitwise_xor": exact("xor"),
        "bitwise_left_shift __lshift__": exact("shift_left"),
        "bitwise_right_shift __rshift__": exact("shift_right"),
        "logical_not": logical("not"),
        "logical_and": logical("and"),
        "logical_or": logical("or"),
        "logical_xor": logical("xor"),
        "floor": rounding("floor"),
        "ceil": rounding("ceil"),
        "trunc": rounding("trunc"),
        "round.default": rounding("round_even"),
        "eq": comparison("equal"),
        "ne": comparison("not_equal"),
        "lt": comparison("less"),
        "le": comparison("less_equal"),
        "gt": comparison("greater"),
        "ge": comparison("greater_equal"),
        "add": lambda b, x, y, alpha: b.promoted(x) + scaled(b, y, alpha),
        "sub": lambda b, x, y, alpha: b.promoted(x) - scaled(b, y, alpha),
        "rsub": lambda b, x, y, alpha: b.promoted(y) - scaled(b, x, alpha),
        "prims.fma": lambda b, x, y, z: b.promoted(x) * b.promoted(y) + b.promoted(z),
        "abs": lambda b, x: x.abs(),
        "sign": lambda b, x: x.widened().sign(nan_to_zero=True),
        "signbit": lambda b, x: x.widened().signbit(),
        "isnan": lambda b, x: x.is_nan(),
        "isinf": lambda b, x: x.is_inf(),
        "fmax": lambda b, x, y: ignoring_nan("greater_equal", b.cast(x), b.cast(y)),
        "fmin": lambda b, x, y: ignoring_nan("less_equal", b.cast(x), b.cast(y)),
        "frexp": lambda b, x: b.apply_many("frexp", x),
        "complex": lambda b, x, y: x.complex(y),
        "polar": lambda b, radius, turn: (radius * turn.cos()).complex(radius * turn.sin()),
        "_conj _conj_physical conj_physical": lambda b, x: x.conj(),
        "_neg_view": lambda b, x: x.neg(),
        "where.self": lambda b, mask, x, y: mask.to("bool").where(b.cast(x), b.cast(y)),
        "masked_fill": lambda b, x, mask, fill: mask.where(b.cast(fill), x),
        "gelu": lambda b, x, form: x.gelu_tanh() if form == "tanh" else x.gelu(),
        "clamp_min": lambda b, x, low: clamp(b, x, low, None),
        "clamp_max": lambda b, x, high: clamp(b, x, None, high),
        "_to_copy prims.convert_element_type": lambda b, x, *_: converted(b, x),
        "copy": lambda b, x, source, _: converted(b, source).broadcast(shape=b.shape),
        "_assert_async.msg": lambda b, x, message: b.check(x.to("bool"), message),
    }
)


def converted(b: Builder, x: Operand) -> Term:
    """A float that a short integer cannot hold wraps in PyTorch, where in frit it saturates. One
    that would round past 448 saturates in PyTorch's float8_e4m3fn, where in frit it is NaN."""
    if b.dtype == "f8e4m3" and isinstance(x, Term) and x.dtype != b.dtype:
        x = x if x.dtype == "f64" else x.to("f32")
        return (x > 464).where(448, (x < -464).where(-448, x))
    return b.cast(b.cast(x, "i64") if b.dtype in ("u8", "i8", "i16") else x)


def ignoring_nan(wins: str, x: Term, y: Term) -> Term:
    """At a tie x is chosen, and so gets all of the gradient."""
    return (x.builder.apply(wins, x, y) | y.is_nan()).where(x, y)


@rule("ldexp")
def times_power_of_two(b: Builder, x: Term, exponent: Term) -> Term:
    """A whole exponent's power may be out of range where the product is not."""
    if exponent.is_integral and b.dtype[0] != "c":
        return b.promoted(x).ldexp(exponent.to(b.promoted(x).dtype))
    return b.promoted(x) * b.promoted(2).pow(b.promoted(exponent))


@rule("div.Tensor_mode div.Scalar_mode")
def divide(b: Builder, x: Operand, y: Operand, mode: str | None) -> Term:
    x, y = b.promoted(x), b.promoted(y)
    if mode == "trunc":
        return x.div_trunc(y) if x.is_integral else b.cast(x / y).trunc()
    return x // y if mode == "floor" else x / y


# The exponents that PyTorch, too, does not leave to `pow`.
_POWERS: dict[object, Callable[[Term], Term]] = {
    1: lambda x: x,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    0.5: lambda x: x.sqrt(),
    -0.5: lambda x: x.rsqrt(),
    -1: lambda x: x.reciprocal(),
    -2: lambda x: (x * x).reciprocal(),
}


@rule("pow")
def power(b: Builder, x: Operand, exponent: Operand) -> Term:
    shortcut = _POWERS.get(exponent)
    return shortcut(b.promoted(x)) if shortcut else b.promoted(x).pow(b.promoted(exponent))


@rule("round.decimals")
def round_to_decimals(b: Builder, x: Term, decimals: int) -> Term:
    x, unit = x.widened(), 10.0 ** abs(decimals)
    return (x / unit).round_even() * unit if decimals < 0 else (x * unit).round_even() / unit


@rule("angle")
def angle(b: Builder, x: Term) -> Term:
    if x.dtype[0] == "c":
        return x.imag().atan2(x.real())
    return x.is_nan().where(b.cast(x), b.cast(x < 0) * math.pi)


@rule("polygamma")
def polygamma(b: Builder, order: int, x: Term) -> Term:
    if order == 0:
        return b.promoted(x).digamma()
    factor = (-1.0) ** (order + 1) * math.factorial(order)
    return b.cast(order + 1, "f64").zeta(x.to("f64")) * factor
