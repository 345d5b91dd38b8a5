"""How the processor time and the memory of a first run grow with the number of ops."""

import argparse
import itertools
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

UNARY = ["neg", "abs", "tanh", "relu"]
BINARY = ["add", "sub", "mul", "maximum"]


def chain(ops: int, draw: random.Random) -> Iterator[str]:
    """Deep: pointwise ops in no pattern, so that no two kernels are the same."""
    yield "%v0 = input f32[n,64]"
    for i in range(1, ops + 1):
        other = f"%v{max(0, i - draw.randint(2, 8))}"
        call = draw.choice(
            [f"{op} %v{i - 1}" for op in UNARY] + [f"{op} %v{i - 1}, {other}" for op in BINARY]
        )
        yield f"%v{i} = {call}"
    yield f"output %v{ops}"


def layers(ops: int, _: random.Random) -> Iterator[str]:
    """Deep: residual layers, each with a product and a norm."""
    yield "%v0 = input f32[n,64]"
    yield "%w = input f32[64,64]"
    for i in range(ops // 4):
        yield f"%a{i} = matmul %v{i}, %w"
        yield f"%b{i} = tanh %a{i}"
        yield f"%c{i} = add %b{i}, %v{i}"
        yield f"%v{i + 1} = layer_norm %c{i} axes=[1]"
    yield f"output %v{ops // 4}"


def updates(count: int, ending: str) -> Iterator[str]:
    yield "%rate = input f32[]"
    for i in range(count):
        yield f"%x{i} = input f32[{8 + i % 5},64]"
        yield f"%a{i} = mul %x{i}, %rate"
        yield f"%y{i} = sub %x{i}, %a{i}"
        yield ending.format(i=i)


def ports(ops: int, _: random.Random) -> Iterator[str]:
    """Wide: an update of many tensors, each an input and an output."""
    return updates(ops // 2, "output %y{i}")


def writes(ops: int, _: random.Random) -> Iterator[str]:
    """Wide: the same update, in place."""
    return updates(ops // 3, "write %y{i}, %x{i}")


def fan(ops: int, _: random.Random) -> Iterator[str]:
    """Wide: many readers of one value, whose results are all alive until they are joined."""
    count = ops // 3
    yield "%x = input f32[n,64]"
    for i in range(count):
        yield f"%k{i} = literal f32[] {i}"
        yield f"%a{i} = mul %x, %k{i}"
        yield f"%s{i} = sum %a{i} axes=[1]"
    yield f"%y = concat {', '.join(f'%s{i}' for i in range(count))} axis=0"
    yield "output %y"


SHAPES: dict[str, Callable[[int, random.Random], Iterator[str]]] = {
    shape.__name__: shape for shape in (chain, layers, ports, writes, fan)
}


def measure(words: list[str], cache: Path) -> str:
    """Both figures count the C compiler's processes; the memory is the most that one had."""
    places = os.environ | {"FRIT_CACHE_DIR": str(cache)}
    child = subprocess.Popen(words, stdout=subprocess.DEVNULL, env=places)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(words)} failed")
    return f"{usage.ru_utime + usage.ru_stime:8.2f} s {usage.ru_maxrss / 1024:6.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--ops", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--command", default=str(Path(sys.executable).with_name("frit")))
    parser.add_argument("--source-only", action="store_true")
    asked = parser.parse_args()
    print(f"{'':16}{'to source':>21}{'first run':>21}")
    for name, ops in itertools.product(asked.shapes, asked.ops):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "scale.frit")
            path.write_text("\n".join(["frit 1", *SHAPES[name](ops, random.Random(0))]))
            commands = [["show", "--stage=source"], ["run", "--random"]][
                : 1 if asked.source_only else 2
            ]
            figures = [
                measure([asked.command, *words, str(path)], Path(folder)) for words in commands
            ]
            print(f"{name:8}{ops:8}{''.join(figures)}", flush=True)


if __name__ == "__main__":
    main()
