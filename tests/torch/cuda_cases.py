"""What must hold of tensors on CUDA. test_cuda.py runs these tests on a GPU, and
test_cuda_emulated.py on the emulator; each gives them its `device`."""

import copy

import pytest
import torch
from eager import assert_as_eager, compiled, observe
from torch import nn
from torch.utils.checkpoint import checkpoint

import frit


def small_network(device):
    layers = nn.Linear(6, 8), nn.BatchNorm1d(8), nn.GELU(), nn.Linear(8, 3)
    return nn.Sequential(*layers).to(device)


def test_training_with_buffers_at_any_size(device):
    calls = [(torch.randn(rows, 6, device=device),) for rows in (4, 7)]
    assert_as_eager(small_network(device), *calls, dynamic=True)


def test_layouts_and_writes_in_place(device):
    def function(x, gapped, repeated, empty):
        x.mul_(2)
        return x + gapped * repeated, torch.slice_scatter(gapped, x[:1], end=1), empty + 1

    x = torch.randn(4, 3, device=device).T
    others = torch.randn(3, 9, device=device)[:, 1::2], torch.randn(4, device=device).expand(3, 4)
    twin, wanted = x.clone(), function(x.clone(), *others, x.new_empty(0))
    got = compiled(function)(x, *others, x.new_empty(0))
    torch.testing.assert_close(got, wanted, check_stride=False)
    torch.testing.assert_close(x, 2 * twin)


def test_factories_bfloat16_and_numbers_on_the_cpu(device):
    def function(x, scale):
        ramp = torch.arange(4, device=device) + torch.tensor([1, 0, 0, 5], device=device)
        return (x * scale + ramp).to(device, torch.bfloat16), torch.ones(2, device=device)

    calls = [(torch.randn(3, 4, device=device), torch.tensor(scale)) for scale in (0.5, 3.0)]
    assert_as_eager(function, *calls)


def test_a_graph_that_goes_through_the_cpu(device):
    def function(x, steps, table):
        steps.add_(1)
        middle = (x * steps.sqrt()).cpu() + table
        return middle, middle.to(device) - x

    assert_as_eager(function, (torch.randn(3, device=device), torch.tensor(3.0), torch.randn(3)))


def test_frozen_weights_follow_changes(device):
    layer, x = nn.Linear(6, 3).to(device), torch.randn(2, 6, device=device)
    ours = compiled(layer, freeze=True)
    with torch.no_grad():
        for _ in range(2):
            torch.testing.assert_close(ours(x), layer(x), rtol=1e-5, atol=1e-5)
            layer.weight.add_(1)


def test_draws_follow_the_seed_and_repeat_in_a_checkpoint(device):
    ours = compiled(
        lambda x: checkpoint(lambda x: nn.functional.dropout(x * x), x, use_reentrant=False)
    )
    x = torch.ones(400, device=device, requires_grad=True)
    torch.manual_seed(1)
    first, second = ours(x), ours(x)
    torch.manual_seed(1)
    assert torch.equal(ours(x), first) and not torch.equal(first, second)
    assert 140 < first.count_nonzero() < 260
    torch.testing.assert_close(torch.autograd.grad(first.sum(), x)[0], 2 * first)


def test_a_bad_index_and_a_size_that_depends_on_data(device):
    x = torch.tensor([0.0, 5.0, 0.0, 7.0], device=device)
    pick = compiled(lambda x, shift: x[x.nonzero()[:, 0] + shift])
    assert pick(x, torch.tensor(0)).tolist() == [5, 7]
    with pytest.raises(IndexError, match="4"):
        pick(x, torch.tensor(1))
    assert pick(x, torch.tensor(-1)).tolist() == [0, 0]


def test_jit_trains_a_module(device):
    eager = small_network(device)
    twin, x = copy.deepcopy(eager), torch.randn(6, 5, device=device).T
    got = observe(frit.jit(twin), (x,), twin)
    torch.testing.assert_close(got, observe(eager, (x,), eager), rtol=1e-4, atol=1e-4)


def test_jit_leaves_an_unused_result_out_of_the_backward_pass(device):
    x = torch.zeros(2, device=device, requires_grad=True)
    frit.jit(lambda x: (x * 2, x.sqrt()))(x)[0].sum().backward()
    assert x.grad.tolist() == [2, 2]


def test_jit_takes_numbers_draws_and_attention(device):
    @frit.jit
    def function(x, scale, shift):
        attended = nn.functional.scaled_dot_product_attention(x, x, x)
        return attended * scale + shift, torch.rand(x.shape[2], device=device)

    draws = []
    for length, shift in (3, 0.5), (4, 1.5), (5, 2.5):
        x = torch.randn(1, 2, length, 8, device=device)
        y, drawn = function(x, torch.tensor(2.0), shift)
        wanted = (x @ x.mT / 8**0.5).softmax(-1) @ x * 2 + shift
        torch.testing.assert_close(y, wanted, rtol=1e-4, atol=1e-4)
        draws += drawn.tolist()
    assert len(function.traces) == 2 and len(set(draws)) == 12 and drawn.device == x.device
