"""Resize against ONNX Runtime, at symbolic extents and in what the node cases leave out."""

import itertools

import numpy as np
import pytest
from command import call
from onnx_models import Model, ints, on_each_device

MAPPINGS = [
    "half_pixel",
    "pytorch_half_pixel",
    "half_pixel_symmetric",
    "align_corners",
    "asymmetric",
]
CROP = "tf_crop_and_resize"
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
SIZES = [dict(h=5, w=8), dict(h=2, w=3), dict(h=1, w=2)]


def scales(*items):
    return np.array(items, np.float32)


def test_nearest_in_every_way(tmp_path):
    m = Model()
    x = m.input(1, 2, "h", "w")
    for mapping, rounding in itertools.product(MAPPINGS, ROUNDINGS):
        how = dict(coordinate_transformation_mode=mapping, nearest_mode=rounding)
        m.case("Resize", x, "", scales(1, 1, 3, 4), **how)
        m.case("Resize", x, "", scales(1, 1, 2, 0.5), **how)
    m.compare(tmp_path, "reference", SIZES)


@on_each_device
def test_symbolic_extents(tmp_path, device):
    m = Model()
    x = m.input(1, 2, "h", "w")
    turned = m.list(1, 2, m.node("Add", m.extent(x, 3), ints(1)), m.extent(x, 2))
    for mode, mapping in zip(itertools.cycle(["linear", "cubic"]), MAPPINGS):
        how = dict(mode=mode, coordinate_transformation_mode=mapping)
        m.case("Resize", x, "", scales(1, 1, 2, 1.5), **how)
    m.case("Resize", x, "", "", turned, mode="linear")
    m.case("Resize", m.input(1, 2, "h", "w", dtype=np.int32), "", scales(1, 1, 2, 1.5))
    m.compare(tmp_path, device, SIZES, atol=1e-5)


@on_each_device
def test_scales_sizes_and_regions_as_data(tmp_path, device):
    m = Model()
    x = m.input(1, 2, "h", "w")
    given = m.varied("scales", 4, dtype=np.float32)
    sizes, region = m.varied("sizes", 2), m.varied("region", 4, dtype=np.float32)
    floors = dict(coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    m.case("Resize", x, "", given, **floors)
    m.case("Resize", x, "", given, mode="linear")
    how = dict(mode="linear", axes=[2, 3])
    m.case("Resize", x, "", "", sizes, antialias=1, **how)
    m.case("Resize", x, "", "", sizes, keep_aspect_ratio_policy="not_smaller", **how)
    crops = dict(coordinate_transformation_mode=CROP, extrapolation_value=9.0)
    m.case("Resize", x, region, "", sizes, **crops, **how)
    runs = [
        dict(h=5, w=11, scales=[1, 1, 2, 0.6], sizes=[3, 4], region=[0.25, 0.5, 0.75, 1.3]),
        dict(h=10, w=3, scales=[1, 1, 0.7, 1], sizes=[12, 1], region=[-0.5, 0, 1, 0.5]),
    ]
    m.compare(tmp_path, device, runs, atol=1e-5)


def test_a_nan_stays_in_its_own_sample(tmp_path):
    m = Model()
    x = m.given([[1, 3], [np.nan, 0]])
    m.case("Resize", x, "", m.given([1, 2]), mode="linear")
    (got,) = m.load(tmp_path).run(m.feeds()).values()
    np.testing.assert_array_equal(got[0], [1, 1.5, 2.5, 3])


@pytest.mark.parametrize(("op", "opset"), [("Upsample", 7), ("Upsample", 9), ("Resize", 10)])
def test_the_oldest_operators(tmp_path, op, opset):
    m = Model(opset)
    x = m.input(1, 2, "h", "w")
    for mode, factor in itertools.product(["nearest", "linear"], [1.5, 3, 0.6][: 2 + opset // 10]):
        if opset == 7:
            m.case(op, x, mode=mode, scales=[1.0, 1.0, 2.0, float(factor)])
        else:
            m.case(op, x, scales(1, 1, 2, factor), mode=mode)
            m.case(op, x, m.given([1, 1, 2, factor]), mode=mode)
    m.compare(tmp_path, "reference", SIZES)


def test_a_scale_is_the_fraction_that_was_meant(tmp_path):
    m = Model()
    m.case("Resize", m.input("n"), "", scales(0.7))  # whose float32 is a little less
    m.compare(tmp_path, "reference", [dict(n=10)])


@on_each_device
def test_integers_are_rounded_and_clamped(tmp_path, device):
    m = Model(19)
    pixels = [[0, 255, 3, 250, 0, 17, 101]]
    for dtype, mode in [(np.uint8, "linear"), (np.uint8, "cubic"), (np.int32, "cubic")]:
        m.case("Resize", m.given(pixels, dtype), "", "", ints(1, 11), mode=mode)
    m.compare_with_reference(tmp_path, device)


def test_repeats_are_views(tmp_path):
    m = Model()
    m.case("Resize", m.input(1, 2, "h", "w"), "", scales(1, 1, 2, 3))
    m.load(tmp_path)
    assert "take" not in call("show", tmp_path / "model.onnx").stdout


@pytest.mark.parametrize(
    "inputs, attributes, reason",
    [
        ([scales(1, 0)], {}, "the scale 0 is not between"),
        ([scales(1, np.nan)], {}, "the scale -?nan is not between"),
        ([scales(2)], {}, "it has 1 scales for 2 axes"),
        ([scales(1, 2), ints(2, 4)], {}, "either scales or sizes"),
        ([], {}, "either scales or sizes"),
        (["", ints(2, -1)], {}, "negative"),
        ([scales(1, 2)], dict(coordinate_transformation_mode=CROP), "input 1 is missing"),
    ],
)
def test_refusals(tmp_path, inputs, attributes, reason):
    m = Model()
    m.case("Resize", m.input(2, "n"), "", *inputs, **attributes)
    with pytest.raises((ValueError, NotImplementedError), match=reason):
        m.load(tmp_path)
