"""Guarding installed packages, which are too large to walk.

It is done after the call, from the code that ran. The variables that this names must stay the same
objects, and so must the attributes of those that it has a name for, and what containers hold.
"""

import operator
import site
import sys
import types
from collections.abc import Iterable
from typing import Any

from frit._prologue import Survey
from frit._reach import names_in
from frit._traces import Call

INSTALLED = (*site.getsitepackages(), site.getusersitepackages())

# PyTorch's own variables are left out, and those of what tracing itself calls.
_TRUSTED = {"torch", "frit", "sympy", "mpmath", *sys.stdlib_module_names}


def _package(module: str | None) -> str:
    return (module or "builtins").partition(".")[0]


def is_installed(module: str | None) -> bool:
    package = _package(module)
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    is_known = package in ("__main__", "numpy", "scipy")  # the walk has rules for these
    return package == "torch" or (path.startswith(INSTALLED) and not is_known)


def is_trusted(module: str | None) -> bool:
    return _package(module) in _TRUSTED


def is_users(module: str | None) -> bool:
    return not (is_installed(module) or is_trusted(module))


def contents_of(x: Any) -> list[Any]:
    """A dict's keys and then its values, whatever a subclass makes of them; or the elements."""
    return [*dict.keys(x), *dict.values(x)] if issubclass(type(x), dict) else [*x]


def holds(x: Any, contents: list[Any]) -> bool:
    now = contents_of(x)
    return len(now) == len(contents) and all(map(operator.is_, now, contents))


class PackageGuards:
    """`walked` are the variables that have guards, as the id of their owner and their name."""

    def __init__(self, survey: Survey, walked: set[tuple[int, str]]) -> None:
        self._survey, self._text, self._done = survey, survey.text, walked
        self._names = {"forward"}

    def guard(self, ran: dict[types.CodeType, dict[str, Any]], classes: Iterable[type]) -> None:
        """`ran` has the globals of each piece of code."""
        ran = {code: ran[code] for code in ran if not is_trusted(ran[code].get("__name__", "?"))}
        for code in ran:
            self._names.update(code.co_names, [code.co_name])
        for code, variables in ran.items():
            path = variables.get("__name__", "")
            self._guard_variables(variables, variables, path, names_in(code).globals)
        for kind in classes:
            self._guard_class(kind)

    def _guard_class(self, kind: type) -> None:
        for base in kind.__mro__:
            if is_installed(base.__module__):
                self._guard_variables(base, vars(base), base.__name__, self._names)

    def _guard_variables(self, owner: Any, variables: Any, path: str, names: Iterable[str]) -> None:
        text = self._text
        for name in sorted(variables.keys() & names):
            if (id(owner), name) not in self._done:
                self._done.add((id(owner), name))
                x, subject = variables[name], f"{path}.{name}"
                found = text.get(subject, "unpack_item", *map(text.constant, (variables, name)))
                text.compare(subject, found, "is", text.constant(x))
                self.guard_inside(x, subject)

    def guard_inside(self, x: Any, path: str) -> None:
        kind = type(x)
        is_module = issubclass(kind, types.ModuleType)
        if issubclass(kind, type):
            if not is_trusted(x.__module__):
                self._guard_class(x)
        elif is_module or id(x) not in self._survey.objects:
            if issubclass(kind, dict | list | set):
                self._guard_contents(x, path)
            origin = x.__name__ if is_module else kind.__module__
            is_open = is_installed(origin) and not is_trusted(origin) and kind.__dictoffset__
            if is_open or kind is types.SimpleNamespace:
                self._guard_variables(vars(x), vars(x), path, self._names)

    def _guard_contents(self, x: Any, path: str) -> None:
        text, contents = self._text, contents_of(x)
        check = Call(lambda x: holds(x, contents), "holds the same")
        same = text.get(path, "unpack_item", text.constant(check), text.constant(x))
        text.add(path, "check_truth", same, truth="true")
