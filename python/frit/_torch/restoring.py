"""Undoing what a traced function stores, which would leave stand-ins in the user's objects."""

import functools
import types
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch

from frit._reach import names_in
from frit._torch.packages import contents_of, holds, is_trusted, is_users


def _parts_of(x: Any) -> Iterator[Any]:
    kind = type(x)
    if issubclass(kind, dict | list | set | tuple):
        yield from contents_of(x)
    if kind is types.MethodType:
        yield from (x.__self__, x.__func__)
    elif kind is functools.partial:
        yield from (x.func, x.args, x.keywords)
    elif kind is types.FunctionType and is_users(x.__globals__.get("__name__")):
        yield from map(x.__globals__.get, names_in(x.__code__).globals)
        for cell in x.__closure__ or ():
            with suppress(ValueError):  # of one that is empty
                yield cell.cell_contents
    elif issubclass(kind, torch.nn.Module):
        yield from (vars(x), kind.forward)
    elif kind is types.SimpleNamespace or (kind.__dictoffset__ and not is_trusted(kind.__module__)):
        yield None if issubclass(kind, types.ModuleType) else vars(x)


@contextmanager
def restoring(*roots: Any) -> Iterator[None]:
    """Puts back the attributes and items of all that these hold."""
    pending, reached = list(roots), {}
    while pending:
        if id(x := pending.pop()) not in reached:
            reached[id(x)] = x
            pending += _parts_of(x)
    containers = [x for x in reached.values() if issubclass(type(x), dict | list | set)]
    before = [(x, contents_of(x)) for x in containers]
    try:
        yield
    finally:
        for x, contents in before:
            if not holds(x, contents):
                _refill(x, contents)


def _refill(x: Any, contents: list[Any]) -> None:
    x.clear()
    if isinstance(x, dict):
        count = len(contents) // 2
        for key, value in zip(contents[:count], contents[count:], strict=True):
            x[key] = value
    elif isinstance(x, set):
        x.update(contents)
    else:
        x.extend(contents)
