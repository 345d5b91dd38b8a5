"""What frit.jit makes of a module: one of a subclass, which has the very same attributes."""

import copyreg
from typing import Any

from frit._jit import jit


class JittedModule:
    """The subclass may get other instances, as by slicing a Sequential. Those are not jitted."""

    _frit_module: Any
    _frit_function: Any

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_jitted(self):
            return self._frit_function(*args, **kwargs)
        return super().__call__(*args, **kwargs)  # type: ignore[misc]

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        if is_jitted(self):
            return jit, (self._frit_module,)
        blank = copyreg._reconstructor, (_plain_class(self), object, None)  # type: ignore[attr-defined]
        return *blank, *super().__reduce_ex__(protocol)[2:]

    def __getattr__(self, name: str) -> Any:
        """It has the function's names too, where the module lacks them."""
        try:
            return super().__getattr__(name)  # type: ignore[misc]
        except AttributeError:
            if name in ("explain", "traces") and is_jitted(self):
                return getattr(self._frit_function, name)
            raise


def is_jitted(x: Any) -> bool:
    return isinstance(x, JittedModule) and vars(x) is vars(x._frit_module)


def _plain_class(module: Any) -> type:
    return next(kind for kind in type(module).__mro__ if not issubclass(kind, JittedModule))


def jit_module(module: Any, function: Any) -> Any:
    if is_jitted(module):
        return module
    kind = _plain_class(module)
    members = {
        "__module__": kind.__module__,
        "_frit_module": module,
        "_frit_function": staticmethod(function),
    }
    jitted: Any = object.__new__(type(kind.__name__, (JittedModule, kind), members))
    object.__setattr__(jitted, "__dict__", vars(module))
    return jitted
