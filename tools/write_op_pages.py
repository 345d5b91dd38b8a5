"""Writes docs/ops.md and docs/coming-from.md from what a `frit` command prints.

Usage: write_op_pages.py FRIT_COMMAND
"""

import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
NOTICE = (
    "<!-- `make docs` writes this page; change tools/write_op_pages.py or the tables in src. -->"
)

OPS = """\
# The ops

These are the ops of the [text form](text-format.md) and of `frit_apply`, as `frit ops` lists them.
In a form, `[, x]` is an optional operand and `...` any number more. An attribute that is shown as
`..` or `[..]` must be given; any other is shown with its default. Some defaults are only
descriptions, to be had by leaving the attribute out: `[1..]` is 1 for each axis, and `axes=all`,
`shape=same` and the like say what the op works out from its operands.

Axes may be negative, and `axis=k` stands for `axes=[k]`. Pointwise ops broadcast and promote their
operands by NumPy's rules. [Numerics](numerics.md) has the rules for rounding and special values.

## Primitives

*Takes* is what a primitive computes on, after any promotion; *floats* have 16, 32 or 64 bits, and
*storage* is the shorter floats and the packed integers. *Gives* is the dtype of the result: the
*same*, its *real* or *complex* counterpart, or one that is *stated* by an attribute.
"""

COMPOSITIONS = """\
## Compositions

Each is built from primitives, and fuses as they do.
"""

TRACES = """\
## Prologues and epilogues

These are not for graphs. They work on a host's objects, in [the traces](traces.md) around a
program. A guard has no result, and its meaning is what must hold.
"""

COMING_FROM = """\
# Coming from Thunder, tenferro, Burn or TVM

Each op of these systems is listed with frit's spelling of it, as `frit ops --from SOURCE` prints
it. On what the source accepts, a spelling has the source's meaning; frit may accept more. The tests
execute every row, compiled and on the evaluator. Thunder's guards and its unpacking, packing and
trace ops, from `ASSERT_TENSOR_METADATA` on, are statements of [a trace](traces.md),
whose operands are a host's objects.

A spelling is statements of the [text form](text-format.md), with `;` between them. The last one
gives the results, or lists them. [The ops](ops.md) are frit's own.

| Notation | Meaning |
|---|---|
| `%a` | An operand. A host's number has rank 0, and the dtype of the tensors beside it |
| `%tensors...`, `%bias?` | A list of operands; an operand that may be left out |
| `%state` | The generator's seed and offset, a `u64[2]`. The next state follows the results |
| `{dim}`, `{a.ndim - 1}` | Python, over the op's attributes and values' `dtype`, `shape`, `ndim` |
| `name = {...}` | An abbreviation for later expressions |
| `others(axes, rank)` | The axes below `rank` that are not among `axes`, in order |
| `inverse(order)` | The inverse of a permutation |
| `shape_of(lists)` | The shape of nested lists |

TVM's scalar operators are calls of [the scalar builder](scalar.md).
"""

SOURCES = {
    "thunder": "Thunder's primitives",
    "tenferro": "tenferro's primitives",
    "burn-base": "Burn's base operations",
    "burn-float": "Burn's float operations",
    "tvm": "TVM's scalar operators",
}

DTYPE_GROUPS = {
    "integers": "i8 i16 i32 i64 u8 u16 u32 u64",
    "signed integers": "i8 i16 i32 i64",
    "floats": "f32 f64 f16 bf16",
    "complex": "c64 c128",
    "storage": "f8e4m3 f8e5m2 f4e2m1 i4 u4 i2 u2 f8e4m3fnuz f8e5m2fnuz f8e8m0",
}


def listing(command: str, *options: str) -> list[list[str]]:
    printed = subprocess.check_output([command, "ops", *options], text=True)
    return [line.split("\t") for line in printed.splitlines()]


def table(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([cell.replace("|", "\\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def prose(text: str) -> str:
    """Escapes what Markdown would take for emphasis, outside code."""
    parts = text.split("`")
    return "`".join(part if i % 2 else part.replace("*", "\\*") for i, part in enumerate(parts))


def grouped(dtypes: str) -> str:
    listed = dtypes.replace(" ", ", ")
    for group, members in DTYPE_GROUPS.items():
        listed = listed.replace(members.replace(" ", ", "), group)
    return listed


def ops_page(command: str) -> list[str]:
    families: dict[str, list[list[str]]] = {}
    for name, family, signature, meaning, policy, dtypes in listing(command):
        row = [f"`{name} {signature}`", prose(meaning), grouped(dtypes), policy]
        families.setdefault(family, []).append(row)
    compositions = sorted(row[:2] for row in families.pop("composition"))
    hosted = [
        row[:2] for name in ("guard", "unpack", "pack", "trace") for row in families.pop(name)
    ]
    parts = [OPS]
    for family, rows in families.items():
        parts += [
            f"### {family.capitalize()}\n",
            table(["Form", "Meaning", "Takes", "Gives"], rows),
        ]
    parts += [COMPOSITIONS, table(["Form", "Meaning"], compositions)]
    return [*parts, TRACES, table(["Form", "Meaning"], hosted)]


def statements(spelling: str) -> str:
    code, _, note = spelling.partition(" # ")
    lines = [f"`{statement}`" for statement in code.split("; ")]
    return "<br>".join([*lines, f"({note})"] if note else lines)


def coming_from_page(command: str) -> list[str]:
    parts = [COMING_FROM]
    for source, title in SOURCES.items():
        rows = (
            [f"`{name}`", statements(text)] for name, text in listing(command, "--from", source)
        )
        parts += [f"## {title}\n", table(["Op", "In frit"], rows)]
    return parts


def pages(command: str) -> dict[Path, str]:
    made = {"ops.md": ops_page(command), "coming-from.md": coming_from_page(command)}
    return {DOCS / name: "\n".join([f"{NOTICE}\n", *parts]) for name, parts in made.items()}


if __name__ == "__main__":
    for path, text in pages(sys.argv[1]).items():
        path.write_text(text)
