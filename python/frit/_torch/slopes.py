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
from torch._decomp.decompositions import (
    apply_loss_reduction,
    pw_cast_for_int_to_real,
    pw_cast_for_opmath,
)
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes

from frit._errors import Unguardable
from frit._torch.aten.table import Op, decompositions

aten = torch.ops.aten


def _clamp(x: Tensor, low: Any = None, high: Any = None) -> Any:
    """On a bound, x gets all."""
    promotion = ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT
    _, dtype = elementwise_dtypes(x, low, high, type_promotion_kind=promotion)
    if not dtype.is_floating_point:
        return NotImplemented
    x, low, high = (y.to(dtype) if isinstance(y, Tensor) else y for y in (x, low, high))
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


def _sgn(x: Tensor) -> Tensor:
    return (
        torch.where(x == 0, 0, x / torch.where(x == 0, 1, x.abs())) if x.is_complex() else x.sign()
    )


def _times_log(log: Callable[[Tensor], Tensor]) -> Any:
    """Where x is 0 its slope is still the logarithm, if there is one."""

    def compute(x: Tensor, y: Any) -> Tensor:
        y = y if isinstance(y, Tensor) else x.new_full((), y)
        is_void = (x == 0) & ~(log(y).isfinite() | y.isnan())
        return torch.where(is_void, 0, x * log(torch.where(is_void, 1, y)))

    return pw_cast_for_int_to_real(compute)


def _power(x: Tensor, exponent: float) -> Tensor:
    """Of what is not negative, with no slope at 0."""
    at_zero = 0 if exponent > 0 else math.inf
    return torch.where(x == 0, at_zero, torch.where(x == 0, 1, x).pow(exponent))


def _euclidean_distances(x: Tensor, y: Tensor) -> Tensor:
    squares = (x * x).sum(-1, True) - 2 * (x @ y.mT) + (y * y).sum(-1, True).mT
    return _power(squares.clamp_min(0), 0.5)


def _norm(
    x: Tensor, order: float = 2, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Any:
    if order in (0, 1, math.inf, -math.inf):
        return decompositions()[aten.linalg_vector_norm.default](
            x, order, dim, keepdim, dtype=dtype
        )
    dtype = dtype or x.dtype
    sizes = x.to(torch.promote_types(dtype, torch.float32)).abs()
    total = (sizes.pow(order) if order > 1 else _power(sizes, order)).sum(dim, keepdim)
    return _power(total, 1 / order).to(dtype.to_real())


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


def _embedding_bag(
    table: Tensor, indices: Tensor, offsets: Tensor, scales: bool = False, *_: Any
) -> Any:
    if scales:
        raise Unguardable("it scales the gradient of an embedding bag by frequency")
    return NotImplemented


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
    **dict.fromkeys([aten.xlogy.Tensor, aten.xlogy.Scalar_Other], _times_log(torch.log)),
    **dict.fromkeys(
        [aten.special_xlog1py.default, aten.special_xlog1py.other_scalar], _times_log(torch.log1p)
    ),
    aten.sinc.default: _sinc,
    aten.sgn.default: _sgn,
    aten._euclidean_dist.default: _euclidean_distances,
    aten._embedding_bag.default: _embedding_bag,
    aten.hardtanh.default: _hardtanh,
    aten.linalg_vector_norm.default: _norm,
    aten.max_unpool2d.default: _unpool(aten.max_unpool2d.default, 2),
    aten.max_unpool3d.default: _unpool(aten.max_unpool3d.default, 3),
    aten.max.dim: _extreme(torch.argmax),
    aten.min.dim: _extreme(torch.argmin),
    aten._safe_softmax.default: _safe_softmax,
}
