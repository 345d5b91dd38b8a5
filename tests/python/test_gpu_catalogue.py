"""Every primitive and its derivatives on GPUs, and the same programs through NVRTC. The cases are
those of the CPU's tests, many to a program. The full suite has them in more dtypes."""

import ctypes
import os
import re
from ctypes import c_char_p, c_int, c_void_p

import c_api as c
import meanings
import numpy as np
import pytest
import safetensors.numpy
import test_every_derivative as derivatives
import test_every_dtype as values
import test_halves as halves
from command import call
from derivative_cases import CASES, WITH_GIVEN_DERIVATIVE, WITHOUT_DERIVATIVE
from gpu_api import options_free, options_new, set_device
from gpus import build_cubins, with_nvrtc
from library import bind

import frit

FULL = bool(os.environ.get("FRIT_TEST_FULL"))
NOT_PRIMITIVE = {"composition", "guard", "pack", "unpack", "trace"}
PRIMITIVES = {
    row[0] for row in map(str.split, call("ops").stdout.splitlines()) if row[1] not in NOT_PRIMITIVE
}
VALUE_DTYPES = ["f32", "i32", "bf16", "c64", *(["f64", "f16", "i8", "u64", "bool"] * FULL)]
DERIVATIVE_DTYPES = [np.float32, *[np.complex128] * FULL]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, at the edges


def rows_for(name):
    return [row for row in meanings.ROWS if row.op in PRIMITIVES and name in row.dtypes]


@pytest.mark.parametrize("name", VALUE_DTYPES)
def test_values(tmp_path, gpu, name):
    values.check_rows(tmp_path, name, rows_for(name), gpu)


# ---- Derivatives ----


def trials_for(folder, dtype):
    cases = [case for case in CASES if case.op in PRIMITIVES]
    return [
        derivatives.Trial(case, dtype, [3, "n"][i % 2], f"v{i}_").differentiate(folder, 1)
        for i, case in enumerate(cases)
        if derivatives.takes(case, dtype, folder)
    ]


def lines_of(trials):
    return [line for each in trials for line in each.lines]


@pytest.mark.parametrize("dtype", DERIVATIVE_DTYPES)
def test_derivatives(tmp_path, gpu, dtype):
    """Against the evaluator's, which test_every_derivative.py holds to central differences."""
    trials = trials_for(tmp_path, dtype)
    feeds = {name: x for each in trials for name, x in each.feeds(37).items()}
    got, wanted = (
        derivatives.run(derivatives.load(tmp_path, lines_of(trials), device), feeds)
        for device in (gpu, "reference")
    )
    tolerance = 1e-5 if dtype == np.float32 else 1e-11
    for trial in trials:
        for name in trial.types.keys() & wanted.keys():
            derivatives.assert_near(got[name], wanted[name], tolerance, f"{trial.case}: {name}")


# ---- The primitives that no row has ----

REGIONS_AND_EFFECTS = """frit 1
%x = input f32[n,4]
%state = input f32[4]
%limit = input f32[]
%w = literal f32[4] [1, 2, -1, 0]
%zero = literal f32[4] [0, 0, 0, 0]
%yes = literal bool[] true
%fits = less %x, %limit
check %fits message=large
%sum, %sums = loop %zero, %x, %w length=n carried=1 {
  %total = input f32[4]
  %row = input f32[4]
  %scale = input f32[4]
  %next = fma %row, %scale, %total
  output %next
  output %next
}
%top = max %sum
%is_small = less %top, %limit
%chosen = branch %is_small, %sum {
  %a = input f32[4]
  %b = mul %a, %a
  output %b
} else {
  %a = input f32[4]
  output %a
}
%cubed = composite %chosen name=cube {
  %a = input f32[4]
  %b = mul %a, %a
  %c = mul %b, %a
  output %c
}
%thirds = div %cubed, %limit
%rounded = floor %thirds
%through = get_grad %rounded
put_grad %thirds, %through
%loss = sum %rounded
%slope = grad %loss, %x
%doubled = while %yes, %state, %limit {
  %a = input f32[4]
  %most = input f32[]
  %b = add %a, %a
  %top = max %b
  %more = less %top, %most
  output %more
  output %b
}
%one = literal f32[4] [1, 1, 1, 1]
%growth = jvp %doubled, %state, %one
write %doubled, %state
sink %sums
print %loss message=loss
%count = extent value=n
read_extent %count value=kept bound=n
%places = iota shape=[kept] axis=0
output %loss
output %slope
output %growth
output %places
"""


def store_regions_and_effects(folder):
    (folder / "effects.frit").write_text(REGIONS_AND_EFFECTS)
    return folder / "effects.frit"


def test_regions_and_effects(tmp_path, gpu, capsys):
    program = frit.load(store_regions_and_effects(tmp_path), device=gpu)
    w, limit, state = np.float32([1, 2, -1, 0]), np.float32(8), np.float32([1, 0, -3, 0.5])
    with pytest.raises(IndexError, match="large"):
        program.run({"x": np.full((2, 4), 9, np.float32), "state": state, "limit": limit})
    for rows, power in (2, 6), (5, 3):
        x, written = np.ones((rows, 4), np.float32), state.copy()
        got = program.run({"x": x, "state": written, "limit": limit})
        total = rows * w
        assert got["loss"] == np.floor(total**power / 8).sum()
        assert (got["slope"] == power * total ** (power - 1) * w / 8).all()
        assert (got["growth"] == 8).all() and (written == 8 * state).all()
        assert got["places"].tolist() == list(range(rows))
        assert "loss" in capsys.readouterr().out


WEIGHTED = (
    "frit 1\n%x = input f32[2]\n%w = weight f32[2]\n%r = sqrt %w\n%y = mul %x, %r\noutput %y\n"
)


def test_a_prepared_weight(tmp_path, gpu):
    metadata = {"frit.version": "1", "frit.program": WEIGHTED}
    safetensors.numpy.save_file({"w": np.float32([4, 9])}, tmp_path / "p.safetensors", metadata)
    program = frit.load(tmp_path / "p.safetensors", device=gpu)
    assert program.run({"x": np.float32([5, 7])})["y"].tolist() == [10, 21]


HALVES = halves.PRODUCT + "%y = sin %z\n" + halves.BACK


def test_a_forward_and_a_backward_half(tmp_path, gpu):
    halves.compare(HALVES, tmp_path, gpu)


EXTERNAL = """frit 1
%x = input f32[4]
%a = add %x, %x
%b = external %a name=reverse types=[f32[4]]
%y = sub %b, %x
output %y"""
SHAPE_RULE = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_void_p, c_void_p)
FUNCTION = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)
add_external = bind("frit_graph_add_external", c_int, c_void_p, c_char_p, *[c_void_p] * 3)
add_result = bind("frit_invocation_add_result", None, c_void_p, c_char_p)
data_of = bind("frit_invocation_data", ctypes.POINTER(ctypes.c_float), c_void_p, c_int)


def test_an_external_op(gpu):
    @FUNCTION
    def reverse(invocation, _):
        for i in range(4):
            data_of(invocation, 1)[i] = data_of(invocation, 0)[3 - i]

    rule = SHAPE_RULE(lambda invocation, *_: add_result(invocation, b"f32[4]"))
    graph, options = c.graph_parse(EXTERNAL.encode(), b"case"), options_new()
    assert add_external(graph, b"reverse", rule, reverse, None) == 0
    set_device(options, gpu.encode())
    program = c.compile_graph(graph, options)
    assert program, c.graph_error(graph)
    context, x = c.context_new(program), np.float32([1, 2, 4, 8])
    c.set_input(context, b"x", c.F32, 1, x.ctypes.shape, None, x.ctypes.data)
    assert c.run(context) == 0
    assert c.output_data(context, 0)[:4] == [15, 6, 0, -6]
    c.context_free(context), c.program_free(program), c.graph_free(graph), options_free(options)


# ---- All of them ----


def test_every_primitive_is_reached(tmp_path):
    texts = REGIONS_AND_EFFECTS + WEIGHTED + HALVES + EXTERNAL
    written = set(re.findall(r"^ *(?:%.*? = )?(\w+)", texts, re.MULTILINE))
    assert written | {row.op for name in VALUE_DTYPES for row in rows_for(name)} >= PRIMITIVES
    derived = {each.case.op for each in trials_for(tmp_path, np.float32) if each.claims}
    assert derived == PRIMITIVES - {*WITHOUT_DERIVATIVE, *WITH_GIVEN_DERIVATIVE}


@with_nvrtc
def test_nvrtc_builds_them(tmp_path, emulator, architecture):
    folders = [tmp_path / name for name in VALUE_DTYPES]
    for folder in folders:
        folder.mkdir()
        values.check_rows(folder, folder.name, rows_for(folder.name), "reference")
    build_cubins(emulator, architecture, [each / "ops.frit" for each in folders], strict=True)
    paths = [store_regions_and_effects(tmp_path)]
    for dtype in DERIVATIVE_DTYPES:
        paths.append(tmp_path / f"{dtype.__name__}.frit")
        paths[-1].write_text("\n".join(["frit 1", *lines_of(trials_for(tmp_path, dtype))]))
    build_cubins(emulator, architecture, paths)
