"""A recorded graph of ATen ops, lowered whole into the graph of one of frit's tracers.

PyTorch's symbols are the tracer's extents, and what PyTorch assumed of them the tracer requires.
"""

import operator
from collections.abc import Mapping
from typing import Any

import sympy
import torch
from torch.fx import Node, map_arg

from frit._arrays import numpy_dtype
from frit._errors import Unguardable
from frit._native import Value
from frit._symbols import Integer, concrete
from frit._torch.aten.terms import DTYPES, Extent, Term
from frit._torch.lowering import SYMBOLIC, Lowering, example_of
from frit._torch.plan import name_of
from frit._torch.recording import Recorder
from frit._tracer import weak_dtype

_ASSERTIONS = ("_assert_tensor_metadata", "_assert_scalar", "sym_constrain_range_for_size")


def _array_of(x: torch.Tensor) -> Any:
    dense = x.detach().cpu().resolve_conj().resolve_neg().contiguous()
    raw = dense.as_strided([x.numel()], [1]).view(torch.uint8).numpy()  # one element has any stride
    return raw.view(numpy_dtype(DTYPES[x.dtype])).reshape(tuple(x.shape))


class Translation(Lowering):
    """Real tensors become weights if `names` has them by their ids, and otherwise constants."""

    def __init__(self, recorder: Recorder, names: Mapping[int, str]) -> None:
        super().__init__()
        self.graph = recorder.tracer.graph
        self._recorder, self._tracer, self._names = recorder, recorder.tracer, names
        self._constants: dict[int, Value] = {}

    def translate(self, results: list[Any]) -> list[Value]:
        """Raises NotImplementedError, with the user's line, for an op that frit lacks."""
        for node in self._recorder.graph.nodes:
            is_number = isinstance(example_of(node), (*SYMBOLIC, int, float))
            if node.op != "call_function" or is_number or name_of(node) in _ASSERTIONS:
                continue
            try:
                self._translate(node)
            except (NotImplementedError, ValueError) as error:
                origin = node.meta["origin"]
                reason = str(error).removeprefix(f"{origin}: ")
                raise NotImplementedError(f"{origin}: {node.target}: {reason}") from None
        values = [self.term(x).value if isinstance(x, Node) else x for x in results]
        self.graph.set_origin(None)
        for i, guard in enumerate(self._recorder.shapes.guards):
            if i not in self._recorder.waived:
                self._assume(guard.expr)
        return values

    def _translate(self, node: Node) -> None:
        if name_of(node).startswith("as_strided") and self._is_given(node.args[0]):
            raise NotImplementedError("the storage is the caller's")
        self._tracer.has_effects |= not node.users
        self.lower(node)
        term = self._terms[node]
        if name_of(node) in ("detach", "detach_copy") and not term.is_integral:
            self._terms[node] = Term(self, term.stop_gradient().value, term.example)

    def _is_given(self, node: Node) -> bool:
        while getattr(node.target, "is_view", False):
            node = node.args[0]
        return bool(node.op == "placeholder")

    # ---- What comes in ----

    def seed(self) -> Term:
        raise NotImplementedError("a program draws no random numbers; call the module's eval()")

    def _admit(self, node: Node) -> Term:
        example = example_of(node)
        if isinstance(example, SYMBOLIC):
            number = self._number(node)
            value = self._tracer.number(number, weak_dtype(number))
            return Term(self, value, number.__class__())
        if node.op == "placeholder":
            return Term(self, self._recorder.given[node], example)
        if id(example) not in self._constants:
            self._constants[id(example)] = self._constant(node, example)
        return Term(self, self._constants[id(example)], example)

    def _constant(self, node: Node, x: torch.Tensor) -> Value:
        is_literal = all(name_of(user).startswith("lift_fresh") for user in node.users)
        if self._tracer.has_guards and not is_literal:
            raise Unguardable("it uses a tensor that a library keeps to itself")
        if id(x) in self._names:
            return self._tracer.weight(self._names[id(x)], _array_of(x))
        return self._tracer.constant(_array_of(x))

    # ---- Sizes, and numbers that follow from them ----

    def _hint(self, expression: sympy.Expr) -> Any:
        return expression.xreplace(self._recorder.shapes.backed_var_to_val)

    def _pinned(self, expression: sympy.Expr) -> Any:
        for symbol in expression.free_symbols:
            concrete(self._integer(symbol))
        return self._hint(expression)

    def _integer(self, expression: sympy.Expr) -> Any:
        extent = self._extent(expression)
        if isinstance(extent, int):
            return extent
        return Integer(self._tracer, int(self._hint(expression)), f"({extent})")

    def _symbol(self, expression: sympy.Expr) -> Any:
        if expression.is_Symbol:
            return Extent(self._recorder.extents[expression])
        return int(self._pinned(expression))

    def _number(self, node: Node) -> Any:
        """As a symbol of frit's, or as a plain number once its sizes are fixed."""
        example = example_of(node)
        if not isinstance(example, SYMBOLIC):
            return example
        if isinstance(example, torch.SymInt):
            return self._integer(example.node.expr)
        if node.target is torch.sym_float:
            return self._number(node.args[0]) * 1.0
        if isinstance(example, torch.SymFloat) and node.target in vars(operator).values():
            return node.target(*map_arg(node.args, self._number))
        return example.node.pytype(self._pinned(example.node.expr))

    def _assume(self, fact: Any) -> None:
        if isinstance(fact, sympy.And):
            for part in fact.args:
                self._assume(part)
        elif isinstance(fact, sympy.Or):
            self._assume(next(part for part in fact.args if self._hint(part)))
        elif isinstance(fact, sympy.Rel) and all(side.is_integer for side in fact.args):
            left, right = map(self._extent, fact.args)
            self._tracer.require(f"{left} {fact.rel_op} {right}")
        else:
            self._pinned(fact)
