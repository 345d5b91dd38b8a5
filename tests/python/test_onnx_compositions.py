"""The less common ONNX operators, on attributes and shapes that ONNX's own cases leave out."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import Model, assert_same, ints, on_each_device

BATCHES = [{"n": 2}, {"n": 1}]


@on_each_device
def test_pools_and_their_ways_back(tmp_path, device):
    m = Model(21)
    x, ties = m.input("n", 2, "h", 7), m.node("Round", m.input(1, 2, 4, 5, 3))
    fixed = m.input(1, 2, 8, 7)
    sliding = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 2, 1]}
    for p in (1, 2, 3):
        m.case("LpPool", x if p == 2 else fixed, p=p, ceil_mode=p % 2, dilations=[1, p], **sliding)
        m.case("GlobalLpPool", x, p=p)
    for order in (0, 1):
        m.case("MaxPool", fixed, storage_order=order, dilations=[1, 2], results=2, **sliding)
        m.case("MaxPool", ties, storage_order=order, kernel_shape=[2, 3, 2], results=2)
    halving = {"kernel_shape": [2, 2], "strides": [2, 2]}
    pooled = m.node("MaxPool", x, results=2, **halving)
    m.case("MaxUnpool", *pooled, m.node("Shape", x), **halving)
    columns = m.input("n", 12, 12)
    m.case("Col2Im", columns, ints(6, 7), ints(3, 2), strides=[2, 3], pads=[1, 0, 2, 1])
    m.compare(tmp_path, device, [{"n": 2, "h": 6}, {"n": 1, "h": 9}], atol=2e-6)


@on_each_device
def test_regions(tmp_path, device):
    m = Model(16)
    x = m.input(2, 3, "h", 9)
    boxes = [[0, 0, 17, 13], [3.2, 1.5, 4.1, 9.7], [-9, -6, 5, 40], [8, 8, 8, 8], [30, 30, 40, 41]]
    images = ints(1, 0, 1, 0, 1)
    for mode, ratio, origin in [
        ("avg", 0, "half_pixel"),
        ("avg", 2, "output_half_pixel"),
        ("max", 0, "output_half_pixel"),
        ("max", 1, "half_pixel"),
    ]:
        m.case(
            "RoiAlign", x, m.given(boxes), images, mode=mode, sampling_ratio=ratio,
            coordinate_transformation_mode=origin, output_height=3, output_width=2,
            spatial_scale=0.5,
        )  # fmt: skip
    listed = m.given(np.column_stack([images, boxes]))
    m.case("MaxRoiPool", x, listed, pooled_shape=[3, 2], spatial_scale=0.5)
    m.compare(tmp_path, device, [{"h": 7}, {"h": 1}], atol=1e-5)


@on_each_device
def test_grids(tmp_path, device):
    m = Model(22)
    m.case(
        "DeformConv", m.input("n", 6, 5, 6), m.normal(4, 3, 2, 3), m.input("n", 36, 3, 3),
        m.normal(4), m.input("n", 18, 3, 3), group=2, offset_group=3, strides=[2, 1],
        pads=[1, 0, 0, 1], dilations=[1, 2],
    )  # fmt: skip
    m.case("Col2Im", m.input("n", 12, 12), ints(3, 6, 5), ints(2, 1, 3), dilations=[1, 1, 2])
    for aligned, size in [(0, (1, 4)), (1, (3, 2, 5))]:
        theta = m.input("n", len(size), len(size) + 1)
        m.case("AffineGrid", theta, m.list(m.extent(theta, 0), 3, *size), align_corners=aligned)
    m.compare_with_reference(tmp_path, device, BATCHES, atol=1e-5)


@on_each_device
def test_patterns_and_norms(tmp_path, device):
    m = Model(22)
    x = m.input("n", 18, 3, "w")
    m.case("SpaceToDepth", x, blocksize=3)
    for mode in ("DCR", "CRD"):
        m.case("DepthToSpace", x, blocksize=3, mode=mode)
    m.case("CenterCropPad", x, ints(4, 6, 13), axes=[-1, 2, 1])
    m.case("EyeLike", m.input("n", "w"), k=-1, dtype=TensorProto.INT32)
    m.case("OneHot", m.given([[-4, 3], [4, -5]], np.int64), np.int64(4), np.float32([7, 9]), axis=1)
    m.case("Hardmax", m.node("Round", x), axis=1)
    m.case("Shrink", m.input("w", dtype=np.int32), bias=2.0, lambd=6.5)
    m.case("LRN", x, size=5, alpha=0.3, beta=0.6, bias=2.0)
    m.case("MeanVarianceNormalization", x, axes=[1, -1])
    for p in (1, 2):
        m.case("LpNormalization", m.node("Relu", x), p=p, axis=2)
    m.case("ReverseSequence", m.input(4, 3, "w"), m.given([4, 1, 3], np.int64))
    m.compare(tmp_path, device, [{"n": 2, "w": 3}, {"n": 1, "w": 9}], atol=1e-5)


@on_each_device
def test_counts_of_grams(tmp_path, device):
    m = Model(17)
    pool = {
        "pool_int64s": [0, 2, 1, 1, 2, 0, 0, 1, 2],
        "ngram_counts": [0, 2, 6],
        "ngram_indexes": [3, 0, 4, 1, 2],
        "weights": [1.0, 2.0, 3.0, 4.0, 5.0],
    }
    tokens = m.node("Mod", m.input(2, "n", dtype=np.int32), np.int32(3))
    for mode, shortest, skips in [("TF", 1, 0), ("IDF", 2, 1), ("TFIDF", 1, 20)]:
        lengths = {"min_gram_length": shortest, "max_gram_length": 3, "max_skip_count": skips}
        m.case("TfIdfVectorizer", tokens, mode=mode, **lengths, **pool)
    m.compare(tmp_path, device, [{"n": 2}, {"n": 30}])


def test_integers_where_floats_are_usual(tmp_path):
    m = Model(12)
    x = m.given([[3, 4], [50_000, 120_000]], np.int32)
    for op in ("ReduceL2", "ReduceLogSum", "ReduceLogSumExp"):
        m.case(op, x, axes=[1], keepdims=0)
    m.case("Erf", x)
    got = m.load(tmp_path).run(m.feeds()).values()
    assert [y.tolist() for y in got] == [[5, 130_000], [1, 12], [4, 120_000], [[0, 0], [1, 1]]]


def test_older_versions(tmp_path):
    m = Model(10)
    x = m.input(2, 3, 4, 4)
    m.case("Hardmax", x, axis=2)
    m.case("Scatter", m.input(2, 3), ints(2, 0).reshape(2, 1), m.input(2, 1), axis=1)
    m.case("RoiAlign", x, np.float32([[0.5, 1, 3, 2]]), ints(1), output_height=2)
    m.case("LpPool", x, kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_LOWER")
    m.compare(tmp_path, "reference")


@on_each_device
def test_losses(tmp_path, device):
    m = Model(22)
    scores, classes = m.input(2, "c", 3), m.given([[0, -100, 2], [1, 1, -100]], np.int64)
    for reduction, weights in itertools.product(["none", "sum", "mean"], [[], [m.input("c")]]):
        options = {"reduction": reduction, "ignore_index": -100}
        m.case("NegativeLogLikelihoodLoss", scores, classes, *weights, **options)
        m.case("SoftmaxCrossEntropyLoss", scores, classes, *weights, results=2, **options)
    m.compare_with_reference(tmp_path, device, [{"c": 3}, {"c": 40}], atol=1e-5)


@on_each_device
def test_caches_means_and_packing(tmp_path, device):
    m = Model(29)
    cache, starts = m.input(2, 3, 5, "n"), m.given([3, 0], np.int64)
    m.case("TensorScatter", cache, m.input(2, 3, 2, "n"), starts)
    m.case("TensorScatter", cache, m.input(2, 2, 5, "n"), starts, axis=1, mode="circular")
    rows = ints(0, 2, 0, -3).reshape(4, 1)
    for dtype in (np.float32, np.int8):
        data, updates = m.input(3, "n", dtype=dtype), m.input(4, "n", dtype=dtype)
        m.case("ScatterND", data, rows, updates, reduction="mean")
    for scheme, word in [
        ({"bits": 2}, TensorProto.UINT32),
        ({"bits": 7}, TensorProto.UINT32),
        ({"radix": 3, "group_size": 39}, TensorProto.UINT8),
        ({"radix": 5, "group_size": 3}, TensorProto.UINT8),
    ]:
        radix = scheme.get("radix") or 2 ** scheme["bits"]
        codes = m.given(m.random.integers(radix, size=(83, 2)), np.uint8)
        words = m.case("Pack", codes, axis=0, output_type=word, **scheme)
        m.case("Unpack", words, np.int64(83), axis=0, **scheme)
    m.compare_with_reference(tmp_path, device, BATCHES)


@on_each_device
def test_experts(tmp_path, device):
    m = Model(29)
    w, bias = m.normal(5, 7, 9), m.normal(5, 9)
    x, indices = m.input("n", 7), m.input("n", 2, dtype=np.int32)
    m.case("GroupedMatMul", x, w, indices, bias)
    m.case("GroupedMatMul", x, w.transpose(0, 2, 1), indices, transB=1)
    program = m.load(tmp_path, device)
    for n, groups in [(0, 5), (1, 5), (37, 5), (37, 1), (1100, 4)]:
        feeds = m.feeds(n=n) | {indices: m.random.integers(groups, size=(n, 2), dtype=np.int32)}
        wanted = np.einsum("mk,mskn->msn", feeds[x], w[feeds[indices]])
        biased, plain = program.run(feeds).values()
        assert_same(plain, wanted, f"{n} rows", atol=1e-5)
        assert_same(biased, wanted + bias[feeds[indices]], f"{n} rows", atol=1e-5)
    with pytest.raises(IndexError, match="GroupedMatMul"):
        program.run(m.feeds(n=1) | {indices: np.int32([[0, 5]])})


@on_each_device
def test_running_log_sums_at_any_scale(tmp_path, device):
    m = Model(29)
    name = m.case("LogCumSumExp", m.input("n", 4))
    program = m.load(tmp_path, device)
    for n in (0, 1, 9, 700):
        x = m.normal(n, 4) * np.float32([1, 3000, 1, 1])
        x[: n // 2, 2], x[n // 2 :, 3], x[-1:, 3] = -np.inf, np.inf, np.nan
        with np.errstate(invalid="ignore"):
            wanted = np.logaddexp.accumulate(x.astype(float)).astype(np.float32)
        assert_same(program.run({"x0": x})[name], wanted, f"{n} terms", rtol=1e-6, atol=1e-6)


@on_each_device
def test_determinants(tmp_path, device):
    m = Model()
    m.case("Det", m.input("n", 5, 5))
    m.case("Det", m.input("n", "n", dtype=np.float64))
    m.case("Det", m.input(2, 0, 0))
    exchanged, singular = np.eye(3)[[2, 1, 0]], [[0, 1, 2], [0, 3, 4], [0, 5, 7]]
    m.case("Det", m.given([exchanged, singular, np.diag([1e30, 1e30, 1e-30])]))
    feeds = m.feeds(n=7)
    for x, got in zip(feeds.values(), m.load(tmp_path, device).run(feeds).values(), strict=True):
        wanted = np.linalg.det(x.astype(float)).astype(x.dtype)
        assert_same(got, wanted, str(x.shape), rtol=200 * np.finfo(x.dtype).eps)


# ---- Signals ----


def as_complex(parts):
    return parts[..., 0] + 1j * parts[..., 1] if parts.shape[-1] == 2 else parts[..., 0]


def assert_close_spectra(got, wanted, label):
    """A transform's errors are relative to its largest elements."""
    assert as_complex(got).shape == wanted.shape, label
    error = np.abs(as_complex(got) - wanted).max() / np.abs(wanted).max()
    assert error < 8 * np.finfo(got.dtype).eps, label


@on_each_device
def test_transforms_of_fixed_lengths(tmp_path, device):
    m, wanted = Model(20), {}
    for length, stated, parts, inverse, one_sided, dtype in [
        (400, None, 1, 0, 1, np.float32),
        (2**16, None, 2, 0, 0, np.float32),
        (1031, None, 2, 1, 0, np.float64),  # a prime
        (2 * 67, 3 * 67, 1, 0, 0, np.float32),
        (90, 75, 2, 1, 1, np.float32),
        (6, None, 2, 1, 1, np.float64),
        (1, None, 1, 0, 1, np.float32),
    ]:
        x = m.normal(length, 1 if length > 2000 else 3, parts, dtype=dtype)
        name = m.case(
            "DFT", m.given(x, dtype), np.int64(stated) if stated else "", np.int64(0),
            inverse=inverse, onesided=one_sided,
        )  # fmt: skip
        transform = getattr(np.fft, f"{'i' * inverse}{'r' * one_sided}fft")
        wanted[name] = transform(as_complex(x.astype(float)), stated, axis=0)
    for name, got in m.load(tmp_path, device).run(m.feeds()).items():
        assert_close_spectra(got, wanted[name], name)


@on_each_device
def test_transforms_of_symbolic_lengths(tmp_path, device):
    m = Model(20)
    x = m.input(2, "n", 1)
    m.case("DFT", x, onesided=1)
    m.case("STFT", m.input(2, "t", 1), np.int64(160), m.node("HannWindow", np.int64(400)))
    program = m.load(tmp_path, device)
    for n, t in [(1, 400), (32, 559), (33, 560), (1000, 2000)]:
        feeds = m.feeds(n=n, t=t)
        whole, framed = program.run(feeds).values()
        assert_close_spectra(whole, np.fft.rfft(feeds[x][..., 0].astype(float)), n)
        frames = np.lib.stride_tricks.sliding_window_view(feeds["x1"][..., 0], 400, 1)[:, ::160]
        assert_close_spectra(framed, np.fft.rfft(frames * np.hanning(401)[:-1]), t)


def test_windows_and_mel_bands(tmp_path):
    m = Model(17)
    for kind, periodic in itertools.product(["Hann", "Hamming", "Blackman"], [0, 1]):
        m.case(f"{kind}Window", np.int32(33), periodic=periodic, output_datatype=11)
    for bands, length in [(80, 400), (12, 2048)]:
        m.case("MelWeightMatrix", *ints(bands, length, 16000), *np.float32([20, 7600]))
    m.compare(tmp_path, "reference")


def test_a_short_time_transform_as_pytorch_exports_it(tmp_path):
    m = Model(17)
    m.case("STFT", m.input(2, "t"), np.int64(3), m.normal(8), np.int64(8))
    m.compare(tmp_path, "reference", [{"t": 8}, {"t": 21}], atol=1e-5)
