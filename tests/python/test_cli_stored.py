"""Stored programs, against the `safetensors` package in both directions."""

import json
import os
import resource
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors
import safetensors.numpy
import small_models
from command import call, refusal
from small_models import assert_same

import frit

PROGRAM = "frit 1\n%w = weight f32[2]\noutput %w\n"
METADATA = {"frit.version": "1", "frit.program": PROGRAM}
DATA = np.array([1, 2], "f4").tobytes()


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def entry(dtype="F32", shape=(2,), offsets=(0, 8)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def framed(header, data=DATA):
    return struct.pack("<Q", len(header)) + header + data


def contents(data=DATA, metadata=METADATA, **tensors):
    header = {"__metadata__": metadata, **(tensors or {"w": entry()})}
    return framed(json.dumps(header).encode(), data)


def changed(key, value):
    return contents(metadata={**METADATA, key: value})


def test_a_converted_model_runs_and_others_can_read_it(tmp_path):
    model = small_models.dense(tmp_path)
    assert not call("convert", model, "-o", "m.safetensors").stderr
    text = call("show", model).stdout
    assert call("show", "m.safetensors").stdout == text
    with safetensors.safe_open("m.safetensors", "numpy") as file:
        assert file.metadata() == {"frit.version": "1", "frit.program": text}
    inputs = small_models.dense_inputs(5)
    outputs = frit.load("m.safetensors").run(inputs)
    for name, expected in small_models.dense_outputs(**inputs).items():
        assert_same(outputs[name], expected)


def test_text_is_saved_without_weights():
    Path("m.safetensors").write_bytes(contents())
    assert "holds no weights" in call("convert", "m.safetensors", "-o", "m.frit").stderr
    assert Path("m.frit").read_text() == "frit 1\n%0 = weight w f32[2]\noutput w = %0\n"
    assert '"w" has no data to save' in refusal("convert", "m.frit", "-o", "n.safetensors")
    assert "must end in .safetensors" in refusal("convert", "m.frit", "-o", "m.onnx")


def test_tensors_go_from_the_package_to_frit_and_back():
    names = "bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64".split()  # noqa: SIM905
    tensors, lines = {}, ["frit 1"]
    for name, dtype in zip(names, small_models.DTYPES, strict=True):
        for shape in [], [0, 2], [3, 5], [64]:
            key = f"é/{name}{shape}"
            tensors[key] = small_models.varied(dtype, shape)
            lines += [f'%{len(lines)} = weight "{key}" {name}{shape}']
            lines += [f'output "{key}" = %{len(lines) - 1}']
    metadata = {**METADATA, "frit.program": "\n".join(lines), "format": "np"}
    safetensors.numpy.save_file(tensors, "theirs.safetensors", metadata)
    call("convert", "theirs.safetensors", "-o", "ours.safetensors")
    for found in (
        frit.load("theirs.safetensors", device="reference").run({}),
        frit.load("ours.safetensors").run({}),
        safetensors.numpy.load_file("ours.safetensors"),
    ):
        assert found.keys() == tensors.keys()
        for key, expected in tensors.items():
            assert_same(found[key], expected)


def test_short_floats_and_complex_numbers_keep_the_names_that_the_package_gives_them():
    kinds = {
        "f16": np.float16,
        "bf16": ml_dtypes.bfloat16,
        "f8e4m3": ml_dtypes.float8_e4m3fn,
        "f8e5m2": ml_dtypes.float8_e5m2,
        "c64": np.complex64,
    }
    tensors = {name: np.array([0.5, -3, 12], kind) for name, kind in kinds.items()}
    lines = [f"%{name} = weight {name}[3]\noutput %{name}\n" for name in kinds]
    metadata = {**METADATA, "frit.program": "".join(["frit 1\n", *lines])}
    safetensors.numpy.save_file(tensors, "theirs.safetensors", metadata)
    call("convert", "theirs.safetensors", "-o", "ours.safetensors")
    theirs, ours = (Path(f"{whose}.safetensors").read_bytes() for whose in ("theirs", "ours"))
    assert dict(safetensors.deserialize(ours)) == dict(safetensors.deserialize(theirs))


def test_a_packed_weight_is_a_vector_of_bytes():
    program = "frit 1\n%w = weight i4[3]\n%n = convert %w dtype=i32\noutput %n\n"
    metadata = {**METADATA, "frit.program": program, "frit.type.w": "i4[3]"}
    packed = np.array([0xF1, 0x07], "u1")
    safetensors.numpy.save_file({"w": packed}, "theirs.safetensors", metadata)
    call("convert", "theirs.safetensors", "-o", "ours.safetensors")
    assert_same(safetensors.numpy.load_file("ours.safetensors")["w"], packed)
    assert frit.load("ours.safetensors").run({})["n"].tolist() == [1, -1, 7]


@pytest.mark.parametrize("padding", range(4))
def test_misaligned_data_and_impure_bools_are_read(padding):
    program = PROGRAM + "%b = weight bool[2]\n%n = convert %b dtype=i32\noutput %n\n"
    metadata = {**METADATA, "frit.program": program, "pad": " " * padding}
    Path("m.safetensors").write_bytes(
        contents(DATA + b"\0\7", metadata, w=entry(), b=entry("BOOL", offsets=(8, 10)))
    )
    call("run", "m.safetensors", "--device=reference", "-o", ".")
    assert np.load("w.npy").tolist() == [1, 2] and np.load("n.npy").tolist() == [0, 1]


INVALID = {
    "the file is empty": b"",
    "cut short, damaged or of another kind": contents()[:5],
    "cut short: its header takes": contents()[:30],
    'cut short: tensor "w" ends at byte 8 of the data, which has 7': contents()[:-1],
    "a Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "a zip archive": b"PK\3\4" + bytes(40),
    "safetensors allows 100000000": b"\xff" * 8 + b"{}",
    "header is damaged at byte 5": framed(b'{"w":'),
    "a string is not UTF-8": framed(b'{"\xe9":1}'),
    "its brackets nest too deep": framed(b'{"w":' + b"[" * 100000),
    "its metadata is not a JSON object": contents(metadata=[]),
    '"epoch" in its metadata is not a string': changed("epoch", 3),
    "needs a dtype, a shape and two data_offsets": contents(w=entry(offsets=[0, 8, 8])),
    "is not a list": contents(w=entry(shape=2)),
    "is not a size": contents(w=entry(shape=[-2])),
    "more than 2^48 elements": contents(w=entry(shape=[2**62, 2**62])),
    'the dtype "Q3"': contents(w=entry("Q3")),
    "takes 12 bytes, but its offsets are 0 and 8": contents(w=entry(shape=[3])),
    "its offsets are -8 and 0": contents(w=entry(offsets=[-8, 0])),
    "overlaps another": contents(w=entry(), v=entry()),
    "has a gap before it": contents(DATA * 2, w=entry(offsets=[8, 16])),
    "1 bytes after its last tensor": contents() + b"\0",
}
NOT_A_PROGRAM = {
    'has the key "w" twice': framed(b'{"w":1,"w":1}'),
    'no program: its metadata lacks "frit.program"': safetensors.numpy.save({"w": np.ones(2)}),
    'lacks "frit.version"': contents(metadata={"frit.program": PROGRAM}),
    'version "2" of frit\'s stored form': contents(metadata={"frit.version": "2"}, w=entry("Q3")),
    "version 2 of the format": changed("frit.program", "frit 2\n"),
    "m.safetensors:2:8: %y is not defined": changed("frit.program", "frit 1\noutput %y\n"),
    'lacks the weight "w"': contents(v=entry()),
    '"w" is i32[2], not f32[2]': contents(w=entry("I32")),
    "has 8 bytes, but f32[3] takes 12": changed("frit.type.w", "f32[3]"),
    "more than 16 axes": contents(w=entry(shape=[2] + [1] * 16)),
}


@pytest.mark.parametrize("reason", [*INVALID, *NOT_A_PROGRAM])
def test_a_bad_file_is_refused_with_the_reason(reason):
    Path("m.safetensors").write_bytes({**INVALID, **NOT_A_PROGRAM}[reason])
    message = refusal("show", "m.safetensors")
    assert message.startswith("frit: m.safetensors:") and reason in message
    if reason in INVALID:
        with pytest.raises(safetensors.SafetensorError):
            safetensors.deserialize(INVALID[reason])


def test_a_file_under_the_wrong_name_is_recognized():
    Path("m.bin").write_bytes(contents())
    assert "must end in .safetensors" in refusal("show", "m.bin")


def test_a_failed_save_keeps_the_old_file():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    old = Path("m.safetensors")
    old.write_bytes(contents())
    assert "File too large" in refusal("convert", old, "-o", old, preexec_fn=limit_files)
    assert "No such file" in refusal("convert", old, "-o", "absent/m.frit")
    assert old.read_bytes() == contents() and os.listdir() == [old.name]
    os.mkfifo("pipe.frit")
    assert "not a regular file" in refusal("convert", old, "-o", "pipe.frit")


def test_saving_keeps_links_and_permissions():
    real, link = Path("real.safetensors"), Path("link.safetensors")
    real.write_bytes(contents())
    real.chmod(0o660)
    link.symlink_to(real)
    call("convert", link, "-o", link, umask=0o027)
    assert link.is_symlink() and real.read_bytes() != contents()
    assert real.stat().st_mode & 0o777 == 0o660
    call("convert", link, "-o", "new.frit", umask=0o027)
    assert Path("new.frit").stat().st_mode & 0o777 == 0o640


def test_saving_follows_links_to_a_file_that_is_not_there_yet():
    Path("old.safetensors").write_bytes(contents())
    Path("runs").mkdir()
    Path("latest.frit").symlink_to("runs/last.frit")
    Path("runs/last.frit").symlink_to("7.frit")
    call("convert", "old.safetensors", "-o", "latest.frit")
    assert Path("latest.frit").is_symlink() and Path("runs/last.frit").is_symlink()
    assert Path("runs/7.frit").read_text().startswith("frit 1")
    Path("loop.frit").symlink_to("loop.frit")
    assert "symbolic links" in refusal("convert", "old.safetensors", "-o", "loop.frit")
