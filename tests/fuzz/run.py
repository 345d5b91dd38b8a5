"""Runs the targets of a build, one after another, and stops at the first fault.

With --seconds the inputs that were worth keeping stay in BUILD/corpus, for the next run. Without,
it is a short run from fresh seeds, which is the same every time."""

import argparse
import hashlib
import json
import os
import re
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import seeds

SHORT_RUNS = {"text": 20000, "onnx": 10000, "npy": 20000, "safetensors": 10000, "einsum": 5000}
LONGEST_INPUT = 100000


def write_all(folder: Path, inputs: Iterable[bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for each in inputs:
        if len(each) <= LONGEST_INPUT:
            (folder / hashlib.sha1(each).hexdigest()).write_bytes(each)


def prepare(build: Path, target: str, seconds: int | None) -> list[str]:
    """Writes the seeds, and returns libFuzzer's arguments."""
    corpus = build / ("corpus" if seconds else "short-corpus") / target
    if not seconds:
        shutil.rmtree(corpus, ignore_errors=True)
    elif target == "onnx" and not corpus.exists():
        write_all(corpus, seeds.onnx_node_tests())
        write_all(corpus, seeds.onnx_models_of_our_tests())
    write_all(corpus, seeds.SEEDS[target]())
    dictionary = corpus.with_suffix(".words")
    dictionary.write_text("".join(f"{json.dumps(word)}\n" for word in seeds.words()))
    words = [] if target == "onnx" else [f"-dict={dictionary}"]
    if seconds:
        return [*words, f"-max_total_time={seconds}", str(corpus)]
    # What libFuzzer learns from comparisons depends on addresses, and a folder has no set order.
    listing = corpus.with_suffix(".list")
    listing.write_text(",".join(map(str, sorted(corpus.iterdir()))))
    fixed = ["-seed=1", f"-runs={SHORT_RUNS[target]}", "-use_cmp=0", "-use_memmem=0", "-entropic=0"]
    return [*words, *fixed, f"-seed_inputs=@{listing}"]


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fuzz(build: Path, target: str, seconds: int | None) -> None:
    arguments = prepare(build, target, seconds)
    limits = ["-timeout=120", "-rss_limit_mb=4096", "-malloc_limit_mb=1000000"]
    program, log = build / f"fuzz_{target}", build / f"fuzz_{target}.log"
    began = processor_seconds()
    with log.open("wb") as output:
        words = [program, *limits, f"-artifact_prefix={program}-", *arguments]
        environment = os.environ | {"UBSAN_OPTIONS": "print_stacktrace=1"}
        failed = subprocess.run(words, stderr=output, env=environment, check=False).returncode
    used, report = processor_seconds() - began, log.read_text(errors="replace")
    if failed:
        sys.exit(f"{report[-6000:]}\n{target}: a fault after {used:.0f} s; see {log}")
    runs, kept = re.findall(r"#(\d+)\s+DONE.* corp: (\d+)", report)[-1]
    print(f"{target}: {runs} inputs, of which {kept} were kept, in {used:.1f} s of CPU", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("targets", nargs="*", default=list(seeds.SEEDS))
    parser.add_argument("--seconds", type=int, help="for each target")
    asked = parser.parse_args()
    for target in asked.targets:
        if target not in seeds.SEEDS:
            parser.error(f"the targets are {', '.join(seeds.SEEDS)}")
        fuzz(asked.build.resolve(), target, asked.seconds)


if __name__ == "__main__":
    main()
