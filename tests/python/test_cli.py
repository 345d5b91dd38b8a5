import os
import re
import resource
from pathlib import Path

import numpy as np
import pytest
import small_models
from command import call, refusal
from onnx import helper
from small_models import assert_same

EXAMPLE = Path(__file__).parents[2] / "examples" / "classifier.frit"
REFERENCE = "--device=reference"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def dense(tmp_path):
    return small_models.dense(tmp_path)


def as_files(**arrays):
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)
    return [f"{name}={name}.npy" for name in arrays]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("", "a command is needed"),
        ("walk", "unknown command 'walk'"),
        ("run", "needs a MODEL"),
        ("run m --fast", "unknown option --fast"),
        ("run m --rand", "unknown option --rand; write --random in full"),
        ("run m --dev cpu", "unknown option --dev; write --device in full"),
        ("run m --dev=cpu", "unknown option --dev; write --device in full"),
        ("run m --st", "unknown option --st"),
        ("--vers", "unknown option --vers"),
        ("convert m", "convert needs -o FILE"),
        ("run m -xh", "unknown option -x"),
        ("run m --strict=1", "--strict takes no value"),
        ("run m --json -é", "unknown option -\\xc3"),
        ("show m --stage late", 'the choices are "graph", "decomposed"'),
        ("show m --stage source --dot", "cannot be drawn"),
        ("run m -o", "-o needs a value"),
        ("run m --output=", "the name of a folder"),
        ("run m x.npy", "NAME=FILE.npy"),
        ("run m --shape 8", "NAME=SIZE"),
        ("run m --shape n=-1", "whole number"),
        ("run m --shape n=2.5", "whole number"),
        ("run m --shape n=99999999999999999999", "too large"),
        ("run m --threads many", "whole number"),
        ("run m --threads 1025", "from 1 to 1024"),
        ("run m --device abacus", "reference"),
        ("run m --target z80", "avx2"),
        ("run m --disable all", "vectorize"),
        ("run m --stage plan", "run does not take --stage"),
        ("check m --tolerance nan", "--tolerance needs a number"),
        ("show m x=x.npy", "show does not take 'x=x.npy'"),
        ("ops --from jax", "--from needs thunder, tenferro"),
        ("show m --json --dot", "takes no other option"),
        ("export m -o d --json", "export does not take --json"),
        ("profile m --html=", "the name of a file"),
        ("help walk", "unknown command 'walk'"),
        ("ops more", "ops does not take 'more'"),
    ],
)
def test_a_wrong_command_line_exits_with_2(line, reason):
    assert reason in refusal(*line.split(), status=2)


@pytest.mark.parametrize(
    "options", [[], [REFERENCE], ["--strict", "--threads=2", "--target=portable", "--disable=join"]]
)
def test_run_writes_every_output(dense, options):
    inputs = small_models.dense_inputs(5)
    done = call("run", dense, *as_files(**inputs), "-o", "new/folder/", *options)
    assert (
        done.stdout == "y: f32[5,4] -> new/folder/y.npy\nminus: f32[5,3] -> new/folder/minus.npy\n"
    )
    assert sorted(os.listdir("new/folder")) == ["minus.npy", "y.npy"]
    for name, expected in small_models.dense_outputs(**inputs).items():
        assert_same(np.load(f"new/folder/{name}.npy"), expected)


@pytest.mark.parametrize(
    ("array", "summary"),
    [
        (np.array(-0.25, "f4"), "f32[]\n  -0.25"),
        (np.zeros((0, 2)), "f64[0,2]"),
        (np.array([True, False]), "bool[2]\n  true false"),
        (np.array([2**64 - 1], "u8"), "u64[1]\n  18446744073709551615"),
        (
            np.array([np.nan, *range(1, 10)]),
            "f64[10]\n  nan 1 2 3 4 5 6 7 ...\n  min 1, max 9, mean 5, 1 NaN",
        ),
    ],
)
def test_run_summarizes(tmp_path, array, summary):
    model = small_models.identity(tmp_path, array.dtype, array.shape)
    assert call("run", model, *as_files(x=array), REFERENCE).stdout == f"y: {summary}\n"


def test_threads_replaces_the_variable(dense, monkeypatch):
    monkeypatch.setenv("FRIT_THREADS", "many")
    assert "FRIT_THREADS" in refusal("run", dense, "--random", "--shape=batch=1")
    call("run", dense, "--random", "--threads=1")


def test_random_inputs_take_their_sizes_from_files_then_from_shape_then_1(dense):
    given = as_files(x=np.zeros((6, 3), "f4"))
    for arguments, batch in [(given, 6), (["--shape", "batch=7"], 7), ([], 1)]:
        done = call("run", dense, "--random", REFERENCE, *arguments)
        assert f"y: f32[{batch},4]" in done.stdout
        assert ("batch=1" in done.stderr) == (not arguments)


@pytest.mark.parametrize(("extent", "size"), [("n+m", 5), ("n*m", 6), ("max(n,m)", 3)])
def test_a_size_is_not_taken_from_an_extent_that_only_depends_on_it(extent, size):
    types = {"both": extent, "x": "n", "y": "m", "made_up": "n"}
    lines = [f"%{name} = input f32[{each}]" for name, each in types.items()]
    Path("m.frit").write_text("\n".join(["frit 1", *lines, "output %made_up"]))
    given = as_files(both=np.ones(size, "f4"), x=np.ones(2, "f4"), y=np.ones(3, "f4"))
    assert "made_up: f32[2]" in call("run", "m.frit", *given, "--random", REFERENCE).stdout


def test_options_come_anywhere_whatever_the_environment(monkeypatch):
    monkeypatch.setenv("POSIXLY_CORRECT", "1")
    assert "f32[3,4]" in call("run", EXAMPLE, "--random", "--shape=batch=3", REFERENCE).stdout


def test_an_input_needs_a_file():
    assert "'points' needs the name of a file" in refusal("run", EXAMPLE, "points=", status=2)


@pytest.mark.parametrize("dtype", small_models.DTYPES)
def test_random_inputs_are_small_varied_and_repeatable(tmp_path, dtype):
    for folder in "ab":
        call(
            "run", small_models.identity(tmp_path, dtype, [99]), "--random", REFERENCE, "-o", folder
        )
    assert contents("a") == contents("b")
    values = np.load("a/y.npy").astype(float)
    assert -1 <= values.min() < 0.5 < values.max() <= 1


def test_names_and_paths_may_hold_equals_signs(tmp_path):
    np.save("c=d.npy", np.int32(4))
    model = small_models.identity(tmp_path, "i4", [], name="a=b", output="\x1b[2J")
    assert call("run", model, "a=b=c=d.npy", REFERENCE).stdout == "\\x1b[2J: i32[]\n  4\n"


def test_output_names_become_distinct_files_inside_the_folder(tmp_path):
    files = {
        "a/b": "a_b-2",
        "a_b": "a_b",
        "a\nb": "a_b-3",
        "../up": "_._up",
        "/etc/y": "_etc_y",
        "-rf": "_rf",
        "logits:0 é": "logits:0 é",
        "x" + "é" * 300: "x" + "é" * 99,
    }
    nodes = [helper.make_node("Constant", [], [name], value_int=i) for i, name in enumerate(files)]
    model = small_models.save(tmp_path / "m.onnx", nodes, {}, dict.fromkeys(files, ("i8", [])))
    call("run", model, REFERENCE, "-o", "out")
    assert sorted(os.listdir()) == ["m.onnx", "out"]
    written = {path.stem: int(np.load(path)) for path in Path("out").iterdir()}
    assert written == {stem: i for i, stem in enumerate(files.values())}


def test_a_failed_write_keeps_every_old_file(tmp_path):
    nodes = [helper.make_node("Neg", [name], [name.upper()]) for name in ("small", "large")]
    inputs = {"small": ("f4", [2]), "large": ("f4", [9999])}
    outputs = {name.upper(): kind for name, kind in inputs.items()}
    model = small_models.save(tmp_path / "m.onnx", nodes, inputs, outputs)
    Path("out").mkdir()
    for name in outputs:
        Path(f"out/{name}.npy").write_text("old")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    message = refusal("run", model, "--random", REFERENCE, "-o", "out", preexec_fn=limit_files)
    assert "LARGE.npy: File too large" in message
    assert contents("out") == {"SMALL.npy": b"old", "LARGE.npy": b"old"}


def test_things_in_the_way_of_outputs(dense):
    run = ["run", dense, "--random", "--shape=batch=2", REFERENCE, "-o"]
    assert "Not a directory" in refusal(*run, dense)
    Path("out/minus.npy").mkdir(parents=True)
    Path("out/y.npy").write_text("old")
    assert "out/minus.npy: Is a directory" in refusal(*run, "out")
    assert Path("out/y.npy").read_text() == "old"


def test_a_link_in_the_folder_is_replaced_and_not_followed(dense):
    Path("precious").write_text("old")
    Path("out").mkdir()
    Path("out/y.npy").symlink_to("../precious")
    call("run", dense, "--random", REFERENCE, "-o", "out")
    assert Path("precious").read_text() == "old" and np.load("out/y.npy").shape == (1, 4)


def test_a_full_standard_output_is_a_failure():
    with open("/dev/full", "w") as full:
        assert "cannot write to standard output" in refusal("ops", stdout=full)


def test_wrong_inputs_are_named(dense):
    good = as_files(**small_models.dense_inputs(2))
    assert re.search(r"no input 'z'.*\n  x: f32\[batch,3]", refusal("run", dense, "z=x.npy"))
    assert re.search(r"--random.*:\n  shift: f32\[batch,4]\n", refusal("run", dense, good[0]))
    assert "'x' is given twice" in refusal("run", dense, *good, good[0], status=2)
    assert "gone.npy: No such file" in refusal("run", dense, "x=gone.npy")
    assert "rows" in refusal("run", dense, *good, "--shape=rows=2")
    for array, cause in [(np.zeros((2, 3)), "f64"), (np.zeros((2, 5), "f4"), "[2,5]")]:
        assert cause in refusal("run", dense, *as_files(x=array), good[1])
    assert "batch" in refusal("run", dense, *as_files(x=np.zeros((3, 3), "f4")), good[1])


def test_bad_models_are_named(tmp_path, dense):
    Path("cut.onnx").write_bytes(dense.read_bytes()[:100])
    Path("notes.onnx").write_text("These are not the tensors you are looking for.\n")
    for name in ["gone.onnx", "cut.onnx", "notes.onnx", str(tmp_path)]:
        assert name in refusal("run", name, "--random")
    message = refusal("show", small_models.unsupported(tmp_path))
    assert "Conjure" in message and "Banish" in message


def test_an_index_out_of_range_names_its_node_and_writes_nothing(tmp_path):
    ids = as_files(ids=np.array([0, 77]))
    message = refusal("run", small_models.lookup(tmp_path), *ids, "-o", "out")
    assert "77" in message and "the_lookup" in message and not Path("out").exists()


def test_without_a_compiler_the_reference_and_show_still_work(dense, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setenv("FRIT_CACHE_DIR", str(tmp_path / "cache"))
    assert "no-such-compiler" in refusal("run", dense, "--random")
    assert "y: f32[1,4]" in call("run", dense, "--random", REFERENCE).stdout
    assert "frit_entry_run" in call("show", dense, "--stage=source", "--target=neon").stdout


def test_every_stage_is_shown():
    stages = ["graph", "decomposed", "simplified", "plan", "kernels", "source"]
    texts = {stage: call("show", EXAMPLE, "--stage", stage).stdout for stage in stages}
    assert all(text.endswith("\n") for text in texts.values())
    assert len({texts[stage] for stage in ("graph", "plan", "kernels", "source")}) == 4
    assert call("show", EXAMPLE).stdout == texts["graph"]


def test_what_show_prints_runs_alike():
    Path("again.frit").write_text(call("show", EXAMPLE).stdout)
    first, second = (call("run", m, "--random", REFERENCE).stdout for m in (EXAMPLE, "again.frit"))
    assert first == second != ""


def test_check_reports_each_output(dense):
    report = call("check", dense, "--shape", "batch=33").stdout.splitlines()
    assert len(report) == 2 and "y" in report[0] and "minus" in report[1]


def test_check_names_the_op_that_differs(tmp_path):
    """frit's erf is a polynomial, so it is not the C library's in every last bit."""
    node = helper.make_node("Erf", ["x"], ["y"], name="the_erf")
    model = small_models.save(
        tmp_path / "m.onnx", [node], {"x": ("f4", [9999])}, {"y": ("f4", [9999])}
    )
    call("check", model)
    assert "the_erf" in call("check", model, "--tolerance=0", status=1).stderr


def test_check_names_the_op_behind_a_written_input():
    Path("m.frit").write_text("frit 1\n%x = input f32[9999]\n%y = erf %x\nwrite %y, %x\n")
    done = call("check", "m.frit", "--tolerance=0", status=1)
    assert done.stdout.startswith("x: f32[9999] differs") and "erf at m.frit:3" in done.stderr


def test_ops_is_a_table():
    rows = [line.split("\t") for line in call("ops").stdout.splitlines()]
    assert all(len(row) == 6 and all(row) for row in rows)
    assert {"add", "dot", "softmax"} <= {row[0] for row in rows}


def test_the_example_finds_each_quarter():
    points = np.array([[1, 1], [-1, 2], [-0.5, -0.5], [3, -1], [0, 0]], "f4")
    call("run", EXAMPLE, *as_files(points=points), "-o", ".")
    quarter = np.load("quarter.npy")
    assert quarter[:4].argmax(axis=1).tolist() == [0, 1, 2, 3]
    scores = np.exp([8, 4, 0, 4])
    np.testing.assert_allclose(quarter[2], np.roll(scores, 2) / scores.sum(), rtol=1e-6)
    assert quarter[4].tolist() == [0.25] * 4
