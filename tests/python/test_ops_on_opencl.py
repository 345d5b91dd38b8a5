"""The CPU's tests of ops, with OpenCL in its place. `make test-gpu GPU=opencl` runs them all."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

QUICK = ["arranging", "effects"]
MORE = ["control", "dtypes", "groups", "halves", "indexing", "layers", "narrow_weights"]
MORE += ["pointwise", "products", "quantize", "random", "selections"]


@pytest.mark.parametrize("subject", QUICK + MORE * bool(os.environ.get("FRIT_TEST_FULL")))
def test_they_pass(tmp_path, subject):
    options = ["--gpu=opencl", "-k", "not reference", f"--basetemp={tmp_path / 'inner'}"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-pno:cacheprovider", *options, f"test_{subject}.py"],
        cwd=Path(__file__).parent,
        env=os.environ | {"FRIT_TEST_FULL": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert " skipped" not in done.stdout, done.stdout
