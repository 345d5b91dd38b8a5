"""What `frit export` refuses, and how it treats the folder."""

import os
import resource
from pathlib import Path

import pytest
from command import call, refusal
from exports import execute

CLASSIFIER = Path(__file__).parents[2] / "examples" / "classifier.frit"


@pytest.mark.parametrize("prefix", ["", "9lives", "a-b", "a */", "frit", "FRIT_x", "p" * 65])
def test_a_prefix_must_be_able_to_start_names(tmp_path, prefix):
    assert "prefix" in refusal("export", CLASSIFIER, "-o", tmp_path, "--prefix", prefix, status=2)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('print %x message="x"', "model.frit:3: print: exported code prints nothing"),
        ("%z = external %x name=solve types=[i64[]]\nsink %z", 'the external op "solve"'),
        ("read_extent %x value=count", "--limit count=SIZE"),
        ('read_extent %x value=count\nrequire count <= 16777216 "f32"', "--limit count=SIZE"),
    ],
)
def test_what_needs_a_host_is_refused(tmp_path, line, complaint):
    (tmp_path / "model.frit").write_text(f"frit 1\n%x = input i64[]\n{line}\noutput y = %x\n")
    assert complaint in refusal("export", tmp_path / "model.frit", "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


# ---- The folder ----


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_edited_files_are_kept(tmp_path):
    call("export", CLASSIFIER, "-o", tmp_path)
    with open(tmp_path / "main.c", "a") as example:
        example.write("/* mine */\n")
    source = tmp_path / "model.c"
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))  # which is no edit
    assert (
        "main.c: yours" in call("export", CLASSIFIER, "-o", tmp_path, "--shape", "batch=1").stdout
    )
    assert (tmp_path / "main.c").read_text().endswith("/* mine */\n")
    assert b"\r" not in source.read_bytes()

    for name in "model.c", "model.h", "model.weights":
        original = (tmp_path / name).read_bytes()
        (tmp_path / name).write_bytes(original.replace(b"int", b"long").replace(b"stamp", b"mark"))
        before = contents(tmp_path)
        assert f"{name} has been edited" in refusal("export", CLASSIFIER, "-o", tmp_path)
        assert contents(tmp_path) == before
        (tmp_path / name).write_bytes(original)


def test_a_failed_export_leaves_the_old_one_whole(tmp_path):
    call("export", CLASSIFIER, "-o", tmp_path, "--shape", "batch=1")
    before = contents(tmp_path)

    def limit_files():  # model.c, which is written last, is larger
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    message = refusal("export", CLASSIFIER, "-o", tmp_path, preexec_fn=limit_files)
    assert "model.c: File too large" in message
    broken = os.environ | {"CC": "false"}
    assert "C compiler" in refusal("export", CLASSIFIER, "-o", tmp_path, "--shared", env=broken)
    assert contents(tmp_path) == before

    call("export", CLASSIFIER, "-o", tmp_path)
    (tmp_path / "model.h").write_bytes(before["model.h"])
    mixed = execute(tmp_path, "gcc", "-E", "model.c", "-o", "model.i", status=1)
    assert "different exports" in mixed.stderr
