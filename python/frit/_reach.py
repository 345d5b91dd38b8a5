"""What is known of code before it runs: whose it is, its parameters, and the names it uses."""

import dis
import functools
import inspect
import itertools
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from frit._errors import Unguardable
from frit._trees import leaves_of

# Libraries whose functions depend only on their arguments. They are trusted not to be patched.
_PURE = {
    *("frit", "numpy", "ml_dtypes", "scipy", "builtins", "math", "cmath", "operator", "itertools"),
    *("functools", "collections", "typing", "dataclasses", "enum", "numbers", "abc", "copy", "re"),
    *("string", "warnings", "logging", "contextlib", "fractions", "decimal", "statistics", "types"),
    *("heapq", "bisect", "textwrap", "json", "argparse", "reprlib", "pprint", "unicodedata"),
}
_IMPURE_PARTS = ("numpy.random", "scipy.stats", "scipy.io")
_IMPURE_NAMES = {
    "builtins": {"open", "input", "eval", "exec", "globals", "__import__"},
    "numpy": {"load", "loadtxt", "genfromtxt", "fromfile", "memmap"},
}


def is_library(module: str | None, name: str = "") -> bool:
    """Whether something is a pure library's, and not the user's. Raises if it is neither."""
    module = module or "builtins"
    package = module.partition(".")[0]
    if package == "__main__" or not (package in _PURE or package in sys.stdlib_module_names):
        return False
    is_pure = package.lstrip("_") in _PURE and not module.startswith(_IMPURE_PARTS)
    if not is_pure or name in _IMPURE_NAMES.get(package, ()):
        raise Unguardable(f"it uses {module}{'.' * bool(name)}{name}, whose results may change")
    return True


def is_pytorchs(x: object) -> bool:
    """Whether it is one of PyTorch's tensors or modules, or a part of the package itself."""
    if isinstance(x, types.ModuleType):
        return x.__name__.partition(".")[0] == "torch"
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(x, torch.Tensor | torch.nn.Module)


def _entry_of(function: Callable[..., Any]) -> Callable[..., Any]:
    return getattr(function, "forward", function) if is_pytorchs(function) else function


def shows_pytorch(function: Callable[..., Any], arguments: Any) -> bool:
    owner = getattr(function, "__self__", function)
    return any(map(is_pytorchs, [owner, *leaves_of(arguments).values()]))


def argument_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(_entry_of(function)).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [*names[:count], *(f"arg{i}" for i in range(len(names), count))]


@dataclass(frozen=True)
class Names:
    globals: tuple[str, ...]  # that the code reads or writes
    imports: tuple[str, ...]
    all: frozenset[str]  # those, its attributes, and the strings that it might look up
    compares_identities: bool


@functools.lru_cache(maxsize=1024)
def names_in(code: types.CodeType) -> Names:
    """For a function's code, and that of the functions and comprehensions inside it."""
    instructions = list(dis.get_instructions(code))
    used = [x.argval for x in instructions if x.opname.endswith(("_GLOBAL", "LOAD_NAME"))]
    imports = [x.argval for x in instructions if x.opname == "IMPORT_NAME"]
    names, constants = set(code.co_names), list(code.co_consts)
    compares = "id" in used or any(
        x.opname == "IS_OP" and before.opname != "LOAD_CONST"
        for before, x in itertools.pairwise(instructions)
    )
    for constant in constants:
        if isinstance(constant, str):
            names.update(constant.split("."))
        elif isinstance(constant, tuple | frozenset):
            constants += constant
        elif isinstance(constant, types.CodeType):
            inner = names_in(constant)
            used += inner.globals
            imports += inner.imports
            names |= inner.all
            compares |= inner.compares_identities
    return Names(tuple(dict.fromkeys(used)), tuple(imports), frozenset(names), compares)
