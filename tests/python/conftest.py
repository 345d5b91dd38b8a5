import os
import shlex
import shutil

import pytest

import frit


def pytest_addoption(parser):
    parser.addoption("--gpu", help="a device that takes the place of the cpu in frit.load()")


def pytest_configure(config):
    gpu, load = config.getoption("gpu"), frit.load

    def load_for_gpu(model, *, device="cpu", target="native", **options):
        is_plain = (device, target) == ("cpu", "native")
        return load(model, device=gpu if is_plain else device, target=target, **options)

    if gpu:
        frit.load = load_for_gpu


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache of compiled code."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FRIT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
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
