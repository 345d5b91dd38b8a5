"""Times float64 and complex128 einsums in frit and its peers, in one run, and checks the results.

    contractions.py [GROUP_OR_WORKLOAD ...] [--peers numpy,torch,jax] [--at-least 1.3]

The engines take turns, as harness.py describes. All operands are inputs. The peers are handed
opt_einsum's best path, found off the clock, and frit finds its own. frit's and JAX's results are
new row-major arrays; NumPy and PyTorch may return transposed views, which saves them a copy.
Needs opt_einsum, torch and jax.
"""

import functools
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import opt_einsum
from harness import Call, Entry, Pace, Scores, argument_parser, check, measure, processes

TOLERANCE = 1e-12  # on |result - NumPy's| / |NumPy's|


class Workload(NamedTuple):
    group: str
    dtype: str
    equation: str
    sizes: dict[str, int]  # each key is all the labels of that extent

    def shapes(self) -> list[tuple[int, ...]]:
        size = {label: extent for labels, extent in self.sizes.items() for label in labels}
        terms = self.equation.split("->")[0].split(",")
        return [tuple(size[label] for label in term) for term in terms]

    def operands(self, seed: int) -> list[np.ndarray]:
        normal = np.random.default_rng(seed).standard_normal
        if self.dtype == "f64":
            return [normal(shape) for shape in self.shapes()]
        return [normal(shape) + 1j * normal(shape) for shape in self.shapes()]

    def text(self) -> str:
        names = [f"%x{i}" for i in range(len(self.shapes()))]
        inputs = [f"%x{i} = input {self.dtype}{[*shape]}" for i, shape in enumerate(self.shapes())]
        call = f'%y = einsum {", ".join(names)} equation="{self.equation}"'
        return "\n".join(["frit 1", *inputs, call, "output %y\n"])


def overlap(sites: int, bond: int) -> Workload:
    """The inner product of two matrix product states of spins, with open ends."""
    labels = map(opt_einsum.get_symbol, range(3 * sites))
    terms, sizes, upper, lower = [], {}, "", ""
    for site in range(1, sites + 1):
        spin = next(labels)
        above, below = (next(labels), next(labels)) if site < sites else ("", "")
        terms += [upper + spin + above, lower + spin + below]
        sizes |= {spin: 2, above + below: min(bond, 2**site, 2 ** (sites - site))}
        upper, lower = above, below
    return Workload("mps", "c128", ",".join(terms) + "->", sizes)


def circuit(qubits: int) -> Workload:
    """A state vector under two layers of gates on neighbouring qubits."""
    labels = map(opt_einsum.get_symbol, range(3 * qubits))
    wires = [next(labels) for _ in range(qubits)]
    terms = ["".join(wires)]
    for first in [*range(0, qubits - 1, 2), *range(1, qubits - 1, 2)]:
        before = wires[first : first + 2]
        wires[first : first + 2] = after = [next(labels), next(labels)]
        terms.append("".join(after + before))
    return Workload("small", "c128", f"{','.join(terms)}->{''.join(wires)}", {"".join(terms): 2})


ENVIRONMENT = "awb,asc,wvts,btd->cvd"
WORKLOADS = {
    # Matrix product states: bonds a to d, the operator's bonds u to w, and spins s and t.
    "environment": Workload("mps", "f64", ENVIRONMENT, {"abcd": 128, "vw": 5, "st": 2}),
    "environment_complex": Workload("mps", "c128", ENVIRONMENT, {"abcd": 64, "vw": 5, "st": 2}),
    "one_site": Workload("mps", "c128", "awb,asc,wvts,cvd->btd", {"abcd": 96, "vw": 5, "st": 3}),
    "two_site": Workload(
        "mps", "f64", "awb,astc,wvSs,vuTt,cud->bSTd", {"abcd": 256, "uvw": 5, "stST": 2}
    ),
    "overlap": overlap(sites=16, bond=32),
    # Coupled cluster: occupied orbitals i to m, and virtual ones a to e.
    "ladder": Workload("chemistry", "f64", "abcd,ijcd->ijab", {"ij": 10, "abcd": 48}),
    "ring": Workload("chemistry", "f64", "imae,mbej->ijab", {"ijm": 12, "abe": 60}),
    "triples": Workload("chemistry", "f64", "ijae,ekbc->ijkabc", {"ijk": 6, "abce": 24}),
    "four_index": Workload("chemistry", "f64", "pi,qj,pqrs,rk,sl->ijkl", {"ijklpqrs": 40}),
    # Many small extents: a corner of a two-dimensional network, spectral elements, and qubits.
    "corner": Workload(
        "small", "f64", "ab,bceE,adfF,sefgh,sEFGH->cgGdhH", {"abcd": 32, "efghEFGH": 4, "s": 2}
    ),
    "elements": Workload("small", "f64", "li,mj,nk,eijk->elmn", {"e": 256, "ijk": 6, "lmn": 9}),
    "circuit": circuit(qubits=14),
}


class Task(NamedTuple):
    work: Workload
    threads: int
    path: list[tuple[int, ...]]
    expected: list[np.ndarray]  # by the seed of the operands


class Engine(NamedTuple):
    convert: Callable[[np.ndarray], Any]  # to its own kind of array
    compile: Callable[[], Callable[..., Any]]  # returns a function of the operands


def frit_engine(task: Task) -> Engine:
    import frit

    def compile() -> Callable[..., Any]:
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder) / "einsum.frit"
            model.write_text(task.work.text(), encoding="utf-8")
            program = frit.load(model, threads=task.threads)
        names = [each.name for each in program.inputs]
        return lambda *operands: program.run(dict(zip(names, operands, strict=True)))["y"]

    return Engine(np.asarray, compile)


def numpy_engine(task: Task) -> Engine:
    equation, shapes = task.work.equation, task.work.shapes()
    return Engine(
        np.asarray, lambda: opt_einsum.contract_expression(equation, *shapes, optimize=task.path)
    )


def torch_engine(task: Task) -> Engine:
    import torch

    torch.set_num_threads(task.threads)
    path = [place for step in task.path for place in step]

    def contract(*operands: Any) -> Any:
        """What torch.einsum calls, once it has searched for a path."""
        return torch._VF.einsum(task.work.equation, operands, path=path)

    return Engine(torch.tensor, lambda: contract)


def jax_engine(task: Task) -> Engine:
    import jax

    jax.config.update("jax_enable_x64", True)
    contract = jax.jit(functools.partial(jax.numpy.einsum, task.work.equation, optimize=task.path))
    return Engine(jax.device_put, lambda: lambda *operands: contract(*operands).block_until_ready())


ENGINES = {"frit": frit_engine, "numpy": numpy_engine, "torch": torch_engine, "jax": jax_engine}


def enter(task: Task, name: str) -> Entry:
    engine = ENGINES[name](task)
    operands = [*map(engine.convert, task.work.operands(seed=0))]

    def start() -> Call:
        contract = engine.compile()
        return lambda: [contract(*operands)]

    def check_first(results: Sequence[Any]) -> None:
        check(results, task.expected[:1], TOLERANCE)

    def check_last(call: Call) -> None:
        operands[:] = map(engine.convert, task.work.operands(seed=1))
        check(call(), task.expected[1:], TOLERANCE)

    return Entry(start, check_first, check_last)


def task_for(work: Workload, threads: int) -> Task:
    path, _ = opt_einsum.contract_path(work.equation, *work.shapes(), shapes=True, optimize="dp")
    expected = [
        np.asarray(opt_einsum.contract(work.equation, *work.operands(seed), optimize=path))
        for seed in (0, 1)
    ]
    return Task(work, threads, path, expected)


def main() -> None:
    args = argument_parser(__doc__, peers="numpy,torch,jax", rounds=3).parse_args()
    # The engines inherit these. JAX has a thread for each processor that it may use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    for library in "OMP", "OPENBLAS", "MKL":
        os.environ[f"{library}_NUM_THREADS"] = str(args.threads)
    scores = Scores()
    with processes(["frit", *args.peers]) as pipes:
        for name, work in WORKLOADS.items():
            if args.only and not {name, work.group} & set(args.only):
                continue
            entrant = functools.partial(enter, task_for(work, args.threads))
            try:
                scores.add(name, measure(pipes, entrant, Pace(args.rounds, turn=0.15)))
            except RuntimeError as failure:
                sys.exit(f"{name:20} {failure}")
    scores.conclude(args.at_least)


if __name__ == "__main__":
    main()
