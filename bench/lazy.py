"""What recording an op costs, and what fusing a chain of them gains, beside NumPy; and what a
cached call of frit.jit costs, beside jax.jit."""

import statistics
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

import frit


def compare(title: str, unit: str, scale: float, calls: dict[str, Callable[[], object]]) -> None:
    """Prints the median time of each call, over rounds that take them in turn."""
    counts = {}
    for name, call in calls.items():
        call()
        counts[name] = max(1, int(0.02 / timeit.timeit(call, number=3) * 3))
    rounds = [
        {
            name: timeit.timeit(call, number=counts[name]) / counts[name]
            for name, call in calls.items()
        }
        for _ in range(9)
    ]
    medians = (f"{name} {scale * statistics.median(r[name] for r in rounds):.2f}" for name in calls)
    print(f"{title}, in {unit}: {', '.join(medians)}")


def chain(xp: Any, x: Any) -> Any:
    return xp.sum(xp.tanh(x * 2 + 1) * x - 0.5 * x * x)


def tiny(x: Any, y: Any) -> Any:
    return x * y + 1


def steps(x: Any) -> Any:
    for step in range(5000):
        x = x * 0.5 + step
    return np.asarray(x)


def main() -> None:
    small, large = np.ones(16, np.float32), np.linspace(0, 1, 1 << 22, dtype=np.float32)
    x, y = frit.asarray(small), frit.asarray(large)
    compare("x + x, not read", "us", 1e6, {"frit": lambda: x + x, "NumPy": lambda: small + small})
    compare("x * 2.0, not read", "us", 1e6, {"frit": lambda: x * 2.0, "NumPy": lambda: small * 2.0})
    calls = {"frit": lambda: steps(x), "NumPy": lambda: steps(small)}
    compare("An op of a long loop, run", "us", 1e6 / 10000, calls)
    calls = {"frit": lambda: float(chain(frit, x)), "NumPy": lambda: float(chain(np, small))}
    compare("8 ops and a read, 16 elements", "us", 1e6, calls)
    calls = {"frit": lambda: float(chain(frit, y)), "NumPy": lambda: float(chain(np, large))}
    compare("8 ops and a read, 2^22 elements", "ms", 1e3, calls)

    ours, theirs = frit.jit(tiny), jax.jit(tiny)
    for title, a, b in [("NumPy's", small, small), ("its own", x, jax.numpy.asarray(small))]:
        calls = {"frit": partial(ours, a, a), "JAX": partial(theirs, b, b)}
        compare(f"A cached call on {title} arrays", "us", 1e6, calls)


if __name__ == "__main__":
    main()
