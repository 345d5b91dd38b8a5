"""Every primitive that computes or moves values, in every dtype that `frit ops` says it takes.

Operands are all pairs of a dtype's edge values. Floats are expected to match NumPy or
mpmath in a wider type; integers to match Python's, wrapped. A primitive with no entry here fails.
"""

import operator
from fractions import Fraction

import ml_dtypes
import mpmath
import numpy as np
import pytest
import scipy.special
from command import call

import frit

INTEGERS = {f"{kind}{bits}": f"{kind}{bits // 8}" for kind in "iu" for bits in (8, 16, 32, 64)}
FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
DTYPES = {"bool": np.bool_, **INTEGERS, **FLOATS, "c64": np.complex64, "c128": np.complex128}
ULPS = 4

# These give no value of their own, or change the dtype, and have test files to themselves.
ELSEWHERE = {"effect", "host", "derivative", "region", "convert", "bitcast", "complex", "imag"}


def edges(name):
    dtype = np.dtype(DTYPES[name])
    if name in INTEGERS:
        info = np.iinfo(dtype)
        small = [0, 1, 2, 3, 7, info.bits - 1, info.bits, 100, -1, -2, -7, -100]
        values = [*small, info.min, info.min + 1, info.max, info.max - 1, info.max // 2 + 1]
        return np.array([v % 2**64 for v in values], np.uint64).astype(dtype)
    if name in FLOATS:
        info = ml_dtypes.finfo(dtype)
        positive = [0, info.smallest_subnormal, info.tiny, 0.001, 0.5, 1, 1.5, 2.5, 7, info.max]
        positive = [float(v) for v in positive] + [np.inf]
        return np.array([*positive, *(-v for v in positive), np.nan]).astype(dtype)
    return np.array([0, 1, 1, 0, 1], bool) if name == "bool" else np.arange(-4, 5, dtype=dtype) + 1j


# ---- Pointwise ----


def exactly(function, rough):
    """By mpmath where SciPy's value, which is not exact enough, shows that it is ordinary."""

    def one(x):
        near = rough(float(x))
        if not np.isfinite(x) or x == 0 or near == 0 or not np.isfinite(near) or abs(x) > 100:
            return near
        with mpmath.workprec(100):
            return float(function(mpmath.mpf(float(x))))

    return np.vectorize(one, [np.longdouble])


def log_gamma(x):
    if np.isinf(x):
        return np.inf
    return -np.log(abs(x)) if 0 < abs(x) < 1e-300 else scipy.special.gammaln(x)


def fused(x, y, z, dtype):
    """The value of `dtype` nearest to the exact x * y + z."""
    rough = dtype(np.longdouble(x) * y + z)
    if not np.isfinite(rough) or rough == 0:
        return rough
    exact = Fraction(x) * Fraction(y) + Fraction(z)
    near = [rough, *(np.nextafter(rough, dtype(way)) for way in (-np.inf, np.inf))]
    return min(filter(np.isfinite, near), key=lambda value: abs(Fraction(float(value)) - exact))


EXACT = {
    **{name: getattr(np, name) for name in ("abs", "floor", "ceil", "sqrt", "add")},
    **{name: getattr(np, name) for name in ("equal", "not_equal", "less", "less_equal")},
    "neg": np.negative,
    "round_even": np.rint,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "rem_trunc": np.fmod,
    "maximum": lambda x, y: np.where((y > x) | np.isnan(y), y, x),
    "minimum": lambda x, y: np.where((y < x) | np.isnan(y), y, x),
    "ldexp": lambda x, y: np.where(
        np.isnan(y), y, np.ldexp(x, np.clip(y, -5000, 5000).astype(int))
    ),
    "fma": np.vectorize(fused, [float]),
}
INEXACT = {
    **{
        name: getattr(np, name)
        for name in ["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "hypot"]
    },
    **{name: getattr(np, name) for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    **{name: getattr(np, "arc" + name[1:]) for name in ["asin", "acos", "atan", "atan2"]},
    **{name: getattr(np, "arc" + name[1:]) for name in ["asinh", "acosh", "atanh"]},
    "pow": np.power,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": exactly(mpmath.erf, scipy.special.erf),
    "erfc": exactly(mpmath.erfc, scipy.special.erfc),
    "lgamma": exactly(lambda x: mpmath.loggamma(x).real, log_gamma),
}


def quotient(x, y):
    return 0 if y == 0 else int(Fraction(x, y))


def whole_rules(bits):
    ones = 2**bits - 1
    return {
        **{name: getattr(operator, name) for name in ("neg", "abs", "add", "sub", "mul", "xor")},
        "not": (lambda x: not x) if bits == 1 else operator.invert,
        "and": operator.and_,
        "or": operator.or_,
        "equal": operator.eq,
        "not_equal": operator.ne,
        "less": operator.lt,
        "less_equal": operator.le,
        "maximum": max,
        "minimum": min,
        "div_trunc": quotient,
        "rem_trunc": lambda x, y: x - y * quotient(x, y),
        "pow": lambda x, y: pow(x, abs(y), 2**bits) if y >= 0 or abs(x) == 1 else 0,
        "clz": lambda x: bits - (x & ones).bit_length(),
        "popcount": lambda x: (x & ones).bit_count(),
        "shift_left": lambda x, y: x << y if 0 <= y < bits else 0,
        "shift_right": lambda x, y: x >> (y if 0 <= y < bits else bits),
    }


def pointwise_value(op, name, operands):
    if name in FLOATS:
        doubles = [x.astype(float) for x in operands]
        if op == "fma":
            return EXACT[op](*doubles, np.float64 if name == "f64" else np.float32)
        if op in EXACT:  # a long double would round a float64 result twice
            return EXACT[op](*doubles)
        return INEXACT[op](*(x.astype(np.longdouble) for x in doubles))
    rule = whole_rules(1 if name == "bool" else 8 * operands[0].itemsize)[op]
    values = [
        int(rule(*row)) % 2**64 for row in zip(*(x.ravel().tolist() for x in operands), strict=True)
    ]
    return np.array(values, np.uint64).reshape(operands[0].shape)


# ---- The rest: x and y hold the edges; s holds small numbers, whose sums and products are exact.


def scattered(x, y, i, **_):
    result = x.copy()
    for place, index in enumerate(i):
        result[index] = y[i][place]
    return result


def wide(x):
    return x.astype(float) if x.dtype.name in ("float16", "bfloat16") else x


def windows(x, **_):
    return np.lib.stride_tricks.sliding_window_view(x, 2, 1)


OTHERS = {
    "where": ("%c, %x, %y", lambda c, x, y, **_: np.where(c, x, y)),
    "reshape": ("%x shape=[-1]", lambda x, **_: x.ravel()),
    "transpose": ("%x", lambda x, **_: x.T),
    "broadcast": ("%x shape=[2,{n},{n}]", lambda x, **_: np.stack([x, x])),
    "slice": ("%x shape=[2,{n}] starts=[4,0] steps=[-3,1]", lambda x, **_: x[4::-3]),
    "unfold": ("%x axes=[1] window=[2]", windows),
    "pad": ("%x low=[0,2] high=[1,-1]", lambda x, **_: np.pad(x[:, :-1], [(0, 1), (2, 0)])),
    "concat": ("%x, %y, %x axis=1", lambda x, y, **_: np.hstack([x, y, x])),
    "take": ("%x, %i axis=1", lambda x, i, **_: x[:, i]),
    "scatter": ("%x, %i, %rows", scattered),
    "scan": ("%s combine={combine}", lambda s, **_: np.add.accumulate(wide(s), 1, wide(s).dtype)),
    "argsort": ("%x", lambda x, **_: np.argsort(wide(x), kind="stable")),
    "reduce_sum": ("%s axes=[0]", lambda s, **_: wide(s).sum(0)),
    "reduce_prod": ("%s axes=[1]", lambda s, **_: wide(s).prod(1)),
    "reduce_max": ("%z axes=[1]", lambda z, **_: wide(z).max(1)),
    "reduce_min": ("%z axes=[0]", lambda z, **_: wide(z).min(0)),
    "dot": ("%s, %s left_sum=[1] right_sum=[0]", lambda s, **_: wide(s) @ wide(s)),
}


def inputs_for(name):
    values = edges(name)
    random, n = np.random.default_rng(1), len(values)
    x, y = np.meshgrid(values, values)
    small = random.choice([-1, 1, 1, 2], (n, n), p=[0.3, 0.3, 0.3, 0.1]).astype(values.dtype)
    small = small * random.choice([1, 1j], (n, n)).astype(x.dtype) if name[0] == "c" else small
    z = random.choice(np.concatenate([values, *[values[3:5]] * 20]), (n, n))
    return {
        "x": x,
        "y": y,
        "z": z,
        "s": small,
        "c": np.tri(n, dtype=bool),
        "i": np.array([3, -1, 3]),
    }


def cases_for(name, inputs):
    for line in call("ops").stdout.splitlines():
        op, family, signature, _, _, dtypes = line.split("\t")
        if name not in dtypes.split() or {op, family} & ELSEWHERE:
            continue
        if family != "pointwise" or op == "where":
            words, value = OTHERS[op]
            combine = "max" if name == "bool" else "add"
            yield op, words.format(n=len(inputs["x"]), combine=combine), value(**inputs)
        elif name[0] != "c":  # complex arithmetic is in test_complex.py
            letters = signature.split(", ")
            value = pointwise_value(op, name, [inputs[letter] for letter in letters])
            yield op, ", ".join("%" + letter for letter in letters), value


def assert_agrees(op, got, want):
    assert got.shape == want.shape, op
    if got.dtype not in [np.dtype(dtype) for dtype in FLOATS.values()]:
        np.testing.assert_array_equal(got, want.astype(got.dtype), err_msg=op)
        return
    info = ml_dtypes.finfo(got.dtype)
    got, want = got.astype(float), want.astype(float).astype(got.dtype).astype(float)
    spacing = np.maximum(2.0 ** np.floor(np.log2(abs(want))), float(info.tiny)) * float(info.eps)
    close = abs(got - want) <= (ULPS * spacing if op in INEXACT else 0)
    same = np.where(np.isfinite(want), close, got == want) | (np.isnan(got) & np.isnan(want))
    if op in EXACT or op in INEXACT:
        same &= (want != 0) | (np.signbit(got) == np.signbit(want))
    assert same.all(), (
        f"{op} at {np.argwhere(~same)[:3].tolist()}: {got[~same][:3]}, {want[~same][:3]}"
    )


@pytest.mark.parametrize("name", DTYPES)
def test_every_primitive(tmp_path, name):
    inputs = inputs_for(name)
    n = len(inputs["x"])
    lines = ["frit 1", f"%c = input bool[{n},{n}]", "%i = input i64[3]"]
    lines += [f"%{letter} = input {name}[{n},{n}]" for letter in "xyzs"] + ["%rows = take %y, %i"]
    with np.errstate(all="ignore"):
        cases = list(cases_for(name, inputs))
        lines += [f"%{op} = {op} {words}\noutput %{op}" for op, words, _ in cases]
        (tmp_path / "all.frit").write_text("\n".join(lines))
        for device in "reference", "cpu":
            got = frit.load(tmp_path / "all.frit", device=device).run(inputs)
            for op, _, want in cases:
                assert_agrees(op, got[op], want)
