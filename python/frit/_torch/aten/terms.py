"""What rules are written in: values with operators and with a method for each op of the catalogue,
and extents with arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, TypeAlias

import torch

from frit._native import Graph, Value

DTYPES: dict[torch.dtype, str] = {
    torch.bool: "bool",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.uint8: "u8",
    torch.uint16: "u16",
    torch.uint32: "u32",
    torch.uint64: "u64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.complex64: "c64",
    torch.complex128: "c128",
    torch.float8_e4m3fn: "f8e4m3",
    torch.float8_e5m2: "f8e5m2",
}
TORCH_DTYPES = {name: dtype for dtype, name in DTYPES.items()}

_WORKING_DTYPES = {"bool": "u8", "f16": "f32", "bf16": "f32"}


def refuse(reason: str) -> NoReturn:
    raise NotImplementedError(reason)


# ---- Extents ----


def _infix(symbol: str, reflected: bool = False) -> Callable[[Extent, Size], Extent]:
    form = f"({{1}}){symbol}({{0}})" if reflected else f"({{0}}){symbol}({{1}})"
    return lambda self, other: (
        NotImplemented if isinstance(other, Term) else Extent(form.format(self, other))
    )


@dataclass(frozen=True)
class Extent:
    """An integer that is known only in a run, in frit's text form."""

    text: str

    def __str__(self) -> str:
        return self.text

    def _decide(self, *_: object) -> NoReturn:
        refuse("an argument that must be constant is symbolic")

    __bool__ = __index__ = __float__ = __lt__ = __le__ = __gt__ = __ge__ = _decide
    __add__, __radd__ = _infix("+"), _infix("+", reflected=True)
    __sub__, __rsub__ = _infix("-"), _infix("-", reflected=True)
    __mul__, __rmul__ = _infix("*"), _infix("*", reflected=True)
    __floordiv__, __rfloordiv__ = _infix("/"), _infix("/", reflected=True)


Size: TypeAlias = int | Extent
Sizes: TypeAlias = Sequence[Size]
Number: TypeAlias = bool | int | float | complex


def product(sizes: Sizes) -> Size:
    total: Size = 1
    for size in sizes:
        total = total * size
    return total


def position(index: Size, extent: Size) -> Size:
    """A Python index as a place in [0, extent]."""
    if isinstance(index, Extent):
        return Extent(f"max(min(select({index} < 0, {index + extent}, {index}), {extent}), 0)")
    if isinstance(extent, int):
        return slice(index, None).indices(extent)[0]
    return Extent(f"max({extent + index}, 0)" if index < 0 else f"min({index}, {extent})")


# ---- Values ----


def _operator(op: str, reflected: bool = False) -> Callable[[Term, Operand], Term]:
    if reflected:
        return lambda self, other: self.builder.apply(op, other, self)
    return lambda self, other: self.builder.apply(op, self, other)


class Term:
    """A tensor of a graph. `x.sum(axes=[0])` applies the catalogue's `sum`, and so on."""

    def __init__(self, builder: Builder, value: Value, example: torch.Tensor | None = None) -> None:
        self.builder = builder
        self.value = value
        self.example = example  # PyTorch's stand-in, which has the strides; or the Python number
        self.dtype = value.dtype
        self.shape: list[Size] = [Extent(n) if isinstance(n, str) else n for n in value.shape]
        self.rank = len(self.shape)

    def __getattr__(self, op: str) -> Callable[..., Term]:
        if op.startswith("_"):
            raise AttributeError(op)
        return partial(self.builder.apply, op, self)

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__, __floordiv__ = _operator("div"), _operator("div_floor")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __and__, __or__, __matmul__ = _operator("and"), _operator("or"), _operator("matmul")

    def __invert__(self) -> Term:
        return self.builder.apply("not", self)

    @property
    def is_integral(self) -> bool:
        return self.dtype == "bool" or self.dtype[0] in "iu"

    def to(self, dtype: str) -> Term:
        return self if dtype == self.dtype else self.convert(dtype=dtype)

    def widened(self) -> Term:
        """In the dtype that PyTorch computes in."""
        return self.to(_WORKING_DTYPES.get(self.dtype, self.dtype))

    def at_least_1d(self) -> Term:
        """PyTorch's ops along an axis take a tensor of rank 0 as one element."""
        return self if self.rank else self.reshape(shape=[1])

    def flattened(self, first: int = 0) -> Term:
        return self.reshape(shape=[*self.shape[:first], product(self.shape[first:])])

    def along(self, axis: int, shape: Sizes) -> Term:
        """A vector as that axis of the shape."""
        return self.broadcast(shape=shape, axes=[axis % len(shape)])

    def part(self, axis: int, start: Size, length: Size, step: Size = 1) -> Term:
        return self.slice(**self.box(axis, start, length, step))

    def box(self, axis: int, start: Size, length: Size, step: Size = 1) -> dict[str, list[Size]]:
        """The attributes of `slice` and `slice_assign` for a part along one axis."""
        box: dict[str, list[Size]] = {
            "shape": [*self.shape],
            "starts": [0] * self.rank,
            "steps": [1] * self.rank,
        }
        box["shape"][axis], box["starts"][axis], box["steps"][axis] = length, start, step
        return box


Operand: TypeAlias = Term | Number | Extent


def _text(attribute: object) -> str:
    if isinstance(attribute, list | tuple | range):
        return f"[{','.join(map(_text, attribute))}]"
    if isinstance(attribute, complex):
        return f"{attribute.real!r}{attribute.imag:+}j"
    return str(int(attribute) if isinstance(attribute, bool) else attribute)


class Builder:
    """A graph under construction. While a rule runs, `dtype` and `shape` are those that PyTorch
    gives the op's first result, and `shapes` those of all its results."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.dtype = "f32"
        self.shape: list[Size] = []
        self.shapes: list[list[Size]] = []
        self.random_state: Term | None = None

    def seed(self) -> Term:
        """A random state, an i64[2], that differs from run to run. A front end supplies it."""
        refuse("there is no source of random numbers")

    def apply_many(self, op: str, *operands: Operand, **attributes: Any) -> list[Term]:
        """A number among the operands takes the dtype of the last tensor."""
        dtypes = [x.dtype for x in operands if isinstance(x, Term)]
        terms = [x if isinstance(x, Term) else self.cast(x, dtypes[-1]) for x in operands]
        text = " ".join(f"{name}={_text(value)}" for name, value in attributes.items())
        results = self.graph.apply(op, tuple(x.value for x in terms), text)
        return [Term(self, value) for value in results]

    def apply(self, op: str, *operands: Operand, **attributes: Any) -> Term:
        return self.apply_many(op, *operands, **attributes)[0]

    def cast(self, x: Operand, dtype: str | None = None) -> Term:
        """A tensor or a number in a dtype, by default the result's."""
        if isinstance(x, Extent):
            x = self.apply("extent", value=x)
        elif not isinstance(x, Term):
            exact = {bool: "bool", int: "i64", float: "f64", complex: "c128"}[type(x)]
            x = self.apply("literal", dtype=exact, shape=[], values=x)
        return x.to(dtype or self.dtype)

    def promoted(self, x: Operand) -> Term:
        """An operand of arithmetic. Single numbers are not first rounded to a 16-bit result's."""
        if isinstance(x, Term) and x.rank:
            return self.cast(x).widened()
        return self.cast(x, _WORKING_DTYPES.get(self.dtype))

    def full(self, shape: Sizes, fill: Operand, dtype: str | None = None) -> Term:
        return self.cast(fill, dtype).broadcast(shape=shape)

    def iota(self, shape: Sizes, axis: int = 0) -> Term:
        return self.apply("iota", shape=shape, axis=axis)

    def check(self, condition: Term, message: str) -> None:
        quoted = "".join(f"\\x{byte:02x}" for byte in message.encode() if byte)
        self.apply_many("check", condition, message=f'"{quoted}"')

    def draw(self, op: str, *operands: Operand, **attributes: Any) -> Term:
        state = self.random_state or self.seed()
        drawn, self.random_state = self.apply_many(op, state, *operands, **attributes)
        return drawn

    def vjp(self, function: Callable[..., Term], cotangent: Term, *inputs: Term) -> list[Term]:
        """The gradients of a function's inputs, by frit's own derivatives."""
        distinct = [x.widened().clone() for x in inputs]
        y = function(*distinct)
        seed = cotangent.to(y.dtype).reshape(shape=y.shape)
        gradients = self.graph.vjp((y.value,), tuple(x.value for x in distinct), (seed.value,))
        return [Term(self, gradient) for gradient in gradients]
