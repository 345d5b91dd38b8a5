"""Types and the attributes of ops, from Python's values to frit's text form."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from frit._arrays import dtype_name
from frit._symbols import Integer, local, spelled

# The attributes that can be symbolic.
_EXTENTS = {
    *("shape", "value", "starts", "window", "low", "high", "bound", "sizes", "start", "stop"),
    *("repeats", "interior", "offset", "k", "output_padding", "block", "length"),
}


def _spell(value: Any) -> str:
    kind = type(value)
    if kind is int or kind is float:
        return repr(value)
    if kind is tuple or kind is list or kind is range:
        return f"[{','.join(map(_spell, value))}]"
    if kind is bool or kind is np.bool_:
        return "true" if value else "false"
    if isinstance(value, str):
        return '"' + "".join(c if c >= " " and c not in '"\\' else _escaped(c) for c in value) + '"'
    if isinstance(value, np.dtype | type):
        return dtype_name(np.dtype(value))
    if isinstance(value, float | np.floating):
        return repr(float(value))
    return _spell(value.tolist()) if getattr(value, "ndim", 0) else spelled(value)


def _escaped(character: str) -> str:
    return f"\\x{ord(character):02x}"


def _pinned(value: Any) -> Any:
    if type(value) in (tuple, list):
        return [_pinned(x) for x in value]
    return operator.index(value) if type(value) is Integer else value


def type_text(dtype: str, shape: Iterable[object]) -> str:
    return f"{dtype}[{','.join(map(str, shape))}]"


def spell(attributes: dict[str, Any]) -> str:
    """Attributes in the text form, without those that are None."""
    if local.tracer:
        fixed = {key: _pinned(x) for key, x in attributes.items() if key not in _EXTENTS}
        attributes = attributes | fixed
    return " ".join([f"{key}={_spell(x)}" for key, x in attributes.items() if x is not None])
