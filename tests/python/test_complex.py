"""Complex tensors through each family of ops, against NumPy."""

import numpy as np
import pytest

import frit

RANDOM = np.random.default_rng(5)
DTYPES = {"c64": np.complex64, "c128": np.complex128}
devices = pytest.mark.parametrize("device", ["cpu", "reference"])


def load(tmp_path, device, inputs, cases):
    lines = ["frit 1", *(f"%{name} = input {kind}" for name, kind in inputs.items())]
    for name, text in cases.items():
        lines += [f"%{name} = {text}", f"output %{name}"]
    path = tmp_path / "case.frit"
    path.write_text("\n".join(lines))
    return frit.load(path, device=device)


def whole_numbers(shape, dtype):
    """Small ones, whose sums and products are exact in any order."""
    return (RANDOM.integers(-4, 5, shape) + 1j * RANDOM.integers(-4, 5, shape)).astype(dtype)


def scattered(z, indices, updates, ufunc):
    result = z.copy()
    for index, row in zip(indices, updates, strict=True):
        result[index] = ufunc(result[index], row)
    return result


EXACT = {
    "re": ("real %z", lambda z, w, i: z.real),
    "im": ("imag %z", lambda z, w, i: z.imag),
    "swapped": ("complex %im, %re", lambda z, w, i: 1j * z.conj()),
    "conjugate": ("conj %z", lambda z, w, i: z.conj()),
    "of_real": ("conj %re", lambda z, w, i: z.real),
    "negated": ("neg %z", lambda z, w, i: -z),
    "difference": ("sub %z, %w", lambda z, w, i: z - w),
    "product": ("mul %z, %w", lambda z, w, i: z * w),
    "mixed": ("add %z, %im", lambda z, w, i: z + z.imag),
    "same": ("equal %z, %w", lambda z, w, i: z == w),
    "other": ("not_equal %z, %w", lambda z, w, i: z != w),
    "nonzero": ("convert %z dtype=bool", lambda z, w, i: z != 0),
    "chosen": ("where %nonzero, %z, %w", lambda z, w, i: np.where(z != 0, z, w)),
    "whole": ("convert %z dtype=i16", lambda z, w, i: z.real.astype(np.int16)),
    "narrow": ("convert %z dtype=c64", lambda z, w, i: z.astype(np.complex64)),
    "wide": ("convert %whole dtype=c128", lambda z, w, i: z.real.astype(np.complex128)),
    "turned": ("transpose %z", lambda z, w, i: z.T),
    "flat": ("reshape %turned shape=[-1]", lambda z, w, i: z.T.ravel()),
    "mirror": ("slice %z shape=[m,n] starts=[0,n-1] steps=[1,-1]", lambda z, w, i: z[:, ::-1]),
    "framed": ("pad %z low=[1,0] high=[0,2]", lambda z, w, i: np.pad(z, [(1, 0), (0, 2)])),
    "both": ("concat %z, %re axis=1", lambda z, w, i: np.hstack([z, z.real])),
    "rows": ("take %z, %i", lambda z, w, i: z[i]),
    "put": (
        "scatter %z, %i, %rows axis=0 combine=add",
        lambda z, w, i: scattered(z, i, z[i], np.add),
    ),
    "running": ("scan %z axis=1 combine=add", lambda z, w, i: z.cumsum(1)),
    "total": ("sum %z axis=0", lambda z, w, i: z.sum(0)),
    "gram": ("matmul %turned, %conjugate", lambda z, w, i: z.T @ z.conj()),
}


@devices
@pytest.mark.parametrize("dtype", DTYPES)
def test_exact_ops_at_symbolic_extents(tmp_path, device, dtype):
    inputs = {"z": f"{dtype}[m,n]", "w": f"{dtype}[n]", "i": "i64[k]"}
    program = load(tmp_path, device, inputs, {name: text for name, (text, _) in EXACT.items()})
    for m, n in [(1, 1), (3, 5), (0, 4), (37, 50)]:
        z, w = whole_numbers((m, n), DTYPES[dtype]), whole_numbers(n, DTYPES[dtype])
        i = RANDOM.integers(-m, max(m, 1), 2 * m)
        for name, got in program.run({"z": z, "w": w, "i": i}).items():
            np.testing.assert_array_equal(got, EXACT[name][1](z, w, i), name, strict=True)


@devices
@pytest.mark.parametrize("dtype", DTYPES)
def test_products_of_many_terms(tmp_path, device, dtype):
    inputs = {"z": f"{dtype}[m,n]", "i": "i64[m]", "fixed": f"{dtype}[3,n,7]"}
    cases = {
        "all": "prod %z axis=1",
        "running": "scan %z axis=1 combine=mul",
        "put": "scatter %z, %i, %z axis=0 combine=mul",
        "known": "prod %fixed axes=[0,2]",
    }
    program = load(tmp_path, device, inputs, cases)
    for m, n in [(1, 1), (4, 0), (9, 6), (3, 3000)]:
        z = np.exp(RANDOM.normal(0, 0.1, (m, n)) + 1j * RANDOM.uniform(0, 4, (m, n)))
        z, i = z.astype(DTYPES[dtype]), RANDOM.integers(0, (m + 1) // 2, m)
        fixed = RANDOM.choice([1, -1, 1j, 1 + 1j, 1 - 2j], (3, n, 7)).astype(z.dtype)
        got, wide = program.run({"z": z, "i": i, "fixed": fixed}), z.astype(np.clongdouble)
        unit = 2 * np.finfo(z.dtype).eps
        np.testing.assert_allclose(got["all"], wide.prod(1), n * unit)
        np.testing.assert_allclose(got["running"], wide.cumprod(1), n * unit)
        np.testing.assert_allclose(
            got["put"], scattered(wide, i, wide, np.multiply), (m + 1) * unit
        )
        np.testing.assert_array_equal(got["put"][(m + 1) // 2 :], z[(m + 1) // 2 :])
        np.testing.assert_array_equal(got["known"], fixed.prod((0, 2)))
    z = np.array([[2j, -3, 1j, 0.5, -1j, 0]], DTYPES[dtype])
    got = program.run({"z": z, "i": np.zeros(1, int), "fixed": np.ones((3, 6, 7), z.dtype)})
    np.testing.assert_array_equal(got["running"], z.cumprod(1))


@devices
def test_literals_ranks_and_classes(tmp_path, device):
    deep = (2, 3, *[1] * 13, 2)
    inputs = {"one": "c64[]", "deep": f"c128[a,{','.join(map(str, deep[1:]))}]", "odd": "c64[n]"}
    cases = {
        "pair": "literal c64[2] [1-2j, 0.5j]",
        "two": "literal c64[] 2",
        "scaled": "mul %one, %pair",
        "square": "pow %one, %two",
        "deeper": "mul %deep, %one",
        "copy": "convert %odd dtype=c128",
        "nan": "is_nan %odd",
        "infinite": "is_inf %odd",
        "finite": "is_finite %odd",
        "average": "mean %deep",
    }
    one, z = np.array(3 + 1j, np.complex64), whole_numbers(deep, np.complex128)
    ends = [0, 3e38, -np.inf, np.nan]
    odd = np.array([complex(x, y) for x in ends for y in ends], np.complex64)
    got = load(tmp_path, device, inputs, cases).run({"one": one, "deep": z, "odd": odd})
    np.testing.assert_array_equal(got["scaled"], [5 - 5j, -0.5 + 1.5j])
    np.testing.assert_array_equal(got["square"], np.array(8 + 6j, np.complex64), strict=True)
    np.testing.assert_array_equal(got["deeper"], z * one, strict=True)
    np.testing.assert_array_equal(got["copy"].view(float), odd.view(np.float32))
    np.testing.assert_array_equal(got["nan"], np.isnan(odd))
    np.testing.assert_array_equal(got["infinite"], np.isinf(odd))
    np.testing.assert_array_equal(got["finite"], np.isfinite(odd))
    np.testing.assert_allclose(got["average"], z.mean(), 1e-15)


@pytest.mark.parametrize("text", ["scan %z combine=max", "scan %z combine=min"])
def test_what_combines_by_order_is_refused(tmp_path, text):
    with pytest.raises(ValueError, match=r"case.frit:3.* not defined for c64\[4\]"):
        load(tmp_path, "reference", {"z": "c64[4]"}, {"y": text})


@devices
@pytest.mark.parametrize("unused", ["complex %picked, %x", "convert %picked dtype=c64"])
def test_a_fault_in_an_unused_part_is_reported(tmp_path, device, unused):
    path = tmp_path / "part.frit"
    path.write_text(
        "frit 1\n%x = input f32[2]\n%i = input i64[2]\n%picked = take %x, %i axis=0\n"
        f"%z = {unused}\n%im = imag %z\noutput %im"
    )
    program, x = frit.load(path, device=device), np.float32([3, 4])
    assert program.run({"x": x, "i": [1, 0]})["im"].tolist() == (
        [3, 4] if "%x" in unused else [0, 0]
    )
    with pytest.raises(IndexError, match="index 2 is out of range"):
        program.run({"x": x, "i": [1, 2]})


@devices
def test_of_two_faults_the_first_is_reported(tmp_path, device):
    path = tmp_path / "faults.frit"
    path.write_text(
        "frit 1\n%z = input c64[2]\n%i = input i64[2]\n%a = take %z, %i axis=0\n"
        "%y = scatter %z, %i, %a axis=0 combine=mul\noutput %y"
    )
    with pytest.raises(IndexError, match=r"faults.frit:4.*take: index 2 is out of range"):
        frit.load(path, device=device).run({"z": np.complex64([3, 4j]), "i": [1, 2]})
