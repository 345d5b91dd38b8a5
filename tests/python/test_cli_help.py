"""What the command tells people about itself: its help, its version and its progress."""

import fcntl
import os
import pty
import re
import select
import shutil
import subprocess
import termios
from pathlib import Path

import numpy as np
import pytest
from command import COMMAND, call, refusal
from onnx import TensorProto, helper, save

import frit

COMMANDS = ["run", "show", "check", "profile", "export", "convert", "ops", "cache"]
ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def options_in(text):
    return set(re.findall(r"^  (--[a-z0-9]+)", text, re.MULTILINE))


def test_the_overview_lists_the_commands():
    overview = call("--help").stdout
    assert re.findall(r"^  ([a-z]+)  +[A-Z]", overview, re.MULTILINE) == COMMANDS
    assert call("help").stdout == call("-h").stdout == overview
    assert call("--version").stdout == f"frit {frit.__version__}\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_help_has_the_options_that_it_takes(name):
    text = call(name, "--help").stdout
    assert text.startswith(f"Usage: frit {name} ") and max(map(len, text.splitlines())) <= 80
    assert call("help", name).stdout == call("-h", name).stdout == text
    for option in {"--strict", "--json", "--dot"} - options_in(text):
        assert f"{name} does not take {option}" in refusal(name, option, status=2)


def test_the_manual_has_every_option():
    listed = set().union(*(options_in(call(name, "-h").stdout) for name in COMMANDS))
    assert listed <= set(re.findall(r"--[a-z0-9]+", (ROOT / "docs" / "cli.md").read_text()))


@pytest.mark.parametrize("name", ["help", *COMMANDS])
def test_the_examples_run(name, tmp_path, monkeypatch):
    pixels, y = (
        helper.make_tensor_value_info(port, TensorProto.FLOAT, ["batch", 3])
        for port in ("pixels", "y")
    )
    graph = helper.make_graph([helper.make_node("Relu", ["pixels"], ["y"])], "", [pixels], [y])
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]), "model.onnx")
    np.save("cat.npy", np.ones((1, 3), "f4"))
    os.symlink(COMMAND, "frit")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    if name == "cache":
        monkeypatch.setenv("FRIT_CACHE_DIR", str(tmp_path / "cache"))
    examples = re.findall(r"^  (frit .*)", call(name, "--help").stdout, re.MULTILINE)
    assert examples
    subprocess.run(["bash", "-exo", "pipefail", "-c", "\n".join(examples)], check=True)


# ---- Progress ----


@pytest.fixture
def held_run(tmp_path, watch_compiler):
    """The words of a run whose compiler waits until there is a file named `go`."""
    watch_compiler("until test -e go; do sleep 0.05; done")
    shutil.copy(ROOT / "examples" / "classifier.frit", "m.frit")
    yield [COMMAND, "run", "m.frit", "--random", "--shape=batch=1"]
    (tmp_path / "go").touch()


def read_until(terminal, wanted):
    seen = b""
    while wanted not in seen:
        assert select.select([terminal], [], [], 120)[0], seen
        seen += os.read(terminal, 4096)
    return seen


def on_screen(written):
    """The lines that are left once carriage returns have had their effect."""
    for line in written.decode().split("\n"):
        shown = ""
        for piece in line.split("\r"):
            shown = piece + shown[len(piece) :]
        yield shown.rstrip()


def test_only_a_terminal_shows_progress_and_keeps_none_of_it(held_run):
    piped = subprocess.Popen(held_run, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        held_run,
        stdout=theirs,
        stderr=theirs,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0),
    ) as watched:
        try:
            written = read_until(ours, b"frit: compiling... ")
            written += read_until(ours, b"frit: compiling... ")
        finally:
            Path("go").touch()
        results, messages = piped.communicate()
        written += read_until(ours, results.splitlines()[-1].encode())
    os.close(ours), os.close(theirs)
    assert (watched.returncode, piped.returncode, messages) == (0, 0, "")
    assert [line for line in on_screen(written) if line] == results.splitlines()
