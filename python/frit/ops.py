"""Every op of the catalogue, as a function of tensors with its attributes as keywords.

values, positions = frit.ops.top_k(x, k=3)

An op with one result returns it, and any other a tuple. `and`, `or` and `not` end in an underscore.
One with no operands also takes `device`.
"""

import keyword
from collections.abc import Callable
from typing import Any

import numpy as np

from frit import _native
from frit._attributes import spell
from frit._tensor import op_on

_ROWS = {
    name + "_" * keyword.iskeyword(name): (name, signature, meaning)
    for name, family, signature, meaning in _native.catalogue()
    if family not in ("guard", "unpack", "pack", "trace")
}
__all__ = list(_ROWS)
_MEANINGS = {name: f"{meaning}." for name, _, meaning in _ROWS.values()}


def _named_dtype(name: str) -> np.dtype[Any]:
    """Short names are refused, since "i8" has 8 bits to frit and 64 to NumPy."""
    if name not in np.sctypeDict or np.dtype(name).name != name:
        raise TypeError(f'dtype="{name}" is not a full name of NumPy\'s, such as "int8"')
    return np.dtype(name)


def __getattr__(attribute: str) -> Callable[..., Any]:
    if attribute not in _ROWS:
        raise AttributeError(f"frit has no op named {attribute!r}")
    name, signature, meaning = _ROWS[attribute]

    def function(*operands: object, **attributes: Any) -> Any:
        if isinstance(attributes.get("dtype"), str):
            attributes["dtype"] = _named_dtype(attributes["dtype"])
        if not operands and "device" in attributes:
            return op_on(attributes.pop("device"), name, **attributes)
        return _native.apply(name, spell(attributes), *operands)

    function.__name__ = function.__qualname__ = attribute
    function.__doc__ = f"{name} {signature}\n\n{meaning}."
    globals()[attribute] = function
    return function


def __dir__() -> list[str]:
    return __all__
