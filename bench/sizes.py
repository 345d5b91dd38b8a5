"""Times one compilation of a model, at many sizes, beside a compilation for each of them.

    sizes.py [minilm] [gpt2] [gpt2_4bit] [resnet_batch] [resnet]

The two programs take turns in one process, and the figure is the median of the paired ratios.
Each round loads both afresh, since where the weights land in memory can be worth a tenth.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import Call, check
from store import folder_of

import frit

Sizes = dict[str, int]
Pair = tuple[float, float]  # seconds with symbolic and with fixed sizes


class Model(NamedTuple):
    name: str
    file: str
    sizes: list[Sizes]
    always: Sizes  # fixed in both programs


def grid(names: str, *points: tuple[int, ...]) -> list[Sizes]:
    return [dict(zip(names.split(), point, strict=True)) for point in points]


TEXTS = (1, 7), (1, 16), (3, 61), (1, 128), (8, 128)
IMAGES = (1, 224, 224), (1, 160, 288), (2, 333, 251)
MODELS = {
    "minilm": Model("minilm", "model", grid("batch_size sequence_length", *TEXTS), {}),
    "gpt2": Model(
        "gpt2",
        "decoder",
        grid("batch length past", (1, 1, 50), (1, 1, 900), (4, 1, 200))
        + grid("batch length past", *((*text, 0) for text in TEXTS)),
        {},
    ),
    "gpt2_4bit": Model(
        "gpt2_4bit",
        "decoder",
        grid(
            "batch length past",
            (1, 1, 50),
            (2, 1, 200),
            (4, 1, 200),
            (1, 7, 0),
            (1, 16, 0),
            (1, 128, 0),
        ),
        {},
    ),
    "resnet_batch": Model(
        "resnet", "model", grid("batch", (1,), (4,)), dict(height=224, width=224)
    ),
    "resnet": Model("resnet", "model", grid("batch height width", *IMAGES), {}),
}


def call_at(program: frit.Program, sizes: Sizes) -> Call:
    """Integer inputs are all ones, which suits tokens and masks. Caches grow in place."""
    random = np.random.default_rng(0)
    inputs, out = {}, {}
    for info in program.inputs:
        shape = [sizes[extent] if isinstance(extent, str) else extent for extent in info.shape]
        if info.name.startswith("past"):
            shape[2] += sizes["length"]
        floats = info.dtype.kind == "f"
        array = (random.normal(size=shape) if floats else np.ones(shape)).astype(info.dtype)
        if info.name.startswith("past"):
            out[info.name.replace("past", "present")], array = array, array[:, :, : sizes["past"]]
        inputs[info.name] = array
    return lambda: list(program.run(inputs, out=out).values())


def fixed_part(sizes: Sizes) -> Sizes:
    """A cache with a fixed length would be copied, so it stays symbolic unless it is empty."""
    return {name: size for name, size in sizes.items() if name != "past" or not size}


def seconds_of(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def timed_pairs(path: Path, always: Sizes, sizes: Sizes, seconds: float) -> list[Pair]:
    general = call_at(frit.load(path, sizes=always), sizes)
    special = call_at(frit.load(path, sizes=always | fixed_part(sizes)), sizes)
    check(general(), special(), 1e-4)
    pairs: list[Pair] = []
    until = time.perf_counter() + seconds
    while len(pairs) < 3 or time.perf_counter() < until:
        pairs.append((seconds_of(general), seconds_of(special)))
    return pairs


def summary(pairs: list[Pair]) -> str:
    symbolic, fixed = (1e3 * statistics.median(times) for times in zip(*pairs, strict=True))
    ratio = statistics.median(first / second for first, second in pairs)
    return f"symbolic {symbolic:7.2f} ms | fixed {fixed:7.2f} ms | {ratio - 1:+.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("only", nargs="*", metavar="MODEL")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1, help="of each round")
    args = parser.parse_args()
    if unknown := set(args.only) - set(MODELS):
        parser.error(f"unknown model {', '.join(unknown)}; there are {', '.join(MODELS)}")
    for title in args.only or MODELS:
        model = MODELS[title]
        path = folder_of(model.name) / f"{model.file}.onnx"
        for sizes in model.sizes:
            pairs = []
            for _ in range(args.rounds):
                pairs += timed_pairs(path, model.always, sizes, args.seconds)
            print(f"{title:12} {'x'.join(map(str, sizes.values())):10}", summary(pairs), flush=True)


if __name__ == "__main__":
    main()
