"""Reading and writing at indices that are data."""

import math
from collections.abc import Sequence
from typing import Any

from frit._torch.aten.table import rule, rules
from frit._torch.aten.terms import Builder, Operand, Size, Term, product, refuse

_COMBINERS = {"sum": "add", "add": "add", "mean": "add", "prod": "mul", "multiply": "mul"}
_COMBINERS |= {"amax": "max", "amin": "min"}


def from_the_start(indices: Term) -> Term:
    """For the ops in which a negative index is an error, and does not count from the end."""
    indices.builder.check(indices >= 0, "an index is negative")
    return indices


# ---- Subscripts ----


class Subscript:
    """The indices of x[:, i, j]. frit puts their axes first; PyTorch leaves them in the place of
    the axes that they index, if those are neighbours."""

    def __init__(self, x: Term, indices: Sequence[Term | None]) -> None:
        self.axes = [axis for axis, index in enumerate(indices) if index]
        self.indices = [index for index in indices if index]
        if any(index.dtype in ("bool", "u8") for index in self.indices):
            refuse("the count of a mask's elements depends on data")
        own = max(index.rank for index in self.indices)
        first = self.axes[0] if self.axes[-1] - self.axes[0] < len(self.axes) else 0
        rest = range(own + first, x.rank - len(self.axes) + own)
        self.as_in_pytorch = [*range(own, own + first), *range(own), *rest]
        self.as_in_frit = [*range(first, first + own), *range(first), *rest]


@rule("index.Tensor _unsafe_index")
def index(b: Builder, x: Term, indices: Sequence[Term | None]) -> Term:
    at = Subscript(x, indices)
    if len(at.axes) == 1:
        return x.take(at.indices[0], axis=at.axes[0])
    return x.index(*at.indices, axes=at.axes).transpose(axes=at.as_in_pytorch)


@rule("index_put _unsafe_index_put")
def index_put(b: Builder, x: Term, indices: Sequence[Term | None], new: Term, adds: bool) -> Term:
    new, combine = b.cast(new), "add" if adds else "set"
    *before, mask = indices
    if mask and mask.dtype == "bool" and not any(before):
        if new.rank == 0:
            covered = range(len(before), len(before) + mask.rank)
            return mask.broadcast(shape=x.shape, axes=covered).where(x + new if adds else new, x)
        if not before:
            return x.index_put(new, mask, combine=combine)
    at = Subscript(x, indices)
    new = new.reshape(shape=([1] * len(at.as_in_frit) + new.shape)[new.rank :])
    return x.index_put(
        new.transpose(axes=at.as_in_frit), *at.indices, axes=at.axes, combine=combine
    )


@rule("put")
def put(b: Builder, x: Term, indices: Term, new: Term, adds: bool) -> Term:
    flat = index_put(b, x.flattened(), [indices.flattened()], new.flattened(), adds)
    return flat.reshape(shape=x.shape)


@rule("masked_scatter")
def put_in_order(b: Builder, x: Term, mask: Term, source: Term) -> Term:
    mask, source = mask.broadcast(shape=b.shape), source.flattened()
    b.check(mask.sum() <= source.shape[0], "the source has fewer elements than the mask")
    places = mask.flattened().cumulative_sum().reshape(shape=b.shape) - 1
    return mask.where(source.pad(low=[0], high=[1]).take(places, bounds="clamp"), x)


def selected(x: Term, mask: Term, count: Size, fill: Operand = 0) -> Term:
    """A vector of the first `count` elements that the mask keeps, and then of the fill."""
    mask = mask.to("bool").flattened()
    places = mask.where(mask.cumulative_sum() - 1, -1)
    return x.builder.full([count], fill, x.dtype).scatter(places, x.flattened(), bounds="drop")


@rule("masked_scatter_backward")
def take_in_order(b: Builder, x: Term, mask: Term, _: object) -> Term:
    return selected(x, mask.broadcast(shape=x.shape), product(b.shape)).reshape(shape=b.shape)


@rule("nonzero nonzero_static")
def nonzero(b: Builder, x: Term, _: object = None, fill: int = -1) -> Term:
    columns = [selected(b.iota(x.shape, axis), x, b.shape[0], fill) for axis in range(x.rank)]
    return b.apply("concat", *(column.unsqueeze(axes=[1]) for column in columns), axis=1)


# ---- Along one axis ----


@rule("index_select")
def select(b: Builder, x: Term, axis: int, indices: Term) -> Term:
    return x.at_least_1d().take(from_the_start(indices), axis=axis)


@rule("gather")
def gather(b: Builder, x: Term, axis: int, indices: Term, _: object) -> Term:
    return x.at_least_1d().gather_elements(from_the_start(indices).at_least_1d(), axis=axis)


def scatter(x: Term, axis: int, indices: Term, new: Operand, combine: str = "set") -> Term:
    if 0 in indices.shape:
        return x
    places, new = from_the_start(indices).at_least_1d(), x.builder.cast(new, x.dtype)
    return x.at_least_1d().scatter_elements(places, new, axis=axis, combine=combine)


@rule("scatter_reduce")
def scatter_reduce(
    b: Builder, x: Term, axis: int, indices: Term, new: Term, how: str, include_self: bool
) -> Term:
    combine = _COMBINERS[how]
    if not include_self:  # integers have no infinity, but any one of the terms does as well
        starts: dict[str, Operand] = {"add": 0, "mul": 1}
        starts |= {} if x.is_integral else {"max": -math.inf, "min": math.inf}
        x = scatter(x, axis, indices, starts.get(combine, new))
    x = scatter(x, axis, indices, new, combine)
    if how != "mean":
        return x
    counts = scatter(b.full(x.shape, include_self, "i64"), axis, indices, 1, "add").maximum(1)
    return x // b.cast(counts) if x.is_integral else x / b.cast(counts)


@rule("index_reduce")
def index_reduce(
    b: Builder, x: Term, axis: int, indices: Term, new: Term, how: str, include_self: bool
) -> Term:
    new = new.at_least_1d()
    places = indices.at_least_1d().along(axis, new.shape)
    return scatter_reduce(b, x, axis, places, new, how, include_self)


rules(
    {
        "take": lambda b, x, indices: x.flattened().take(indices),
        "scatter.src scatter.value": lambda b, *arguments: scatter(*arguments),
        "scatter_add": lambda b, x, axis, indices, new: scatter(x, axis, indices, new, "add"),
        "scatter.reduce scatter.value_reduce": lambda b, x, axis, indices, new, how: scatter(
            x, axis, indices, new, _COMBINERS[how]
        ),
    }
)

# ---- Embeddings ----


@rule("embedding")
def embed(b: Builder, table: Term, indices: Term, padding: Size, scales: bool, _: object) -> Term:
    return table.embedding(
        from_the_start(indices), padding_index=padding, scale_by_frequency=scales
    )


@rule("embedding_dense_backward")
def sum_by_row(b: Builder, g: Term, indices: Term, _: Size, padding: Size, scales: bool) -> Term:
    return g.embedding_backward(
        indices, shape=b.shape, padding_index=padding, scale_by_frequency=scales
    )


SUM, MEAN, MAX = range(3)


def bags_of(indices: Term, offsets: Term, padding: Size) -> tuple[Term, Term]:
    """The bag of each index; and the same with -1, which `drop` leaves out, for padding."""
    b = indices.builder
    firsts = b.full(indices.shape, 0, "i64").scatter(
        offsets, b.full(offsets.shape, 1, "i64"), combine="add", bounds="drop"
    )
    bags = firsts.cumulative_sum() - 1
    return bags, indices.equal(padding).where(-1, bags)


@rule("_embedding_bag _embedding_bag_forward_only")
def embed_bags(b: Builder, table: Term, indices: Term, offsets: Term, *how: Any) -> list[Term]:
    _, mode, _, weights, _, padding = how
    bags, owners = bags_of(indices, offsets, padding)
    rows = table.take(from_the_start(indices)).widened()

    def pooled(start: Operand, terms: Term, combine: str) -> Term:
        first = b.full([b.shape[0], *terms.shape[1:]], start, terms.dtype)
        return first.scatter(owners, terms, combine=combine, bounds="drop")

    sizes = pooled(0, b.full(bags.shape, 1, "i64"), "add")
    if mode == MAX:
        largest, last = pooled(-math.inf, rows, "max"), bags.shape[0]
        is_largest = rows.equal(largest.take(owners, bounds="drop"))
        firsts = pooled(last, is_largest.where(b.iota(rows.shape), last), "min")
        result, chosen = (firsts < last).where(largest, 0), indices.take(firsts, bounds="drop")
    else:
        result = pooled(0, rows * weights.along(0, rows.shape) if weights else rows, "add")
        if mode == MEAN:
            result = result / sizes.maximum(1).to(rows.dtype).along(0, b.shape)
        chosen = b.full(b.shapes[3], 0, "i64")
    # Some of PyTorch's kernels leave the bags out, or have a size for the last offset too.
    sizes = sizes.pad(high=[b.shapes[2][0] - b.shape[0]])
    return [result, bags.slice(shape=b.shapes[1]), sizes, chosen]


@rule("_embedding_bag_backward")
def sum_bags_by_row(b: Builder, gradient: Term, indices: Term, offsets: Term, *how: Any) -> Term:
    _, sizes, chosen, _, scales, mode, _, weights, padding = how
    if scales:
        refuse("it scales by frequency")
    gradient = gradient.widened()
    table, sizes = b.full(b.shape, 0, gradient.dtype), sizes.part(0, 0, gradient.shape[0])
    if mode == MAX:
        terms = (sizes > 0).along(0, gradient.shape).where(gradient, 0)
        return table.scatter_elements(chosen, terms, combine="add")
    if mode == MEAN:
        gradient = gradient / sizes.maximum(1).to(gradient.dtype).along(0, gradient.shape)
    terms = gradient.take(bags_of(indices, offsets, padding)[1], bounds="drop")
    terms = terms * weights.along(0, terms.shape) if weights else terms
    return table.scatter(indices, terms, combine="add")


@rule("_embedding_bag_per_sample_weights_backward")
def weigh_bags(b: Builder, g: Term, table: Term, indices: Term, offsets: Term, *how: Any) -> Term:
    terms = g.take(bags_of(indices, offsets, how[-1])[1], bounds="drop")
    return (terms.widened() * table.take(indices)).sum(axis=1)
