"""A use or more of every op that has a derivative, and the names of those that have none.

Each case is tried with real operands, and with complex ones if the op takes them. The extent `n`
is tried as a symbol and as a constant."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Varied:
    """An operand to differentiate by, whose elements (or real parts) lie between two ends."""

    shape: tuple
    low: float = -2
    high: float = 2
    kind: str = ""  # "f" or "c" to be real or complex, whatever the others are


@dataclass(frozen=True)
class Case:
    op: str
    operands: tuple  # each is Varied, or the text of a literal
    attributes: str = ""
    results: int = 1
    then: str = ""  # an op of one operand, for a result whose extents no input can have

    def __str__(self):
        return f"{self.op} {self.attributes}".strip()


def case(op, *operands, results=1, then="", **attributes):
    words = (f"{name}={value}".replace("'", "") for name, value in attributes.items())
    return Case(op, operands, " ".join(words), results, then)


def free(*shape):
    return Varied(shape)


def real(*shape):
    return Varied(shape, kind="f")


def within(low, high, *shape):
    return Varied(shape or ("n", 3), low, high)


def indices(values):
    return f"i64{list(np.shape(values))} {values}"


X, ROW, CUBE = free("n", 3), free(3), free("n", 3, 4)
POSITIVE, FRACTION = within(0.3, 3), within(-0.9, 0.9)
COMPLEX = Varied(("n", 8), kind="c")
SIGNAL, IMAGE, VOLUME = free("n", 2, 9), free("n", 4, 6, 5), free(1, 2, 4, 3, 4)
STATE, MASK = "u64[2] [7, 0]", "bool[3] [1, 0, 1]"
REPEATED = indices([2, 0, 2, -1, 1])
PAIRS = indices([[0, 2], [1, 1], [0, 2]])
COMBINERS = ["set", "add", "mul", "min", "max"]

# fmt: off
POINTWISE = [
    *(case(op, X) for op in [
        "neg", "abs", "exp", "exp2", "expm1", "sin", "cos", "sinh", "cosh", "tanh", "atan", "asinh",
        "erf", "erfc", "sigmoid", "relu", "gelu", "gelu_tanh", "square", "reciprocal", "sign",
        "floor", "ceil", "round_even", "round_away", "trunc", "real", "conj"]),
    *(case(op, POSITIVE) for op in ["sqrt", "rsqrt", "log", "log2", "log10", "log1p"]),
    *(case(op, FRACTION) for op in ["tan", "asin", "acos", "atanh", "erfinv"]),
    *(case(op, COMPLEX) for op in ["imag", "sqrt", "log", "asin", "acos", "acosh", "atanh"]),
    case("acosh", within(1.2, 4)),
    case("erfcinv", within(0.05, 1.95)),
    case("ndtri", within(0.05, 0.95)),
    *(case(op, x) for op in ["lgamma", "digamma"] for x in [POSITIVE, within(-2.9, -2.1)]),
    case("zeta", within(1.5, 6), within(0.5, 4, 3)),
    case("zeta", "f64[3] [2, 3, 4]", within(-1.8, -1.2)),
    case("frexp", X, results=2),
    *(case(op, X, dtype=to) for op in ["convert", "convert_checked"] for to in ["f64", "c128"]),
    *(case(op, X, ROW) for op in [
        "add", "sub", "mul", "div", "maximum", "minimum", "atan2", "hypot", "logaddexp", "complex",
        "rem_trunc", "rem_floor", "div_floor", "copysign", "nextafter", "ldexp"]),
    case("mul", X, real("n", 1)),
    case("pow", POSITIVE, ROW),
    case("pow", X, "i8[3] [2, 3, -1]"),
    case("where", MASK, X, ROW),
    *(case(op, X, ROW, free("n", 1)) for op in ["fma", "lerp"]),
    case("clamp", free("n", 8), within(-1.5, 0.5, 8), within(-0.5, 1.5, 8)),
]

MOVEMENTS = [
    case("reshape", CUBE, shape=[2, "n", 6]),
    case("reshape_column_major", CUBE, shape=[2, "n", 6]),
    case("transpose", CUBE, axes=[1, 2, 0]),
    case("swap_axes", CUBE, axes=[0, 2]),
    case("broadcast", free("n", 1), shape=["n", 2, 3], axes=[0, 2]),
    case("expand", free("n", 1), shape=[2, 1, 3]),
    case("full", free(), shape=[2, 3]),
    case("squeeze", free("n", 1, 3), axis=1),
    case("unsqueeze", X, axes=[1]),
    case("slice", free("n", 7, 5), shape=["n", 3, 2], starts=[0, 1, 4], steps=[1, 2, -3]),
    case("slice_assign", free("n", 7), ROW, shape=["n", 3], starts=[0, 6], steps=[1, -2]),
    case("split", CUBE, sizes=[1, 0, 3], axis=2, results=3),
    case("unfold", SIGNAL, axes=[2], window=[3]),
    case("unfold", SIGNAL, axes=[2], window=[2], steps=[3]),
    case("unfold", IMAGE, axes=[2, 3], window=[3, 2], steps=[2, 1], dilations=[1, 3]),
    *(case("unfold", SIGNAL, axes=[2], window=[4], steps=[2**40], dilations=[d]) for d in [1, 2]),
    case("unfold", free("n", 20), axes=[1], window=[18]),
    case("unfold", free("n", 4), axes=[0], window=[1], steps=[2]),
    case("unfold", SIGNAL, axes=[2], window=["min(n + 1, 4)"], steps=[2], dilations=[2]),
    case("pad", X, free(), low=[1, -1], high=[0, 2]),
    case("pad", X, free(), low=[0, 2], interior=[1, 2]),
    case("pad_to_match", X, free(1, 5), axis=1),
    case("concat", X, free(2, 3), X),
    case("flip", CUBE, axes=[0, 2]),
    case("tile", X, repeats=[2, 3]),
    case("repeat", X, repeats=[2], axes=[0]),
    *(case(op, CUBE, offset=1) for op in ["diagonal", "embed_diagonal"]),
    *(case(op, CUBE, k=1) for op in ["tril", "triu"]),
    case("clone", X),
    case("item", free(1, 1)),
    case("update_aliases", X, ROW, results=2),
    case("copy", X, X),
    case("dynamic_truncate", free("n", 5), "i64[] 3", axis=1, then="prod"),
    case("compress", X, MASK, axis=1, then="prod"),
]

INDEXING = [
    case("take", CUBE, REPEATED, axis=1),
    *(case("take", X, indices([[5, 0], [-4, 1]]), axis=1, bounds=b) for b in ["clamp", "drop"]),
    *(case("scatter", X, REPEATED, free("n", 5), axis=1, combine=c) for c in COMBINERS),
    case("scatter", X, indices([1, 7, 1]), X, axis=1, bounds="drop"),
    *(case(op, free(3, 4), PAIRS, axis=1) for op in ["gather_elements", "take_along_axis"]),
    *(case("scatter_elements", free(3, 4), PAIRS, free(3, 2), axis=1, combine=c)
      for c in COMBINERS),
    case("index", CUBE, REPEATED, indices([3]), axes=[1, 2]),
    case("index_put", CUBE, free(5, "n"), REPEATED, indices([3]), axes=[1, 2]),
    case("index_put", free(3, 4), free(2, 4), MASK, combine="add"),
    case("gather_windows", free(4, 5), PAIRS, window=[2, 3]),
    case("scatter_windows", free(4, 5), PAIRS, free(3, 2, 3)),
    case("dynamic_slice", free("n", 5), indices([4]), shape=["n", 2], axes=[1], bounds="clamp"),
    case("dynamic_update_slice", free("n", 5), X, indices([1]), axes=[1]),
    case("embedding", free(4, "n"), PAIRS),
    case("embedding_backward", free(3, 2, "n"), PAIRS, shape=[4, "n"], padding_index=1,
         scale_by_frequency="true"),
    case("sort", CUBE, axis=0),
    case("top_k", CUBE, k=2, results=2),
]

SUMS = [
    *(case(op, CUBE, axes=[0, 2]) for op in ["reduce_sum", "reduce_prod", "sum", "prod"]),
    *(case(op, CUBE, axes=[1, 2]) for op in ["reduce_max", "reduce_min", "max", "min", "mean"]),
    *(case("scan", CUBE, axis=0, combine=c) for c in COMBINERS[1:]),
    *(case(op, CUBE, include_initial="true") for op in ["cumulative_sum", "cumulative_prod"]),
    *(case(op, CUBE, axis=1) for op in ["cumulative_max", "cumulative_min"]),
    *(case(op, CUBE, axes=[1, 2], correction=1) for op in ["var", "std"]),
    case("std", CUBE, axis=1, keep_axes="true"),
    case("var_mean", CUBE, axis=1, keep_axes="true", results=2),
    *(case(op, CUBE, axes=axes) for op in ["softmax", "log_softmax"] for axes in [[2], [0, 1]]),
    case("logsumexp", CUBE, axis=1, keep_axes="true"),
    case("cross_entropy", free(5, 3), REPEATED),
    case("cross_entropy", free(3, 2, 2), PAIRS, axis=1, bounds="drop"),
    case("cross_entropy", free(3, 2, 2), PAIRS, axis=1, bounds="clamp"),
    *(case(op, CUBE, free(4), free(3, 1), axes=[1, 2]) for op in ["layer_norm", "rms_norm"]),
    *(case(op, CUBE, axis=1, epsilon=0.5) for op in ["layer_norm", "rms_norm"]),
    case("batch_norm", CUBE, ROW, ROW, ROW, within(0.3, 3, 3)),
    case("dot", CUBE, free(4, 2, "n"), left_batch=[0], right_batch=[2],
         left_sum=[2], right_sum=[0]),
    case("dot", CUBE, free(4, 2, 3), left_sum=[2, 1], right_sum=[0, 2]),
    case("matmul", CUBE, free(2, 1, 4, 5)),
    case("matmul", X, real(3)),
    case("einsum", CUBE, free(4, 2), free(2, 3), equation='"bij,jk,ki->ib"'),
    case("einsum", free(3, 3, 1), free(3, 2), equation='"iij,ij->jj"'),
    case("linear", CUBE, free(5, 4), free(5)),
    case("cross", X, ROW),
]

WINDOWS = [
    case("conv", IMAGE, free(5, 4, 3, 2), free(5), low=[1, 0], high=[1, 3]),
    case("conv", IMAGE, free(6, 2, 2, 2), dilations=[2, 1], low=[-1, 1], groups=2),
    case("conv", IMAGE, free(4, 1, 3, 3), steps=[2, 2], low=[1, 1], high=[1, 1], groups=4),
    case("conv", IMAGE, free(2, 4, 1, 1), steps=[2, 3]),
    case("conv", SIGNAL, free(3, 2, 3), steps=[3], dilations=[2], low=[2]),
    case("conv", VOLUME, free(2, 2, 2, 2, 3), steps=[1, 2, 1], high=[0, 1, 0]),
    case("conv", free(1, 2, "n"), free(2, 2, 3), steps=[2], low=[1], high=[2]),
    case("conv", free(1, 2, "n"), free(2, 2, 3), low=[1], high=[2]),
    case("conv_transpose", IMAGE, free(4, 3, 2, 3), ROW, low=[0, 1], high=[1, 1]),
    case("conv_transpose", IMAGE, free(4, 1, 3, 2), steps=[2, 3], dilations=[1, 2], low=[1, 0],
         output_padding=[1, 2], groups=2),
    case("conv_transpose", SIGNAL, free(2, 3, 2), steps=[2], high=[1], output_padding=[4]),
    *(each for op in ["max_pool", "average_pool"] for each in [
        case(op, IMAGE, window=[2, 2], steps=[2, 2]),
        case(op, IMAGE, window=[3, 3], steps=[2, 2], low=[1, 1], high=[1, 1], round_up="true"),
        case(op, SIGNAL, window=[3], dilations=[2]),
        case(op, free(1, 2, "n"), window=[2], steps=[2], round_up="true")]),
    case("average_pool", VOLUME, window=[2, 2, 3], low=[1, 0, 1], count_padding="true"),
    *(case("grid_sample", free("n", 2, 3, 4), within(-1.4, 1.4, "n", 2, 3, 2),
           mode=mode, bounds=bounds, align_corners=aligned)
      for mode, bounds, aligned in [
          ("nearest", "zeros", 0), ("linear", "zeros", 0), ("linear", "border", 1),
          ("linear", "reflection", 0), ("cubic", "zeros", 1), ("cubic", "reflection", 1)]),
]

DRAWS_AND_SCALES = [
    case("dropout", STATE, free("n", 8), within(0.2, 0.5, 8), results=2),
    case("random_uniform", STATE, within(-2, 0), within(1, 2, 3), shape=["n", 3], dtype="f64",
         results=2),
    case("random_normal", STATE, X, within(0.3, 3, 3), shape=["n", 3], dtype="f64", results=2),
    case("random_bernoulli", STATE, within(0.2, 0.8), dtype="f64", results=2),
    case("dequantize", "i8[2,4] [-128, 3, 0, 9, 127, -1, 5, 2]", free(2, 2), block=[1, 3]),
    case("calibrate", free(2, 5), dtype="i4", block=[1, 3]),
]

CASES = [*POINTWISE, *MOVEMENTS, *INDEXING, *SUMS, *WINDOWS, *DRAWS_AND_SCALES]

# These have no float among their operands, or among their results.
WITHOUT_DERIVATIVE = [
    "input", "weight", "literal", "iota", "extent", "zeros", "ones", "arange",
    "not", "and", "or", "xor", "clz", "popcount", "shift_left", "shift_right", "div_trunc",
    "equal", "not_equal", "less", "less_equal", "greater", "greater_equal",
    "is_nan", "is_inf", "is_finite", "signbit", "argsort", "argmax", "argmin",
    "bitcast", "quantize", "pack_words", "unpack_words",
    "philox", "random_bits", "random_integers", "random_multinomial",
    "check", "write", "sink", "print", "read_extent", "nonzero",
]

# Their derivatives are whatever a rule or a region says, and have tests of their own.
WITH_GIVEN_DERIVATIVE = [
    "composite", "external", "grad", "vjp", "jvp", "stop_gradient", "get_grad", "put_grad",
    "exogenous_like", "branch", "while", "loop",
]
# fmt: on
