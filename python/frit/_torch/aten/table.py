"""The table of rules, and PyTorch's decompositions of the ops that have none.

A rule takes the builder, and then every argument of the op's schema in order, defaults filled in.
It returns a term, or one for each result. Its caller converts each to the result's dtype, and adds
or removes axes of extent 1, so no rule minds `dtype` or `keepdim`.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias, TypeVar

import torch

Op: TypeAlias = torch._ops.OpOverload
Rule: TypeAlias = Callable[..., Any]
AnyRule = TypeVar("AnyRule", bound=Rule)

_RULES: dict[str, Rule] = {}

# Beside those that lead to PyTorch's core set.
_DECOMPOSED = """
    _batch_norm_no_update _batch_norm_with_update_functional _native_batch_norm_legit
    _native_batch_norm_legit_functional _upsample_nearest_exact1d _upsample_nearest_exact2d
    _upsample_nearest_exact3d as_strided_copy batch_norm_backward dist elu hardtanh leaky_relu
    linalg_vector_norm narrow_copy native_batch_norm native_group_norm
    rrelu_with_noise_backward special_ndtr tril_indices triu_indices upsample_bicubic2d
    upsample_bilinear2d upsample_nearest1d upsample_nearest2d upsample_nearest3d
    upsample_trilinear3d xlogy
"""


def rule(names: str) -> Callable[[AnyRule], AnyRule]:
    """Enters a rule for ops such as "max.dim", or "max" for the overloads that have no other."""

    def enter(function: AnyRule) -> AnyRule:
        _RULES.update(dict.fromkeys(names.split(), function))
        return function

    return enter


def rules(table: dict[str, Any]) -> None:
    for names, function in table.items():
        rule(names)(function)


@cache
def find_rule(op: Op) -> Rule | None:
    if any(argument.is_out for argument in op._schema.arguments):
        return None
    name = str(op).removeprefix("aten.")
    return _RULES.get(name) or _RULES.get(name.rpartition(".")[0])


@cache
def decompositions() -> dict[Op, Callable[..., Any]]:
    from torch._decomp import _core_aten_decompositions_post_autograd, get_decompositions

    more = get_decompositions([getattr(torch.ops.aten, name) for name in _DECOMPOSED.split()])
    known = _core_aten_decompositions_post_autograd() | more
    return {op: function for op, function in known.items() if not find_rule(op)}
