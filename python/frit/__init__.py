"""frit, an embeddable tensor compiler.

program = frit.load("model.onnx")
outputs = program.run({"x": array})

The package is also a namespace of the Array API standard, whose tensors are lazy:

total = frit.sum(frit.tanh(frit.asarray(array) * 2))  # one kernel, when `total` is read
"""

import math as _math

from frit import _dlpack as _dlpack
from frit import _indexing as _indexing
from frit import _numpy as _numpy
from frit import ops as ops
from frit._creation import *
from frit._derivatives import *
from frit._dtypes import *
from frit._elementwise import *
from frit._errors import TracingError as TracingError
from frit._jit import *
from frit._layers import *
from frit._manipulation import *
from frit._native import __version__ as __version__
from frit._order import *
from frit._program import Profile as Profile
from frit._program import Program as Program
from frit._program import TensorInfo as TensorInfo
from frit._program import export as export
from frit._program import load as load
from frit._program_tracer import *
from frit._settings import *
from frit._statistics import *
from frit._tensor import Tensor as Tensor

__array_api_version__ = "2025.12"
e, inf, nan, pi = _math.e, _math.inf, _math.nan, _math.pi
newaxis = None

# Pickles and tracebacks are to name no private module.
for _public in [x for name, x in globals().items() if callable(x) and not name.startswith("_")]:
    _public.__module__ = __name__
