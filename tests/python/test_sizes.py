"""One compilation at many sizes, and plans that suit the small ones too."""

import numpy as np
import onnx
import pytest
from command import call
from onnx_models import Model, ints

import frit

RANDOM = np.random.default_rng(0)


def whole_numbers(*shape):
    """Their sums are exact, in any order."""
    return RANDOM.integers(-3, 4, shape).astype(np.float32)


UP, DOWN = whole_numbers(160, 600), whole_numbers(600, 40)


@pytest.fixture
def layers(tmp_path):
    m = Model()
    hidden = m.node("Relu", m.node("MatMul", m.input("batch", "length", 160), UP))
    m.case("MatMul", hidden, DOWN)
    onnx.save(m.proto(), tmp_path / "layers.onnx")
    return tmp_path / "layers.onnx"


def test_a_hundred_sizes_take_one_compilation(layers, tmp_path, monkeypatch):
    log, compiler = tmp_path / "log", tmp_path / "counting-cc"
    compiler.write_text(f'#!/bin/sh\necho "$@" >> "{log}"\nexec cc "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("CC", str(compiler))
    monkeypatch.setenv("FRIT_CACHE_DIR", str(tmp_path / "cache"))
    program = frit.load(layers)
    calls = log.read_text()
    assert calls.count("-shared") == 1
    for batch in 1, 2, 3, 5, 8:
        for length in *range(15), 25, 49, 97, 259, 601:
            x = whole_numbers(batch, length, 160)
            (y,) = program.run({program.inputs[0].name: x}).values()
            np.testing.assert_array_equal(y, np.maximum(x @ UP, 0) @ DOWN)
    assert log.read_text() == calls


def test_a_batch_is_not_cut_into_bands_that_would_leave_one_task(layers):
    plan = call("show", layers, "--stage=plan").stdout
    assert plan.count(" tiles\n") == 2 and "bands" not in plan


def test_a_loop_that_is_empty_at_typical_sizes_still_loads_whole_vectors(tmp_path):
    """A long sum is cut into blocks, of which short ones have none."""
    (tmp_path / "sum.frit").write_text("""frit 1
        %x = input x f32[a,b,16]
        %y = input y f32[b,a,16]
        %turned = transpose %y axes=[1,0,2]
        %terms = mul %x, %turned
        %sums = reduce_sum %terms axes=[0,1]
        output sums = %sums
    """)
    kernels = call("show", tmp_path / "sum.frit", "--stage=kernels").stdout
    assert " count " in kernels and "vector(" not in kernels


def test_the_extent_after_strides_has_one_form(tmp_path):
    m = Model()
    x = halved = m.input(1, 8, "n")
    for _ in range(3):
        halved = m.node("MaxPool", halved, kernel_shape=[3], strides=[2], pads=[1, 1])
    before = m.node("Sub", m.extent(x, 2), ints(1))
    as_exported = m.node("Add", m.node("Div", before, ints(8)), ints(1))
    m.case("Identity", halved)
    m.case("Reshape", halved, m.list(as_exported, -1, 4))
    program = m.compare(tmp_path, "reference", [{"n": n} for n in (1, 8, 9, 50)])
    assert [info.shape for info in program.outputs] == [(1, 8, "(n + 7)/8"), ("(n + 7)/8", 2, 4)]
    with pytest.raises(ValueError, match="n is 0"):
        program.run(m.feeds(n=0))


@pytest.mark.parametrize("device", ["reference", "cpu"])
def test_extents_round_down_below_zero(tmp_path, device):
    """C's own division rounds toward zero, and Python's rounds down."""
    extents = ["(n - 1)/3", "(n - 1) % 3", "-n/4", "(n - 7)/(n + 2)", "(5 - n)/(2*n - 3)"]
    lines = [f"%{i} = extent value={extent}\noutput %{i}\n" for i, extent in enumerate(extents)]
    (tmp_path / "a.frit").write_text("frit 1\n%x = input f32[n]\n" + "".join(lines))
    program = frit.load(tmp_path / "a.frit", device=device)
    for n in range(9):
        expected = [(n - 1) // 3, (n - 1) % 3, -n // 4, (n - 7) // (n + 2), (5 - n) // (2 * n - 3)]
        assert list(program.run({"x": np.zeros(n, np.float32)}).values()) == expected


def test_extents_that_can_only_be_zero(tmp_path):
    (tmp_path / "none.frit").write_text("""frit 1
        %x = input f32[n,8]
        %none = input f32[j,k,8]
        %w = literal f32[8,2] [1,2,3,4,5,6,7,8,9,1,2,3,4,5,6,7]
        %rows = slice %x starts=[0,0] shape=[min(n,2)-2,8]
        %y = matmul %rows, %w
        %terms = slice %none starts=[0,0,0] shape=[-j,-k,8]
        %z = sum %terms axes=[0,1]
        output %y
        output %z""")
    feeds = {"x": whole_numbers(3, 8), "none": whole_numbers(0, 0, 8)}
    got = frit.load(tmp_path / "none.frit").run(feeds)
    assert got["y"].shape == (0, 2)
    np.testing.assert_array_equal(got["z"], np.zeros(8))
