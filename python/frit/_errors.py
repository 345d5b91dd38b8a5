"""The exceptions of tensors, and the user's line for those that come later."""

import os
import sys
from types import FrameType

_PACKAGE = os.path.dirname(__file__) + os.sep


class AxisError(ValueError, IndexError):
    """An axis that a tensor lacks. As in NumPy, it is of both kinds."""


class TracingError(TypeError):
    """Python asked for the value of something that is being traced or differentiated."""


class OperandError(TypeError):
    """An object that cannot be a tensor. An operator then lets the other side try."""


class Unguardable(Exception):
    """A function reaches or does something that a prologue or an epilogue cannot stand for."""


class UnguardableCall(Unguardable):
    """The same of one call alone, so that the next may be traced."""


class MeetsPyTorch(Exception):
    """A function that was taken for one of frit's tensors has turned out to be PyTorch's."""


def refusal(message: str) -> Exception:
    """The exception for an op that has refused its operands or attributes."""
    if "not defined for" in message:
        return TypeError(message)
    if "cannot hold" in message:
        return OverflowError(message)
    return AxisError(message) if "out of range for rank" in message else ValueError(message)


def user_line(skipped: tuple[str, ...] = ()) -> str:
    """The innermost place running outside this package and those folders, as "train.py:40"."""
    frame: FrameType = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith((_PACKAGE, *skipped)):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}".encode(errors="replace").decode()
