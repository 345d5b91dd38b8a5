"""The benchmark's workloads. Each returns (module, inputs), seeded.

Weights are random, which does not change the time that a dense model takes.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Work = tuple[nn.Module, tuple[Tensor, ...]]
Maker = Callable[[], Work]

WORKLOADS: dict[str, tuple[str, Maker]] = {}
OVER_ALL_PAIRS = {"nbody_forces"}


def workload(group: str) -> Callable[[Maker], Maker]:
    def register(make: Maker) -> Maker:
        WORKLOADS[make.__name__] = (group, make)
        return make

    return register


def enlarged(name: str, inputs: tuple[Tensor, ...], scale: int) -> list[Tensor]:
    """For about `scale` times the work: the first input is repeated, and those as long as it."""
    times = math.isqrt(scale) if name in OVER_ALL_PAIRS else scale
    return [torch.cat([x] * times) if len(x) == len(inputs[0]) else x for x in inputs]


class Function(nn.Module):
    """A plain function as a module, with `weights` passed after its inputs."""

    def __init__(self, fn: Callable[..., Any], *weights: Tensor) -> None:
        super().__init__()
        self.fn = fn
        for i, weight in enumerate(weights):
            self.register_buffer(f"weight{i}", weight)

    def forward(self, *inputs: Tensor) -> Any:
        return self.fn(*inputs, *self.buffers())


class Hub(nn.Module):
    """A transformers model, reduced to its first output."""

    def __init__(self, kind: str, **settings: Any) -> None:
        super().__init__()
        import transformers

        config = transformers.AutoConfig.for_model(kind, **settings)
        config.use_cache = False
        self.model = transformers.AutoModel.from_config(config).eval()

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x)[0]


class UNet(nn.Module):
    """Widths double on the way down. The way up alternates transposed convolution and resizing."""

    def __init__(self, outer: int, width: int, depth: int) -> None:
        super().__init__()
        self.down = self.stage(outer, width)
        self.inner = UNet(width, 2 * width, depth - 1) if depth > 1 else None
        if self.inner:
            self.grow = (
                nn.ConvTranspose2d(2 * width, width, 2, 2)
                if depth % 2
                else nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(2 * width, width, 1))
            )
            self.up = self.stage(2 * width, width)

    @staticmethod
    def stage(before: int, after: int) -> nn.Module:
        layers: list[nn.Module] = []
        for channels in before, after:
            layers += nn.Conv2d(channels, after, 3, padding=1), nn.GroupNorm(8, after), nn.SiLU()
        return nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        if not self.inner:
            return x
        return self.up(torch.cat([x, self.grow(self.inner(F.max_pool2d(x, 2)))], 1))


def calibrated(model: nn.Module, shape: tuple[int, ...]) -> Work:
    """Fits batch-norm statistics, so that activations keep a realistic scale."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
        # Some exporter versions give two folded convolutions one bias unless each has its own.
        if isinstance(layer, nn.Conv2d) and layer.bias is None:
            layer.bias = nn.Parameter(0.01 * torch.randn(layer.out_channels))
    with torch.no_grad():
        model.train()(torch.randn(4, *shape[1:]))
    return model.eval(), (torch.randn(shape),)


def tokens(batch: int, length: int) -> tuple[Tensor]:
    return (torch.randint(1000, (batch, length)),)


MINILM = dict(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)


@workload("models")
def minilm_16() -> Work:
    return Hub("bert", **MINILM), tokens(1, 16)


@workload("models")
def minilm_8x128() -> Work:
    return Hub("bert", **MINILM), tokens(8, 128)


@workload("models")
def bert_base_128() -> Work:
    return Hub("bert"), tokens(1, 128)


@workload("models")
def distilgpt2_256() -> Work:
    return Hub("gpt2", n_layer=6), tokens(1, 256)


@workload("models")
def vit_small() -> Work:
    size = dict(hidden_size=384, num_attention_heads=6, intermediate_size=1536)
    return Hub("vit", **size), (torch.randn(1, 3, 224, 224),)


@workload("models")
def resnet50() -> Work:
    return calibrated(Hub("resnet"), (1, 3, 224, 224))


@workload("models")
def mobilenet_v2() -> Work:
    return calibrated(Hub("mobilenet_v2", tf_padding=False), (1, 3, 224, 224))


@workload("others")
def llama_128() -> Work:
    size = dict(hidden_size=512, intermediate_size=1408, num_hidden_layers=4, vocab_size=1000)
    return Hub("llama", num_attention_heads=8, num_key_value_heads=2, **size), tokens(1, 128)


@workload("others")
def convnext() -> Work:
    size = dict(hidden_sizes=[64, 128, 256, 512], depths=[2, 2, 6, 2], layer_scale_init_value=0.5)
    return Hub("convnext", **size), (torch.randn(1, 3, 224, 224),)


@workload("others")
def unet() -> Work:
    return UNet(3, 32, depth=4), (torch.randn(1, 3, 128, 128),)


@workload("others")
def prime_transformer() -> Work:
    """Its width is 7 heads of 53."""
    size = dict(hidden_size=371, num_attention_heads=7, intermediate_size=1009, vocab_size=1009)
    return Hub("bert", num_hidden_layers=3, **size), tokens(3, 101)


@workload("others")
def prime_convnet() -> Work:
    size = dict(embedding_size=37, hidden_sizes=[37, 67, 131, 257], depths=[2, 2, 2, 2])
    return calibrated(Hub("resnet", layer_type="basic", **size), (3, 3, 211, 173))


@workload("matmul")
def matmul_1024() -> Work:
    return Function(torch.matmul), (torch.randn(1024, 1024), torch.randn(1024, 1024))


@workload("matmul")
def matmul_f64_768() -> Work:
    a, b = torch.randn(2, 768, 768, dtype=torch.float64)
    return Function(torch.matmul), (a.clone(), b.clone())


@workload("matmul")
def linear_128x768x3072() -> Work:
    return nn.Linear(768, 3072), (torch.randn(128, 768),)


@workload("chains")
def bias_gelu() -> Work:
    return Function(lambda x, b: F.gelu(x + b), torch.randn(3072)), (torch.randn(512, 3072),)


@workload("chains")
def masked_softmax() -> Work:
    def fn(scores: Tensor, mask: Tensor) -> Tensor:
        return torch.softmax(scores * 0.125 + mask, -1)

    return Function(fn), (torch.randn(12, 384, 384), torch.randn(384, 384))


@workload("chains")
def residual_layernorm() -> Work:
    def fn(x: Tensor, residual: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
        return F.layer_norm(x + residual, (768,), gain, bias)

    module = Function(fn, torch.randn(768), torch.randn(768))
    return module, (torch.randn(1024, 768), torch.randn(1024, 768))


@workload("chains")
def adam_update() -> Work:
    def fn(p: Tensor, g: Tensor, m: Tensor, v: Tensor) -> tuple[Tensor, ...]:
        m = 0.9 * m + 0.1 * g
        v = 0.999 * v + 0.001 * g * g
        return p - 1e-3 * m / (v.sqrt() + 1e-8), m, v

    n = 1 << 20
    return Function(fn), (torch.randn(n), torch.randn(n), torch.randn(n), torch.rand(n))


@workload("chains")
def black_scholes() -> Work:
    def cdf(x: Tensor) -> Tensor:
        return 0.5 * (1 + torch.erf(x / math.sqrt(2)))

    def fn(spot: Tensor, strike: Tensor, years: Tensor) -> Tensor:
        spread = 0.3 * years.sqrt()
        d = (torch.log(spot / strike) + 0.065 * years) / spread
        return spot * cdf(d) - strike * torch.exp(-0.02 * years) * cdf(d - spread)

    return Function(fn), tuple(torch.rand(1 << 20) + 0.5 for _ in range(3))


@workload("chains")
def nbody_forces() -> Work:
    def fn(position: Tensor, mass: Tensor) -> Tensor:
        d = position[None] - position[:, None]
        r2 = (d * d).sum(-1) + 1e-2
        return (d * (mass / (r2 * r2.sqrt()))[..., None]).sum(1)

    return Function(fn), (torch.randn(1024, 3), torch.rand(1024))


@workload("chains")
def heat_stencil() -> Work:
    def fn(u: Tensor) -> Tensor:
        for _ in range(4):
            around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
            u = 0.6 * u[1:-1, 1:-1] + 0.1 * around
        return u

    return Function(fn), (torch.randn(1024, 1024),)


@workload("latency")
def tiny_mlp() -> Work:
    layers = nn.Linear(32, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 8)
    return nn.Sequential(*layers), (torch.randn(1, 32),)
