"""What each op means, in NumPy, SciPy, mpmath or Python's integers, for test_every_dtype.py.

A row is a use of an op, a function of its operands, and the dtypes that it holds for. An op may
have several rows, and must refuse every dtype that none of them has. `{dtype}` in a use is the
dtype under test, which the function then gets last. Of that dtype are the operands

    x, y       all pairs of its edge values, as square matrices; z has them shuffled
    sizes      abs(y); table is the first 5 columns of y, and column the first alone
    s          [7,8] of small numbers, with columns of zeros, extremes, NaN or infinities
    image      s as [7,2,4]; triples is its first 3 columns
    t, w, v    [7,8], [8,8] and [8] of small numbers; filters is [2,2,2], and positive is 1 to 8
    last       an edge value, of rank 0

and operands_for() has those of fixed dtypes. Each row is run again with nothing along the first
axis of x, y, z, s, t and those of their shapes.
"""

import dataclasses
import functools
import itertools
import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction

import ml_dtypes
import mpmath
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from philox import box_muller, drawn, philox
from scipy import special

# Ops that no row can check, by the file that does.
ELSEWHERE = {
    **dict.fromkeys(["input", "weight", "literal"], "test_dtypes.py: they only hold values"),
    **dict.fromkeys(["iota", "extent"], "test_eval.c: they have no operand, and one dtype"),
    **dict.fromkeys(["check", "write", "sink", "print"], "test_effects.c: they have no result"),
    **dict.fromkeys(["copy", "read_extent"], "test_effects.c: they change inputs and symbols"),
    **dict.fromkeys(["nonzero", "compress"], "test_selections.py: their shapes depend on data"),
    **dict.fromkeys(["external", "composite"], "test_effects.c, test_eval.c: users define them"),
    **dict.fromkeys(["branch", "while", "loop"], "test_control.py: their regions decide"),
    **dict.fromkeys(["get_grad", "put_grad", "exogenous_like"], "the tests of custom derivatives"),
}

BOOL = {"bool"}
SIGNED, UNSIGNED = ({f"{kind}{bits}" for bits in (8, 16, 32, 64)} for kind in "iu")
FLOATS, COMPLEX = {"f16", "bf16", "f32", "f64"}, {"c64", "c128"}
FLOAT8 = {"f8e4m3", "f8e5m2"}
STORAGE = FLOAT8 | {"f4e2m1", "i4", "u4", "i2", "u2"}
INTEGERS = SIGNED | UNSIGNED
WHOLE, NUMBERS = BOOL | INTEGERS, INTEGERS | FLOATS
REALS, ALGEBRA = BOOL | NUMBERS, NUMBERS | COMPLEX
VALUES = REALS | COMPLEX
EVERY = VALUES | STORAGE
CODES = STORAGE | {"i8", "u8"}


@dataclasses.dataclass
class Row:
    form: str
    value: Callable
    dtypes: set[str] = dataclasses.field(default_factory=VALUES.copy)
    ulps: float = 0
    floor: float = 0
    whole: type = np.float32
    as_given: bool = False  # the function gets 16-bit floats as they are

    def __post_init__(self):
        self.op, self.operands = self.form.split()[0], re.findall(r"%(\w+)", self.form)

    def text(self, name):
        return self.form.format(dtype=name)


# The function gets 16-bit floats as float32, and gives the result's very bits and dtype.
exact = Row
moves = functools.partial(exact, dtypes=EVERY)


def near(form, value, dtypes=VALUES, ulps=4, **options):
    """For a float result, of which the function gets the operands as long doubles. Bools and
    integers promote with `whole`. The error is in units of the last place of the result, or of
    `floor` if that is larger."""
    return Row(form, value, dtypes, ulps, **options)


# ---- One element at a time ----


def in_python(rule):
    """`rule` gets Python's integers, and the width last; its result wraps."""

    def value(*arrays):
        lists = (array.ravel().tolist() for array in arrays)
        results = [rule(*row, 8 * arrays[0].itemsize) % 2**64 for row in zip(*lists, strict=True)]
        return np.array(results, np.uint64).reshape(arrays[0].shape).astype(arrays[0].dtype)

    return value


def quotient(x, y, _=None):
    return 0 if y == 0 else int(Fraction(x, y))


def power(x, y, bits):
    return pow(x, abs(y), 2**bits) if y >= 0 or abs(x) == 1 else 0


def by_mpmath(function, rough):
    """Where SciPy's value, which is not exact enough, shows that the result is an ordinary one."""

    @functools.cache
    def precisely(x):
        with mpmath.workprec(100):
            return float(function(mpmath.mpf(x)))

    def one(x):
        near = rough(float(x))
        return precisely(float(x)) if 0 < abs(x) <= 100 and 0 < abs(near) < np.inf else near

    return np.vectorize(one, [np.longdouble])


def by_scipy(function):
    return lambda *arrays: function(*(array.astype(float) for array in arrays))


def log_gamma(x):
    if np.isinf(x):
        return np.inf
    return -np.log(abs(x)) if 0 < abs(x) < 1e-300 else special.gammaln(x)


def zeta(x, y):
    """SciPy overflows at a huge x, whose result is that of a large one."""
    return np.where(np.isnan(x), x, special.zeta(np.minimum(x, 2**40), y))


def rough_erfcinv(x):
    return special.erfcinv(max(x, 1e-323) if x > 0 else x) + 0.0


def erfcinv(x):
    return mpmath.findroot(lambda t: mpmath.log(mpmath.erfc(t) / x), rough_erfcinv(float(x)))


def fused(x, y, z):
    """The value of their dtype that is nearest to the exact x * y + z."""
    dtype = type(x)
    rough = dtype(np.longdouble(x) * y + z)
    if not np.isfinite(rough) or rough == 0:
        return rough
    true = Fraction(float(x)) * Fraction(float(y)) + Fraction(float(z))
    near = [rough, *(np.nextafter(rough, dtype(way)) for way in (-np.inf, np.inf))]
    return min(filter(np.isfinite, near), key=lambda value: abs(Fraction(float(value)) - true))


def round_away(x):
    if not math.isfinite(x):
        return x
    top, bottom = abs(float(x)).as_integer_ratio()
    return math.copysign((2 * top + bottom) // (2 * bottom), x)


def each(function):
    def value(*arrays):
        results = list(map(function, *(array.ravel() for array in arrays)))
        return np.array(results, arrays[0].dtype).reshape(arrays[0].shape)

    return value


def same(x):
    return x


def floats(function):
    """An exact function that takes bools and integers as floats."""
    return lambda *xs: function(*(x.astype(np.promote_types(x.dtype, np.float32)) for x in xs))


def from_parts(re, im):
    return np.stack([re, im], -1).view(np.promote_types(re.dtype, np.complex64))[..., 0]


def times(x, y):
    """Complex numbers part by part, because NumPy fuses their products on some processors."""
    if x.dtype.kind != "c":
        return x * y
    return from_parts(x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real)


def larger(x, y):
    return np.where((y > x) | (y != y), y, x)


def smaller(x, y):
    return np.where((y < x) | (y != y), y, x)


def scaled(x, y):
    return np.where(np.isnan(y), y, np.ldexp(x, np.clip(y, -5000, 5000).astype(np.int32)))


def toward(x, y):
    return np.where(x == y, y, np.nextafter(x, y))


def frexp(x):
    fraction, exponent = np.frexp(x)
    return fraction, np.where(np.isfinite(x), exponent, 0)


def gelu_tanh(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def to_integers(x):
    if x.dtype.kind in "biu" or "int" in x.dtype.name:
        return x.astype(np.int64).astype(np.int16)
    return np.clip(np.nan_to_num(x.astype(complex).real), -(2**15), 2**15 - 1).astype(np.int16)


COMPARISONS = ["less", "less_equal", "greater", "greater_equal"]
FUNCTIONS = ["exp", "log", "log2", "log10", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh"]
INVERSES = ["asin", "acos", "atan", "asinh", "acosh", "atanh"]

POINTWISE = [
    exact("neg %x", np.negative, ALGEBRA),
    exact("abs %x", np.abs, REALS),
    near("abs %x", np.abs, COMPLEX),
    exact("add %x, %y", np.add),
    exact("sub %x, %y", np.subtract, ALGEBRA),
    exact("mul %x, %y", times),
    exact("square %x", lambda x: times(x, x)),
    exact("div %x, %y", np.divide, REALS),
    near("div %s, %t", np.divide, COMPLEX),
    exact("reciprocal %x", lambda x: 1 / x, REALS),
    near("reciprocal %s", lambda x: 1 / x, COMPLEX),
    exact("fma %x, %y, %z", each(fused), FLOATS),
    exact("fma %x, %y, %z", lambda x, y, z: times(x, y) + z, WHOLE | COMPLEX),
    exact("lerp %x, %y, %z", floats(lambda x, y, z: x + times(z, y - x))),
    exact("div_trunc %x, %y", in_python(quotient), INTEGERS),
    exact("rem_trunc %x, %y", in_python(lambda x, y, _: x - y * quotient(x, y)), INTEGERS),
    exact("rem_trunc %x, %y", np.fmod, FLOATS),
    exact("div_floor %x, %y", in_python(lambda x, y, _: x // y if y else 0), INTEGERS),
    exact("div_floor %x, %y", np.floor_divide, FLOATS),
    exact("rem_floor %x, %y", in_python(lambda x, y, _: x % y if y else x), INTEGERS),
    exact("rem_floor %x, %y", np.remainder, FLOATS),
    exact("pow %x, %y", in_python(power), INTEGERS),
    near("pow %x, %y", np.power, FLOATS),
    near("pow %t, %v", np.power, {"c64"}),
    near("pow %t, %v", np.power, {"c128"}, 4 * 10),  # times |v log t|, as docs/complex.md says
    exact("maximum %x, %y", larger, REALS),
    exact("minimum %x, %y", smaller, REALS),
    exact("clamp %x, %y, %z", lambda x, y, z: smaller(larger(x, y), z), REALS),
    exact("relu %x", lambda x: larger(x, np.zeros_like(x)), REALS),
    moves("where %c, %x, %y", np.where),
    # Tests
    exact("equal %x, %y", np.equal),
    exact("not_equal %x, %y", np.not_equal),
    *(exact(f"{op} %x, %y", getattr(np, op), REALS) for op in COMPARISONS),
    exact("is_nan %x", np.isnan),
    exact("is_inf %x", np.isinf),
    exact("is_finite %x", np.isfinite),
    exact("signbit %x", np.signbit, REALS),
    # Bits
    exact("not %x", np.invert, WHOLE),
    exact("and %x, %y", operator.and_, WHOLE),
    exact("or %x, %y", operator.or_, WHOLE),
    exact("xor %x, %y", operator.xor, WHOLE),
    exact("clz %x", in_python(lambda x, bits: bits - (x % 2**bits).bit_length()), INTEGERS),
    exact("popcount %x", in_python(lambda x, bits: (x % 2**bits).bit_count()), INTEGERS),
    exact("shift_left %x, %y", in_python(lambda x, y, n: x << y if 0 <= y < n else 0), INTEGERS),
    exact("shift_right %x, %y", in_python(lambda x, y, n: x >> (y if 0 <= y < n else n)), INTEGERS),
    exact("bitcast %x dtype=u8", lambda x: x.view(np.uint8), ALGEBRA | FLOAT8, as_given=True),
    exact("bitcast %v dtype=u8", lambda v: packed(v).view(np.uint8)[: bits_in(v.dtype)], STORAGE),
    # Roundings, and the fields of floats
    *(exact(f"{op} %x", same, WHOLE) for op in ["floor", "ceil", "trunc"]),
    *(exact(f"{op} %x", same, WHOLE) for op in ["round_even", "round_away"]),
    *(exact(f"{op} %x", getattr(np, op), FLOATS) for op in ["floor", "ceil", "trunc"]),
    exact("round_even %x", np.rint, FLOATS | COMPLEX),
    exact("round_away %x", each(round_away), FLOATS),
    exact("sign %x", same, BOOL),
    exact("sign %x", lambda x: np.sign(x) + 0, NUMBERS),
    exact("sign %x nan_to_zero=true", lambda x: (x > 0).astype(x.dtype) - (x < 0), FLOATS),
    near("sign %s", lambda x: x / np.where(x == 0, 1, abs(x)), COMPLEX),
    exact("copysign %x, %y", floats(np.copysign), REALS),
    exact("nextafter %x, %y", floats(np.nextafter), WHOLE),
    exact("nextafter %x, %y", toward, FLOATS, as_given=True),
    exact("frexp %x", floats(frexp), REALS),
    exact("ldexp %x, %y", floats(scaled), REALS),
    # Conversions
    exact("convert %x dtype=bool", lambda x: x.astype(complex) != 0, EVERY),
    exact("convert %x dtype=i16", to_integers, EVERY),
    exact("convert %x dtype=c128", lambda x: x.astype(complex), EVERY),
    exact("convert_checked %positive dtype=i16", to_integers, EVERY),
    exact("complex %x, %y", floats(from_parts), REALS),
    exact("real %x", np.real, EVERY),
    exact("imag %x", np.imag, COMPLEX),
    exact("conj %x", lambda x: np.conj(x) if x.dtype.kind == "c" else x, EVERY),
    # Functions
    exact("sqrt %x", floats(np.sqrt), REALS),
    *(near(f"{op} %x", getattr(np, op)) for op in FUNCTIONS),
    *(near(f"{op} %x", getattr(np, "arc" + op[1:])) for op in INVERSES),
    *(near(f"{op} %x", getattr(np, op), REALS) for op in ["exp2", "expm1", "log1p"]),
    *(near(f"{op} %s", getattr(np, op), COMPLEX) for op in ["exp2", "expm1", "log1p"]),
    exact("rsqrt %x", floats(lambda x: 1 / np.sqrt(x)), REALS),
    near("rsqrt %s", lambda x: 1 / np.sqrt(x), COMPLEX),
    near("atan2 %x, %y", np.arctan2, REALS),
    near("hypot %x, %y", np.hypot, REALS),
    near("logaddexp %x, %y", np.logaddexp, REALS, floor=1),
    near("sigmoid %x", lambda x: 1 / (1 + np.exp(-x)), REALS),
    near("gelu %x", by_scipy(lambda x: x * special.ndtr(x)), REALS, floor=1),
    near("gelu_tanh %x", gelu_tanh, REALS, floor=1),
    near("erf %x", by_mpmath(mpmath.erf, special.erf), REALS),
    near("erfc %x", by_mpmath(mpmath.erfc, special.erfc), REALS),
    near("lgamma %x", by_mpmath(lambda x: mpmath.loggamma(x).real, log_gamma), REALS),
    near("digamma %x", by_mpmath(mpmath.digamma, special.digamma), REALS, floor=1),
    near("erfinv %x", by_mpmath(mpmath.erfinv, lambda x: special.erfinv(x) if x else x), REALS),
    near("erfcinv %x", by_mpmath(erfcinv, rough_erfcinv), REALS),
    near("ndtri %x", by_scipy(special.ndtri), REALS, 6),
    near("zeta %x, %sizes", by_scipy(zeta), REALS, 16),
]

# ---- Moving ----


def updated(x, places, updates, combine=None):
    """Updates are applied in order, so of those for one place the last wins."""
    x = x.copy()
    if combine:
        combine.at(x, places, updates)
    else:
        x[places] = updates
    return x


def along_rows(j):
    return np.arange(len(j))[:, None], j


def embedded(x):
    squares = np.zeros((len(x), 9, 9), x.dtype)
    return updated(squares, np.s_[:, range(8), range(1, 9)], x)


def padded(x, fill):
    spread = updated(np.full((len(x), 2 * x.shape[1] - 1), fill), np.s_[:, ::2], x)
    return np.hstack([np.full((len(x), 2), fill), spread[:, :-1]])


def filled(function):
    return lambda dtype: function((2, 3), dtype)


MOVING = [
    moves("zeros shape=[2,3] dtype={dtype}", filled(np.zeros)),
    moves("ones shape=[2,3] dtype={dtype}", filled(np.ones)),
    moves("full %last shape=[2,3]", lambda x: np.full((2, 3), x)),
    moves("arange stop=2 dtype={dtype}", lambda dtype: np.arange(2).astype(dtype)),
    moves("clone %x", same),
    moves("update_aliases %x", same),
    moves("item %last", same),
    moves("reshape %x shape=[-1]", np.ravel),
    moves("reshape_column_major %s shape=[4,2*n7]", lambda s: s.reshape(4, 2 * len(s), order="F")),
    moves("squeeze %column", lambda x: x[:, 0]),
    moves("unsqueeze %x axes=[1]", lambda x: x[:, None]),
    moves("transpose %x", np.transpose),
    moves("swap_axes %image axes=[0,2]", lambda x: x.swapaxes(0, 2)),
    moves("flip %x", np.flip),
    moves("broadcast %s shape=[2,n7,8]", lambda s: np.stack([s, s])),
    moves("expand %s shape=[2,1,1]", lambda s: np.stack([s, s])),
    moves("tile %x repeats=[2]", lambda x: np.tile(x, 2)),
    moves("repeat %x repeats=[2] axes=[0]", lambda x: x.repeat(2, 0)),
    moves("slice %s shape=[n7,2] starts=[0,4] steps=[1,-3]", lambda s: s[:, 4::-3]),
    moves("split %s sizes=[3,0,5] axis=1", lambda s: tuple(np.hsplit(s, [3, 3]))),
    moves("unfold %x axes=[1] window=[2]", lambda x: np.stack([x[:, :-1], x[:, 1:]], -1)),
    moves("concat %x, %y, %x axis=1", lambda *parts: np.hstack(parts)),
    moves("pad %x, %last low=[0,2] high=[0,-1] interior=[0,1]", padded),
    moves("pad_to_match %s, %w", lambda s, w: np.vstack([s, np.zeros_like(w[len(s) :])])),
    moves("dynamic_truncate %x, %two", lambda x, size: x[:size]),
    moves("diagonal %x offset=1", lambda x: x.diagonal(1)),
    moves("embed_diagonal %s offset=1", embedded),
    moves("tril %x k=1", lambda x: np.tril(x, 1)),
    moves("triu %x k=-1", lambda x: np.triu(x, -1)),
    moves("take %x, %i axis=1", lambda x, i: x[:, i]),
    moves("embedding %table, %i", lambda table, i: table[i]),
    moves("index %x, %i axes=[1]", lambda x, i: x[:, i].T),
    moves("gather_elements %s, %j axis=1", lambda s, j: s[along_rows(j)]),
    moves("take_along_axis %s, %j", lambda s, j: np.take_along_axis(s, j, 1)),
    moves("dynamic_slice %s, %corner shape=[n7,3] axes=[1]", lambda s, _: s[:, 1:4]),
    moves(
        "gather_windows %s, %corners window=[n7,3] axes=[1]",
        lambda s, corners: np.stack([s[:, at : at + 3] for (at,) in corners]),
    ),
    moves(
        "slice_assign %t, %triples starts=[0,1] steps=[1,2]",
        lambda t, new: updated(t, np.s_[:, 1:7:2], new),
    ),
    moves("scatter %t, %i, %triples axis=1", lambda t, i, new: updated(t, np.s_[:, i], new)),
    moves("index_put %x, %last, %c", lambda x, new, mask: updated(x, mask, new)),
    moves("scatter_elements %t, %j, %s axis=1", lambda t, j, s: updated(t, along_rows(j), s)),
    *(
        exact(
            f"scatter_elements %t, %j, %s axis=1 combine={name}",
            lambda t, j, s, combine=combine: updated(t, along_rows(j), s, combine),
            dtypes,
        )
        for name, combine, dtypes in [
            ("add", np.add, ALGEBRA),
            ("mul", np.multiply, NUMBERS),
            ("min", np.minimum, REALS),
            ("max", np.maximum, REALS),
        ]
    ),
    moves(
        "dynamic_update_slice %t, %triples, %corner axes=[1]",
        lambda t, new, _: updated(t, np.s_[:, 1:4], new),
    ),
    moves(
        "scatter_windows %t, %corner, %triples axes=[1]",
        lambda t, _, new: updated(t, np.s_[:, 1:4], new),
    ),
    exact(
        "embedding_backward %s, %labels shape=[5,8] padding_index=1",
        lambda s, at: updated(updated(np.zeros((5, 8), s.dtype), at, s, np.add), 1, 0),
        FLOATS | COMPLEX,
    ),
]

# ---- Along an axis ----


def limits(x):
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    return (False, True) if x.dtype == bool else (-np.inf, np.inf)


def largest(x, axis=0):
    return x.max(axis, initial=limits(x)[0])


def smallest(x):
    return x.min(0, initial=limits(x)[1])


def total(x, axis=0, dtype=None):
    """Starting from +0."""
    return x.sum(axis, dtype, initial=0)


def mean(x):
    return total(x) / len(x)


def variance(x):
    return mean(abs(x - mean(x)) ** 2)


def logsumexp(x):
    return np.logaddexp.reduce(x, 0, initial=-np.inf)


def cross_entropy(logits, labels):
    return -log_softmax(logits.T)[labels, range(len(labels))]


def log_softmax(x):
    shifted = x - largest(x)
    return shifted - np.log(total(np.exp(shifted)))


def normalized(x, scale, bias):
    return x / np.sqrt(mean(x * x) + 1e-5) * scale + bias


def ranking(x, descending=False):
    """Equal elements stay in order, in either direction."""
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    return np.argsort(-ranks if descending else ranks, 1, kind="stable")


def top_three(x):
    places = ranking(x, descending=True)[:, :3]
    return np.take_along_axis(x, places, 1), places


ALONG = [
    exact("reduce_sum %s axis=0", lambda s: total(s, 0, s.dtype), ALGEBRA),
    exact("sum %s axis=0", total),
    exact("reduce_prod %s axis=0", lambda s: s.prod(0, s.dtype), NUMBERS),
    exact("prod %s axis=0", lambda s: s.prod(0), REALS),
    *(near(f"{op} %s axis=0", lambda s: s.prod(0), COMPLEX, 7) for op in ["reduce_prod", "prod"]),
    *(exact(f"{op} %s axis=0", largest, REALS) for op in ["reduce_max", "max"]),
    *(exact(f"{op} %s axis=0", smallest, REALS) for op in ["reduce_min", "min"]),
    exact("argmax %z axis=1", lambda z: z.argmax(1), REALS),
    exact("argmin %z axis=1", lambda z: z.argmin(1), REALS),
    exact("argmax %s axis=1", lambda s: s.argmax(1), REALS),
    exact("argmin %s axis=1", lambda s: s.argmin(1), REALS),
    near("mean %s axis=0", mean, whole=float),
    near("var %s axis=0", variance, whole=float),
    near("std %s axis=0", lambda s: np.sqrt(variance(s)), whole=float),
    near("var_mean %s axis=0", lambda s: (variance(s), mean(s)), whole=float),
    exact("scan %s axis=0", lambda s: s.cumsum(0, s.dtype), ALGEBRA),
    exact("scan %z combine=max", lambda z: np.maximum.accumulate(z, 1), BOOL),
    exact("cumulative_sum %s axis=0", lambda s: s.cumsum(0)),
    exact("cumulative_prod %s axis=0", lambda s: s.cumprod(0), REALS),
    near("cumulative_prod %s axis=0", lambda s: s.cumprod(0), COMPLEX, 7),
    exact("cumulative_max %s axis=0", np.maximum.accumulate, REALS),
    exact("cumulative_min %s axis=0", np.minimum.accumulate, REALS),
    exact("argsort %z", ranking, REALS),
    exact("sort %z axis=0", lambda z: np.sort(z, 0, kind="stable"), REALS),
    exact("top_k %z k=3", top_three, REALS),
    near("softmax %s axis=0", lambda s: np.exp(log_softmax(s)), REALS),
    near("softmax %x axis=0", lambda x: np.exp(log_softmax(x)), REALS),
    near("log_softmax %s axis=0", log_softmax, REALS),
    near("logsumexp %s axis=0", logsumexp, REALS),
    near("cross_entropy %s, %labels", cross_entropy, FLOATS),
    near("rms_norm %s, %v, %positive axis=0", normalized, REALS, floor=8),
    near(
        "layer_norm %s, %v, %positive axis=0",
        lambda s, *rest: normalized(s - mean(s), *rest),
        REALS,
        floor=8,
    ),
    near(
        "batch_norm %s, %v, %positive, %v, %positive",
        lambda s, scale, bias, mean, variance: (s - mean) / np.sqrt(variance + 1e-5) * scale + bias,
        REALS,
        floor=8,
    ),
]

# ---- Products and windows ----


def product(x, w):
    return total(times(x[:, :, None], w), 1, x.dtype)


def windows(image, fill):
    """Of length 2, over an image with one element of padding before it."""
    framed = np.pad(image, [(0, 0), (0, 0), (1, 0)], constant_values=image.dtype.type(fill))
    return sliding_window_view(framed, 2, 2)


def correlated(image, filters):
    return total(times(windows(image, 0)[:, None], filters[:, :, None]), (2, 4), image.dtype)


def conv_transpose(image, filters):
    """At steps of 2, so that windows of 2 lie side by side."""
    spread = times(image[:, :, None, :, None], filters[:, :, None])
    return total(spread, 1, image.dtype).reshape(len(image), 2, 8)


def sampled(image, grid):
    """Linearly, with -1 and 1 at the outer pixels."""
    points = (np.clip(grid[:1, :, 0].ravel(), -1, 1) + 1) / 2 * 3
    left = points.astype(int)
    framed = np.pad(image, [(0, 0), (0, 0), (0, 1)])
    sampled = framed[..., left] * (1 - points % 1) + framed[..., left + 1] * (points % 1)
    return sampled.reshape(len(image), 2, 5)


PRODUCTS = [
    exact("dot %s, %w left_sum=[1] right_sum=[0]", product, ALGEBRA),
    exact("dot %s, %t left_sum=[0] right_sum=[0]", lambda s, t: product(s.T, t), ALGEBRA),
    exact("matmul %s, %w", product, ALGEBRA),
    exact('einsum %s, %w equation="ij,kj->ki"', lambda s, w: product(s, w.T).T, ALGEBRA),
    exact("linear %s, %w, %v", lambda s, w, bias: product(s, w.T) + bias, ALGEBRA),
    exact("cross %triples, %ends", np.cross, ALGEBRA),
    exact("conv %image, %filters low=[1]", correlated, ALGEBRA),
    exact("conv_transpose %image, %filters steps=[2]", conv_transpose, ALGEBRA),
    exact(
        "max_pool %image window=[2] low=[1]", lambda x: largest(windows(x, limits(x)[0]), 3), REALS
    ),
    near(
        "average_pool %image window=[2] low=[1]", lambda x: total(windows(x, 0), 3) / [1, 2, 2, 2]
    ),
    near("grid_sample %image, %grid bounds=border align_corners=true", sampled, FLOATS, floor=1),
]

# ---- Quantization and random numbers ----


def quantized(x, scale, dtype):
    is_whole = "int" in np.dtype(dtype).name
    info = ml_dtypes.iinfo(dtype) if is_whole else ml_dtypes.finfo(dtype)
    ratio = np.clip(x / scale, float(info.min), float(info.max))
    if is_whole:
        return np.rint(np.nan_to_num(ratio)).astype(dtype)
    return np.where(np.isnan(ratio) & (info.bits == 4), 6, ratio).astype(dtype)


def bits_in(dtype):
    return (ml_dtypes.iinfo if "int" in np.dtype(dtype).name else ml_dtypes.finfo)(dtype).bits


def packed(codes):
    bits = bits_in(codes.dtype)
    number = sum(int(code) % 2**bits << bits * i for i, code in enumerate(codes.view(np.uint8)))
    return np.frombuffer(number.to_bytes(max(bits, 4), "little"), "<u4")


def unpacked(words, dtype):
    number, bits = int.from_bytes(words.astype("<u4").tobytes(), "little"), bits_in(dtype)
    return np.uint8([[(number >> at) % 2**bits for at in range(0, 64, bits)]]).view(dtype)


def draw(convert):
    """`convert` gets each block of 128 bits, and the dtype."""

    def value(state, *rest):
        return drawn(state, [9], lambda block: convert(block, np.dtype(rest[-1])), rest[-1])

    return value


def fraction(block, dtype):
    digits = 53 if dtype == np.float64 else 24
    return dtype.type((block >> 128 - digits) / 2**digits) % 1


def dropout(state, x, p):
    dropped, after = drawn(state, x.shape, lambda block: block < float(p) * 2**128, bool)
    return np.where(dropped, 0, x / (1 - p)), after


def multinomial(state, weights):
    edges = list(itertools.accumulate(map(Fraction, map(float, weights))))
    return drawn(state, [9], lambda b: sum(edge / edges[-1] * 2**128 <= b for edge in edges), int)


SPECIAL = [
    exact("quantize %x, %scale dtype=i8", lambda x, scale: quantized(x, scale, np.int8), FLOATS),
    exact("quantize %reals, %scale dtype={dtype}", quantized, CODES - {"u8", "u4", "u2"}),
    exact("dequantize %x, %scale", lambda codes, scale: codes.astype(np.float32) * scale, CODES),
    exact(
        "calibrate %s dtype=i8 block=[1,8]",
        lambda s: abs(s).max(1, keepdims=True) / 127.5,
        FLOATS,
    ),
    exact("pack_words %v", packed, CODES),
    exact("unpack_words %words dtype={dtype}", unpacked, CODES),
    exact(
        "philox %counter, %key",
        lambda *words: np.uint32(philox(*(w.tolist() for w in words))),
        {"u32"},
    ),
    exact(
        "random_bits %state shape=[9] dtype={dtype}",
        draw(lambda b, dtype: b >> 128 - 8 * dtype.itemsize),
        UNSIGNED,
    ),
    exact("random_uniform %state shape=[9] dtype={dtype}", draw(fraction), FLOATS),
    near(
        "random_normal %state shape=[9] dtype={dtype}",
        lambda state, _: drawn(state, [9], box_muller, float),
        FLOATS,
        floor=4,
    ),
    exact(
        "random_bernoulli %state, %scale shape=[9] dtype={dtype}",
        draw(lambda b, _: b < 2**127),
        REALS,
    ),
    exact(
        "random_integers %state, %two, %hundred shape=[9] dtype={dtype}",
        draw(lambda b, _: 2 + (98 * b >> 128)),
        INTEGERS,
    ),
    exact("dropout %state, %x, %scale", dropout, FLOATS),
    exact("random_multinomial %state, %positive k=9 replacement=true", multinomial, FLOATS),
]

# Those of the identity, for their dtypes alone. Each op's own derivative has other tests.
DERIVATIVES = [
    moves("stop_gradient %x", same),
    exact("grad %last, %last", lambda x, _: np.ones_like(x), FLOATS),
    exact("vjp %x, %y, %x", lambda x, cotangent, _: cotangent, FLOATS | COMPLEX),
    exact("jvp %x, %x, %y", lambda x, _, tangent: tangent, FLOATS | COMPLEX),
]

ROWS = POINTWISE + MOVING + ALONG + PRODUCTS + SPECIAL + DERIVATIVES
