"""torch.compile(backend="frit"), as a user calls it."""

import copy
import gc
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from eager import assert_as_eager, compiled, graph_count
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint


def varying(*shape):
    return torch.randn(shape, requires_grad=True)


def line_of(function, offset):
    return rf"test_compile\.py:{function.__code__.co_firstlineno + offset}: "


def test_frit_does_not_import_pytorch():
    code = "import frit, sys; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


# ---- Models ----


def test_a_convolutional_network_trains_on_channels_last_images():
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 4, 3, stride=2, groups=2),
        nn.AdaptiveAvgPool2d(2),
    )
    images = torch.randn(2, 2, 14, 14, 3).permute(0, 1, 4, 2, 3)
    assert_as_eager(model, *((x.clone(),) for x in images))


def test_channels_last_images_of_any_size_are_pooled_to_a_point():
    """PyTorch gives that result its strides by `as_strided`."""

    def pool(x):
        return functional.adaptive_avg_pool2d(x.sin(), 1).cos()

    calls = [(torch.randn(n, n + 2, 7, 3).permute(0, 3, 1, 2).requires_grad_(),) for n in (2, 4)]
    assert_as_eager(pool, *calls, dynamic=True, device="reference")


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.project = nn.LayerNorm(16), nn.Linear(16, 48)

    def forward(self, x):
        q, k, v = self.project(self.norm(x)).unflatten(2, (3, 2, 8)).permute(2, 0, 3, 1, 4)
        return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def test_attention_trains_at_any_batch_and_length():
    before = graph_count()
    assert_as_eager(Attention(), (varying(3, 5, 16),), (varying(4, 19, 16),), dynamic=True)
    assert graph_count() == before + 1


def test_attention_gives_zeros_for_a_row_that_is_all_masked():
    def attend(q, k, v, mask):
        return functional.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)

    mask = torch.rand(2, 1, 5, 7) < 0.6
    mask[1, 0, 2] = False
    arguments = varying(2, 4, 5, 8), varying(2, 2, 7, 8), varying(2, 2, 7, 8), mask
    assert_as_eager(attend, arguments, device="reference")


@pytest.mark.parametrize("norm_first", [False, True])
@torch.no_grad()
def test_pytorchs_own_transformer_layers_are_native_in_inference(norm_first):
    activation = "gelu" if norm_first else "relu"
    layer = nn.TransformerEncoderLayer(8, 2, 12, 0, activation, 1e-3, True, norm_first).eval()
    for parameter in layer.parameters():
        parameter.normal_(0, 0.5)

    def function(x, ahead, padding):
        each = {"key_padding_mask": padding, "average_attn_weights": False}
        attended = layer.self_attn(x, x, x, attn_mask=ahead), layer.self_attn(x, x, x, **each)
        return layer(x), layer(x, None, padding), layer(x, ahead, padding), attended

    def arguments(batch, length):
        padding = torch.arange(length) > torch.arange(1, batch + 1)[:, None]
        return torch.randn(batch, length, 8), torch.ones(length, length).triu(1).bool(), padding

    calls = [arguments(3, 5), arguments(4, 4)][: 1 + norm_first]
    assert_as_eager(function, *calls, device="reference")


def test_an_optimizers_step_is_native():
    model, x = nn.Linear(3, 2), torch.randn(4, 3)
    twin = copy.deepcopy(model)
    eager, ours = (torch.optim.AdamW(m.parameters(), 0.1) for m in (model, twin))
    steps = eager.step, compiled(ours.step, fullgraph=False, device="reference")
    for module, step in [*zip((model, twin), steps, strict=True)] * 2:
        module(x).sin().sum().backward()
        step()
    torch.testing.assert_close(twin.state_dict(), model.state_dict())


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_inference_with_writes_in_place_and_upsampling(mode):
    model = nn.Sequential(
        nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.Upsample(scale_factor=2)
    )
    with mode():
        for training in False, True:
            assert_as_eager(model.train(training), (torch.randn(2, 2, 6, 6),), device="reference")


def test_autocast_computes_in_bfloat16():
    model = nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.LayerNorm(32), nn.Linear(32, 4))
    with torch.autocast("cpu", cache_enabled=False):
        assert_as_eager(model, (torch.randn(8, 16),), tolerance=3e-2)


# ---- Sizes and numbers ----


def test_derived_sizes_and_python_numbers_change_without_compiling_again():
    def function(x, count, scale):
        halves = functional.avg_pool1d(x[:, 1:], 2) * scale + count
        ramp = torch.arange(halves.shape[1]) * x.shape[0]
        return (halves + ramp).flatten(), x.tril(count), x[-2:].mean(1), x.shape[1] // 3

    sizes = (4, 9, 3, 0.5), (7, 12, -2, 1.5), (5, 30, 6, -2.25)
    calls = [(varying(rows, columns), *numbers) for rows, columns, *numbers in sizes]
    before = graph_count()
    assert_as_eager(function, *calls, dynamic=True)
    assert graph_count() == before + 1


def test_a_size_may_be_scaled_by_a_float():
    def enlarge(x):
        return functional.interpolate(x, scale_factor=1.7)

    calls = [(torch.randn(2, 3, length),) for length in (5, 11)]
    assert_as_eager(enlarge, *calls, dynamic=True, device="reference")


def test_sizes_and_numbers_may_come_from_data():
    def function(x):
        places = (x > 0).nonzero()
        return places, x[places[:, 0], places[:, 1]].exp() * x.max().item()

    assert_as_eager(function, (torch.randn(4, 5),), (-torch.rand(4, 5),), device="reference")


def test_the_median_of_what_a_mask_keeps_may_be_of_nothing():
    def function(x):
        kept = x[x > 0]
        return kept.median(), kept.nanmedian(), x.long().median()

    calls = [(torch.tensor([3.0, -1, 7, 5]),), (-torch.ones(4),)]
    assert_as_eager(function, *calls, fallback=True, device="reference")


def test_a_result_may_be_wanted_only_for_its_size():
    assert_as_eager(lambda x: len(x.nonzero()), (torch.tensor([1, 0, 2]),), device="reference")


def test_padding_reflects_at_any_size():
    calls = [(varying(2, length),) for length in (5, 8)]
    assert_as_eager(nn.ReflectionPad1d((3, 1)), *calls, dynamic=True, device="reference")


def test_dtypes_promote_and_wrap_as_in_pytorch():
    def function(u, i, h, z):
        return [
            *(u + 200, (u * 3) // 2, u > 100.5, u.sum(), (u > 9) + (u < 3), ~u, u.cumsum(0)),
            *(i / 2, i % -3, i.fmod(3), i**2, i * 0.5, i.clamp(max=1.5), i << 2, i == u),
            *(h * 512, h + 1e5, h == 0.1, h.mean(), (h * h.double()).to(torch.int32), h.softmax(0)),
            *(z * z.conj(), z.abs(), z.imag + 1, (z * 2j).exp(), torch.view_as_real(z * 2)),
        ]

    u, i = torch.arange(0, 256, 32).byte(), torch.arange(-4, 4).int()
    h = torch.tensor([0.1, -3, 200, 7e-3, 1, 0, -0.5, 12]).half()
    assert_as_eager(function, (u, i, h, torch.randn(8, dtype=torch.complex64).conj()))


def test_values_at_the_edges_of_ops():
    def function(x, edges, powers):
        return [
            *(torch.ldexp(x[:3], powers), torch.ldexp(x[:3].double(), powers)),
            *(torch.searchsorted(edges, x), torch.searchsorted(edges, x, right=True)),
            *(x[:0].median(), x[:0].nanmedian(), x.fmax(x.flip(0)), x.fmin(x.flip(0))),
            *(x.half() % 0.1, x.bfloat16().fmod(0.3), (-x).to(torch.float8_e4m3fn).float()),
            torch.arange(0.5, 5, 1.5, dtype=torch.int32),
        ]

    x = torch.tensor([1e-30, 0, 1e30, 1.5, 2, -470, 200, math.inf, math.nan])
    arguments = x, torch.tensor([1, 2, 3, math.nan]), torch.tensor([150, 200, -170])
    assert_as_eager(function, arguments, device="reference")


def test_polar_trains():
    def function(radius, angle):
        return torch.view_as_real(torch.polar(radius, angle))

    assert_as_eager(function, (varying(3), varying(2, 3)), device="reference")


# ---- Memory ----


def test_inputs_of_any_layout_are_read_and_written():
    def function(turned, gapped, repeated, cache):
        turned.mul_(2)
        gapped -= gapped.flip(0)
        cache[:, 1:] = cache[:, :-1] + repeated[:, 1:]
        return turned + 1, gapped * repeated

    def arguments():
        turned, gapped = torch.randn(6, 4).T, torch.randn(4, 13)[:, 1::2]
        return turned, gapped, torch.randn(6).expand(4, 6), torch.randn(4, 6)

    assert_as_eager(function, arguments(), arguments())


def test_writes_reach_inputs_that_share_memory():
    def function(a, b):
        a.add_(1)
        b.mul_(2)
        return a.sum() + b.sum()

    grid, other = torch.randn(4, 6), torch.randn(4, 6)
    overlapping, interleaved = (grid[:3], grid[1:]), (other[:, :2], other[:, 2:])
    for arguments in overlapping, interleaved:
        torch.compiler.reset()
        assert_as_eager(function, arguments, device="reference")


def test_a_write_reaches_a_lazy_conjugate():
    z = torch.tensor([1 + 2j, 3 - 1j])
    compiled(lambda z: z.mul_(2j), device="reference")(z.conj())
    assert z.tolist() == [4 - 2j, -2 - 6j]


def test_results_share_memory_as_they_do_eagerly():
    def function(x):
        y = x + 1
        return x[1:].T, y, y[0], y.clone()

    x = torch.zeros(3, 2)
    view, whole, row, own = compiled(function, device="reference")(x)
    view += 5
    row += 2
    assert x.tolist() == [[0, 0], [5, 5], [5, 5]]
    assert whole.tolist() == [[3, 3], [1, 1], [1, 1]]
    assert own.tolist() == [[1, 1]] * 3


def test_threads_share_a_compiled_function():
    function, inputs = compiled(lambda x: (x @ x).tanh()), list(torch.randn(16, 48, 48))
    function(inputs[0])
    with ThreadPoolExecutor(4) as pool:
        torch.testing.assert_close(
            list(pool.map(function, inputs)), [(x @ x).tanh() for x in inputs]
        )


# ---- Parameters ----


@pytest.mark.parametrize("freeze", [False, True])
@torch.no_grad()
def test_a_result_follows_the_parameters(freeze):
    x, before = torch.randn(5, 8), graph_count()
    for _ in range(3):  # Dynamo compiles once for the class, and addresses are reused
        model = nn.Linear(8, 4)
        ours = compiled(model, freeze=freeze)
        torch.testing.assert_close(ours(x), model(x))
        model.weight.mul_(2)
        torch.testing.assert_close(ours(x), model(x))
        model.bias.data = torch.randn(4)
        torch.testing.assert_close(ours(x), model(x))
        del model, ours
        gc.collect(1)
    assert graph_count() == before + 1


@torch.no_grad()
def test_freezing_copies_parameters_but_not_the_buffers_that_change():
    model, x = nn.BatchNorm1d(3), torch.randn(6, 3)
    twin = copy.deepcopy(model)
    ours = compiled(twin, freeze=True, device="reference")
    for _ in range(2):
        torch.testing.assert_close(ours(x), model(x))
        twin.weight.data.zero_()  # which PyTorch does not count as a change
    torch.testing.assert_close(twin.running_mean, model.running_mean)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_freezing_sees_what_another_graph_writes_to_a_buffer(mode):
    module = nn.Module()
    with mode():
        module.count = nn.Buffer(torch.zeros(2))
    read = compiled(lambda x: x + module.count, freeze=True, device="reference")
    write = compiled(lambda x: module.count.add_(x).sum(), device="reference")
    with torch.inference_mode():
        for count in range(3):
            assert read(torch.zeros(2)).tolist() == [count] * 2
            write(torch.ones(2))


# ---- Random numbers ----


@pytest.mark.parametrize("checkpointed", [False, True])
def test_dropout_follows_the_seed_and_its_gradient_the_mask(checkpointed):
    def twice(x):
        return functional.dropout(x, 0.25) * functional.dropout(x, 0.5)

    def recomputed(x):
        return checkpoint(twice, x, use_reentrant=False)

    function = compiled(recomputed if checkpointed else twice)
    x = torch.ones(40000, requires_grad=True)
    torch.manual_seed(1)
    first, second = function(x), function(x)
    torch.manual_seed(1)
    assert torch.equal(function(x), first)
    assert not torch.equal(second, first)
    assert first.unique().tolist() == pytest.approx([0, 8 / 3])
    assert (first != 0).float().mean().item() == pytest.approx(0.375, abs=0.01)
    for _ in range(2):
        (slope,) = torch.autograd.grad(first.sum(), x, retain_graph=True)
        torch.testing.assert_close(slope, 2 * first)


def test_draws_have_their_distributions():
    def draw(x):
        scaled = torch.empty_like(x).uniform_(2, 4), torch.empty_like(x).normal_(1, 3)
        whole = torch.randint(3, 7, x.shape), torch.bernoulli(x + 0.2), torch.randperm(len(x))
        return torch.rand_like(x), torch.randn(x.shape), *scaled, *whole

    *drawn, order = compiled(draw, device="reference")(torch.zeros(10000))
    moments = [(0.5, 12**-0.5), (0, 1), (3, 3**-0.5), (1, 3), (4.5, 1.25**0.5), (0.2, 0.4)]
    for x, (mean, deviation) in zip(drawn, moments, strict=True):
        assert x.float().mean().item() == pytest.approx(mean, abs=0.05 * deviation)
        assert x.float().std().item() == pytest.approx(deviation, rel=0.05)
    assert sorted(order.tolist()) == list(range(10000)) != order.tolist()


# ---- Fallbacks and errors ----


def solve(a, b):
    x = torch.linalg.solve(a @ a.T + torch.eye(len(a)), b.exp())
    return torch.special.i1(x.T * 0.1) + a[0]


def test_other_ops_run_in_pytorch_and_are_listed():
    with pytest.warns(UserWarning, match="leaves these to PyTorch") as caught:
        calls = (varying(3, 3), varying(3, 2)), (varying(5, 5), varying(5, 4))
        assert_as_eager(solve, *calls, dynamic=True, fallback="warn", device="reference")
    assert "aten.special_i1" in "".join(str(warning.message) for warning in caught)


def test_without_fallback_they_are_an_error_that_gives_their_lines():
    lines = rf"{line_of(solve, 1)}aten._linalg_solve_ex(.|\n)*{line_of(solve, 2)}aten.special_i1"
    with pytest.raises(NotImplementedError, match=lines):
        compiled(solve)(torch.randn(3, 3), torch.randn(3, 2))


def test_branches_and_custom_ops_run_in_pytorch():
    @torch.library.custom_op("frit_tests::accumulate", mutates_args=["total"])
    def accumulate(total: torch.Tensor, x: torch.Tensor) -> None:
        total += x

    def function(total, x):
        before = total * 2
        accumulate(total, x.exp())
        return before + torch.cond(x.sum() > 0, torch.sin, torch.cos, [total + 1])

    calls = [(torch.randn(4), sign * torch.rand(4)) for sign in (1, -1)]
    assert_as_eager(function, *calls, fallback=True, device="reference")


def test_a_bad_index_is_an_index_error_at_its_line():
    def look_up(table, indices):
        return functional.embedding(indices, table) * 2

    function, table = compiled(look_up), torch.randn(5, 3)
    for bad, fault in (5, "5"), (-1, "negative"):
        with pytest.raises(IndexError, match=f"{line_of(look_up, 1)}.*{fault}"):
            function(table, torch.tensor([0, bad]))
    torch.testing.assert_close(function(table, torch.tensor([4, 0])), table[[4, 0]] * 2)


@pytest.mark.parametrize(
    ("options", "fault"),
    [({"frozen": True}, "no option 'frozen'.*'freeze'"), ({"freeze": "no"}, "must be one of")],
)
def test_a_wrong_option_is_named(options, fault):
    with pytest.raises(RuntimeError, match=fault):
        compiled(lambda x: x + 1, **options)(torch.ones(1))
