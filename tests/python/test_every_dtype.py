"""Every op in every dtype: it gives what its rows in meanings.py say, or else it is refused."""

import functools
import os
import re

import meanings
import ml_dtypes
import numpy as np
import pytest
from command import ops_of_graphs
from narrow import DTYPES, NAMES

import frit

# The evaluator runs all; compiled code runs every so many rows, from another start in each dtype.
COMPILED_STRIDE = 1 if os.environ.get("FRIT_TEST_FULL") else 9
HALVES = ("f16", "bf16")

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, at the edges
# Ops move these as they move any other float8, and test_dtypes.py has their conversions.
LEFT_OUT = {"f8e4m3fnuz", "f8e5m2fnuz", "f8e8m0"}
every_dtype = pytest.mark.parametrize("name", [name for name in DTYPES if name not in LEFT_OUT])


# ---- Operands ----


def complex_grid(parts, dtype):
    return np.array([complex(re, im) for re in parts for im in parts], dtype)


def edges(name):
    dtype = np.dtype(DTYPES[name])
    if name == "bool":
        return np.array([0, 1, 1, 0, 1], bool)
    if name[0] in "iu":
        info = ml_dtypes.iinfo(dtype)
        small = [0, 1, 2, 3, 7, info.bits - 1, info.bits, 100, -1, -2, -7, -100]
        values = [*small, info.min, info.min + 1, info.max, info.max - 1, info.max // 2 + 1]
        return np.array([v % 2**64 for v in values], np.uint64).astype(dtype)
    info = ml_dtypes.finfo(dtype)
    if name[0] == "c":
        return complex_grid([0, -0.0, 1, -2.5, info.tiny, info.max, -np.inf, np.nan], dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.001, 0.5 - info.eps / 4, 0.5, 1, 1.5, 2, 2.5]
    sizes = np.array([*sizes, 7, 1 / info.eps - 0.5, 1 / info.eps + 1, info.max, np.inf], float)
    return np.concatenate([sizes, -sizes, [np.nan]]).astype(dtype)


def terms(name, random, *shape):
    """Small numbers, whose sums and products are exact in any order."""
    values = random.choice([1, 1, 2, 3] if name[0] == "u" else [-2, -1, 1, 1, 3], shape)
    if name[0] == "c":
        values = values + 1j * random.integers(-1, 2, shape)
    return (values > 0 if name == "bool" else values).astype(DTYPES[name])


def with_special_columns(name, s):
    if name[0] in "iu":
        s[:, 1:3] = ml_dtypes.iinfo(s.dtype).min, ml_dtypes.iinfo(s.dtype).max
    elif name[0] == "c":
        s[3, 1] = complex(np.nan, np.nan)
    elif name != "bool":
        s[3, 1], s[2, 2:4], s[4, 3:5] = np.nan, np.inf, -np.inf
    s[:, 0] = 0 if name[0] in "iu" else -0.0
    return s


@functools.cache
def operands_for(name):
    """Those of the dtype, and then the others; each with whether its first axis may be emptied."""
    random, values = np.random.default_rng(1), edges(name)
    x, y = np.meshgrid(values, values)
    s = with_special_columns(name, terms(name, random, 7, 8))
    typed = {
        **{"x": (x, True), "y": (y, True), "z": (random.choice(values, x.shape), True)},
        **{"s": (s, True), "t": (terms(name, random, 7, 8), True)},
        "image": (s.reshape(7, 2, 4), True),
        "triples": (s[:, :3].copy(), True),
        "sizes": (abs(y), True),
        "ends": (terms(name, random, 3), False),
        "grid": (np.tile([[-1], [-0.5], [0.25], [1], [3]], (7, 1, 1)).astype(x.dtype), True),
        "column": (values[:, None], False),
        "table": (y[:, :5].copy(), False),
        "w": (terms(name, random, 8, 8), False),
        "v": (terms(name, random, 8), False),
        "filters": (terms(name, random, 2, 2, 2), False),
        "positive": (np.arange(1, 9).astype(values.dtype), False),
        "last": (np.array(values[-1]), False),
        "counter": (values[-4:], False),
        "key": (values[-2:], False),
    }
    others = {
        "c": (np.tri(len(x), dtype=bool), True),
        "i": (np.array([3, -1, 3]), False),
        "j": (random.integers(-5, 5, (7, 8), np.int32), True),
        "corner": (np.array([1]), False),
        "corners": (np.array([[2], [0], [2]]), False),
        "labels": (np.array([4, 0, 1, 4, 3, 0, 0]), True),
        "hundred": (np.array(100), False),
        "two": (np.array(2), False),
        "state": (np.array([2**63 + 5, 2**32 - 3], np.uint64), False),
        "words": (np.array([[0x80F17E01, 0x7C7F38B4]], np.uint32), False),
        "scale": (np.array(0.5, np.float32), False),
        "reals": (edges("f32"), False),
    }
    return typed, others


def feeds_for(name, empty):
    typed, others = operands_for(name)
    return {key: a[:0] if empty and varies else a for key, (a, varies) in (typed | others).items()}


def declarations(name, keys):
    typed, others = operands_for(name)
    for key in dict.fromkeys(keys):
        array, varies = (typed | others)[key]
        shape = [f"n{len(array)}", *array.shape[1:]] if varies else array.shape
        yield f"%{key} = input {NAMES[array.dtype]}[{','.join(map(str, shape))}]"


def load(folder, name, uses, **options):
    """`uses` are rows, each with the names of its results."""
    lines = ["frit 1", *declarations(name, [key for row, _ in uses for key in row.operands])]
    for row, results in uses:
        lines.append(f"{', '.join('%' + each for each in results)} = {row.text(name)}")
        lines += [f"output %{each}" for each in results]
    (folder / "ops.frit").write_text("\n".join(lines))
    return frit.load(folder / "ops.frit", **options)


# ---- What is expected ----


def computing_dtype(row, name):
    if name in HALVES and not row.as_given:
        return np.dtype(np.float32)
    promotes = row.ulps and name in meanings.WHOLE
    return np.promote_types(DTYPES[name], row.whole) if promotes else np.dtype(DTYPES[name])


def expected(row, name, feeds):
    """Each result as exactly as it is known, with the dtype that it is to have."""
    computing = computing_dtype(row, name)
    wide = np.promote_types(computing, np.longdouble) if row.ulps else computing
    typed, _ = operands_for(name)
    arrays = [
        feeds[key].astype(computing).astype(wide) if key in typed else feeds[key]
        for key in row.operands
    ]
    results = row.value(*arrays, *[DTYPES[name]] * ("{dtype}" in row.form))
    for want in map(np.asarray, results if isinstance(results, tuple) else [results]):
        dtype = want.dtype
        if row.ulps and dtype.kind in "fc":
            dtype = computing if dtype.kind == "c" else np.finfo(computing).dtype
        narrows = name in HALVES and dtype == np.float32
        yield want, np.dtype(DTYPES[name]) if narrows else dtype


def spacing(size, dtype):
    info = ml_dtypes.finfo(dtype)
    return np.maximum(2.0 ** np.floor(np.log2(size)), float(info.tiny)) * float(info.eps)


def agrees_in_floats(row, got, want, dtype):
    """A 16-bit float has the error of a float32, and then one rounding."""
    rounded = want.astype(float).astype(dtype).astype(float)
    got = got.astype(float)
    same = (got == rounded) | (np.isnan(got) & np.isnan(rounded))
    if row.ulps:
        computing = np.promote_types(dtype, np.float32)
        error = row.ulps * spacing(np.maximum(abs(want), row.floor), computing)
        same |= np.isfinite(rounded) & (abs(got - want) <= error + spacing(abs(want), dtype) / 2)
    return same & ((want != 0) | (row.floor > 0) | (np.signbit(got) == np.signbit(rounded)))


def agrees(row, got, want):
    kind = NAMES[got.dtype][0]
    if got.dtype == bool or kind in "iu":
        return got == want
    if kind != "c":
        return agrees_in_floats(row, got, want, got.dtype)
    if not row.ulps:
        return agrees(row, got.real, want.real) & agrees(row, got.imag, want.imag)
    # Which parts are infinite or NaN is held to C's rules in test_complex_math.py.
    close = abs(got - want) <= 2 * row.ulps * spacing(np.maximum(abs(want), row.floor), got.dtype)
    return np.where(np.isfinite(want.astype(got.dtype)), close, ~np.isfinite(got))


def fault_in(row, got, want, dtype, feeds):
    if (got.dtype, got.shape) != (dtype, want.shape):
        return f"is {got.dtype}{got.shape}, not {dtype}{want.shape}"
    for at in map(tuple, np.argwhere(~agrees(row, got, want))):
        given = [str(feeds[key][at]) for key in row.operands if feeds[key].shape == got.shape]
        return f"is {got[at]} at {list(map(int, at))}, not {want[at]}, given {given}"
    return None


# ---- The tests ----


def test_every_op_has_a_meaning():
    ops = ops_of_graphs()
    assert {row.op for row in meanings.ROWS} ^ set(meanings.ELSEWHERE) == ops, (
        "Give each op a row in ROWS of tests/python/meanings.py, such as "
        'exact("flip %x axis=0", np.flipud) or near("rsqrt %x", lambda x: x**-0.5); '
        "or, if no row can check it, name its test in ELSEWHERE there."
    )


def check_rows(folder, name, rows, device):
    rounds = [feeds_for(name, empty) for empty in (False, True)]
    wanted = [[list(expected(row, name, feeds)) for row in rows] for feeds in rounds]
    uses = [(row, [f"y{at}_{i}" for i in range(len(wanted[0][at]))]) for at, row in enumerate(rows)]
    program = load(folder, name, uses, device=device, strict=True)
    faults = []
    for feeds, answers in zip(rounds, wanted, strict=True):
        got = program.run({port.name: feeds[port.name] for port in program.inputs})
        for (row, results), answer in zip(uses, answers, strict=True):
            for result, (want, dtype) in zip(results, answer, strict=True):
                if fault := fault_in(row, got[result], want, dtype, feeds):
                    faults.append(f"`{row.text(name)}` {fault}")
    assert not faults, "\n".join(faults)


@every_dtype
@pytest.mark.parametrize("device", ["reference", "cpu"])
def test_values(tmp_path, name, device):
    rows = [row for row in meanings.ROWS if name in row.dtypes]
    if device == "cpu":
        rows = rows[list(DTYPES).index(name) % min(COMPILED_STRIDE, len(rows)) :: COMPILED_STRIDE]
    check_rows(tmp_path, name, rows, device)


@every_dtype
def test_refusals(tmp_path, name):
    taken = {row.op for row in meanings.ROWS if name in row.dtypes}
    faults = []
    for op, row in {row.op: row for row in meanings.ROWS[::-1] if row.op not in taken}.items():
        try:
            load(tmp_path, name, [(row, ["result"])], device="reference")
            faults.append(f"`{row.text(name)}` is not refused, so it needs a row for {name}")
        except ValueError as error:
            reason = re.search(rf"ops.frit:\d+:11: {op}: (?!in its )(.*)", str(error))
            if not reason or not re.search(rf"\b{name}\b", reason[1]):
                faults.append(f"`{row.text(name)}` gives: {error}")
    assert not faults, "\n".join(faults)
