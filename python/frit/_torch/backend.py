"""torch.compile(backend="frit"). AOTAutograd turns each of Dynamo's graphs into functional ATen
ops, with a second graph for the backward pass, and those are compiled here."""

import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields
from functools import cache
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule, Node

from frit._torch.aten.table import decompositions
from frit._torch.host import write_function
from frit._torch.lowering import example_of
from frit._torch.plan import Plan
from frit._torch.region import Options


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


def compile_aten(
    module: GraphModule, options: Options, parameters: Collection[int] = ()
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

    def on_first_call(module: GraphModule, _: object, parameters: Collection[int] = ()) -> Any:
        """Dynamo would wrap an error that was raised now in one of its own."""
        compiled = cache(lambda: compile_aten(module, chosen, parameters))
        return make_boxed_func(lambda *inputs: compiled()(*inputs))

    def for_inference(module: GraphModule, _: object) -> Any:
        parameters = torch._guards.TracingContext.get().fw_metadata.static_input_indices
        return on_first_call(module, None, parameters if chosen.freeze else ())

    trace = aot_autograd(
        fw_compiler=on_first_call,
        inference_compiler=for_inference,
        partition_fn=min_cut_rematerialization_partition,
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )
    # frit never writes over what was saved, so a backward pass may be repeated.
    with torch._functorch.config.patch(donated_buffer=False):
        return trace(module, example_inputs)
