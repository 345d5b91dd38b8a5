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


LATE_CHECK = """frit 1
%a = input f32[100]
%x = input f32[n,3000]
%i = input i64[1]
%u = input f32[1,3000]
%s = sum %a
%limit = literal f32[] 1e9
%ok = less %s, %limit
check %ok message="too large"
%y = scatter %x, %i, %u axis=0
%t = div %a, %s
output %t
output %y
"""


@pytest.mark.parametrize("n", [0, 2])
def test_a_scatter_waits_for_its_check_when_that_waits_for_another(tmp_path, n):
    (tmp_path / "case.frit").write_text(LATE_CHECK)
    room = np.zeros((4, 3000), np.float32)
    x, u = room[1 : 1 + n], np.ones((1, 3000), np.float32)
    inputs = {"a": np.ones(100, np.float32), "x": x, "i": np.array([5]), "u": u}
    with pytest.raises(IndexError, match="index 5 is out of range"):
        frit.load(tmp_path / "case.frit").run(inputs, out={"y": x})
    assert not room.any()
