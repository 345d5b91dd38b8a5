"""Replaceable and written weights on GPUs, through the C API."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, c_char_p, c_double, c_float, c_int, c_int64, c_void_p

import c_api as c
import gpu_api as g
import pytest
from library import bind
from safetensors.numpy import load_file

weights_new = bind("frit_weights_new", c_void_p)
weights_free = bind("frit_weights_free", None, c_void_p)
weights_data = bind("frit_weights_data", POINTER(c_float), c_void_p, c_int)
make_replaceable = bind("frit_weights_make_replaceable", c_int, c_void_p, c_char_p)
replace = bind("frit_weights_replace", c_int, c_void_p, c_char_p, c_int, c_int, c_void_p, c_void_p)
set_weights = bind("frit_graph_set_weights", None, c_void_p, c_void_p)
check = bind("frit_context_check", c_int, c_void_p, c_double, c_void_p)

PAIR = (c_int64 * 1)(2)
GIVEN = "%x = input f32[2]\n%w = weight f32[2]\n"
ADD_TO = GIVEN + "%y = add %w, %x\n%now = copy %y, %w\noutput %y"
MULTIPLY = GIVEN + "%y = mul %w, %x\noutput %y"
ADD_IF_LESS = ADD_TO + '\n%fits = less %x, %w\ncheck %fits message="too large"'


def floats(*numbers):
    return (c_float * len(numbers))(*numbers)


class Shared:
    """A weight that starts as [1, 2], and contexts that use it."""

    def __init__(self):
        self.weights, self.graphs, self.contexts = weights_new(), [], []
        assert c.weights_add(self.weights, b"w", c.F32, 1, PAIR, floats(1, 2)) == 0
        assert make_replaceable(self.weights, b"w") == 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        weights_free(self.weights)
        for graph in self.graphs:
            c.graph_free(graph)
        self.free_contexts()

    def free_contexts(self):
        while self.contexts:
            c.context_free(self.contexts.pop())

    def context(self, device, body):
        graph, options = c.graph_parse(f"frit 1\n{body}".encode(), b"case"), g.options_new()
        set_weights(graph, self.weights)
        g.set_device(options, device.encode())
        program = c.compile_graph(graph, options)
        assert program, c.graph_error(graph)
        self.graphs.append(graph), self.contexts.append(c.context_new(program))
        c.program_free(program), g.options_free(options)
        return self.contexts[-1]

    def replace(self, *numbers):
        assert replace(self.weights, b"w", c.F32, 1, PAIR, floats(*numbers)) == 0

    def read(self):
        return weights_data(self.weights, 0)[:2]


def run(context, *x):
    """The output, or the error."""
    given = floats(*x)
    assert c.set_input(context, b"x", c.F32, 1, PAIR, None, given) == 0
    return g.context_error(context) if c.run(context) else c.output_data(context, 0)[:2]


@pytest.fixture
def shared():
    with Shared() as made:
        yield made


def test_every_device_sees_each_change(gpu, shared, request):
    is_emulated = request.node.callspec.params["gpu"] == "emulated"
    places = [gpu, "opencl" if is_emulated else "reference", "cpu"]
    writers = [shared.context(place, ADD_TO) for place in places]
    readers = [shared.context(place, MULTIPLY) for place in places]
    total = 0
    for writer in writers:
        for other in writers:
            for reader in readers:
                run(writer, 1, 1), run(other, 1, 1)
                total += 2
                assert run(reader, 2, 3) == [2 * (1 + total), 3 * (2 + total)]
    for writer in writers:
        run(writer, 1, 1)
        shared.replace(10, 20)
        assert [run(reader, 1, 2) for reader in readers] == [[10, 40]] * 3


def test_the_host_reads_and_saves_what_a_gpu_wrote(gpu, shared, tmp_path):
    writer = shared.context(gpu, ADD_TO)
    run(writer, 1, 1)
    assert shared.read() == [2, 3]
    run(writer, 1, 1)
    assert c.graph_save(shared.graphs[0], bytes(tmp_path / "m.safetensors")) == 0
    assert load_file(tmp_path / "m.safetensors")["w"].tolist() == [3, 4]
    run(writer, 1, 1)
    shared.free_contexts()
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(Shared.read, [shared] * 4)) == [[4, 5]] * 4


def test_a_fault_or_a_check_changes_no_weight(gpu, shared):
    writer = shared.context(gpu, ADD_IF_LESS)
    assert b"too large" in run(writer, 9, 9)
    assert run(writer, 0.5, 0.5) == [1.5, 2.5]
    assert b"too large" in run(writer, 9, 9)
    x = floats(1, 1)
    assert c.set_input(writer, b"x", c.F32, 1, PAIR, None, x) == 0
    assert check(writer, -1, None) == 0, g.context_error(writer)
    assert run(writer, 1, 1) == shared.read() == [2.5, 3.5]


def test_a_weight_is_moved_only_when_it_must_be(emulator):
    before = emulator.allocations
    with Shared() as shared, g.Session("cuda", g.REVERSE) as room:
        writer, reader = shared.context("cuda", ADD_TO), shared.context("cuda", MULTIPLY)
        for context, start in (writer, 8), (reader, 16):
            assert g.set_input(context, b"x", c.F32, 1, PAIR, None, room.memory + 4 * 4) == 0
            assert g.set_output(context, b"y", c.F32, 1, PAIR, None, room.memory + 4 * start) == 0

        def cost(action, *arguments):
            transfers, waits = emulator.transfers, emulator.waits
            action(*arguments)
            return emulator.transfers - transfers, emulator.waits - waits

        def train(steps):
            for _ in range(steps):
                assert c.run(writer) == c.run(reader) == 0

        assert cost(train, 1) == (1, 1)
        replays = emulator.replays
        assert cost(train, 5) == (0, 0) and emulator.replays == replays + 10
        assert [cost(shared.read), cost(shared.read), cost(train, 1)] == [(1, 1), (0, 0), (0, 0)]
        assert room.read()[16:18].tolist() == [4 * (1 + 7 * 4), 5 * (2 + 7 * 5)]
        assert [cost(shared.replace, 0, 0), cost(train, 3)] == [(0, 0), (1, 1)]
        assert shared.read() == [3 * 4, 3 * 5]
    assert emulator.allocations == before


def test_streams_wait_for_each_other_only_around_a_write(emulator, shared):
    writer, first, second = (shared.context("cuda", text) for text in (ADD_TO, MULTIPLY, MULTIPLY))
    streams = (c_int * 3)()
    with g.Session("cuda", g.REVERSE) as room:
        for i, context in enumerate((writer, first, second)):
            assert g.set_stream(context, ctypes.byref(streams, 4 * i)) == 0
            assert g.set_input(context, b"x", c.F32, 1, PAIR, None, room.memory + 4 * 4) == 0
            assert (
                g.set_output(context, b"y", c.F32, 1, PAIR, None, room.memory + 32 * (i + 1)) == 0
            )
        assert c.run(writer) == c.run(first) == 0
        waits = emulator.waits
        assert c.run(second) == c.run(first) == 0 and emulator.waits == waits
        assert c.run(writer) == 0
        assert shared.read() == [9, 12]
        assert room.read()[[16, 17, 24, 25]].tolist() == [4 * 5, 5 * 7] * 2
        assert c.run(writer) == g.set_stream(writer, None) == c.run(writer) == 0
        assert shared.read() == [17, 22]
        shared.free_contexts()


def test_a_failed_launch_leaves_the_hosts_weight(emulator, shared):
    writer = shared.context("cuda", ADD_TO)
    emulator.launches_fail = 1
    try:
        assert b"unspecified launch failure" in run(writer, 1, 1)
    finally:
        emulator.launches_fail = 0
    assert shared.read() == [1, 2] and run(writer, 1, 1) == [2, 3]
