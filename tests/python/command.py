"""Runs the `frit` command: $FRIT_COMMAND, or else the one that was built with the module."""

import functools
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import frit

PLACES = [sysconfig.get_path("scripts"), str(Path(frit.__file__).parents[2])]
COMMAND = os.path.abspath(
    os.environ.get("FRIT_COMMAND") or shutil.which("frit", path=os.pathsep.join(PLACES))
)


def call(*arguments, status=0, **options):
    options.setdefault("stdout", subprocess.PIPE)
    words = [COMMAND, *map(str, arguments)]
    done = subprocess.run(words, stderr=subprocess.PIPE, text=True, timeout=300, **options)
    assert done.returncode == status, done.stderr
    assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
    return done


def refusal(*arguments, status=1, **options):
    """The message of a call that must fail."""
    done = call(*arguments, status=status, **options)
    assert done.stderr.startswith("frit: ") and not done.stdout
    return done.stderr


def ops_of_traces():
    rows = [line.split("\t") for line in call("ops").stdout.splitlines()]
    return {row[0] for row in rows if row[1] in ("guard", "unpack", "pack", "trace")}


def ops_of_graphs():
    return {line.split("\t")[0] for line in call("ops").stdout.splitlines()} - ops_of_traces()


@functools.cache
def spellings(source, of_traces=False):
    """What `frit ops --from SOURCE` prints, by name: for graphs, or else for traces."""
    rows = [line.split("\t") for line in call("ops", "--from", source).stdout.splitlines()]
    hosted = ops_of_traces()
    return {name: text for name, text in rows if (text.split()[0] in hosted) == of_traces}
