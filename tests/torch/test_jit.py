"""frit.jit and frit.trace of PyTorch's functions and modules, beside eager PyTorch."""

import collections
import copy
import dataclasses
import enum
import importlib
import pickle
import random
import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch
from eager import observe
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrize
from torch.utils.checkpoint import checkpoint

import frit
from frit._torch import packages

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")  # of running eagerly instead

GAIN = 2.0
SETTINGS = {"gains": {"all": 2.0}}


@pytest.fixture(autouse=True)
def evaluator():
    """It needs no C compiler. The tests that call frit.configure() run generated code."""
    frit.configure(device="reference")
    yield
    frit.configure()


def assert_close(got, wanted):
    torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-4)


def assert_as_eager(function, *calls):
    twin = copy.deepcopy(function)
    ours = frit.jit(twin)
    modules = (twin, function) if isinstance(function, nn.Module) else (None, None)
    for arguments in calls:
        got = observe(ours, copy.deepcopy(arguments), modules[0])
        assert_close(got, observe(function, arguments, modules[1]))
    assert ours.traces
    return ours


def varying(*shape):
    return torch.randn(shape, requires_grad=True)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.unused = nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(1, 1)
        self.scale = 1.5

    def forward(self, x):
        y = self.second(self.first(x).tanh()) * self.scale * GAIN
        return y if self.training else -y


# ---- Values and gradients ----


def test_a_network_trains_at_any_batch_size_and_updates_its_statistics():
    frit.configure()
    layers = nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU(inplace=True), nn.Flatten()
    net = nn.Sequential(*layers, nn.Linear(12, 2))
    ours = assert_as_eager(net, *[(varying(rows, 2, 4, 4),) for rows in (2, 3, 5, 4)])
    assert len(ours.traces) == 2 and "input changed" in ours.explain()
    assert "exogenous_like" in ours.traces[1].computation
    assert "Sequential.1.running_mean" in ours.traces[1].epilogue


def test_attention_at_any_length():
    layer = nn.TransformerEncoderLayer(8, 2, 8, dropout=0.0, batch_first=True)
    ours = assert_as_eager(layer, *[(varying(2, length, 8),) for length in (3, 5, 7)])
    assert len(ours.traces) == 2


def test_gradients_stop_where_autograd_stops_them():
    def function(x, w):
        with torch.no_grad():
            norm = (x * w).sum()
        y = x * x.detach() + norm * w + x.data
        y[0] += w[1]
        return y, norm, y.argmax(), torch.arange(3) + torch.tensor([1, 2, 3]), x.max(0)

    assert_as_eager(function, (varying(3), varying(3)))
    assert [y.requires_grad for y in frit.jit(function)(varying(3), varying(3))[:2]] == [
        True,
        False,
    ]


def accumulate(x):
    out = torch.zeros(2, 3)
    out[0] += x
    return out


def fill_view(x):
    row = torch.zeros(2, 3)[0]
    row.copy_(x)
    return row * 2


def read_earlier_view(x):
    out = torch.zeros(3)
    head, fixed = out[:2], out.detach()[1:]
    out += x
    return head * fixed


@pytest.mark.parametrize("function", [accumulate, fill_view, read_earlier_view])
def test_gradients_pass_through_views_that_were_taken_before_a_write(function):
    assert_as_eager(function, (varying(3),))


class Truncated(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.state, self.last = nn.Linear(2, 2), torch.zeros(2), None

    def forward(self, x):
        self.state = self.layer(x + self.state.detach()).tanh()
        self.last = self.state.sin()
        return self.last * 2


def test_backward_does_not_enter_the_history_of_tensors_kept_from_the_last_step():
    assert_as_eager(Truncated(), *[(x,) for x in torch.randn(3, 2)])


def test_a_detached_result_may_have_an_infinite_slope():
    x = torch.zeros(2, requires_grad=True)
    assert_as_eager(lambda x: (x * 2, x.sqrt().detach()), (x,))


@pytest.mark.parametrize("device", ["reference", "cpu"])
def test_an_unused_result_may_have_an_infinite_slope(device):
    def f(x, other):
        hidden = x * torch.arange(300.0)[: x.shape[0]]
        return hidden.sqrt(), hidden.sin(), x.argmax(), other.log()

    frit.configure(device=device)
    ours = frit.jit(f)
    for length, used in [(2, [1]), (3, [1]), (4, [1, 3]), (5, [0, 1, 3])]:
        inputs = varying(length).detach().abs().requires_grad_(), torch.zeros(length + 5)
        inputs[1].requires_grad_()
        losses = [sum(g(*inputs)[i].sum() for i in used) for g in (ours, f)]
        got, wanted = (torch.autograd.grad(y, inputs, allow_unused=True) for y in losses)
        torch.testing.assert_close(got, wanted, equal_nan=True)
        assert got[0].isfinite().all() == (0 not in used)


def test_an_unused_result_beside_a_large_constant():
    table = [i / 300 for i in range(300)]
    x = torch.zeros(300, requires_grad=True)
    frit.jit(lambda x: (x * torch.tensor(table), x.sqrt()))(x)[0].sum().backward()
    assert_close(x.grad, torch.tensor(table))


def test_a_sparse_cotangent_is_refused():
    table = frit.jit(lambda x: x * 2)(varying(3, 1))
    with pytest.raises(NotImplementedError, match="cannot be sparse"):
        functional.embedding(torch.tensor([1]), table, sparse=True).sum().backward()


def test_a_result_may_be_a_float_of_8_bits():
    x = torch.tensor([0.5, -3.0])
    y = frit.jit(lambda x: x.to(torch.float8_e4m3fn))(x)
    assert y.dtype == torch.float8_e4m3fn and y.float().tolist() == [0.5, -3]
    assert frit.from_dlpack(y).tolist() == [0.5, -3]


def test_a_first_call_inside_a_checkpoint():
    net, x = Block(), varying(2, 4)
    ours = frit.jit(net)
    got = observe(lambda x: checkpoint(ours, x, use_reentrant=False), (x,), net)
    assert_close(got, observe(net, (x,), net))


EDGES = """
    relu relu6 elu celu selu softplus mish hardtanh hardsigmoid hardswish leaky_relu normalize
"""


def test_gradients_at_bounds_ties_and_zeros_and_where_exp_overflows():
    def function(x, target):
        attention = functional.scaled_dot_product_attention
        return [
            *(getattr(functional, name)(x) for name in EDGES.split()),
            *(x.clamp(0, 6), x.clamp(target, target + 5), x.clamp_max(1), x.sinc(), x.floor()),
            *(x.max(1).values, x.min(0).values, x.norm(dim=1), x.norm(3, 1)),
            *(x.norm(0.5, 1), x.norm(-1, 1), x.norm(dim=1, dtype=torch.float64)),
            *(x.clamp(target.double()), x.fmax(target), x.fmin(target)),
            *(torch.xlogy(x, target * 2 + (x != 0)), torch.special.xlog1py(x, 2)),
            (target + 9).scatter_reduce(1, places, x, "amax", include_self=False),
            torch.cdist(x, x, compute_mode="use_mm_for_euclid_dist"),
            functional.cosine_similarity(x, target),
            functional.max_unpool1d(*functional.max_pool1d(x, 3, 1, return_indices=True), 3, 1),
            functional.binary_cross_entropy(x.sigmoid(), target),
            attention(*[x[None] / 50] * 3, attn_mask=target.t() > 0),
        ]

    rows = [[0.0, 0, 0, 0], [-1, 1, 6, 6], [-200, 200, 3, -3], [0.5, -0.5, 100, -100]]
    x, target = torch.tensor(rows, requires_grad=True), torch.tensor([[0.0, 1, 0, 1]] * 4)
    places = torch.tensor([[1, 1, 3, 3]] * 4)
    eager = function(x, target)
    ours = frit.jit(function)(x, target)
    assert_close(ours, eager)
    for got, wanted in zip(ours, eager, strict=True):
        seed = torch.rand(got.shape)
        assert_close(*(torch.autograd.grad(y, x, seed, retain_graph=True) for y in (got, wanted)))


def test_gradients_pass_through_lazy_conjugates():
    def function(z):
        written = (z * 2).conj().mul_(z), torch.ones_like(z).conj().mul_(z)
        results = z * z.conj().exp(), z.conj().detach() * z, z.sgn(), *written
        turned = torch.polar(z.abs() + 1, z.conj().imag)
        return [torch.view_as_real(y * 1) for y in (*results, turned)], (z * 0).norm()

    assert_as_eager(function, (torch.tensor([1 + 2j, 0, -1j], requires_grad=True),))


@pytest.mark.parametrize(
    "slope_of",
    [torch.func.grad, torch.func.jacrev, lambda f: lambda x: torch.func.vjp(f, x)[1](x[0])[0]],
)
def test_a_function_that_turns_gradients_on_for_itself(slope_of):
    slope, x = slope_of(lambda x: (x * x).sum()), torch.tensor([1.0, 2.0])
    with torch.no_grad(), pytest.warns(RuntimeWarning, match="it uses autograd itself"):
        assert frit.jit(slope)(x).tolist() == [2, 4]
    with pytest.raises(NotImplementedError, match="it uses autograd itself"):
        frit.trace(slope, x)


def test_gradients_that_are_all_zero_and_inputs_that_come_back():
    assert_as_eager(lambda x: x.floor(), (varying(3),))
    calls = (varying(2, 3),), (varying(3, 2).detach().t().requires_grad_(),)
    assert_as_eager(lambda x: x.contiguous(), *calls)
    ours = frit.jit(lambda x: x.contiguous())
    assert ours(*calls[0]) is calls[0][0] and ours(*calls[1]).is_contiguous()


def test_an_input_that_a_used_result_does_not_reach_has_no_gradient():
    x, y = varying(2), varying(2)
    frit.jit(lambda x, y: (x.sin(), y.cos()))(x, y)[0].sum().backward()
    assert_close((x.grad, y.grad), (x.cos(), None))


def test_strided_inputs_and_writes_to_inputs():
    def function(x, out):
        out[1:].mul_(x.reshape(-1)[:2])
        return x + out.sum()

    assert_as_eager(function, (torch.randn(3, 2).t(), torch.randn(3)))
    x = varying(3)
    given = x * 1
    frit.jit(lambda x: (x * x).sum() + x.mul_(3).sum())(given).backward()
    assert_close((given, x.grad), (3 * x, 2 * x + 3))


def test_a_write_to_memory_that_is_shared_runs_eagerly():
    ours = frit.jit(lambda x, y: x.add_(1) + y)
    assert ours(torch.zeros(2), torch.zeros(2)).tolist() == [1, 1]
    x = torch.zeros(3)
    assert ours(x[:2], x[1:]).tolist() == [2, 1] and len(ours.traces) == 1


def test_dropout_follows_the_seed_and_its_gradient_has_the_same_mask():
    ours, x = frit.jit(nn.Dropout(0.25)), torch.ones(2000, requires_grad=True)
    torch.manual_seed(1)
    first, second = ours(x), ours(x)
    torch.manual_seed(1)
    assert torch.equal(ours(x), first) and not torch.equal(first, second)
    assert 400 < (first == 0).sum() < 600
    assert_close(torch.autograd.grad(first.sum(), x)[0], first)
    assert torch.equal(ours.eval()(x), x)


def test_numbers_that_change_become_symbolic():
    def function(x, rate, count):
        return x[:count] * rate / x.shape[0] + 1 / x.shape[0], x.shape[0] * 2, rate - x.sum()

    calls = [(varying(n + 9), n / 8, n) for n in (2, 3, 4, 5)]
    assert len(assert_as_eager(function, *calls).traces) == 2


def test_a_branch_on_a_size_is_guarded():
    def function(x):
        return x.view(-1, 2).sum(1) if x.shape[0] % 2 == 0 else -x

    ours = assert_as_eager(function, *[(torch.randn(n),) for n in (4, 6, 7, 8, 9, 1, 0)])
    assert len(ours.traces) == 5


def test_a_symbolic_size_is_an_int():
    assert_as_eager(lambda x: x * isinstance(x.shape[0], int), (torch.ones(2),), (torch.ones(3),))
    assert "isinstance" not in globals()


def test_a_recurrent_layer_and_a_function_in_inference_mode():
    assert_as_eager(nn.LSTM(2, 2), (varying(2, 1, 2),))
    assert_as_eager(torch.inference_mode()(lambda x: x.t() * 2), (varying(2, 3),))


# ---- Nothing is stale ----


def test_tensors_that_are_compared_by_identity():
    x, y = torch.ones(2), torch.ones(2)
    assert_as_eager(lambda x, y: x * 3 if x is y else x + y, (x, y), (x, x), (x, y))


def tie(net):
    net.second.weight = net.first.weight


CHANGES = {
    "eval": lambda net: net.eval(),
    "attribute": lambda net: setattr(net, "scale", 3),
    "global": lambda net: globals().update(GAIN=-GAIN),
    "parameter": lambda net: setattr(net.first, "weight", nn.Parameter(torch.eye(4))),
    "elements": lambda net: net.first.bias.data.add_(1),
    "submodule": lambda net: setattr(net, "second", nn.Softmax(-1)),
    "hook": lambda net: net.first.register_forward_hook(lambda module, args, y: y * 2),
    "pre-hook": lambda net: net.register_forward_pre_hook(lambda module, args: args[0] + 1),
    "forward": lambda net: setattr(net.first, "forward", torch.cos),
    "frozen": lambda net: net.first.requires_grad_(False),
    "tied": tie,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_module_gives_its_new_result(change):
    net, x = Block(), varying(2, 4)
    ours = frit.jit(net)
    ours(x)
    CHANGES[change](net)
    assert_close(observe(ours, (x,), net), observe(net, (x,), net))
    assert len(ours.traces) == (1 if change in ("parameter", "elements") else 2)


def test_parameters_are_counted_once_after_they_are_tied():
    net = Block()
    ours = frit.jit(lambda: sum(p.square().sum() for p in net.parameters()))
    ours()
    tie(net)
    assert_close(ours(), ours.__wrapped__())


class Scaling:
    def forward(self, x):
        return x * self.weight * SETTINGS["gains"]["all"]


class Scaled(Scaling, nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(2))


@pytest.mark.parametrize("is_parametrized", [False, True])
def test_a_forward_that_is_inherited_is_guarded(is_parametrized, monkeypatch):
    net, x = Scaled(), torch.ones(2)
    if is_parametrized:
        parametrize.register_parametrization(net, "weight", nn.Tanh())
    ours = frit.jit(net)
    ours(x)
    monkeypatch.setitem(SETTINGS["gains"], "all", 5.0)
    assert_close(ours(x), net(x))


def test_a_global_that_has_the_name_of_an_attribute_is_not_guarded(monkeypatch):
    ours = frit.jit(lambda x: x.mean())
    for step in range(3):
        monkeypatch.setitem(globals(), "mean", step)
        ours(torch.ones(2))
    assert len(ours.traces) == 1


PACKAGE = """
class Config:
    power = 1
GAIN, OPTIONS, STEPS, config = 2.0, {"gain": 2.0}, [1], Config()
config.shift = 0
def scale(x):
    return x**Config.power * OPTIONS["gain"] * sum(STEPS) + config.shift
"""


def test_the_variables_of_an_installed_package_are_guarded(tmp_path, monkeypatch):
    (tmp_path / "scaling_package.py").write_text(PACKAGE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(packages, "INSTALLED", (*packages.INSTALLED, str(tmp_path)))
    package, x = importlib.import_module("scaling_package"), torch.randn(2)
    ours = frit.jit(lambda x: package.scale(x) * package.GAIN)
    changes = "GAIN = 5.0", "OPTIONS['gain'] = 3", "STEPS += [1]", "config.shift = 1"
    for change in "", *changes, "Config.power = 2", "":
        exec(change, vars(package))
        assert_close(ours(x), ours.__wrapped__(x))
    assert len(ours.traces) == 6


def test_strides_that_are_read_are_guarded():
    ours, x = (
        frit.jit(lambda x: x * (x + 1).stride(0) if x.is_contiguous() else -x),
        torch.ones(3, 3),
    )
    assert_close(ours(x), x * 3)
    with pytest.warns(RuntimeWarning, match="is_contiguous"):
        assert_close(ours(x.t()), -x)


def test_strides_that_as_strided_depends_on_are_guarded():
    ours, x = frit.jit(lambda x: (x * 2).as_strided([2], [1])), torch.tensor([[1.0, 2], [3, 4]])
    assert ours(x).tolist() == [2, 4]
    with pytest.warns(RuntimeWarning, match="strided view"):
        assert ours(x.t()).tolist() == [2, 4]


def written_after(view_or_copy):
    def function(x):
        doubled = x * 2
        view_or_copy(doubled).add_(1)
        return doubled

    return function


@pytest.mark.parametrize(
    "view_or_copy", [torch.flatten, torch.Tensor.contiguous, lambda y: y.t().reshape(-1)]
)
def test_strides_that_decide_whether_a_write_is_to_a_copy_are_guarded(view_or_copy):
    function, x = written_after(view_or_copy), torch.tensor([[1.0, 2], [3, 4]])
    ours = frit.jit(function)
    assert torch.equal(ours(x), function(x))
    with pytest.warns(RuntimeWarning, match="strided view"):
        assert torch.equal(ours(x.t()), function(x.t()))


def test_weights_that_are_untied_later():
    net, x = Block(), varying(2, 4)
    tie(net)
    ours = frit.jit(net)
    ours(x)
    net.second.weight = nn.Parameter(torch.eye(4))
    assert_close(observe(ours, (x,), net), observe(net, (x,), net))


def test_pytorchs_settings_are_guarded(monkeypatch):
    net, x = Block(), torch.randn(2, 4)
    ours = frit.jit(net)
    assert ours(x).requires_grad
    for setting in torch.no_grad(), torch.inference_mode():
        with setting:
            assert not ours(x).requires_grad
    with torch.autocast("cpu"):
        torch.testing.assert_close(ours(x), net(x), rtol=0.02, atol=0.02)
    with nn.modules.module.register_module_forward_hook(lambda module, args, y: y + 1):
        assert_close(ours(x), net(x))
    monkeypatch.setattr(nn.Linear, "forward", lambda self, x: x + self.bias)
    assert_close(ours(x), net(x))
    assert "torch.grad_mode changed" in ours.explain()


# ---- Modules and results ----


def test_a_jitted_module_is_a_module():
    net = Block()
    ours = frit.jit(net)
    assert isinstance(ours, Block) and list(ours.state_dict()) == list(net.state_dict())
    assert [*map(id, ours.parameters())] == [*map(id, net.parameters())]
    ours.scale = 4.0
    assert ours.eval() is ours and not net.training and net.scale == 4.0
    x, twin = torch.randn(2, 4), copy.deepcopy(ours)
    assert_close((twin(x), frit.jit(nn.Sequential(ours))(x)), (net(x), net(x)))
    assert twin.traces and twin.first.weight is not net.first.weight


def test_a_modules_own_names_are_not_hidden():
    net = nn.Identity()
    net.traces = nn.Identity()
    ours = frit.jit(net)
    assert ours.traces is net.traces and ours.explain() == "nothing has been compiled"


def test_other_instances_of_a_jitted_modules_class_are_themselves():
    net, x = nn.Sequential(nn.Linear(2, 2), nn.Tanh(), nn.Linear(2, 2)), torch.ones(2)
    head = frit.jit(net)[:2]
    again, outer = frit.jit(head), frit.jit(nn.Sequential(head))
    for module in head, again, outer, copy.deepcopy(head), pickle.loads(pickle.dumps(head)):
        assert_close(module(x), net[:2](x))
    assert again.traces


class Phase(enum.Enum):
    WARM = 1


def test_an_enum_comes_back_as_itself():
    assert frit.jit(lambda x: (x * 2, Phase.WARM))(torch.ones(2))[1] is Phase.WARM


@dataclasses.dataclass
class Output(collections.OrderedDict):
    total: torch.Tensor
    missing: None = None

    def __post_init__(self):
        self["total"] = self.total


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2))
        self.calls, self.notes = 0, {"last": torch.zeros(2)}

    def forward(self, x):
        self.total, self.notes["last"] = self.total + x * self.calls, x + 1
        self.calls += 1
        return {"output": Output(self.total), "shape": x.shape}


def test_attributes_and_items_are_written_and_results_rebuilt():
    net, eager = Counter(), Counter()
    ours = frit.jit(net)
    for x in torch.randn(5, 2):
        got, wanted = ours(x), eager(x)
        assert type(got["output"]) is Output and got["shape"] == (2,)
        assert got["output"].total is got["output"]["total"] is net.total
        assert_close(got["output"], wanted["output"])
        assert_close((net.calls, net.notes), (eager.calls, eager.notes))
    assert len(ours.traces) == 2


# ---- What cannot be traced ----


@pytest.mark.parametrize(
    "function", [lambda x: x if x.sum() > 0 else -x, lambda x: x[x > 0], lambda x: x.tolist()]
)
def test_needing_a_value_says_what_to_do(function):
    with pytest.raises(frit.TracingError, match=r"torch\.where"):
        frit.jit(function)(torch.ones(2))


class Straight(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x.round())
    backward = staticmethod(lambda context, gradient: gradient)


def clipped(x):
    y = x * 3
    y.detach().clamp_(-1, 1)
    return y


def added_to_detached(x):
    y = (x * 3).detach()
    y[0] += x[1]
    return y * 2


def bag_scaled_by_frequency(x):
    return functional.embedding_bag(torch.tensor([[1, 0, 1]]), x, scale_grad_by_freq=True)


def seeded(x):
    torch.manual_seed(0)
    return x + torch.rand(2)


def hooked(x):
    y = x * 3
    y.register_hook(lambda gradient: -gradient)
    return y


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: Straight.apply(x), "StraightBackward"),
        (clipped, "unseen by autograd"),
        (added_to_detached, "detached tensor"),
        (hooked, "register_hook"),
        (bag_scaled_by_frequency, "by frequency"),
        (seeded, "generator"),
        (lambda x: x + torch.rand(2, generator=torch.Generator().manual_seed(1)), "enerator"),
        (lambda x: x * x.is_leaf, "is_leaf"),
        (lambda x: setattr(x, "seen", object()) or x * 2, "attribute"),
        (lambda x: torch.linalg.inv(x), r"test_jit\.py:\d+: aten\._linalg"),
        (lambda x: torch.special.bessel_j0(x.detach()), r"test_jit\.py:\d+: aten\.special"),
        (lambda x: x * random.choice([1]), "random"),
    ],
)
def test_what_frit_cannot_stand_for_runs_eagerly_with_a_warning(function, reason):
    x = varying(2, 2)
    with pytest.warns(RuntimeWarning, match=reason):
        assert_close(observe(frit.jit(function), (x,)), observe(function, (x,)))


@pytest.mark.parametrize("collect", [set, dict.fromkeys])
def test_a_tensor_that_is_a_key_is_found(collect):
    x = torch.ones(2)
    chosen = collect([x])
    with pytest.warns(RuntimeWarning, match="a key of chosen"):
        assert_close(frit.jit(lambda x: x * 2 if x in chosen else -x)(x), x * 2)


def test_gradients_that_the_function_turns_on():
    with torch.no_grad(), pytest.warns(RuntimeWarning, match="turns gradients on"):
        assert frit.jit(torch.enable_grad()(lambda x: x * 2))(varying(2)).requires_grad


def test_an_input_is_detached_in_place():
    state = varying(2) * 2
    with pytest.warns(RuntimeWarning, match="detach_"):
        frit.jit(lambda x: x.detach_() * 2)(state)
    assert not state.requires_grad


@pytest.mark.parametrize("make", [nn.Parameter, torch.Tensor.requires_grad_])
def test_a_leaf_that_is_made_without_gradients(make):
    with torch.no_grad(), pytest.warns(RuntimeWarning, match="new parameter"):
        got = frit.jit(lambda x: make(x * 2))(torch.ones(2))
    assert got.requires_grad and type(got) is type(make(torch.ones(2)))


class HooksItself(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner, self.is_hooked = nn.Identity(), False

    def forward(self, x):
        if not self.is_hooked:
            self.inner.register_forward_hook(lambda module, args, y: y + 1)
            self.is_hooked = True
        return self.inner(x)


def test_a_call_that_registers_a_hook_does_so_once_and_the_next_is_compiled():
    ours, x = frit.jit(HooksItself()), torch.ones(2)
    with pytest.warns(RuntimeWarning, match="registers a hook"):
        assert_close(ours(x), x + 1)
    assert_close(ours(x), x + 1)
    assert ours.traces


def test_only_the_calls_under_a_mode_run_eagerly():
    ours, x = frit.jit(lambda x: x * 2), torch.ones(2)
    with torch.device("cpu"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_close((ours(x), ours(x)), (x * 2, x * 2))
    assert len(caught) == 1 and not ours.traces
    assert_close(ours(x), x * 2)
    assert ours.traces


def test_arrays_stay_arrays():
    with pytest.warns(RuntimeWarning, match="ndarray"):
        assert type(frit.jit(lambda x: (x * 2, np.ones(2)))(torch.ones(2))[1]) is np.ndarray


# ---- frit.trace ----


class Caches(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.seen = None, []

    def forward(self, x):
        if self.table is None:
            self.table = torch.arange(2.0)
        self.seen.append(x)
        return x + self.table


def test_a_traced_module_is_left_as_it_was():
    net, x = Caches(), torch.ones(2)
    for function in net, lambda x: net(x):
        assert frit.trace(function, x).run({"x": x.numpy()})["output"].tolist() == [1, 2]
        assert net.table is None and net.seen == []


def test_a_traced_module_runs_at_any_size_without_pytorch(tmp_path):
    layer = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True).eval()
    program = frit.trace(layer, torch.randn(2, 3, 8), axes={"src": ["batch", "length"]})
    assert program.inputs[0].shape == program.outputs[0].shape == ("batch", "length", 8)
    for x in torch.randn(1, 1, 8), torch.randn(3, 5, 8):
        assert_close(torch.tensor(program.run({"src": x.numpy()})["output"]), layer(x))
    program.save(tmp_path / "layer.safetensors")
    assert b"linear1.weight" in (tmp_path / "layer.safetensors").read_bytes()
    np.save(tmp_path / "x.npy", x.numpy())
    script = """if True:
        import sys, frit, numpy as np
        np.save("y.npy", frit.load("layer.safetensors").run({"src": np.load("x.npy")})["output"])
        assert "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_close(torch.tensor(np.load(tmp_path / "y.npy")), layer(x))
    frit.export(program, tmp_path / "c")
    assert (tmp_path / "c" / "model.c").exists()


def test_a_traced_constant_of_one_element_has_any_stride_and_sign():
    column, negation = torch.tensor([[1.0, 5, 7]])[:, 1], torch.tensor([1 + 2j]).conj().imag
    program = frit.trace(lambda x: {"y": x * column + negation}, torch.ones(1))
    assert program.run({"x": np.ones(1, np.float32)})["y"].tolist() == [3]


def test_a_traced_function_checks_its_branches_and_writes_its_inputs():
    def function(x):
        return {"total": x.mul_(2).sum() if x.shape[0] > 2 else x.sum()}

    program, x = frit.trace(function, torch.ones(3), axes={"x": ["n"]}), np.ones(5, np.float32)
    assert program.run({"x": x})["total"] == 10 and x.tolist() == [2] * 5
    with pytest.raises(IndexError, match="assumption"):
        program.run({"x": x[:2]})
    for training in nn.BatchNorm1d(2), nn.Dropout():
        with pytest.raises(NotImplementedError, match="eval"):
            frit.trace(training, torch.ones(3, 2))
