"""Checks that a floor includes only lower floors, and that the faces use only the public API."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FLOORS = (
    *("base", "target", "scalar", "graph", "ops", "derive", "eval", "transform"),
    *("schedule", "kernel", "backend", "device", "runtime", "report", "jit", "formats"),
    *("export", "api"),
)
FACES = ("include", "cli", "python", "examples")
INCLUDE = re.compile(r'\s*#\s*include\s*["<](?:\.\./)*(?:src/)?(\w+)/')


def includes_of(folder: Path, floors: tuple[str, ...]) -> Iterator[str]:
    """A complaint for each line under `folder` that includes a file of these floors."""
    for path in sorted(p for p in folder.rglob("*") if p.suffix in (".c", ".h", ".def")):
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            if (found := INCLUDE.match(line)) and found[1] in floors:
                yield f"{path.relative_to(ROOT)}:{number}: may not include from {found[1]}"


def complaints() -> Iterator[str]:
    for folder in sorted((ROOT / "src").iterdir()):
        if folder.name in FLOORS:
            yield from includes_of(folder, FLOORS[FLOORS.index(folder.name) + 1 :])
        else:
            yield f"src/{folder.name}: is not among the floors in tools/check_floors.py"
    for face in FACES:
        yield from includes_of(ROOT / face, FLOORS)


if __name__ == "__main__":
    sys.exit("\n".join(complaints()) or None)
