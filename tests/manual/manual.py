"""The fenced blocks of the README and docs/, and the scenes in which they are run.

A scene is a program in one of the *.scenes files here. Its heading, `=== docs/page.md`, names a
page, and in it a line `@ WORDS` stands for the one block of that page which has those words. The
rest of the scene gives the block what it takes for granted, and checks what it did. Of a block of C
that has functions and then statements, `@< WORDS` is the first part and `@> WORDS` the second.

A block that cannot be run has `<!-- not run: REASON -->` on the line before it.
"""

import doctest
import re
import runpy
import textwrap
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]
FENCED = re.compile(
    r"^(?: *<!-- not run: (?P<reason>.+) -->\n)?( *)```.*\n(?P<text>(?s:.*?))^\2```$", re.MULTILINE
)
SLOT = re.compile(r"^( *)@([<>]?) (.*)\n", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    place: str
    text: str
    reason: str | None  # why it is not run


def blocks_of(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    lines = {found: text.count("\n", 0, found.start("text")) for found in FENCED.finditer(text)}
    assert 2 * len(lines) == len(re.findall(r"^ *(?:```|~~~)", text, re.MULTILINE)), page
    return [
        Block(f"{page}:{line}", textwrap.dedent(found["text"]), found["reason"])
        for found, line in lines.items()
    ]


@dataclass
class Scene:
    page: str
    outline: str

    def block(self, words):
        found = [block for block in blocks_of(self.page) if words in block.text]
        assert len(found) == 1, f"{len(found)} blocks of {self.page} have {words!r}"
        return found[0]

    @property
    def blocks(self):
        return [self.block(words) for *_, words in SLOT.findall(self.outline)]

    def fill(self, slot):
        indent, part, words = slot.groups()
        text = self.block(words).text
        functions, end, statements = text.rpartition("\n}\n")
        return textwrap.indent({"": text, "<": functions + end, ">": statements}[part], indent)

    @property
    def source(self):
        return SLOT.sub(self.fill, self.outline)

    def __str__(self):
        return Path(self.page).stem


def scenes(kind):
    """What comes before the first heading starts each of them."""
    text = (HERE / f"{kind}.scenes").read_text(encoding="utf-8")
    opening, *parts = re.split(r"^=== (.*)\n", text, flags=re.MULTILINE)
    return [Scene(page, opening + body) for page, body in zip(parts[::2], parts[1::2], strict=True)]


def session(text, names):
    """Runs lines that start with >>>, which must print what follows them, if anything does."""
    test = doctest.DocTestParser().get_doctest(text, names, "session", None, 0)
    for example in test.examples:
        example.want = example.want or "..."
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed == 0


def run_python(scene):
    Path("scene.py").write_text(scene.source, encoding="utf-8")
    runpy.run_path("scene.py", {"session": session}, "__main__")
