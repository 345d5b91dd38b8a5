"""Running a function of PyTorch's on stand-ins, without Dynamo, to get its functional ATen ops.

A stand-in is a fake tensor under PyTorch's functionalization. Autograd runs above that, and so
tells what is to be differentiated; but no backward op is recorded, since frit derives its own.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.source import ConstantSource
from torch._dynamo.utils import _disable_saved_tensors_hooks_during_tracing
from torch._higher_order_ops.effects import has_effects
from torch._subclasses import fake_tensor
from torch._subclasses.functional_tensor import FunctionalTensor, FunctionalTensorMode
from torch.fx import Graph, Node
from torch.fx.experimental import proxy_tensor
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from frit._attributes import type_text
from frit._errors import TracingError, Unguardable, user_line
from frit._native import Value
from frit._symbols import Integer, Symbol, concrete, is_symbol, local
from frit._torch import cuda
from frit._torch.aten.table import decompositions
from frit._torch.aten.terms import DTYPES
from frit._torch.lowering import is_sign_pending
from frit._torch.slopes import SLOPES, cosine_similarity
from frit._tracer import GraphTracer, weak_dtype

_PYTORCH = (os.path.dirname(torch.__file__) + os.sep,)

_OF_ANY_STAND_IN = {"elem", "_inference_mode_base"}

_NEEDS_VALUES = (
    "a traced tensor has no values, so Python cannot branch on it, and no number or size can come "
    "from it. Use torch.where, do this step outside the function, or use "
    'torch.compile(backend="frit"), which splits a function there'
)


def memory_of(x: torch.Tensor) -> Any:
    """As C reads it. Raises for a tensor whose memory is not simply its values."""
    if (
        not (x.is_cpu or cuda.device_name(x.device))
        or x.is_conj()
        or x.is_neg()
        or x.dtype not in DTYPES
    ):
        raise TypeError("it is no plain tensor on the CPU or on CUDA")
    return DTYPES[x.dtype], x.shape, x.stride(), x.data_ptr()


@dataclass(eq=False)
class Input:
    tensor: torch.Tensor  # the stand-in
    leaf: torch.Tensor  # where autograd's graph ends
    value: Value

    @property
    def is_written(self) -> bool:
        return bool(torch._functionalize_has_data_mutation(self.tensor.elem))


class _GraphWithOrigins(Graph):  # type: ignore[misc]
    def create_node(self, *args: Any, **kwargs: Any) -> Node:
        node = super().create_node(*args, **kwargs)
        node.meta["origin"] = user_line(_PYTORCH)
        return node


class Recorder:
    """`given` says what each placeholder of the graph is: a value of the tracer's, or a symbol."""

    def __init__(self, tracer: GraphTracer) -> None:
        self.tracer = tracer
        self.shapes = ShapeEnv(allow_scalar_outputs=False, allow_dynamic_output_shape_ops=False)
        self.extents: dict[sympy.Symbol, str] = {}
        self.given: dict[Node, Any] = {}
        self.inputs: list[Input] = []
        self.waived: set[int] = set()  # places among the guards of `shapes`
        self.has_gradients = False
        self.gpu: torch.device | None = None  # that any of its tensors is on
        self.layout_questions: set[str] = set()  # the methods by which it has asked for strides
        self.perhaps_shared: set[StorageWeakRef] = set()  # whether it is depends on strides
        self.marked: list[torch.Tensor] = []  # for which `requires_grad_` was left out
        self.graph = _GraphWithOrigins(owning_module=torch.nn.Module())
        self._sizes: dict[str, torch.SymInt] = {}
        self._fakes = fake_tensor.FakeTensorMode(
            shape_env=self.shapes, allow_non_fake_inputs=True, allow_fallback_kernels=False
        )
        self._proxies = proxy_tensor.PythonKeyTracer()
        self._proxies.graph, self._proxies.root = self.graph, self.graph.owning_module
        self._proxies.tensor_attrs = {}
        self._functional = FunctionalTensorMode()

    @contextmanager
    def recording(self) -> Iterator[None]:
        self.has_gradients = torch.is_grad_enabled()
        recording = proxy_tensor.ProxyTorchDispatchMode(
            self._proxies,
            "symbolic",
            decomposition_table=decompositions() | (SLOPES if self.has_gradients else {}),
        )
        below = torch._C.DispatchKeySet(torch._C.DispatchKey.Functionalize)
        with (
            torch.inference_mode(False),
            torch.set_grad_enabled(self.has_gradients),
            torch._C._ExcludeDispatchKeyGuard(below),
            _disable_saved_tensors_hooks_during_tracing(),  # as a checkpoint around the call has
            enable_python_dispatcher(),
            self._fakes,
            recording,
            self._functional,
        ):
            yield

    def call(self, function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
        attributes = [dict(vars(x.tensor)) for x in self.inputs]
        with ExitStack() as stack:
            stack.enter_context(torch.compiler._compile_session_context())
            stack.enter_context(torch.compiler.set_stance("force_eager"))
            stack.enter_context(torch.backends.mkldnn.flags(False, None, None, None))
            if self.gpu:
                stack.enter_context(cuda.plain_attention())
            stack.enter_context(_Calls(self))
            stack.enter_context(_Ops(self))
            try:
                result = function(*args, **kwargs)
            except (
                fake_tensor.DataDependentOutputException,
                fake_tensor.DynamicOutputShapeException,
            ) as error:
                raise TracingError(_NEEDS_VALUES).with_traceback(error.__traceback__) from None
            except fake_tensor.UnsupportedOperatorException as error:
                raise Unguardable(f"frit has no {error.func}") from None
        for x, before in zip(self.inputs, attributes, strict=True):
            if any(before.get(name, before) is not y for name, y in vars(x.tensor).items()):
                raise Unguardable("it sets an attribute of a tensor")
            elements = x.tensor.elem
            if torch._functionalize_has_metadata_mutation(
                elements
            ) or torch._functionalize_was_storage_changed(elements):
                raise Unguardable(
                    "it changes the shape or the storage of a tensor that it is given"
                )
        return result

    # ---- What comes in and goes out ----

    def _admit(self, example: Any, meaning: Any) -> None:
        proxy = self._proxies.create_proxy("placeholder", f"given{len(self.given)}", (), {})
        self.given[proxy.node] = meaning
        proxy_tensor.track_tensor_tree(example, proxy, constant=None, tracer=self._proxies)

    def size(self, extent: int | str, hint: int) -> Any:
        """With guards, a size of 0 or 1 gets a version of its own, as PyTorch would have it."""
        if isinstance(extent, int):
            return extent
        if extent not in self._sizes:
            source = ConstantSource(f"size{len(self._sizes)}")
            symbol = self.shapes.create_symbol(
                hint,
                source,
                DimDynamic.DYNAMIC,
                do_not_specialize_zero_one=not self.tracer.has_guards,
            )
            self.extents[symbol] = extent
            self._sizes[extent] = self.shapes.create_symintnode(symbol, hint=hint, source=source)
            self._admit(self._sizes[extent], extent)
            self.tracer.require(f"{extent} >= {self.shapes.var_to_range[symbol].lower}")
        return self._sizes[extent]

    def _note_device(self, x: torch.Tensor) -> None:
        if (name := cuda.device_name(x.device)) not in (None, "cpu"):
            self.tracer.devices.add(str(name))
            self.gpu = x.device

    def _tensor(
        self, shape: list[Any], dtype: torch.dtype, device: Any, value: Value
    ) -> torch.Tensor:
        with _disable_current_modes(), self._fakes:
            fake = torch.empty(shape, dtype=dtype, device=device)
        with _disable_current_modes():
            self._admit(fake, value)
        return FunctionalTensor.to_functional(fake)

    def add_input(self, x: torch.Tensor, name: str, shape: list[int | str]) -> Input:
        """A contiguous stand-in for the tensor, which is the graph's input of that name."""
        value = self.tracer.graph.input(name, type_text(DTYPES[x.dtype], shape))
        self._note_device(x)
        leaf = self._tensor([*map(self.size, shape, x.shape)], x.dtype, x.device, value)
        leaf.requires_grad = x.requires_grad
        leaf._is_param = isinstance(x, torch.nn.Parameter)
        self.inputs.append(Input(leaf if x.is_leaf else leaf.clone(), leaf, value))
        return self.inputs[-1]

    def scalar(self, symbol: Any) -> torch.Tensor:
        dtype = torch.int64 if type(symbol) is Integer else torch.float64
        return self._tensor([], dtype, "cpu", self.tracer.number(symbol, weak_dtype(symbol)))

    def is_plain(self, x: torch.Tensor) -> bool:
        """Whether a new tensor is no more than its values and its gradient."""
        has_attributes = isinstance(x, FunctionalTensor) and vars(x).keys() - _OF_ANY_STAND_IN
        return not (has_attributes or any(x is y for y in self.marked))

    def close(self, results: list[Any]) -> list[Any]:
        """Ends the graph, and gives the node of each result that is PyTorch's."""

        def node_of(x: Any) -> Any:
            if isinstance(x, FunctionalTensor):
                torch._sync(x)
                x = torch._from_functional_tensor(x.elem)
            elif isinstance(x, torch.Tensor):
                return self._proxies.create_arg(x)
            elif not isinstance(x, torch.SymInt | torch.SymFloat | torch.SymBool):
                return x
            slot = proxy_tensor.get_proxy_slot(x, self._proxies)
            return (slot.proxy if isinstance(x, torch.Tensor) else slot.force()).node

        nodes = [*map(node_of, results)]
        self.graph.output([node for node in nodes if isinstance(node, Node)])
        self.graph.eliminate_dead_code()
        for x in tree_leaves([node.meta.get("val") for node in self.graph.nodes]):
            if isinstance(x, torch.Tensor):
                self._note_device(x)
        return nodes

    def reach(self, result: torch.Tensor) -> set[int]:
        """The places among the inputs of those that the result has a gradient by."""
        places = {id(x.leaf): i for i, x in enumerate(self.inputs)}
        steps, seen, reached = [result.grad_fn], {None}, set()
        if result.requires_grad and id(result) in places:
            return {places[id(result)]}
        while steps:
            if (step := steps.pop()) in seen:
                continue
            seen.add(step)
            if isinstance(step, torch.autograd.function.BackwardCFunction):
                raise Unguardable(f"{step.name()} is a gradient of PyTorch's own making")
            if hasattr(step, "variable"):
                if id(step.variable) not in places:
                    raise Unguardable("it has a gradient by a tensor that cannot be guarded")
                reached.add(places[id(step.variable)])
            steps += [before for before, _ in step.next_functions]
        return reached


# ---- Python's calls ----

_OF_AUTOGRAD = {
    *(torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad),
    *(torch.Tensor.register_hook, torch.Tensor.retain_grad, torch.Tensor.requires_grad_),
    *(torch.Tensor.grad.__get__, torch.Tensor.grad.__set__, torch.Tensor.data.__set__),
    *(torch.Tensor.requires_grad.__set__, torch.Tensor.detach_, torch.detach_),
}
_OF_HISTORY = {torch.Tensor.is_leaf.__get__, torch.Tensor.grad_fn.__get__}
_OF_LAYOUT = {"is_contiguous", "stride", "storage_offset", "dim_order"}
_VIEW_OR_COPY = {"contiguous", "flatten", "ravel", "reshape", "reshape_as"}
_ARITHMETIC = {"add", "sub", "rsub", "mul", "div", "rdiv", "truediv", "rtruediv", "true_divide"}


def call_with_symbols(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """frit's symbols become tensors in the arithmetic of floats, and sizes if they can be. Any
    other use fixes their values."""
    recorder = getattr(local.tracer, "recorder", None)
    tensors = [x for x in args if isinstance(x, torch.Tensor)]
    is_arithmetic = function.__name__.strip("_") in _ARITHMETIC and len(tensors) == 1

    def convert(x: Any) -> Any:
        if type(x) is slice:
            return slice(*map(convert, (x.start, x.stop, x.step)))
        if not (recorder and is_symbol(x) and x.is_live()):
            return concrete(x)
        if is_arithmetic and tensors[0].is_floating_point() and any(x is y for y in args[:2]):
            scalar = recorder.scalar(x)
            return scalar if tensors[0].dim() else scalar.to(tensors[0].dtype)
        return recorder.size(x.text, x.value) if type(x) is Integer and x > 1 else concrete(x)

    args, kwargs = tree_map(convert, (args, kwargs))
    return function(*args, **kwargs)


def _take_call(_: type, function: Any, __: Any, args: Any = (), kwargs: Any = None) -> Any:
    return call_with_symbols(function, args, kwargs or {})


# PyTorch takes for any argument an object that has this, and leaves the call to it.
Symbol.__torch_function__ = classmethod(_take_call)  # type: ignore[attr-defined]


class _Calls(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def _is_given(self, x: torch.Tensor) -> bool:
        return any(x is given.tensor for given in self._recorder.inputs)

    def _leaves_out(self, x: torch.Tensor, requires_grad: bool = True) -> bool:
        """Whether `requires_grad_` would change no gradient, as in a hook of transformers."""
        if x.requires_grad == requires_grad:
            return True
        self._recorder.marked.append(x)
        has_gradients = self._recorder.has_gradients or torch.is_grad_enabled()
        return not (self._is_given(x) or has_gradients)

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if torch.is_inference_mode_enabled():  # under which stand-ins could have no views
            with torch.inference_mode(False), torch.no_grad():
                return self.__torch_function__(function, _, args, kwargs)
        if name == "requires_grad_" and self._leaves_out(*args, **kwargs):
            return args[0]
        if name == "detach_" and not args[0].requires_grad:
            return args[0]
        if name in _OF_LAYOUT:
            self._recorder.layout_questions.add(name)
        if name.startswith("as_strided"):
            self._recorder.layout_questions.add("stride")
        if function in _OF_AUTOGRAD or (
            function in _OF_HISTORY and args[0].requires_grad and self._is_given(args[0])
        ):
            what = getattr(function, "__self__", function).__name__
            raise Unguardable(f"it uses autograd itself, by `{what}`")
        if name in ("tolist", "numpy", "__array__") and isinstance(args[0], FunctionalTensor):
            raise TracingError(_NEEDS_VALUES)
        if function is torch.cosine_similarity:
            function = cosine_similarity
        guards = self._recorder.shapes.guards
        first = len(guards)
        if name in ("__getitem__", "__setitem__"):  # which would not look inside a slice
            result = call_with_symbols(function, args, kwargs)
        else:
            result = function(*args, **kwargs)
        if name in _VIEW_OR_COPY or (name == "to" and "memory_format" in kwargs):
            both = [x for x in (*args[:1], result) if isinstance(x, FunctionalTensor)]
            self._recorder.perhaps_shared |= {StorageWeakRef(x.untyped_storage()) for x in both}
        if not self._recorder.tracer.has_guards:
            self._recorder.waived.update(
                i for i in range(first, len(guards)) if _is_not_one(guards[i].expr)
            )
        return result


def _is_not_one(fact: Any) -> bool:
    """Whether it says only that some size is not 1. PyTorch's ops ask that to choose strides, which
    a program's values do not depend on."""

    def holds_from(least: int) -> bool:
        sizes = {x: sympy.Dummy(integer=True, nonnegative=True) + least for x in fact.free_symbols}
        return bool(sympy.expand((fact.lhs - fact.rhs).xreplace(sizes)).is_nonzero)

    return isinstance(fact, sympy.Ne) and holds_from(2) and not holds_from(1)


# ---- ATen's ops ----


def _is_inexact(x: torch.Tensor) -> bool:
    return bool(x.is_floating_point() or x.is_complex())


class _Ops(TorchDispatchMode):  # type: ignore[misc]
    """Detaches each operand that autograd would not follow, so that frit's derivative does not."""

    supports_higher_order_operators = True  # so as to refuse them

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder
        self._varying: set[StorageWeakRef] = set()
        self._detached: dict[int, torch.Tensor] = {}  # by their ids
        self._resolved: dict[int, torch.Tensor] = {}  # the copies of lazy conjugates and negations
        inputs = [x.tensor for x in recorder.inputs]
        self._note([x for x in inputs if x.requires_grad and torch.is_grad_enabled()])
        self._is_training = bool(self._varying)

    def _note(self, tensors: list[Any]) -> None:
        self._varying |= {StorageWeakRef(x.untyped_storage()) for x in tensors}

    def _varies(self, x: torch.Tensor) -> bool:
        """An op's lazy operand is resolved below autograd, which leaves that copy unmarked."""
        return bool(x.requires_grad) or (
            id(x) in self._resolved and StorageWeakRef(x.untyped_storage()) in self._varying
        )

    def _check_write(self, x: torch.Tensor, follows: bool) -> None:
        if not isinstance(x, FunctionalTensor):
            raise Unguardable("it writes to a tensor that is not its own or an input")
        storage = StorageWeakRef(x.untyped_storage())
        if storage in self._recorder.perhaps_shared:
            self._recorder.layout_questions.add("stride")
        if not follows and storage in self._varying:
            raise Unguardable("it writes, unseen by autograd, to a tensor that requires a gradient")
        if follows and id(x if x._base is None else x._base) in self._detached:
            raise Unguardable("it writes what requires a gradient to a detached tensor")

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not isinstance(op, torch._ops.OpOverload) or has_effects(op):
            raise Unguardable(f"frit cannot compile {user_line(_PYTORCH)}: {op}")
        kwargs, schema = kwargs or {}, op._schema
        operands = [x for x in tree_leaves((args, kwargs)) if isinstance(x, FunctionalTensor)]
        follows = torch.is_grad_enabled() and any(map(self._varies, operands))
        named = dict(zip((a.name for a in schema.arguments), args, strict=False)) | kwargs
        written = tree_leaves(
            [
                named.get(a.name, ())
                for a in schema.arguments
                if a.alias_info and a.alias_info.is_write
            ]
        )
        if follows and not self._is_training:
            raise Unguardable("it turns gradients on by itself")
        for x in written:
            self._check_write(x, follows)
        if not self._is_training or not any("Tensor" in str(r.type) for r in schema.returns):
            return op(*args, **kwargs)

        def cut(x: torch.Tensor) -> torch.Tensor:
            """A view of what does not vary stays joined to it, since a write may make both vary."""
            is_joined = follows if self._varies(x) else op.is_view
            keeps = is_joined or not _is_inexact(x) or any(x is y for y in written)
            return x if keeps else torch.ops.aten.detach.default(x)

        args, kwargs = tree_map_only(FunctionalTensor, cut, (args, kwargs))
        result = op(*args, **kwargs)
        if op is torch.ops.aten.detach.default:
            self._detached[id(result)] = result
        if op is torch.ops.aten.clone.default and is_sign_pending(args[0]):
            self._resolved[id(result)] = result
        if (
            follows
            and not op._schema.name.endswith(("detach", "_like"))
            and "::new_" not in op._schema.name
        ):
            made = [x for x in tree_leaves(result) if isinstance(x, FunctionalTensor)]
            self._note([x for x in made if _is_inexact(x)])
        return result
