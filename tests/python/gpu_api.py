"""The functions of gpu.h that tests call through ctypes, and memory on a device to try them on."""

from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p

import c_api as c
import numpy as np
from library import bind

gpu_open = bind("frit_gpu_open", c_void_p, c_char_p)
gpu_free = bind("frit_gpu_free", None, c_void_p)
gpu_error = bind("frit_gpu_error", c_char_p, c_void_p)
allocate = bind("frit_gpu_allocate", c_void_p, c_void_p, c_size_t)
release = bind("frit_gpu_release", None, c_void_p, c_void_p)
upload = bind("frit_gpu_upload", c_int, c_void_p, c_void_p, c_void_p, c_size_t)
download = bind("frit_gpu_download", c_int, c_void_p, c_void_p, c_void_p, c_size_t)
gpu_set_stream = bind("frit_gpu_set_stream", c_int, c_void_p, c_void_p)
set_stream = bind("frit_context_set_stream", c_int, c_void_p, c_void_p)
set_input = bind("frit_set_device_input", c_int, c_void_p, c_char_p, c_int, c_int, *[c_void_p] * 3)
set_output = bind(
    "frit_set_device_output", c_int, c_void_p, c_char_p, c_int, c_int, *[c_void_p] * 3
)
context_error = bind("frit_context_error", c_char_p, c_void_p)
profile = bind("frit_context_profile", c_int, c_void_p, c_int, c_void_p)
options_new = bind("frit_options_new", c_void_p)
options_free = bind("frit_options_free", None, c_void_p)
set_device = bind("frit_options_set_device", c_int, c_void_p, c_char_p)

REVERSE = """%x = input f32[n]
%a = flip %x axes=[0]
%y = add %a, %x
%z = mul %a, %a
output %y
output %z"""


class Session:
    """A context, and 4,096 floats on its device that start as 0, 1, 2, ..."""

    def __init__(self, device, body):
        self.gpu = gpu_open(device.encode())
        graph, options = c.graph_parse(f"frit 1\n{body}".encode(), b"case"), options_new()
        set_device(options, device.encode())
        program = c.compile_graph(graph, options)
        assert program, c.graph_error(graph)
        self.context = c.context_new(program)
        c.program_free(program), c.graph_free(graph), options_free(options)
        self.first = np.arange(4096, dtype=np.float32)
        self.memory = allocate(self.gpu, self.first.nbytes)
        assert upload(self.gpu, self.memory, self.first.ctypes.data, self.first.nbytes) == 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        c.context_free(self.context), release(self.gpu, self.memory), gpu_free(self.gpu)

    def bind(self, setter, name, start, shape, strides=None):
        shape, strides = (each and (c_int64 * len(each))(*each) for each in (shape, strides))
        address = self.memory + 4 * start
        assert setter(self.context, name, c.F32, len(shape), shape, strides, address) == 0

    def reverse(self, x, y, z, count=101):
        self.bind(set_input, b"x", x, [count])
        self.bind(set_output, b"y", y, [count])
        self.bind(set_output, b"z", z, [count])
        assert c.run(self.context) == 0, context_error(self.context)

    def read(self):
        now = np.empty_like(self.first)
        assert download(self.gpu, now.ctypes.data, self.memory, now.nbytes) == 0
        return now
