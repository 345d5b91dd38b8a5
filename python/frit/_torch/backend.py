"""torch.compile(backend="frit")."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import torch
from torch.fx import GraphModule, Node

from frit._torch.host import write_function
from frit._torch.lowering import example_of
from frit._torch.plan import Plan
from frit._torch.region import Options
from frit._torch.tracing import trace_by_aot_autograd, trace_inference


def _read_options(given: dict[str, Any]) -> Options:
    known = [field.name for field in fields(Options)]
    for name, value in given.items():
        if name not in known:
            raise ValueError(f"frit has no option {name!r}; it has {', '.join(map(repr, known))}")
        choices = {"device": ("cpu", "reference"), "fallback": (True, False, "warn")}
        if value not in (allowed := choices.get(name, (True, False))):
            raise ValueError(f"frit's option {name!r} must be one of {allowed}, not {value!r}")
    return Options(**given)


def _can_freeze(node: Node) -> bool:
    x = example_of(node)
    is_fixed = isinstance(x, torch.Tensor) and all(isinstance(size, int) for size in x.shape)
    return is_fixed and not any(user.target is torch.ops.aten.copy_.default for user in node.users)


def _changes_unseen(x: Any) -> bool:
    """Whether it may be state, such as a cache, whose changes PyTorch does not count."""
    return type(x) is torch.Tensor and x.is_inference()


def compile_aten(
    module: GraphModule, options: Options, parameters: Sequence[int] = ()
) -> Callable[..., Any]:
    """`parameters` are the positions of the inputs to freeze. Constants always are."""
    plan = Plan(module.graph)
    if plan.fallbacks and options.fallback is not True:
        listed = "".join(f"\n  {line}" for line in plan.fallbacks)
        if not options.fallback:
            raise NotImplementedError(
                f'frit cannot compile these, and "fallback" is False:{listed}'
            )
        warnings.warn(f"frit leaves these to PyTorch:{listed}", stacklevel=1)
    inputs = module.graph.find_nodes(op="placeholder")
    constant = [*module.graph.find_nodes(op="get_attr"), *(inputs[i] for i in parameters)]
    return write_function(module, plan, set(filter(_can_freeze, constant)), options)


def compile_graph(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: dict[str, Any] | None = None,
    mode: str | None = None,
) -> Any:
    """The entry point. Every `mode` is one of Inductor's, and changes nothing here."""
    chosen = _read_options(options or {})

    def on_first_call(aten: GraphModule, parameters: Sequence[int]) -> Callable[..., Any]:
        """Dynamo would wrap an error that was raised now in one of its own."""
        compiled: Callable[..., Any] | None = None

        def call(*inputs: Any) -> Any:
            nonlocal compiled
            if compiled is None:
                frozen = [i for i in parameters if chosen.freeze and not _changes_unseen(inputs[i])]
                compiled = compile_aten(aten, chosen, frozen)
            return compiled(*inputs)

        return call

    task = module, example_inputs, on_first_call
    return trace_inference(*task) or trace_by_aot_autograd(*task)
