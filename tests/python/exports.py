"""Builds exports as their users would, and calls model.h through ctypes."""

import ctypes
import shutil
import subprocess
from ctypes import c_char, c_char_p, c_int, c_int64, c_size_t, c_void_p

import numpy as np

OK, ARGUMENT, PROCESSOR, WEIGHTS, MEMORY, SIZES, FAULT = range(7)
FILES = ["main.c", "model.c", "model.h", "model.weights"]


def execute(folder, *words, status=0):
    done = subprocess.run(
        list(map(str, words)), cwd=folder, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == status, done.stderr
    return done


def quietly(folder, *words):
    """Runs a compiler, which must have nothing to say."""
    done = execute(folder, *words, "-Wall", "-Wextra")
    assert done.stderr == done.stdout == "", done.stderr


def build_example(export, folder, *compiler):
    """In a folder that has the four files and nothing else."""
    folder.mkdir()
    for name in FILES:
        shutil.copy(export / name, folder)
    quietly(folder, *compiler, "model.c", "main.c", "-lm", "-o", "model")
    return folder


def run_example(folder, inputs, outputs, *words, runner=()):
    """Gives the bytes of each output that is named."""
    for name, array in inputs.items():
        array.tofile(folder / f"{name}.raw")
    files = [f"{name}={name}.raw" for name in [*inputs, *outputs]]
    execute(folder, *runner, "./model", *words, *files)
    return {name: (folder / f"{name}.raw").read_bytes() for name in outputs}


def aligned(count):
    """Bytes that are aligned to 64, and are not zeros."""
    spare = np.full(count + 64, 0xA5, np.uint8)
    return spare[-spare.ctypes.data % 64 :][:count]


def holding(data):
    array = aligned(len(data))
    array[:] = np.frombuffer(data, np.uint8)
    return array


class Context(ctypes.Structure):
    _fields_ = (
        ("workspace", c_void_p),
        ("workspace_bytes", c_size_t),
        ("prepared", c_void_p),
        ("prepared_bytes", c_size_t),
        ("threads", c_int),
        ("pool", c_void_p),
        ("pool_data", c_void_p),
        ("target", c_char_p),
        ("message", c_char * 512),
        ("reserved", c_int64),
    )


def address(array):
    return c_void_p(None if array is None else array.ctypes.data)


def pointers(arrays):
    return (c_void_p * (len(arrays) + 1))(*map(address, arrays))


class Model:
    """A context of an export that has a model.so. Sizes and tensors are in the header's order."""

    def __init__(self, folder, largest=()):
        self.code = ctypes.CDLL(str(folder / "model.so"))
        self.code.model_workspace_bytes.restype = c_size_t
        self.code.model_run_workspace_bytes.restype = c_size_t
        self.weights = (folder / "model.weights").read_bytes()
        header = (folder / "model.h").read_text()
        self.prepared = aligned(int(header.split("define MODEL_PREPARED_BYTES ")[1].split("u")[0]))
        self.context = Context()
        self.use(aligned(self.code.model_workspace_bytes(address(np.int64(largest)), 1)))
        assert self.prepare(holding(self.weights)) == OK, self.message

    @property
    def message(self):
        return self.context.message.decode()

    def use(self, workspace):
        self.workspace = workspace
        self.context.workspace, self.context.workspace_bytes = address(workspace), workspace.size

    def prepare(self, weights, prepared=None):
        prepared = self.prepared if prepared is None else prepared
        given = address(weights), c_size_t(weights.size), address(prepared), c_size_t(prepared.size)
        return self.code.model_prepare(ctypes.byref(self.context), *given)

    def run(self, sizes, inputs, outputs):
        self.sizes = np.array(sizes, np.int64)
        given = address(self.sizes), pointers(inputs), pointers(outputs)
        return self.code.model_run(ctypes.byref(self.context), *given)
