"""Names from a user's files stay text, wherever frit writes them."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import call, refusal
from pages import read_page, words_drawn

# Each name, and how a person is shown it.
NAMES = {
    b'"];x[label="\'': '"];x[label="\'',
    b"<script>alert(1)</script>": "<script>alert(1)</script>",
    b"</pre></title>--> &amp; ]]>": "</pre></title>--> &amp; ]]>",
    b"*/ boom(); /* ??/": "*/ boom(); /* ??/",
    b"\\N\\l{%s|%n}\\": "\\N\\l{%s|%n}\\",
    b"one\ntwo\r\x1b[2J": "one\\x0atwo\\x0d\\x1b[2J",
    b"../../up": "../../up",
    b"\xff\xc0\xaf\xed\xa0\x80\xe2\x82": "\\xff\\xc0\\xaf\\xed\\xa0\\x80\\xe2\\x82",
    "größe 图 😀\x9b\uffff".encode(): "größe 图 😀\\xc2\\x9b\\xef\\xbf\\xbf",
}
FILE = os.fsdecode(b'<img src=x onerror="boom()">*\n\xfe.frit')
FILE_SHOWN = '<img src=x onerror="boom()">*\\x0a\\xfe.frit'


def quoted(name):
    return '"' + "".join(f"\\x{byte:02x}" for byte in name) + '"'


def in_json(name):
    return name.decode(errors="backslashreplace")


def write_model(names):
    """Each name is that of an input, of its extent and of an output."""
    lines = ["frit 1"]
    for i, name in enumerate(map(quoted, names)):
        lines += [f"%x{i} = input {name} f32[{name}]", f"%y{i} = neg %x{i}"]
        lines += [f"output {name} = %y{i}"]
    Path(FILE).write_text("\n".join(lines))


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    (tmp_path / "a" / "b").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "a" / "b")
    write_model(NAMES)


def output_of(*words):
    """Reading it fails unless it is UTF-8."""
    with open("stdout", "wb") as file:
        call(*words, stdout=file, errors="replace")
    return Path("stdout").read_text(encoding="utf-8")


def test_in_json():
    names = list(map(in_json, NAMES))
    described = json.loads(output_of("show", FILE, "--json"))
    assert [port["name"] for port in described["inputs"]] == described["symbols"] == names
    for command in "run", "check":
        results = json.loads(output_of(command, FILE, "--random", "--json"))["results"]
        assert [result["name"] for result in results] == names


def test_in_the_names_of_files(tmp_path):
    call("run", FILE, "--random", "-o", "out", errors="replace")
    written = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != FILE]
    assert [path.parent for path in written] == [Path.cwd() / "out"] * len(NAMES)
    assert all(np.load(path).shape == (1,) and path.name[0] != "." for path in written)


@pytest.mark.parametrize("stage", ["graph", "plan"])
def test_in_drawings(stage):
    words = words_drawn(output_of("show", FILE, "--dot", "--stage", stage))
    assert [words.count(shown) for shown in NAMES.values()] == [2] * len(NAMES)


def test_in_profiles():
    write_model([b" ".join(NAMES)])
    [step] = json.loads(output_of("profile", FILE, "--runs=1", "--json", "--html=p.html"))["steps"]
    assert step["ops"] == [{"name": "neg", "origin": f"{FILE_SHOWN}:3"}]
    page, name = read_page(Path("p.html")), " ".join(NAMES.values())
    assert [element.text for element in page.all("bdi")] == [name, name, f"{FILE_SHOWN}:3"]
    assert not page.all("script") and not page.all("img")


@pytest.mark.parametrize("device", ["cpu", "cuda", "opencl"])
def test_generated_code_has_none_of_them(device):
    """Names may change the order of operands, and nothing else."""
    words = ["show", FILE, "--stage=source", "--device", device]
    source = output_of(*words)
    write_model(b"x%d" % i for i in range(len(NAMES)))
    assert set(re.findall(r"\w+|.", source)) == set(re.findall(r"\w+|.", output_of(*words)))


def test_messages_hold_no_controls_but_their_own_line_ends():
    message = refusal("run", FILE, "\x1b[2J\r=x.npy", errors="replace")
    assert "no input '\\x1b[2J\\x0d'" in message and "\x1b" not in message


def test_in_exported_c():
    call("export", FILE, "-o", "out")
    assert all(
        Path("out", name).read_bytes().isascii() for name in ("model.c", "model.h", "main.c")
    )
    build = ["gcc", "-std=c11", "-Wall", "-Werror", "model.c", "main.c", "-lm", "-o", "model"]
    subprocess.run(build, cwd="out", check=True)
    subprocess.run(["./model"], cwd="out", check=True, stdout=subprocess.DEVNULL)
