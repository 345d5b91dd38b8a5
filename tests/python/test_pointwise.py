"""Pointwise ops at their edges, against NumPy, mpmath and Python's own integers."""

import itertools

import mpmath
import numpy as np
import pytest

import frit

FLOATS = [np.float32, np.float64]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, at the edges


def spelled(dtype):
    return f"{np.dtype(dtype).kind}{8 * np.dtype(dtype).itemsize}"


@pytest.fixture(params=["reference", "cpu"])
def load(request, tmp_path):
    def load_program(lines, **inputs):
        """Each line, such as `a = neg %x`, gives outputs, but for names that start with `_`."""
        text = ["frit 1"]
        for name, array in inputs.items():
            text.append(f"%{name} = input {spelled(array.dtype)}{list(array.shape)}")
        names = []
        for line in lines:
            results, op = line.split(" = ", 1)
            text.append(f"%{results.replace(', ', ', %')} = {op}")
            names += results.split(", ")
        text += [f"output %{name}" for name in names if name[0] != "_"]
        (tmp_path / "program.frit").write_text("\n".join(text))
        return frit.load(tmp_path / "program.frit", device=request.param)

    return load_program


@pytest.fixture
def run(load):
    return lambda lines, **inputs: load(lines, **inputs).run(inputs)


def assert_identical(got, wanted, name):
    assert got.dtype == wanted.dtype, name
    np.testing.assert_array_equal(got, wanted, name)
    numbers = wanted == wanted
    np.testing.assert_array_equal(np.signbit(got[numbers]), np.signbit(wanted[numbers]), name)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("size", [1, 37])
def test_zero_less_zero_is_positive(run, dtype, size):
    """Each program has one use of its operand, so that the generated C is one expression."""
    zeros = {"i": np.zeros(size, np.int16), "x": np.zeros(size, dtype)}
    for operand in f"convert %i dtype={spelled(dtype)}", "abs %x":
        start = [f"zero = literal {spelled(dtype)}[] 0", f"_a = {operand}"]
        for end in ["y = sub %zero, %_a"], ["_b = neg %_a", "y = add %_b, %zero"]:
            assert_identical(run(start + end, **zeros)["y"], zeros["x"], operand)


def test_bitcast_between_all_sizes(run):
    dtypes = [np.int8, np.uint16, np.float16, np.int32, np.float32, np.uint64, np.float64]
    raw = np.random.default_rng(0).integers(0, 256, (3, 88), np.uint8)
    raw[0, :4] = [1, 0, 0x80, 0xFF]  # a signalling NaN
    pairs = list(itertools.product(map(spelled, dtypes), dtypes))
    lines = [f"{a}{spelled(b)} = bitcast %{a} dtype={spelled(b)}" for a, b in pairs]
    got = run(lines, **{spelled(dtype): raw.view(dtype) for dtype in dtypes})
    for a, b in pairs:
        result = got[a + spelled(b)]
        assert (result.dtype, result.shape) == (b, raw.view(b).shape)
        assert result.tobytes() == raw.tobytes(), (a, b)


@pytest.mark.parametrize(
    ("x", "line", "message"),
    [
        (np.zeros(3, np.int8), "bitcast %x dtype=i16", r"i8\[3\] does not hold a whole number"),
        (np.zeros((), np.int8), "bitcast %x dtype=i16", "cannot be read as i16"),
        (np.zeros(3, np.int8), "bitcast %x dtype=bool", "cannot be read as bool"),
        (np.zeros(3, np.float32), "shift_left %x, %x", "shift_left: not defined for f32"),
    ],
)
def test_refusals(load, x, line, message):
    with pytest.raises(ValueError, match=message):
        load([f"y = {line}"], x=x)


@pytest.mark.parametrize(
    ("source", "target", "fitting", "others"),
    [
        (np.float32, np.int32, [-(2**31), 2**31 - 128], [2**31, -(2**31) - 256, np.nan, np.inf]),
        (np.float64, np.uint8, [-0.99, 255.99], [-1, 256, np.nan]),
        (np.float64, np.uint64, [0, 2.0**64 - 2048], [2.0**64, -np.inf]),
        (np.int64, np.uint64, [0, 2**63 - 1], [-1]),
        (np.uint32, np.int8, [0, 127], [128, 2**32 - 1]),
    ],
)
def test_checked_conversion(load, source, target, fitting, others):
    x = np.array(fitting, source)
    program = load([f"y = convert_checked %x dtype={spelled(target)}"], x=x)
    assert program.run({"x": x})["y"].tolist() == [int(each) for each in fitting]
    for other in others:
        with pytest.raises(IndexError, match=f"does not fit in {spelled(target)}"):
            program.run({"x": np.array([0, other], source)})


@pytest.mark.parametrize(("target", "low", "high"), [("i4", -8, 7), ("u4", 0, 15), ("i2", -2, 1)])
@pytest.mark.parametrize("source", [np.int32, np.float32])
def test_checked_conversion_to_packed_integers(load, source, target, low, high):
    x = np.array([low, high], source)
    program = load([f"_p = convert_checked %x dtype={target}", "y = convert %_p dtype=i32"], x=x)
    assert program.run({"x": x})["y"].tolist() == [low, high]
    for other in low - 1, high + 1, 256:
        with pytest.raises(IndexError, match=f"does not fit in {target}"):
            program.run({"x": np.array([0, other], source)})


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_functions_at_their_poles(run, dtype):
    inf, nan = np.inf, np.nan
    cases = {
        "erfinv": ([0, -0.0, 1, -1, 1.5, -inf, nan], [0, -0.0, inf, -inf, nan, nan, nan]),
        "erfcinv": ([1, 0, -0.0, 2, -0.5, 2.5, inf], [0, inf, inf, -inf, nan, nan, nan]),
        "ndtri": ([0.5, 0, 1, -0.5, 1.5, nan], [0, -inf, inf, nan, nan, nan]),
        "digamma": ([0, -0.0, -1, -1e30, inf, -inf, nan], [-inf, inf, nan, nan, inf, nan, nan]),
    }
    x, q, zeta = np.array(
        [
            *[(1, 2, inf), (0.5, 2, nan), (2, 0, inf), (2.5, -3, inf), (2.5, -0.5, nan)],
            *[(nan, 1, nan), (2, nan, nan), (inf, 1, 1), (inf, 2, 0), (1e30, 0.5, inf)],
        ],
        dtype,
    ).T
    inputs = {f"x{op}": np.array(values, dtype) for op, (values, _) in cases.items()}
    got = run([*(f"{op} = {op} %x{op}" for op in cases), "zeta = zeta %x, %q"], x=x, q=q, **inputs)
    for op, (_, values) in cases.items():
        assert_identical(got[op], np.array(values, dtype), op)
    assert_identical(got["zeta"], zeta, "zeta")


def test_zeta_and_digamma_below_zero(run):
    """Both have zeros there, so an error is measured against the size of the terms."""
    exponents, offsets = [2.0, 3.0, 8.0, 11.0], [-1e-3, -0.5, -2.75, -41.3]
    x, q = np.array(exponents)[:, None], np.array(offsets)
    got = run(["zeta = zeta %x, %q", "digamma = digamma %q"], x=x, q=q)
    with mpmath.workdps(50):
        for (i, s), (j, a) in itertools.product(enumerate(exponents), enumerate(offsets)):
            terms = [(mpmath.mpf(a) + k) ** -int(s) for k in range(50)]
            wanted = sum(terms) + mpmath.zeta(s, mpmath.mpf(a) + 50)
            assert abs(got["zeta"][i, j] - wanted) < 2e-15 * sum(map(abs, terms)), (s, a)
        wanted = [float(mpmath.digamma(a)) for a in offsets]
    np.testing.assert_allclose(got["digamma"], wanted, rtol=1e-15, atol=1e-15)
