"""The snippets of the README and docs/ that need PyTorch."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "manual"))
from manual import run_python, scenes


@pytest.mark.parametrize("scene", scenes("torch"), ids=str)
def test_python(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_python(scene)
