"""The path of CUDA's tensors, with frit._torch.cuda pointed at the emulator.

It needs a PyTorch without CUDA, whose tensors on the CPU serve as the emulator's memory. Graphs of
several devices are traced with fake tensors, and run with "cpu" in the place of "cuda".
"""

import sys
from ctypes import byref, c_void_p
from pathlib import Path

import pytest
import torch
from cuda_cases import *  # noqa: F403
from eager import compiled
from torch._prims.rng_prims import run_and_save_rng_state, run_with_rng_state
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

import frit
from frit._torch import cuda, launch
from frit._torch.aten.table import decompositions
from frit._torch.backend import compile_aten
from frit._torch.plan import Group, Plan
from frit._torch.region import Options

sys.path.append(str(Path(__file__).parents[1] / "python"))
from gpus import Emulator

pytestmark = [
    pytest.mark.skipif(bool(torch.version.cuda), reason="this PyTorch has loaded the real NVRTC"),
    pytest.mark.filterwarnings("error:.*runs without tracing"),
]

CPU, GPU = torch.device("cpu"), torch.device("cuda:0")
DEVICE_BIT = 1 << 62  # by which the emulator's addresses differ from the host's


class Streams:
    """The current one is finished after each launch, since PyTorch reads the memory at once."""

    def __init__(self, emulator):
        self.emulator, self.current, self.launches = emulator, 0x7000, []

    def finish(self):
        driver, context = self.emulator.driver, c_void_p()
        driver.cuDevicePrimaryCtxRetain(byref(context), 0)
        driver.cuCtxPushCurrent_v2(context)
        assert driver.cuStreamSynchronize(c_void_p(self.current)) == 0
        driver.cuCtxPopCurrent_v2(byref(context))

    def finishing(self, plain_launch):
        def launch_and_finish(*arguments):
            plain_launch(*arguments)
            self.launches.append(self.emulator.last_stream)
            self.finish()

        return launch_and_finish


@pytest.fixture
def streams(monkeypatch, tmp_path_factory):
    streams = Streams(Emulator(tmp_path_factory.getbasetemp()))
    monkeypatch.setattr(cuda, "address_of", lambda x: x.data_ptr() and x.data_ptr() ^ DEVICE_BIT)
    monkeypatch.setattr(cuda, "current_stream", lambda _: streams.current)
    monkeypatch.setattr(launch, "_queue", streams.finishing(launch._queue))
    yield streams
    assert streams.launches


@pytest.fixture
def device(streams, monkeypatch):
    monkeypatch.setattr(cuda, "device_name", lambda _: "cuda")
    return CPU


def test_each_stream_has_its_own_workspace_and_nothing_is_transferred(device, streams):
    ours, x = compiled(lambda x: (x @ x).tanh() @ x), torch.randn(4, 4)
    emulator, grown = streams.emulator, []
    ours(x)
    transfers = emulator.transfers
    for streams.current in 0x8000, 0x7000, 0, 0x8000:
        before = emulator.allocations
        torch.testing.assert_close(ours(x), (x @ x).tanh() @ x, rtol=1e-5, atol=1e-5)
        assert (streams.launches[-1] or 0) == streams.current
        grown.append(emulator.allocations > before)
    assert grown == [True, False, True, False] and emulator.transfers == transfers


@pytest.mark.parametrize("strict", [False, True])
def test_a_backward_pass_has_the_settings_of_its_forward_pass(device, streams, strict):
    """Only a program that is not strict offers work to a library."""
    x = torch.ones(170, 170, requires_grad=True)
    try:
        frit.configure(strict=strict)
        y = frit.jit(lambda x: x @ x)(x)
        frit.configure(strict=not strict)
        calls = streams.emulator.library_calls
        y.backward(torch.ones_like(y))
    finally:
        frit.configure()
    assert (streams.emulator.library_calls == calls) == strict and (x.grad == 340).all()


def test_pytorch_is_told_which_stream_reads_the_memory_that_it_lends(tmp_path_factory, monkeypatch):
    Emulator(tmp_path_factory.getbasetemp())
    owner, told = frit.asarray([1.0, 2.0], device="cuda"), []

    class OnTheEmulator(torch.Tensor):
        __dlpack__ = staticmethod(owner.__dlpack__)
        __dlpack_device__ = staticmethod(owner.__dlpack_device__)
        record_stream = staticmethod(told.append)

    monkeypatch.setattr(torch.cuda, "default_stream", lambda _: "the default stream")
    assert frit.from_dlpack(torch.empty(2).as_subclass(OnTheEmulator)).tolist() == [1, 2]
    assert told == ["the default stream"]


# ---- Several devices ----


class OnTheCpu(TorchFunctionMode):
    def __torch_function__(self, function, _, args=(), kwargs=None):
        args, kwargs = tree_map_only(torch.device, lambda _: CPU, (args, kwargs or {}))
        return function(*args, **kwargs)


def traced(function, devices, inputs):
    with FakeTensorMode():
        fakes = [
            torch.empty(x.shape, dtype=x.dtype, device=d)
            for x, d in zip(inputs, devices, strict=True)
        ]
    return make_fx(function, decompositions(), "fake")(*fakes)


def places(plan):
    return [
        step.device.type if isinstance(step, Group) else step.target.__name__ for step in plan.steps
    ]


def assert_planned(function, devices, inputs, steps, fallbacks=()):
    plan = Plan(traced(function, devices, inputs).graph)
    assert places(plan) == steps and [*plan.fallbacks] == [*fallbacks]
    ours, twins = (
        compile_aten(traced(function, devices, inputs), Options()),
        [x.clone() for x in inputs],
    )
    with OnTheCpu():
        torch.testing.assert_close((ours(*twins), twins), (function(*inputs), inputs))


def test_a_region_is_on_one_device_and_transfers_are_pytorchs(streams):
    def function(x, table):
        middle = (x * 2).to(CPU) + table
        return middle, middle.to(GPU) - x.exp() + torch.arange(3, device=GPU)

    steps = ["cuda", "_to_copy.default", "cpu", "_to_copy.default", "cuda"]
    assert_planned(function, [GPU, CPU], [torch.randn(3), torch.randn(3)], steps)


def test_numbers_on_the_cpu_do_not_cut_the_region_of_a_gpu(streams):
    def function(x, steps):
        y, later = x.sin(), steps + 1
        return y.cos() / later.sqrt(), later

    assert_planned(function, [GPU, CPU], [torch.randn(3), torch.tensor(3.0)], ["cpu", "cuda"])


def test_a_write_comes_after_the_other_devices_reading(streams):
    def function(x, steps):
        later, y = steps + 1, x * steps
        steps.copy_(later)
        return y

    assert_planned(function, [GPU, CPU], [torch.randn(3), torch.tensor(3.0)], ["cuda", "cpu"])


def test_a_checkpoint_keeps_the_state_of_its_draws_on_the_device(streams, monkeypatch):
    def function(_):
        state, first = run_and_save_rng_state(torch.ops.aten.rand.default, [9], device=GPU)
        return first, run_with_rng_state(state, torch.ops.aten.rand.default, [9], device=GPU)

    # CUDA's generator has a seed and an offset, which it gives as bytes on the CPU.
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda: torch.zeros(16, dtype=torch.uint8))
    x = torch.zeros(1)
    assert places(Plan(traced(function, [GPU], [x]).graph)) == ["cuda"]
    ours = compile_aten(traced(function, [GPU], [x]), Options(fallback=False))
    with OnTheCpu():
        first, again = ours(x)
    assert torch.equal(first, again) and len(first.unique()) == 9


def test_batch_norm_in_inference_gives_the_statistics_that_cuda_does(streams):
    def function(x, mean, variance):
        normalize = torch.ops.aten._native_batch_norm_legit_no_training
        return normalize(x, None, None, mean, variance, 0.1, 1.0)

    inputs = [torch.tensor([[3.0, 8.0]]), torch.tensor([1.0, 2.0]), torch.tensor([3.0, 8.0])]
    ours = compile_aten(traced(function, [GPU] * 3, inputs), Options(fallback=False))
    with OnTheCpu():
        results = list(ours(*inputs))
    wanted = [[1.0, 2.0]], [1.0, 2.0], [1 / 2, 1 / 3]
    torch.testing.assert_close(results, [*map(torch.tensor, wanted)])


def test_an_op_of_two_devices_falls_back(streams):
    def function(x, places):
        return torch.ops.aten.index(x * 2, [places])

    fallback = "aten.index.Tensor: its tensors are on several devices"
    inputs = [torch.randn(3), torch.tensor([2, 0])]
    assert_planned(function, [GPU, CPU], inputs, ["cuda", "index.Tensor"], [fallback])
