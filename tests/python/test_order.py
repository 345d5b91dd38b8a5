"""Scatter, scan and argsort against NumPy."""

import numpy as np
import pytest

import frit

RANDOM = np.random.default_rng(3)
UFUNCS = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}
SHAPES = [(1, 1, 1), (3, 5, 19), (2, 0, 4), (70, 33, 1), (1, 300, 130)]
devices = pytest.mark.parametrize("device", ["cpu", "reference"])


def load(tmp_path, device, lines, **options):
    path = tmp_path / "case.frit"
    path.write_text("\n".join(["frit 1", *lines]))
    return frit.load(path, device=device, **options)


def floats(shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


@devices
def test_scatter_applies_updates_in_order(tmp_path, device):
    lines = ["%x = input f32[a,n,b]", "%i = input i64[p,2]", "%u = input f32[a,p,2,b]"]
    for how in ["set", *UFUNCS]:
        lines += [f"%{how} = scatter %x, %i, %u axis=1 combine={how}", f"output %{how}"]
    program = load(tmp_path, device, lines)
    for a, n, b in SHAPES:
        indices = RANDOM.integers(-n, max(n, 1), (40 if n else 0, 2))
        x, updates = floats((a, n, b)), floats((a, len(indices), 2, b))
        got = program.run({"x": x, "i": indices, "u": updates})
        for how, result in got.items():
            want = x.copy()
            for place, index in np.ndenumerate(indices):
                new = updates[:, place[0], place[1]]
                want[:, index] = new if how == "set" else UFUNCS[how](want[:, index], new)
            np.testing.assert_array_equal(result, want, err_msg=how)
    with pytest.raises(IndexError, match="index -4 is out of range for an axis of extent 3"):
        program.run({"x": floats((1, 3, 1)), "i": np.array([[0, -4]]), "u": floats((1, 1, 2, 1))})


@devices
@pytest.mark.parametrize("strict", [True, False])
def test_scan_rounds_each_step(tmp_path, device, strict, pytestconfig):
    regroups = device == "cpu" and pytestconfig.getoption("gpu") and not strict
    cases = [(how, axis) for how in UFUNCS for axis in (1, 2) if how != "add" or not regroups]
    lines = ["%x = input f32[a,n,b]"]
    for how, axis in cases:
        lines += [f"%{how}{axis} = scan %x axis={axis} combine={how}", f"output %{how}{axis}"]
    program = load(tmp_path, device, lines, strict=strict)
    for shape in SHAPES:
        x = floats(shape)
        x.flat[200::211] = np.nan
        got = program.run({"x": x})
        for how, axis in cases:
            with np.errstate(all="ignore"):
                want = UFUNCS[how].accumulate(x, axis)
            np.testing.assert_array_equal(got[f"{how}{axis}"], want)


@devices
def test_argsort_is_stable_both_ways(tmp_path, device):
    reals = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, -1e-40, 1.5, -1.5, -2, 7]
    pools = {
        "f32": np.array(reals, np.float32),
        "f64": np.array(reals),
        "i8": np.array([-128, -1, 0, 1, 127], np.int8),
        "i64": np.array([-(2**63), -1, 0, 2**63 - 1]),
        "u64": np.array([0, 1, 2**63 - 1, 2**63, 2**64 - 1], np.uint64),
        "bool": np.array([False, True]),
    }
    lines = []
    for name in pools:
        lines += [f"%{name} = input {name}[a,n,b]"]
        for way, flag in ("up", "false"), ("down", "true"):
            lines += [f"%{way}{name} = argsort %{name} axis=1 descending={flag}"]
            lines += [f"output %{way}{name}"]
    program = load(tmp_path, device, lines)
    for shape in [*SHAPES[:-1], (2, 64, 1), (1, 1000, 3)]:
        inputs = {name: RANDOM.choice(pool, shape) for name, pool in pools.items()}
        got = program.run(inputs)
        for name, x in inputs.items():
            np.testing.assert_array_equal(got[f"up{name}"], np.argsort(x, 1, kind="stable"))
            backward = np.argsort(x[:, ::-1], 1, kind="stable")[:, ::-1]
            np.testing.assert_array_equal(got[f"down{name}"], shape[1] - 1 - backward)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("scan %x axis=0 combine=set", "scan: combine is set, and should be add, mul, min or max"),
        ("scatter %x, %i, %x axis=0", r"the updates are f32\[4\], and should be f32\[2\]"),
        ("argsort %x axis=1", "argsort"),
    ],
)
def test_misuse_is_refused(tmp_path, line, message):
    with pytest.raises(ValueError, match=message):
        load(
            tmp_path, "cpu", ["%x = input f32[4]", "%i = input i64[2]", f"%y = {line}", "output %y"]
        )


@devices
def test_halves_accumulate_in_float32(tmp_path, device):
    lines = ["%x = input f16[n]", "%i = input i64[n]", "%s = scan %x", "%a = argsort %x"]
    lines += ["%t = scatter %x, %i, %x combine=add", "output %s", "output %a", "output %t"]
    x = np.array([2048, 1, 1, -3, 1, 1], np.float16)
    got = load(tmp_path, device, lines).run({"x": x, "i": np.array([1, 0, 0, 2, 0, 0])})
    assert got["s"].tolist() == [2048, 2048, 2050, 2047, 2048, 2048]
    assert got["a"].tolist() == [3, 1, 2, 4, 5, 0]
    assert got["t"].tolist() == [2052, 2048, -2, -3, 1, 1]


def test_any_number_of_threads_gives_the_same_order(tmp_path):
    lines = ["%x = input f32[200,700]", "%i = input i64[700]"]
    lines += ["%across = argsort %x axis=1", "%down = argsort %x axis=0", "%sorted = sort %x"]
    lines += ["%top, %at = top_k %x k=9", "%added = scatter %x, %i, %x axis=1 combine=add"]
    lines += [f"output %{name}" for name in ("across", "down", "sorted", "at", "added")]
    x, i = floats((200, 700)).round(1), RANDOM.integers(0, 9, 700)  # with many ties
    added = x.copy()
    np.add.at(added, (slice(None), i), x)
    wanted = [np.argsort(x, 1, kind="stable"), np.argsort(x, 0, kind="stable"), np.sort(x)]
    wanted += [np.argsort(-x, 1, kind="stable")[:, :9], added]
    for threads in 1, 2, 3, 7:
        got = load(tmp_path, "cpu", lines, threads=threads).run({"x": x, "i": i})
        for (name, array), want in zip(got.items(), wanted, strict=True):
            np.testing.assert_array_equal(array, want, err_msg=f"{name} on {threads}")
