"""Calls of other systems' ops, with the results that those systems define, from NumPy and SciPy.

A case is a function and its arguments, under the entry's own names. Arrays are operands, and the
rest are attributes. The function gives the expected results, or a `Drawn` for random ones.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from scipy import ndimage, signal, special, stats

CASES = defaultdict(list)

# No run can see these ops' own results, so each spelling goes at the {} of a derivative.
FRAMES = {
    "GET_GRAD": "%x = floor %v; %g = {}; %twice = add %g, %g; put_grad %v, %twice; vjp %x, %c, %v",
    "PUT_GRAD": "%y = floor %x; %g = get_grad %y; %grad = mul %g, %x; {}; put_grad %x, %g; "
    "vjp %y, %c, %x",
    "EXOGENOUS_LIKE": "%whole, %real = {}; %y = mul %real, %w; vjp %y, %w, %real",
}


@dataclass
class Drawn:
    dtype: str
    shape: list[int]
    is_plausible: Callable


def adder(source):
    def add(names, function, **arguments):
        for name in names.split():
            CASES[source, name].append((function, arguments))

    return add


thunder, tenferro = adder("thunder"), adder("tenferro")
base, floats = adder("burn-base"), adder("burn-float")
array = np.array


def block(*shape, dtype="f4"):
    """Distinct small integers, in no order, whose sums and products are exact."""
    count = int(np.prod(shape))
    return (
        (np.random.default_rng(count).permutation(count) - count // 2).reshape(shape).astype(dtype)
    )


NAN, INF = np.nan, np.inf
X = array([-INF, -3.5, -2.5, -1, -0.3, -0.0, 0, 1e-3, 0.5, 1, 1.5, 2, 7.25, INF, NAN], "f4")
Y = array([1, 2, -2.5, NAN, 0.5, 3, -1, 0, 0.5, -2, -0.4, 3, -INF, INF, 0], "f4")
Z = array([0.5 + 0.25j, -2 + 1j, -0.5 - 3j, 1.5 - 0.75j], "c8")
M, N = array([7, -7, 7, -7, 0, 100], "i4"), array([2, 2, -3, -3, 5, 7], "i4")
COUNTS = array([0, 1, 4, 31, 3, 30], "i4")
A, MASK = block(2, 3, 4), block(2, 3, 4) % 3 == 0
TIED = array([[1, 5, 5, -2, -2], [3, NAN, 0, NAN, 7]], "f4")
STATE = array([42, 7], "u8")


def widely(function):
    """Computes in double precision, and rounds once."""
    return lambda *xs: function(*(x.astype(np.result_type(x, "f8")) for x in xs)).astype(
        xs[0].dtype
    )


def rsqrt(x):
    return 1 / np.sqrt(x)


def divide_toward_zero(a, b):
    return np.trunc(a / b).astype(a.dtype)


def put(a, key, value, combine=None):
    result = a.copy()
    if combine:
        combine.at(result, key, value)
    else:
        result[key] = value
    return result


def along(index, dim):
    """The key of the elements at an index's own coordinates, but for that along `dim`."""
    key = list(np.indices(index.shape))
    key[dim] = index
    return tuple(key)


def at_axis(dim, key):
    return (*[slice(None)] * dim, key)


def windows(a, dim, size, step):
    if size > a.shape[dim]:
        return np.zeros([*a.shape[:dim], 0, *a.shape[dim + 1 :], size], a.dtype)
    return np.lib.stride_tricks.sliding_window_view(a, size, dim)[
        at_axis(dim, slice(0, None, step))
    ]


def pad(a, fill, low, high, interior):
    spread = np.full([n + (n - 1) * gap for n, gap in zip(a.shape, interior, strict=True)], fill)
    spread[tuple(slice(0, None, gap + 1) for gap in interior)] = a
    edges = list(zip(low, high, strict=True))
    framed = np.pad(spread, np.maximum(edges, 0), constant_values=fill)
    return framed[tuple(slice(max(-lo, 0), min(hi, 0) or None) for lo, hi in edges)].astype(a.dtype)


def follows(distribution):
    return lambda x: stats.kstest(x.ravel(), distribution.cdf).pvalue > 1e-4


def has_odds(odds, first=0):
    def is_plausible(x):
        counts = np.bincount(x.ravel().astype(int) - first, minlength=len(odds))
        return stats.chisquare(counts, x.size * array(odds) / np.sum(odds)).pvalue > 1e-4

    return is_plausible


def draw(dtype, is_plausible, shape=(40, 50), used=2000):
    """A draw, and the state with its offset past the blocks used."""
    return lambda *_: (Drawn(dtype, list(shape), is_plausible), STATE + array([0, used], "u8"))


# ---- Pointwise functions that the systems share: Thunder's, tenferro's and Burn's names ----

ANALYTIC = {
    ("ACOS", "", "ArcCos"): np.arccos,
    ("ACOSH", "", "ArcCosh"): np.arccosh,
    ("ASIN", "", "ArcSin"): np.arcsin,
    ("ASINH", "", "ArcSinh"): np.arcsinh,
    ("ATAN", "", "ArcTan"): np.arctan,
    ("ATANH", "", "ArcTanh"): np.arctanh,
    ("COS", "Cos", "Cos"): np.cos,
    ("COSH", "", "Cosh"): np.cosh,
    ("EXP", "Exp", "Exp"): np.exp,
    ("EXP2", "", ""): np.exp2,
    ("EXPM1", "Expm1", ""): np.expm1,
    ("LOG", "Log", "Log"): np.log,
    ("LOG10", "", ""): np.log10,
    ("LOG1P", "Log1p", "Log1p"): np.log1p,
    ("LOG2", "", ""): np.log2,
    ("NEG", "Neg", ""): np.negative,
    ("RECIPROCAL", "", "Recip"): np.reciprocal,
    ("RSQRT", "Rsqrt", ""): rsqrt,
    ("SIN", "Sin", "Sin"): np.sin,
    ("SINH", "", "Sinh"): np.sinh,
    ("SQRT", "Sqrt", "Sqrt"): np.sqrt,
    ("TAN", "", "Tan"): np.tan,
    ("TANH", "Tanh", "Tanh"): np.tanh,
}
REAL = {
    ("CEIL", "", "Ceil"): np.ceil,
    ("DIGAMMA", "", ""): special.digamma,
    ("ERF", "", "Erf"): special.erf,
    ("ERFC", "", ""): special.erfc,
    ("ERFCINV", "", ""): special.erfcinv,
    ("ERFINV", "", ""): special.erfinv,
    ("FLOOR", "", "Floor"): np.floor,
    ("LGAMMA", "", ""): lambda x: np.where(np.isinf(x), INF, special.gammaln(x)),
    ("NDTRI", "", ""): special.ndtri,
    ("ROUND", "", "Round"): np.rint,
    ("TRUNC", "", "Trunc"): np.trunc,
}
for table, operands in (ANALYTIC, [X, Z]), (REAL, [X]):
    for (in_thunder, in_tenferro, in_burn), function in table.items():
        floats(in_burn, widely(function), input=X)
        for x in operands:
            thunder(in_thunder, widely(function), a=x)
            tenferro(in_tenferro, widely(function), x=x)

for x in X, M, Z:
    thunder("ABS", np.abs, a=x)
    tenferro("Abs", np.abs, x=x)
    thunder("SIGN", lambda a: np.nan_to_num(np.sign(a)), a=x)
    tenferro("Sign", np.sign, x=x)

for a, b in (X, Y), (M, N), (Z, Z[[0, 3, 1, 2]]):
    for in_thunder, in_tenferro, function in [
        ("ADD", "Add", np.add),
        ("SUB", "", np.subtract),
        ("MUL", "Mul", np.multiply),
        ("EQ", "", np.equal),
        ("NE", "", np.not_equal),
    ]:
        thunder(in_thunder, function, a=a, b=b)
        tenferro(in_tenferro, function, a=a, b=b)

for a, b in (X, Y), (Z, Z[::-1]):
    thunder("DIV", np.divide, a=a, b=b)
    tenferro("Div", np.divide, a=a, b=b)
    thunder("POW", widely(np.power), a=a, b=b)
    tenferro("Pow", widely(np.power), base=a, exponent=b)

ORDERS = {"Lt": np.less, "Le": np.less_equal, "Gt": np.greater, "Ge": np.greater_equal}
for direction, function in {**ORDERS, "Eq": np.equal}.items():
    thunder(direction.upper(), function, a=X, b=Y)
    tenferro("Compare", lambda a, b, _, f=function: f(a, b), a=X, b=Y, dir=direction)

for name, function in ("Maximum", np.maximum), ("Minimum", np.minimum):
    thunder(name.upper(), function, a=X, b=Y)
    tenferro(name, function, a=X, b=Y)

for in_thunder, in_tenferro, function in [
    ("AMAX", "ReduceMax", np.max),
    ("AMIN", "ReduceMin", np.min),
    ("SUM", "ReduceSum", np.sum),
    ("PROD", "ReduceProd", np.prod),
]:

    def reduce(a, axes, function=function):
        return function(a, tuple(axes)).astype(a.dtype)

    thunder(in_thunder, reduce, a=A.astype("i4"), dims=[2, 0])
    tenferro(in_tenferro, reduce, x=TIED, axes=[1])
    tenferro(in_tenferro, reduce, x=TIED, axes=[])

# ---- Thunder ----

thunder("SHAPE", lambda t, axis: np.int64(t.shape[axis]), t=A, axis=1)
thunder("PRINT", lambda _: (), x=M)
thunder("SINK", lambda _: (), values=[M, X])
thunder("GET_GRAD", lambda _, c: 2 * c, v=A, c=A + 1)
thunder("PUT_GRAD", lambda x, c: c * x + c, x=A, c=A + 1)
thunder("EXOGENOUS_LIKE", lambda _, w: w * w, likes=[M, A], w=A)
thunder("CONVERT_ELEMENT_TYPE", lambda a, _: a.astype("i4"), a=X[1:-2], dtype="i32")
thunder("CONVERT_ELEMENT_TYPE", lambda a, _: a != 0, a=X, dtype="bool")
thunder("DEVICE_PUT CLONE SHALLOW_COPY STRIDE_ORDER", np.copy, a=A)
thunder("NUMPY_ARRAY_TO_TORCH_TENSOR", np.copy, array=A.T)
thunder("UPDATE_ALIASES", tuple, aliases=[M, X])
thunder("COPY_", lambda source, _: source, copy_from=M, copy_to=N.copy())
thunder("ITEM", lambda a: a.reshape(()), a=array([[2.5]], "f4"))
thunder("FULL", lambda *_: np.full([2, 3], 7.0), shape=[2, 3], fill_value=array(7), dtype="f64")
thunder("IOTA", lambda *_: array([5, 2, -1], "i2"), length=3, start=5, step=-3, dtype="i16")
thunder("IOTA", lambda *_: array([5, 5]), length=2, start=5, step=0, dtype="i64")
thunder("EMPTY", lambda *_: Drawn("f8", [2, 3], lambda _: True), shape=[2, 3], dtype="f64")
thunder("TENSOR_FROM_SEQUENCE", lambda s, _: array(s), sequence=[[1, 2.5], [3, 4]], dtype="f64")

RANGE = {"minval": array(-2, "f4"), "maxval": array(3, "f4")}
FLOATS = {"shape": [40, 50], "dtype": "f32"}
UNIFORM = draw("f4", follows(stats.uniform(-2, 5)))
thunder("UNIFORM", UNIFORM, state=STATE, **RANGE, **FLOATS)
thunder(
    "UNIFORM_PHILOX", lambda *_: UNIFORM()[0], seed=array(5), offset=array(9), **RANGE, **FLOATS
)
thunder("RANDN", draw("f4", follows(stats.norm())), state=STATE, **FLOATS)
thunder(
    "RANDINT",
    draw("i4", has_odds([1] * 5, first=-2)),
    state=STATE,
    low=array(-2),
    high=array(3),
    shape=[40, 50],
    dtype="i32",
)
for count, is_plausible, replacement in [
    (2000, has_odds([1, 2, 5]), True),
    (3, lambda x: sorted(x) == [0, 1, 2], False),
]:
    thunder(
        "MULTINOMIAL",
        draw("i8", is_plausible, [count], count),
        state=STATE,
        weights=array([1, 2, 5], "f4"),
        num_samples=count,
        replacement=replacement,
    )
thunder("GET_AND_UPDATE_RNG_STATE", lambda s: (*s, s + array([0, 2**32], "u8")), state=STATE)

thunder(
    "BROADCAST_IN_DIM",
    lambda a, shape, _: np.broadcast_to(a[:, None, :], shape),
    a=block(2, 1),
    shape=[2, 3, 4],
    broadcast_dimensions=[0, 2],
)
thunder("CAT", np.concatenate, tensors=[A, block(2, 1, 4), A], dim=-2)
thunder("FLIP", np.flip, a=A, dims=[2, 0])
thunder("RESHAPE VIEW", np.reshape, a=A, shape=[4, 6])
for strides, expected in (None, A[1:, :, 1:4]), ([1, 2, 2], A[1:, ::2, 1:4:2]):
    box = {"start_indices": [1, 0, 1], "end_indices": [2, 3, 4], "strides": strides}
    thunder("SLICE", lambda *_, expected=expected: expected, a=A, **box)
thunder("SQUEEZE", lambda a, dims: a.squeeze(tuple(dims)), a=block(1, 3, 1, 1), dims=[0, 3])
thunder("TRANSPOSE", np.transpose, a=A, permutation=[1, 2, 0])
thunder("UNFOLD", windows, a=block(2, 7, 2), dim=1, size=3, step=2)
thunder(
    "PAD",
    lambda a, fill, config: pad(a, fill, *zip(*config, strict=True)),
    a=block(3, 4),
    padding_value=array(9, "f4"),
    padding_config=[(1, -1, 2), (-2, 3, 1)],
)
thunder("BITCAST", lambda a, _: a.view("i4"), a=A, dtype="i32")
thunder("BITCAST", lambda a, _: a.view("u1"), a=A, dtype="u8")
thunder("BITCAST", lambda a, _: a.view("i8"), a=A, dtype="i64")

thunder("ABS", np.abs, a=MASK)
for n in array(-2.5), array(-3), array(3 - 4j):
    thunder("PY_ABS", np.abs, n=n)
thunder("PY_ABS", lambda n: array(abs(n.item())), n=array(True))
thunder("PY_FLOORDIV", np.floor_divide, a=array(-7), b=array(2))
thunder("PY_FLOORDIV", np.floor_divide, a=array(1.0), b=array(0.1))
thunder("FREXP", np.frexp, a=X)
thunder("ISFINITE", np.isfinite, a=X)
thunder("ISFINITE", np.isfinite, a=array([1j, complex(1, INF), complex(NAN, 0)], "c8"))
thunder("SIGNBIT", np.signbit, a=X)
thunder("REAL", np.real, a=Z)
thunder("IMAG", np.imag, a=Z)
thunder("ATAN2", widely(np.arctan2), a=X, b=Y)
thunder("NEXTAFTER", np.nextafter, a=X, b=Y)
thunder("ZETA", special.zeta, x=array([0.5, 1, 1.5, 2, 7]), q=array([1, 1, 0.25, 1, 3.5]))
thunder("DIV", divide_toward_zero, a=M, b=N)
thunder("POW", np.power, a=N, b=COUNTS % 5)
for a, b in (X, Y), (M, N):
    thunder("FMOD", np.fmod, a=a, b=b)
    thunder("REMAINDER", np.remainder, a=a, b=b)
for a, b in (M, N), (MASK, A > 0):
    thunder("BITWISE_NOT", np.invert, a=a)
    for word in "and", "or", "xor":
        thunder(f"BITWISE_{word.upper()}", getattr(np, f"bitwise_{word}"), a=a, b=b)
thunder("BITWISE_LEFT_SHIFT", np.left_shift, a=M, b=COUNTS)
thunder("BITWISE_RIGHT_SHIFT", np.right_shift, a=M, b=COUNTS)
thunder("LERP", lambda s, e, w: s + w * (e - s), start=A, end=A * A, weight=array(1.5, "f4"))
thunder("WHERE", np.where, pred=MASK, a=A, b=array(0.5, "f4"))

for name, function in [
    ("VAR", np.var),
    ("STD", np.std),
    ("VAR_MEAN", lambda a, axes, ddof: (np.var(a, axes, ddof=ddof), np.mean(a, axes))),
]:
    for a in A, Z.reshape(2, 1, 2):
        thunder(
            name, lambda a, d, c, f=function: f(a, (*d,), ddof=c), a=a, dims=[0, 2], correction=1
        )
for dim in 1, None:
    thunder("ARGMAX", np.argmax, a=TIED, dim=dim)
    thunder("ARGMIN", np.argmin, a=TIED, dim=dim)


def sort(a, dim, descending, k=None):
    keys = np.nan_to_num(a, nan=INF)
    order = np.argsort(-keys if descending else keys, dim, kind="stable")[at_axis(dim, slice(k))]
    return np.take_along_axis(a, order, dim), order


for descending in False, True:
    thunder("SORT", sort, a=TIED, dim=1, descending=descending)
    thunder("TOPK", sort, a=A, dim=1, largest=descending, k=2)

SMALL = array([[[2, 0], [0, 1]]])  # shorter than A on every axis
REPEATS = array([[[2, 2], [2, 1]]])
ROWS = array([2, 0, 2])
thunder("GATHER", lambda a, i, dim: a[along(i, dim)], a=A, index=SMALL, dim=1)
thunder("TAKE_ALONG_AXIS", np.take_along_axis, a=A, index=block(2, 5, 4, dtype="i8") % 3, dim=1)
thunder("TAKE", np.take, a=A, index=ROWS, dim=2)
thunder("TAKE", lambda a, i, dim: np.take(a, [i], dim), a=A, index=array(1), dim=1)
for name, index, combine in ("SCATTER", SMALL, None), ("SCATTER_ADD", REPEATS, np.add):
    thunder(
        name,
        lambda a, i, v, dim, combine=combine: put(a, along(i, dim), v[:1, :2, :2], combine),
        a=A,
        index=index,
        **{"value" if combine else "src": A * 10},
        dim=1,
    )
for name, index, combine in ("INDEX_COPY", array([2, 0, 1]), None), ("INDEX_ADD", ROWS, np.add):
    thunder(
        name,
        lambda a, i, v, dim, combine=combine: put(a, at_axis(dim, i), v, combine),
        a=A,
        index=index,
        value=A * 10,
        dim=1,
    )
for indices, accumulate in ([ROWS // 2, ROWS], True), ([ROWS // 2, array([2, 0, 1])], False):
    thunder(
        "INDEX_PUT",
        lambda a, i, v, accumulate: put(a, tuple(i), v, np.add if accumulate else None),
        a=A,
        indices=indices,
        values=block(3, 4),
        accumulate=accumulate,
    )
for key, value in ([MASK], array(9, "f4")), ([array([1]), array([-1, 0])], block(4)):
    thunder("COPY_WITH_SETITEM", lambda a, k, v: put(a, tuple(k), v), a=A, key=key, value=value)
thunder(
    "COPY_WITH_SETITEM",
    lambda a, _, value: put(a, np.s_[:, 1, 1::2], value),
    a=A,
    key=[array([[0], [1]]), array(1), array([1, 3])],
    value=block(2, 2),
)


def convolve(a, weight, bias, stride, padding, dilation, groups):
    a = np.pad(a, [(0, 0), (0, 0), *((p, p) for p in padding)])
    weight = pad(weight, 0, [0] * 4, [0] * 4, [0, 0, *(d - 1 for d in dilation)])
    parts = np.split(a, groups, axis=1)
    maps = [
        signal.correlate(parts[o * groups // len(weight)], w[None], "valid", "direct")
        for o, w in enumerate(weight)
    ]
    result = np.concatenate(maps, axis=1)[:, :, :: stride[0], :: stride[1]]
    return result if bias is None else result + bias[:, None, None]


def embedding_backward(grad, indices, rows, padding, by_frequency):
    sums = put(np.zeros((rows, grad.shape[-1]), grad.dtype), indices, grad, np.add)
    if by_frequency:
        sums /= np.maximum(np.bincount(indices.ravel(), minlength=rows), 1)[:, None]
    return put(sums, np.arange(rows) == padding, 0)


for a, b in (A, block(2, 4, 5)), (A, block(4)), (block(4), block(4)):
    thunder("MATMUL", np.matmul, a=a, b=b)
for bias in block(6), None:
    sliding = {"stride": [2, 1], "padding": [1, 2], "dilation": [1, 2], "groups": 2}
    image, weight = block(2, 4, 5, 4), block(6, 2, 2, 3)
    thunder("CONVOLUTION", convolve, a=image, weight=weight, bias=bias, **sliding)
    thunder(
        "LINEAR", lambda a, w, b: a @ w.T + (0 if b is None else b), a=A, w=block(6, 4), bias=bias
    )
for padding, by_frequency in (-1, False), (1, True):
    indices = array([[3, 1, 3], [0, 3, 0]])
    rules = {"padding_idx": padding, "scale_grad_by_freq": by_frequency}
    thunder("EMBEDDING", lambda i, w, *_: w[i], indices=indices, weight=block(5, 4), **rules)
    thunder(
        "EMBEDDING_BACKWARD", embedding_backward, grad=A, indices=indices, num_weights=5, **rules
    )

# ---- tenferro ----

for x in X, Z:
    tenferro("Conj", np.conj, x=x)
tenferro("Select", np.where, pred=MASK, on_true=A, on_false=-A)
tenferro("Clamp", lambda x, lo, hi: np.minimum(np.maximum(x, lo), hi), x=X, lower=Y, upper=-Y)
tenferro(
    "DotGeneral",
    lambda lhs, rhs, *_: np.einsum("bik,kjb->ijb", lhs, rhs),
    lhs=A,
    rhs=block(4, 5, 2),
    lhs_contracting_dims=[2],
    rhs_contracting_dims=[0],
    lhs_batch_dims=[0],
    rhs_batch_dims=[2],
)
tenferro("Transpose", np.transpose, x=A, perm=[1, 2, 0])
tenferro("Reshape", lambda x, shape: x.reshape(shape, order="F"), x=A, to_shape=[4, 6])
tenferro(
    "BroadcastInDim",
    lambda x, shape, _: np.broadcast_to(np.einsum("ijk->kij", x)[:, None], shape),
    x=A,
    shape=[4, 5, 2, 3],
    dims=[2, 3, 0],
)
tenferro("Convert", lambda x, _: x.astype("i4"), x=X[1:-2], to="i32")
tenferro("Convert", lambda x, _: x.astype("i4"), x=array([2**32 + 5, -(2**31) - 1]), to="i32")
tenferro("Convert", lambda x, _: x.real.astype("f8"), x=Z, to="f64")
tenferro("Convert", lambda x, _: x.real.astype("i8"), x=Z, to="i64")
tenferro("Convert", lambda x, _: x != 0, x=array([0, 1j, 2]), to="bool")
tenferro("ExtractDiag", lambda x, *_: np.einsum("iji->ij", x[:, :, :2]), x=A, axis_a=0, axis_b=2)
tenferro("ExtractDiag", lambda x, *_: np.einsum("iji->ji", x[:, :, :2]), x=A, axis_a=2, axis_b=0)
for axis_b, labels in (0, "dijk"), (1, "idjk"), (3, "ijkd"):
    tenferro(
        "EmbedDiag",
        lambda x, *_, labels=labels: np.einsum(f"ijk,jd->{labels}", x, np.eye(3, dtype="f4")),
        x=A,
        axis_a=1,
        axis_b=axis_b,
    )
tenferro("Tril", lambda x, k: np.tril(x.transpose(2, 0, 1), k).transpose(1, 2, 0), x=A, k=1)
tenferro("Triu", lambda x, k: np.triu(x.transpose(2, 0, 1), k).transpose(1, 2, 0), x=A, k=1)


def each_window(indices, vector_axis, start_axes, rank):
    """Each place in the batch, with its window's start along every axis of the operand."""
    vectors = np.moveaxis(np.atleast_1d(indices)[..., None], vector_axis, -1).astype(int)
    vectors = vectors if vector_axis == indices.ndim else vectors[..., 0, :]
    for place in np.ndindex(vectors.shape[:-1]):
        yield place, put(np.zeros(rank, int), start_axes, vectors[place])


def gather(operand, indices, offset_dims, collapsed, start_axes, vector_axis, sizes):
    parts = []
    for _, start in each_window(indices, vector_axis, start_axes, operand.ndim):
        start = np.clip(start, 0, np.subtract(operand.shape, sizes))
        parts.append(operand[tuple(map(slice, start, start + sizes))].squeeze(tuple(collapsed)))
    batch = [n for axis, n in enumerate(indices.shape) if axis != vector_axis]
    result = np.reshape(parts, [*batch, *parts[0].shape])
    return np.moveaxis(result, range(len(batch), result.ndim), offset_dims)


def scatter(operand, indices, updates, window_dims, inserted, start_axes, vector_axis):
    result = operand.copy()
    updates = np.moveaxis(updates, window_dims, range(-len(window_dims), 0))
    for place, start in each_window(indices, vector_axis, start_axes, operand.ndim):
        window = np.expand_dims(updates[place], inserted)
        if (start >= 0).all() and (start + window.shape <= operand.shape).all():
            result[tuple(map(slice, start, start + window.shape))] += window
    return result


for indices, axes, vector_axis in [
    (array([[1, -2, 9, 2, 1], [0, 1, 1, 5, 0]]), [2, 0], 0),
    (array([3.0, 0, 1, -1, 1]), [1], 1),
]:
    tenferro(
        "Gather GatherDynamicSliceSizes",
        gather,
        operand=A,
        start_indices=indices,
        offset_dims=[0, 2],
        collapsed_slice_dims=[0],
        start_index_map=axes,
        index_vector_dim=vector_axis,
        slice_sizes=[1, 2, 3],
    )
    tenferro(
        "Scatter",
        scatter,
        operand=A,
        indices=indices,
        updates=block(2, 5, 3),
        update_window_dims=[0, 2],
        inserted_window_dims=[0],
        scatter_dims_to_operand_dims=axes,
        index_vector_dim=vector_axis,
    )
tenferro(
    "Slice",
    lambda x, *_: x[1:, ::2, 1:3],
    x=A,
    starts=[1, 0, 1],
    limits=[2, 3, 3],
    strides=[1, 2, 1],
)
CORNER = array([-1, 1, 9])
tenferro("DynamicSlice", lambda x, *_: x[:1, 1:, 1:], x=A, starts=CORNER, slice_sizes=[1, 2, 3])
tenferro(
    "DynamicUpdateSlice",
    lambda x, update, _: put(x, np.s_[:1, 1:, 1:], update),
    operand=A,
    update=block(1, 2, 3),
    starts=CORNER,
)
tenferro(
    "Pad",
    lambda x, *amounts: pad(x, 0, *amounts),
    x=block(3, 4),
    edge_padding_low=[1, -2],
    edge_padding_high=[-1, 3],
    interior_padding=[2, 1],
)
tenferro("Concatenate", np.concatenate, inputs=[A, block(2, 3, 1)], axis=2)
tenferro("Reverse", np.flip, x=A, axes=[1, 2])
tenferro("ShapeOf", lambda x, axis: np.float64(x.shape[axis]), x=A, axis=2)
for size, kept in (array(2.5), 3), (array(-1), 0), (array(9), 4):
    tenferro("DynamicTruncate", lambda x, *_, n=kept: x[..., :n], x=A, size=size, axis=2)
tenferro("PadToMatch", lambda x, *_: np.pad(x, (0, 9)), x=M, reference=X, axis=0)
tenferro("PadToMatch", lambda x, *_: x, x=X, reference=M, axis=0)
tenferro("Constant", lambda _, value: np.float32(value), dtype="f32", value=0.1)

# ---- Burn ----

base("Reshape", np.reshape, input=A, shape=[4, 6])
base("SwapDims", np.swapaxes, input=A, dim1=2, dim2=0)
base("SwapDims", np.swapaxes, input=A, dim1=1, dim2=1)
base("Permute", np.transpose, input=A, axes=[1, 2, 0])
base("Flip", np.flip, input=A, axes=[0, 2])
base("Expand", np.broadcast_to, input=block(3, 1), shape=[2, 3, 4])
for size in 3, 9:
    base("Unfold", windows, input=block(2, 7, 2), dim=1, size=size, step=2)
for ranges, key in [
    ([(2, 8, -2)], np.s_[[7, 5, 3], :]),
    ([(-3, None, 2), (0, -1, 1)], np.s_[[6, 8], :2]),
    ([(5, 2, -1)], np.s_[:0]),
]:
    tensor = block(9, 3)
    base("Slice", lambda t, _, key=key: t[key], tensor=tensor, ranges=ranges)
    value = tensor[key] + 100
    base(
        "SliceAssign",
        lambda t, v, _, k=key: put(t, k, v),
        tensor=tensor,
        value=value,
        ranges=ranges,
    )
ELEMENTS = block(2, 5, 4, dtype="i4") % 3
base("Select", np.take, tensor=A, indices=ROWS, dim=1)
base("Gather", np.take_along_axis, tensor=A, indices=ELEMENTS, dim=1)
for name, indices, value, key in [
    ("SelectAssign", ROWS, A * 10, at_axis(1, ROWS)),
    ("Scatter", ELEMENTS, block(2, 5, 4), along(ELEMENTS, 1)),
]:
    update = {"tensor": A, "indices": indices, "value": value, "dim": 1}
    base(name, lambda t, _, v, dim, key=key: put(t, key, v, np.add), **update)
for name, value in ("MaskWhere", block(2, 1, 4)), ("MaskFill", array(0.5, "f4")):
    base(name, lambda t, mask, v: np.where(mask, v, t), tensor=A, mask=MASK[:1], value=value)
base("Equal", np.equal, lhs=X[:, None], rhs=Y[None])
base("EqualElem", np.equal, lhs=X, rhs=array(0, "f4"))
base("RepeatDim", lambda t, dim, times: np.concatenate([t] * times, dim), tensor=A, dim=1, times=3)
base("Cat", np.concatenate, tensors=[A, block(1, 3, 4)], dim=0)
base("Cast", lambda x, _: x.astype("f2"), input=X, dtype="f16")
base("Empty", lambda *_: Drawn("i4", [2, 3], lambda _: True), shape=[2, 3], dtype="i32")
base("Ones", lambda shape, _: np.ones(shape, bool), shape=[2, 3], dtype="bool")
base("Zeros", lambda shape, _: np.zeros(shape, "f4"), shape=[2, 3], dtype="f32")

for exponent in 3, 0, 0.5:
    floats("PowfScalar", widely(np.power), lhs=X[1:], rhs=array(exponent, "f4"))
floats("ArcTan2", widely(np.arctan2), lhs=X[:, None], rhs=Y[None])
floats("IntoInt", lambda x, _: x.astype("i8"), input=X[1:-2], dtype="i64")
floats("Matmul", np.matmul, lhs=block(2, 1, 3, 4), rhs=block(1, 3, 4, 2))
floats("Cross", lambda a, b, dim: np.cross(a, b, axis=dim), lhs=A, rhs=block(1, 3, 4), dim=1)
floats("IsNan", np.isnan, input=X)
floats("IsInf", np.isinf, input=X)
for distribution, parameters, is_plausible in [
    ("Default", [], follows(stats.uniform())),
    ("Uniform", [-2.0, 3.0], follows(stats.uniform(-2, 5))),
    ("Bernoulli", [0.25], has_odds([3, 1])),
    ("Normal", [1.0, 3.0], follows(stats.norm(1, 3))),
]:
    given = {"distribution": distribution, "parameters": [array(p) for p in parameters]}
    floats("Random", draw("f4", is_plausible), state=STATE, **given, **FLOATS)

SCHEMES = {
    "Q8F": (np.int8, -128, 127),
    "Q8S": (np.int8, -127, 127),
    "Q4F": (ml_dtypes.int4, -8, 7),
    "Q4S": (ml_dtypes.int4, -7, 7),
    "Q2F": (ml_dtypes.int2, -2, 1),
    "Q2S": (ml_dtypes.int2, -1, 1),
    "E4M3": (ml_dtypes.float8_e4m3fn, -448, 448),
    "E5M2": (ml_dtypes.float8_e5m2, -57344, 57344),
    "E2M1": (ml_dtypes.float4_e2m1fn, -6, 6),
}


def spread(scales, block):
    return scales if block is None else np.kron(scales, np.ones(block, scales.dtype))


def quantize(x, scales, value, block):
    dtype, low, high = SCHEMES[value]
    ratio = x / spread(scales, block)
    if value[0] == "Q":
        ratio = np.trunc(ratio + np.copysign(0.5, ratio))
    return np.clip(ratio, low, high).astype(dtype)


def dequantize(codes, scales, block, _):
    return codes.astype("f4") * spread(scales, block)


SAMPLES = array([[-1e6, -1.25, -0.25, 0.2], [0.25, 1.25, 3, 1e6]], "f4")
LEVELS = [(array(0.5, "f4"), None), (array([[0.5, 2]], "f4"), [2, 2])]
for value, (scales, level) in zip(SCHEMES, itertools.cycle(LEVELS)):
    floats("Quantize", quantize, tensor=SAMPLES, scales=scales, value=value, block=level)
    codes = quantize(SAMPLES, scales, value, level)
    floats("Dequantize", dequantize, input=codes, scales=scales, block=level, dtype="f32")


def grid_sample(tensor, grid, mode, padding_mode, align_corners):
    sizes, unit = array(tensor.shape[2:]), grid[0, ..., ::-1].astype("f8") + 1
    pixels = unit * (sizes - 1) / 2 if align_corners else unit * sizes / 2 - 0.5
    reflection = "mirror" if align_corners else "reflect"
    edge = {"zeros": "grid-constant", "border": "nearest", "reflection": reflection}[padding_mode]
    at = functools.partial(
        ndimage.map_coordinates, order=["nearest", "bilinear"].index(mode), mode=edge
    )
    return array([[at(plane, np.moveaxis(pixels, -1, 0)) for plane in tensor[0]]])


# Sixty-fourths interpolate exactly, and odd ones are never midway between pixels.
GRID = np.random.default_rng(1).choice(np.arange(-103, 104, 2), (1, 3, 4, 2)) / 64
for mode, padding_mode, align_corners in [
    ("bilinear", "zeros", False),
    ("bilinear", "border", True),
    ("bilinear", "reflection", False),
    ("nearest", "reflection", True),
]:
    options = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    floats("GridSample2d", grid_sample, tensor=A[None].astype("f8"), grid=GRID, **options)


def cubic_weights(coordinates, size):
    """Keys's kernel with a = -0.75, for aligned corners and with zeros outside the image."""
    d = np.abs((coordinates[..., None] + 1) * (size - 1) / 2 - np.arange(size))
    near, far = np.polyval([1.25, -2.25, 0, 1], d), -0.75 * np.polyval([1, -5, 8, -4], d)
    return np.select([d <= 1, d < 2], [near, far])


def sample_bicubic(tensor, grid, *_):
    rows, columns = (cubic_weights(grid[..., 1 - i], tensor.shape[2 + i]) for i in range(2))
    return np.einsum("ncyx,nijy,nijx->ncij", tensor, rows, columns)


options = {"mode": "bicubic", "padding_mode": "zeros", "align_corners": True}
floats("GridSample2d", sample_bicubic, tensor=A[None].astype("f8"), grid=GRID, **options)
