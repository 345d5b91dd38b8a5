"""Finding where a function could leave stand-ins under frit.trace, which has no prologue's walk."""

import functools
import types
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import torch

from frit._reach import names_in
from frit._snapshots import OfDict, OfList, OfSet, Snapshot
from frit._torch.packages import contents_of, is_trusted, is_users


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


def snapshots_from(*roots: Any) -> list[Snapshot]:
    """Of the attributes and items of all that these hold."""
    pending, reached = list(roots), {}
    while pending:
        if id(x := pending.pop()) not in reached:
            reached[id(x)] = x
            pending += _parts_of(x)
    kinds: Any = (dict, OfDict), (list, OfList), (set, OfSet)
    return [take(x) for x in reached.values() for kind, take in kinds if issubclass(type(x), kind)]
