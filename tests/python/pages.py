"""Reads frit's drawings through Graphviz, and its web pages through Python's parser."""

import json
import subprocess
from dataclasses import dataclass, field
from html.parser import HTMLParser
from xml.etree import ElementTree


def graphviz(source, form):
    done = subprocess.run(["dot", f"-T{form}"], input=source.encode(), capture_output=True)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return done.stdout


def words_drawn(source):
    """Each line of text in the picture. Graphviz keeps a run of spaces by no-break ones."""
    texts = ElementTree.fromstring(graphviz(source, "svg")).iterfind(".//{*}text")
    return [text.text.replace("\xa0", " ") for text in texts]


def layout_of(source):
    """The titles of the nodes in each box, by the box's title; and the edges, by those titles."""

    def title(item):
        drawn = item.get("_ldraw_", [])
        return next((step["text"] for step in drawn if step["op"] == "T"), "")

    picture = json.loads(graphviz(source, "json"))
    titles = [title(item) for item in picture["objects"]]
    boxes = {
        title(item): [titles[node] for node in item["nodes"]]
        for item in picture["objects"]
        if "nodes" in item
    }
    return boxes, sorted((titles[e["tail"]], titles[e["head"]]) for e in picture["edges"])


@dataclass
class Element:
    tag: str
    attributes: dict
    text: str = ""
    inner: list = field(default_factory=list)  # at any depth

    def all(self, tag):
        return [element for element in self.inner if element.tag == tag]


class PageReader(HTMLParser):
    UNCLOSED = ("meta", "tr", "td", "th")

    def __init__(self):
        super().__init__()
        self.open = [Element("", {})]

    def handle_starttag(self, tag, attributes):
        element = Element(tag, dict(attributes))
        for outer in self.open:
            outer.inner.append(element)
        if tag not in self.UNCLOSED:
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        for element in self.open:
            element.text += data


def read_page(path):
    reader = PageReader()
    reader.feed(path.read_text(encoding="utf-8"))
    [page] = reader.open
    return page
