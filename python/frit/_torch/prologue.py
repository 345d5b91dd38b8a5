"""The prologue of a function of PyTorch's tensors: the usual walk, through modules too.

The objects of installed packages are guarded in full, and their code as `packages` says.
"""

import inspect
import random
import sys
import types
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn.modules import module as modules
from torch.utils._python_dispatch import _disable_current_modes

from frit import _native
from frit._attributes import type_text
from frit._errors import Unguardable, UnguardableCall
from frit._prologue import Place, Spot, Survey, placement
from frit._snapshots import OfDict
from frit._tensor import Tensor
from frit._torch import cuda
from frit._torch.launch import new_seed
from frit._torch.lowering import SYMBOLIC
from frit._torch.module import is_jitted
from frit._torch.packages import PackageGuards, is_installed, is_users
from frit._torch.recording import Input, Recorder, memory_of
from frit._tracer import compile_graph
from frit._traces import Call


def _describe(x: torch.Tensor) -> tuple[Any, bool, str]:
    return memory_of(x), x.requires_grad, str(cuda.device_name(x.device))


_native.lend_foreign_tensors(torch.Tensor, _describe)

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
    cuda_autocast = property(
        lambda _: torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda")
    )
    interception = property(
        lambda _: bool(
            torch._C._len_torch_dispatch_stack()
            or torch._C._len_torch_function_stack()
            or torch._C._are_functorch_transforms_active()
            or torch.autograd.forward_ad._current_level >= 0
        )
    )

    def __repr__(self) -> str:
        return "PyTorch"


SETTINGS = _Settings()
_FOLLOW = Call(lambda reference: reference(), "follow")
_DRAW_SEED = Call(new_seed, "a seed")


def _is_instance(x: Any, kinds: Any) -> bool:
    """`isinstance` for the user's code, to which a symbol of PyTorch's is a plain number."""
    return isinstance(x, kinds) or (isinstance(x, SYMBOLIC) and issubclass(x.node.pytype, kinds))


def _other_generators() -> tuple[Any, ...]:
    _, key, *rest = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), rest


def _pytorchs_state() -> tuple[Any, ...]:
    with _disable_current_modes():
        generator = torch.get_rng_state().numpy().tobytes()
    return (
        generator,
        SETTINGS.default_dtype,
        SETTINGS.grad_mode,
        SETTINGS.autocast,
        SETTINGS.cuda_autocast,
    )


def _put_back(generator: bytes, default_dtype: torch.dtype, *_: Any) -> None:
    with _disable_current_modes():
        torch.set_rng_state(torch.frombuffer(bytearray(generator), dtype=torch.uint8))
    torch.set_default_dtype(default_dtype)


# These may leave the state as it happens to be.
_SETTERS = [
    inspect.unwrap(f).__code__
    for f in (
        *(torch.manual_seed, torch.set_rng_state, torch.set_default_dtype),
        *(torch.cuda.manual_seed, torch.cuda.manual_seed_all, torch.cuda.set_rng_state),
    )
]


class TorchSurvey(Survey):
    most_steps = 1_000_000
    told_apart = (torch.Tensor, torch.nn.Module)  # as by `parameters()`, which yields each once

    def __init__(self, history: dict[str, tuple[Any, ...]], generalizes: bool) -> None:
        super().__init__(history, generalizes)
        self.recorder = Recorder(self)
        self.spots: dict[Input, tuple[Spot, int]] = {}  # and each one's place in `inputs`
        self.forward = self.graph  # or its forward half
        self.recording = ExitStack()  # which the epilogue ends
        self._installed_classes: list[type] = []
        self._hook_tables: list[OfDict] = []

    @contextmanager
    def active(self) -> Iterator[None]:
        if SETTINGS.interception:
            raise UnguardableCall("this call is under a mode or a transform of PyTorch's")
        for name in "grad_mode", "autocast", "cuda_autocast", "default_dtype", "interception":
            self._is(self._part(SETTINGS, "torch", name), getattr(SETTINGS, name))
        with super().active(), self.recording:
            self.recording.enter_context(self.recorder.recording())
            for name in _GLOBAL_HOOKS:
                self.visit(getattr(modules, name), self._part(modules, "torch.nn", name))
            yield

    def compile(self) -> _native.Compiled:
        self.give_weights()
        return compile_graph(self.forward, self.device)

    def changeable(self) -> list[Spot]:
        return super().changeable() + [spot for spot, _ in self.spots.values()]

    def _part(self, owner: Any, path: str, name: str) -> Spot:
        return self._unpack_attribute(Spot(self.text.constant(owner), path, False), name)

    def seed(self) -> _native.Value:
        """It is drawn after the guards, so that a version that does not fit draws none."""
        operands = map(self.text.constant, (_DRAW_SEED, self.recorder.gpu or torch.device("cpu")))
        self.inputs.append(self.text.get("", "unpack_item", *operands))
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
        if is_jitted(x):
            self._attribute(x, "_frit_module", spot)
        else:
            self._visit_object(x, spot)
        return x

    def _visit_torch_tensor(self, x: torch.Tensor, spot: Spot) -> torch.Tensor:
        try:
            if type(x) not in (torch.Tensor, torch.nn.Parameter):
                raise TypeError
            (dtype, *_), _, device = _describe(x)
        except (TypeError, RuntimeError):
            raise Unguardable(f"{spot.path} is no plain tensor on the CPU or on CUDA") from None
        shape = self._shape(x, spot)
        kind, varies = type_text(dtype, shape), str(x.requires_grad).lower()
        self._guard(spot, "check_type", type(x))
        self.text.add(
            spot.path,
            "check_tensor",
            spot.register,
            type=kind,
            requires_grad=varies,
            **placement(device),
        )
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
        if key in _HOOKS and "_modules" in place.given:
            hooks = place.given[key]
            self._hook_tables.append(OfDict(hooks))
            self.snapshots.append(self._hook_tables[-1])
            if key in _UNUSED_IN_A_CALL:
                return
            if not hooks:
                register = self.text.get(path, "unpack_item", container, self.text.constant(key))
                self.text.add(path, "check_length", register, length=0)
                return
        for table in "_modules", "_parameters", "_buffers":
            path = path.replace(f".{table}[{key!r}]", f".{key}")
        super()._visit_item(place, key, container, path)

    # ---- Code ----

    def is_library(self, module: str | None, name: str = "") -> bool:
        return is_installed(module) or super().is_library(module, name)

    def _visit_class(self, kind: type, spot: Spot) -> None:
        """An installed class may call any method that it has, whichever class overrides that."""
        installed = [base for base in kind.__mro__ if is_installed(base.__module__)]
        users = [base for base in kind.__mro__ if is_users(base.__module__)]
        for base in users:
            self.names |= {name for name in vars(base) if any(hasattr(x, name) for x in installed)}
        if kind not in installed:
            super()._visit_class(kind, spot)
            return
        self._is(spot, kind)
        self._installed_classes.append(kind)
        for base in users:  # as `parametrize` makes a subclass of the user's
            self._visit_constant(base, base.__name__)

    def _visit_name(self, place: Place, name: str) -> None:
        """What a module's constructor reached is in its attributes by now."""
        owner = place.snapshot.target
        is_module = isinstance(owner, type) and issubclass(owner, torch.nn.Module)
        if not (is_module and name == "__init__"):
            super()._visit_name(place, name)
        if name == "isinstance" and name not in place.given and self.generalizes:
            place.stand_in(name, _is_instance)

    def call(self, function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
        ran: dict[types.CodeType, dict[str, Any]] = {}

        def note(frame: types.FrameType, _: str, __: object) -> None:
            ran[frame.f_code] = frame.f_globals

        generators, state, debugger = _other_generators(), _pytorchs_state(), sys.gettrace()
        seed = torch.initial_seed()
        sys.settrace(note)
        try:
            result = self.recorder.call(function, args, kwargs)
        finally:
            sys.settrace(debugger)
            if sets_state := seed != torch.initial_seed() or not ran.keys().isdisjoint(_SETTERS):
                _put_back(*state)  # for the eager call
        if sets_state or _pytorchs_state() != state:
            raise Unguardable("it changes PyTorch's generator or settings")
        if _other_generators() != generators:
            raise Unguardable("it draws from Python's or NumPy's generator")
        if any(table.target.keys() - table.original.keys() for table in self._hook_tables):
            raise UnguardableCall("this call registers a hook")
        self._guard_packages(ran)
        return result

    def _guard_packages(self, ran: dict[types.CodeType, dict[str, Any]]) -> None:
        walked = {(owner, name) for owner, place in self._namespaces.items() for name in place.seen}
        guards = PackageGuards(self, walked)
        guards.guard(ran, self._installed_classes)
        for module in self._libraries:
            guards.guard_inside(module, module.__name__)
