"""What the benchmarks share: engines that take turns, and the table of their times.

Each engine lives in its own process, with empty compile caches, so that none pays for another's
spinning threads. A workload fails if any engine does, so that a missing peer cannot flatter the
ratio.
"""

import argparse
import contextlib
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "frit-bench"

Call = Callable[[], Sequence[Any]]
Pipes = dict[str, Connection]  # to the process of each engine


class Entry(NamedTuple):
    """One engine on one workload, with its library imported and its inputs made."""

    start: Callable[[], Call]  # loads or compiles the work, and returns what is to be timed
    check_first: Callable[[Sequence[Any]], None]  # raises if the first call's results are wrong
    check_last: Callable[[Call], None]  # the same after the timing, for a call that it makes


class Pace(NamedTuple):
    rounds: int
    turn: float = 0.3  # the seconds for which an engine repeats its call
    rest: float = 0.25  # and before that, for the last engine's threads to fall asleep


class Timing(NamedTuple):
    first: float  # from a loaded library to the first result
    call: float


class Start(NamedTuple):
    seconds: float  # from a loaded library to the first result
    memory: int  # the most bytes that the process had resident until then


def shift(arrays: Iterable[np.ndarray]) -> None:
    """Changes inputs in place, so that a remembered result would be wrong."""
    for array in arrays:
        array[...] = np.roll(array, 1)


def relative_error(got: np.ndarray, want: np.ndarray) -> float:
    return float(np.linalg.norm(got - want) / np.linalg.norm(want))


def check(results: Iterable[Any], expected: Iterable[np.ndarray], tolerance: float) -> None:
    """Raises unless each |result - expected| / |expected| is within the tolerance."""
    for got, want in zip(map(np.asarray, results), expected, strict=True):
        error = relative_error(got, want)
        if got.shape != want.shape or not error <= tolerance:
            raise ValueError(f"wrong result: relative error {error:.2g}")


def median_time(call: Call, seconds: float) -> float:
    times: list[float] = []
    until = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < until:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def peak_memory() -> int:
    """getrusage() would also count the process that spawned this one."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return 1024 * int(status["VmHWM"].split()[0])


def take_turns(pipe: Connection, entry: Entry) -> None:
    began = time.perf_counter()
    call = entry.start()
    results = call()
    first = Start(time.perf_counter() - began, peak_memory())
    entry.check_first(results)
    pipe.send(first)
    while seconds := pipe.recv():
        pipe.send(median_time(call, seconds))
    entry.check_last(call)
    pipe.send(None)


def describe(failure: Exception) -> str:
    return " ".join(f"{type(failure).__name__}: {failure}".split())[:200]


def serve(pipe: Connection, engine: str, cache: str) -> None:
    warnings.simplefilter("ignore")
    os.environ.update(FRIT_CACHE_DIR=cache, TORCHINDUCTOR_CACHE_DIR=cache)
    pipe.send(None)
    try:
        while enter := pipe.recv():
            take_turns(pipe, enter(engine))
    except Exception as failure:
        pipe.send(describe(failure))


def answer(engine: str, pipe: Connection) -> Any:
    try:
        reply = pipe.recv()
    except EOFError:
        reply = "the process died"
    if isinstance(reply, str):
        raise RuntimeError(f"{engine} failed: {reply}")
    return reply


def dismiss(pipe: Connection) -> None:
    with contextlib.suppress(BrokenPipeError):
        pipe.send(None)


@contextlib.contextmanager
def processes(engines: Sequence[str], cache: str | None = None) -> Iterator[Pipes]:
    """A process for each engine. They may measure many workloads, but none after a failure."""
    # Keep freed memory in the process, so that no engine's time is mostly page faults.
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(1 << 30), MALLOC_TRIM_THRESHOLD_=str(1 << 32))
    spawn = multiprocessing.get_context("spawn")
    pipes: Pipes = {}
    with tempfile.TemporaryDirectory() as empty, contextlib.ExitStack() as cleanup:
        for engine in engines:
            pipes[engine], theirs = spawn.Pipe()
            process = spawn.Process(
                target=serve, args=(theirs, engine, f"{cache or empty}/{engine}")
            )
            process.start()
            theirs.close()
            cleanup.callback(process.terminate)
            cleanup.callback(process.join, 2)
            cleanup.callback(dismiss, pipes[engine])
            answer(engine, pipes[engine])
        yield pipes


def measure(pipes: Pipes, enter: Callable[[str], Entry], pace: Pace) -> dict[str, Timing]:
    """Times one workload. `enter` is pickled, and called in each process with the engine's name."""

    def ask(engine: str, request: object) -> Any:
        time.sleep(pace.rest)
        pipes[engine].send(request)
        return answer(engine, pipes[engine])

    first = {engine: ask(engine, enter) for engine in pipes}
    rounds = [{engine: ask(engine, pace.turn) for engine in pipes} for _ in range(pace.rounds)]
    for engine in pipes:
        ask(engine, None)
    return {
        e: Timing(first[e].seconds, statistics.median(times[e] for times in rounds)) for e in pipes
    }


def measure_starts(engine: str, enter: Callable[[str], Entry], warm: int) -> list[Start]:
    """Starts in one new process with an empty cache, and then in `warm` more with that cache."""
    starts = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(1 + warm):
            with processes([engine], cache) as pipes:
                pipes[engine].send(enter)
                starts.append(answer(engine, pipes[engine]))
                pipes[engine].send(None)
                answer(engine, pipes[engine])
    return starts


class Scores:
    """Prints a row for each workload, and at the end how frit did against the fastest peer."""

    def __init__(self) -> None:
        self.speedups: list[float] = []
        self.failures = 0

    def add(self, name: str, results: dict[str, Timing]) -> None:
        cells = [f"{e} {t.call * 1e3:.4g} ms (first {t.first:.2f} s)" for e, t in results.items()]
        fastest = min(timing.call for engine, timing in results.items() if engine != "frit")
        self.speedups.append(fastest / results["frit"].call)
        print(f"{name:20}", " | ".join(cells), f"| {self.speedups[-1]:.2f}x", flush=True)

    def add_failure(self, name: str, failure: RuntimeError) -> None:
        self.failures += 1
        print(f"{name:20} {failure}", flush=True)

    def conclude(self, at_least: float, each_at_least: float = 0) -> NoReturn:
        mean = statistics.geometric_mean(self.speedups) if self.speedups else 0
        print(
            f"frit over the fastest peer: geomean {mean:.2f}x,",
            f"worst {min(self.speedups, default=0):.2f}x,",
            f"{self.failures} of {self.failures + len(self.speedups)} failed",
        )
        too_slow = not self.speedups or mean < at_least or min(self.speedups) < each_at_least
        sys.exit(bool(self.failures) or too_slow)


def argument_parser(description: str | None, peers: str, rounds: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("only", nargs="*", help="groups or workloads; all of them by default")
    parser.add_argument("--peers", default=peers, type=lambda names: names.split(","))
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--at-least", type=float, default=0, help="exit 1 under this geomean")
    return parser
