"""Writing a prologue: a walk from a call's arguments and its function to all that they can reach.

Tensors become inputs, as do sizes and numbers that have changed; all else is guarded. While the
function is traced, stand-ins take the place of inputs in the user's own lists, dicts and objects.
What it changes there is noted for the epilogue, and undone.
"""

import collections
import decimal
import enum
import fractions
import functools
import logging
import math
import re
import sys
import types
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from frit import _native
from frit._arrays import dtype_name
from frit._errors import MeetsPyTorch, Unguardable
from frit._reach import is_library, is_pytorchs, names_in
from frit._snapshots import (
    Keyed,
    OfArray,
    OfAttributes,
    OfDict,
    OfList,
    OfNamespace,
    OfSet,
    Snapshot,
)
from frit._symbols import Integer, Real, is_symbol
from frit._tensor import Tensor, check_not_escaped, from_numpy, shared, standing_for
from frit._tracer import GraphTracer
from frit._traces import Call, TraceText

MOST_STEPS = 50_000

_ARE_DISTINCT = Call(lambda objects: len({*map(id, objects)}) == len(objects), "are distinct")
_Record = collections.namedtuple("_Record", "first")

# Objects that never change, and are told apart by equality or by identity.
VALUES = (bytes, range, frozenset, np.dtype, decimal.Decimal, fractions.Fraction, re.Pattern)
SINGLETONS = (
    *(type(None), bool, type(...), type(NotImplemented), enum.Enum, logging.Logger, np.ufunc),
    *(type(np.sum), types.MemberDescriptorType, types.GetSetDescriptorType),
    *(type(_Record.first), types.WrapperDescriptorType, types.MethodDescriptorType),
)


@dataclass(frozen=True)
class Spot:
    """Where the walk is."""

    register: str
    path: str  # as the user would write it
    is_argument: bool  # whose NumPy arrays are inputs; those reached otherwise are constants

    def then(self, register: str, suffix: str) -> "Spot":
        return Spot(register, self.path + suffix, self.is_argument)


@dataclass
class Place:
    """Something that the function could write to, and that an epilogue can write again."""

    snapshot: Keyed
    spot: Spot
    seen: set[str] = field(default_factory=set)  # the names of a namespace that have guards
    given: dict[Any, Any] = field(init=False)  # what it holds with the stand-ins

    def __post_init__(self) -> None:
        self.given = dict(self.snapshot.original)

    def stand_in(self, key: Any, value: Any) -> None:
        if key not in self.given or self.given[key] is not value:
            self.given[key] = value
            self.snapshot.write(key, value)


class Survey(GraphTracer):
    """A trace with a prologue. `history` has, by path, the sizes and numbers of earlier traces."""

    has_guards = True
    most_steps = MOST_STEPS
    told_apart: tuple[type, ...] = ()  # by code that is not walked

    def __init__(self, history: dict[str, tuple[Any, ...]], generalizes: bool) -> None:
        super().__init__()
        self.text = TraceText([])
        self.history, self.generalizes = history, generalizes
        self.numbers: dict[str, tuple[Any, ...]] = {}  # the history, with this call's
        self.inputs: list[str] = []  # registers
        self.objects: dict[int, tuple[Any, Any, Spot]] = {}  # by id: itself, its stand-in, its spot
        self.tensors: list[tuple[Any, Tensor, _native.Value, Spot]] = []
        self.snapshots: list[Snapshot] = []  # of all that is put back after the trace
        self.places: list[Place] = []
        self.fixed: list[tuple[Snapshot, Spot]] = []  # what an epilogue cannot write
        self.names: set[str] = set()
        self.has_symbols = False
        self._symbols: dict[tuple[Any, ...], str] = {}  # by their histories
        self._reals: dict[int, tuple[Real, Spot]] = {}
        self._required: set[str] = set()
        self._namespaces: dict[int, Place] = {}
        self._open: list[Place] = []
        self._compares_identities = False
        self._libraries: list[types.ModuleType] = []

    # ---- Guards ----

    def _guard(self, spot: Spot, op: str, value: Any, **attributes: Any) -> None:
        self.text.add(spot.path, op, spot.register, self.text.constant(value), **attributes)

    def _is(self, spot: Spot, value: Any) -> None:
        if spot.register[0] != "$":
            self.text.compare(spot.path, spot.register, "is", self.text.constant(value))

    def _equals(self, spot: Spot, value: Any) -> None:
        self._guard(spot, "check_type", type(value))
        self.text.compare(spot.path, spot.register, "==", self.text.constant(value))

    def require(self, condition: str) -> None:
        if condition not in self._required:
            self._required.add(condition)
            self.text.add("a size or an integer", "require", condition=condition)

    def assume(self, left: Any, relation: str, right: Any) -> None:
        if id(left) not in self._reals or is_symbol(right) or math.isnan(left.value + right):
            super().assume(left, relation, right)
            return
        spot = self._reals[id(left)][1]
        self.text.compare(spot.path, spot.register, relation, self.text.constant(right))

    def pin(self, symbol: Any) -> None:
        if type(symbol) is Integer:
            self.require(f"{symbol.text} == {symbol.hint()}")
        elif id(symbol) in self._reals:
            self._guard(
                self._reals[id(symbol)][1], "check_number", symbol.value, signed_zero="true"
            )
        else:
            for source in symbol.sources:
                self.pin(source)

    # ---- Numbers and tensors ----

    def _changes(self, path: str, number: Any) -> tuple[Any, ...] | None:
        """Its history, if it is to be symbolic."""
        past = self.numbers[path] = (*self.history.get(path, ()), number)
        changes = self.generalizes and len(set(map(repr, past))) > 1
        self.has_symbols |= changes
        return past if changes else None

    def _symbol(self, past: tuple[Any, ...]) -> str:
        """Sizes that have always been equal share one."""
        name = self._symbols.setdefault(past, f"n{len(self._symbols)}")
        self.sizes[name] = abs(past[-1])
        return name

    def _visit_number(self, number: Any, spot: Spot) -> Any:
        past = self._changes(spot.path, number)
        if not past or type(number) is complex or (type(number) is int and abs(number) > 2**48):
            self._guard(spot, "check_number", number, signed_zero="true")
            return number
        name = f"x{len(self.inputs)}"
        self.inputs.append(spot.register)
        if type(number) is int:
            symbol = self._symbol(past)
            text = f"(-{symbol})" if number < 0 else symbol
            self.text.add(spot.path, "check_size", spot.register, size=text)
            self.graph.input(name, f"bool[{symbol},0]")
            return Integer(self, number, text)
        self._guard(spot, "check_type", float)
        real = Real(self, number, self.graph.input(name, "f64[]"), [])
        real.sources.append(real)
        self._reals[id(real)] = real, spot
        return real

    def _shape(self, tensor: Any, spot: Spot) -> list[int | str]:
        shape: list[int | str] = []
        for axis, extent in enumerate(tensor.shape):
            past = self._changes(f"{spot.path}.shape[{axis}]", extent)
            shape.append(self._symbol(past) if past and extent > 1 else extent)
        return shape

    def _visit_tensor(self, x: Any, spot: Spot) -> Tensor:
        if isinstance(x, Tensor):
            check_not_escaped(tensor := x)
        else:
            is_plain = isinstance(x, np.ndarray) and x.dtype.isnative
            tensor = standing_for(x, shared(x) if is_plain else from_numpy(np.asarray(x)))
        kind = self.add_input(f"x{len(self.inputs)}", tensor, self._shape(tensor, spot))
        self.inputs.append(spot.register)
        self.text.add(
            spot.path,
            "check_tensor",
            spot.register,
            type=kind,
            plain="true",
            **placement(tensor.device),
        )
        self.tensors.append((x, tensor, self.value_of(tensor), spot))
        return tensor

    def assign(self, tensor: Tensor, value: Tensor) -> None:
        if tensor._memory is not None and not tensor._in_trace():
            raise Unguardable("it writes to memory that a tensor of its own making shares")
        super().assign(tensor, value)

    def _visit_array(self, x: Any, spot: Spot) -> Any:
        try:
            dtype_name(x.dtype)
        except TypeError:
            raise Unguardable(f"{spot.path} is an array of {x.dtype}") from None
        if spot.is_argument:
            return self._visit_tensor(x, spot)
        self._guard(spot, "check_type", type(x))
        self._guard(spot, "check_elements", self._fix(OfArray(x), spot))
        return x

    # ---- Containers and objects ----

    def _unpack_attribute(self, spot: Spot, name: str) -> Spot:
        register = self.text.get("", "unpack_attribute", spot.register, self.text.constant(name))
        return spot.then(register, f".{name}")

    def _attribute(self, owner: Any, name: str, spot: Spot) -> Any:
        return self.visit(getattr(owner, name), self._unpack_attribute(spot, name))

    def _visit_constant(self, x: Any, path: str) -> Any:
        """For an object whose identity other guards settle."""
        return self.visit(x, Spot(self.text.constant(x), path, False))

    def _elements(self, sequence: Any, spot: Spot) -> list[Any]:
        self._guard(spot, "check_type", type(sequence))
        if len(sequence) > MOST_STEPS:
            raise Unguardable(f"{spot.path} is too long to check for each call")
        registers = self.text.add(
            spot.path, "unpack_sequence", spot.register, results=len(sequence)
        )
        pairs = enumerate(zip(sequence, registers, strict=True))
        return [self.visit(x, spot.then(register, f"[{i}]")) for i, (x, register) in pairs]

    def _place(self, snapshot: Keyed, spot: Spot) -> Place:
        self.snapshots.append(snapshot)
        self.places.append(Place(snapshot, spot))
        return self.places[-1]

    def _fix(self, snapshot: Snapshot, spot: Spot) -> Any:
        """Returns the copy of its contents."""
        self.snapshots.append(snapshot)
        self.fixed.append((snapshot, spot))
        return snapshot.original

    def _visit_entry(self, place: Place, key: Any, spot: Spot) -> None:
        place.stand_in(key, self.visit(place.snapshot.original[key], spot))

    def _visit_item(self, place: Place, key: Any, container: str, path: str) -> None:
        register = self.text.get(path, "unpack_item", container, self.text.constant(key))
        self._visit_entry(place, key, Spot(register, path, place.spot.is_argument))

    def _visit_key(self, key: Any, spot: Spot) -> None:
        """Of a dict or a set, which is guarded to have equal ones."""
        if type(key) is str:
            self.names.add(key)
        elif type(key) is not int and self._visit_constant(key, f"the key {key!r}") is not key:
            raise Unguardable(f"a key of {spot.path} is or holds a tensor")

    def _visit_list(self, items: list[Any], spot: Spot) -> None:
        place = self._place(OfList(items), spot)
        for index, stand_in in enumerate(self._elements(items, spot)):
            place.stand_in(index, stand_in)

    def _visit_dict(self, items: dict[Any, Any], spot: Spot, form: str = "[{!r}]") -> None:
        place = self._place(OfDict(items), spot)
        keys = self.text.get("", "unpack_keys", spot.register)
        self.text.compare(f"the keys of {spot.path}", keys, "==", self.text.constant(tuple(items)))
        for key in place.snapshot.original:
            self._visit_key(key, spot)
            self._visit_item(place, key, spot.register, spot.path + form.format(key))

    def _visit_set(self, keys: set[Any] | frozenset[Any], spot: Spot) -> None:
        self._equals(spot, self._fix(OfSet(keys), spot) if type(keys) is set else keys)
        for key in keys:
            self._visit_key(key, spot)

    def _visit_attributes(self, target: Any, names: list[str], spot: Spot) -> None:
        place = self._place(OfAttributes(target, names), spot)
        for name in names:
            if name not in place.given:
                raise Unguardable(f"{spot.path} is not wholly set")
            part = self._unpack_attribute(spot, name)
            is_cell = isinstance(target, types.CellType)
            self._visit_entry(place, name, spot.then(part.register, "") if is_cell else part)

    def _visit_member(self, member: enum.Enum, spot: Spot) -> None:
        """An enum of the user's may have methods, and values that change."""
        kind = type(member)
        self._is(spot, member)
        if kind.__module__.partition(".")[0] not in sys.stdlib_module_names:
            self._visit_constant(kind, kind.__name__)
            self._visit_constant(vars(member), f"vars({member!r})")

    def _visit_instance(self, x: Any, spot: Spot) -> None:
        kind = type(x)
        members = (item for base in kind.__mro__ for item in vars(base).items())
        slots = [name for name, y in members if type(y) is types.MemberDescriptorType]
        slots = [name for name in slots if not name.startswith("__")]
        base = next((y for y in (dict, list, tuple) if isinstance(x, y)), object)
        if has_hidden_state(kind, base, len(slots)):
            raise Unguardable(f"{spot.path} is a {kind.__name__}, whose state cannot be seen")
        self._guard(spot, "check_type", kind)
        self._visit_constant(kind, kind.__name__)
        if hasattr(x, "__dict__"):
            variables = spot.then(self.text.get("", "unpack_variables", spot.register), "")
            self._visit_dict(vars(x), variables, ".{}")
        if slots:
            self._visit_attributes(x, slots, spot)

    # ---- Code ----

    def is_library(self, module: str | None, name: str = "") -> bool:
        return is_library(module, name)

    def _namespace(self, target: Any, name: str) -> Place:
        """A class, or a module's dict, which the prologue knows by its identity."""
        if id(target) not in self._namespaces:
            spot = Spot(self.text.constant(target), name, False)
            self._namespaces[id(target)] = self._place(OfNamespace(target, self.names), spot)
        return self._namespaces[id(target)]

    def _variables(self, place: Place) -> str:
        target = place.snapshot.target
        return self.text.constant(vars(target) if isinstance(target, type) else target)

    def _visit_name(self, place: Place, name: str) -> None:
        if name in place.seen:
            return
        place.seen.add(name)
        path = f"{place.spot.path}.{name}"
        if name in place.snapshot.original:
            self._visit_item(place, name, self._variables(place), path)
        else:
            self.text.compare(path, self._variables(place), "lacks", self.text.constant(name))
            self.is_library("builtins", name)

    def _open_namespace(self, target: Any, name: str) -> None:
        """For one of which any attribute may be asked for."""
        place = self._namespace(target, name)
        self._open.append(place)
        length = len(place.snapshot.original)
        self.text.add(name, "check_length", self._variables(place), length=length)

    def _visit_class(self, kind: type, spot: Spot) -> None:
        self._is(spot, kind)
        if self.is_library(kind.__module__, kind.__name__):
            return
        self._open_namespace(kind, kind.__name__)
        for name, member in vars(kind).items():
            if name.startswith("__") and _is_users_method(name, member):
                self.names.add(name)  # which Python looks up by itself
        for base in (*kind.__bases__, type(kind)):
            self._visit_constant(base, base.__name__)

    def _visit_module(self, module: types.ModuleType, spot: Spot) -> None:
        self._is(spot, module)
        if self.is_library(module.__name__):
            self._libraries.append(module)
        else:
            self._open_namespace(vars(module), module.__name__)
            self.names |= vars(module).keys() & {"__getattr__"}  # which Python looks up by itself

    def _visit_function(self, function: Any, spot: Spot) -> None:
        """One that is made anew for each call, as a lambda is, passes if it is made alike."""
        code, variables = function.__code__, function.__globals__
        spot = Spot(spot.register, spot.path, False)
        for name in ("__code__", "__globals__"):
            part = self.text.get(
                spot.path, "unpack_attribute", spot.register, self.text.constant(name)
            )
            self._is(spot.then(part, ""), getattr(function, name))
        if function.__closure__:
            cells = self._unpack_attribute(spot, "__closure__").register
            registers = self.text.add("", "unpack_sequence", cells, results=len(code.co_freevars))
            for name, cell, register in zip(
                code.co_freevars, function.__closure__, registers, strict=True
            ):
                self.visit(cell, Spot(register, f"{name} in {code.co_name}", False))
        if self.is_library(variables.get("__name__", "__main__"), code.co_name):
            return
        self._visit_attributes(function, ["__defaults__", "__kwdefaults__", "__dict__"], spot)
        names = names_in(code)
        self.names |= names.all
        self._compares_identities |= names.compares_identities
        for name in names.globals:
            self._visit_name(self._namespace(variables, variables.get("__name__", "")), name)
        for name in names.imports:
            for imported in {name, name.partition(".")[0]}:
                if imported not in sys.modules:
                    raise Unguardable(f"{code.co_name} imports {name}")
                self._visit_constant(sys.modules[imported], imported)

    def finish_walk(self) -> None:
        """Visits the attributes of modules and classes that any of the code has a name for."""
        steps = -1
        while steps < len(self.text.lines):
            steps = len(self.text.lines)
            for place in self._open:
                for name in [name for name in place.snapshot.original if name in self.names]:
                    self._visit_name(place, name)
        for module in self._libraries:
            if module.__name__ == "numpy" and "random" in self.names:
                self.is_library("numpy.random")
            for name in self.names:
                self.is_library(module.__name__, name)
        self._guard_distinct((object,) if self._compares_identities else self.told_apart)

    def _guard_distinct(self, kinds: tuple[type, ...]) -> None:
        """Objects that were one are always guarded to stay so; these, to stay apart."""
        spots = (spot for x, _, spot in self.objects.values() if isinstance(x, kinds))
        registers = dict.fromkeys(spot.register for spot in spots)
        if len(registers) < 2:
            return
        every, subject = self.text.get("", "pack_tuple", *registers), "which objects are the same"
        distinct = self.text.get(subject, "unpack_item", self.text.constant(_ARE_DISTINCT), every)
        self.text.add(subject, "check_truth", distinct, truth="true")

    # ---- The walk ----

    def visit(self, x: Any, spot: Spot) -> Any:
        """Guards an object, and returns what is to stand in its place."""
        if len(self.text.lines) > self.most_steps:
            raise Unguardable(f"it reaches too many objects to check, such as {spot.path}")
        if is_symbol(x):
            raise Unguardable(f"{spot.path} was left by an earlier trace")
        if type(x) in (int, float, complex):
            return self._visit_number(x, spot)
        if type(x) is str:
            self.names.update(x.split("."))
            self._guard(spot, "check_string", x)
        elif x is None:
            self.text.add(spot.path, "check_none", spot.register)
        elif isinstance(x, enum.Enum):
            self._visit_member(x, spot)
        elif isinstance(x, frozenset):
            self._visit_set(x, spot)
        elif isinstance(x, np.ufunc) and x.types == [f"{'O' * x.nin}->{'O' * x.nout}"]:
            raise Unguardable(f"{spot.path} is a ufunc of a Python function, which cannot be seen")
        elif isinstance(x, SINGLETONS):
            self._is(spot, x)
        elif isinstance(x, VALUES):
            self._equals(spot, x)
        elif type(x) is slice:
            self._guard(spot, "check_type", slice)
            parts = [self._attribute(x, name, spot) for name in ("start", "stop", "step")]
            return slice(*parts) if any(map(is_symbol, parts)) else x
        elif isinstance(x, tuple):
            if type(x) is not tuple:
                self._visit_instance(x, spot)
            parts = self._elements(x, spot)
            is_same = all(a is b for a, b in zip(parts, x, strict=True))
            return x if is_same else tuple.__new__(type(x), parts)
        elif isinstance(x, np.generic):
            return self._visit_array(x, spot)
        else:
            return self._visit_once(x, spot)
        return x

    def _visit_once(self, x: Any, spot: Spot) -> Any:
        if id(x) in self.objects:
            _, stand_in, first = self.objects[id(x)]
            if spot.register != first.register:
                self.text.compare(
                    f"{spot.path}, as {first.path}", spot.register, "is", first.register
                )
            return stand_in
        self.objects[id(x)] = x, x, spot
        stand_in = self._visit_new(x, spot)
        self.objects[id(x)] = self.objects[id(stand_in)] = x, stand_in, spot
        return stand_in

    def _visit_new(self, x: Any, spot: Spot) -> Any:
        if isinstance(x, Tensor):
            return self._visit_tensor(x, spot)
        if type(x) is np.ndarray:
            return self._visit_array(x, spot)
        if is_pytorchs(x):
            raise MeetsPyTorch
        self._visit_object(x, spot)
        return x

    def _visit_object(self, x: Any, spot: Spot) -> None:
        kind = type(x)
        parts = next((parts for wrapper, parts in _WRAPPERS if isinstance(x, wrapper)), None)
        if kind is types.FunctionType:
            self._visit_function(x, spot)
        elif kind is types.CellType:
            self._visit_attributes(x, ["cell_contents"], spot)
        elif isinstance(x, type):
            self._visit_class(x, spot)
        elif isinstance(x, types.ModuleType):
            self._visit_module(x, spot)
        elif kind is types.BuiltinFunctionType:
            self._equals(spot, x)
            if x.__self__ is None or isinstance(x.__self__, types.ModuleType):
                self.is_library(x.__module__, x.__name__)
            else:
                self._attribute(x, "__self__", spot)
        elif parts:
            self._guard(spot, "check_type", kind)
            for name in parts:  # which cannot be replaced, so their numbers are pinned
                self._visit_wrapped(x, name, spot)
        elif kind is set:
            self._visit_set(x, spot)
        else:
            self._visit_container(x, spot)

    def _visit_wrapped(self, wrapper: Any, name: str, spot: Spot) -> None:
        part = getattr(wrapper, name)
        is_argument = spot.is_argument and not isinstance(part, tuple | np.ndarray | np.generic)
        generalizes = self.generalizes
        self.generalizes &= not isinstance(part, tuple | int | float | slice)
        if self._attribute(wrapper, name, Spot(spot.register, spot.path, is_argument)) is not part:
            raise Unguardable(f"{spot.path}.{name} holds an array that is also an argument")
        self.generalizes = generalizes

    def _visit_container(self, x: Any, spot: Spot) -> None:
        if type(x) not in (list, dict):
            self._visit_instance(x, spot)
        if isinstance(x, list):
            self._visit_list(x, spot)
        elif isinstance(x, dict):
            self._guard(spot, "check_type", type(x))
            self._visit_dict(x, spot)

    # ---- Afterwards ----

    def changeable(self) -> list[Spot]:
        """All that a write could change."""
        spots = [place.spot for place in self.places]
        return spots + [entry[3] for entry in self.tensors] + [spot for _, spot in self.fixed]


_WRAPPERS: list[tuple[Any, tuple[str, ...]]] = [
    (types.MethodType, ("__func__", "__self__")),
    (staticmethod | classmethod, ("__func__",)),
    (property, ("fget", "fset")),
    (functools.partial, ("func", "args", "keywords")),
    (_native.Function, ("_function",)),
]


def placement(device: str) -> dict[str, Any]:
    """The attribute of `check_tensor` for a device."""
    return {} if device == "cpu" else {"device": f'"{device}"'}


def _is_users_method(name: str, member: Any) -> bool:
    """Of those that a dataclass is given, only `__init__` can reach the user's code."""
    code = getattr(getattr(member, "__func__", member), "__code__", None)
    is_generated = "__create_fn__" in getattr(code, "co_qualname", "")
    return code is not None and (name == "__init__" or not is_generated)


def has_hidden_state(kind: type, base: type, slot_count: int) -> bool:
    """Whether instances hold more than their base, their slots and their dict."""
    if (kind.__module__ == "collections" and base is dict) or kind is types.SimpleNamespace:
        return False
    is_written_in_python = kind.__flags__ & (1 << 9) and not kind.__flags__ & (1 << 8)
    room = base.__basicsize__ + tuple.__itemsize__ * (slot_count + 2)
    return not is_written_in_python or kind.__basicsize__ > room
