"""The functions of frit.h that tests call through ctypes."""

import ctypes
from ctypes import c_char_p, c_double, c_int, c_int64, c_uint64, c_void_p

from library import bind

graph_new = bind("frit_graph_new", c_void_p)
graph_load = bind("frit_graph_load", c_void_p, c_char_p)
graph_parse = bind("frit_graph_parse", c_void_p, c_char_p, c_char_p)
graph_copy = bind("frit_graph_copy", c_void_p, c_void_p)
graph_output = bind("frit_graph_output", c_void_p, c_void_p, c_int)
graph_free = bind("frit_graph_free", None, c_void_p)
graph_error = bind("frit_graph_error", c_char_p, c_void_p)
graph_hash = bind("frit_graph_hash", c_uint64, c_void_p)
graph_weights = bind("frit_graph_weights", c_void_p, c_void_p)
graph_save = bind("frit_graph_save", c_int, c_void_p, c_char_p)
weights_add = bind("frit_weights_add", c_int, c_void_p, c_char_p, c_int, c_int, c_void_p, c_void_p)
dtype_from_name = bind("frit_dtype_from_name", c_int, c_char_p)
add_input = bind("frit_input", c_void_p, c_void_p, c_char_p, c_char_p)
add_weight = bind("frit_weight", c_void_p, c_void_p, c_char_p, c_char_p)
weight_like = bind("frit_weight_like", c_void_p, c_void_p, c_char_p, c_void_p)
scalar = bind("frit_scalar", c_void_p, c_void_p, c_int, c_double)
add_output = bind("frit_output", None, c_void_p, c_char_p, c_void_p)
apply = bind("frit_apply", c_void_p, c_void_p, c_char_p, c_int, c_void_p, c_char_p)
compile_graph = bind("frit_compile", c_void_p, c_void_p, c_void_p)
export = bind("frit_export", c_int, c_void_p, c_void_p, c_char_p, c_void_p)
program_free = bind("frit_program_free", None, c_void_p)
context_new = bind("frit_context_new", c_void_p, c_void_p)
context_free = bind("frit_context_free", None, c_void_p)
set_input = bind("frit_set_input", c_int, c_void_p, c_char_p, c_int, c_int, *[c_void_p] * 3)
run = bind("frit_run", c_int, c_void_p)
output_shape = bind("frit_output_shape", ctypes.POINTER(c_int64), c_void_p, c_int)
output_data = bind("frit_output_data", ctypes.POINTER(ctypes.c_float), c_void_p, c_int)

F32 = dtype_from_name(b"f32")


def op(graph, name, *operands, attributes=None):
    return apply(graph, name, len(operands), (c_void_p * len(operands))(*operands), attributes)
