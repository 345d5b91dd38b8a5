"""Random draws: exactly, against Philox in Python's integers, and as distributions, with SciPy.
Seeds are fixed, so the statistical tests give the same verdict every time."""

import re

import numpy as np
import pytest
from batches import Batch, dtype_text, load_call, on_each_device
from command import call
from philox import WORD, box_muller, drawn, philox
from scipy import stats

import frit

# The three known answers of Random123 for philox4x32-10: counter, key and block.
KNOWN = [
    ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([WORD - 1] * 4, [WORD - 1] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0xA4093822, 0x299F31D0],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ),
]


def test_the_python_philox_gives_the_known_answers():
    assert [philox(counter, key) for counter, key, _ in KNOWN] == [block for *_, block in KNOWN]


@on_each_device
def test_each_element_follows_from_its_block(tmp_path, device):
    batch = Batch()
    counters, keys, blocks = zip(*KNOWN, strict=True)
    known = [batch.given(counters, np.uint32), batch.given(keys, np.uint32)]
    batch.case("philox", known, "", lambda *_: blocks, dtype=np.uint32)
    sized = batch.floats("n", 3)
    carrying = batch.given([0xFEDCBA9876543210, WORD - 5], np.uint64)
    wrapping = batch.given([-77, -9], np.int64)

    def case(op, operands, attributes, convert, dtype):
        def wanted(state, *rest):
            return drawn(state, rest[-1].shape, convert, dtype)

        batch.case(op, operands, f"shape=[n,3] {attributes}", wanted, results=2, seeing=[sized])

    case("random_bits", [wrapping], "dtype=u64", lambda b: b >> 64, np.uint64)
    case("random_uniform", [carrying], "", lambda b: (b >> 104) / 2**24, np.float32)
    case("random_uniform", [carrying], "dtype=f64", lambda b: (b >> 75) / 2**53, np.float64)
    halves = [batch.given(end, np.float16) for end in (0, 2)]
    case("random_uniform", [carrying, *halves], "", lambda b: (b >> 104) / 2**23, np.float32)
    quarter = batch.given(0.25, np.float32)
    case("random_bernoulli", [carrying, quarter], "dtype=i8", lambda b: b < 2**126, np.int8)
    for low, high, dtype in (-(2**63), 2**63, "i64"), (-7, 3**39, "i64"), (250, 256, "u8"):
        ends = [batch.given(low, np.int64), batch.given(high, np.uint64)]
        case(
            "random_integers",
            [carrying, *ends],
            f"dtype={dtype}",
            lambda b, low=low, high=high: low + (b * (high - low) >> 128),
            {"i64": np.int64, "u8": np.uint8}[dtype],
        )

    def thinned(state, x, p):
        dropped, after = drawn(state, x.shape, lambda b: b < 2**128 * float(p), bool)
        return np.where(dropped, 0, x * (4 / 3 if p < 1 else 0)), after

    for p in quarter, batch.given(1, np.int8):
        batch.case("dropout", [carrying, sized, p], "", thinned, results=2)
    batch.case(
        "random_normal",
        [batch.given([5, 0], np.uint64)],
        "shape=[40] dtype=f64",
        lambda state: drawn(state, [40], box_muller, np.float64),
        results=2,
        tolerance=1e-12,
    )
    batch.compare(tmp_path, device, [{"n": n} for n in (13, 1, 0)])


WEIGHTS = np.array([[0, 1, 2, 0, 5, 0], [4, 0, 0, 3, 0.5, 0.5]])
DRAWS = """frit 1
    %state = input u64[2]
    %weights = input f64[2,6]
    %low = literal f32[] -3e38
    %high = literal f32[] 3e38
    %two = literal f32[] 2
    %three = literal f32[] 3
    %rows = broadcast %weights shape=[3000,2,6]
    %wide, %a = random_uniform %state, %low, %high shape=[40000]
    %halves, %b = random_uniform %a, %two, %three shape=[40000] dtype=f16
    %normal, %c = random_normal %b, %three, %two shape=[200,200]
    %many, %d = random_multinomial %c, %weights k=3000 replacement=true
    %few, %e = random_multinomial %d, %rows replacement=true
    %distinct, %f = random_multinomial %e, %rows k=3
""" + "".join(f"output %{y}\n" for y in ["wide", "halves", "normal", "many", "few", "distinct"])


def assert_as_likely(samples, weights):
    counts = np.bincount(samples.ravel(), minlength=len(weights))
    assert not counts[weights == 0].any()
    wanted = weights / weights.sum() * samples.size
    assert stats.chisquare(counts[weights > 0], wanted[weights > 0]).pvalue > 1e-3


def test_distributions_whatever_the_device_and_threads(tmp_path):
    (tmp_path / "draws.frit").write_text(DRAWS)
    feeds = {"state": np.array([2024, 0], np.uint64), "weights": WEIGHTS}
    got, threaded, reference = (
        frit.load(tmp_path / "draws.frit", **options).run(feeds)
        for options in ({"threads": 1}, {"threads": 3}, {"device": "reference"})
    )
    for name, array in got.items():
        np.testing.assert_array_equal(threaded[name], array)
    for name in "many", "few", "distinct":
        np.testing.assert_array_equal(reference[name], got[name])
    for each in got, reference:
        assert stats.kstest(each["wide"].astype(float), "uniform", (-3e38, 6e38)).pvalue > 1e-3
        assert stats.kstest(each["normal"].ravel(), stats.norm(3, 2).cdf).pvalue > 1e-3
        assert (each["halves"].min(), each["halves"].max()) == (2, 3 - 2**-9)
    for row, weights in enumerate(WEIGHTS):
        assert_as_likely(got["many"][row], weights)
        assert_as_likely(got["few"][:, row], weights)
        order = got["distinct"][:, row]
        assert all(len(set(each)) == 3 and weights[each].all() for each in order)
        assert_as_likely(order[:, 0], weights)
        rest = np.where(np.arange(6) == weights.argmax(), 0, weights)
        assert_as_likely(order[order[:, 0] == weights.argmax(), 1], rest)


def test_dropout_is_one_kernel(tmp_path):
    (tmp_path / "dropout.frit").write_text("""frit 1
        %state = input i64[2]
        %x = input f32[n,100]
        %u, %next = random_uniform %state shape=[n,100]
        %y = mul %x, %u
        output %y""")
    plan = call("show", tmp_path / "dropout.frit", "--stage", "plan").stdout
    assert plan.count("run step") == 1


@pytest.mark.parametrize(
    ("op", "parameters", "attributes", "message"),
    [
        ("random_uniform", [1.0, 0.0], "shape=[1]", "low and high must be finite, and in order"),
        ("random_normal", [0.0, -1.0], "shape=[1]", "the deviation must be at least 0"),
        ("random_bernoulli", [np.nan], "", "p must be from 0 to 1"),
        ("random_integers", [3, 3], "shape=[1]", "low must be below high"),
        (
            "random_integers",
            [0, 257],
            "shape=[1] dtype=u8",
            "low must be below high, and the dtype",
        ),
        ("random_multinomial", [[2.0, -1.0]], "", "each weight must be at least 0"),
        ("random_multinomial", [[0.0, 0.0]], "", "the weights must have a finite sum above 0"),
    ],
)
def test_parameters_out_of_range_are_faults(tmp_path, op, parameters, attributes, message):
    arrays = [np.array(each) for each in ([1, 2], *parameters)]
    types = [f"{dtype_text(each.dtype)}{list(each.shape)}" for each in arrays]
    program = load_call(tmp_path, op, types, attributes, results=2)
    with pytest.raises(IndexError, match=f"{op}: {message}"):
        program.run({f"x{i}": each for i, each in enumerate(arrays)})


@pytest.mark.parametrize(
    ("op", "types", "attributes", "message"),
    [
        ("philox", ["u32[3]", "u32[2]"], "", "the counter must have a last extent of 4"),
        (
            "random_bits",
            ["u32[2]"],
            "shape=[1]",
            "the state must be u64[2] or i64[2], unlike u32[2]",
        ),
        ("random_uniform", ["u64[2]"], "shape=[1] dtype=i32", "dtype cannot be i32"),
        ("random_normal", ["u64[2]", "f32[]"], "shape=[1]", "it takes both parameters or neither"),
        (
            "random_bernoulli",
            ["u64[2]", "f32[3]"],
            "shape=[2]",
            "a parameter must broadcast to [2]",
        ),
        (
            "random_integers",
            ["u64[2]", "f32[]", "i8[]"],
            "shape=[]",
            "a parameter must be of integ",
        ),
        ("random_multinomial", ["u64[2]", "f32[2]"], "k=3", "the weights must have a last extent"),
    ],
)
def test_refusals(tmp_path, op, types, attributes, message):
    with pytest.raises(ValueError, match=re.escape(f"{op}: {message}")):
        load_call(tmp_path, op, types, attributes)
