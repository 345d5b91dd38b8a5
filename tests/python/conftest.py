import hashlib
import os
import shlex
import shutil
from pathlib import Path

import pytest
from gpus import Emulator

import frit


def pytest_addoption(parser):
    parser.addoption("--gpu", help="a device that takes the place of the cpu in frit.load()")
    parser.addoption("--keep-models", type=Path, help="a folder for the ONNX files that are loaded")


def pytest_configure(config):
    gpu, kept, load = config.getoption("gpu"), config.getoption("keep_models"), frit.load

    def load_as_asked(model, *, device="cpu", target="native", **options):
        if kept and str(model).endswith(".onnx") and Path(model).is_file():
            contents = Path(model).read_bytes()
            (kept / hashlib.sha1(contents).hexdigest()).write_bytes(contents)
        if gpu and (device, target) == ("cpu", "native"):
            device = gpu
        return load(model, device=device, target=target, **options)

    if gpu or kept:
        frit.load = load_as_asked


def pytest_generate_tests(metafunc):
    if "gpu" in metafunc.fixturenames:
        given = metafunc.config.getoption("gpu")
        metafunc.parametrize("gpu", [given] if given else ["opencl", "emulated"], indirect=True)


@pytest.fixture
def emulator(request, tmp_path_factory):
    if request.config.getoption("gpu"):
        pytest.skip("the emulated CUDA would take the place of the real one")
    return Emulator(tmp_path_factory.getbasetemp())


@pytest.fixture
def gpu(request):
    if request.param != "emulated":
        return request.param
    request.getfixturevalue("emulator")
    return "cuda"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache of compiled code."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("FRIT_CACHE_DIR", "POCL_CACHE_DIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def watch_compiler(tmp_path, monkeypatch):
    """Gives an empty cache, and a function that has a line of shell run before each compile."""
    compiler = os.environ.get("CC") or shutil.which("cc")

    def watch(line):
        script = tmp_path / "watched-cc"
        script.write_text(
            f'#!/bin/sh\n(cd {shlex.quote(str(tmp_path))} && {line}) && {compiler} "$@"\n'
        )
        script.chmod(0o700)
        monkeypatch.setenv("CC", str(script))
        monkeypatch.setenv("FRIT_CACHE_DIR", str(tmp_path / "empty-cache"))

    return watch


@pytest.fixture
def evaluator():
    """Tensors run on the reference device, which compiles nothing."""
    frit.configure(device="reference")
    yield
    frit.configure()
