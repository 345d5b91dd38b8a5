"""What frit.jit makes of a module: one of a subclass, which has the very same attributes."""

from typing import Any

from frit._jit import jit


class JittedModule:
    _frit_module: Any
    _frit_function: Any

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._frit_function(*args, **kwargs)

    def __reduce_ex__(self, _: Any) -> tuple[Any, ...]:
        return jit, (self._frit_module,)

    @property
    def traces(self) -> Any:
        return self._frit_function.traces

    def explain(self) -> Any:
        return self._frit_function.explain()


def jit_module(module: Any, function: Any) -> Any:
    if isinstance(module, JittedModule):
        return module
    kind = type(module)
    members = {
        "__module__": kind.__module__,
        "_frit_module": module,
        "_frit_function": staticmethod(function),
    }
    jitted: Any = object.__new__(type(kind.__name__, (JittedModule, kind), members))
    object.__setattr__(jitted, "__dict__", vars(module))
    return jitted
