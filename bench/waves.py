"""Measures many rows within a budget. A wave of them is made ready at once, each in a process of
its own with empty compile caches, and they are then timed one at a time."""

import contextlib
import multiprocessing
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.connection import Connection
from typing import Any

from harness import answer, describe, dismiss

# Compiles and checks a row, and returns what times it. It is pickled, and so is that one's result.
Prepare = Callable[[], Callable[[], Any]]


def serve(pipe: Connection, prepare: Prepare, cache: str) -> None:
    warnings.simplefilter("ignore")
    os.environ.update(FRIT_CACHE_DIR=cache, TORCHINDUCTOR_CACHE_DIR=cache)
    try:
        measure = prepare()
        pipe.send(None)
        pipe.recv()
        pipe.send(measure())
        pipe.recv()  # since a process that is ending would disturb the next row
    except Exception as failure:
        pipe.send(describe(failure))


@contextlib.contextmanager
def started(prepare: Prepare) -> Iterator[tuple[Connection, Callable[[], None]]]:
    """Gives a pipe to the process, and a function that ends it."""
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        process = spawn.Process(target=serve, args=(theirs, prepare, cache))
        process.start()
        theirs.close()

        def end() -> None:
            process.kill()
            process.join()

        try:
            yield ours, end
            process.join(5)
        finally:
            end()


def outcome(pipe: Connection, deadline: float) -> Any:
    if not pipe.poll(max(0, deadline - time.monotonic())):
        return TimeoutError()
    try:
        return answer("the row", pipe)
    except RuntimeError as failure:
        return failure


def measure_wave(
    rows: Mapping[str, Prepare], ready_by: float, done_by: float
) -> Iterator[tuple[str, Any]]:
    with contextlib.ExitStack() as cleanup:
        started_rows = {name: cleanup.enter_context(started(rows[name])) for name in rows}
        ready = {}
        for name, (pipe, end) in started_rows.items():
            if failure := outcome(pipe, ready_by):
                end()
                yield name, failure
            else:
                ready[name] = pipe, end
        for name, (pipe, end) in ready.items():
            with contextlib.suppress(BrokenPipeError):
                pipe.send(None)
            if isinstance(found := outcome(pipe, done_by), Exception):
                end()
            cleanup.callback(dismiss, pipe)
            yield name, found


def measure_all(
    rows: Mapping[str, Prepare], jobs: int, budget: float, each: float
) -> Iterator[tuple[str, Any]]:
    """Gives each row's result; or a RuntimeError; or a TimeoutError, if it was cut. `each` is the
    seconds to keep for timing a row. A wave may take half of the time that is left, and the last
    all of it."""
    names, done_by = list(rows), time.monotonic() + budget
    for first in range(0, len(names), jobs):
        wave = {name: rows[name] for name in names[first : first + jobs]}
        spared = (done_by - time.monotonic()) / 2 if first + jobs < len(names) else 0
        ready_by = done_by - spared - each * len(wave)
        if time.monotonic() < ready_by:
            yield from measure_wave(wave, ready_by, done_by)
        else:
            yield from ((name, TimeoutError()) for name in wave)
