"""Compiled functions beside eager PyTorch."""

import copy
import os

import torch
from torch.utils._pytree import tree_leaves

FULL = bool(os.environ.get("FRIT_TEST_FULL"))


def compiled(function, dynamic=None, fullgraph=True, **options):
    options = {"fallback": False} | options
    return torch.compile(
        function, backend="frit", dynamic=dynamic, fullgraph=fullgraph, options=options
    )


def graph_count():
    return torch._dynamo.utils.counters["stats"]["unique_graphs"]


def observe(function, arguments, module=None):
    """The results, the arguments and buffers as they are afterwards, and the gradients."""
    results = tree_leaves(function(*arguments))
    tensors = list(filter(torch.is_tensor, arguments))
    tensors += module.state_dict(keep_vars=True).values() if module else []
    varying = [y for y in results if torch.is_tensor(y) and y.requires_grad]
    leaves = [x for x in tensors if x.requires_grad]
    loss = sum(y.float().sin().sum() for y in varying)
    gradients = torch.autograd.grad(loss, leaves, allow_unused=True) if varying else ()
    return results, tensors, gradients


def assert_as_eager(function, *calls, tolerance=1e-4, **how):
    """Each call is a tuple of arguments. The results must have the strides of eager's too."""
    twin = copy.deepcopy(function)
    ours = compiled(twin, **how)
    modules = (twin, function) if isinstance(function, torch.nn.Module) else (None, None)
    for arguments in calls:
        got = observe(ours, copy.deepcopy(arguments), modules[0])
        wanted = observe(function, arguments, modules[1])
        torch.testing.assert_close(got, wanted, rtol=tolerance, atol=tolerance, equal_nan=True)
        for y, expected in zip(got[0], wanted[0], strict=True):
            if torch.is_tensor(y):
                assert y.squeeze().stride() == expected.squeeze().stride()
