"""Times frit on a GPU beside eager PyTorch and Inductor, with CUDA graphs ("graphs") and without.

    gpu.py [GROUP_OR_WORKLOAD ...] [--dtypes float32] [--peers eager] [--at-least 1.0]
    gpu.py --jobs 1 --budget 7200    no engine tunes its kernels while another row uses the GPU
    gpu.py bias_gelu --device cpu    tries it without CUDA; or opencl, beside peers on the cpu

The workloads are those of compare.py and training.py, with --scale times the data. frit runs
through torch.compile. A time is the median of calls that are each waited for, with TF32 off.
Results are checked against eager's in float32. Under each row are the kernels of frit.trace of the
same function, as `frit profile` gives them.
"""

import argparse
import functools
import os
import statistics
import sys
from collections.abc import Iterable

import torch
import training
import waves
import workloads
from gpu_rows import Result, Row, prepare
from harness import Pace, argument_parser

PEERS = ["eager", "inductor", "graphs"]
DTYPES = ["float32", "bfloat16"]
TURN = 0.1  # the seconds for which an engine repeats its call
PROFILING = 3  # seconds, at a guess

# Those that compile quickest are first.
GROUPS = {
    "chains": [name for name, (group, _) in workloads.WORKLOADS.items() if group == "chains"],
    "training": list(training.MODELS),
    "models": [name for name, (group, _) in workloads.WORKLOADS.items() if group == "models"],
}


def read_arguments() -> argparse.Namespace:
    parser = argument_parser(__doc__, peers=",".join(PEERS), rounds=3)
    parser.set_defaults(threads=1)
    parser.add_argument("--device", default="cuda", help="frit's")
    parser.add_argument("--dtypes", default=DTYPES, type=lambda names: names.split(","))
    parser.add_argument("--scale", type=int, help="32 on CUDA, and otherwise 1")
    parser.add_argument("--jobs", type=int, default=min(16, len(os.sched_getaffinity(0))))
    parser.add_argument("--budget", type=float, default=480, help="seconds; later rows are cut")
    args = parser.parse_args()
    names = [*GROUPS, *(name for group in GROUPS.values() for name in group)]
    for given, known in (args.only, names), (args.peers, PEERS), (args.dtypes, DTYPES):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"{unknown[0]!r} is not one of {', '.join(known)}")
    is_cuda = args.device.startswith("cuda")
    if is_cuda and not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device")
    if args.scale is None:
        args.scale = 32 if is_cuda else 1
    if min(args.scale, args.jobs, args.rounds) < 1:
        parser.error("--scale, --jobs and --rounds must be at least 1")
    return args


def chosen_rows(args: argparse.Namespace) -> dict[str, Row]:
    pace = Pace(args.rounds, TURN)
    return {
        f"{name} {dtype}": Row(
            name, getattr(torch, dtype), args.device, args.scale, args.threads, pace
        )
        for group, names in GROUPS.items()
        for name in names
        if not args.only or {name, group} & set(args.only)
        for dtype in args.dtypes
    }


def speedup(result: Result, peer: str) -> float:
    return result.seconds[peer] / result.seconds["frit"]


def share_of_bandwidth(result: Result) -> float:
    """Of all frit's kernels together."""
    trace = result.profile.trace
    steps = [event["args"] for event in trace["traceEvents"] if "step" in event.get("args", {})]
    seconds = 1e-6 * sum(step["median_us"] for step in steps)
    return sum(step["bytes"] for step in steps) / seconds / trace["otherData"]["bytes_per_second"]


def summary(label: str, result: Result) -> str:
    cells = [
        f"{engine} {1e3 * seconds:.4g} ms"
        + ("" if engine == "frit" else f" ({speedup(result, engine):.2f}x)")
        for engine, seconds in result.seconds.items()
    ]
    return f"{label:28} {' | '.join(cells)} | {share_of_bandwidth(result):.0%} of bandwidth"


def print_kernels(result: Result) -> None:
    """The lines that name their ops are indented further, and are left out."""
    for line in result.profile.table.splitlines():
        if line and not line.startswith(" " * 24):
            print("   ", line)
    print(flush=True)


def print_means(label: str, results: Iterable[Result], peers: list[str]) -> None:
    if results := list(results):
        means = [f"{mean_speedup(results, [peer]):.2f}x {peer}" for peer in peers]
        share = statistics.geometric_mean(map(share_of_bandwidth, results))
        print(f"{label:22} {len(results):2} rows: {', '.join(means)}; {share:.0%} of bandwidth")


def mean_speedup(results: Iterable[Result], peers: list[str]) -> float:
    """Over the fastest of the peers in each row."""
    return statistics.geometric_mean(min(speedup(r, peer) for peer in peers) for r in results)


def conclude(rows: dict[str, Row], outcomes: dict[str, object], args: argparse.Namespace) -> bool:
    """Prints the rows again without their kernels, and returns whether all is well."""
    done = {label: found for label, found in outcomes.items() if isinstance(found, Result)}
    failed = [label for label in rows if isinstance(outcomes[label], RuntimeError)]
    cut = [label for label in rows if isinstance(outcomes[label], TimeoutError)]
    print(*(summary(label, result) for label, result in done.items()), sep="\n")
    print("\nGeometric means of frit's speed over each peer's:")
    for group, names in GROUPS.items():
        for dtype in args.dtypes:
            labels = [f"{name} {dtype}" for name in names]
            print_means(f"{group} {dtype}", (done[x] for x in labels if x in done), args.peers)
    print_means("all", done.values(), args.peers)
    mean = mean_speedup(done.values(), args.peers) if done else 0
    print(f"over the fastest peer of each row: {mean:.2f}x")
    for label in failed:
        print(f"{label}: {outcomes[label]}")
    if cut:
        print(f"cut by the budget of {args.budget:g} s: {', '.join(cut)}")
    return bool(done) and not failed and mean >= args.at_least and not (cut and args.at_least)


def main() -> None:
    args = read_arguments()
    os.environ.update(TORCHINDUCTOR_COMPILE_THREADS="1")  # since the rows fill the processors
    rows, engines = chosen_rows(args), ["frit", *args.peers]
    tasks = {label: functools.partial(prepare, row, engines) for label, row in rows.items()}
    each = len(engines) * args.rounds * TURN + PROFILING
    outcomes = {}
    for label, outcome in waves.measure_all(tasks, args.jobs, args.budget, each):
        outcomes[label] = outcome
        if isinstance(outcome, Result):
            print(summary(label, outcome))
            print_kernels(outcome)
    sys.exit(not conclude(rows, outcomes, args))


if __name__ == "__main__":
    main()
