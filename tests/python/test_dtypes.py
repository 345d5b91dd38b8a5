"""The 16-bit floats and the dtypes for storage, against NumPy, ml_dtypes and exact arithmetic."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from command import call, refusal
from narrow import DTYPES, Cases, assert_identical
from onnx import TensorProto, helper, numpy_helper

import frit

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # cases overflow on purpose

HALVES = ["f16", "bf16"]
FLOATS = [*HALVES, "f8e4m3", "f8e5m2", "f8e4m3fnuz", "f8e5m2fnuz", "f4e2m1"]
PACKED_INTEGERS = ["i4", "u4", "i2", "u2"]
NARROW = FLOATS + PACKED_INTEGERS


def every(name):
    dtype = np.dtype(DTYPES[name])
    info = ml_dtypes.finfo if name in FLOATS else ml_dtypes.iinfo
    return np.arange(2 ** info(dtype).bits).astype(f"u{dtype.itemsize}").view(dtype)


def cast(x, name):
    """ml_dtypes' conversion, but that ONNX's rule for float4 turns NaN into 6."""
    return (np.where(x != x, 6, x) if name == "f4e2m1" else x).astype(DTYPES[name])


def ties(name):
    """Each finite size, and the points halfway to the next one, with overflow as the last."""
    sizes = np.unique(np.abs(every(name).astype(np.float64)))
    sizes = sizes[np.isfinite(sizes)]
    following = np.append(sizes[1:], 2 * sizes[-1] - sizes[-2])
    return sizes, following, (sizes + following) / 2


def both_signs(*parts):
    sizes = np.concatenate(parts)
    return np.concatenate([sizes, -sizes])


# ---- Conversions ----


def test_broadcast_values_narrow(tmp_path):
    cases, row = Cases(), np.float32([0, 1, 1])
    spread = cases.op(f"broadcast {cases.input(row)} shape=[2,3] axes=[1]")
    ones, codes = cases.op("ones shape=[5]"), cases.op("ones shape=[5] dtype=u8")
    for name in NARROW:
        cases.expect(f"convert {spread} dtype={name}", cast(np.tile(row, (2, 1)), name))
        cases.expect(f"convert {ones} dtype={name}", cast(np.ones(5), name))
    cases.expect(f"bitcast {codes} dtype=f8e5m2", np.ones(5, np.uint8).view(DTYPES["f8e5m2"]))
    cases.check(tmp_path)


def test_every_code_widens_and_narrows(tmp_path):
    cases = Cases()
    for name in NARROW:
        codes = every(name)
        x, exact = cases.input(codes), codes.astype(np.float64)
        for to in ["f32", "f64", "bool", *FLOATS]:
            cases.expect(f"convert {x} dtype={to}", cast(exact, to))
        for to in ["i16", "i4", "u2"]:
            limits = ml_dtypes.iinfo(DTYPES[to])
            whole = (
                np.clip(np.nan_to_num(exact), limits.min, limits.max) if name in FLOATS else exact
            )
            cases.expect(f"convert {x} dtype={to}", whole.astype(np.int64).astype(DTYPES[to]))
    cases.check(tmp_path)


def test_every_tie_and_its_neighbours_round_once(tmp_path):
    """ml_dtypes takes float64 through float32, so what is expected of those is worked out here."""
    cases = Cases()
    for name in FLOATS:
        below, above, middle = ties(name)
        at = middle.astype(np.float32)
        edges = np.float32([np.inf, np.nan, 3.4e38, 1e-45, 1e-38])
        x = both_signs(np.nextafter(at, -np.inf), at, np.nextafter(at, np.inf), edges)
        cases.expect(f"convert {cases.input(x)} dtype={name}", cast(x, name))
        x = both_signs(
            np.nextafter(middle, 0), middle, np.nextafter(middle, np.inf), [1e300, 1e-320]
        )
        wanted = both_signs(below, middle, above, [np.inf, 0]).astype(np.float32)
        cases.expect(f"convert {cases.input(x)} dtype={name}", cast(wanted, name))
    cases.check(tmp_path, targets=["native", "portable"])


def test_powers_of_two(tmp_path):
    cases, codes = Cases(), np.arange(256, dtype=np.uint8)
    powers = np.append(2.0 ** np.arange(-127, 128), np.nan)
    stored = cases.input(codes.view(DTYPES["f8e8m0"]))
    for name in ["f32", "f64"]:
        cases.expect(f"convert {stored} dtype={name}", powers.astype(DTYPES[name]))
        middle = (1.5 * powers[:-1]).astype(DTYPES[name])
        x = np.concatenate([np.nextafter(middle, 0), middle, [0, -0.0, 1e-44, -1, np.inf, np.nan]])
        wanted = np.uint8([*codes[:-1], *codes[1:], 0, 0, 0, 255, 255, 255]).view(DTYPES["f8e8m0"])
        cases.expect(f"convert {cases.input(x.astype(middle.dtype))} dtype=f8e8m0", wanted)
    whole = cases.input(np.int64([3 * 2**60 - 1, 3 * 2**60, 0]))
    cases.expect(f"convert {whole} dtype=f8e8m0", np.uint8([188, 189, 0]).view(DTYPES["f8e8m0"]))
    cases.check(tmp_path)


def nearest_bfloat16(number):
    step = 2 ** max(abs(number).bit_length() - 8, 0)
    count, rest = divmod(number, step)
    return float((count + (2 * rest > step or (2 * rest == step and count % 2))) * step)


def test_integers_round_once_and_wrap(tmp_path):
    halfway = [
        odd << shift for odd in (1, 17, 19, 257, 259, 511, 2049, 4095) for shift in range(64)
    ]
    numbers = [sign * (n + d) for n in [*halfway, 2**64] for d in (-1, 0, 1) for sign in (1, -1)]
    cases = Cases()
    for name in ["i8", "u16", "i32", "u32", "i64", "u64"]:
        limits = np.iinfo(DTYPES[name])
        fitting = [n for n in numbers if limits.min <= n <= limits.max]
        integers = np.array(fitting, DTYPES[name])
        x = cases.input(integers)
        cases.expect(
            f"convert {x} dtype=bf16", cast(np.array([*map(nearest_bfloat16, fitting)]), "bf16")
        )
        for to in ["f16", "f8e4m3", "f4e2m1"]:
            cases.expect(f"convert {x} dtype={to}", cast(integers.astype(np.float64), to))
        cases.expect(f"convert {x} dtype=i4", integers.astype(np.int8).astype(ml_dtypes.int4))
    flags = np.array([True, False, True])
    for to in NARROW:
        cases.expect(f"convert {cases.input(flags)} dtype={to}", cast(flags.astype(np.float32), to))
    cases.check(tmp_path)


# ---- Arithmetic ----


def test_each_op_rounds_inside_a_fused_kernel(tmp_path):
    cases = Cases()
    for name in HALVES:
        a = every(name)
        b = np.random.default_rng(0).permutation(a)
        x, y = cases.input(a), cases.input(b)
        for op, function in {
            "add": np.add,
            "mul": np.multiply,
            "div": np.divide,
            "less": np.less,
        }.items():
            cases.expect(f"{op} {x}, {y}", function(a, b))
        cases.expect(f"sqrt {x}", np.sqrt(a))
        cases.expect(f"sub {cases.op(f'add {x}, {y}')}, {y}", a + b - b)
        cases.expect(f"add {cases.op(f'mul {y}, {x}')}, {y}", b * a + b)
    cases.check(tmp_path)


def test_a_long_chain_compiles(tmp_path):
    cases, wanted, step = Cases(), np.float16([1, 1000, -3]), np.float16([0.1, 0.3, 0.7])
    x, y = cases.input(wanted), cases.input(step)
    for _ in range(150):
        x, wanted = cases.op(f"add {x}, {y}"), wanted + step
    cases.expect(f"neg {x}", -wanted)
    cases.check(tmp_path)


def assert_nearest_or_next(got, wanted, label):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), label
    apart = np.abs(got.view(np.int16).astype(int) - wanted.view(np.int16))
    assert apart.max() <= 1 and (apart > 0).mean() < 0.02, label


def test_sums_and_compositions_round_once(tmp_path):
    """In their own dtype these sums would stall, and in float16 the squares would overflow."""
    rng, cases = np.random.default_rng(1), Cases()
    for name in HALVES:
        a, b = (
            cast(rng.uniform(200, 400, (6, 3000)), name),
            cast(rng.uniform(0, 0.01, (3000, 20)), name),
        )
        x, y, wide, small = cases.input(a), cases.input(b), a.astype(float), b.astype(float)
        powers = np.exp(small)
        for text, wanted in {
            f"sum {y} axes=[0]": small.sum(0),
            f"mean {x} axes=[1]": wide.mean(1),
            f"matmul {x}, {y}": wide @ small,
            f"rms_norm {x}": wide / np.sqrt((wide**2).mean(1, keepdims=True) + 1e-5),
            f"softmax {y}": powers / powers.sum(1, keepdims=True),
            f"exp {y}": powers,
            f"scan {y} axis=0": small.cumsum(0),
        }.items():
            cases.expect(text, cast(wanted, name))
    cases.check(tmp_path, assert_nearest_or_next)


def load_text(folder, text, **options):
    (folder / "model.frit").write_text(f"frit 1\n{text}\n")
    return frit.load(folder / "model.frit", **{"device": "reference", **options})


def test_promotion_is_numpys(tmp_path):
    names = [name for name in DTYPES if name in HALVES or name not in [*NARROW, "f8e8m0"]]
    for a, b in [(a, b) for a in [*HALVES, "c64", "c128"] for b in names]:
        try:
            wanted = np.promote_types(DTYPES[a], DTYPES[b])
        except TypeError:  # bfloat16 with what it does not hold
            wanted = np.promote_types(np.float32, DTYPES[b if a == "bf16" else a])
        text = f"%a = input {a}[]\n%b = input {b}[]\n%x = add %a, %b\n%y = add %b, %a"
        outputs = load_text(tmp_path, f"{text}\noutput %x\noutput %y").outputs
        assert [port.dtype for port in outputs] == [wanted] * 2, (a, b)


@pytest.mark.parametrize(
    "op", ["add %x, %x", "zeta %y, %x", "add %y, %x", "exp %x", "sum %x", "scan %x"]
)
@pytest.mark.parametrize("name", ["f8e4m3", "i4"])
def test_storage_dtypes_have_no_arithmetic(tmp_path, name, op):
    with pytest.raises(ValueError, match=rf"not defined for {name}\[2\]"):
        load_text(tmp_path, f"%x = input {name}[2]\n%y = input f32[2]\n%z = {op}\noutput %z")


# ---- Ways in and out ----


def test_packed_tensors_of_any_size_and_strides(tmp_path):
    text = "%x = input i2[m,n]\n%y = convert %x dtype=i4\n%z = convert %x dtype=f32"
    text += "\noutput %x\noutput %y\noutput %z"
    values = np.random.default_rng(2).integers(-2, 2, (9, 70)).astype(ml_dtypes.int2)
    for device in ["reference", "cpu"]:
        program = load_text(tmp_path, text, device=device)
        for x in [values, values.T, values[::-2, 1:4], values[:1, :1], values[:0]]:
            for got in program.run({"x": x}).values():
                assert_identical(got, x.astype(np.int8).astype(got.dtype))


LITERALS = {
    "f16": "0.0999756,-65504,5.96046e-08,-0,inf,nan",
    "bf16": "0.100098,3.38953e+38,-inf",
    "f8e4m3": "448,-0.00195312,nan",
    "f8e5m2": "57344,-inf,nan",
    "f8e4m3fnuz": "-240,0,nan",
    "f8e8m0": "5.87747e-39,0.5,nan",
    "f4e2m1": "6,-0.5,-0",
    "i4": "-8,7,0",
    "u2": "3,0,1,2,3",
    "c64": "1-2j,0+1e-05j,-1e+10+infj,nan-0j",
    "c128": "0.1+0.2j",
}


def test_literals_read_and_print(tmp_path):
    cases = Cases()
    for name, text in LITERALS.items():
        values = np.array([*map(complex if name[0] == "c" else float, text.split(","))])
        cases.expect(f"literal {name}[{len(values)}] [{text}]", values.astype(DTYPES[name]))
    cases.check(tmp_path)
    shown = call("show", tmp_path / "cases.frit", "--stage", "graph").stdout
    assert [text for text in LITERALS.values() if f"[{text}]" not in shown] == []


@pytest.mark.parametrize(
    "literal",
    [
        "f16 65520",
        "f8e4m3 inf",
        "f8e4m3 480",
        "f8e5m2fnuz inf",
        "f8e8m0 -2",
        "f4e2m1 nan",
        "f4e2m1 7",
        "i4 8",
        "u2 -1",
        "c64 1+j",
        "c64 1+2",
    ],
)
def test_literals_out_of_range_are_refused(tmp_path, literal):
    name, value = literal.split()
    with pytest.raises(ValueError, match=name):
        load_text(tmp_path, f"%x = literal {name}[] {value}\noutput %x")


def test_arrays_are_never_reinterpreted(tmp_path):
    text = "%x = input f8e4m3[1]\noutput %x"
    for other in [np.uint8, ml_dtypes.int4, ml_dtypes.float8_e5m2]:
        with pytest.raises(TypeError, match="but the model takes float8_e4m3fn"):
            load_text(tmp_path, text).run({"x": np.ones(1, other)})


def test_the_command_reads_writes_and_checks_them(tmp_path):
    cases, path = Cases(), tmp_path / "model.frit"
    for name in [*NARROW, "c64", "c128"]:
        array = np.asfortranarray(
            np.float32([[1, 0, 1], [0, 0, 1], [1, 1, 0]]).astype(DTYPES[name])
        )
        cases.expect(f"convert {cases.input(array)} dtype={name}", array)
    path.write_text(cases.text())
    for name, array in cases.feeds.items():
        swaps = array.dtype.kind == "c" or array.dtype == np.float16
        np.save(tmp_path / name, array.astype(array.dtype.newbyteorder()) if swaps else array)
    files = [f"{name}={tmp_path / name}.npy" for name in cases.feeds]
    call("run", path, *files, "-o", tmp_path / "out")
    for name, (wanted, _) in cases.wanted.items():
        assert_identical(np.load(tmp_path / "out" / f"{name}.npy").view(wanted.dtype), wanted)
    shown = call("run", path, *files).stdout
    assert shown.count("1 0 1 0 0 1 1 1 ...") == len(NARROW) and shown.count("1+0j 0+0j 1+0j") == 2
    assert call("check", path, "--random").stdout.count("agrees") == len(cases.wanted)
    np.save(tmp_path / "v0", np.zeros((3, 3), np.uint16))
    assert "must be f16[3,3], not u16[3,3]" in refusal("run", path, *files)


# ---- ONNX ----


def run_model(folder, model, feeds):
    onnx.save(model, folder / "model.onnx")
    for device in ["reference", "cpu"]:
        yield frit.load(folder / "model.onnx", device=device).run(feeds)


def test_a_chain_of_casts_keeps_its_losses(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        losses (float[7] x) => (float[7] lost) {
            half = Cast <to = 10> (x)
            wide = Cast <to = 1> (half)
            lost = Sub(wide, x)
        }""")
    x = np.float32([0.875, -0.5, 0, -3.25, 2049, 2051, 70000])
    for got in run_model(tmp_path, model, {"x": x}):
        assert_identical(got["lost"], np.float32([0, 0, 0, 0, -1, 1, np.inf]))


@pytest.mark.parametrize("name", ["i4", "f8e4m3", "c64"])
def test_onnx_moves_any_dtype(tmp_path, name):
    table = np.arange(-7, 8).reshape(3, 5).astype(DTYPES[name])
    nodes = [
        helper.make_node("Transpose", ["table"], ["turned"]),
        helper.make_node("Gather", ["turned", "i"], ["rows"]),
        helper.make_node("Concat", ["rows", "turned"], ["joined"], axis=0),
        helper.make_node("Pad", ["joined", "pads"], ["y"]),
    ]
    constants = {"table": table, "pads": np.array([0, 1, 0, 0])}
    graph = helper.make_graph(
        nodes,
        "moves",
        [helper.make_tensor_value_info("i", TensorProto.INT64, ["n"])],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(array, label) for label, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 25)])
    wanted = np.zeros((7, 4), table.dtype)
    wanted[:, 1:] = table.T[[4, 1, 0, 1, 2, 3, 4]]
    for got in run_model(tmp_path, model, {"i": np.array([-1, 1])}):
        assert_identical(got["y"], wanted)


def test_initializers_raw_and_listed(tmp_path):
    nodes, tensors, wanted = [], [], {}
    for name in NARROW:
        for count, raw in [(3, False), (35, False), (35, True)]:
            array, label = np.resize(every(name)[::-1][-15:], count), f"{name}_{count}_{raw}"
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            listed = helper.make_tensor(label, element, [count], array)
            tensors.append(numpy_helper.from_array(array, label) if raw else listed)
            nodes.append(
                helper.make_node("Cast", [label], [f"{label}_wide"], to=TensorProto.DOUBLE)
            )
            wanted[f"{label}_wide"] = array.astype(np.float64)
    wanted["pairs"] = np.complex64([1 + 2j, -3j])
    tensors.append(helper.make_tensor("pairs", TensorProto.COMPLEX64, [2], wanted["pairs"]))
    outputs = [helper.make_empty_tensor_value_info(label) for label in wanted]
    model = helper.make_model(
        helper.make_graph(nodes, "stored", [], outputs, tensors),
        opset_imports=[helper.make_opsetid("", 25)],
    )
    for got in run_model(tmp_path, model, {}):
        for label, array in wanted.items():
            assert_identical(got[label], array, label)
