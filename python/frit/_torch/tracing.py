"""From Dynamo's graphs of Python calls to graphs of functional ATen ops."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensorMode, dispatch_functionalize
from torch.fx import GraphModule, Interpreter, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.traceback import preserve_node_meta
from torch.utils._pytree import tree_leaves

from frit._torch.aten.table import decompositions

# It takes an ATen graph and the positions of its inputs that are parameters or buffers.
Compiler = Callable[[GraphModule, Sequence[int]], Callable[..., Any]]


_CHANGES = (
    torch._functionalize_has_data_mutation,
    torch._functionalize_has_metadata_mutation,
    torch._functionalize_was_storage_changed,
)


def trace_aten(
    function: Callable[..., Any], inputs: Sequence[torch.Tensor]
) -> tuple[GraphModule, bool]:
    """The graph at the inputs' sizes, and whether it is whole: it leaves out writes to the inputs,
    and does not keep effects in order."""
    mode, changes = FunctionalTensorMode(_allow_token_discovery=True), []

    def watched(*inputs: torch.Tensor) -> Any:
        results = function(*inputs)
        changes.extend([ask(x.elem) for x in inputs for ask in _CHANGES])
        return results

    functional = dispatch_functionalize(watched, mode)
    with enable_python_dispatcher(), preserve_node_meta():
        module = make_fx(functional, decompositions(), "fake", _allow_non_fake_inputs=True)(*inputs)
    module.graph.eliminate_dead_code()
    return module, not (any(changes) or mode._tokens)


def _is_plain(node: Node) -> bool:
    """Whether it only gives tensors of fixed sizes that no gradient passes through."""
    if node.op == "get_attr" or isinstance(node.target, torch._ops.HigherOrderOperator):
        return False
    return all(
        type(x) is FakeTensor
        and not x._has_symbolic_sizes_strides
        and not (x.requires_grad and torch.is_grad_enabled())
        for x in tree_leaves(node.meta.get("example_value"))
    )


def trace_inference(
    module: GraphModule, inputs: Sequence[Any], compiler: Compiler
) -> Callable[..., Any] | None:
    """One pass, where AOTAutograd makes two and imports much. None if the graph needs that."""
    *nodes, _ = module.graph.nodes
    if (
        torch._C._is_any_autocast_enabled()
        or not all(type(x) in (torch.Tensor, torch.nn.Parameter) for x in inputs)
        or not all(map(_is_plain, nodes))
    ):
        return None
    # Apart from Dynamo's context, whose fake tensors would have symbolic sizes.
    with torch._guards.tracing(None), torch.inference_mode(False), torch.no_grad():
        aten, is_whole = trace_aten(Interpreter(module).run, inputs)
    if not is_whole:
        return None
    marks = [node.meta.get("tensor_dict", {}) for node in module.graph.find_nodes(op="placeholder")]
    return compiler(aten, [i for i, x in enumerate(marks) if x.get("_dynamo_static_input_type")])


def trace_by_aot_autograd(module: GraphModule, inputs: Sequence[Any], compiler: Compiler) -> Any:
    """It splits training into two graphs, and minds subclasses and inputs that share memory."""
    from torch._dynamo.backends.common import aot_autograd
    from torch._functorch.aot_autograd import make_boxed_func
    from torch._functorch.partitioners import min_cut_rematerialization_partition

    def for_inference(aten: GraphModule, _: object) -> Any:
        parameters = torch._guards.TracingContext.get().fw_metadata.static_input_indices
        return make_boxed_func(compiler(aten, parameters))

    trace = aot_autograd(
        fw_compiler=lambda aten, _: make_boxed_func(compiler(aten, ())),
        inference_compiler=for_inference,
        partition_fn=min_cut_rematerialization_partition,
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )
    # frit never writes over what was saved, so a backward pass may be repeated. And a checkpoint
    # is to save the state of CUDA's generator as a tensor, as it does the CPU's.
    with torch._functorch.config.patch(donated_buffer=False, graphsafe_rng_functionalization=False):
        return trace(module, inputs)
