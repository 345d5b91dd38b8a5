"""Reductions, scans, sorts and searches."""

import math
from collections.abc import Sequence
from typing import TypeAlias

from frit._torch.aten.pointwise import in_common_dtype
from frit._torch.aten.table import Rule, rule, rules
from frit._torch.aten.terms import Builder, Operand, Size, Term, position

Dim: TypeAlias = int | Sequence[int] | None


def axes_of(x: Term, dim: Dim) -> list[int]:
    """To PyTorch, an empty list of axes means all."""
    axes = [dim] if isinstance(dim, int) else dim or range(x.rank)
    return sorted(axis % x.rank for axis in axes) if x.rank else []


def reduction(op: str) -> Rule:
    return lambda b, x, dim=None, *_: b.apply(op, b.cast(x), axes=axes_of(x, dim))


def total(op: str) -> Rule:
    return lambda b, x, *_: b.apply(op, b.cast(x))


def extreme(op: str) -> Rule:
    return lambda b, x, dim, _: [b.apply(o, x, axes=axes_of(x, dim)) for o in (op, f"arg{op}")]


def truth(op: str) -> Rule:
    """These alone take an empty list of axes as none."""
    return lambda b, x, dim=None, *_: b.apply(
        op, x.to("bool"), axes=[] if dim == [] else axes_of(x, dim)
    )


def spread(op: str, with_mean: bool = False) -> Rule:
    def compute(b: Builder, x: Term, dim: Dim, correction: float | None, *_: object) -> list[Term]:
        x, axes = x.widened(), axes_of(x, dim)
        result = b.apply(op, x, axes=axes, correction=1 if correction is None else correction)
        return [result, x.mean(axes=axes)] if with_mean else [result]

    return compute


def running_extreme(op: str) -> Rule:
    def compute(b: Builder, x: Term, axis: int) -> tuple[Term, Term]:
        x = x.at_least_1d()
        values = b.apply(op, x, axis=axis)
        records = (x.equal(values) | x.is_nan()).where(b.iota(x.shape, axis), 0)
        return values, records.cumulative_max(axis=axis)

    return compute


@rule("logcumsumexp")
def running_logsumexp(b: Builder, x: Term, axis: int) -> Term:
    """Each pass doubles the count of the terms that an element covers."""
    x = x.to("c128" if x.dtype[0] == "c" else "f64").at_least_1d()
    for bit in range(int(x.shape[axis] - 1).bit_length()):
        low = x.box(axis, 1 << bit, 0)["starts"]
        x = x.logaddexp(x.pad(-math.inf, low=low).slice(shape=x.shape))
    return x


@rule("topk")
def top(b: Builder, x: Term, k: Size | None, axis: int, largest: bool, *_: object) -> list[Term]:
    x = x.at_least_1d()
    count = x.shape[axis] if k is None else k
    return b.apply_many("top_k", x, k=count, axis=axis, descending=largest)


def ranked(x: Term, axis: int, ranks: Term) -> tuple[Term, Term]:
    """The elements that a sort would put at `ranks`, and where they are."""
    x = x.at_least_1d()
    ranks = ranks.broadcast(shape=x.box(axis, 0, 1)["shape"])
    places = x.argsort(axis=axis).gather_elements(ranks, axis=axis)
    return x.gather_elements(places, axis=axis), places


def median(x: Term, axis: int, skip_nan: bool) -> tuple[Term, Term]:
    """The lower one. NaNs sort last, so the count of numbers is the rank of the first NaN."""
    x = x.at_least_1d()
    numbers = (~x.is_nan()).sum(axis=axis, keep_axes=True)
    middle = (numbers - 1).maximum(0) // 2
    return ranked(x, axis, middle if skip_nan else (numbers < x.shape[axis]).where(numbers, middle))


def median_of_all(x: Term, skip_nan: bool) -> Term:
    """Of no elements it is NaN."""
    x = x.flattened()
    lacking = 1 - position(1, x.shape[0])
    return median(x.pad(math.nan, high=[lacking]), 0, skip_nan)[0]


@rule("searchsorted")
def search(
    b: Builder,
    edges: Term,
    x: Operand,
    _: object,
    right: bool,
    side: str | None,
    order: Term | None,
) -> Term:
    """By PyTorch's very steps of bisection, on which it depends whether a NaN edge is met."""
    edges, x = in_common_dtype(b, edges.gather_elements(order, axis=-1) if order else edges, x)
    length = int(edges.shape[-1])
    low, high = b.full(x.shape, 0, "i64"), b.full(x.shape, length, "i64")
    for _ in range(length.bit_length()):
        middle = (low + high).shift_right(1).minimum(length - 1)
        edge = edges.take(middle) if edges.rank == 1 else edges.gather_elements(middle, axis=-1)
        is_before = edge > x if right or side == "right" else edge >= x
        low, high = is_before.where(low, middle + 1), is_before.where(middle, high)
    return low


rules(
    {
        "sum.default": total("sum"),
        "prod.default": total("prod"),
        "mean.default": total("mean"),
        "max.default": total("max"),
        "min.default": total("min"),
        "sum.dim_IntList": reduction("sum"),
        "prod.dim_int": reduction("prod"),
        "mean.dim": reduction("mean"),
        "amax": reduction("max"),
        "amin": reduction("min"),
        "logsumexp": reduction("logsumexp"),
        "max.dim": extreme("max"),
        "min.dim": extreme("min"),
        "argmax": lambda b, x, dim, _: x.argmax(axes=axes_of(x, dim)),
        "argmin": lambda b, x, dim, _: x.argmin(axes=axes_of(x, dim)),
        "any _is_any_true": truth("reduce_max"),
        "all _is_all_true": truth("reduce_min"),
        "count_nonzero": lambda b, x, dim: x.to("bool").sum(axes=axes_of(x, dim)),
        "var.correction": spread("var"),
        "std.correction": spread("std"),
        "var_mean.correction": spread("var", with_mean=True),
        "std_mean.correction": spread("std", with_mean=True),
        "cumsum": lambda b, x, axis, _: b.cast(x).at_least_1d().cumulative_sum(axis=axis),
        "cumprod": lambda b, x, axis, _: b.cast(x).at_least_1d().cumulative_prod(axis=axis),
        "cummax": running_extreme("cumulative_max"),
        "cummin": running_extreme("cumulative_min"),
        "sort.default": lambda b, x, axis, down: top(b, x, None, axis, down),
        "sort.stable": lambda b, x, _, axis, down: top(b, x, None, axis, down),
        "kthvalue": lambda b, x, k, axis, _: ranked(x, axis, b.cast(k - 1, "i64")),
        "median.dim": lambda b, x, axis, _: median(x, axis, skip_nan=False),
        "nanmedian.dim": lambda b, x, axis, _: median(x, axis, skip_nan=True),
        "median.default": lambda b, x: median_of_all(x, skip_nan=False),
        "nanmedian.default": lambda b, x: median_of_all(x, skip_nan=True),
        "bucketize": lambda b, x, edges, _, right: search(b, edges, x, None, right, None, None),
    }
)


# ---- Distances ----


def distances(x: Term, y: Term, p: float) -> Term:
    """Between each row of x and each of y. The slope is 0 wherever a power has none."""
    gaps = (x.unsqueeze(axes=[-2]) - y.unsqueeze(axes=[-3])).abs()
    if p == 0:
        return gaps.sign().sum(axis=-1)
    if p == math.inf:
        return gaps.reduce_max(axis=-1).maximum(0)

    def power(x: Term, exponent: float) -> Term:
        base = x.equal(0).where(1, x)
        return x.equal(0).where(0, base.sqrt() if exponent == 0.5 else base.pow(exponent))

    return power(
        (gaps * gaps if p == 2 else gaps if p == 1 else power(gaps, p)).sum(axis=-1), 1 / p
    )


def distances_within(x: Term, p: float) -> Term:
    """Those above the diagonal, row by row."""
    count = x.shape[0]
    above = x.builder.iota([count, count], 0) < x.builder.iota([count, count], 1)
    places = above.flattened().argsort(descending=True).part(0, 0, count * (count - 1) // 2)
    return distances(x, x, p).flattened().take(places)


rules(
    {
        "_cdist_forward": lambda b, x, y, p, _: distances(x.widened(), y.widened(), p),
        "_cdist_backward": lambda b, g, x, y, p, _: b.vjp(
            lambda x: distances(x, y.widened(), p), g, x.broadcast(shape=b.shape)
        ),
        "_pdist_forward": lambda b, x, p: distances_within(x.widened(), p),
        "_pdist_backward": lambda b, g, x, p, _: b.vjp(lambda x: distances_within(x, p), g, x),
    }
)
