"""`frit show --dot` as Graphviz lays it out, and the page of `frit profile --html`."""

import json
import math
from pathlib import Path

import pytest
from command import call
from pages import layout_of, read_page, words_drawn

LAYER = """frit 1
%x = input f32[n,64]
%a = input f32[64,32]
%h = matmul %x, %a
%r = relu %h
output y = %r
"""

LOOP = """frit 1
%x = input f32[8]
%y = loop %x length=3 carried=1 {
  %h = input f32[8]
  %next = tanh %h
  output %next
}
output %y
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def draw(text, *options):
    Path("m.frit").write_text(text)
    return layout_of(call("show", "m.frit", "--dot", *options).stdout)


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_fused_ops_share_a_box(device):
    boxes, edges = draw(LAYER, "--device", device)
    assert boxes == {"step 0": ["dot", "maximum ·, 0"]}
    assert edges == [("a", "dot"), ("dot", "maximum ·, 0"), ("maximum ·, 0", "y"), ("x", "dot")]
    assert list(draw(LAYER, "--disable=join", "--disable=rows")[0].values()) == [
        ["dot"],
        ["maximum ·, 0"],
    ]


def test_an_op_is_drawn_in_each_step_that_computes_it():
    text = "frit 1\n%x = input f32[9,700]\n%m = neg %x\n%a = max %m axes=[0]\n%b = min %m axes=[1]"
    boxes, edges = draw(text + "\noutput %a\noutput %b\n")
    assert list(boxes.values()) == [["neg", "reduce_max"], ["neg", "reduce_min"]]
    assert edges.count(("x", "neg")) == 2 and len(edges) == 6


def test_what_is_prepared_is_one_node():
    stored = Path(__file__).parents[1] / "stored" / "1" / "model.safetensors"
    source = call("show", stored, "--dot").stdout
    assert "prepared as i32[3]" in words_drawn(source)
    assert {("codes", "loop"), ("add ·, 1", "write")} <= set(layout_of(source)[1])


def test_regions_are_boxes_at_every_stage():
    path = [("loop", "y"), ("tanh", "loop"), ("x", "loop"), ("x0", "tanh")]
    assert draw(LOOP, "--stage=simplified") == ({"loop": ["x0", "tanh"]}, path)
    assert draw(LOOP) == ({"loop": ["tanh", "x0"], "step 0": ["tanh"]}, path)


def test_a_copy_lies_on_the_way_of_its_data():
    text = "frit 1\n%x = input f32[8]\n"
    assert draw(text + "output y = %x\n")[1] == [("copy", "y"), ("x", "copy")]
    edges = draw(text + "%r = sort %x axis=0\nwrite %r, %x\noutput y = %r\n")[1]
    assert ("write", "copy") in edges and ("x", "copy") not in edges


def profile(text, *options):
    Path("m.frit").write_text(text)
    words = ["profile", "m.frit", "--runs=1", "--json", "--html=p.html", *options]
    return json.loads(call(*words).stdout), read_page(Path("p.html"))


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_the_page_has_each_kernel_and_needs_nothing_else(device, monkeypatch):
    """On a GPU the scan is several kernels. Only the last two lines have an i16."""
    text = "frit 1\n%x = input f32[200000]\n%s = scan %x combine=max\n%m = min %s\n"
    text += "%w = input i16[7]\n%n = convert %m dtype=i16\n%y = add %w, %n\noutput %y\n"
    options, leaks = ["--device", device], Path(__file__).parents[1] / "gpu" / "leaks.txt"
    monkeypatch.setenv("LSAN_OPTIONS", f"suppressions={leaks}:print_suppressions=0")
    monkeypatch.setenv("ASAN_OPTIONS", "intercept_tls_get_addr=0")  # see tests/CMakeLists.txt
    found, page = profile(text, *options)
    steps = sorted(found["steps"], key=lambda step: -step["median_us"])
    source = call("show", "m.frit", "--stage=source", *options).stdout
    kernels = page.all("details")
    assert len(kernels) == len(steps) > 1
    for kernel, step in zip(kernels, steps, strict=True):
        origins = [op["origin"] for op in step["ops"]]
        names = [op["name"] for op in step["ops"]]
        assert all(words in kernel.text for words in [step["loops"], *names, *origins])
        [code] = kernel.all("pre")
        assert code.text in source
        assert ("int16_t" in code.text) == any(place[-2:] in (":6", ":7") for place in origins)

    places = {f"#{e.attributes['id']}" for e in page.inner if "id" in e.attributes}
    assert {e.attributes["href"] for e in page.inner if "href" in e.attributes} == places
    assert not page.all("script") and not any("src" in e.attributes for e in page.inner)
    assert "url(" not in page.all("style")[0].text


def test_a_disc_lies_where_the_axes_say():
    found, page = profile("frit 1\n%x = input f64[5000]\n%y = mul %x, %x\noutput %y\n")
    [plot], [step] = page.all("svg"), found["steps"]
    [disc] = plot.all("circle")

    def value_at(axis, anchor):
        labels = [e for e in plot.all("text") if e.attributes.get("text-anchor") == anchor]
        first, *_, last = [e for e in labels if e.text[0].isdigit()]
        start, end = (int(e.attributes[axis]) - 4 * (axis == "y") for e in (first, last))
        part = (int(disc.attributes[f"c{axis}"]) - start) / (end - start)
        return float(first.text) * (float(last.text) / float(first.text)) ** part

    assert math.isclose(value_at("x", "middle"), 1 / 16, rel_tol=0.03)  # about two pixels
    assert math.isclose(value_at("y", "end"), 5000 / step["median_us"] / 1e3, rel_tol=0.05)
    assert f"f64 peak, {found['machine']['flops_per_second'] / 2e9:.0f} GFLOP/s" in plot.text


def test_a_page_may_have_no_arithmetic_and_no_code():
    _, page = profile('frit 1\n%x = input i8[3]\nprint %x message="seen"\n')
    assert "no code of its own" in page.all("details")[0].text and not page.all("circle")
    assert "nan" not in page.all("main")[0].text and "-2147" not in Path("p.html").read_text()
