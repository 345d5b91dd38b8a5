"""Decompositions that keep an op's gradient, for graphs that frit differentiates.

PyTorch's own are meant to run below autograd. Differentiated, these ops' would give NaN, from a
branch that is not taken, or share a gradient at a bound or a tie otherwise than eager PyTorch does.
One that returns NotImplemented leaves the op to its rule.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp.decompositions import apply_loss_reduction, pw_cast_for_opmath

from frit._torch.aten.table import Op, decompositions

aten = torch.ops.aten


def _clamp(x: Tensor, low: Any = None, high: Any = None) -> Any:
    """On a bound, x gets all."""
    bounds = [bound for bound in (low, high) if bound is not None]
    if not x.is_floating_point() or any(getattr(b, "dtype", x.dtype) != x.dtype for b in bounds):
        return NotImplemented
    x = x if low is None else torch.where((x < low) | (low != low), low, x)
    return x if high is None else torch.where((x > high) | (high != high), high, x)


def _hardtanh(x: Tensor, low: float = -1, high: float = 1) -> Tensor:
    """On a bound, x gets nothing."""
    return torch.where(x <= low, low, torch.where(x >= high, high, x)).to(x.dtype)


def _hardsigmoid(x: Tensor) -> Tensor:
    return _hardtanh(x + 3, 0, 6) / 6


def _elu(x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    below = torch.expm1(torch.where(x > 0, 0, x) * input_scale)
    return torch.where(x > 0, x * scale, below * (alpha * scale))


def _softplus(x: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    is_linear = x * beta > threshold
    return torch.where(is_linear, x, torch.where(is_linear, 0, x * beta).exp().log1p() / beta)


def _sinc(x: Tensor) -> Tensor:
    angle = torch.where(x == 0, 1, x).to(torch.promote_types(x.dtype, torch.float32)) * math.pi
    return torch.where(x == 0, 1, angle.sin() / angle).to(torch.result_type(x, 1.0))


def _norm(
    x: Tensor, order: float = 2, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Any:
    if dtype or not x.is_floating_point() or not 1 < order < math.inf:
        return decompositions()[aten.linalg_vector_norm.default](
            x, order, dim, keepdim, dtype=dtype
        )
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    total = wide.abs().pow(order).sum(dim, keepdim)
    return torch.where(total == 0, 0, torch.where(total == 0, 1, total).pow(1 / order)).to(x.dtype)


def _extreme(find: Callable[..., Tensor]) -> Callable[..., Any]:
    """Of equal elements, the one whose place is returned gets all."""

    def compute(x: Tensor, dim: int, keepdim: bool = False) -> Any:
        if not x.is_floating_point():
            return NotImplemented
        places = find(x, dim, True)
        both = x.gather(dim, places), places
        return both if keepdim else tuple(y.squeeze(dim) for y in both)

    return compute


def _safe_softmax(x: Tensor, dim: int, dtype: Any = None) -> Tensor:
    is_masked = (x == -math.inf).all(dim, keepdim=True)
    return torch.where(is_masked, 0, torch.where(is_masked, 0, x).softmax(dim, dtype))


def _binary_cross_entropy(x: Tensor, target: Tensor, weight: Any = None, reduction: int = 1) -> Any:
    fixed = x.detach()
    loss = (target - 1) * (-fixed).log1p().clamp_min(-100) - target * fixed.log().clamp_min(-100)
    slope = (fixed - target.detach()) / (fixed * (1 - fixed)).clamp_min(1e-12)
    loss = loss + (x - fixed) * slope
    return apply_loss_reduction(loss if weight is None else loss * weight, reduction)


def _unpool(op: Op, rank: int) -> Callable[..., Tensor]:
    """Every element gets the gradient of its place, also where several share one."""

    def compute(x: Tensor, places: Tensor, *sizes: Any) -> Tensor:
        y = decompositions()[op](x.detach(), places, *sizes)
        nothing = torch.where(x.isfinite(), x - x.detach(), 0).flatten(-rank)
        return y.flatten(-rank).scatter_add(-1, places.flatten(-rank), nothing).view(y.shape)

    return compute


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """PyTorch's raises its norms to `eps` in place, unseen by autograd."""

    def unit(x: Tensor) -> Tensor:
        norm = torch.linalg.vector_norm(x, 2, dim, keepdim=True)
        return x / (norm.detach().clamp_min(eps) + (norm - norm.detach()))

    dtype = torch.result_type(x1, x2)
    first, second = (unit(x.to(dtype)) for x in torch.broadcast_tensors(x1, x2))
    return (first * second).sum(dim)


_WIDENED: dict[Op, Callable[..., Any]] = {
    aten.hardsigmoid.default: _hardsigmoid,
    aten.hardswish.default: lambda x: x * _hardsigmoid(x),
    aten.elu.default: _elu,
    aten.celu.default: lambda x, alpha=1: _elu(x, alpha, 1, 1 / alpha),
    aten.softplus.default: _softplus,
    aten.mish.default: lambda x: x * _softplus(x).tanh(),
    aten.binary_cross_entropy.default: _binary_cross_entropy,
}

SLOPES: dict[Op, Callable[..., Any]] = {
    **{op: pw_cast_for_opmath(function) for op, function in _WIDENED.items()},
    **dict.fromkeys([aten.clamp.default, aten.clamp.Tensor], _clamp),
    **dict.fromkeys([aten.clamp_min.default, aten.clamp_min.Tensor], _clamp),
    **dict.fromkeys(
        [aten.clamp_max.default, aten.clamp_max.Tensor], lambda x, high: _clamp(x, None, high)
    ),
    aten.sinc.default: _sinc,
    aten.hardtanh.default: _hardtanh,
    aten.linalg_vector_norm.default: _norm,
    aten.max_unpool2d.default: _unpool(aten.max_unpool2d.default, 2),
    aten.max_unpool3d.default: _unpool(aten.max_unpool3d.default, 3),
    aten.max.dim: _extreme(torch.argmax),
    aten.min.dim: _extreme(torch.argmin),
    aten._safe_softmax.default: _safe_softmax,
}
