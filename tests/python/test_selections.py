"""Ops whose number of results depends on data, against NumPy."""

import numpy as np
import pytest
from batches import load_call
from onnx_models import assert_same, on_each_device

import frit

RANDOM = np.random.default_rng(5)


@on_each_device
def test_nonzero_and_compress(tmp_path, device):
    lines = [
        "frit 1",
        "%x = input f16[a,b,3]",
        "%z = input c64[a,b]",
        "%mask = input bool[a,b]",
        "%inner = input bool[b]",
        "%where = nonzero %x name=found",
        "%turning = nonzero %z",
        "%rows = compress %x, %mask",
        "%columns = compress %z, %inner axis=-1",
        *(f"output %{name}" for name in ["where", "turning", "rows", "columns"]),
    ]
    (tmp_path / "case.frit").write_text("\n".join(lines))
    program = frit.load(tmp_path / "case.frit", device=device)
    assert program.outputs[0].shape == ("found", 3)
    for a, b, share in [(3, 4, 0.5), (0, 2, 0.5), (1, 1, 1), (5, 7, 0), (2, 9, 1), (90, 300, 0.1)]:
        x = RANDOM.choice([np.nan, 2, -0.0], (a, b, 3), p=[share / 2, share / 2, 1 - share])
        mask, inner = RANDOM.random((a, b)) < share, RANDOM.random(b) < share
        x, z = x.astype(np.float16), (mask * 1j).astype(np.complex64)
        got = program.run(dict(x=x, z=z, mask=mask, inner=inner))
        wanted = [np.argwhere(x), np.argwhere(z), x[mask], z[:, inner]]
        for (name, result), each in zip(got.items(), wanted, strict=True):
            assert_same(result, each, f"{name} at {a}, {b}")


@pytest.mark.parametrize("truth", [False, True])
def test_rank_zero(tmp_path, truth):
    x, mask = np.float32([1, 2]), np.array(truth)
    (found,) = load_call(tmp_path, "nonzero", ["bool[]"]).run({"x0": mask}).values()
    assert_same(found, np.argwhere(mask), "nonzero")
    program = load_call(tmp_path, "compress", ["f32[2]", "bool[]"])
    (kept,) = program.run({"x0": x, "x1": mask}).values()
    assert_same(kept, x[mask], "compress")


@pytest.mark.parametrize(
    ("mask", "message"),
    [("i32[2]", "be bool"), ("bool[3]", r"\[2\]"), ("bool[2,3,1]", "fit among the axes")],
)
def test_wrong_masks_are_refused(tmp_path, mask, message):
    with pytest.raises(ValueError, match=f"compress: the mask must .*{message}"):
        load_call(tmp_path, "compress", ["f32[2,3]", mask])
