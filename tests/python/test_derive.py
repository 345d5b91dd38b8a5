"""The differentiation engine: stated rules, what it emits, custom rules and refusals.

Expected values are worked by hand, or by NumPy from closed forms.
"""

import collections
import itertools
import re

import ml_dtypes
import numpy as np
import pytest
from batches import dtype_text, on_each_device
from command import call

import frit

NAN = np.nan


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.frit"


def write(path, text, outputs):
    """`; ` separates statements, and the text starts on line 2."""
    lines = ["frit 1", *text.split("; "), *(f"output %{name}" for name in outputs.split())]
    path.write_text("\n".join(lines))
    return path


def run(path, text, outputs, device="reference", **arrays):
    """Declares each array as an input."""
    arrays = {name: np.array(np.multiply(array, 1.0)) for name, array in arrays.items()}
    inputs = [f"%{name} = input {dtype_text(x.dtype)}{list(x.shape)}" for name, x in arrays.items()]
    program = frit.load(write(path, "; ".join([*inputs, text]), outputs), device=device)
    return [*program.run(arrays).values()]


def ops_of(path, text, outputs, stage="simplified"):
    shown = call("show", write(path, text, outputs), "--stage", stage).stdout
    return collections.Counter(re.findall(r"(?m)^(?:%.* = )?(?!frit|output|require)(\w+)", shown))


# ---- Ties, bounds and zeros ----

AT = "%i = literal i64[4] [0, 0, -3, 1]; "
STATED = [
    ("maximum %x, %y", [1, 2, 3, NAN], [2, 2, 2, 0], [0, 0.5, 1, 1], [1, 0.5, 0, 1]),
    ("minimum %x, %y", [1, 2, 3, NAN], [2, 2, 2, 0], [1, 0.5, 0, 1], [0, 0.5, 1, 1]),
    ("reduce_max %x", [3, 1, 3], 0, [0.5, 0, 0.5], 0),
    ("reduce_min %x", [1, NAN, 0], 0, [0, 1, 0], 0),
    ("scan %x combine=max", [2, 1, 2, 0], 0, [2, 0, 2, 0], 0),
    ("scatter %x, %i, %y", [1, 1, 1], [1, 2, 3, 4], [0, 0, 1], [0, 0, 1, 1]),
    ("scatter %x, %i, %y combine=max", [2, 5, 1], [2, 1, 1, 4], [0.5, 1, 1], [0.5, 0, 0, 0]),
    ("scatter %x, %i, %y combine=mul", [2, 0, 1], [3, 0, 5, 4], [0, 4, 1], [0, 30, 0, 0]),
    ("abs %x", [-2, 0, 3], 0, [-1, 0, 1], 0),
    ("hypot %x, %y", [0, 0], [0, -2], [0, 0], [0, -1]),
    ("atan2 %x, %y", [0, 0], [0, 2], [0, 0.5], [0, 0]),
    ("pow %x, %y", [0, 0, 0, 1], [0, 1, 2, 0], [0, 1, 0, 0], [0, 0, 0, 0]),
    ("ldexp %x, %y", [3], [2.5], [4], [0]),
    ("floor %x", [0.5, 1], 0, [0, 0], 0),
]


@pytest.mark.parametrize(("op", "x", "y", "by_x", "by_y"), STATED)
def test_stated_rules_hold_in_both_modes(path, op, x, y, by_x, by_y):
    text = f"{AT}%z = {op}; %s = sum %z; %gx, %gy = grad %s, %x, %y; %d = jvp %s, %x, %tx, %y, %ty"
    tx, ty = (10 + np.arange(np.size(v)).reshape(np.shape(v)) for v in (x, y))
    gx, gy, d = run(path, text, "gx gy d", x=x, y=y, tx=tx, ty=ty)
    np.testing.assert_array_equal(gx, by_x)
    np.testing.assert_array_equal(gy, by_y)
    assert d == np.vdot(by_x, tx) + np.vdot(by_y, ty)


def derivative_of_product(x, t, order):
    """Of prod(x + s t) at s = 0, from the coefficients of that polynomial."""
    coefficients = np.polynomial.Polynomial([1])
    for value, slope in zip(x, t, strict=True):
        coefficients *= np.polynomial.Polynomial([value, slope])
    return coefficients.deriv(order)(0)


@pytest.mark.parametrize("shape", ["16,5", "m,n"])
@pytest.mark.parametrize(
    "product",
    [
        "%p = reduce_prod %x axes=[1]",
        "%all = scan %x combine=mul; %last = literal i64[] -1; %p = take %all, %last axis=1",
        "%i = literal i64[5] [0, -1, 0, 0, -1]; %one = literal f64[] 1; "
        "%ones = broadcast %one shape=[16,1]; %c = scatter %ones, %i, %x axis=1 combine=mul; "
        "%p = squeeze %c",
    ],
)
def test_products_are_exact_through_zeros_to_third_order(path, product, shape):
    x = np.array([[*mask, 1] for mask in itertools.product([0, 1], repeat=4)]) * [2.0, 3, -1, 5, 2]
    t = np.tile([1.0, -2, 3, 2, 1], (16, 1))
    text = (
        f"%x = input f64[{shape}]; %t = input f64[{shape}]; {product}; %d1 = jvp %p, %x, %t; "
        "%s = sum %d1; %g = grad %s, %x; %h = mul %g, %t; "
        "%d2 = sum %h axis=1; %d3 = jvp %d2, %x, %t"
    )
    got = frit.load(write(path, text, "d1 d2 d3"), device="reference").run({"x": x, "t": t})
    for order in (1, 2, 3):
        wanted = [derivative_of_product(row, t[0], order) for row in x]
        np.testing.assert_array_equal(got[f"d{order}"], wanted)


def test_complex_gradients_are_conjugated(path):
    z, w = np.array([1 + 2j, 0]), np.array([3 - 1j, 2j])
    text = (
        "%a = abs %z; %b = square %a; %norm = sum %b; %g = grad %norm, %z; "
        "%p = mul %z, %w; %re = real %p; %s = sum %re; %h = grad %s, %z"
    )
    np.testing.assert_allclose(run(path, text, "g h", z=z, w=w), [2 * z, w.conj()], rtol=1e-15)


# ---- Extents, writes and narrow floats ----


@on_each_device
def test_an_extent_that_turns_out_to_be_one_is_summed(path, device):
    text = (
        "%x = input f64[n]; %y = input f64[m]; %p = mul %x, %y; "
        "%s = sum %p; %a, %b = grad %s, %x, %y"
    )
    program = frit.load(write(path, text, "a b"), device=device)
    for x, y, wanted in [
        ([1.0, 2], [3.0, 4], [[3, 4], [1, 2]]),
        ([2.0], [3.0, 4], [[7], [2, 2]]),
        ([1.0, 2], [3.0], [[3, 3], [3]]),
        ([2.0], [], [[0], []]),
    ]:
        got = program.run({"x": np.array(x), "y": np.array(y)})
        assert [got["a"].tolist(), got["b"].tolist()] == wanted


@on_each_device
def test_writes_and_truncation(path, device):
    text = (
        "%first = slice %x shape=[2]; %squares = square %y; %new = copy %squares, %first; "
        "%now = update_aliases %x; %kept = dynamic_truncate %now, %size; %q = square %kept; "
        "%s = sum %q; %gx, %gy, %gs = grad %s, %x, %y, %size"
    )
    got = run(path, text, "gx gy gs", device, x=[1, 2, 3, 4], y=[2, 3], size=3)
    assert [each.tolist() for each in got] == [[0, 0, 6, 0], [32, 108], 0]


@pytest.mark.parametrize(("name", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_a_rule_for_halves_rounds_once(path, name, dtype):
    x = np.linspace(-0.99, 0.99, 101).astype(dtype).astype(np.float64)
    text = (
        f"%h = convert %x dtype={name}; %y = asin %h; "
        f"%g = vjp %y, %h, %h; %wide = convert %g dtype=f64"
    )
    wanted = (x / np.sqrt(1 - x * x)).astype(dtype).astype(np.float64)
    np.testing.assert_array_equal(run(path, text, "wide", x=x)[0], wanted)


def test_every_path_from_a_variable_counts(path):
    text = (
        "%y = square %x; %z = mul %y, %x; %gx, %gy, %gu = grad %z, %x, %y, %unused; "
        "%fixed = stop_gradient %y; %w = mul %fixed, %x; %gw = grad %w, %x"
    )
    got = run(path, text, "gx gy gu gw", x=3, unused=[np.inf])
    assert [each.tolist() for each in got] == [27, 3, [0], 9]


@pytest.mark.parametrize("fresh", ["clone", "stop_gradient"])
@pytest.mark.parametrize("x", ["%x", "%three"])
def test_each_clone_is_a_variable_of_its_own(path, fresh, x):
    """The partial derivatives of a * b * b, on the diagonal."""
    text = (
        f"%three = literal f64[] 3; %a = {fresh} {x}; %b = {fresh} {x}; %p = mul %a, %b; "
        "%z = mul %p, %b; %ga, %gb = grad %z, %a, %b; %gab = jvp %ga, %b, %x"
    )
    assert run(path, text, "ga gb gab", x=3) == [9, 18, 18]


# ---- What is emitted ----


@pytest.mark.parametrize(
    ("op", "result", "wanted"),
    [
        ("matmul %x, %w", "4,5", {"dot": 1}),
        ("dot %w, %x left_sum=[0] right_sum=[1]", "5,4", {"dot": 1}),
        ("slice %x shape=[2,3] starts=[1,2]", "2,3", {"pad": 1}),
        ("pad %x low=[1,1]", "5,7", {"slice": 1}),
        ("take %x, %i", "3,6", {"scatter": 1}),
        ("broadcast %x shape=[2,4,6]", "2,4,6", {"reduce_sum": 1}),
        ("add %x, %c", "4,6", {}),
        ("exp %x", "4,6", {"exp": 1, "mul": 1}),
    ],
)
def test_a_gradient_is_what_one_would_write(path, op, result, wanted):
    text = (
        "%x = input f32[4,6]; %w = input f32[6,5]; %i = input i64[3]; "
        f"%c = input f32[{result}]; %y = {op}; %g = vjp %y, %c, %x"
    )
    ops = ops_of(path, text, "g", "graph")
    assert {op: ops[op] for op in ops.keys() - {"input", "literal", "broadcast"}} == wanted


def test_overlapping_windows_and_splits_need_no_scatter(path):
    text = (
        "%x = input f32[n,9]; %w = unfold %x axes=[1] window=[3] steps=[2]; %g = vjp %w, %w, %x; "
        "%a, %b = split %x sizes=[4,5] axis=1; %s = sum %b; %h = grad %s, %x"
    )
    assert "scatter" not in ops_of(path, text, "g")
    ops = ops_of(path, text, "h", "graph")
    assert (ops["concat"], ops["pad"]) == (1, 0)


CHECKED = (
    "%y = composite %x name=softmax axes=[0] {; %a = input f64[2]; %e = exp %a; %p = mul %e, %a; "
    "%ok = equal %a, %a; check %ok message=NaN; output %p; }; %s = sum %y; %g = grad %s, %x"
)


def test_a_composite_is_its_region_whatever_its_name(path):
    x = np.array([0.5, -2])
    np.testing.assert_allclose(run(path, CHECKED, "g", x=x)[0], np.exp(x) * (1 + x), rtol=1e-15)
    doubling = (
        "%y = composite %x name={} {{; %a = input f64[2]; %b = add %a, %a; output %b; }}; "
        "%g = vjp %y, %x, %x"
    )
    for name in ("stop_gradient", "split axis=0 sizes=[2]", "softmax axes=[0]", "conv"):
        np.testing.assert_array_equal(run(path, doubling.format(name), "g", x=x)[0], 2 * x)


def test_a_composite_is_computed_and_checked_once(path):
    ops = ops_of(path, "%x = input f64[2]; " + CHECKED, "y g")
    assert (ops["exp"], ops["check"]) == (1, 1)


# ---- Custom rules ----

# The rule says that the slope of y is 3 y, which no op would.
TRIPLE = (
    "%y = floor %x; %g = get_grad %y; %a = mul %g, %y; "
    "%b = add %a, %a; put_grad %x, %a; put_grad %x, %b"
)
ORDERS = (
    "%d1 = grad %y, %x; %d2 = grad %d1, %x; %f1 = jvp %y, %x, %t; %f2 = jvp %f1, %x, %t; "
    "%mixed = grad %f2, %x"
)


def enclosed(text, depth):
    for _ in range(depth):
        text = f"%y = composite %x name=mine {{; %x = input f64[]; {text}; output %y; }}"
    return text


@pytest.mark.parametrize("depth", [0, 1, 2])
@on_each_device
def test_a_rule_holds_in_both_modes_to_any_order(path, depth, device):
    got = run(
        path, f"{enclosed(TRIPLE, depth)}; {ORDERS}", "y d1 d2 f1 f2 mixed", device, x=2.5, t=1
    )
    assert got == [2, 6, 18, 6, 18, 54]


@pytest.mark.parametrize("depth", [0, 1])
def test_a_rule_survives_being_stored(path, depth):
    stored = path.with_suffix(".safetensors")
    call("convert", write(path, f"%x = input f64[]; {enclosed(TRIPLE, depth)}", "y"), "-o", stored)
    shown = call("show", stored).stdout
    y = shown.splitlines()[-1].split()[-1]
    path.write_text(f"{shown}%slope = grad {y}, %0\noutput %slope")
    assert frit.load(path, device="reference").run({"x": np.array(2.5)}) == {"y": 2, "slope": 6}


def test_a_rule_in_a_region_stays_there(path):
    text = f"{enclosed(TRIPLE, 1)}; %z = floor %x; %s = add %y, %z; %g = grad %s, %x"
    assert run(path, text, "g", x=2.5) == [6]


def test_a_rule_for_a_clone_holds_for_that_clone_alone(path):
    text = (
        "%x = input f64[]; %turned = clone %x; %g = get_grad %turned; %n = neg %g; "
        "put_grad %x, %n; %plain = clone %x; %s = square %plain; %y = add %s, %turned"
    )
    shown = call("show", write(path, text, "y")).stdout
    path.write_text(f"{shown}%slope = grad {shown.split()[-1]}, %0\noutput %slope")
    assert frit.load(path, device="reference").run({"x": np.array(3.0)}) == {"y": 12, "slope": 5}


def test_a_rule_sees_whole_cotangents_and_zeros_for_unused_ones(path):
    text = (
        "%y = clone %x; %spare = neg %x; %gy = get_grad %y; %gs = get_grad %spare; "
        "%sum = add %gy, %gs; %clipped = minimum %sum, %limit; put_grad %x, %clipped; "
        "%twice = add %y, %y; %g = vjp %twice, %c, %x"
    )
    assert run(path, text, "g", x=[1, 1], c=[1, 4], limit=5)[0].tolist() == [2, 5]


def test_a_rule_may_lead_to_another_value_or_borrow_its_derivative(path):
    start = (
        "%hard = floor %x; %soft = square %x; %g = get_grad %hard; "
        "%n = convert %x dtype=i32; put_grad %n, %g; "
    )
    for rule in ("put_grad %soft, %g", "%back = vjp %soft, %g, %x; put_grad %x, %back"):
        text = f"{start}{rule}; %r = grad %hard, %x; %f = jvp %hard, %x, %x"
        assert run(path, text, "r f", x=3) == [6, 18]


# ---- Refusals ----

X = "%x = input f32[]; "
RULED = X + "%y = clone %x; %g = get_grad %y; "
NOT_LINEAR = "put_grad at t:6: forward mode needs a rule that is linear in the cotangents"
BITS = "%b = bitcast %x dtype=i32; %c = add %b, %b; %y = convert %c dtype=f32; "
GRAD, JVP = "%r = grad %y, %x", "%r = jvp %y, %x, %x"
REFUSED = {
    X + BITS + GRAD: "cannot differentiate bitcast at t:3: it has no rule",
    X + BITS + JVP: "cannot differentiate bitcast at t:3: it has no rule",
    f"{X}%y = composite %x name=f {{; {X}{BITS}output %y; }}; {GRAD}": "at t:5, in f at t:3",
    X + "%y = external %x name=f types=[f32[]]; " + GRAD: "f at t:3: it has no rule",
    X + "%b = convert %x dtype=f8e4m3; %y = convert %b dtype=f32; " + GRAD: (
        "convert at t:3: no derivative passes through f8e4m3[]"
    ),
    X + "%n = input i32[]; %r = grad %x, %n": "grad: a variable is i32[], from input at t:3",
    X + "%y = input i32[]; " + JVP: "jvp: an output is i32[], from input at t:3",
    X + "%n = literal f32[] 2; %r = grad %x, %n": "all equal literals are one value",
    X + "%n = zeros shape=[2] dtype=f32; %r = grad %x, %n": "all equal literals are one value",
    "%x = input f32[2]; %y = exp %x; " + GRAD: "grad: the loss is f32[2], from exp at t:3",
    "%x = input c64[]; %y = exp %x; " + GRAD: "from exp at t:3; it must be a real float",
    X + "%c = input f64[]; %r = vjp %x, %c, %x": "t:4: vjp: a cotangent must be f32, unlike f64[]",
    X + "%t = input f32[1]; %r = jvp %x, %x, %t": "t:4: jvp: a tangent must have the shape []",
    X + "%r = jvp %x, %x, %x, %x": "t:3: jvp: the last x has no tangent",
    X + "%r = grad %x": "t:3: grad: its form is `grad loss, x, ...`",
    X + "%r = exogenous_like %x": "t:3: exogenous_like: a run needs its result",
    X + "%r = get_grad %x": "t:3: get_grad: a run needs its result",
    X + "put_grad %x, %x": "t:3: put_grad: the gradient is made from no `get_grad`",
    RULED + "%w = convert %g dtype=f64; put_grad %x, %w": "t:6: put_grad: the gradient must be f32",
    RULED + "put_grad %y, %g; " + GRAD: "at t:5: the gradient uses a cotangent that it adds to",
    RULED + "put_grad %x, %g; %h = get_grad %y; put_grad %x, %h; " + GRAD: "state its rule once",
    RULED + "%h = square %g; put_grad %x, %h; " + JVP: NOT_LINEAR,
    RULED + "%h = floor %g; put_grad %x, %h; " + JVP: NOT_LINEAR,
    RULED + "%h = relu %g; put_grad %x, %h; " + JVP: NOT_LINEAR,
    f"{X}%y = composite %x name=f {{; {RULED}put_grad %x, %g; %z = exp %y; output %z; }}; {GRAD}": (
        "get_grad at t:6, in f at t:3: the operand must be an output of the region"
    ),
    f"{X}%w = weight f32[]; %y = composite %x name=f {{; {X}%w = weight f32[]; output %w; }}; "
    "%r = grad %y, %w": "f at t:4: its region reads a weight that varies",
}


@pytest.mark.parametrize("text", REFUSED, ids=range(len(REFUSED)))
def test_refusals_name_the_op_and_its_origin(path, text):
    with pytest.raises(ValueError) as caught:
        frit.load(write(path, text, "r"), device="reference")
    assert REFUSED[text] in re.sub(
        re.escape(str(path)) + r"(:\d+)(:\d+)?", r"t\1", str(caught.value)
    )


def test_what_is_off_the_path_needs_no_rule(path):
    text = (
        "%bits = bitcast %x dtype=i64; %is_zero = equal %bits, %bits; %i = sub %bits, %bits; "
        "%other = bitcast %bits dtype=f64; %fixed = stop_gradient %other; %p = mul %x, %fixed; "
        "%q = where %is_zero, %p, %x; %t = take %q, %i; %g = vjp %t, %x, %x; %f = jvp %t, %x, %x"
    )
    assert [each.tolist() for each in run(path, text, "g f", x=[3])] == [[9], [9]]
