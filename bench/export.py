"""Times exported C, built by `cc -O2 -fopenmp`, beside the same model in frit.

    export.py [WORKLOAD_OR_FOLDER ...] [--threads COUNT] [--cc COMPILER]

A folder holds model.onnx and inputs.npz. The two take turns in one process, must give the same
bits, and the figure is the median of the paired ratios.
"""

import argparse
import ctypes
import re
import statistics
import subprocess
import time
from ctypes import c_char, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
from compare import exported
from harness import CACHE
from sizes import seconds_of

import frit


class Context(ctypes.Structure):
    _fields_ = (
        ("workspace", c_void_p),
        ("workspace_bytes", c_size_t),
        ("prepared", c_void_p * 2),
        ("threads", c_int),
        ("pool_and_target", c_void_p * 3),
        ("message", c_char * 512),
        ("reserved", c_int64),
    )


def aligned(count: int) -> np.ndarray:
    spare = np.empty(count + 64, np.uint8)
    return spare[-spare.ctypes.data % 64 :][:count]


def build(model: Path, compiler: str) -> tuple[Path, ctypes.CDLL]:
    folder = CACHE / "exports" / model.parent.name
    frit.export(model, folder)
    library = folder / f"{Path(compiler).name}.so"
    if not library.exists() or library.stat().st_mtime < (folder / "model.c").stat().st_mtime:
        words = ["-O2", "-fopenmp", "-Wall", "-Wextra", "-fPIC", "-shared", "model.c", "-lm", "-o"]
        subprocess.run([compiler, *words, library], cwd=folder, check=True)
    return folder, ctypes.CDLL(str(library))


def compare(source: Path, compiler: str, threads: int, seconds: float) -> str:
    program = frit.load(source / "model.onnx", threads=threads)
    folder, code = build(source / "model.onnx", compiler)
    feeds = dict(np.load(source / "inputs.npz"))
    feeds = {info.name: np.ascontiguousarray(feeds[info.name]) for info in program.inputs}
    wanted = program.run(feeds)
    got = [np.empty_like(array) for array in wanted.values()]

    header = (folder / "model.h").read_text()
    shapes = (zip(info.shape, feeds[info.name].shape, strict=True) for info in program.inputs)
    given = dict(pair for shape in shapes for pair in shape)
    symbols = re.findall(r'int64_t \w+; /\* "(\w+)"', header)
    sizes = (c_int64 * (len(symbols) + 4))(*(given.get(name, 0) for name in symbols))
    code.model_workspace_bytes.restype = c_size_t
    workspace = aligned(code.model_workspace_bytes(sizes, threads))
    context = Context(workspace.ctypes.data, workspace.size, threads=threads)
    weights = np.memmap(folder / "model.weights", mode="r")
    prepared = aligned(int(re.findall(r"define MODEL_PREPARED_BYTES (\d+)", header)[0]))
    blocks = [part for a in (weights, prepared) for part in (a.ctypes, c_size_t(a.size))]
    ports = [(c_void_p * len(s))(*(a.ctypes.data for a in s)) for s in (feeds.values(), got)]

    def succeed(status: int) -> None:
        if status:
            raise RuntimeError(context.message.decode())

    def run() -> None:
        succeed(code.model_run(ctypes.byref(context), sizes, *ports))

    start = seconds_of(lambda: succeed(code.model_prepare(ctypes.byref(context), *blocks)))
    run()
    if any(a.tobytes() != b.tobytes() for a, b in zip(got, wanted.values(), strict=True)):
        raise RuntimeError("the export gives other bits")
    pairs: list[tuple[float, float]] = []
    until = time.perf_counter() + seconds
    while len(pairs) < 3 or time.perf_counter() < until:
        pairs.append((seconds_of(run), seconds_of(lambda: program.run(feeds, out=wanted))))
    alone, within = (1e3 * statistics.median(times) for times in zip(*pairs, strict=True))
    ratio = statistics.median(first / second for first, second in pairs)
    return (
        f"export {alone:7.2f} ms | frit {within:7.2f} ms | {ratio - 1:+.0%} | "
        f"preparing {1e3 * start:.0f} ms | weights {weights.size / 1e6:.0f} MB, "
        f"prepared {prepared.size / 1e6:.0f} MB, workspace {workspace.size / 1e6:.1f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("only", nargs="*", default=["minilm_16", "mobilenet_v2", "resnet50"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--cc", default="cc")
    parser.add_argument("--seconds", type=float, default=3, help="for each model")
    args = parser.parse_args()
    for name in args.only:
        source = Path(name).resolve() if Path(name).is_dir() else exported(name)
        print(
            f"{source.name:24} {compare(source, args.cc, args.threads, args.seconds)}", flush=True
        )


if __name__ == "__main__":
    main()
