"""Moving the storage dtypes, and reading bits as another dtype, against NumPy."""

import numpy as np
import pytest
from batches import load_call
from narrow import DTYPES, Cases

RANDOM = np.random.default_rng(11)
BITS = {"f8e4m3": 8, "f8e5m2": 8, "f4e2m1": 4, "i4": 4, "u4": 4, "i2": 2, "u2": 2}


def codes(name, *shape):
    return RANDOM.integers(0, 2 ** BITS[name], shape).astype(np.uint8).view(DTYPES[name])


def assert_same_bits(got, wanted, label):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), label
    assert got.tobytes() == wanted.tobytes(), label


@pytest.mark.parametrize("name", ["f8e5m2", "f4e2m1", "i4", "u2"])
def test_storage_dtypes_move(tmp_path, name):
    cases = Cases()
    x, y, fill = codes(name, 5, 7), codes(name, 5, 7), codes(name, 1).reshape(())
    rows, mask = np.array([4, -5, 2]), RANDOM.random((5, 7)) < 0.5
    a, b, f = cases.input(x, ("n", 7)), cases.input(y, ("n", 7)), cases.input(fill)
    i, c = cases.input(rows), cases.input(mask, ("n", 7))
    scattered, padded = x.copy(), np.full((6, 9), fill)
    scattered[rows], padded[1:, :7] = y[rows], x
    cases.expect(f"transpose {a}", x.T)
    cases.expect(f"reshape {a} shape=[7,n]", x.reshape(7, 5))
    cases.expect(f"slice {a} shape=[3,3] starts=[1,5] steps=[1,-2]", x[1:4, 5::-2])
    cases.expect(f"broadcast {f} shape=[3]", np.full(3, fill))
    cases.expect(f"pad {a}, {f} low=[1,0] high=[0,2]", padded)
    cases.expect(f"concat {a}, {b}, {a} axis=1", np.hstack([x, y, x]))
    cases.expect(f"where {c}, {a}, {b}", np.where(mask, x, y))
    cases.expect(f"tril {a}", np.where(np.tri(5, 7, dtype=bool), x, np.zeros_like(x)))
    taken = cases.expect(f"take {b}, {i}", y[rows])
    cases.expect(f"scatter {a}, {i}, {taken}", scattered)
    cases.check(tmp_path, assert_same_bits)


@pytest.mark.parametrize(
    ("op", "types", "attributes", "message"),
    [
        ("concat", ["i4[2]", "f32[2]"], "", r"i4\[2\] and f32\[2\] differ"),
        ("where", ["bool[2]", "i4[2]", "u4[2]"], "", r"i4\[2\] and u4\[2\] differ"),
        ("scatter", ["i4[2]", "i64[2]", "i4[2]"], "combine=add", "add is not defined for i4"),
        ("bitcast", ["i4[3]"], "dtype=u8", "does not hold a whole number of u8"),
        ("bitcast", ["f32[3]"], "dtype=c64", "does not hold a whole number of c64"),
    ],
)
def test_misuse_is_refused(tmp_path, op, types, attributes, message):
    with pytest.raises(ValueError, match=message):
        load_call(tmp_path, op, types, attributes)


def read_as(name, raw):
    """Rows of bytes as elements, which for a packed dtype start at the lowest bits."""
    bits = BITS.get(name, 8)
    fields = raw[..., None] >> np.arange(0, 8, bits, dtype=np.uint8) & (2**bits - 1)
    return fields.reshape(len(raw), -1).view(DTYPES[name])


def test_bitcast_between_complex_packed_and_plain(tmp_path):
    raw = RANDOM.integers(0, 256, (3, 32)).astype(np.uint8)
    raw[0, :8] = np.uint32([0x7F800001, 0xFFF00001]).view(np.uint8)  # signalling NaNs
    pairs = [("c64", "f32"), ("c64", "i64"), ("c64", "c128"), ("c128", "u16"), ("i4", "u8")]
    pairs += [("i4", "f4e2m1"), ("i2", "u4"), ("u2", "c64")]
    cases = Cases()
    for pair in pairs:
        for source, target in pair, pair[::-1]:
            x = read_as(source, raw)
            operand = cases.input(x, ("n", x.shape[1]))
            cases.expect(f"bitcast {operand} dtype={target}", read_as(target, raw))
    odd, one = codes("i4", 3, 1), np.array(1 - 2j, np.complex64)
    cases.expect(f"bitcast {cases.input(odd)} dtype=u4", odd.view(DTYPES["u4"]))
    cases.expect(f"bitcast {cases.input(one)} dtype=u64", one.view(np.uint64))
    cases.check(tmp_path, assert_same_bits)
