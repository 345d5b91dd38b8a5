"""One cache serves this processor and an older one, which QEMU plays."""

import platform
import shutil
import subprocess

import pytest
from command import COMMAND

# As with -march=native, what this compiler builds depends on where it runs.
COMPILER = """#!/bin/sh
printf x >> "$0.calls"
exec cc $OWN_FLAGS "$@"
"""


@pytest.mark.parametrize("target", ["native", "portable"])
def test_code_is_built_again_for_another_processor(tmp_path, monkeypatch, target):
    machine = platform.machine()
    older = {"x86_64": "Nehalem", "aarch64": "cortex-a53"}[machine]
    emulator = [shutil.which(f"qemu-{machine}"), "-cpu", older]
    compiler, model = tmp_path / "compiler", tmp_path / "m.frit"
    compiler.write_text(COMPILER)
    compiler.chmod(0o700)
    model.write_text("frit 1\n%x = input f32[64]\n%y = neg %x\noutput %y\n")
    monkeypatch.setenv("CC", str(compiler))
    monkeypatch.setenv("FRIT_CACHE_DIR", str(tmp_path / "cache"))

    def run(prefix, flags):
        monkeypatch.setenv("OWN_FLAGS", flags)
        words = [*prefix, COMMAND, "run", model, "--random", f"--target={target}"]
        return subprocess.run(words, check=True, capture_output=True).stdout

    here = run([], "-march=native")
    assert run(emulator, "") == here
    assert run(emulator, "") == run([], "-march=native") == here
    assert (tmp_path / "compiler.calls").read_text() == "xx"
