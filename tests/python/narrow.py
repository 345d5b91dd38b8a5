"""What the tests of narrow dtypes share: their NumPy types, and running text on both devices."""

import ml_dtypes
import numpy as np

import frit

DTYPES = {
    "bool": np.bool_,
    **{f"i{bits}": np.dtype(f"int{bits}").type for bits in (8, 16, 32, 64)},
    **{f"u{bits}": np.dtype(f"uint{bits}").type for bits in (8, 16, 32, 64)},
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "c64": np.complex64,
    "c128": np.complex128,
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "f8e8m0": ml_dtypes.float8_e8m0fnu,
    "f4e2m1": ml_dtypes.float4_e2m1fn,
    "i4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
    "i2": ml_dtypes.int2,
    "u2": ml_dtypes.uint2,
}
NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}


def bits_of(array):
    return np.ascontiguousarray(array).view(f"u{array.itemsize}")


def assert_identical(got, wanted, label=""):
    """The same dtype, shape and bits, but that any NaN will do for another."""
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), label
    if got.dtype.kind == "c":
        got, wanted = (np.stack([z.real, z.imag]) for z in (got, wanted))
    with np.errstate(invalid="ignore"):
        nan = np.atleast_1d(wanted != wanted)
        np.testing.assert_array_equal(np.atleast_1d(got != got), nan, err_msg=label)
    np.testing.assert_array_equal(bits_of(got)[~nan], bits_of(wanted)[~nan], err_msg=label)


class Cases:
    """One program of many cases, each with the array that it must give."""

    def __init__(self):
        self.lines, self.feeds, self.wanted = [], {}, {}

    def op(self, text):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def input(self, array, shape=None):
        extents = ",".join(map(str, shape or array.shape))
        name = self.op(f"input {NAMES[array.dtype]}[{extents}]")
        self.feeds[name[1:]] = array
        return name

    def expect(self, text, wanted):
        name = self.op(text)
        self.wanted[name[1:]] = (np.asarray(wanted), text)
        return name

    def text(self):
        return "\n".join(["frit 1", *self.lines, *(f"output %{name}" for name in self.wanted)])

    def check(self, folder, compare=assert_identical, targets=("native",)):
        path = folder / "cases.frit"
        path.write_text(self.text())
        for options in [{"device": "reference"}, *({"target": target} for target in targets)]:
            got = frit.load(path, **options).run(self.feeds).values()
            for array, (wanted, text) in zip(got, self.wanted.values(), strict=True):
                compare(array, wanted, f"{text} with {options}")
