"""The commands and snippets of the README and docs/, run in the scenes of tests/manual."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import library
import numpy as np
import onnx
import pytest
from command import COMMAND
from onnx import TensorProto, helper

sys.path.insert(0, str(Path(__file__).parents[1] / "manual"))
from manual import HERE, PAGES, ROOT, blocks_of, run_python, scenes

NOT_RUN = 14  # blocks that are marked so


def save_model(path, node, source, result):
    ports = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)]
        for name, shape in (source, result)
    ]
    graph = helper.make_graph([node], "", *ports)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A folder with the files that the manual speaks of, and frit as if it were installed."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    brightest = helper.make_node("ReduceMax", ["pixels"], ["logits"], axes=[2, 3], keepdims=0)
    for path, batch in ("model.onnx", "batch"), ("one_picture.onnx", 1):
        save_model(path, brightest, ("pixels", [batch, 3, 224, 224]), ("logits", [batch, 3]))
    save_model("rows.onnx", helper.make_node("Neg", ["x"], ["y"]), ("x", [1, 768]), ("y", [1, 768]))
    np.save("cat.npy", np.float32([1, 2, 3]).repeat(224 * 224).reshape(1, 3, 224, 224))

    folder = library.PATH.parent
    Path("frit.pc").write_text(
        f"Name: frit\nDescription:\nVersion: 0\nCflags: -I{ROOT}/include\n"
        f"Libs: -L{folder} -Wl,-rpath,{folder} -lfrit\n"
    )
    os.symlink(COMMAND, "frit")
    monkeypatch.setenv("PKG_CONFIG_PATH", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")


def run_shell(script):
    subprocess.run(["bash", "-c", script], check=True, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize("scene", scenes("shell"), ids=str)
def test_commands(scene, desk):
    run_shell(scene.source)


@pytest.mark.parametrize("scene", scenes("c"), ids=str)
def test_c(scene, desk):
    Path("scene.c").write_text(scene.source)
    flags = "-Werror -Wall -Wno-unused $(pkg-config --cflags --libs frit) -lm"
    run_shell(f"cc scene.c {flags} && ./a.out")


@pytest.mark.parametrize("scene", scenes("python") + scenes("text"), ids=str)
def test_python_and_the_text_form(scene, desk):
    run_python(scene)


@pytest.mark.parametrize("scene", scenes("cuda"), ids=str)
def test_python_on_emulated_cuda(scene, desk, emulator):
    run_python(scene)


def test_every_block_is_run_or_says_why_not():
    """tests/torch runs the scenes that need PyTorch."""
    every_scene = [scene for path in HERE.glob("*.scenes") for scene in scenes(path.stem)]
    run = {block.place for scene in every_scene for block in scene.blocks}
    blocks = [block for page in PAGES for block in blocks_of(page)]
    excused = {block.place for block in blocks if block.reason}
    assert {block.place for block in blocks} - excused == run
    assert len(excused) == NOT_RUN, sorted(excused)


def anchors_of(path):
    titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    path = ROOT / page
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = path.parent / file if file else path
        assert target.exists() and (not anchor or anchor in anchors_of(target)), (file, anchor)
    assert page == "README.md" or f"]({page})" in (ROOT / "README.md").read_text(encoding="utf-8")
