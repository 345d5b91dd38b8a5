"""Nested tuples, lists, dicts and dataclasses, whose leaves are anything else."""

import dataclasses
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from inspect import isbuiltin
from typing import Any

Path = tuple[Any, ...]


def is_named_tuple(x: object) -> bool:
    return isinstance(x, tuple) and hasattr(x, "_fields")


def fields_of(x: Any) -> dict[Any, Any] | None:
    """What `make_record` takes to rebuild a record, or None if x is no record."""
    if is_named_tuple(x):
        return dict(zip(x._fields, x, strict=True))
    if type(x) is OrderedDict:
        return dict(x)
    if dataclasses.is_dataclass(type(x)):
        fields = {field.name: getattr(x, field.name) for field in dataclasses.fields(x)}
        return fields | getattr(x, "__dict__", {})
    return None


def make_record(kind: Any, fields: dict[Any, Any]) -> Any:
    """A dataclass gets its fields as they are, without running its own code again."""
    if issubclass(kind, tuple):
        return tuple.__new__(kind, fields.values())
    if kind is OrderedDict:
        return kind(fields)
    record = next(base.__new__ for base in kind.__mro__ if isbuiltin(base.__new__))(kind)
    for name, value in fields.items():
        object.__setattr__(record, name, value)
    return record


def map_leaves(function: Callable[[Path, Any], Any], tree: Any, path: Path = ()) -> Any:
    """The tree, with function(path, leaf) for each leaf. None is a tree with no leaves."""
    if tree is None:
        return None
    if type(tree) in (tuple, list):
        return type(tree)(map_leaves(function, x, (*path, i)) for i, x in enumerate(tree))
    is_dict = type(tree) in (dict, defaultdict)
    fields = tree if is_dict else fields_of(tree)
    if fields is None:
        return function(path, tree)
    mapped = {key: map_leaves(function, x, (*path, key)) for key, x in fields.items()}
    return mapped if is_dict else make_record(type(tree), mapped)


def leaves_of(tree: Any) -> dict[Path, Any]:
    leaves: dict[Path, Any] = {}
    map_leaves(leaves.__setitem__, tree)
    return leaves


def with_leaves(tree: Any, leaves: dict[Path, Any]) -> Any:
    return map_leaves(lambda path, _: leaves[path], tree)
