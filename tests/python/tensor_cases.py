"""Calls that must mean in frit what they mean in NumPy, as expressions in a namespace `xp`."""

import numpy as np

_random = np.random.default_rng(7)
ARRAYS = {
    "a": _random.normal(size=(3, 4)).astype(np.float32),
    "b": _random.normal(size=4),
    "cube": _random.normal(size=(2, 3, 4)),
    "h": _random.normal(size=4).astype(np.float16),
    "z": (_random.normal(size=(3, 4)) + 1j * _random.normal(size=(3, 4))).astype(np.complex64),
    "edges": np.array([np.nan, -np.inf, -2.5, -0.0, 0.0, 0.5, 1.0, np.inf]),
    "i": np.array([[3, -1, 0, 7], [2, 2, -8, 5], [1, 3, 3, -1]], np.int32),
    "j": np.array([2, 0, 3, 1]),
    "u": np.array([0, 1, 200, 255], np.uint8),
    "m": np.array([[1, 0, 0, 1], [0, 0, 0, 0], [1, 1, 0, 1]], bool),
    "one": np.array(1.5, np.float32),
    "none": np.zeros((0, 3), np.float32),
}

_UNARY = """abs acos acosh asin asinh atan atanh ceil conj cos cosh exp expm1 floor imag isfinite
isinf isnan log log1p log2 log10 logical_not negative positive real reciprocal round sign signbit
sin sinh sqrt square tan tanh trunc"""
_BINARY = """add atan2 copysign divide equal floor_divide greater greater_equal hypot less
less_equal logaddexp logical_and logical_or logical_xor maximum minimum multiply nextafter not_equal
pow remainder subtract"""
_OPERATORS = ["+", "-", "*", "/", "//", "%", "<", "<=", "==", "!=", ">", ">="]
_REDUCTIONS = "sum prod mean var std max min argmax argmin all any count_nonzero"

ELEMENTWISE = [
    *(f"xp.{name}({x})" for name in _UNARY.split() for x in ("a", "edges")),
    *(f"xp.{name}({pair})" for name in _BINARY.split() for pair in ("a, b", "a, 2", "0.5, b")),
    *(f"xp.{name}(z)" for name in ("abs", "conj", "exp", "imag", "real", "sign", "square")),
    *(f"xp.bitwise_{name}(i, j)" for name in ("and", "or", "xor", "left_shift", "right_shift")),
    *("xp.bitwise_invert(u)", "~m", "-i", "+a", "abs(z)", "xp.floor(i)", "xp.isnan(i)"),
    *("xp.clip(a, -0.5, b + 9)", "xp.clip(u, min=-5, max=300)", "xp.clip(edges, max=0.25)"),
    *(
        "xp.clip(i, min=0)",
        "xp.clip(a)",
        "xp.where(m, a, 0)",
        "xp.where(i, 1, 2.5)",
        "xp.where(m, u, i)",
    ),
]

PROMOTION = [
    *(
        f"{x} {sign} {y}"
        for sign in _OPERATORS
        for x, y in [("a", "0.1"), ("3", "u[1:]"), ("i", "2.5"), ("i", "(j + 1)"), ("h", "a")]
    ),
    *("a * 1j", "b + 1j", "i * 1j", "z * 2.5", "z + b", "m + 1", "m * 1.5", "m + True", "m & True"),
    *("h * 0.1", "u + i", "u < 300", "u == -1", "u / 300", "j < 2**63", "a * 10**30", "a + one"),
    *("a * np.float64(2)", "np.float32(2) * h", "np.arange(4) + a", "a + [1, 2, 3, 4]", "i << 2"),
    *("a ** 2", "i ** 2", "u ** 3", "2 ** j", "abs(a) ** 0.5", "1 | i", "6 ^ u", "256 >> j"),
    *("a @ b", "np.ones((2, 3)) @ a", "cube @ a.T", "np.exp(a)", "np.maximum(a, 0)"),
]

STATISTICS = [
    *(
        f"xp.{name}({x}{rest})"
        for name in _REDUCTIONS.split()
        for x, rest in [("a", ""), ("i", ", axis=0"), ("cube", ", axis=-2, keepdims=True")]
    ),
    *("xp.sum(cube, axis=(0, 2))", "xp.sum(a, axis=())", "xp.sum(u)", "xp.sum(m)", "xp.sum(none)"),
    *("xp.sum(u, dtype=xp.uint8)", "xp.prod(a, dtype=xp.float64)", "xp.var(a, correction=1)"),
    *(
        "xp.all(none)",
        "xp.any(none, axis=0)",
        "xp.max(edges)",
        "a.sum(1)",
        "a.mean()",
        "i.argmax()",
    ),
    *("xp.cumulative_sum(b)", "xp.cumulative_sum(i, axis=1, include_initial=True)"),
    *("xp.cumulative_prod(a, axis=0)", "xp.cumulative_sum(u, dtype=xp.int16)", "xp.diff(m)"),
    *("xp.diff(i, axis=0, n=2)", "xp.diff(b, prepend=b, append=one)", "xp.diff(b, n=9)"),
]

ORDER = [
    *("xp.sort(a, axis=0)", "xp.sort(edges[::-1] + 1)", "xp.sort(z)", "xp.argsort(i, stable=True)"),
    *(f"xp.searchsorted(xp.sort(i[0]), i, side={side!r})" for side in ("left", "right")),
    *("xp.searchsorted(xp.sort(edges), edges)", "xp.searchsorted(b, a, sorter=xp.argsort(b))"),
    *("xp.searchsorted(b[:0], b)", "xp.isin(i, j)", "xp.isin(edges, edges, invert=True)"),
    *("xp.isin(j, j[:0])", "xp.nonzero(m)", "xp.nonzero(cube > 0)", "xp.nonzero(none)"),
    *("xp.unique_all(i)", "xp.unique_counts(edges)", "xp.unique_inverse(m)", "xp.unique_all(none)"),
    "xp.sort(xp.unique_values(xp.round(z)))",
]

MANIPULATION = [
    *("xp.reshape(cube, (4, -1))", "a.reshape(2, 6)", "a.T", "cube.mT", "cube.transpose(1, 0, 2)"),
    *("xp.broadcast_to(b, (2, 4))", "xp.broadcast_arrays(a[:, :1], j, one)", "xp.flip(cube)"),
    *("xp.concat([a, i], axis=1)", "xp.concat((a, b), axis=None)", "xp.stack([b, j], axis=-1)"),
    *(
        "xp.unstack(a, axis=1)",
        "xp.unstack(none)",
        "xp.expand_dims(a, (0, -1))",
        "xp.flip(a, axis=1)",
    ),
    *("xp.squeeze(a[:1, :1], axis=0)", "xp.squeeze(a[None, :, :1])", "xp.matrix_transpose(cube)"),
    *("xp.permute_dims(cube, (2, 0, 1))", "xp.moveaxis(cube, (0, 1), (-1, 0))", "xp.repeat(a, 2)"),
    *("xp.repeat(a, j, axis=1)", "xp.repeat(i, 0, axis=0)", "xp.roll(a, 5)", "xp.roll(none, 1)"),
    *("xp.roll(cube, (1, -2), axis=(0, 2))", "xp.roll(a, 1, axis=(0, 1))", "xp.tile(b, (2, 3))"),
    *(
        "xp.tile(a, (2,))",
        "xp.take(a, j - 1, axis=1)",
        "xp.take(a, u[:2])",
        "xp.astype(a, xp.int8)",
    ),
    *("xp.take_along_axis(a, xp.argsort(a), axis=1)", "xp.tril(cube, k=1)", "xp.triu(i, k=-1)"),
    *("xp.tensordot(cube, a)", "xp.tensordot(a, cube, axes=([1, 0], [2, 1]))", "xp.vecdot(z, z)"),
    *("xp.tensordot(b, j, axes=0)", "xp.vecdot(cube, a, axis=-2)", "xp.matmul(i, j)"),
    *("xp.einsum('bij,kj->bki', cube, a)", "xp.einsum('ii', a[:, :3])"),
]

CREATION = [
    *("xp.zeros((2, 3))", "xp.ones(2, dtype=xp.uint16)", "xp.full((2,), 7)", "xp.full((), True)"),
    *("xp.full(3, 1.5, dtype=xp.float32)", "xp.zeros_like(z)", "xp.ones_like(a, dtype=xp.bool)"),
    *("xp.full_like(i, 3)", "xp.arange(5)", "xp.arange(9, 2, -3)", "xp.arange(0, 1, 0.3)"),
    *("xp.arange(3, dtype=xp.float32)", "xp.arange(2**60, 2**60 + 2)", "xp.linspace(0, 1, 7)"),
    *("xp.eye(3)", "xp.eye(2, 4, k=1, dtype=xp.int8)", "xp.meshgrid(b, j[:2], u[:3])"),
    *("xp.meshgrid(b, j[:2], indexing='ij')", "xp.asarray([[1, 2.5]])", "xp.asarray([b, b])"),
    *("xp.asarray(3)", "xp.asarray(i, dtype=xp.float32)", "xp.asarray([])", "xp.empty((0, 2))"),
]

KEYS = [
    *("0", "-1, 2", "1, 2, 3", "()", "...", "None", "..., None, 1", ":, 1:", "::-1, ::2, -1:0:-2"),
    *("5:", ":, 2:1", "-9:9", "..., -9::-1", "np.int64(1)", "[1, 0]", "[]", ":, :, j", "True"),
    *(
        "False",
        ":, [0, 2], [1, 3]",
        "[0, 1], :, [1, 3]",
        "0, :, j",
        ":, 1, j",
        "[[0], [1]], [2, 0]",
    ),
    *(":, [1], ..., [2]", "None, [1], None, 1:", ":, m", "0, m", "cube > 0", "m[0, :2]"),
    *("..., b > 0", "j[1]", "1:, [True, False, True], ::-2", "m[2, :2], 1, [0, 3]", ":, :, u[:2]"),
]
NUMPYS_OWN = [
    *("np.sum(a, 0)", "np.std(cube, axis=(0, 1), keepdims=True)", "np.argmax(i)", "np.any(m, 1)"),
    *("np.where(m, a, 2)", "np.concatenate([a, i], 1)", "np.stack([b, j])", "np.clip(a, 0, 1)"),
    *(
        "np.transpose(cube)",
        "np.transpose(cube, (1, 0, 2))",
        "np.reshape(a, -1)",
        "np.arctan2(a, b)",
    ),
    *("np.zeros_like(i) + np.ndim(a)", "np.ones_like(a, dtype=bool)", "np.squeeze(a[:1])"),
    *("np.broadcast_to(b, np.shape(a))", "np.expand_dims(a, 1)", "np.abs(a) ** np.invert(m)"),
]
INDEXING = [f"cube[{key}]" for key in KEYS]
GROUPS = {
    "elementwise": ELEMENTWISE,
    "promotion": PROMOTION,
    "statistics": STATISTICS,
    "order": ORDER,
    "manipulation": MANIPULATION,
    "creation": CREATION,
    "numpy": NUMPYS_OWN,
    "indexing": INDEXING,
}


def evaluate(case, xp, arrays):
    with np.errstate(all="ignore"):
        return eval(case, {"xp": xp, "np": np, **arrays})


def assert_same(got, expected, case=""):
    if isinstance(expected, tuple | list):
        assert len(got) == len(expected), case
        for pair in zip(got, expected, strict=True):
            assert_same(*pair, case)
        return
    got, expected = np.asarray(got), np.asarray(expected)
    if expected.dtype.kind in "fc":
        error = 16 * np.finfo(expected.dtype).eps
        np.testing.assert_allclose(got, expected, error, error, err_msg=case, strict=True)
    else:
        np.testing.assert_array_equal(got, expected, err_msg=case, strict=True)
