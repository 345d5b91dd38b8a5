import array
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from importlib import resources

import numpy as np
import onnx
import pytest
import small_models
from onnx import helper
from onnx_models import Model
from small_models import DTYPES, assert_same, dense_inputs, dense_outputs, varied

import frit


@pytest.fixture(params=["cpu", "reference"])
def device(request):
    return request.param


@pytest.fixture
def dense(tmp_path, device):
    return frit.load(small_models.dense(tmp_path), device=device)


def assert_dense_works(program, inputs):
    outputs = program.run(inputs)
    assert list(outputs) == ["y", "minus"]
    for name, expected in dense_outputs(**{k: np.asarray(v) for k, v in inputs.items()}).items():
        assert_same(outputs[name], expected.astype(np.float32))


def test_descriptions(dense):
    f32 = np.dtype(np.float32)
    assert dense.inputs == (
        frit.TensorInfo("x", f32, ("batch", 3)),
        frit.TensorInfo("shift", f32, ("batch", 4)),
    )
    assert [info.name for info in dense.outputs] == ["y", "minus"]
    assert dense.outputs[1] == frit.TensorInfo("minus", f32, ("batch", 3))
    assert repr(dense).startswith("<frit.Program (x: float32[batch,3], shift: ")
    assert resources.files("frit").joinpath("py.typed").is_file()


def test_sizes_change_from_run_to_run(dense):
    for batch in (3, 0, 1, 100, 3):
        assert_dense_works(dense, dense_inputs(batch))


def test_options(tmp_path):
    path = small_models.dense(tmp_path)
    program = frit.load(str(path), threads=3, sizes={"batch": 2}, strict=True, target="portable")
    assert program.inputs[0].shape == (2, 3)
    assert_dense_works(program, dense_inputs(2))
    with pytest.raises(ValueError, match=r"\[3,3]"):
        program.run(dense_inputs(3))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_every_dtype(tmp_path, dtype, shape):
    program = frit.load(small_models.identity(tmp_path, dtype, shape), device="reference")
    x = varied(dtype, shape)
    assert program.inputs[0].dtype == x.dtype
    for given in (x, x[()]):  # the second is a NumPy scalar at rank 0
        y = program.run({"x": given})["y"]
        assert type(y) is np.ndarray
        assert_same(y, x)


def test_outputs_are_fresh(tmp_path, device):
    program = frit.load(small_models.identity(tmp_path, "f4", [4]), device=device)
    x = np.ones(4, np.float32)
    first = program.run({"x": x})["y"]
    x += 1
    second = program.run({"x": x})["y"]
    del program
    assert first.flags.owndata and first.flags.writeable
    assert first.tolist() == [1] * 4 and second.tolist() == [2] * 4


class Foreign:
    """An array of another library, which NumPy can convert."""

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


LAYOUTS = {
    "column-major": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1],
    "every other": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "read-only": lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
    "unaligned": lambda x: np.frombuffer(b"?" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    "big-endian": lambda x: x.astype(">f4"),
    "memoryview": lambda x: memoryview(array.array("f", x.flat)).cast("B").cast("f", x.shape),
    "foreign": Foreign,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_inputs_in_any_layout(dense, layout):
    assert_dense_works(dense, {name: layout(x) for name, x in dense_inputs(5).items()})


def test_any_byte_but_zero_is_true(tmp_path, device):
    nodes = [helper.make_node("Not", ["x"], ["y"])]
    path = small_models.save(tmp_path / "m.onnx", nodes, {"x": ("?", ["n"])}, {"y": ("?", ["n"])})
    program, x = frit.load(path, device=device), np.frombuffer(b"\0\1\2\xff", bool)
    assert program.run({"x": x})["y"].tobytes() == b"\1\0\0\0"
    assert program.run({"x": x[::-1]})["y"].tobytes() == b"\0\0\0\1"


def test_contiguous_inputs_are_not_copied(tmp_path):
    """Zeros that are only read take no memory, but a copy of these would take 256 MiB."""
    nodes = [helper.make_node("ReduceMax", ["x"], ["y"], keepdims=0)]
    path = small_models.save(tmp_path / "m.onnx", nodes, {"x": ("f4", ["n"])}, {"y": ("f4", [])})
    script = """if True:
        import re, sys, frit, numpy
        def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        program, x = frit.load(sys.argv[1]), numpy.zeros(1 << 26, "f4")
        before = peak()
        assert program.run({"x": x})["y"] == 0
        print(peak() - before)
    """
    assert int(subprocess.check_output([sys.executable, "-c", script, path])) < 64 * 1024


def test_no_array_is_kept(dense):
    inputs = dense_inputs(2)
    outputs = dense.run(inputs)
    with pytest.raises(TypeError):
        dense.run({"x": inputs["x"], "shift": None})
    watched = [weakref.ref(x) for x in (*inputs.values(), *outputs.values())]
    del inputs, outputs
    assert [reference() for reference in watched] == [None] * 4


def test_one_thread_is_all_that_preparing_and_running_use(tmp_path, monkeypatch):
    model = Model()
    model.case("MatMul", model.input(64, 1024), model.normal(1024, 1024))
    onnx.save(model.proto(), tmp_path / "wide.onnx")
    monkeypatch.setenv("FRIT_THREADS", "4")
    script = """if True:
        import os, sys, frit, numpy
        before = os.listdir("/proc/self/task")
        frit.load(sys.argv[1], threads=1).run({"x0": numpy.ones((64, 1024), "f4")})
        assert os.listdir("/proc/self/task") == before
    """
    subprocess.run([sys.executable, "-c", script, tmp_path / "wide.onnx"], check=True)


def test_many_threads_share_a_program(dense):
    def work(batch):
        inputs = dense_inputs(batch)
        for _ in range(30):
            assert_dense_works(dense, inputs)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(1, 800, 50)))


def test_running_releases_the_gil(dense):
    """With no timed switches, the other thread can go on only if a run lets it."""
    inputs, start, ran = dense_inputs(2000), threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(start.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        start.set()
        assert any(dense.run(inputs) and ran for _ in range(100_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_compiling_releases_the_gil(tmp_path, watch_compiler):
    """The compiler waits for an answer that only another Python thread can give."""
    watch_compiler("touch asked && timeout 60 sh -c 'until [ -e answered ]; do sleep 0.01; done'")
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(frit.load, small_models.dense(tmp_path))
        while not (tmp_path / "asked").exists() and not loading.done():
            pass
        (tmp_path / "answered").touch()
    assert (tmp_path / "asked").exists()
    assert_dense_works(loading.result(), dense_inputs(2))


X, SHIFT = dense_inputs(2).values()
WRONG_INPUTS = [
    ([X, SHIFT], TypeError, "dict from names to arrays, not list"),
    ({"x": X}, ValueError, "missing input 'shift'; the model takes 'x', 'shift'"),
    ({"x": X, "shift": SHIFT, 7: X}, ValueError, "unknown input 7"),
    ({"X": X, "shift": SHIFT}, ValueError, "unknown input 'X'; missing input 'x'"),
    ({"x": X.astype("f8"), "shift": SHIFT}, TypeError, "'x' has dtype float64.* takes float32"),
    ({"x": X.astype("i4"), "shift": SHIFT}, TypeError, "'x' has dtype int32"),
    ({"x": X.astype("f2"), "shift": SHIFT}, TypeError, "'x' has dtype float16"),
    ({"x": X.astype("m8[s]"), "shift": SHIFT}, TypeError, "'x' has dtype timedelta64"),
    ({"x": X, "shift": "text"}, TypeError, "'shift' has dtype str"),
    ({"x": X.T, "shift": SHIFT}, ValueError, r"\[3,2]"),
    ({"x": X[0], "shift": SHIFT}, ValueError, r"\[3]"),
    ({"x": X, "shift": np.zeros((5, 4), "f4")}, ValueError, "batch"),
]


def test_wrong_inputs_are_named_and_do_no_harm(dense):
    for inputs, exception, message in WRONG_INPUTS:
        with pytest.raises(exception, match=message):
            dense.run(inputs)
        assert_dense_works(dense, dense_inputs(2))


def test_an_index_out_of_range(tmp_path, device):
    program = frit.load(small_models.lookup(tmp_path), device=device)
    with pytest.raises(IndexError, match="the_lookup") as raised:
        program.run({"ids": [0, 77]})
    assert "77" in str(raised.value)
    assert_same(program.run({"ids": [4, -5]})["rows"], small_models.TABLE[[4, 0]])


@pytest.mark.parametrize(
    ("options", "exception", "message"),
    [
        ({"device": "abacus"}, ValueError, "abacus"),
        ({"target": "z80"}, ValueError, "z80"),
        ({"threads": -1}, ValueError, "thread"),
        ({"threads": "two"}, TypeError, "integer"),
        ({"sizes": {"rows": 2}}, ValueError, "rows"),
        ({"sizes": {"batch": -2}}, ValueError, "batch"),
        ({"sizes": {"batch": 2.5}}, TypeError, "integer"),
    ],
)
def test_wrong_options(tmp_path, options, exception, message):
    with pytest.raises(exception, match=message):
        frit.load(small_models.dense(tmp_path), **options)


def test_bad_models(tmp_path):
    with pytest.raises(FileNotFoundError, match="gone"):
        frit.load(tmp_path / "gone.onnx")
    with pytest.raises(OSError, match="not a regular file"):
        frit.load(tmp_path)
    cut = tmp_path / "cut\udcff.onnx"  # the name is not UTF-8
    cut.write_bytes(small_models.dense(tmp_path).read_bytes()[:100])
    with pytest.raises(ValueError, match="cut"):
        frit.load(cut)
    with pytest.raises(NotImplementedError, match="Conjure"):
        frit.load(small_models.unsupported(tmp_path))


def test_without_a_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setenv("FRIT_CACHE_DIR", str(tmp_path / "cache"))
    path = small_models.dense(tmp_path)
    with pytest.raises(RuntimeError, match="no-such-compiler"):
        frit.load(path)
    assert_dense_works(frit.load(path, device="reference"), dense_inputs(2))


def test_only_an_onnx_model_takes_other_types_for_its_inputs(tmp_path):
    path = tmp_path / "model.frit"
    path.write_text("frit 1\n%x = input f32[2]\noutput %x")
    with pytest.raises(ValueError, match="only an ONNX model takes other inputs"):
        frit.load(path, inputs={"x": "f32[3]"})
