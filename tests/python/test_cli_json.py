"""What --json prints, against NumPy and against figures worked out by hand."""

import json
from pathlib import Path

import numpy as np
import pytest
from command import call, spellings

REFERENCE = "--device=reference"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def answer(*words, **options):
    return json.loads(call(*words, "--json", **options).stdout, parse_constant=refuse)


def model(*lines):
    Path("m.frit").write_text("\n".join(["frit 1", *lines, ""]))
    return "m.frit"


EDGES = [0.1, -0.0, 3, 1e17, 1e-45, 2**24 - 1, np.nan, np.inf, -np.inf]


@pytest.mark.parametrize(
    ("dtype", "x"),
    [
        ("f32", np.float32(EDGES).reshape(3, 3)),
        ("f64", np.float64([*EDGES, 5e-324, 1 + 2**-52, 1.7976931348623157e308])),
        ("f16", np.float16([0.1, 65504, -0.0])),
        ("c64", np.complex64([0.1 - 2j, complex(np.inf, -0.0)])),
        ("u64", np.uint64([2**64 - 1, 0])),
        ("i64", np.int64(-(2**63))),
        ("bool", np.array([True, False])),
        ("i8", np.zeros((0, 2), np.int8)),
    ],
)
def test_run_gives_every_element_back_exactly(dtype, x):
    np.save("x.npy", x)
    path = model(f"%x = input {dtype}{list(x.shape)}", "output y = %x")
    [y] = answer("run", path, "x=x.npy", REFERENCE)["results"]
    assert (y["name"], y["dtype"], y["shape"]) == ("y", dtype, list(x.shape))
    assert np.array(y["values"], x.real.dtype).tobytes() == x.tobytes()


def test_run_lists_what_is_printed_and_the_files():
    np.save("x.npy", np.int32([1, 2]))
    lines = ['print %x message="first"', "%y = neg %x", "print %y", "write %y, %x", "output %y"]
    found = answer("run", model("%x = input i32[2]", *lines), "x=x.npy", "-o", "out", REFERENCE)
    typed = {"dtype": "i32", "shape": [2]}
    assert found == {
        "printed": [
            {"name": "first", **typed, "values": [1, 2]},
            {"name": "print", **typed, "values": [-1, -2]},
        ],
        "results": [{"name": name, **typed, "file": f"out/{name}.npy"} for name in "yx"],
    }
    assert np.load("out/x.npy").tolist() == [-1, -2]


def test_show_describes_the_model():
    lines = ["%x = input f32[n,3]", "%count = input i64[]", "%y = concat %x, %x axis=0"]
    found = answer("show", model(*lines, "write %count, %count", "output %y"))
    assert found == {
        "inputs": [
            {"name": "x", "dtype": "f32", "shape": ["n", 3], "written": False},
            {"name": "count", "dtype": "i64", "shape": [], "written": True},
        ],
        "outputs": [{"name": "y", "dtype": "f32", "shape": ["2*n", 3]}],
        "symbols": ["n"],
        "weights": [],
    }
    stored = answer("show", Path(__file__).parents[1] / "stored" / "1" / "model.safetensors")
    assert {"name": "w", "dtype": "f32", "shape": [2, 3]} in stored["weights"]


def test_check_tells_agreement_and_its_cause():
    """frit's exp is within its bound, but is not rounded as the evaluator's always is."""
    np.save("x.npy", np.linspace(-1, 0, 999, dtype="f4"))
    lines = ["%x = input f32[999]", "%y = exp %x", "%less = less %x, %y", "output %y"]
    words = ["check", model(*lines, "output %less"), "x=x.npy"]
    found = answer(*words)
    y, less = found["results"]
    assert (found["agrees"], found["cause"], y["differing"], y["limit"]) == (True, None, 0, 1e-4)
    assert less == {"name": "less", "differing": 0, "largest_difference": None, "limit": None}

    found = answer(*words, "--tolerance=0", status=1)
    assert not found["agrees"] and "exp at m.frit:3" in found["cause"]
    assert found["results"][0]["differing"] > 0
    assert found["results"][0]["largest_difference"] == y["largest_difference"] > 0


def test_profile_gives_each_step():
    path = model("%x = input f32[50]", "%y = mul %x, %x", "output %y")
    found = answer("profile", path, "--runs=2", "--threads=1")
    assert found["machine"].keys() == {"target", "threads", "flops_per_second", "bytes_per_second"}
    [step] = found["steps"]
    assert found["runs"] == 2 and found["median_us"] > 0 < step.pop("median_us")
    counts = {"times": 1, "tasks": 1, "flops": 50, "bytes": 400}
    ops = [{"name": "mul", "origin": "m.frit:3"}]
    assert step == {"step": 0, "loops": "map 50", "ops": ops, **counts}


def test_ops_has_the_fields_of_its_table():
    rows = [line.split("\t") for line in call("ops").stdout.splitlines()]
    keys = ["name", "family", "signature", "meaning", "result"]
    assert [[*map(op.get, keys), " ".join(op["dtypes"]) or "-"] for op in answer("ops")] == rows
    spelled = {op["name"]: op["spelling"] for op in answer("ops", "--from=tvm")}
    assert spelled == spellings("tvm") | spellings("tvm", of_traces=True)
