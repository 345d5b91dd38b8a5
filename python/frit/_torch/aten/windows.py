"""Convolution, pooling, padding from the edges, and sampling. Their backward ops are frit's own
derivatives of the forward ones."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from frit._torch.aten.table import rule, rules
from frit._torch.aten.terms import Builder, Size, Sizes, Term, product
from frit._torch.aten.views import paddings


def for_each_axis(sizes: Sizes, count: int) -> list[Size]:
    return [*sizes] * count if len(sizes) == 1 else [*sizes]


def with_backward(name: str, forward: Callable[..., Term]) -> None:
    """For an op whose backward op takes the gradient and then the same arguments."""
    rule(name)(lambda b, x, *how: forward(x.widened(), *how))
    rule(f"{name}_backward")(lambda b, g, x, *how: b.vjp(lambda x: forward(x, *how), g, x))


# ---- Convolution ----


def convolve(
    operands: Sequence[Term],
    steps: Sizes,
    padding: Sizes,
    dilations: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
) -> Term:
    x, *others = (operand.widened() for operand in operands if operand)
    steps, dilations, groups = [*map(int, steps)], [*map(int, dilations)], int(groups)
    lists = {"steps": steps, "low": padding, "high": padding, "dilations": dilations}
    lists |= {"output_padding": output_padding} if transposed else {}
    attributes = {name: for_each_axis(sizes, x.rank - 2) for name, sizes in lists.items()}
    return (x.conv_transpose if transposed else x.conv)(*others, groups=groups, **attributes)


rules({"convolution": lambda b, x, w, bias, *how: convolve([x, w, bias], *how)})


@rule("convolution_backward")
def convolve_back(b: Builder, gradient: Term, x: Term, w: Term, _: object, *how: Any) -> list[Term]:
    slopes = b.vjp(lambda *operands: convolve(operands, *how[:-1]), gradient, x, w)
    return [*slopes, gradient.sum(axes=[0, *range(2, gradient.rank)])]


# ---- Pooling ----


class Pool:
    """Windows that slide over the last `count` axes, which may have no batch before them."""

    def __init__(
        self, count: int, window: Sizes, steps: Sizes, low: Sizes, dilations: Sizes, round_up: bool
    ) -> None:
        self.count, self.round_up = count, round_up
        self.low = for_each_axis(low, count)
        lists = {"window": window, "steps": steps or window, "dilations": dilations}
        self.sliding = {name: for_each_axis(sizes, count) for name, sizes in lists.items()}

    def reduce(self, op: str, x: Term, **more: bool) -> Term:
        batch = x if x.rank == self.count + 2 else x.unsqueeze(axes=[0])
        frame = {"low": self.low, "high": self.low, "round_up": self.round_up}
        pooled = x.builder.apply(op, batch, **self.sliding, **frame, **more)
        return pooled if batch is x else pooled.squeeze(axes=[0])

    def windows(self, x: Term, fill: float, counts: Sizes) -> Term:
        """`counts` of them along each axis, with their taps as further axes."""
        axes, first = range(-self.count, 0), [0] * (x.rank - self.count)
        sliding = zip(axes, *self.sliding.values(), strict=True)
        high = [
            (counts[i] - 1) * step + (taps - 1) * dilation + 1 - x.shape[i] - self.low[i]
            for i, taps, step, dilation in sliding
        ]
        return x.pad(fill, low=first + self.low, high=first + high).unfold(
            axes=axes, **self.sliding
        )


def average_pool(
    count: int,
    x: Term,
    window: Sizes,
    steps: Sizes,
    low: Sizes,
    round_up: bool,
    count_padding: bool,
    divisor: int | None,
) -> Term:
    pool = Pool(count, window, steps, low, [1], round_up)
    means = pool.reduce("average_pool", x, count_padding=count_padding)
    if divisor is None:
        return means
    return pool.windows(x, 0, means.shape).sum(axes=range(-count, 0)) / divisor


def first_largest(x: Term, count: int, largest: Term, windows: Callable[[Term, int], Term]) -> Term:
    """Where in its plane each window has its largest element."""
    plane, taps, nowhere = x.shape[-count:], range(-count, 0), 1 << 62
    places = windows(x.builder.iota([product(plane)]).reshape(shape=plane), nowhere)
    elements = windows(x, 0)
    found = elements.equal(largest.unsqueeze(axes=taps)) | elements.is_nan()
    return found.where(places, nowhere).min(axes=taps)


def max_pool(count: int, b: Builder, x: Term, *how: Any) -> tuple[Term, Term]:
    pool = Pool(count, *how)
    largest = pool.reduce("max_pool", x)
    return largest, first_largest(x, count, largest, partial(pool.windows, counts=b.shape))


def unpool(count: int, b: Builder, gradient: Term, x: Term, *how: Any) -> Term:
    """The last of the arguments is the indices."""
    first = x.rank - count
    places, terms = how[-1].flattened(first), gradient.flattened(first)
    sums = (
        b.full(x.shape, 0).flattened(first).scatter_elements(places, terms, axis=-1, combine="add")
    )
    return sums.reshape(shape=x.shape)


def adaptive_taps(x: Term, axis: int, count: Size) -> tuple[Term, Term]:
    """For each of `count` windows, the places from its start on, and its end."""
    length = x.shape[axis]
    shape = [count, length // count + 2]
    window = x.builder.iota([count, 1])
    ends = ((window + 1) * length + (count - 1)) // count
    return window * length // count + x.builder.iota(shape, 1), ends


def adaptive_average_pool(x: Term, counts: Sizes) -> Term:
    for axis, count in enumerate(counts, x.rank - len(counts)):
        length = x.shape[axis]
        if isinstance(length, int) and isinstance(count, int) and length % count == 0:
            shape = [*x.shape[:axis], count, length // count, *x.shape[axis + 1 :]]
            x = x.reshape(shape=shape).mean(axis=axis + 1)
            continue
        places, ends = adaptive_taps(x, axis, count)
        sums = x.take((places < ends).where(places, length), axis=axis, bounds="drop").sum(
            axis=axis + 1
        )
        x = sums / (places < ends).sum(axis=1).to(x.dtype).along(axis, sums.shape)
    return x


def adaptive_max_pool(b: Builder, x: Term, counts: Sizes) -> tuple[Term, Term]:
    def windows(x: Term, _: int) -> Term:
        rank = x.rank
        for axis, count in enumerate(counts, rank - len(counts)):
            places, ends = adaptive_taps(x, axis, count)
            x = x.take(places.minimum(ends - 1), axis=axis)
            x = x.transpose(axes=[*range(axis + 1), *range(axis + 2, x.rank), axis + 1])
        return x

    largest = windows(x, 0).max(axes=range(-len(counts), 0))
    return largest, first_largest(x, len(counts), largest, windows)


def adaptive_average_back(count: int, b: Builder, gradient: Term, x: Term) -> list[Term]:
    return b.vjp(lambda x: adaptive_average_pool(x, gradient.shape[-count:]), gradient, x)


for _count in 2, 3:
    with_backward(f"avg_pool{_count}d", partial(average_pool, _count))
    rules(
        {
            f"max_pool{_count}d_with_indices": partial(max_pool, _count),
            f"max_pool{_count}d_with_indices_backward": partial(unpool, _count),
            f"adaptive_max_pool{_count}d": adaptive_max_pool,
            f"adaptive_max_pool{_count}d_backward": partial(unpool, _count),
            f"_adaptive_avg_pool{_count}d": lambda b, x, n: adaptive_average_pool(x.widened(), n),
            f"_adaptive_avg_pool{_count}d_backward": partial(adaptive_average_back, _count),
        }
    )

# ---- Padding from the edges ----


def pad_from_edges(reflects: bool, x: Term, pairs: Sizes) -> Term:
    for axis, (low, high) in enumerate(zip(*paddings(x, pairs), strict=True)):
        if (low, high) != (0, 0):
            last = x.shape[axis] - 1
            places = x.builder.iota([low + x.shape[axis] + high]) - low
            places = last - (last - places.abs()).abs() if reflects else places
            x = x.take(places, axis=axis, bounds="clamp")
    return x


for _count in 1, 2, 3:
    with_backward(f"reflection_pad{_count}d", partial(pad_from_edges, True))
    with_backward(f"replication_pad{_count}d", partial(pad_from_edges, False))

# ---- Sampling ----


def sample(x: Term, grid: Term, mode: int, bounds: int, align_corners: bool, *_: object) -> Term:
    return x.grid_sample(
        grid,
        mode=("linear", "nearest", "cubic")[mode],
        bounds=("zeros", "border", "reflection")[bounds],
        align_corners=align_corners,
    )


rules(
    {
        "grid_sampler_2d grid_sampler_3d": lambda b, *arguments: sample(*arguments),
        "grid_sampler_2d_backward grid_sampler_3d_backward": lambda b, gradient, x, grid, *how: (
            b.vjp(lambda x, grid: sample(x, grid, *how), gradient, x, grid)
        ),
    }
)
