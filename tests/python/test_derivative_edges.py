"""Derivatives where differences cannot tell: at ties, bounds, zeros and infinities, to high order,
and where a careless formula loses its digits or its speed. The values are worked by hand, or are
SciPy's and mpmath's."""

import re
from dataclasses import dataclass

import mpmath
import numpy as np
import pytest
from batches import dtype_text, on_each_device
from command import call
from onnx_models import Model
from scipy import special

import frit

INF, NAN = np.inf, np.nan


@dataclass
class Edge:
    """`slopes` are those of the sum of the result's real parts, by the first few operands; `order`
    takes the first one's again."""

    call: str
    operands: list
    slopes: list
    order: int = 1
    dtype: type = np.float64
    tolerance: float = 1e-13


def text_of(prefix, edge):
    lines, feeds = [], {}

    def define(text, output=None):
        lines.append(f"%{prefix}_{len(lines)} = {text}")
        name = lines[-1].split()[0]
        lines.extend([f"output {prefix}_{output} = {name}"] if output else [])
        return name

    def given(x):
        name = define(f"input {dtype_text(x.dtype)}{list(x.shape)}")
        feeds[name[1:]] = x
        return name

    arrays = [x if isinstance(x, np.ndarray) else np.array(x, edge.dtype) for x in edge.operands]
    xs = [given(x) for x in arrays]
    op, _, attributes = edge.call.partition(" ")
    y = define(f"{op} {', '.join(xs)} {attributes}")
    if op == "frexp":
        lines[-1] = lines[-1].replace(" =", f", {y}_exponent =")
    for _ in range(edge.order - 1):
        y = define(f"grad {define(f'sum {y}')}, {xs[0]}")
    loss = define(f"sum {define(f'real {y}')}")
    for i, x in enumerate(arrays[: len(edge.slopes)]):
        define(f"grad {loss}, {xs[i]}", f"grad{i}")
        define(f"jvp {loss}, {xs[i]}, {given(tangent_like(x))}", f"jvp{i}")
    return lines, feeds


def tangent_like(x):
    return np.arange(1, x.size + 1).reshape(x.shape).astype(x.dtype)


def check(folder, device, edges):
    texts = [text_of(f"e{i}", edge) for i, edge in enumerate(edges)]
    (folder / "p.frit").write_text("\n".join(["frit 1", *(x for each, _ in texts for x in each)]))
    feeds = {name: x for _, each in texts for name, x in each.items()}
    got = frit.load(folder / "p.frit", device=device).run(feeds)
    for i, edge in enumerate(edges):
        for k, wanted in enumerate(edge.slopes):
            label, gradient = f"{edge.call}, order {edge.order}, operand {k}", got[f"e{i}_grad{k}"]
            np.testing.assert_allclose(gradient, wanted, edge.tolerance, err_msg=label)
            terms = np.real(wanted * tangent_like(gradient))
            slack = edge.tolerance * np.abs(terms[np.isfinite(terms)]).sum()
            np.testing.assert_allclose(got[f"e{i}_jvp{k}"], terms.sum(), 0, slack, err_msg=label)


def whole(*values):
    return np.array(values, np.int64)


# fmt: off
TIES_AND_BOUNDS = [
    Edge("relu", [[-1, -0.0, 0, 2, INF]], [[0, 0, 0, 1, 1]]),
    Edge("abs", [[-2, 0, 3]], [[-1, 0, 1]]),
    Edge("maximum", [[1, 2, 3], [2, 2, 2]], [[0, 0.5, 1], [1, 0.5, 0]]),
    Edge("clamp", [[0, 1, 2, 3, 4, 0], [1, 1, 1, 1, 1, 5], 3],
         [[0, 0, 1, 0, 0, 0], [1, 0, 0, 0, 0, 0], 2]),
    Edge("max", [[3, 1, 3, 3]], [[1 / 3, 0, 1 / 3, 1 / 3]]),
    Edge("cumulative_max", [[1, 3, 3, 2]], [[1, 1, 2, 0]]),
    Edge("max_pool window=[3]", [[[[1, 5, 5, 5, NAN, 0]]]], [[[[0, 2, 0, 0, 2, 0]]]]),
    Edge("max_pool window=[2] low=[1]", [[[[-INF, -INF]]]], [[[[2, 0]]]]),
    Edge("sign", [[-2, 0, 3, NAN]], [[0, 0, 0, 0]]),
    Edge("copysign", [[-2, 2, 0], [1, -0.0, 1]], [[-1, -1, 0], [0, 0, 0]]),
    Edge("nextafter", [[0, 1, 2], [-1, 1, 3]], [[1, 1, 1], [0, 0, 0]]),
    Edge("frexp", [[0, 0.75, -12, 2.0**-1000]], [[1, 1, 1 / 16, 2.0**999]]),
    Edge("rem_floor", [[6, 6, -7], [3, -3, 2]], [[1, 1, 1], [-2, 2, 4]]),
    Edge("div_floor", [[1, 0, 1], [3, 3, 0]], [[0, 0, 0], [0, 0, 0]]),
    # A point on a pixel has the slope of the stretch after it, and one on a border has none.
    Edge("grid_sample align_corners=true bounds=border", [[[[1, 4, 9]]], [[[-1], [0], [1]]]],
         [[[[1, 1, 1]]], [[[0], [5], [0]]]]),
    Edge("grid_sample align_corners=true", [[[[1, 4, 9]]], [[[-1], [1], [NAN], [INF]]]],
         [[[[1, 0, 1]]], [[[3], [-9], [0], [0]]]]),
    Edge("embedding padding_index=2", [np.ones((3, 1)), whole(0, 2, 0, -1)], [[[2], [0], [0]]]),
    Edge("embedding scale_by_frequency=true", [np.ones((3, 1)), whole(0, 2, 0, -1)],
         [[[1], [0], [1]]]),
    Edge("scatter", [[1, 2], whole(0, -2), [3, 4]], [[0, 1]]),
]

ZEROS_AND_INFINITIES = [
    Edge("prod axis=1", [[[2, 0, 3], [0, 5, 0]]], [[[0, 6, 0], [0, 0, 0]]]),
    Edge("prod", [[0, 5, 0]], [[5, 0, 5]], order=2),
    Edge("cumulative_prod", [[2, 0, 3]], [[1, 8, 0]]),
    Edge("pow", [[0, 0, 0, 2], [0, 1, 2, 0]], [[0, 1, 0, 0], [0, 0, 0, np.log(2)]]),
    Edge("hypot", [[0, 3e200], [0, 4e200]], [[0, 0.6], [0, 0.8]]),
    Edge("sqrt", [[0, 4]], [[INF, 0.25]]),
    Edge("std axis=1", [[[2, 2], [1, 5]]], [[[0, 0], [-0.5, 0.5]]]),
    Edge("var", [[0, 1, -1]], [[0, 2 / 3, -2 / 3]], dtype=np.complex128),
    Edge("sign", [[0, 3 + 3j, 2j]], [[0, (1 - 1j) / 72**0.5, 0.5]], dtype=np.complex128),
    Edge("abs", [[0, 3 + 4j]], [[0, 0.6 + 0.8j]], dtype=np.complex128),
    Edge("logaddexp", [[1, INF, -INF, -INF], [1, 0, 0, -INF]], [[0.5, 1, 0, 0], [0.5, 0, 1, 0]]),
    Edge("logaddexp", [[7], [7]], [[0.25]], order=2),
    Edge("logsumexp axis=1", [[[5, -INF, 5], [-INF] * 3]], [[[0.5, 0, 0.5], [0, 0, 0]]]),
    Edge("cross_entropy bounds=drop", [[[0, 0, -INF], [NAN, INF, 0]], whole(1, -100)],
         [[[0.5, -0.5, 0], [0, 0, 0]]]),
    *(Edge(op, [[-INF, -1e300, 0, 1e300, INF]], [[0, 0, 0.5, 1, 1]])
      for op in ["gelu", "gelu_tanh"]),
    Edge("zeta", [[2], [-0.5]], [[NAN]]),
    Edge("erfinv", [[0, 1]], [[np.pi**0.5 / 2, INF]]),
]
# fmt: on


@on_each_device
def test_stated_rules(tmp_path, device):
    check(tmp_path, device, TIES_AND_BOUNDS + ZEROS_AND_INFINITIES)


def test_special_functions_to_high_order(tmp_path):
    x, tail = np.array([1e-3, 0.4, 1, 2, 50, 1e6, -0.3, -7.6]), np.array([1e-300, 1e-9, 0.3, 0.999])
    with mpmath.workdps(40):
        edges = [
            Edge("lgamma", [x], [[float(mpmath.psi(order - 1, each)) for each in x]], order)
            for order in range(2, 7)
        ]
        s, q = [1.01, 2, 3.5, 20], [1, 1, 0.25, 7]
        for order in 1, 2, 3:
            slopes = [float(mpmath.zeta(*pair, order)) for pair in zip(s, q, strict=True)]
            edges.append(Edge("zeta", [s, q], [slopes], order, tolerance=1e-12))
    y = special.ndtri(tail)
    edges.append(Edge("ndtri", [tail], [np.sqrt(2 * np.pi) * np.exp(y * y / 2)], tolerance=1e-11))
    y = special.erfcinv(tail[1:])
    edges.append(Edge("erfcinv", [tail[1:]], [np.pi / 2 * y * np.exp(2 * y * y)], order=2))
    check(tmp_path, "reference", edges)


STABLE = """frit 1
    %x = input f32[n,64]
    %g = input f32[n,64]
    %scale = input f32[64]
    %labels = input i64[n]
    %soft = softmax %x
    %log = log_softmax %x
    %totals = logsumexp %x axis=1
    %losses = cross_entropy %x, %labels
    %normal = layer_norm %x, %scale
    %total = sum %totals
    %loss = sum %losses
    %of_soft = vjp %soft, %g, %x
    %of_log = vjp %log, %g, %x
    %of_total = grad %total, %x
    %of_loss = grad %loss, %x
    %of_normal = vjp %normal, %g, %x
""" + "".join(f"output %of_{y}\n" for y in ["soft", "log", "total", "loss", "normal"])


@on_each_device
def test_gradients_keep_their_digits_far_from_zero(tmp_path, device):
    """Each row's mean is exact in float32, so what is lost is lost by the gradient alone."""
    random = np.random.default_rng(0)
    offsets = random.integers(-40, 40, (3, 32)) / 4
    x = np.hstack([offsets, -offsets]) + np.array([[0], [30000], [-30000]])
    g, scale = random.standard_normal((3, 64), np.float32), random.standard_normal(64, np.float32)
    labels = whole(3, 0, 63)
    (tmp_path / "p.frit").write_text(STABLE)
    program = frit.load(tmp_path / "p.frit", device=device)
    got = program.run({"x": np.float32(x), "g": g, "scale": scale, "labels": labels})

    def mean(x):
        return x.mean(1, float, keepdims=True)

    p, h, deviation = special.softmax(x, 1), g * scale, np.sqrt(x.var(1, keepdims=True) + 1e-5)
    z = (x - mean(x)) / deviation
    wanted = {
        "of_soft": p * (g - 64 * mean(g * p)),
        "of_log": g - p * 64 * mean(g),
        "of_total": p,
        "of_loss": p - np.eye(64)[labels],
        "of_normal": (h - mean(h) - z * mean(h * z)) / deviation,
    }
    for name, each in wanted.items():
        np.testing.assert_allclose(got[name], each, rtol=2e-6, atol=3e-7, err_msg=name)


def gradient(folder, text, x):
    """Of the sum of %y, by the f64 input %x."""
    lines = ["frit 1", f"%x = input f64[{len(x)}]", text, "%loss = sum %y", "%g = grad %loss, %x"]
    (folder / "p.frit").write_text("\n".join([*lines, "output %g", "output %y"]))
    return frit.load(folder / "p.frit", device="reference").run({"x": np.array(x, float)})


@pytest.mark.parametrize("p, scale", [(0.75, 4), (1, 0)])
def test_dropout_passes_the_gradient_of_what_it_keeps(tmp_path, p, scale):
    text = f"%s = literal u64[2] [1, 0]\n%p = literal f32[] {p}\n%y, %next = dropout %s, %x, %p"
    got = gradient(tmp_path, text, [3] * 64)
    np.testing.assert_array_equal(got["g"], got["y"] / 3)
    assert set(got["g"]) == {0, scale}


def test_codes_are_constant_and_their_scales_are_not(tmp_path):
    text = """%weights = literal f64[2] [3.1, -20]
        %codes = quantize %weights, %x dtype=i4
        %y = dequantize %codes, %x"""
    assert gradient(tmp_path, text, [0.5, 2])["g"].tolist() == [6, -8]


@pytest.mark.parametrize("write", ["", "%twice = add %x, %x\n%now = copy %twice, %x"])
def test_an_updated_alias_still_stops_the_gradient(tmp_path, write):
    text = f"""%still = stop_gradient %x
        %first, %rest = split %still sizes=[1,2]
        {write}
        %tail, %whole = update_aliases %rest, %x
        %both = concat %tail, %whole
        %y = square %both"""
    got, scale = gradient(tmp_path, text, [1, 2, 3]), 4 if write else 1
    assert got["y"].tolist() == [scale * x * x for x in (2, 3, 1, 2, 3)]
    assert got["g"].tolist() == [scale * 2 * x for x in (1, 2, 3)]


HALVES = """frit 1
    %table = input f16[2,1]
    %words = input i64[n]
    %rows = embedding %table, %words scale_by_frequency=true
    %means = vjp %rows, %rows, %table
    %line = input f16[5]
    %g = input f16[3,3]
    %windows = unfold %line axes=[0] window=[3]
    %sums = vjp %windows, %g, %line
    output %means
    output %sums
"""


@on_each_device
def test_gradients_of_16_bit_floats_are_summed_in_float32(tmp_path, device):
    """A float16 holds neither 2049, nor 66000, nor 100 times 1000."""
    (tmp_path / "p.frit").write_text(HALVES)
    feeds = {
        "table": np.float16([[0.5], [1000]]),
        "words": np.repeat(whole(0, 1), [66000, 100]),
        "line": np.zeros(5, np.float16),
        "g": np.float16([[0, 0, 1], [0, 1, 0], [2048, 0, 0]]),
    }
    got = frit.load(tmp_path / "p.frit", device=device).run(feeds)
    assert got["means"].tolist() == [[0.5], [1000]]
    assert got["sums"].tolist() == [0, 0, 2050, 0, 0]


def test_a_composite_that_only_calls_itself_a_formula(tmp_path):
    text = """%y = composite %x name=formula {
        %a = input f64[3]
        %b = cumulative_sum %a
        output %b
    }"""
    assert gradient(tmp_path, text, [1, 2, 3])["g"].tolist() == [3, 2, 1]


def test_a_formula_is_refused_as_its_steps_would_be(tmp_path):
    text = """%y = composite %x name=formula {
        %a = input f64[1]
        %b = convert %a dtype=f8e4m3
        %c = convert %b dtype=f64
        output %c
    }"""
    with pytest.raises(ValueError, match=r"convert .* no derivative passes through f8e4m3"):
        gradient(tmp_path, text, [1])


@pytest.mark.parametrize(
    "op, x, wanted",
    [
        ("Softplus", [-1000, 0, 1000], [0, 0.5, 1]),
        ("Elu", [-1000, 0, 1000], [0, 1, 1]),
        ("ReduceL2", [0, 0], [0, 0]),
        ("ReduceLogSumExp", [7, 7, -INF], [0.5, 0.5, 0]),
    ],
)
def test_operators_of_onnx(tmp_path, op, x, wanted):
    model = Model()
    model.case(op, model.given(x, np.float64))
    model.load(tmp_path)
    _, source, *body, output = call("show", tmp_path / "model.onnx").stdout.strip().splitlines()
    body = re.sub(r"%0\b", "%x", "\n".join(body))
    got = gradient(tmp_path, f"{body}\n%y = clone {output.split()[-1]}", x)
    assert source.startswith("%0 = input") and got["g"].tolist() == wanted


ROWS, IMAGES = "f32[n,256]", "f32[n,16,12,12]"


@pytest.mark.parametrize(
    "shape, op, others, kernels",
    [
        *((ROWS, op, [], 1) for op in ["softmax", "log_softmax", "logsumexp axis=1", "gelu"]),
        *((ROWS, op, ["f32[256]"], 1) for op in ["layer_norm", "rms_norm"]),
        (ROWS, "cross_entropy bounds=drop", ["i64[n]"], 4),
        (IMAGES, "conv low=[1,1] high=[1,1]", ["f32[8,16,3,3]"], 7),
        (IMAGES, "conv steps=[2,2]", ["f32[8,16,3,3]"], 6),
        (IMAGES, "conv_transpose steps=[2,2]", ["f32[16,8,3,3]"], 7),
        *((IMAGES, f"{op} window=[3,3] steps=[2,2]", [], 1) for op in ["max_pool", "average_pool"]),
    ],
)
def test_a_gradient_takes_few_kernels_and_no_scatter(tmp_path, shape, op, others, kernels):
    """The op itself is among them, and so are packing and changes of layout."""
    lines = [f"%x{i} = input {each}" for i, each in enumerate([shape, *others])]
    name, _, attributes = op.partition(" ")
    lines.append(f"%y = {name} {', '.join(f'%x{i}' for i in range(len(lines)))} {attributes}")
    lines += ["%g = vjp %y, %y, %x0", "output %g"]
    (tmp_path / "p.frit").write_text("\n".join(["frit 1", *lines]))
    assert "= scatter" not in call("show", tmp_path / "p.frit", "--stage", "simplified").stdout
    plan = call("show", tmp_path / "p.frit", "--stage", "plan").stdout
    assert 1 <= plan.count("run step") <= kernels
