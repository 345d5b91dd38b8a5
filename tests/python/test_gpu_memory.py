"""Tensors that stay on a GPU, through the C API; and what CUDA's driver is asked to do."""

import ctypes
from ctypes import c_char_p, c_int64

import c_api as c
import numpy as np
import pytest
from gpu_api import (
    REVERSE,
    Session,
    allocate,
    context_error,
    gpu_error,
    gpu_free,
    gpu_open,
    gpu_set_stream,
    profile,
    set_input,
    set_output,
    set_stream,
)

import frit

GROW = """%past = input f32[2,n,4]
%new = input f32[2,1,4]
%all = concat %past, %new axis=1
output %all"""


def reversed_in(memory, x, y, z, count=101):
    memory, given = memory.copy(), memory[x : x + count]
    memory[y : y + count], memory[z : z + count] = given + given[::-1], given[::-1] ** 2
    return memory


def test_tensors_may_lie_anywhere_and_overlap(gpu):
    with Session(gpu, REVERSE) as session:
        wanted = session.first
        for places in [(0, 128, 256), (1001, 1203, 1402), (2000, 2000, 2200), (3000, 3200, 3050)]:
            session.reverse(*places)
            wanted = reversed_in(wanted, *places)
        np.testing.assert_array_equal(session.read(), wanted)


def test_memory_grows_in_mid_run_and_keeps_what_it_had(gpu, tmp_path):
    """Nothing bounds k, and `before` is needed on both sides of its reading."""
    (tmp_path / "m.frit").write_text(
        "frit 1\n%x = input i64[3]\n%before = scan %x\n%size = max %before\n"
        "read_extent %size value=k\n%ramp = iota shape=[k]\n%sums = scan %ramp\n"
        "%both = concat %sums, %before axis=0\n%y = scan %both\noutput %y\n"
    )
    program = frit.load(tmp_path / "m.frit", device=gpu)
    for x in np.int64([[1, 2, 3], [5, 3000, 7], [0, 0, 0]]):
        wanted = np.concatenate([np.arange(x.sum()).cumsum(), x.cumsum()]).cumsum()
        np.testing.assert_array_equal(program.run({"x": x})["y"], wanted)


def test_a_cache_grows_in_place(gpu):
    with Session(gpu, GROW) as session:
        wanted = session.first.copy()
        for past in range(4):
            session.bind(set_input, b"past", 0, [2, past, 4], [160, 16, 4])
            session.bind(set_input, b"new", 1000 + 8 * past, [2, 1, 4])
            session.bind(set_output, b"all", 0, [2, past + 1, 4], [160, 16, 4])
            assert c.run(session.context) == 0, context_error(session.context)
            wanted[:80].reshape(2, 10, 4)[:, past] = wanted[1000 + 8 * past :][:8].reshape(2, 4)
        np.testing.assert_array_equal(session.read(), wanted)


def test_a_profile_takes_tensors_on_the_device_and_changes_none(gpu):
    with Session(gpu, "%x = input f32[n]\n%y = add %x, %x\nwrite %y, %x\noutput %y") as session:
        session.bind(set_input, b"x", 0, [100])
        session.bind(set_output, b"y", 128, [100])
        table = c_char_p()
        assert profile(session.context, 1, ctypes.byref(table)) == 0
        assert b"add at case:3" in table.value
        np.testing.assert_array_equal(session.read(), session.first)


def test_other_strides_are_refused(gpu):
    with Session(gpu, REVERSE) as session:
        session.bind(set_input, b"x", 0, [10], [8])
        assert c.run(session.context) != 0
        assert b'"x" is on the device, so it must be dense' in context_error(session.context)


def test_opencl_refuses_a_tensor_that_is_not_in_its_memory():
    with Session("opencl", REVERSE) as session:
        for start in (4000, -(1 << 24)):
            session.bind(set_input, b"x", start, [97])
            assert c.run(session.context) != 0
            assert b'"x" does not lie within memory' in context_error(session.context)


def test_a_program_for_the_cpu_refuses_them():
    graph = c.graph_parse(f"frit 1\n{REVERSE}".encode(), b"case")
    program = c.compile_graph(graph, None)
    context = c.context_new(program)
    assert set_input(context, b"x", c.F32, 1, (c_int64 * 1)(1), None, 4096) != 0
    assert context_error(context) == b'input "x": it is on a GPU, and the program is not'
    assert set_stream(context, None) != 0 and context_error(context) == b"only CUDA has streams"
    c.context_free(context), c.program_free(program), c.graph_free(graph)


def test_a_handle_that_did_not_open_keeps_its_error():
    gpu = gpu_open(b"cpu")
    assert not allocate(gpu, 4) and gpu_error(gpu) == b'"cpu" is not a GPU'
    gpu_free(gpu)


def test_runs_that_take_turns_with_their_addresses_are_graphs(emulator):
    with Session("cuda", REVERSE) as session:
        wanted, turns = session.first, [(0, 128, 256), (128, 512, 768), (256, 0, 512)]
        for lap in range(3):
            launches = emulator.launches
            for places in turns:
                session.reverse(*places)
                wanted = reversed_in(wanted, *places)
            assert (emulator.launches == launches) == (lap == 2)
        np.testing.assert_array_equal(session.read(), wanted)


def test_a_run_neither_waits_nor_transfers_and_a_repeated_one_is_a_graph(emulator):
    before = emulator.allocations
    with Session("cuda", REVERSE) as session:
        counts = emulator.waits, emulator.transfers, emulator.replays + 4
        session.reverse(0, 128, 256)
        session.reverse(0, 128, 256)
        launches = emulator.launches
        session.reverse(0, 128, 256)
        session.reverse(0, 128, 256)
        assert emulator.launches == launches
        session.reverse(128, 512, 768)
        session.reverse(128, 512, 768)
        session.reverse(128, 512, 768, count=50)
        assert (emulator.waits, emulator.transfers, emulator.replays) == counts
        wanted = reversed_in(reversed_in(session.first, 0, 128, 256), 128, 512, 768)
        np.testing.assert_array_equal(session.read(), reversed_in(wanted, 128, 512, 768, 50))
    assert emulator.allocations == before


def test_work_goes_to_the_callers_stream(emulator):
    stream = ctypes.addressof(ctypes.c_int.in_dll(emulator.driver, "emulated_waits"))
    with Session("cuda", REVERSE) as session:
        assert set_stream(session.context, stream) == 0
        for _ in range(3):
            session.reverse(0, 128, 256)
            assert emulator.last_stream == stream
        assert gpu_set_stream(session.gpu, stream) == 0
        np.testing.assert_array_equal(session.read(), reversed_in(session.first, 0, 128, 256))


def test_a_cubin_is_cached_and_a_failed_launch_is_an_error(tmp_path, emulator):
    (tmp_path / "case.frit").write_text(f"frit 1\n{REVERSE}")
    frit.load(tmp_path / "case.frit", device="cuda")
    before, x = emulator.compilations, {"x": np.float32([1, 2])}
    program = frit.load(tmp_path / "case.frit", device="cuda")
    assert emulator.compilations == before
    emulator.launches_fail = 1
    try:
        for _ in range(2):
            with pytest.raises(RuntimeError, match='gives "unspecified launch failure'):
                program.run(x)
    finally:
        emulator.launches_fail = 0
    assert program.run(x)["z"].tolist() == [4, 1]
