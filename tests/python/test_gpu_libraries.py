"""Work that is offered to cuBLASLt and cuDNN."""

import re
from ctypes import byref, c_void_p

import c_api as c
import gpu_api as g
import numpy as np
import pytest
from command import call
from library_cases import BY_POSITION, CASES, DTYPES, WIDE_HEADS, Case, feeds_for, write

import frit

on_each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def check(program, case, n=70):
    feeds = feeds_for(case.inputs, {"n": n})
    got = program.run(feeds)["y"]
    wanted = case.wanted(*(x.astype(np.float64) for x in feeds.values())).astype(got.dtype)
    np.testing.assert_allclose(
        got.astype(np.float64), wanted.astype(np.float64), rtol=0, atol=case.tolerance
    )


@pytest.fixture
def libraries(emulator, monkeypatch):
    """The emulator, on which libraries are the quicker. The command finds it too."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(emulator.folder))
    emulator.kernel_delay = 1000
    yield emulator
    emulator.kernel_delay = emulator.library_delay = 0
    emulator.libraries_decline = emulator.captures_fail = 0


def work_of_a_run(emulator, program, case, n=70):
    names = "library_calls", "launches", "replays"
    before = [getattr(emulator, name) for name in names]
    check(program, case, n)
    return [getattr(emulator, name) - count for name, count in zip(names, before, strict=True)]


def steps_of(path, *options):
    plan = call("show", path, "--device", "cuda", "--stage", "plan", *options).stdout
    steps, depth = [], 0
    for line in plan.splitlines():
        if line.startswith(("run composite", "run step")) and not depth:
            steps.append(re.search(r"name=(\w+)|$", line)[1] or "kernel")
        depth += line.startswith("run composite") - (line == "end of composite")
    return steps


@on_each_case
def test_on_a_real_device(tmp_path, request, case):
    if not (request.config.getoption("gpu") or "").startswith("cuda"):
        pytest.skip("it needs --gpu cuda")
    program = frit.load(write(tmp_path, case))
    for _ in range(3):
        check(program, case)


@on_each_case
def test_a_library_does_the_work_with_no_needless_copy(tmp_path, libraries, case):
    path = write(tmp_path, case)
    assert steps_of(path) == case.steps
    program = frit.load(path, device="cuda")
    check(program, case)
    assert work_of_a_run(libraries, program, case)[0] == 1


@on_each_case
def test_kernels_do_what_a_library_declines(tmp_path, libraries, case):
    libraries.libraries_decline = 1
    assert work_of_a_run(libraries, frit.load(write(tmp_path, case), device="cuda"), case)[0] == 0


def draw_product(random, number):
    """Lines of text, inputs and the function of them. Symbols make it look large."""
    letters = iter("abcdef")
    batch, rows, summed, columns = (
        [next(letters) for _ in range(count)]
        for count in random.permutation([1, 1, 2, random.integers(2)])
    )
    left, right, result = (
        "".join(random.permutation(axes))
        for axes in (batch + rows + summed, batch + summed + columns, batch + rows + columns)
    )
    dtype, equation = random.choice(list(DTYPES)), f"{left},{right}->{result}"
    shapes = {f"x{number}": left, f"w{number}": right, f"b{number}": result[-1]}
    inputs = {name: f"{dtype}[{','.join(axes)}]" for name, axes in shapes.items()}
    text = f'%y{number} = einsum %x{number}, %w{number} equation="{equation}"\n'
    text += f"%z{number} = add %y{number}, %b{number}\n"
    output = f"{random.choice(['y', 'z'])}{number}"
    return (
        f"{text}output %{output}",
        inputs,
        {output: lambda x, w, b: np.einsum(equation, x, w) + b * (output[0] == "z")},
    )


def test_products_with_their_axes_in_any_order(tmp_path, libraries):
    random = np.random.default_rng(0)
    drawn = [draw_product(random, number) for number in range(24)]
    lines = [f"%{name} = input {type}" for _, inputs, _ in drawn for name, type in inputs.items()]
    path = tmp_path / "products.frit"
    path.write_text("\n".join(["frit 1", *lines, *(text for text, _, _ in drawn)]))
    assert steps_of(path).count("product") >= len(drawn) // 2
    program = frit.load(path, device="cuda")
    for sizes in ([2, 3, 4, 5, 3, 2], [1, 4, 1, 3, 2, 1], [3, 1, 2, 1, 1, 4], [2, 0, 3, 2, 2, 1]):
        sizes = dict(zip("abcdef", sizes, strict=True))
        feeds = [feeds_for(inputs, sizes) for _, inputs, _ in drawn]
        got = program.run({name: x for each in feeds for name, x in each.items()})
        for (text, _, outputs), given in zip(drawn, feeds, strict=True):
            for name, wanted in outputs.items():
                wide = wanted(*(x.astype(np.float64) for x in given.values()))
                np.testing.assert_array_equal(got[name].astype(np.float64), wide, err_msg=text)


def test_kernels_do_the_work_if_they_are_quicker(tmp_path, libraries):
    libraries.library_delay = 100_000
    case = CASES["matmul"]
    program = frit.load(write(tmp_path, case), device="cuda")
    check(program, case)
    assert work_of_a_run(libraries, program, case, 71) == [0, 1, 0]


def test_similar_sizes_are_not_timed_again(tmp_path, libraries):
    case = CASES["matmul"]
    program = frit.load(write(tmp_path, case), device="cuda")
    for n in (0, 1, 70):
        check(program, case, n)
    assert work_of_a_run(libraries, program, case, 99)[1] == 0


@pytest.mark.parametrize("captures_fail", [0, 1])
def test_a_call_is_replayed_if_it_can_be_recorded(tmp_path, libraries, captures_fail):
    libraries.captures_fail = captures_fail
    case = CASES["convolution"]
    program = frit.load(write(tmp_path, case), device="cuda")
    for _ in range(2):
        check(program, case)
    assert work_of_a_run(libraries, program, case) == ([1, 3, 0] if captures_fail else [1, 0, 1])


def in_context(emulator, name, *arguments):
    driver, context = emulator.driver, c_void_p()
    driver.cuDevicePrimaryCtxRetain(byref(context), 0)
    driver.cuCtxPushCurrent_v2(context)
    code = getattr(driver, name)(*arguments)
    driver.cuCtxPopCurrent_v2(byref(context))
    assert code == 0


PRODUCT_AND_MORE = """%x = input f32[a,b,k]
%w = input f32[k,n]
%p = matmul %x, %w
%y = neg %p
output %y"""


@pytest.mark.parametrize(("earlier_runs", "rows", "calls"), [(1, 8, 1), (3, 8, 1), (1, 2, 0)])
def test_a_caller_can_capture_a_run(libraries, earlier_runs, rows, calls):
    """CUDA lets nobody launch a graph on a stream that is being captured, or wait for it."""
    stream, graph = c_void_p(0x7000), c_void_p()
    with g.Session("cuda", PRODUCT_AND_MORE) as room:

        def run(rows):
            room.bind(g.set_input, b"x", 0, [1, rows, 4])
            room.bind(g.set_input, b"w", 32, [4, 6])
            room.bind(g.set_output, b"y", 64, [1, rows, 6])
            assert c.run(room.context) == 0, g.context_error(room.context)

        assert g.set_stream(room.context, stream) == g.gpu_set_stream(room.gpu, stream) == 0
        for _ in range(earlier_runs):
            run(8)
        first = room.first + 1
        assert g.upload(room.gpu, room.memory, first.ctypes.data, first.nbytes) == 0
        in_context(libraries, "cuStreamBeginCapture_v2", stream, 0)
        try:
            run(rows)
        finally:
            in_context(libraries, "cuStreamEndCapture", stream, byref(graph))
        np.testing.assert_array_equal(room.read(), first)
        before = libraries.library_calls
        in_context(libraries, "cuGraphLaunch", graph, stream)
        in_context(libraries, "cuGraphDestroy", graph)
        wanted = -first[: rows * 4].reshape(rows, 4) @ first[32:56].reshape(4, 6)
        np.testing.assert_array_equal(room.read()[64 : 64 + wanted.size], wanted.ravel())
        assert libraries.library_calls == before + calls


@pytest.mark.parametrize("name", ["matmul", "convolution"])
@pytest.mark.parametrize("tf32", [False, True])
def test_tf32_only_when_asked_for(tmp_path, libraries, name, tf32):
    case = CASES[name]
    (left, x), (right, y) = feeds_for(case.inputs, {"n": 70}).items()
    program = frit.load(write(tmp_path, case), device="cuda", tf32=tf32)
    got = program.run({left: np.full_like(x, 1 + 2**-12), right: y})["y"]
    np.testing.assert_array_equal(got, case.wanted(np.full(x.shape, 1 if tf32 else 1 + 2**-12), y))


@pytest.mark.parametrize("tf32", [False, True])
def test_tensors_have_tf32_as_configured(libraries, tf32):
    frit.configure(tf32=tf32)
    x = frit.asarray(np.eye(170, dtype=np.float32) * (1 + 2**-12), device="cuda")
    lazily, traced = (np.asarray(f(x, x))[0, 0] for f in (frit.matmul, frit.jit(frit.matmul)))
    frit.configure()
    assert (lazily == 1, traced == 1) == (tf32, tf32)


@pytest.mark.parametrize("options", [["--strict"], ["--disable", "libraries"]])
def test_libraries_can_be_done_without(tmp_path, libraries, options):
    assert steps_of(write(tmp_path, CASES["matmul"]), *options) == ["kernel"]


def test_attention_in_float32_keeps_its_digits(tmp_path, libraries):
    text = WIDE_HEADS.format("%masked = clone %scaled").replace("dtype=bf16", "dtype=f32")
    assert "attention" not in steps_of(write(tmp_path, Case(BY_POSITION, text, None, [])))


def test_a_profile_has_the_librarys_step(tmp_path, libraries):
    case = CASES["matmul"]
    table = (
        frit.load(write(tmp_path, case), device="cuda")
        .profile(feeds_for(case.inputs, {"n": 70}), runs=1)
        .table
    )
    assert "library product of 1x70x260, 1x260x257" in table
    assert f"{2e-9 * 70 * 260 * 257:.4g} GFLOP" in table
