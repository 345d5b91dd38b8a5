"""frit.grad, frit.jvp and frit.vjp, plainly and under frit.jit, against derivatives by hand."""

import numpy as np
import pytest
from tensor_cases import assert_same

import frit

pytestmark = [pytest.mark.usefixtures("evaluator"), pytest.mark.filterwarnings("error")]
either_way = pytest.mark.parametrize("wrap", [lambda f: f, frit.jit], ids=["plain", "jit"])

X = np.array([0.5, -1.0, 2.0])
W = np.arange(6.0).reshape(2, 3) / 5


@either_way
def test_gradients_of_nests(wrap):
    def loss(parameters, x, gain):
        y = parameters["w"] @ x + parameters["b"][0]
        return frit.sum(y * y) * gain, {"y": y}

    both = wrap(frit.value_and_grad(loss, (0, 1), has_aux=True))
    (value, aux), (slopes, by_x) = both({"w": W, "b": [1.0]}, X, gain=0.5)
    y = W @ X + 1
    assert_same([value, aux["y"], by_x], [y @ y / 2, y, y @ W])
    assert_same([slopes["w"], slopes["b"]], [np.outer(y, X), [y.sum()]])


@either_way
def test_they_nest(wrap):
    third = frit.grad(frit.grad(frit.grad(frit.sin)))
    assert_same(wrap(third)(0.3), -np.cos(0.3))
    closed_over = frit.grad(lambda x: x * frit.grad(lambda y: x * y * y)(x))
    assert_same(wrap(closed_over)(2.0), 24.0)
    slope = frit.grad(lambda x: frit.sum(x**3))
    assert_same(wrap(lambda x, v: frit.jvp(slope, (x,), (v,))[1])(X, W[1]), 6 * X * W[1])
    inner = frit.jit(lambda x: frit.sum(frit.exp(x) * X))
    assert_same(wrap(frit.grad(inner))(X), np.exp(X) * X)


@either_way
def test_both_modes_with_several_outputs(wrap):
    def f(x, y):
        return {"a": x * y, "b": W @ frit.tanh(x), "n": frit.argmax(x)}

    def modes(x, v):
        result, pull = frit.vjp(f, x, 3.0)
        pulled = pull({"a": v, "b": frit.ones(2)})
        return result["b"], pulled, frit.jvp(f, (x, 3.0), (v, 1))[1]

    result, pulled, pushed = wrap(modes)(X, W[0])
    bend = 1 - np.tanh(X) ** 2
    assert_same([result, pulled], [W @ np.tanh(X), (3 * W[0] + W.sum(0) * bend, X @ W[0])])
    assert_same([pushed["a"], pushed["b"]], [3 * W[0] + X, W @ (bend * W[0])])


@either_way
def test_complex_gradients_follow_pytorch(wrap):
    z = np.array([1 + 2j, -3j])
    assert_same(wrap(frit.grad(lambda z: frit.sum(abs(z) ** 2)))(z), 2 * z)


@either_way
def test_indexing_assignment_and_stop_gradient(wrap):
    def f(x):
        x[0] = x[2] * frit.stop_gradient(x[1])
        return frit.sum(x[x < 0] ** 2) + x[[2, 2]].sum()

    x = X.copy()
    assert_same(wrap(frit.grad(f))(x), np.array([0, -2.0, 2 * -2 * -1 + 2]))
    assert_same(x, X)


def test_a_plain_gradient_may_branch_and_loop_on_values():
    def f(x):
        while x < 100:
            x = x * x
        return x

    assert_same([frit.grad(f)(3.0), frit.grad(frit.grad(f))(11.0)], [8 * 3.0**7, 2.0])


def test_a_gradient_that_is_computed_again_still_sees_behind_what_was_read():
    def cube(x):
        square = x * x
        return square * x if square > 0 else x

    def outer(x):
        def inner(y):
            z = y * frit.grad(cube)(x) * y
            return z if z > 0 else -z

        slope = frit.grad(inner)(1.0)  # 6 x^2
        return slope if slope > 10 else 0 * x

    assert_same(frit.value_and_grad(outer)(2.0), (24.0, 24.0))


def test_a_pullback_outlives_reads_and_changes():
    x = X.copy()
    y, pull = frit.vjp(lambda x: frit.exp(x * 2), frit.from_dlpack(x))
    assert_same(y, np.exp(2 * X))
    x[:] = 0
    y += 1
    assert_same([pull(X)[0], pull(W[0])[0]], [2 * np.exp(2 * X) * v for v in (X, W[0])])


@pytest.mark.parametrize("reads", [True, False])
def test_a_training_loop_compiles_a_few_times(reads):
    frit.configure()
    before, w = frit.counters()["compilations"], frit.zeros(3)
    step = frit.value_and_grad(lambda w: frit.sum((w - X) ** 2))
    for i in range(300):
        loss, slope = step(w)
        w = w - slope * (0.1 + i / 3000)
        del slope
        if reads:
            float(loss)
    assert_same(w, X)
    assert frit.counters()["compilations"] - before <= 4


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: frit.grad(lambda x: x)(X), TypeError, r"returned float64\[3\]"),
        (lambda: frit.grad(frit.sum)(np.arange(3)), TypeError, "given int64"),
        (lambda: frit.grad(frit.sum, 1)(X), TypeError, "argnums is 1"),
        (lambda: frit.grad(np.median)(X), frit.TracingError, "numpy.median would cut off"),
        (lambda: frit.grad(lambda x: x * float(x))(1.0), frit.TracingError, "stop_gradient"),
        (lambda: frit.jvp(frit.sin, (X,), ([X],)), TypeError, "nested as"),
        (lambda: frit.vjp(frit.sin, X)[1](X[:2]), ValueError, "shape"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_refused_primals_leave_no_tape_open():
    """Their tracebacks keep the tapes alive, and at most 32 may be open."""
    kept = []
    for _ in range(33):
        with pytest.raises(TypeError, match="was given int64") as caught:
            frit.grad(frit.square)(1)
        kept.append(caught)
    assert float(frit.grad(frit.square, np.int64(0))(3.0)) == 6
