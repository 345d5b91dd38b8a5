"""How the ops of tensors are compiled and run."""

from typing import NamedTuple

from frit import _native

__all__ = ["configure", "counters", "flush"]


class Settings(NamedTuple):
    device: str = "cpu"
    strict: bool = False
    threads: int = 0
    tf32: bool = False


current = Settings()


def configure(
    *, device: str = "cpu", threads: int | None = None, strict: bool = False, tf32: bool = False
) -> None:
    """Sets the options of `frit.load` for all that tensors compile from now on, in every thread.

    An option that is not given goes back to its default.
    """
    global current
    settings = Settings(device, strict, threads or 0, tf32)
    _native.configure(*settings)
    current = settings


def flush() -> None:
    """Runs the ops that are waiting. Reading a tensor does that as needed; this is for timing."""
    _native.flush()


def counters() -> dict[str, int]:
    """The compilations, runs and stored tensors so far; the ops waiting, and the plans kept."""
    words = ("compilations", "runs", "stored", "waiting", "plans")
    return {word: _native.count(word) for word in words}
