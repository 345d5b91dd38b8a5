"""Indices that are in range by construction have no check, and all others keep theirs."""

import numpy as np
import pytest
from command import call

import frit

HEAD = """frit 1
%x = input f32[m,{n}]
%i = input i64[k]
%j = input i32[k]
%zero = literal i64[] 0
%one = literal i64[] 1
%two = literal i64[] 2
%six = literal i64[] 6
%seven = literal i64[] 7
%huge = literal i64[] 4611686018427387904
%count = iota shape=[{n}]
"""
TAKE = "; %y = take %x, %k axis=1"


def program(tmp_path, body, n):
    path = tmp_path / "case.frit"
    path.write_text(HEAD.format(n=n) + body.replace("; ", "\n") + "\noutput %y")
    return path, call("show", path, "--stage", "plan").stdout.count(" unless ")


@pytest.mark.parametrize(
    ("n", "body"),
    [
        ("n", "%y = sort %x"),
        ("n", "%y, %at = top_k %x k=2 axis=0"),
        ("n", "%k = argsort %x" + TAKE),
        (7, "%k = sub %count, %one" + TAKE),
        ("n", "%y = take %x, %j axis=1 bounds=drop"),
        ("n", "%y = index %x, %i, %j bounds=drop"),
        (7, "%k = argmax %x axis=1" + TAKE),
        (7, "%k = clamp %j, %zero, %six" + TAKE),
        (7, "%k = rem_trunc %i, %seven" + TAKE),
        (7, "%k = and %i, %six" + TAKE),
        (7, "%h = div_trunc %count, %two; %k = mul %h, %two" + TAKE),
        (7, "%k = concat %count, %count" + TAKE),
    ],
)
def test_what_is_in_range_is_not_checked(tmp_path, n, body):
    assert program(tmp_path, body, n)[1] == 0


@pytest.mark.parametrize(
    ("n", "body", "index"),
    [
        ("n", "%k = add %count, %one" + TAKE, 7),
        (7, "%k = clamp %i, %zero, %seven" + TAKE, 7),
        (7, "%k = minimum %i, %six" + TAKE, -9),
        (7, "%k = pad %count, %seven high=[1]" + TAKE, 7),
        (7, "%c = less %i, %seven; %k = where %c, %i, %zero" + TAKE, -9),
        # These wrap on the way, and so are not as small or as positive as they look.
        (7, "%h = mul %count, %huge; %k = minimum %h, %six" + TAKE, -(2**63)),
        (
            7,
            "%h = clamp %i, %zero, %huge; %b = convert %h dtype=i8; %k = minimum %b, %six" + TAKE,
            -56,
        ),
        (7, "%e = slice %count shape=[k-3]; %k = reduce_max %e" + TAKE, -(2**63)),
    ],
)
def test_what_may_not_be_is_a_fault(tmp_path, n, body, index):
    path, checks = program(tmp_path, body, n)
    assert checks == 1
    i = np.array([1, 200, -9])
    with pytest.raises(IndexError, match=f"index {index} is out of range"):
        frit.load(path).run({"x": np.zeros((2, 7), np.float32), "i": i, "j": i.astype(np.int32)})
