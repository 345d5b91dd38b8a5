"""The prologue of a function of PyTorch's tensors: the usual walk, through modules too.

Installed packages are too large to walk. Their objects are guarded in full, but of their code only
what runs: the variables that it names, and the methods that it is, must stay the same objects.
"""

import random
import site
import sys
import types
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn.modules import module as modules

from frit import _native
from frit._errors import Unguardable
from frit._prologue import Place, Spot, Survey
from frit._tensor import Tensor
from frit._torch.lowering import SYMBOLIC
from frit._torch.module import JittedModule
from frit._torch.recording import Input, Recorder, memory_of
from frit._tracer import compile_graph
from frit._traces import Call

_native.lend_foreign_tensors(torch.Tensor, lambda x: (memory_of(x), x.requires_grad))

_INSTALLED = (*site.getsitepackages(), site.getusersitepackages())
_SINGLETONS = (torch.dtype, torch.layout, torch.memory_format, torch.utils.hooks.RemovableHandle)
_OPS = (torch._ops.OpOverloadPacket, torch._ops.OpOverload)
_HOOKS = {name for name in vars(torch.nn.Module()) if "hooks" in name}
_UNUSED_IN_A_CALL = {name for name in _HOOKS if "state_dict" in name}
_GLOBAL_HOOKS = [name for name in vars(modules) if name.startswith("_global") and "hooks" in name]


class _Settings:
    """PyTorch's state, as attributes for a prologue to read."""

    grad_mode = property(lambda _: torch.is_grad_enabled())
    default_dtype = property(lambda _: torch.get_default_dtype())
    autocast = property(
        lambda _: torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu")
    )
    interception = property(
        lambda _: bool(
            torch._C._len_torch_dispatch_stack()
            or torch._C._len_torch_function_stack()
            or torch._C._are_functorch_transforms_active()
            or torch.autograd.forward_ad._current_level >= 0
        )
    )
    seed = property(lambda _: torch.empty(2, dtype=torch.int64).random_())

    def __repr__(self) -> str:
        return "PyTorch"


SETTINGS = _Settings()
_FOLLOW = Call(lambda reference: reference(), "follow")


def _is_instance(x: Any, kinds: Any) -> bool:
    """`isinstance` for the user's code, to which a symbol of PyTorch's is a plain number."""
    return isinstance(x, kinds) or (isinstance(x, SYMBOLIC) and issubclass(x.node.pytype, kinds))


def _package(module: str | None) -> str:
    return (module or "builtins").partition(".")[0]


def _is_installed(module: str | None) -> bool:
    package = _package(module)
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    is_known = package in ("__main__", "numpy", "scipy")  # the walk has rules for these
    return package == "torch" or (path.startswith(_INSTALLED) and not is_known)


def _other_generators() -> tuple[Any, ...]:
    _, key, *rest = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), rest


class TorchSurvey(Survey):
    most_steps = 1_000_000

    def __init__(self, history: dict[str, tuple[Any, ...]], generalizes: bool) -> None:
        super().__init__(history, generalizes)
        self.recorder = Recorder(self)
        self.spots: dict[Input, tuple[Spot, int]] = {}  # and each one's place in `inputs`
        self.forward = self.graph  # or its forward half
        self.recording = ExitStack()  # which the epilogue ends
        self._trusted_classes: list[type] = []

    @contextmanager
    def active(self) -> Iterator[None]:
        if SETTINGS.interception:
            raise Unguardable("it is called under a mode or a transform of PyTorch's")
        for name in "grad_mode", "autocast", "default_dtype", "interception":
            self._is(self._part(SETTINGS, "torch", name), getattr(SETTINGS, name))
        with super().active(), self.recording:
            self.recording.enter_context(self.recorder.recording())
            for name in _GLOBAL_HOOKS:
                self.visit(getattr(modules, name), self._part(modules, "torch.nn", name))
            yield

    def compile(self) -> _native.Compiled:
        self.give_weights()
        return compile_graph(self.forward)

    def changeable(self) -> list[Spot]:
        return super().changeable() + [spot for spot, _ in self.spots.values()]

    def _part(self, owner: Any, path: str, name: str) -> Spot:
        operands = self.text.constant(owner), self.text.constant(name)
        return Spot(self.text.get("", "unpack_attribute", *operands), f"{path}.{name}", False)

    def seed(self) -> _native.Value:
        """It is drawn after the guards, so that a version that does not fit draws none."""
        self.inputs.append(self._part(SETTINGS, "torch", "seed").register)
        return self.graph.input(f"x{len(self.inputs) - 1}", "i64[2]")

    # ---- Objects ----

    def visit(self, x: Any, spot: Spot) -> Any:
        if isinstance(x, _SINGLETONS + _OPS):
            self._is(spot, x)
        elif type(x) in (torch.device, torch.Size):
            self._equals(spot, x)
        else:  # NumPy's arrays are constants, also as arguments
            return super().visit(x, Spot(spot.register, spot.path, False))
        return x

    def _visit_new(self, x: Any, spot: Spot) -> Any:
        if isinstance(x, torch.Tensor):
            return self._visit_torch_tensor(x, spot)
        if isinstance(x, Tensor):
            raise Unguardable(f"it uses PyTorch, but {spot.path} is a tensor of frit's")
        if type(x) is np.ndarray:
            return self._visit_array(x, spot)
        if type(x) is weakref.ref:  # as a recurrent layer has to its weights
            register = self.text.get("", "unpack_item", self.text.constant(_FOLLOW), spot.register)
            stand_in = self.visit(x(), spot.then(register, "()"))
            return x if stand_in is x() else weakref.ref(stand_in)
        if isinstance(x, JittedModule):
            self._attribute(x, "_frit_module", spot)
        else:
            self._visit_object(x, spot)
        return x

    def _visit_torch_tensor(self, x: torch.Tensor, spot: Spot) -> torch.Tensor:
        try:
            if type(x) not in (torch.Tensor, torch.nn.Parameter):
                raise TypeError
            dtype = memory_of(x)[0]
        except (TypeError, RuntimeError):
            raise Unguardable(f"{spot.path} is no plain tensor on the CPU") from None
        shape = self._shape(x, spot)
        kind, varies = f"{dtype}[{','.join(map(str, shape))}]", str(x.requires_grad).lower()
        self._guard(spot, "check_type", type(x))
        self.text.add(spot.path, "check_tensor", spot.register, type=kind, requires_grad=varies)
        given = self.recorder.add_input(x, f"x{len(self.inputs)}", shape)
        self.spots[given] = spot, len(self.inputs)
        self.inputs.append(spot.register)
        self.objects[id(x)] = x, given.tensor, spot
        variables = spot.then(self.text.get("", "unpack_variables", spot.register), "")
        if vars(x):
            self._visit_dict(vars(x), variables, ".{}")
            vars(given.tensor).update(vars(x))
        else:
            self.text.add(spot.path, "check_length", variables.register, length=0)
        return given.tensor

    def _visit_item(self, place: Place, key: Any, container: str, path: str) -> None:
        """A module has a dozen tables of hooks, and seldom a hook."""
        if key in _UNUSED_IN_A_CALL and "_modules" in place.original:
            return
        if key in _HOOKS and "_modules" in place.original and not place.original[key]:
            register = self.text.get(path, "unpack_item", container, self.text.constant(key))
            self.text.add(path, "check_length", register, length=0)
            return
        for table in "_modules", "_parameters", "_buffers":
            path = path.replace(f".{table}[{key!r}]", f".{key}")
        super()._visit_item(place, key, container, path)

    # ---- Code ----

    def is_library(self, module: str | None, name: str = "") -> bool:
        return _is_installed(module) or super().is_library(module, name)

    def _visit_class(self, kind: type, spot: Spot) -> None:
        if _is_installed(kind.__module__):
            self._is(spot, kind)
            self._trusted_classes += kind.__mro__
            return
        trusted = [base for base in kind.__mro__ if _is_installed(base.__module__)]
        self.names |= {name for name in vars(kind) if any(hasattr(x, name) for x in trusted)}
        super()._visit_class(kind, spot)

    def _visit_name(self, place: Place, name: str) -> None:
        """What a module's constructor reached is in its attributes by now."""
        is_module = isinstance(place.target, type) and issubclass(place.target, torch.nn.Module)
        if not (is_module and name == "__init__"):
            super()._visit_name(place, name)
        if name == "isinstance" and name not in place.given and self.generalizes:
            place.given[name] = _is_instance
            place.write(name, _is_instance)

    def call(self, function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
        ran: dict[types.CodeType, dict[str, Any]] = {}

        def note(frame: types.FrameType, _: str, __: object) -> None:
            ran[frame.f_code] = frame.f_globals

        generators, debugger = _other_generators(), sys.gettrace()
        sys.settrace(note)
        try:
            result = self.recorder.call(function, args, kwargs)
        finally:
            sys.settrace(debugger)
        if _other_generators() != generators:
            raise Unguardable("it draws from Python's or NumPy's generator")
        self._guard_code(ran)
        return result

    def _guard_code(self, ran: dict[types.CodeType, dict[str, Any]]) -> None:
        """PyTorch's own variables are left out, and those of what tracing itself calls."""
        names = {"forward"}
        for code, variables in ran.items():
            module = variables.get("__name__", "")
            if _package(module) not in (
                "torch",
                "frit",
                "sympy",
                "mpmath",
                *sys.stdlib_module_names,
            ):
                names.update(code.co_names, [code.co_name])
                self._guard_names(variables, variables, module, code.co_names)
        for kind in dict.fromkeys(self._trusted_classes):
            if _is_installed(kind.__module__):
                self._guard_names(kind, vars(kind), kind.__name__, sorted(names))

    def _guard_names(self, owner: Any, variables: Any, path: str, names: Any) -> None:
        for name in names:
            place = self._namespaces.get(id(owner))
            if name in variables and not (place and name in place.seen):
                operands = self.text.constant(variables), self.text.constant(name)
                register = self.text.get(f"{path}.{name}", "unpack_item", *operands)
                self._is(Spot(register, f"{path}.{name}", False), variables[name])
