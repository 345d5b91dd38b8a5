"""Times frit beside its peers on the same work, in one run, and checks its results.

    compare.py [GROUP_OR_WORKLOAD ...] [--peers ort,eager] [--at-least 1.0]
    compare.py models --threads 1    on one thread
    compare.py models --cc clang     with frit's generated code built by another compiler
    compare.py models --starts       cold and warm starts and peak memory, in place of calls
    compare.py models --torch        frit through torch.compile, in place of ONNX

The engines take turns, as harness.py describes. "first" is the time from a loaded
library to the first result, with empty compile caches.
Needs torch, transformers, onnx, onnxscript and onnxruntime; openvino if installed.
"""

import functools
import importlib.util
import os
import statistics
import sys
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from harness import (
    CACHE,
    Call,
    Entry,
    Pace,
    Scores,
    argument_parser,
    check,
    measure,
    measure_starts,
    processes,
    shift,
)

MIB = 1 << 20
TOLERANCE = 2e-4  # on |result - eager| / |eager|

# An engine is imported and given its inputs off the clock. It returns them, with a function that
# loads the work and returns its call.
Ready = tuple[Iterable[np.ndarray], Callable[[], Call]]


class Task(NamedTuple):
    name: str
    folder: Path
    threads: int
    compiler: str | None  # for frit
    through_torch: bool  # for frit

    @property
    def model(self) -> str:
        return str(self.folder / "model.onnx")

    def feeds(self) -> dict[str, np.ndarray]:
        return dict(np.load(self.folder / "inputs.npz"))


def workloads() -> Any:
    """Imported late, so that the processes of the ONNX engines never load PyTorch."""
    return importlib.import_module("workloads")


def build(name: str) -> tuple[Any, Any]:
    import torch

    torch.manual_seed(0)
    _, make = workloads().WORKLOADS[name]
    module, inputs = make()
    return module.eval(), inputs


def exported(name: str) -> Path:
    """The workload as an ONNX file with its inputs and eager results, made once."""
    import torch

    version = zlib.crc32(Path(workloads().__file__).read_bytes() + torch.__version__.encode())
    folder = CACHE / f"{name}-{version:08x}"
    if not (folder / "after.npz").exists():
        folder.mkdir(parents=True, exist_ok=True)
        module, inputs = build(name)
        feeds = {f"x{i}": x.numpy() for i, x in enumerate(inputs)}
        torch.onnx.export(
            module, inputs, folder / "model.onnx", input_names=[*feeds], verbose=False
        )
        np.savez(folder / "inputs.npz", **feeds)
        call = torch_call(module, inputs)
        np.savez(folder / "before.npz", *map(np.asarray, call()))
        shift(feeds.values())
        np.savez(folder / "after.npz", *map(np.asarray, call()))
    return folder


def torch_call(fn: Callable[..., Any], inputs: Sequence[Any]) -> Call:
    import torch

    def call() -> Sequence[Any]:
        with torch.no_grad():
            out = fn(*inputs)
        return out if isinstance(out, tuple) else (out,)

    return call


def ready_frit(task: Task) -> Ready:
    import frit

    if task.compiler:
        os.environ.update(CC=task.compiler)
    if task.through_torch:
        return ready_torch(task, backend="frit", options={"freeze": True})
    feeds = task.feeds()

    def start() -> Call:
        program = frit.load(task.model, threads=task.threads)
        return lambda: list(program.run(feeds).values())

    return feeds.values(), start


def ready_ort(task: Task) -> Ready:
    import onnxruntime

    feeds = task.feeds()

    def start() -> Call:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = task.threads
        session = onnxruntime.InferenceSession(task.model, options)
        return lambda: session.run(None, feeds)

    return feeds.values(), start


def ready_openvino(task: Task) -> Ready:
    import openvino

    feeds = task.feeds()

    def start() -> Call:
        exact = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": task.threads}
        request = openvino.Core().compile_model(task.model, "CPU", exact).create_infer_request()
        return lambda: list(request.infer(feeds, share_inputs=True, share_outputs=True).values())

    return feeds.values(), start


def ready_torch(task: Task, **compiling: Any) -> Ready:
    """Runs eagerly if there are no arguments for torch.compile."""
    import torch

    torch.set_num_threads(task.threads)
    module, inputs = build(task.name)

    def start() -> Call:
        return torch_call(torch.compile(module, **compiling) if compiling else module, inputs)

    return [x.numpy() for x in inputs], start


ENGINES: dict[str, Callable[[Task], Ready]] = {
    "frit": ready_frit,
    "ort": ready_ort,
    "openvino": ready_openvino,
    "inductor": lambda task: ready_torch(task, backend="inductor"),
    "eager": ready_torch,
}


def enter(task: Task, engine: str) -> Entry:
    os.environ.update(TORCHINDUCTOR_FREEZING="1")
    inputs, start = ENGINES[engine](task)

    def check_first(results: Sequence[Any]) -> None:
        check(results, np.load(task.folder / "before.npz").values(), TOLERANCE)
        if engine == "inductor" and not sys.modules["torch._inductor.cpu_vec_isa"].pick_vec_isa():
            raise RuntimeError("it emits scalar code; with conda's PyTorch, preload libsleef.so")

    def check_last(call: Call) -> None:
        shift(inputs)
        check(call(), np.load(task.folder / "after.npz").values(), TOLERANCE)

    return Entry(start, check_first, check_last)


def print_starts(task: Task, engines: Sequence[str], rounds: int) -> None:
    """A warm time is the median of the rounds. Memory is the peak of the whole process."""
    weights = sum(path.stat().st_size for path in task.folder.glob("model.onnx*"))
    print(f"{task.name}, {weights / MIB:.0f} MiB of model")
    for engine in engines:
        cold, *warm = measure_starts(engine, functools.partial(enter, task), rounds)
        seconds, memory = map(statistics.median, zip(*warm, strict=True))
        print(
            f"  {engine:10} cold {cold.seconds:7.3f} s {cold.memory / MIB:5.0f} MiB",
            f"| warm {seconds:7.3f} s {memory / MIB:5.0f} MiB",
            flush=True,
        )


def main() -> None:
    parser = argument_parser(__doc__, peers="ort,openvino,inductor,eager", rounds=7)
    parser.add_argument("--cc", help="the compiler of frit's generated code; $CC by default")
    parser.add_argument("--starts", action="store_true", help="time starts instead of calls")
    parser.add_argument("--torch", action="store_true", help="run frit through torch.compile")
    args = parser.parse_args()
    if "openvino" in args.peers and not importlib.util.find_spec("openvino"):
        print("openvino is not installed, and is left out")
        args.peers.remove("openvino")
    scores = Scores()
    for name, (group, _) in workloads().WORKLOADS.items():
        if not args.peers or (args.only and not {name, group} & set(args.only)):
            continue
        task = Task(name, exported(name), args.threads, args.cc, args.torch)
        try:
            if args.starts:
                print_starts(task, ["frit", *args.peers], args.rounds)
                continue
            with processes(["frit", *args.peers]) as pipes:
                scores.add(name, measure(pipes, functools.partial(enter, task), Pace(args.rounds)))
        except RuntimeError as failure:
            scores.add_failure(name, failure)
    if args.starts:
        sys.exit(bool(scores.failures))
    scores.conclude(args.at_least)


if __name__ == "__main__":
    main()
