"""The meaning of ATen's ops in frit's catalogue.

An op is native if it has a rule here, or if one of PyTorch's decompositions turns it into ops that
have. A rule raises NotImplementedError, or frit a ValueError, for arguments that it cannot take.
"""

from frit._torch.aten import (  # noqa: F401 (each adds its rules to the table)
    creation,
    indexing,
    layers,
    pointwise,
    reductions,
    transformer,
    views,
    windows,
)
