"""frit.Tensor on a GPU: lazy ops, derivatives, frit.jit, programs and DLPack."""

import os
import pickle

import dlpack
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tensor_cases import ARRAYS, GROUPS, assert_same, evaluate

import frit

X = np.arange(12, dtype=np.float32).reshape(3, 4) / 4
FULL = bool(os.environ.get("FRIT_TEST_FULL"))


@pytest.fixture
def cuda(request):
    gpu = request.config.getoption("gpu")
    if not gpu:
        request.getfixturevalue("emulator")
    elif not gpu.startswith("cuda") or gpu.partition(":")[2] not in ("", "0"):
        pytest.skip("DLPack is tested on the first CUDA device")
    return "cuda"


@pytest.fixture
def one_gpu(request):
    """For what is the same on every driver."""
    return request.config.getoption("gpu") or "opencl"


def traffic(emulator):
    return emulator.transfers, emulator.waits, emulator.allocations


def load(tmp_path, body, device):
    (tmp_path / "model.frit").write_text(f"frit 1\n{body}")
    return frit.load(tmp_path / "model.frit", device=device)


# ---- Moving and making ----


def test_tensors_go_there_and_back(gpu):
    packed = np.array([-8, 7, 1], ml_dtypes.int4)
    loud = np.array([0, 2, 255], np.uint8).view(bool)
    for array in X, X.T[::-1], X[:0], X.astype(">f8"), X.astype(ml_dtypes.bfloat16), packed, loud:
        x = frit.asarray(array, device=gpu)
        assert x.to_device(x.device) is x and x.device != "cpu"
        back = x.to_device("cpu")
        assert back.device == "cpu" and back.tolist() == array.tolist()
    x = frit.asarray(X, device=gpu)
    assert pickle.loads(pickle.dumps(x)).device == x.device
    assert repr(x).endswith(f"device={x.device!r})")
    assert x.device in frit.__array_namespace_info__().devices()


def test_device_put_goes_between_drivers_and_through_nests(emulator):
    long = np.arange(2**22 + 5, dtype=np.float32)  # more than is relayed at once
    there = frit.device_put({"a": (long, None)}, "opencl:0")
    here = frit.device_put(there, "cuda:0")
    assert (there["a"][0].device, here["a"][0].device, here["a"][1]) == ("opencl", "cuda", None)
    assert_array_equal(here["a"][0], long)
    with pytest.raises(ValueError, match="add: it mixes the devices cuda and opencl"):
        here["a"][0] + there["a"][0]


@pytest.mark.parametrize(
    "case, kind, words",
    [
        ("x + X", ValueError, "add: it mixes the devices {} and cpu"),
        ("frit.concat([frit.ones(1), x[0]])", ValueError, "mixes the devices {} and cpu"),
        ("x[frit.arange(2)]", IndexError, "mixes the devices {} and cpu"),
        ("frit.jit(frit.add)(x, frit.ones(4))", ValueError, "mixes the devices {} and cpu"),
        ("frit.ones(4).__setitem__(..., x[0])", ValueError, "mixes the devices cpu and {}"),
        ("frit.asarray(x, device='cpu', copy=False)", ValueError, "without a copy"),
        ("np.asarray(x, copy=False)", ValueError, "without a copy"),
        ("memoryview(x)", BufferError, "is on {}"),
        ("frit.grad(lambda y: y.to_device('cpu').sum())(x)", frit.TracingError, "derivative"),
        ("frit.grad(lambda y: (x * y).sum())(2.0)", ValueError, "mixes the devices {} and cpu"),
        ("x.to_device('reference')", ValueError, "not 'reference'"),
        ("x.to_device(x.device.partition(':')[0] + ':63')", RuntimeError, "device 63"),
    ],
)
def test_refusals(one_gpu, case, kind, words):
    x = frit.asarray(X, device=one_gpu)
    with pytest.raises(kind, match=words.format(x.device)):
        eval(case, globals() | {"x": x})


def test_creation_functions_take_a_device(one_gpu):
    cases = "zeros(3", "ones(3", "empty(3", "full(3, 2.5", "eye(3", "arange(3", "arange(0., 3"
    for call in *cases, "linspace(0, 1, 3", "asarray([1, 2]", "ones_like(X", "ops.iota(shape=[3]":
        assert eval(f"frit.{call}, device=one_gpu)").device != "cpu", call
    x = frit.full_like(frit.eye(3, device=one_gpu), 2.5) + frit.arange(3, device=one_gpu)
    assert frit.zeros_like(x).device == x.device != frit.zeros_like(x, device="cpu").device
    assert frit.asarray([[x[0, 1], 7.0]]).device == x.device
    assert x.tolist() == [[2.5, 3.5, 4.5]] * 3


# ---- Ops ----


WITH_HOST_ARRAYS = "np.arange(4) + a", "a + [1, 2, 3, 4]", "np.ones((2, 3)) @ a"


class OnDevice:
    """frit, but with the device given to the functions that make tensors from nothing."""

    def __init__(self, device):
        self.device = device

    def __getattr__(self, name):
        makers = "arange", "asarray", "empty", "eye", "full", "linspace", "ones", "zeros"
        function = getattr(frit, name)
        return (
            (lambda *a, **k: function(*a, **k, device=self.device)) if name in makers else function
        )


CASES = [case for group in GROUPS.values() for case in group if case not in WITH_HOST_ARRAYS]
SLICES = len(CASES) // 20


@pytest.mark.parametrize("first", range(SLICES if FULL else 1))
def test_results_stay_on_the_device_and_are_numpys(one_gpu, first):
    cases = CASES[first::SLICES]
    truth = frit.ones((), device=one_gpu) > 0  # which links them all
    linked = {name: frit.where(truth, x, x) for name, x in frit.device_put(ARRAYS, one_gpu).items()}
    results = [evaluate(case, OnDevice(one_gpu), linked) for case in cases]
    for case, got in zip(cases, results, strict=True):
        assert all(x.device == truth.device for x in (got if isinstance(got, tuple) else [got]))
        assert_same(got, evaluate(case, np, ARRAYS))


def test_numbers_of_every_width_keep_their_bits(gpu):
    numbers = [
        *(np.True_, np.int8(-3), np.uint16(65535), np.float16(-0.0), ml_dtypes.bfloat16(1.5)),
        *(np.int32(-(2**31)), np.float32(np.pi), np.int64(-5), np.uint64(2**64 - 1)),
        *(np.float64(-1e-310), np.complex64(1 - 2j), np.complex128(-np.e + 1e300j)),
    ]
    truth = frit.ones(2, dtype=bool, device=gpu) & True
    results = [frit.where(truth, number, number) for number in numbers]
    for number, got in zip(numbers, results, strict=True):
        assert np.asarray(got).tobytes() == np.full(2, number).tobytes(), number.dtype


def test_one_kernel_takes_more_numbers_than_it_may_have_arguments(one_gpu):
    for start in 0, 0, 1:
        x = frit.zeros(2, device=one_gpu)
        for i in range(start, start + 100):
            x = x + i / 8
        assert x.tolist() == [sum(range(start, start + 100)) / 8] * 2


def test_a_bad_index_spoils_only_what_depends_on_it(one_gpu):
    x = frit.asarray(X, device=one_gpu)
    picked = frit.take(x, frit.asarray([1, 9], device=one_gpu), axis=0)
    with pytest.raises(IndexError, match="9"):
        picked.tolist()
    assert_array_equal(x, X)


def test_a_training_loop_transfers_waits_and_allocates_nothing(emulator):
    x, w = frit.device_put((X, np.ones(4, np.float32)), "cuda")
    expected, slope = np.ones(4), frit.grad(lambda w: frit.sum((x @ w) ** 2))
    for step in range(12):
        if step == 4:
            before, compilations = traffic(emulator), frit.counters()["compilations"]
        rate = 0.01 / (1 + step)
        w = w - rate * slope(w)
        frit.flush()
        expected = expected - rate * 2 * X.T @ (X @ expected)
    assert traffic(emulator) == before and frit.counters()["compilations"] == compilations
    assert_allclose(w, expected, atol=1e-5)


def test_new_numbers_take_one_more_launch_and_the_same_ones_none(emulator):
    x, counts = frit.asarray(X, device="cuda"), []
    for scale in 2, 2, 2, 3, 3:
        before = emulator.launches + emulator.replays
        y = (x * scale + 1).astype(np.float64) / (scale + 1)
        assert_array_equal(y, (X * scale + 1).astype(np.float64) / (scale + 1))
        counts.append(emulator.launches + emulator.replays - before)
    assert counts[2:] == [1, 2, 1]


def test_idle_memory_is_given_back(emulator):
    frit.configure()
    before = emulator.allocations
    for size in 1000, 1001, 50_000:
        frit.asarray(np.zeros(size), device="cuda")
    assert emulator.allocations == before + 2
    with pytest.raises(MemoryError, match="too little memory"):
        frit.zeros(2**40, device="cuda").tolist()
    before = emulator.allocations
    frit.asarray(np.zeros(1000), device="cuda")
    assert emulator.allocations == before + 1


# ---- frit.jit ----


def test_jit_has_a_version_for_each_device(gpu):
    @frit.jit
    def step(state, x, rate):
        state["w"] -= rate * frit.grad(lambda w: frit.sum(x @ w))(state["w"])
        return x @ state["w"] + frit.arange(x.shape[0], dtype=x.dtype, device=x.device)

    for device in gpu, "cpu":
        state, w = {"w": frit.ones(4, dtype=np.float32, device=device)}, np.ones(4)
        for rows, rate in (3, 0.5), (2, 0.25), (3, 0.125):
            y = step(state, frit.asarray(X[:rows], device=device), rate)
            w -= rate * X[:rows].sum(0)
            assert y.device == state["w"].device == frit.zeros(1, device=device).device
            assert_allclose(y, X[:rows] @ w + np.arange(rows), rtol=1e-6)
    assert "device=" in step.traces[0].prologue and "device=" not in step.traces[-1].prologue


def test_a_compiled_call_transfers_waits_and_allocates_nothing(emulator):
    scale, x = frit.jit(lambda x, factor: x * factor), frit.asarray(X, device="cuda")
    for step in range(1, 9):
        if step == 5:
            before = traffic(emulator)
        x = scale(x, float(step))
    assert traffic(emulator) == before and len(scale.traces) == 2
    assert_array_equal(x, X * 40320)


def test_a_compiled_call_gets_the_memory_that_lies_idle(emulator):
    x, square = frit.asarray(X, device="cuda"), frit.jit(lambda x: (x @ x.T) @ x)
    longer = [frit.concat([x] * count) for count in (2, 3, 50)]
    frit.flush()
    for each in x, *longer[:2]:
        square(each)
    for size in 10**3, 10**4, 10**5:
        frit.asarray(np.zeros(size), device="cuda")
    wanted = np.asarray(longer[2])
    frit.asarray(wanted, device="cuda")  # leaves room for the result: only the workspace lacks it
    emulator.most_allocations = emulator.allocations - 1
    try:
        assert_array_equal(square(longer[2]), wanted @ wanted.T @ wanted)
    finally:
        emulator.most_allocations = 2**31 - 1


def test_a_function_of_two_devices_runs_without_tracing(one_gpu):
    with pytest.warns(RuntimeWarning, match="it has tensors on cpu and"):
        y = frit.jit(lambda x: x.to_device("cpu"))(frit.asarray(X, device=one_gpu))
    assert y.device == "cpu" and y.tolist() == X.tolist()


# ---- Programs ----

COUNT = """%x = input f32[n]
%total = input f32[n]
%sum = add %total, %x
%written = copy %sum, %total
%y = mul %x, %x
%where = nonzero %x
output %y
output %where"""

GROW = """%past = input f32[2,n,4]
%new = input f32[2,1,4]
%all = concat %past, %new axis=1
output %all"""


def test_a_program_keeps_tensors_on_its_device(gpu, tmp_path):
    program, x = load(tmp_path, COUNT, gpu), np.array([0, 2, 0, 3], np.float32)
    total = frit.asarray(np.ones(4, np.float32), device=gpu)
    earlier, y = total.copy(), frit.asarray(x, device=gpu)
    first = program.run({"x": x, "total": total})
    second = program.run({"x": first["y"], "total": total}, out={"y": y})
    assert {x.device for x in first.values()} == {total.device} and second["y"] is y
    assert first["where"].tolist() == [[1], [3]] and y.tolist() == [0, 16, 0, 81]
    assert total.tolist() == [1, 7, 1, 13] and earlier.tolist() == [1] * 4
    on_host = program.run({"x": x, "total": x.copy()})["y"]
    assert type(on_host) is np.ndarray and on_host.tolist() == [0, 4, 0, 9]

    def refused(kind, words, out=None, **inputs):
        with pytest.raises(kind, match=words):
            program.run({"x": y, "total": total} | inputs, out=out)

    refused(ValueError, f"input 'total' mixes the devices {y.device} and cpu", total=x)
    refused(TypeError, "input 'x' has dtype int64", x=frit.asarray([1] * 4, device=gpu))
    refused(ValueError, "output 'where' has shape", {"where": frit.asarray([[0]], device=gpu)})
    refused(ValueError, "overlaps", {"y": total})
    refused(ValueError, "cut from another", total=total[:])
    with pytest.raises(ValueError, match=f"input 'x' mixes the devices cpu and {y.device}"):
        load(tmp_path, COUNT, "reference").run({"x": y, "total": x})


def test_trace_compiles_for_the_device_of_its_examples(one_gpu):
    x = frit.asarray(X, device=one_gpu)
    y = frit.trace(lambda x: x + frit.ones_like(x), x).run({"x": x})["output"]
    assert y.device == x.device and y.tolist() == (X + 1).tolist()


# ---- DLPack ----


def address_of(x):
    capsule = x.__dlpack__()
    return dlpack.contents(capsule).tensor.data


def test_capsules_describe_cudas_memory(cuda):
    for dtype, code, bits in (ml_dtypes.bfloat16, 4, 16), (bool, 6, 8), (np.complex64, 5, 64):
        x = frit.asarray(X.astype(dtype), device=cuda)
        old, new = x.__dlpack__(), x.__dlpack__(max_version=(1, 0), copy=True)
        assert x.__dlpack_device__() == (dlpack.CUDA, 0)
        assert (dlpack.contents(new).major, dlpack.contents(new).flags) == (1, dlpack.IS_COPIED)
        for y in dlpack.contents(old).tensor, dlpack.contents(new).tensor:
            assert (y.device_type, y.device_id, y.code, y.bits, y.lanes) == (2, 0, code, bits, 1)
            assert (y.ndim, y.shape[:2], y.strides[:2], y.byte_offset) == (2, [3, 4], [4, 1], 0)
        assert dlpack.contents(old).tensor.data == address_of(x) != dlpack.contents(new).tensor.data
        assert_array_equal(frit.from_dlpack(x), X.astype(dtype), strict=True)


def test_numpy_gets_a_copy_only_if_it_asks(gpu):
    x = frit.asarray(X, device=gpu)
    assert_array_equal(np.from_dlpack(x, device="cpu"), X)
    with pytest.raises(BufferError):
        np.from_dlpack(x, device="cpu", copy=False)
    with pytest.raises((BufferError, RuntimeError)):
        np.from_dlpack(x)


def test_only_a_stream_that_does_not_follow_the_default_one_is_waited_for(emulator):
    x = frit.asarray(X, device="cuda")
    for stream, waits in (None, 0), (1, 0), (2, 0), (-1, 0), (0x7000, 1):
        before = emulator.waits
        x.__dlpack__(stream=stream)
        assert emulator.waits == before + waits
    for stream, kind in (0, ValueError), (-2, ValueError), ("1", TypeError):
        with pytest.raises(kind):
            x.__dlpack__(stream=stream)


@pytest.mark.parametrize("is_old", [False, True])
def test_memory_is_shared_both_ways_and_waiting_ops_keep_the_old_elements(cuda, is_old):
    owner = frit.asarray(X, device=cuda)
    twin = owner.copy()
    producer = dlpack.Producer(address_of(owner), (2, 4), offset=4, is_old=is_old)
    rows = frit.from_dlpack(producer, copy=False)
    assert producer.streams == [1] and dlpack.name_of(producer.capsule).startswith(b"used_")
    doubled = rows * 2
    rows[...] = frit.asarray(-X[1:], device=cuda)
    assert owner.tolist() == [X[0].tolist(), *(-X[1:]).tolist()]
    assert_array_equal(doubled, 2 * X[1:])
    assert_array_equal(twin, X)
    assert producer.loans == 1
    del rows
    assert producer.loans == 0


@pytest.mark.parametrize(("to", "source"), [(1, 0), (0, 1), (0, 0)])
def test_assigning_shared_memory_that_overlaps(cuda, to, source):
    owner, expected = frit.asarray(X.ravel(), device=cuda), X.flatten()
    views = [frit.from_dlpack(dlpack.Producer(address_of(owner), (11,), offset=n)) for n in (0, 1)]
    views[to][...] = views[source]
    expected[to : to + 11] = X.ravel()[source : source + 11]
    assert_array_equal(owner, expected)


def test_memory_with_strides_is_gathered_and_read_only_memory_is_not_written(cuda):
    owner = frit.asarray(X, device=cuda)
    turned = dlpack.Producer(address_of(owner), (2, 3), (2, -4), offset=9)
    assert_array_equal(frit.asarray(turned), X[::-1, 1::2].T)
    with pytest.raises(BufferError, match="dense"):
        frit.from_dlpack(turned, copy=False)
    constant = dlpack.Producer(address_of(owner), (12,), flags=dlpack.READ_ONLY)
    with pytest.raises(ValueError, match="read-only"):
        frit.from_dlpack(constant)[...] = 0
    assert frit.from_dlpack(constant, device="cpu").tolist() == X.ravel().tolist()


def test_a_cache_of_another_library_grows_in_place(cuda, tmp_path):
    program, expected = load(tmp_path, GROW, cuda), np.zeros((2, 4, 4), np.float32)
    cache = frit.asarray(expected, device=cuda)
    views = [dlpack.Producer(address_of(cache), (2, n, 4), (16, 4, 1)) for n in range(4)]
    for n in range(3):
        expected[:, n] = n + 1
        new = frit.asarray(expected[:, n : n + 1], device=cuda)
        program.run({"past": views[n], "new": new}, out={"all": views[n + 1]})
    assert_array_equal(cache, expected)
    assert not any(view.loans for view in views)
