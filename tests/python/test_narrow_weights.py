"""Products whose frozen right operand is kept narrow, against NumPy in float64."""

import json
import re

import ml_dtypes
import numpy as np
import pytest
from command import call
from safetensors import safe_open
from safetensors.numpy import save_file

import frit

RANDOM = np.random.default_rng(5)
DEPTH, WIDTH, BLOCK = 608, 45, 32  # two depth blocks, and a last panel that is not full


def stored(tmp_path, body, **weights):
    """The program with these weights, under the metadata that `frit convert` writes."""
    (tmp_path / "plain.frit").write_text("frit 1\n%x = input f32[1]\noutput %x\n")
    call("convert", tmp_path / "plain.frit", "-o", tmp_path / "plain.safetensors")
    with safe_open(tmp_path / "plain.safetensors", "numpy") as plain:
        metadata = {
            key: "frit 1\n" + body if text.startswith("frit 1") else text
            for key, text in plain.metadata().items()
        }
    save_file(weights, tmp_path / "model.safetensors", metadata)
    return tmp_path / "model.safetensors"


def check(path, wide, bytes_each):
    plan = call("show", path, "--stage", "plan").stdout
    assert len(re.findall("^run step", plan, re.MULTILINE)) == 1
    prepared = int(re.search(r"prepared: (\d+)", plan).group(1))
    assert prepared <= 1.7 * bytes_each * wide.size  # panels are padded to at most 64 columns
    program = frit.load(path)
    for rows in 1, 7, 300:
        x = RANDOM.standard_normal((rows, DEPTH)).astype(np.float32)
        limit = DEPTH * 2.0**-24 * (abs(x).astype(float) @ abs(wide))
        assert np.all(abs(program.run({"x": x})["y"] - x.astype(float) @ wide) <= limit)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("dtype", ["i8", "i4", "f8e4m3"])
def test_codes_with_a_scale_for_each_block(tmp_path, dtype, transposed):
    codes = RANDOM.integers(-8, 8, (DEPTH, WIDTH)).astype(np.int8)
    scales = RANDOM.random((DEPTH // BLOCK, WIDTH)).astype(np.float32)
    wide = (codes * scales.repeat(BLOCK, 0)).astype(float)
    block = [BLOCK, 1]
    if transposed:
        codes, scales, block = codes.T.copy(), scales.T.copy(), block[::-1]
    body = f"""%x = input f32[n,{DEPTH}]
        %q = weight i8{json.dumps(codes.shape)}
        %s = weight f32{json.dumps(scales.shape)}
        %c = convert %q dtype={dtype}
        %w = dequantize %c, %s block={block}
        %y = dot %x, %w left_sum=[1] right_sum=[{int(transposed)}]
        output %y"""
    check(stored(tmp_path, body, q=codes, s=scales), wide, 0.5 if dtype == "i4" else 1)


def test_half_precision_weights(tmp_path):
    halves = RANDOM.standard_normal((DEPTH, WIDTH)).astype(np.float16)
    body = f"""%x = input f32[n,{DEPTH}]
        %w = weight f16[{DEPTH},{WIDTH}]
        %y = matmul %x, %w
        output %y"""
    check(stored(tmp_path, body, w=halves), halves.astype(float), 2)


@pytest.mark.parametrize("dtype", ["i8", "i4"])
def test_one_table_for_a_lookup_and_two_products(tmp_path, dtype):
    codes = RANDOM.integers(-8, 8, (128, 192)).astype(np.int8)
    scales = 2.0 ** RANDOM.integers(-2, 2, (128, 192 // BLOCK))  # so that all sums are exact
    raw = codes.view(np.uint8)
    body = f"""%i = input i64[n]
        %q = weight u8[128,{192 if dtype == "i8" else 96}]
        %s = weight f32[128,{192 // BLOCK}]
        %c = bitcast %q dtype={dtype}
        %w = dequantize %c, %s block=[1,{BLOCK}]
        %rows = embedding %w, %i
        %scores = linear %rows, %w
        %signs = sign %scores
        %y = matmul %signs, %w
        output %y"""
    raw = raw if dtype == "i8" else raw[:, ::2] & 15 | raw[:, 1::2] << 4
    path = stored(tmp_path, body, q=raw, s=scales.astype(np.float32))
    plan = call("show", path, "--stage", "plan").stdout
    assert int(re.search(r"prepared: (\d+)", plan).group(1)) <= 3.5 * codes.size  # a byte a use
    wide, i = codes * scales.repeat(BLOCK, 1), np.array([5, -1, 77])
    got = frit.load(path).run({"i": i})["y"]
    np.testing.assert_array_equal(got, np.sign(wide[i] @ wide.T) @ wide)


def weight_cases():
    """Each gives the lines that define %w@ from %q@, %s@ and %z@, those weights, and w itself.

    All values are small multiples of powers of two, so every order of summing is exact."""

    def codes(depth, width, low, high, dtype=np.int8):
        return RANDOM.integers(low, high, (depth, width)).astype(dtype)

    def scales(*shape):
        return (2.0 ** RANDOM.integers(-2, 2, shape)).astype(np.float32)

    for dtype, low, depth, width, block in [
        ("i8", -128, 1040, 37, (1040, 1)),  # a scale for each column
        ("i8", -128, 37, 9, (8, 1)),  # no whole number of words
        ("i8", -128, 600, 20, (10, 1)),  # blocks that end inside words
        ("i4", -8, 1096, 41, (48, 1)),  # depth blocks that grow to whole blocks; a short last one
        ("i4", -8, 1280, 24, (640, 4)),  # blocks deeper than a depth block
        ("i4", -8, 64, 40, (1, 8)),  # too many scales for a table
        ("i2", -2, 528, 19, (16, 1)),
    ]:
        q = codes(depth, width, low, -low)
        s = scales(-(-depth // block[0]), -(-width // block[1]))
        w = q * s.repeat(block[0], 0).repeat(block[1], 1)[:depth, :width]
        lines = f"%c@ = convert %q@ dtype={dtype}\n%w@ = dequantize %c@, %s@ block={list(block)}"
        yield lines, {"q": q, "s": s}, w

    q, s, z = codes(96, 21, 0, 16, np.uint8), scales(21), 8 * scales(21)
    lines = """%c@ = convert %q@ dtype=u4
        %f@ = convert %c@ dtype=f32
        %d@ = sub %f@, %z@
        %w@ = mul %s@, %d@"""
    yield lines, {"q": q, "s": s, "z": z}, (q - z) * s

    for dtype, low, high in [
        (ml_dtypes.bfloat16, -256, 256),
        (np.float16, -2048, 2048),
        (np.uint8, 0, 256),
        (np.int16, -3000, 3000),
    ]:
        q = codes(530, 33, low, high, dtype)
        yield "%w@ = convert %q@ dtype=f32", {"q": q}, q.astype(np.float32)


@pytest.mark.parametrize(
    ("rows", "options"),
    [(None, {}), (1, {"strict": True}), (3, {}), (7, {"target": "portable"})],
)
def test_each_way_of_widening_is_exact(tmp_path, rows, options):
    names = {"int8": "i8", "uint8": "u8", "int16": "i16", "bfloat16": "bf16"}
    names |= {"float16": "f16", "float32": "f32"}
    body, weights, wides = [], {}, []
    for i, (lines, arrays, wide) in enumerate(weight_cases()):
        text = [f"%x@ = input f32[{rows or 'n'},{len(wide)}]"]
        for name, array in arrays.items():
            text.append(f"%{name}@ = weight {names[array.dtype.name]}{list(array.shape)}")
            weights[f"{name}{i}"] = array
        text += [lines, "%y@ = matmul %x@, %w@", "output %y@"]
        body.append("\n".join(text).replace("@", str(i)))
        wides.append(wide.astype(float))
    program = frit.load(stored(tmp_path, "\n".join(body), **weights), **options)
    for count in [rows] if rows else [*range(10), 16, 20]:
        xs = [RANDOM.integers(-3, 4, (count, len(wide))).astype(np.float32) for wide in wides]
        got = program.run({f"x{i}": x for i, x in enumerate(xs)})
        for i, (x, wide) in enumerate(zip(xs, wides, strict=True)):
            np.testing.assert_array_equal(got[f"y{i}"], x @ wide, f"case {i}, {count} rows")


def test_rows_that_are_unknown_but_few_are_each_updated_once(tmp_path):
    codes = RANDOM.integers(-8, 8, (16, 8)).astype(np.int8)
    body = """%x = input f32[n,16]
        %y = input f32[min(n, 8),8]
        %q = weight i8[16,8]
        %w = convert %q dtype=f32
        %first = slice %x starts=[0,0] shape=[min(n, 8),16]
        %product = matmul %first, %w
        %sum = add %product, %y
        %now = copy %sum, %y"""
    program = frit.load(stored(tmp_path, body, q=codes))
    for rows in range(10):
        x = RANDOM.integers(-3, 4, (rows, 16)).astype(np.float32)
        y = np.ones((min(rows, 8), 8), np.float32)
        program.run({"x": x, "y": y})
        np.testing.assert_array_equal(y, x[:8] @ codes + 1)


@pytest.mark.parametrize("side", [4, 12])
def test_a_quantized_convolution(tmp_path, side):
    codes = RANDOM.integers(-128, 128, (10, 8, 2, 4)).astype(np.int8)
    scales = (2.0 ** RANDOM.integers(-2, 2, (10, 1, 1, 1))).astype(np.float32)
    body = f"""%x = input f32[1,8,{side},{side}]
        %q = weight i8[10,8,2,4]
        %s = weight f32[10,1,1,1]
        %w = dequantize %q, %s
        %y = conv %x, %w
        output %y"""
    x = RANDOM.integers(-3, 4, (1, 8, side, side)).astype(np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(x, (2, 4), (2, 3))
    got = frit.load(stored(tmp_path, body, q=codes, s=scales)).run({"x": x})["y"]
    np.testing.assert_array_equal(got, np.einsum("nchwij,ocij->nohw", windows, codes * scales))
