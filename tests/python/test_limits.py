"""Programs past the stated limits are refused in little memory, and huge tensors work."""

import os
import resource

import numpy as np
import onnx
import pytest
from command import refusal

import frit

MEMORY = 512 << 20
HUGE = 2**31 + 96


def nested(depth):
    inner = "%y = neg %x\noutput %y"
    for _ in range(depth):
        inner = f"%y = composite %x name=inner {{\n%x = input f32[]\n{inner}\n}}\noutput %y"
    return f"%x = input f32[]\n{inner}"


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (lambda: f"%x = input f32[{'1,' * 16}1]\noutput %x", "16"),
        (lambda: f"%x = input f32[{'1,' * 10**6}1]\noutput %x", "16"),
        (lambda: f"%x = input f32[{2**24},{2**24 + 1}]\noutput %x", "2^48"),
        (lambda: f"%x = literal f32[{2**40}] [1]\noutput %x", "256"),
        (lambda: f"%x = input f32[{'(' * 10**6}1]\noutput %x", "2000 levels"),
        (lambda: nested(33), "32"),
        (lambda: nested(5000), "32"),
        (lambda: "%x = input f32[]\n" + "print %x\n" * 2**24, "16777216 lines"),
    ],
)
def test_text_past_a_limit(tmp_path, text, reason):
    (tmp_path / "past.frit").write_text(f"frit 1\n{text()}\n")
    message = refusal("show", "past.frit", cwd=tmp_path, preexec_fn=cap_memory)
    assert reason in message.split(": ", 2)[2]


def test_a_model_with_too_many_nodes(tmp_path):
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, []) for name in "xy")
    model = onnx.helper.make_model(onnx.helper.make_graph([], "", [x], [y]))
    node = onnx.ModelProto(graph=onnx.GraphProto(node=[onnx.NodeProto(op_type="Neg")] * 1024))
    (tmp_path / "past.onnx").write_bytes(
        model.SerializeToString() + node.SerializeToString() * 1025
    )
    assert "1048576 nodes" in refusal("show", tmp_path / "past.onnx", preexec_fn=cap_memory)


def load(tmp_path, text):
    (tmp_path / "huge.frit").write_text(f"frit 1\n{text}")
    return frit.load(tmp_path / "huge.frit")


@pytest.mark.parametrize(
    ("op", "wanted"),
    [
        ("slice %x shape=[2] starts=[min(m*{large}, 2)] steps=[1]", [3, 4]),
        ("pad %x, %fill low=[-m*{large}] high=[m*{large}]", [9, 9, 9, 9]),
        ("pad %x, %fill low=[min(m*{large}, 1)] high=[-min(m*{large}, 1)]", [9, 1, 2, 3]),
    ],
)
def test_a_position_that_overflows(tmp_path, op, wanted):
    start = "%x = input f32[4]\n%sized = input f32[m]\n%fill = literal f32[] 9\n"
    program = load(tmp_path, f"{start}%y = {op.format(large=2**62 - 2**40)}\noutput %y")
    x = np.float32([1, 2, 3, 4])
    assert program.run({"x": x, "sized": x[:1]})["y"].tolist() == wanted
    with pytest.raises(NotImplementedError, match="an extent overflows"):
        program.run({"x": x, "sized": x[:3]})


@pytest.mark.parametrize("length", [HUGE, "n"])
def test_reading_past_two_billion_elements(tmp_path, length):
    """Pages of zeros that are only read take no memory."""
    program = load(
        tmp_path,
        f"""%x = input u8[{length}]
        %at = input i64[2]
        %taken = take %x, %at axis=0
        %top = reduce_max %x axes=[0]
        %last = slice %x shape=[4] starts=[{length} - 4] steps=[1]
        output %taken
        output %top
        output %last""",
    )
    x = np.zeros(HUGE, np.uint8)
    x[[5, 2**31 + 5, -1]] = 1, 7, 3
    got = program.run({"x": x, "at": np.int64([2**31 + 5, -1])})
    assert [y.tolist() for y in got.values()] == [[7, 3], 7, [0, 0, 0, 3]]


@pytest.mark.skipif(not os.environ.get("FRIT_TEST_FULL"), reason="it takes 7 GB; see test-full")
def test_writing_past_two_billion_elements(tmp_path):
    program = load(
        tmp_path,
        """%x = input u8[n,32]
        %w = input f32[32,2]
        %one = literal u8[] 1
        %more = add %x, %one
        %turned = transpose %x axes=[1,0]
        %wide = convert %x dtype=f32
        %product = matmul %wide, %w
        %running = scan %x axis=1 combine=add
        output %more
        output %turned
        output %product
        output %running""",
    )
    x, w = np.zeros((HUGE // 32, 32), np.uint8), np.ones((32, 2), np.float32)
    x[-1] = row = np.arange(32) % 5
    got = program.run({"x": x, "w": w})
    lasts = got["more"][-1], got["turned"][:, -1], got["product"][-1], got["running"][-1]
    for last, wanted in zip(lasts, [row + 1, row, row @ w, row.cumsum()], strict=True):
        np.testing.assert_array_equal(last, wanted)
    assert [np.count_nonzero(y) for y in got.values()] == [HUGE, np.count_nonzero(row), 2, 31]
