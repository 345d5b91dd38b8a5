"""`frit profile`. The counts are worked out by hand, and no test asserts a time."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from command import call, refusal

import frit

LAYERS = """frit 1
%x = input f32[n,64]
%a = input f32[64,64]
%b = input f32[64,64]
%h = matmul %x, %a
%r = relu %h
%y = matmul %r, %b
%z = relu %y
output z = %z
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def profile(text, *options, name="m.frit", threads=2):
    """The table, the trace, and the trace's events for whole steps."""
    Path(name).write_text(text)
    words = ["profile", name, "--runs=3", "--trace=t.json", f"--threads={threads}", *options]
    table = call(*words).stdout
    trace = json.loads(Path("t.json").read_text(encoding="utf-8"))
    return table, trace, [e for e in trace["traceEvents"] if e["ph"] == "X" and "args" in e]


def ops_of(event):
    return [f"{op['name']} at {op['origin']}" for op in event["args"]["ops"]]


def test_an_input_that_is_updated_in_place_is_both_read_and_written():
    _, _, (step,) = profile(
        "frit 1\n%x = input f32[1000]\n%y = add %x, %x\nwrite %y, %x", "--random"
    )
    assert step["args"]["bytes"] == 2 * 4 * 1000


def test_each_step_has_its_loops_ops_flops_and_bytes():
    np.save("x.npy", np.ones((300, 64), "f4"))
    table, trace, steps = profile(LAYERS, "x=x.npy", "--disable=rows")
    products = [step for step in steps if step["name"].startswith("product 300x64 over 64 in ")]
    assert [ops_of(step) for step in products] == [
        ["dot at m.frit:5", "maximum at m.frit:6"],
        ["dot at m.frit:7", "maximum at m.frit:8"],
    ]
    for step in products:
        assert step["args"]["flops"] == 2 * 300 * 64 * 64 + 300 * 64
        assert step["args"]["bytes"] == 4 * (300 * 64 + 64 * 64 + 300 * 64)
    assert [step["args"]["step"] for step in steps] == list(range(len(steps)))

    assert "on 2 threads" in table and "the median of 3" in table
    rows = [line.split() for line in table.splitlines() if re.search(r"%  step \d+: ", line)]
    assert sum(int(row[2]) for row in rows) == len(steps) > len(rows)
    times = [float(row[0]) for row in rows]
    assert times == sorted(times, reverse=True)
    assert trace["otherData"]["flops_per_second"] > 0 < trace["otherData"]["bytes_per_second"]


def test_threads_work_inside_their_steps():
    _, trace, steps = profile(LAYERS, "--shape=n=2000", threads=3)
    names = [e["args"]["name"] for e in trace["traceEvents"] if e["ph"] == "M"]
    assert names == ["steps", "thread 0", "thread 1", "thread 2"]
    parts = [e for e in trace["traceEvents"] if e["ph"] == "X" and "args" not in e]
    assert len(parts) >= len(steps)
    for part in parts:
        assert any(
            step["ts"] <= part["ts"] and part["ts"] + part["dur"] <= step["ts"] + step["dur"] + 1e-3
            for step in steps
        )


def test_a_gather_counts_only_the_rows_that_it_takes():
    text = """frit 1
%table = input f64[1000,8]
%at = input i64[5]
%y = take %table, %at axis=0
output y = %y
"""
    check, gather = profile(text)[2]
    assert (check["name"], check["args"]["bytes"]) == ("check 5", 5 * 8)
    assert (gather["args"]["flops"], gather["args"]["bytes"]) == (0, 5 * 8 + 2 * 5 * 8 * 8)


def test_a_sort_counts_every_position_that_it_writes():
    [sort] = profile("frit 1\n%x = input f32[3,50]\n%y = argsort %x\noutput %y\n")[2]
    assert sort["args"]["bytes"] == 3 * 50 * (4 + 8)


def test_empty_steps_and_host_calls_keep_their_places():
    text = """frit 1
%none = input f32[n]
%x = input f32[7]
%a = exp %none
print %a message="seen"
%b = add %x, %x
output a = %a
output b = %b
"""
    np.save("none.npy", np.zeros(0, "f4"))
    table, _, steps = profile(text, "none=none.npy")
    found = {step["name"]: (step["args"]["flops"], ops_of(step)) for step in steps}
    assert found == {
        "map 0": (0, ["exp at m.frit:4"]),
        "host": (0, ["print at m.frit:5"]),
        "map 7": (7, ["add at m.frit:6"]),
    }
    assert "seen" not in table


def test_a_loop_keeps_to_its_own_memory():
    text = """frit 1
%x = input f32[8]
%long = input f32[4096]
%kept = scan %long combine=max
%y = loop %x, %kept length=3 carried=1 {
  %h = input f32[8]
  %all = input f32[4096]
  %up = sort %h axis=0
  %shift = max %up
  %shifted = add %all, %shift
  %least = min %shifted
  %first = slice %shifted shape=[1]
  %is_sorted = equal %least, %first
  check %is_sorted message="the loop wrote over its operand"
  %sums = cumulative_sum %up
  output %sums
}
output %y
"""
    table, _, _ = profile(text, "--random")
    assert re.search(r" 3 .* step \d+: check", table)


def test_names_stay_text():
    name = os.fsdecode(b'"\\<b>\x1b\xff.frit')
    text = "frit 1\n%x = input f32[3]\n%y = neg %x\noutput y = %y\n"
    Path(name).write_text(text)
    table = call("profile", name, "--runs=1", "--trace=t.json", errors="replace").stdout
    assert "\x1b" not in table
    [step] = [e for e in json.loads(Path("t.json").read_bytes())["traceEvents"] if e["tid"] == 1][
        1:
    ]
    assert ops_of(step) == ['neg at "\\<b>\\x1b\\xff.frit:3']


def test_python_gives_the_table_the_trace_and_the_page_and_changes_nothing():
    Path("m.frit").write_text("frit 1\n%x = input f32[n]\n%y = neg %x\nwrite %y, %x\noutput %y")
    x, program = np.ones(7, "f4"), frit.load("m.frit", threads=1)
    found = program.profile({"x": x}, runs=2)
    assert "the median of 2" in str(found) and found.trace["otherData"]["threads"] == 1
    assert sum(e.get("args", {}).get("bytes", 0) for e in found.trace["traceEvents"]) >= 2 * 7 * 4
    assert (x == 1).all() and "<svg" in found.html and "</html>" in found.html
    with pytest.raises(ValueError, match="missing input 'x'"):
        program.profile({})
    with pytest.raises(ValueError, match="from 1 to 1000, not -1"):
        program.profile({"x": x}, runs=-1)


def test_the_command_profiles_opencl():
    table, trace, steps = profile(LAYERS, "--shape=n=20", "--device=opencl")
    assert re.match(r"machine: opencl on .+; a copy moves [\d.]+ GB/s\n", table)
    assert sum(step["args"]["flops"] for step in steps) == 2 * (2 * 20 * 64 * 64 + 20 * 64)
    assert [e["args"]["name"] for e in trace["traceEvents"] if e["ph"] == "M"] == ["steps"]


def test_refusals():
    Path("m.frit").write_text(LAYERS)
    sized = ["profile", "m.frit", "--shape=n=2"]
    assert "nothing to profile" in refusal(*sized, "--device=reference")
    assert "too large for --runs" in refusal(*sized, "--runs=1001", status=2)
    assert "the name of a file" in refusal(*sized, "--trace=", status=2)
    assert "run does not take --trace" in refusal("run", "m.frit", "--trace=t", status=2)
    done = call(*sized, "--runs=1", "--trace=no/t.json", status=1)
    assert "cannot write no/t.json" in done.stderr and "all steps" in done.stdout
