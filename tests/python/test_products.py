"""Products large enough for each way of arranging them, which random graphs are too small to reach.

Whole numbers make every sum exact, so the results must be NumPy's to the last bit.
"""

import numpy as np
import pytest
from onnx_models import Model

import frit

RANDOM = np.random.default_rng(0)
KINDS = {"f32": np.float32, "f64": np.float64, "c64": np.complex64, "c128": np.complex128}


def small_integers(dtype, shape):
    parts = RANDOM.integers(-3, 4, (2, *shape))
    return (parts[0] + 1j * parts[1] if dtype[0] == "c" else parts[0]).astype(KINDS[dtype])


def load(tmp_path, lines):
    path = tmp_path / "case.frit"
    path.write_text("\n".join(["frit 1", *lines]))
    return frit.load(path)


# A capital letter is a symbolic extent.
PRODUCTS = [
    ("f32", "ki,kj->ij", dict(i=256, j=70, k=600)),  # the left factor is copied
    ("f32", "KI,KJ->IJ", dict(I=67, J=131, K=515)),
    ("f32", "ik,jk->ij", dict(i=45, j=203, k=531)),  # each task turns its own panels
    ("f64", "Ik,Jk->IJ", dict(I=31, J=50, k=259)),
    ("f32", "ik,jk->ij", dict(i=7, j=333, k=130)),  # the factors change sides
    ("f32", "ik,kj->ji", dict(i=100, j=90, k=20)),
    ("f32", "ik,kj->ij", dict(i=6, j=480, k=150)),  # the right factor is read in place
    ("f64", "ik,kj->ij", dict(i=601, j=43, k=9)),  # tiles are finished from their registers
    ("f32", "Ik,kj->Ij", dict(I=29, j=35, k=12)),
    ("f64", "imae,mbej->ijab", dict(i=5, j=6, m=4, a=13, b=11, e=14)),
    ("f64", "apbqcr,rjqp->cjba", dict(a=9, b=4, c=3, j=41, p=3, q=2, r=3)),
    ("c128", "ki,jk->ij", dict(i=37, j=45, k=150)),
    ("c64", "bik,bkj->bij", dict(b=3, i=5, j=70, k=9)),
    ("c128", "iK,KJ->iJ", dict(i=19, J=21, K=33)),
]


def test_products_in_every_arrangement(tmp_path):
    lines, inputs, expected = [], {}, {}
    for n, (dtype, equation, sizes) in enumerate(PRODUCTS):
        left, right, result = equation.replace("->", ",").split(",")
        for name, term in (f"x{n}", left), (f"w{n}", right):
            shape = ",".join(f"{c}{n}" if c.isupper() else str(sizes[c]) for c in term)
            lines.append(f"%{name} = input {dtype}[{shape}]")
            inputs[name] = small_integers(dtype, [sizes[c] for c in term])
        batch = [c for c in left if c in right and c in result]
        summed = [c for c in left if c not in result]
        axes = [
            [term.index(c) for c in labels] for labels in (batch, summed) for term in (left, right)
        ]
        order = batch + [c for c in left + right if c not in batch + summed]
        names = "left_batch", "right_batch", "left_sum", "right_sum"
        lines += [
            f"%d{n} = dot %x{n}, %w{n} " + " ".join(map("{}={}".format, names, axes)),
            f"%y{n} = transpose %d{n} axes={[order.index(c) for c in result]}",
            f"output %y{n}",
        ]
        expected[f"y{n}"] = np.einsum(equation, inputs[f"x{n}"], inputs[f"w{n}"])
    for name, got in load(tmp_path, lines).run(inputs).items():
        np.testing.assert_array_equal(got, expected[name], name)


def test_conjugates_in_complex_products(tmp_path):
    x, w = small_integers("c128", (20, 9)), small_integers("c128", (9, 5))
    lines = ["%x = input c128[20,9]", "%w = input c128[9,5]", "%cx = conj %x", "%cw = conj %w"]
    factors = {"x": x, "cx": x.conj(), "w": w, "cw": w.conj()}
    pairs = [(a, b) for a in ("x", "cx") for b in ("w", "cw")]
    for a, b in pairs:
        lines += [f"%{a}_{b} = matmul %{a}, %{b}", f"output %{a}_{b}"]
        lines += [f"%{b}_{a} = dot %{b}, %{a} left_sum=[0] right_sum=[1]", f"output %{b}_{a}"]
    got = load(tmp_path, lines).run({"x": x, "w": w})
    for a, b in pairs:
        np.testing.assert_array_equal(got[f"{a}_{b}"], factors[a] @ factors[b])
        np.testing.assert_array_equal(got[f"{b}_{a}"], (factors[a] @ factors[b]).T)


@pytest.mark.parametrize(
    ("declared", "sizes"),
    [("4,n", [(4, 1), (4, 96), (4, 97), (4, 300), (4, 0)]), ("1,1201", [(1, 1201)])],
)
def test_attention_in_bands_of_rows(tmp_path, declared, sizes):
    lines = [f"%{name} = input f32[{declared},8]" for name in "qkv"]
    lines += ["%s = dot %q, %k left_batch=[0] right_batch=[0] left_sum=[2] right_sum=[2]"]
    lines += ["%top = max %s axes=[2] keep_axes=true", "%p = sub %s, %top", "%y = matmul %p, %v"]
    program = load(tmp_path, [*lines, "output %y"])
    for shape in sizes:
        q, k, v = (small_integers("f32", (*shape, 8)) for _ in range(3))
        scores = q @ k.swapaxes(1, 2)
        want = (scores - scores.max(2, keepdims=True, initial=-np.inf)) @ v
        np.testing.assert_array_equal(program.run({"q": q, "k": k, "v": v})["y"], want)


def test_a_chain_of_thin_products_in_bands(tmp_path):
    shapes = {"x": (53, 31, 16), "up": (16, 100), "down": (100, 20)}
    inputs = {name: small_integers("f32", shape) for name, shape in shapes.items()}
    lines = [f"%{name} = input f32{list(shape)}" for name, shape in shapes.items()]
    lines += ["%wide = matmul %x, %up", "%kept = relu %wide", "%y = matmul %kept, %down"]
    want = np.maximum(inputs["x"] @ inputs["up"], 0) @ inputs["down"]
    np.testing.assert_array_equal(load(tmp_path, [*lines, "output %y"]).run(inputs)["y"], want)


def test_one_strip_of_rows_reads_several_panels_at_once(tmp_path):
    """Over several depth blocks, and with blocks of panels that the streams do not share evenly."""
    m, weights = Model(), []
    for rows, columns in [("n", 1700), ("n", 750), (1, 2500), (2, 1250)]:
        weights.append(small_integers("f32", (600, columns)))
        m.case("MatMul", m.input(rows, 600), weights[-1])
    feeds = {name: x.round() for name, x in m.feeds(n=1).items()}
    got = m.load(tmp_path, "cpu").run(feeds)
    for x, w, y in zip(feeds.values(), weights, got.values(), strict=True):
        np.testing.assert_array_equal(y, x @ w)
