"""ONNX's random operators, against their distributions; and the operators with a training mode."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import Model, on_each_device
from scipy import special, stats

COUNT = 4000


@on_each_device
def test_distributions(tmp_path, device):
    m = Model()
    like, logits = m.input("n", dtype=np.float16), np.float32([[0, 1, -np.inf, 2], [90, 90, 0, 0]])
    continuous = {
        m.case("RandomNormal", shape=[COUNT], mean=3.0, scale=0.5, seed=1.0): stats.norm(3, 0.5),
        m.case("RandomNormalLike", like, dtype=TensorProto.FLOAT, seed=2.0): stats.norm(),
        m.case("RandomUniform", shape=[COUNT], dtype=11, low=-2.0, seed=3.0): stats.uniform(-2, 3),
        m.case("RandomUniformLike", like, seed=4.0): stats.uniform(),
    }
    truths = m.case("Bernoulli", np.full(COUNT, 0.2, np.float16), dtype=1, seed=5.0)
    classes = m.case("Multinomial", logits, sample_size=COUNT, seed=6.0)
    got = m.load(tmp_path, device).run(m.feeds(n=COUNT))
    assert [y.dtype.str[1:] for y in got.values()] == ["f4", "f4", "f8", "f2", "f4", "i4"]
    for name, distribution in continuous.items():
        assert stats.kstest(got[name].astype(float), distribution.cdf).pvalue > 1e-3, name
    assert stats.binomtest(int(got[truths].sum()), COUNT, 0.2).pvalue > 1e-3
    shares = [np.bincount(row, minlength=4) / COUNT for row in got[classes]]
    np.testing.assert_allclose(shares, special.softmax(logits, axis=1), atol=0.03)


def test_runs_differ_and_a_seed_repeats_them(tmp_path):
    m = Model()
    for seed in (7.0, None, None):
        m.case("RandomUniform", shape=[8], seed=seed)
    runs = [[list(p.run({}).values()) for _ in range(2)] for p in map(m.load, [tmp_path] * 2)]
    draws = np.array(runs)  # by load, run and node
    assert np.array_equal(draws[0, :, 0], draws[1, :, 0])
    assert len(np.unique(draws.reshape(-1, 8), axis=0)) == 10


def test_threads_never_get_the_same_numbers(tmp_path):
    m = Model()
    name = m.case("RandomUniform", shape=[2000], seed=0.0)
    program = m.load(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        draws = list(pool.map(lambda _: program.run({})[name].tobytes(), range(24)))
    assert len(set(draws)) == 24


@on_each_device
def test_dropout_told_at_run_time(tmp_path, device):
    m = Model()
    flag = m.input(dtype=np.bool_)
    m.case("Dropout", m.input(COUNT), np.float32(0.75), flag, results=2, seed=1)
    program, feeds = m.load(tmp_path, device), m.feeds()
    y, kept = program.run(feeds | {flag: np.True_}).values()
    assert np.array_equal(y, feeds["x1"] * kept * 4)
    assert stats.binomtest(int(kept.sum()), COUNT, 0.25).pvalue > 1e-3
    y, kept = program.run(feeds | {flag: np.False_}).values()
    assert np.array_equal(y, feeds["x1"])
    assert kept.all()


@pytest.mark.parametrize(
    ("opset", "shape", "channels", "attributes"),
    [
        (15, ("n", 3, 5), (3,), {"training_mode": 1, "results": 3}),
        (15, ("n",), (1,), {"training_mode": 1, "results": 3}),
        (9, ("n", 3), (3,), {"results": 5}),
        (7, ("n", 3, 5), (3, 5), {"spatial": 0, "results": 5}),
    ],
)
def test_batch_normalization_in_training(tmp_path, opset, shape, channels, attributes):
    m = Model(opset)
    scale, bias, *running = (m.normal(*channels) for _ in range(4))
    m.case("BatchNormalization", m.input(*shape), scale, bias, *running, momentum=0.8, **attributes)
    x = m.feeds(n=6)["x0"]
    got = m.load(tmp_path).run({"x0": x}).values()
    flat = x.reshape(6, scale.size, -1)
    mean, variance = flat.mean((0, 2), keepdims=True), flat.var((0, 2), keepdims=True)
    y = (flat - mean) / np.sqrt(variance + 1e-5) * scale.reshape(-1, 1) + bias.reshape(-1, 1)
    batch = [mean.reshape(channels), variance.reshape(channels)]
    moved = [0.8 * old + 0.2 * new for old, new in zip(running, batch, strict=True)]
    for actual, wanted in zip(got, [y.reshape(x.shape), *moved, *batch], strict=False):
        np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-6, strict=True)


@on_each_device
def test_shapes_and_branches_follow_each_draw(tmp_path, device):
    m = Model()
    drawn = m.case("RandomUniform", shape=[1], high=50.0, seed=1.0)
    zeros = m.case("ConstantOfShape", m.node("Cast", drawn, to=TensorProto.INT64))
    taken = m.case(
        "If",
        m.node("Less", drawn, np.float32(25)),
        then_branch=m.subgraph(lambda inner: [inner.constant(True)]),
        else_branch=m.subgraph(lambda inner: [inner.constant(False)]),
    )
    program = m.load(tmp_path, device)
    runs = [program.run({}) for _ in range(20)]
    assert [len(got[zeros]) for got in runs] == [int(got[drawn][0]) for got in runs]
    assert [got[taken] for got in runs] == [got[drawn][0] < 25 for got in runs]
    assert len({bool(got[taken]) for got in runs}) == 2
