"""Runs pretrained models on real input, on frit and on ONNX Runtime: what each makes of it, how
closely they agree, and their speeds. It fails if they disagree, or if frit is the slower.

    pretrained.py [MODEL ...]

hub.py fetches and exports each model the first time, into ~/.cache/frit-bench/pretrained.
The engines take turns, as harness.py describes. A decoder's time is for its whole text.
"""

import functools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from harness import Call, Entry, Pace, Scores, argument_parser, check, measure, processes
from huggingface_hub import hf_hub_download
from store import REPOSITORIES, folder_of
from tokenizers import Tokenizer

Arrays = dict[str, np.ndarray]
Step = Callable[[np.ndarray], np.ndarray]  # from new tokens to logits

NEW_TOKENS = 50


class Frit:
    def __init__(self, path: Path, threads: int) -> None:
        import frit

        self.program = frit.load(path, threads=threads)
        self.run = self.program.run
        self.shapes = {info.name: info.shape for info in self.program.inputs}

    def decoder(self, fixed: Arrays, capacity: int) -> Step:
        """Each cache is one array, which grows in place."""
        caches = [np.empty(shape, np.float32) for shape in cache_shapes(self.shapes, capacity)]
        end = 0

        def step(ids: np.ndarray) -> np.ndarray:
            nonlocal end
            past = {f"past{i}": cache[:, :, :end] for i, cache in enumerate(caches)}
            end += ids.shape[1]
            present = {f"present{i}": cache[:, :, :end] for i, cache in enumerate(caches)}
            return self.run({"ids": ids, **past, **fixed}, out=present)["logits"]

        return step


class Ort:
    def __init__(self, path: Path, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(path, options)
        self.shapes = {info.name: info.shape for info in self.session.get_inputs()}
        self.names = [info.name for info in self.session.get_outputs()]

    def run(self, feeds: Arrays) -> Arrays:
        return dict(zip(self.names, self.session.run(None, feeds), strict=True))

    def decoder(self, fixed: Arrays, capacity: int) -> Step:
        """Each step's caches are the next one's inputs, as they are."""
        caches = [np.empty(shape, np.float32) for shape in cache_shapes(self.shapes, 0)]

        def step(ids: np.ndarray) -> np.ndarray:
            past = {f"past{i}": cache for i, cache in enumerate(caches)}
            logits, *caches[:] = self.session.run(None, {"ids": ids, **past, **fixed})
            return logits

        return step


def fastest_ort(path: Path, threads: int) -> Ort:
    fast = path.with_suffix(".fast.onnx")
    return Ort(fast if fast.exists() else path, threads)


def cache_shapes(shapes: dict[str, Any], positions: int) -> list[tuple[int, ...]]:
    return [(1, shape[1], positions, shape[3]) for name, shape in shapes.items() if "past" in name]


def generate(step: Step, ids: np.ndarray, last: int | None) -> list[np.ndarray]:
    """The likeliest token at each step, and all the logits."""
    tokens: list[int] = []
    logits = []
    while len(tokens) < NEW_TOKENS and last not in tokens:
        logits.append(step(ids)[0, -1])
        tokens.append(int(logits[-1].argmax()))
        ids = np.array([tokens[-1:]])
    return [np.array(tokens), np.stack(logits)]


# ---- What the results mean ----


def text(name: str, tokens: np.ndarray, _: np.ndarray) -> str:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORIES[name], "tokenizer.json"))
    return f"{len(tokens)} tokens: {tokenizer.decode(tokens.tolist())!r}"


def labels(name: str, logits: np.ndarray) -> list[tuple[str | None, float]]:
    """The likeliest class of each row, with its probability."""
    config = json.loads(Path(hf_hub_download(REPOSITORIES[name], "config.json")).read_bytes())
    rows = logits.reshape(-1, logits.shape[-1])
    return [
        (config["id2label"].get(str(row.argmax())), 1 / np.exp(row - row.max()).sum())
        for row in rows
    ]


def sights(name: str, logits: np.ndarray, *_: np.ndarray) -> str:
    seen = [f"{label} {chance:.0%}" for label, chance in labels(name, logits) if label]
    return ", ".join(seen)


def speech(_: str, sound: np.ndarray) -> str:
    return f"{sound.size / 22050:.2f} s of speech, which whisper transcribes"


def likenesses(_: str, states: np.ndarray) -> str:
    mask = np.load(folder_of("minilm") / "inputs.npz")["attention_mask"]
    first, *others = (x / np.linalg.norm(x) for x in (states * mask[..., None]).sum(1))
    return "a sentence is {:.3f} like its paraphrase, and {:.3f} like another".format(
        *(first @ other for other in others)
    )


class Model(NamedTuple):
    source: str  # among the repositories
    meaning: Callable[..., str]
    last_token: int | None = None
    tolerance: float = 1e-4  # on |frit - ONNX Runtime| / |ONNX Runtime|; tokens must be equal


MODELS = {
    "gpt2": Model("gpt2", text),
    "gpt2_8bit": Model("gpt2", text),
    "gpt2_4bit": Model("gpt2", text),
    "t5": Model("t5", text, last_token=1),
    "piper": Model("piper", speech),
    "whisper": Model("whisper", text, last_token=50257),
    "resnet": Model("resnet", sights),
    "vit": Model("vit", sights),
    "detr": Model("detr", sights),
    "minilm": Model("minilm", likenesses),
    # It rounds its activations, and one that falls the other way sets off thousands more. So ONNX
    # Runtime differs from itself by 0.015 to 0.095 if the norms' gains move by one last bit.
    "minilm_int8": Model("minilm", likenesses, tolerance=0.1),
}


def start(name: str, load: Callable[[Path, int], Frit | Ort], threads: int) -> Call:
    folder = folder_of(name)
    feeds = dict(np.load(folder / "inputs.npz"))
    parts = {
        part: load(path, threads)
        for part in ("model", "encoder", "decoder")
        if (path := folder / f"{part}.onnx").exists()
    }
    if "model" in parts:
        return lambda: list(parts["model"].run(feeds).values())

    def call() -> list[np.ndarray]:
        fixed = parts["encoder"].run({"source": feeds["source"]}) if "encoder" in parts else {}
        step = parts["decoder"].decoder(fixed, feeds["ids"].shape[1] + NEW_TOKENS)
        return generate(step, feeds["ids"], MODELS[name].last_token)

    return call


def enter(name: str, threads: int, expected: Sequence[np.ndarray], engine: str) -> Entry:
    model = MODELS[name]

    def compare(results: Sequence[np.ndarray]) -> None:
        for got, want in zip(results, expected, strict=True):
            check([got], [want], model.tolerance if want.dtype.kind == "f" else 0)

    def report(results: Sequence[np.ndarray]) -> None:
        print("  ort ", model.meaning(model.source, *expected))
        print("  frit", model.meaning(model.source, *results), flush=True)
        compare(results)
        error = np.linalg.norm(results[-1] - expected[-1]) / np.linalg.norm(expected[-1])
        print(f"  they differ by {error:.1e}, of {model.tolerance:.0e} allowed", flush=True)

    if engine == "frit":
        return Entry(lambda: start(name, Frit, threads), report, lambda call: compare(call()))
    return Entry(lambda: start(name, fastest_ort, threads), lambda _: None, lambda _: None)


def main() -> None:
    parser = argument_parser(__doc__, peers="ort", rounds=5)
    args = parser.parse_args()
    if unknown := set(args.only) - set(MODELS):
        parser.error(f"unknown model {', '.join(unknown)}; there are {', '.join(MODELS)}")
    scores = Scores()
    for name in args.only or MODELS:
        print(name, flush=True)
        entrant = functools.partial(enter, name, args.threads, start(name, Ort, args.threads)())
        try:
            with processes(["frit", "ort"]) as pipes:
                scores.add("", measure(pipes, entrant, Pace(args.rounds)))
        except RuntimeError as failure:
            scores.add_failure("", failure)
    scores.conclude(args.at_least, each_at_least=1)


if __name__ == "__main__":
    main()
