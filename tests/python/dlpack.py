"""DLPack as another library would speak it, from dlpack.h and with nothing of frit's."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import ClassVar

CUDA, READ_ONLY, IS_COPIED = 2, 1, 2
Deleter = ctypes.CFUNCTYPE(None, c_void_p)


class Tensor(ctypes.Structure):
    _fields_ = (
        *(("data", c_void_p), ("device_type", c_int32), ("device_id", c_int32), ("ndim", c_int32)),
        *(("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)),
        *(("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("byte_offset", c_uint64)),
    )


class Legacy(ctypes.Structure):
    _fields_ = ("tensor", Tensor), ("manager", c_void_p), ("deleter", Deleter)


class Versioned(ctypes.Structure):
    _fields_ = (
        *(("major", c_uint32), ("minor", c_uint32), ("manager", c_void_p), ("deleter", Deleter)),
        *(("flags", c_uint64), ("tensor", Tensor)),
    )


def python_function(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


new_capsule = python_function("PyCapsule_New", ctypes.py_object, *[c_void_p] * 3)
name_of = python_function("PyCapsule_GetName", ctypes.c_char_p, ctypes.py_object)
pointer_of = python_function("PyCapsule_GetPointer", c_void_p, ctypes.py_object, ctypes.c_char_p)
NAMES = {Legacy: b"dltensor", Versioned: b"dltensor_versioned"}


def contents(capsule):
    """They last as long as the capsule."""
    (kind,) = (kind for kind, name in NAMES.items() if name == name_of(capsule))
    return kind.from_address(pointer_of(capsule, NAMES[kind]))


class Producer:
    """float32 on a CUDA device. It notes the streams that it is given, and counts its loans."""

    lenders: ClassVar[list] = []  # each must outlive its loans, which point into it

    def __init__(self, address, shape, strides=None, offset=0, flags=0, is_old=False):
        lists = [x and (c_int64 * len(x))(*x) for x in (shape, strides)]
        tensor = Tensor(address, CUDA, 0, len(shape), 2, 32, 1, *lists, 4 * offset)
        end = Deleter(self.end_loan)
        self.managed = (
            Legacy(tensor, None, end) if is_old else Versioned(1, 0, 0, end, flags, tensor)
        )
        self.streams, self.loans = [], 0

    def end_loan(self, _):
        self.loans -= 1

    def __dlpack_device__(self):
        return CUDA, 0

    def __dlpack__(self, *, stream=None, **newer):
        if newer and type(self.managed) is Legacy:
            raise TypeError("unexpected keyword")
        self.streams.append(stream)
        self.loans += 1
        self.lenders.append(self)
        self.capsule = new_capsule(ctypes.addressof(self.managed), NAMES[type(self.managed)], None)
        return self.capsule
