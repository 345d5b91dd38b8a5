"""frit.Tensor against NumPy and the Array API standard."""

import copy
import inspect
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import array_api_strict
import ml_dtypes
import numpy as np
import pytest
import scipy.signal
import scipy.special
from tensor_cases import ARRAYS, GROUPS, KEYS, assert_same, evaluate

import frit

pytestmark = pytest.mark.usefixtures("evaluator")


def tensors():
    return {name: frit.asarray(array) for name, array in ARRAYS.items()}


def since(before):
    return {name: count - before[name] for name, count in frit.counters().items()}


# ---- Meanings ----


@pytest.mark.parametrize("case", [case for group in GROUPS.values() for case in group])
def test_as_in_numpy(case):
    got = evaluate(case, frit, tensors())
    assert all(isinstance(x, frit.Tensor) for x in (got if isinstance(got, tuple) else [got]))
    assert_same(got, evaluate(case, np, ARRAYS))


@pytest.mark.parametrize("group", GROUPS)
def test_compiled_in_one_batch(group):
    frit.configure()
    cases = GROUPS[group][:: 1 if os.environ.get("FRIT_TEST_FULL") else 6]
    truth = frit.ones(()) > 0  # which links them all
    linked = {name: frit.where(truth, x, x) for name, x in tensors().items()}
    results = [evaluate(case, frit, linked) for case in cases]
    for case, got in zip(cases, results, strict=True):
        assert_same(got, evaluate(case, np, ARRAYS), case)


@pytest.mark.parametrize("key", KEYS)
def test_assignment(key):
    shape = evaluate(f"cube[{key}]", np, ARRAYS).shape
    whole = np.arange(np.prod(shape)).reshape(shape)
    for value in (-7, whole, np.ones(shape[-1:], np.float32)):
        arrays, lazy = copy.deepcopy(ARRAYS), tensors()
        earlier = lazy["cube"] + 0
        for scope in (arrays, lazy):
            exec(f"cube[{key}] = value", {"np": np, "value": value, **scope})
        assert_same(lazy["cube"], arrays["cube"])
        assert_same(earlier, ARRAYS["cube"])


def test_operators_in_place():
    x = alias = frit.asarray(ARRAYS["a"])
    kept, expected = x.copy(), ARRAYS["a"].copy()
    for y in (x, expected):
        y += ARRAYS["b"]
        y **= 2
        y[1] -= 3
    assert_same(alias, expected)
    assert_same(kept, ARRAYS["a"])
    expected += kept
    assert type(expected) is np.ndarray


def test_numpy_writes_to_a_tensor_as_an_assignment_does():
    x = frit.arange(4.0) * 2
    expected, kept = np.array(x), x.copy()
    for y in (x, expected):
        np.add.at(y, [0, 0, 3], 1)
        assert np.multiply(y, y, out=y) is y and np.cumsum(y, out=y) is y
    assert x.tolist() == expected.tolist() and kept.tolist() == [0, 2, 4, 6]
    with pytest.raises(ValueError, match="cut from another"):
        np.negative(x[1:], out=x[1:])


def test_promotion_of_every_pair():
    dtypes = [*frit.__array_namespace_info__().dtypes().values(), frit.float16]
    for first in dtypes:
        assert [frit.can_cast(first, to) for to in dtypes] == [
            np.can_cast(first, to) for to in dtypes
        ]
        for second in [*dtypes, True, 1, 1.0, 1j]:
            assert frit.result_type(first, second) == np.result_type(first, second)


def test_every_name_and_keyword_of_the_standard():
    extras = ("fft", "linalg", "Device", "ArrayAPIStrictFlags")
    for name in array_api_strict.__all__:
        if name in extras or "strict" in name:
            continue
        theirs, ours = getattr(array_api_strict, name), getattr(frit, name)
        if inspect.isfunction(theirs):
            wanted = inspect.signature(theirs).parameters.values()
            named = {p.name for p in wanted if p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD)}
            assert named <= set(inspect.signature(ours).parameters), name
    x = frit.ones((2, 2))
    members = [
        name for name in vars(type(array_api_strict.ones(2))) if name[:2] == "__" or name[0] != "_"
    ]
    assert {name for name in members if not hasattr(x, name)} <= {"__annotations__", "__buffer__"}
    assert x.__array_namespace__() is frit
    assert frit.finfo(x).eps == 2**-52 and frit.iinfo(frit.int8).min == -128
    assert frit.isdtype(ml_dtypes.bfloat16, ("bool", "real floating"))
    assert list(frit.__array_namespace_info__().dtypes(kind="bool")) == ["bool"]
    assert frit.broadcast_shapes((3, 1), (), (4,)) == (3, 4)


def test_layers_and_the_rest_of_the_catalogue():
    a, b, cube = (ARRAYS[name].astype(float) for name in ("a", "b", "cube"))
    assert_same(frit.softmax(a, 0), scipy.special.softmax(a, 0))
    assert_same(frit.logsumexp(a, axis=1), scipy.special.logsumexp(a, 1))
    assert_same(frit.linear(cube, a, b[:3]), cube @ a.T + b[:3])
    centred = a - a.mean(1, keepdims=True)
    assert_same(frit.layer_norm(a, bias=b), centred / np.sqrt(a.var(1, keepdims=True) + 1e-5) + b)
    assert_same(frit.rms_norm(b, b, epsilon=0), b * b / np.sqrt(np.mean(b * b)))
    assert_same(frit.batch_norm(a, b, b, b, b * b, epsilon=0), (a - b) / abs(b) * b + b)
    assert_same(
        frit.cross_entropy(a, [0, 3, 1]), -scipy.special.log_softmax(a, 1)[range(3), [0, 3, 1]]
    )
    assert_same(frit.embedding(a, [[2, 2]]), a[[[2, 2]]])
    image, kernel = a[None, None], cube[:1, None, :, :3]
    same = scipy.signal.correlate(a, kernel[0, 0], "same", "direct")
    assert_same(frit.conv(image, kernel, stride=(1, 2), padding=1)[0, 0], same[:, ::2])
    assert_same(frit.conv_transpose(image, kernel)[0, 0], scipy.signal.convolve2d(a, kernel[0, 0]))
    assert_same(frit.max_pool(cube, 2), cube.reshape(2, 3, 2, 2).max(-1))
    assert_same(frit.average_pool(cube, 2, stride=1), (cube[..., 1:] + cube[..., :-1]) / 2)
    kept, state = frit.dropout([1, 0], frit.ones(1000), 0.25)
    assert set(kept.tolist()) == {0, 4 / 3} and state.tolist() == [1, 1000]
    assert_same(frit.ops.top_k(b, k=2), (np.sort(b)[:1:-1], np.argsort(b)[:1:-1]))
    assert_same(frit.ops.pad(b, 9, low=[1]), np.pad(b, (1, 0), constant_values=9))
    assert frit.ops.not_(True).item() is False and "erfinv" in dir(frit.ops)


def test_narrow_dtypes():
    for dtype in (ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.int4):
        array = np.array([[1, -2, 3]]).astype(dtype)
        got = np.asarray(frit.asarray(array).T)
        assert got.dtype == dtype and got.astype(int).tolist() == [[1], [-2], [3]]


def test_python_protocols():
    x = frit.arange(3)
    assert repr(x) == "Tensor([0, 1, 2], dtype=int64)" and str(x) == "[0 1 2]"
    assert f"{x.mean():.2f}" == "1.00" and [int(n) for n in x] == [0, 1, 2] and 2 in x
    assert "abc"[x[1]] == "b" and complex(x[2]) == 2 and (x == None) is False  # noqa: E711
    assert b"frit._" not in pickle.dumps(x) and x.transpose(None).shape == (3,)
    assert pickle.loads(pickle.dumps(x)).tolist() == memoryview(x).tolist() == [0, 1, 2]
    assert np.median(x) == 1 and np.var(x, ddof=1) == 1 and np.add.reduce(x) == 3
    assert_same(
        divmod(x, 2) + divmod(7, x + 1), divmod(np.arange(3), 2) + divmod(7, np.arange(1, 4))
    )


# ---- Errors ----


@pytest.mark.parametrize(
    ("statement", "error", "message"),
    [
        ("a + a.T", ValueError, "do not broadcast"),
        ("a @ a", ValueError, "matmul"),
        ("a & a", TypeError, "not defined for"),
        ("a + 'one'", TypeError, "unsupported operand"),
        ("u + 256", OverflowError, "u8 cannot hold 256"),
        ("i * 10**30", OverflowError, "no integer dtype"),
        ("a.sum(2)", IndexError, "axis 2 is out of range"),
        ("none.max()", ValueError, "no elements"),
        ("a[3]", IndexError, "index 3 is out of bounds for axis 0"),
        ("a[:, [0, -5]]", IndexError, "index -5 is out of bounds for axis 1"),
        ("a[0, 0, 0]", IndexError, "3 axes are indexed"),
        ("a[1.0]", IndexError, "an index is"),
        ("a[m.T]", IndexError, "the mask has shape"),
        ("a[[0, 1], [0, 1, 2]]", IndexError, "do not broadcast"),
        ("a[0] = [1, 2]", ValueError, "broadcast"),
        ("a[0][1] = 5", ValueError, "cut from another"),
        ("a.T[0] = 5", ValueError, "cut from another"),
        ("a.real[0] = 5", ValueError, "cut from another"),
        ("xp.reshape(a, -1, copy=False)[0] = 5", ValueError, "cut from another"),
        ("xp.sort(a, axis=None)", TypeError, "integer"),
        ("a[j] = 0", IndexError, "3"),
        ("i += 0.5", TypeError, "int32 cannot hold"),
        ("b += a", ValueError, "has shape"),
        ("bool(a)", ValueError, "ambiguous"),
        ("xp.asarray(['x'])", TypeError, "dtype <U1"),
        ("xp.asarray([1], copy=False)", ValueError, "without a copy"),
        ("xp.zeros(2, device='tpu')", ValueError, "tpu"),
        ("xp.zeros((1,) * 17)", NotImplementedError, "16"),
        ("xp.ops.sum(a, axis_=1)", ValueError, "no attribute"),
        ("xp.ops.check(m, message='some \"false\"')", IndexError, 'some "false"'),
        ("xp.max_pool(a[None], 2, stride=0)", ValueError, "must be positive"),
        ("xp.configure(device='tpu')", ValueError, "tpu"),
    ],
)
def test_errors_come_at_once_and_change_nothing(statement, error, message):
    scope = tensors()
    with pytest.raises(error, match=message):
        exec(statement, {"xp": frit, **scope})
    for name in "abi":
        assert_same(scope[name], ARRAYS[name])


def test_a_fault_names_the_line_that_recorded_it():
    frit.configure()
    x = frit.arange(4) * 2
    line = inspect.currentframe().f_lineno + 1
    bad = x[frit.asarray([9])] + 1
    assert x.tolist() == [0, 2, 4, 6]
    with pytest.raises(IndexError, match=rf"test_tensor\.py:{line}: .*9"):
        np.asarray(bad)


@pytest.mark.parametrize("read", ["np.asarray(x)", "x.tolist()", "frit.jit(frit.sin)(np.ones(2))"])
def test_ctrl_c_interrupts_a_compile(read, watch_compiler):
    watch_compiler("true")
    slow = os.environ["CC"] + "-slow"
    with open(slow, "w") as script:
        script.write(f"#!/bin/sh\nkill -{int(signal.SIGINT)} $PPID\nexec sleep 600\n")
    os.chmod(slow, 0o700)
    program = f"""if True:
        import os, signal, frit, numpy as np
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x, compiler, os.environ["CC"] = frit.ones(2) + 1, os.environ["CC"], {slow!r}
        try:
            {read}
        except KeyboardInterrupt:
            os.environ["CC"] = compiler
            print(x)
    """
    assert subprocess.check_output([sys.executable, "-c", program], timeout=300) == b"[2. 2.]\n"


# ---- Memory ----


@pytest.mark.parametrize("count", [10, 100_000])
def test_ops_see_shared_memory_as_it_was_when_they_were_called(count):
    array = np.ones(2 * count)[::2]
    copied, x = frit.asarray(array), frit.from_dlpack(array)
    assert np.shares_memory(x, array) and np.shares_memory(frit.asarray(array, copy=False), array)
    results = [copied + 0, x + 0, x[::-1], x.copy(), frit.reshape(x, -1)]
    array[:] = 5
    assert [float(result.max()) for result in results] == [1] * 5
    x[0] = 7
    x += 1
    assert array[:2].tolist() == [8, 6] and float(x.max()) == 8


def test_results_are_read_and_exported_without_copies():
    x = frit.ones(100) * 2
    assert np.shares_memory(x, x) and not np.asarray(x).flags.writeable
    address = np.asarray(x).ctypes.data
    taken = np.from_dlpack(x)
    assert taken.ctypes.data == address
    later = x + 1
    taken[0] = 9
    assert float(x[0]) == 9 and float(later[0]) == 3


def test_an_export_cannot_change_what_was_recorded_or_read_before():
    x = frit.ones(100) * 2
    seen, view, twin = np.asarray(x), x[::2], x.copy()
    np.from_dlpack(x)[:] = 0
    assert [float(y[0]) for y in (x, seen, view, twin)] == [0, 2, 2, 2]


def test_bfloat16_passes_through_dlpack():
    x = frit.arange(3).astype(ml_dtypes.bfloat16)
    y = frit.from_dlpack(x)
    assert y.dtype == x.dtype and np.shares_memory(x, y) and y.tolist() == [0, 1, 2]


def test_arrays_that_are_not_plain():
    assert frit.asarray(np.arange(3, dtype=">i4")).tolist() == [0, 1, 2]
    loud = np.array([0, 2, 255], np.uint8).view(bool)
    assert int(frit.sum(loud)) == int(frit.from_dlpack(loud).sum()) == 2


# ---- Laziness ----


def test_a_loop_with_changing_numbers_and_sizes_shares_one_kernel():
    frit.configure()
    before = frit.counters()
    for n in range(5, 40):
        array = np.arange(n, dtype=np.float32)
        x = frit.asarray(array)
        total = frit.sum(frit.maximum(x[1:] * n - x[:-1], 0.5 * n))
        assert float(total) == np.sum(np.maximum(array[1:] * n - array[:-1], 0.5 * n))
    counted = since(before)
    assert (counted["compilations"], counted["runs"], counted["stored"]) == (2, 35, 35)


def test_threads_share_tensors():
    base = frit.arange(8.0) * 2

    def work(seed):
        x = base + seed
        for step in range(300):
            x = x + 1
            if step % 7 == 0:
                assert float(x[1]) == 3 + seed + step
        return x.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [
            list(range(300 + s, 316 + s, 2)) for s in range(8)
        ]


def test_a_child_uses_tensors_though_another_thread_was_running_them(watch_compiler, tmp_path):
    watch_compiler("touch started && sleep 0.2")
    program = f"""if True:
        import os, signal, threading, time, frit
        x = frit.ones(3).sum()
        threading.Thread(target=float, args=[x]).start()
        while not os.path.exists({str(tmp_path / "started")!r}):
            time.sleep(0.01)
        if not os.fork():
            signal.alarm(120)
            os._exit(int(x))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert subprocess.check_output([sys.executable, "-c", program], timeout=300) == b"3\n"


def test_an_op_takes_a_dtype_by_its_full_name_only():
    assert frit.ops.zeros(shape=[2], dtype="int8").dtype == np.int8
    for short in ("i8", "f32"):
        with pytest.raises(TypeError, match=f'dtype="{short}" is not a full name'):
            frit.ops.zeros(shape=[2], dtype=short)
