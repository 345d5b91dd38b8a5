"""Joint programs cut in two: what is saved, and that the halves give what the whole does."""

import os
import re
from ctypes import c_void_p

import c_api as c
import numpy as np
import pytest
from library import bind

import frit

HALVES = [bind(f"frit_graph_{half}_half", c_void_p, c_void_p) for half in ("forward", "backward")]

# z has 8 rows of 32 floats: 1024 bytes.
PRODUCT = "%x = input f32[8,16]\n%w = input f32[16,32]\n%z = matmul %x, %w\n"
BACK = "%g = exogenous_like %y\n%dx = vjp %y, %g, %x\noutput %y\noutput %dx\n"
DROPOUT = "%state = input u64[2]\n%p = literal f32[] 0.25\n%y, %next = dropout %state, %z, %p\n"

# Each has the bytes that must be saved, at n = 5 and m = 3.
CASES = {
    "an output is already held": (0, PRODUCT + "%y = exp %z\n" + BACK),
    "one value for a whole chain": (
        1024,
        PRODUCT + "%a = sin %z\n%b = cos %a\n%y = sin %b\n" + BACK,
    ),
    "a mask is smaller than its source": (
        256,
        PRODUCT
        + "%zero = literal f32[] 0\n%on = less %zero, %z\n%y = where %on, %z, %zero\n"
        + BACK,
    ),
    "a sum is smaller than its terms": (
        1024,
        PRODUCT + "%v = input f32[16,32]\n%u = matmul %x, %v\n%s = add %z, %u\n%t = sin %s\n"
        "%y = sin %t\n" + BACK,
    ),
    "an activation is computed again": (
        1024,
        PRODUCT + "%v = input f32[32,4]\n%h = gelu %z\n%y = matmul %h, %v\n"
        "%g = exogenous_like %y\n%dx, %dw, %dv = vjp %y, %g, %x, %w, %v\n"
        "output %y\noutput %dx\noutput %dw\noutput %dv\n",
    ),
    "a mask is drawn again": (0, PRODUCT + DROPOUT + "output %next\n" + BACK),
    "from the state before it was written": (
        16,
        PRODUCT + DROPOUT + "%now = copy %next, %state\n" + BACK,
    ),
    "a large reduction is kept": (
        32,
        "%x = input f32[8,5]\n%s = sum %x axis=1\n%y = sin %s\n" + BACK,
    ),
    "a small one is not": (0, "%x = input f32[8,4]\n%s = sum %x axis=1\n%y = sin %s\n" + BACK),
    "a norm keeps two numbers a row": (
        64,
        "%x = input f32[8,16]\n%a = layer_norm %x\n%y = sin %a\n" + BACK,
    ),
    "a product that only the backward needs is left to it": (
        0,
        "%x = input f32[8,8]\n%y = neg %x\n%g = exogenous_like %y\n%xx = matmul %x, %x\n"
        "%dx = mul %g, %xx\noutput %y\noutput %dx\n",
    ),
    "symbolic extents": (
        5 * 3 * 4,
        "%x = input f32[n,16]\n%w = input f32[16,m]\n%z = matmul %x, %w\n%s = sin %z\n"
        "%y = mean %s\n" + BACK,
    ),
    "sizes that no saved value has": (0, "%x = input f32[n,m]\n%y = mean %x\n" + BACK),
    "an extent from data": (
        0,
        "%x = input f32[n,4]\n%size = literal i64[] 2\n%head = dynamic_truncate %x, %size\n"
        "%s = sin %head\n%y = sum %s\n" + BACK,
    ),
    "an update in the backward half": (
        1024,
        PRODUCT + "%y = sin %z\n%g = exogenous_like %y\n%dw = vjp %y, %g, %w\n"
        "%moved = sub %w, %dw\n%now = copy %moved, %w\noutput %y\n",
    ),
    "an input that both halves write": (
        32,
        "%x = input f32[8]\n%y = sin %x\n%first = copy %y, %x\n"
        + BACK
        + "%second = copy %dx, %x\n",
    ),
    "a custom rule, in f16 and with complex values": (
        8 * 32 * 2,
        PRODUCT + "%h = convert %z dtype=f16\n%f = convert %h dtype=f32\n%c = complex %f, %f\n"
        "%e = exp %c\n%i = imag %e\n%y = tanh %i\n%got = get_grad %y\n%put = mul %got, %i\n"
        "put_grad %z, %put\n" + BACK,
    ),
    "two cotangents, a zero gradient and taken names": (
        1024,
        PRODUCT + "%cotangent1 = input f32[3]\n%y = sin %z\n%e = exp %z\n"
        "%g, %h = exogenous_like %y, %e\n%dx, %zero = vjp %y, %g, %x, %cotangent1\n"
        "%dw = vjp %e, %h, %w\noutput saved0 = %y\noutput x = %e\n"
        "output %zero\noutput %dx\noutput %dw\n",
    ),
}


def halves_of(body, folder, device="reference"):
    joint, programs = c.graph_parse(f"frit 1\n{body}".encode(), b"t"), []
    for half in [make(joint) for make in HALVES]:
        c.graph_save(half, os.fsencode(folder / "half.frit"))
        error = c.graph_error(half).decode()
        c.graph_free(half)
        programs.append(error or frit.load(folder / "half.frit", device=device))
    c.graph_free(joint)
    return programs


def random_inputs(infos):
    random, sizes = np.random.default_rng(0), {"n": 5, "m": 3}
    shapes = [[sizes.get(extent, extent) for extent in info.shape] for info in infos]
    return {
        i.name: (2 * random.random(s)).astype(i.dtype) for i, s in zip(infos, shapes, strict=True)
    }


def whole_of(body, cotangents, folder):
    """The joint program, with inputs for its cotangents."""
    line = re.search(r"(.*) = exogenous_like.*", body)
    inputs = [
        f"{value} = input {info.name} f32{list(info.shape)}"
        for value, info in zip(line[1].split(", "), cotangents, strict=True)
    ]
    (folder / "whole.frit").write_text("frit 1\n" + body.replace(line[0], "\n".join(inputs)))
    return frit.load(folder / "whole.frit", device="reference")


def compare(body, folder, device):
    """Returns what the forward half saves."""
    forward, backward = halves_of(body, folder, device)
    count = re.search(r"exogenous_like.*", body)[0].count("%")
    whole = whole_of(body, backward.inputs[:count], folder)
    before, after = random_inputs(whole.inputs), random_inputs(whole.inputs)
    wanted = whole.run(after)

    first = forward.run({info.name: before[info.name] for info in forward.inputs})
    second = backward.run({info.name: (first | before)[info.name] for info in backward.inputs})
    for name, array in wanted.items():
        got = second[name] if name in ("zero", "dx", "dw", "dv") else first.pop(name)
        np.testing.assert_allclose(got, array, rtol=1e-4, atol=1e-4, err_msg=name)
    for name, array in after.items():
        np.testing.assert_allclose(before[name], array, rtol=1e-4, atol=1e-4, err_msg=name)
    return first


@pytest.mark.parametrize("case", CASES)
def test_the_halves_save_the_least_and_agree_with_the_whole(case, tmp_path):
    size, body = CASES[case]
    assert sum(array.nbytes for array in compare(body, tmp_path, "reference").values()) == size


@pytest.mark.parametrize(
    "case", ["sizes that no saved value has", "from the state before it was written"]
)
def test_the_halves_are_compiled(case, tmp_path):
    compare(CASES[case][1], tmp_path, "cpu")


def test_a_deep_network_saves_one_value_a_layer(tmp_path):
    layers = [
        f"%z{i} = matmul %x{i}, %w\n%a{i} = sin %z{i}\n%x{i + 1} = add %x{i}, %a{i}\n"
        for i in range(3000)
    ]
    body = "%x = input f32[2,2]\n%w = input f32[2,2]\n%x0 = neg %x\n" + "".join(layers)
    forward, _ = halves_of(body + "%y = neg %x3000\n" + BACK, tmp_path)
    assert len(forward.outputs) == 1 + 3000


def test_weights_are_shared_and_not_saved(tmp_path):
    body = PRODUCT.replace("input f32[16,32]", "weight f32[16,32]") + "%y = neg %z\n" + BACK
    joint, w = c.graph_parse(f"frit 1\n{body}".encode(), b"t"), np.ones((16, 32), np.float32)
    c.weights_add(c.graph_weights(joint), b"w", c.F32, 2, w.ctypes.shape, w.ctypes.data)
    backward = HALVES[1](joint)
    c.graph_free(joint)
    assert c.graph_save(backward, os.fsencode(tmp_path / "half.safetensors")) == 0
    c.graph_free(backward)
    program = frit.load(tmp_path / "half.safetensors", device="reference")
    dx = program.run({"cotangent0": np.ones((8, 32), np.float32)})["dx"]
    np.testing.assert_array_equal(dx, np.full((8, 16), -32))


@pytest.mark.parametrize(
    "body, message",
    [
        ("output %x", "there is nowhere to cut: no output or effect needs an `exogenous_like`"),
        ("output %y", "t:3:8: %y is not defined"),
        (
            "%g = exogenous_like %x\n%h = exogenous_like %g\noutput %h",
            "exogenous_like: a program is cut at one, so give it all the values",
        ),
        (
            "%g = exogenous_like %x\n%s = sum %g\n%y = dynamic_truncate %x, %s\noutput %y",
            "the backward half cannot read an extent from data",
        ),
    ],
)
def test_what_cannot_be_cut_is_refused(body, message, tmp_path):
    for error in halves_of(f"%x = input f32[3]\n{body}\n", tmp_path):
        assert error.endswith(message)
