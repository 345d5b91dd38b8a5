"""However the command ends, it leaves no temporary files."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from command import COMMAND, call, refusal

EXAMPLE = Path(__file__).parents[2] / "examples" / "classifier.frit"
RUN = ["run", EXAMPLE, "--random", "--shape=batch=1"]


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def begin_held_run(watch_compiler, number, handler):
    """Returns once the compiler has started, which then waits until the fifo `go` is opened."""
    os.mkfifo("started"), os.mkfifo("go")
    watch_compiler("if test -p started; then echo > started; rm started; cat go; fi")
    process = subprocess.Popen(
        [COMMAND, *RUN],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, handler),
    )
    Path("started").read_text()
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_the_compiler_and_then_the_command(watch_compiler, temporary, number):
    process = begin_held_run(watch_compiler, number, signal.SIG_DFL)
    assert list(temporary.iterdir())
    process.send_signal(number)
    assert process.communicate(timeout=120) == (b"", b"") and process.returncode == -number
    assert not list(temporary.iterdir())


def test_an_ignored_signal_stays_so(watch_compiler):
    process = begin_held_run(watch_compiler, signal.SIGHUP, signal.SIG_IGN)
    process.send_signal(signal.SIGHUP)
    Path("go").write_text("")
    assert b"quarter" in process.communicate(timeout=120)[0] and process.returncode == 0


def test_a_signal_ends_a_command_that_is_waiting():
    words = [COMMAND, *RUN, "--shape=batch=10000", "--device=reference", "--json"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        process.stdout.read(1)  # the rest does not fit in the pipe
        process.terminate()
        assert process.wait(120) == -signal.SIGTERM


def test_a_closed_pipe_leaves_only_the_outputs():
    reading, writing = os.pipe()
    os.close(reading)
    call(*RUN, "--device=reference", "-o", "out", stdout=writing, status=-signal.SIGPIPE)
    os.close(writing)
    assert sorted(os.listdir("out")) == ["point.npy", "quarter.npy"]


def test_a_compiler_that_fails_during_a_profile_leaves_nothing(watch_compiler, temporary):
    watch_compiler('! grep -q frit_probe "$TMPDIR"/*.c')
    Path("m.frit").write_text("frit 1\n%x = input f32[3]\n%y = neg %x\noutput %y\n")
    assert "C compiler" in refusal("profile", "m.frit", "--runs=1")
    assert not list(temporary.iterdir())
