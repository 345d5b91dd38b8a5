"""Operators that select as many elements as the data decides."""

import numpy as np
from onnx_models import Model, assert_same, ints, on_each_device

RANDOM = np.random.default_rng(7)


@on_each_device
def test_masks(tmp_path, device):
    m = Model()
    x, mask = m.input("n", 3), m.input("n", 3, dtype=np.bool_)
    found = m.case("NonZero", mask)
    m.case("GatherND", x, m.node("Transpose", found))
    m.case("Compress", x, m.input("k", dtype=np.bool_), axis=0)
    m.case("Compress", x, m.input("k", dtype=np.bool_))
    m.compare(tmp_path, device, [dict(n=n, k=k) for n, k in [(5, 5), (1, 9), (40, 7), (3, 0)]])


def as_numpy_finds(x, axis, in_order):
    _, firsts, inverse, counts = np.unique(x, True, True, True, axis)
    order = np.arange(len(firsts)) if in_order else np.argsort(firsts)
    firsts, inverse = firsts[order], np.argsort(order)[inverse.ravel()]
    return np.take(x, firsts, axis), firsts, inverse, counts[order]


@on_each_device
def test_unique(tmp_path, device):
    m = Model()
    x, forms = m.input("a", "b", 2), [(None, 1), (1, 1), (-3, 0)]
    for axis, in_order in forms:
        m.case("Unique", x, results=4, sorted=in_order, **({} if axis is None else {"axis": axis}))
    program = m.load(tmp_path, device)
    for a, b in [(9, 1), (1, 30), (60, 2), (1, 1), (0, 3)]:
        values = RANDOM.integers(-1, 2, (a, b, 2)).astype(np.float32)
        wanted = [each for form in forms for each in as_numpy_finds(values, *form)]
        for (name, got), each in zip(program.run({x: values}).items(), wanted, strict=True):
            assert_same(got, each, f"{name} at {a}, {b}")


def test_nans_are_one_value_and_so_are_zeros(tmp_path):
    m = Model()
    m.case("Unique", m.given([np.nan, -0.0, 1, np.nan, 0]), results=4)
    values, firsts, _, counts = m.load(tmp_path).run(m.feeds()).values()
    assert_same(values, np.float32([0, 1, np.nan]), "values")
    assert_same(np.stack([firsts, counts]), np.stack([ints(1, 2, 0), ints(2, 1, 2)]), "the rest")


@on_each_device
def test_suppression(tmp_path, device):
    m = Model()
    boxes, scores = m.input("images", "n", 4), m.input("images", "classes", "n")
    scores = m.node("Round", m.node("Mul", scores, np.float32(4)))  # so that some are equal
    most, overlap = m.varied("most", 1), m.varied("overlap", 1, dtype=np.float32)
    m.case("NonMaxSuppression", boxes, scores, most, overlap, m.varied("least", dtype=np.float32))
    m.case("NonMaxSuppression", boxes, scores, most, overlap, center_point_box=1)
    names = ["images", "classes", "n", "most", "overlap", "least"]
    runs = [
        (1, 1, 300, [1000], [0.3], -2),
        (2, 3, 40, [5], [0.1], 0),
        (3, 2, 9, [2**63 - 1], [0], 5),
        (1, 2, 1, [1], [1], -99),
        (2, 2, 7, [3], [0.5], 99),
        (1, 1, 7, [0], [0.5], 0),
        (1, 2, 0, [4], [0.5], 0),
    ]
    m.compare(tmp_path, device, [dict(zip(names, run, strict=True)) for run in runs])
