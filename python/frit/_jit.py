"""frit.jit: the versions of a function, and tracing a new one when none fits."""

import contextlib
import functools
import types
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from frit import _native, _tracer
from frit._creation import asarray
from frit._epilogue import Epilogue
from frit._errors import MeetsPyTorch, Unguardable, UnguardableCall
from frit._prologue import Spot, Survey
from frit._reach import argument_names, is_pytorchs, shows_pytorch
from frit._snapshots import undo
from frit._symbols import local
from frit._traces import TraceText
from frit._trees import leaves_of, map_leaves

__all__ = ["Jitted", "Traces", "jit"]

MOST_VERSIONS = 32


@dataclass(frozen=True)
class Traces:
    """One compiled version of a function, as text. `reason` says why it was compiled."""

    reason: str
    prologue: str
    computation: str
    epilogue: str

    def __str__(self) -> str:
        titles = ("prologue", "computation", "epilogue")
        parts = (f"# The {title}\n{getattr(self, title)}" for title in titles)
        return "\n".join([f"# Compiled because {self.reason}\n", *parts])


@dataclass(frozen=True)
class _Version:
    reason: str
    prologue: TraceText
    computation: str
    epilogue: TraceText


class Jitted(_native.Function):
    """What `jit` returns."""

    # Its state is kept out of its dict, which `functools.wraps` reads and writes.
    __slots__ = (
        *("_function", "_versions", "_constants", "_history", "_refusal", "_warned"),
        *("_has_met_pytorch", "__dict__", "__weakref__"),
    )

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._versions: list[_Version] = []
        self._constants: list[tuple[Any, ...]] = []  # which the C code only borrows
        self._history: dict[str, tuple[Any, ...]] = {}
        self._refusal: str | None = None  # why it is traced no more
        self._warned: set[str] = set()
        self._has_met_pytorch = False

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        inner = self._function
        return f"frit.jit({type(inner).__name__ if is_pytorchs(inner) else repr(inner)})"

    @property
    def traces(self) -> tuple[Traces, ...]:
        """The versions that have been compiled, oldest first."""
        return tuple(
            Traces(v.reason, str(v.prologue), v.computation, str(v.epilogue))
            for v in self._versions
        )

    def explain(self) -> str:
        """Why each version was compiled, and why some calls are not, if that is so."""
        lines = [
            f"version {i} was compiled because {v.reason}" for i, v in enumerate(self._versions)
        ]
        if self._refusal:
            lines.append(f"other calls run without tracing, because {self._refusal}")
        return "\n".join(lines) or "nothing has been compiled"

    # ---- When no version has run ----

    def _call_slowly(self, /, *args: Any, **kwargs: Any) -> Any:
        if local.tracer or local.tapes:
            return self._call_plainly(args, kwargs)
        found = self._try(*args, **kwargs)
        if not found and not self._refusal:
            with _tracer.lock:  # for which another thread may have been holding stand-ins out
                found = self._try(*args, **kwargs) or self._compile_and_try(args, kwargs)
        return found[0] if found else self._call_plainly(args, kwargs)

    def _call_plainly(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = self._function(*args, **kwargs)
        if not any(type(x) is np.ndarray for x in leaves_of(result).values()):
            return result
        if self._has_met_pytorch or shows_pytorch(self._function, (args, kwargs, result)):
            return result
        return map_leaves(lambda _, x: asarray(x) if type(x) is np.ndarray else x, result)

    def _compile_and_try(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        if self._overlaps():
            return ()
        reason = self._last_miss()
        try:
            if len(self._versions) == MOST_VERSIONS:
                raise Unguardable(f"it has {MOST_VERSIONS} versions, and then {reason}")
            self._compile(reason, args, kwargs)
        except Unguardable as error:
            if not isinstance(error, UnguardableCall):
                self._refusal = str(error)
            message = f"{self!r} runs without tracing, because {error}"
            if message not in self._warned:
                self._warned.add(message)
                warnings.warn(message, RuntimeWarning, stacklevel=3)
            return ()
        return self._try(*args, **kwargs)

    def _overlaps(self) -> bool:
        """Whether a version fitted but for shared memory, as a new one would too."""
        return any(
            version.prologue.lines[self._missed_line(i) - 1].startswith("check_apart")
            for i, version in enumerate(self._versions)
        )

    def _last_miss(self) -> str:
        if not self._versions:
            return "it was the first call"
        line = self._missed_line(len(self._versions) - 1) - 1
        if line < 0:
            return "the number of arguments changed"
        prologue = self._versions[-1].prologue
        subject = next(filter(None, prologue.subjects[line::-1]))
        return f"{subject} changed, and failed `{prologue.readable(line)}`"

    def _compile(self, reason: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if not any(map(is_pytorchs, [self._function, *args, *kwargs.values()])):
            with contextlib.suppress(MeetsPyTorch):
                return self._compile_as(Survey, Epilogue, reason, args, kwargs)
        from frit._torch.epilogue import TorchEpilogue
        from frit._torch.prologue import TorchSurvey

        self._has_met_pytorch = True
        return self._compile_as(TorchSurvey, TorchEpilogue, reason, args, kwargs)

    def _compile_as(
        self, start: type[Survey], end: Callable[[Any], Epilogue], reason: str, *call: Any
    ) -> None:
        survey = start(self._history, generalizes=True)
        try:
            self._add_version(reason, self._trace(end(survey), *call))
            return
        except (Unguardable, MeetsPyTorch):
            raise
        except Exception:
            if not survey.has_symbols:  # which some op or library may have refused
                raise
        survey = start(self._history, generalizes=False)
        self._add_version(reason, self._trace(end(survey), *call))

    def _add_version(self, reason: str, epilogue: Epilogue) -> None:
        survey = epilogue.survey
        compiled = survey.compile() if epilogue.needs_graph else None
        computation = survey.graph.show("graph") if compiled else ""
        self._constants.append(tuple(survey.text.constants))
        for_host = epilogue.adopt(compiled)
        self._add(survey.text.text(), for_host, epilogue.text.text(), self._constants[-1])
        self._versions.append(_Version(reason, survey.text, computation, epilogue.text))
        self._history |= survey.numbers

    def _trace(self, epilogue: Epilogue, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Epilogue:
        survey, text = epilogue.survey, epilogue.survey.text
        with survey.active():
            try:
                keywords = text.get("the keywords", "unpack_cache_info")
                text.compare("the keywords", keywords, "==", text.constant(tuple(kwargs) or None))
                names = [*argument_names(self._function, len(args)), *kwargs]
                given = [
                    survey.visit(x, Spot(text.get(name, "unpack_trivial"), name, True))
                    for name, x in zip(names, [*args, *kwargs.values()], strict=True)
                ]
                name = getattr(self, "__name__", type(self._function).__name__)
                function = Spot(text.constant(self._function), name, True)
                survey.visit(self._function, function)
                survey.finish_walk()
                named = dict(zip(kwargs, given[len(args) :], strict=True))
                result = survey.call(self._function, given[: len(args)], named)
                built = epilogue.build(result, keeps_arrays=False)
                epilogue.write_changes()
                epilogue.finish(built)
                return epilogue
            except RecursionError:
                raise Unguardable("what it reaches or returns is nested too deeply") from None
            finally:
                undo(survey.snapshots)


def jit(function: Callable[..., Any], /) -> Jitted:
    """Compiles a function of tensors, NumPy arrays, numbers, strings and nests of these.

    The function is traced when it is called in a new way, and otherwise its compiled version runs.
    Sizes and numbers that change become symbolic. Arrays come back as tensors.

    It may also be a function of PyTorch's tensors; or a module, which gives a module.
    """
    if not callable(function):
        raise TypeError(f"jit takes a function, not {type(function).__name__}")
    if is_pytorchs(function):
        from frit._torch.module import jit_module

        return cast(Jitted, jit_module(function, Jitted(function)))
    return Jitted(function)
