"""libfrit bound from another language, with nothing but its header to go by."""

import os
import subprocess
import sys
from ctypes import c_int64

import c_api as c
import numpy as np
from library import PATH

W = np.arange(12, dtype=np.float32).reshape(3, 4) - 5


def layer():
    graph = c.graph_new()
    c.weights_add(c.graph_weights(graph), b"w", c.F32, 2, (c_int64 * 2)(*W.shape), W.ctypes.data)
    x, w = c.add_input(graph, b"x", b"f32[batch,3]"), c.add_weight(graph, b"w", None)
    hidden = c.op(graph, b"relu", c.op(graph, b"matmul", x, w))
    c.add_output(graph, b"y", c.op(graph, b"sum", hidden, attributes=b"axes=[1] keep_axes=true"))
    return graph


def test_ops_are_built_by_name_compiled_and_run():
    graph = layer()
    program = c.compile_graph(graph, None)
    assert program, c.graph_error(graph)
    c.graph_free(graph)
    context = c.context_new(program)
    x = np.arange(15, dtype=np.float32).reshape(5, 3) % 7 - 3
    assert c.set_input(context, b"x", c.F32, 2, (c_int64 * 2)(*x.shape), None, x.ctypes.data) == 0
    assert c.run(context) == 0
    y = np.ctypeslib.as_array(c.output_data(context, 0), c.output_shape(context, 0)[:2])
    np.testing.assert_array_equal(y, np.maximum(x @ W, 0).sum(1, keepdims=True), strict=True)
    c.context_free(context)
    c.program_free(program)


def test_an_error_comes_back_as_a_message():
    graph = layer()
    assert c.op(graph, b"conjure") is None and c.compile_graph(graph, None) is None
    assert b'there is no op named "conjure"' in c.graph_error(graph)
    c.graph_free(graph)


OTHER_PROCESS = """
import ctypes, os, sys
library = ctypes.CDLL(sys.argv[1])
library.frit_graph_load.restype, library.frit_graph_hash.restype = ctypes.c_void_p, ctypes.c_uint64
print(library.frit_graph_hash(ctypes.c_void_p(library.frit_graph_load(os.fsencode(sys.argv[2])))))
"""


def test_a_saved_program_has_the_same_hash_in_another_process(tmp_path):
    graph, path = layer(), tmp_path / "layer.safetensors"
    assert c.graph_save(graph, os.fsencode(path)) == 0
    printed = subprocess.check_output([sys.executable, "-c", OTHER_PROCESS, PATH, path])
    assert int(printed) == c.graph_hash(graph) != 0
    c.graph_free(graph)
