"""Every op of the catalogue, as a function of tensors with its attributes as keywords.

values, positions = frit.ops.top_k(x, k=3)

An op with one result returns it, and any other a tuple. `and`, `or` and `not` end in an underscore.
One with no operands also takes `device`.
"""

import keyword
from collections.abc import Callable
from typing import Any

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


def __getattr__(attribute: str) -> Callable[..., Any]:
    if attribute not in _ROWS:
        raise AttributeError(f"frit has no op named {attribute!r}")
    name, signature, meaning = _ROWS[attribute]

    def function(*operands: object, **attributes: Any) -> Any:
        if not operands and "device" in attributes:
            return op_on(attributes.pop("device"), name, **attributes)
        return _native.apply(name, spell(attributes), *operands)

    function.__name__ = function.__qualname__ = attribute
    function.__doc__ = f"{name} {signature}\n\n{meaning}."
    globals()[attribute] = function
    return function


def __dir__() -> list[str]:
    return __all__
