"""Coverage of PyTorch's operators. The full run has every sample of every one, and so measures the
lists below; otherwise it is a fixed slice."""

import pytest
import torch
from eager import FULL, graph_count
from operator_samples import OPERATORS, samples_of, try_as_a_user, try_samples

from frit._torch.aten.table import decompositions, find_rule

# Those with a sample, or a sample's gradient, that does not run wholly in frit.
_LACKING = """
    _segment_reduce.lengths _segment_reduce.offsets _upsample_bilinear2d_aa chalf hash_tensor histc
    histogram histogramdd i0 igamma igammac mode nn.functional.linear_cross_entropy.chunked
    nn.functional.linear_cross_entropy.chunked_none signal.windows.kaiser
"""
_SPECIAL = """
    airy_ai bessel_j0 bessel_j1 bessel_y0 bessel_y1 chebyshev_polynomial_t chebyshev_polynomial_u
    chebyshev_polynomial_v chebyshev_polynomial_w erfcx hermite_polynomial_h hermite_polynomial_he
    i0e i1 i1e laguerre_polynomial_l legendre_polynomial_p log_ndtr modified_bessel_i0
    modified_bessel_i1 modified_bessel_k0 modified_bessel_k1 scaled_modified_bessel_k0
    scaled_modified_bessel_k1 shifted_chebyshev_polynomial_t shifted_chebyshev_polynomial_u
    shifted_chebyshev_polynomial_v shifted_chebyshev_polynomial_w spherical_bessel_j0
"""
_SIZED_BY_DATA = """
    __getitem__ combinations index_fill index_put masked_select repeat_interleave unique
    unique_consecutive
"""
_OVERLAPPING = "empty_strided new_empty_strided"
_UNTRACEABLE = """
    allclose corrcoef cov equal nn.functional.ctc_loss nn.functional.gaussian_nll_loss tensor_split
"""
REFUSED = {
    *f"{_LACKING} {_SIZED_BY_DATA} {_OVERLAPPING} {_UNTRACEABLE}".split(),
    *(f"special.{name}" for name in _SPECIAL.split()),
}
NATIVE = sorted(OPERATORS.keys() - REFUSED)
MOST_SAMPLES = None if FULL else 2


def test_most_operators_are_native():
    assert OPERATORS.keys() >= REFUSED
    assert len(NATIVE) >= 0.85 * len(OPERATORS)


def test_the_core_set_has_rules_or_decompositions():
    lacking = set()
    for name in torch._C._dispatch_get_all_op_names():
        if name.startswith("aten::") and not name.startswith(("aten::sym_", "aten::_local_scalar")):
            packet, _, overload = name.removeprefix("aten::").partition(".")
            op = getattr(getattr(torch.ops.aten, packet), overload or "default")
            reaches_frit = not (op._schema.is_mutable or op._can_decompose())
            if torch.Tag.core in op.tags and reaches_frit:
                lacking |= set() if find_rule(op) or op in decompositions() else {packet}
    assert lacking == {"_fft_c2r", "_fft_r2c"}


@pytest.mark.parametrize("name", NATIVE[:: 1 if FULL else 4])
def test_a_native_operator(name):
    assert not try_samples(name, samples_of(OPERATORS[name], MOST_SAMPLES))


@pytest.mark.parametrize("name", NATIVE if FULL else NATIVE[30::100])
def test_a_native_operator_as_native_code(name):
    assert not try_samples(name, samples_of(OPERATORS[name], 6 if FULL else 2), device="cpu")


@pytest.mark.parametrize("name", sorted(REFUSED)[:: 1 if FULL else 12])
def test_another_operator_is_still_right(name):
    reasons = try_samples(name, samples_of(OPERATORS[name], MOST_SAMPLES))
    assert reasons or not FULL


@pytest.mark.parametrize("name", NATIVE[:: 12 if FULL else 60])
def test_an_operator_as_native_code_through_torch_compile(name):
    (sample,), before = samples_of(OPERATORS[name], 1), graph_count()
    try_as_a_user(name, sample)
    assert graph_count() > before
