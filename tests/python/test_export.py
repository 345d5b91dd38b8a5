"""Exports, built by each compiler in an empty folder, against frit itself and ONNX Runtime."""

import os
import platform
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from command import call
from exports import FILES, build_example, execute, quietly, run_example
from onnx_models import Model

import frit

CLASSIFIER = Path(__file__).parents[2] / "examples" / "classifier.frit"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs x86-64's compilers")


def network(seed=0):
    """A convolution, a table that is read in place, packed products, a norm and a softmax."""
    model = Model()
    model.random = np.random.default_rng(seed)
    image = model.input("batch", 16, 12, 12)
    ids = model.made(
        np.int64,
        ("batch", "length"),
        lambda sizes: model.random.integers(0, 50, (sizes["batch"], sizes["length"])),
    )
    maps = model.node(
        "Conv", image, model.normal(64, 16, 3, 3) / 12, model.normal(64), pads=[1] * 4
    )
    pooled = model.node("ReduceMean", model.node("Relu", maps), np.int64([2, 3]), keepdims=0)
    words = model.node("Gather", model.normal(50, 64), ids)
    mixed = model.node("Add", words, model.node("Unsqueeze", pooled, np.int64([1])))
    wide = model.node("Gelu", model.node("MatMul", mixed, model.normal(64, 640) / 8))
    normed = model.node("LayerNormalization", wide, model.normal(640), model.normal(640))
    model.case("Softmax", model.node("MatMul", normed, model.normal(640, 40) / 25))
    model.nodes[-1].output[0] = model.outputs[0] = "y"
    return model


def saved(model, path):
    onnx.save(model.proto(), path)
    return path


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    return saved(network(), tmp_path_factory.mktemp("export") / "net.onnx")


def assert_right(path, inputs, got):
    (wanted,) = onnxruntime.InferenceSession(path).run(None, inputs)
    found = np.frombuffer(got, np.float32).reshape(wanted.shape)
    np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-6)


def test_fixed_shapes_give_the_same_bits_and_new_weights_need_no_build(net, tmp_path):
    export, sizes = tmp_path / "a" / "b", {"batch": 2, "length": 37}
    shapes = ["--shape", "batch=2", "--shape", "length=37"]
    call("export", net, "-o", export, *shapes, env=os.environ | {"CC": "/no/compiler"})
    assert sorted(os.listdir(export)) == FILES
    folder = build_example(export, tmp_path / "empty", "gcc", "-O2")
    inputs = network().feeds(**sizes)
    got = run_example(folder, inputs, ["y"])["y"]
    assert got == frit.load(net, sizes=sizes).run(inputs)["y"].tobytes()
    assert_right(net, inputs, got)

    retrained = saved(network(seed=1), tmp_path / "retrained.onnx")
    report = call("export", retrained, "-o", export, *shapes).stdout
    assert report.count("unchanged") == 3 and "model.weights: unchanged" not in report
    got = run_example(folder, inputs, ["y"], export / "model.weights")["y"]
    assert_right(retrained, inputs, got)


def test_symbolic_axes_give_the_same_bits_on_openmp(net, tmp_path):
    frit.export(net, tmp_path / "export")
    folder = build_example(tmp_path / "export", tmp_path / "empty", "clang", "-O2", "-fopenmp")
    program = frit.load(net)
    for batch, length, threads in [(1, 1, 1), (3, 70, 2), (5, 33, 3), (0, 4, 2)]:
        inputs = network().feeds(batch=batch, length=length)
        words = f"batch={batch}", f"length={length}", f"--threads={threads}", "--runs=3"
        assert run_example(folder, inputs, ["y"], *words)["y"] == program.run(inputs)["y"].tobytes()


def test_neon_runs_right_under_qemu(net, tmp_path):
    frit.export(net, tmp_path / "export", target=["avx2", "neon"])
    compiler = "aarch64-linux-gnu-gcc", "-O2", "-static"
    folder = build_example(tmp_path / "export", tmp_path / "empty", *compiler)
    quietly(folder, "clang", "--target=aarch64-linux-gnu", "-fsyntax-only", "model.c")
    inputs = network().feeds(batch=2, length=19)
    got = run_example(folder, inputs, ["y"], "batch=2", "length=19", runner=["qemu-aarch64"])
    assert_right(net, inputs, got["y"])


def test_an_integer_keeps_no_sign_of_zero_on_neon(tmp_path):
    lines = "%x = input f32[5]", "%i = convert %x dtype=i16", "%y = convert %i dtype=f32"
    (tmp_path / "model.frit").write_text("\n".join(["frit 1", *lines, "output %y"]))
    frit.export(tmp_path / "model.frit", tmp_path / "export", target="neon")
    compiler = "aarch64-linux-gnu-gcc", "-O2", "-static"
    folder = build_example(tmp_path / "export", tmp_path / "empty", *compiler)
    got = run_example(folder, {"x": np.full(5, -0.5, np.float32)}, ["y"], runner=["qemu-aarch64"])
    assert got["y"] == np.zeros(5, np.float32).tobytes()


def test_a_cpp_host_links_two_exports_and_runs_one_in_real_time(net, tmp_path):
    limits = {"batch": 4, "length": 64}
    frit.export(net, tmp_path / "net", prefix="net", limits=limits)
    call("export", CLASSIFIER, "-o", tmp_path / "other", "--prefix", "other_")
    host = Path(__file__).with_name("export_host.cpp")
    quietly(tmp_path, "clang", "-O1", "-fno-exceptions", "-I.", "-c", host, "-o", "host.o")
    sources = "net/model.c", "other/model.c", "host.o"
    quietly(tmp_path, "gcc", "-O2", *sources, "-lm", "-pthread", "-Wl,-z,now", "-o", "host")
    inputs = network().feeds(batch=2, length=37)
    given = b"".join(array.tobytes() for array in inputs.values())
    done = subprocess.run(["./host"], cwd=tmp_path, input=given, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stdout == 3 * frit.load(net).run(inputs)["y"].tobytes()


# ---- Targets and compilers ----

MATH = """frit 1
%x = input f32[n,24]
%w = input f32[24,24]
%product = matmul %x, %w
%wave = sin %product
%gamma = lgamma %x
%y = add %wave, %gamma
output %y
"""


@pytest.fixture(scope="module")
def everywhere(tmp_path_factory):
    folder = tmp_path_factory.mktemp("everywhere")
    (folder / "math.frit").write_text(MATH)
    targets = "--target", "portable", "--target", "avx2,avx512"
    call("export", folder / "math.frit", "-o", folder, *targets)
    return folder


@on_x86
def test_the_code_picks_by_processor_and_system(everywhere, tmp_path):
    folder = build_example(everywhere, tmp_path / "empty", "gcc")  # with no flags at all
    random = np.random.default_rng(0)
    inputs = {"x": random.random((9, 24), np.float32), "w": random.random((24, 24), np.float32)}
    for processor, target in [
        ("Haswell", "avx2"),
        ("Haswell,-xsave", "portable"),
        ("Haswell,-fma", "portable"),
        ("Nehalem", "portable"),
    ]:
        runner = "qemu-x86_64", "-cpu", processor
        assert f"on {target}\n" in execute(folder, *runner, "./model", "--runs=2").stdout
        wanted = frit.load(everywhere / "math.frit", target=target).run(inputs)["y"]
        got = np.frombuffer(run_example(folder, inputs, ["y"], "n=9", runner=runner)["y"], "f4")
        np.testing.assert_allclose(got, wanted.ravel(), rtol=1e-6, atol=1e-6)  # libm picks too


@on_x86
def test_it_cross_compiles_for_windows(everywhere, tmp_path):
    build_example(everywhere, tmp_path / "empty", "x86_64-w64-mingw32-gcc", "-O2", "-fopenmp")

    # Debian has taken aligned moves out of its MinGW, so this gcc stands in for the others.
    quietly(everywhere, "gcc", "-O2", "-D_WIN64", "-c", "model.c", "-o", tmp_path / "gcc.o")
    code = execute(tmp_path, "objdump", "-d", "gcc.o").stdout
    assert "%zmm" in code and not re.search(r"vmov(ap|dqa)", code)


@pytest.mark.parametrize("processor", ["x86_64-linux-gnu", "thumbv7em-none-eabihf"])
def test_clang_builds_it_with_no_system_and_no_mutable_data(everywhere, tmp_path, processor):
    flags = f"--target={processor}", "-ffreestanding", "-fno-pic", "-O1", "-c"
    quietly(tmp_path, "clang", *flags, everywhere / "model.c")
    symbols = [line.split()[-2:] for line in execute(tmp_path, "nm", "model.o").stdout.splitlines()]
    assert all(kind in "TtRrU" for kind, _ in symbols)
    assert all(name.startswith("model_") for kind, name in symbols if kind in "TR")
    assert not any("alloc" in name or "atomic" in name for _, name in symbols)


@on_x86
@pytest.mark.parametrize(
    ("compiler", "complaint"),
    [
        ("gcc -ffast-math", "-ffast-math"),
        ("gcc -funsafe-math-optimizations", "-ffast-math"),
        ("clang -Ofast", "-ffast-math"),
        ("clang -ffinite-math-only", "-ffast-math"),
        ("gcc -mfpmath=387", "own precision"),
        ("aarch64-linux-gnu-gcc", "this code is for avx2"),
    ],
)
def test_builds_that_would_be_wrong_are_refused(tmp_path, compiler, complaint):
    frit.export(CLASSIFIER, tmp_path, target="avx2")
    words = *compiler.split(), "-E", "model.c", "-o", "model.i"
    assert complaint in execute(tmp_path, *words, status=1).stderr


@on_x86
@pytest.mark.parametrize("compiler", ["gcc -O3 -flto", "clang -O3"])
def test_the_source_turns_contraction_off(tmp_path, compiler):
    text = "frit 1\n%a = input f32[99]\n%b = input f32[99]\n%c = mul %a, %a\n%y = add %c, %b\n"
    (tmp_path / "model.frit").write_text(f"{text}output %y\n")
    frit.export(tmp_path / "model.frit", tmp_path, target="portable")
    folder = build_example(tmp_path, tmp_path / "empty", *compiler.split(), "-march=native")
    a, b = np.random.default_rng(0).random((2, 99), np.float32)
    assert run_example(folder, {"a": a, "b": b}, ["y"])["y"] == (a * a + b).tobytes()


# ---- Names ----


def test_names_stay_text(tmp_path):
    names = ["a/b", "a.b", "int", "class", "3d", "*/ x /*", 'q"\\', "??/", "größe", "图", "errno"]
    names += ["size_t", "%s@id@", "line\nbreak", "model_run", "\u202e"]
    tensor = onnx.helper.make_tensor_value_info
    nodes = [onnx.helper.make_node("Sum", names, ["total"], name="*/")]
    nodes += [onnx.helper.make_node("Gather", ["total", "for"], ["A.B"], name='"*/??/\n')]
    inputs = [tensor(name, onnx.TensorProto.FLOAT, ["n*/"]) for name in names]
    inputs += [tensor("for", onnx.TensorProto.INT64, [1])]
    graph = onnx.helper.make_graph(nodes, "", inputs, [tensor("A.B", onnx.TensorProto.FLOAT, [1])])
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 20)])
    frit.export(model.SerializeToString(), tmp_path / "export")
    header = (tmp_path / "export" / "model.h").read_text("ascii")
    members = "a_b a_b_2 int_ class_ input_3d x q input gr_e input_2 errno_ size_t_ s_id line_break"
    members = [*members.split(), "model_run", "input_3"]
    assert re.findall(r"const float \*(\w+);", header) == members
    folder = build_example(tmp_path / "export", tmp_path / "empty", "gcc", "-std=c11", "-Wpedantic")
    quietly(folder, "clang", "-x", "c++", "-fsyntax-only", "model.h")

    given = {name: np.float32([0, 2**i]) for i, name in enumerate(members)}
    got = run_example(folder, given | {"for_": np.int64([1])}, ["a_b_3"], "n=2")
    assert got["a_b_3"] == np.float32(2**16 - 1).tobytes()
    with pytest.raises(IndexError) as fault:
        frit.load(model.SerializeToString()).run(
            {name: np.float32([0]) for name in names} | {"for": np.int64([1])}
        )
    assert execute(folder, "./model", "for_=for_.raw", status=1).stderr == f"run: {fault.value}\n"
    assert "is unknown" in execute(folder, "./model", "m=2", status=1).stderr
    assert "these sizes need 4" in execute(folder, "./model", "q=q.raw", status=1).stderr


def test_complex_tensors_are_pairs_in_the_example_files(tmp_path):
    (tmp_path / "turn.frit").write_text(
        "frit 1\n%z = input c64[n,3]\n%w = input c64[3,2]\n%y = matmul %z, %w\n"
        "%size = abs %y\noutput %y\noutput %size"
    )
    call("export", tmp_path / "turn.frit", "-o", tmp_path / "out")
    folder = build_example(tmp_path / "out", tmp_path / "empty", "gcc", "-O1")
    numbers = np.random.default_rng(0).normal(size=42).astype(np.float32).view(np.complex64)
    z, w = numbers[:15].reshape(5, 3), numbers[15:].reshape(3, 2)
    got = run_example(folder, {"z": z, "w": w}, ["y", "size"], "n=5")
    np.testing.assert_allclose(np.frombuffer(got["y"], np.complex64), (z @ w).ravel(), rtol=1e-5)
    np.testing.assert_allclose(
        np.frombuffer(got["size"], np.float32), abs(z @ w).ravel(), rtol=1e-5
    )
