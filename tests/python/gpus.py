"""The GPUs that tests run on: the one that --gpu names; or else OpenCL, and an emulated CUDA."""

import ctypes
import functools
import subprocess
from pathlib import Path

EMULATE = Path(__file__).parents[1] / "gpu" / "emulate.sh"


@functools.cache
def emulate(base):
    """Builds and loads the stand-ins, which frit then finds in the place of NVIDIA's libraries."""
    folder = base / "emulated"
    subprocess.run([EMULATE, folder], check=True)
    return folder, [ctypes.CDLL(folder / name) for name in ("libcuda.so.1", "libnvrtc.so.13")]


class Emulator:
    """Its attributes are the counters and switches of the stand-ins."""

    def __init__(self, base):
        folder, (driver, compiler) = emulate(base)
        vars(self).update(folder=folder, driver=driver, compiler=compiler)

    def variable(self, name):
        library = self.compiler if name == "compilations" else self.driver
        kind = ctypes.c_void_p if name == "last_stream" else ctypes.c_int
        return kind.in_dll(library, f"emulated_{name}")

    def __getattr__(self, name):
        return self.variable(name).value

    def __setattr__(self, name, value):
        self.variable(name).value = value
