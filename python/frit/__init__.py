"""frit, an embeddable tensor compiler.

program = frit.load("model.onnx")
outputs = program.run({"x": array})
"""

from frit._native import __version__
from frit._program import Program, TensorInfo, export, load

__all__ = ["Program", "TensorInfo", "__version__", "export", "load"]
