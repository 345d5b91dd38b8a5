"""Times a whole training step (forward, backward and AdamW in place) beside its peers.

    training.py [mlp] [gpt] [--peers jax,eager] [--at-least 1.2] [--write FOLDER]

Every engine starts from the same weights, and its first losses must match those of PyTorch in
float64. "inductor" compiles the loss and has PyTorch's fused AdamW; "inductor_whole" compiles the
whole step as one graph. Peak memory is measured apart, in a fresh process for each engine.
Needs torch and jax.
"""

import functools
import itertools
import math
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from harness import Call, Entry, Pace, Scores, argument_parser, check, measure, processes

RATE, BETAS, EPSILON, DECAY = 1e-3, (0.9, 0.999), 1e-8, 0.01
CHECKED_STEPS, TOLERANCE = 5, 2e-4

Arrays = dict[str, np.ndarray]
Step = Callable[[np.ndarray, np.ndarray], float]  # from a batch and its labels to the loss


# The models are written once, over the few layers that each engine supplies as `ops`.


class Mlp:
    batch, widths, classes = 256, (784, 1024, 1024, 10), 10

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return layer_shapes({f"fc{i}": (self.widths[i + 1], self.widths[i]) for i in range(3)})

    def data(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        x = random.standard_normal((self.batch, self.widths[0]), np.float32)
        return x, random.integers(self.classes, size=self.batch)

    def logits(self, ops: Any, layer: Callable[[str], Any], x: Any) -> Any:
        x = ops.relu(ops.linear(x, *layer("fc0")))
        x = ops.relu(ops.linear(x, *layer("fc1")))
        return ops.linear(x, *layer("fc2"))


class Gpt:
    batch, length, width, heads, blocks, classes = 4, 128, 256, 4, 4, 2048

    def shapes(self) -> dict[str, tuple[int, ...]]:
        n = self.width
        block = {"norm1": (n,), "qkv": (3 * n, n), "out": (n, n)}
        block |= {"norm2": (n,), "up": (4 * n, n), "down": (n, 4 * n)}
        layers = {f"{name}_{i}": block[name] for i in range(self.blocks) for name in block}
        tables = {"tokens_w": (self.classes, n), "places_w": (self.length, n)}
        return tables | layer_shapes(layers | {"norm": (n,), "head": (self.classes, n)})

    def data(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        tokens = random.integers(self.classes, size=(self.batch, self.length + 1))
        return tokens[:, :-1].copy(), tokens[:, 1:].copy()

    def logits(self, ops: Any, layer: Callable[[str], Any], tokens: Any) -> Any:
        per_head = (self.batch, self.length, self.heads, self.width // self.heads)
        x = ops.add(ops.embedding(*layer("tokens"), tokens), *layer("places"))
        for i in range(self.blocks):
            qkv = ops.linear(ops.layer_norm(x, *layer(f"norm1_{i}")), *layer(f"qkv_{i}"))
            mixed = ops.attention(qkv, per_head)
            x = ops.add(x, ops.linear(mixed, *layer(f"out_{i}")))
            up = ops.linear(ops.layer_norm(x, *layer(f"norm2_{i}")), *layer(f"up_{i}"))
            x = ops.add(x, ops.linear(ops.gelu(up), *layer(f"down_{i}")))
        return ops.linear(ops.layer_norm(x, *layer("norm")), *layer("head"))


Model = Mlp | Gpt
MODELS: dict[str, Model] = {"mlp": Mlp(), "gpt": Gpt()}


def layer_shapes(layers: dict[str, tuple[int, ...]]) -> dict[str, tuple[int, ...]]:
    """Each layer has a weight and a bias."""
    weights = {f"{name}_w": shape for name, shape in layers.items()}
    return weights | {f"{name}_b": shape[:1] for name, shape in layers.items()}


def first_weights(model: Model) -> Arrays:
    random, weights = np.random.default_rng(0), {}
    for name, shape in model.shapes().items():
        weights[name] = random.standard_normal(shape, np.float32)
        weights[name] *= 0.02
        weights[name] += name.startswith("norm") and name.endswith("_w")
    return weights


def loss_of(model: Model, ops: Any, weights: dict[str, Any], x: Any, labels: Any) -> Any:
    def layer(name: str) -> list[Any]:
        return [weights[key] for key in (f"{name}_w", f"{name}_b") if key in weights]

    return ops.cross_entropy(model.logits(ops, layer, x), labels)


def adamw(w: Any, gradient: Any, mean: Any, square: Any, count: Any) -> tuple[Any, Any, Any]:
    """The new weight and moments, from any tensors that have Python's operators."""
    mean = mean * BETAS[0] + gradient * (1 - BETAS[0])
    square = square * BETAS[1] + gradient * gradient * (1 - BETAS[1])
    rate, scale = RATE / (1 - BETAS[0] ** count), 1 / (1 - BETAS[1] ** count)
    return w * (1 - RATE * DECAY) - mean * rate / ((square * scale) ** 0.5 + EPSILON), mean, square


# ---- frit ----


class Value(NamedTuple):
    """A value of a program's text."""

    text: "FritOps"
    name: str

    def __add__(self, other: Any) -> "Value":
        return self.text.op("add", self, other)

    def __sub__(self, other: Any) -> "Value":
        return self.text.op("sub", self, other)

    def __mul__(self, other: Any) -> "Value":
        return self.text.op("mul", self, other)

    def __truediv__(self, other: Any) -> "Value":
        return self.text.op("div", self, other)

    def __rsub__(self, other: float) -> "Value":
        return self.text.op("sub", other, self)

    def __rtruediv__(self, other: float) -> "Value":
        return self.text.op("div", other, self)

    def __rpow__(self, other: float) -> "Value":
        return self.text.op("pow", other, self)

    def __pow__(self, other: float) -> "Value":
        return self.text.op("sqrt", self) if other == 0.5 else self.text.op("pow", self, other)


class FritOps:
    def __init__(self) -> None:
        self.lines = ["frit 1"]
        for name in ("add", "relu", "linear", "layer_norm", "embedding"):
            setattr(self, name, functools.partial(self.op, name))
        self.gelu = functools.partial(self.op, "gelu_tanh")

    def input(self, name: str, array: np.ndarray) -> Value:
        dtype = f"{array.dtype.kind}{8 * array.itemsize}"
        self.lines.append(f"%{name} = input {dtype}{list(array.shape)}")
        return Value(self, f"%{name}")

    def many(self, count: int, op: str, *operands: Any, **attributes: Any) -> list[Value]:
        values = [x if isinstance(x, Value) else self.op(f"literal f32[] {x}") for x in operands]
        names = [f"%v{len(self.lines)}_{i}" for i in range(count)]
        words = [
            op,
            ", ".join(x.name for x in values),
            *map("{0[0]}={0[1]}".format, attributes.items()),
        ]
        self.lines.append(f"{', '.join(names)} = {' '.join(words)}")
        return [Value(self, name) for name in names]

    def op(self, op: str, *operands: Any, **attributes: Any) -> Value:
        return self.many(1, op, *operands, **attributes)[0]

    def attention(self, qkv: Value, shape: tuple[int, ...]) -> Value:
        op, (batch, length, heads, size) = self.op, shape
        parts = self.many(3, "split", qkv, axis=2, sizes=[heads * size] * 3)
        q, k, v = (op("swap_axes", op("reshape", x, shape=[*shape]), axes=[1, 2]) for x in parts)
        scores = op("matmul", q, op("swap_axes", k, axes=[2, 3])) * size**-0.5
        earlier = op("tril", op("ones", shape=[length, length], dtype="bool"))
        mixed = op("matmul", op("softmax", op("where", earlier, scores, -math.inf)), v)
        return op(
            "reshape", op("swap_axes", mixed, axes=[1, 2]), shape=[batch, length, heads * size]
        )

    def cross_entropy(self, logits: Value, labels: Value) -> Value:
        return self.op("mean", self.op("cross_entropy", logits, labels))


def frit_state(weights: Arrays) -> Arrays:
    """What the step writes."""
    moments = {
        f"{name}_{moment}": np.zeros(w.shape, w.dtype)
        for name, w in weights.items()
        for moment in ("mean", "square")
    }
    return weights | moments | {"count": np.zeros((), np.float32)}


def frit_text(model: Model, state: Arrays) -> str:
    ops = FritOps()
    batch = map(ops.input, ("x", "labels"), model.data(np.random.default_rng(0)))
    given = {name: ops.input(name, array) for name, array in state.items()}
    weights = {name: given[name] for name in model.shapes()}
    loss = loss_of(model, ops, weights, *batch)
    gradients = ops.many(len(weights), "grad", loss, *weights.values())
    count = ops.op("copy", given["count"] + 1, given["count"])
    for name, gradient in zip(weights, gradients, strict=True):
        w, mean, square = given[name], given[f"{name}_mean"], given[f"{name}_square"]
        for new, old in zip(
            adamw(w, gradient, mean, square, count), (w, mean, square), strict=True
        ):
            ops.op("copy", new, old)
    return "\n".join([*ops.lines, f"output loss = {loss.name}\n"])


def ready_frit(model: Model, weights: Arrays, threads: int) -> Callable[[], Step]:
    import frit

    state = frit_state(weights)
    text = frit_text(model, state)

    def start() -> Step:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "step.frit")).write_text(text)
            program = frit.load(path, threads=threads)
        return lambda x, labels: float(program.run(state | {"x": x, "labels": labels})["loss"])

    return start


# ---- PyTorch ----


class TorchOps:
    def __init__(self) -> None:
        import torch

        self.nn = nn = torch.nn.functional
        self.add, self.relu, self.linear = torch.add, nn.relu, nn.linear

    def gelu(self, x: Any) -> Any:
        return self.nn.gelu(x, approximate="tanh")

    def embedding(self, table: Any, tokens: Any) -> Any:
        return self.nn.embedding(tokens, table)

    def layer_norm(self, x: Any, scale: Any, bias: Any) -> Any:
        return self.nn.layer_norm(x, scale.shape, scale, bias)

    def attention(self, qkv: Any, shape: tuple[int, ...]) -> Any:
        q, k, v = (x.view(shape).transpose(1, 2) for x in qkv.chunk(3, dim=2))
        mixed = self.nn.scaled_dot_product_attention(q, k, v, is_causal=True)
        return mixed.transpose(1, 2).flatten(2)

    def cross_entropy(self, logits: Any, labels: Any) -> Any:
        return self.nn.cross_entropy(logits.flatten(0, -2), labels.flatten())


def optimizer_step(
    model: Model, weights: dict[str, Any], compiled: bool = False
) -> Callable[[Any, Any], Any]:
    """From a batch and its labels to the loss, with PyTorch's own AdamW."""
    import torch

    for w in weights.values():
        w.requires_grad_()
    optimizer = torch.optim.AdamW(weights.values(), RATE, BETAS, EPSILON, DECAY, fused=True)
    forward = functools.partial(loss_of, model, TorchOps(), weights)
    forward = torch.compile(forward, fullgraph=True) if compiled else forward

    def step(x: Any, labels: Any) -> Any:
        loss = forward(x, labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss

    return step


def torch_state(weights: dict[str, Any]) -> list[Any]:
    """What whole_step() writes: the count, and each weight with its two moments."""
    import torch

    count = torch.zeros((), device=next(iter(weights.values())).device)
    triples = [(w, torch.zeros_like(w), torch.zeros_like(w)) for w in weights.values()]
    return [count, *itertools.chain(*triples)]


def whole_step(model: Model) -> Callable[..., Any]:
    """The same as one function, to be compiled, which also takes the state."""
    import torch

    names = list(model.shapes())
    differentiate = torch.func.grad_and_value(functools.partial(loss_of, model, TorchOps()))

    def step(x: Any, labels: Any, count: Any, *state: Any) -> Any:
        gradients, loss = differentiate(dict(zip(names, state[::3], strict=True)), x, labels)
        count.add_(1)
        for i, name in enumerate(names):
            w, mean, square = state[3 * i : 3 * i + 3]
            updated = adamw(w, gradients[name], mean, square, count)
            for old, new in zip((w, mean, square), updated, strict=True):
                old.copy_(new)
        return loss

    return step


def ready_torch(model: Model, weights: Arrays, threads: int, compiled: bool) -> Callable[[], Step]:
    import torch

    torch.set_num_threads(threads)
    step = optimizer_step(model, {name: torch.tensor(w) for name, w in weights.items()}, compiled)
    return lambda: lambda *batch: step(*map(torch.from_numpy, batch)).item()


def ready_inductor_whole(model: Model, weights: Arrays, threads: int) -> Callable[[], Step]:
    import torch

    torch.set_num_threads(threads)
    state = torch_state({name: torch.tensor(w) for name, w in weights.items()})
    step = torch.compile(whole_step(model), fullgraph=True)
    return lambda: lambda *batch: step(*map(torch.from_numpy, batch), *state).item()


# ---- JAX ----


class JaxOps:
    def __init__(self) -> None:
        import jax

        self.nn, self.np = jax.nn, jax.numpy
        self.add, self.relu, self.gelu = jax.numpy.add, jax.nn.relu, jax.nn.gelu

    def linear(self, x: Any, w: Any, bias: Any) -> Any:
        return x @ w + bias

    def embedding(self, table: Any, tokens: Any) -> Any:
        return table[tokens]

    def layer_norm(self, x: Any, scale: Any, bias: Any) -> Any:
        return self.nn.standardize(x, epsilon=1e-5) * scale + bias

    def attention(self, qkv: Any, shape: tuple[int, ...]) -> Any:
        q, k, v = (x.reshape(shape) for x in self.np.split(qkv, 3, axis=2))
        return self.nn.dot_product_attention(q, k, v, is_causal=True).reshape(*shape[:2], -1)

    def cross_entropy(self, logits: Any, labels: Any) -> Any:
        return -self.np.take_along_axis(self.nn.log_softmax(logits), labels[..., None], -1).mean()


def ready_jax(model: Model, weights: Arrays, threads: int) -> Callable[[], Step]:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])  # XLA sizes its pool by it
    import jax

    differentiate = jax.value_and_grad(functools.partial(loss_of, model, JaxOps()))

    @functools.partial(jax.jit, donate_argnums=0)
    def update(state: Any, count: Any, x: Any, labels: Any) -> Any:
        loss, gradients = differentiate({name: state[name][0] for name in state}, x, labels)
        return loss, {n: adamw(w, gradients[n], *rest, count) for n, (w, *rest) in state.items()}

    state, counts = {}, itertools.count(1.0)
    for name, w in weights.items():
        w = jax.numpy.array(w.T if name.replace("_w", "_b") in weights else w)  # JAX's own layout
        state[name] = (w, jax.numpy.zeros_like(w), jax.numpy.zeros_like(w))

    def step(x: np.ndarray, labels: np.ndarray) -> float:
        nonlocal state
        loss, state = jax.block_until_ready(update(state, next(counts), x, labels))
        return float(loss)

    return lambda: step


# ---- Measuring ----

ENGINES: dict[str, Callable[[Model, Arrays, int], Callable[[], Step]]] = {
    "frit": ready_frit,
    "inductor": functools.partial(ready_torch, compiled=True),
    "inductor_whole": ready_inductor_whole,
    "jax": ready_jax,
    "eager": functools.partial(ready_torch, compiled=False),
}


def expected_losses(model: Model, threads: int) -> np.ndarray:
    weights = {name: w.astype(np.float64) for name, w in first_weights(model).items()}
    step = ready_torch(model, weights, threads, compiled=False)()
    x, labels = model.data(np.random.default_rng(1))
    x = x.astype(np.float64) if x.dtype == np.float32 else x
    return np.array([step(x, labels) for _ in range(CHECKED_STEPS)])


def enter(model: Model, threads: int, expected: np.ndarray, engine: str) -> Entry:
    """The checked steps repeat one batch, so that their losses fall. Each later step has new
    labels: a batch that is learnt by heart gives subnormal gradients, and those would be timed."""
    random = np.random.default_rng(1)
    x, labels = model.data(random)
    start_step = ENGINES[engine](model, first_weights(model), threads)
    losses: list[float] = []

    def train(step: Step) -> Sequence[float]:
        if len(losses) >= CHECKED_STEPS:
            labels[...] = random.integers(model.classes, size=labels.shape)
        losses.append(step(x, labels))
        return losses

    start = functools.cache(lambda: functools.partial(train, start_step()))

    def check_first(_: Sequence[float]) -> None:
        while len(losses) < CHECKED_STEPS:
            start()()
        check(losses, expected, TOLERANCE)
        if "inductor" in engine and not sys.modules["torch._inductor.cpu_vec_isa"].pick_vec_isa():
            raise RuntimeError("it emits scalar code; with conda's PyTorch, preload libsleef.so")

    def check_last(call: Call) -> None:
        if not np.isfinite(call()).all():
            raise ValueError("a loss is not finite")

    return Entry(start, check_first, check_last)


def megabytes(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def peak_memory(model: Model, threads: int, engine: str) -> tuple[float, float]:
    """What compiling and training add to a process that has the library and the weights, less the
    library's code that they touch; and the peak of the whole process."""
    weights, batch = first_weights(model), model.data(np.random.default_rng(1))
    start = ENGINES[engine](model, weights, threads)
    del weights  # of which PyTorch has a copy
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = megabytes("RssAnon")
    step = start()
    for _ in range(CHECKED_STEPS):
        step(*batch)
    return megabytes("VmHWM") - megabytes("RssFile") - before, megabytes("VmHWM")


def memory_row(model: Model, threads: int) -> str:
    cells = []
    for engine in ("frit", "eager"):
        with multiprocessing.get_context("spawn").Pool(1) as process:
            added, whole = process.apply(peak_memory, (model, threads, engine))
        cells.append(f"{engine} adds {added:.0f} MiB (the process peaks at {whole:.0f} MiB)")
    return " | ".join(cells)


def main() -> None:
    parser = argument_parser(__doc__, peers="inductor,inductor_whole,jax,eager", rounds=7)
    parser.add_argument("--write", type=Path, metavar="FOLDER", help="only write frit's programs")
    args = parser.parse_args()
    models = {name: m for name, m in MODELS.items() if not args.only or name in args.only}
    if args.write:
        args.write.mkdir(parents=True, exist_ok=True)
        for name, model in models.items():
            text = frit_text(model, frit_state(first_weights(model)))
            (args.write / f"{name}.frit").write_text(text)
        return

    # Memory comes first, since the timed processes have malloc keep what they free.
    for name, model in models.items():
        print(f"{name:20} {memory_row(model, args.threads)}", flush=True)
    scores = Scores()
    for name, model in models.items():
        entry = functools.partial(enter, model, args.threads, expected_losses(model, args.threads))
        try:
            with processes(["frit", *args.peers]) as pipes:
                scores.add(name, measure(pipes, entry, Pace(args.rounds, turn=0.5)))
        except RuntimeError as failure:
            scores.add_failure(name, failure)
    scores.conclude(args.at_least)


if __name__ == "__main__":
    main()
