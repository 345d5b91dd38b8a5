"""Convolutions in Winograd's form, against NumPy in float64."""

import re
from ctypes import c_char_p, c_int, c_void_p

import c_api
import numpy as np
import pytest
from command import call
from library import bind
from numpy.lib.stride_tricks import sliding_window_view
from onnx_models import Model

BOUNDS = {2: 1e-6, 4: 4e-6}  # on the error by norm, for each size of tile, as in docs/numerics.md


def convolved(x, w, pads):
    top, left, bottom, right = pads
    x = np.pad(x.astype(float), [(0, 0), (0, 0), (top, bottom), (left, right)])
    windows = sliding_window_view(x, (3, 3), (2, 3))
    return np.einsum("nchwij,kcij->nkhw", windows, w.astype(float), optimize=True)


def error(got, wanted):
    assert got.shape == wanted.shape
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


def convolution(shape, filters, pads):
    m = Model()
    w = m.normal(filters, shape[1], 3, 3)
    m.case("Conv", m.input(*shape), w, pads=pads)
    return m, w


def tile_of(folder, *options):
    """The outputs along a side of a tile, by the matrix that makes them; None if it is direct."""
    text = call("show", folder / "model.onnx", "--stage=simplified", *options).stdout
    found = re.search(r"literal f32\[(2,4|4,6)\]", text)
    return found and int(found[1][0])


@pytest.mark.parametrize(
    "tile, shape, filters, pads",
    [
        (4, (1, 64, 32, 32), 64, [1, 1, 1, 1]),
        (4, (3, 37, 23, 29), 41, [0, 0, 0, 0]),
        (4, (2, 48, 21, 18), 40, [2, 0, 1, 3]),
        (2, (2, 256, 7, 7), 256, [1, 1, 1, 1]),
        (2, (3, 251, 6, 8), 241, [0, 1, 2, 0]),
    ],
)
def test_fixed_extents(tmp_path, tile, shape, filters, pads):
    m, w = convolution(shape, filters, pads)
    program = m.load(tmp_path, "cpu")
    assert tile_of(tmp_path) == tile
    x = m.normal(*shape)
    for image in x, np.maximum(x, 0), x + 100:
        (y,) = program.run({"x0": image}).values()
        assert error(y, convolved(image, w, pads)) < BOUNDS[tile]


@pytest.fixture(scope="module")
def symbolic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("symbolic")
    m, w = convolution(("n", 32, "h", "w"), 32, [1, 1, 1, 1])
    program = m.load(folder, "cpu")
    assert tile_of(folder) == 4
    return m, w, lambda x: next(iter(program.run({"x0": x}).values()))


@pytest.mark.parametrize("n, height, width", [(1, 1, 1), (2, 1, 9), (1, 4, 4), (3, 13, 6)])
def test_symbolic_extents(symbolic, n, height, width):
    m, w, run = symbolic
    x = m.normal(n, 32, height, width)
    assert error(run(x), convolved(x, w, [1, 1, 1, 1])) < BOUNDS[4]


@pytest.mark.parametrize("shape", [(0, 32, 5, 5), (1, 32, 0, 5), (1, 32, 5, 0)])
def test_empty_images(symbolic, shape):
    m, _, run = symbolic
    assert run(m.normal(*shape)).shape == shape


@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_what_is_not_finite_spoils_only_the_tiles_that_read_it(symbolic, special):
    m, _, run = symbolic
    x = m.normal(2, 32, 12, 12)
    wanted = run(x)
    x[0, 3, 5, 7] = special  # which the second row of tiles reads, in its second and third
    got = run(x)
    assert not np.isfinite(got[0, :, 4:7, 6:9]).any()
    got[0, :, 4:8, 4:12] = wanted[0, :, 4:8, 4:12]
    np.testing.assert_array_equal(got, wanted)


def test_what_turns_it_off(tmp_path):
    m, _ = convolution((1, 64, 32, 32), 64, [1, 1, 1, 1])
    m.load(tmp_path)
    assert tile_of(tmp_path) == 4
    assert tile_of(tmp_path, "--strict") is None
    assert tile_of(tmp_path, "--disable=winograd") is None


@pytest.mark.parametrize(
    "channels, attributes",
    [(64, dict(strides=[2, 1])), (64, dict(dilations=[1, 2])), (32, dict(group=2))],
)
def test_other_convolutions_stay_direct(tmp_path, channels, attributes):
    m = Model()
    m.case("Conv", m.input(1, 64, 32, 32), m.normal(64, channels, 3, 3), **attributes)
    m.load(tmp_path)
    assert tile_of(tmp_path) is None


def test_replaceable_filters_stay_direct(tmp_path):
    """Small whole numbers are convolved exactly by the direct form, and not by the other."""
    m = Model()
    x, w = (np.round(m.normal(*shape)) for shape in [(1, 64, 32, 32), (64, 64, 3, 3)])
    name = m.constant(w)
    m.case("Conv", m.given(x), name)
    wanted = convolved(x, w, [0, 0, 0, 0])
    (frozen,) = m.load(tmp_path, "cpu").run(m.feeds()).values()
    assert not np.array_equal(frozen, wanted)

    graph = c_api.graph_load(bytes(tmp_path / "model.onnx"))
    thaw = bind("frit_weights_make_replaceable", c_int, c_void_p, c_char_p)
    assert thaw(c_api.graph_weights(graph), name.encode()) == 0
    program = c_api.compile_graph(graph, None)
    context = c_api.context_new(program)
    assert c_api.set_input(context, b"x0", c_api.F32, 4, x.ctypes.shape, None, x.ctypes.data) == 0
    assert c_api.run(context) == 0
    got = np.ctypeslib.as_array(c_api.output_data(context, 0), wanted.shape)
    np.testing.assert_array_equal(got, wanted)
    c_api.context_free(context)
    c_api.program_free(program)
    c_api.graph_free(graph)
