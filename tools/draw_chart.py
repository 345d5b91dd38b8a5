"""Draws docs/performance.svg from the table of times for a call in docs/performance.md."""

import math
from html import escape
from pathlib import Path
from typing import NamedTuple

DOCS = Path(__file__).parents[1] / "docs"
HEADING = "## Time for a call"
TITLE = "frit's speed over that of the fastest peer"

WIDTH, LEFT, RIGHT, TOP, LINE = 720, 230, 660, 56, 20

# The chart has its own ground, since an image cannot tell the colour of the page that holds it.
STYLE = """
text { font-family: sans-serif; font-size: 13px; fill: #1f2328; }
line { stroke: #d1d9e0; }
.ground { fill: #ffffff; }
.faster { fill: #2f81f7; }
.slower { fill: #db6d28; }
.level { stroke: #7d8590; }
.strong { font-weight: bold; }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3; }
  line { stroke: #30363d; }
  .ground { fill: #0d1117; }
}
"""


class Row(NamedTuple):
    name: str
    speedup: float
    is_mean: bool  # of the group that follows


def read_rows(page: str) -> list[Row]:
    section = page.partition(HEADING)[2].partition("\n## ")[0]
    table = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("|")]
    rows = [
        Row(name.strip(" `").replace("**", ""), float(last.strip(" *x")), "**" in name)
        for name, *_, last in table[2:]
    ]
    if not rows:
        raise SystemExit(f'performance.md has no table under "{HEADING}"')
    return rows


def text(x: float, y: float, words: str, anchor: str = "start", strong: bool = False) -> str:
    kind = ' class="strong"' if strong else ""
    return f'<text x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}"{kind}>{escape(words)}</text>'


def draw(rows: list[Row]) -> str:
    """Bars start from 1x, on a scale of doublings."""
    doublings = [math.log2(row.speedup) for row in rows]
    low, high = min(-1, math.floor(min(doublings))), max(1, math.ceil(max(doublings)))

    def place(doubling: float) -> float:
        return LEFT + (RIGHT - LEFT) * (doubling - low) / (high - low)

    bars: list[str] = []
    y = TOP
    for row, doubling in zip(rows, doublings, strict=True):
        y += LINE * 3 // 2 if row.is_mean and bars else LINE
        start, end = sorted([place(0), place(doubling)])
        bars += [
            text(16 if row.is_mean else 28, y, row.name, strong=row.is_mean),
            f'<rect class="{"slower" if doubling < 0 else "faster"}" x="{start:.1f}" y="{y - 7}"'
            f' width="{end - start:.1f}" height="14"/>',
            text(end + 6, y, f"{row.speedup:.2f}x", strong=row.is_mean),
        ]
    rules = []
    for doubling in range(low, high + 1):
        x, kind = place(doubling), "" if doubling else ' class="level"'
        rules += [
            text(x, TOP - 4, f"{2**doubling:g}x", "middle"),
            f'<line{kind} x1="{x:.1f}" x2="{x:.1f}" y1="{TOP + 6}" y2="{y + 12}"/>',
        ]
    size = f'width="{WIDTH}" height="{y + 24}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {y + 24}">',
        "<!-- `make docs` draws this from performance.md. -->",
        f"<title>{TITLE}</title>",
        f"<style>{STYLE}</style>",
        f'<rect class="ground" {size} rx="6"/>',
        text(16, 22, TITLE, strong=True),
    ]
    return "\n".join([*lines, *rules, *bars, "</svg>\n"])


def main() -> None:
    rows = read_rows((DOCS / "performance.md").read_text(encoding="utf-8"))
    (DOCS / "performance.svg").write_text(draw(rows), encoding="utf-8")


if __name__ == "__main__":
    main()
