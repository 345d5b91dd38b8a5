"""Files that frit wrote in each version of its formats, which it must always read alike.

A folder of tests/stored has one version's files, and they never change. For a new version, make a
folder with its model.frit, and run this file with that folder as its argument.
"""

import ctypes
import sys
import tempfile
from pathlib import Path

import c_api
import ml_dtypes
import numpy as np
import pytest
from command import call
from library import bind

import frit

VERSIONS = sorted((Path(__file__).parents[1] / "stored").iterdir())
WEIGHTS = {
    "w": ("f32", (2, 3), np.float32([1, 2, -3, 0.5, -1, 4])),
    "layer/bias": ("bf16", (3,), np.array([0.25, 0, -1], ml_dtypes.bfloat16)),
    "codes": ("i4", (3,), np.uint8([0x87, 0x0F])),  # 7, -8 and -1
    "turn": ("c128", (), np.complex128([2j])),
    "visits": ("i32", (), np.int32([41])),
}
X = np.float32([[1, 2], [-3, 0.5]])
EDGES = [0x80000000, 0x3727C5AC, 0x7F800000, 0xFF800000, 0x7FC00000, 0x7F800001]
RIGHT = {
    'y "0"': np.float32([[2.25, 0, 4], [0, 0, 10]]),
    "both": np.float32([[1, 4], [9, 0.25], [1, 8], [-27, 0.125]]),
    "chosen": np.int32([-56, 64, 8]),
    "turned": np.complex128([4 + 3j, -6]),
    "edges": np.uint32(EDGES).view("f4").reshape(2, 3),
    "visited": np.int32(42),
}


def with_weights(text_file):
    """A graph of the C API, which the caller frees."""
    graph = c_api.graph_load(bytes(text_file))
    weights = c_api.graph_weights(graph)
    for name, (dtype, shape, data) in WEIGHTS.items():
        code, extents = c_api.dtype_from_name(dtype.encode()), (ctypes.c_int64 * 2)(*shape)
        added = c_api.weights_add(weights, name.encode(), code, len(shape), extents, data.tobytes())
        assert added == 0, c_api.graph_error(graph)
    replaceable = bind("frit_weights_make_replaceable", ctypes.c_int, *[ctypes.c_void_p] * 2)
    assert replaceable(weights, b"w") == 0
    return graph


def save_with_weights(text_file, path):
    graph = with_weights(text_file)
    assert c_api.graph_save(graph, bytes(path)) == 0, c_api.graph_error(graph)
    c_api.graph_free(graph)


def assert_right(path, device):
    program, steps = frit.load(path, device=device), np.array(5)
    got = program.run({"x:0": X, "steps": steps})
    assert list(got) == list(RIGHT) and steps == 6
    for name, right in RIGHT.items():
        assert (got[name].dtype, got[name].shape) == (right.dtype, right.shape), name
        assert got[name].tobytes() == right.tobytes(), name
    with pytest.raises(Exception, match="too long"):
        program.run({"x:0": np.zeros((513, 2), "f4"), "steps": steps})
    with pytest.raises(Exception, match="steps is negative"):
        program.run({"x:0": X, "steps": np.array(-1)})


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize(
    "name", ["model.frit", "printed.frit", "model.safetensors", "model.weights"]
)
@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_an_old_file_gives_its_results(folder, name, device, tmp_path):
    path = folder / name
    if path.suffix == ".frit":
        save_with_weights(path, path := tmp_path / "joined.safetensors")
    assert_right(path, device)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_an_old_export_can_be_exported_again(folder, tmp_path):
    call("export", folder / "model.weights", "-o", tmp_path, "--shared")
    assert_right(tmp_path / "model.so", "cpu")


def test_the_version_that_frit_writes_has_its_files(tmp_path):
    call("convert", VERSIONS[-1] / "model.safetensors", "-o", tmp_path / "now.safetensors")
    written, version = (tmp_path / "now.safetensors").read_bytes(), VERSIONS[-1].name
    assert f'"frit.version":"{version}"'.encode() in written
    assert f'"frit.program":"frit {version}\\n'.encode() in written


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    assert [path.name for path in folder.iterdir()] == ["model.frit"]
    call("convert", folder / "model.frit", "-o", folder / "printed.frit")
    save_with_weights(folder / "model.frit", folder / "model.safetensors")
    with tempfile.TemporaryDirectory() as export:
        call("export", folder / "model.safetensors", "-o", export)
        (folder / "model.weights").write_bytes(Path(export, "model.weights").read_bytes())
