"""PyTorch's tensors on a real CUDA device."""

import pytest
import torch
from cuda_cases import *  # noqa: F403
from eager import assert_as_eager, compiled

import frit

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no CUDA device"),
    pytest.mark.filterwarnings("error:.*runs without tracing"),
]


@pytest.fixture
def device():
    return torch.device("cuda")


def keep_busy():
    """Holds the current stream back, so that work on the wrong one would come too early."""
    torch.cuda._sleep(200_000_000)


@pytest.mark.parametrize("compile", [compiled, frit.jit])
def test_work_is_on_the_current_stream(device, compile):
    ours, x = compile(lambda x: x * 2 + 1), torch.zeros(1000, device=device)
    ours(x)
    for value in 1, 2:
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            ours(x)  # which may set up a workspace, and wait
            keep_busy()
            assert ours(x.fill_(value)).tolist() == [2 * value + 1] * 1000


def test_dlpack_shares_memory_and_orders_streams(device):
    theirs = torch.zeros(2, 3, dtype=torch.bfloat16, device=device)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        keep_busy()
        ours = frit.from_dlpack(theirs.fill_(2))
        doubled = ours * 2
        assert torch.from_dlpack(doubled).tolist() == [[4] * 3] * 2
    assert ours.device == "cuda" and torch.from_dlpack(ours).data_ptr() == theirs.data_ptr()
    ours[0, 1] = 9
    assert theirs.tolist() == frit.asarray(theirs.T).T.tolist() == [[2, 9, 2], [2, 2, 2]]


def test_lent_memory_is_not_reused_while_frit_reads_it(device):
    program = frit.trace(lambda x: x * 2, torch.ones(1000, device=device))
    program.run({"x": torch.ones(1000, device=device)})
    keep_busy()
    with torch.cuda.stream(torch.cuda.Stream()):
        (y,) = program.run({"x": torch.ones(1000, device=device)}).values()
        torch.zeros(1000, device=device)
    assert y.tolist() == [2] * 1000


def test_a_traced_program_takes_pytorchs_tensors(device):
    layer, x = torch.nn.Linear(4, 3).to(device), torch.randn(2, 4, device=device)
    (y,) = frit.trace(layer, x).run({"input": x}).values()
    torch.testing.assert_close(torch.from_dlpack(y), layer(x), rtol=1e-5, atol=1e-5)


def test_attention_runs_beside_frit(device):
    def attend(x):
        return torch.nn.functional.scaled_dot_product_attention(x.tanh(), x, x) + 1

    x = torch.randn(2, 2, 16, 32, device=device, requires_grad=True)
    assert_as_eager(attend, (x,), fallback=True)


def test_jit_leaves_a_function_of_two_devices_to_pytorch(device):
    with pytest.warns(RuntimeWarning, match="it has tensors on cpu and cuda"):
        assert frit.jit(lambda x: x.cpu() + 1)(torch.ones(1, device=device)).tolist() == [2]
