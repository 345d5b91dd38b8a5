"""One row of gpu.py: a workload in one dtype, compiled by each engine, checked and then timed."""

import contextlib
import copy
import os
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import compare
import ml_dtypes
import numpy as np
import torch
import training
import workloads
from harness import Call, Pace, check, describe, median_time, relative_error
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

import frit

WARM_UP = 3  # calls before the one that is checked, by which a graph has been recorded
PROFILED_RUNS = 5
ROUNDING_MARGIN = 3  # a result in bfloat16 may be so many times as far from float32's as eager's

Function = Callable[..., Any]
Work = tuple[Function, Sequence[Tensor]]
Judge = Callable[[list[np.ndarray]], None]  # raises if the results are wrong


class Row(NamedTuple):
    name: str
    dtype: torch.dtype
    device: str  # frit's
    scale: int
    threads: int
    pace: Pace

    @property
    def torch_device(self) -> torch.device:
        return torch.device(self.device if self.device.startswith("cuda") else "cpu")

    def place(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        """Floats have the row's precision, in whichever dtype they are given."""
        x = x.to(self.dtype).to(dtype) if x.is_floating_point() else x
        return x.to(self.torch_device, copy=True)


class Result(NamedTuple):
    seconds: dict[str, float]  # of a call, by engine
    profile: frit.Profile


def to_numpy(x: Tensor) -> np.ndarray:
    x = x.detach().cpu()
    if x.dtype == torch.bfloat16:
        return x.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return x.numpy()


def from_numpy(x: np.ndarray) -> Tensor:
    if x.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(x.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(x)


class Traced:
    """A function as one frit.Program, which can be profiled. It runs on the host's memory."""

    def __init__(self, function: Function, inputs: Sequence[Tensor]) -> None:
        if not isinstance(function, torch.nn.Module):  # whose derivatives become plain ops
            function = make_fx(function, tracing_mode="fake")(*inputs)
        self.program = frit.trace(function, *inputs)
        self.names = [info.name for info in self.program.inputs]
        self.examples = inputs

    def arrays(self, inputs: Sequence[Tensor]) -> dict[str, np.ndarray]:
        return dict(zip(self.names, map(to_numpy, inputs), strict=True))

    def __call__(self, *inputs: Tensor) -> Any:
        arrays = self.arrays(inputs)
        results = tuple(map(from_numpy, self.program.run(arrays).values()))
        for name in self.program.written_inputs:
            inputs[self.names.index(name)].copy_(from_numpy(arrays[name]))
        return results if len(results) > 1 else results[0]

    def profile(self) -> frit.Profile:
        return self.program.profile(self.arrays(self.examples), runs=PROFILED_RUNS)


def copies(results: Sequence[Tensor]) -> list[np.ndarray]:
    return [y.detach().to("cpu", torch.float32, copy=True).numpy() for y in results]


class Inference:
    """The engines share one module and its inputs."""

    freezes = True

    def __init__(self, row: Row, dtype: torch.dtype) -> None:
        module, inputs = compare.build(row.name)
        self.module = module.to(row.dtype).to(row.torch_device, dtype)
        self.inputs = [row.place(x, dtype) for x in workloads.enlarged(row.name, inputs, row.scale)]

    def work(self, engine: str) -> Work:
        return self.module, self.inputs

    def call(self, function: Function, inputs: Sequence[Tensor]) -> Call:
        return compare.torch_call(function, inputs)

    def observe(self, call: Call) -> list[np.ndarray]:
        """On the inputs, and then on shifted ones, so that a remembered result would be wrong."""
        for _ in range(WARM_UP):
            call()
        results = []
        for shift in 1, -1:
            results += copies(call())
            for x in self.inputs:
                x.copy_(x.roll(shift))
        return results


class Training:
    """Each engine has its own weights. Eager has PyTorch's fused AdamW, and the others compile the
    whole step."""

    freezes = False

    def __init__(self, row: Row, dtype: torch.dtype) -> None:
        self.model = copy.copy(training.MODELS[row.name])
        self.model.batch *= row.scale
        self.place = lambda array: row.place(torch.from_numpy(array), dtype)
        self.batch = list(map(self.place, self.model.data(np.random.default_rng(1))))

    def work(self, engine: str) -> Work:
        weights = {name: self.place(w) for name, w in training.first_weights(self.model).items()}
        if engine == "eager":
            return training.optimizer_step(self.model, weights), self.batch
        state = training.torch_state(weights)
        if engine == "graphs":  # which are not recorded if other inputs are written
            for x in state:
                torch._dynamo.mark_static_address(x)
        return training.whole_step(self.model), [*self.batch, *state]

    def call(self, function: Function, inputs: Sequence[Tensor]) -> Call:
        return lambda: [function(*inputs)]

    def observe(self, call: Call) -> list[np.ndarray]:
        return [np.concatenate([copies(call()) for _ in range(training.CHECKED_STEPS)])]


Subject = Inference | Training


@contextlib.contextmanager
def compiled(function: Function, engine: str, freezes: bool) -> Iterator[Function]:
    """The function is to be called within this, until it has been compiled."""
    if engine == "eager":
        yield function
    elif engine == "frit":
        yield torch.compile(function, backend="frit", options={"freeze": freezes})
    else:
        with torch._inductor.config.patch(freezing=freezes):
            yield torch.compile(function, mode="reduce-overhead" if engine == "graphs" else None)


def set_up(row: Row) -> None:
    os.environ.update(NVIDIA_TF32_OVERRIDE="0")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_num_threads(row.threads)
    frit.configure(device=row.device, threads=row.threads)
    if row.torch_device.type == "cuda":
        torch.cuda.set_device(row.torch_device.index or 0)


def observe_eager(subject: Subject) -> list[np.ndarray]:
    return subject.observe(subject.call(*subject.work("eager")))


def tolerances(row: Row, subject: Subject, expected: Sequence[np.ndarray]) -> list[float]:
    if row.dtype == torch.float32:
        return [compare.TOLERANCE] * len(expected)
    errors = map(relative_error, observe_eager(subject), expected)
    return [max(ROUNDING_MARGIN * error, torch.finfo(row.dtype).eps) for error in errors]


def waiting(call: Call, device: torch.device) -> Call:
    def call_and_wait() -> Sequence[Any]:
        results = call()
        if device.type == "cuda":
            torch.cuda.synchronize()
        return results

    return call_and_wait


def start(row: Row, subject: Subject, engine: str, judge: Judge) -> Call:
    function, inputs = subject.work(engine)
    with compiled(function, engine, subject.freezes) as made:
        judge(subject.observe(call := subject.call(made, inputs)))
    skips = torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
    if engine == "graphs" and skips and row.torch_device.type == "cuda":
        raise RuntimeError("Inductor did not record a CUDA graph")
    return waiting(call, row.torch_device)


def trace(subject: Subject, judge: Judge) -> tuple[Traced, Call]:
    function, inputs = subject.work("frit")
    traced = Traced(function, inputs)
    judge(subject.observe(call := subject.call(traced, inputs)))
    return traced, call


@contextlib.contextmanager
def blaming(engine: str) -> Iterator[None]:
    try:
        yield
    except Exception as failure:
        raise RuntimeError(f"{engine}: {describe(failure)}") from None


def prepare(row: Row, engines: Sequence[str]) -> Callable[[], Result]:
    set_up(row)
    kind = Training if row.name in training.MODELS else Inference
    expected = observe_eager(kind(row, torch.float32))
    subject = kind(row, row.dtype)
    allowed = tolerances(row, subject, expected)

    def judge(results: list[np.ndarray]) -> None:
        for got, wanted, tolerance in zip(results, expected, allowed, strict=True):
            check([got], [wanted], tolerance)

    calls = {}
    with blaming("frit.trace"):
        traced, call = trace(subject, judge)
    for engine in engines:
        is_traced = engine == "frit" and row.device.startswith("opencl")  # which PyTorch lacks
        with blaming(engine):
            calls[engine] = call if is_traced else start(row, subject, engine, judge)
    torch.cuda.empty_cache()

    def measure() -> Result:
        turn = row.pace.turn
        rounds = [{e: median_time(calls[e], turn) for e in calls} for _ in range(row.pace.rounds)]
        return Result({e: statistics.median(r[e] for r in rounds) for e in calls}, traced.profile())

    return measure
