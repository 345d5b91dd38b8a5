"""Products, norms, softmax and attention."""

import math
from collections.abc import Sequence

from frit._torch.aten.pointwise import scaled
from frit._torch.aten.table import rule, rules
from frit._torch.aten.terms import Builder, Operand, Sizes, Term, refuse

# ---- Products ----


@rule("mm bmm mv dot _int_mm")
def multiply(b: Builder, x: Term, y: Term, *_: object) -> Term:
    return b.promoted(x) @ b.promoted(y)


def added(b: Builder, product: Term, bias: Term, beta: Operand, alpha: Operand) -> Term:
    """With a beta of 0, even a NaN in the bias is ignored."""
    product = product if alpha == 1 else product * b.promoted(alpha)
    return product if beta == 0 else product + scaled(b, bias, beta)


rules(
    {
        "addmm.default baddbmm.default addmv": lambda b, bias, x, y, beta, alpha: added(
            b, multiply(b, x, y), bias, beta, alpha
        ),
        "addbmm": lambda b, bias, x, y, beta, alpha: added(
            b, multiply(b, x, y).sum(axis=0), bias, beta, alpha
        ),
    }
)


@rule("_trilinear")
def trilinear(
    b: Builder,
    x: Term,
    y: Term,
    z: Term,
    x_lacks: Sequence[int],
    y_lacks: Sequence[int],
    z_lacks: Sequence[int],
    summed: Sequence[int],
    _: object,
) -> Term:
    def labels(lacking: Sequence[int]) -> str:
        rank = x.rank + len(x_lacks)
        return "".join(chr(97 + i) for i in range(rank) if not {i, i - rank} & {*lacking})

    equation = f'"{labels(x_lacks)},{labels(y_lacks)},{labels(z_lacks)}->{labels(summed)}"'
    return b.apply("einsum", *map(b.promoted, (x, y, z)), equation=equation)


# ---- Norms ----


def spread_over(x: Term, reduced: Term, axes: Sequence[int]) -> Term:
    """As frit's own norms and softmax do it, so that the steps are shared with theirs."""
    return reduced.broadcast(shape=x.shape, axes=[i for i in range(x.rank) if i not in axes])


def affine(x: Term, shape: Sizes, scale: Term | None, bias: Term | None) -> tuple[Term, Term]:
    """What is missing is 1, or the zero that changes nothing."""
    return (
        scale.to(x.dtype) if scale else x.builder.full(shape, 1, x.dtype),
        bias.to(x.dtype) if bias else x.builder.full(shape, -0.0, x.dtype),
    )


@rule("native_layer_norm")
def layer_norm(
    b: Builder, x: Term, shape: Sizes, scale: Term | None, bias: Term | None, epsilon: float
) -> tuple[Term, Term, Term]:
    x, axes = x.widened(), range(x.rank - len(shape), x.rank)
    mean = x.mean(axes=axes)
    centred = x - spread_over(x, mean, axes)
    inverse = ((centred * centred).mean(axes=axes) + epsilon).sqrt().reciprocal()
    return x.layer_norm(*affine(x, shape, scale, bias), axes=axes, epsilon=epsilon), mean, inverse


@rule("_native_batch_norm_legit_no_training")
def batch_norm(
    b: Builder,
    x: Term,
    scale: Term | None,
    bias: Term | None,
    mean: Term,
    variance: Term,
    _: object,
    epsilon: float,
) -> tuple[Term, Term, Term]:
    """The statistics that it also gives are empty on the CPU, but not on CUDA."""
    x = x.widened()
    mean, variance = mean.to(x.dtype), variance.to(x.dtype)
    y = x.batch_norm(*affine(x, mean.shape, scale, bias), mean, variance, epsilon=epsilon)
    if b.shapes[1] == [0]:
        return y, b.full([0], 0), b.full([0], 0)
    return y, mean, (variance + epsilon).rsqrt()


# ---- Softmax and attention ----

rules(
    {
        "_softmax": lambda b, x, axis, _: b.cast(x).at_least_1d().softmax(axis=axis),
        "_log_softmax": lambda b, x, axis, _: b.cast(x).at_least_1d().log_softmax(axis=axis),
    }
)


def all_masked(x: Term, axis: int) -> Term:
    return x.reduce_max(axis=axis).unsqueeze(axes=[axis]).equal(-math.inf)


@rule("_safe_softmax")
def safe_softmax(b: Builder, x: Term, axis: int, _: object) -> Term:
    x = b.cast(x).at_least_1d()
    return all_masked(x, axis).where(0, x.softmax(axis=axis))


def attend(
    q: Term, k: Term, v: Term, p: float, causal: bool, mask: Term | None, scale: float | None
) -> tuple[Term, Term]:
    """The result, and each row's logsumexp. Both are 0 for a row that is all masked."""
    if p:
        refuse("it has dropout")
    b = q.builder
    if k.shape[1] != q.shape[1]:
        k, v = (x.repeat(repeats=[q.shape[1] // k.shape[1]], axes=[1]) for x in (k, v))
    factor = b.cast(q.shape[-1], "f64").rsqrt().to(q.dtype) if scale is None else scale
    scores = q @ k.swap_axes(axes=[-2, -1]) * factor
    hidden = b.iota(scores.shape[-2:], 0) < b.iota(scores.shape[-2:], 1)
    unseeing = b.cast(False, "bool")
    if mask:
        mask = hidden.where(-math.inf, mask.to(q.dtype)) if causal else mask.to(q.dtype)
        unseeing = all_masked(mask, -1)
        scores = scores + unseeing.where(0, mask)
    elif causal:
        scores = hidden.where(-math.inf, scores)
    top = scores.reduce_max(axis=-1)
    logs = top + (scores - spread_over(scores, top, [3])).exp().reduce_sum(axis=-1).log()
    return unseeing.where(0, scores.softmax() @ v), unseeing.where(0, logs.unsqueeze(axes=[-1]))


rules(
    {
        "_scaled_dot_product_flash_attention_for_cpu": lambda b, q, k, v, *how: attend(
            q.widened(), k.widened(), v.widened(), *how
        ),
        "_scaled_dot_product_flash_attention_for_cpu_backward": (
            lambda b, gradient, q, k, v, _, __, *how: b.vjp(
                lambda q, k, v: attend(q, k, v, *how)[0], gradient, q, k, v
            )
        ),
    }
)
