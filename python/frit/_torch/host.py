"""The Python function that carries out a plan: it works out sizes and calls regions and PyTorch."""

import math
import operator
from collections.abc import Callable, Collection
from typing import Any

import sympy
import torch
from torch.autograd.graph import increment_version
from torch.fx import Graph, GraphModule, Node, map_arg
from torch.utils._sympy.printers import PythonPrinter

from frit._torch.launch import boxed, carrier, new_seed
from frit._torch.lowering import SYMBOLIC, Feed, Lowering, example_of, is_sign_pending, memory_order
from frit._torch.plan import Group, Plan, is_size_query
from frit._torch.region import Options, new_region


def _formula(expression: sympy.Expr, symbols: list[sympy.Symbol]) -> Any:
    parameters, text = ",".join(map(str, symbols)), PythonPrinter().doprint(expression)
    scope = {"__name__": __name__, "math": math, "torch": torch}
    exec(f"def size({parameters}): return int({text})", scope)
    return scope["size"]


class _Writer:
    def __init__(self, plan: Plan, frozen: Collection[Node], options: Options) -> None:
        self.graph = Graph()
        self._plan, self._frozen, self._options = plan, frozen, options
        self._copies: dict[Node, Node] = {}
        self._sizes: dict[sympy.Expr, Node] = {}
        self._sources: dict[sympy.Expr, tuple[str, tuple[Any, ...]]] = {}  # methods that give sizes

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Node:
        return self.graph.call_function(function, arguments)

    def copy(self, node: Node) -> Any:
        """Views and arithmetic are copied when they are first needed."""
        if node not in self._copies:
            if is_size_query(node):
                return self._size(example_of(node))
            self._copies[node] = self.graph.node_copy(node, self.copy)
            self._learn_sizes(example_of(node), self._copies[node])
        return self._copies[node]

    # ---- Sizes ----

    def _learn_sizes(self, example: Any, node: Node) -> None:
        if isinstance(example, SYMBOLIC):
            self._sizes.setdefault(example.node.expr, node)
        elif isinstance(example, torch.Tensor) and example.layout == torch.strided:
            for method, sizes in ("size", example.shape), ("stride", example.stride()):
                for axis, size in enumerate(sizes):
                    if isinstance(size, torch.SymInt):
                        self._sources.setdefault(size.node.expr, (method, (node, axis)))

    def _size(self, size: Any) -> Any:
        return self._evaluate(size.node.expr) if isinstance(size, torch.SymInt) else size

    def _evaluate(self, expression: sympy.Expr) -> Any:
        if expression.is_number:
            return int(expression)
        if expression in self._sizes:
            return self._sizes[expression]
        if expression in self._sources or expression.is_Symbol:
            found = self.graph.call_method(*self._sources[expression])
        else:
            symbols = sorted(expression.free_symbols, key=str)
            found = self._call(_formula(expression, symbols), *map(self._evaluate, symbols))
        self._sizes[expression] = found
        return found

    # ---- Regions ----

    def _tensor(self, node: Node) -> Any:
        """One whose memory holds its values."""
        tensor = self.copy(node)
        return self._call(torch.clone, tensor) if is_sign_pending(example_of(node)) else tensor

    def _feed(self, feed: Feed, device: torch.device) -> Any:
        match feed.kind:
            case "seed":
                return self._call(new_seed, device)
            case "size":
                return self._call(carrier, self._evaluate(feed.source))
            case "number":
                return self._call(boxed, self.copy(feed.source))
        tensor = self._tensor(feed.source)
        return self._call(torch.permute, tensor, feed.order) if feed.order else tensor

    def _layout(self, x: torch.Tensor) -> tuple[Any, ...]:
        shape, strides = (tuple(map(self._size, sizes)) for sizes in (x.shape, x.stride()))
        return shape, strides, x.dtype, memory_order(x)

    def call_region(self, group: Group) -> None:
        if not (group.outputs or any(node.is_impure() for node in group.nodes)):
            return  # only the sizes of its results are used
        lowering = Lowering(self._plan.bases, self._frozen)
        for node in group.nodes:
            lowering.lower(node)
        for node in group.outputs:
            lowering.output(node)
        results = self._call(
            new_region(lowering.graph, self._options, group.device).run,
            [self._feed(feed, group.device) for feed in lowering.feeds],
            [self._tensor(node) for node in lowering.weights],
            tuple(self._layout(example_of(node)) for node in group.outputs),
        )
        for i, node in enumerate(group.outputs):
            self._copies[node] = self._call(operator.getitem, results, i)
        self._count_writes(group)

    def _count_writes(self, group: Group) -> None:
        """In inference mode AOTAutograd does not, and a tensor frozen elsewhere would be stale."""
        writes = [node for node in group.nodes if node.target is torch.ops.aten.copy_.default]
        if writes and torch.is_inference_mode_enabled():
            self._call(increment_version, [self.copy(node.args[0]) for node in writes])


def write_function(
    module: GraphModule, plan: Plan, frozen: Collection[Node], options: Options
) -> Callable[..., Any]:
    writer = _Writer(plan, frozen, options)
    for step in [*module.graph.find_nodes(op="placeholder"), *plan.steps]:
        if isinstance(step, Group):
            writer.call_region(step)
        else:
            writer.copy(step)
    writer.graph.output(map_arg(module.graph.output_node().args[0], writer.copy))
    function: Callable[..., Any] = GraphModule(module, writer.graph).forward
    return function
