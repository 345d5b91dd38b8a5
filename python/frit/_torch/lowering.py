"""Nodes of an FX graph of ATen ops, as a frit graph.

frit reads and writes row-major tensors. So one in another order crosses the border transposed to
its order in memory, and the graph turns it back, which costs nothing.
"""

import operator
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from typing import Any, Literal

import sympy
import torch
from torch._prims.rng_prims import run_and_save_rng_state, run_with_rng_state
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import optimization_hint
from torch.utils._sympy import functions

from frit._attributes import type_text
from frit._native import Graph
from frit._torch import cuda
from frit._torch.aten.table import Op, find_rule
from frit._torch.aten.terms import DTYPES, Builder, Extent, Size, Term, refuse

SYMBOLIC = torch.SymInt, torch.SymFloat, torch.SymBool
REPEATED_DRAWS = run_and_save_rng_state, run_with_rng_state

_SPELLINGS = {
    sympy.Add: "({})+({})",
    sympy.Mul: "({})*({})",
    functions.FloorDiv: "({})/({})",
    functions.CleanDiv: "({})/({})",
    functions.Mod: "({})%({})",
    functions.PythonMod: "({})%({})",
    functions.Min: "min({},{})",
    functions.Max: "max({},{})",
}


@dataclass(frozen=True)
class Feed:
    """What one input of a frit graph is given in each run."""

    kind: Literal["tensor", "number", "size", "seed"]
    source: Any = None  # a node; or for a size, a SymPy expression
    order: tuple[int, ...] | None = None


def example_of(node: Node) -> Any:
    """What stood for the node's value while it was traced."""
    if node.op == "get_attr":
        return operator.attrgetter(node.target)(node.graph.owning_module)
    return node.meta.get("val")


def origin_of(node: Node) -> str | None:
    """The user's file and line."""
    return node.meta.get("origin") or _innermost_line(node.meta.get("stack_trace") or "")


@lru_cache(maxsize=1024)
def _innermost_line(trace: str) -> str | None:
    frames = re.findall(r'File "(.*)", line (\d+)', trace)
    pytorch = os.path.dirname(torch.__file__) + os.sep
    frames = [frame for frame in frames if not frame[0].startswith(pytorch)] or frames
    return ":".join(frames[-1]).encode(errors="replace").decode() if frames else None


def _hints(sizes: Sequence[Any]) -> list[int]:
    """The sizes as they were when traced, without guarding on them; one read from data is 2."""
    return [optimization_hint(size, fallback=2) for size in sizes]


def memory_order(tensor: torch.Tensor) -> tuple[int, ...] | None:
    """Its axes from the outermost in, or None if that is their own order. Only speed depends on
    it, since a run is given the true strides."""
    shape, strides = _hints(tensor.shape), _hints(tensor.stride())
    long = [axis for axis, size in enumerate(shape) if size > 1 and strides[axis]]
    inward = iter(sorted(long, key=lambda axis: -strides[axis]))
    order = tuple(next(inward) if axis in long else axis for axis in range(len(shape)))
    return None if order == tuple(range(len(shape))) else order


def spacing(tensor: torch.Tensor) -> Literal["dense", "gapped", "overlapping"]:
    if 0 in _hints(tensor.shape):
        return "dense"
    reach, has_gaps = 1, False
    for stride, size in sorted(zip(_hints(tensor.stride()), _hints(tensor.shape), strict=True)):
        if size > 1 and stride < reach:
            return "overlapping"
        has_gaps |= size > 1 and stride > reach
        reach += (size - 1) * stride
    return "gapped" if has_gaps else "dense"


def is_sign_pending(tensor: torch.Tensor) -> bool:
    """Whether it is a lazy conjugate or negation, whose memory does not hold its values."""
    return bool(tensor.is_conj() or tensor.is_neg())


def _dtype_of(tensor: object) -> str:
    if not isinstance(tensor, torch.Tensor):
        refuse(f"it takes or gives a {type(tensor).__name__}")
    if not cuda.device_name(tensor.device) or tensor.layout != torch.strided or tensor.is_nested:
        refuse("a tensor is not a dense one on the CPU or on CUDA")
    return DTYPES.get(tensor.dtype) or refuse(f"frit lacks {tensor.dtype}")


@cache
def _parameters(op: Op) -> list[tuple[str, Any, bool]]:
    """For each its name, its default, and whether it is a size rather than an operand."""
    return [(a.name, a.default_value, "int" in str(a.type)) for a in op._schema.arguments]


def _is_nonnegative(expression: sympy.Expr) -> bool:
    """Whether its symbols are sizes, and not Python's integers, which may be anything."""
    return all(symbol.is_nonnegative for symbol in expression.free_symbols)


class Lowering(Builder):
    """A node that is used before it is lowered is an input, unless it is one of the `views`, which
    are lowered wherever they are used, or is `frozen`, which makes it a weight."""

    def __init__(self, views: Collection[Node] = (), frozen: Collection[Node] = ()) -> None:
        super().__init__(Graph())
        self.feeds: list[Feed] = []
        self.weights: list[Node] = []
        self._views, self._frozen = views, frozen
        self._terms: dict[Node, Any] = {}
        self._extents: dict[sympy.Expr, Size] = {}

    # ---- What comes in and goes out ----

    def _feed(self, feed: Feed, dtype: str, shape: Sequence[Size]) -> Term:
        self.feeds.append(feed)
        return Term(self, self.graph.input(f"x{len(self.feeds)}", type_text(dtype, shape)))

    def seed(self) -> Term:
        return self._feed(Feed("seed"), "i64", [2])

    def _admit(self, node: Node) -> Term:
        example = example_of(node)
        if isinstance(example, SYMBOLIC):
            sample = {torch.SymInt: 0, torch.SymFloat: 0.0, torch.SymBool: False}[type(example)]
            dtype = {int: "i64", float: "f64", bool: "bool"}[type(sample)]
            return Term(self, self._feed(Feed("number", node), dtype, []).value, sample)
        dtype, shape = _dtype_of(example), self._shape_of(example)
        if node in self._frozen:
            term = self.apply("weight", name=f"w{len(self.weights)}", dtype=dtype, shape=shape)
            self.weights.append(node)
        elif order := memory_order(example):
            laid_out = self._feed(Feed("tensor", node, order), dtype, [shape[i] for i in order])
            term = laid_out.transpose(axes=[*map(order.index, range(len(order)))])
        else:
            term = self._feed(Feed("tensor", node), dtype, shape)
        return Term(self, term.value, example)

    def term(self, node: Node) -> Any:
        if node in self._views and node not in self._terms:
            self.lower(node)
        if node not in self._terms:
            self._terms[node] = self._admit(node)
        return self._terms[node]

    def output(self, node: Node) -> None:
        term, order = self._terms[node], memory_order(example_of(node))
        self.graph.output(node.name, (term.transpose(axes=order) if order else term).value)

    # ---- Sizes ----

    def _shape_of(self, tensor: torch.Tensor) -> list[Size]:
        return [
            size if isinstance(size, int) else self._extent(size.node.expr, is_size=True)
            for size in tensor.shape
        ]

    def _extent(self, expression: sympy.Expr, is_size: bool = False) -> Size:
        """In frit's own form, so that equal extents have equal texts."""
        if expression.is_Integer:
            return int(expression)
        if expression not in self._extents:
            extent = self._spell(expression, is_size)
            self._extents[expression] = self.iota([extent]).shape[0] if is_size else extent
        elif is_size:
            self._extents[expression] = self.iota([self._extents[expression]]).shape[0]
        return self._extents[expression]

    def _spell(self, expression: sympy.Expr, is_size: bool) -> Extent:
        operands, form = expression.args, _SPELLINGS.get(type(expression))
        if expression.is_Pow and expression.exp.is_Integer and expression.exp > 0:
            operands, form = [expression.base] * int(expression.exp), _SPELLINGS[sympy.Mul]
        if form and all(operand.is_integer for operand in operands):
            return Extent(reduce(form.format, (str(self._extent(x)) for x in operands)))
        if is_size or expression.is_nonnegative:
            return self._symbol(expression)
        return self._symbol(functions.Max(expression, 0)) - self._symbol(
            functions.Max(-expression, 0)
        )

    def _symbol(self, expression: sympy.Expr) -> Extent:
        """A new one, never negative, whose size comes as the extent of an empty tensor."""
        symbol = Extent(f"n{len(self.feeds)}")
        self._feed(Feed("size", expression), "bool", [symbol, 0])
        return symbol

    # ---- Ops ----

    def _argument(self, given: Any, is_size: bool) -> Any:
        if isinstance(given, list | tuple):
            return [self._argument(item, is_size) for item in given]
        if not isinstance(given, Node):
            return given
        example = example_of(given)
        if isinstance(example, torch.SymInt) and (is_size or _is_nonnegative(example.node.expr)):
            return self._extent(example.node.expr)
        return example if isinstance(example, int | float) else self.term(given)

    def lower(self, node: Node) -> None:
        """Raises NotImplementedError or ValueError if frit cannot do the op. The graph is then
        spoilt."""
        if node.target is operator.getitem:
            self._terms[node] = self.term(node.args[0])[node.args[1]]
            return
        for operand in node.all_input_nodes:
            if operand in self._views:
                self.term(operand)
        self.graph.set_origin(origin_of(node))
        self._terms[node] = self._call(node.target, node.args, node.kwargs, example_of(node))

    def _call(self, op: Op, args: Sequence[Any], kwargs: dict[str, Any], expected: Any) -> Any:
        if op is torch.ops.aten.copy_.default:
            return self._write(*args[:2])
        if op in REPEATED_DRAWS:
            return self._repeat_draw(op, args, kwargs, expected)
        rule = find_rule(op) if isinstance(op, torch._ops.OpOverload) else None
        if not rule:
            refuse("frit has no such op")
        is_many = isinstance(expected, list | tuple)
        examples = list(expected) if is_many else [expected]
        types = [None if x is None else (_dtype_of(x), self._shape_of(x)) for x in examples]
        wanted = [kind for kind in types if kind]
        arguments = [
            self._argument(args[i] if i < len(args) else kwargs.get(name, default), is_size)
            for i, (name, default, is_size) in enumerate(_parameters(op))
        ]
        if op._schema.returns and all(0 in shape for _, shape in wanted):
            made = [kind and self.full(kind[1], 0, kind[0]) for kind in types]
        else:
            self.dtype, self.shape = wanted[0] if wanted else ("bool", [])
            self.shapes = [shape for _, shape in wanted]
            made = rule(self, *arguments)
            made = made if isinstance(made, list | tuple) else [made]
        results = [
            kind and Term(self, self._conform(term, *kind).value, example)
            for term, kind, example in zip(made, types, examples, strict=True)
        ]
        return results if is_many else results[0]

    def _conform(self, term: Any, dtype: str, shape: list[Size]) -> Term:
        """Symbolic extents are restated in PyTorch's terms, or else they would meet those as
        strangers, and broadcast at run time."""
        x: Term = term.to(dtype)
        if x.shape == shape:
            return x
        ours, theirs = ([n for n in sizes if n != 1] for sizes in (x.shape, shape))
        if ours != theirs and all(isinstance(n, int) for n in ours + theirs):
            refuse(f"frit's result would have the shape {x.shape}, and not {shape}")
        if ours != theirs and len(ours) == len(theirs):
            x = x.reshape(shape=ours).slice(shape=theirs)
        return x.reshape(shape=shape)

    def _write(self, destination: Node, source: Node) -> None:
        target = self.term(destination)
        self.full(target.shape, self.term(source), target.dtype).copy(target)

    def _repeat_draw(
        self, op: Op, args: Sequence[Any], kwargs: dict[str, Any], expected: Any
    ) -> Any:
        """A checkpoint's draw saves the generator's state, to be made again in the backward pass.
        frit's state takes the first bytes of the room for PyTorch's."""
        self.random_state = state = self.random_state or self.seed()
        if op is run_and_save_rng_state:
            saved = state.bitcast(dtype="u8").pad(high=[len(expected[0]) - 16])
            return saved, self._call(args[0], args[1:], kwargs, expected[1])
        self.random_state = self.term(args[0]).part(0, 0, 16).bitcast(dtype="i64")
        drawn = self._call(args[1], args[2:], kwargs, expected)
        self.random_state = state
        return drawn
