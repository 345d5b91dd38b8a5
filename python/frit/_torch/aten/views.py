"""Ops that only move elements."""

from collections.abc import Sequence

import torch
from torch.fx.experimental.symbolic_shapes import optimization_hint, statically_known_true

from frit._torch.aten.table import Rule, rule, rules
from frit._torch.aten.terms import Builder, Operand, Size, Sizes, Term, position, product, refuse


def views(table: dict[str, Rule]) -> None:
    """Each view has a twin that copies, which to frit is the same op."""
    rules(table)
    rules({" ".join(f"{name}_copy" for name in names.split()): table[names] for names in table})


def split(x: Term, sizes: Sizes, axis: int) -> list[Term]:
    return x.builder.apply_many("split", x, sizes=sizes, axis=axis)


def part(b: Builder, x: Term, axis: int, start: Size | None, _: object, step: Size) -> Term:
    return x.part(
        axis, position(start, x.shape[axis]) if start is not None else 0, b.shape[axis], step
    )


def unfold(b: Builder, x: Term, axis: int, size: Size, step: int) -> Term:
    return x.at_least_1d().unfold(axes=[axis], window=[size], steps=[step])


views(
    {
        "alias detach lift_fresh squeeze unsqueeze": lambda b, x, *_: x,
        "view _reshape_alias": lambda b, x, *_: x.reshape(shape=b.shape),
        "expand": lambda b, x, *_: x.broadcast(shape=b.shape),
        "permute": lambda b, x, axes: x.transpose(axes=axes),
        "t": lambda b, x: x.transpose(),
        "transpose": lambda b, x, *axes: x.at_least_1d().swap_axes(axes=axes),
        "diagonal": lambda b, x, offset, *axes: x.diagonal(offset=offset, axes=axes),
        "slice": part,
        "select": lambda b, x, axis, index: x.part(axis, position(index, x.shape[axis]), 1),
        "split": lambda b, x, _, axis: split(x, [shape[axis] for shape in b.shapes], axis),
        "split_with_sizes": lambda b, x, sizes, axis: split(x, sizes, axis),
        "unbind": lambda b, x, axis: split(x, [1] * len(b.shapes), axis),
        "unfold": unfold,
        "view_as_real": lambda b, x: stack_parts(x.real(), x.imag()),
        "view_as_complex": lambda b, x: x.part(-1, 0, 1).complex(x.part(-1, 1, 1)),
    }
)
rules(
    {
        "clone": lambda b, x, _: x,
        "_unsafe_view": lambda b, x, _: x.reshape(shape=b.shape),
        "view.dtype view_copy.dtype": lambda b, x, _: x.bitcast(dtype=b.dtype),
        "prims.broadcast_in_dim": lambda b, x, _, axes: x.broadcast(shape=b.shape, axes=axes),
        "flip": lambda b, x, axes: x.at_least_1d().flip(axes=axes),
        "repeat": lambda b, x, repeats: x.tile(repeats=repeats),
        "tril": lambda b, x, k: x.tril(k=k),
        "triu": lambda b, x, k: x.triu(k=k),
        "diag_embed": lambda b, x, offset, *axes: x.embed_diagonal(offset=offset, axes=axes),
    }
)


def stack_parts(real: Term, imaginary: Term) -> Term:
    return real.unsqueeze(axes=[-1]).concat(imaginary.unsqueeze(axes=[-1]), axis=-1)


@rule("cat")
def concatenate(b: Builder, parts: Sequence[Term], axis: int) -> Term:
    """PyTorch lets an empty vector join tensors of any rank."""
    return b.apply("concat", *(b.cast(x) for x in parts if x.shape != [0]), axis=axis)


def paddings(x: Term, pairs: Sizes) -> tuple[list[Size], list[Size]]:
    """PyTorch's list starts from the last axis."""
    padded = [*pairs, *[0] * (2 * x.rank - len(pairs))]
    return padded[-2::-2], padded[::-2]


@rule("constant_pad_nd")
def pad(b: Builder, x: Term, pairs: Sizes, fill: Operand) -> Term:
    low, high = paddings(x, pairs)
    return x.pad(b.cast(fill), low=low, high=high)


# ---- Writing to views ----


@rule("slice_scatter")
def put_slice(
    b: Builder, x: Term, update: Term, axis: int, start: Size | None, _: object, step: Size
) -> Term:
    first = 0 if start is None else position(start, x.shape[axis])
    return x.slice_assign(b.cast(update), **x.box(axis, first, update.shape[axis], step))


@rule("select_scatter")
def put_selection(b: Builder, x: Term, update: Term, axis: int, index: Size) -> Term:
    return put_slice(b, x, update.unsqueeze(axes=[axis]), axis, index, None, 1)


@rule("diagonal_scatter")
def put_diagonal(b: Builder, x: Term, update: Term, offset: int, *axes: int) -> Term:
    steps = b.iota(update.shape[-1:])
    places = steps + max(-offset, 0), steps + max(offset, 0)
    diagonal_first = b.cast(update).transpose(axes=[-1, *range(update.rank - 1)])
    return x.index_put(diagonal_first, *places, axes=axes)


# ---- Views of memory ----


def storage_order(x: Term) -> list[int]:
    """The axes of a tensor that is all of its storage, outermost first."""
    example = x.example
    if example is None:
        refuse("its operand has no layout")
    order = sorted(range(x.rank), key=lambda i: -optimization_hint(example.stride(i), fallback=2))
    reach, claims = 1, []
    for axis in reversed(order):
        claims.append(
            (example.size(axis) == 1) | (example.numel() == 0) | (example.stride(axis) == reach)
        )
        reach *= example.size(axis)
    claims.append(example.untyped_storage().nbytes() == reach * example.itemsize)
    if not all(map(statically_known_true, claims)):
        refuse("it may reach memory outside its operand")
    return order


def addresses(b: Builder, shape: Sizes, strides: Sizes, offset: Size | None) -> Term:
    first = b.full(shape, 0 if offset is None else offset, "i64")
    return sum((b.iota(shape, axis) * stride for axis, stride in enumerate(strides)), first)


@rule("as_strided")
def read_memory(b: Builder, x: Term, shape: Sizes, strides: Sizes, offset: Size | None) -> Term:
    memory = x.transpose(axes=storage_order(x)).flattened()
    return memory.take(addresses(b, shape, strides, offset))


@rule("resize")
def resize(b: Builder, x: Term, shape: Sizes, memory_format: object) -> Term:
    if memory_format not in (None, torch.contiguous_format):
        refuse("it has a memory format")
    memory = x.transpose(axes=storage_order(x)).flattened()
    return memory.pad(high=[product(shape) - memory.shape[0]]).reshape(shape=shape)


@rule("as_strided_scatter")
def write_memory(
    b: Builder, x: Term, update: Term, shape: Sizes, strides: Sizes, offset: Size | None
) -> Term:
    order = storage_order(x)
    laid_out = x.transpose(axes=order)
    memory = laid_out.flattened().scatter(addresses(b, shape, strides, offset), b.cast(update))
    return memory.reshape(shape=laid_out.shape).transpose(axes=[*map(order.index, range(x.rank))])
