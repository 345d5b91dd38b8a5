"""One form of lazy ops at size after size, so that its plan is widened, or else is made anew."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import frit
from frit import ops

pytestmark = pytest.mark.usefixtures("evaluator")

# Sizes that were equal part, and attributes cross 0, 1 and the extents.
SIZES = [(4, 4, 2), (6, 6, 2), (6, 8, 3), (3, 12, 1), (9, 4, 4), (2, 6, 1), (4, 4, 2), (8, 5, 5)]


def windows(x, k):
    return sliding_window_view(x, k, axis=-1)


def blocks(x, k):
    return np.repeat(x[:, ::k], k, axis=1)[:, : x.shape[1]]


CASES = {
    "slice": (lambda x, k: x[1:, k - 1 :], None),
    "backward": (lambda x, k: x[::-1, -k:], None),
    "reshape": (lambda x, k: x.reshape(x.shape[::-1]), None),
    "product": (lambda x, k: x[:, :k] @ x.T[-k:], None),
    "squeeze": (lambda x, k: ops.squeeze(x[:, :k]), lambda x, k: x[:, :k].squeeze()),
    "split": (
        lambda x, k: ops.split(x, sizes=[k, x.shape[1] - k], axis=1)[1],
        lambda x, k: x[:, k:],
    ),
    "tile": (lambda x, k: ops.tile(x, repeats=[k]), lambda x, k: np.tile(x, k)),
    "repeat": (lambda x, k: ops.repeat(x, repeats=[k], axes=[0]), lambda x, k: x.repeat(k, 0)),
    "pad": (
        lambda x, k: ops.pad(x, low=[k, 0], high=[0, 1 - k]),
        lambda x, k: np.pad(x[:, : x.shape[1] + 1 - k], [(k, 0), (0, 0)]),
    ),
    "spread": (
        lambda x, k: ops.pad(x[0], interior=[k]),
        lambda x, k: np.kron(x[0], np.eye(k + 1)[0])[:-k],
    ),
    "unfold": (lambda x, k: ops.unfold(x, axes=[1], window=[k]), windows),
    "max_pool": (
        lambda x, k: ops.max_pool(x[None], window=[k])[0],
        lambda x, k: windows(x, k).max(-1),
    ),
    "average_pool": (
        lambda x, k: ops.average_pool(x[None], window=[k], steps=[2])[0],
        lambda x, k: windows(x, k)[:, ::2].mean(-1),
    ),
    "conv": (
        lambda x, k: ops.conv(x[None], x[None, :, :k])[0, 0],
        lambda x, k: np.einsum("cwk,ck->w", windows(x, k), x[:, :k]),
    ),
    "grouped": (
        lambda x, k: ops.conv(x[None, :2], x[:2, None, :k], groups=2)[0],
        lambda x, k: np.einsum("cwk,ck->cw", windows(x[:2], k), x[:2, :k]),
    ),
    "diagonal": (lambda x, k: ops.diagonal(x, offset=2 - k), lambda x, k: x.diagonal(2 - k)),
    "embed": (lambda x, k: ops.embed_diagonal(x[0], offset=k), lambda x, k: np.diag(x[0], k)),
    "tril": (lambda x, k: ops.tril(x, k=2 - k), lambda x, k: np.tril(x, 2 - k)),
    # No size is this large, and no extent has this many terms.
    "far": (lambda x, k: ops.triu(x, k=-k << 50), lambda x, k: x),
    "many": (
        lambda x, k: np.concatenate(
            [x[0], *(np.full(k + 2 * n, n, x.dtype) for n in range(1, 300))]
        ),
        None,
    ),
    "top_k": (lambda x, k: ops.top_k(x, k=k)[0], lambda x, k: -np.sort(-x)[:, :k]),
    "arange": (
        lambda x, k: ops.arange(start=k, stop=x.size, step=3),
        lambda x, k: np.arange(k, x.size, 3),
    ),
    "var": (lambda x, k: ops.var(x, axes=[1], correction=1), lambda x, k: x.var(1, ddof=1)),
    "bitcast": (lambda x, k: ops.bitcast(x, dtype=np.int16), lambda x, k: x.view(np.int16)),
    "einsum": (
        lambda x, k: ops.einsum(x, x[:, :k], x[:1], equation="ij,ik,il->jkl"),
        lambda x, k: np.einsum("ij,ik,il->jkl", x, x[:, :k], x[:1]),
    ),
    "dequantize": (
        lambda x, k: ops.dequantize(x.astype("int8"), x[:, ::k], block=[1, k]),
        lambda x, k: x * blocks(x, k),
    ),
    "calibrate": (
        lambda x, k: ops.calibrate(x, dtype=np.int8, block=[1, k], symmetric=True)[:, 0] * 127,
        lambda x, k: abs(x[:, :k]).max(1),
    ),
    "words": (
        lambda x, k: ops.unpack_words(ops.pack_words(x.astype("int8")), dtype=np.int8, length=k),
        lambda x, k: x[:, :k],
    ),
    "dynamic_slice": (
        lambda x, k: ops.dynamic_slice(x, frit.asarray([1, 0]), shape=[1, k]),
        lambda x, k: x[1:2, :k],
    ),
    "cross": (
        lambda x, k: ops.cross(x[:, :3], x[:, -3:]),
        lambda x, k: np.cross(x[:, :3], x[:, -3:]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_an_op_is_right_at_each_size(name):
    lazy, meaning = CASES[name]
    rng = np.random.default_rng(0)
    for rows, columns, k in SIZES:
        x = rng.integers(1, 9, (rows, columns)).astype(np.float32)
        wanted = (meaning or lazy)(x, k)
        got = np.asarray(lazy(frit.asarray(x), k))
        assert got.shape == wanted.shape
        np.testing.assert_allclose(got, wanted, rtol=1e-6)


def test_a_plan_whose_symbols_refuse_a_size_is_made_anew():
    """With a symbolic length, the tangent of a running product takes at most 2^32 factors."""

    def total(x):
        return frit.sum(frit.cumulative_prod(x, axis=1)) + 1

    for length in (2, 3, 2**33, 3, 4):
        x = frit.asarray(np.empty((0, length)))
        value, tangent = frit.jvp(total, (x,), (x,))
        assert (float(value), float(tangent)) == (1, 0)
