"""Writing the text of prologues and epilogues, and what running them needs of Python."""

import reprlib
from typing import Any

import numpy as np

from frit import _native
from frit._tensor import Tensor, from_numpy
from frit._trees import make_record


class Call:
    """A function that a trace can call, by asking it for an item."""

    def __init__(self, function: Any, name: str) -> None:
        self._function, self._name = function, name

    def __getitem__(self, argument: Any) -> Any:
        return self._function(argument)

    def __repr__(self) -> str:
        return f"<{self._name}>"


class TraceText:
    """Statements in the making. Two that are given the same list share their constants."""

    def __init__(self, constants: list[Any]) -> None:
        self.constants = constants
        self.lines: list[str] = []
        self.subjects: list[str] = []  # what each line is about, in the user's terms
        self._places: dict[int, str] = {}
        self._register_count = 0

    def constant(self, value: Any) -> str:
        if id(value) not in self._places:
            self._places[id(value)] = f"${len(self.constants)}"
            self.constants.append(value)
        return self._places[id(value)]

    def add(self, subject: str, op: str, *operands: str, results: int = 0, **given: Any) -> Any:
        """Returns the statement's results."""
        names = [f"%{self._register_count + i}" for i in range(results)]
        self._register_count += results
        attributes = [f"{key}={value}" for key, value in given.items()]
        words = [", ".join(names), "=" * bool(names), op, ", ".join(operands), *attributes]
        self.lines.append(" ".join(filter(None, words)))
        self.subjects.append(subject)
        return names

    def get(self, subject: str, op: str, *operands: str) -> str:
        name: str = self.add(subject, op, *operands, results=1)[0]
        return name

    def compare(self, subject: str, a: str, relation: str, b: str) -> None:
        self.add(subject, "check_compare", a, b, relation=f'"{relation}"')

    def text(self) -> str:
        return "\n".join(self.lines)

    def readable(self, line: int) -> str:
        """A line with its constants written out."""
        words = self.lines[line].split(" ")
        return " ".join(self._written(word) if word[0] == "$" else word for word in words)

    def _written(self, word: str) -> str:
        value = self.constants[int(word[1:].rstrip(","))]
        if isinstance(value, np.ndarray):
            text = f"<{value.dtype}{list(value.shape)}>"
        elif type(value) is dict and "__builtins__" in value:
            text = f"<globals of {value.get('__name__')}>"
        else:
            text = value.__name__ if isinstance(value, type) else _BRIEF.repr(value)
        return text + "," * word.endswith(",")

    def __str__(self) -> str:
        lines = (self.readable(line) for line in range(len(self.lines)))
        pairs = zip(lines, self.subjects, strict=True)
        return "".join(
            f"{line:<60}  # {about}\n" if about else f"{line}\n" for line, about in pairs
        )


_BRIEF = reprlib.Repr()
_BRIEF.maxother = 40


def _describe(x: Any) -> tuple[Tensor, bool, bool] | None:
    """For what the C code does not know by itself: a tensor of the same type, whether it requires
    a gradient, and whether it is of a subtype."""
    if not isinstance(x, np.ndarray | np.generic):
        return None
    model = _native.record("broadcast", f"shape={list(x.shape)}", from_numpy(np.zeros((), x.dtype)))
    is_subtype = isinstance(x, np.ndarray) and type(x) is not np.ndarray
    return model, bool(getattr(x, "requires_grad", False)), is_subtype


_native.lend_host_hooks(np.ndarray, _describe, lambda x: from_numpy(np.asarray(x)), make_record)
