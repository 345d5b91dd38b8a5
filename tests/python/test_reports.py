"""frit_context_report() and frit_draw(), as a C program calls them."""

import json
from ctypes import c_char_p, c_double, c_int, c_void_p

import c_api
import pytest
from library import bind

check = bind("frit_context_check", c_int, c_void_p, c_double, c_void_p)
profile = bind("frit_context_profile", c_int, c_void_p, c_int, c_void_p)
report = bind("frit_context_report", c_char_p, c_void_p, c_char_p)
error = bind("frit_context_error", c_char_p, c_void_p)
draw = bind("frit_draw", c_char_p, c_void_p, c_void_p, c_char_p)


@pytest.fixture
def graph():
    graph = c_api.graph_parse(b"frit 1\n%x = iota shape=[4] axis=0\noutput %x\n", None)
    yield graph
    c_api.graph_free(graph)


def test_a_report_is_of_the_last_check_or_profile(graph):
    program = c_api.compile_graph(graph, None)
    context = c_api.context_new(program)
    assert report(context, b"text") is None and b"no check or profile" in error(context)
    assert check(context, -1, None) == 0 == c_api.run(context)
    assert report(context, b"text") == b"x: i64[4] agrees\n"
    assert json.loads(report(context, b"json"))["agrees"]
    for wrong in b"html", None:
        assert report(context, wrong) is None and b'are "text", "json"' in error(context)
    assert profile(context, -1, None) != 0 and report(context, b"text") is None
    assert report(None, b"text") is None
    c_api.context_free(context)
    c_api.program_free(program)


def test_a_failure_to_draw_does_not_stick(graph):
    assert draw(graph, None, None) is None and b"stage" in c_api.graph_error(graph)
    assert draw(graph, None, b"plan").startswith(b"digraph") and draw(None, None, b"plan") is None
