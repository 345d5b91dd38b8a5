"""NumPy's own functions, when they are given tensors.

Those that frit has stay lazy, and can be traced and differentiated, if they are called in a way
that frit's take. For the rest, the tensors are read.
"""

import inspect
from collections.abc import Callable
from typing import Any

from frit import _creation, _elementwise, _layers, _manipulation, _statistics
from frit._tensor import Tensor, as_tuple


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda a, axis=None, *, keepdims=False: function(a, axis=axis, keepdims=keepdims)


# From NumPy's names to the standard's.
_ELEMENTWISE = {
    **{name: name for name in _elementwise.__all__},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{name: f"bitwise_{name}" for name in ("invert", "left_shift", "right_shift")},
    **{"absolute": "abs", "conjugate": "conj", "power": "pow"},
}
del _ELEMENTWISE["reciprocal"], _ELEMENTWISE["clip"]  # NumPy's reciprocal of an integer is one too

_UFUNCS: dict[str, Callable[..., Any]] = {
    **{theirs: getattr(_elementwise, ours) for theirs, ours in _ELEMENTWISE.items()},
    "matmul": _layers.matmul,
}

_REDUCTIONS = ("all", "any", "argmax", "argmin", "max", "mean", "min", "prod", "std", "sum", "var")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _reduction(getattr(_statistics, name)) for name in _REDUCTIONS},
    "broadcast_to": _manipulation.broadcast_to,
    "clip": _elementwise.clip,
    "concatenate": lambda arrays, /, axis=0: _manipulation.concat(arrays, axis=axis),
    "expand_dims": _manipulation.expand_dims,
    "ndim": lambda a: a.ndim,
    "ones_like": _creation.ones_like,
    "reshape": _manipulation.reshape,
    "shape": lambda a: a.shape,
    "squeeze": _manipulation.squeeze,
    "stack": lambda arrays, axis=0: _manipulation.stack(arrays, axis=axis),
    "transpose": lambda a, axes=None: a.transpose(axes),
    "where": _elementwise.where,
    "zeros_like": _creation.zeros_like,
}
_SIGNATURES = {name: inspect.signature(function) for name, function in _FUNCTIONS.items()}


def _in_numpy(
    function: Any, name: str, inputs: Any, keywords: dict[str, Any], changed: Any = ()
) -> Any:
    """NumPy writes to copies of the `changed` and `out` tensors, which are then assigned."""
    written = [x for x in (*changed, *as_tuple(keywords.get("out"))) if isinstance(x, Tensor)]
    copies = {id(x): x._numpy(f"numpy.{name}").copy() for x in written}

    def read(x: Any) -> Any:
        if isinstance(x, list | tuple):
            parts = [read(part) for part in x]
            return parts if isinstance(x, list) else tuple(parts)
        return copies.get(id(x), x._numpy(f"numpy.{name}")) if isinstance(x, Tensor) else x

    result = function(*read(inputs), **{key: read(value) for key, value in keywords.items()})
    for x in written:
        x[...] = copies[id(x)]
    return next((x for x in written if copies[id(x)] is result), result)


def call_ufunc(ufunc: Any, method: str, inputs: Any, keywords: dict[str, Any]) -> Any:
    if ufunc.__name__ in _UFUNCS and method == "__call__" and not keywords:
        return _UFUNCS[ufunc.__name__](*inputs)
    changed = inputs[:1] if method == "at" else ()
    return _in_numpy(getattr(ufunc, method), ufunc.__name__, inputs, keywords, changed)


def call_function(function: Any, inputs: Any, keywords: dict[str, Any]) -> Any:
    name = function.__name__
    if name in _FUNCTIONS and function.__module__ == "numpy":
        try:
            _SIGNATURES[name].bind(*inputs, **keywords)
        except TypeError:
            pass
        else:
            return _FUNCTIONS[name](*inputs, **keywords)
    return _in_numpy(function, name, inputs, keywords)
