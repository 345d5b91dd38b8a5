"""Meetings of ops that random graphs seldom draw, compiled and held against NumPy."""

import numpy as np
import pytest
from command import call

import frit

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def run(tmp_path, body, **inputs):
    path = tmp_path / "case.frit"
    path.write_text("frit 1\n" + body)
    return frit.load(path).run(inputs)["y"]


@pytest.mark.parametrize("columns", [1, 13, 64])
def test_a_reduction_gives_the_indices_of_a_take(tmp_path, columns):
    table, keys = floats(100), RANDOM.integers(-100, 100, (5, columns)).astype(np.int32)
    body = f"""%t = input f32[100]
        %k = input i32[n,{columns}]
        %i = max %k axes=[0]
        %y = take %t, %i axis=0
        output %y"""
    np.testing.assert_array_equal(run(tmp_path, body, t=table, k=keys), table[keys.max(0)])


def test_two_ways_to_one_element(tmp_path):
    x, choice = floats(8, 4), floats(32) > 0
    body = """%x = input f32[8,4]
        %c = input bool[32]
        %f = reshape %x shape=[32]
        %a = slice %f shape=[32] starts=[31] steps=[-1]
        %s = slice %x shape=[8,4] starts=[7,3] steps=[-1,-1]
        %b = reshape %s shape=[32]
        %y = where %c, %a, %b
        output %y"""
    np.testing.assert_array_equal(run(tmp_path, body, x=x, c=choice), x.ravel()[::-1])


def test_views_that_do_not_cancel_between_shared_values(tmp_path):
    x = want = floats(6, 35)
    lines, name = ["%v = input f32[6,35]"], "v"
    for turn, shape in enumerate([(10, 21), (14, 15), (6, 35), (30, 7), (2, 105)] * 4):
        lines += [f"%r{turn} = reshape %{name} shape={list(shape)}"]
        lines += [f"%t{turn} = transpose %r{turn} axes=[1,0]"]
        name, want = f"t{turn}", want.reshape(shape).T
        if turn % 5 == 4:
            lines += [f"%n{turn} = neg %{name}", f"%m{turn} = max %n{turn}", f"output %m{turn}"]
            name, want = f"n{turn}", -want
    body = "\n".join([*lines, f"output y = %{name}"])
    np.testing.assert_array_equal(run(tmp_path, body, v=x), want)


def test_many_parts_of_a_concat(tmp_path):
    parts = {f"p{i}": floats(4, 1 + i % 3) for i in range(60)}
    lines = [f"%{name} = input f32[4,{part.shape[1]}]" for name, part in parts.items()]
    lines += [f"%c = concat {', '.join('%' + name for name in parts)} axis=1"]
    body = "\n".join([*lines, "%y = neg %c", "output %y"])
    np.testing.assert_array_equal(run(tmp_path, body, **parts), -np.hstack(list(parts.values())))


def test_many_symbols_meet_in_broadcasts(tmp_path):
    inputs = {f"{side}{i}": floats(7 if i % 5 == 3 else 1) for side in "ab" for i in range(18)}
    lines = [f"%{name} = input f32[{name}]" for name in inputs]
    for side in "ab":
        lines += [f"%{side}m0 = abs %{side}0"]
        lines += [f"%{side}m{i} = maximum %{side}m{i - 1}, %{side}{i}" for i in range(1, 18)]
    body = "\n".join([*lines, "%y = maximum %am17, %bm17", "output %y"])
    terms = [abs(x) if name in ("a0", "b0") else x for name, x in inputs.items()]
    want = np.max(np.broadcast_arrays(*terms), axis=0)
    np.testing.assert_array_equal(run(tmp_path, body, **inputs), want)


@pytest.mark.parametrize("dtype", ["f32", "f64", "u8", "bool"])
def test_transposes_in_squares_and_at_their_edges(tmp_path, dtype):
    path = tmp_path / "case.frit"
    path.write_text(f"frit 1\n%x = input {dtype}[b,m,n]\n%y = transpose %x axes=[0,2,1]\noutput %y")
    program = frit.load(path)
    kind = {"f32": np.float32, "f64": np.float64, "u8": np.uint8, "bool": np.bool_}[dtype]
    for shape in [(1, 16, 16), (2, 37, 19), (3, 1, 50), (1, 700, 33), (2, 0, 5)]:
        x = RANDOM.integers(0, 2 if dtype == "bool" else 200, shape).astype(kind)
        np.testing.assert_array_equal(program.run({"x": x})["y"], x.transpose(0, 2, 1))


def up_and_down(levels):
    """As in a training step, each value on the way up is wanted again on the way down."""
    lines = ["%t0 = input f32[]"]
    for i in range(levels):
        lines += [f"%x{i} = input f32[n{i}]", f"%a{i} = sub %x{i}, %t{i}"]
        lines += [f"%h{i} = scan %a{i} combine=max", f"%t{i + 1} = reduce_min %h{i}"]
    lines += [f"%g{levels} = neg %t{levels}"]
    for i in reversed(range(levels)):
        lines += [f"%b{i} = sub %h{i}, %g{i + 1}", f"%g{i} = reduce_max %b{i}"]
    return "\n".join([*lines, "output y = %g0"])


def test_many_buffers_of_unlike_sizes_are_alive_at_once(tmp_path):
    for levels in 1000, 12:
        (tmp_path / "case.frit").write_text("frit 1\n" + up_and_down(levels))
        plan = call("show", tmp_path / "case.frit", "--stage", "plan", "--disable", "split").stdout
        assert "\nr0 = " in plan and len(plan) < 2000 * levels
    inputs = {f"x{i}": floats(RANDOM.integers(1, 200)) for i in range(12)}
    total, ups = np.float32(1), []
    for x in inputs.values():
        ups.append(np.maximum.accumulate(x - total))
        total = ups[-1].min()
    total = -total
    for up in reversed(ups):
        total = (up - total).max()
    assert run(tmp_path, up_and_down(12), t0=np.array(1, np.float32), **inputs) == total
