"""Branches and loops, against Python's own, and their derivatives against differences."""

import re

import numpy as np
import pytest
from batches import assert_close, on_each_device
from safetensors.numpy import save_file

import frit

RANDOM = np.random.default_rng(0)


def load(folder, text, device="reference"):
    (folder / "control.frit").write_text("frit 1\n" + text)
    return frit.load(folder / "control.frit", device=device)


RECURRENCE = """
%h0 = input f64[b,5]
%xs = input f64[n,b,5]
%w = input f64[5,5]
%last, %hs = loop %h0, %xs, %w length=n carried=1 descending={descending} {{
  %h = input f64[b,5]
  %x = input f64[b,5]
  %m = input f64[5,5]
  %small = tanh %m
  %product = matmul %h, %small
  %sum = add %product, %x
  %next = tanh %sum
  %shown = mul %next, %h
  output %next
  output %shown
}}
"""

CHOICE = """
%p = input bool[]
%chosen = branch %p, %last, %w {
  %a = input f64[b,5]
  %m = input f64[5,5]
  %y = matmul %a, %m
  output %y
} else {
  %a = input f64[b,5]
  %m = input f64[5,5]
  %y = sin %a
  output %y
}
%squares = mul %hs, %hs
%first = sum %squares
%second = sum %chosen
%loss = add %first, %second
"""


def recurrence(h, xs, w, descending):
    hs = np.zeros_like(xs)
    for t in range(len(xs))[:: -1 if descending else 1]:
        before, h = h, np.tanh(h @ np.tanh(w) + xs[t])
        hs[t] = h * before
    return h, hs


def loss_of(feeds, descending):
    last, hs = recurrence(feeds["h0"], feeds["xs"], feeds["w"], descending)
    return (hs * hs).sum() + (last @ feeds["w"] if feeds["p"] else np.sin(last)).sum()


def slope(function, feeds, name, direction):
    """By a complex step, which loses no digits."""
    moved = {key: value + 0j if key != "p" else value for key, value in feeds.items()}
    return function(moved | {name: moved[name] + 1e-30j * direction}).imag * 1e30


@pytest.mark.parametrize(("device", "descending"), [("reference", True), ("cpu", False)])
def test_a_recurrence_and_a_choice_and_their_derivatives(tmp_path, device, descending):
    derivatives = """
    %t = input f64[5,5]
    %g_h0, %g_xs, %g_w = grad %loss, %h0, %xs, %w
    %forward = jvp %loss, %w, %t
    %curved = jvp %g_w, %w, %t
    %along = mul %g_w, %t
    %total = sum %along
    %again = grad %total, %w
    """
    names = ["last", "hs", "g_h0", "g_xs", "g_w", "forward", "curved", "again"]
    text = RECURRENCE.format(descending=str(descending).lower()) + CHOICE + derivatives
    program = load(tmp_path, text + "".join(f"output %{name}\n" for name in names), device)
    for n, b, p in (3, 2, True), (4, 1, False), (0, 2, True):
        shapes = {"h0": (b, 5), "xs": (n, b, 5), "w": (5, 5), "t": (5, 5)}
        feeds = {name: RANDOM.standard_normal(shape) for name, shape in shapes.items()}
        feeds["p"] = np.bool_(p)
        got = program.run(feeds)
        wanted = recurrence(feeds["h0"], feeds["xs"], feeds["w"], descending)
        for name, each in zip(names, wanted, strict=False):
            assert_close(got[name], each, 1e-12, name)
        for name in "h0", "xs", "w":
            t = feeds["t"] if name == "w" else RANDOM.standard_normal(shapes[name])
            wanted = slope(lambda moved: loss_of(moved, descending), feeds, name, t)
            assert (got[f"g_{name}"] * t).sum() == pytest.approx(wanted, rel=1e-10)
        assert got["forward"] == pytest.approx(wanted, rel=1e-10)
        up, down = (program.run(feeds | {"w": feeds["w"] + e * t})["g_w"] for e in (1e-6, -1e-6))
        for name in "curved", "again":
            assert_close(got[name], (up - down) / 2e-6, 1e-6, name)


NEWTON = """
%a = input f64[n]
%zero = literal i64[] 0
%true = literal bool[] true
%root, %steps = while %true, %a, %zero, %a {
  %x = input f64[n]
  %i = input i64[]
  %of = input f64[n]
  %half = literal f64[] 0.5
  %one = literal i64[] 1
  %enough = literal f64[] 1e-9
  %ratio = div %of, %x
  %sum = add %x, %ratio
  %next = mul %sum, %half
  %change = sub %next, %x
  %size = abs %change
  %most = max %size
  %again = less %enough, %most
  %count = add %i, %one
  output %again
  output %next
  output %count
}
"""


@on_each_device
def test_a_while_loop_and_its_forward_derivative(tmp_path, device):
    outputs = "%slope = jvp %root, %a, %a\noutput %root\noutput %steps\noutput %slope"
    program = load(tmp_path, NEWTON + outputs, device)
    for a in np.array([2.0, 9, 1e6]), np.array([1.0]), np.array([4.0]):
        x, change, steps = a, 1, 0
        while change > 1e-9:
            x, change, steps = (x + a / x) / 2, abs((x + a / x) / 2 - x).max(), steps + 1
        got = program.run({"a": a})
        assert got["steps"] == steps
        assert_close(got["root"], x, 1e-14, "root")
        assert_close(got["slope"], np.sqrt(a) / 2, 1e-9, "slope")


def test_reverse_mode_through_a_while_loop_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"cannot differentiate while at .*number of iterations"):
        load(tmp_path, NEWTON + "%loss = sum %root\n%g = grad %loss, %a\noutput %g")


NESTED_WEIGHT = """frit 1
%x = input f64[3]
%p = input bool[]
%y = loop %x, %p length=2 carried=1 {
  %h = input f64[3]
  %q = input bool[]
  %next = branch %q, %h {
    %a = input f64[3]
    %w = weight f64[3,3]
    %b = matmul %w, %a
    output %b
  } else {
    %a = input f64[3]
    output %a
  }
  output %next
}
output %y
"""


@on_each_device
def test_a_region_within_a_region_reads_a_weight_by_name(tmp_path, device):
    w, x = np.arange(9.0).reshape(3, 3), np.array([1.0, -2, 4])
    metadata = {"frit.version": "1", "frit.program": NESTED_WEIGHT}
    save_file({"w": w}, tmp_path / "nested.safetensors", metadata)
    program = frit.load(tmp_path / "nested.safetensors", device=device)
    for p, matrix in (True, w @ w), (False, np.eye(3)):
        assert_close(program.run({"x": x, "p": np.array(p)})["y"], matrix @ x, 0, "y")


PRINTING = """
%x = input f64[]
%y = loop %x length=2 carried=1 {
  %h = input f64[]
  %next = composite %h name=noisy_square {
    %a = input f64[]
    print %a
    %b = mul %a, %a
    output %b
  }
  output %next
}
%back = grad %y, %x
%forth = jvp %y, %x, %x
output %back
output %forth
"""


@on_each_device
def test_derivatives_do_not_repeat_the_effects_of_a_region(tmp_path, capsys, device):
    got = load(tmp_path, PRINTING, device).run({"x": np.array(3.0)})
    assert capsys.readouterr().out.split() == ["3.0", "9.0"]
    assert (got["back"], got["forth"]) == (4 * 3**3, 4 * 3**4)


THROUGH_BITS = """
%x = input f64[]
%factor = input f64[]
%y = loop %x, %factor length=2 carried=1 {
  %h = input f64[]
  %f = input f64[]
  %bits = bitcast %f dtype=i64
  %same = bitcast %bits dtype=f64
  %next = mul %h, %same
  output %next
}
"""


def test_an_operand_with_no_derivative_is_refused_only_if_it_varies(tmp_path):
    program = load(tmp_path, THROUGH_BITS + "%g = grad %y, %x\noutput %g")
    assert program.run({"x": np.array(2.0), "factor": np.array(3.0)})["g"] == 9
    with pytest.raises(ValueError, match="cannot differentiate bitcast"):
        load(tmp_path, THROUGH_BITS + "%g = grad %y, %factor\noutput %g")


FAULTS = """
%p = input bool[]
%x = input f32[n]
%i = input i64[]
%y = branch %p, %x, %i {
  %a = input f32[n]
  %k = input i64[]
  %third = slice %a shape=[n-2] starts=[2]
  %y = take %third, %k
  output %y
} else {
  %a = input f32[n]
  %k = input i64[]
  %y = sum %a
  output %y
}
output %y
"""


@on_each_device
def test_only_the_branch_that_is_taken_can_fail(tmp_path, device):
    program = load(tmp_path, FAULTS, device)

    def run(p, x, i):
        return program.run({"p": np.bool_(p), "x": np.float32(x), "i": np.int64(i)})["y"]

    assert run(False, [7], 9) == 7
    with pytest.raises(IndexError, match=r"control.frit:9: slice: the extent .* is negative"):
        run(True, [7], 0)
    assert run(True, [1, 2, 3, 4], 1) == 4
    with pytest.raises(IndexError, match="index 2 is out of range for an axis of extent 2"):
        run(True, [1, 2, 3, 4], 2)


SHAPES = """
%x = input f32[n]
%sizes = input i64[m]
%is_long = extent value=select(2<n,1,0)
%y = branch %is_long, %x {
  %a = input f32[n]
  %y = slice %a shape=[n-3] starts=[3]
  output %y
} else {
  %a = input f32[n]
  %y = concat %a, %a
  output %y
}
%sums = loop %sizes, %x length=m {
  %size = input i64[]
  %a = input f32[n]
  read_extent %size value=kept bound=n
  require 0 < kept "nothing is kept"
  %start = slice %a shape=[kept]
  %weights = softmax %start
  %mixed = mul %weights, %start
  %sum = sum %mixed
  output %sum
}
%z = input c64[n]
%codes = convert %x dtype=i4
%rows = broadcast %codes shape=[3,n]
%powers, %same = loop %z, %rows length=3 carried=1 {
  %a = input c64[n]
  %row = input i4[n]
  %b = mul %a, %a
  output %b
  output %row
}
%decoded = convert %same dtype=f32
output %y
output %sums
output %powers
output %decoded
"""


@on_each_device
def test_extents_and_dtypes_in_regions(tmp_path, device):
    program = load(tmp_path, SHAPES, device)
    for x in np.float32([1, -2, 3, 0, 5]), np.float32([4]):
        feeds = {"x": x, "sizes": np.int64([3, 1, 99]), "z": np.complex64(x / 4 + 1j)}
        got = program.run(feeds)
        assert_close(got["y"], x[3:] if len(x) > 2 else np.tile(x, 2), 0, "y")
        sums = [np.average(x[:k], weights=np.exp(x[:k])) for k in feeds["sizes"]]
        assert_close(got["sums"], np.float32(sums), 1e-5, "sums")
        assert_close(got["powers"], feeds["z"] ** 8, 1e-5, "powers")
        assert_close(got["decoded"], np.tile(x, (3, 1)), 0, "decoded")
    with pytest.raises(IndexError, match="nothing is kept"):
        program.run(feeds | {"sizes": np.int64([1, 0])})


def test_an_extent_that_a_region_reads_takes_no_limit(tmp_path):
    load(tmp_path, SHAPES)
    with pytest.raises(ValueError, match='only a branch or a loop knows "kept"'):
        frit.load(tmp_path / "control.frit", device="reference", limits={"kept": 2})


LATE_CONDITION = """
%x = input f32[n]
%y = input f32[m]
%never = literal bool[] false
%spare = extent value=n-3
%is_spare = reshape %spare shape=[]
%last = loop %x, %y, {condition} length=2 carried=1 {{
  %a = input f32[n]
  %b = input f32[m]
  %c = input {dtype}[]
  %chosen = branch %c, %a, %b {{
    %u = input f32[n]
    %v = input f32[m]
    output %u
  }} else {{
    %u = input f32[n]
    %v = input f32[m]
    output %v
  }}
  %next = mul %chosen, %a
  output %next
}}
%total = sum %last
%slope = grad %total, %y
output %last
output %slope
"""


@pytest.mark.parametrize(("condition", "dtype"), [("%never", "bool"), ("%is_spare", "i64")])
def test_a_branch_keeps_its_type_when_its_condition_becomes_known(tmp_path, condition, dtype):
    program = load(tmp_path, LATE_CONDITION.format(condition=condition, dtype=dtype), "cpu")
    x, y = np.float32([1, 2, 3]), np.float32([4, -5, 6])
    got = program.run({"x": x, "y": y})
    np.testing.assert_array_equal(got["last"], x * y * y)
    np.testing.assert_array_equal(got["slope"], 2 * x * y)


SLICES = """
%top = input f32[3,m,5]
%bottom = input f32[3,n,5]
%whole = concat %top, %bottom axis=1
%up, %down = loop %whole, %whole length=3 carried=1 descending=true {
  %all = input f32[3,m+n,5]
  %one = input f32[m+n,5]
  %less = sub %all, %one
  %opposite = neg %one
  output %less
  output %opposite
}
output %up
output %down
"""


def test_slices_whose_size_is_a_sum(tmp_path):
    program = load(tmp_path, SLICES, "cpu")
    for m, n in (2, 3), (0, 1), (0, 0):
        whole = RANDOM.integers(-9, 9, (3, m + n, 5)).astype(np.float32)
        got = program.run({"top": whole[:, :m], "bottom": whole[:, m:]})
        np.testing.assert_array_equal(got["up"], whole - whole.sum(0))
        np.testing.assert_array_equal(got["down"], -whole)


def region(inputs, *lines):
    declared = [f"%a{i} = input {each}" for i, each in enumerate(inputs)]
    return "\n".join(["{", *declared, *lines, "}"])


SAME = region(["f32[n]"], "output %a0")
DOUBLED = region(["f32[n]"], "%y = concat %a0, %a0", "%z = pad %y high=[1]", "output %z")
READING = ["%k = literal i64[] 1", "read_extent %k value=kept bound=n"]


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (f"branch %x, %x {SAME} else {SAME}", "the condition is f32[n], and should be bool[]"),
        (f"branch %p, %x {SAME}", "expected `else`"),
        (f"branch %p {SAME} else {SAME}", "it passes 0 operands, and the region takes 1"),
        (f"branch %p, %p {SAME} else {SAME}", "operand 1 is bool[], and the region takes f32[n]"),
        (f"loop %x length=2 carried=1 {DOUBLED}", "carried value 0 starts as f32[n], and becomes"),
        (f"loop %x length=2 carried=2 {SAME}", "it cannot carry 2 of 1 inputs to 1 outputs"),
        (f"loop %x length=-1 {SAME}", "has a negative extent"),
        (f"loop %x {SAME}", "needs the attribute length"),
        (f"while %p, %x {SAME}", "the next condition is f32[n]"),
        (
            "loop %x length=2 "
            + region(["f32[n]"], *READING, "%y = slice %a0 shape=[kept]", "output %y"),
            "whose extent the region reads and keeps to itself",
        ),
        (
            "loop %x length=2 "
            + region(["f32[n]"], *READING, "output %a0")
            + "\n%z = iota shape=[kept]\noutput %z",
            'the symbol "kept" is used before it is read',
        ),
    ],
    ids=lambda each: each.split("{")[0][:40],
)
def test_misuse(tmp_path, use, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        load(tmp_path, f"%x = input f32[n]\n%p = input bool[]\n%y = {use}\noutput %y")
