"""Products, and the layers of neural networks."""

from collections.abc import Sequence
from typing import Any

from frit._creation import asarray
from frit._elementwise import conj
from frit._manipulation import axes_of, moveaxis, resolve_axis
from frit._tensor import Axes, Operand, Tensor, as_tuple, op, op_many

__all__ = [
    "average_pool", "batch_norm", "conv", "conv_transpose", "cross_entropy", "dropout", "einsum",
    "embedding", "layer_norm", "linear", "log_softmax", "matmul", "max_pool", "rms_norm", "softmax",
    "tensordot", "vecdot",
]  # fmt: skip

PerAxis = int | Sequence[int]


def matmul(x1: Operand, x2: Operand, /) -> Tensor:
    return op("matmul", x1, x2)


def tensordot(x1: Operand, x2: Operand, /, *, axes: int | Sequence[PerAxis] = 2) -> Tensor:
    x1, x2 = asarray(x1), asarray(x2)
    left, right = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    left_sum = [resolve_axis(axis, x1.ndim) for axis in as_tuple(left)]
    right_sum = [resolve_axis(axis, x2.ndim) for axis in as_tuple(right)]
    return op("dot", x1, x2, left_sum=left_sum, right_sum=right_sum)


def vecdot(x1: Operand, x2: Operand, /, *, axis: int = -1) -> Tensor:
    rows, columns = moveaxis(conj(x1), axis, -1), moveaxis(x2, axis, -1)
    return op("squeeze", rows[..., None, :] @ columns[..., None], axes=(-2, -1))


def einsum(
    equation: str, /, *operands: Operand, path: Sequence[tuple[int, int]] | None = None
) -> Tensor:
    """Sums of products over labelled axes. `path` lists the pairs to contract, in order."""
    pairs = None if path is None else [place for pair in path for place in pair]
    return op("einsum", *operands, equation=equation, path=pairs)


def _given(*operands: Operand | None) -> list[Any]:
    return [x for x in operands if x is not None]


def linear(x: Operand, weight: Operand, /, bias: Operand | None = None) -> Tensor:
    """x[..., in] times the transpose of weight[out, in], plus bias[out]."""
    return op("linear", x, weight, *_given(bias))


def embedding(table: Operand, indices: Operand, /) -> Tensor:
    return op("embedding", table, indices)


def softmax(x: Operand, /, axis: Axes = -1) -> Tensor:
    return op("softmax", x, axes=range(asarray(x).ndim) if axis is None else axes_of(axis))


def log_softmax(x: Operand, /, axis: Axes = -1) -> Tensor:
    return op("log_softmax", x, axes=range(asarray(x).ndim) if axis is None else axes_of(axis))


def cross_entropy(logits: Operand, labels: Operand, /, *, axis: int = -1) -> Tensor:
    """For each label, minus the `log_softmax` of the logits at that index."""
    return op("cross_entropy", logits, labels, axis=axis)


def dropout(state: Operand, x: Operand, /, rate: float) -> tuple[Tensor, ...]:
    """x with elements dropped, and the next state. A state is two int64: a seed and an offset."""
    return op_many("dropout", state, x, rate)


def _norm(name: str, x: Operand, scale: Any, bias: Any, axis: PerAxis, epsilon: float) -> Tensor:
    if scale is None and bias is not None:
        return _norm(name, x, None, None, axis, epsilon) + asarray(bias)
    return op(name, x, *_given(scale, bias), axes=axes_of(axis), epsilon=float(epsilon))


def layer_norm(
    x: Operand,
    /,
    scale: Operand | None = None,
    bias: Operand | None = None,
    *,
    axis: PerAxis = -1,
    epsilon: float = 1e-5,
) -> Tensor:
    return _norm("layer_norm", x, scale, bias, axis, epsilon)


def rms_norm(
    x: Operand, /, scale: Operand | None = None, *, axis: PerAxis = -1, epsilon: float = 1e-5
) -> Tensor:
    return _norm("rms_norm", x, scale, None, axis, epsilon)


def batch_norm(
    x: Operand,
    /,
    scale: Operand,
    bias: Operand,
    mean: Operand,
    variance: Operand,
    *,
    axis: int = 1,
    epsilon: float = 1e-5,
) -> Tensor:
    """Normalizes by given statistics, which are vectors along `axis`."""
    return op("batch_norm", x, scale, bias, mean, variance, axis=axis, epsilon=float(epsilon))


def _windowed(
    name: str, operands: list[Any], groups: int | None = None, **sizes: PerAxis
) -> Tensor:
    """One size stands for the same along every spatial axis."""
    x = asarray(operands[0])
    lists = {key: as_tuple(size) for key, size in sizes.items()}
    lists = {key: size * (x.ndim - 2) if len(size) == 1 else size for key, size in lists.items()}
    lists["low"] = lists["high"] = lists.pop("padding")
    return op(name, x, *operands[1:], groups=groups, **lists)


def conv(
    x: Operand,
    weight: Operand,
    /,
    bias: Operand | None = None,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """Correlates x[n, c, ...] with weight[out, c / groups, ...] over 1 to 3 spatial axes."""
    operands = _given(x, weight, bias)
    return _windowed("conv", operands, groups, steps=stride, padding=padding, dilations=dilation)


def conv_transpose(
    x: Operand,
    weight: Operand,
    /,
    bias: Operand | None = None,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """The transpose of `conv`, with weight[c, out / groups, ...]."""
    sizes = {"steps": stride, "padding": padding, "output_padding": output_padding}
    return _windowed("conv_transpose", _given(x, weight, bias), groups, dilations=dilation, **sizes)


def max_pool(
    x: Operand, /, window: PerAxis, *, stride: PerAxis | None = None, padding: PerAxis = 0
) -> Tensor:
    """The largest of each window of x[n, c, ...]. The stride is by default the window."""
    steps = window if stride is None else stride
    return _windowed("max_pool", [x], window=window, steps=steps, padding=padding)


def average_pool(
    x: Operand, /, window: PerAxis, *, stride: PerAxis | None = None, padding: PerAxis = 0
) -> Tensor:
    """The mean of each window of x[n, c, ...], in which padding does not count."""
    steps = window if stride is None else stride
    return _windowed("average_pool", [x], window=window, steps=steps, padding=padding)
