"""Which nodes of a graph frit computes, and the regions that they form.

A view belongs to no region. Each region that reads it has it as index arithmetic, and wherever it
is needed as a tensor PyTorch makes it from its base. So results share memory as they do eagerly.

A region is on one device. Each device has one that is open, and none of those needs another.
"""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field

import torch
from torch._prims.rng_prims import run_and_save_rng_state, run_with_rng_state
from torch._subclasses import FakeTensorMode
from torch.fx import Graph, Node, map_arg
from torch.utils._pytree import tree_leaves

from frit._torch.lowering import (
    REPEATED_DRAWS,
    SYMBOLIC,
    Lowering,
    example_of,
    is_sign_pending,
    origin_of,
    spacing,
)

aten = torch.ops.aten

# These compute nothing on tensors, so it is no fallback to leave them to PyTorch.
_CHORES = "_local_scalar_dense _assert_scalar _assert_tensor_metadata copy_ sym_constrain_range"
_CHORES += " sym_constrain_range_for_size"
_TRANSFERS = "_to_copy", "copy"
_MIXED = "its tensors are on several devices"


@dataclass(eq=False)
class Group:
    """The nodes of one region, and those of them that are used elsewhere."""

    device: torch.device
    nodes: list[Node] = field(default_factory=list)
    outputs: dict[Node, None] = field(default_factory=dict)


def name_of(node: Node) -> str:
    schema = getattr(node.target, "_schema", None)
    return str(schema.name).removeprefix("aten::") if schema else ""


def _is_view(node: Node) -> bool:
    return getattr(node.target, "is_view", False) or name_of(node) == "_unsafe_view"


def _is_arithmetic(node: Node) -> bool:
    """Whether it is a number that follows from sizes and other numbers."""
    if not isinstance(example_of(node), (*SYMBOLIC, int, float)) or node.target is operator.getitem:
        return False
    return not name_of(node) or is_size_query(node)


def is_size_query(node: Node) -> bool:
    return name_of(node) in ("sym_size", "sym_stride", "sym_numel", "sym_storage_offset")


def _writes(node: Node) -> bool:
    return bool(name_of(node)) and bool(node.target._schema.is_mutable)


def _devices_of(node: Node) -> set[torch.device]:
    """A single number on the CPU goes with any. A generator's state stays where frit has it."""
    operands = [example_of(x) for x in node.all_input_nodes][node.target is run_with_rng_state :]
    results = tree_leaves(example_of(node))[node.target is run_and_save_rng_state :]
    placed = [x for x in filter(torch.is_tensor, operands) if x.dim() or not x.is_cpu]
    devices = {x.device for x in [*placed, *filter(torch.is_tensor, results)]}
    return devices or {torch.device("cpu")}


def _count_ahead(graph: Graph) -> None:
    """Has the length of each `nonzero` read ahead of it, so that its result can be allocated."""
    for node in graph.find_nodes(op="call_function", target=aten.nonzero.default):
        length = example_of(node).shape[0]
        if isinstance(length, torch.SymInt):
            with graph.inserting_before(node):
                count = graph.call_function(aten.count_nonzero.default, node.args)
                reading = graph.call_function(aten._local_scalar_dense.default, (count,))
            count.meta = node.meta | {"val": example_of(node).new_empty(())}
            reading.meta = node.meta | {"val": length}


def _describe_draws(graph: Graph) -> None:
    """The partitioner gives no true examples for the draws of a checkpoint."""
    for node in graph.nodes:
        if node.target in REPEATED_DRAWS:
            inputs = [example_of(x) for x in graph.find_nodes(op="placeholder")]
            args, kwargs = map_arg((node.args, node.kwargs), example_of)
            with torch._guards.detect_fake_mode(inputs) or FakeTensorMode():
                node.meta["val"] = node.target(*args, **kwargs)
            for user in node.users:
                if user.target is operator.getitem:
                    user.meta["val"] = node.meta["val"][user.args[1]]


class Plan:
    """`steps` are the groups and the nodes that PyTorch runs, in order. `fallbacks` describes
    those of the latter that compute something."""

    def __init__(self, graph: Graph) -> None:
        self.steps: list[Group | Node] = []
        self.fallbacks: dict[str, None] = {}
        self.bases: dict[Node, Node] = {}  # of the views
        self._groups: dict[Node, Group] = {}
        self._open: dict[torch.device, Group] = {}
        self._trial = Lowering()
        _count_ahead(graph)
        _describe_draws(graph)
        for node in graph.nodes:
            if node.op == "output":
                self._close(self._open.values())
                self._use_operands(node, None)
            elif node.op == "call_function" and not _is_arithmetic(node):
                self._place(node)

    def _base(self, node: Node) -> Node:
        return self.bases.get(node, node)

    def _use_operands(self, node: Node, user: Group | None) -> None:
        for base in map(self._base, node.all_input_nodes):
            maker = self._groups.get(base)
            if maker and maker is not user:
                maker.outputs[base] = None

    def _close(self, groups: Iterable[Group]) -> None:
        for group in list(groups):
            self.steps.append(self._open.pop(group.device))

    def _close_before(self, node: Node, own: Group | None = None) -> None:
        """The other open regions that it needs; or, if it writes, that may read the old values."""
        makers = [self._groups.get(self._base(x)) for x in node.all_input_nodes]
        others = (group for group in self._open.values() if group is not own)
        self._close(group for group in others if group in makers or _writes(node))

    def _join(self, node: Node, group: Group) -> None:
        self._groups[node] = group
        group.nodes.append(node)

    def _place(self, node: Node) -> None:
        if node.target is operator.getitem:
            self._place_result(node, node.args[0])
        elif (reason := self._refusal(node)) is not None:
            self._leave(node, reason)
        elif _is_view(node):
            self.bases[node] = self._base(node.args[0])
        else:
            (device,) = _devices_of(node)
            group = self._open.setdefault(device, Group(device))
            self._close_before(node, group)
            self._use_operands(node, group)
            self._join(node, group)

    def _place_result(self, node: Node, op: Node) -> None:
        if op in self.bases:
            self.bases[node] = self.bases[op]
        elif op in self._groups:
            self._join(node, self._groups[op])
        else:
            self.steps.append(node)

    def _leave(self, node: Node, reason: str) -> None:
        """It goes before an open region if it can, so as not to cut that in two."""
        self._close_before(node)
        self._use_operands(node, None)
        self.steps.append(node)
        is_transfer = reason == _MIXED and name_of(node) in _TRANSFERS
        if not (is_transfer or _is_view(node) or name_of(node) in _CHORES.split()):
            origin = origin_of(node)
            reason = reason.removeprefix(f"{origin}: ")
            self.fallbacks[f"{origin + ': ' if origin else ''}{node.target}: {reason}"] = None

    def _refusal(self, node: Node) -> str | None:
        """Why frit cannot compute it, which is found by trying."""
        if len(_devices_of(node)) > 1:
            return _MIXED
        if node.target is aten.as_strided.default and self._base(node.args[0]) not in self._groups:
            return "the storage is the caller's"
        if node.target is aten.copy_.default:
            target = node.args[0]
            if node.users or target.op != "placeholder" or spacing(example_of(target)) != "dense":
                return "the memory may interleave with another input's"
            if is_sign_pending(example_of(target)):
                return "the memory does not hold the values"
        try:
            self._trial.lower(node)
        except (NotImplementedError, ValueError) as refusal:
            self._trial = Lowering()
            return str(refusal)
        result = example_of(node)
        if (
            isinstance(result, torch.Tensor)
            and not _is_view(node)
            and spacing(result) == "overlapping"
        ):
            return "its result's elements overlap"
        for user in node.users:
            if user.target is operator.getitem:
                self._trial.lower(user)
        return None
