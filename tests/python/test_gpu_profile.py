"""Profiles of programs on GPUs. No test asserts a time."""

import numpy as np
import pytest

import frit

LOOP = """frit 1
%x = input f32[8]
%wide = input f32[n,300]
%y = loop %x length=1030 carried=1 {
  %h = input f32[8]
  %next = add %h, %h
  output %next
}
print %x message="seen"
%twice = add %wide, %wide
%now = copy %y, %x
output %twice
"""


def steps_of(trace):
    return {e["name"]: e for e in trace["traceEvents"] if e["ph"] == "X" and "args" in e}


def test_a_gpu_times_each_step_and_measures_a_copy(tmp_path, gpu):
    (tmp_path / "m.frit").write_text(LOOP)
    inputs = {"x": np.ones(8, "f4"), "wide": np.ones((7, 300), "f4")}
    found = frit.load(tmp_path / "m.frit", device=gpu).profile(inputs, runs=1)
    steps, machine = steps_of(found.trace), found.trace["otherData"]
    assert [steps[name]["args"]["bytes"] for name in ("host", "map 7x300")] == [32, 2 * 7 * 300 * 4]
    assert machine.keys() == {"target", "gpu", "bytes_per_second"} and machine["gpu"] in found.table
    assert (inputs["x"] == 1).all()

    rows = [line.split() for line in found.table.splitlines() if "%  step " in line]
    assert sorted(int(row[2]) for row in rows) == [1, 1, 1, 1030]
    [row], wanted = [row for row in rows if row[-1] == "7x300"], steps["map 7x300"]["args"]
    rate = 1e6 * wanted["bytes"] / wanted["median_us"]
    assert row[5:7] == [f"{rate / 1e9:.1f}", f"{100 * rate / machine['bytes_per_second']:.0f}%"]


def test_a_scan_counts_all_its_sums_and_what_stays_on_the_chip_is_no_traffic(tmp_path, gpu):
    text = "frit 1\n%x = input f32[7,300]\n%y = scan %x\n%z = softmax %x\noutput %y\noutput %z\n"
    (tmp_path / "m.frit").write_text(text)
    program = frit.load(tmp_path / "m.frit", device=gpu)
    steps = steps_of(program.profile({"x": np.ones((7, 300), "f4")}, runs=1).trace)
    assert [step["args"]["bytes"] for step in steps.values()] == [2 * 7 * 300 * 4] * 2
    assert steps["scan 7 over 300"]["args"]["flops"] == 7 * 300


def test_a_step_of_several_kernels_is_timed_as_one(tmp_path, gpu):
    """The long scan takes two kernels. Were each a step, the loop's would be out of place."""
    text = LOOP.replace("%y = loop %x length=1030", "%y = loop %start length=3")
    text = text.replace("%y =", "%start = slice %sums shape=[8]\n%y =")
    text = text.replace(
        "%start =", "%long = input f32[200000]\n%sums = scan %long combine=max\n%start ="
    )
    (tmp_path / "m.frit").write_text(text)
    inputs = {"x": np.ones(8, "f4"), "wide": np.ones((7, 300), "f4"), "long": np.ones(200000, "f4")}
    found = frit.load(tmp_path / "m.frit", device=gpu).profile(inputs, runs=1)
    steps = [e["args"] for e in found.trace["traceEvents"] if e["ph"] == "X"]
    assert [step["ops"] for step in steps if step["times"] != 1] == [
        [{"name": "add", "origin": f"{tmp_path}/m.frit:9"}]
    ]


def test_a_launch_that_fails_ends_a_profile(tmp_path, emulator):
    (tmp_path / "m.frit").write_text("frit 1\n%x = input f32[3]\n%y = neg %x\noutput y = %y\n")
    program, before = frit.load(tmp_path / "m.frit", device="cuda"), emulator.allocations
    emulator.launches_fail = 1
    try:
        with pytest.raises(RuntimeError, match="unspecified launch failure"):
            program.profile({"x": np.ones(3, "f4")})
    finally:
        emulator.launches_fail = 0
    del program
    assert emulator.allocations <= before
