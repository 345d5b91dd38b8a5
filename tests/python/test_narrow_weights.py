"""Products whose frozen right operand is kept narrow, against NumPy in float64."""

import json
import re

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
    check(stored(tmp_path, body, q=codes, s=scales), wide, 1)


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
