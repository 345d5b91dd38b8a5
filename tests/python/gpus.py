"""The GPUs that tests run on: the one that --gpu names; or else OpenCL, and an emulated CUDA."""

import ctypes
import functools
import os
import subprocess
import sys
import tempfile
from ctypes.util import find_library
from pathlib import Path

import pytest

EMULATE = Path(__file__).parents[1] / "gpu" / "emulate.sh"
LIBRARIES = "libcuda.so.1", "libnvrtc.so.13", "libcublasLt.so.13", "libcudnn.so.9"


@functools.cache
def emulate(base):
    """Builds and loads the stand-ins, which frit then finds in the place of NVIDIA's libraries."""
    folder = base / "emulated"
    subprocess.run([EMULATE, folder], check=True)
    return folder, [ctypes.CDLL(folder / name) for name in LIBRARIES]


class Emulator:
    """Its attributes are the counters and switches of the stand-ins."""

    def __init__(self, base):
        folder, (driver, compiler, *_) = emulate(base)
        vars(self).update(folder=folder, driver=driver, compiler=compiler)

    def variable(self, name):
        library = self.compiler if name == "compilations" else self.driver
        kind = ctypes.c_void_p if name == "last_stream" else ctypes.c_int
        return kind.in_dll(library, f"emulated_{name}")

    def __getattr__(self, name):
        return self.variable(name).value

    def __setattr__(self, name, value):
        self.variable(name).value = value


BUILD_CUBINS = """
import ctypes, sys, frit
driver = ctypes.CDLL(sys.argv[1])
ctypes.c_int.in_dll(driver, "emulated_architecture").value = int(sys.argv[2])
for path in sys.argv[4:]:
    frit.load(path, device="cuda", strict=sys.argv[3] == "True")
"""


def with_nvrtc(test):
    """Runs a test for each `architecture`."""
    test = pytest.mark.skipif(not find_library("nvrtc"), reason="NVRTC is not installed")(test)
    return pytest.mark.parametrize("architecture", [80, 90])(test)


def build_cubins(emulator, architecture, paths, strict=False):
    """Loads programs in a process that has the emulated driver and NVIDIA's own compiler."""
    words = [emulator.folder / "libcuda.so.1", str(architecture), str(strict), *paths]
    with tempfile.TemporaryDirectory() as cache:
        places = os.environ | {"FRIT_CACHE_DIR": cache, "LD_LIBRARY_PATH": ""}
        subprocess.run([sys.executable, "-c", BUILD_CUBINS, *words], env=places, check=True)
        cubins = [path.read_bytes() for path in Path(cache).glob("*.bin")]
    assert len(cubins) == len(paths)
    assert all(f"sm_{architecture}".encode() in cubin for cubin in cubins)
