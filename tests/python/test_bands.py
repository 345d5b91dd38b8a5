"""Rows abreast, stencils with margins, and attention with hidden columns."""

import re

import numpy as np
import pytest
from command import call
from scipy import ndimage, special

import frit


@pytest.fixture
def build(tmp_path):
    def program_and_plan(body, **options):
        path = tmp_path / "case.frit"
        path.write_text("frit 1\n" + body)

        return frit.load(path, **options), call("show", path, "--stage=plan").stdout

    return program_and_plan


def whole(*shape):
    return np.random.default_rng(0).integers(-4, 5, shape).astype(np.float32)


def test_short_rows_go_abreast_whatever_is_left_over(build):
    program, plan = build("%x = input f32[5,rows,n]\n%y = softmax %x\noutput %y")
    assert "8 abreast" in plan
    for shape in [(5, 1, 3), (5, 7, 40), (5, 8, 16), (5, 29, 700)]:
        x = whole(*shape)
        wanted = special.softmax(x.astype(np.float64), axis=-1)
        np.testing.assert_allclose(program.run({"x": x})["y"], wanted, rtol=1e-6)


def shifted_text(source, result, rows, columns, reach):
    """What `shifted` does, as text."""
    shape = f"shape=[{rows - reach},{columns - reach}]"
    return f"""%{result}0 = slice %{source} starts=[0,{reach}] {shape}
        %{result}1 = slice %{source} starts=[{reach},0] {shape}
        %{result}2 = mul %{result}0, %{result}1
        %{result} = sub %{result}2, %{result}1\n"""


def shifted(x, reach):
    return x[:-reach, reach:] * x[reach:, :-reach] - x[reach:, :-reach]


def three_stencils(rows, columns):
    return (
        f"%x = input f32[{rows},{columns}]\n"
        + shifted_text("x", "a", rows, columns, 1)
        + shifted_text("a", "b", rows - 1, columns - 1, 2)
        + shifted_text("b", "y", rows - 3, columns - 3, 1)
    )


@pytest.mark.parametrize("threads", [1, 3])
def test_a_chain_of_stencils_stores_only_its_result(build, threads):
    program, plan = build(three_stencils(1021, 331) + "output %y", threads=threads)
    assert "workspace: 0 bytes" in plan
    assert "from +0 to +3" in plan
    x = whole(1021, 331)
    np.testing.assert_array_equal(program.run({"x": x})["y"], shifted(shifted(shifted(x, 1), 2), 1))


def test_a_stencil_that_is_an_output_is_computed_once(build):
    program, plan = build(three_stencils(1021, 331) + "output %y\noutput %b")
    assert plan.count("run step") == 2
    x = whole(1021, 331)
    got = program.run({"x": x})
    np.testing.assert_array_equal(got["b"], shifted(shifted(x, 1), 2))
    np.testing.assert_array_equal(got["y"], shifted(got["b"], 1))


def test_padded_windows_that_part_and_meet_again(build):
    program, plan = build("""%x = input f32[1,1,1201,w]
        %a = max_pool %x window=[3,3] low=[1,1] high=[1,1]
        %b = max_pool %a window=[5,1] low=[4,0] high=[0,0]
        %n = neg %a
        %c = max_pool %n window=[3,3] low=[0,1] high=[2,1]
        %d = mul %b, %c
        %y = max_pool %d window=[3,3] low=[1,1] high=[1,1]
        output %y""")
    assert "from -5 to +3" in plan

    def pooled(x, size, origin=0):
        return ndimage.maximum_filter(x, size, mode="constant", cval=-np.inf, origin=origin)

    for width in (1, 77):
        x = np.random.default_rng(1).standard_normal((1201, width), np.float32)
        a = pooled(x, 3)
        wanted = pooled(pooled(a, (5, 1), (2, 0)) * pooled(-a, 3, (-1, 0)), 3)
        np.testing.assert_array_equal(program.run({"x": x[None, None]})["y"][0, 0], wanted)


@pytest.mark.parametrize(("low", "high"), [(1, 3), (-3, -1)])
def test_a_stencil_over_passes_along_short_rows(build, low, high):
    program, plan = build(f"""%x = input f32[200,66,24]
        %p = softmax %x
        %a = pad %p low=[{-low},0,0] high=[{low},0,0]
        %b = pad %p low=[{-high},0,0] high=[{high},0,0]
        %y = add %a, %b
        output %y""")
    assert f"from {low:+} to {high:+}" in plan
    x = whole(200, 66, 24)
    p = np.pad(special.softmax(x.astype(np.float64), -1), [(3, 3), (0, 0), (0, 0)])
    wanted = p[3 + low :][:200] + p[3 + high :][:200]
    np.testing.assert_allclose(program.run({"x": x})["y"], wanted, rtol=1e-5)


def test_a_chain_of_stencils_over_its_own_input(build):
    program, plan = build("""%x = input f32[1,1,1201,300]
        %a = max_pool %x window=[3,3] low=[1,1] high=[1,1]
        %b = max_pool %a window=[3,3] low=[1,1] high=[1,1]
        %now = copy %b, %x""")
    assert "from -1 to +1" in plan
    x = np.random.default_rng(1).standard_normal((1, 1, 1201, 300), np.float32)
    wanted = ndimage.maximum_filter(x, (1, 1, 5, 5), mode="nearest")
    program.run({"x": x})
    np.testing.assert_array_equal(x, wanted)


def attention(mask, masking, ending="output %y", n="n", m="m"):
    return f"""%q = input f32[4,{n},16]
        %k = input f32[4,16,{m}]
        %v = input f32[4,{m},16]
        %mask = input {mask}
        %lowest = literal f32[] -inf
        %s = matmul %q, %k
        %t = {masking}
        %p = softmax %t
        %y = matmul %p, %v
        {ending}"""


def seen_patterns():
    for n, m in (1, 1), (7, 7), (301, 301), (130, 333), (333, 130), (5, 0):
        row, column = np.indices((n, m))
        yield column <= row + m - n  # where n > m, the first rows see nothing
        yield abs(column - row) < 20
        yield (column < 3) | ((row == 97) & (column == m - 1))
        yield column >= row


def attention_inputs(seen):
    n, m = seen.shape
    normal = np.random.default_rng(2).standard_normal
    shapes = dict(q=(4, n, 16), k=(4, 16, m), v=(4, m, 16))
    feeds = {name: normal(shape, np.float32) for name, shape in shapes.items()}
    scores = np.where(seen, feeds["q"].astype(np.float64) @ feeds["k"], -np.inf)
    with np.errstate(invalid="ignore"):
        return feeds, special.softmax(scores, -1) if m else scores


@pytest.mark.parametrize(
    ("mask", "masking", "encode"),
    [
        ("bool[n,m]", "where %mask, %s, %lowest", lambda seen: seen),
        ("f32[n,m]", "add %s, %mask", lambda seen: np.where(seen, 0, -np.inf).astype(np.float32)),
    ],
)
def test_attention_skips_what_its_mask_hides(build, mask, masking, encode):
    program, plan = build(attention(mask, masking))
    assert plan.count("skipping hidden") == 6
    for seen in seen_patterns():
        feeds, weights = attention_inputs(seen)
        got = program.run({**feeds, "mask": encode(seen)})["y"]
        np.testing.assert_allclose(got, weights @ feeds["v"], atol=2e-5)

    # What was skipped was not read.
    seen = np.tri(300, dtype=bool)
    feeds, _ = attention_inputs(seen)
    feeds["v"][:, -1] = np.nan
    assert np.isfinite(program.run({**feeds, "mask": encode(seen)})["y"][:, :96]).all()


def test_a_mask_over_a_few_keys(build):
    program, plan = build(attention("bool[16000,9]", "where %mask, %s, %lowest", n=16000, m=9))
    assert "skipping hidden" in plan
    seen = np.tri(16000, 9, dtype=bool)
    feeds, weights = attention_inputs(seen)
    got = program.run({**feeds, "mask": seen})["y"]
    np.testing.assert_allclose(got, weights @ feeds["v"], atol=2e-5)


@pytest.mark.parametrize(
    ("op", "meaning"), [("sum", np.sum), ("softmax", special.softmax)], ids=["reduced", "abreast"]
)
def test_a_band_of_one_iteration(build, op, meaning):
    program, plan = build(f"""%x = input f32[1500,100,3]
        %w = literal f32[3,2] [[0, 1], [1, 0], [1, 1]]
        %s = dot %x, %w left_sum=[2] right_sum=[0]
        %y = {op} %s axes=[1,2]
        output %y""")
    assert re.search(r"bands of 1\b", plan)
    x = whole(1500, 100, 3)
    wanted = meaning(x.astype(np.float64) @ [[0, 1], [1, 0], [1, 1]], axis=(1, 2))
    np.testing.assert_allclose(program.run({"x": x})["y"], wanted, rtol=1e-5)


def test_a_masked_band_of_one_iteration(build):
    program, plan = build("""%q = input f32[4,n,100,8]
        %k = input f32[4,8,5]
        %v = input f32[4,5,4]
        %seen = input bool[n,1,5]
        %lowest = literal f32[] -inf
        %s = dot %q, %k left_batch=[0] right_batch=[0] left_sum=[3] right_sum=[1]
        %t = where %seen, %s, %lowest
        %p = softmax %t
        %y = dot %p, %v left_batch=[0] right_batch=[0] left_sum=[3] right_sum=[1]
        output %y""")
    assert re.search(r"bands of 1, skipping hidden", plan)
    q, k, v = whole(4, 20, 100, 8) / 8, whole(4, 8, 5), whole(4, 5, 4)
    seen = np.tri(20, 5, dtype=bool)[:, None]
    weights = special.softmax(np.where(seen, q.astype(np.float64) @ k[:, None], -np.inf), -1)
    got = program.run({"q": q, "k": k, "v": v, "seen": seen})["y"]
    np.testing.assert_allclose(got, weights @ v[:, None], atol=2e-5)


@pytest.mark.parametrize(
    ("ending", "options"),
    [
        ("output %y", ["--strict"]),
        ("output %y\noutput %p", []),
        ("%e = mul %p, %t\n%z = matmul %e, %v\noutput %z", []),
        ("%e = exp %p\n%z = matmul %e, %v\noutput %z", []),
    ],
)
def test_hidden_columns_are_computed_where_they_count(tmp_path, ending, options):
    path = tmp_path / "case.frit"
    path.write_text("frit 1\n" + attention("bool[n,m]", "where %mask, %s, %lowest", ending))
    plan = call("show", path, "--stage=plan", *options).stdout
    assert "bands of" in plan
    assert "skipping" not in plan


@pytest.mark.parametrize("also", ["", "%z = sum %e axes=[2]\noutput %z"], ids=["before", "between"])
def test_hidden_columns_in_a_loop_that_an_output_shares(build, also):
    program, plan = build(f"""%q = input f32[4,n,8]
        %k = input f32[4,8,m]
        %seen = input bool[n,m]
        %shift = input f32[4,n,1,8]
        %edges = input f32[4,n,m,8]
        %lowest = literal f32[] -inf
        %zero = literal f32[] 0
        %s = matmul %q, %k
        %t = where %seen, %s, %lowest
        %deep = reshape %t shape=[4,n,m,1]
        %d = sub %deep, %shift
        %e = exp %d
        %totals = sum %edges axes=[3] keep_axes=true
        %counts = less %zero, %totals
        %kept = where %counts, %e, %zero
        %g = div %kept, %shift
        %y = sum %g axes=[2]
        %all = sum %g axes=[2,3]
        {also}
        output %y
        output %all
        output %totals""")
    assert "bands of" in plan
    assert "sharing 3" in plan
    q, k, edges = whole(4, 4, 8) / 8, whole(4, 8, 40), whole(4, 4, 40, 8)
    seen, shift = np.tri(4, 40, dtype=bool), whole(4, 4, 1, 8) + 5
    got = program.run({"q": q, "k": k, "seen": seen, "shift": shift, "edges": edges})
    totals = edges.sum(3, keepdims=True)
    e = np.exp(np.where(seen, q.astype(np.float64) @ k, -np.inf)[..., None] - shift)
    np.testing.assert_array_equal(got["totals"], totals)
    np.testing.assert_allclose(got["y"], (e * (totals > 0) / shift).sum(2), rtol=1e-5)


def test_integers_hide_nothing(build):
    program, plan = build("""%q = input i8[4,n,16]
        %k = input i8[4,16,m]
        %bias = input i32[n,m]
        %wide_q = convert %q dtype=i32
        %wide_k = convert %k dtype=i32
        %s = matmul %wide_q, %wide_k
        %t = add %s, %bias
        %most = max %t axes=[2] keep_axes=true
        %below = sub %t, %most
        %zero = max %below axes=[2]
        output %most
        output %zero""")
    assert "bands of" in plan
    q, k, bias = whole(4, 5, 16), whole(4, 16, 99), np.tri(5, 99, dtype=np.int32)
    got = program.run({"q": q.astype(np.int8), "k": k.astype(np.int8), "bias": bias})
    np.testing.assert_array_equal(got["most"], (q @ k + bias).max(2, keepdims=True))


def test_an_epilogue_that_starts_in_the_margin_of_a_pad(build):
    program, _ = build("""%x = input f32[n,18]
        %w = input f32[18,8]
        %z = input f32[n,4]
        %padded = pad %z low=[0,4]
        %product = matmul %x, %w
        %y = add %product, %padded
        output %y""")
    x, w, z = whole(21, 18), whole(18, 8), whole(21, 4)
    got = program.run({"x": x, "w": w, "z": z})["y"]
    np.testing.assert_array_equal(got, x @ w + np.pad(z, [(0, 0), (4, 0)]))
